//! A few lanes run each iteration together, to share its inner reductions.

use super::early::{batch, item_at};
use super::part::Part;
use super::{panic, warp};
use crate::fold::{Fold, join_halves};
use crate::frame::{Launch, WARP_BITS, WARP_LANES};

/// A thread starts this many iterations of an inner loop before it needs the first one's loads.
const BATCH: usize = 8;
/// The same, where the loop may end among them.
const HALF: usize = BATCH / 2;

/// `SIZE` neighbouring threads, 4 or 32. Each plays `32 / SIZE` of the reduction's lanes.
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
        let (mut items, mut steps, mut total) = (items.into_iter(), Self::steps(), ops.empty());
        let mut others = warp::lane() as usize;
        while let Some(item) = items.nth(core::mem::replace(&mut others, const { SIZE - 1 })) {
            steps();
            body(item, &mut total);
        }
        Self::join(ops, total)
    }

    /// The same for a short body over a range, which is given what `load` has loaded for its item.
    #[inline(always)]
    pub fn run_range<Ops: Fold, Items: IntoIterator<Item: Copy, IntoIter: Clone>, Loads: Copy>(
        ops: Ops,
        items: Items,
        load: impl Fn(Items::Item) -> Loads,
        mut body: impl FnMut(Items::Item, &Loads, &mut Ops::Total) -> bool,
    ) -> Ops::Total {
        let (items, mut steps) = (items.into_iter(), Self::steps());
        let (mut totals, lanes) = ([ops.empty(); BATCH], const { WARP_LANES as usize / SIZE });
        let (count, mut done) = (items.size_hint().0, warp::lane() as usize % SIZE);
        // SAFETY: a range has as many items as it says.
        let item = #[inline(always)]
        |steps| unsafe { item_at(&items, steps) };
        let mut run = #[inline(always)]
        |k: usize, item, loads: &Loads| {
            steps();
            body(item, loads, &mut totals[k % lanes]);
            true
        };
        // Whole batches need no test for each item, and only long loops have any.
        while lanes == 1 && done.wrapping_add(const { (BATCH - 1) * SIZE }) < count {
            let own = #[inline(always)]
            |k: usize| item(done.wrapping_add(k.wrapping_mul(SIZE)));
            batch::<BATCH, _, _>(own, &load, &mut run);
            done = done.wrapping_add(const { BATCH * SIZE });
        }
        // Past the end a thread loads for the last item again, which costs less than a branch.
        while done < count {
            unrolled!(if SIZE == WARP_LANES as usize { 1 } else { 2 }, |half| {
                if done < count {
                    let last = count.wrapping_sub(done).wrapping_sub(1);
                    let last = last.min(const { HALF * SIZE }) as u32;
                    let offset = |k: usize| k.wrapping_mul(SIZE) as u32;
                    batch::<HALF, _, _>(
                        #[inline(always)]
                        |k| item(done.wrapping_add(offset(k).min(last) as usize)),
                        &load,
                        #[inline(always)]
                        |k, item, loads| {
                            offset(k) <= last && run(half.wrapping_mul(HALF) | k, item, loads)
                        },
                    );
                    done = done.wrapping_add(const { HALF * SIZE });
                }
            });
        }
        Self::join(
            ops,
            if lanes == 1 {
                totals[0]
            } else {
                join_halves(ops, totals)
            },
        )
    }

    /// Call the result before each of this thread's iterations, so that a panic knows its place.
    #[inline(always)]
    fn steps() -> impl FnMut() {
        let mut step = u64::from(warp::lane()) % SIZE as u64;
        #[inline(always)]
        move || {
            panic::set_step(step);
            step = step.wrapping_add(SIZE as u64);
        }
    }

    #[inline(always)]
    fn join<Ops: Fold>(ops: Ops, mut total: Ops::Total) -> Ops::Total {
        const { assert!(SIZE == WARP_LANES as usize || SIZE * BATCH == WARP_LANES as usize) };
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
