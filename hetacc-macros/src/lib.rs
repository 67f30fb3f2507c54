//! The `#[offload]` attribute of hetacc. Use it through the crate `hetacc`.
//!
//! A macro sees tokens, and only says where the loops are: it `outline`s each as a closure. What a loop means
//! comes from rustc. So the first expansion in a crate runs rustc on that crate again, and this same macro
//! expands in each pass:
//!
//! 1. The IR pass writes the crate's bitcode, which the `compile` step turns into kernels.
//! 2. The `probe` pass, where a function has several loops, learns what its host code does with their arrays.
//! 3. The host pass, which started the others, adds the kernels, and plans the `residency` of the arrays.

mod build;
mod chains;
mod clauses;
mod compile;
mod conditional;
mod edits;
mod errors;
mod expand;
mod facts;
mod fallback;
mod function;
mod outline;
mod probe;
mod ptx_files;
mod residency;
mod settings;
mod syntax;

use proc_macro::TokenStream;

/// Parsing recurses as deep as the code is nested, and in a macro that is not optimised.
const STACK_BYTES: usize = 256 << 20;

// The crate `hetacc` documents this.
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn offload(clauses: TokenStream, item: TokenStream) -> TokenStream {
    let expand = || expand::offload(clauses.into(), item.into()).into();
    match corosensei::stack::DefaultStack::new(STACK_BYTES) {
        Ok(stack) => corosensei::on_stack(stack, expand),
        Err(_) => expand(),
    }
}
