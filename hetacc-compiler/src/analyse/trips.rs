//! How often a loop runs: its trip count, as a term.
//!
//! Invariant: a loop is *counted* only if its test comes last, or its header does nothing but test. So
//! all else in it runs at most that often. A negative count stands for none.

use super::body::{Carried, Induction};
use super::evolution::{Evolution, MOST_BITS, bits, unsigned};
use super::inductions::Test;
use super::terms::{Atom, Term, limits};
use crate::captures::{Source, input_name};
use crate::cfg::LoopId;
use crate::ir::{BlockId, Offset, Op, Type, Value, relation};
use hetacc_footprint::{Integer, Operator, Relation};

/// The count of a test that never fails. No nest runs with it.
const NEVER: i128 = 1 << 70;

impl<'a> Evolution<'_, 'a> {
    /// How many iterations start.
    pub(super) fn count(&mut self, id: LoopId, tests: &[Test<'a>]) -> Option<Term> {
        let counts = tests
            .iter()
            .map(|test| self.passes(id, test))
            .collect::<Option<Vec<_>>>();
        let passes = self.least(counts?)?;
        Some(match self.is_rotated[id] {
            true => {
                self.terms
                    .atom(Atom::Binary(Operator::Max, passes, Term::default()))
                    + Term::from(1)
            }
            false => passes,
        })
    }

    /// Whether any of the tests fails in the end.
    pub(super) fn is_bounded(&mut self, id: LoopId, tests: &[Test<'a>]) -> bool {
        tests.iter().any(|test| self.passes(id, test).is_some())
    }

    fn least(&mut self, terms: Vec<Term>) -> Option<Term> {
        terms
            .into_iter()
            .reduce(|one, other| self.terms.atom(Atom::Binary(Operator::Min, one, other)))
    }

    fn passes(&mut self, id: LoopId, test: &Test<'a>) -> Option<Term> {
        let preheader = self.body.cfg.loops[id].preheader;
        let one = Term::from(1);
        match *test {
            Test::Plain { condition, holds } => self.condition_passes(id, condition, holds),
            Test::Flag { first, next, holds } => {
                let conjuncts = self.body.conjuncts(next.0, next.1).into_iter();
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
        if self.body.is_defined_outside(id, condition) {
            let value = self.exact(condition, unsigned(1), self.body.cfg.loops[id].preheader);
            return Some(if holds { value } else { Term::from(1) - value } * NEVER.into());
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
        if *ty == Type::Int(128) {
            return self.wide_passes(id, relation, signed, [left, right]);
        }
        let integer = Integer {
            bits: bits(ty)?,
            signed,
        };
        // This is LLVM's form of `i < 1 << shift`.
        if let (
            Relation::Equal,
            Value::Int(0),
            Some((
                _,
                Op::Binary {
                    opcode,
                    left: variable,
                    right: shift,
                    ..
                },
            )),
        ) = (relation, right, self.body.definition(left))
            && opcode == "lshr"
            && self.body.is_defined_outside(id, shift)
        {
            let [first, step] = self.progression(variable, integer.bits, id)?;
            let shift = self.exact(shift, integer, self.body.cfg.loops[id].preheader);
            let bound = self
                .terms
                .atom(Atom::Binary(Operator::Shl, Term::from(1), shift));
            return (step == Term::from(1)).then(|| bound - self.terms.wrapped(integer, first));
        }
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
        // LLVM spells `size <= left` as `size - 1 < left` where the size is a constant.
        let size = left.clone() + Term::from(i128::from(relation == Relation::Less));
        let is_size =
            relation == Relation::LessOrEqual || size.constant().is_some_and(|size| size > 0);
        let takes_chunks = !signed
            && is_size
            && left_step == Term::default()
            && right_step == Term::default() - size.clone();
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
            (Relation::Less | Relation::LessOrEqual, _) if takes_chunks => {
                let size = self.terms.wrapped(integer, size);
                Some(self.terms.atom(Atom::Binary(Operator::Div, right, size)))
            }
            _ => None,
        }
    }

    /// The same for a comparison of 128 bits, whose operands start as inputs or constants. Beyond 64 bits, the count
    /// need only be too large.
    fn wide_passes(
        &mut self,
        id: LoopId,
        relation: Relation,
        signed: bool,
        operands: [&Value; 2],
    ) -> Option<Term> {
        let [left, right] = operands.map(|value| {
            match self.inductions[id]
                .iter()
                .find(|it| Some(&*it.name) == value.local())
            {
                Some(Induction { first, steps, .. }) => match steps[..] {
                    [
                        Offset {
                            index: Value::Int(index),
                            scale,
                            ..
                        },
                    ] => Some((first.clone(), index * scale)),
                    _ => None,
                },
                None => Some((value.clone(), 0)),
            }
        });
        let (left, rise) = left?;
        let (right, fall) = right?;
        let [from, to] = match (relation, rise, fall) {
            (Relation::Equal, ..) => return None,
            (_, 1, 0) | (_, 0, -1) => [left, right],
            (Relation::NotEqual, -1, 0) | (Relation::NotEqual, 0, 1) => [right, left],
            _ => return None,
        };
        let [from_low, from_high] = self.halves(&from, signed)?;
        let [to_low, to_high] = self.halves(&to, signed)?;
        let high = match relation {
            Relation::NotEqual => self.terms.atom(Atom::Binary(
                Operator::RemEuclid,
                to_high - from_high,
                Term::from(1 << 64),
            )),
            _ => self.terms.atom(Atom::Binary(
                Operator::Max,
                to_high - from_high,
                Term::from(-2),
            )),
        };
        let high = self
            .terms
            .atom(Atom::Binary(Operator::Min, high, Term::from(2)));
        Some(
            high * Term::from(1 << 64) + to_low - from_low
                + Term::from(i128::from(relation == Relation::LessOrEqual)),
        )
    }

    /// The low 64 bits of a 128-bit variable that moves by a constant.
    pub(super) fn low_half(&mut self, value: &Value, block: BlockId) -> Option<Term> {
        let mut loops = self.body.cfg.loops_around(block);
        let (id, induction) = loops.find_map(|id| {
            Some((
                id,
                self.inductions[id]
                    .iter()
                    .find(|it| Some(&*it.name) == value.local())?
                    .clone(),
            ))
        })?;
        let [
            Offset {
                index: Value::Int(index),
                scale,
                ..
            },
        ] = induction.steps[..]
        else {
            return None;
        };
        self.counts[id].as_ref()?;
        let [first, _] = self.halves(&induction.first, false)?;
        Some(first + self.terms.atom(Atom::Counter(id)) * Term::from(index.wrapping_mul(scale)))
    }

    /// The low and the high one.
    fn halves(&mut self, value: &Value, signed: bool) -> Option<[Term; 2]> {
        let inputs = &self.body.captures.inputs;
        let [low, high] = [0, 8].map(|half| match value {
            Value::Int(value) => Some(Term::from(i128::from((value >> (8 * half)) as u64))),
            _ => {
                let whole =
                    (0..inputs.len()).find(|&input| Some(&*input_name(input)) == value.local())?;
                let Source::Bytes(mut place, _) = inputs[whole].source.clone() else {
                    return None;
                };
                *place.last_mut()? += half;
                let input = inputs
                    .iter()
                    .position(|it| it.source == Source::Bytes(place.clone(), 8))?;
                Some(self.term(&Value::Local(input_name(input)), 64, 0))
            }
        });
        let high = match high? {
            // A large unsigned half is a small signed one.
            high if signed => {
                high.clone()
                    - self
                        .terms
                        .atom(Atom::Binary(Operator::Shr, high, Term::from(63)))
                        * Term::from(1 << 64)
            }
            high => high,
        };
        Some([low?, high])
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
        // LLVM may move a pointer's step before the test, as for `&x[1..]`.
        let is_one_step = |it: &Carried<'_>| match self.body.definition(value) {
            Some((_, Op::Address { base, offsets })) => {
                base.local() == Some(it.name)
                    && offsets
                        .iter()
                        .all(|offset| self.body.is_defined_outside(id, &offset.index))
            }
            _ => false,
        };
        let is_next =
            |it: &Carried<'_>| it.next == value && (self.is_rotated[id] || is_one_step(it));
        let advanced = self.body.carried(id).find(is_next).map(|it| it.name);
        let name = advanced.or(value.local())?;
        let induction = self.inductions[id]
            .iter()
            .find(|it| it.name == name)?
            .clone();
        let preheader = self.body.cfg.loops[id].preheader;
        let step = self.sum(&induction.steps, bits, preheader)?.reduced(bits);
        let first = self.term(&induction.first, bits, preheader);
        Some([
            if advanced.is_some() {
                first + step.clone()
            } else {
                first
            },
            step,
        ])
    }
}
