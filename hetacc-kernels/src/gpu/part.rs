//! How a warp runs its part, one tile of positions after another.
//!
//! A thread takes its iterations in rising order. When it panics, all that it leaves undone come
//! later, so the lowest iteration that panics is always reached.

use super::stream::Streams;
use super::{panic, warp};
use crate::fold::{Fold, join_block};
use crate::frame::{Launch, WARP_BITS, WARP_LANES};

/// This warp's iterations.
#[derive(Clone, Copy)]
struct Part<'a, const D: usize> {
    launch: &'a Launch,
    number: u32,
    origin: [u64; D],
}

impl<'a, const D: usize> Part<'a, D> {
    #[inline(always)]
    fn of_this_warp(launch: &'a Launch) -> Option<Self> {
        let number = launch.first_part.wrapping_add(warp::number());
        panic::set_record(launch.record);
        (number < launch.end_part).then_some(Part {
            launch,
            number,
            origin: launch.grid.origin(number),
        })
    }

    #[inline(always)]
    fn counters(self, offset: u32) -> [u64; D] {
        self.launch.grid.counters(self.origin, offset)
    }

    #[inline(always)]
    fn announce(self, offset: u32) {
        let first = u64::from(self.number).wrapping_shl(self.launch.grid.part_bits());
        panic::set_position(first | u64::from(offset));
    }

    /// The counters at `offset` for an iteration that is about to run, unless they are padding.
    #[inline(always)]
    fn enter(self, offset: u32) -> Option<[u64; D]> {
        let counters = self.counters(offset);
        self.announce(offset);
        self.launch.grid.contains(counters).then_some(counters)
    }

    /// Calls `tile` with each tile's first offset and this lane's total, and stores the part's.
    ///
    /// # Safety
    ///
    /// `launch.totals` has room for each part's total. For an ordered fold, a part has at most
    /// 1,024 tiles.
    #[inline(always)]
    unsafe fn fold<Ops: Fold>(
        self,
        ops: Ops,
        tile_bits: u32,
        mut tile: impl FnMut(u32, &mut Ops::Total),
    ) {
        let tiles = 1u32.wrapping_shl(self.launch.grid.part_bits().saturating_sub(tile_bits));
        // The tree's upper levels wait in the lanes: lane k holds the k-th of up to 32 totals.
        let (mut of_tile, mut of_batch) = (ops.empty(), ops.empty());
        for number in 0..tiles {
            let first = number.wrapping_shl(tile_bits);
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
            let totals = self.launch.totals.cast::<Ops::Total>();
            if warp::lane() == 0 {
                // SAFETY: by the contract, and no other warp has this number.
                unsafe { totals.add(self.number as usize).write(total) };
            }
        }
    }
}

/// Runs a loop with `W` iterations, or one leaf, for each thread of a tile. Where a whole tile's
/// `streams` are aligned, `packed` runs on their elements in registers. Elsewhere `plain` runs.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel. The streams are accesses that every iteration
/// makes, that are in bounds, and that move one element with the innermost counter.
#[inline(always)]
pub unsafe fn iterate<const D: usize, const W: usize, Ops: Fold, S: Streams<W>>(
    launch: &Launch,
    ops: Ops,
    streams: impl Fn([u64; D]) -> S,
    packed: impl Fn([u64; D], &mut Ops::Total, &mut S::Packs, usize),
    plain: impl Fn([u64; D], &mut Ops::Total),
) {
    let Some(part) = Part::<D>::of_this_warp(launch) else {
        return;
    };
    let thread_bits = const { W.ilog2() + Ops::LEAF_BITS };
    // SAFETY: the runtime sizes parts and `totals` for this kernel. A tile is packed only when
    // all its positions are iterations, so the streams' elements are theirs.
    unsafe {
        part.fold(
            ops,
            thread_bits.wrapping_add(WARP_BITS),
            #[inline(always)]
            |tile, total| {
                let first = tile | warp::lane().wrapping_shl(thread_bits);
                let mut leaves = [ops.empty(); W];
                let mut counters = part.counters(first);
                let innermost = counters[D - 1];
                let is_whole = launch.grid.contains(counters)
                    & (launch.grid.count(D - 1).wrapping_sub(innermost) >= W as u64);
                let streams = streams(counters);
                if S::ANY && warp::all(is_whole & streams.aligned()) {
                    let mut packs = streams.load();
                    unrolled!(W, |k| {
                        counters[D - 1] = innermost.wrapping_add(k as u64);
                        part.announce(first | k as u32);
                        let leaf = if Ops::ORDERED {
                            &mut leaves[k]
                        } else {
                            &mut *total
                        };
                        packed(counters, leaf, &mut packs, k);
                    });
                    streams.store(packs);
                } else if Ops::ORDERED {
                    unrolled!(W, |k| {
                        for along in 0..const { 1 << Ops::LEAF_BITS } {
                            if let Some(counters) = part.enter(first | k as u32 | along) {
                                plain(counters, &mut leaves[k]);
                            }
                        }
                    });
                } else {
                    // Any order serves here, so neighbouring lanes take neighbouring elements.
                    unrolled!(W, |k| {
                        let offset = tile | (k as u32).wrapping_shl(WARP_BITS) | warp::lane();
                        if let Some(counters) = part.enter(offset) {
                            plain(counters, total);
                        }
                    });
                }
                if Ops::ORDERED {
                    *total = join_block(ops, leaves);
                }
            },
        );
    }
}

/// Runs a loop with the whole warp in each iteration, to share its inner reductions. `body` is
/// told whether this lane is the one that makes the iteration's writes.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel.
#[inline(always)]
pub unsafe fn spread<const D: usize, Ops: Fold>(
    launch: &Launch,
    ops: Ops,
    body: impl Fn([u64; D], &mut Ops::Total, bool),
) {
    let Some(part) = Part::<D>::of_this_warp(launch) else {
        return;
    };
    let positions = 1u32.wrapping_shl(launch.grid.part_bits().min(WARP_BITS));
    // SAFETY: the runtime sizes parts and `totals` for this kernel.
    unsafe {
        part.fold(
            ops,
            WARP_BITS,
            #[inline(always)]
            |tile, total| {
                for leader in 0..positions {
                    if let Some(counters) = part.enter(tile | leader) {
                        body(counters, total, warp::lane() == leader);
                    }
                }
            },
        );
    }
}

/// Runs a loop that scans. `measure` makes an iteration's increments, and `body` is given the
/// total of all before it.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel, with each part's prefix.
#[inline(always)]
pub unsafe fn scan<const D: usize, Ops: Fold, Scans: Fold>(
    launch: &Launch,
    ops: Ops,
    scans: Scans,
    measure: impl Fn([u64; D], &mut Scans::Total),
    body: impl Fn([u64; D], &mut Ops::Total, Scans::Total),
) {
    let Some(part) = Part::<D>::of_this_warp(launch) else {
        return;
    };
    // SAFETY: the runtime sizes parts, `totals` and `prefixes` for this kernel.
    unsafe {
        let prefixes = launch.prefixes.cast::<Scans::Total>();
        let mut carried = prefixes.add(part.number as usize).read();
        part.fold(
            ops,
            WARP_BITS,
            #[inline(always)]
            |tile, total| {
                let counters = part.enter(tile | warp::lane());
                let mut increment = scans.empty();
                if let Some(counters) = counters {
                    measure(counters, &mut increment);
                }
                let (before, of_tile) = warp::prefix(scans, increment);
                if let Some(counters) = counters {
                    body(counters, total, scans.join(carried, before));
                }
                carried = scans.join(carried, of_tile);
            },
        );
    }
}
