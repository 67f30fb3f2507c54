//! A few lanes run each iteration together, to share its inner reductions.

use super::hoisted_loads::{Hoist, Places};
use super::hoisting::{Loads, ThreadSteps};
use super::part::Part;
use super::{panic, warp};
use crate::fold::{Fold, join_halves};
use crate::frame::{Launch, WARP_BITS, WARP_LANES};

/// No thread plays more of a reduction's lanes.
const MOST_LANES: usize = 8;

/// `SIZE` neighbouring threads, 4 to 32. Each plays `32 / SIZE` of the reduction's lanes.
pub struct Group<const SIZE: usize>;

impl<const SIZE: usize> Group<SIZE> {
    /// As [`in_lanes`](crate::fold::in_lanes).
    #[inline(always)]
    pub fn run<Ops: Fold>(ops: Ops, count: u64, step: impl Fn(u64, &mut Ops::Total)) -> Ops::Total {
        const { assert!(SIZE == WARP_LANES as usize) };
        let mut number = u64::from(warp::lane());
        let mut total = ops.empty();
        while number < count {
            panic::set_step(number);
            step(number, &mut total);
            number = number.saturating_add(SIZE as u64);
        }
        Self::join(ops, total)
    }

    /// The same for a short step, which is given the loads that were made for it.
    ///
    /// # Safety
    ///
    /// As for [`in_batches`](super::in_batches).
    #[inline(always)]
    pub unsafe fn run_in_batches<Ops: Fold, Direct: Places, Gathers: Places>(
        ops: Ops,
        count: u64,
        direct: impl Fn(u64) -> Hoist<Direct>,
        gathers: impl Fn(&Direct::Loads) -> Hoist<Gathers>,
        step: impl Fn(u64, Option<&Loads<Direct, Gathers>>, &mut Ops::Total),
    ) -> Ops::Total {
        let mut totals = [ops.empty(); MOST_LANES];
        ThreadSteps::<SIZE, _, _> {
            count: count as usize,
            direct,
            gathers,
        }
        .run(
            warp::lane() as usize % SIZE,
            &mut totals,
            const { WARP_LANES as usize / SIZE },
            #[inline(always)]
            |number, loads, total| {
                panic::set_step(number as u64);
                step(number as u64, loads, total);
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
    let group = warp::lane() / SIZE as u32;
    let member = warp::lane() % SIZE as u32;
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
