//! Linear expressions over numbered variables. An operation that overflows gives `None`.

use crate::interval::Interval;

/// A position in a list of bounds.
pub(crate) type Variable = usize;

/// `constant + sum(coefficient * variable)`
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Form {
    /// Sorted by variable, with no coefficient of zero.
    pub(crate) terms: Vec<(Variable, i128)>,
    pub(crate) constant: i128,
}

/// Says that `form` lies in `range`.
#[derive(Clone, Debug)]
pub(crate) struct Constraint {
    pub(crate) form: Form,
    pub(crate) range: Interval,
}

impl Form {
    pub(crate) fn constant(constant: i128) -> Self {
        Self {
            terms: Vec::new(),
            constant,
        }
    }

    pub(crate) fn variable(variable: Variable) -> Self {
        Self {
            terms: vec![(variable, 1)],
            constant: 0,
        }
    }

    pub(crate) fn within(self, range: Interval) -> Constraint {
        Constraint { form: self, range }
    }

    pub(crate) fn coefficient(&self, variable: Variable) -> i128 {
        let term = self.terms.iter().find(|term| term.0 == variable);
        term.map_or(0, |term| term.1)
    }

    pub(crate) fn scaled(mut self, factor: i128) -> Option<Self> {
        match factor {
            0 => return Some(Self::default()),
            1 => return Some(self),
            _ => {}
        }
        for (_, coefficient) in &mut self.terms {
            *coefficient = coefficient.checked_mul(factor)?;
        }
        self.constant = self.constant.checked_mul(factor)?;
        Some(self)
    }

    /// The quotient by a positive `divisor`, rounded down, if that goes into each coefficient.
    pub(crate) fn divided(&self, divisor: i128) -> Option<Self> {
        let quotient = |&(variable, coefficient): &(Variable, i128)| {
            (coefficient % divisor == 0).then(|| (variable, coefficient / divisor))
        };
        Some(Self {
            terms: self.terms.iter().map(quotient).collect::<Option<_>>()?,
            constant: self.constant.div_euclid(divisor),
        })
    }

    /// `self + factor * other`
    pub(crate) fn plus(mut self, factor: i128, other: &Self) -> Option<Self> {
        for &(variable, coefficient) in &other.terms {
            self.add_term(variable, coefficient.checked_mul(factor)?)?;
        }
        self.constant = self
            .constant
            .checked_add(other.constant.checked_mul(factor)?)?;
        Some(self)
    }

    pub(crate) fn add_term(&mut self, variable: Variable, coefficient: i128) -> Option<()> {
        match self.terms.binary_search_by_key(&variable, |term| term.0) {
            Ok(at) => match self.terms[at].1.checked_add(coefficient)? {
                0 => _ = self.terms.remove(at),
                sum => self.terms[at].1 = sum,
            },
            Err(_) if coefficient == 0 => {}
            Err(at) => self.terms.insert(at, (variable, coefficient)),
        }
        Some(())
    }

    /// Removes a variable's term, and returns its coefficient.
    pub(crate) fn take(&mut self, variable: Variable) -> i128 {
        let at = self.terms.iter().position(|term| term.0 == variable);
        at.map_or(0, |at| self.terms.remove(at).1)
    }

    pub(crate) fn substituted(mut self, variable: Variable, value: &Self) -> Option<Self> {
        let coefficient = self.take(variable);
        self.plus(coefficient, value)
    }

    /// The values that it takes when each variable ranges freely over its bounds.
    pub(crate) fn range(&self, bounds: &[Interval]) -> Interval {
        let terms = self.terms.iter();
        terms.fold(
            Interval::point(self.constant),
            |sum, &(variable, coefficient)| sum.plus(bounds[variable].scaled(coefficient)),
        )
    }

    pub(crate) fn at(&self, point: &[i128]) -> Option<i128> {
        self.terms
            .iter()
            .try_fold(self.constant, |sum, &(variable, coefficient)| {
                sum.checked_add(point[variable].checked_mul(coefficient)?)
            })
    }
}

/// A common divisor: the greatest, unless that is too large for an `i128`.
pub(crate) fn gcd(a: i128, b: i128) -> i128 {
    let mut a = a.unsigned_abs();
    let mut b = b.unsigned_abs();
    while b > 1 {
        (a, b) = (b, a % b);
    }
    if b == 1 {
        1
    } else {
        i128::try_from(a).unwrap_or(1)
    }
}
