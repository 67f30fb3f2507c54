//! The mistakes that a function's tokens show, and so `cargo check` too.

use super::jumps::check_jumps;
use super::{Function, Marked, Marks};
use crate::clauses::Clauses;
use crate::errors::Errors;
use crate::syntax::{self, Code, Declared, declared_name};
use quote::{ToTokens, quote};
use std::collections::BTreeSet;
use syn::Expr;

pub(crate) fn check(function: &Function, marks: &Marks<'_>, errors: &mut Errors) {
    let mut names = Vec::from_iter(marks.loops.iter().map(names_in));
    // A clause may be meant for a loop that the search has left on the host.
    function.block.each_expr(&mut |expr| {
        if function.search.is_some()
            && (matches!(expr, Expr::ForLoop(_)) || crate::chains::last_call(expr).is_some())
        {
            names.push(words_in(expr));
        }
    });
    for (marked, named) in marks.loops.iter().zip(&names) {
        check_jumps(marked.source, errors);
        marked.source.body.each_expr(&mut |expr| {
            if let Expr::ForLoop(inner) = expr
                && let Some(clauses) = Clauses::of(&inner.attrs, errors)
            {
                check_inner(&clauses, inner, errors);
            }
        });
        // A clause that names nothing of the loops is a typo, or is meant for another loop.
        for variable in marked.clauses.variables() {
            let uses_it = |names: &BTreeSet<String>| {
                names.contains(variable.key.root().trim_start_matches("r#"))
            };
            // A region's may be meant for the functions that it calls.
            let mut declared = marks.regions.iter().flat_map(|region| &region.clauses.data);
            let is_for_another =
                declared.any(|(_, other)| other.key == variable.key) || names.iter().any(uses_it);
            if !(uses_it(named) || variable.is_inherited && is_for_another) {
                let cause = format!(
                    "this clause names `{}`, which the loop does not take from outside",
                    variable.key
                );
                errors.add(
                    &variable.tokens,
                    cause,
                    "check the name, or remove the clause",
                );
            }
        }
    }
}

fn words_in(code: impl ToTokens) -> BTreeSet<String> {
    syntax::words(&code.into_token_stream().to_string())
        .map(String::from)
        .collect()
}

/// With those in the closures and the macros from before the loop that it uses.
fn names_in(marked: &Marked<'_>) -> BTreeSet<String> {
    let mut names = &words_in(&marked.source.expr) | &words_in(&marked.source.body);
    for declared in marked.scope.iter().rev() {
        match declared {
            Declared::Variable(
                binding,
                Some(syn::Local {
                    init: Some(init), ..
                }),
            ) if matches!(*init.expr, Expr::Closure(_))
                && names.contains(&binding.ident.to_string()) =>
            {
                names.extend(words_in(&init.expr))
            }
            Declared::Item(item)
                if declared_name(item).is_some_and(|name| names.contains(&name)) =>
            {
                names.extend(words_in(item))
            }
            _ => {}
        }
    }
    names
}

fn check_inner(clauses: &Clauses, source: &syn::ExprForLoop, errors: &mut Errors) {
    let data = clauses.data.iter().map(|(_, variable)| variable);
    let variables = data
        .chain(&clauses.scans)
        .chain(&clauses.atomics)
        .chain(&clauses.privates)
        .map(|variable| &variable.tokens);
    let values = variables
        .chain(&clauses.conditions)
        .chain(&clauses.device)
        .map(|tokens| quote!(#tokens));
    let keywords = [
        &clauses.independent,
        &clauses.asynchronous,
        &clauses.region,
        &clauses.fast_math,
    ]
    .into_iter()
    .flatten();
    let keywords = keywords
        .chain(clauses.instances.iter().map(|(name, _)| name))
        .map(|name| quote!(#name));
    if let Some(tokens) = values
        .chain(clauses.collapse.iter().map(|(_, depth)| quote!(#depth)))
        .chain(keywords)
        .next()
    {
        errors.add(
            tokens,
            "inside a marked loop, only `reduction` can mark another",
            "move this clause to the outer mark",
        );
    }
    let names = words_in(&source.body);
    for (_, variable) in clauses
        .reductions
        .iter()
        .filter(|(_, it)| !names.contains(it.key.root().trim_start_matches("r#")))
    {
        let cause = format!("this loop updates no `{}` from before it", variable.key);
        errors.add(
            &variable.tokens,
            cause,
            "name the variable that its iterations share",
        );
    }
}
