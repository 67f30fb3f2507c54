//! A few lanes run each iteration together, to share the steps of its inner loops.

use super::hoisted_loads::{Hoist, Places};
use super::hoisting::{Loads, ThreadSteps};
use super::part::Part;
use super::service::Service;
use super::{block, panic, warp};
use crate::fold::{Carrier, Fold, join_halves};
use crate::frame::{BLOCK_THREADS, Launch, WARP_BITS, WARP_LANES};

/// No thread plays more of a reduction's lanes.
pub(super) const MOST_LANES: usize = 8;
/// What a thread may put into the room at once.
pub(super) const THREAD_BYTES: usize = 32;
/// A served group that spans warps has room for so many of those. There are few such blocks, so each needs long rounds.
pub(super) const MOST_BATCHES: usize = 4;
/// It keeps the groups of a warp off each other's banks.
const PADDING_BYTES: usize = 16;
/// No group that uses the room has fewer threads.
pub(super) const LEAST_SIZE: usize = 8;

/// A warp helps a small group with a loop that has more steps than this, and more than so many turns besides.
const LONG_LOOP: u64 = 32;
const MOST_TURNS: u64 = 16;

type Room = [u8; BLOCK_THREADS as usize * (THREAD_BYTES + PADDING_BYTES / LEAST_SIZE)];

/// `SIZE` neighbouring threads, up to 32. Or if it `SPANS_WARPS`, the eight that have one lane in a block's warps. In a marked
/// reduction, each plays `32 / SIZE` of its lanes.
#[repr(C)]
pub struct Group<const SIZE: usize, const SPANS_WARPS: bool> {
    /// Where the block's threads exchange values.
    pub(super) room: *mut u8,
    /// How far ahead it asks the cache for what it will load, or 0.
    pub(super) rounds_ahead: u32,
    pub(super) service: Service,
}

impl<const SIZE: usize, const SPANS_WARPS: bool> Group<SIZE, SPANS_WARPS> {
    /// Its part of the room. A warp's groups and the warp as one group have the same bytes, since other warps may be in either form.
    pub(super) const SHARE_BYTES: u32 =
        (SIZE * THREAD_BYTES + SIZE * PADDING_BYTES / LEAST_SIZE) as u32;

    /// This thread's group. Call it once, at the start of the kernel.
    #[inline(always)]
    pub fn new<const HAS_ROOM: bool>(launch: &Launch) -> Self {
        Group {
            room: if HAS_ROOM {
                block::shared::<Room>().cast()
            } else {
                core::ptr::null_mut()
            },
            rounds_ahead: launch.thread_map.ahead,
            service: Service::NONE,
        }
    }

    /// The same, in a kernel that has its recurrences served.
    #[inline(always)]
    pub fn served<const D: usize>(launch: &Launch) -> Self {
        if const { !SPANS_WARPS } {
            // A block's threads wait while it is served, and other blocks must fill that time.
            block::leave_room_for::<4>();
        }
        Group {
            service: Service::new::<D>(launch, const { BLOCK_THREADS / SIZE as u32 }),
            room: match SPANS_WARPS {
                true => block::shared::<[Room; MOST_BATCHES]>().cast(),
                false => block::shared::<Room>().cast(),
            },
            ..Self::new::<false>(launch)
        }
    }

    /// This thread's place in it.
    #[inline(always)]
    pub(super) fn member() -> u32 {
        if SPANS_WARPS {
            warp::number()
        } else {
            warp::lane() % SIZE as u32
        }
    }

    /// Its place in the block.
    #[inline(always)]
    pub(super) fn number() -> u32 {
        if SPANS_WARPS {
            warp::lane()
        } else {
            block::thread() / SIZE as u32
        }
    }

    /// Its lanes, as a mask.
    #[inline(always)]
    fn members() -> u32 {
        const { u32::MAX >> (WARP_LANES as usize - SIZE) }
            .wrapping_shl(warp::lane() ^ Self::member())
    }

    /// Waits for all its threads, and sees what they wrote. If one has panicked, all end.
    ///
    /// Across warps it waits for the block's other groups too, until each has come to any barrier or has ended.
    #[inline(always)]
    pub fn barrier() {
        if SPANS_WARPS {
            return block::barrier();
        }
        panic::follow_panicked_lanes(Self::members());
        warp::barrier_among(Self::members());
    }

    /// The start of its own part of the room.
    #[inline(always)]
    fn share_of_room(&self) -> *mut u8 {
        self.room
            .wrapping_add(Self::number().wrapping_mul(Self::SHARE_BYTES) as usize)
    }

    /// What each of the first `N` members has, through the room.
    #[inline(always)]
    fn exchange<const N: usize, T: Copy>(&self, value: T) -> [T; N] {
        let slot = |member: u32| {
            self.share_of_room()
                .cast::<T>()
                .wrapping_add(member as usize)
        };
        let mut values = [value; N];
        // SAFETY: a group that spans warps has room for a small value from each thread. Other groups may be anywhere in
        // their loops, and use only their own share of that.
        unsafe {
            if (Self::member() as usize) < N {
                slot(Self::member()).write(value);
            }
            block::barrier();
            unrolled!(8: N, |member| { values[member] = slot(member as u32).read() });
            block::barrier();
        }
        values
    }

