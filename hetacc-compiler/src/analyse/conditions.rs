//! What a branch's condition says about terms.
//!
//! A guard needs what *follows from* the condition, and may leave something out. A check needs what
//! *is enough for* it, and may ask for too much.

use super::body::Body;
use super::evolution::{Comparison, Evolution, unsigned};
use super::terms::{Atom, Term, limits};
use crate::ir::{BlockId, Op, Value};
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
    compared.or_else(|| flag(evolution, block, value, holds))
}

/// A `bool` among the inputs is tested with no comparison.
fn flag(
    evolution: &mut Evolution<'_, '_>,
    block: BlockId,
    value: &Value,
    holds: bool,
) -> Option<Comparison> {
    let left = evolution.exact(value, unsigned(1), block);
    let right = Term::from(i128::from(holds));
    evolution.terms.is_invariant(&left).then_some(Comparison {
        left,
        relation: Relation::Equal,
        right,
    })
}

/// A term that is negative if a flag has the value without which the check at the end of `block` cannot fail, as `verbose` in `verbose && x[i] < 0`.
pub(super) fn margin_of_a_flag<'a>(
    body: &Body<'a>,
    evolution: &mut Evolution<'_, 'a>,
    block: BlockId,
) -> Option<Term> {
    let cfg = &body.cfg;
    let around = std::iter::successors(cfg.dominator(block), |&it| cfg.dominator(it));
    let leads_here = |to: BlockId| cfg.predecessors[to].len() == 1 && cfg.dominates(to, block);
    let guards = around.filter_map(|outer| body.condition(outer, leads_here));
    let needed = body
        .condition(block, |to| cfg.is_doomed[to])
        .into_iter()
        .chain(guards);
    let mut parts = needed.flat_map(|(condition, holds)| body.conjuncts(condition, holds));
    parts.find_map(|(value, holds)| {
        let is_compared = matches!(body.definition(value), Some((_, Op::Compare { .. })));
        let Comparison { left, .. } =
            flag(evolution, block, value, holds).filter(|_| !is_compared)?;
        Some(if holds {
            Term::default() - left
        } else {
            left - Term::from(1)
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
