//! Recognises reductions and scans: variables that a loop only updates, with one associative operator.
//!
//! A *chain* is every value that the variable has in the loop. Each is an earlier one combined with
//! something that is not in the chain, or a choice among earlier ones.
//!
//! Invariant: nothing else uses a value of a reduction's chain, so an iteration can start from the identity.

use super::body::{Body, Carried};
use super::flags;
use crate::captures::{Place, RESULT, Source};
use crate::directive::{Directive, names};
use crate::fold::{Fold, Operation, Operator};
use crate::ir::{BlockId, Op, Site, Type, Value};
use crate::refusal::{Cause, Located};
use std::collections::{HashMap, HashSet};

/// A captured variable whose updates may be made in any grouping.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reduction {
    pub(crate) name: String,
    pub(crate) place: Place,
    /// The runtime's `DataType` of it.
    pub(crate) data_type: String,
    pub(crate) fold: Fold,
    /// The number of its elements, if it is an array.
    pub(crate) count: Option<u64>,
    /// For a scan, the input that it starts from.
    pub(crate) scanned: Option<usize>,
    pub(crate) updates: Vec<Update>,
}

/// An instruction that updates a [`Reduction`].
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

/// One for each captured variable that the function writes.
pub(super) fn chains<'a>(
    body: &Body<'a>,
    directive: &Directive,
) -> Result<Vec<(Reduction, Chain<'a>)>, Located> {
    let mut chains = Vec::new();
    for (site, instruction) in body.instructions() {
        let Some((callee, [(ty, last)])) = instruction.call() else {
            continue;
        };
        let Some(Ok(number)) = callee.strip_prefix(RESULT).map(str::parse::<usize>) else {
            continue;
        };
        let input = &body.captures.inputs[number];
        let is_scan = names(&directive.scanned, &input.name);
        let is_named = names(&directive.reduced, &input.name);
        let spoiled = |at: Site| {
            directive
                .cause_of_carrying(&input.name)
                .at(&body.function[at])
        };
        let starts_there = |carried: &Carried<'_>| {
            let first = match body.definition(carried.first) {
                Some((
                    _,
                    Op::Cast {
                        to: Type::Int(1),
                        value,
                        ..
                    }
                    | Op::Compare { left: value, .. },
                )) => value,
                _ => carried.first,
            };
            first.local() == Some(&crate::captures::input_name(number))
        };
        let mut outermost = body.cfg.children(None).flat_map(|id| body.carried(id));
        let root = outermost
            .find(|it| Some(it.name) == last.local() && starts_there(it))
            .ok_or_else(|| spoiled(site))?;
        let chain = match chain(body, &root, ty, &|user| is_scan || user == site) {
            Err(at) if *ty == Type::Int(1) => flags::chain(body, &root).ok_or(at),
            other => other,
        };
        let mut chain = chain.map_err(spoiled)?;
        if !is_named && !chain.settle_ties(body) {
            return Err(
                Cause::Ordered(input.name.clone(), chain.fold.symbol().to_owned())
                    .at(&body.function[chain.updates[0].site]),
            );
        }
        let is_sum = matches!(
            chain.fold,
            Fold::BuiltIn(
                Operation {
                    operator: Operator::Sum,
                    ..
                },
                _
            )
        );
        if is_scan && !is_sum {
            return Err(spoiled(chain.root));
        } else if chain.fold.rounds() && !is_named && !is_scan {
            return Err(
                Cause::Ordered(input.name.clone(), chain.fold.symbol().to_owned())
                    .at(&body.function[chain.updates[0].site]),
            );
        }
        let Source::Bytes(place, _) = &input.source else {
            unreachable!("a variable is at a place")
        };
        let reduction = Reduction {
            name: input.name.clone(),
            place: place.clone(),
            data_type: input.data_type.clone(),
            // A scan's own additions check themselves, from the serial loop's values.
            fold: if is_scan {
                Fold::BuiltIn(Operation::plain(Operator::Sum), ty.clone())
            } else {
                chain.fold.clone()
            },
            count: None,
            scanned: is_scan.then_some(number),
            updates: chain.updates.clone(),
        };
        chains.push((reduction, chain));
    }
    Ok(chains)
}

/// One for each variable that has its updates in memory.
pub(super) fn in_memory(body: &Body<'_>) -> Result<Vec<Reduction>, Located> {
    let found = &body.captures.updates;
    let reduction = |(number, variable): (usize, &crate::captures::Variable)| {
        let folds = Vec::from_iter(
            found
                .all
                .iter()
                .filter(|it| it.variable == Some(number))
                .map(|it| &it.fold),
        );
        let operation = |fold: &&Fold| match fold {
            Fold::BuiltIn(operation, _) if fold.bytes() == folds[0].bytes() => Some(*operation),
            _ => None,
        };
        let fold = match folds[0] {
            Fold::BuiltIn(_, ty) => folds
                .iter()
                .map(operation)
                .collect::<Option<Vec<_>>>()
                .and_then(|all| Fold::of(ty, all)),
            custom => Some(custom.clone()).filter(|_| folds.iter().all(|it| *it == custom)),
        };
        let fold = fold.ok_or_else(|| Cause::Misused(variable.name.clone()))?;
        let updates = body
            .updates()
            .filter(|(_, update, _)| update.variable == Some(number));
        let updates = updates.map(|(site, update, operand)| Update {
            site,
            operand: operand.clone(),
            subtracts: matches!(
                update.fold,
                Fold::BuiltIn(
                    Operation {
                        subtracts: true,
                        ..
                    },
                    _
                )
            ),
            comparison: None,
        });
        Ok(Reduction {
            name: variable.name.clone(),
            place: variable.place.clone(),
            data_type: variable.data_type.clone(),
            count: Some(variable.bytes / fold.bytes()).filter(|&count| count > 1),
            fold,
            scanned: None,
            updates: updates.collect(),
        })
    };
    found.variables.iter().enumerate().map(reduction).collect()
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
    fn settle_ties(&mut self, body: &Body<'_>) -> bool {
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
