//! The types that tensor cores multiply, and how a block brings them to shared memory.

use super::access::{Way, load, store};
use super::{block, warp};
use core::arch::asm;

/// What a lane has of one line in a round. The hardware counts those steps in another order, which is the same for both factors.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Piece<T>(pub(super) T);

/// The pieces of one line in a round.
pub(super) const PIECES: u32 = 4;

/// The type of a product's factors.
pub trait Factor {
    /// As memory has it.
    type Element;
    /// That of their products' sum.
    type Sum: Copy + Default;
    /// What fills a [`Piece`].
    type Steps: Copy;
    /// What a thread loads of a block's 128 lines in a round.
    type Loads: Copy;
    /// The steps in a round.
    const DEPTH: u32;

    /// Loads this thread's part of a round, with zeros from the step `left` on. `place` takes a line and a step. Neighbouring elements are
    /// those of neighbouring steps if it `runs_with_steps`, and else may be those of neighbouring lines.
    ///
    /// # Safety
    ///
    /// The places of all lines may be read, in each step before that.
    unsafe fn fetch(
        runs_with_steps: bool,
        left: u64,
        place: impl Fn(u32, u32) -> *mut Self::Element,
    ) -> Self::Loads;

    /// Stores those on a board, which has the [`PIECES`] of each line in turn.
    ///
    /// # Safety
    ///
    /// That is in shared memory, and no thread reads it now.
    unsafe fn put(runs_with_steps: bool, board: *mut Piece<Self::Steps>, loads: Self::Loads);

    /// Adds the product of 16 rows and 8 columns. A lane has rows `lane / 4` and 8 more, and gives column `lane / 4`. It gets
    /// those rows' sums in columns `lane % 4 * 2` and the next.
    ///
    /// # Safety
    ///
    /// The whole warp gets here.
    unsafe fn multiply_add(sums: &mut [Self::Sum; 4], rows: [Self::Steps; 2], column: Self::Steps);
}

/// The line and the step of the `f64` that this thread loads in its `turn` of four. Either way, a warp uses whole sectors, and stores
/// to neighbouring places.
#[inline(always)]
fn chore(runs_with_steps: bool, turn: usize) -> (u32, u32) {
    let lane = warp::lane();
    let (step, line) = match runs_with_steps {
        true => (lane % f64::DEPTH, lane / f64::DEPTH),
        false => (lane / 4, lane % 4),
    };
    (warp::number() << 4 | (turn as u32) << 2 | line, step)
}

impl Factor for f64 {
    type Element = f64;
    type Sum = f64;
    type Steps = [f64; 2];
    type Loads = [f64; 4];
    const DEPTH: u32 = 8;

    #[inline(always)]
    unsafe fn fetch(
        runs_with_steps: bool,
        left: u64,
        place: impl Fn(u32, u32) -> *mut f64,
    ) -> [f64; 4] {
        let mut loads = [0.0; 4];
        unrolled!(4: 4, |turn| {
            let (line, step) = chore(runs_with_steps, turn);
            if u64::from(step) < left {
                // SAFETY: by the contract.
                loads[turn] = unsafe { load(place(line, step), Way::Fenced) };
            }
        });
        loads
    }

    #[inline(always)]
    unsafe fn put(runs_with_steps: bool, board: *mut Piece<[f64; 2]>, loads: [f64; 4]) {
        unrolled!(4: 4, |turn| {
            let (line, step) = chore(runs_with_steps, turn);
            // SAFETY: by the contract, and no other thread has this chore.
            unsafe { store::<true, _>(board.cast::<f64>().wrapping_add((line << 3 | step) as usize), loads[turn]) };
        });
    }

    #[inline(always)]
    unsafe fn multiply_add(sums: &mut [f64; 4], [upper, lower]: [[f64; 2]; 2], column: [f64; 2]) {
        // SAFETY: by the contract. It changes only the sums.
        unsafe {
            asm!(
                "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, \
                 {{{0}, {1}, {2}, {3}}};",
                inout(reg64) sums[0], inout(reg64) sums[1], inout(reg64) sums[2], inout(reg64) sums[3],
                in(reg64) upper[0], in(reg64) lower[0], in(reg64) upper[1], in(reg64) lower[1],
                in(reg64) column[0], in(reg64) column[1],
                options(nomem, nostack),
            );
        }
    }
}

