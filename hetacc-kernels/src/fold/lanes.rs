//! A reduction on an inner loop. Iteration `k` goes to lane `k % 32`, each lane folds its own in
//! order, and the lanes' totals join as neighbours. One thread gets a warp's bits this way.

use super::{Fold, join_block};
use crate::frame::WARP_LANES;

const LANES: usize = WARP_LANES as usize;

/// Who runs an inner loop that has a reduction.
pub trait Lanes<Ops: Fold>: Sized {
    /// Starts with no iterations.
    fn new(ops: Ops) -> Self;
    /// The iterations that this thread runs.
    fn share<Items: IntoIterator>(_: Ops, items: Items) -> impl Iterator<Item = Items::Item>;
    /// The total that this thread's next iteration updates.
    fn next_total(&mut self) -> &mut Ops::Total;
    /// The total of all iterations.
    fn total(self) -> Ops::Total;
}

/// One thread plays every lane.
pub struct OneThread<Ops: Fold> {
    ops: Ops,
    totals: [Ops::Total; LANES],
    iterations: usize,
}

impl<Ops: Fold> Lanes<Ops> for OneThread<Ops> {
    #[inline(always)]
    fn new(ops: Ops) -> Self {
        OneThread {
            ops,
            totals: [ops.empty(); LANES],
            iterations: 0,
        }
    }

    #[inline(always)]
    fn share<Items: IntoIterator>(_: Ops, items: Items) -> impl Iterator<Item = Items::Item> {
        items.into_iter()
    }

    #[inline(always)]
    fn next_total(&mut self) -> &mut Ops::Total {
        let lane = if Ops::ORDERED {
            self.iterations % LANES
        } else {
            0
        };
        self.iterations = self.iterations.wrapping_add(1);
        &mut self.totals[lane]
    }

    #[inline(always)]
    fn total(self) -> Ops::Total {
        match Ops::ORDERED {
            true => join_block(self.ops, self.totals),
            false => self.totals[0],
        }
    }
}
