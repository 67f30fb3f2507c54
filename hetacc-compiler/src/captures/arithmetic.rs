//! Finds the arithmetic by which a store updates its own place, while that still has the form that rustc gave it.
//!
//! LLVM has many forms for an overflow check, and merges checks with other branches. So one that belongs to
//! such an update becomes a call of [`CHECKED`], which LLVM leaves alone.

use crate::cfg::Cfg;
use crate::fold::{CHECKED, Operation};
use crate::ir::{BlockId, Edits, Function, Instruction, Op, Site, Type, Value};
use nvptx_builder::ptx::demangle;
use std::collections::HashMap;

/// An update has no more operations.
const MOST_STEPS: usize = 16;

pub(super) struct Arithmetic<'a> {
    pub(super) function: &'a Function,
    pub(super) cfg: &'a Cfg,
    definitions: HashMap<&'a str, Site>,
    checks: Vec<Check<'a>>,
}

/// A branch to the panic of an overflow.
#[derive(Clone, Copy)]
pub(super) struct Check<'a> {
    pub(super) block: BlockId,
    /// Where it goes on.
    pub(super) next: BlockId,
    condition: &'a Value,
    /// `add`, `sub` or `mul`.
    verb: &'static str,
    panic: &'a Instruction,
}

/// One operation of an update.
pub(super) struct Step<'a> {
    pub(super) operation: Operation,
    pub(super) operand: &'a Value,
    /// The instruction that gives its result, and the value that it updates.
    result: Site,
    old: &'a Value,
    pub(super) check: Option<Check<'a>>,
}

impl Check<'_> {
    /// The function that panics and its place, as arguments.
    pub(super) fn arguments(self) -> String {
        let (callee, arguments) = self.panic.call().expect("a panic is a call");
        format!("ptr @\"{callee}\", ptr {}", arguments[0].1)
    }
}

impl<'a> Arithmetic<'a> {
    pub(super) fn of(function: &'a Function, cfg: &'a Cfg) -> Self {
        let check = |&block: &BlockId| {
            let (condition, true) = function.condition(block, |to| cfg.is_doomed[to])? else {
                return None;
            };
            let successors = &function.blocks[block].successors;
            let panic = &function.blocks[successors[0]].instructions[0];
            let (callee, [_]) = panic.call()? else {
                return None;
            };
            let is_it = |verb: &&str| {
                demangle(callee)
                    == format!("core::panicking::panic_const::panic_const_{verb}_overflow")
            };
            let verb = ["add", "sub", "mul"].into_iter().find(is_it)?;
            Some(Check {
                block,
                next: successors[1],
                condition,
                verb,
                panic,
            })
        };
        Arithmetic {
            function,
            cfg,
            definitions: function.definitions(),
            checks: cfg.order.iter().filter_map(check).collect(),
        }
    }

    pub(super) fn definition(&self, value: &Value) -> Option<(Site, &'a Op)> {
        let site = *self.definitions.get(value.local()?)?;
        Some((site, &self.function[site].op))
    }

    /// The operation that gives a value, with its overflow check if it has one.
    fn operation(&self, value: &Value) -> Option<(Operation, [&'a Value; 2], Option<Check<'a>>)> {
        let op = self.definition(value)?.1;
        let condition = |check: &Check<'a>| self.definition(check.condition).map(|(_, op)| op);
        if let Op::Extract {
            aggregate,
            index: 0,
        } = op
        {
            let (callee, arguments) = self.function[self.definition(aggregate)?.0].call()?;
            let name = callee
                .strip_prefix("llvm.")?
                .split_once(".with.overflow.")?
                .0;
            let flag = Op::Extract {
                aggregate: aggregate.clone(),
                index: 1,
            };
            let check = self
                .checks
                .iter()
                .find(|check| condition(check) == Some(&flag))
                .copied();
            // `core`'s operators have this form without `overflow-checks` too. Any other use of the flag keeps the old value's load.
            let name = if check.is_some() { name } else { &name[1..] };
            return Some((
                Operation::named(name, check.is_some())?,
                [&arguments[0].1, &arguments[1].1],
                check,
            ));
        }
        let (operation, [left, right]) = Operation::of(op)?;
        let is_its = |check: &&Check<'a>| match (op, condition(check)) {
            (
                Op::Binary { opcode, .. },
                Some(Op::Compare {
                    predicate,
                    left: low,
                    right: high,
                    ..
                }),
            ) => {
                let operands = if operation.subtracts {
                    [left, right]
                } else {
                    [value, left]
                };
                *opcode == check.verb && predicate == "ult" && [low, high] == operands
            }
            _ => false,
        };
        let check = self.checks.iter().find(is_its).copied();
        Some((
            Operation {
                is_checked: check.is_some(),
                ..operation
            },
            [left, right],
            check,
        ))
    }

