//! Both passes of a scan in one kernel, for a single loop with no reduction.
//!
//! A block measures one section, and runs the body of another that lies some way behind. That one is
//! still in the cache, and the totals before it are known by then, so that blocks seldom wait.
//!
//! A scan that only `COUNTS` adds 0 or 1 to an integer in each iteration, as a filter does. Neighbouring lanes then take
//! neighbouring iterations, so a vote gives their running values, and what they keep is stored side by side.
//!
//! No thread waits for another once the body runs, so that may panic. A measure that panics leaves a total missing. Where one
//! can, the kernel `GIVES_UP` at any panic, before it has used such a total, and the host starts again with two passes.

use super::access::opaque;
use super::block::{self, WARPS};
use super::look_back::{LookBack, give_up_if_panicked};
use super::panic;
use super::scan::{RUN, TILE_BITS, running};
use super::unit_stride::{Room, Spacing, UnitStrides};
use super::warp;
use crate::fold::{Fold, SCAN_RUN_BITS, SCAN_SECTION_BITS, join_block};
use crate::frame::{Launch, WARP_BITS, WARP_LANES};

const LANES: usize = WARP_LANES as usize;
/// How many of a section's 32 tiles a warp takes.
const TILES: usize = LANES / WARPS;

type Increments<Scans> = [[<Scans as Fold>::Total; RUN]; TILES];

/// Where a block's warps meet.
struct Board<Total> {
    /// Of the section that is measured.
    of_warps: [Total; WARPS],
    /// Of the section behind, and the running value before it.
    of_tiles: [Total; LANES],
    start: Total,
}

#[inline(always)]
fn first_tile() -> u32 {
    warp::number().wrapping_mul(TILES as u32)
}

/// This thread's runs in a section.
#[derive(Clone, Copy)]
struct Share<const COUNTS: bool> {
    first: u64,
    /// The loop's iterations from the section's start on.
    left: u64,
}

impl<const COUNTS: bool> Share<COUNTS> {
    /// Unless the section has no iterations.
    #[inline(always)]
    fn of(launch: &Launch, section: u32) -> Option<Self> {
        let start = u64::from(section) << SCAN_SECTION_BITS;
        let left @ 1.. = launch.grid.count(0).checked_sub(start)? else {
            return None;
        };
        let first = start | u64::from(Self::offset());
        Some(Share { first, left })
    }

    #[inline(always)]
    fn offset() -> u32 {
        first_tile() << TILE_BITS | warp::lane() << if COUNTS { 0 } else { SCAN_RUN_BITS }
    }

    /// How far an iteration of this thread's lies from its first.
    #[inline(always)]
    fn distance(tile: usize, k: usize) -> usize {
        tile << TILE_BITS | k << if COUNTS { WARP_BITS } else { 0 }
    }

    #[inline(always)]
    fn is_whole(self) -> bool {
        self.left >> SCAN_SECTION_BITS != 0
    }

    #[inline(always)]
    fn at(self, tile: usize, k: usize) -> [u64; 1] {
        [self.first.wrapping_add(Self::distance(tile, k) as u64)]
    }

    /// The same for an iteration that is about to run.
    #[inline(always)]
    fn enter(self, tile: usize, k: usize) -> [u64; 1] {
        let counters = self.at(tile, k);
        panic::set_position(counters[0]);
        counters
    }

    /// Visits the places that are iterations, by tile and step.
    #[inline(always)]
    fn each(self, mut visit: impl FnMut(usize, usize)) {
        let left = opaque(self.left.min(1 << SCAN_SECTION_BITS) as u32);
        let left = left.saturating_sub(Self::offset()) as usize;
        unrolled!(16: TILES * RUN, |place| {
            if Self::distance(place / RUN, place % RUN) < left {
                visit(place / RUN, place % RUN);
            }
        });
    }

    #[inline(always)]
    fn measure<Scans: Fold>(
        self,
        scans: Scans,
        measure: impl Fn([u64; 1], &mut Scans::Total),
    ) -> Increments<Scans> {
        let mut increments = [[scans.empty(); RUN]; TILES];
        self.each(
            #[inline(always)]
            |tile, k| measure(self.enter(tile, k), &mut increments[tile][k]),
        );
        panic::follow_panicked_lanes(u32::MAX);
        increments
    }

