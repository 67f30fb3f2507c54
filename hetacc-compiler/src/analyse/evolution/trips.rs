//! How often a loop runs: its trip count, as a term.
//!
//! Invariant: a loop is *counted* only if its test comes last, or its header does nothing but test. So
//! all else in it runs at most that often. A negative count stands for none.

use super::{Evolution, MOST_BITS, bits, unsigned};
use crate::analyse::body::{Carried, Induction};
use crate::analyse::inductions::Test;
use crate::analyse::terms::{Atom, Term, limits};
use crate::captures::{Source, input_name};
use crate::cfg::LoopId;
use crate::ir::{BlockId, Offset, Op, Type, Value, relation};
use hetacc_footprint::{Integer, Operator, Relation};

/// The count of a test that never fails. No nest runs with it.
const NEVER: i128 = 1 << 70;

/// How many iterations start.
pub(super) fn count<'a>(
    evolution: &mut Evolution<'_, 'a>,
    id: LoopId,
    tests: &[Test<'a>],
) -> Option<Term> {
    let counts = tests
        .iter()
        .map(|test| passes(evolution, id, test))
        .collect::<Option<Vec<_>>>();
    let passes = least(evolution, counts?)?;
    Some(match evolution.is_rotated[id] {
        true => {
            evolution
                .terms
                .atom(Atom::Binary(Operator::Max, passes, Term::default()))
                + Term::from(1)
        }
        false => passes,
    })
}

/// Whether any of the tests fails in the end.
pub(super) fn is_bounded<'a>(
    evolution: &mut Evolution<'_, 'a>,
    id: LoopId,
    tests: &[Test<'a>],
) -> bool {
    tests
        .iter()
        .any(|test| passes(evolution, id, test).is_some())
}

fn least<'a>(evolution: &mut Evolution<'_, 'a>, terms: Vec<Term>) -> Option<Term> {
    terms.into_iter().reduce(|one, other| {
        evolution
            .terms
            .atom(Atom::Binary(Operator::Min, one, other))
    })
}

fn passes<'a>(evolution: &mut Evolution<'_, 'a>, id: LoopId, test: &Test<'a>) -> Option<Term> {
    let preheader = evolution.body.cfg.loops[id].preheader;
    let one = Term::from(1);
    match *test {
        Test::Plain { condition, holds } => condition_passes(evolution, id, condition, holds),
        Test::Flag { first, next, holds } => {
            let conjuncts = evolution.body.conjuncts(next.0, next.1).into_iter();
            let counts = conjuncts
                .map(|(condition, holds)| condition_passes(evolution, id, condition, holds));
            let counts = counts.collect::<Option<_>>()?;
            let later = Atom::Binary(Operator::Max, least(evolution, counts)?, Term::default());
            let first = evolution.exact(first, unsigned(1), preheader);
            let starts = if holds { first } else { one.clone() - first };
            Some(starts * (evolution.terms.atom(later) + one))
        }
        Test::Remainder { first, size, bits } => {
            let integer = unsigned(Some(bits).filter(|&bits| bits <= MOST_BITS)?);
            let [first, size] =
                [first, size].map(|value| evolution.exact(value, integer, preheader));
            Some(evolution.terms.atom(Atom::Binary(
                Operator::Div,
                first + size.clone() - one,
                size,
            )))
        }
    }
}

