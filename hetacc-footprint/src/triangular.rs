//! Linear bounds on the triangular numbers `T(x) = x * (x - 1) / 2`, at which the rows of a packed triangle start.
//!
//! The solver takes only linear constraints, so `T(x)` is a variable of its own, and this is its linear
//! relaxation. All of it follows from `T(x + 1) - T(x) = x`. The bounds are exact where it matters: at the ends
//! of the range of `x`, which decide what is in bounds, and between neighbours, which decide whether rows overlap.
//!
//! Invariant: each constraint holds for every integer in the range, negative ones too. One whose arithmetic
//! overflows is left out.

use crate::form::{Constraint, Form};
use crate::interval::Interval;

/// Says that `value = T(argument)`, and that `argument` lies from `low` to `high`.
#[derive(Clone, Debug)]
pub(crate) struct Triangular {
    pub(crate) value: Form,
    pub(crate) argument: Form,
    pub(crate) low: i128,
    pub(crate) high: i128,
}

/// What holds of two triangular numbers if the first's argument is less, equal, or greater.
pub(crate) type Orders = [Vec<Constraint>; 3];

/// `T(x)`
fn triangular_number(x: i128) -> Option<i128> {
    Some(x.checked_mul(x.checked_sub(1)?)? / 2)
}

/// The values of `T` from `low` to `high`.
pub(crate) fn values(low: i128, high: i128) -> Option<Interval> {
    let least = triangular_number(Interval::new(low, high).smallest())?;
    let most = triangular_number(low)?.max(triangular_number(high)?);
    Some(Interval::new(least, most))
}

impl Triangular {
    /// The tangent at each end of the range, and the chord between the ends. `T` is convex, so it lies between.
    pub(crate) fn envelope(&self) -> impl Iterator<Item = Constraint> {
        let bounds = [
            self.tangent(self.low),
            self.high.checked_sub(1).and_then(|at| self.tangent(at)),
            self.chord(),
        ];
        bounds.into_iter().flatten()
    }

    /// `T(x)` is not below the line through its values at `at` and `at + 1`.
    fn tangent(&self, at: i128) -> Option<Constraint> {
        let height = self.value.clone().plus(at.checked_neg()?, &self.argument)?;
        let least = triangular_number(at)?.checked_sub(at.checked_mul(at)?)?;
        Some(height.within(Interval::at_least(least)))
    }

    /// `(x - low) * (x - high) <= 0`, with `x * x = 2 * T(x) + x`.
    fn chord(&self) -> Option<Constraint> {
        let slope = 1_i128.checked_sub(self.low)?.checked_sub(self.high)?;
        let height = self.value.clone().scaled(2)?.plus(slope, &self.argument)?;
        let most = self.low.checked_mul(self.high)?.checked_neg()?;
        Some(height.within(Interval::at_most(most)))
    }

    /// The cases of how it compares with `other`.
    pub(crate) fn orders(&self, other: &Self) -> Option<Orders> {
        let first = self.rising()?;
        let second = other.rising()?;
        let equal = |a: &Form, b: &Form| Some(a.clone().plus(-1, b)?.within(Interval::point(0)));
        let same = vec![
            equal(&first.argument, &second.argument)?,
            equal(&first.value, &second.value)?,
        ];
        Some([first.before(&second)?, same, second.before(&first)?])
    }

    /// The same number with an argument that is mostly positive, by `T(x) = T(1 - x)`. A row then has one
    /// argument, whichever way a loop counts.
    fn rising(&self) -> Option<Self> {
        if self.low.checked_add(self.high)? > 0 {
            return Some(self.clone());
        }
        Some(Self {
            value: self.value.clone(),
            argument: Form::constant(1).plus(-1, &self.argument)?,
            low: 1_i128.checked_sub(self.high)?,
            high: 1_i128.checked_sub(self.low)?,
        })
    }

    /// For `a < b`, `T(b) - T(a)` is `a` plus each integer between the two. Those lie strictly inside the ranges.
    fn before(&self, later: &Self) -> Option<Vec<Constraint>> {
        let distance = later.argument.clone().plus(-1, &self.argument)?;
        let between = distance.plus(-1, &Form::constant(1))?;
        let rise = later.value.clone().plus(-1, &self.value)?;
        let their_sum = rise.plus(-1, &self.argument)?;
        let excess_over = |each: i128| their_sum.clone().plus(each.checked_neg()?, &between);
        Some(vec![
            excess_over(self.low.checked_add(1)?)?.within(Interval::at_least(0)),
            excess_over(later.high.checked_sub(1)?)?.within(Interval::at_most(0)),
            between.within(Interval::at_least(0)),
        ])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each argument in each range, as two variables from `first` on, and their values.
    fn each_argument(first: usize) -> Vec<(Triangular, [i128; 2])> {
        let mut all = Vec::new();
        for low in -4..=4 {
            for high in low..=4 {
                let triangular = Triangular {
                    argument: Form::variable(first),
                    value: Form::variable(first + 1),
                    low,
                    high,
                };
                all.extend((low..=high).map(|x| (triangular.clone(), [x, x * (x - 1) / 2])));
            }
        }
        all
    }

    fn holds(constraint: &Constraint, point: &[i128]) -> bool {
        constraint
            .range
            .contains(constraint.form.at(point).unwrap())
    }

    #[test]
    fn the_envelope_holds_every_value_and_no_other_at_the_ends() {
        for (triangular, [x, value]) in each_argument(0) {
            let admits = |value| triangular.envelope().all(|it| holds(&it, &[x, value]));
            assert!(admits(value), "{triangular:?} at {x}");
            assert!(
                values(triangular.low, triangular.high)
                    .unwrap()
                    .contains(value)
            );
            if x == triangular.low || x == triangular.high {
                assert!(!admits(value - 1) && !admits(value + 1));
            }
        }
    }

    #[test]
    fn exactly_one_order_holds() {
        for (first, first_point) in each_argument(0) {
            for (second, second_point) in each_argument(2) {
                let point = [first_point, second_point].concat();
                let orders = first.orders(&second).unwrap();
                let holding =
                    (orders.iter()).filter(|order| order.iter().all(|it| holds(it, &point)));
                assert_eq!(holding.count(), 1, "{first:?} and {second:?} at {point:?}");
            }
        }
    }
}
