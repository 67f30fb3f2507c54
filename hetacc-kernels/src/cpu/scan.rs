//! One thread runs one part of a scan's second pass, and adds in the order that a warp would.

use super::part;
use super::traversal::Traversal;
use super::tree::{Batch, Tree, join_leaves};
use crate::fold::{Columns, Fold, SCAN_RUN_BITS, SCAN_SECTION_BITS, join_block};
use crate::frame::WARP_LANES;
use crate::grid::Grid;
use core::cell::Cell;

const RUN: usize = 1 << SCAN_RUN_BITS;
const RUNS: usize = WARP_LANES as usize;
const TILE: usize = RUN * RUNS;
const TILES: usize = (1 << SCAN_SECTION_BITS) / TILE;

/// Runs the part's iterations in order, each with the total of the increments before it.
#[inline(always)]
pub(super) fn run<const D: usize, Ops: Fold, Scans: Fold>(
    grid: &Grid,
    part: u32,
    traversal: &mut Traversal,
    ops: Ops,
    scans: Scans,
    mut carried: Scans::Total,
    measure: impl Fn([u64; D], &mut Scans::Total),
    visit: impl Fn([u64; D], &mut Ops::Total, Scans::Total),
) -> Ops::Total {
    if const { !Scans::ORDERED } {
        let running = Cell::new(carried);
        return part::fold(
            grid,
            part,
            traversal,
            ops,
            #[inline(always)]
            |at, total| {
                let mut after = running.get();
                measure(at, &mut after);
                visit(at, total, running.replace(after));
            },
        );
    }
    let origin = grid.origin::<D>(part);
    let mut tree = Tree::new(ops);
    let mut unordered = ops.empty();
    let mut at_section = carried;
    let mut of_tiles = [scans.empty(); TILES];
    for start in (0..1u32 << grid.part_bits()).step_by(TILE) {
        let place = start as usize / TILE % TILES;
        if place == 0 && start != 0 {
            at_section = scans.join(at_section, join_leaves(scans, &mut of_tiles));
            (carried, of_tiles) = (at_section, [scans.empty(); TILES]);
        }
        if !grid.contains(grid.counters(origin, start)) {
            continue;
        }
        traversal.ahead.fetch(origin[0] + u64::from(start), TILE);
        let tile = Tile {
            grid,
            origin,
            start,
        };
        let mut totals = Columns::new(scans);
        if !grid.contains(grid.counters(origin, start + TILE as u32 - 1)) {
            (0..TILE).for_each(|offset| totals.set(offset, scans.empty()));
        }
        tile.each(
            #[inline(always)]
            |offset, at| {
                let mut increment = scans.empty();
                measure(at, &mut increment);
                totals.set(offset, increment);
            },
        );
        // SAFETY: all are set, since a tile whose last position is an iteration has no padding.
        of_tiles[place] = unsafe { accumulate(scans, carried, &mut totals) };
        carried = scans.join(carried, of_tiles[place]);
        // SAFETY: all running values are set.
        let before = |offset| unsafe { totals.get(offset) };
        if const { !Ops::ORDERED } {
            tile.each(
                #[inline(always)]
                |offset, at| visit(at, &mut unordered, before(offset)),
            );
        } else if const { Batch::<Ops>::IS_SMALL } {
            let mut leaves = Batch::new(ops);
            leaves.pad(0..TILE);
            tile.each(
                #[inline(always)]
                |offset, at| {
                    let mut leaf = ops.empty();
                    visit(at, &mut leaf, before(offset));
                    leaves.set(offset, leaf);
                },
            );
            // SAFETY: the tile's leaves are set.
            tree.push(u64::from(start), unsafe { leaves.join(TILE) });
        } else {
            tile.each(|offset, at| {
                let mut leaf = ops.empty();
                visit(at, &mut leaf, before(offset));
                tree.push(u64::from(start) + offset as u64, leaf);
            });
        }
    }
    if Ops::ORDERED {
        tree.total()
    } else {
        unordered
    }
}

struct Tile<'a, const D: usize> {
    grid: &'a Grid,
    /// Of its part.
    origin: [u64; D],
    start: u32,
}

impl<const D: usize> Tile<'_, D> {
    /// Visits its iterations in order, each with its offset in the tile.
    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(usize, [u64; D])) {
        let grid = self.grid;
        let width = if D == 1 {
            TILE
        } else {
            TILE.min(1 << grid.side_bits(D - 1))
        };
        let mut offset = 0;
        while offset < TILE {
            let first = grid.counters(self.origin, self.start + offset as u32);
            if grid.contains(first) {
                let len = (grid.count(D - 1) - first[D - 1]).min(width as u64) as usize;
                for step in 0..len.min(TILE - offset) {
                    let mut at = first;
                    at[D - 1] = at[D - 1].wrapping_add(step as u64);
                    visit(offset + step, at);
                }
            }
            offset += width;
        }
    }
}

/// Replaces each of a tile's increments by the running value before it, given that before the tile.
/// Returns the tile's total.
///
/// # Safety
///
/// All increments are set.
#[inline(always)]
unsafe fn accumulate<Scans: Fold>(
    scans: Scans,
    carried: Scans::Total,
    increments: &mut Columns<Scans, TILE>,
) -> Scans::Total {
    // SAFETY: by the contract, and `from_fn` sets all totals of the others.
    unsafe {
        let mut totals = Columns::<_, RUNS>::from_fn(
            scans,
            #[inline(always)]
            |run| {
                join_block::<_, RUN>(
                    scans,
                    core::array::from_fn(|k| increments.get(run * RUN + k)),
                )
            },
        );
        let mut starts = Columns::<_, RUNS>::from_fn(scans, |_| scans.empty());
        macro_rules! levels {
            ($($half:literal)*) => {$(
                for pair in 0..RUNS / (2 * $half) {
let left = totals.get(2 * pair);
let right = totals.get(2 * pair + 1);
                    for run in 0..$half {
                        let run = (2 * pair + 1) * $half + run;
                        starts.set(run, scans.join(left, starts.get(run)));
                    }
                    totals.set(pair, scans.join(left, right));
                }
            )*};
        }
        levels!(1 2 4 8 16);
        for run in 0..RUNS {
            let mut running = scans.join(carried, starts.get(run));
            for step in 0..RUN {
                let increment = increments.get(run * RUN + step);
                increments.set(run * RUN + step, running);
                running = scans.join(running, increment);
            }
        }
        totals.get(0)
    }
}
