//! How a block's threads lie in a box of a nest.

use super::grid::{EVEN_FOLDING_BLOCKS, FOLDING_BLOCKS, Folding};
use crate::description::{Kernel, Shape, Work};
use hetacc_kernels::frame::{
    BLOCK_BITS, JAM_LANE_BITS, Side, TRANSPOSE_BITS, ThreadMap, WARP_BITS,
};
use hetacc_kernels::grid::{Grid, MAX_NEST, padded_bits};

/// Below this many threads, a loop needs more of them and not more work for each.
const LEAST_UNROLLED_THREADS: u64 = 1 << 15;
/// The same for the blocks of a jammed kernel.
const LEAST_SQUARES: u64 = 16;
/// In three or more loops, a block leaves some threads to the third, whose neighbours it then shares.
const DEEP_ACROSS_BITS: u32 = 6;

/// The bits of each loop's counter that are yet to be given to threads or to rounds.
struct Spare([u32; MAX_NEST]);

impl Spare {
    /// Takes `wanted` bits from the levels in turn, at most so many from each, and any that are
    /// still missing from the outermost. Returns the shift and the bits of each level.
    fn take(&mut self, wanted: u32, levels: &[(usize, u32)]) -> [(u8, u8); MAX_NEST] {
        let mut bits = [0; MAX_NEST];
        let mut missing = wanted;
        for &(level, most) in levels {
            let taken = self.0[level].min(most).min(missing);
            (self.0[level], bits[level], missing) =
                (self.0[level] - taken, bits[level] + taken, missing - taken);
        }
        bits[0] += missing;
        let mut fields = [(0, 0); MAX_NEST];
        let mut shift = 0;
        for &(level, _) in levels {
            if fields[level].1 == 0 {
                fields[level] = (shift, bits[level] as u8);
                shift += bits[level] as u8;
            }
        }
        fields
    }
}

/// How many blocks a jammed kernel has for a nest. `None` if its threads had better take no squares.
pub(super) fn blocks_of_squares(counts: &[u64], shape: Shape) -> Option<u64> {
    let Shape::Tiles {
        across,
        down,
        row_bits,
        column_bits,
        ..
    } = shape
    else {
        return None;
    };
    let side = |level| match level {
        _ if level == across => 1 << (JAM_LANE_BITS + column_bits),
        _ if level == down => 1 << (BLOCK_BITS - JAM_LANE_BITS + row_bits),
        _ => 1,
    };
    let blocks = (0..counts.len())
        .map(|level| counts[level].div_ceil(side(level)))
        .product();
    let is_large =
        counts.iter().product::<u64>() >> (BLOCK_BITS + row_bits + column_bits) >= LEAST_SQUARES;
    // A block moves back inside at an edge, so it has to fit across.
    let fits = counts[across] >> (JAM_LANE_BITS + column_bits) > 0 && counts[down] >> row_bits > 0;
    (fits && is_large).then_some(blocks)
}

