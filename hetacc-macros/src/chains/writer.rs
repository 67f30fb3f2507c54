//! What one chain's code is written with, and how it calls the user's closures.

use super::calls::{Obstacle, Resolution};
use crate::edits::Edits;
use crate::syntax::{Code, Rewrite, generated, peel, place};
use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{Block, Expr};

#[derive(Clone, Copy)]
pub(super) struct Writer<'w> {
    /// It has the chain's place, so that rustc's errors are blamed on that, and a macro's hygiene.
    pub(super) span: Span,
    /// The path of the runtime's module `chains`.
    pub(super) support: &'w TokenStream,
    pub(super) resolution: &'w Resolution<'w>,
    /// The function's.
    pub(super) block: &'w Block,
    /// What the chains inside its closures have become.
    pub(super) nested: &'w Edits<'w>,
    /// Tells its variables from those of the chains around it and inside it.
    pub(super) number: usize,
    /// Whether the chain's statement has a mark, which allows another order and vouches for a comparison.
    pub(super) is_marked: bool,
    /// Whether its closures must not change what they capture.
    pub(super) forbids_state: bool,
}

/// As `quote!`, with a writer's span.
macro_rules! code {
    ($writer:expr => $($token:tt)*) => { quote::quote_spanned!($writer.span=> $($token)*) };
}

pub(super) use code;

impl Writer<'_> {
    pub(super) fn name(self, kind: &str) -> Ident {
        let mut name = generated(kind, self.number);
        name.set_span(self.span);
        name
    }

    /// So many different ones.
    pub(super) fn names(self, kind: &str, count: usize) -> Vec<Ident> {
        (0..count)
            .map(|number| self.name(&format!("{kind}{number}_")))
            .collect()
    }

    fn closure(self, written: &Expr) -> TokenStream {
        match written.any_expr(|part| self.nested.is_replaced(part)) {
            true => self.nested.printer(self.block).expr(written),
            false => written.to_token_stream(),
        }
    }

    /// A closure that does what an argument with so many parameters does, and that each iteration can make anew.
    pub(super) fn function(
        self,
        argument: &Expr,
        parameters: usize,
    ) -> Result<TokenStream, Obstacle> {
        let names = self.names("argument", parameters);
        let is_named = |expr: &Expr| matches!(expr, Expr::Path(_)) || place(expr).is_some();
        let call = |named: &Expr| code!(self => |#(#names),*| (#named)(#(#names),*));
        match peel(argument) {
            written @ Expr::Closure(_) => Ok(self.closure(written)),
            Expr::Reference(syn::ExprReference { expr, .. }) if is_named(expr) => Ok(call(expr)),
            named if is_named(named) => Ok(call(named)),
            _ => Err("takes a function that is neither a closure nor a name".into()),
        }
    }

    /// The same for a parameter whose bound is `Fn`, and takes references.
    pub(super) fn shared_function(self, argument: &Expr) -> Result<TokenStream, Obstacle> {
        match peel(argument) {
            written @ Expr::Closure(_) => Ok(self.closure(written)),
            named @ (Expr::Path(_) | Expr::Field(_)) => Ok(code!(self => &#named)),
            other => self.function(other, 0).map(|_| other.to_token_stream()),
        }
    }

    /// The result of an argument for these values.
    pub(super) fn applied_to_all(
        self,
        argument: &Expr,
        values: &[impl ToTokens],
    ) -> Result<TokenStream, Obstacle> {
        let support = self.support;
        let function = self.function(argument, values.len())?;
        // The chain has one copy of any other closure and the loop has many, so that must not change itself.
        let borrows = matches!(
            peel(argument),
            Expr::Closure(syn::ExprClosure { capture: None, .. }) | Expr::Reference(_)
        );
        let apply = match borrows && !self.forbids_state {
            true => quote::format_ident!("apply_{}", values.len()),
            false => quote::format_ident!("stateless_{}", values.len()),
        };
        Ok(code!(self => #support::#apply(#(#values,)* #function)))
    }

    pub(super) fn applied(
        self,
        argument: &Expr,
        value: impl ToTokens,
    ) -> Result<TokenStream, Obstacle> {
        self.applied_to_all(argument, &[value])
    }
}
