//! Whether a value's buffers may be left stale when it is dropped.

use super::{Code, is_indirect, is_standard};
use crate::ir::{Instruction, Node};
use std::collections::{BTreeSet, HashSet};
use std::iter::successors;

/// The crates whose destructors only free memory.
const FREEING: [&str; 5] = ["core", "alloc", "std", "ndarray", "hetacc_runtime"];

/// `hook` is the symbol of an instance of `dropped` or `assigned`.
pub(super) fn is_plain(code: &Code<'_>, hook: &str) -> bool {
    // A destructor that rustc has inlined is known only by its instructions' scopes.
    let only_frees = |instruction: &Instruction| {
        let mut callers = successors(code.location(instruction), |it| it.node("inlinedAt"));
        !is_indirect(instruction)
            && callers.all(|location| {
                let home = successors(Some(location), |scope| scope.node("scope"))
                    .filter_map(|scope| scope.text("name"))
                    .last();
                home.is_some_and(|name| FREEING.contains(&name))
            })
    };
    let trusts = |path: &str| {
        is_standard(path) || path.trim_start_matches('<').starts_with("hetacc_runtime::")
    };
    let signature = (code.function(hook))
        .and_then(|function| code.metadata.node(function.subprogram?)?.node("type"));
    signature.is_some_and(|signature| !borrows_mutably(signature.list("types")))
        && code.all_reached(hook, &mut BTreeSet::new(), &trusts, &only_frees)
}

/// Whether any of these types has a `&mut` at any depth. A view has one in a `PhantomData`.
fn borrows_mutably(mut pending: Vec<Node<'_>>) -> bool {
    let mut seen = HashSet::new();
    while let Some(ty) = pending.pop() {
        if ty.text("name").is_some_and(|name| name.contains("&mut ")) {
            return true;
        } else if seen.insert(ty.identity()) {
            pending.extend(ty.node("baseType").into_iter().chain(ty.list("elements")));
        }
    }
    false
}
