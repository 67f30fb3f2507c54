//! Finds the parts of headers that are `ndarray`'s, and writes what makes them sequences whose items the compiler can place.
//!
//! `ndarray`'s own iterators keep their state in enums and raw pointers. Each of its producers can also give the item at
//! any index, through methods that it leaves out of its docs. That is why only tested versions count.

use super::callees::{Family, referent};
use super::calls::{self, Resolution};
use crate::syntax::{Code, peel};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use std::collections::HashMap;
use syn::spanned::Spanned;
use syn::{Block, Expr};

/// The methods of an array that give a producer, each also with `_mut`.
const PRODUCERS: [&str; 7] = [
    "rows",
    "columns",
    "lanes",
    "axis_iter",
    "outer_iter",
    "axis_chunks_iter",
    "exact_chunks",
];

/// The crate `ndarray`, as the user's crate has it.
#[derive(Clone)]
pub(crate) struct Ndarray {
    pub(crate) name: Ident,
    /// Whether an array's methods are those of `ArrayRef`, as from version 0.17 on.
    pub(crate) has_array_ref: bool,
}

/// What a part of a header is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Producer {
    /// An array, a view or a reference to one.
    Array,
    /// A call such as `rows`. What it gives must be made in the loop's closure.
    Call,
    /// A call of `iter` or `iter_mut`.
    Elements,
    /// One of `indexed_iter` or `indexed_iter_mut`.
    Indexed,
    /// One of `windows`.
    Windows,
}

/// Those of one function, by their places in the source, which they keep when a chain becomes a loop.
#[derive(Default)]
pub(crate) struct Producers {
    all: HashMap<String, Option<Producer>>,
    /// The items that give their methods, if the function uses `ndarray` at all.
    pub(crate) traits: TokenStream,
}

pub(super) fn is_array(ty: &str) -> bool {
    ["ndarray::ArrayBase<", "ndarray::ArrayRef<"]
        .iter()
        .any(|array| referent(ty).starts_with(array))
}

/// Whether a method of an array gives one.
pub(crate) fn is_producer(method: &str) -> bool {
    PRODUCERS.contains(&method.trim_end_matches("_mut"))
}

fn identity(expr: &Expr) -> String {
    let last = expr.to_token_stream().into_iter().last();
    let span = match expr {
        Expr::MethodCall(call) => call.method.span(),
        _ => last.span(),
    };
    format!("{span:?} {}", matches!(expr, Expr::Reference(_)))
}

impl Producers {
    pub(crate) fn of(
        block: &Block,
        resolution: &Resolution<'_>,
        ndarray: &Ndarray,
        library: &TokenStream,
    ) -> Producers {
        let mut producers = Producers {
            traits: match block.any_expr(|expr| {
                resolution
                    .callee(expr)
                    .is_some_and(|it| it.is_from("ndarray") || is_array(&it.implementer))
            }) {
                true => traits(ndarray, library),
                false => TokenStream::new(),
            },
            ..Producers::default()
        };
        for expr in calls::iterators(block) {
            let callee = resolution
                .callee(expr)
                .filter(|callee| callee.untested.is_none());
            let producer = callee.and_then(|callee| {
                match (callee.method.trim_end_matches("_mut"), callee.family()) {
                    ("iter" | "par_iter", Some(Family::Ndarray | Family::Rayon))
                        if is_array(&callee.implementer) =>
                    {
                        Some(Producer::Elements)
                    }
                    ("into_iter" | "into_par_iter", _)
                        if is_array(&callee.implementer)
                            && !callee.implementer.contains("Owned") =>
                    {
                        Some(Producer::Array)
                    }
                    ("windows", Some(Family::Ndarray)) => Some(Producer::Windows),
                    ("indexed_iter", Some(Family::Ndarray)) => Some(Producer::Indexed),
                    (method, Some(Family::Ndarray)) if is_producer(method) => Some(Producer::Call),
                    _ => (is_array(&callee.result)
                        && (callee.result.starts_with('&') || callee.result.contains("ViewRepr")))
                    .then_some(Producer::Array),
                }
            });
            // A macro may have put one token in two places, with two meanings.
            let known = producers.all.entry(identity(expr)).or_insert(producer);
            *known = known.filter(|known| Some(*known) == producer);
        }
        producers
    }

    pub(crate) fn get(&self, expr: &Expr) -> Option<Producer> {
        (!self.all.is_empty()).then(|| *self.all.get(&identity(peel(expr)))?)?
    }
}

