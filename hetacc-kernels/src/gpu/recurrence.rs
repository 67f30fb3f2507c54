//! Runs the part of an inner loop that needs the serial order, such as the additions of an unmarked float sum.
//!
//! In each round, a group's threads put their steps' operands into shared memory. A group can then run its own chain through
//! those, but that takes a warp's instruction for each step of only a few iterations. So where a block's groups come to the loop
//! together, one warp *serves* them all, with a lane for each.

use super::access::{Way, in_shared, load, opaque, store};
use super::group::{Group, LEAST_SIZE, THREAD_BYTES};
use super::hoisted_loads::{Hoist, Places};
use super::hoisting::{Loads, ThreadSteps};
use super::service::{Counter, Service};
use super::{block, warp};
use crate::frame::WARP_LANES;
use core::mem::MaybeUninit;
use core::ops::Range;

type Operands<const WORDS: usize> = MaybeUninit<[u32; WORDS]>;

#[repr(align(16))]
struct Aligned<T>(T);

impl<const SIZE: usize, const SPANS_WARPS: bool> Group<SIZE, SPANS_WARPS> {
    /// Where the group with this number has the operands of a step in its round.
    #[inline(always)]
    fn slot<const WORDS: usize, const IS_SERVED: bool>(
        &self,
        group: u32,
        offset: u32,
    ) -> *mut Operands<WORDS> {
        let room = in_shared::<u32, _>(self.room);
        if const { IS_SERVED && SPANS_WARPS } {
            // The lanes of a warp have the same step of neighbouring groups.
            let slot = offset.wrapping_mul(WARP_LANES).wrapping_add(group);
            return room.cast::<Operands<WORDS>>().wrapping_add(slot as usize);
        }
        // A warp's share has room to spare, in which eight of them start at different banks.
        let skew = if const { SIZE == WARP_LANES as usize } {
            group / 2 % 4 << 4
        } else {
            0
        };
        let first =
            room.wrapping_add(group.wrapping_mul(Self::SHARE_BYTES).wrapping_add(skew) as usize);
        first
            .cast::<Operands<WORDS>>()
            .wrapping_add(offset as usize)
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
        let slot = |offset| self.slot::<WORDS, false>(Self::number(), offset);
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
            self.in_rounds::<TURNS, 1, _, _, _>(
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
                    Self::barrier();
                    let mut done = if is_alone && Self::member() != 0 {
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
                        let mine = done.wrapping_add(Self::member());
                        let mut own = *state;
                        chain::<WORDS, IS_STORED, false, false>(
                            done..end,
                            slot,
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
                    Self::barrier();
                    number(len) < count
                },
            );
        }
        if is_alone {
            *state = self.of_first(*state);
        }
    }