/// A thread takes several iterations at once only if it `may_unroll`.
pub(super) fn tiles(
    counts: &[u64],
    kernel: &Kernel,
    folding: Folding,
    devices: u64,
    may_unroll: bool,
) -> Option<(Grid, ThreadMap)> {
    let Shape::Tiles {
        across,
        down,
        row_bits,
        column_bits,
        work,
    } = kernel.shape
    else {
        unreachable!("only tiles are planned here");
    };
    let iterations: u64 = counts.iter().product();
    let lane_bits = match work {
        Work::Jammed | Work::Windowed(_) => JAM_LANE_BITS,
        Work::Transposed => TRANSPOSE_BITS,
        Work::Rows | Work::Coarsened => WARP_BITS,
    };
    let has_whole_warps = counts[across] >> WARP_BITS > 0;
    let is_large = match work {
        Work::Jammed | Work::Windowed(_) => blocks_of_squares(counts, kernel.shape).is_some(),
        _ => {
            iterations >> (row_bits + column_bits) >= LEAST_UNROLLED_THREADS
                && (has_whole_warps || work != Work::Transposed && column_bits == 0)
                && counts[down] >> row_bits > 0
        }
    };
    let rises = work == Work::Rows && column_bits == 0 && folding.total.size() == 0;
    let unrolls =
        may_unroll && (rises || !kernel.can_panic) && row_bits + column_bits > 0 && is_large;
    let mut own_bits = [0; MAX_NEST];
    if unrolls {
        (own_bits[down], own_bits[across]) = (row_bits, column_bits);
    }
    let bits = |level: usize| counts.get(level).map_or(0, |&count| padded_bits(count));
    let mut spare = Spare(std::array::from_fn(|level| {
        bits(level).saturating_sub(own_bits[level])
    }));
    // A warp keeps its shape, and so does a block that is a square, if need be with padding.
    let square = [(across, lane_bits), (down, BLOCK_BITS - lane_bits)];
    let fixed = match work {
        _ if !unrolls || !has_whole_warps => &[],
        Work::Rows | Work::Coarsened => &square[..1],
        Work::Transposed | Work::Jammed | Work::Windowed(_) => &square[..],
    };
    for &(level, bits) in fixed {
        spare.0[level] = spare.0[level].max(bits);
    }
    let inward = (0..counts.len()).rev().map(|level| (level, u32::MAX));
    let first: &[_] = match counts.len() {
        // Only in serial order is the lowest iteration that panics sure to run.
        _ if kernel.can_panic => &[],
        _ if fixed.len() == 2 => fixed,
        // Threads with columns have few rows, so two lie down to share theirs.
        2 if unrolls && column_bits > 0 => &[(across, BLOCK_BITS - 1), (down, 1)],
        3.. if unrolls => &[(across, DEEP_ACROSS_BITS), (down, column_bits.min(1))],
        _ => &[(across, u32::MAX)],
    };
    let mut order: smallvec::SmallVec<[_; 16]> = first.into();
    let is_third =
        |&(level, _): &(usize, u32)| !first.is_empty() && level != across && level != down;
    order.extend(inward.clone().filter(is_third));
    order.extend(inward.clone());
    let threads = spare.take(BLOCK_BITS, &order);
    let sides = |rounds: [(u8, u8); MAX_NEST]| -> [u32; MAX_NEST] {
        std::array::from_fn(|level| own_bits[level] + u32::from(threads[level].1 + rounds[level].1))
    };
    let blocks = Grid::with_sides(counts, sides(Default::default()))?.parts();
    let round_bits = match folding.total.size() {
        0 => 0,
        _ if unrolls && work == Work::Rows && counts.len() == 2 => {
            padded_bits(u64::from(blocks).div_ceil(EVEN_FOLDING_BLOCKS * devices))
        }
        _ => padded_bits(u64::from(blocks).div_ceil(FOLDING_BLOCKS * devices)),
    };
    let order: smallvec::SmallVec<[_; 8]> = unrolls
        .then_some((down, u32::MAX))
        .into_iter()
        .chain(inward)
        .collect();
    let rounds = spare.take(round_bits, &order);
    let grid = Grid::with_sides(counts, sides(rounds)).filter(|grid| grid.parts() < 1 << 31)?;
    // Chunks are cut along the outermost loop, so that one cannot be rotated.
    let rotates = !kernel.can_panic && across != 0 && has_whole_warps;
    let thread_map = ThreadMap {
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
        ..ThreadMap::default()
    };
    Some((grid, thread_map))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::alloc::Layout;

    fn plan(counts: &[u64], can_panic: bool) -> (Grid, ThreadMap) {
        let kernel = Kernel {
            ptx: "",
            unaligned: None,
            shape: Shape::Tiles {
                across: 0,
                down: 1,
                row_bits: 3,
                column_bits: 0,
                work: Work::Rows,
            },
            can_panic,
            stack_bytes: 0,
        };
        let counting = Folding {
            total: Layout::new::<u32>(),
            prefix: Layout::new::<()>(),
            leaf_bits: 0,
            is_ordered: false,
        };
        tiles(counts, &kernel, counting, 1, true).unwrap()
    }

    #[test]
    fn a_part_is_just_what_a_block_takes() {
        for counts in [&[1, 1][..], &[3, 70_000], &[9000, 9000], &[500, 9, 700]] {
            let (grid, thread_map) = plan(counts, false);
            let threads = thread_map
                .sides
                .iter()
                .map(|side| u32::from(side.thread_bits));
            let rows = if thread_map.unrolls { 3 } else { 0 };
            assert_eq!(threads.sum::<u32>(), BLOCK_BITS, "{counts:?}");
            assert_eq!(
                grid.part_bits(),
                BLOCK_BITS + rows + thread_map.rounds.ilog2()
            );
        }
    }

    #[test]
    fn a_kernel_that_can_panic_keeps_the_serial_order() {
        let [free, ordered] = [false, true].map(|can_panic| plan(&[9000, 9000], can_panic).1);
        assert_eq!((free.unrolls, free.sides[0].thread_bits), (true, 8));
        assert_eq!((ordered.unrolls, ordered.sides[1].thread_bits), (false, 8));
    }
}
