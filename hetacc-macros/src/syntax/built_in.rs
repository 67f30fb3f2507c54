//! The macros of `core` that take expressions, as expressions that print as those macros again.

use super::identifiers;
use crate::syntax;
use proc_macro2::Ident;
use quote::{ToTokens, quote};
use std::collections::BTreeSet;
use syn::punctuated::Punctuated;
use syn::{Expr, Macro, Token, parse_quote};

/// For the macros of `std` that format a message, how many expressions come before it.
pub(crate) fn leading_arguments(name: &str) -> Option<usize> {
    match name {
        "panic" | "unreachable" | "todo" | "unimplemented" | "format_args" | "format" | "print"
        | "println" | "eprint" | "eprintln" => Some(0),
        "assert" | "debug_assert" | "write" | "writeln" => Some(1),
        "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" => Some(2),
        _ => None,
    }
}

/// A macro that takes `leading` expressions, and then perhaps a message.
pub(crate) fn formatting(call: &Macro, leading: usize) -> Option<Expr> {
    let arguments = call
        .parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
        .ok()?;
    let mut arguments: Vec<_> = arguments.into_iter().collect();
    let mut named = BTreeSet::new();
    for argument in arguments.iter_mut().skip(leading + 1) {
        if let Expr::Assign(assignment) = argument {
            named.extend(identifiers(&assignment.left));
            *assignment.left = Expr::Verbatim(assignment.left.to_token_stream());
        }
    }
    match arguments.get(leading) {
        Some(Expr::Lit(syn::ExprLit {
            lit: syn::Lit::Str(message),
            ..
        })) => {
            let span = message.span();
            for name in inline_arguments(&message.value())
                .into_iter()
                .filter(|name| named.insert(name.clone()))
            {
                let name = Ident::new(&name, span);
                let mut assignment: syn::ExprAssign = parse_quote!(#name = #name);
                *assignment.left = Expr::Verbatim(name.into_token_stream());
                arguments.push(Expr::Assign(assignment));
            }
        }
        // The message would quote the condition as rewritten.
        None if syntax::text(&call.path).ends_with("assert") => {
            let message = format!("assertion failed: {}", as_written(call))
                .replace('{', "{{")
                .replace('}', "}}");
            arguments.push(parse_quote!(#message));
        }
        _ => {}
    }
    let path = &call.path;
    let bang = &call.bang_token;
    Some(Expr::Call(syn::ExprCall {
        attrs: Vec::new(),
        func: Box::new(Expr::Verbatim(quote!(#path #bang))),
        paren_token: syn::token::Paren(*call.delimiter.span()),
        args: arguments.into_iter().collect(),
    }))
}

fn as_written(call: &Macro) -> String {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let printed = call.tokens.to_string();
    let source = call
        .delimiter
        .span()
        .join()
        .source_text()
        .unwrap_or_default();
    let source = source
        .get(1..source.len().saturating_sub(1))
        .unwrap_or_default();
    let text = if squeezed(source) == squeezed(&printed) {
        source
    } else {
        &printed
    };
    text.split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .trim_end_matches([',', ' '])
        .to_owned()
}

/// The names in `"{x} {y:>width$}"`.
fn inline_arguments(message: &str) -> Vec<String> {
    let message = message.replace("{{", "");
    let fields = message
        .split('{')
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('}')?.0));
    let names = fields.flat_map(|field| {
        let (name, format) = field.split_once(':').unwrap_or((field, ""));
        let counts = format
            .split_inclusive('$')
            .filter_map(|part| super::words(part.strip_suffix('$')?).last());
        counts
            .map(|count| count.trim_start_matches('0'))
            .chain([name.trim()])
    });
    names
        .filter(|name| *name == "self" || syn::parse_str::<Ident>(name).is_ok())
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_names_in_a_message() {
        let names = super::inline_arguments("{{no}} {} {0} {x} {y:>0width$.digits$} {:?}");
        assert_eq!(names, ["x", "width", "digits", "y"]);
    }
}
