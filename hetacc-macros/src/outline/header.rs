//! A loop's header, as its closure has it.
//!
//! What the host may compute in any way, such as a bound or a call that gives a slice, is *hoisted*: it is
//! evaluated before the closure. The rest stays inside, so that an `Array` is never asked for its
//! elements, and the compiler sees what the adapters do.
//!
//! Invariant: a name decides only where an expression is evaluated. What it means is left to its type.

use crate::chains::{GENERATED, Producer, Producers, is_producer};
use crate::function::adapters::{ADAPTERS, JOINS, SOURCES, call_of};
use crate::syntax::{Rewrite, generated, peel, place};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{Expr, ExprMethodCall, Token};

const ALONG_AN_AXIS: [&str; 4] = ["lanes", "lanes_mut", "axis_iter", "axis_iter_mut"];

/// An expression that is evaluated before the closure.
pub(crate) struct Hoisted<'f> {
    pub(crate) expr: &'f Expr,
    form: Form<'f>,
}

enum Form<'f> {
    Value,
    /// A place, which cannot be moved out of, with its `&` or `&mut`.
    Place(TokenStream),
    /// `lanes` or `axis_iter`, along an axis that only the call knows. The host moves that to a fixed place in a view.
    Axis(&'f ExprMethodCall),
}

