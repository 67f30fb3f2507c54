//! Removes the tests of whether a pointer into an array is null, which the `Option` of an iterator's item leaves.

use crate::ir::{Edits, Function, Instruction, Op, Site, Value};
use std::collections::{HashMap, HashSet};

/// `None` if there is none.
pub(super) fn fold(function: &Function) -> Option<Function> {
    let definitions = function.definitions();
    let mut edits = Edits::default();
    for (site, test) in function.instructions() {
        if let Op::Compare {
            predicate,
            left,
            right: Value::Null,
            ..
        } = &test.op
            && ["eq", "ne"].contains(&predicate.as_str())
            && is_never_null(function, &definitions, left)
        {
            let text = format!("icmp {predicate} i1 true, false");
            edits.replace(
                site,
                vec![Instruction {
                    text,
                    ..test.clone()
                }],
            );
        }
    }
    (!edits.replacements.is_empty()).then(|| function.edited(edits))
}

/// Removes a way into a block on which a pointer would be null that the block assumes not to be, as after `unwrap_unchecked`.
pub(super) fn prune(function: &Function) -> Option<Function> {
    let definitions = function.definitions();
    let defined = |value: &Value| definitions.get(value.local()?).copied();
    function.instructions().find_map(|(site, instruction)| {
        let ("llvm.assume", [(_, condition)]) = instruction.call()? else {
            return None;
        };
        let Op::Compare {
            predicate,
            left,
            right: Value::Null,
            ..
        } = &function[defined(condition)?].op
        else {
            return None;
        };
        let phi = defined(left).filter(|phi| phi.block == site.block && predicate == "ne")?;
        let Op::Phi { incoming, .. } = &function[phi].op else {
            return None;
        };
        // A call before the assumption might not return.
        let mut earlier = function.instructions_in(site.block).take(site.position);
        earlier.all(|(_, it)| it.call().is_none()).then_some(())?;
        let &(_, from) = incoming.iter().find(|(value, from)| {
            *value == Value::Null && function.blocks[*from].successors.len() == 1
        })?;
        let mut edits = Edits::default();
        edits.replace(
            function.terminator(from),
            vec![Instruction::written(None, "unreachable".to_owned())],
        );
        Some(function.edited(edits))
    })
}

fn is_never_null(function: &Function, definitions: &HashMap<&str, Site>, pointer: &Value) -> bool {
    let mut pending = vec![pointer];
    let mut seen = HashSet::new();
    while let Some(pointer) = pending.pop() {
        let Some(name) = pointer.local() else {
            return false;
        };
        let definition = definitions.get(name).map(|&site| &function[site]);
        match definition.map(|instruction| (&instruction.op, &instruction.text)) {
            _ if !seen.insert(name) => {}
            Some((Op::Address { base, .. }, text))
                if text.starts_with("getelementptr inbounds") =>
            {
                pending.push(base)
            }
            Some((Op::Phi { incoming, .. }, _)) => {
                pending.extend(incoming.iter().map(|(value, _)| value))
            }
            Some((
                Op::Select {
                    then, otherwise, ..
                },
                _,
            )) => pending.extend([then, otherwise]),
            None if function
                .parameters
                .iter()
                .any(|it| it.name == name && it.declaration.contains("nonnull")) => {}
            _ => return false,
        }
    }
    true
}
