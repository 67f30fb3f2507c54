//! Leaves it to the host to free a `Vec` that the loop consumes, as `for x in values` does.
//!
//! Invariant: the closure owns such a `Vec`, so nothing else frees it.

use super::{Array, Captures, Owner, array_name};
use crate::cfg::Cfg;
use crate::ir::{Edits, Function, Value};
use nvptx_builder::ptx::demangle;

const FREE: &str = "__rustc::__rust_dealloc";

/// The function without those calls, if it has any. Its captures are parameters.
pub(crate) fn take_frees(function: &Function, captures: &mut Captures) -> Option<Function> {
    let cfg = Cfg::of(function)?;
    let mut edits = Edits::default();
    for (site, instruction) in function.instructions() {
        let is_owned = |it: &Array| it.first.len() == 1 && matches!(it.owner, Owner::Vec(_));
        if let Some((callee, [(_, first), _, (_, Value::Int(align))])) = instruction.call()
            && cfg.loop_of[site.block].is_none()
            && let Some(array) =
                (0..captures.arrays.len()).find(|&array| first.local() == Some(&array_name(array)))
            && is_owned(&captures.arrays[array])
            && demangle(callee) == FREE
        {
            super::position(&mut captures.consumed, (array, *align as u64));
            edits.replace(site, Vec::new());
        }
    }
    (!edits.replacements.is_empty()).then(|| function.edited(edits))
}
