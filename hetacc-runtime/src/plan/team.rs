//! How a kernel's threads share a loop.

use super::grid::{Folding, Workers, grid};
use crate::marked::{Instance, Kernel, Shape};
use hetacc_kernels::fold::SCAN_RUN_BITS;
use hetacc_kernels::frame::{BLOCK_BITS, JAM_LANE_BITS, PRIVATE_BYTES, Side, Team, WARP_BITS};
use hetacc_kernels::grid::{Grid, MAX_NEST, padded_bits};
use std::ops::Range;

/// Enough blocks to fill the largest GPU twice, and few enough totals for the host to join quickly.
const FOLDING_BLOCKS: u64 = 1 << 11;
/// In a scan, a warp waits for its block after each tile, so it asks the cache for those that follow.
const TILES_AHEAD: u32 = 1;
/// Below this many threads, a loop needs more of them and not more work for each.
const LEAST_UNROLLED_THREADS: u64 = 1 << 15;
/// With a few lanes for each, fewer iterations would not fill a GPU.
const LEAST_NARROW_ITERATIONS: u64 = 1 << 14;
/// An inner loop's length is taken to be the elements of the largest array for each iteration.
const LONGEST_NARROW_LOOP: u64 = 64;
/// In three or more loops, a block leaves some threads to the third, whose neighbours it then shares.
const DEEP_ACROSS_BITS: u32 = 6;

/// The fast kernel that suits a call of `iterations` whose arrays have these `spans` in use.
/// `bytes` gives an array's whole size.
pub(crate) fn kernel(
    instance: &Instance,
    iterations: u64,
    spans: &[Range<usize>],
    bytes: impl Fn(usize) -> usize,
) -> &'static Kernel {
    let longest = spans
        .iter()
        .map(|span| span.len() as u64)
        .max()
        .unwrap_or(0);
    let is_narrow =
        iterations >= LEAST_NARROW_ITERATIONS && longest / iterations <= LONGEST_NARROW_LOOP;
    // Each block clears its copies and adds them up, which takes as long as many iterations.
    let pays = |kernel: &&Kernel| match kernel.shape {
        Shape::Private { array, .. } => {
            (1..=PRIVATE_BYTES.min(iterations as usize / 64)).contains(&bytes(array))
        }
        _ => false,
    };
    let better = instance
        .narrow
        .filter(|_| is_narrow)
        .or(instance.private.filter(pays));
    better.unwrap_or(instance.fast)
}

/// The first `depth` loops in parts, and the threads of each. `None` when there are too many.
pub(crate) fn team(
    counts: &[u64],
    depth: usize,
    kernel: &Kernel,
    folding: Folding,
) -> Option<(Grid, Team)> {
    let warp_bits = folding.warp_bits();
    let lanes = |width_bits| WARP_BITS + width_bits + folding.leaf_bits;
    let (tile_bits, least_bits, lasts) = match kernel.shape {
        Shape::Line { width_bits } => (lanes(width_bits), lanes(width_bits), false),
        Shape::Private { width_bits, .. } => (lanes(width_bits), lanes(width_bits), true),
        Shape::Scan => (lanes(SCAN_RUN_BITS), lanes(SCAN_RUN_BITS), false),
        Shape::Groups { size_bits } => (WARP_BITS, WARP_BITS - size_bits, false),
        Shape::Tiles { .. } => return tiles(counts, kernel, folding),
    };
    let workers = Workers::Warps {
        tile_bits: tile_bits + warp_bits,
        least_bits: least_bits + warp_bits,
        parts: (lasts || folding.total.size() != 0)
            .then_some(FOLDING_BLOCKS << (BLOCK_BITS - WARP_BITS - warp_bits)),
    };
    let grid = grid(counts, depth, workers, folding)?;
    let has_many_tiles = grid.part_bits() > tile_bits + warp_bits + 1;
    let team = Team {
        warp_bits: warp_bits as u8,
        ahead: if has_many_tiles {
            TILES_AHEAD << (tile_bits + warp_bits)
        } else {
            0
        },
        ..Team::default()
    };
    Some((grid, team))
}

/// The bits of each loop's counter that are yet to be given to threads or to rounds.
struct Spare([u32; MAX_NEST]);

impl Spare {
    /// Takes `wanted` bits from the levels in turn, at most so many from each, and any that are
    /// still missing from the outermost. Returns the shift and the bits of each level.
    fn take(&mut self, wanted: u32, levels: &[(usize, u32)]) -> [(u8, u8); MAX_NEST] {
        let (mut bits, mut missing) = ([0; MAX_NEST], wanted);
        for &(level, most) in levels {
            let taken = self.0[level].min(most).min(missing);
            (self.0[level], bits[level], missing) =
                (self.0[level] - taken, bits[level] + taken, missing - taken);
        }
        bits[0] += missing;
        let (mut fields, mut shift) = ([(0, 0); MAX_NEST], 0);
        for &(level, _) in levels {
            if fields[level].1 == 0 {
                fields[level] = (shift, bits[level] as u8);
                shift += bits[level] as u8;
            }
        }
        fields
    }
}

