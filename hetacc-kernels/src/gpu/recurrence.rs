//! Runs the part of an inner loop that needs the serial order, such as the additions of an unmarked float sum.
//!
//! In each round, a group's threads put their steps' operands into shared memory. A group can then run its own chain through
//! those, but that takes a warp's instruction for each step of only a few iterations. So where a block's groups come to the loop
//! together, one warp *serves* them all, with a lane for each.

use super::access::{Way, in_shared, load, opaque, store};
use super::group::{Group, LEAST_SIZE, MOST_BATCHES, THREAD_BYTES};
use super::hoisted_loads::{Hoist, Places};
use super::hoisting::{Loads, ThreadSteps};
use super::service::{Counter, Service};
use super::{block, warp};
use crate::frame::WARP_LANES;
use core::mem::{MaybeUninit, offset_of};
use core::ops::Range;

type Operands<const WORDS: usize> = MaybeUninit<[u32; WORDS]>;

#[repr(align(16))]
struct Aligned<T>(T);

/// A group, in a loop that has one.
pub struct Recurrence<'a, const SIZE: usize, const SPANS_WARPS: bool>(
    pub &'a Group<SIZE, SPANS_WARPS>,
);

impl<const SIZE: usize, const SPANS_WARPS: bool> Recurrence<'_, SIZE, SPANS_WARPS> {
    /// Where the group with this number has the operands of a round's first step.
    #[inline(always)]
    fn slots<const WORDS: usize, const IS_SERVED: bool>(&self, group: u32) -> *mut Operands<WORDS> {
        let room = in_shared::<u32, _>(self.0.room);
        if const { IS_SERVED && SPANS_WARPS } {
            // The lanes of a warp have the same step of neighbouring groups.
            return room.cast::<Operands<WORDS>>().wrapping_add(group as usize);
        }
        // A large group's share has room to spare, in which eight of them start at different banks.
        let skew = (group / const { 8 * LEAST_SIZE / SIZE } as u32
            % const { SIZE / LEAST_SIZE } as u32)
            << 4;
        let first = room.wrapping_add(
            group
                .wrapping_mul(Group::<SIZE, SPANS_WARPS>::SHARE_BYTES)
                .wrapping_add(skew) as usize,
        );
        first.cast()
    }

    /// Runs a recurrence in the serial order. `produce` makes a step's operands, and `advance` takes the state past that step.
    /// If it `IS_STORED`, `finish` then gets each step once, with the state before it. If the state `IS_ALIKE` in all threads, one
    /// may work it out for all.
    ///
    /// # Safety
    ///
    /// As for [`in_batches`](super::in_batches). The group was given room.
    #[inline(always)]
    pub unsafe fn run<
        const TURNS: usize,
        const WORDS: usize,
        const FOURS: usize,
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
        let slot = |offset: usize| {
            self.slots::<WORDS, false>(Group::<SIZE, SPANS_WARPS>::number())
                .wrapping_add(offset)
        };
        // Shared memory takes longer to give the same to all lanes than to one.
        let is_alone =
            const { IS_ALIKE && !IS_STORED && (SPANS_WARPS || SIZE == WARP_LANES as usize) };
        let steps = ThreadSteps {
            count: count as usize,
            direct,
            gathers,
        };
        // SAFETY: a round's slots lie in the group's share of the room. A barrier follows their stores, and another their loads.
        unsafe {
            self.0.in_rounds::<TURNS, 1, 1, _, _, _>(
                steps,
                core::array::from_mut(state),
                1,
                #[inline(always)]
                |number, offset, loads, _| {
                    Self::put::<TURNS, _>(slot(offset), |operands| produce(number, loads, operands))
                },
                #[inline(always)]
                |first, len, state| {
                    let number = |offset: u32| first.wrapping_add(offset as usize) as u64;
                    Group::<SIZE, SPANS_WARPS>::barrier();
                    let mut done = if is_alone && Group::<SIZE, SPANS_WARPS>::member() != 0 {
                        len
                    } else {
                        0
                    };
                    while done < len {
                        let end = if IS_STORED {
                            len.min(done.wrapping_add(SIZE as u32))
                        } else {
                            len
                        };
                        let mine = done.wrapping_add(Group::<SIZE, SPANS_WARPS>::member());
                        let mut own = *state;
                        chain::<WORDS, FOURS, false>(
                            done..end,
                            slot(done as usize),
                            1,
                            #[inline(always)]
                            |offset, operands| {
                                if IS_STORED && offset == mine {
                                    own = *state;
                                }
                                advance(number(offset), (&raw const *operands).cast(), state);
                            },
                        );
                        if IS_STORED && mine < end {
                            finish(number(mine), &mut own);
                        }
                        done = end;
                    }
                    Group::<SIZE, SPANS_WARPS>::barrier();
                    number(len) < count
                },
            );
        }
        if is_alone {
            *state = self.0.of_first(*state);
        }
    }

    /// As [`run`](Self::run), with the state alike in all threads.
    ///
    /// # Safety
    ///
    /// As for that. The group is [`served`](Group::served), and all of the block's come here. `advance` is the same for each of
    /// them. If it `IS_STORED`, a state fits its operands' slot.
    #[inline(always)]
    pub unsafe fn run_served<
        const TURNS: usize,
        const BATCHES: usize,
        const STATE_WORDS: usize,
        const WORDS: usize,
        const FOURS: usize,
        const IS_STORED: bool,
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
        const {
            assert!(
                size_of::<State>() <= 4 * STATE_WORDS
                    && STATE_WORDS <= 8
                    && (!IS_STORED || size_of::<State>() <= 4 * WORDS)
            )
        };
        const { assert!(BATCHES == 1 || SPANS_WARPS && BATCHES <= MOST_BATCHES) };
        let whole = const { (SIZE * TURNS * BATCHES) as u32 };
        let Service {
            counters,
            is_in_serving_warp,
            has_group,
        } = self.0.service;
        let counters = in_shared::<u32, _>(counters);
        let counter = |group: u32| counters.cast::<Counter>().wrapping_add(group as usize);
        let steps_of = |counter: *mut Counter| {
            counter
                .wrapping_byte_add(offset_of!(Counter, steps))
                .cast::<u32>()
        };
        let goes_on = counter(WARP_LANES).cast::<u32>();
        let put_state = |counter: *mut Counter, state: State| {
            let mut words = Aligned(Operands::<STATE_WORDS>::zeroed());
            // SAFETY: the words have room for it, and the counter is this thread's to write.
            unsafe {
                (&raw mut words).cast::<State>().write(state);
                store::<true, _>(counter.cast(), words.0);
            }
        };
        // SAFETY: the counter has a state, and no thread writes that now.
        let state_of = |counter: *mut Counter| unsafe {
            let words = Aligned(load::<Operands<STATE_WORDS>>(counter.cast(), Way::Shared));
            (&raw const words).cast::<State>().read()
        };
        let member = Group::<SIZE, SPANS_WARPS>::member();
        let own = counter(Group::<SIZE, SPANS_WARPS>::number());
        let stride = if SPANS_WARPS { WARP_LANES as usize } else { 1 };
        let slot = |offset: usize| {
            self.slots::<WORDS, true>(Group::<SIZE, SPANS_WARPS>::number())
                .wrapping_add(offset.wrapping_mul(stride))
        };
        let steps = ThreadSteps {
            count: count as usize,
            direct,
            gathers,
        };
        // The rounds so far, which a group that has run out of steps goes on counting.
        let mut rounds = [0u32];
        // SAFETY: between a round's two barriers only the serving lanes use the slots and the counters, each those of a group that
        // is there. Otherwise only that group does.
        unsafe {
            if member == 0 {
                put_state(own, *state);
            }
            let serve = #[inline(always)]
            |round: u32| {
                let served = counter(warp::lane());
                let mut steps = 0;
                if is_in_serving_warp {
                    if has_group {
                        steps = load(steps_of(served), Way::Shared);
                    }
                    let unfinished = warp::ballot(steps > whole);
                    if warp::lane() == 0 {
                        store::<true, _>(goes_on, unfinished);
                    }
                }
                if steps == 0 {
                    return;
                }
                let first = u64::from(round).wrapping_mul(whole.into());
                let mut state = state_of(served);
                let take = #[inline(always)]
                |offset: u32, operands: &mut Aligned<_>| {
                    let before = state;
                    let number = first.wrapping_add(offset.into());
                    advance(number, (&raw const *operands).cast(), &mut state);
                    if IS_STORED {
                        (&raw mut *operands).cast::<State>().write(before);
                    }
                };
                let slots = self.slots::<WORDS, true>(warp::lane());
                chain::<WORDS, FOURS, IS_STORED>(0..steps.min(whole), slots, stride, take);
                put_state(served, state);
            };
            let finish_round = #[inline(always)]
            |first: usize, len: u32| {
                let mut start = member;
                while IS_STORED && start < len {
                    unrolled!(8: if IS_STORED { TURNS } else { 0 }, |turn| {
                        let offset = start.wrapping_add((turn as u32).wrapping_mul(SIZE as u32));
                        if offset < len {
                            let place = slot((start as usize).wrapping_add(turn.wrapping_mul(SIZE)));
                            let mut before = Aligned(load(place, Way::Shared));
                            finish(first.wrapping_add(offset as usize) as u64, &mut *(&raw mut before).cast());
                        }
                    });
                    let batch = const { (SIZE * TURNS) as u32 };
                    start = if BATCHES == 1 {
                        len
                    } else {
                        start.wrapping_add(batch)
                    };
                }
            };
            self.0.in_rounds::<TURNS, BATCHES, 1, _, _, _>(
                steps,
                &mut rounds,
                1,
                #[inline(always)]
                |number, offset, loads, _| {
                    Self::put::<TURNS, _>(slot(offset), |operands| produce(number, loads, operands))
                },
                #[inline(always)]
                |first, len, rounds| {
                    if member == 0 {
                        let left = (count as usize).wrapping_sub(first);
                        store::<true, _>(steps_of(own), left.min(whole as usize + 1) as u32);
                    }
                    block::barrier();
                    serve(*rounds);
                    block::barrier();
                    *rounds = rounds.wrapping_add(1);
                    finish_round(first, len);
                    load(goes_on, Way::Shared) != 0
                },
            );
            *state = state_of(own);
        }
        Group::<SIZE, SPANS_WARPS>::barrier();
    }

    /// Stores the operands that `produce` makes.
    ///
    /// # Safety
    ///
    /// The slot is this thread's.
    #[inline(always)]
    unsafe fn put<const TURNS: usize, const WORDS: usize>(
        slot: *mut Operands<WORDS>,
        produce: impl Fn(*mut u8),
    ) {
        const {
            assert!(
                SIZE >= LEAST_SIZE && WORDS.is_power_of_two() && TURNS * WORDS * 4 <= THREAD_BYTES
            )
        };
        let mut operands = Aligned(Operands::<WORDS>::zeroed());
        produce(operands.0.as_mut_ptr().cast());
        // SAFETY: by the contract, and it is aligned for its widest store.
        unsafe { store::<true, _>(slot, operands.0) };
    }
}

