//! Kernels whose neighbouring threads take neighbouring iterations, in serial order.

use super::block::{self, Meeting};
use super::part::Part;
use super::stream::Streams;
use super::warp;
use crate::fold::{Fold, SCAN_RUN_BITS, join_block};
use crate::frame::{Launch, WARP_BITS};

const RUN: usize = 1 << SCAN_RUN_BITS;

/// A thread's `W` iterations in a tile, as far as the streams go.
struct Run<S, const D: usize> {
    counters: [u64; D],
    streams: S,
    /// Whether all the tile's positions are iterations, with their streams in bounds.
    is_whole: bool,
    is_aligned: bool,
}

impl<S, const D: usize> Run<S, D> {
    #[inline(always)]
    fn at<const W: usize, Ops: Fold>(
        launch: &Launch,
        part: Part<'_, D, Ops>,
        first: u32,
        streams: impl Fn([u64; D]) -> S,
    ) -> Self
    where
        S: Streams<W>,
    {
        let counters = part.counters(first);
        let streams = streams(counters);
        let is_whole =
            S::ANY && launch.team.is_in_bounds && warp::all(part.has_run(counters, W as u32));
        Run {
            counters,
            streams,
            is_whole,
            is_aligned: is_whole && warp::all(streams.aligned()),
        }
    }

    #[inline(always)]
    fn counters(&self, k: usize) -> [u64; D] {
        let mut counters = self.counters;
        counters[D - 1] = counters[D - 1].wrapping_add(k as u64);
        counters
    }
}

/// Runs a loop with `W` iterations, or one leaf, for each thread of a tile. Where it pays, `packed`
/// runs on the elements of `streams` in registers. Elsewhere `plain` runs.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel. The streams are accesses that every iteration
/// makes, and that move one element with the innermost counter.
#[inline(always)]
pub unsafe fn iterate<const D: usize, const W: usize, Ops: Fold, S: Streams<W>>(
    launch: &Launch,
    ops: Ops,
    streams: impl Fn([u64; D]) -> S,
    packed: impl Fn([u64; D], &mut Ops::Total, &mut S::Packs, usize),
    plain: impl Fn([u64; D], &mut Ops::Total),
) {
    let Some(part) = Part::<D, Ops>::of_this_warp(launch, ops) else {
        return;
    };
    let thread_bits = const { W.ilog2() + Ops::LEAF_BITS };
    // SAFETY: the runtime sizes parts and `totals` for this kernel. A tile is packed only when
    // all its positions are iterations, so the streams' elements are theirs.
    unsafe {
        part.fold(
            thread_bits.wrapping_add(WARP_BITS),
            #[inline(always)]
            |tile, total| {
                let first = tile | warp::lane().wrapping_shl(thread_bits);
                let run = Run::at::<W, Ops>(launch, part, first, &streams);
                let mut leaves = [ops.empty(); W];
                // Where any order serves, neighbouring lanes can take neighbouring elements.
                let beside = |k: u32| tile | k.wrapping_shl(WARP_BITS) | warp::lane();
                let packs_anyhow = Ops::ORDERED || S::IS_WIDE;
                if run.is_aligned || run.is_whole && packs_anyhow {
                    let is_aligned = run.is_aligned || !packs_anyhow;
                    let mut packs = run.streams.load(is_aligned);
                    // No other thread's iteration lies between this one's.
                    part.announce(first);
                    unrolled!(W, |k| {
                        let leaf = if Ops::ORDERED {
                            &mut leaves[k]
                        } else {
                            &mut *total
                        };
                        packed(run.counters(k), leaf, &mut packs, k);
                    });
                    run.streams.store(packs, is_aligned);
                } else if Ops::ORDERED {
                    unrolled!(W, |k| {
                        for along in 0..const { 1 << Ops::LEAF_BITS } {
                            if let Some(counters) = part.enter(first | k as u32 | along) {
                                plain(counters, &mut leaves[k]);
                            }
                        }
                    });
                } else if run.is_whole {
                    unrolled!(W, |k| {
                        part.announce(beside(k as u32));
                        plain(part.counters(beside(k as u32)), total);
                    });
                } else {
                    for k in 0..W as u32 {
                        if let Some(counters) = part.enter(beside(k)) {
                            plain(counters, total);
                        }
                    }
                }
                if Ops::ORDERED {
                    *total = join_block(ops, leaves);
                }
            },
        );
    }
}

