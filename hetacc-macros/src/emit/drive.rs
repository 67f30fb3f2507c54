//! Which kernels a loop has, and the call that runs each one's threads.

use super::body::{Mode, Stage};
use super::terms::predicted;
use super::{Loop, list};
use crate::model::shape::primitive;
use crate::model::terms::TermId;
use crate::model::{Tiles, Work};
use crate::syntax::generated;
use hetacc_footprint::Effect;
use hetacc_kernels::frame::WARP_LANES;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::GenericArgument;

/// The bytes of the widest load.
const VECTOR_BYTES: usize = 16;
const NARROW_GROUP: usize = 4;
const ROWS: usize = 8;
const CROSSED_ROWS: usize = 16;
/// A body is repeated for each element of several vectors only up to this size.
const LONGEST_WIDE_BODY: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Variant {
    Fast,
    Checked,
    /// A scan's first pass.
    Measure,
    /// The fast one with few lanes for each iteration, for short inner loops.
    Narrow,
    /// The fast one with copies of an `atomic` array in each block.
    Private,
}

/// What runs a variant's threads.
#[derive(Clone, Copy)]
enum Driver<'d, 'a> {
    Line,
    Scan,
    Groups,
    Tiles(&'d Tiles<'a>),
}

impl<'a> Loop<'a> {
    pub(super) fn variants(&self) -> Vec<Variant> {
        let model = &self.model;
        if model.has_scan() {
            return vec![Variant::Checked, Variant::Measure];
        }
        let mut sites = model.edits.values().filter_map(|edit| edit.site());
        let differs = model.levels.len() > 1 || sites.any(|site| site.proven.is_some());
        let variants = [
            (Variant::Fast, true),
            // A fused loop leaves whatever needs checks to its parts.
            (Variant::Checked, differs && self.fused_with.is_empty()),
            (
                Variant::Narrow,
                model.last_spread.is_some() && model.spreads_short_loops,
            ),
            (Variant::Private, model.private.is_some()),
        ];
        let variants = variants.into_iter().filter(|(_, is_wanted)| *is_wanted);
        variants.map(|(variant, _)| variant).collect()
    }

    fn driver(&self, variant: Variant) -> Driver<'_, 'a> {
        let model = &self.model;
        // With serial loops in the nest, one lane's writes would have to reach the others.
        let is_whole_nest = variant != Variant::Checked || model.levels.len() == 1;
        match (variant, &model.tiles) {
            (Variant::Checked, _) if model.has_scan() => Driver::Scan,
            _ if model.last_spread.is_some() && is_whole_nest => Driver::Groups,
            (Variant::Fast, Some(tiles)) => Driver::Tiles(tiles),
            _ => Driver::Line,
        }
    }

    /// Whether the variant's threads take neighbouring iterations of the model's streams.
    fn has_streams(&self, variant: Variant) -> bool {
        let model = &self.model;
        !model.streams.is_empty()
            && model.tiles.is_none()
            && (variant != Variant::Checked || model.has_scan())
    }

    /// The constant of the variant's driver. For streams, so many iterations fill a vector.
    pub(super) fn width(&self, instance: &[GenericArgument], variant: Variant) -> usize {
        let captures = &self.model.captures;
        let bytes = self.model.streams.iter().map(|stream| {
            let element = &captures.witnesses[captures.arrays[stream.array].element].1;
            primitive(self.generics.resolve(element, instance))
                .map_or(VECTOR_BYTES, |(_, bytes)| bytes)
        });
        match self.driver(variant) {
            Driver::Groups if variant == Variant::Narrow => NARROW_GROUP,
            Driver::Groups => WARP_LANES as usize,
            Driver::Tiles(tiles) => match &tiles.work {
                Work::Rows(_) if self.model.is_short => ROWS,
                Work::Rows(_) => 1,
                Work::Crossed => CROSSED_ROWS,
                Work::Jammed(jam) if jam.is_slight => 8,
                Work::Jammed(_) => 4,
            },
            _ => {
                bytes
                    .max()
                    .filter(|_| self.has_streams(variant))
                    .map_or(1, |widest| match widest {
                        4 | 8 => self.vectors(variant) * VECTOR_BYTES / widest,
                        _ => VECTOR_BYTES / widest,
                    })
            }
        }
    }

