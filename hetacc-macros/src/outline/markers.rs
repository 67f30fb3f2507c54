//! What a loop's clauses have to say at certain places in its body, as calls of the runtime's `hooks`.
//!
//! Each is under a condition that holds only in what the compiler reads. It cannot be left out of the program
//! itself, from which another crate may instantiate a generic loop.
//!
//! Invariant: a marker that is missing or in the wrong place costs speed or has the loop refused, and changes no result.

use crate::clauses::{Clauses, Variable};
use crate::edits::Edits;
use crate::errors::Errors;
use crate::function::{Function, Marked};
use crate::syntax::{self, Code, Declared, Form, Key, Operator, Rewrite, Update, generated, peel};
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

/// The variable that has that condition.
pub(super) fn is_compiled() -> Ident {
    generated("is_compiled", 0)
}

/// Keeps the loops that must run in parallel from being unrolled, however short they are.
pub(super) fn keep_loops<'f>(marked: &Marked<'f>, edits: &mut Edits<'f>) {
    let nest = std::iter::successors(Some(marked.source), |source| {
        Some(syntax::inner_loop(source)?.1)
    });
    let is_compiled = is_compiled();
    for source in nest.take(
        marked
            .clauses
            .collapse
            .as_ref()
            .map_or(1, |(depth, _)| *depth),
    ) {
        if let Some(first) = source.body.stmts.first() {
            edits.before(
                first,
                quote!(if #is_compiled { __hetacc::hooks::iteration(); }),
            );
        }
    }
}

pub(super) fn mark_reductions<'f>(
    function: &'f Function,
    marked: &Marked<'f>,
    edits: &mut Edits<'f>,
) {
    let is_compiled = is_compiled();
    let mut open = Vec::<(&Expr, Key)>::new();
    marked.source.body.each_expr(&mut |expr| {
        if let Some(call) = Update::of(expr).and_then(|update| apart(function, marked, update)) {
            let is_compiled = is_compiled.clone();
            edits.wrap(
                expr,
                move |written| quote!({ if !#is_compiled { #written; } else { #call; } }),
            );
        }
        let Expr::ForLoop(source) = expr else { return };
        for (operator, Variable { tokens, key, .. }) in
            Clauses::of(&source.attrs, &mut Errors::default())
                .unwrap_or_default()
                .reductions
        {
            let is_taken = marked
                .clauses
                .updated()
                .any(|outer| outer.key.overlaps(&key))
                || open.iter().any(|(outer, known)| {
                    *known == key && outer.any_expr(|part| std::ptr::eq(part, expr))
                });
            if !is_taken && !matches!(operator, Operator::Custom(_)) {
                edits.precede(
                    expr,
                    quote!(if #is_compiled { __hetacc::hooks::reduce(&mut #tokens); }),
                );
                open.push((expr, key));
            }
        }
    });
}

/// The place that this is an element of, or else itself.
fn indexed(expr: &Expr) -> Option<Key> {
    match peel(expr) {
        Expr::Index(index) => indexed(&index.expr),
        other => Some(syntax::place(other)?.1),
    }
}

/// Whether the variable starts as a literal, and so has operators that the compiler knows.
fn is_number(marked: &Marked<'_>, name: &str) -> bool {
    let declared = marked
        .scope
        .iter()
        .rfind(|declared| declared.is_variable(name));
    matches!(declared, Some(Declared::Variable(_, Some(syn::Local { init: Some(init), .. }))) if matches!(*init.expr, Expr::Lit(_)))
}

/// An update of a reduction's variable, with its operand apart from its function.
fn apart(function: &Function, marked: &Marked<'_>, update: Update<'_>) -> Option<TokenStream> {
    let key = indexed(update.target)?;
    let (operator, _) = marked
        .clauses
        .reductions
        .iter()
        .find(|(operator, variable)| variable.key.holds(&key) && update.applies(operator))?;
    let is_claimed = matches!(operator, Operator::Custom(_));
    if matches!(operator, Operator::And | Operator::Or)
        || !is_claimed && is_number(marked, key.root())
    {
        return None;
    }
    // An overflow is reported where the operation's first operand is.
    let [old, new] =
        ["__hetacc_old", "__hetacc_new"].map(|name| Ident::new(name, update.target.span()));
    let [borrows_target, borrows_operand] = update.borrows();
    let argument = |name: &Ident, is_borrowed| {
        if is_borrowed {
            quote!(&#name)
        } else {
            quote!(#name)
        }
    };
    let mut arguments = [
        argument(&old, borrows_target),
        argument(&new, borrows_operand),
    ];
    arguments.rotate_left(usize::from(update.is_reversed));
    let [left, right] = arguments;
    let result = match update.form {
        Form::Compound(operator) => quote!({ let mut #old = #old; #old #operator #new; #old }),
        Form::Binary(operator) => quote!(#left #operator #right),
        Form::Method(name) => quote!((#left).#name(#right)),
        Form::Call(path) => quote!(#path(#left, #right)),
        Form::Compare(operator) => quote!(if #left #operator #right { #new } else { #old }),
    };
    let plain = Edits::default();
    let [operand, target] =
        [update.operand, update.target].map(|expr| plain.printer(&function.block).expr(expr));
    let operand = if borrows_operand {
        quote!(::core::clone::Clone::clone(#operand))
    } else {
        operand
    };
    Some(
        quote_spanned!(update.target.span()=> __hetacc::hooks::update::<#is_claimed, _, _, _>(#operand, &mut #target, |#old, #new| #result)),
    )
}
