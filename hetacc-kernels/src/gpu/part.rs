//! How a warp runs its share of a part, one tile of positions after another.
//!
//! A thread takes its iterations in rising order. When it panics, all that it leaves undone come
//! later, so the lowest iteration that panics is always reached.

use super::block::Meeting;
use super::{panic, warp};
use crate::fold::Fold;
use crate::frame::{Launch, WARP_LANES};

/// This warp's iterations.
#[derive(Clone, Copy)]
pub(super) struct Part<'a, const D: usize, Ops: Fold> {
    launch: &'a Launch,
    ops: Ops,
    meeting: Meeting<Ops>,
    pub(super) number: u32,
    origin: [u64; D],
    /// The warp has `1 << bits` of the part's positions, from this offset.
    pub(super) bits: u32,
    first: u32,
}

impl<'a, const D: usize, Ops: Fold> Part<'a, D, Ops> {
    #[inline(always)]
    pub(super) fn of_this_warp(launch: &'a Launch, ops: Ops) -> Option<Self> {
        let (meeting, warp) = (Meeting::new(ops), warp::number());
        let warp_bits = match Meeting::<Ops>::IS_POSSIBLE {
            true => u32::from(launch.team.warp_bits),
            false => 0,
        };
        let number = launch.first_part.wrapping_add(warp.wrapping_shr(warp_bits));
        let bits = launch.grid.part_bits().wrapping_sub(warp_bits);
        panic::set_record(launch.record);
        (number < launch.end_part).then_some(Part {
            launch,
            ops,
            meeting,
            number,
            origin: launch.grid.origin(number),
            bits,
            first: (warp & 1u32.wrapping_shl(warp_bits).wrapping_sub(1)).wrapping_shl(bits),
        })
    }

    #[inline(always)]
    pub(super) fn counters(self, offset: u32) -> [u64; D] {
        self.launch.grid.counters(self.origin, offset)
    }

    #[inline(always)]
    pub(super) fn announce(self, offset: u32) {
        let first = u64::from(self.number).wrapping_shl(self.launch.grid.part_bits());
        panic::set_position(first | u64::from(offset));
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

    /// Whether the warp has the position at this offset.
    #[inline(always)]
    pub(super) fn has(self, offset: u32) -> bool {
        (offset ^ self.first).wrapping_shr(self.bits) == 0
    }

    /// Calls `tile` with each tile's first offset and this lane's total, and stores the part's.
    ///
    /// # Safety
    ///
    /// `launch.totals` has room for each part's total. For an ordered fold, a warp has at most
    /// 1,024 tiles.
    #[inline(always)]
    pub(super) unsafe fn fold(self, tile_bits: u32, mut tile: impl FnMut(u32, &mut Ops::Total)) {
        let (ops, tiles) = (
            self.ops,
            1u32.wrapping_shl(self.bits.saturating_sub(tile_bits)),
        );
        // The tree's upper levels wait in the lanes: lane k holds the k-th of up to 32 totals.
        let (mut of_tile, mut of_batch) = (ops.empty(), ops.empty());
        for number in 0..tiles {
            let first = self.first | number.wrapping_shl(tile_bits);
            if !Ops::ORDERED {
                tile(first, &mut of_batch);
                continue;
            }
            let mut total = ops.empty();
            tile(first, &mut total);
            total = warp::total(ops, total);
            if warp::lane() == number % WARP_LANES {
                of_tile = total;
            }
            if number % WARP_LANES == WARP_LANES - 1 || number == tiles.wrapping_sub(1) {
                let total = warp::total(ops, core::mem::replace(&mut of_tile, ops.empty()));
                if warp::lane() == number / WARP_LANES {
                    of_batch = total;
                }
            }
        }
        if size_of::<Ops::Total>() != 0 {
            let total = warp::total(ops, of_batch);
            // SAFETY: by the contract, and only this warp or its block has this number.
            unsafe {
                let place = self
                    .launch
                    .totals
                    .cast::<Ops::Total>()
                    .add(self.number as usize);
                if Meeting::<Ops>::IS_POSSIBLE && self.launch.team.warp_bits != 0 {
                    self.meeting.store(total, place);
                } else if warp::lane() == 0 {
                    place.write(total);
                }
            }
        }
    }
}
