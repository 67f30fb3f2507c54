//! The tree of a reduction, built from its leaves in order.

use hetacc_kernels::fold::{Columns, Fold, join_block};
use hetacc_kernels::grid::Grid;
use std::array::from_fn;
use std::ops::Range;

/// How many leaves are made before any is joined, so that both steps vectorise.
pub(super) const BATCH: usize = 256;
/// How many a long row gives at a time.
pub(super) const DENSE: usize = 8 * BATCH;

/// Joins totals whose positions share the most leading bits first. Absent positions are skipped.
pub(crate) struct Tree<Ops: Fold> {
    ops: Ops,
    /// Finished subtrees, each with a position inside it.
    waiting: Vec<(u64, Ops::Total)>,
    /// The latest of them, apart so that a small loop allocates nothing.
    last: Option<(u64, Ops::Total)>,
}

impl<Ops: Fold> Tree<Ops> {
    pub(crate) fn new(ops: Ops) -> Self {
        let (waiting, last) = (Vec::new(), None);
        Tree { ops, waiting, last }
    }

    /// Adds the total of an aligned run that starts at `position`, after all runs so far.
    #[inline]
    pub(crate) fn push(&mut self, position: u64, total: Ops::Total) {
        let Some((mut right, mut later)) = self.last.replace((position, total)) else {
            return;
        };
        while let Some(&(left, earlier)) = self.waiting.last()
            && (left ^ right).leading_zeros() > (right ^ position).leading_zeros()
        {
            (right, later) = (left, self.ops.join(earlier, later));
            self.waiting.pop();
        }
        self.waiting.push((right, later));
    }

    pub(crate) fn total(self) -> Ops::Total {
        let last = self.last.map_or(self.ops.empty(), |(_, total)| total);
        let join = |later, &(_, earlier): &_| self.ops.join(earlier, later);
        self.waiting.iter().rfold(last, join)
    }
}

/// An aligned run of leaves.
pub(super) struct Batch<Ops: Fold> {
    ops: Ops,
    leaves: Columns<Ops, BATCH>,
}

impl<Ops: Fold> Batch<Ops> {
    /// Whether the stack has room for one.
    pub(super) const IS_SMALL: bool = size_of::<Ops::Total>() <= 64;

    #[cfg_attr(optimised, inline(always))]
    pub(super) fn new(ops: Ops) -> Self {
        let leaves = Columns::new(ops);
        Batch { ops, leaves }
    }

    #[cfg_attr(optimised, inline(always))]
    pub(super) fn set(&mut self, offset: usize, leaf: Ops::Total) {
        self.leaves.set(offset, leaf);
    }

    /// Sets these leaves to those of no iteration.
    #[cfg_attr(optimised, inline(always))]
    pub(super) fn pad(&mut self, offsets: Range<usize>) {
        for offset in offsets {
            self.set(offset, self.ops.empty());
        }
    }

    /// The total of the first `len` leaves, which it uses as scratch.
    ///
    /// # Safety
    ///
    /// They are set, and there is at least one.
    #[cfg_attr(optimised, inline(always))]
    pub(super) unsafe fn join(&mut self, mut len: usize) -> Ops::Total {
        let ops = self.ops;
        // SAFETY: by the contract and the padding, each level reads only totals that are set.
        unsafe {
            if len >= BATCH / 8 {
                self.pad(len..BATCH);
                let totals: Columns<_, { BATCH / 2 }> = halve(ops, &self.leaves);
                let totals: Columns<_, { BATCH / 4 }> = halve(ops, &totals);
                let totals: Columns<_, { BATCH / 8 }> = halve(ops, &totals);
                let totals: Columns<_, { BATCH / 16 }> = halve(ops, &totals);
                let totals: Columns<_, { BATCH / 32 }> = halve(ops, &totals);
                return join_block::<_, { BATCH / 32 }>(ops, from_fn(|at| totals.get(at)));
            }
            while len > 1 {
                for pair in 0..len / 2 {
                    let (left, right) = (self.leaves.get(2 * pair), self.leaves.get(2 * pair + 1));
                    self.set(pair, ops.join(left, right));
                }
                if len % 2 == 1 {
                    self.set(len / 2, self.leaves.get(len - 1));
                }
                len = len.div_ceil(2);
            }
            self.leaves.get(0)
        }
    }
}

/// The total of an aligned run of [`DENSE`] leaves, each of which `fill` updates. The lowest levels
/// stay in registers, in steps so short that they overlap with the waits for memory.
/// `announce` gets the first leaf and the length of each step.
#[cfg_attr(optimised, inline(always))]
pub(super) fn join_dense<Ops: Fold>(
    ops: Ops,
    announce: impl Fn(usize, usize),
    fill: impl Fn(usize, &mut Ops::Total),
) -> Ops::Total {
    let mut batch = Batch::new(ops);
    // SAFETY: `from_fn` sets all totals, and the steps set all of the batch.
    unsafe {
        for step in 0..DENSE / 64 {
            announce(step * 64, 64);
            let leaves = Columns::<_, 64>::from_fn(
                ops,
                #[cfg_attr(optimised, inline(always))]
                |offset| {
                    let mut leaf = ops.empty();
                    fill(step * 64 + offset, &mut leaf);
                    leaf
                },
            );
            let totals: Columns<_, 32> = halve(ops, &leaves);
            let totals: Columns<_, 16> = halve(ops, &totals);
            let totals: Columns<_, 8> = halve(ops, &totals);
            for offset in 0..8 {
                batch.set(step * 8 + offset, totals.get(offset));
            }
        }
        batch.join(BATCH)
    }
}

/// One level of the tree. Its fixed size and a place of its own let it vectorise.
///
/// # Safety
///
/// All totals are set.
#[cfg_attr(optimised, inline(always))]
unsafe fn halve<Ops: Fold, const FROM: usize, const TO: usize>(
    ops: Ops,
    totals: &Columns<Ops, FROM>,
) -> Columns<Ops, TO> {
    const { assert!(FROM == 2 * TO) };
    Columns::from_fn(
        ops,
        #[cfg_attr(optimised, inline(always))]
        // SAFETY: by the contract.
        |pair| unsafe { ops.join(totals.get(2 * pair), totals.get(2 * pair + 1)) },
    )
}

/// Joins the neighbouring leaves of one aligned run, using them as scratch.
#[cfg_attr(optimised, inline(always))]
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
