//! An inner reduction on a CPU, whose vector instructions take one item for each lane at a time.

use super::lanes::{LANES, join_halves};
use super::{Columns, Fold};

/// Short rows of varying length would pay more in mispredicted branches than rounds save.
const FEWEST_ROUNDS: usize = 2;

/// As [`in_lanes`](super::in_lanes).
#[inline(always)]
pub(super) fn run<const IS_SHORT: bool, Ops: Fold>(
    ops: Ops,
    count: u64,
    step: impl Fn(u64, &mut Ops::Total),
) -> Ops::Total {
    let mut totals = Columns::<_, LANES>::from_fn(ops, |_| ops.empty());
    let mut done = 0;
    // SAFETY: all lanes' totals are set.
    unsafe {
        if IS_SHORT && count >= (FEWEST_ROUNDS * LANES) as u64 {
            // The rest picks lanes at run time, which would keep these out of registers.
            let mut rounds = Columns::<_, LANES>::from_fn(ops, |_| ops.empty());
            for _ in 0..count / LANES as u64 {
                for lane in 0..LANES {
                    let mut total = rounds.get(lane);
                    step(done + lane as u64, &mut total);
                    rounds.set(lane, total);
                }
                done += LANES as u64;
            }
            totals = Columns::from_fn(ops, |lane| rounds.get(lane));
        }
        for number in done..count {
            let lane = number as usize % LANES;
            let mut total = totals.get(lane);
            step(number, &mut total);
            totals.set(lane, total);
        }
        let halved = |lane| ops.join(totals.get(lane), totals.get(lane + 16));
        let mut eight = Columns::<_, 8>::from_fn(ops, |lane| ops.join(halved(lane), halved(lane + 8)));
        // LLVM would otherwise make all vectors as narrow as the last joins.
        core::hint::black_box(&mut eight);
        join_halves::<_, 8>(ops, core::array::from_fn(|lane| eight.get(lane)))
    }
}
