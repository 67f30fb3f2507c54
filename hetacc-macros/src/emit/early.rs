//! The closures that ask for an inner loop's elements ahead, and a body's uses of what they got.

use super::body::{Emitter, Stage};
use super::terms::predicted;
use super::{Loop, list, nth};
use crate::model::{Access, Early, EarlyIndex, Edit, InnerLoop, Jam, Site};
use crate::syntax::generated;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::Expr;
use syn::spanned::Spanned;

impl Site<'_> {
    /// Whether the kernel has to check its index.
    pub(super) fn is_checked(&self) -> TokenStream {
        match self.proven {
            Some(_) => generated("checked", 0).into_token_stream(),
            None => quote!(true),
        }
    }
}

impl Loop<'_> {
    /// Holds the variable that the model knows, for the predictions that build on it.
    pub(super) fn inner_variable(&self, inner: &InnerLoop, span: Span) -> Option<TokenStream> {
        let ((holder, limit), item) = (inner.variable?, generated("item", 0));
        let name = generated("variable", holder);
        Some(
            match limit.map(|limit| predicted(&self.model, limit, span)) {
                None => quote!(let #name = #item;),
                Some(limit) => {
                    quote!(let #name = #item.0; __kernels::index::agree::<bool>(#name < #limit, true);)
                }
            },
        )
    }

    /// The list of what these accesses ask for, given `item`, or for gathers `loads`.
    pub(super) fn asks(&self, accesses: &[&Early]) -> TokenStream {
        let model = &self.model;
        list(accesses.iter().map(|early| {
            let Access { at, index, .. } = model.accesses[early.access];
            let site = model.edits[&std::ptr::from_ref(at)].site();
            let site = site.expect("it is an element");
            let index = match &early.index {
                EarlyIndex::Item => generated("item", 0).into_token_stream(),
                EarlyIndex::Term => predicted(model, index, at.span()),
                EarlyIndex::Gather { from, casts } => {
                    let (loads, path) = (generated("loads", 0), nth(*from));
                    quote!(#loads #path.value() #(as #casts)*)
                }
            };
            let check = match early.index {
                EarlyIndex::Item => quote!(__kernels::gpu::Check::Ends),
                EarlyIndex::Term => quote!(__kernels::gpu::Check::Each),
                EarlyIndex::Gather { .. } => quote!(__kernels::gpu::Check::Gather),
            };
            let (view, checked) = (generated("array", site.array), site.is_checked());
            // SAFETY of the generated code: it is an access of the model's, to an array that is only
            // read. The model has found that a gather's index comes from an integer.
            quote!(unsafe { __kernels::gpu::Ask::new(#view, #index, #checked, #check) })
        }))
    }

    /// For rows and for columns, the closure that asks for what one reads alike, and how that moves.
    pub(super) fn shared_by_lines(&self, jam: &Jam<'_>) -> TokenStream {
        let Edit::Inner(inner) = &self.model.edits[&std::ptr::from_ref(jam.inner)] else {
            unreachable!("each inner loop has an edit")
        };
        let [counters, item, checked] =
            ["counters", "item", "checked"].map(|own| generated(own, 0));
        let (variables, variable) = (
            self.variables(),
            self.inner_variable(inner, jam.inner.span()),
        );
        let lists = jam.shared.iter().map(|lines| {
            let (asks, run) = (self.asks(&lines.of(inner)), lines.run_with_items);
            quote!((#[inline(always)] |#counters, #item| {
                let #checked = false; #variables #variable #asks }, #run))
        });
        quote!(#(#lists),*)
    }
}

impl Emitter<'_, '_> {
    /// The two lists of the loop's accesses that are loaded ahead here. One thread's lanes leave no
    /// registers for any.
    pub(super) fn early_lists<'l>(&'l self, inner: &'l InnerLoop) -> [Vec<&'l Early>; 2] {
        let is_shared = self.mode.is_spread && inner.is_spread;
        match (self.mode.stage, self.of.model.jam()) {
            _ if self.mode.is_on_host => Default::default(),
            (Some(Stage::Step), Some(jam)) => (jam.shared.each_ref()).map(|lines| lines.of(inner)),
            (None, _) if inner.folds.is_empty() || is_shared => [false, true].map(|gathers| {
                inner
                    .early
                    .iter()
                    .filter(|own| own.is_gather() == gathers)
                    .collect()
            }),
            _ => Default::default(),
        }
    }

    /// Whether the kernel checks its accesses, and the closures that ask for each list.
    pub(super) fn askers(&self, inner: &InnerLoop, span: Span) -> TokenStream {
        let [direct, gathers] = self.early_lists(inner).map(|own| self.of.asks(&own));
        let (item, loads) = (generated("item", 0), generated("loads", 0));
        let variable = self.of.inner_variable(inner, span);
        let checked = generated("checked", 0);
        quote!(#checked, #[inline(always)] |#item| { #variable #direct }, #[inline(always)] |#loads| #gathers)
    }

    /// An `Option` of what holds the element, if it may have been loaded ahead.
    pub(super) fn early_load(&self, expr: &Expr) -> Option<TokenStream> {
        let model = &self.of.model;
        let is_it = |early: &&Early| std::ptr::eq(model.accesses[early.access].at, expr);
        let inner = model.edits.values().find_map(|edit| match edit {
            Edit::Inner(inner) if inner.early.iter().any(|own| is_it(&own)) => Some(inner),
            _ => None,
        })?;
        let mut lists = self.early_lists(inner).into_iter().enumerate();
        let (list, path) = lists.find_map(|(list, accesses)| {
            Some((
                syn::Index::from(list),
                nth(accesses.iter().position(is_it)?),
            ))
        })?;
        let loads = generated("loads", 0);
        Some(quote!(match #loads {
            ::core::option::Option::Some(#loads) => ::core::option::Option::Some(&#loads.#list #path),
            ::core::option::Option::None => ::core::option::Option::None,
        }))
    }
}
