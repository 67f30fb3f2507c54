//! A reduction on an inner loop. Iteration `k` goes to lane `k % 32`, each lane folds its own in
//! order, and the lanes join by halves: each of the first 16 with the one 16 on, and so forth. Any
//! number of threads that share the lanes get the same bits this way.

use super::Fold;
use crate::frame::WARP_LANES;

pub(super) const LANES: usize = WARP_LANES as usize;

/// Who runs an inner loop that has reductions.
pub trait Lanes {
    /// Calls `body` for this thread's share of the items, until it returns false, and gives the
    /// total of all. `IS_RANGE` says that the items are a range, and the body is short enough to repeat.
    fn run<const IS_RANGE: bool, Ops: Fold, Items: IntoIterator>(
        ops: Ops,
        items: Items,
        body: impl FnMut(Items::Item, &mut Ops::Total) -> bool,
    ) -> Ops::Total;
}

/// One thread plays every lane.
pub struct OneThread;

impl Lanes for OneThread {
    #[inline(always)]
    fn run<const IS_RANGE: bool, Ops: Fold, Items: IntoIterator>(
        ops: Ops,
        items: Items,
        mut body: impl FnMut(Items::Item, &mut Ops::Total) -> bool,
    ) -> Ops::Total {
        let mut items = items.into_iter();
        if !Ops::ORDERED || !ops.commutes() {
            let mut total = ops.empty();
            items.all(|item| body(item, &mut total));
            return total;
        }
        #[cfg(not(target_arch = "nvptx64"))]
        return super::rounds::run::<IS_RANGE, _, _>(ops, items, body);
        #[cfg(target_arch = "nvptx64")]
        {
            let mut totals = [ops.empty(); LANES];
            (items.enumerate()).all(|(k, item)| body(item, &mut totals[k % LANES]));
            join_halves(ops, totals)
        }
    }
}

/// Joins `N` lanes, a power of two up to 32.
#[inline(always)]
pub fn join_halves<Ops: Fold, const N: usize>(ops: Ops, mut totals: [Ops::Total; N]) -> Ops::Total {
    macro_rules! halves {
        ($($half:literal $most:tt,)*) => {$(
            unrolled!($most: if $half < N { $half } else { 0 }, |lane| {
                totals[lane % N] = ops.join(totals[lane % N], totals[(lane + $half) % N]);
            });
        )*};
    }
    halves!(16 16, 8 8, 4 4, 2 2, 1 2,);
    totals[0]
}

/// One item for a `for` loop, so that its body keeps its `break` and `continue`.
pub struct Turn<Item> {
    item: Option<Item>,
    goes_on: bool,
}

impl<Item> Turn<Item> {
    /// Before the loop.
    #[inline(always)]
    pub fn new(item: Item) -> Self {
        Turn {
            item: Some(item),
            goes_on: false,
        }
    }

    /// After it, whether it was not left by a `break`.
    #[inline(always)]
    pub fn goes_on(&self) -> bool {
        self.goes_on
    }
}

impl<Item> Iterator for Turn<Item> {
    type Item = Item;

    #[inline(always)]
    fn next(&mut self) -> Option<Item> {
        self.goes_on = self.item.is_none();
        self.item.take()
    }
}
