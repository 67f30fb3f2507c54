//! A nest around a dot product of `f64`s, on the tensor cores of compute capability 9.0. A block takes a square of 128 by 128
//! iterations, and each of its warps 64 by 32 of those.
//!
//! The products are added in the hardware's order, so this is only for `fast_math`.

use super::access::{Way, in_shared, load, store};
use super::tiles::{each_tile, moved, unrolls};
use super::{block, warp};
use crate::fold::Fold;
use crate::frame::{JAM_LANE_BITS, Launch};
use core::arch::asm;
use core::mem::MaybeUninit;

/// The launch is that of a jammed kernel whose threads have squares of this side.
const SIDE: u32 = 8;
/// The rows of a block, and its columns.
const LINES: u32 = SIDE << JAM_LANE_BITS;
/// The steps that one instruction takes.
const DEPTH: u32 = 8;

/// A lane's two steps of one line. The hardware counts them as steps `k` and `k + 4`, which changes only the order.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Two([f64; 2]);

/// What each row and each column of a block reads in `DEPTH` steps.
type Boards = [[[f64; DEPTH as usize]; LINES as usize]; 2];

/// Adds the product of 16 rows and 8 columns. A lane has rows `lane / 4` and 8 more, and gives column `lane / 4`. It gets
/// those rows' sums in columns `lane % 4 * 2` and the next.
///
/// # Safety
///
/// The whole warp gets here.
#[inline(always)]
unsafe fn multiply_add(sums: &mut [f64; 4], [upper, lower]: [Two; 2], column: Two) {
    // SAFETY: by the contract. It changes only the sums.
    unsafe {
        asm!(
            "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, \
             {{{0}, {1}, {2}, {3}}};",
            inout(reg64) sums[0], inout(reg64) sums[1], inout(reg64) sums[2], inout(reg64) sums[3],
            in(reg64) upper.0[0], in(reg64) lower.0[0], in(reg64) upper.0[1], in(reg64) lower.0[1],
            in(reg64) column.0[0], in(reg64) column.0[1],
            options(nomem, nostack),
        );
    }
}

/// The step and the line that this thread loads for in its `turn` of four. Either way, a warp uses whole sectors, and stores
/// to neighbouring places.
#[inline(always)]
fn chore(runs_with_steps: bool, turn: usize) -> (u32, u32) {
    let lane = warp::lane();
    let (step, line) = match runs_with_steps {
        true => (lane % DEPTH, lane / DEPTH),
        false => (lane / 4, lane % 4),
    };
    (step, warp::number() << 4 | (turn as u32) << 2 | line)
}

