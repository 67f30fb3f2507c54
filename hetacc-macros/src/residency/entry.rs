//! How a marked function starts if a marked one may call it.

use crate::function::Function;
use crate::syntax::generated;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{FnArg, Signature};

/// rustc calls these where the source has no call.
const IMPLICIT: [&str; 5] = ["deref", "deref_mut", "index", "index_mut", "drop"];

/// Invariant: a function that has it in the IR pass, and that a marked one calls there, has it in the program.
pub(crate) struct Entry<'f> {
    pub(super) signature: &'f Signature,
    key: u64,
    is_exported: bool,
    runtime: TokenStream,
}

impl<'f> Entry<'f> {
    /// `None` for a function that does not start when it is called, or whose arguments' positions are not certain.
    pub(crate) fn of(
        function: &'f Function,
        library: &TokenStream,
        is_exported: bool,
    ) -> Option<Entry<'f>> {
        let signature = &function.head.as_ref()?.sig;
        let has_attributes = signature.inputs.iter().any(|input| match input {
            FnArg::Receiver(syn::Receiver { attrs, .. })
            | FnArg::Typed(syn::PatType { attrs, .. }) => crate::edits::may_remove(attrs),
        });
        let is_plain =
            signature.asyncness.is_none() && signature.constness.is_none() && !has_attributes;
        (is_plain && !IMPLICIT.iter().any(|name| signature.ident == name)).then(|| Entry {
            signature,
            key: function.number(),
            is_exported,
            runtime: quote!(#library::__generated),
        })
    }

    /// Only what the compiler looks for.
    pub(crate) fn hook(&self) -> TokenStream {
        let Entry { key, runtime, .. } = self;
        quote!(#runtime::hooks::entered(#key);)
    }

    /// For a function that takes none of its caller's device copies.
    pub(crate) fn bare(&self) -> TokenStream {
        self.taking(TokenStream::new())
    }

    /// The guard of the value that the function returns.
    pub(super) fn result() -> Ident {
        generated("result", 0)
    }

    pub(super) fn caller() -> Ident {
        generated("caller", 0)
    }

    /// `passes` are the statements that take what the [caller](Entry::caller) has handed over.
    pub(super) fn taking(&self, passes: TokenStream) -> TokenStream {
        let Entry { key, runtime, .. } = self;
        let name = format_ident!("{}", hetacc_compiler::MARKED);
        let mark = self
            .is_exported
            .then(|| quote!(#[used] static #name: ::core::primitive::u8 = 0;));
        let caller = Entry::caller();
        let new = quote_spanned!(self.signature.ident.span()=> Caller::new(#runtime::hooks::entered(#key)));
        quote!(#mark let mut #caller = #runtime::#new; #passes ::core::mem::drop(#caller);)
    }
}
