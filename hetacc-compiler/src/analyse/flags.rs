//! Recognises a `bool` that a loop can only set, or only clear, as `found = found || e` does.
//!
//! Its value may skip code, so it is no plain chain. It is a reduction all the same if one of its values
//! stays once it is reached, which constant propagation shows, and if nothing else depends on it.
//!
//! An iteration that starts from the identity may then run code that the serial loop skips. That is
//! *speculation*, and only a panic could show it.

use super::body::{Body, Carried};
use super::chains::Chain;
use super::effects::{Effects, Object};
use super::slices::Slicer;
use crate::captures::RESULT;
use crate::fold::{Fold, Operation, Operator};
use crate::ir::{BlockId, Op, Site, Type, Value};
use std::collections::{HashMap, HashSet};

pub(super) fn chain<'a>(body: &Body<'a>, root: &Carried<'a>) -> Option<Chain<'a>> {
    let operator = [(false, Operator::And), (true, Operator::Or)]
        .into_iter()
        .find(|&(value, _)| stays(body, root, value))?
        .1;
    let mut values = HashSet::from([root.name]);
    for carried in (0..body.cfg.loops.len()).flat_map(|id| body.carried(id)) {
        if carried
            .first
            .local()
            .is_some_and(|first| values.contains(first))
        {
            values.insert(carried.name);
        }
    }
    let fold = Fold::BuiltIn(Operation::plain(operator), Type::Int(1));
    Some(Chain {
        fold,
        root: root.site,
        values,
        updates: Vec::new(),
        is_flag: true,
    })
}

/// Whether an iteration that starts with this value ends with it.
fn stays(body: &Body<'_>, root: &Carried<'_>, value: bool) -> bool {
    // A name that is not here has no value yet, and one with `None` may have either.
    let mut known = HashMap::from([(root.name, Some(value))]);
    let mut edges = HashSet::<(BlockId, BlockId)>::new();
    let value_in = |known: &HashMap<&str, Option<bool>>, value: &Value| match value {
        Value::Int(bits) => Some(Some(*bits != 0)),
        _ => match body.definition(value) {
            Some((site, _)) if body.cfg.loop_of[site.block].is_some() => {
                known.get(value.local()?).copied()
            }
            _ => Some(None),
        },
    };
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in &body.cfg.order {
            let is_reached = block == root.site.block
                || body.cfg.predecessors[block]
                    .iter()
                    .any(|&from| edges.contains(&(from, block)));
            for (_, instruction) in body
                .function
                .instructions_in(block)
                .filter(|&(site, _)| is_reached && site != root.site)
            {
                let known_value = |value| value_in(&known, value);
                let result = match &instruction.op {
                    Op::Branch { .. } | Op::Jump => {
                        let taken = if let Op::Branch { condition } = &instruction.op {
                            known_value(condition).flatten()
                        } else {
                            None
                        };
                        let successors = body.function.blocks[block].successors.iter().enumerate();
                        for (_, &to) in successors
                            .filter(|(arm, _)| taken.is_none_or(|holds| holds == (*arm == 0)))
                        {
                            has_changed |= edges.insert((block, to));
                        }
                        continue;
                    }
                    _ if instruction.ty != Some(Type::Int(1)) => continue,
                    Op::Phi { incoming, .. } if block != root.site.block => meet(
                        incoming
                            .iter()
                            .filter(|(_, from)| edges.contains(&(*from, block)))
                            .filter_map(|(value, _)| known_value(value)),
                    ),
                    Op::Select {
                        condition,
                        then,
                        otherwise,
                        ..
                    } => match known_value(condition).flatten() {
                        Some(holds) => known_value(if holds { then } else { otherwise }),
                        None => meet([then, otherwise].into_iter().filter_map(known_value)),
                    },
                    Op::Binary {
                        opcode,
                        left,
                        right,
                        ..
                    } => Some(
                        match (
                            opcode.as_str(),
                            known_value(left).flatten(),
                            known_value(right).flatten(),
                        ) {
                            ("and", Some(false), _) | ("and", _, Some(false)) => Some(false),
                            ("or", Some(true), _) | ("or", _, Some(true)) => Some(true),
                            ("and" | "or", Some(same), Some(_)) => Some(same),
                            ("xor", Some(left), Some(right)) => Some(left != right),
                            _ => None,
                        },
                    ),
                    _ => Some(None),
                };
                if let Some(name) = instruction.result.as_deref()
                    && let Some(result) = meet(known.get(name).copied().into_iter().chain(result))
                {
                    has_changed |= known.insert(name, result) != Some(result);
                }
            }
        }
    }
    value_in(&known, root.next) == Some(Some(value))
}

fn meet(values: impl Iterator<Item = Option<bool>>) -> Option<Option<bool>> {
    values.reduce(|one, other| one.filter(|_| one == other))
}

/// The checks and the calls that the flag may skip. The error is an effect that depends on it.
pub(super) fn guarded(
    body: &Body<'_>,
    effects: &Effects<'_>,
    slicer: &Slicer<'_, '_>,
    flag: &Chain<'_>,
) -> Result<Vec<Site>, Site> {
    let depends = |site: &Site| slicer.slice([*site]).contains(&flag.root);
    let name = body.function[flag.root].result.as_ref();
    let writes = effects
        .touches
        .iter()
        .filter(|it| it.writes && matches!(it.object, Object::Array(_) | Object::Total));
    let others = body
        .instructions()
        .filter(|(_, it)| it.calls(RESULT) && it.mentions.last() != name);
    if let Some(effect) = writes
        .map(|touch| touch.site)
        .chain(others.map(|(site, _)| site))
        .find(depends)
    {
        return Err(effect);
    }
    let checks = body.checks().map(|block| body.function.terminator(block));
    Ok(checks
        .chain(effects.fallible.iter().copied())
        .filter(depends)
        .collect())
}
