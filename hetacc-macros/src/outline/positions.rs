//! Has the compiler reach a header's items by position, where its own iterator would hide that its steps are even.
//!
//! Invariant: only compiled code has such a header, and the host where it resumes that. A loop that runs serially has its own.

use super::header::{generated_call, like};
use crate::chains::{Producer, Producers, last_call};
use crate::edits::Edits;
use crate::function::Function;
use crate::function::adapters::{ADAPTERS, JOINS, SOURCES, call_of};
use crate::syntax::{Code, Rewrite, each_token, generated, identifiers, peel, variable};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{Expr, ExprForLoop, Local, Pat};

/// Has a header be a sequence, which the compiler refuses unless all its sources are.
pub(super) fn as_one_sequence<'f>(header: &'f Expr, function: &'f Function, edits: &mut Edits<'f>) {
    probe_sources(header, true, function, edits);
}

/// Edits each such header in the loop, or only in its body. It says whether there is any.
pub(super) fn reach_by_position<'f>(
    source: &'f ExprForLoop,
    with_own: bool,
    function: &'f Function,
    edits: &mut Edits<'f>,
) -> bool {
    let producers = &function.chains.producers;
    let mut headers = Vec::from_iter(with_own.then_some(&*source.expr));
    source.body.each_expr(&mut |expr| {
        if let Expr::ForLoop(inner) = expr {
            headers.push(&inner.expr);
        }
    });
    headers.retain(|header| is_uneven(header) || has_producers(header, producers));
    headers
        .iter()
        .for_each(|header| probe_sources(header, false, function, edits));
    let strided = strided(source, &headers);
    for &items in &strided {
        probe_sources(items, false, function, edits);
        // A sequence's own adapters take only sequences.
        edits.wrap(
            items,
            |value| quote!(::core::iter::Iterator::map(#value, ::core::convert::identity)),
        );
    }
    !headers.is_empty() || !strided.is_empty()
}

/// The iterators with a `step_by` that the body's chains go through, as a matrix's column is, other than in those `headers`.
/// No code can tell their types.
fn strided<'f>(source: &'f ExprForLoop, headers: &[&Expr]) -> Vec<&'f Expr> {
    let mut chains = Vec::new();
    source.body.each_expr(&mut |expr| match expr {
        Expr::ForLoop(inner) if !headers.iter().any(|it| std::ptr::eq(*it, &*inner.expr)) => {
            chains.push(&*inner.expr)
        }
        Expr::MethodCall(call) if last_call(expr).is_some() => chains.push(&*call.receiver),
        _ => {}
    });
    let mut found = Vec::new();
    while let Some(items) = chains.pop().map(peel) {
        if is_strided(items) {
            found.push(items);
        } else if let Some(call) = call_of(items, &ADAPTERS).or(call_of(items, &["map", "filter"]))
        {
            chains.push(&call.receiver);
            chains.extend(
                call.args
                    .iter()
                    .filter(|_| JOINS.iter().any(|name| call.method == name)),
            );
        } else if let Some(name) = variable(items) {
            chains.extend(only_value(source, name));
        }
    }
    found
}

/// Whether it is a slice's iterator, with a `step_by` among adapters that take no other.
fn is_strided(items: &Expr) -> bool {
    let adapters = std::iter::successors(call_of(items, &ADAPTERS), |call| {
        call_of(&call.receiver, &ADAPTERS)
    });
    let adapters = Vec::from_iter(adapters);
    adapters.iter().any(|call| call.method == "step_by")
        && adapters
            .iter()
            .all(|call| JOINS.iter().all(|name| call.method != name))
        && adapters
            .last()
            .is_some_and(|first| call_of(&first.receiver, &SOURCES).is_some())
}

/// What a `let` in the loop gives a variable, if the loop has that name in only one other place.
fn only_value<'f>(source: &'f ExprForLoop, name: &Ident) -> Option<&'f Expr> {
    struct Lets<'f, 'n>(&'n Ident, Option<&'f Expr>);

    impl<'f> Visit<'f> for Lets<'f, '_> {
        fn visit_local(&mut self, local: &'f Local) {
            match (&local.pat, &local.init) {
                (Pat::Ident(it), Some(init)) if it.ident == *self.0 => self.1 = Some(&init.expr),
                _ => visit::visit_local(self, local),
            }
        }
    }

    let mut uses = 0;
    each_token(source.to_token_stream(), &mut |token| {
        uses += usize::from(matches!(token, TokenTree::Ident(it) if it == name));
    });
    let mut lets = Lets(name, None);
    lets.visit_block(&source.body);
    // In `let x = x`, that place is the value.
    lets.1
        .filter(|value| uses == 2 && !identifiers(value).contains(&name.to_string()))
}

