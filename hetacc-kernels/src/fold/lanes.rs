//! A reduction on an inner loop. Iteration `k` goes to lane `k % 32`, each lane folds its own in
//! order, and the lanes join by halves: each of the first 16 with the one 16 on, and so forth. Any
//! number of threads that share the lanes get the same bits this way.

use super::Fold;

/// The total of `count` steps, with one thread playing every lane. `IS_SHORT` says that a step is short
/// enough to repeat.
#[inline(always)]
pub fn in_lanes<const IS_SHORT: bool, Ops: Fold>(
    ops: Ops,
    count: u64,
    step: impl Fn(u64, &mut Ops::Total),
) -> Ops::Total {
    #[cfg(not(target_arch = "nvptx64"))]
    return super::rounds::run::<IS_SHORT, _>(ops, count, step);
    #[cfg(target_arch = "nvptx64")]
    {
        use super::halves::{LANES, join_halves};
        let mut totals = [ops.empty(); LANES];
        (0..count).for_each(|number| step(number, &mut totals[number as usize % LANES]));
        join_halves(ops, totals)
    }
}
