//! Each operator as a linear form, with new variables for what is not linear.

use std::ops::Range;

use super::Lowering;
use crate::form::{Form, Variable};
use crate::interval::Interval;
use crate::{Operator, constants};

/// A mask with more runs of set bits is not worth their variables.
const MOST_RUNS: usize = 2;

const NOT_NEGATIVE: Interval = Interval {
    low: Some(0),
    high: None,
};
const NOT_POSITIVE: Interval = Interval {
    low: None,
    high: Some(0),
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rounding {
    Down,
    TowardsZero,
}

/// `dividend = divisor * quotient + remainder`, kept so that `x / w` and `x % w` share variables.
#[derive(Clone)]
pub(super) struct Division {
    dividend: Form,
    divisor: i128,
    rounding: Rounding,
    quotient: Variable,
    remainder: Variable,
}

impl Lowering<'_> {
    /// `None` where the result may have no value, or its coefficients overflow.
    pub(super) fn binary(&mut self, operator: Operator, a: Form, b: Form) -> Option<Form> {
        match operator {
            Operator::Add => return a.plus(1, &b),
            Operator::Sub => return a.plus(-1, &b),
            _ => {}
        }
        let left = a.range(&self.region.bounds);
        let right = b.range(&self.region.bounds);
        let is_low_mask = |mask: i128| (0..i128::MAX).contains(&mask) && mask & (mask + 1) == 0;
        match (operator, left.only_value(), right.only_value()) {
            (_, Some(a), Some(b)) => constants::apply(operator, a, b).map(Form::constant),
            (Operator::Mul | Operator::And, Some(_), None) => self.binary(operator, b, a),
            (Operator::Mul, _, Some(factor)) => a.scaled(factor),
            (Operator::Mul, ..) => Some(self.products.add(a, b, &mut self.region)),
            (Operator::Shl, _, Some(shift @ 0..127)) => a.scaled(1 << shift),
            (Operator::Shr, _, Some(shift @ 0..127)) => {
                Some(self.divide(a, 1 << shift, Rounding::Down)?.0)
            }
            (Operator::And, _, Some(mask)) if is_low_mask(mask) => {
                Some(self.divide(a, mask + 1, Rounding::Down)?.1)
            }
            (Operator::And, _, Some(mask @ 1..)) if runs_of_ones(mask).count() <= MOST_RUNS => {
                self.masked(&a, mask)
            }
            (Operator::Div, _, Some(by)) => self
                .divide(a, by, Rounding::TowardsZero)?
                .0
                .scaled(by.signum()),
            (Operator::Rem, _, Some(by)) => Some(self.divide(a, by, Rounding::TowardsZero)?.1),
            (Operator::RemEuclid, _, Some(by)) => Some(self.divide(a, by, Rounding::Down)?.1),
            (Operator::Min, ..) => self.minimum(a, b),
            (Operator::Max, ..) => self.minimum(a.scaled(-1)?, b.scaled(-1)?)?.scaled(-1),
            _ => Some(self.unknown(result_bounds(operator, left, right)?)),
        }
    }

    /// `value & mask`, as the sum of the fields that the mask keeps. LLVM spells `x / 2 * 2` as `x & !1`.
    fn masked(&mut self, value: &Form, mask: i128) -> Option<Form> {
        runs_of_ones(mask).try_fold(Form::default(), |sum, bits| {
            let weight = 1 << bits.start;
            let size = constants::apply(Operator::Shl, 1, bits.len() as i128)?;
            let shifted = self.divide(value.clone(), weight, Rounding::Down)?.0;
            let field = match self.proves(&shifted, Interval::new(0, size - 1)) {
                true => shifted,
                false => self.divide(shifted, size, Rounding::Down)?.1,
            };
            sum.plus(weight, &field)
        })
    }

    /// The quotient and remainder by the magnitude of `divisor`.
    fn divide(
        &mut self,
        dividend: Form,
        divisor: i128,
        mut rounding: Rounding,
    ) -> Option<(Form, Form)> {
        let divisor = divisor.checked_abs().filter(|&divisor| divisor != 0)?;
        if divisor == 1 {
            return Some((dividend, Form::constant(0)));
        }
        if rounding == Rounding::TowardsZero && self.proves(&dividend, NOT_NEGATIVE) {
            rounding = Rounding::Down;
        }
        if rounding == Rounding::Down || dividend.constant % divisor == 0 {
            let remainder = Form::constant(dividend.constant.rem_euclid(divisor));
            if let Some(quotient) = dividend.divided(divisor) {
                return Some((quotient, remainder));
            }
        }
        if let Some(known) = self.divisions.iter().find(|known| {
            (&known.dividend, known.divisor, known.rounding) == (&dividend, divisor, rounding)
        }) {
            return Some((
                Form::variable(known.quotient),
                Form::variable(known.remainder),
            ));
        }
        let range = dividend.range(&self.region.bounds);
        let (quotients, least_remainder) = match rounding {
            Rounding::Down => (range.map(|end| Some(end.div_euclid(divisor))), 0),
            Rounding::TowardsZero => (range.map(|end| Some(end / divisor)), 1 - divisor),
        };
        if let Some(quotient) = quotients.only_value().map(Form::constant) {
            let remainder = dividend.plus(-divisor, &quotient)?;
            return Some((quotient, remainder));
        }
        let quotient = self.region.new_variable(quotients);
        let remainder = self
            .region
            .new_variable(Interval::new(least_remainder, divisor - 1));
        let mut rest = dividend.clone();
        rest.terms.extend([(quotient, -divisor), (remainder, -1)]);
        self.region.define(rest.within(Interval::point(0)), None);
        if rounding == Rounding::TowardsZero {
            // The remainder has the dividend's sign.
            for sign in [NOT_NEGATIVE, NOT_POSITIVE] {
                let opposite = dividend.clone().within(sign.negated());
                self.region
                    .define(Form::variable(remainder).within(sign), Some(opposite));
            }
        }
        self.divisions.push(Division {
            dividend,
            divisor,
            rounding,
            quotient,
            remainder,
        });
        Some((Form::variable(quotient), Form::variable(remainder)))
    }

    /// Puts back each dividend whose quotient and remainder add up to it in `form`.
    pub(super) fn rejoined(&self, form: Form) -> Form {
        self.divisions.iter().rev().fold(form, |form, division| {
            let weight = form.coefficient(division.remainder);
            if weight.checked_mul(division.divisor) != Some(form.coefficient(division.quotient)) {
                return form;
            }
            let mut rest = form.clone();
            rest.take(division.quotient);
            rest.substituted(division.remainder, &division.dividend)
                .unwrap_or(form)
        })
    }

    fn minimum(&mut self, a: Form, b: Form) -> Option<Form> {
        let difference = a.clone().plus(-1, &b)?;
        let has_sign = |sign| match self.region.is_restricted() {
            true => self.proves(&difference, sign),
            false => difference.range(&self.region.bounds).is_within(sign),
        };
        if has_sign(NOT_POSITIVE) {
            return Some(a);
        }
        if has_sign(NOT_NEGATIVE) {
            return Some(b);
        }
        let left = a.range(&self.region.bounds);
        let right = b.range(&self.region.bounds);
        let least = self.unknown(Interval {
            low: left.hull(right).low,
            high: left.intersect(right).high,
        });
        let a_above = a.plus(-1, &least)?;
        let b_above = b.plus(-1, &least)?;
        self.region
            .define(a_above.clone().within(NOT_NEGATIVE), None);
        self.region
            .define(b_above.clone().within(NOT_NEGATIVE), None);
        self.region.define(
            a_above.within(NOT_POSITIVE),
            Some(b_above.within(NOT_POSITIVE)),
        );
        Some(least)
    }
}

