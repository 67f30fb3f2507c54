//! Cuts a nest's iterations into parts, each of which one block, warp or CPU task runs.
//!
//! Invariant: the size of a part changes no result. A scan's would, so that depends on the loop alone.

use hetacc_footprint::Footprint;
use hetacc_kernels::cpu::TILE_HEIGHT_BITS;
use hetacc_kernels::fold::{SCAN_SECTION_BITS, look_back_slot_bytes};
use hetacc_kernels::frame::{BLOCK_BITS, WARP_BITS, blocks_join};
use hetacc_kernels::grid::{Grid, padded_bits};
use std::alloc::Layout;

/// Enough blocks to fill the largest GPU twice, and few enough totals for the host to join quickly.
pub(super) const FOLDING_BLOCKS: u64 = 1 << 11;
/// Where all iterations take about as long, blocks that are on the largest GPU all at once will do.
pub(super) const EVEN_FOLDING_BLOCKS: u64 = 1 << 9;
/// A scan's tree is cut at its parts, so every back end must use the same: about this many,
const SCAN_PARTS: u64 = 1 << 9;
/// of up to as many sections as a warp has lanes.
const SCAN_PART_BITS: [u32; 2] = [SCAN_SECTION_BITS, SCAN_SECTION_BITS + WARP_BITS];
/// A position within a part fits a `u32`.
const MAX_PART_BITS: u32 = 31;
/// A warp's lanes hold two levels of an ordered fold above its tiles.
const MAX_ORDERED_TILES_BITS: u32 = 2 * WARP_BITS;
const TOTALS_BYTES: u64 = 4 << 20;
/// Waking a thread costs about as much as this many light iterations.
const LIGHT_PART_BITS: u32 = 14;
/// Spare parts let threads that finish early help the rest.
const PARTS_FOR_EACH_THREAD: u64 = 16;

/// What a back end cuts a loop up for.
#[derive(Clone, Copy)]
pub(crate) enum Workers {
    Threads {
        count: usize,
        is_light: bool,
        is_tiled: bool,
        /// A thread runs `1 << width_bits` iterations in step.
        width_bits: u32,
    },
    /// A part has whole tiles and at least `1 << least_bits` positions. There are about `parts` of
    /// them, or else as many as can be.
    Warps {
        tile_bits: u32,
        least_bits: u32,
        parts: Option<u64>,
    },
}

/// What a loop's reductions and scans ask of its parts.
#[derive(Clone, Copy)]
pub(crate) struct Folding {
    /// Of one part's reductions.
    pub(crate) total: Layout,
    /// Of one part's scans.
    pub(crate) prefix: Layout,
    pub(crate) leaf_bits: u32,
    pub(crate) is_ordered: bool,
}

impl Folding {
    #[inline]
    pub(crate) fn scans(self) -> bool {
        self.prefix.size() != 0
    }

    /// What a scan in one pass has in place of these: each part's total is the scan's, and it needs a
    /// look-back slot for itself and for each of its sections.
    pub(crate) fn in_one_pass(self, grid: &Grid) -> Folding {
        let slots = 1 + (1 << (grid.part_bits() - SCAN_SECTION_BITS));
        let words = slots * look_back_slot_bytes(self.prefix.size()) / size_of::<u64>();
        Folding {
            total: self.prefix,
            prefix: Layout::array::<u64>(words).expect("a part has few sections"),
            ..self
        }
    }

    /// A part has `1 << warp_bits` warps: a block's, if they can join their totals.
    pub(super) fn warp_bits(self) -> u32 {
        let joins = blocks_join(self.total.size(), self.is_ordered)
            && blocks_join(self.prefix.size(), true);
        if joins { BLOCK_BITS - WARP_BITS } else { 0 }
    }
}

