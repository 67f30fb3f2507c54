//! A quick test of one linear equation whose variables have bounds and nothing else.
//!
//! It settles most pairs of accesses for a small part of the solver's cost.

use std::cmp::Reverse;

use crate::form::gcd;
use crate::interval::Interval;

/// How many values it tries in all before it leaves the question to the solver.
const TRIES: u32 = 32;

/// A sum of terms that should come to some total.
#[derive(Default)]
pub(crate) struct Equation {
    /// Distinct positive coefficients, largest first, each with the bounds of its variable.
    terms: Vec<(i128, Interval)>,
}

impl Equation {
    pub(crate) fn clear(&mut self) {
        self.terms.clear();
    }

    pub(crate) fn add(&mut self, coefficient: i128, bounds: Interval) {
        let (coefficient, bounds) = match coefficient {
            0 => return,
            1.. => (coefficient, bounds),
            i128::MIN => (1, Interval::ALL),
            _ => (-coefficient, bounds.negated()),
        };
        match self
            .terms
            .binary_search_by_key(&Reverse(coefficient), |term| Reverse(term.0))
        {
            Ok(at) => self.terms[at].1 = self.terms[at].1.plus(bounds),
            Err(at) => self.terms.insert(at, (coefficient, bounds)),
        }
    }

    /// False only if the terms never add up to `total`.
    pub(crate) fn may_reach(&self, total: i128) -> bool {
        let varying = self
            .terms
            .iter()
            .filter(|term| term.1 != Interval::point(0));
        let divisor = varying.rev().fold(0, |all, term| gcd(term.0, all));
        (divisor <= 1 || total % divisor == 0) && may_reach(&self.terms, total, &mut { TRIES })
    }
}

/// The smaller terms usually leave the largest one a single value, or none.
fn may_reach(terms: &[(i128, Interval)], total: i128, tries: &mut u32) -> bool {
    let Some((&(coefficient, bounds), rest)) = terms.split_first() else {
        return total == 0;
    };
    let room = rest.iter().fold(Interval::point(total), |room, term| {
        room.minus(term.1.scaled(term.0))
    });
    let Some((low, high)) = room.unscaled(coefficient).intersect(bounds).ends() else {
        return true;
    };
    (low..=high).any(|value| {
        let left = value
            .checked_mul(coefficient)
            .and_then(|part| total.checked_sub(part));
        *tries = tries.saturating_sub(1);
        *tries == 0 || left.is_none_or(|left| may_reach(rest, left, tries))
    })
}
