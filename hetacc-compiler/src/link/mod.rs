//! Takes what a loop reaches from the crate, its dependencies and the standard library, and makes it one function.
//!
//! The passes here only clean up. None peels, rotates or vectorises a loop, so each loop of the source
//! that is not unrolled completely is still one loop, with its test in its header.
//!
//! Invariant: the module of a loop that is accepted has no static that can change, and lacks nothing
//! but float functions, the two ways to report a panic, a stop, and what a replay prints with. So a call that never returns has no other effect.

mod budget;
mod dependencies;
mod growth;
mod hooks;
mod panics;
mod rlib;
mod stand_ins;
mod x86;

pub(crate) use dependencies::Dependencies;
pub use dependencies::IN_DEPENDENCY;
pub(crate) use growth::Growths;
pub(crate) use hooks::{ENTERED, REDIRECT, REDUCED, inline_joins};
pub(crate) use panics::Panics;
pub(crate) use rlib::Rlib;

use crate::refusal::Cause;
use crate::symbols::{BOUNDS_PANIC, PRINTED, STOP};
use crate::{Error, math};
use hetacc_llvm::{Context, Module};
use nvptx_builder::ptx::demangle;

const HOST_BOUNDS_PANIC: &str = "core::panicking::panic_bounds_check";
pub(crate) const PANIC_HANDLER: &str = "__rustc::rust_begin_unwind";
/// What a debug build calls only where the behaviour would be undefined.
const CHECKS_OF_UNSAFE_CODE: [&str; 4] = [
    "precondition_check",
    "panic_misaligned_pointer_dereference",
    "panic_null_pointer_dereference",
    "panic_invalid_enum_construction",
];

const INLINE: &str = "always-inline,globaldce,\
    function(sroa,early-cse,lower-constant-intrinsics,instsimplify,simplifycfg)";
/// Twice, since threading the jumps of one `Option` bares the next.
const ROUND: &str = "sroa,early-cse,instcombine<no-verify-fixpoint>,jump-threading,\
    correlated-propagation,simplifycfg";
/// It takes the arithmetic of a step out of its loop.
const HOIST: &str = "loop-mssa(licm)";
/// A loop over a few coordinates or neighbours goes, so that their arrays can be registers.
const UNROLL: &str =
    "loop-unroll<O2;no-partial;no-peeling;no-runtime;no-upperbound;full-unroll-max=16>";
const FINISH: &str = "instcombine<no-verify-fixpoint>,adce,loop-simplify,instnamer";

/// The C library's comparison of bytes, as a loop that the analysis can read.
const MEMCMP: &str = "define i32 @hetacc.memcmp(ptr %left, ptr %right, i64 %bytes) {
    start: br label %test
    test: %at = phi i64 [ 0, %start ], [ %next, %step ]
        %goes_on = icmp ult i64 %at, %bytes
        br i1 %goes_on, label %step, label %end
    step: %in.left = getelementptr i8, ptr %left, i64 %at
        %in.right = getelementptr i8, ptr %right, i64 %at
        %one = load i8, ptr %in.left
        %other = load i8, ptr %in.right
        %order = call i32 @llvm.ucmp.i32.i8(i8 %one, i8 %other)
        %next = add nuw i64 %at, 1
        %are_equal = icmp eq i8 %one, %other
        br i1 %are_equal, label %test, label %end
    end: %result = phi i32 [ 0, %test ], [ %order, %step ]
        ret i32 %result
    }\n";

/// Calls `core`'s function for an index out of bounds [`BOUNDS_PANIC`], which the module may lack already.
pub(crate) fn name_bounds_panic(module: &mut Module<'_>) {
    module.redirect(is_bounds_panic, BOUNDS_PANIC);
}

/// Demangling every symbol of `core` would take longer than linking it.
fn is_bounds_panic(symbol: &str) -> bool {
    symbol.contains("panic_bounds_check") && demangle(symbol) == HOST_BOUNDS_PANIC
}

