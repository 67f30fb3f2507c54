//! Has a loop read a `LazyLock` or a `OnceLock` through its closure.
//!
//! A loop that uses one is refused at first, with the static's path. In the macro's next round its closure captures the
//! value, and starts by asking the static for that value's address. That shows where both the state and the value lie.
//!
//! Invariant: the runtime attempts the loop only once the static has its value, so its state is always "complete".

use crate::cfg::Cfg;
use crate::ir::{Edits, Function, Instruction, Op, Site, Value};
use crate::link::REDIRECT;
use crate::refusal::Cause;
use crate::{Error, math};
use hetacc_llvm::Module;
use nvptx_builder::ptx::demangle;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};

/// What is in the paths of the functions that an initialiser may call and still have no effect.
const HARMLESS: [&str; 6] = [
    "__rustc::",
    "core::",
    "alloc::",
    "hashbrown::",
    "std::hash::random::",
    "std::sys::random::",
];

/// A static that may be set once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OnceStatic {
    /// It starts with its crate's name.
    pub path: String,
    /// Whether nothing could tell if it got its value early, or without need.
    pub may_force: bool,
}

/// The static whose state this loads, and the offset of that.
fn state(load: &Instruction) -> Option<(&String, i128)> {
    let global = load
        .mentions
        .first()
        .filter(|name| name.starts_with('@') && load.text.starts_with("load atomic i32,"))?;
    let mut found = None;
    load.with_addresses_in(global, |offset| found.insert(offset).to_string());
    Some((global, found?)).filter(|_| load.text.contains(" acquire"))
}

/// Those whose states a function loads. `module` has that function.
pub(crate) fn once_statics(
    function: &Function,
    module: &Module<'_>,
) -> Result<Vec<OnceStatic>, Error> {
    let globals = BTreeSet::from_iter(
        function
            .instructions()
            .filter_map(|(_, it)| Some(state(it)?.0)),
    );
    let describe = |global: &String| {
        let symbol = global[1..].trim_matches('"');
        let mut initialiser = module.clone();
        initialiser.keep_only(|name| name == symbol)?;
        let is_harmless = |name: &String| {
            let path = demangle(name);
            math::stand_in(name).is_some()
                || name == crate::symbols::BOUNDS_PANIC
                || Cause::of_call(name) == Cause::Allocation
                || HARMLESS
                    .iter()
                    .any(|home| path.trim_start_matches('<').starts_with(home))
                || path.starts_with("std::thread::local::panic")
        };
        let others = initialiser
            .mutable_variables()
            .into_iter()
            .filter(|name| name != symbol);
        Ok(OnceStatic {
            path: demangle(symbol),
            may_force: others
                .chain(initialiser.declarations())
                .all(|name| is_harmless(&name)),
        })
    };
    globals.into_iter().map(describe).collect()
}

/// Makes a constant of each state that the closure asks for at its start.
pub(crate) fn complete(function: &Function, cfg: &Cfg) -> Function {
    let mut complete = HashMap::new();
    let mut edits = Edits::default();
    let in_order = || {
        cfg.order
            .iter()
            .flat_map(|&block| function.instructions_in(block))
    };
    for (site, load) in in_order() {
        let Some(state) = state(load) else { continue };
        let compared = function
            .instructions_in(site.block)
            .find_map(|(_, it)| match &it.op {
                Op::Compare {
                    predicate,
                    left,
                    right: Value::Int(value),
                    ..
                } if predicate == "eq" && left.local() == load.result.as_deref() => Some(*value),
                _ => None,
            });
        if is_redirected(function, state.0)
            && let Some(value) = *complete.entry(state).or_insert(compared)
        {
            edits.replace(
                site,
                vec![Instruction {
                    text: format!("add i32 0, {value}"),
                    ..load.clone()
                }],
            );
        }
    }
    function.edited(edits)
}

/// Whether an address in it can reach a call of [`REDIRECT`].
fn is_redirected(function: &Function, global: &String) -> bool {
    let definitions = function.definitions();
    let names_it = |name: &String| {
        name == global
            || definitions
                .get(name.as_str())
                .is_some_and(|&site| function[site].mentions.contains(global))
    };
    redirections(function).any(|(_, call)| call.mentions.iter().any(names_it))
}

fn redirections(function: &Function) -> impl Iterator<Item = (Site, &Instruction)> {
    function.instructions().filter(|(_, it)| it.calls(REDIRECT))
}

/// Has each address in such a static be one in the captured value. The states are constants, and have been folded.
pub(crate) fn redirect(function: &Function) -> Function {
    let mut function = function.clone();
    let mut edits = Edits::default();
    for (site, call) in
        Vec::from_iter(redirections(&function).map(|(site, call)| (site, call.clone())))
    {
        let (Some(global), Some((_, [_, (_, captured)]))) = (
            call.mentions
                .iter()
                .find(|it| it.starts_with('@') && it[1..] != *REDIRECT),
            call.call(),
        ) else {
            continue;
        };
        let mut start = 0;
        call.with_addresses_in(global, |offset| {
            start = offset;
            String::new()
        });
        let mut offsets = BTreeSet::new();
        let name = |offset| format!("%static.{}.{}.{offset}", site.block, site.position);
        let instructions = function
            .blocks
            .iter_mut()
            .flat_map(|block| &mut block.instructions);
        for instruction in instructions.filter(|it| it.mentions.contains(global)) {
            instruction.text = instruction.with_addresses_in(global, |offset| {
                offsets.insert(offset);
                name(offset)
            });
        }
        let address = |offset| {
            Instruction::written(
                Some(&name(offset)),
                format!("getelementptr i8, ptr {captured}, i64 {}", offset - start),
            )
        };
        edits.replace(site, offsets.into_iter().map(address).collect());
    }
    function.edited(edits)
}
