//! Answers what the macro cannot see of a marked function's host code: what a call reaches, and what a drop does.
//!
//! The macro asks with the runtime's hooks, each with a number of its choice.
//!
//! Invariant: a question has an answer only if that holds for each of its instances. No answer is always a safe one.

mod calls;
mod drops;

use crate::Error;
use crate::ir::{self, Function, Instruction, Metadata, Node, Value};
use crate::link::Dependencies;
use hetacc_cargo::HostBuild;
use hetacc_llvm::Context;
use nvptx_builder::ptx::demangle;
use serde::{Deserialize, Serialize};
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::iter::successors;

/// The answers, by the numbers of their questions.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HostCode {
    /// What each call does, unless this crate has no instance of it.
    pub calls: BTreeMap<u64, Call>,
    /// The values whose drop only frees memory, and that borrow nothing mutably.
    pub plain: BTreeSet<u64>,
    /// The keys of the marked functions that a marked one calls.
    pub entered: BTreeSet<u64>,
}

/// What a call is known to do.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Call {
    /// It goes straight to a marked function.
    Marked,
    /// It follows no pointer that is stored in its arguments, as when it asks for a size.
    Shallow,
    /// Anything.
    Unknown,
}

/// Whether this is the symbol of the runtime's hook with that name.
fn is_hook(symbol: &str, name: &str) -> bool {
    symbol.contains("14hetacc_runtime")
        && symbol.contains(&format!("5entry5hooks{}{name}", name.len()))
}

/// The number that an instruction passes to this hook.
fn question(instruction: &Instruction, hook: &str) -> Option<u64> {
    let (callee, arguments) = instruction.call()?;
    // A large result's place comes first.
    let mut numbers = arguments.iter().filter_map(|(_, value)| match value {
        Value::Int(number) => Some(*number as u64),
        _ => None,
    });
    numbers.next().filter(|_| is_hook(callee, hook))
}

/// Whether it calls a function that has no name here, or is assembly.
fn is_indirect(instruction: &Instruction) -> bool {
    instruction.call().is_none() && instruction.text.split(' ').take(2).any(|it| it == "call")
}

impl HostCode {
    /// From the bitcode of the crate that `host` compiles.
    pub fn read(host: &HostBuild, bitcode: &[u8]) -> Result<HostCode, Error> {
        let context = Context::new(host.compiler()?.sysroot())?;
        let mut module = context.parse(bitcode)?;
        let asks = |symbol: &str| {
            ["calling", "dropped", "assigned"]
                .iter()
                .any(|hook| is_hook(symbol, hook))
        };
        let askers = BTreeSet::from_iter(module.callers(asks));
        let mut answers = HostCode::default();
        if askers.is_empty() {
            return Ok(answers);
        }
        module.forget_roots();
        // The loops' own code is most of what these reach.
        module
            .link(context.parse(
                b"declare void @hetacc.loop()\n@hetacc.keeps = global ptr @hetacc.loop",
            )?)?;
        module.redirect(
            |symbol| symbol.contains(crate::symbols::OFFLOAD),
            "hetacc.loop",
        );
        module.keep_only(|name| askers.contains(name))?;
        module.remove_unwinding()?;
        module.run_passes("always-inline,function(sroa,simplifycfg,instnamer),globaldce")?;
        let text = module.to_string();
        let source = ir::Source::of(&text);
        let code = Code {
            functions: HashMap::from_iter(source.names().map(|name| (name, OnceCell::new()))),
            source,
            metadata: Metadata::of(&text),
            dependencies: RefCell::new(Dependencies::new(host)),
        };
        let mut calls = BTreeMap::new();
        let mut plain = BTreeMap::new();
        for function in askers.iter().filter_map(|name| code.function(name)) {
            for (site, instruction) in function.instructions() {
                // Another crate may have an instance that does otherwise.
                let is_open = || host.is_library() && code.is_generic(instruction);
                if let Some(number) = question(instruction, "calling") {
                    let answer =
                        calls::classify(&code, function, site, is_open(), &mut answers.entered);
                    let known = calls.entry(number).or_insert(answer);
                    *known = known.filter(|_| *known == answer);
                } else if let Some(number) =
                    question(instruction, "dropped").or(question(instruction, "assigned"))
                {
                    let is_plain = !is_open()
                        && instruction
                            .call()
                            .is_some_and(|(hook, _)| drops::is_plain(&code, hook));
                    *plain.entry(number).or_insert(true) &= is_plain;
                }
            }
        }
        answers.calls.extend(
            calls
                .into_iter()
                .map(|(number, call)| (number, call.unwrap_or(Call::Unknown))),
        );
        answers.plain.extend(
            plain
                .into_iter()
                .filter(|(_, is_plain)| *is_plain)
                .map(|(number, _)| number),
        );
        Ok(answers)
    }
}

/// A module whose functions are read when they are first needed.
struct Code<'a> {
    source: ir::Source<'a>,
    functions: HashMap<&'a str, OnceCell<Option<Function>>>,
    metadata: Metadata<'a>,
    dependencies: RefCell<Dependencies<'a>>,
}

impl Code<'_> {
    fn function(&self, name: &str) -> Option<&Function> {
        self.functions
            .get(name)?
            .get_or_init(|| self.source.function(name))
            .as_ref()
    }

    fn location(&self, instruction: &Instruction) -> Option<Node<'_>> {
        self.metadata.node(instruction.location?)
    }

    /// Whether the function that an instruction was written in has generic arguments, or is not known.
    fn is_generic(&self, instruction: &Instruction) -> bool {
        let mut scopes = successors(self.location(instruction), |scope| scope.node("scope"));
        scopes
            .find_map(|scope| scope.text("name"))
            .is_none_or(|name| name.contains('<'))
    }

    /// Whether `holds` is true of each instruction of a function and of all that this calls, and `trusts` of each path that
    /// is only declared. `seen` has the functions that need no look.
    fn all_reached<'c>(
        &'c self,
        name: &'c str,
        seen: &mut BTreeSet<&'c str>,
        trusts: &impl Fn(&str) -> bool,
        holds: &impl Fn(&Instruction) -> bool,
    ) -> bool {
        // The crate may have the global allocator, which has no use for what it frees.
        if name.starts_with("llvm.") || name.ends_with("__rust_dealloc") || !seen.insert(name) {
            return true;
        }
        let Some(function) = self.function(name) else {
            return !self.functions.contains_key(name) && trusts(&demangle(name));
        };
        function.instructions().all(|(_, it)| {
            holds(it)
                && it
                    .call()
                    .is_none_or(|(callee, _)| self.all_reached(callee, seen, trusts, holds))
        })
    }
}

/// Whether a path starts in the standard library.
fn is_standard(path: &str) -> bool {
    let first = path.trim_start_matches('<').split("::").next();
    first.is_some_and(|name| ["core", "alloc", "std", "__rustc"].contains(&name))
}