fn tiles(counts: &[u64], kernel: &Kernel, folding: Folding) -> Option<(Grid, Team)> {
    let Shape::Tiles {
        across,
        down,
        row_bits,
        column_bits,
        is_crossed,
    } = kernel.shape
    else {
        unreachable!("only tiles are planned here");
    };
    let iterations: u64 = counts.iter().product();
    let lane_bits = if column_bits > 0 {
        JAM_LANE_BITS
    } else {
        WARP_BITS
    };
    let unrolls = !kernel.can_panic
        && row_bits > 0
        && iterations >> (row_bits + column_bits) >= LEAST_UNROLLED_THREADS >> column_bits.min(1)
        && counts[across] >> (lane_bits + column_bits) > 0
        && counts[down] >> row_bits > 0;
    let mut own_bits = [0; MAX_NEST];
    if unrolls {
        (own_bits[down], own_bits[across]) = (row_bits, column_bits);
    }
    let bits = |level: usize| counts.get(level).map_or(0, |&count| padded_bits(count));
    let mut spare = Spare(std::array::from_fn(|level| bits(level) - own_bits[level]));
    let inward = (0..counts.len()).rev().map(|level| (level, u32::MAX));
    let first: &[_] = match counts.len() {
        // Only in serial order is the lowest iteration that panics sure to run.
        _ if kernel.can_panic => &[],
        _ if unrolls && column_bits > 0 => &[(across, lane_bits), (down, u32::MAX)],
        _ if unrolls && is_crossed => &[(across, lane_bits + 1), (down, u32::MAX)],
        3.. if unrolls => &[(across, DEEP_ACROSS_BITS)],
        _ => &[(across, u32::MAX)],
    };
    let mut order: smallvec::SmallVec<[_; 16]> = first.into();
    let is_third =
        |&(level, _): &(usize, u32)| !first.is_empty() && level != across && level != down;
    order.extend(inward.clone().filter(is_third));
    // A square's columns lie a fixed number of threads apart.
    order.extend(inward.clone().map(|(level, most)| {
        (
            level,
            if level == across && own_bits[across] > 0 {
                0
            } else {
                most
            },
        )
    }));
    let threads = spare.take(BLOCK_BITS, &order);
    if own_bits[across] > 0 && u32::from(threads[across].1) != lane_bits {
        return tiles(
            counts,
            &Kernel {
                can_panic: true,
                ..*kernel
            },
            folding,
        );
    }
    let sides = |rounds: [(u8, u8); MAX_NEST]| -> [u32; MAX_NEST] {
        std::array::from_fn(|level| own_bits[level] + u32::from(threads[level].1 + rounds[level].1))
    };
    let blocks = Grid::with_sides(counts, sides(Default::default()))?.parts();
    let round_bits = match folding.total.size() {
        0 => 0,
        _ => padded_bits(u64::from(blocks).div_ceil(FOLDING_BLOCKS)),
    };
    let order: smallvec::SmallVec<[_; 8]> = unrolls
        .then_some((down, u32::MAX))
        .into_iter()
        .chain(inward)
        .collect();
    let rounds = spare.take(round_bits, &order);
    let grid = Grid::with_sides(counts, sides(rounds)).filter(|grid| grid.parts() < 1 << 31)?;
    // Chunks are cut along the outermost loop, so that one cannot be rotated.
    let rotates = !kernel.can_panic && across != 0 && counts[across] >> WARP_BITS > 0;
    let team = Team {
        warp_bits: (BLOCK_BITS - WARP_BITS) as u8,
        unrolls,
        rounds: 1 << round_bits,
        period: if rotates {
            counts[across].next_multiple_of(1 << grid.side_bits(across))
        } else {
            0
        },
        sides: std::array::from_fn(|level| Side {
            thread_shift: threads[level].0,
            thread_bits: threads[level].1,
            round_shift: rounds[level].0,
            round_bits: rounds[level].1,
        }),
        ..Team::default()
    };
    Some((grid, team))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::alloc::Layout;

    fn plan(counts: &[u64], can_panic: bool) -> (Grid, Team) {
        let kernel = Kernel {
            ptx: "",
            shape: Shape::Tiles {
                across: 0,
                down: 1,
                row_bits: 3,
                column_bits: 0,
                is_crossed: false,
            },
            can_panic,
            stack_bytes: 0,
            fingerprint: 0,
            line_shifts: &[],
        };
        let counting = Folding {
            total: Layout::new::<u32>(),
            prefix: Layout::new::<()>(),
            leaf_bits: 0,
            is_ordered: false,
        };
        team(counts, counts.len(), &kernel, counting).unwrap()
    }

    #[test]
    fn a_part_is_just_what_a_block_takes() {
        for counts in [&[1, 1][..], &[3, 70_000], &[9000, 9000], &[500, 9, 700]] {
            let (grid, team) = plan(counts, false);
            let threads = team.sides.iter().map(|side| u32::from(side.thread_bits));
            let rows = if team.unrolls { 3 } else { 0 };
            assert_eq!(threads.sum::<u32>(), BLOCK_BITS, "{counts:?}");
            assert_eq!(grid.part_bits(), BLOCK_BITS + rows + team.rounds.ilog2());
        }
    }

    #[test]
    fn a_kernel_that_can_panic_keeps_the_serial_order() {
        let [free, ordered] = [false, true].map(|can_panic| plan(&[9000, 9000], can_panic).1);
        assert_eq!((free.unrolls, free.sides[0].thread_bits), (true, 8));
        assert_eq!((ordered.unrolls, ordered.sides[1].thread_bits), (false, 8));
    }
}
