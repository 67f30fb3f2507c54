//! A stable merge sort, one tile of one step at a time.

use crate::frame::Launch;
use crate::sort::{CPU_TILE, Runs, merge_path};
use crate::step::Phase;
use core::mem::MaybeUninit;

/// Runs one part of a sort's step. `E` has an element's bytes, and no alignment.
///
/// # Safety
///
/// The runtime has made the step, and has run those before it. `launch.totals` has room for each tile's split.
#[inline(always)]
pub unsafe fn sort<E: Copy>(launch: &Launch, part: u32, is_less: impl Fn(E, E) -> bool + Copy) {
    let step = launch.step;
    let len = launch.grid.count(0) as usize;
    let number = (part - launch.first_part) as usize;
    let first = number * CPU_TILE;
    let count = CPU_TILE.min(len - first);
    let from = step.from.cast::<E>();
    let to = step.to.cast::<E>();
    let splits = launch.totals.cast::<usize>();
    let runs = Runs::of(number, CPU_TILE, step.level, len);
    // SAFETY: both sides have `len` elements. A part writes only its own tile and split, and reads only what
    // earlier steps have written.
    unsafe {
        match step.phase {
            Phase::Tiles => sort_tile(from.add(first), to.add(first), count, is_less),
            Phase::Splits => {
                let bounds = [runs.start, runs.middle, runs.end];
                *splits.add(number) = merge_path(bounds, first, |at| *from.add(at), is_less);
            }
            Phase::Merge => {
                let shares = runs.shares(number, CPU_TILE, |tile| *splits.add(tile));
                merge(from, shares, to.add(first), is_less);
            }
            Phase::Ties => {
                let bytes =
                    |at| core::slice::from_raw_parts(from.add(at).cast::<u8>(), size_of::<E>());
                for at in first.max(1)..first + count {
                    assert!(
                        is_less(*from.add(at - 1), *from.add(at)) || bytes(at - 1) == bytes(at)
                    );
                }
            }
            Phase::Commit => to
                .add(first)
                .copy_from_nonoverlapping(from.add(first), count),
            Phase::Histogram | Phase::Scatter => unreachable!(),
        }
    }
}

/// # Safety
///
/// Each side has `count` elements, which is at most a tile.
#[inline(always)]
unsafe fn sort_tile<E: Copy>(
    from: *const E,
    to: *mut E,
    count: usize,
    is_less: impl Fn(E, E) -> bool + Copy,
) {
    let mut spare = MaybeUninit::<[E; CPU_TILE]>::uninit();
    let mut targets = [spare.as_mut_ptr().cast::<E>(), to];
    let mut source = from;
    // The passes are even in number, so the last one writes to `to`.
    const { assert!(CPU_TILE.ilog2().is_multiple_of(2)) };
    for run in (0..CPU_TILE.ilog2()).map(|level| 1 << level) {
        for start in (0..count).step_by(2 * run) {
            let middle = count.min(start + run);
            let shares = [(start, middle - start), (middle, run.min(count - middle))];
            // SAFETY: both runs lie among the elements, and the target is not the source.
            unsafe { merge(source, shares, targets[0].add(start), is_less) };
        }
        source = targets[0];
        targets.reverse();
    }
}

/// # Safety
///
/// The shares, each a start and a length, lie in `from`. `to` has room for both, apart from them.
#[inline(always)]
unsafe fn merge<E: Copy>(
    from: *const E,
    shares: [(usize, usize); 2],
    mut to: *mut E,
    is_less: impl Fn(E, E) -> bool,
) {
    let [mut first, mut second] = shares.map(|(start, len)| start..start + len);
    // SAFETY: each element of each share is read within it, and is written once.
    unsafe {
        while !first.is_empty() && !second.is_empty() {
            // With no branch on the data, nothing is mispredicted.
            let takes_second = is_less(*from.add(second.start), *from.add(first.start));
            *to = *from.add(core::hint::select_unpredictable(
                takes_second,
                second.start,
                first.start,
            ));
            to = to.add(1);
            first.start += usize::from(!takes_second);
            second.start += usize::from(takes_second);
        }
        for at in first.chain(second) {
            *to = *from.add(at);
            to = to.add(1);
        }
    }
}
