//! A few lanes run each iteration together, to share its inner reductions.

use super::part::Part;
use super::{panic, warp};
use crate::fold::{Fold, Lanes, join_halves};
use crate::frame::{Launch, WARP_BITS, WARP_LANES};

/// A thread starts this many iterations of an inner loop before it needs the first one's loads.
const BATCH: usize = 8;

/// `SIZE` neighbouring threads, 4 or 32. Each plays `32 / SIZE` of the reduction's lanes.
pub struct Group<const SIZE: usize>;

impl<const SIZE: usize> Group<SIZE> {
    #[inline(always)]
    fn members() -> u32 {
        let first = warp::lane() & const { !(SIZE as u32 - 1) };
        const { u32::MAX >> (WARP_LANES as usize - SIZE) }.wrapping_shl(first)
    }
}

impl<const SIZE: usize> Lanes for Group<SIZE> {
    #[inline(always)]
    fn run<const IS_RANGE: bool, Ops: Fold, Items: IntoIterator>(
        ops: Ops,
        items: Items,
        mut body: impl FnMut(Items::Item, &mut Ops::Total) -> bool,
    ) -> Ops::Total {
        const { assert!(SIZE == WARP_LANES as usize || SIZE * BATCH == WARP_LANES as usize) };
        let (mut items, mut totals) = (items.into_iter(), [ops.empty(); BATCH]);
        let (mut others, last) = (warp::lane() as usize % SIZE, const { SIZE - 1 });
        let mut step = others as u64;
        let mut run = |item, total: &mut Ops::Total| {
            panic::set_step(step);
            step = step.wrapping_add(SIZE as u64);
            body(item, total);
        };
        let mut total = if const { SIZE == WARP_LANES as usize } {
            while IS_RANGE
                && items.size_hint().0 > others.wrapping_add(const { (BATCH - 1) * SIZE })
            {
                unrolled!(BATCH, |_k| {
                    // SAFETY: a range has as many items as it says.
                    let item = unsafe {
                        items
                            .nth(core::mem::replace(&mut others, last))
                            .unwrap_unchecked()
                    };
                    run(item, &mut totals[0]);
                });
            }
            while let Some(item) = items.nth(core::mem::replace(&mut others, last)) {
                run(item, &mut totals[0]);
            }
            totals[0]
        } else {
            'all: loop {
                unrolled!(BATCH, |k| {
                    let Some(item) = items.nth(core::mem::replace(&mut others, last)) else {
                        break 'all;
                    };
                    run(item, &mut totals[k]);
                });
            }
            join_halves(ops, totals)
        };
        for level in (0..const { SIZE.ilog2() }).rev() {
            let partner = warp::Partner::among(Self::members(), 1u32.wrapping_shl(level));
            total = ops.join(total, ops.carry(total, partner));
        }
        total
    }
}

/// Runs a loop with a group of `SIZE` threads in each iteration. `body` is told whether this thread
/// is the one that makes the iteration's writes.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel.
#[inline(always)]
pub unsafe fn spread<const D: usize, const SIZE: usize, Ops: Fold>(
    launch: &Launch,
    ops: Ops,
    body: impl Fn([u64; D], &mut Ops::Total, bool),
) {
    let Some(part) = Part::<D, Ops>::of_this_warp(launch, ops) else {
        return;
    };
    // A group's iterations are neighbours, and end up in its own lanes in order, as the tree needs.
    let group_bits = const { WARP_BITS - SIZE.ilog2() };
    let round_bits = part.bits.min(WARP_BITS).saturating_sub(group_bits);
    let (group, member) = (warp::lane() / SIZE as u32, warp::lane() % SIZE as u32);
    // SAFETY: the runtime sizes parts and `totals` for this kernel.
    unsafe {
        part.fold(
            WARP_BITS,
            #[inline(always)]
            |tile, total| {
                for round in 0..1u32.wrapping_shl(round_bits) {
                    if let Some(counters) =
                        part.enter(tile | group.wrapping_shl(round_bits) | round)
                    {
                        body(counters, total, member == round);
                    }
                }
            },
        );
    }
}
