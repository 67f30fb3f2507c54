//! What stands before a body in each iteration: its captures and its loops' variables, from the
//! frame. The optimiser moves out of the loop whatever does not change.

use super::terms::invariant;
use super::{Loop, nth};

use crate::model::{Leaf, Rebuilt, Stand};
use crate::syntax::{generated, with_fields};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

impl Loop<'_> {
    /// All that a term can mention, except what the body itself declares.
    pub(super) fn variables(&self) -> TokenStream {
        let (model, frame, counters) =
            (&self.model, generated("frame", 0), generated("counters", 0));
        let values = (0..model.captures.values.len()).map(|value| {
            let (name, path) = (generated("value", value), nth(value));
            quote!(let #name = #frame.values #path;)
        });
        let arrays = model
            .captures
            .arrays
            .iter()
            .enumerate()
            .map(|(number, array)| {
                let (name, element) =
                    (generated("array", number), generated("type", array.element));
                // SAFETY of the generated code: each use of the view is one of the model's accesses.
                quote!(let #name = unsafe { #element.view(#frame.arrays[#number]) };)
            });
        let leaves = model.leaves.iter().map(|&Leaf { level, first, step, ty, holder, .. }| {
            let name = generated("variable", holder);
            let [first, step] = [first, step].map(|term| invariant(model, term, ty));
            quote!(let #name = #first.wrapping_add((#counters[#level] as #ty).wrapping_mul(#step));)
        });
        quote!(#(#values)* #(#arrays)* #(#leaves)*)
    }

    /// The places that the body uses whole, in their own types.
    pub(super) fn places(&self) -> TokenStream {
        let mut builder = Builder::default();
        for (number, rebuilt) in self.model.captures.rebuilt.iter().enumerate() {
            let (name, witness, pointer) = (
                generated("place", number),
                generated("type", rebuilt.witness),
                builder.pointer_to(rebuilt),
            );
            // SAFETY of the generated code: `pointer_to` builds the stand-in that `assume` asks for,
            // and a shell has every field that the source of its helpers mentions.
            builder.statements.extend(match rebuilt {
                Rebuilt {
                    stand: Stand::Slice(_),
                    pointers: 0,
                    ..
                } => quote!(let #name = unsafe { &*#pointer };),
                _ => quote!(let #name = unsafe { #witness.assume(#pointer) };),
            });
        }
        // A macro sees a variable by its name, so that must be a copy or a reference.
        let named = self
            .model
            .captures
            .named
            .iter()
            .map(|(name, place)| quote!(let #name = #place;));
        builder.statements.extend(named);
        builder.statements
    }
}

#[derive(Default)]
struct Builder {
    statements: TokenStream,
    locals: usize,
}

impl Builder {
    fn local(&mut self, value: TokenStream) -> Ident {
        self.locals += 1;
        let name = generated("stand_in", self.locals);
        self.statements.extend(quote!(let mut #name = #value;));
        name
    }

    fn container(&mut self, witness: usize, elements: TokenStream) -> Ident {
        let witness = generated("type", witness);
        self.local(quote!(unsafe { #witness.stand_in(#elements) }))
    }

    /// A raw pointer to something with the layout of the place's type.
    fn pointer_to(&mut self, rebuilt: &Rebuilt) -> TokenStream {
        let address = |local: Ident| quote!(&raw const #local);
        let whole = |array| {
            let view = generated("array", array);
            quote!(#view.whole())
        };
        let innermost = match rebuilt.stand {
            Stand::Value(value) => address(generated("value", value)),
            Stand::Length(len, witness) => {
                let len = generated("value", len);
                address(self.container(witness, quote!(__kernels::witness::hollow(#len))))
            }
            Stand::Container(array, witness) => address(self.container(witness, whole(array))),
            Stand::Slice(array) => {
                let whole = whole(array);
                quote!(::core::ptr::from_ref(#whole))
            }
            Stand::Fixed(array) => {
                let whole = whole(array);
                quote!(#whole.as_ptr())
            }
            Stand::Shell {
                witness,
                ref fields,
            } => {
                let witness = generated("type", witness);
                let shell = self.local(quote!(#witness.shell()));
                for (name, field) in fields {
                    let (value, place) = (
                        self.pointer_to(field),
                        with_fields(quote!(*#shell.as_mut_ptr()), std::slice::from_ref(name)),
                    );
                    self.statements.extend(
                        quote!(unsafe { __kernels::witness::fill(&raw mut #place, #value) };),
                    );
                }
                address(shell)
            }
        };
        (0..rebuilt.pointers).fold(innermost, |pointer, _| address(self.local(pointer)))
    }
}
