//! A group takes an inner loop in *rounds*, in each of which a thread has several *turns*, a group's size apart. So
//! neighbouring threads touch neighbouring elements, and each has several loads in flight.

use super::access::opaque;
use super::group::{Group, MOST_LANES};
use super::hoisted_loads::{Hoist, Places};
use super::hoisting::{Loads, ThreadSteps, rotate};
use super::{panic, warp};
use crate::fold::{Fold, join_halves};
use crate::frame::WARP_LANES;
use core::mem::MaybeUninit;

impl<const SIZE: usize, const SPANS_WARPS: bool> Group<SIZE, SPANS_WARPS> {
    /// Gives this thread's steps to `step`, each with its place in its round and the next of the first `lanes` states. After each
    /// round, `end` gets its first step and their number, and says whether there is to be another. A whole round is loaded before
    /// the one before it ends.
    ///
    /// # Safety
    ///
    /// As for [`in_batches`](super::in_batches).
    #[inline(always)]
    pub(super) unsafe fn in_rounds<
        const TURNS: usize,
        const STATES: usize,
        State: Copy,
        Direct: Places,
        Gathers: Places,
    >(
        &self,
        steps: ThreadSteps<
            SIZE,
            impl Fn(u64) -> Hoist<Direct>,
            impl Fn(&Direct::Loads) -> Hoist<Gathers>,
        >,
        states: &mut [State; STATES],
        lanes: usize,
        step: impl Fn(u64, u32, Option<&Loads<Direct, Gathers>>, &mut State),
        end: impl Fn(usize, u32, &mut State) -> bool,
    ) {
        let member = Self::member();
        let whole = const { (SIZE * TURNS) as u32 };
        let is_hoisted = Direct::ANY && steps.ends_pass();
        let mut held = MaybeUninit::uninit();
        let hold = #[inline(always)]
        |first: usize, held: &mut MaybeUninit<_>| {
            let own = first.wrapping_add(member as usize);
            // SAFETY: the ends pass, and the round has all its steps.
            is_hoisted
                && steps.count.wrapping_sub(first) >= whole as usize
                && unsafe { steps.fetch::<TURNS, true>(own, whole) }
                    .map(|loads| held.write(loads))
                    .is_some()
        };
        let mut first = 0usize;
        let mut is_held = hold(first, &mut held);
        loop {
            let len = steps.count.wrapping_sub(first).min(whole as usize) as u32;
            let own = first.wrapping_add(member as usize);
            let mut run = #[inline(always)]
            |number: usize, loads: Option<&_>, state: &mut State| {
                panic::set_step(number as u64);
                step(
                    number as u64,
                    member.wrapping_add(number.wrapping_sub(own) as u32),
                    loads,
                    state,
                )
            };
            // SAFETY: those are this round's loads, and the ends pass.
            let is_done = unsafe {
                if is_held {
                    steps.batch(own, whole, held.assume_init_ref(), states, lanes, &mut run)
                } else {
                    let left = len.wrapping_sub(member);
                    member >= len
                        || is_hoisted
                            && matches!(steps.fetch::<TURNS, true>(own, left), Some(direct)
                                if steps.batch(own, left, &direct, states, lanes, &mut run))
                }
            };
            let mut offset = if is_done { len } else { member };
            while !is_done && offset < len {
                run(first.wrapping_add(offset as usize), None, &mut states[0]);
                rotate(states, lanes, 1);
                offset = offset.wrapping_add(opaque(SIZE as u32));
            }
            let later = first.wrapping_add(len as usize);
            held = MaybeUninit::uninit();
            is_held = hold(later, &mut held);
            if Direct::ANY && self.rounds_ahead != 0 {
                // The threads of a warp ask for different sectors.
                let offset = match SPANS_WARPS {
                    true => (warp::lane() % TURNS as u32).wrapping_mul(SIZE as u32) | member,
                    false => member.wrapping_mul(TURNS as u32),
                };
                let ahead =
                    later.wrapping_add((self.rounds_ahead.wrapping_mul(whole) | offset) as usize);
                if ahead < steps.count {
                    steps.prefetch(ahead, 0);
                }
            }
            if !end(first, len, &mut states[0]) {
                return;
            }
            first = later;
        }
    }

    /// The total of steps that may be folded in any order, or as [`in_lanes`](crate::fold::in_lanes) does.
    ///
    /// # Safety
    ///
    /// As for [`in_batches`](super::in_batches).
    #[inline(always)]
    pub unsafe fn share<const TURNS: usize, Ops: Fold, Direct: Places, Gathers: Places>(
        &self,
        ops: Ops,
        count: u64,
        direct: impl Fn(u64) -> Hoist<Direct>,
        gathers: impl Fn(&Direct::Loads) -> Hoist<Gathers>,
        step: impl Fn(u64, Option<&Loads<Direct, Gathers>>, &mut Ops::Total),
    ) -> Ops::Total {
        let lanes = const {
            let lanes = if Ops::ORDERED {
                WARP_LANES as usize / SIZE
            } else {
                1
            };
            assert!(TURNS.is_multiple_of(lanes));
            lanes
        };
        let mut totals = [ops.empty(); MOST_LANES];
        let steps = ThreadSteps {
            count: count as usize,
            direct,
            gathers,
        };
        // SAFETY: the contracts are the same.
        unsafe {
            self.in_rounds::<TURNS, _, _, _, _>(
                steps,
                &mut totals,
                lanes,
                #[inline(always)]
                |number, _, loads, total| step(number, loads, total),
                #[inline(always)]
                |first, len, _| first.wrapping_add(len as usize) < count as usize,
            )
        };
        // The lanes commute, and join by halves, so their rotation changes nothing.
        self.join(
            ops,
            if Ops::ORDERED {
                join_halves(ops, totals)
            } else {
                totals[0]
            },
        )
    }
}
