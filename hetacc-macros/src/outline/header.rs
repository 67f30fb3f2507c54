//! A loop's header, as its closure has it.
//!
//! What the host may compute in any way, such as a bound or a call that gives a slice, is *hoisted*: it is
//! evaluated before the closure. The rest stays inside, so that an `Array` is never asked for its
//! elements, and the compiler sees what the adapters do.
//!
//! Invariant: a name decides only where an expression is evaluated. What it means is left to its type.

use crate::chains::OF_SLICE;
use crate::edits::Edits;
use crate::syntax::{Code, generated, peel, place};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, ExprForLoop, ExprMethodCall};

const ADAPTERS: [&str; 8] = [
    "zip",
    "enumerate",
    "rev",
    "copied",
    "cloned",
    "step_by",
    "skip",
    "take",
];
const SOURCES: [&str; 8] = [
    "iter",
    "iter_mut",
    "into_iter",
    "chunks",
    "chunks_mut",
    "chunks_exact",
    "chunks_exact_mut",
    "windows",
];

/// An expression that is evaluated before the closure.
pub(crate) struct Hoisted<'f> {
    pub(crate) expr: &'f Expr,
    /// `&` or `&mut` for a place, which cannot be moved out of.
    pub(super) borrow: Option<TokenStream>,
}

impl Hoisted<'_> {
    /// What stands for the one with this number in the closure.
    pub(super) fn stand_in(&self, number: usize) -> TokenStream {
        let name = generated("header", number);
        if self.borrow.is_some() {
            quote!((*#name))
        } else {
            quote!(#name)
        }
    }
}

fn call_of<'f>(expr: &'f Expr, names: &[&str]) -> Option<&'f ExprMethodCall> {
    match peel(expr) {
        Expr::MethodCall(call)
            if names.contains(&call.method.to_string().trim_start_matches(OF_SLICE)) =>
        {
            Some(call)
        }
        _ => None,
    }
}

/// In the order that the header evaluates them.
pub(crate) fn hoisted(header: &Expr) -> Vec<Hoisted<'_>> {
    let mut hoister = Hoister(Vec::new());
    hoister.iterator(header);
    hoister.0
}

struct Hoister<'f>(Vec<Hoisted<'f>>);

impl<'f> Hoister<'f> {
    fn iterator(&mut self, expr: &'f Expr) {
        let consumes = |call: &&ExprMethodCall| {
            !matches!(
                peel(&call.receiver),
                Expr::Index(_) | Expr::Field(_) | Expr::Unary(_)
            )
        };
        if let Some(call) =
            call_of(expr, &ADAPTERS).or(call_of(expr, &["into_iter"]).filter(consumes))
        {
            self.iterator(&call.receiver);
            match call.method == "zip" {
                true => call.args.iter().for_each(|other| self.iterator(other)),
                false => call.args.iter().for_each(|count| self.value(count)),
            }
        } else if let Some(call) = call_of(expr, &SOURCES) {
            let mutable = call
                .method
                .to_string()
                .ends_with("_mut")
                .then(|| quote!(mut));
            self.container(&call.receiver, quote!(&#mutable));
            call.args.iter().for_each(|size| self.value(size));
        } else if let Expr::Reference(syn::ExprReference {
            expr, mutability, ..
        }) = peel(expr)
        {
            self.container(expr, quote!(&#mutability));
        } else if place(expr).is_none() {
            self.value(expr);
        }
    }

    fn container(&mut self, expr: &'f Expr, borrow: TokenStream) {
        match peel(expr) {
            _ if place(expr).is_some() => {}
            Expr::Index(index) if matches!(peel(&index.index), Expr::Range(_)) => {
                self.container(&index.expr, borrow);
                self.value(&index.index);
            }
            Expr::Index(_) | Expr::Field(_) | Expr::Unary(_) => self.0.push(Hoisted {
                expr,
                borrow: Some(borrow),
            }),
            _ => self.value(expr),
        }
    }

    /// A literal or a constant tells the compiler more where it is.
    fn value(&mut self, expr: &'f Expr) {
        match peel(expr) {
            Expr::Lit(_) | Expr::Path(_) => {}
            Expr::Range(range) => range
                .start
                .iter()
                .chain(&range.end)
                .for_each(|end| self.value(end)),
            _ => self.0.push(Hoisted { expr, borrow: None }),
        }
    }
}

/// Has each header in the loop whose steps are uneven reach its items by position, and says whether there is any.
pub(super) fn reach_by_position<'f>(source: &'f ExprForLoop, edits: &mut Edits<'f>) -> bool {
    let mut headers = vec![&*source.expr];
    source.body.each_expr(&mut |expr| {
        if let Expr::ForLoop(inner) = expr {
            headers.push(&inner.expr);
        }
    });
    headers.retain(|header| is_uneven(header));
    headers
        .iter()
        .for_each(|header| probe_sources(header, false, edits));
    !headers.is_empty()
}

/// Whether `std` takes its first or its last step in another way than the rest.
fn is_uneven(iterator: &Expr) -> bool {
    call_of(iterator, &ADAPTERS).is_some_and(|call| {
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
        call.method == "skip"
            || call.method == "step_by"
            || call.method == "rev" && !is_plain(&call.receiver)
            || call.method == "zip" && call.args.iter().chain([&*call.receiver]).any(is_inclusive)
            || is_uneven(&call.receiver)
            || call.args.iter().any(is_uneven)
    })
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

fn probe_sources<'f>(iterator: &'f Expr, is_operand: bool, edits: &mut Edits<'f>) {
    match call_of(iterator, &ADAPTERS) {
        Some(call) => {
            probe_sources(&call.receiver, false, edits);
            let operands = call.args.iter().filter(|_| call.method == "zip");
            operands.for_each(|operand| probe_sources(operand, true, edits));
        }
        None => {
            if is_operand {
                edits.wrap(
                    iterator,
                    |value| quote!(::core::iter::IntoIterator::into_iter(#value)),
                );
            }
            edits.wrap(iterator, |value| probed(quote!(source), value));
        }
    }
    if is_operand {
        edits.wrap(iterator, |value| probed(quote!(operand), value));
    }
}
