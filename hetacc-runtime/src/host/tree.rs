//! The tree of a reduction, built from its leaves in order.

use hetacc_kernels::fold::Fold;
use hetacc_kernels::grid::Grid;

/// Joins totals whose positions share the most leading bits first. Absent positions are skipped.
pub(crate) struct Tree<Ops: Fold> {
    ops: Ops,
    /// Finished subtrees, each with a position inside it.
    waiting: Vec<(u64, Ops::Total)>,
}

impl<Ops: Fold> Tree<Ops> {
    pub(crate) fn new(ops: Ops) -> Self {
        let waiting = Vec::new();
        Tree { ops, waiting }
    }

    /// Adds the total of an aligned run that starts at `position`, after all runs so far.
    pub(crate) fn push(&mut self, position: u64, total: Ops::Total) {
        while let [.., (left, earlier), (right, later)] = &mut self.waiting[..]
            && (*left ^ *right).leading_zeros() > (*right ^ position).leading_zeros()
        {
            *earlier = self.ops.join(*earlier, *later);
            self.waiting.pop();
        }
        self.waiting.push((position, total));
    }

    pub(crate) fn total(self) -> Ops::Total {
        let totals = self.waiting.into_iter().map(|(_, total)| total).rev();
        let total = totals.reduce(|later, earlier| self.ops.join(earlier, later));
        total.unwrap_or(self.ops.empty())
    }
}

/// Joins the neighbouring leaves of one aligned run, using them as scratch.
#[inline(always)]
pub(crate) fn join_leaves<Ops: Fold>(ops: Ops, mut leaves: &mut [Ops::Total]) -> Ops::Total {
    while let len @ 2.. = leaves.len() {
        for pair in 0..len / 2 {
            leaves[pair] = ops.join(leaves[2 * pair], leaves[2 * pair + 1]);
        }
        if len % 2 == 1 {
            leaves[len / 2] = leaves[len - 1];
        }
        leaves = &mut leaves[..len.div_ceil(2)];
    }
    leaves[0]
}

/// The top of the tree, from the total of each of the grid's parts, which it uses as scratch.
pub(crate) fn join_parts<Ops: Fold>(
    ops: Ops,
    grid: &Grid,
    totals: &mut [Ops::Total],
) -> Ops::Total {
    if !Ops::ORDERED {
        return totals
            .iter()
            .fold(ops.empty(), |all, &total| ops.join(all, total));
    }
    // Where only the outermost loop has padding, the parts are one aligned run.
    if grid.position(grid.parts() - 1) + 1 == totals.len() as u64 {
        return join_leaves(ops, totals);
    }
    let mut tree = Tree::new(ops);
    for (part, &mut total) in (0..).zip(totals) {
        tree.push(grid.position(part), total);
    }
    tree.total()
}

/// Replaces each part's total by the left fold of those before it, and returns the fold of all.
pub(crate) fn prefixes<Ops: Fold>(ops: Ops, totals: &mut [Ops::Total]) -> Ops::Total {
    totals.iter_mut().fold(ops.empty(), |before, total| {
        ops.join(before, std::mem::replace(total, before))
    })
}
