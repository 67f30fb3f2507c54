//! Has a closure capture the values of the statics that an earlier round has found it to read.

use super::markers;
use crate::function::{Function, Marked, hash};
use crate::syntax::{Code, Declared, declared_name};
use hetacc_compiler::OnceStatic;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use std::collections::BTreeMap;
use syn::Expr;

/// By each loop's [`identity`]. A path starts with `crate` or `::`.
pub(crate) type Statics = BTreeMap<u64, Vec<OnceStatic>>;

/// Unlike its site, it does not change with the other loops that are taken.
pub(crate) fn identity(function: &Function, marked: &Marked<'_>) -> u64 {
    hash((&function.key, marked.source.to_token_stream().to_string()))
}

/// What one loop's call needs for them.
#[derive(Default)]
pub(super) struct Captured {
    /// The variables that have the values.
    pub(super) variables: Vec<Ident>,
    /// The statements for before the closure.
    pub(super) before: TokenStream,
    /// Those for its start.
    pub(super) inside: TokenStream,
    /// Calls that end an `Option` of the name of a static with no value.
    pub(super) unset: TokenStream,
}

/// A static in a function has no path, and the loop may know another by a public one.
fn spelling(marked: &Marked<'_>, path: &str, name: &str) -> TokenStream {
    let is_local = |declared: &Declared<'_>| matches!(declared, Declared::Item(item) if declared_name(item).is_some_and(|it| it == name));
    let mut found = marked
        .scope
        .iter()
        .any(is_local)
        .then(|| Ident::new(name, marked.source.for_token.span).into_token_stream());
    marked.source.body.each_expr(&mut |expr| {
        if let Expr::Path(written) = expr
            && written
                .path
                .segments
                .last()
                .is_some_and(|last| last.ident == name)
        {
            found = Some(written.to_token_stream());
        }
    });
    found.unwrap_or_else(|| path.parse().unwrap_or_default())
}

pub(super) fn capture(marked: &Marked<'_>, statics: &[OnceStatic]) -> Captured {
    let mut captured = Captured::default();
    let is_compiled = markers::is_compiled();
    for OnceStatic { path, may_force } in statics {
        let name = path.rsplit("::").next().unwrap_or(path);
        // A message drops the underscores.
        let variable = Ident::new(&format!("__{name}"), Span::mixed_site());
        if captured.variables.contains(&variable) {
            continue;
        }
        let lock = spelling(marked, path, name);
        captured.before.extend(quote!(#[allow(non_snake_case)] let #variable = __hetacc::StaticValue::of(&#lock, #may_force);));
        captured
            .inside
            .extend(quote!(if #is_compiled { #variable.stand_for(&#lock); }));
        captured.unset.extend(quote!(.or(#variable.unset(#name))));
        captured.variables.push(variable);
    }
    captured
}
