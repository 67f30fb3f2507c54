//! Reductions by a function of the user's, which has no known identity and need not commute.

use super::{Carrier, Fold, Reduce};
use core::mem::MaybeUninit;

/// A function that the user claims to be associative.
pub trait Operation: Copy + Default {
    /// The bytes of what it takes and gives.
    type Value: Copy;

    /// Calls it.
    fn apply(earlier: Self::Value, later: Self::Value) -> Self::Value;

    /// Whether it compares a NaN when it is given this value twice.
    fn is_unordered(value: Self::Value) -> bool;
}

#[inline(always)]
fn join<Op: Operation>(earlier: Option<Op::Value>, later: Option<Op::Value>) -> Option<Op::Value> {
    match (earlier, later) {
        (Some(earlier), Some(later)) => Some(Op::apply(earlier, later)),
        (one, None) | (None, one) => one,
    }
}

#[inline(always)]
fn continued<Op: Operation>(start: Op::Value, total: Option<Op::Value>) -> Op::Value {
    total.map_or(start, |total| Op::apply(start, total))
}

/// Takes the claim as it is. One that `COMMUTES` lets each thread keep its own total to the end.
#[derive(Clone, Copy, Default)]
pub struct Custom<Op, const COMMUTES: bool = false>(Op);

impl<Op: Operation, const COMMUTES: bool> Fold for Custom<Op, COMMUTES> {
    type Total = Option<Op::Value>;
    const ORDERED: bool = !COMMUTES;

    #[inline(always)]
    fn empty(self) -> Self::Total {
        None
    }

    #[inline(always)]
    fn join(self, earlier: Self::Total, later: Self::Total) -> Self::Total {
        join::<Op>(earlier, later)
    }

    #[inline(always)]
    fn commutes(self) -> bool {
        COMMUTES
    }
}

impl<Op: Operation, const COMMUTES: bool> Reduce for Custom<Op, COMMUTES> {
    type Value = Op::Value;

    #[inline(always)]
    fn lift(self, operand: Op::Value) -> Self::Total {
        Some(operand)
    }

    #[inline(always)]
    fn finish(self, start: Op::Value, total: Self::Total) -> Op::Value {
        continued::<Op>(start, total)
    }
}

/// For a function that picks by comparing floats, which is associative only while there is no NaN.
///
/// Such a function passes a NaN over, keeps it, or starts afresh after it. In each case the serial loop
/// gives the same for any operands as for three: the total of the numbers before the last NaN, that of the
/// NaNs, and that of the numbers after it. So those are kept apart until the end.
#[derive(Clone, Copy, Default)]
pub struct Comparing<Op>(Op);

/// The total of a [`Comparing`].
#[derive(Clone, Copy)]
pub struct Split<T> {
    /// The total of the numbers before the last NaN, and that of the NaNs.
    unordered: Option<(Option<T>, T)>,
    after: Option<T>,
}

impl<Op: Operation> Fold for Comparing<Op> {
    type Total = Split<Op::Value>;
    const ORDERED: bool = true;

    #[inline(always)]
    fn empty(self) -> Self::Total {
        Split {
            unordered: None,
            after: None,
        }
    }

    #[inline(always)]
    fn join(self, earlier: Self::Total, later: Self::Total) -> Self::Total {
        let Some((between, nans)) = later.unordered else {
            return Split {
                after: join::<Op>(earlier.after, later.after),
                ..earlier
            };
        };
        let between = join::<Op>(earlier.after, between);
        let unordered = match earlier.unordered {
            Some((before, first)) => (join::<Op>(before, between), Op::apply(first, nans)),
            None => (between, nans),
        };
        Split {
            unordered: Some(unordered),
            ..later
        }
    }

    #[inline(always)]
    fn commutes(self) -> bool {
        false
    }

    #[inline(always)]
    fn carry(self, total: Self::Total, carrier: impl Carrier) -> Self::Total {
        Split {
            unordered: carrier.carry_rare(total.unordered),
            after: carrier.carry(total.after),
        }
    }
}

impl<Op: Operation> Reduce for Comparing<Op> {
    type Value = Op::Value;