    /// As [`recur`](Self::recur), with the state alike in all threads.
    ///
    /// # Safety
    ///
    /// As for that. The group is [`served`](Self::served), and all of the block's come here. `advance` is the same for each of
    /// them. If it `IS_STORED`, a state fits its operands' slot.
    #[inline(always)]
    pub unsafe fn recur_served<
        const TURNS: usize,
        const WORDS: usize,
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
        const { assert!(size_of::<State>() <= 72 && (!IS_STORED || size_of::<State>() <= 4 * WORDS)) };
        let whole = const { (SIZE * TURNS) as u32 };
        let Service {
            counters,
            is_in_serving_warp,
            has_group,
        } = self.service;
        let counter = |group: u32| counters.cast::<Counter>().wrapping_add(group as usize);
        let own = counter(Self::number());
        let slot = |offset| self.slot::<WORDS, true>(Self::number(), offset);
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
            if Self::member() == 0 {
                own.cast::<State>().write(*state);
            }
            self.in_rounds::<TURNS, 1, _, _, _>(
                steps,
                &mut rounds,
                1,
                #[inline(always)]
                |number, offset, loads, _| Self::put::<TURNS, _>(slot(offset), |operands| produce(number, loads, operands)),
                #[inline(always)]
                |first, len, rounds| {
                    if Self::member() == 0 {
                        (*own).steps = (count as usize).wrapping_sub(first).min(whole as usize + 1) as u32;
                    }
                    block::barrier();
                    let served = counter(warp::lane());
let mut steps = 0;
if is_in_serving_warp {
   if has_group { steps = (*served).steps; }
   let unfinished = warp::ballot(steps > whole);
   if warp::lane() == 0 { (*counters).goes_on = unfinished; }
}
if steps != 0 {
                        let first = u64::from(*rounds).wrapping_mul(whole.into());
                        let mut state = served.cast::<State>().read();
                        chain::<WORDS, false, SPANS_WARPS, IS_STORED>(
                            0..steps.min(whole),
                            |offset| self.slot::<WORDS, true>(warp::lane(), offset),
                            #[inline(always)]
                            |offset, operands| {
                                let before = state;
                                advance(first.wrapping_add(offset.into()), (&raw const *operands).cast(), &mut state);
                                if IS_STORED {
                                    (&raw mut *operands).cast::<State>().write(before);
                                }
                            },
);
                        served.cast::<State>().write(state);
                    }
                    block::barrier();
                    *rounds = rounds.wrapping_add(1);
                    unrolled!(8: if IS_STORED { TURNS } else { 0 }, |turn| {
                        let offset = Self::member().wrapping_add((turn as u32).wrapping_mul(SIZE as u32));
                        if offset < len {
                            let mut before = Aligned(load(slot(offset), Way::Shared));
                            finish(first.wrapping_add(offset as usize) as u64, &mut *(&raw mut before).cast());
                        }
                    });
                    (*counters).goes_on != 0
                },
            );
            *state = own.cast::<State>().read();
        }
        Self::barrier();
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

/// Gives `take` the operands of these steps in turn. They lie side by side, unless they `ARE_APART`. If it `CHANGES` them, they
/// are stored again. The loads of a run come before its steps, which then wait only for each other.
///
/// # Safety
///
/// The slots are filled, and no other thread writes them. Side by side, the first is aligned for four.
#[inline(always)]
unsafe fn chain<
    const WORDS: usize,
    const IS_SHORT: bool,
    const ARE_APART: bool,
    const CHANGES: bool,
>(
    Range {
        start: mut done,
        end,
    }: Range<u32>,
    slot: impl Fn(u32) -> *mut Operands<WORDS>,
    mut take: impl FnMut(u32, &mut Aligned<Operands<WORDS>>),
) {
    let mut take = #[inline(always)]
    |offset: u32, operands: Operands<WORDS>| {
        let mut operands = Aligned(operands);
        take(offset, &mut operands);
        operands.0
    };
    // SAFETY: by the contract.
    unsafe {
        while end.wrapping_sub(done) >= const { 4 * fours(WORDS, IS_SHORT) as u32 } {
            let offset = |four: usize, k: usize| done.wrapping_add((four << 2 | k) as u32);
            let mut loads = [[Operands::<WORDS>::uninit(); 4]; 4];
            unrolled!(4: fours(WORDS, IS_SHORT), |four| {
                if ARE_APART {
                    unrolled!(4: 4, |k| { loads[four][k] = load(slot(offset(four, k)), Way::Shared) });
                } else {
                    loads[four] = load(slot(done).wrapping_add(four << 2).cast(), Way::Shared);
                }
            });
            unrolled!(4: fours(WORDS, IS_SHORT), |four| {
                unrolled!(4: 4, |k| { loads[four][k] = take(offset(four, k), loads[four][k]) });
                if CHANGES && ARE_APART {
                    unrolled!(4: 4, |k| { store::<true, _>(slot(offset(four, k)), loads[four][k]) });
                } else if CHANGES {
                    store::<true, _>(slot(done).wrapping_add(four << 2).cast(), loads[four]);
                }
            });
            done = done.wrapping_add(const { 4 * fours(WORDS, IS_SHORT) as u32 });
        }
        while done < end {
            let changed = take(done, load(slot(done), Way::Shared));
            if CHANGES {
                store::<true, _>(slot(done), changed);
            }
            done = done.wrapping_add(opaque(1));
        }
    }
}

/// How many times four steps a run has.
const fn fours(words: usize, is_short: bool) -> usize {
    if is_short || words > 2 { 2 } else { 4 }
}
