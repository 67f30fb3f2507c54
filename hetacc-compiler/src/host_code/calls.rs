//! What happens between the hooks `calling` and `called`.
//!
//! That is the call, or its callee's code if rustc has inlined that, after any `Deref` or `Index` of its arguments.

use super::{Call, Code, is_hook, is_indirect, is_standard, question};
use crate::ir::{Function, Instruction, Op, Site, Value};
use nvptx_builder::ptx::demangle;
use std::collections::{BTreeSet, HashSet};

/// No function that asks for a size calls deeper.
const DEEPEST: usize = 8;

/// `is_open` says that another crate may have other instances. `entered` gets the key of a marked callee.
pub(super) fn classify(
    code: &Code<'_>,
    function: &Function,
    start: Site,
    is_open: bool,
    entered: &mut BTreeSet<u64>,
) -> Option<Call> {
    let (region, ends) = region(function, start);
    let inlined_at = |it| code.location(it).map(|location| location.text("inlinedAt"));
    let last = match ends[..] {
        [end] => (function.blocks[end.block].instructions[..end.position]
            .iter()
            .enumerate())
        .rfind(|(_, it)| {
            is_indirect(it)
                || it
                    .call()
                    .is_some_and(|(callee, _)| !callee.starts_with("llvm."))
        })
        .map(|(position, _)| Site { position, ..end })
        .filter(|site| region.contains(site)),
        _ => None,
    };
    if let Some(last) = last
        && let Some((callee, _)) = function[last].call()
        // Otherwise an unmarked function that was inlined has made it.
        && inlined_at(&function[last]).is_some_and(|at| Some(at) == inlined_at(&function[start]))
        && !(is_open && demangle(callee).contains(" as "))
        && region.iter().all(|&site| site == last || starts_none(code, &function[site]))
    {
        let key = code.function(callee).map(|callee| {
            callee
                .instructions()
                .find_map(|(_, it)| question(it, "entered"))
        });
        entered.extend(key.flatten());
        if key.map_or_else(
            || !is_standard(&demangle(callee)) && code.dependencies.borrow_mut().is_marked(callee),
            |key| key.is_some(),
        ) {
            return Some(Call::Marked);
        }
    }
    let near = function
        .parameters
        .iter()
        .map(|it| it.declaration.contains("dereferenceable("));
    (!is_open
        && Near::of(function, near).is_shallow(
            code,
            region.iter().map(|&site| &function[site]).collect(),
            0,
        ))
    .then_some(Call::Shallow)
}

/// The instructions that may run after a `calling` and before its `called`, and the places of that.
fn region(function: &Function, start: Site) -> (Vec<Site>, Vec<Site>) {
    let number = question(&function[start], "calling");
    let (mut inside, mut ends) = (Vec::new(), Vec::new());
    let mut seen = HashSet::new();
    let mut pending = vec![(start.block, start.position + 1)];
    while let Some((block, first)) = pending.pop() {
        let rest = Vec::from_iter(function.instructions_in(block).skip(first));
        let end = rest
            .iter()
            .position(|(_, it)| question(it, "called") == number);
        inside.extend(
            rest[..end.unwrap_or(rest.len())]
                .iter()
                .map(|(site, _)| *site),
        );
        match end {
            Some(end) => ends.push(rest[end].0),
            None => pending.extend(
                (function.blocks[block].successors.iter())
                    .filter(|&&next| seen.insert(next))
                    .map(|&next| (next, 0)),
            ),
        }
    }
    (inside, ends)
}

/// Whether no marked function can start in it.
fn starts_none(code: &Code<'_>, instruction: &Instruction) -> bool {
    let holds = |it: &Instruction| {
        !is_indirect(it)
            && it
                .call()
                .is_none_or(|(callee, _)| !is_hook(callee, "entered"))
    };
    holds(instruction)
        && (instruction.call()).is_none_or(|(callee, _)| {
            code.all_reached(callee, &mut BTreeSet::new(), &is_standard, &holds)
        })
}

/// A function's pointers that were not loaded from memory. They point into a variable, or into what a reference parameter does.
struct Near<'f>(HashSet<&'f str>);

impl<'f> Near<'f> {
    fn of(function: &'f Function, parameters: impl Iterator<Item = bool>) -> Near<'f> {
        let named = function.parameters.iter().zip(parameters);
        let mut near = Near(
            named
                .filter(|(_, is_near)| *is_near)
                .map(|(it, _)| &*it.name)
                .collect(),
        );
        loop {
            let known = near.0.len();
            for (_, instruction) in function.instructions() {
                let is_near = match &instruction.op {
                    Op::Alloca(_) => true,
                    Op::Address { base, .. } => near.has(base),
                    _ => false,
                };
                near.0
                    .extend(instruction.result.as_deref().filter(|_| is_near));
            }
            if near.0.len() == known {
                return near;
            }
        }
    }

    fn has(&self, pointer: &Value) -> bool {
        pointer
            .local()
            .map_or(matches!(pointer, Value::Constant(_)), |name| {
                self.0.contains(name)
            })
    }

    /// Whether these instructions touch memory only through them.
    fn is_shallow(&self, code: &Code<'_>, instructions: Vec<&Instruction>, depth: usize) -> bool {
        instructions
            .into_iter()
            .all(|instruction| match &instruction.op {
                Op::Load { address, .. } => self.has(address),
                // A static could pass a pointer on.
                Op::Store { address, .. } => address.local().is_some() && self.has(address),
                Op::Call { callee, arguments } => {
                    let mut pointers = arguments
                        .iter()
                        .filter(|(ty, _)| *ty == crate::ir::Type::Pointer);
                    match code.function(callee) {
                        Some(function) => {
                            let near =
                                Near::of(function, arguments.iter().map(|(_, it)| self.has(it)));
                            depth < DEEPEST
                                && near.is_shallow(
                                    code,
                                    function.instructions().map(|(_, it)| it).collect(),
                                    depth + 1,
                                )
                        }
                        None if callee.starts_with("llvm.mem")
                            || callee.starts_with("llvm.masked") =>
                        {
                            pointers.all(|(_, it)| self.has(it))
                        }
                        None => callee.starts_with("llvm.") || is_plain_panic(&demangle(callee)),
                    }
                }
                Op::Unknown => instruction.text.starts_with("ret "),
                _ => true,
            })
    }
}

/// Whether it is a panic whose message has nothing of the program's data but numbers.
fn is_plain_panic(path: &str) -> bool {
    [
        "core::panicking::panic_const",
        "core::panicking::panic_bounds_check",
        "core::option::unwrap_failed",
    ]
    .iter()
    .any(|start| path.starts_with(start))
}
