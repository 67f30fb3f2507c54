//! What a branch's condition says about terms.
//!
//! A guard needs what *follows from* the condition, and may leave something out. A check needs what
//! *is enough for* it, and may ask for too much.

use super::body::Body;
use super::evolution::{Evolution, bits, relation};
use super::terms::Term;
use crate::ir::{BlockId, Op, Type, Value};
use hetacc_footprint::{Integer, Relation};

/// `left` is in that relation to `right`.
pub(super) struct Comparison {
    pub(super) left: Term,
    pub(super) relation: Relation,
    pub(super) right: Term,
}

/// The conditions that all have these values exactly when `condition` has the value `holds`.
fn conjuncts<'a>(body: &Body<'a>, condition: &'a Value, holds: bool) -> Vec<(&'a Value, bool)> {
    let (mut pending, mut found) = (vec![(condition, holds)], Vec::new());
    while let Some((value, holds)) = pending.pop() {
        match (body.definition(value).map(|(_, op)| op), holds) {
            (
                Some(Op::Binary {
                    opcode,
                    left,
                    right: Value::Int(-1),
                    ..
                }),
                _,
            ) if opcode == "xor" => {
                pending.push((left, !holds));
            }
            (
                Some(Op::Binary {
                    opcode,
                    left,
                    right,
                    ..
                }),
                _,
            ) if opcode == if holds { "and" } else { "or" } => {
                pending.extend([(left, holds), (right, holds)]);
            }
            (
                Some(Op::Select {
                    condition,
                    then: other,
                    otherwise: Value::Int(0),
                    ..
                }),
                true,
            )
            | (
                Some(Op::Select {
                    condition,
                    then: Value::Int(-1),
                    otherwise: other,
                    ..
                }),
                false,
            ) => {
                pending.extend([(condition, holds), (other, holds)]);
            }
            _ => found.push((value, holds)),
        }
    }
    found
}

/// What follows when the condition of `block` has the value `holds`.
pub(super) fn consequences<'a>(
    body: &Body<'a>,
    evolution: &mut Evolution<'_, 'a>,
    block: BlockId,
    condition: &'a Value,
    holds: bool,
) -> Vec<Comparison> {
    let conjuncts = conjuncts(body, condition, holds).into_iter();
    conjuncts
        .filter_map(|(value, holds)| comparison(body, evolution, block, value, holds))
        .collect()
}

/// Terms that make the condition have the value `holds` if none is negative.
pub(super) fn margins<'a>(
    body: &Body<'a>,
    evolution: &mut Evolution<'_, 'a>,
    block: BlockId,
    condition: &'a Value,
    holds: bool,
) -> Option<Vec<Term>> {
    let mut margins = Vec::new();
    for (value, holds) in conjuncts(body, condition, holds) {
        if let (
            Some((
                _,
                Op::Extract {
                    aggregate,
                    index: 1,
                },
            )),
            false,
        ) = (body.definition(value), holds)
        {
            let (result, Integer { bits, signed }) =
                evolution.unbounded_result(aggregate, block)?;
            let lowest = -i128::from(signed) << (bits - 1);
            let highest = lowest + (1 << bits) - 1;
            margins.extend([result.clone() - lowest.into(), Term::from(highest) - result]);
            continue;
        }
        let Comparison {
            left,
            relation,
            right,
        } = comparison(body, evolution, block, value, holds)?;
        let one = Term::from(1);
        match relation {
            Relation::NotEqual if right == Term::default() => margins.push(left - one),
            // Any other constant is mostly the largest of its type.
            Relation::NotEqual | Relation::Less => margins.push(right - left - one),
            Relation::LessOrEqual => margins.push(right - left),
            Relation::Equal => margins.extend([left.clone() - right.clone(), right - left]),
        }
    }
    Some(margins)
}

/// A pointer's term is only an offset, so pointers say nothing.
fn comparison(
    body: &Body<'_>,
    evolution: &mut Evolution<'_, '_>,
    block: BlockId,
    value: &Value,
    holds: bool,
) -> Option<Comparison> {
    let (
        _,
        Op::Compare {
            predicate,
            ty: ty @ Type::Int(_),
            left,
            right,
        },
    ) = body.definition(value)?
    else {
        return None;
    };
    let (relation, signed, operands) = relation(predicate, holds, [left, right])?;
    let integer = Integer {
        bits: bits(ty)?,
        signed,
    };
    let [left, right] = operands.map(|operand| evolution.exact(operand, integer, block));
    Some(Comparison {
        left,
        relation,
        right,
    })
}