/// `half`'s `bf16` if it `IS_BRAIN`, and else its `f16`.
pub struct Half<const IS_BRAIN: bool>;

/// The first line and step of the eight [`Half`]s that this thread loads in its `turn` of two.
#[inline(always)]
fn run(runs_with_steps: bool, turn: usize) -> (u32, u32) {
    let thread = block::thread();
    match runs_with_steps {
        true => (thread / PIECES | (turn as u32) << 6, thread % PIECES << 3),
        false => (thread / 16 << 3, thread % 16 << 1 | turn as u32),
    }
}

macro_rules! half_product {
    ($kind:literal, $sums:ident, $upper:ident, $lower:ident, $column:ident, $word:expr) => {
        asm!(
            concat!(
                "mma.sync.aligned.m16n8k16.row.col.f32.", $kind, ".", $kind,
                ".f32 {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"
            ),
            inout(reg32) $sums[0], inout(reg32) $sums[1], inout(reg32) $sums[2], inout(reg32) $sums[3],
            in(reg32) $upper[$word], in(reg32) $lower[$word], in(reg32) $upper[$word | 1], in(reg32) $lower[$word | 1],
            in(reg32) $column[$word], in(reg32) $column[$word | 1],
            options(nomem, nostack),
        )
    };
}

impl<const IS_BRAIN: bool> Factor for Half<IS_BRAIN> {
    type Element = u16;
    type Sum = f32;
    type Steps = [u32; 4];
    type Loads = [Piece<[u32; 4]>; 2];
    const DEPTH: u32 = 32;

    #[inline(always)]
    unsafe fn fetch(
        runs_with_steps: bool,
        left: u64,
        place: impl Fn(u32, u32) -> *mut u16,
    ) -> Self::Loads {
        let mut loads = [Piece([0; 4]); 2];
        unrolled!(2: 2, |turn| {
            let (line, step) = run(runs_with_steps, turn);
            let nth = |k: usize| match runs_with_steps {
                true => (line, step | k as u32),
                false => (line | k as u32, step),
            };
            let first = place(line, step);
            let mut is_vector = (first.addr() % 16 == 0) & (u64::from(nth(7).1) < left);
            unrolled!(8: 8, |k| { is_vector &= place(nth(k).0, nth(k).1) == first.wrapping_add(k) });
            // SAFETY: by the contract.
            unsafe {
                if is_vector {
                    loads[turn] = load(first.cast(), Way::Fenced);
                } else {
                    unrolled!(8: 8, |k| {
                        let (line, step) = nth(k);
                        if u64::from(step) < left {
                            loads[turn].0[k / 2] |= u32::from(load(place(line, step), Way::Fenced)) << (k % 2 << 4);
                        }
                    });
                }
            }
        });
        loads
    }

    #[inline(always)]
    unsafe fn put(runs_with_steps: bool, board: *mut Piece<[u32; 4]>, loads: Self::Loads) {
        let place = |(line, step): (u32, u32)| {
            board
                .cast::<u32>()
                .wrapping_add((line << 4 | step / 2) as usize)
        };
        // SAFETY: by the contract, and no other thread has these runs.
        unsafe {
            if runs_with_steps {
                unrolled!(2: 2, |turn| { store::<true, _>(place(run(true, turn)).cast(), loads[turn]) });
                return;
            }
            let (line, step) = run(false, 0);
            unrolled!(8: 8, |k| {
                let of = |turn: usize| loads[turn].0[k / 2] >> (k % 2 << 4) & 0xffff;
                store::<true, _>(place((line | k as u32, step)), of(0) | of(1) << 16);
            });
        }
    }

    #[inline(always)]
    unsafe fn multiply_add(sums: &mut [f32; 4], [upper, lower]: [[u32; 4]; 2], column: [u32; 4]) {
        // SAFETY: by the contract. They change only the sums.
        unsafe {
            unrolled!(2: 2, |half| {
                match IS_BRAIN {
                    true => half_product!("bf16", sums, upper, lower, column, half << 1),
                    false => half_product!("f16", sums, upper, lower, column, half << 1),
                }
            });
        }
    }
}
