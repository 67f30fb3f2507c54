//! The names of the methods that a loop's header is made of.

use crate::chains::GENERATED;
use crate::syntax::peel;
use syn::{Expr, ExprMethodCall};

/// The adapters that take another iterator.
pub(crate) const JOINS: [&str; 2] = ["zip", "chain"];
pub(crate) const ADAPTERS: [&str; 9] = [
    "zip",
    "chain",
    "enumerate",
    "rev",
    "copied",
    "cloned",
    "step_by",
    "skip",
    "take",
];
pub(crate) const SOURCES: [&str; 8] = [
    "iter",
    "iter_mut",
    "into_iter",
    "chunks",
    "chunks_mut",
    "chunks_exact",
    "chunks_exact_mut",
    "windows",
];

pub(crate) fn call_of<'f>(expr: &'f Expr, names: &[&str]) -> Option<&'f ExprMethodCall> {
    match peel(expr) {
        Expr::MethodCall(call)
            if names.contains(&call.method.to_string().trim_start_matches(GENERATED)) =>
        {
            Some(call)
        }
        _ => None,
    }
}
