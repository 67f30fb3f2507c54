//! Asks the compiler what host code's calls reach and what its drops do, and reads the answers.
//!
//! Invariant: a question's number comes from tokens alone, and so is the same in every pass.

use super::Survey;
use super::operands::{is_asked, last_effect, operands};
use super::survey::Event;
use crate::edits::Edits;
use crate::function::{Function, hash};
use crate::syntax::{self, Declared};
use hetacc_compiler::{Call, HostCode};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::Expr;
use syn::spanned::Spanned;

#[derive(Clone, Copy)]
pub(crate) struct Questions<'f> {
    /// The function's.
    pub(super) key: &'f str,
}

impl<'f> Questions<'f> {
    pub(crate) fn of(function: &'f Function) -> Questions<'f> {
        Questions { key: &function.key }
    }

    fn number(self, code: &impl ToTokens) -> u64 {
        hash((
            self.key,
            code.to_token_stream().to_string(),
            code.span().start(),
        ))
    }

    pub(super) fn call(self, answers: &HostCode, expr: &Expr) -> Option<Call> {
        let is_call = !answers.calls.is_empty() && operands(expr).is_some();
        answers
            .calls
            .get(&is_call.then(|| self.number(expr))?)
            .copied()
            .filter(|&call| call != Call::Unknown)
    }

    /// Whether nothing reads the buffers of a variable at its end, or those of the old value in an assignment.
    pub(super) fn is_plain(self, answers: &HostCode, code: &impl ToTokens) -> bool {
        answers.plain.contains(&self.number(code))
    }

    /// The numbers of those about calls.
    pub(crate) fn about_calls(self, survey: &Survey<'_>) -> Vec<u64> {
        let exprs = survey.events().filter_map(Event::expr);
        exprs
            .filter(|expr| is_asked(expr))
            .map(|expr| self.number(expr))
            .collect()
    }

    /// In the IR pass.
    pub(crate) fn ask(
        self,
        function: &'f Function,
        survey: &Survey<'f>,
        library: &TokenStream,
        edits: &mut Edits<'f>,
    ) {
        let runtime = quote!(#library::__generated);
        let dropped = |name: &Ident| {
            let number = self.number(name);
            quote!(unsafe { #runtime::hooks::dropped(#number, #runtime::hooks::type_of(&raw const #name)) };)
        };
        for parameter in function
            .head
            .iter()
            .flat_map(|head| syntax::parameters(&head.sig))
        {
            edits.first.extend(match parameter {
                Declared::Variable(binding, _) if binding.attrs.is_empty() => {
                    Some(dropped(&binding.ident))
                }
                _ => None,
            });
        }
        edits.first.extend(survey.receiver.as_ref().map(dropped));
        for event in survey.events() {
            let runtime = runtime.clone();
            match (event.expr(), event.local()) {
                (Some(expr @ Expr::Assign(assignment)), _)
                    if syntax::place(&assignment.left).is_some() =>
                {
                    let number = self.number(expr);
                    edits.enclose(&assignment.right, move |value| quote!(#runtime::hooks::assigned(#number, #value, ::core::option::Option::None)));
                }
                (Some(expr), _) if is_asked(expr) => {
                    let number = self.number(expr);
                    let calling = quote!(#runtime::hooks::calling(#number));
                    let path = runtime.clone();
                    edits.enclose(
                        expr,
                        move |call| quote!(#path::then(#call, #path::hooks::called(#number))),
                    );
                    before_the_callee(expr, calling, runtime, edits);
                }
                (_, Some((local, Some(next))))
                    if local.init.is_some() && !crate::edits::may_remove(&local.attrs) =>
                {
                    // Where a pattern may fail, a name may be a constant's.
                    let variables = syntax::bindings(&local.pat)
                        .into_iter()
                        .filter(|it| !it.ident.to_string().starts_with(char::is_uppercase));
                    edits.before(next, variables.map(|it| dropped(&it.ident)).collect());
                }
                _ => {}
            }
        }
        (survey.formats.iter()).for_each(|(call, parsed)| edits.open(call, parsed));
    }
}

/// Has `code` evaluated after all of a call's operands that have effects.
pub(super) fn before_the_callee<'f>(
    call: &'f Expr,
    code: TokenStream,
    runtime: TokenStream,
    edits: &mut Edits<'f>,
) {
    match operands(call)
        .into_iter()
        .flatten()
        .rev()
        .find_map(last_effect)
    {
        Some(last) => edits.enclose(last, move |value| quote!(#runtime::then(#value, #code))),
        None => edits.enclose(call, move |call| quote!(#runtime::after(#code, #call))),
    }
}