    /// The value of its first member.
    #[inline(always)]
    pub(super) fn of_first<T: Copy>(&self, value: T) -> T {
        match SPANS_WARPS {
            true => self.exchange::<1, T>(value)[0],
            false => warp::Source(0).carry(value),
        }
    }

    /// As [`in_lanes`](crate::fold::in_lanes).
    #[inline(always)]
    pub fn run<Ops: Fold>(
        &self,
        ops: Ops,
        count: u64,
        step: impl Fn(u64, &mut Ops::Total),
    ) -> Ops::Total {
        const { assert!(SIZE == WARP_LANES as usize) };
        let mut number = u64::from(warp::lane());
        let mut total = ops.empty();
        while number < count {
            panic::set_step(number);
            step(number, &mut total);
            number = number.saturating_add(SIZE as u64);
        }
        self.join(ops, total)
    }

    /// The same for a short step, which is given the loads that were made for it.
    ///
    /// # Safety
    ///
    /// As for [`in_batches`](super::in_batches).
    #[inline(always)]
    pub unsafe fn run_in_batches<Ops: Fold, Direct: Places, Gathers: Places>(
        &self,
        ops: Ops,
        count: u64,
        direct: impl Fn(u64) -> Hoist<Direct>,
        gathers: impl Fn(&Direct::Loads) -> Hoist<Gathers>,
        step: impl Fn(u64, Option<&Loads<Direct, Gathers>>, &mut Ops::Total),
    ) -> Ops::Total {
        // Left alone, `ptxas` spares registers by waiting for each wide gather in turn.
        if const { Gathers::ANY && matches!(size_of::<Loads<Direct, Gathers>>(), 17..=24) } {
            block::leave_room_for::<4>();
        }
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
            true,
            #[inline(always)]
            |number, loads, total| {
                panic::set_step(number as u64);
                step(number as u64, loads, total);
            },
        );
        // The lanes commute, and join by halves, so their rotation changes nothing.
        self.join(ops, join_halves(ops, totals))
    }

    #[inline(always)]
    pub(super) fn join<Ops: Fold>(&self, ops: Ops, mut total: Ops::Total) -> Ops::Total {
        if const { SPANS_WARPS && size_of::<Ops::Total>() != 0 } {
            return join_halves(ops, self.exchange::<{ block::WARPS }, _>(total));
        }
        const { assert!(SIZE * MOST_LANES >= WARP_LANES as usize) };
        let members = Self::members();
        for level in (0..const { SIZE.ilog2() }).rev() {
            let partner = warp::Partner::among(members, 1u32.wrapping_shl(level));
            total = ops.join(total, ops.carry(total, partner));
        }
        total
    }

    /// As [`spread`](Self::spread), for a loop with no total whose iterations take as long as `steps` says. A group runs a short
    /// one `alone`, and the whole warp runs a long one `jointly`. They end in rising order, so a panic leaves only later ones undone.
    ///
    /// # Safety
    ///
    /// As for `spread`. The groups do not span warps.
    #[inline(always)]
    pub unsafe fn balance<const D: usize>(
        launch: &Launch,
        steps: impl Fn([u64; D]) -> u64,
        alone: impl Fn([u64; D], bool),
        jointly: impl Fn([u64; D], bool),
    ) {
        let Some(part) = Part::<D, ()>::of_this_warp(launch, ()) else {
            return;
        };
        let own = part.enter(Self::number());
        let is_long = matches!(own, Some(counters) if steps(counters) > const { LONG_LOOP + MOST_TURNS * SIZE as u64 });
        // The lanes whose iterations are long, and those whose short ones have yet to run.
        let mut long = warp::ballot(is_long);
        let mut short = !long;
        loop {
            let next = long & long.wrapping_neg();
            let earlier = short & next.wrapping_sub(1);
            if earlier.wrapping_shr(warp::lane()) & 1 != 0
                && let Some(counters) = part.enter(Self::number())
            {
                panic::set_step(0);
                alone(counters, Self::member() == 0);
            }
            if next == 0 {
                return;
            }
            Group::<{ WARP_LANES as usize }, false>::barrier();
            let thread = block::thread() & !(WARP_LANES - 1) | next.trailing_zeros();
            part.announce(thread / SIZE as u32);
            panic::set_step(0);
            jointly(part.counters(thread / SIZE as u32), warp::lane() == 0);
            Group::<{ WARP_LANES as usize }, false>::barrier();
            short ^= earlier;
            long ^= next.wrapping_mul(const { u32::MAX >> (WARP_LANES as usize - SIZE) });
        }
    }

    /// Runs a loop with a group in each iteration. `body` is told whether this thread
    /// is the one that makes the iteration's writes.
    ///
    /// # Safety
    ///
    /// `launch` comes from the runtime, for this kernel. Without a total, a part has one iteration for each
    /// group. Groups that span warps have none.
    #[inline(always)]
    pub unsafe fn spread<const D: usize, Ops: Fold>(
        launch: &Launch,
        ops: Ops,
        body: impl Fn([u64; D], &mut Ops::Total, bool),
    ) {
        let Some(part) = Part::<D, Ops>::of_this_warp(launch, ops) else {
            return;
        };
        let group = warp::lane() / SIZE as u32;
        let member = Self::member();
        if const { size_of::<Ops::Total>() == 0 } {
            let offset = Self::number();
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
}