impl<'f> Hoisted<'f> {
    /// Whether the host only evaluates it.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.form, Form::Value)
    }

    /// What the host evaluates.
    pub(super) fn value(&self, printer: &impl Rewrite<'f>) -> TokenStream {
        let written = printer.expr(self.expr);
        match &self.form {
            Form::Value => written,
            Form::Place(borrow) => quote!(#borrow #written),
            Form::Axis(call) => {
                let (array, axis) = (printer.expr(&call.receiver), printer.expr(&call.args[0]));
                let view = like(call, "__hetacc_view");
                match gives_lanes(call) {
                    true => quote!(__hetacc_axis_last((#array).#view(), #axis)),
                    false => quote!(__hetacc_axis_first((#array).#view(), #axis)),
                }
            }
        }
    }

    /// What stands for the one with this number in the closure.
    pub(super) fn stand_in(&self, number: usize) -> TokenStream {
        let name = generated("header", number);
        match &self.form {
            Form::Value => quote!(#name),
            Form::Place(_) => quote!((*#name)),
            Form::Axis(call) => {
                let method = like(
                    call,
                    if gives_lanes(call) {
                        "rows"
                    } else {
                        "outer_iter"
                    },
                );
                quote!(#name.#method())
            }
        }
    }
}

fn gives_lanes(call: &ExprMethodCall) -> bool {
    call.method.to_string().starts_with("lanes")
}

/// This method, in its `_mut` form if the call's is one.
pub(super) fn like(call: &ExprMethodCall, method: &str) -> Ident {
    match call.method.to_string().ends_with("_mut") {
        true => format_ident!("{method}_mut"),
        false => format_ident!("{method}"),
    }
}

/// The call that this is, if it is of one of the runtime's functions.
pub(super) fn generated_call(expr: &Expr) -> Option<&syn::ExprCall> {
    match peel(expr) {
        Expr::Call(call) if matches!(&*call.func, Expr::Path(name) if name.path.segments.last().is_some_and(|it| it.ident.to_string().starts_with(GENERATED))) => {
            Some(call)
        }
        _ => None,
    }
}

fn is_literal(expr: &Expr) -> bool {
    matches!(expr, Expr::Lit(_))
}

fn is_literal_axis(expr: &Expr) -> bool {
    matches!(peel(expr), Expr::Call(call) if call.args.iter().all(is_literal)
        && matches!(&*call.func, Expr::Path(name) if name.path.segments.last().is_some_and(|it| it.ident == "Axis")))
}

/// In the order that the header evaluates them.
pub(crate) fn hoisted<'f>(header: &'f Expr, producers: &Producers) -> Vec<Hoisted<'f>> {
    let mut hoister = Hoister(Vec::new(), producers);
    hoister.iterator(header);
    hoister.0
}

struct Hoister<'f, 'p>(Vec<Hoisted<'f>>, &'p Producers);

impl<'f> Hoister<'f, '_> {
    fn iterator(&mut self, expr: &'f Expr) {
        let consumes = |call: &&ExprMethodCall| {
            !matches!(
                peel(&call.receiver),
                Expr::Index(_) | Expr::Field(_) | Expr::Unary(_)
            )
        };
        let name = match peel(expr) {
            Expr::MethodCall(call) => call.method.to_string(),
            _ => String::new(),
        };
        let generated = name.strip_prefix(GENERATED);
        let takes_iterators =
            JOINS.contains(&&*name) || matches!(generated, Some("and" | "copy_mut"));
        let is_of_an_array = self.1.get(expr).is_some_and(|it| it != Producer::Array);
        match peel(expr) {
            Expr::MethodCall(call) if generated == Some("producer") => {
                self.producer(&call.receiver)
            }
            Expr::MethodCall(call)
                if matches!(generated, Some("and" | "indexed"))
                    || call_of(expr, &ADAPTERS)
                        .or(call_of(expr, &["into_iter"]).filter(consumes))
                        .is_some() =>
            {
                self.iterator(&call.receiver);
                self.arguments(call, takes_iterators);
            }
            Expr::MethodCall(call)
                if generated.is_some() || is_of_an_array || call_of(expr, &SOURCES).is_some() =>
            {
                self.source(expr, call, takes_iterators)
            }
            Expr::Reference(syn::ExprReference {
                expr, mutability, ..
            }) => self.container(expr, quote!(&#mutability)),
            _ if let Some(call) = generated_call(expr) => call
                .args
                .iter()
                .take(2)
                .for_each(|factor| self.iterator(factor)),
            _ if place(expr).is_some() => {}
            Expr::Macro(call) if self.is_plain_zip(&call.mac) => {}
            _ => self.value(expr),
        }
    }

    /// Whether it is an `izip!` with nothing to hoist, and no adapter.
    fn is_plain_zip(&self, call: &syn::Macro) -> bool {
        let is_plain =
            |items: &Expr| call_of(items, &ADAPTERS).is_none() && hoisted(items, self.1).is_empty();
        call.path
            .segments
            .last()
            .is_some_and(|it| it.ident == "izip")
            && (call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated))
                .is_ok_and(|operands| operands.iter().all(is_plain))
    }

    /// One of a `Zip`'s. Only the arrays in it may be captured, since the compiler knows no other type's extent.
    fn producer(&mut self, expr: &'f Expr) {
        match peel(expr) {
            Expr::MethodCall(call) if is_producer(&call.method.to_string()) => {
                self.source(expr, call, false)
            }
            _ => self.iterator(expr),
        }
    }

    fn source(&mut self, expr: &'f Expr, call: &'f ExprMethodCall, takes_iterators: bool) {
        if self.1.get(expr) == Some(Producer::Call)
            && ALONG_AN_AXIS.iter().any(|name| call.method == name)
            && !is_literal_axis(&call.args[0])
        {
            return self.0.push(Hoisted {
                expr: peel(expr),
                form: Form::Axis(call),
            });
        }
        let mutable = call
            .method
            .to_string()
            .ends_with("_mut")
            .then(|| quote!(mut));
        self.container(&call.receiver, quote!(&#mutable));
        self.arguments(call, takes_iterators);
    }

    fn arguments(&mut self, call: &'f ExprMethodCall, are_iterators: bool) {
        for argument in &call.args {
            match are_iterators {
                true => self.iterator(argument),
                false => self.value(argument),
            }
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
                form: Form::Place(borrow),
            }),
            _ => self.value(expr),
        }
    }

    /// A literal or a constant tells the compiler more where it is.
    fn value(&mut self, expr: &'f Expr) {
        match peel(expr) {
            Expr::Lit(_) | Expr::Path(_) => {}
            Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Array(syn::ExprArray { elems, .. })
                if elems.iter().all(is_literal) => {}
            _ if is_literal_axis(expr) => {}
            Expr::Range(range) => range
                .start
                .iter()
                .chain(&range.end)
                .for_each(|end| self.value(end)),
            _ => self.0.push(Hoisted {
                expr,
                form: Form::Value,
            }),
        }
    }
}