/// Runs the nest. `before` runs an iteration up to its inner loop, and counts that loop's steps. `rows` and `columns` give the
/// element that a step reads, each with whether neighbouring steps read neighbouring ones. `add` stands for all steps, given
/// their products' sum, and `after` runs the rest. `whole` is all of an iteration. One that is outside the `domain` has no effect.
///
/// # Safety
///
/// As for [`jam`](super::jam). The loop has no total.
#[inline(always)]
pub unsafe fn multiply<const D: usize, const ACROSS: usize, const DOWN: usize, Ops: Fold, State>(
    launch: &Launch,
    ops: Ops,
    domain: Option<impl Fn([u64; D]) -> bool>,
    before: impl Fn([u64; D], *mut State) -> u64,
    (rows, rows_run): (impl Fn([u64; D], u64) -> *mut f64, bool),
    (columns, columns_run): (impl Fn([u64; D], u64) -> *mut f64, bool),
    add: impl Fn(*mut State, f64),
    after: impl Fn([u64; D], &mut Ops::Total, *mut State),
    whole: impl Fn([u64; D], &mut Ops::Total),
) {
    block::leave_room_for::<1>();
    let boards = block::shared::<[Boards; 2]>();
    let grid = &launch.grid;
    // SAFETY: the launch is this kernel's, so the loads of all counters in the grid are in bounds. When it unrolls, a block is one
    // square, so all threads reach each barrier and each product. A set of boards is written only after the barrier that follows
    // its last use.
    unsafe {
        each_tile::<D, ACROSS, DOWN, Ops>(
            launch,
            ops,
            block::number(),
            const { [SIDE.ilog2(), SIDE.ilog2(), JAM_LANE_BITS] },
            #[inline(always)]
            |counters, total| {
                if !unrolls(launch) {
                    if grid.contains(counters) {
                        whole(counters, total);
                    }
                    return;
                }
                let mut corner = counters;
                corner[ACROSS] &= const { !(LINES as u64 - 1) };
                corner[DOWN] &= const { !(LINES as u64 - 1) };
                if !grid.contains(corner) {
                    return;
                }
                let at = |row: u32, column: u32| {
                    moved(moved(corner, DOWN, row.into()), ACROSS, column.into())
                };
                // At an edge, a block repeats its last line.
                let inside = |mut at: [u64; D], level: usize| {
                    at[level] = at[level].min(grid.count(level).wrapping_sub(1));
                    at
                };
                let first_row = warp::number() / 4 << 6 | warp::lane() / 4;
                let first_column = warp::number() % 4 << 5;
                // The iteration that has one of a thread's 64 sums.
                let own = |number: u32| {
                    let row = number / 16 << 4 | (number & 2) << 2;
                    let column = number / 4 % 4 << 3 | warp::lane() % 4 << 1 | number & 1;
                    at(first_row | row, first_column | column)
                };
                if let Some(domain) = &domain
                    && !block::any((0..64).fold(false, |any, number| any | domain(own(number))))
                {
                    return;
                }

                let count = before(corner, MaybeUninit::uninit().as_mut_ptr());
                let fetch = #[inline(always)]
                |first: u64| {
                    let mut loads = [[0.0; 2]; 4];
                    unrolled!(4: 4, |turn| {
                        let (step, row) = chore(rows_run, turn);
                        if first | u64::from(step) < count {
                            loads[turn][0] = load(rows(inside(at(row, 0), DOWN), first | u64::from(step)), Way::Fenced);
                        }
                        let (step, column) = chore(columns_run, turn);
                        if first | u64::from(step) < count {
                            loads[turn][1] = load(columns(inside(at(0, column), ACROSS), first | u64::from(step)), Way::Fenced);
                        }
                    });
                    loads
                };
                let mut sums = [[[0.0; 4]; 4]; 4];
                let mut loads = fetch(0);
                let mut done = 0;
                while done < count {
                    let half = (done / u64::from(DEPTH) % 2) as usize;
                    let board = in_shared::<u32, _>(boards)
                        .cast::<Boards>()
                        .wrapping_add(half)
                        .cast::<f64>();
                    let place = |side: u32, line: u32, step: u32| {
                        board.wrapping_add(((side << 7 | line) << 3 | step) as usize)
                    };
                    unrolled!(4: 4, |turn| {
                        let (step, row) = chore(rows_run, turn);
                        store::<true, _>(place(0, row, step), loads[turn][0]);
                        let (step, column) = chore(columns_run, turn);
                        store::<true, _>(place(1, column, step), loads[turn][1]);
                    });
                    done = done.wrapping_add(DEPTH.into());
                    loads = fetch(done);
                    block::barrier();
                    let line = |side, line: u32| {
                        load(
                            place(side, line, warp::lane() % 4 << 1).cast::<Two>(),
                            Way::Shared,
                        )
                    };
                    let mut of_columns = [Two([0.0; 2]); 4];
                    unrolled!(4: 4, |j| { of_columns[j] = line(1, first_column | (j as u32) << 3 | warp::lane() / 4) });
                    unrolled!(4: 4, |i| {
                        let upper = first_row | (i as u32) << 4;
                        let of_rows = [line(0, upper), line(0, upper | 8)];
                        unrolled!(4: 4, |j| { multiply_add(&mut sums[i][j], of_rows, of_columns[j]) });
                    });
                }

                let mut finish = #[inline(always)]
                |number: usize, sum| {
                    let at = own(number as u32);
                    let mut state = MaybeUninit::uninit();
                    if grid.contains(at) && domain.as_ref().is_none_or(|domain| domain(at)) {
                        before(at, state.as_mut_ptr());
                        if count != 0 {
                            add(state.as_mut_ptr(), sum);
                        }
                        after(at, total, state.as_mut_ptr());
                    }
                };
                unrolled!(16: 16, |tile| {
                    unrolled!(4: 4, |k| { finish(tile << 2 | k, sums[tile / 4][tile % 4][k]) });
                });
            },
        );
    }
}
