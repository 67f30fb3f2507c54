//! How warps run a part, one tile of positions after another. A block's warps take neighbouring tiles,
//! since memory is slower for many short streams than for a few long ones.
//!
//! A thread takes its iterations in rising order. When it panics, all that it leaves undone come
//! later, so the lowest iteration that panics is always reached.

use super::block::{self, Meeting};
use super::{panic, warp};
use crate::fold::Fold;
use crate::frame::{BLOCK_BITS, Launch, WARP_BITS, WARP_LANES, blocks_join};

/// This warp's iterations.
#[derive(Clone, Copy)]
pub(super) struct Part<'a, const D: usize, Ops: Fold> {
    launch: &'a Launch,
    pub(super) ops: Ops,
    meetings: (Meeting<Ops, 1>, Meeting<Ops, { WARP_LANES as usize }>),
    pub(super) number: u32,
    origin: [u64; D],
    /// The part has `1 << warp_bits` warps, and this one has `1 << bits` of its positions.
    pub(super) warp_bits: u32,
    pub(super) bits: u32,
}

impl<'a, const D: usize, Ops: Fold> Part<'a, D, Ops> {
    #[inline(always)]
    pub(super) fn of_this_warp(launch: &'a Launch, ops: Ops) -> Option<Self> {
        let meetings = (Meeting::new(ops), Meeting::new(ops));
        let warp_bits = u32::from(launch.thread_map.warp_bits);
        // A launch may have more warps than a `u32` counts, but not more parts.
        let before =
            block::number().wrapping_shl(const { BLOCK_BITS - WARP_BITS }.wrapping_sub(warp_bits));
        let number =
            (launch.first_part).wrapping_add(before | warp::number().wrapping_shr(warp_bits));
        let bits = launch.grid.part_bits().wrapping_sub(warp_bits);
        panic::set_record(launch);
        (number < launch.end_part).then_some(Part {
            launch,
            ops,
            meetings,
            number,
            origin: launch.grid.origin(number),
            warp_bits,
            bits,
        })
    }

    #[inline(always)]
    pub(super) fn counters(self, offset: u32) -> [u64; D] {
        self.launch.grid.counters(self.origin, offset)
    }

    #[inline(always)]
    pub(super) fn position(self, offset: u32) -> u64 {
        u64::from(self.number).wrapping_shl(self.launch.grid.part_bits()) | u64::from(offset)
    }

    #[inline(always)]
    pub(super) fn announce(self, offset: u32) {
        panic::set_position(self.position(offset));
    }

    /// The counters at `offset` for an iteration that is about to run, unless they are padding.
    #[inline(always)]
    pub(super) fn enter(self, offset: u32) -> Option<[u64; D]> {
        let counters = self.counters(offset);
        self.announce(offset);
        self.launch.grid.contains(counters).then_some(counters)
    }

    /// Whether `count` iterations from these counters on lie in one run of the innermost loop.
    #[inline(always)]
    pub(super) fn has_run(self, counters: [u64; D], count: u32) -> bool {
        let left = self.launch.grid.count(D - 1).wrapping_sub(counters[D - 1]);
        self.launch.grid.contains(counters) & (left >= u64::from(count))
    }

    /// Whether the part has the position at this offset.
    #[inline(always)]
    pub(super) fn has(self, offset: u32) -> bool {
        offset.wrapping_shr(self.launch.grid.part_bits()) == 0
    }

    /// This warp's place in the part.
    #[inline(always)]
    pub(super) fn warp(self) -> u32 {
        warp::number() & 1u32.wrapping_shl(self.warp_bits).wrapping_sub(1)
    }

    /// Calls `tile` with each tile's first offset, and stores the part's total. It updates this
    /// lane's total, or for an ordered fold sets it to the whole tile's.
    ///
    /// # Safety
    ///
    /// `launch.totals` has room for each part's total. For an ordered fold, a warp has at most
    /// 1,024 tiles.
    #[inline(always)]
    pub(super) unsafe fn fold(self, tile_bits: u32, mut tile: impl FnMut(u32, &mut Ops::Total)) {
        let ops = self.ops;
        let tiles = 1u32.wrapping_shl(self.bits.saturating_sub(tile_bits));
        let is_shared = const {
            size_of::<Ops::Total>() != 0 && blocks_join(size_of::<Ops::Total>(), Ops::ORDERED)
        } && self.warp_bits != 0;
        // The tree's upper levels wait in the lanes: lane k holds the k-th of up to 32 totals.
        let mut of_tile = ops.empty();
        let mut of_batch = ops.empty();
        for number in 0..tiles {
            let first = (number.wrapping_shl(self.warp_bits) | self.warp())
                .wrapping_shl(tile_bits.min(self.bits));
            if !Ops::ORDERED {
                tile(first, &mut of_batch);
                continue;
            }
            let mut total = ops.empty();
            tile(first, &mut total);
            if warp::lane() == number % WARP_LANES {
                of_tile = total;
            }
            if number % WARP_LANES == WARP_LANES - 1 || number == tiles.wrapping_sub(1) {
                let mut totals = core::mem::replace(&mut of_tile, ops.empty());
                if is_shared {
                    // SAFETY: the runtime gives a part several warps only where they can join totals.
                    totals = unsafe { self.meetings.1.join(totals) };
                    block::barrier();
                }
                let total = warp::total(ops, totals);
                if warp::lane() == number / WARP_LANES {
                    of_batch = total;
                }
            }
        }
        if size_of::<Ops::Total>() != 0 {
            let mut total = warp::total(ops, of_batch);
            // SAFETY: as above, and by the contract, since only these warps have this number.
            unsafe {
                if is_shared && !Ops::ORDERED {
                    total = self.meetings.0.join(total);
                }
                if self.warp() | warp::lane() == 0 {
                    let totals = self.launch.totals.cast::<Ops::Total>();
                    totals.add(self.number as usize).write(total);
                }
            }
        }
    }
}
