//! The tree of a reduction, built from its leaves in order.

use super::stack::Stack;
use crate::fold::{Columns, Fold, join_block};
use crate::grid::Grid;
use core::array::from_fn;
use core::ops::Range;

/// How many leaves are made before any is joined, so that both steps vectorise.
pub(super) const BATCH: usize = 256;
/// How many a long row gives at a time.
pub(super) const DENSE: usize = 8 * BATCH;

/// Joins totals whose positions share the most leading bits first. Absent positions are skipped.
pub(super) struct Tree<Ops: Fold> {
    ops: Ops,
    /// Finished subtrees, each with a position inside it.
    waiting: Stack<(u64, Ops::Total)>,
    /// The latest of them.
    last: Option<(u64, Ops::Total)>,
}

impl<Ops: Fold> Tree<Ops> {
    #[inline]
    pub(super) fn new(ops: Ops) -> Self {
        Tree {
            ops,
            waiting: Stack::new(),
            last: None,
        }
    }

    /// Adds the total of an aligned run that starts at `position`, after all runs so far.
    #[inline]
    pub(super) fn push(&mut self, position: u64, total: Ops::Total) {
        let Some((mut right, mut later)) = self.last.replace((position, total)) else {
            return;
        };
        while let Some((left, earlier)) = (self.waiting)
            .pop_if(|(left, _)| (left ^ right).leading_zeros() > (right ^ position).leading_zeros())
        {
            (right, later) = (left, self.ops.join(earlier, later));
        }
        self.waiting.push((right, later));
    }

    /// It takes no more totals afterwards.
    #[inline]
    pub(super) fn total(&mut self) -> Ops::Total {
        let mut total = self.last.map_or(self.ops.empty(), |(_, total)| total);
        while let Some((_, earlier)) = self.waiting.pop_if(|_| true) {
            total = self.ops.join(earlier, total);
        }
        total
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

    #[inline(always)]
    pub(super) fn new(ops: Ops) -> Self {
        let leaves = Columns::new(ops);
        Batch { ops, leaves }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, offset: usize, leaf: Ops::Total) {
        self.leaves.set(offset, leaf);
    }

    /// Sets these leaves to those of no iteration.
    #[inline(always)]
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
    #[inline(always)]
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
                    let left = self.leaves.get(2 * pair);
                    let right = self.leaves.get(2 * pair + 1);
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
#[inline(always)]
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
                #[inline(always)]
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
#[inline(always)]
unsafe fn halve<Ops: Fold, const FROM: usize, const TO: usize>(
    ops: Ops,
    totals: &Columns<Ops, FROM>,
) -> Columns<Ops, TO> {
    const { assert!(FROM == 2 * TO) };
    Columns::from_fn(
        ops,
        #[inline(always)]
        // SAFETY: all totals are set, and both of a pair lie below their count.
        |pair| unsafe { ops.join(totals.get(2 * pair), totals.get(2 * pair + 1)) },
    )
}

/// Joins the neighbouring leaves of one aligned run, using them as scratch.
#[inline(always)]
pub fn join_leaves<Ops: Fold>(ops: Ops, mut leaves: &mut [Ops::Total]) -> Ops::Total {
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
pub fn join_parts<Ops: Fold>(ops: Ops, grid: &Grid, totals: &mut [Ops::Total]) -> Ops::Total {
    if !Ops::ORDERED {
        return totals
            .iter()
            .fold(ops.empty(), |all, &total| ops.join(all, total));
    }
    if grid.is_one_run() {
        return join_leaves(ops, totals);
    }
    let mut tree = Tree::new(ops);
    for (part, &mut total) in (0..).zip(totals) {
        tree.push(grid.position(part), total);
    }
    tree.total()
}

/// Replaces each part's total by the left fold of those before it, and returns the fold of all.
pub fn prefixes<Ops: Fold>(ops: Ops, totals: &mut [Ops::Total]) -> Ops::Total {
    totals.iter_mut().fold(ops.empty(), |before, total| {
        ops.join(before, core::mem::replace(total, before))
    })
}
