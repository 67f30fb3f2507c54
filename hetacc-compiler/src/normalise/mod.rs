//! Rewrites what LLVM leaves of an iterator into the counted loop that it is.
//!
//! Invariant: each rewrite keeps the function's meaning, so one that does not apply only costs a refusal.

mod exits;
mod merged_stores;
mod null_tests;
mod odometers;
mod once;

use crate::cfg::Cfg;
use crate::ir::Function;

/// Of one loop. A rewrite that leaves its pattern in place would never end.
pub(crate) const MOST_REWRITES: usize = 16;

/// One rewrite of a function whose captures are parameters, if any applies. It is only fit to be printed.
pub(crate) fn rewritten(function: &Function) -> Option<Function> {
    null_tests::fold(function)
        .or_else(|| null_tests::prune(function))
        .or_else(|| {
            let cfg = &Cfg::of(function)?;
            odometers::close(function, cfg)
                .or_else(|| exits::join(function, cfg))
                .or_else(|| once::straighten(function, cfg))
                .or_else(|| merged_stores::split(function, cfg))
        })
}
