//! Joins a loop's test with one that follows it at once, as a `zip` of two iterators leaves them.

use crate::cfg::{Cfg, LoopId};
use crate::ir::{BlockId, Edits, Function, Instruction, Op, Value};
use std::collections::HashSet;

/// `None` if no loop has two such tests.
pub(super) fn join(function: &Function, cfg: &Cfg) -> Option<Function> {
    (0..cfg.loops.len()).find_map(|id| {
        let header = cfg.loops[id].header;
        let test = |block: BlockId| {
            let (condition, holds) = function.condition(block, |to| cfg.contains(id, to))?;
            let [stays, leaves] = [!holds, holds]
                .map(|second| function.blocks[block].successors[usize::from(second)]);
            Some((condition, holds, stays, leaves))
        };
        let (first, first_holds, next, exit) = test(header)?;
        let (second, second_holds, body, other_exit) = test(next)?;
        let agree = |(_, it): (_, &Instruction)| match &it.op {
            Op::Phi { incoming, .. } => {
                let from = |block| {
                    incoming
                        .iter()
                        .find(|(_, from)| *from == block)
                        .map(|(value, _)| value)
                };
                from(header) == from(next)
            }
            _ => true,
        };
        // An item that the first iterator gives by value is loaded before the second is asked.
        let is_item = |load: &Instruction| {
            let is_used = function
                .instructions_in(next)
                .any(|(_, it)| load.result.iter().any(|name| it.mentions.contains(name)));
            matches!(load.op, Op::Load { .. }) && !is_used && cfg.predecessors[body] == [next]
        };
        (exit == other_exit
            && cfg.predecessors[next] == [header]
            && function
                .instructions_in(next)
                .all(|(_, it)| may_run_early(it) || is_item(it))
            && function.instructions_in(exit).all(agree)
            && only_counts(function, cfg, id, second))
        .then_some(())?;
        // An earlier rewrite's names may still be there.
        let size = function.instructions().count();
        let [one, other, both] =
            ["first", "second", "both"].map(|role| format!("%exits.{role}.{next}.{size}"));
        let mut edits = Edits::default();
        let (start, _) = function
            .instructions_in(body)
            .next()
            .filter(|(_, it)| !matches!(it.op, Op::Phi { .. }))?;
        for (site, load) in function.instructions_in(next).filter(|(_, it)| is_item(it)) {
            edits.replace(site, Vec::new());
            edits.insert(start, vec![load.clone()]);
        }
        let [body, exit] = [body, exit].map(|block| &function.blocks[block].label);
        let branch = function.terminator(next);
        edits.replace(function.terminator(header), vec![function.jump(next)]);
        edits.replace(
            branch,
            vec![
                Instruction::written(Some(&one), format!("icmp eq i1 {first}, {first_holds}")),
                Instruction::written(Some(&other), format!("icmp eq i1 {second}, {second_holds}")),
                Instruction::written(
                    Some(&both),
                    format!("select i1 {one}, i1 {other}, i1 false"),
                ),
                Instruction {
                    text: format!("br i1 {both}, label {body}, label {exit}"),
                    ..function[branch].clone()
                },
            ],
        );
        Some(function.edited(edits))
    })
}

/// Whether a condition comes from nothing but the loop's steps. Any other would hide how often the loop runs at most.
fn only_counts(function: &Function, cfg: &Cfg, id: LoopId, condition: &Value) -> bool {
    let definitions = function.definitions();
    let mut pending = Vec::from_iter(condition.local());
    let mut seen = HashSet::new();
    while let Some(name) = pending.pop() {
        let Some(&site) = definitions
            .get(name)
            .filter(|&&site| cfg.contains(id, site.block) && seen.insert(site))
        else {
            continue;
        };
        let instruction = &function[site];
        let is_step = match &instruction.op {
            Op::Phi { .. } => site.block == cfg.loops[id].header,
            Op::Binary { opcode, .. } => {
                ["add", "sub", "xor", "and", "or"].contains(&opcode.as_str())
            }
            Op::Compare { .. } | Op::Cast { .. } | Op::Select { .. } | Op::Address { .. } => true,
            _ => instruction.calls("llvm.umin."),
        };
        if !is_step {
            return false;
        }
        pending.extend(instruction.mentions.iter().map(String::as_str));
    }
    true
}

/// At worst its result is then poison, which the first test keeps from being used.
fn may_run_early(instruction: &Instruction) -> bool {
    match &instruction.op {
        Op::Binary { opcode, .. } => !opcode.ends_with("div") && !opcode.ends_with("rem"),
        Op::Compare { .. }
        | Op::Cast { .. }
        | Op::Select { .. }
        | Op::Address { .. }
        | Op::Branch { .. } => true,
        _ => false,
    }
}