/// Gives a module that has only its entries what they need of the `libraries`, and removes what a
/// device does without.
pub(crate) fn complete<'c>(
    context: &'c Context,
    module: &mut Module<'c>,
    entries: &[String],
    libraries: &[Rlib],
    dependencies: &Dependencies<'_>,
    panics: &Panics,
    growths: &Growths,
) -> Result<(), Error> {
    dependencies.link_into(module)?;
    // A GPU cannot unwind, and those paths would hide the others.
    module.remove_unwinding()?;
    module.run_passes("strip-nonlinetable-debuginfo")?;
    module.ignore_calls(|symbol| is_check_of_unsafe_code(symbol) || hooks::is_question(symbol))?;
    panics.replace(module)?;
    growths.replace(context, module)?;
    stand_ins::replace(context, module)?;
    libraries
        .iter()
        .try_for_each(|library| library.link_into(module))?;
    name_bounds_panic(module);
    module.rename(|name| {
        hooks::stand_in(name)
            .or_else(|| x86::stand_in(name))
            .or_else(|| (name == "memcmp").then(|| "hetacc.memcmp".to_owned()))
    });
    module.link(
        context.parse(
            [x86::definitions(), hooks::definitions(), MEMCMP.to_owned()]
                .concat()
                .as_bytes(),
        )?,
    )?;
    module.keep_only(|name| entries.iter().any(|entry| entry == name))?;
    module.remove_unwinding()?;
    budget::enforce(context, module, entries)?;
    module.force_inlining();
    Ok(())
}

/// In a symbol, the first crate is the one that defines the function.
fn is_check_of_unsafe_code(symbol: &str) -> bool {
    let is_standard = || {
        let defining = symbol
            .split_once("Cs")
            .and_then(|(_, rest)| rest.split_once('_'));
        defining.is_some_and(|(_, rest)| rest.starts_with("4core") || rest.starts_with("5alloc"))
    };
    CHECKS_OF_UNSAFE_CODE
        .iter()
        .any(|name| symbol.contains(name))
        && is_standard()
}

/// Leaves only the `entries`, with all that they call inlined.
pub(crate) fn flatten(module: &mut Module<'_>, entries: &[String]) -> Result<(), Error> {
    module.keep_only(|name| entries.iter().any(|entry| entry == name))?;
    // The second round takes the calls through constant pointers, such as a `dyn` method's.
    Ok(module.run_passes(&format!("function(lower-expect,simplifycfg,sroa),{INLINE},{INLINE},function(loop-simplify,instnamer),globaldce"))?)
}

/// A module for each entry. Halving keeps the copies of a crate with many loops from taking quadratic time.
pub(crate) fn split<'c>(module: Module<'c>, entries: &[String]) -> Result<Vec<Module<'c>>, Error> {
    if entries.len() <= 1 {
        return Ok(Vec::from_iter(entries.first().map(|_| module)));
    }
    let mut modules = Vec::new();
    for half in entries.chunks(entries.len().div_ceil(2)) {
        let mut copy = module.clone();
        copy.keep_only(|name| half.iter().any(|entry| entry == name))?;
        modules.extend(split(copy, half)?);
    }
    Ok(modules)
}

/// Brings a function into the form that the analysis reads.
pub(crate) fn simplify(module: &mut Module<'_>) -> Result<(), Error> {
    Ok(module.run_passes(&format!(
        "function({ROUND},{HOIST},{ROUND},{UNROLL},{ROUND},{FINISH}),globaldce"
    ))?)
}

/// Makes each lane of a vector a number of its own, which can then be updated atomically.
pub(crate) fn scalarise(module: &mut Module<'_>) -> Result<(), Error> {
    Ok(module.run_passes("function(scalarizer<load-store>,early-cse,instsimplify,instnamer)")?)
}

/// Removes what a function computes for writes that it has lost.
pub(crate) fn remove_dead_loops(module: &mut Module<'_>) -> Result<(), Error> {
    Ok(module.run_passes("function(adce,loop(loop-deletion),instnamer)")?)
}

/// Brings a function into that form without moving or removing a store.
pub(crate) fn canonicalise(module: &mut Module<'_>) -> Result<(), Error> {
    Ok(module.run_passes("function(instsimplify,loop-simplify,instnamer)")?)
}

/// What a module has or lacks that could be an effect.
pub(crate) fn foreign_effect(module: &Module<'_>, is_ours: impl Fn(&str) -> bool) -> Option<Cause> {
    let statics = module
        .mutable_variables()
        .into_iter()
        .map(|name| Cause::Static(demangle(&name)));
    let lacking = module.declarations().into_iter().filter(|name| {
        ![BOUNDS_PANIC, STOP, PRINTED[0], PRINTED[1]].contains(&name.as_str())
            && math::stand_in(name).is_none()
            && !is_ours(name)
    });
    let calls = lacking.filter(|name| demangle(name) != PANIC_HANDLER);
    statics
        .chain(calls.map(|name| Cause::of_call(&name)))
        .next()
}
