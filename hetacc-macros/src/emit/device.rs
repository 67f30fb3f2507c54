//! A loop's kernels, in the device pass.

use super::body::Mode;
use super::items::needed_items;
use super::terms::predicted;
use super::{Loop, list};
use crate::model::shape::primitive;
use crate::model::{Rebuilt, Stand};
use crate::syntax::{self, generated};
use hetacc_footprint::Effect;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{GenericArgument, GenericParam};

/// The bytes of the widest load.
const VECTOR_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Variant {
    Fast,
    Checked,
    Measure,
}

impl Loop<'_> {
    pub(super) fn variants(&self) -> Vec<Variant> {
        let model = &self.model;
        let differs = model.levels.len() > 1
            || model
                .edits
                .values()
                .any(|edit| edit.site().is_some_and(|site| site.proven.is_some()));
        match (model.has_scan(), differs) {
            (true, _) => vec![Variant::Checked, Variant::Measure],
            (_, true) => vec![Variant::Fast, Variant::Checked],
            _ => vec![Variant::Fast],
        }
    }

    pub(super) fn entry_suffix(&self, instance: usize, variant: Variant) -> String {
        format!(
            "{}_{instance}_{}",
            self.cx.number,
            format!("{variant:?}").to_lowercase()
        )
    }

    /// How many iterations a thread takes, so that its widest stream fills a vector.
    pub(super) fn width(&self, instance: &[GenericArgument], variant: Variant) -> usize {
        let captures = &self.model.captures;
        let bytes = self.model.streams.iter().map(|stream| {
            let element = &captures.witnesses[captures.arrays[stream.array].element].1;
            primitive(self.generics.resolve(element, instance))
                .map_or(VECTOR_BYTES, |(_, bytes)| bytes)
        });
        bytes
            .max()
            .filter(|_| variant == Variant::Fast)
            .map_or(1, |widest| VECTOR_BYTES / widest)
    }

    /// With serial loops in the nest, one lane's writes would have to reach the others.
    pub(super) fn is_spread(&self, variant: Variant) -> bool {
        self.model.last_spread.is_some()
            && (variant == Variant::Fast || self.model.levels.len() == 1)
    }

    /// The call that runs a warp's part.
    fn drive(&self, variant: Variant, ops: &TokenStream, scans: &TokenStream) -> TokenStream {
        let (frame, counters, checked) = (
            generated("frame", 0),
            generated("counters", 0),
            generated("checked", 0),
        );
        let (totals, increments) = (generated("totals", 0), generated("totals", 1));
        let (depth, is_checked) = (self.model.levels.len(), variant != Variant::Fast);
        let closure = |parameters: TokenStream, mode: Mode| {
            let body = self.body(mode);
            let once = quote!(let #checked = #is_checked; #body);
            match variant == Variant::Checked && depth > 1 && !self.model.has_scan() {
                true => {
                    quote!(#[inline(always)] |#counters,
                        #parameters| #frame.launch.grid.each_serial(#counters,
                        #[inline(always)] |#counters| {
                        __kernels::index::finish(#[inline(always)] || { #once })
                    }))
                }
                false => {
                    quote!(#[inline(always)] |#counters,
                        #parameters| __kernels::index::finish(#[inline(always)] || { #once }))
                }
            }
        };
        let measure = || {
            closure(
                quote!(#increments),
                Mode {
                    measures: true,
                    ..Mode::default()
                },
            )
        };
        let (driver, arguments) = match variant {
            Variant::Measure => {
                let measure = measure();
                (
                    quote!(iterate::<#depth, 1, _, ()>),
                    vec![
                        quote!(#scans),
                        quote!(|_| ()),
                        quote!(|_, _, _, _| ()),
                        measure,
                    ],
                )
            }
            _ if self.model.has_scan() => {
                let before = generated("before", 1);
                (
                    quote!(scan::<#depth, _, _>),
                    vec![
                        quote!(#ops),
                        quote!(#scans),
                        measure(),
                        closure(quote!(#totals, #before), Mode::default()),
                    ],
                )
            }
            _ if self.is_spread(variant) => {
                let leads = generated("leads", 0);
                (
                    quote!(spread::<#depth, _>),
                    vec![
                        quote!(#ops),
                        closure(
                            quote!(#totals, #leads),
                            Mode {
                                is_spread: true,
                                ..Mode::default()
                            },
                        ),
                    ],
                )
            }
            Variant::Fast if !self.model.streams.is_empty() => {
                let (packs, lane, variables, streams) = (
                    generated("packs", 0),
                    generated("lane", 0),
                    self.variables(),
                    self.streams(),
                );
                let streams = quote!(#[inline(always)] |#counters| { #variables #streams });
                let packed = closure(
                    quote!(#totals, #packs, #lane),
                    Mode {
                        is_packed: true,
                        ..Mode::default()
                    },
                );
                (
                    quote!(iterate::<#depth, __WIDTH, _, _>),
                    vec![
                        quote!(#ops),
                        streams,
                        packed,
                        closure(quote!(#totals), Mode::default()),
                    ],
                )
            }
            _ => (
                quote!(iterate::<#depth, 1, _, ()>),
                vec![
                    quote!(#ops),
                    quote!(|_| ()),
                    quote!(|_, _, _, _| ()),
                    closure(quote!(#totals), Mode::default()),
                ],
            ),
        };
        // SAFETY of the generated code: the runtime launches it, with the grid that its variant
        // allows. The serial loop on the host has shown that the user's code needs no `unsafe` block.
        quote!(unsafe { __kernels::gpu::#driver(&#frame.launch, #(#arguments),*) })
    }

    fn streams(&self) -> TokenStream {
        list(self.model.streams.iter().map(|stream| {
            let kind = match stream.effect {
                Effect::Read => quote!(Read),
                Effect::Overwrite => quote!(Overwritten),
                _ => quote!(Updated),
            };
            let (view, index) = (
                generated("array", stream.array),
                predicted(&self.model, stream.index, Span::call_site()),
            );
            quote!(__kernels::gpu::#kind(#view.address(#index, false)))
        }))
    }

    /// `offset_of!` takes only a struct's own fields, never those behind its `Deref`.
    fn check_shell(&self, rebuilt: &Rebuilt, checks: &mut TokenStream) {
        if let Stand::Shell { witness, fields } = &rebuilt.stand {
            let ty = self
                .generics
                .for_device(&self.model.captures.witnesses[*witness].1);
            for (name, field) in fields {
                let name: TokenStream = name.parse().expect("a field is a token");
                checks.extend(quote!(let _ = ::core::mem::offset_of!(#ty, #name);));
                self.check_shell(field, checks);
            }
        }
    }
}

/// A block with an entry point for each variant of each instance.
///
/// The body lies in a method, so that `Self` and the generic parameters mean what they did.
pub(crate) fn kernels(of: &Loop<'_>, entry_prefix: &str) -> TokenStream {
    let (captures, generics, frame) = (&of.model.captures, &of.generics, generated("frame", 0));
    if generics.instances.is_empty() {
        return TokenStream::new();
    }
    let types: Vec<_> = captures
        .witnesses
        .iter()
        .map(|(_, ty)| generics.for_device(ty))
        .collect();
    let values = captures
        .values
        .iter()
        .map(|value| &types[value.witness])
        .rfold(
            quote!(()),
            |rest, ty| quote!(__kernels::frame::Pair<#ty, #rest>),
        );
    let (arrays, outputs) = (captures.arrays.len(), of.model.outputs().len());
    let frame_type = quote!(__kernels::frame::Frame<#values, #arrays, #outputs>);
    let mut setting: TokenStream = types
        .iter()
        .enumerate()
        .map(|(number, ty)| {
            let name = generated("type", number);
            quote!(let #name = __kernels::witness::Witness::<#ty>::NAMED;)
        })
        .collect();
    captures
        .rebuilt
        .iter()
        .for_each(|rebuilt| of.check_shell(rebuilt, &mut setting));
    let (definitions, ops, scans) = of.outer_ops();
    let layouts = of.crossing_types(quote!(&raw const #frame.values));
    let variants = of.variants();
    let method = |variant: &Variant| format_ident!("{}", format!("{variant:?}").to_lowercase());
    let (methods, drives): (Vec<_>, Vec<_>) = variants
        .iter()
        .map(|variant| (method(variant), of.drive(*variant, &ops, &scans)))
        .unzip();
    let (parameters, predicates, arguments) = (
        &generics.parameters,
        &generics.predicates,
        generics.arguments(),
    );
    let unbounded = parameters.iter().map(|parameter| match parameter {
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => quote!(const #ident: #ty),
        GenericParam::Type(syn::TypeParam { ident, .. }) => quote!(#ident: ?Sized),
        GenericParam::Lifetime(_) => unreachable!("lifetimes are left out"),
    });
    let owner = generics
        .self_type
        .as_ref()
        .map_or(quote!(()), |ty| quote!(#ty));
    let crossing: Vec<_> = of
        .crossing_witnesses()
        .into_iter()
        .map(|witness| &types[witness])
        .collect();
    // The compiler knows that a pointer is into global memory only if it is a parameter itself.
    let (numbers, origins): (Vec<_>, Vec<_>) = (0..arrays)
        .map(|number| (number, generated("origin", number)))
        .unzip();
    // A scan computes its increments twice. Were they rounded differently, its writes could meet.
    let fast_math = (of.marked.clauses.fast_math.is_some() && !of.model.has_scan())
        .then(|| quote!(__kernels::math::allow_fast_math();));
    let entries = generics
        .instances
        .iter()
        .enumerate()
        .map(|(number, instance)| {
            let entries = variants.iter().map(|variant| {
                let (name, method, width) = (
                    format_ident!("{entry_prefix}{}", of.entry_suffix(number, *variant)),
                    method(variant),
                    of.width(instance, *variant),
                );
                quote! {
                    #[unsafe(no_mangle)]
                    extern "ptx-kernel" fn #name(mut #frame: #frame_type #(, #origins: *mut u8)*) {
                        #fast_math
                        #(#frame.arrays[#numbers].origin = #origins;)*
                        __kernels::gpu::holds_no_pointer::<(#(#crossing,)*)>();
                        <#owner as __Kernel<#(#arguments),*>>::#method::<#width>((&raw const
                            #frame).cast());
                    }
                }
            });
            let aliases = generics.aliases(instance);
            quote!({ #aliases #(#entries)* })
        });
    let code = quote! {
        trait __Kernel<#(#unbounded),*> {
            #(fn #methods<const __WIDTH: usize>(frame: *const ());)*
        }
        impl<#(#parameters),*> __Kernel<#(#arguments),*> for #owner where #(#predicates),* {
            #(
                #[inline(always)]
                fn #methods<const __WIDTH: usize>(#frame: *const ()) {
                    let #frame = unsafe { &*#frame.cast::<#frame_type>() };
                    #setting
                    #definitions
                    __kernels::gpu::declare_layouts(#layouts);
                    #drives
                }
            )*
        }
        #(#entries)*
    };
    let items = needed_items(of.marked, syntax::identifiers(&code));
    quote!({ use ::hetacc_kernels as __kernels; #items #code })
}