/// The producer that this is, or that its `into_iter` takes.
fn producer<'f>(iterator: &'f Expr, producers: &Producers) -> Option<(&'f Expr, Producer)> {
    let inner = call_of(iterator, &["into_iter"]).map(|call| &*call.receiver);
    let of_call = inner.and_then(|inner| producer(inner, producers));
    match (producers.get(iterator), inner) {
        _ if of_call.is_some() => of_call,
        (Some(Producer::Array), Some(array)) => Some((array, Producer::Array)),
        (found, _) => Some((peel(iterator), found?)),
    }
}

fn has_producers(iterator: &Expr, producers: &Producers) -> bool {
    match call_of(iterator, &ADAPTERS) {
        Some(call) => call
            .args
            .iter()
            .chain([&*call.receiver])
            .any(|it| has_producers(it, producers)),
        None => producer(iterator, producers).is_some(),
    }
}

/// Whether `std` takes its first or its last step in another way than the rest.
fn is_uneven(iterator: &Expr) -> bool {
    let Some(call) = call_of(iterator, &ADAPTERS) else {
        return generated_call(iterator).is_some();
    };
    let is_plain = |items: &Expr| {
        matches!(peel(items), Expr::Range(_)) || call_of(items, &["iter", "iter_mut"]).is_some()
    };
    let is_inclusive = |items: &Expr| {
        matches!(
            peel(items),
            Expr::Range(syn::ExprRange {
                limits: syn::RangeLimits::Closed(_),
                ..
            })
        )
    };
    ["skip", "step_by", "chain"]
        .iter()
        .any(|name| call.method == name)
        || call.method == "rev" && !is_plain(&call.receiver)
        || call.method == "zip" && call.args.iter().chain([&*call.receiver]).any(is_inclusive)
        || is_uneven(&call.receiver)
        || call.args.iter().any(is_uneven)
}

/// The same items, as the runtime's `positions` give them for a `source` or an `operand`.
pub(super) fn probed(role: TokenStream, value: TokenStream) -> TokenStream {
    let name = generated("items", 0);
    quote!((match (#value,) { (#name,) => {
#[allow(unused_imports)]
use __hetacc::iterators::{AnyIterator as _, AnyOperand as _, IsSequence as _, StandardSource as _};
(&__hetacc::iterators::Probe::of(&#name)).#role()(#name)
} }))
}

fn probe_sources<'f>(
    iterator: &'f Expr,
    is_operand: bool,
    function: &'f Function,
    edits: &mut Edits<'f>,
) {
    if let Some(call) = call_of(iterator, &ADAPTERS) {
        probe_sources(&call.receiver, false, function, edits);
        let operands = call
            .args
            .iter()
            .filter(|_| JOINS.iter().any(|name| call.method == name));
        operands.for_each(|operand| probe_sources(operand, true, function, edits));
    } else if let Some((expr, kind)) = producer(iterator, &function.chains.producers) {
        as_sequence(expr, kind, function, edits);
    } else {
        if is_operand {
            edits.wrap(
                iterator,
                |value| quote!(::core::iter::IntoIterator::into_iter(#value)),
            );
        }
        edits.wrap(iterator, |value| probed(quote!(source), value));
    }
    if is_operand {
        edits.wrap(iterator, |value| probed(quote!(operand), value));
    }
}

fn as_sequence<'f>(expr: &'f Expr, kind: Producer, function: &'f Function, edits: &mut Edits<'f>) {
    if let (Expr::MethodCall(call), Producer::Elements | Producer::Indexed | Producer::Windows) =
        (expr, kind)
    {
        let printer = edits.printer(&function.block);
        let array = printer.expr(&call.receiver);
        let size = call.args.first().map(|size| printer.expr(size));
        let windows = size.iter();
        drop(printer);
        let view = like(call, "__hetacc_view");
        edits.replace(
            expr,
            quote!((#array).#view() #(.__hetacc_each_window(#windows))*),
        );
    }
    match kind {
        Producer::Windows => {}
        Producer::Indexed => edits.wrap(
            expr,
            |value| quote!((#value).__hetacc_producer().__hetacc_indexed(__hetacc_pattern)),
        ),
        _ => edits.wrap(expr, |value| quote!((#value).__hetacc_producer())),
    }
}
