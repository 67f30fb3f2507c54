//! Code from a model. It is thin: it describes the loop and calls the runtime or the device library.
//!
//! Generated code names those two `__hetacc` and `__kernels`.

mod body;
mod description;
mod device;
mod drive;
mod early;
mod edits;
mod folds;
mod fused;
mod generics;
mod host;
mod info;
mod items;
mod preamble;
mod terms;
mod threads;
mod verify;

pub(crate) use description::unanalysed;
pub(crate) use device::kernels;
pub(crate) use generics::Generics;
pub(crate) use host::{call, clause_checks};
pub(crate) use info::info;
pub(crate) use items::context_names;

use crate::function::{Function, Marked};
use crate::model::{Context, Model};
use crate::syntax::generated;
use proc_macro2::TokenStream;
use quote::quote;

/// A loop with all that is known about it.
pub(crate) struct Loop<'a> {
    pub(crate) function: &'a Function,
    pub(crate) marked: &'a Marked<'a>,
    pub(crate) cx: Context<'a>,
    pub(crate) model: Model<'a>,
    pub(crate) generics: Generics,
    /// The loops after `marked` whose work it does too.
    pub(crate) fused_with: Vec<&'a Marked<'a>>,
}

/// `Pair(a, Pair(b, ()))`
fn list(
    parts: impl IntoIterator<Item = TokenStream, IntoIter: DoubleEndedIterator>,
) -> TokenStream {
    parts.into_iter().rfold(
        quote!(()),
        |rest, first| quote!(__kernels::frame::Pair(#first, #rest)),
    )
}

/// The way to an item of such a list.
fn nth(position: usize) -> TokenStream {
    let rest = std::iter::repeat_n(syn::Index::from(1), position);
    quote!(#(.#rest)* .0)
}

impl Loop<'_> {
    /// The witnesses of the types that cross, after that of the frame's values.
    fn crossing_types(&self, values: TokenStream) -> TokenStream {
        let witnesses = self
            .crossing_witnesses()
            .into_iter()
            .map(|witness| generated("type", witness));
        let values = quote!(__kernels::witness::Witness::of(#values));
        list(
            [values]
                .into_iter()
                .chain(witnesses.map(|witness| quote!(#witness))),
        )
    }

    fn crossing_witnesses(&self) -> Vec<usize> {
        let (captures, folds) = (
            &self.model.captures,
            self.model.folds.iter().filter(|fold| fold.local.is_none()),
        );
        let values = captures.values.iter().map(|value| value.witness);
        let elements = captures.arrays.iter().map(|array| array.element);
        values
            .chain(elements)
            .chain(folds.filter_map(|fold| Some(fold.place.as_ref()?.1)))
            .collect()
    }
}