    /// How many a thread takes of each stream. With only one, a loop that does little but fold its
    /// loads is bound by the instructions that each tile costs.
    fn vectors(&self, variant: Variant) -> usize {
        let model = &self.model;
        let read = model
            .streams
            .iter()
            .filter(|own| own.effect == Effect::Read);
        let only_folds = match variant {
            Variant::Measure => true,
            Variant::Checked => false,
            _ => {
                (variant == Variant::Private || model.folds.iter().any(|own| own.local.is_none()))
                    && read.clone().count() == model.streams.len()
            }
        };
        let is_slight = model.levels.len() == 1 && self.cx.body.tree.size() <= LONGEST_WIDE_BODY;
        match read.count() {
            1 if only_folds && is_slight => 4,
            2 if only_folds && is_slight => 2,
            _ => 1,
        }
    }

    /// What the runtime plans the variant's threads by.
    pub(super) fn shape(&self, instance: &[GenericArgument], variant: Variant) -> TokenStream {
        let bits = self.width(instance, variant).ilog2();
        let shape = match (self.driver(variant), self.model.private) {
            (Driver::Line, Some(array)) if variant == Variant::Private => {
                quote!(Private { width_bits: #bits, array: #array })
            }
            (Driver::Line, _) => quote!(Line { width_bits: #bits }),
            (Driver::Scan, _) => quote!(Scan),
            (Driver::Groups, _) => quote!(Groups { size_bits: #bits }),
            (Driver::Tiles(Tiles { across, down, work }), _) => {
                let column_bits = if let Work::Jammed(_) = work { bits } else { 0 };
                let is_crossed = matches!(work, Work::Crossed);
                quote!(Tiles { across: #across, down: #down, row_bits: #bits, column_bits: #column_bits,
                    is_crossed: #is_crossed })
            }
        };
        quote!(__hetacc::Shape::#shape)
    }

    /// The statements that run a thread. Their `unsafe` is sound because the runtime launches the
    /// kernel with the grid that its variant allows, and the serial loop on the host has shown that
    /// the user's code needs no `unsafe` block.
    pub(super) fn drive(
        &self,
        variant: Variant,
        ops: &TokenStream,
        scans: &TokenStream,
    ) -> TokenStream {
        let (frame, depth) = (generated("frame", 0), self.model.levels.len());
        let [totals, increments] = [0, 1].map(|list| generated("totals", list));
        let [packs, lane, leads, state, items, item] =
            ["packs", "lane", "leads", "state", "items", "item"].map(|name| generated(name, 0));
        let plain = Mode {
            measures: variant == Variant::Measure,
            is_private: variant == Variant::Private,
            ..Mode::default()
        };
        let (packed, own) = (
            Mode {
                is_packed: true,
                ..plain
            },
            if plain.measures { &increments } else { &totals },
        );
        let closure = |parameters, mode| self.closure(variant, parameters, mode);
        let streams = self.on_counters(self.streams(variant));
        let packed_or_none = |parameters: TokenStream, mode| match self.has_streams(variant) {
            true => closure(quote!(#parameters, #packs, #lane), mode),
            false => quote!(|_, #parameters, _, _| ()),
        };
        let (driver, arguments) = match self.driver(variant) {
            Driver::Line => {
                let ops = if plain.measures { scans } else { ops };
                let bodies = [
                    packed_or_none(quote!(#own), packed),
                    closure(quote!(#own), plain),
                ];

                (
                    quote!(iterate::<#depth, __WIDTH, _, _>),
                    quote!(#ops, #streams, #(#bodies),*),
                )
            }
            Driver::Scan => {
                let before = generated("before", 1);
                let bodies = [
                    packed_or_none(
                        quote!(#increments),
                        Mode {
                            measures: true,
                            ..packed
                        },
                    ),
                    closure(
                        quote!(#increments),
                        Mode {
                            measures: true,
                            ..plain
                        },
                    ),
                    packed_or_none(quote!(#totals, #before), packed),
                    closure(quote!(#totals, #before), plain),
                ];
                (
                    quote!(scan::<#depth, __WIDTH, _, _, _>),
                    quote!((#ops, #scans), #streams, #(#bodies),*),
                )
            }
            Driver::Groups => {
                let body = closure(
                    quote!(#totals, #leads),
                    Mode {
                        is_spread: true,
                        ..plain
                    },
                );
                (quote!(spread::<#depth, __WIDTH, _>), quote!(#ops, #body))
            }
            Driver::Tiles(Tiles { across, down, work }) => {
                let (whole, constants) = (
                    closure(quote!(#totals), plain),
                    quote!(#depth, #across, #down, __WIDTH),
                );
                match work {
                    Work::Rows(anchor) => {
                        let anchor = anchor
                            .map_or(quote!(::core::ptr::null_mut::<u8>()), |(array, index)| {
                                self.address(array, index)
                            });
                        let anchor = self.on_counters(anchor);
                        (
                            quote!(rows::<#constants, _, _>),
                            quote!(#ops, #anchor, #whole),
                        )
                    }
                    Work::Crossed => {
                        let packed = closure(quote!(#totals, #packs, #lane), packed);
                        (
                            quote!(crossed::<#constants, _, _>),
                            quote!(#ops, #streams, #packed, #whole),
                        )
                    }
                    Work::Jammed(_) => {
                        let stages = [
                            (Stage::Before, quote!(#state)),
                            (Stage::Header, quote!(#state, #items)),
                            (Stage::Step, quote!(#state, #item)),
                            (Stage::After, quote!(#totals, #state)),
                        ];
                        let stages = stages.map(|(stage, parameters)| {
                            closure(
                                parameters,
                                Mode {
                                    stage: Some(stage),
                                    ..plain
                                },
                            )
                        });
                        (
                            quote!(jam::<#constants, _, _, _>),
                            quote!(#ops, #(#stages,)* #whole),
                        )
                    }
                }
            }
        };
        let call = quote!(unsafe { __kernels::gpu::#driver(&#frame.launch, #arguments) });
        let Some(array) = self.model.private.filter(|_| plain.is_private) else {
            return call;
        };
        let (private, element) = (
            generated("private", 0),
            generated("type", self.model.captures.arrays[array].element),
        );
        quote! {
            let #private = unsafe { __kernels::gpu::Private::open(#element, #frame.arrays[#array]) };
            #call;
            unsafe { #private.close() }
        }
    }

    /// A closure that runs the body, given its counters and these parameters.
    fn closure(&self, variant: Variant, parameters: TokenStream, mode: Mode) -> TokenStream {
        let (frame, counters, checked) = (
            generated("frame", 0),
            generated("counters", 0),
            generated("checked", 0),
        );
        // Streams are packed only where all hoisted accesses are in bounds.
        let is_checked = matches!(variant, Variant::Checked | Variant::Measure) && !mode.is_packed;
        let body = self.body(mode);
        let once = quote!(__kernels::index::finish(#[inline(always)] || { let #checked = #is_checked; #body }));
        let has_serial_loops =
            variant == Variant::Checked && self.model.levels.len() > 1 && !self.model.has_scan();
        match has_serial_loops {
            true => quote!(#[inline(always)] |#counters, #parameters| {
                #frame.launch.grid.each_serial(#counters, #[inline(always)] |#counters| #once)
            }),
            false => quote!(#[inline(always)] |#counters, #parameters| #once),
        }
    }

    fn on_counters(&self, value: TokenStream) -> TokenStream {
        let (counters, variables) = (generated("counters", 0), self.variables());
        quote!(#[inline(always)] |#counters| { #variables #value })
    }

    fn address(&self, array: usize, index: TermId) -> TokenStream {
        let (view, index) = (
            generated("array", array),
            predicted(&self.model, index, Span::call_site()),
        );
        quote!(#view.address(#index, false))
    }

    fn streams(&self, variant: Variant) -> TokenStream {
        let is_used = self.has_streams(variant) || matches!(self.driver(variant), Driver::Tiles(_));
        list(self.model.streams.iter().filter(|_| is_used).map(|stream| {
            let loads = stream.effect != Effect::Overwrite;
            let stores = stream.effect != Effect::Read && variant != Variant::Measure;
            let address = self.address(stream.array, stream.index);
            quote!(__kernels::gpu::Stream::<_, #loads, #stores>(#address))
        }))
    }
}
