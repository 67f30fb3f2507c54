//! One thread runs one part, and comes to the total that a warp would.

use super::tree::{Tree, join_leaves};
use hetacc_kernels::fold::{Fold, SCAN_RUN_BITS};
use hetacc_kernels::frame::{WARP_BITS, WARP_LANES};
use hetacc_kernels::grid::Grid;

/// How many leaves are made before any is joined, so that both steps vectorise.
const BATCH: usize = 64;

/// Runs the part's iterations in order.
#[inline(always)]
pub(super) fn fold<const D: usize, Ops: Fold>(
    grid: &Grid,
    part: u32,
    ops: Ops,
    visit: impl Fn([u64; D], &mut Ops::Total),
) -> Ops::Total {
    let along = |mut at: [u64; D], step: u32| {
        at[D - 1] = at[D - 1].wrapping_add(u64::from(step));
        at
    };
    let (mut tree, mut total) = (Tree::new(ops), ops.empty());
    if const { !Ops::ORDERED } {
        for (_, first, len) in rows(grid, part) {
            let mut at = first;
            for counter in first[D - 1]..first[D - 1] + u64::from(len) {
                at[D - 1] = counter;
                visit(at, &mut total);
            }
        }
        return total;
    } else if const { Ops::LEAF_BITS == 0 } {
        let mut leaves = [total; BATCH];
        for (offset, first, len) in rows(grid, part) {
            for start in (0..len).step_by(BATCH) {
                let leaves = &mut leaves[..BATCH.min((len - start) as usize)];
                let first = along(first, start);
                for (step, leaf) in leaves.iter_mut().enumerate() {
                    *leaf = ops.empty();
                    let mut at = first;
                    at[D - 1] = at[D - 1].wrapping_add(step as u64);
                    visit(at, leaf);
                }
                tree.push(u64::from(offset + start), join_leaves(ops, leaves));
            }
        }
    } else {
        let mut current = 0;
        for (offset, first, len) in rows(grid, part) {
            for step in 0..len {
                let leaf = u64::from(offset + step) >> Ops::LEAF_BITS;
                if leaf != current {
                    tree.push(current, std::mem::replace(&mut total, ops.empty()));
                    current = leaf;
                }
                visit(along(first, step), &mut total);
            }
        }
        tree.push(current, total);
    }
    tree.total()
}

/// The stretches of the innermost loop in a part: the offset, the first counters and the length.
#[inline(always)]
fn rows<const D: usize>(grid: &Grid, part: u32) -> impl Iterator<Item = (u32, [u64; D], u32)> {
    let (origin, row_bits) = (grid.origin::<D>(part), grid.side_bits(D - 1));
    (0..1u32 << (grid.part_bits() - row_bits))
        .map(move |row| (row << row_bits, grid.counters(origin, row << row_bits)))
        .take_while(|(_, first)| first[0] < grid.count(0))
        .filter(|(_, first)| grid.contains(*first))
        .map(move |(offset, first)| {
            let len = (grid.count(D - 1) - first[D - 1]).min(1 << row_bits);
            (offset, first, len as u32)
        })
}

/// Runs the part's iterations in order, each with the total of the increments before it.
#[inline(always)]
pub(super) fn scan<const D: usize, Ops: Fold, Scans: Fold>(
    grid: &Grid,
    part: u32,
    (ops, scans): (Ops, Scans),
    mut carried: Scans::Total,
    measure: impl Fn([u64; D], &mut Scans::Total),
    visit: impl Fn([u64; D], &mut Ops::Total, Scans::Total),
) -> Ops::Total {
    const LANES: usize = WARP_LANES as usize;
    const RUN: usize = 1 << SCAN_RUN_BITS;
    let (origin, mut tree) = (grid.origin::<D>(part), Tree::new(ops));
    for tile in (0..1u32 << grid.part_bits()).step_by(LANES * RUN) {
        let iteration = |offset: usize| {
            Some(grid.counters(origin, tile + offset as u32)).filter(|at| grid.contains(*at))
        };
        if iteration(0).is_none() {
            continue;
        }
        let mut increments = [[scans.empty(); RUN]; LANES];
        for (offset, increment) in increments.as_flattened_mut().iter_mut().enumerate() {
            if let Some(at) = iteration(offset) {
                measure(at, increment);
            }
        }
        let of_run = |run: [_; RUN]| {
            run[1..]
                .iter()
                .fold(run[0], |total, &next| scans.join(total, next))
        };
        let (mut totals, mut before) = (increments.map(of_run), [scans.empty(); LANES]);
        for half in (0..WARP_BITS).map(|level| 1 << level) {
            for left in (0..LANES).step_by(2 * half) {
                for prefix in &mut before[left + half..left + 2 * half] {
                    *prefix = scans.join(totals[left], *prefix);
                }
                totals[left] = scans.join(totals[left], totals[left + half]);
            }
        }
        let (mut leaves, mut running) = ([ops.empty(); LANES * RUN], carried);
        for (offset, leaf) in leaves.iter_mut().enumerate() {
            running = match offset % RUN {
                0 => scans.join(carried, before[offset / RUN]),
                _ => scans.join(running, increments.as_flattened()[offset - 1]),
            };
            if let Some(at) = iteration(offset) {
                visit(at, leaf, running);
            }
        }
        carried = scans.join(carried, totals[0]);
        tree.push(u64::from(tile), join_leaves(ops, &mut leaves));
    }
    tree.total()
}

#[cfg(test)]
mod tests {
    use super::super::tree::join_parts;
    use super::*;
    use hetacc_kernels::fold::Reduce;
    use hetacc_kernels::witness::Witness;

    /// Neither associative nor commutative, so any change of the tree shows.
    fn mix(a: u64, b: u64) -> u64 {
        (a.rotate_left(7) ^ b).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn totals_for_all_part_sizes<Op: Reduce>(
        op: Op,
        leaf: fn([u64; 3]) -> Op::Value,
    ) -> Vec<Op::Total> {
        let with_parts_of = |part_bits| {
            let grid = Grid::new(&[5, 3, 201], 3, part_bits).unwrap();
            let visit = |at, total: &mut _| op.update(leaf(at), total);
            let totals = (0..grid.parts()).map(|part| fold(&grid, part, op, visit));
            join_parts(op, &grid, &mut totals.collect::<Vec<_>>())
        };
        (Op::LEAF_BITS..16).map(with_parts_of).collect()
    }

    #[test]
    fn the_tree_does_not_depend_on_the_size_of_parts() {
        let op = Witness::<u64>::NAMED.custom::<{ hetacc_kernels::fold::custom::ANY }, _>(mix);
        let scalars = totals_for_all_part_sizes(op, |[k, j, i]| k * 1000 + j * 300 + i);
        assert!(
            scalars
                .iter()
                .all(|total| total.is_some() && *total == scalars[0])
        );
        let arrays = totals_for_all_part_sizes(Witness::<[u64; 3]>::NAMED.each(op), |at| at);
        assert!(
            arrays
                .iter()
                .all(|total| total[2].is_some() && *total == arrays[0])
        );
    }
}
