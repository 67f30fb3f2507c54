//! An inner reduction on a CPU, whose vector instructions take one item for each lane at a time.

use super::lanes::LANES;
use super::{Columns, Fold};

/// Short rows of varying length would pay more in mispredicted branches than rounds save.
const FEWEST_ROUNDS: usize = 2;

/// As [`Lanes::run`](super::Lanes::run), for an operation that commutes.
#[inline(always)]
pub(super) fn run<const IS_RANGE: bool, Ops: Fold, Items: Iterator>(
    ops: Ops,
    mut items: Items,
    mut body: impl FnMut(Items::Item, &mut Ops::Total) -> bool,
) -> Ops::Total {
    let mut rounds = Columns::<_, LANES>::from_fn(ops, |_| ops.empty());
    let mut goes_on = true;
    // SAFETY: all lanes' totals are set, and a range has at least the items that it promises.
    unsafe {
        if IS_RANGE && items.size_hint().0 >= FEWEST_ROUNDS * LANES {
            'rounds: for _ in 0..items.size_hint().0 / LANES {
                for lane in 0..LANES {
                    let mut total = rounds.get(lane);
                    goes_on = body(items.next().unwrap_unchecked(), &mut total);
                    rounds.set(lane, total);
                    if !goes_on {
                        break 'rounds;
                    }
                }
            }
        }
        // The rest picks lanes at run time, which would keep the rounds' totals out of registers.
        let mut totals = Columns::<_, LANES>::from_fn(ops, |lane| rounds.get(lane));
        let mut lane = 0;
        while goes_on && let Some(item) = items.next() {
            let mut total = totals.get(lane);
            goes_on = body(item, &mut total);
            totals.set(lane, total);
            lane = (lane + 1) % LANES;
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