    #[inline(always)]
    fn lift(self, operand: Op::Value) -> Self::Total {
        match Op::is_unordered(operand) {
            true => Split {
                unordered: Some((None, operand)),
                after: None,
            },
            false => Split {
                unordered: None,
                after: Some(operand),
            },
        }
    }

    #[inline(always)]
    fn finish(self, start: Op::Value, total: Self::Total) -> Op::Value {
        let through = |(before, nans)| Op::apply(continued::<Op>(start, before), nans);
        continued::<Op>(total.unordered.map_or(start, through), total.after)
    }
}

/// A reduction that also keeps its first three operands, for a test of the user's claim.
#[derive(Clone, Copy, Default)]
pub struct Sampled<Op>(Op);

/// The total of a [`Sampled`].
#[derive(Clone, Copy)]
pub struct Sample<Total, Value: Copy> {
    total: Total,
    len: u32,
    first: [MaybeUninit<Value>; 3],
}

impl<Total, Value: Copy> Sample<Total, Value> {
    /// The first three operands, if there were so many.
    #[inline(always)]
    pub fn triple(&self) -> Option<*const Value> {
        (self.len == 3).then_some(self.first.as_ptr().cast())
    }
}

impl<Op: Reduce> Fold for Sampled<Op> {
    type Total = Sample<Op::Total, Op::Value>;
    const ORDERED: bool = true;

    #[inline(always)]
    fn empty(self) -> Self::Total {
        Sample {
            total: self.0.empty(),
            len: 0,
            first: [MaybeUninit::uninit(); 3],
        }
    }

    #[inline(always)]
    fn join(self, earlier: Self::Total, later: Self::Total) -> Self::Total {
        let [a, b, _] = earlier.first;
        let [x, y, _] = later.first;
        Sample {
            total: self.0.join(earlier.total, later.total),
            len: earlier.len.wrapping_add(later.len).min(3),
            first: match earlier.len {
                0 => later.first,
                1 => [a, x, y],
                2 => [a, b, x],
                _ => earlier.first,
            },
        }
    }

    #[inline(always)]
    fn commutes(self) -> bool {
        false
    }
}

impl<Op: Reduce> Reduce for Sampled<Op> {
    type Value = Op::Value;

    #[inline(always)]
    fn lift(self, operand: Op::Value) -> Self::Total {
        Sample {
            total: self.0.lift(operand),
            len: 1,
            first: [MaybeUninit::new(operand); 3],
        }
    }

    #[inline(always)]
    fn finish(self, start: Op::Value, sample: Self::Total) -> Op::Value {
        self.0.finish(start, sample.total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Candidate = (f32, usize);

    /// Takes the later where the keys are less, equal or unordered, as the three bits of `TAKES` say.
    #[derive(Clone, Copy, Default)]
    struct Pick<const TAKES: u8>;

    impl<const TAKES: u8> Operation for Pick<TAKES> {
        type Value = Candidate;

        fn apply(earlier: Candidate, later: Candidate) -> Candidate {
            let case = later
                .0
                .partial_cmp(&earlier.0)
                .map_or(4, |order| [1, 2, 0][(order as i8 + 1) as usize]);
            if TAKES & case != 0 { later } else { earlier }
        }

        fn is_unordered(value: Candidate) -> bool {
            value.0.is_nan()
        }
    }

    fn gives_the_serial_pick<const TAKES: u8>() {
        let op = Comparing(Pick::<TAKES>);
        let keys = [1.0, 2.0, f32::NAN];
        for digits in 0..3_usize.pow(5) {
            let [start, operands @ ..] =
                [0, 1, 2, 3, 4].map(|at| (keys[digits / 3_usize.pow(at as u32) % 3], at));
            let total = crate::fold::join_block(op, operands.map(|operand| op.lift(operand)));
            assert_eq!(
                op.finish(start, total).1,
                operands.into_iter().fold(start, Pick::<TAKES>::apply).1
            );
        }
    }

    #[test]
    fn a_pick_is_the_serial_one_wherever_the_nans_are() {
        gives_the_serial_pick::<1>();
        gives_the_serial_pick::<3>();
        gives_the_serial_pick::<5>();
        gives_the_serial_pick::<7>();
    }
}
