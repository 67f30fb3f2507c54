//! Marks inside `cfg_attr`, by which hetacc can be an optional feature of a user's crate.
//!
//! rustc decides a `cfg_attr` on the function before it calls the macro, but leaves those in the body
//! for later. The macro decides none itself. It expands to two more calls of itself, under the
//! predicate and under its negation, and rustc makes the one that applies.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;

/// Starts the clauses of such a call, before `true` or `false`.
const ANSWER: char = '@';

pub(crate) enum Resolved {
    /// No mark is conditional any more.
    Done {
        clauses: TokenStream,
        item: TokenStream,
    },
    /// What to expand to.
    Asked(TokenStream),
}

pub(crate) fn resolve(
    clauses: TokenStream,
    mut item: TokenStream,
    library: &TokenStream,
) -> Resolved {
    let mut clauses: Vec<_> = clauses.into_iter().collect();
    if let [TokenTree::Punct(start), TokenTree::Ident(answer), ..] = &clauses[..]
        && start.as_char() == ANSWER
        && let Some(predicate) = first_predicate(item.clone())
    {
        item = decided(item, &predicate.to_string(), answer == "true");
        clauses.drain(..2);
    }
    match first_predicate(item.clone()) {
        Some(predicate) => Resolved::Asked(quote! {
            #[cfg_attr(#predicate, #library::offload(@true #(#clauses)*))]
            #[cfg_attr(not(#predicate), #library::offload(@false #(#clauses)*))]
            #item
        }),
        None => Resolved::Done {
            clauses: clauses.into_iter().collect(),
            item,
        },
    }
}

/// The code without any mark, for a function that is too new to be parsed.
pub(crate) fn without_marks(item: TokenStream) -> TokenStream {
    replace_attributes(item, &mut |attribute| is_mark(attribute).then(Vec::new))
}

fn first_predicate(item: TokenStream) -> Option<TokenStream> {
    let mut first = None;
    replace_attributes(item, &mut |attribute| {
        first = first
            .take()
            .or_else(|| Some(conditional_mark(attribute)?.0));
        None
    });
    first
}

fn decided(item: TokenStream, predicate: &str, holds: bool) -> TokenStream {
    replace_attributes(item, &mut |attribute| {
        let (condition, attributes) = conditional_mark(attribute)?;
        (condition.to_string() == predicate).then(|| if holds { attributes } else { Vec::new() })
    })
}

/// The predicate and the attributes of a `cfg_attr` with a mark in it.
fn conditional_mark(attribute: &TokenStream) -> Option<(TokenStream, Vec<TokenStream>)> {
    let tokens: Vec<_> = attribute.clone().into_iter().collect();
    let [TokenTree::Ident(name), TokenTree::Group(arguments)] = &tokens[..] else {
        return None;
    };
    let arguments: Vec<_> = arguments.stream().into_iter().collect();
    let mut parts = (arguments.split(|token| is_punct(token, ',')))
        .filter(|part| !part.is_empty())
        .map(|part| TokenStream::from_iter(part.iter().cloned()));
    let predicate = parts.next().filter(|_| name == "cfg_attr")?;
    let attributes: Vec<_> = parts.collect();
    let has_mark = |attribute| is_mark(attribute) || conditional_mark(attribute).is_some();
    // In the definition of a macro, a predicate may have blanks.
    (attributes.iter().any(has_mark) && !predicate.to_string().contains('$'))
        .then_some((predicate, attributes))
}

fn is_mark(attribute: &TokenStream) -> bool {
    let meta = syn::parse2::<syn::Meta>(attribute.clone());
    meta.is_ok_and(|meta| crate::syntax::is_mark_path(meta.path()))
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

/// Calls `replace` with the contents of each `#[..]`. It may give the contents of others in its place.
fn replace_attributes(
    tokens: TokenStream,
    replace: &mut impl FnMut(&TokenStream) -> Option<Vec<TokenStream>>,
) -> TokenStream {
    let mut output: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let TokenTree::Group(group) = token else {
            output.push(token);
            continue;
        };
        let with_contents = |contents| {
            let mut copy = Group::new(group.delimiter(), contents);
            copy.set_span(group.span());
            TokenTree::from(copy)
        };
        let is_attribute = group.delimiter() == Delimiter::Bracket
            && output.last().is_some_and(|last| is_punct(last, '#'));
        match is_attribute.then(|| replace(&group.stream())).flatten() {
            Some(attributes) => {
                let pound = output.pop();
                for contents in attributes {
                    output.extend(pound.clone().into_iter().chain([with_contents(contents)]));
                }
            }
            None => output.push(with_contents(replace_attributes(group.stream(), replace))),
        }
    }
    output.into_iter().collect()
}