    /// # Safety
    ///
    /// The section is whole, and the unit-stride accesses are in bounds.
    #[inline(always)]
    unsafe fn measure_packed<Scans: Fold, S: UnitStrides<RUN>>(
        self,
        scans: Scans,
        unit_strides: impl Fn([u64; 1]) -> S,
        measure: impl Fn([u64; 1], &mut Scans::Total, &mut S::Packs, usize),
    ) -> (Increments<Scans>, [S::Packs; TILES]) {
        // SAFETY: the section is whole, so each tile's elements are in bounds.
        let load = #[inline(always)]
        |spacing| unsafe {
            let mut packs = [unit_strides(self.at(0, 0)).load(spacing); TILES];
            unrolled!(4: TILES - 1, |tile| {
                packs[tile + 1] = unit_strides(self.at(tile + 1, 0)).load(spacing)
            });
            packs
        };
        let mut packs = match unit_strides(self.at(0, 0)).aligned() {
            _ if COUNTS => load(Spacing::Apart),
            true => load(Spacing::Aligned),
            false => load(Spacing::Unaligned),
        };
        let mut increments = [[scans.empty(); RUN]; TILES];
        unrolled!(16: TILES * RUN, |place| {
            let [tile, k] = [place / RUN, place % RUN];
            measure(self.enter(tile, k), &mut increments[tile][k], &mut packs[tile], k);
        });
        panic::follow_panicked_lanes(u32::MAX);
        (increments, packs)
    }
}

/// The total of a scan that only counts, which is a bare integer of 4 or 8 bytes.
#[derive(Clone, Copy)]
#[repr(C)]
union Count<Total: Copy> {
    total: Total,
    low: u32,
    wide: u64,
}

/// The count before each of this thread's iterations among its warp's, and the warp's whole count.
///
/// # Safety
///
/// The scan only counts.
#[inline(always)]
unsafe fn votes<Scans: Fold>(mut values: Increments<Scans>) -> (Increments<Scans>, Scans::Total) {
    let earlier_lanes = !u32::MAX.wrapping_shl(warp::lane());
    let mut count = 0_u32;
    // SAFETY: any bytes are such an integer, and the low ones come first.
    unsafe {
        let total = #[inline(always)]
        |count: u32| Count { wide: count.into() }.total;
        unrolled!(16: TILES * RUN, |place| {
            let value = &mut values[place / RUN][place % RUN];
            let lanes = warp::ballot(Count { total: *value }.low != 0);
            *value = total(count.wrapping_add((lanes & earlier_lanes).count_ones()));
            count = count.wrapping_add(lanes.count_ones());
        });
        (values, total(count))
    }
}

/// The running value before each of this thread's iterations in a section.
///
/// # Safety
///
/// All threads of the block call it once, and the section has iterations.
#[inline(always)]
unsafe fn running_values<const COUNTS: bool, const GIVES_UP: bool, Scans: Fold>(
    launch: &Launch,
    scans: Scans,
    section: u32,
    board: *mut Board<Scans::Total>,
    increments: Increments<Scans>,
) -> Increments<Scans> {
    let first_tile = first_tile() as usize;
    let mut befores = [scans.empty(); TILES];
    let mut values = increments;
    // SAFETY: by the contract. Each slot has one writer, and is read after the barrier.
    unsafe {
        if warp::number() == 1 {
            let start = LookBack::<_, GIVES_UP>::new(launch, scans, section).start();
            if warp::lane() == 0 {
                (*board).start = start;
            }
        }
        if COUNTS {
            let of_warp;
            (values, of_warp) = votes::<Scans>(increments);
            if warp::lane() == 0 {
                (*board).of_tiles[first_tile % LANES] = of_warp;
            }
        } else {
            unrolled!(4: TILES, |tile| {
                let (before, of_tile) = warp::prefix(scans, join_block(scans, increments[tile]));
                befores[tile] = before;
                if warp::lane() == 0 {
                    (*board).of_tiles[(first_tile | tile) % LANES] = of_tile;
                }
            });
        }
        block::barrier();
        give_up_if_panicked::<GIVES_UP>(launch);
        let mut at_tile = (*board).start;
        unrolled!(8: WARPS - 1, |earlier| {
            if earlier.wrapping_mul(TILES) < first_tile {
                unrolled!(4: if COUNTS { 1 } else { TILES }, |tile| {
                    let of_tile = (*board).of_tiles[earlier.wrapping_mul(TILES) | tile];
                    at_tile = scans.join(at_tile, of_tile);
                });
            }
        });
        unrolled!(4: TILES, |tile| {
            if COUNTS {
                unrolled!(4: RUN, |k| { values[tile][k] = scans.join(at_tile, values[tile][k]) });
            } else {
                values[tile] = running(scans, scans.join(at_tile, befores[tile]), increments[tile]);
                at_tile = scans.join(at_tile, (*board).of_tiles[(first_tile | tile) % LANES]);
            }
        });
    }
    values
}

