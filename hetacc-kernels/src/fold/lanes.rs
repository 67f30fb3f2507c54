//! A reduction on an inner loop. Iteration `k` goes to lane `k % 32`, each lane folds its own in
//! order, and the lanes join by halves: each of the first 16 with the one 16 on, and so forth. Any
//! number of threads that share the lanes get the same bits this way.

use super::Fold;
use crate::frame::WARP_LANES;

const LANES: usize = WARP_LANES as usize;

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
        if IS_RANGE {
            return in_rounds(ops, items, body);
        }
        let mut totals = [ops.empty(); LANES];
        (items.enumerate()).all(|(k, item)| body(item, &mut totals[k % LANES]));
        join_halves(ops, totals)
    }
}

/// Takes a range's items one for each lane at a time, which a CPU does with vector instructions.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
fn in_rounds<Ops: Fold, Items: Iterator>(
    ops: Ops,
    mut items: Items,
    mut body: impl FnMut(Items::Item, &mut Ops::Total) -> bool,
) -> Ops::Total {
    let mut totals = super::Columns::<_, LANES>::from_fn(ops, |_| ops.empty());
    // SAFETY: all lanes' totals are set, and a range has at least the items that it promises.
    unsafe {
        macro_rules! round {
            ($lanes:expr, $end:lifetime) => {
                for lane in 0..$lanes {
                    let mut total = totals.get(lane);
                    let goes_on = body(items.next().unwrap_unchecked(), &mut total);
                    totals.set(lane, total);
                    if !goes_on {
                        break $end;
                    }
                }
            };
        }
        'items: {
            while items.size_hint().0 >= LANES {
                round!(LANES, 'items);
            }
            round!(items.size_hint().0 % LANES, 'items);
        }
        macro_rules! halves {
            ($($half:literal)*) => {$(
                for lane in 0..$half {
                    totals.set(lane, ops.join(totals.get(lane), totals.get(lane + $half)));
                }
            )*};
        }
        halves!(16 8 4 2 1);
        totals.get(0)
    }
}

/// Joins `N` lanes, a power of two up to 32.
#[inline(always)]
pub fn join_halves<Ops: Fold, const N: usize>(ops: Ops, mut totals: [Ops::Total; N]) -> Ops::Total {
    macro_rules! halves {
        ($($half:literal)*) => {$(
            unrolled!(if $half < N { $half } else { 0 }, |lane| {
                totals[lane % N] = ops.join(totals[lane % N], totals[(lane + $half) % N]);
            });
        )*};
    }
    halves!(16 8 4 2 1);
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