fn condition_passes<'a>(
    evolution: &mut Evolution<'_, 'a>,
    id: LoopId,
    condition: &Value,
    holds: bool,
) -> Option<Term> {
    if *condition == Value::Int(-i128::from(holds)) {
        return Some(NEVER.into());
    }
    if evolution.body.is_defined_outside(id, condition) {
        let preheader = evolution.body.cfg.loops[id].preheader;
        let definition = evolution.body.definition(condition);
        let compared = definition.and_then(|(_, op)| evolution.comparison(op, holds, preheader));
        let value = evolution.exact(condition, unsigned(1), preheader);
        let starts = match compared {
            Some(it)
                if !evolution.terms.is_invariant(&value) && it.relation == Relation::NotEqual =>
            {
                evolution.truth(it.relation, it.right - it.left)
            }
            _ if holds => value,
            _ => Term::from(1) - value,
        };
        return Some(starts * NEVER.into());
    }
    if let Some(call) = evolution.body.call_that_fits(condition, holds) {
        return increments_that_fit(evolution, id, call);
    }
    let (
        _,
        Op::Compare {
            predicate,
            ty,
            left,
            right,
        },
    ) = evolution.body.definition(condition)?
    else {
        return None;
    };
    let (relation, signed, [left, right]) = relation(predicate, holds, [left, right])?;
    if *ty == Type::Int(128) {
        return wide_passes(evolution, id, relation, signed, [left, right]);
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
    ) = (relation, right, evolution.body.definition(left))
        && opcode == "lshr"
        && evolution.body.is_defined_outside(id, shift)
    {
        let [first, step] = progression(evolution, variable, integer.bits, id)?;
        let shift = evolution.exact(shift, integer, evolution.body.cfg.loops[id].preheader);
        let bound = evolution
            .terms
            .atom(Atom::Binary(Operator::Shl, Term::from(1), shift));
        return (step == Term::from(1)).then(|| bound - evolution.terms.wrapped(integer, first));
    }
    let [left, left_step] = progression(evolution, left, integer.bits, id)?;
    let [right, right_step] = progression(evolution, right, integer.bits, id)?;
    let steps = [left_step.constant(), right_step.constant()];
    if relation == Relation::NotEqual {
        // The first `k` with `k * step = gap` modulo `2^bits`.
        let step = steps[0]? - steps[1]?;
        let quotient = (right - left)
            .reduced(integer.bits)
            .divided(step)
            .filter(|_| step != 0)?;
        let width = integer.bits - step.trailing_zeros();
        return Some(match evolution.terms.is_invariant(&quotient) {
            true => evolution.terms.atom(Atom::Binary(
                Operator::RemEuclid,
                quotient,
                Term::from(1 << width),
            )),
            false => evolution.terms.wrapped(unsigned(width), quotient),
        });
    }
    // LLVM spells `size <= left` as `size - 1 < left` where the size is a constant.
    let size = left.clone() + Term::from(i128::from(relation == Relation::Less));
    let is_size = relation == Relation::LessOrEqual || size.constant().is_some_and(|size| size > 0);
    let takes_chunks = !signed
        && is_size
        && left_step == Term::default()
        && right_step == Term::default() - size.clone();
    let [left, right] = [left, right].map(|it| evolution.terms.wrapped(integer, it));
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
            let is_last = evolution.terms.atom(Atom::Binary(
                Operator::Div,
                reach,
                (highest - lowest).into(),
            ));
            Some(right - left + Term::from(1) + is_last * NEVER.into())
        }
        (Relation::Less | Relation::LessOrEqual, _) if takes_chunks => {
            let size = evolution.terms.wrapped(integer, size);
            Some(
                evolution
                    .terms
                    .atom(Atom::Binary(Operator::Div, right, size)),
            )
        }
        _ => None,
    }
}