/// Takes the closures of [`scan`](super::scan).
///
/// # Safety
///
/// As for [`iterate`](super::iterate) and [`LookBack::new`], with all accesses in bounds. Unless it
/// `GIVES_UP`, no measure can panic, since later blocks would wait for ever. If it `COUNTS`, it has one scan, whose total is a [`Count`].
#[inline(always)]
#[allow(clippy::type_complexity, reason = "closures have no names")]
pub unsafe fn scan_in_one_pass<
    const COUNTS: bool,
    const GIVES_UP: bool,
    const WIDTH: usize,
    Ops: Fold,
    Scans: Fold,
    S: UnitStrides<RUN>,
>(
    launch: &Launch,
    ops: Ops,
    scans: Scans,
    unit_strides: impl Fn([u64; 1]) -> S,
    packed_measure: impl Fn([u64; 1], &mut Scans::Total, &mut S::Packs, usize),
    measure: impl Fn([u64; 1], &mut Scans::Total),
    packed_body: impl Fn([u64; 1], &mut Ops::Total, Scans::Total, &mut S::Packs, usize),
    body: impl Fn([u64; 1], &mut Ops::Total, Scans::Total),
) {
    // Blocks still wait a little, so as many as can hold their sections share a multiprocessor.
    match const { (size_of::<S::Packs>(), size_of::<Scans::Total>()) } {
        (..=32, ..=8) if WIDTH == RUN => block::leave_room_for::<5>(),
        (..=64, ..=16) => block::leave_room_for::<3>(),
        _ => {}
    }
    panic::set_record(launch);
    let board = block::shared::<Board<Scans::Total>>();
    let own_warp = warp::number() as usize;
    let room: Room = block::shared::<[[[u64; 4]; LANES]; WARPS]>().cast();
    let is_packed = |share: Share<COUNTS>| WIDTH > 1 && S::ANY && share.is_whole();
    // SAFETY: by the contract. A section is packed only if all its positions are iterations, and its
    // body runs only after it has been measured.
    unsafe {
        if let Some(share) = Share::<COUNTS>::of(launch, block::number()) {
            let increments = match is_packed(share) {
                true => {
                    share
                        .measure_packed(scans, &unit_strides, &packed_measure)
                        .0
                }
                false => share.measure(scans, &measure),
            };
            let of_warp = match COUNTS {
                true => votes::<Scans>(increments).1,
                false => warp::total_of_rows(
                    scans,
                    TILES,
                    #[inline(always)]
                    |tile| join_block(scans, increments[tile]),
                ),
            };
            if warp::lane() == 0 {
                (*board).of_warps[own_warp] = of_warp;
            }
            block::barrier();
            give_up_if_panicked::<GIVES_UP>(launch);
            if own_warp == 0 {
                let total = join_block(scans, (*board).of_warps);
                let ends_loop = share.left <= 1 << SCAN_SECTION_BITS;
                LookBack::<_, GIVES_UP>::new(launch, scans, block::number())
                    .announce(total, ends_loop);
            }
        }
        let Some(behind) = block::number().checked_sub(launch.thread_map.ahead) else {
            return;
        };
        let Some(share) = Share::<COUNTS>::of(launch, behind) else {
            return;
        };
        if is_packed(share) {
            let (increments, mut packs) =
                share.measure_packed(scans, &unit_strides, &packed_measure);
            let values =
                running_values::<COUNTS, GIVES_UP, _>(launch, scans, behind, board, increments);
            let is_aligned = unit_strides(share.at(0, 0)).aligned();
            unrolled!(4: TILES, |tile| {
                unrolled!(4: RUN, |k| {
                    packed_body(share.enter(tile, k), &mut ops.empty(), values[tile][k], &mut packs[tile], k)
                });
                let places = unit_strides(share.at(tile, 0));
                match COUNTS {
                    true => places.store(packs[tile], Spacing::Apart),
                    false => places.store_together(packs[tile], is_aligned, room.wrapping_add(own_warp)),
                }
            });
        } else {
            let increments = share.measure(scans, &measure);
            let values =
                running_values::<COUNTS, GIVES_UP, _>(launch, scans, behind, board, increments);
            share.each(
                #[inline(always)]
                |tile, k| body(share.enter(tile, k), &mut ops.empty(), values[tile][k]),
            );
        }
    }
}
