//! Collects mistakes, so that one build shows all of a function's.

use proc_macro2::TokenStream;
use quote::ToTokens;
use std::fmt::Display;

#[derive(Default)]
pub(crate) struct Errors(Vec<syn::Error>);

impl Errors {
    /// Says what is wrong with the user's tokens, and what to write instead.
    pub(crate) fn add(&mut self, at: impl ToTokens, cause: impl Display, help: impl Display) {
        self.push(syn::Error::new_spanned(
            at,
            format!("{cause}\nhelp: {help}"),
        ));
    }

    /// A mistake that is told at each place that has it.
    pub(crate) fn add_at(&mut self, span: proc_macro2::Span, message: impl Display) {
        let error = syn::Error::new(span, message);
        let is_it = |known: &syn::Error| {
            known.span().start() == span.start() && known.to_string() == error.to_string()
        };
        if !self.0.iter().any(is_it) {
            self.0.push(error);
        }
    }

    /// The first use of a name tells of its mistake as well as every later one does.
    pub(crate) fn push(&mut self, error: syn::Error) {
        let message = error.to_string();
        if self.0.iter().all(|known| known.to_string() != message) {
            self.0.push(error);
        }
    }

    pub(crate) fn extend(&mut self, others: Errors) {
        others.0.into_iter().for_each(|error| self.push(error));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The `compile_error!`s, in the order of the source.
    pub(crate) fn into_tokens(mut self) -> TokenStream {
        self.0.sort_by_key(|error| error.span().start());
        self.0.iter().map(syn::Error::to_compile_error).collect()
    }
}
