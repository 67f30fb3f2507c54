//! A *chain* is every value that a variable has in a loop. Each is an earlier one combined with something that is
//! not in the chain, or a choice among earlier ones.

use super::body::{Body, Carried};
use crate::fold::{Fold, Operation};
use crate::ir::{BlockId, Op, Site, Type, Value};
use std::collections::{HashMap, HashSet};

/// An instruction that updates a reduction.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Update {
    pub(crate) site: Site,
    pub(crate) operand: Value,
    pub(crate) subtracts: bool,
    /// If it is a `select`, its comparison, and the value of that for which it takes the operand.
    pub(crate) comparison: Option<(Site, bool)>,
}

pub(super) struct Chain<'a> {
    pub(super) fold: Fold,
    /// The `phi` of its outermost loop.
    pub(super) root: Site,
    pub(super) values: HashSet<&'a str>,
    pub(super) updates: Vec<Update>,
    /// Whether it is a `bool` whose value may skip the code of its own updates.
    pub(super) is_flag: bool,
}

/// The chain that starts at a loop's `phi`, or the instruction that spoils it. Any other user must be one
/// that `may_read`.
pub(super) fn chain<'a>(
    body: &Body<'a>,
    root: &Carried<'a>,
    ty: &Type,
    may_read: &dyn Fn(Site) -> bool,
) -> Result<Chain<'a>, Site> {
    // Of the values that come from the root, the chain has those that lead back to it.
    let mut derived = HashSet::from([root.name]);
    let mut pending = vec![root.name];
    while let Some(name) = pending.pop() {
        let results = body
            .users(name)
            .iter()
            .map(|&user| &body.function[user])
            .filter(|it| it.ty.as_ref() == Some(ty));
        pending.extend(
            results
                .filter_map(|it| it.result.as_deref())
                .filter(|result| derived.insert(result)),
        );
    }
    let has = |value: &Value| value.local().is_some_and(|name| derived.contains(name));
    let mut values = HashSet::from([root.name]);
    let mut pending = vec![root.next];
    let mut operations = Vec::new();
    let mut updates = Vec::new();
    let mut has_choices = false;
    while let Some(value) = pending.pop() {
        let (site, op) = body
            .definition(value)
            .filter(|_| has(value))
            .ok_or(root.site)?;
        if !values.insert(value.local().ok_or(site)?) {
            continue;
        }
        let (operation, old, operand, comparison) = match op {
            Op::Phi { incoming, .. } => {
                pending.extend(incoming.iter().map(|(value, _)| value));
                continue;
            }
            Op::Select {
                then, otherwise, ..
            } if has(then) && has(otherwise) => {
                pending.extend([then, otherwise]);
                has_choices = true;
                continue;
            }
            Op::Select {
                condition,
                then,
                otherwise,
                ..
            } => {
                let (old, new) = if has(then) {
                    (then, otherwise)
                } else {
                    (otherwise, then)
                };
                let mut conjuncts = body.conjuncts(condition, has(otherwise)).into_iter();
                let picking = conjuncts.find_map(|(conjunct, holds)| {
                    let (at, comparison) = body.definition(conjunct)?;
                    let operation = Operation::picking(comparison, holds, old, new)?;
                    leads_only_to(body, at, site).then_some((
                        operation,
                        old,
                        new,
                        Some((at, holds)),
                    ))
                });
                picking.ok_or(site)?
            }
            _ => {
                let (operation, operands) = Operation::of(op).ok_or(site)?;
                let operand = operation.operand(operands, has).ok_or(site)?;
                (
                    operation,
                    operands[usize::from(!has(operands[0]))],
                    operand,
                    None,
                )
            }
        };
        pending.push(old);
        operations.push(operation);
        updates.push(Update {
            site,
            operand: operand.clone(),
            subtracts: operation.subtracts,
            comparison,
        });
    }
    let is_own = |&user: &Site| {
        let instruction = &body.function[user];
        let is_condition =
            matches!(&instruction.op, Op::Select { condition, .. } if has(condition));
        instruction
            .result
            .as_deref()
            .is_some_and(|result| values.contains(result))
            && !is_condition
            || updates
                .iter()
                .any(|it| it.comparison.is_some_and(|(at, _)| at == user))
    };
    let strangers = values
        .iter()
        .flat_map(|name| body.users(name))
        .filter(|user| !is_own(user) && !may_read(**user));
    if let Some(&stranger) = strangers.min_by_key(|site| (site.block, site.position)) {
        return Err(stranger);
    }
    updates.sort_by_key(|update| (update.site.block, update.site.position));
    let fold = Fold::of(ty, operations).ok_or(updates.last().map_or(root.site, |it| it.site))?;
    let chain = Chain {
        fold,
        root: root.site,
        values,
        updates,
        is_flag: false,
    };
    // A checked update is made where it stands, so no later choice may drop it.
    if chain.fold.is_wide() && (has_choices || !chain.keeps_each_update(body)) {
        return Err(chain.updates[0].site);
    }
    Ok(chain)
}