/// Gives `take` the operands of these steps in turn, whose slots are a constant `stride` apart. If it `CHANGES` them, they are stored again.
/// One warp runs this while the others wait, so it has few instructions: it takes `FOURS` times four steps with no branch, and loads
/// each four while earlier ones run.
///
/// # Safety
///
/// The slots are filled, and no other thread writes them. Side by side, the first is aligned for four.
#[inline(always)]
unsafe fn chain<const WORDS: usize, const FOURS: usize, const CHANGES: bool>(
    Range {
        start: mut done,
        end,
    }: Range<u32>,
    mut slot: *mut Operands<WORDS>,
    stride: usize,
    mut take: impl FnMut(u32, &mut Aligned<Operands<WORDS>>),
) {
    let mut take = #[inline(always)]
    |offset: u32, operands: Operands<WORDS>| {
        let mut operands = Aligned(operands);
        take(offset, &mut operands);
        operands.0
    };
    let ahead = if WORDS == 1 { 3 } else { 1 };
    // SAFETY: by the contract.
    unsafe {
        while end.wrapping_sub(done) >= const { 4 * FOURS as u32 } {
            let place =
                |four: usize, k: usize| slot.wrapping_add((four << 2 | k).wrapping_mul(stride));
            let fetch = #[inline(always)]
            |four: usize| match stride {
                1 => load(place(four, 0).cast(), Way::Shared),
                _ => {
                    let mut four_steps = [Operands::<WORDS>::uninit(); 4];
                    unrolled!(4: 4, |k| { four_steps[k] = load(place(four, k), Way::Shared) });
                    four_steps
                }
            };
            let mut loads = [[Operands::<WORDS>::uninit(); 4]; 8];
            unrolled!(8: FOURS, |four| {
                if four < ahead {
                    loads[four] = fetch(four);
                }
            });
            unrolled!(8: FOURS, |four| {
                if four.wrapping_add(ahead) < FOURS {
                    loads[four.wrapping_add(ahead) % 8] = fetch(four.wrapping_add(ahead));
                }
                unrolled!(4: 4, |k| { loads[four][k] = take(done.wrapping_add((four << 2 | k) as u32), loads[four][k]) });
                if CHANGES && stride == 1 {
                    store::<true, _>(place(four, 0).cast(), loads[four]);
                } else if CHANGES {
                    unrolled!(4: 4, |k| { store::<true, _>(place(four, k), loads[four][k]) });
                }
            });
            (done, slot) = (
                done.wrapping_add(const { 4 * FOURS as u32 }),
                place(FOURS, 0),
            );
        }
        while done < end {
            let changed = take(done, load(slot, Way::Shared));
            if CHANGES {
                store::<true, _>(slot, changed);
            }
            (done, slot) = (done.wrapping_add(opaque(1)), slot.wrapping_add(stride));
        }
    }
}
