//! What a branch's condition says about terms.
//!
//! A guard needs what *follows from* the condition, and may leave something out. A check needs what
//! *is enough for* it, and may ask for too much.

use super::body::Body;
use super::evolution::{Comparison, Evolution, unsigned};
use super::terms::{Atom, Term, limits};
use crate::ir::{BlockId, Value};
use hetacc_footprint::{Operator, Relation};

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

fn comparison<'a>(
    body: &Body<'a>,
    evolution: &mut Evolution<'_, 'a>,
    block: BlockId,
    value: &'a Value,
    holds: bool,
) -> Option<Comparison> {
    let compared = body
        .definition(value)
        .and_then(|(_, op)| evolution.comparison(op, holds, block));
    // A `bool` among the inputs is tested with no comparison.
    compared.or_else(|| {
        let left = evolution.exact(value, unsigned(1), block);
        let right = Term::from(i128::from(holds));
        evolution.terms.is_invariant(&left).then_some(Comparison {
            left,
            relation: Relation::Equal,
            right,
        })
    })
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
        if let Some(call) = body.call_that_fits(value, holds) {
            let (result, integer) = evolution.unbounded_result(call, block)?;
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
            Relation::NotEqual if right.constant().is_none() => {
                let distance =
                    Atom::Binary(Operator::Max, right.clone() - left.clone(), left - right);
                margins.push(evolution.terms.atom(distance) - one);
            }
            // Any other constant is mostly the largest of its type.
            Relation::NotEqual | Relation::Less => margins.push(right - left - one),
            Relation::LessOrEqual => margins.push(right - left),
            Relation::Equal => margins.extend([left.clone() - right.clone(), right - left]),
        }
    }
    Some(margins)
}
