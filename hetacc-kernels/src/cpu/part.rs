//! One thread runs one part, and comes to the total that a warp would.

use super::traversal::Traversal;
use super::tree::{BATCH, Batch, DENSE, Tree, join_dense};
use crate::fold::Fold;
use crate::grid::Grid;

/// Runs the part's iterations. Only an unordered fold may have a traversal in tiles.
#[inline(always)]
pub(super) fn fold<const D: usize, Ops: Fold>(
    grid: &Grid,
    part: u32,
    traversal: &mut Traversal,
    ops: Ops,
    visit: impl Fn([u64; D], &mut Ops::Total),
) -> Ops::Total {
    let mut tree = Tree::new(ops);
    let mut total = ops.empty();
    let mut current = 0;
    while let Some(block) = traversal.next::<D>(grid, part) {
        let columns = u64::from(block.columns);
        for row in 0..block.rows {
            let offset = u64::from(block.offset) + (u64::from(row) << grid.side_bits(D - 1));
            if const { !Ops::ORDERED } {
                traversal.row = row;
                for column in 0..columns {
                    visit(block.at(row, column), &mut total);
                }
            } else if const { Ops::LEAF_BITS == 0 && Batch::<Ops>::IS_SMALL } {
                let mut start = 0;
                while columns - start >= DENSE as u64 {
                    let total = join_dense(
                        ops,
                        #[inline(always)]
                        |step, len| {
                            traversal
                                .ahead
                                .fetch(block.first[0] + start + step as u64, len)
                        },
                        #[inline(always)]
                        |step, leaf| visit(block.at(row, start.wrapping_add(step as u64)), leaf),
                    );
                    tree.push(offset + start, total);
                    start += DENSE as u64;
                }
                while start < columns {
                    let mut leaves = Batch::new(ops);
                    let len = BATCH.min((columns - start) as usize);
                    for step in 0..len {
                        let mut leaf = ops.empty();
                        visit(block.at(row, start.wrapping_add(step as u64)), &mut leaf);
                        leaves.set(step, leaf);
                    }
                    // SAFETY: so many are set.
                    tree.push(offset + start, unsafe { leaves.join(len) });
                    start += BATCH as u64;
                }
            } else {
                for column in 0..columns {
                    let leaf = (offset + column) >> Ops::LEAF_BITS;
                    if leaf != current {
                        tree.push(current, core::mem::replace(&mut total, ops.empty()));
                        current = leaf;
                    }
                    visit(block.at(row, column), &mut total);
                }
            }
        }
    }
    if const { !Ops::ORDERED } {
        return total;
    } else if const { Ops::LEAF_BITS != 0 || !Batch::<Ops>::IS_SMALL } {
        tree.push(current, total);
    }
    tree.total()
}

#[cfg(test)]
mod tests {
    use super::super::tree::join_parts;
    use super::*;
    use crate::fold::{Custom, Each, Operation, Reduce};
    use alloc::vec::Vec;

    /// Neither associative nor commutative, so any change of the tree shows.
    #[derive(Clone, Copy, Default)]
    struct Mix;

    impl Operation for Mix {
        type Value = u64;

        fn apply(earlier: u64, later: u64) -> u64 {
            (earlier.rotate_left(7) ^ later).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        }

        fn is_unordered(_: u64) -> bool {
            false
        }
    }

    fn totals_for_all_part_sizes<Op: Reduce>(
        op: Op,
        leaf: fn([u64; 3]) -> Op::Value,
    ) -> Vec<Op::Total> {
        let with_parts_of = |part_bits| {
            let grid = Grid::new(&[5, 3, 201], 3, part_bits).unwrap();
            let visit = |at, total: &mut _| op.update(leaf(at), total);
            let totals = (0..grid.parts())
                .map(|part| fold(&grid, part, &mut Traversal::default(), op, visit));
            join_parts(op, &grid, &mut totals.collect::<Vec<_>>())
        };
        (Op::LEAF_BITS..16).map(with_parts_of).collect()
    }

    #[test]
    fn the_tree_does_not_depend_on_the_size_of_parts() {
        let op = Custom::<Mix>::default();
        let scalars = totals_for_all_part_sizes(op, |[k, j, i]| k * 1000 + j * 300 + i);
        assert!(
            scalars
                .iter()
                .all(|total| total.is_some() && *total == scalars[0])
        );
        let arrays = totals_for_all_part_sizes(Each(op), |at| at);
        assert!(
            arrays
                .iter()
                .all(|total| total[2].is_some() && *total == arrays[0])
        );
    }
}