/// Runs a loop that scans. A measure makes an iteration's increments, and a body is given the total
/// of all before it. Of each, the first is for streams in registers, which needs a `WIDTH` above 1.
///
/// # Safety
///
/// As for [`iterate`], and `launch` has each part's prefix.
#[inline(always)]
#[allow(clippy::type_complexity, reason = "closures have no names")]
pub unsafe fn scan<const D: usize, const WIDTH: usize, Ops: Fold, Scans: Fold, S: Streams<RUN>>(
    launch: &Launch,
    (ops, scans): (Ops, Scans),
    streams: impl Fn([u64; D]) -> S,
    packed_measure: impl Fn([u64; D], &mut Scans::Total, &mut S::Packs, usize),
    measure: impl Fn([u64; D], &mut Scans::Total),
    packed_body: impl Fn([u64; D], &mut Ops::Total, Scans::Total, &mut S::Packs, usize),
    body: impl Fn([u64; D], &mut Ops::Total, Scans::Total),
) {
    let meeting = Meeting::<Scans, 1>::new(scans);
    let Some(part) = Part::<D, Ops>::of_this_warp(launch, ops) else {
        return;
    };
    // SAFETY: as in `iterate`, and the runtime sizes `prefixes` for this kernel.
    unsafe {
        let prefixes = launch.prefixes.cast::<Scans::Total>();
        let mut carried = prefixes.add(part.number as usize).read();
        let mut advance = |increments: [Scans::Total; RUN]| {
            let mut of_run = increments[0];
            unrolled!(RUN - 1, |k| {
                of_run = scans.join(of_run, increments[k + 1])
            });
            let (before, of_tile) = warp::prefix(scans, of_run);
            let mut own = carried;
            if part.warp_bits == 0 {
                carried = scans.join(carried, of_tile);
            } else {
                let of_tiles = meeting.exchange(of_tile);
                block::barrier();
                unrolled!(block::WARPS, |other| {
                    own = if other as u32 == part.warp() {
                        carried
                    } else {
                        own
                    };
                    carried = scans.join(carried, of_tiles[other]);
                });
            }
            let mut prefixes = [scans.join(own, before); RUN];
            unrolled!(RUN - 1, |k| {
                prefixes[k + 1] = scans.join(prefixes[k], increments[k])
            });
            prefixes
        };
        part.fold(
            SCAN_RUN_BITS + WARP_BITS,
            #[inline(always)]
            |tile, total| {
                let first = tile | warp::lane().wrapping_shl(SCAN_RUN_BITS);
                let run = Run::at::<RUN, Ops>(launch, part, first, &streams);
                if let ahead @ 1.. = launch.team.ahead
                    && run.is_whole
                    && part.has(first.wrapping_add(ahead))
                    && part.has_run(run.counters, ahead | 1)
                {
                    run.streams.prefetch(ahead as usize);
                }
                let (mut increments, mut leaves) = ([scans.empty(); RUN], [ops.empty(); RUN]);
                if WIDTH > 1 && run.is_whole {
                    let mut packs = run.streams.load(run.is_aligned);
                    part.announce(first);
                    unrolled!(RUN, |k| {
                        packed_measure(run.counters(k), &mut increments[k], &mut packs, k);
                    });
                    let prefixes = advance(increments);
                    unrolled!(RUN, |k| {
                        packed_body(run.counters(k), &mut leaves[k], prefixes[k], &mut packs, k);
                    });
                    run.streams.store(packs, run.is_aligned);
                } else {
                    unrolled!(RUN, |k| {
                        if let Some(counters) = part.enter(first | k as u32) {
                            measure(counters, &mut increments[k]);
                        }
                    });
                    let prefixes = advance(increments);
                    unrolled!(RUN, |k| {
                        if let Some(counters) = part.enter(first | k as u32) {
                            body(counters, &mut leaves[k], prefixes[k]);
                        }
                    });
                }
                *total = match Ops::ORDERED {
                    true => join_block(ops, leaves),
                    false => ops.join(*total, join_block(ops, leaves)),
                };
            },
        );
    }
}
