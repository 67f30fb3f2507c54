//! Gives each iteration its own copy of a variable that is declared before the loop, and has no value there.
//!
//! No closure can capture such a variable. rustc has seen to it that an iteration assigns it before any use, and
//! that so does what follows the loop, which may have been empty.

use crate::edits::Edits;
use crate::function::{Function, Marked};
use crate::syntax::{Code, Declared, Rewrite, bindings, each_token, generated, words};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Expr, Local};

fn mentions(code: impl ToTokens, name: &Ident) -> usize {
    let mut count = 0;
    each_token(code.into_token_stream(), &mut |token| {
        count += usize::from(matches!(token, TokenTree::Ident(word) if word == name))
    });
    count
}

/// Those that the loop names, and that nothing before it has given a value for certain.
pub(super) fn privates<'f>(function: &'f Function, marked: &Marked<'f>) -> Vec<&'f Ident> {
    let declared = marked.scope.iter().filter_map(|declared| match declared {
        Declared::Variable(binding, Some(Local { init: None, .. })) => Some(&binding.ident),
        _ => None,
    });
    let is_shadowed = |name: &Ident| {
        bindings(&marked.source.pat)
            .iter()
            .any(|it| it.ident == *name)
    };
    let mut named = Vec::from_iter(
        declared.filter(|name| mentions(&marked.source.body, name) != 0 && !is_shadowed(name)),
    );
    if !named.is_empty() {
        let before = names_before(function, marked);
        named.retain(|name| {
            let uses = before.iter().filter(|word| word == name);
            uses.skip_while(|word| word.span().start() != name.span().start())
                .count()
                == 1
        });
    }
    named
}

/// The names up to the loop's body, other than those in the bodies of loops that may be empty and are not around it.
fn names_before<'f>(function: &'f Function, marked: &Marked<'f>) -> Vec<Ident> {
    let end = generated("end", 0);
    let mut edits = Edits::default();
    function.block.each_expr(&mut |expr| {
        if let Expr::ForLoop(syn::ExprForLoop { expr: head, .. })
        | Expr::While(syn::ExprWhile { cond: head, .. }) = expr
        {
            if std::ptr::eq(expr, marked.expr) {
                edits.replace(expr, quote!(#head #end));
            } else if !expr.any_expr(|part| std::ptr::eq(part, marked.expr)) {
                edits.replace(expr, quote!(#head));
            }
        }
    });
    let mut names = Vec::new();
    each_token(
        edits.printer(&function.block).statements(&function.block),
        &mut |token| {
            if let TokenTree::Ident(word) = token {
                names.push(word.clone());
            }
        },
    );
    names.truncate(names.iter().position(|word| *word == end).unwrap_or(0));
    names
}

/// Declares them again in the body. Gives the statements for before the closure, which keep each one's type.
pub(super) fn declare<'f>(
    function: &'f Function,
    marked: &Marked<'f>,
    edits: &mut Edits<'f>,
) -> TokenStream {
    let each = privates(function, marked)
        .into_iter()
        .enumerate()
        .map(|(number, name)| {
            let ty = generated("type", number);
            let tie = quote!(if false { #name = __hetacc::hooks::of_type(#ty); let _ = &#name; });
            edits.before(&marked.source.body.stmts[0], quote!(let mut #name; #tie));
            // The second assignment uses its `mut`.
            quote!(let #ty = ::core::marker::PhantomData; #tie #tie)
        });
    each.collect()
}

/// The numbers and fixed arrays from before the loop that nothing but the loop names, so that their last values are of no use.
pub(super) fn discarded(function: &Function, marked: &Marked<'_>) -> Vec<String> {
    // A format string names variables too.
    let texts = [
        function.block.to_token_stream(),
        marked.source.body.to_token_stream(),
    ]
    .map(|code| code.to_string());
    let is_owned = |value: &Expr| matches!(value, Expr::Lit(_) | Expr::Repeat(_));
    let declared = marked.scope.iter().filter_map(|declared| match declared {
        Declared::Variable(
            binding,
            Some(Local {
                init: Some(init), ..
            }),
        ) if is_owned(&init.expr) && binding.by_ref.is_none() => Some(binding.ident.to_string()),
        _ => None,
    });
    let is_discarded = |name: &String| {
        let [all, inside] = texts
            .each_ref()
            .map(|text| words(text).filter(|word| word == name).count());
        // A capture's name has `__` between its fields.
        inside != 0 && all == inside + 1 && !name.contains("__") && !name.starts_with('_')
    };
    declared.filter(is_discarded).collect()
}