/// They give a producer the method `__hetacc_producer`, an array `__hetacc_view` and `__hetacc_view_mut`, and a view
/// `__hetacc_each_window`. `__hetacc_axis_first` and `__hetacc_axis_last` move an axis, and panic if there is no such one.
fn traits(
    Ndarray {
        name,
        has_array_ref,
    }: &Ndarray,
    library: &TokenStream,
) -> TokenStream {
    let name = Ident::new(&name.to_string(), Span::call_site());
    let view = |method: &str, view: &str, data: &str, borrow: TokenStream| {
        let [own, method, view, data, with_method] = [
            &format!("__hetacc_{method}"),
            method,
            view,
            data,
            &format!("Hetacc{view}"),
        ]
        .map(|it| Ident::new(it, Span::call_site()));
        let target = match has_array_ref {
            true => {
                quote!(impl<A, D: ::#name::Dimension> #with_method<A, D> for ::#name::ArrayRef<A, D>)
            }
            false => {
                quote!(impl<A, D: ::#name::Dimension, S: ::#name::#data<Elem = A>> #with_method<A, D> for ::#name::ArrayBase<S, D>)
            }
        };
        let signature = quote!(fn #own(#borrow self) -> ::#name::#view<'_, A, D>);
        quote!(#[allow(dead_code)] trait #with_method<A, D> { #signature; } #target { #[inline] #signature { self.#method() } })
    };
    let views = [
        view("view", "ArrayView", "Data", quote!(&)),
        view("view_mut", "ArrayViewMut", "DataMut", quote!(&mut)),
    ];
    let iterators = quote!(#library::__generated::iterators);
    let windows = quote! {
        fn __hetacc_each_window(self, size: impl ::#name::IntoDimension<Dim = D>) -> #iterators::Sequence<#iterators::Grid<D, impl Fn(D) -> ::#name::ArrayView<'a, A, D>>>
    };
    // `ndarray` slices an array to find its windows, with more cases than the compiler can follow. Those of an empty
    // one have the same size and strides. SAFETY of the generated code: each window lies in the array.
    let each_window = quote! {
        let size = size.into_dimension();
        let axes = self.ndim();
        let shape = #iterators::windows_shape(self.raw_dim(), axes, &size);
        let empty = (0..axes).fold(self.clone(), |view, axis| view.split_at(::#name::Axis(axis), 0).0);
        #iterators::grid(shape, axes, move |index: D| unsafe {
            let window = ::#name::NdProducer::as_ref(&empty.windows(size.clone()), ::#name::NdProducer::uget_ptr(&self, &index) as _);
            window.raw_view().deref_into_view()
        })
    };
    // SAFETY of the generated code: a grid asks once for each index in the producer's shape.
    let each_item = quote! {
        let producer = self.into_producer();
        let shape = ::#name::NdProducer::raw_dim(&producer);
        let axes = ::#name::Dimension::ndim(&shape);
        #iterators::grid(shape, axes, move |index: Self::Dim| unsafe {
            ::#name::NdProducer::as_ref(&producer, ::#name::NdProducer::uget_ptr(&producer, &index))
        })
    };
    let array = quote!(::#name::ArrayBase<S, D>);
    let moves = [("first", quote!((0..axis.0).rev())), ("last", quote!(axis.0..view.ndim().saturating_sub(1)))].map(|(place, passed)| {
        let function = quote::format_ident!("__hetacc_axis_{place}");
        quote! {
            #[allow(dead_code)]
            fn #function<S: ::#name::RawData, D: ::#name::Dimension>(mut view: #array, axis: ::#name::Axis) -> #array {
                if view.ndim() != 0 { view.len_of(axis); }
                for passed in #passed { view.swap_axes(passed, passed + 1); }
                view
            }
        }
    });
    quote! {
        #(#moves)*
        #[inline]
        #[allow(dead_code)]
        fn __hetacc_pattern<D: ::#name::Dimension>(index: D) -> D::Pattern { index.into_pattern() }
        #[allow(dead_code)]
        trait HetaccWindows<'a, A: 'a, D> { #windows; }
        impl<'a, A, D: ::#name::Dimension> HetaccWindows<'a, A, D> for ::#name::ArrayView<'a, A, D> { #[inline] #[track_caller] #windows { #each_window } }
        #[allow(dead_code)]
        trait HetaccProducer: ::#name::IntoNdProducer + ::core::marker::Sized {
            #[inline]
            fn __hetacc_producer(self) -> #iterators::Sequence<#iterators::Grid<Self::Dim, impl Fn(Self::Dim) -> Self::Item>> { #each_item }
        }
        impl<P: ::#name::IntoNdProducer> HetaccProducer for P {}
        #(#views)*
    }
}