/// The same for a comparison of 128 bits, whose operands start as inputs or constants. Beyond 64 bits, the count
/// need only be too large.
fn wide_passes<'a>(
    evolution: &mut Evolution<'_, 'a>,
    id: LoopId,
    relation: Relation,
    signed: bool,
    operands: [&Value; 2],
) -> Option<Term> {
    let [left, right] = operands.map(|value| {
        match evolution.inductions[id]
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
    let [from_low, from_high] = halves(evolution, &from, signed)?;
    let [to_low, to_high] = halves(evolution, &to, signed)?;
    let high = match relation {
        Relation::NotEqual => evolution.terms.atom(Atom::Binary(
            Operator::RemEuclid,
            to_high - from_high,
            Term::from(1 << 64),
        )),
        _ => evolution.terms.atom(Atom::Binary(
            Operator::Max,
            to_high - from_high,
            Term::from(-2),
        )),
    };
    let high = evolution
        .terms
        .atom(Atom::Binary(Operator::Min, high, Term::from(2)));
    Some(
        high * Term::from(1 << 64) + to_low - from_low
            + Term::from(i128::from(relation == Relation::LessOrEqual)),
    )
}

/// The low 64 bits of a 128-bit variable that moves by a constant.
pub(super) fn low_half<'a>(
    evolution: &mut Evolution<'_, 'a>,
    value: &Value,
    block: BlockId,
) -> Option<Term> {
    let mut loops = evolution.body.cfg.loops_around(block);
    let (id, induction) = loops.find_map(|id| {
        Some((
            id,
            evolution.inductions[id]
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
    evolution.counts[id].as_ref()?;
    let [first, _] = halves(evolution, &induction.first, false)?;
    Some(first + evolution.terms.atom(Atom::Counter(id)) * Term::from(index.wrapping_mul(scale)))
}

/// The low and the high one.
fn halves<'a>(evolution: &mut Evolution<'_, 'a>, value: &Value, signed: bool) -> Option<[Term; 2]> {
    let inputs = &evolution.body.captures.inputs;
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
            Some(evolution.term(&Value::Local(input_name(input)), 64, 0))
        }
    });
    let high = match high? {
        // A large unsigned half is a small signed one.
        high if signed => {
            high.clone()
                - evolution
                    .terms
                    .atom(Atom::Binary(Operator::Shr, high, Term::from(63)))
                    * Term::from(1 << 64)
        }
        high => high,
    };
    Some([low?, high])
}

/// How often a call such as `llvm.sadd.with.overflow` can add 1 to a variable that rises by 1.
fn increments_that_fit<'a>(
    evolution: &mut Evolution<'_, 'a>,
    id: LoopId,
    call: &Value,
) -> Option<Term> {
    let (name @ ("sadd" | "uadd"), ty, [variable, Value::Int(1)]) =
        evolution.body.overflowing(call)?
    else {
        return None;
    };
    let integer = Integer {
        bits: bits(ty)?,
        signed: name == "sadd",
    };
    let [first, step] = progression(evolution, variable, integer.bits, id)?;
    (step == Term::from(1))
        .then(|| Term::from(limits(integer).1) - evolution.terms.wrapped(integer, first))
}

/// A value in a loop's first iteration, and what each one adds.
fn progression<'a>(
    evolution: &mut Evolution<'_, 'a>,
    value: &Value,
    bits: u32,
    id: LoopId,
) -> Option<[Term; 2]> {
    let header = evolution.body.cfg.loops[id].header;
    let term = evolution.term(value, bits, header);
    if evolution.body.is_defined_outside(id, value) {
        return Some([term, Term::default()]);
    }
    // LLVM may move a step before the test, as for `&x[1..]` or `i + 1..n`.
    let is_one_step = |it: &Carried<'_>| match evolution.body.definition(value) {
        Some((_, Op::Address { base, offsets })) => {
            base.local() == Some(it.name)
                && offsets
                    .iter()
                    .all(|offset| evolution.body.is_defined_outside(id, &offset.index))
        }
        Some((
            _,
            Op::Binary {
                opcode,
                left,
                right: Value::Int(_),
                ..
            },
        )) => opcode == "add" && left.local() == Some(it.name),
        _ => false,
    };
    let is_next =
        |it: &Carried<'_>| it.next == value && (evolution.is_rotated[id] || is_one_step(it));
    let advanced = evolution.body.carried(id).find(is_next).map(|it| it.name);
    let name = advanced.or(value.local())?;
    let induction = evolution.inductions[id]
        .iter()
        .find(|it| it.name == name)?
        .clone();
    let preheader = evolution.body.cfg.loops[id].preheader;
    let step = evolution
        .sum(&induction.steps, bits, preheader)?
        .reduced(bits);
    let first = evolution.term(&induction.first, bits, preheader);
    Some([
        if advanced.is_some() {
            first + step.clone()
        } else {
            first
        },
        step,
    ])
}
