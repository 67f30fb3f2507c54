//! Loops whose launches may be undone, checked on every back end with the serial loop as the oracle.
//!
//! Some take rustc further runs over their crate, which would slow the conformance suite.

#[path = "../conformance/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the other suites use the rest")]
mod harness;

mod exits;
mod heap;
mod output;
mod recursion;
mod scatters;
mod slots;
mod std_atomics;
