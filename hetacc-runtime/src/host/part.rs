//! One thread runs one part, and comes to the total that a warp would.

use super::course::Course;
use super::tree::{BATCH, Batch, DENSE, Tree, join_dense};
use super::turns::{Carried, GROUP, Piece};
use hetacc_kernels::fold::Fold;
use hetacc_kernels::grid::Grid;

/// Runs the part's iterations, which take turns if they have a `State` and the order is free.
#[cfg_attr(optimised, inline(always))]
pub(super) fn fold_fast<const D: usize, Ops: Fold, State: Copy>(
    (grid, part): (&Grid, u32),
    course: &mut Course,
    carried: &mut Carried<State>,
    ops: Ops,
    visit: impl Fn([u64; D], &mut Ops::Total, Piece<'_, State>),
) -> Ops::Total {
    let private = course.private;
    if const { Ops::ORDERED || size_of::<State>() == 0 } {
        return fold(
            (grid, part),
            course,
            ops,
            #[cfg_attr(optimised, inline(always))]
            |at, total| visit(at, total, Piece::whole().with_private(private)),
        );
    }
    let mut total = ops.empty();
    while let Some(block) = course.next::<D>(grid, part) {
        for row in 0..block.rows {
            let mut done = 0;
            while course.takes_turns && block.columns - done >= GROUP as u32 {
                let at = |member: usize| block.at(row, u64::from(done) + member as u64);
                (course.row, course.tentative) = (row, Some(done));
                let have_run = carried.run_inner_loops(
                    #[cfg_attr(optimised, inline(always))]
                    |member, piece| visit(at(member), &mut ops.empty(), piece),
                );
                course.tentative = None;
                if !have_run {
                    break;
                }
                for member in 0..GROUP {
                    // SAFETY: the inner loops have run.
                    let piece = unsafe { carried.end(member) };
                    visit(at(member), &mut total, piece.with_private(private));
                }
                done += GROUP as u32;
            }
            for column in u64::from(done)..u64::from(block.columns) {
                let piece = Piece::whole().with_private(private);
                visit(block.at(row, column), &mut total, piece);
            }
        }
    }
    total
}

/// Runs the part's iterations. Only an unordered fold may have a course in tiles.
#[cfg_attr(optimised, inline(always))]
pub(super) fn fold<const D: usize, Ops: Fold>(
    (grid, part): (&Grid, u32),
    course: &mut Course,
    ops: Ops,
    visit: impl Fn([u64; D], &mut Ops::Total),
) -> Ops::Total {
    let (mut tree, mut total, mut current) = (Tree::new(ops), ops.empty(), 0);
    while let Some(block) = course.next::<D>(grid, part) {
        let columns = u64::from(block.columns);
        for row in 0..block.rows {
            let offset = u64::from(block.offset) + (u64::from(row) << grid.side_bits(D - 1));
            if const { !Ops::ORDERED } {
                course.row = row;
                for column in 0..columns {
                    visit(block.at(row, column), &mut total);
                }
            } else if const { Ops::LEAF_BITS == 0 && Batch::<Ops>::IS_SMALL } {
                let mut start = 0;
                while columns - start >= DENSE as u64 {
                    let total = join_dense(
                        ops,
                        #[cfg_attr(optimised, inline(always))]
                        |step, len| {
                            course
                                .ahead
                                .fetch(block.first[0] + start + step as u64, len)
                        },
                        #[cfg_attr(optimised, inline(always))]
                        |step, leaf| visit(block.at(row, start.wrapping_add(step as u64)), leaf),
                    );
                    tree.push(offset + start, total);
                    start += DENSE as u64;
                }
                while start < columns {
                    let (mut leaves, len) =
                        (Batch::new(ops), BATCH.min((columns - start) as usize));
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
                        tree.push(current, std::mem::replace(&mut total, ops.empty()));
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
            let totals = (0..grid.parts())
                .map(|part| fold((&grid, part), &mut Course::default(), op, visit));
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