    /// The operations that make `value` of one that `is_old`, in order, and that one.
    pub(super) fn steps(
        &self,
        value: &'a Value,
        is_old: &dyn Fn(&Value) -> bool,
    ) -> Option<(&'a Value, Vec<Step<'a>>)> {
        self.steps_within(value, is_old, MOST_STEPS)
    }

    fn steps_within(
        &self,
        value: &'a Value,
        is_old: &dyn Fn(&Value) -> bool,
        most: usize,
    ) -> Option<(&'a Value, Vec<Step<'a>>)> {
        let (result, op) = self.definition(value).filter(|_| most > 0)?;
        let earlier = |value: &'a Value| match is_old(value) {
            true => Some((value, Vec::new())),
            false => self.steps_within(value, is_old, most - 1),
        };
        let (operation, [old, operand], check, (first, mut steps)) = match op {
            // A `bool` is a byte in memory.
            Op::Cast {
                from: Type::Int(1),
                to: Type::Int(8),
                value,
                ..
            }
            | Op::Cast {
                from: Type::Int(8),
                to: Type::Int(1),
                value,
                ..
            } => return earlier(value),
            Op::Select {
                condition,
                then,
                otherwise,
                ..
            } => {
                let comparison = self.definition(condition)?.1;
                [(true, otherwise, then), (false, then, otherwise)]
                    .into_iter()
                    .find_map(|(holds, old, new)| {
                        Some((
                            Operation::picking(comparison, holds, old, new)?,
                            [old, new],
                            None,
                            earlier(old)?,
                        ))
                    })?
            }
            _ => {
                let (operation, [left, right], check) = self.operation(value)?;
                let mut orders = [[left, right], [right, left]]
                    .into_iter()
                    .take(if operation.subtracts { 1 } else { 2 });
                orders.find_map(|operands| {
                    Some((operation, operands, check, earlier(operands[0])?))
                })?
            }
        };
        steps.push(Step {
            operation,
            operand,
            result,
            old,
            check,
        });
        Some((first, steps))
    }

    /// For `if e > *place { *place = e }`: the branch, the value that was loaded, and the operation.
    pub(super) fn conditional(
        &self,
        store: Site,
        new: &'a Value,
        is_old: &dyn Fn(&Value) -> bool,
    ) -> Option<(Site, &'a Value, Operation)> {
        let [block] = self.cfg.predecessors[store.block][..] else {
            return None;
        };
        let (condition, holds) = self.function.condition(block, |to| to == store.block)?;
        let comparison @ (Op::Compare { left, right, .. } | Op::FloatCompare { left, right, .. }) =
            self.definition(condition)?.1
        else {
            return None;
        };
        let old = [left, right].into_iter().find(|it| is_old(it))?;
        Some((
            self.function.terminator(block),
            old,
            Operation::picking(comparison, holds, old, new)?,
        ))
    }

    /// Makes a checked step a call of [`CHECKED`], and returns that function's declaration.
    pub(super) fn protect(&self, step: &Step<'a>, edits: &mut Edits) -> Option<String> {
        let check = step.check?;
        let result = &self.function[step.result];
        let ty = result.ty.as_ref()?;
        let callee = format!(
            "@{CHECKED}{}{}.{ty}",
            if step.operation.is_signed { 's' } else { 'u' },
            check.verb
        );
        let text = format!(
            "call {ty} {callee}({ty} {}, {ty} {}, {})",
            step.old,
            step.operand,
            check.arguments()
        );
        edits.replace(
            step.result,
            vec![Instruction {
                text,
                ..result.clone()
            }],
        );
        edits.replace(
            self.function.terminator(check.block),
            vec![self.function.jump(check.next)],
        );
        Some(format!(
            "declare {ty} {callee}({ty}, {ty}, ptr, ptr) nounwind memory(inaccessiblemem: readwrite)\n"
        ))
    }
}
