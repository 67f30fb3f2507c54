//! Launch geometry: how many blocks a kernel gets, and what their threads take.

use super::choice::ENOUGH_THREADS;
use super::grid::{EVEN_FOLDING_BLOCKS, FOLDING_BLOCKS, Folding, Workers, grid};
use super::tiles::tiles;
use crate::description::kernels::sections;
use crate::description::{Kernel, Shape, Work};
use hetacc_footprint::Footprint;
use hetacc_kernels::fold::{MOST_SEGMENTS, SCAN_RUN_BITS, SCAN_SECTION_BITS, segments};
use hetacc_kernels::frame::{BLOCK_BITS, Launch, ThreadMap, WARP_BITS};
use hetacc_kernels::grid::{Grid, MAX_NEST};
use smallvec::SmallVec;
use std::ops::Range;

/// In one pass, a scan measures so many bytes of its arrays ahead: more than are in flight, and fewer
/// than the cache keeps.
const BYTES_AHEAD: usize = 10 << 20;
/// In a scan, a warp waits for its block after each tile, so it asks the cache for those that follow.
const TILES_AHEAD: u32 = 1;
/// Where groups are too few to keep the memory busy, each asks the cache for what it loads so many rounds later.
const ROUNDS_AHEAD: u32 = 3;
/// Split loops get about so many threads, which fill the largest GPU twice.
const SPLIT_THREADS: u64 = 1 << 19;

/// The nest's parallel loops in parts that fill so many devices, and the threads of each part. `None`
/// when there are too many.
pub(crate) fn thread_map(
    footprint: &Footprint,
    kernel: &Kernel,
    folding: Folding,
    devices: u64,
    may_unroll: bool,
) -> Option<(Grid, ThreadMap)> {
    let (grid, thread_map) = plan(
        &footprint.counts,
        footprint.depth,
        kernel,
        folding,
        devices,
        may_unroll,
    )?;
    let is_in_bounds = footprint.in_bounds;
    let pieces = match kernel.shape {
        Shape::Split { size_bits, .. } => {
            let iterations: u64 = footprint.counts.iter().product();
            let most = footprint.longest_inner.map_or(MOST_SEGMENTS, segments);
            most.min(SPLIT_THREADS.div_ceil(iterations << size_bits) as u32)
                .max(1)
        }
        _ => 0,
    };
    Some((
        grid,
        ThreadMap {
            pieces,
            is_in_bounds,
            ..thread_map
        },
    ))
}

/// The same for the iterations with these outermost counters alone, whose totals are of no use.
pub(crate) fn redundant_halo_thread_map(
    footprint: &Footprint,
    kernel: &Kernel,
    folding: Folding,
    outer: Range<u64>,
) -> Option<(Grid, ThreadMap)> {
    let mut counts = SmallVec::<[u64; MAX_NEST]>::from_slice(&footprint.counts);
    counts[0] = outer.end - outer.start;
    let (grid, thread_map) = plan(&counts, footprint.depth, kernel, folding, 1, false)?;
    let is_in_bounds = footprint.in_bounds;
    Some((
        grid.starting_at(outer.start),
        ThreadMap {
            is_in_bounds,
            ..thread_map
        },
    ))
}

fn plan(
    counts: &[u64],
    depth: usize,
    kernel: &Kernel,
    folding: Folding,
    devices: u64,
    may_unroll: bool,
) -> Option<(Grid, ThreadMap)> {
    let warp_bits = folding.warp_bits();
    let lanes = |width_bits| WARP_BITS + width_bits + folding.leaf_bits;
    let (tile_bits, least_bits, lasts) = match kernel.shape {
        Shape::Line { width_bits } => (lanes(width_bits), lanes(width_bits), false),
        Shape::Private { width_bits, .. } => (lanes(width_bits), lanes(width_bits), true),
        Shape::Scan | Shape::ScanInOnePass { .. } => {
            (lanes(SCAN_RUN_BITS), lanes(SCAN_RUN_BITS), false)
        }
        Shape::Sort => (lanes(0), lanes(0), false),
        Shape::Groups { size_bits, .. } | Shape::Split { size_bits, .. } => {
            (WARP_BITS, WARP_BITS - size_bits, false)
        }
        Shape::Tiles { .. } => return tiles(counts, kernel, folding, devices, may_unroll),
    };
    let blocks = match kernel.shape {
        Shape::Line { width_bits: 1.. }
        | Shape::Private {
            width_bits: 1.., ..
        } => EVEN_FOLDING_BLOCKS,
        _ => FOLDING_BLOCKS,
    };
    let workers = Workers::Warps {
        tile_bits: tile_bits + warp_bits,
        least_bits: least_bits + warp_bits,
        parts: (lasts || folding.total.size() != 0)
            .then_some((blocks * devices) << (BLOCK_BITS - WARP_BITS - warp_bits)),
    };
    let grid = grid(counts, depth, workers, folding)?;
    // To spare registers, such a kernel has no loop over its part.
    let takes_one = matches!(kernel.shape, Shape::Groups { .. }) && folding.total.size() == 0;
    if takes_one && grid.part_bits() > least_bits + warp_bits {
        return None;
    }
    let has_many_tiles = grid.part_bits() > tile_bits + warp_bits + 1;
    let thread_map = ThreadMap {
        warp_bits: warp_bits as u8,
        ahead: match kernel.shape {
            Shape::Groups { size_bits, .. } => {
                let iterations: u64 = counts.iter().product();
                ROUNDS_AHEAD * u32::from(iterations <= ENOUGH_THREADS >> size_bits)
            }
            _ if has_many_tiles => TILES_AHEAD << (tile_bits + warp_bits),
            _ => 0,
        },
        ..ThreadMap::default()
    };
    Some((grid, thread_map))
}

/// By how many sections a scan in one pass measures ahead, if it touches so many bytes in all.
pub(crate) fn sections_ahead(grid: &Grid, bytes: usize) -> u32 {
    let each = bytes
        .div_ceil(sections(grid) as usize)
        .max(4 << SCAN_SECTION_BITS);
    sections(grid).min((BYTES_AHEAD / each).max(1) as u32)
}

/// A launch can be cut at each multiple of so many parts.
pub(crate) fn launch_granule(launch: &Launch, shape: Shape) -> u32 {
    match shape {
        Shape::ScanInOnePass { .. } => launch.grid.parts(),
        // It reorders the parts of whole slabs.
        Shape::Tiles {
            work: Work::Transposed,
            ..
        } => launch.grid.parts() / launch.grid.slabs(),
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::alloc::Layout;

    #[test]
    fn groups_with_no_total_never_get_a_part_of_several_rounds() {
        let kernel = Kernel {
            ptx: "",
            unaligned: None,
            shape: Shape::Groups {
                size_bits: 5,
                spans_warps: false,
                loops: 1,
                is_along_rows: true,
                has_recurrence: false,
            },
            can_panic: false,
            stack_bytes: 0,
        };
        let folding = Folding {
            total: Layout::new::<()>(),
            prefix: Layout::new::<()>(),
            leaf_bits: 0,
            is_ordered: false,
        };
        let part_bits =
            |count| plan(&[count], 1, &kernel, folding, 1, true).map(|(grid, _)| grid.part_bits());
        assert_eq!((part_bits(1 << 33), part_bits(1 << 35)), (Some(3), None));
    }
}