/// Whether the result at `site` has no use but on its way to `end`.
fn leads_only_to(body: &Body<'_>, site: Site, end: Site) -> bool {
    let users = body.function[site]
        .result
        .as_deref()
        .map(|name| body.users(name));
    site == end || matches!(users, Some(&[user]) if leads_only_to(body, user, end))
}

impl Chain<'_> {
    /// Has a float that is picked by comparing keep the zero that the serial loop does. False if its updates differ in that.
    pub(super) fn settle_ties(&mut self, body: &Body<'_>) -> bool {
        let is_magnitude = |update: &Update| {
            body.definition(&update.operand)
                .is_some_and(|(site, _)| body.function[site].calls("llvm.fabs."))
        };
        let takes_ties = |update: &Update| {
            let (comparison, holds) = update.comparison?;
            let Op::FloatCompare { predicate, .. } = &body.function[comparison].op else {
                return None;
            };
            Some(predicate.ends_with('e') == holds)
        };
        let Fold::BuiltIn(operation, _) = &mut self.fold else {
            return true;
        };
        // The start may still be `-0.0`, which only a comparison that takes ties replaces.
        if !operation.compares
            || self
                .updates
                .iter()
                .all(|it| is_magnitude(it) && takes_ties(it) == Some(false))
        {
            return true;
        }
        operation.takes_ties = takes_ties(&self.updates[0]);
        self.updates
            .iter()
            .all(|it| takes_ties(it) == operation.takes_ties)
    }

    /// Whether each update and each `phi` takes the latest value, so that no update that runs is lost.
    pub(super) fn keeps_each_update(&self, body: &Body<'_>) -> bool {
        let mut at_ends = HashMap::<BlockId, &str>::new();
        let updates_in = |block| {
            let instructions = body.function.instructions_in(block).map(|(_, it)| it);
            instructions.filter_map(|it| {
                Some((
                    it.result
                        .as_deref()
                        .filter(|name| self.values.contains(name))?,
                    it,
                ))
            })
        };
        for &block in body
            .cfg
            .order
            .iter()
            .filter(|&&block| !body.cfg.is_doomed[block])
        {
            let mut before = body.cfg.predecessors[block]
                .iter()
                .filter_map(|from| at_ends.get(from).copied());
            let mut latest = before
                .next()
                .filter(|first| before.all(|other| other == *first));
            for (name, instruction) in updates_in(block) {
                let takes_it =
                    latest.is_some_and(|latest| instruction.mentions.iter().any(|it| it == latest));
                match instruction.op {
                    Op::Select { .. } => return false,
                    Op::Phi { .. } => {}
                    _ if !takes_it => return false,
                    _ => {}
                }
                latest = Some(name);
            }
            at_ends.extend(latest.map(|latest| (block, latest)));
        }
        body.cfg
            .order
            .iter()
            .flat_map(|&block| updates_in(block))
            .all(|(_, instruction)| match &instruction.op {
                Op::Phi { incoming, .. } => incoming.iter().all(|(value, from)| {
                    value.local().is_none_or(|name| {
                        !self.values.contains(name) || at_ends.get(from) == Some(&name)
                    })
                }),
                _ => true,
            })
    }
}
