//! A group takes an inner loop in *rounds*, in each of which a thread has one or more batches of *turns*, a group's size apart. So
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
        const BATCHES: usize,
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
        step: impl Fn(u64, usize, Option<&Loads<Direct, Gathers>>, &mut State),
        end: impl Fn(usize, u32, &mut State) -> bool,
    ) {
        let member = Self::member();
        let batch = const { (SIZE * TURNS) as u32 };
        let whole = const { (SIZE * TURNS * BATCHES) as u32 };
        let is_hoisted = Direct::ANY && steps.ends_pass();
        let start =
            |own: usize, number: usize| own.wrapping_add(number.wrapping_mul(batch as usize));
        let mut held = [MaybeUninit::uninit(); BATCHES];
        let hold = #[inline(always)]
        |first: usize, held: &mut [MaybeUninit<_>; BATCHES]| {
            let own = first.wrapping_add(member as usize);
            let mut is_held = is_hoisted && steps.count.wrapping_sub(first) >= whole as usize;
            if is_held {
                unrolled!(4: BATCHES, |number| {
                    // SAFETY: the ends pass, and the round has all its steps.
                    let loads = unsafe { steps.fetch::<TURNS, true>(start(own, number), batch) };
                    is_held &= loads.map(|loads| held[number].write(loads)).is_some();
                });
            }
            is_held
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
                    (member as usize).wrapping_add(number.wrapping_sub(own)),
                    loads,
                    state,
                )
            };
            // The place in the round of this thread's next step.
            let mut offset = member;
            // SAFETY: those are this round's loads, and the ends pass.
            let is_done = unsafe {
                if is_held {
                    let mut passes = true;
                    unrolled!(4: BATCHES, |number| {
                        passes = passes && steps.batch(start(own, number), batch, held[number].assume_init_ref(), states, lanes, &mut run);
                        offset = offset.wrapping_add(if passes { batch } else { 0 });
                    });
                    passes
                } else {
                    loop {
                        let (from, left) = (
                            first.wrapping_add(offset as usize),
                            len.wrapping_sub(offset),
                        );
                        if offset >= len {
                            break true;
                        } else if !(is_hoisted
                            && matches!(steps.fetch::<TURNS, true>(from, left), Some(direct)
                                if steps.batch(from, left, &direct, states, lanes, &mut run)))
                        {
                            break false;
                        } else if BATCHES == 1 {
                            break true;
                        }
                        offset = offset.wrapping_add(opaque(batch));
                    }
                }
            };
            while !is_done && offset < len {
                run(first.wrapping_add(offset as usize), None, &mut states[0]);
                rotate(states, lanes, 1);
                offset = offset.wrapping_add(opaque(SIZE as u32));
            }
            let later = first.wrapping_add(len as usize);
            held = [MaybeUninit::uninit(); BATCHES];
            is_held = hold(later, &mut held);
            if Direct::ANY && BATCHES == 1 && self.rounds_ahead != 0 {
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
    pub unsafe fn share<
        const TURNS: usize,
        const BATCHES: usize,
        Ops: Fold,
        Direct: Places,
        Gathers: Places,
    >(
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
            self.in_rounds::<TURNS, BATCHES, _, _, _, _>(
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
