//! Kernels whose neighbouring threads take neighbouring iterations, in serial order.

use super::access::opaque;
use super::hoisting::rotate;
use super::part::Part;
use super::tiles::moved;
use super::unit_stride::{Spacing, UnitStrides};
use super::{block, panic, warp};
use crate::fold::{Fold, join_block};
use crate::frame::{Launch, WARP_BITS};

/// Runs a loop in tiles of `STRIPS` strips, each with `W` iterations or one leaf for each thread.
/// Where it can, `packed` runs on the elements of `unit_strides` in registers. Elsewhere `plain` runs.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel. `unit_strides` are accesses that every iteration
/// makes, and that move one element with the innermost counter. Only a single loop has several strips.
#[inline(always)]
pub unsafe fn iterate<
    const D: usize,
    const W: usize,
    const STRIPS: usize,
    Ops: Fold,
    S: UnitStrides<W>,
>(
    launch: &Launch,
    ops: Ops,
    unit_strides: impl Fn([u64; D]) -> S,
    packed: impl Fn([u64; D], &mut Ops::Total, &mut S::Packs, usize),
    plain: impl Fn([u64; D], &mut Ops::Total),
) {
    // Such a loop has few blocks, which must all be on the GPU at once.
    if const { STRIPS > 1 && !Ops::ORDERED && size_of::<Ops::Total>() > 16 } {
        block::leave_room_for::<4>();
    }
    let Some(part) = Part::<D, Ops>::of_this_warp(launch, ops) else {
        return;
    };
    let thread_bits = const { W.ilog2() + Ops::LEAF_BITS };
    let tile_bits = const { W.ilog2() + Ops::LEAF_BITS + WARP_BITS + STRIPS.ilog2() };
    // SAFETY: the runtime sizes parts and `totals` for this kernel. A tile is packed only when
    // all its positions are iterations, so the unit-stride accesses' elements are theirs.
    unsafe {
        part.fold(
            tile_bits,
            #[inline(always)]
            |tile, total| {
                let first = tile | warp::lane().wrapping_shl(thread_bits);
                let counters = part.counters(first);
                let may_pack = S::ANY && launch.thread_map.is_in_bounds;
                let is_one_run =
                    may_pack && part.has_run(part.counters(tile), 1u32.wrapping_shl(tile_bits));
                let is_aligned = match D {
                    1 => is_one_run && unit_strides(counters).aligned(),
                    _ => {
                        let has_run = part.has_run(counters, W as u32);
                        may_pack && warp::all(has_run && unit_strides(counters).aligned())
                    }
                };
                let unit_strides = &unit_strides;
                let packed = &packed;
                if is_aligned {
                    run_packed::<D, W, STRIPS, true, _, _>(
                        part,
                        first,
                        unit_strides,
                        packed,
                        total,
                    );
                } else if is_one_run {
                    let first = tile | warp::lane();
                    run_packed::<D, W, STRIPS, false, _, _>(
                        part,
                        first,
                        unit_strides,
                        packed,
                        total,
                    );
                } else if Ops::ORDERED {
                    *total = run_in_order::<D, W, STRIPS, _>(part, first, &plain);
                } else {
                    for row in 0..const { W * STRIPS } as u32 {
                        let offset = tile | row.wrapping_shl(WARP_BITS) | warp::lane();
                        if let Some(counters) = part.enter(offset) {
                            plain(counters, total);
                        }
                    }
                }
            },
        );
    }
}

/// Runs this thread's share of a tile, from offset `first`. Without vectors, its iterations lie 32
/// apart, so that each load of a warp is still of neighbours.
///
/// # Safety
///
/// As for [`iterate`]. They are all iterations of one run of the innermost loop, and in bounds.
#[inline(always)]
unsafe fn run_packed<
    const D: usize,
    const W: usize,
    const STRIPS: usize,
    const IS_ALIGNED: bool,
    Ops: Fold,
    S: UnitStrides<W>,
>(
    part: Part<'_, D, Ops>,
    first: u32,
    unit_strides: impl Fn([u64; D]) -> S,
    packed: impl Fn([u64; D], &mut Ops::Total, &mut S::Packs, usize),
    total: &mut Ops::Total,
) {
    let ops = part.ops;
    let counters = part.counters(first);
    let (spacing, step_bits) = match IS_ALIGNED {
        true => (Spacing::Aligned, 0),
        false => (Spacing::Apart, WARP_BITS),
    };
    let offset = |strip: usize, k: usize| {
        (strip.wrapping_mul(W) as u32).wrapping_shl(WARP_BITS) | (k as u32).wrapping_shl(step_bits)
    };
    let at = |strip, k| moved(counters, D - 1, offset(strip, k).into());
    // The compiler would keep a register for each iteration's share of it.
    let position = part.position(opaque(first));
    let mut leaves = [[ops.empty(); W]; STRIPS];
    // SAFETY: these iterations lie in one run of the innermost loop and are in bounds, so their elements are neighbours.
    unsafe {
        let mut packs = [unit_strides(counters).load(spacing); STRIPS];
        unrolled!(4: STRIPS - 1, |strip| {
            packs[strip + 1] = unit_strides(at(strip + 1, 0)).load(spacing)
        });
        unrolled!(4: STRIPS, |strip| {
            unrolled!(16: W, |k| {
                // No other thread's iteration lies within a vector.
                if k == 0 || !IS_ALIGNED {
                    panic::set_position(position.wrapping_add(offset(strip, k).into()));
                }
                let leaf = match Ops::ORDERED {
                    true => &mut leaves[strip][k],
                    false => &mut *total,
                };
                packed(at(strip, k), leaf, &mut packs[strip], k);
            });
            unit_strides(at(strip, 0)).store(packs[strip], spacing);
        });
    }
    if const { Ops::ORDERED && IS_ALIGNED } {
        *total = warp::total_of_rows(
            ops,
            STRIPS,
            #[inline(always)]
            |strip| join_block(ops, leaves[strip]),
        );
    } else if const { Ops::ORDERED } {
        *total = warp::total_of_rows(
            ops,
            const { STRIPS * W },
            #[inline(always)]
            |row| leaves[row / W][row % W],
        );
    }
}

/// The total of a tile that may have padding, with this thread's leaves from offset `first`.
#[inline(always)]
fn run_in_order<const D: usize, const W: usize, const STRIPS: usize, Ops: Fold>(
    part: Part<'_, D, Ops>,
    first: u32,
    plain: impl Fn([u64; D], &mut Ops::Total),
) -> Ops::Total {
    let ops = part.ops;
    let mut totals = [part.ops.empty(); STRIPS];
    for strip in 0..STRIPS as u32 {
        let first = first | strip.wrapping_shl(const { W.ilog2() + WARP_BITS });
        let mut leaves = [ops.empty(); W];
        unrolled!(16: W, |k| {
            for along in 0..const { 1 << Ops::LEAF_BITS } {
                if let Some(counters) = part.enter(first | k as u32 | along) {
                    plain(counters, &mut leaves[k]);
                }
            }
        });
        totals[0] = join_block(ops, leaves);
        rotate(&mut totals, STRIPS, 1);
    }
    // A total may be an array, of which room for 16 rows would be too much.
    if const { STRIPS == 1 } {
        return warp::total(ops, totals[0]);
    }
    warp::total_of_rows(
        ops,
        STRIPS,
        #[inline(always)]
        |strip| totals[strip],
    )
}
