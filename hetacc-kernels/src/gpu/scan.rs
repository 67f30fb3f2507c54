//! The second pass of a loop that scans. A measure makes an iteration's increments, and a body is
//! given the total of all before it. Each has a packed form, which keeps unit-stride elements in registers, and
//! needs a `WIDTH` above 1.

use super::block::{self, Meeting, WARPS};
use super::part::Part;
use super::tiles::moved;
use super::unit_stride::{Spacing, UnitStrides};
use super::warp;
use crate::fold::{Fold, SCAN_RUN_BITS, join_block};
use crate::frame::{Launch, WARP_BITS, WARP_LANES};

pub(super) const RUN: usize = 1 << SCAN_RUN_BITS;
pub(super) const TILE_BITS: u32 = SCAN_RUN_BITS + WARP_BITS;

/// The running value before each iteration of a run.
#[inline(always)]
pub(super) fn running<Scans: Fold>(
    scans: Scans,
    start: Scans::Total,
    increments: [Scans::Total; RUN],
) -> [Scans::Total; RUN] {
    let mut values = [start; RUN];
    unrolled!(4: RUN - 1, |k| {
        values[k + 1] = scans.join(values[k], increments[k])
    });
    values
}

/// A warp's way through the tiles of its part.
struct Progress<Scans: Fold> {
    scans: Scans,
    /// The running values before this section, and before its next tile.
    at_section: Scans::Total,
    at_tile: Scans::Total,
    /// How many tiles of the section are behind. Lane `k` has the total of the `k`-th.
    tiles: u32,
    of_tile: Scans::Total,
}

impl<Scans: Fold> Progress<Scans> {
    /// Returns the running value before the tile.
    #[inline(always)]
    fn pass(&mut self, of_tile: Scans::Total) -> Scans::Total {
        if warp::lane() == self.tiles {
            self.of_tile = of_tile;
        }
        self.tiles = self.tiles.wrapping_add(1);
        let after = self.scans.join(self.at_tile, of_tile);
        core::mem::replace(&mut self.at_tile, after)
    }

    #[inline(always)]
    fn close_section_if_whole(&mut self) {
        if Scans::ORDERED && self.tiles == WARP_LANES {
            let of_section = warp::total(self.scans, self.of_tile);
            self.at_section = self.scans.join(self.at_section, of_section);
            (self.at_tile, self.tiles) = (self.at_section, 0);
        }
    }
}

/// # Safety
///
/// As for [`iterate`](super::iterate), and `launch` has each part's prefix.
#[inline(always)]
#[allow(clippy::type_complexity, reason = "closures have no names")]
pub unsafe fn scan<
    const D: usize,
    const WIDTH: usize,
    Ops: Fold,
    Scans: Fold,
    S: UnitStrides<RUN>,
>(
    launch: &Launch,
    ops: Ops,
    scans: Scans,
    unit_strides: impl Fn([u64; D]) -> S,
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
        let start = prefixes.add(part.number as usize).read();
        let mut progress = Progress {
            scans,
            at_section: start,
            at_tile: start,
            tiles: 0,
            of_tile: scans.empty(),
        };
        let mut advance = |increments: [Scans::Total; RUN]| {
            let (before, of_tile) = warp::prefix(scans, join_block(scans, increments));
            let mut at_run = progress.at_tile;
            if part.warp_bits == 0 {
                progress.pass(of_tile);
            } else {
                let of_tiles = meeting.exchange(of_tile);
                block::barrier();
                unrolled!(8: WARPS, |other| {
                    let at_tile = progress.pass(of_tiles[other]);
                    if other as u32 == part.warp() {
                        at_run = at_tile;
                    }
                });
            }
            progress.close_section_if_whole();
            running(scans, scans.join(at_run, before), increments)
        };
        part.fold(
            TILE_BITS,
            #[inline(always)]
            |tile, total| {
                let first = tile | warp::lane().wrapping_shl(SCAN_RUN_BITS);
                let counters = part.counters(first);
                let unit_strides = unit_strides(counters);
                let at = |k| moved(counters, D - 1, k as u64);
                let is_whole = S::ANY
                    && launch.thread_map.is_in_bounds
                    && warp::all(part.has_run(counters, RUN as u32));
                if let ahead @ 1.. = launch.thread_map.ahead
                    && is_whole
                    && part.has(first.wrapping_add(ahead))
                    && part.has_run(counters, ahead | 1)
                {
                    unit_strides.prefetch(ahead as usize);
                }
                let mut increments = [scans.empty(); RUN];
                let mut leaves = [ops.empty(); RUN];
                if WIDTH > 1 && is_whole {
                    let spacing = match warp::all(unit_strides.aligned()) {
                        true => Spacing::Aligned,
                        false => Spacing::Unaligned,
                    };
                    let mut packs = unit_strides.load(spacing);
                    // No other thread's iteration lies between this one's.
                    part.announce(first);
                    unrolled!(4: RUN, |k| {
                        packed_measure(at(k), &mut increments[k], &mut packs, k);
                    });
                    let prefixes = advance(increments);
                    unrolled!(4: RUN, |k| {
                        packed_body(at(k), &mut leaves[k], prefixes[k], &mut packs, k);
                    });
                    unit_strides.store(packs, spacing);
                } else {
                    unrolled!(4: RUN, |k| {
                        if let Some(counters) = part.enter(first | k as u32) {
                            measure(counters, &mut increments[k]);
                        }
                    });
                    let prefixes = advance(increments);
                    unrolled!(4: RUN, |k| {
                        if let Some(counters) = part.enter(first | k as u32) {
                            body(counters, &mut leaves[k], prefixes[k]);
                        }
                    });
                }
                *total = match Ops::ORDERED {
                    true => warp::total(ops, join_block(ops, leaves)),
                    false => ops.join(*total, join_block(ops, leaves)),
                };
            },
        );
    }
}
