//! The `#[offload]` attribute of hetacc. Use it through the crate `hetacc`.
//!
//! A macro sees tokens, and a kernel needs types. So the first expansion in a crate runs rustc on
//! that crate twice more, and this same macro expands differently in each pass:
//!
//! 1. The `probe` pass wraps expressions in markers, whose types rustc then prints.
//! 2. The device pass turns each loop into kernels, in a mirror of the crate.
//! 3. The host pass, which started the others, turns each loop into a call of the runtime.
//!
//! The last two build the same `model` from the loop's `syntax` and the probe's facts, and `emit`
//! their code from that. The host pass also plans the `residency` of arrays between the loops.
//! `fusion` adds a loop that does the work of several adjacent ones.

mod build;
mod clauses;
mod conditional;
mod edits;
mod emit;
mod errors;
mod expand;
mod fallback;
mod function;
mod fusion;
mod macro_rules;
mod model;
mod outcome;
mod probe;
mod residency;
mod settings;
mod syntax;

use proc_macro::TokenStream;

// The crate `hetacc` documents this.
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn offload(clauses: TokenStream, item: TokenStream) -> TokenStream {
    expand::offload(clauses.into(), item.into()).into()
}
