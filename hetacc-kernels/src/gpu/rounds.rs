//! A group takes an inner loop in *rounds*, in each of which a thread has several *turns*, a group's size apart. So
//! neighbouring threads touch neighbouring elements, and each has several loads in flight.

use super::access::{Way, in_shared, load, opaque, store};
use super::group::{Group, LEAST_SIZE, MOST_LANES, THREAD_BYTES};
use super::hoisted_loads::{Hoist, Places};
use super::hoisting::{Loads, ThreadSteps, rotate};
use super::panic;
use crate::fold::{Fold, join_halves};
use crate::frame::WARP_LANES;
use core::mem::MaybeUninit;

impl<const SIZE: usize, const SPANS_WARPS: bool> Group<SIZE, SPANS_WARPS> {
    /// Gives this thread's steps to `step`, each with the next of the first `lanes` states. After each round, `end` gets its
    /// first step and their number. A round is loaded while the one before it runs.
    ///
    /// # Safety
    ///
    /// As for [`in_batches`](super::in_batches).
    #[inline(always)]
    unsafe fn in_rounds<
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
        step: impl Fn(u64, Option<&Loads<Direct, Gathers>>, &mut State),
        end: impl Fn(usize, u32, &mut State),
    ) {
        let member = Self::member();
        let is_hoisted = Direct::ANY && steps.ends_pass();
        let mut run = #[inline(always)]
        |number: usize, loads: Option<&_>, state: &mut State| {
            panic::set_step(number as u64);
            step(number as u64, loads, state)
        };
        let len_from =
            #[inline(always)]
            |first: usize| steps.count.wrapping_sub(first).min(const { SIZE * TURNS }) as u32;
        let fetch = #[inline(always)]
        |first: usize, len: u32| {
            let own = first.wrapping_add(member as usize);
            // SAFETY: the ends pass, and this thread has a step in the round.
            let loads = unsafe {
                if is_hoisted && len == const { (SIZE * TURNS) as u32 } {
                    steps.fetch::<TURNS, true>(own, const { (SIZE * TURNS) as u32 })
                } else if is_hoisted && member < len {
                    steps.fetch::<TURNS, true>(own, len.wrapping_sub(member))
                } else {
                    None
                }
            };
            (loads.is_some(), loads.unwrap_or([Direct::zeros(); TURNS]))
        };
        let mut first = 0usize;
        let mut len = len_from(0);
        let mut next = fetch(0, len);
        while len != 0 {
            let (is_loaded, direct) = next;
            let later = first.wrapping_add(len as usize);
            next = fetch(later, len_from(later));
            let own = first.wrapping_add(member as usize);
            if Direct::ANY && self.rounds_ahead != 0 {
                let ahead = own.wrapping_add(
                    (self.rounds_ahead as usize).wrapping_mul(const { SIZE * TURNS }),
                );
                if ahead < steps.count {
                    unrolled!(8: TURNS, |turn| { steps.prefetch(ahead, turn) });
                }
            }
            // SAFETY: those are this round's loads.
            let is_done = is_loaded
                && unsafe {
                    steps.batch(
                        own,
                        len.wrapping_sub(member),
                        &direct,
                        states,
                        lanes,
                        &mut run,
                    )
                };
            let mut offset = if is_done { len } else { member };
            while offset < len {
                run(first.wrapping_add(offset as usize), None, &mut states[0]);
                rotate(states, lanes, 1);
                offset = offset.wrapping_add(opaque(SIZE as u32));
            }
            end(first, len, &mut states[0]);
            (first, len) = (later, len_from(later));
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
                step,
                #[inline(always)]
                |_, _, _| {},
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

    /// Runs a recurrence in the serial order. `produce` makes a step's operands, and `advance` takes the state past that step.
    /// If it `IS_STORED`, `finish` then gets each step once, with the state before it. If the state `IS_ALIKE` in all threads, one
    /// may work it out for all.
    ///
    /// # Safety
    ///
    /// As for [`in_batches`](super::in_batches). The group was given room.
    #[inline(always)]
    pub unsafe fn recur<
        const TURNS: usize,
        const WORDS: usize,
        const IS_STORED: bool,
        const IS_ALIKE: bool,
        State: Copy,
        Direct: Places,
        Gathers: Places,
    >(
        &self,
        state: &mut State,
        count: u64,
        direct: impl Fn(u64) -> Hoist<Direct>,
        gathers: impl Fn(&Direct::Loads) -> Hoist<Gathers>,
        produce: impl Fn(u64, Option<&Loads<Direct, Gathers>>, *mut u8),
        advance: impl Fn(u64, *const u8, &mut State),
        finish: impl Fn(u64, &mut State),
    ) {
        type Operands<const WORDS: usize> = MaybeUninit<[u32; WORDS]>;
        #[repr(align(16))]
        struct Aligned<T>(T);

        const {
            assert!(
                SIZE >= LEAST_SIZE && WORDS.is_power_of_two() && TURNS * WORDS * 4 <= THREAD_BYTES
            )
        };
        let slots = in_shared::<u32, _>(self.share_of_room()).cast::<Operands<WORDS>>();
        // Shared memory takes longer to give the same to all lanes than to one.
        let is_alone =
            const { IS_ALIKE && !IS_STORED && (SPANS_WARPS || SIZE == WARP_LANES as usize) };
        let steps = ThreadSteps {
            count: count as usize,
            direct,
            gathers,
        };
        // SAFETY: a round's slots lie in the group's share of the room, aligned for their widest loads. A barrier follows
        // their stores, and another their loads.
        unsafe {
            self.in_rounds::<TURNS, 1, _, _, _>(
 steps,
 core::array::from_mut(state), 1,
                #[inline(always)]
                |number, loads, _| {
                    let mut operands = Aligned(Operands::<WORDS>::zeroed());
                    produce(number, loads, operands.0.as_mut_ptr().cast());
                    store::<true, _>(slots.wrapping_add(number as usize % const { SIZE * TURNS }), operands.0);
                },
                #[inline(always)]
                |first, len, state| {
                    Self::barrier();
                    let mut own = *state;
                    let mut take = #[inline(always)]
                    |offset: u32, operands: Operands<WORDS>, own: &mut State| {
                        if IS_STORED && offset % SIZE as u32 == Self::member() {
                            *own = *state;
                        }
                        advance(first.wrapping_add(offset as usize) as u64, Aligned(operands).0.as_ptr().cast(), state);
                    };
                    // The loads of a run come before its steps, which then wait only for each other.
                    let mut done = if is_alone && Self::member() != 0 { len } else { 0 };
                    while done < len {
                        let start = done;
                        let end = if IS_STORED { len.min(done.wrapping_add(SIZE as u32)) } else { len };
                        macro_rules! runs {
                            ($fours:expr) => {
                                while end.wrapping_sub(done) >= const { 4 * $fours as u32 } {
                                    let mut fours = [[Operands::<WORDS>::uninit(); 4]; 8];
                                    unrolled!(8: $fours, |four| {
                                        fours[four] = load(slots.wrapping_add(done as usize).wrapping_add(four << 2).cast(), Way::Shared)
                                    });
                                    unrolled!(8: $fours, |four| {
                                        unrolled!(4: 4, |k| { take(done.wrapping_add((four << 2 | k) as u32), fours[four][k], &mut own) });
                                    });
                                    done = done.wrapping_add(const { 4 * $fours as u32 });
                                }
                            };
                        }
                        runs!(const { if IS_STORED || WORDS > 2 { 2 } else { 4 } });
                        while done < end {
                            take(done, load(slots.wrapping_add(done as usize), Way::Shared), &mut own);
                            done = done.wrapping_add(opaque(1));
                        }
                        if IS_STORED && start.wrapping_add(Self::member()) < end {
                            finish(first.wrapping_add(start.wrapping_add(Self::member()) as usize) as u64, &mut own);
                        }
                    }
                    Self::barrier();
                },
            );
        }
        if is_alone {
            *state = self.of_first(*state);
        }
    }
}
