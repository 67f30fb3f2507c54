//! A term as code that a kernel evaluates.

use crate::model::Model;
use crate::model::terms::{Holder, Int, Kind, TermId};
use crate::syntax::generated;
use hetacc_footprint::Operator;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

/// The same arithmetic as the user's, on variables that only generated code can change.
pub(super) fn predicted(model: &Model<'_>, root: TermId, span: Span) -> TokenStream {
    let steps = model
        .terms
        .reachable([root], Kind::operands)
        .into_iter()
        .map(|id| {
            let (term, name) = (model.terms[id], generated("term", id));
            let ty = term.ty.unwrap_or(Int::USIZE);
            let exact =
                |result: TokenStream| quote_spanned!(span=> __kernels::index::exact(#result));
            let value = match term.kind {
                Kind::Constant(value) => constant(value, ty),
                Kind::Input(input) => model.terms.inputs[input]
                    .kernel
                    .clone()
                    .unwrap_or_else(|| invariant(model, id, ty)),
                Kind::Variable(Holder::Loop(holder), _) => {
                    generated("variable", holder).into_token_stream()
                }
                Kind::Variable(Holder::Scan(fold), _) => {
                    generated("unchanged", fold).into_token_stream()
                }
                Kind::Unknown(_) => {
                    let note = generated("note", id);
                    quote!(#note.get())
                }
                Kind::Cast(operand) => match generated("term", operand) {
                    operand if term.is_from_data => {
                        exact(quote!(::core::convert::TryFrom::try_from(#operand).ok()))
                    }
                    operand => quote!(#operand as #ty),
                },
                Kind::Binary {
                    op,
                    left,
                    right,
                    is_bounded,
                } => {
                    let (left, right) = (generated("term", left), generated("term", right));
                    match op {
                        Operator::Add if !is_bounded => exact(quote!(#left.checked_add(#right))),
                        Operator::Sub if !is_bounded => exact(quote!(#left.checked_sub(#right))),
                        Operator::Mul if !is_bounded => exact(quote!(#left.checked_mul(#right))),
                        Operator::Add => quote!(#left.wrapping_add(#right)),
                        Operator::Sub => quote!(#left.wrapping_sub(#right)),
                        Operator::Mul => quote!(#left.wrapping_mul(#right)),
                        Operator::Div => quote!(#left / #right),
                        Operator::Rem => quote!(#left % #right),
                        Operator::RemEuclid => quote!(#left.rem_euclid(#right)),
                        Operator::Shl => quote!(#left.wrapping_shl(#right as _)),
                        Operator::Shr => quote!(#left.wrapping_shr(#right as _)),
                        Operator::And => quote!(#left & #right),
                        Operator::Min => quote!(::core::cmp::min(#left, #right)),
                        Operator::Max => quote!(::core::cmp::max(#left, #right)),
                    }
                }
                Kind::Counter(_) => unreachable!("a counter is reached only through a variable"),
            };
            quote!(let #name: #ty = #value;)
        });
    let result = generated("term", root);
    quote!({ #(#steps)* #result })
}

fn constant(value: i128, ty: Int) -> TokenStream {
    let bits = Literal::u128_suffixed(value as u128);
    quote!((#bits as #ty))
}

/// A term that is the same in all iterations. Unless it is a constant, the host has computed it.
pub(super) fn invariant(model: &Model<'_>, term: TermId, ty: Int) -> TokenStream {
    if let Some(value) = model.terms.value(term) {
        return constant(value, ty);
    }
    let position = model
        .outputs()
        .iter()
        .position(|&output| output == term)
        .expect("the model lists its invariants");
    let frame = generated("frame", 0);
    quote!((#frame.outputs[#position] as #ty))
}
