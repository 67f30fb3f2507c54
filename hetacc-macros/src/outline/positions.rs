//! Has the compiler reach a header's items by position, where its own iterator would hide that its steps are even.
//!
//! Invariant: only compiled code has such a header. A loop that runs serially has its own.

use super::header::{ADAPTERS, JOINS, call_of, generated_call, like};
use crate::chains::{Producer, Producers};
use crate::edits::Edits;
use crate::function::Function;
use crate::syntax::{Code, Rewrite, generated, peel};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, ExprForLoop};

/// Edits each such header in the loop. It says whether there is any.
pub(super) fn reach_by_position<'f>(
    source: &'f ExprForLoop,
    function: &'f Function,
    edits: &mut Edits<'f>,
) -> bool {
    let producers = &function.chains.producers;
    let mut headers = vec![&*source.expr];
    source.body.each_expr(&mut |expr| {
        if let Expr::ForLoop(inner) = expr {
            headers.push(&inner.expr);
        }
    });
    headers.retain(|header| is_uneven(header) || has_producers(header, producers));
    headers
        .iter()
        .for_each(|header| probe_sources(header, false, function, edits));
    !headers.is_empty()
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
