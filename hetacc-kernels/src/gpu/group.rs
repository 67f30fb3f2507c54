//! A few lanes run each iteration together, to share its inner reductions.

use super::asks::Asks;
use super::early::{Loads, Share};
use super::part::Part;
use super::{panic, warp};
use crate::fold::{Fold, join_halves};
use crate::frame::{Launch, WARP_BITS, WARP_LANES};

/// No thread plays more of a reduction's lanes.
const MOST_LANES: usize = 8;

/// `SIZE` neighbouring threads, 4 to 32. Each plays `32 / SIZE` of the reduction's lanes.
pub struct Group<const SIZE: usize>;

impl<const SIZE: usize> Group<SIZE> {
    /// As [`Lanes::run`](crate::fold::Lanes::run), for a loop that nothing leaves early.
    #[inline(always)]
    pub fn run<Ops: Fold, Items: IntoIterator>(
        ops: Ops,
        items: Items,
        mut body: impl FnMut(Items::Item, &mut Ops::Total) -> bool,
    ) -> Ops::Total {
        const { assert!(SIZE == WARP_LANES as usize) };
        let (mut items, mut total) = (items.into_iter(), ops.empty());
        let (mut others, mut step) = (warp::lane() as usize, u64::from(warp::lane()));
        while let Some(item) = items.nth(core::mem::replace(&mut others, const { SIZE - 1 })) {
            panic::set_step(step);
            body(item, &mut total);
            step = step.wrapping_add(SIZE as u64);
        }
        Self::join(ops, total)
    }

    /// The same for a short body over a range, which is given the loads that were made for its item.
    #[inline(always)]
    pub fn run_range<Ops: Fold, Items, Direct: Asks, Gathers: Asks>(
        ops: Ops,
        items: Items,
        is_checked: bool,
        direct: impl Fn(Items::Item) -> Direct,
        gathers: impl Fn(&Direct::Loads) -> Gathers,
        mut body: impl FnMut(Items::Item, Option<&Loads<Direct, Gathers>>, &mut Ops::Total) -> bool,
    ) -> Ops::Total
    where
        Items: IntoIterator<Item: Copy, IntoIter: Clone>,
    {
        let (items, mut totals) = (items.into_iter(), [ops.empty(); MOST_LANES]);
        Share::<SIZE, _, _, _> {
            items,
            is_checked,
            direct,
            gathers,
        }
        .run(
            warp::lane() as usize % SIZE,
            (&mut totals, const { WARP_LANES as usize / SIZE }),
            #[inline(always)]
            |step, item, loads, total| {
                panic::set_step(step as u64);
                body(item, loads, total);
            },
        );
        // The lanes commute, and join by halves, so their rotation changes nothing.
        Self::join(ops, join_halves(ops, totals))
    }

    #[inline(always)]
    fn join<Ops: Fold>(ops: Ops, mut total: Ops::Total) -> Ops::Total {
        const { assert!(SIZE * MOST_LANES >= WARP_LANES as usize) };
        let first = warp::lane() & const { !(SIZE as u32 - 1) };
        let members = const { u32::MAX >> (WARP_LANES as usize - SIZE) }.wrapping_shl(first);
        for level in (0..const { SIZE.ilog2() }).rev() {
            let partner = warp::Partner::among(members, 1u32.wrapping_shl(level));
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
/// `launch` comes from the runtime, for this kernel. Without a total, a part has one iteration for each
/// group.
#[inline(always)]
pub unsafe fn spread<const D: usize, const SIZE: usize, Ops: Fold>(
    launch: &Launch,
    ops: Ops,
    body: impl Fn([u64; D], &mut Ops::Total, bool),
) {
    let Some(part) = Part::<D, Ops>::of_this_warp(launch, ops) else {
        return;
    };
    let (group, member) = (warp::lane() / SIZE as u32, warp::lane() % SIZE as u32);
    if const { size_of::<Ops::Total>() == 0 } {
        let offset = part.warp().wrapping_mul(const { WARP_LANES / SIZE as u32 }) | group;
        if let Some(counters) = part.enter(offset) {
            body(counters, &mut ops.empty(), member == 0);
        }
        return;
    }
    // A group's iterations are neighbours, and end up in its own lanes in order, as the tree needs.
    let group_bits = const { WARP_BITS - SIZE.ilog2() };
    let round_bits = part.bits.min(WARP_BITS).saturating_sub(group_bits);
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
                if Ops::ORDERED {
                    *total = warp::total(ops, *total);
                }
            },
        );
    }
}