/// Cuts the first `depth` loops into parts. `None` when no size of part gives few enough.
pub(crate) fn grid(
    counts: &[u64],
    depth: usize,
    workers: Workers,
    folding: Folding,
) -> Option<Grid> {
    let iterations: u64 = counts[..depth].iter().product();
    let for_parts = |parts: u64| padded_bits(iterations.div_ceil(parts.max(1)));
    let most_totals = TOTALS_BYTES / folding.total.size().max(1) as u64;
    let (wanted, least, most) = match workers {
        _ if folding.scans() => {
            let bits = for_parts(SCAN_PARTS).clamp(SCAN_PART_BITS[0], SCAN_PART_BITS[1]);
            // The first pass is an ordered fold, whose tiles may have one position for each lane.
            let bits = bits.min(folding.warp_bits() + WARP_BITS + MAX_ORDERED_TILES_BITS);
            (bits, bits, bits)
        }
        Workers::Threads {
            count,
            is_light,
            is_tiled,
            width_bits,
        } => {
            let is_light = is_light && depth == counts.len();
            let least = if is_light {
                LIGHT_PART_BITS
            } else {
                folding.leaf_bits.max(width_bits)
            };
            let parts = (count as u64 * PARTS_FOR_EACH_THREAD).min(most_totals);
            // A part holds a whole band of tiles, unless threads would then go short.
            let band = match is_tiled {
                true => padded_bits(counts[depth - 1]) + TILE_HEIGHT_BITS,
                false => 0,
            };
            let band = band.min(for_parts(count as u64 * 4));
            (for_parts(parts).max(band), least, MAX_PART_BITS)
        }
        Workers::Warps {
            tile_bits,
            least_bits,
            parts,
        } => {
            let wanted = parts.map_or(0, |parts| for_parts(parts.min(most_totals)));
            let most = match folding.is_ordered {
                true => tile_bits + MAX_ORDERED_TILES_BITS,
                false => MAX_PART_BITS,
            };
            (wanted, least_bits, most)
        }
    };
    (wanted.clamp(least, most)..=most)
        .filter_map(|part_bits| Grid::new(counts, depth, part_bits))
        .find(|grid| grid.parts() < 1 << 31)
}

/// The same nest in at least `slabs` slabs, or as near to that as its folds allow.
pub(crate) fn finer(grid: Grid, footprint: &Footprint, folding: Folding, slabs: u64) -> Grid {
    let Footprint { counts, depth, .. } = footprint;
    if folding.scans() || u64::from(grid.slabs()) >= slabs {
        return grid;
    }
    let inner: u32 = counts[1..*depth]
        .iter()
        .map(|&count| padded_bits(count))
        .sum();
    let bits = (inner + (counts[0] / slabs).max(1).ilog2()).min(grid.part_bits());
    Grid::new(counts, *depth, bits.max(folding.leaf_bits)).unwrap_or(grid)
}

/// The grid of a light loop that needs no checks, no tiles and no other thread.
pub(super) fn one_part(footprint: &Footprint) -> Option<Grid> {
    let Footprint { counts, depth, .. } = footprint;
    let is_fast = footprint.in_bounds && *depth == counts.len() && !counts.contains(&0);
    let grid = is_fast.then(|| Grid::new(counts, *depth, LIGHT_PART_BITS))?;
    grid.filter(|grid| grid.parts() == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scans_parts_suit_the_tiles_of_its_first_pass() {
        let part_bits = |count, total| {
            let folding = Folding {
                total,
                prefix: Layout::new::<f32>(),
                leaf_bits: 0,
                is_ordered: true,
            };
            let workers = Workers::Threads {
                count: 1,
                is_light: true,
                is_tiled: false,
                width_bits: 0,
            };
            grid(&[count], 1, workers, folding).unwrap().part_bits()
        };
        assert_eq!(part_bits(5000, Layout::new::<()>()), 12);
        assert_eq!(part_bits(1 << 30, Layout::new::<()>()), 17);
        assert_eq!(part_bits(1 << 30, Layout::new::<[f64; 64]>()), 15);
    }

    #[test]
    fn parts_grow_until_a_launch_can_count_them() {
        let warps = Workers::Warps {
            tile_bits: 5,
            least_bits: 5,
            parts: None,
        };
        let folding = Folding {
            total: Layout::new::<()>(),
            prefix: Layout::new::<()>(),
            leaf_bits: 0,
            is_ordered: false,
        };
        assert_eq!(grid(&[1 << 20], 1, warps, folding).unwrap().part_bits(), 5);
        assert_eq!(grid(&[1 << 40], 1, warps, folding).unwrap().part_bits(), 10);
        assert!(grid(&[u64::MAX], 1, warps, folding).is_none());
    }
}