/// The positions of each run of set bits in a positive `mask`, from the lowest.
fn runs_of_ones(mut mask: i128) -> impl Iterator<Item = Range<u32>> {
    std::iter::from_fn(move || {
        let start = (mask != 0).then(|| mask.trailing_zeros())?;
        let end = start + (mask >> start).trailing_ones();
        mask = mask >> end << end;
        Some(start..end)
    })
}

/// Holds every result of an operation that is not linear, or is `None` where it may have none.
fn result_bounds(operator: Operator, a: Interval, b: Interval) -> Option<Interval> {
    let towards_zero = |range: Interval| range.hull(Interval::point(0));
    let either_sign = |range: Interval| range.hull(range.negated());
    let remainders = Interval {
        low: Some(0),
        high: either_sign(b).high.map(|most| most - 1),
    };
    Some(match operator {
        Operator::Div | Operator::Rem | Operator::RemEuclid if b.contains(0) => return None,
        Operator::Shl | Operator::Shr if !b.is_within(Interval::new(0, 127)) => return None,
        Operator::Div if b.is_within(NOT_NEGATIVE) => towards_zero(a),
        Operator::Div => towards_zero(a.negated()),
        Operator::Rem => towards_zero(a).intersect(either_sign(remainders)),
        Operator::RemEuclid => remainders,
        Operator::Shl => a.times(b.map(|shift| constants::apply(Operator::Shl, 1, shift))),
        Operator::Shr => towards_zero(a.map(|end| Some(end >> b.low?))),
        Operator::And => [a, b]
            .into_iter()
            .filter(|mask| mask.is_within(NOT_NEGATIVE))
            .fold(Interval::ALL, |result, mask| {
                result.intersect(towards_zero(mask))
            }),
        Operator::Add | Operator::Sub | Operator::Mul | Operator::Min | Operator::Max => {
            Interval::ALL
        }
    })
}
