//! What a branch's condition says about terms.
//!
//! A guard needs what *follows from* the condition, and may leave something out. A check needs what
//! *is enough for* it, and may ask for too much.

use super::body::{Body, relation};
use super::evolution::{Evolution, bits, limits};
use super::terms::Term;
use crate::ir::{BlockId, Op, Type, Value};
use hetacc_footprint::{Integer, Relation};

/// `left` is in that relation to `right`.
pub(super) struct Comparison {
    pub(super) left: Term,
    pub(super) relation: Relation,
    pub(super) right: Term,
}

/// What follows when the condition of `block` has the value `holds`.
pub(super) fn consequences<'a>(
    body: &Body<'a>,
    evolution: &mut Evolution<'_, 'a>,
    block: BlockId,
    condition: &'a Value,
    holds: bool,
) -> Vec<Comparison> {
    let conjuncts = body.conjuncts(condition, holds).into_iter();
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
    for (value, holds) in body.conjuncts(condition, holds) {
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
            let (result, integer) = evolution.unbounded_result(aggregate, block)?;
            let (lowest, highest) = limits(integer);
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
