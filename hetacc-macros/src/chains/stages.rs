//! The adapters at a chain's end, as the statements of a loop's body.

use super::callees::Family;
use super::calls::Link;
use super::source::Obstacle;
use crate::syntax::{generated, peel, place};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::Expr;

/// What one chain's code is written with.
#[derive(Clone, Copy)]
pub(super) struct Writer<'w> {
    /// It has the chain's place, so that rustc's errors are blamed on that, and a macro's hygiene.
    pub(super) span: Span,
    /// The path of the runtime's module `chains`.
    pub(super) support: &'w TokenStream,
}

/// One adapter that needs nothing but the item.
pub(super) enum Stage {
    /// It gives this in the item's place.
    Map(TokenStream),
    Filter(TokenStream),
    FilterMap(TokenStream),
    FlatMap(TokenStream),
    Enumerate,
}

impl Writer<'_> {
    pub(super) fn name(self, kind: &str) -> Ident {
        let mut name = generated(kind, 0);
        name.set_span(self.span);
        name
    }

    /// A closure that does what an argument with so many parameters does, and that each iteration can make anew.
    pub(super) fn function(
        self,
        argument: &Expr,
        parameters: usize,
    ) -> Result<TokenStream, Obstacle> {
        let Writer { span, support } = self;
        let is_named = |expr: &Expr| matches!(expr, Expr::Path(_)) || place(expr).is_some();
        let names = Vec::from_iter(
            ["first", "second"][..parameters]
                .iter()
                .map(|kind| self.name(kind)),
        );
        // The chain has one copy of such a closure and the loop has many, so it must not change itself.
        let stateless = |closure: TokenStream| match parameters {
            0 => closure,
            1 => quote_spanned!(span=> #support::stateless(#closure)),
            _ => quote_spanned!(span=> #support::stateless_operator(#closure)),
        };
        let call = |named: &Expr| quote_spanned!(span=> |#(#names),*| (#named)(#(#names),*));
        match peel(argument) {
            Expr::Closure(closure) if closure.capture.is_none() => Ok(closure.to_token_stream()),
            Expr::Closure(closure) => Ok(stateless(closure.to_token_stream())),
            Expr::Reference(syn::ExprReference { expr, .. }) if is_named(expr) => Ok(call(expr)),
            named if is_named(named) => Ok(stateless(call(named))),
            _ => Err("takes a function that is neither a closure nor a name".into()),
        }
    }

    /// The result of an argument for this value.
    pub(super) fn applied(
        self,
        argument: &Expr,
        value: impl ToTokens,
    ) -> Result<TokenStream, Obstacle> {
        let Writer { span, support } = self;
        let function = self.function(argument, 1)?;
        Ok(quote_spanned!(span=> #support::apply(#value, #function)))
    }

    /// `None` for an adapter that needs positions.
    pub(super) fn stage(self, link: Link<'_>, last: Link<'_>) -> Result<Option<Stage>, Obstacle> {
        let span = self.span;
        let item = self.name("item");
        let applied = |value: TokenStream| self.applied(&link.call.args[0], value);
        Ok(Some(match (link.name().as_str(), link.family) {
            ("map", _) => Stage::Map(applied(item.to_token_stream())?),
            ("copied", _) => Stage::Map(quote_spanned!(span=> *#item)),
            ("cloned", _) => Stage::Map(quote_spanned!(span=> ::core::clone::Clone::clone(#item))),
            ("filter", _) => Stage::Filter(applied(quote_spanned!(span=> &#item))?),
            ("filter_map", _) => Stage::FilterMap(applied(item.to_token_stream())?),
            ("flat_map", Family::Standard) | ("flat_map_iter", Family::Rayon) => {
                Stage::FlatMap(applied(item.to_token_stream())?)
            }
            ("enumerate", _) => Stage::Enumerate,
            // `rayon` may give each item a total of its own. That would be slow for an array, and would show in a `collect`.
            ("fold", Family::Rayon)
                if ["sum", "product", "reduce", "reduce_with"].contains(&last.name().as_str())
                    && !link.callee.arguments.starts_with('[') =>
            {
                let (identity, function) = (
                    self.function(&link.call.args[0], 0)?,
                    self.function(&link.call.args[1], 2)?,
                );
                let support = self.support;
                Stage::Map(quote_spanned!(span=> #support::fold((#identity)(), #item, #function)))
            }
            _ => return Ok(None),
        }))
    }

    /// The body that takes an item through the stages, and then runs `last`. It has the item's position.
    pub(super) fn body(self, stages: &[Stage], last: TokenStream) -> TokenStream {
        let [item, position] = ["item", "position"].map(|kind| self.name(kind));
        stages.iter().rfold(last, |rest, stage| match stage {
            Stage::Map(value) => quote_spanned!(self.span=> let #item = #value; #rest),
            Stage::Enumerate => quote_spanned!(self.span=> let #item = (#position, #item); #rest),
            Stage::Filter(test) => quote_spanned!(self.span=> if #test { #rest }),
            Stage::FilterMap(value) => quote_spanned!(self.span=> if let ::core::option::Option::Some(#item) = #value { #rest }),
            Stage::FlatMap(items) => quote_spanned!(self.span=> for #item in #items { #rest }),
        })
    }
}

impl Stage {
    /// Whether each item gives exactly one.
    pub(super) fn keeps_positions(&self) -> bool {
        matches!(self, Stage::Map(_) | Stage::Enumerate)
    }
}
