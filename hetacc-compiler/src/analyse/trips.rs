//! How often a loop runs: its trip count, as a term.
//!
//! Invariant: a loop is *counted* only if its header does nothing but test, so all else in it runs at
//! most that often. A negative count stands for none.

use super::body::relation;
use super::evolution::{Evolution, MOST_BITS, bits, unsigned};
use super::inductions::Test;
use super::terms::{Atom, Term, limits};
use crate::cfg::LoopId;
use crate::ir::{Op, Value};
use hetacc_footprint::{Integer, Operator, Relation};

/// The count of a test that never fails. No nest runs with it.
const NEVER: i128 = 1 << 70;

impl<'a> Evolution<'_, 'a> {
    /// The number of the first iteration at which a test fails.
    pub(super) fn count(&mut self, id: LoopId, tests: &[Test<'a>]) -> Option<Term> {
        let mut header = self
            .body
            .function
            .instructions_in(self.body.cfg.loops[id].header);
        let only_tests = header.all(|(_, instruction)| match &instruction.op {
            Op::Load { .. } | Op::Store { .. } => false,
            Op::Call { callee, .. } => !callee.starts_with("llvm.mem"),
            _ => true,
        });
        let counts = tests
            .iter()
            .map(|test| self.passes(id, test))
            .collect::<Option<Vec<_>>>();
        self.least(counts.filter(|_| only_tests)?)
    }

    fn least(&mut self, terms: Vec<Term>) -> Option<Term> {
        terms
            .into_iter()
            .reduce(|one, other| self.terms.atom(Atom::Binary(Operator::Min, one, other)))
    }

    fn passes(&mut self, id: LoopId, test: &Test<'a>) -> Option<Term> {
        let (preheader, one) = (self.body.cfg.loops[id].preheader, Term::from(1));
        match *test {
            Test::Plain { condition, holds } => self.condition_passes(id, condition, holds),
            Test::Flag { first, next, holds } => {
                let conjuncts = self.body.conjuncts(next, holds).into_iter();
                let counts =
                    conjuncts.map(|(condition, holds)| self.condition_passes(id, condition, holds));
                let counts = counts.collect::<Option<_>>()?;
                let later = Atom::Binary(Operator::Max, self.least(counts)?, Term::default());
                let first = self.exact(first, unsigned(1), preheader);
                let starts = if holds { first } else { one.clone() - first };
                Some(starts * (self.terms.atom(later) + one))
            }
            Test::Remainder { first, size, bits } => {
                let integer = unsigned(Some(bits).filter(|&bits| bits <= MOST_BITS)?);
                let [first, size] =
                    [first, size].map(|value| self.exact(value, integer, preheader));
                Some(self.terms.atom(Atom::Binary(
                    Operator::Div,
                    first + size.clone() - one,
                    size,
                )))
            }
        }
    }

    fn condition_passes(&mut self, id: LoopId, condition: &Value, holds: bool) -> Option<Term> {
        if *condition == Value::Int(-i128::from(holds)) {
            return Some(NEVER.into());
        }
        if let Some(call) = self.body.call_that_fits(condition, holds) {
            return self.increments_that_fit(id, call);
        }
        let (
            _,
            Op::Compare {
                predicate,
                ty,
                left,
                right,
            },
        ) = self.body.definition(condition)?
        else {
            return None;
        };
        let (relation, signed, [left, right]) = relation(predicate, holds, [left, right])?;
        let integer = Integer {
            bits: bits(ty)?,
            signed,
        };
        let [left, left_step] = self.progression(left, integer.bits, id)?;
        let [right, right_step] = self.progression(right, integer.bits, id)?;
        let steps = [left_step.constant(), right_step.constant()];
        if relation == Relation::NotEqual {
            // The first `k` with `k * step = gap` modulo `2^bits`.
            let step = steps[0]? - steps[1]?;
            let quotient = (right - left)
                .reduced(integer.bits)
                .divided(step)
                .filter(|_| step != 0)?;
            let width = integer.bits - step.trailing_zeros();
            return Some(match self.terms.is_invariant(&quotient) {
                true => self.terms.atom(Atom::Binary(
                    Operator::RemEuclid,
                    quotient,
                    Term::from(1 << width),
                )),
                false => self.terms.wrapped(unsigned(width), quotient),
            });
        }
        let takes_chunks =
            !signed && left_step == Term::default() && right_step == Term::default() - left.clone();
        let [left, right] = [left, right].map(|it| self.terms.wrapped(integer, it));
        match (relation, steps) {
            // With a step of 1 it meets the bound before it can wrap.
            (Relation::Less, [Some(1), Some(0)] | [Some(0), Some(-1)]) => Some(right - left),
            (Relation::LessOrEqual, [Some(1), Some(0)] | [Some(0), Some(-1)]) => {
                let (lowest, highest) = limits(integer);
                let reach = match steps[0] {
                    Some(1) => right.clone() - lowest.into(),
                    _ => Term::from(highest) - left.clone(),
                };
                // It never passes a bound that is the last value of its type.
                let is_last = self.terms.atom(Atom::Binary(
                    Operator::Div,
                    reach,
                    (highest - lowest).into(),
                ));
                Some(right - left + Term::from(1) + is_last * NEVER.into())
            }
            (Relation::LessOrEqual, _) if takes_chunks => {
                Some(self.terms.atom(Atom::Binary(Operator::Div, right, left)))
            }
            _ => None,
        }
    }

    /// How often a call such as `llvm.sadd.with.overflow` can add 1 to a variable that rises by 1.
    fn increments_that_fit(&mut self, id: LoopId, call: &Value) -> Option<Term> {
        let (name @ ("sadd" | "uadd"), ty, [variable, Value::Int(1)]) =
            self.body.overflowing(call)?
        else {
            return None;
        };
        let integer = Integer {
            bits: bits(ty)?,
            signed: name == "sadd",
        };
        let [first, step] = self.progression(variable, integer.bits, id)?;
        (step == Term::from(1))
            .then(|| Term::from(limits(integer).1) - self.terms.wrapped(integer, first))
    }

    /// A value in a loop's first iteration, and what each one adds.
    fn progression(&mut self, value: &Value, bits: u32, id: LoopId) -> Option<[Term; 2]> {
        let header = self.body.cfg.loops[id].header;
        let term = self.term(value, bits, header);
        if self.body.is_defined_outside(id, value) {
            return Some([term, Term::default()]);
        }
        let induction = self.inductions[id]
            .iter()
            .find(|it| Some(&*it.name) == value.local())?
            .clone();
        let preheader = self.body.cfg.loops[id].preheader;
        let step = self.sum(&induction.steps, bits, preheader)?.reduced(bits);
        Some([self.term(&induction.first, bits, preheader), step])
    }
}
