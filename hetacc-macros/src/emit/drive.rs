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
/// A thread takes no more of a stream.
const MOST_ELEMENTS: usize = 16;
const NARROW_GROUP: usize = 4;
/// A thread's rows in a nest.
const ROWS: usize = 8;
/// Its rows and its columns, where elements are small.
const SMALL_SIDE: usize = 4;
const CROSSED_ROWS: usize = 16;
/// A body is repeated for each element of several vectors only up to this size.
const LONGEST_WIDE_BODY: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Variant {
    Fast,
    Checked,
    /// A scan's first pass.
    Measure,
    /// Both passes of a scan at once.
    OnePass,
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
        let mut sites = model.edits.values().filter_map(|edit| edit.site());
        if model.has_scan() {
            let suits_one_pass = self.is_slight()
                && self.outer_folds(false).is_empty()
                && sites.all(|site| site.proven.is_some());
            let one_pass = suits_one_pass.then_some(Variant::OnePass);
            return [Variant::Checked, Variant::Measure]
                .into_iter()
                .chain(one_pass)
                .collect();
        }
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
            (Variant::Checked | Variant::OnePass, _) if model.has_scan() => Driver::Scan,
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
        let bytes = (self.model.streams.iter()).map(|stream| self.bytes(stream.array, instance));
        match self.driver(variant) {
            Driver::Groups if variant == Variant::Narrow => NARROW_GROUP,
            Driver::Groups => WARP_LANES as usize,
            Driver::Tiles(tiles) => match &tiles.work {
                Work::Rows(_) if self.has_columns(instance) => SMALL_SIDE,
                Work::Rows(_) if self.model.is_short => ROWS,
                Work::Rows(_) => 1,
                Work::Crossed => CROSSED_ROWS,
                Work::Jammed(jam) if jam.is_slight => 8,
                Work::Jammed(_) => 4,
            },
            _ => (bytes.max())
                .filter(|_| self.has_streams(variant))
                .map_or(1, |widest| VECTOR_BYTES / widest),
        }
    }

    /// Of an array's element, or those of a vector if that is no number.
    fn bytes(&self, array: usize, instance: &[GenericArgument]) -> usize {
        let captures = &self.model.captures;
        let element = &captures.witnesses[captures.arrays[array].element].1;
        primitive(self.generics.resolve(element, instance)).map_or(VECTOR_BYTES, |(_, bytes)| bytes)
    }

    /// Whether the body may be repeated many times.
    fn has_tiny_body(&self) -> bool {
        self.model.is_light && self.cx.body.tree.size() <= LONGEST_WIDE_BODY
    }

    /// With small elements, a column's addresses cost more than its loads.
    fn has_columns(&self, instance: &[GenericArgument]) -> bool {
        let mut arrays = 0..self.model.captures.arrays.len();
        matches!(
            self.model.tiles,
            Some(Tiles {
                work: Work::Rows(Some(_)),
                ..
            })
        ) && self.has_tiny_body()
            && arrays.all(|array| self.bytes(array, instance) <= 4)
    }

    fn is_slight(&self) -> bool {
        self.model.levels.len() == 1 && self.has_tiny_body()
    }

    /// The driver's second constant: a thread's columns in a nest, or else its vectors of each stream.
    /// With only one, a loop that does little but fold its loads is bound by the instructions that
    /// each tile costs.
    pub(super) fn strips(&self, instance: &[GenericArgument], variant: Variant) -> usize {
        let (model, width) = (&self.model, self.width(instance, variant));
        if let Driver::Tiles(Tiles { work, .. }) = self.driver(variant) {
            return match work {
                Work::Jammed(_) => width,
                Work::Rows(_) if self.has_columns(instance) => SMALL_SIDE,
                _ => 1,
            };
        }
        let read = (model.streams.iter()).filter(|own| own.effect == Effect::Read);
        let folds = variant == Variant::Private || !self.outer_folds(false).is_empty();
        let only_folds =
            variant == Variant::Measure || folds && read.clone().count() == model.streams.len();
        let suits = matches!(self.driver(variant), Driver::Line) && width > 1 && self.is_slight();
        match read.count() {
            streams @ (1 | 2) if suits && only_folds => (4 / streams).min(MOST_ELEMENTS / width),
            _ => 1,
        }
    }

    /// What the runtime plans the variant's threads by.
    pub(super) fn shape(&self, instance: &[GenericArgument], variant: Variant) -> TokenStream {
        let (width, strips) = (
            self.width(instance, variant),
            self.strips(instance, variant),
        );
        let bits = (width * strips).ilog2();
        let shape = match (self.driver(variant), self.model.private) {
            (Driver::Line, Some(array)) if variant == Variant::Private => {
                quote!(Private { width_bits: #bits, array: #array })
            }
            (Driver::Line, _) => quote!(Line { width_bits: #bits }),
            (Driver::Scan, _) if variant == Variant::OnePass => quote!(ScanInOnePass),
            (Driver::Scan, _) => quote!(Scan),
            (Driver::Groups, _) => quote!(Groups { size_bits: #bits }),
            (Driver::Tiles(Tiles { across, down, work }), _) => {
                let (row_bits, column_bits) = (width.ilog2(), strips.ilog2());
                let work = match work {
                    Work::Rows(_) => quote!(Rows),
                    Work::Crossed => quote!(Crossed),
                    Work::Jammed(_) => quote!(Jammed),
                };
                quote!(Tiles { across: #across, down: #down, row_bits: #row_bits,
                    column_bits: #column_bits, work: __hetacc::Work::#work })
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
                    quote!(iterate::<#depth, __WIDTH, __STRIPS, _, _>),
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
                let driver = match variant {
                    Variant::OnePass => quote!(scan_in_one_pass::<__WIDTH, _, _, _>),
                    _ => quote!(scan::<#depth, __WIDTH, _, _, _>),
                };
                (driver, quote!((#ops, #scans), #streams, #(#bodies),*))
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
                            quote!(rows::<#constants, __STRIPS, _, _>),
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
                    Work::Jammed(jam) => {
                        let loads = generated("loads", 0);
                        let stages = [
                            (Stage::Before, quote!(#state)),
                            (Stage::Header, quote!(#state, #items)),
                            (Stage::Step, quote!(#state, #item, #loads)),
                            (Stage::After, quote!(#totals, #state)),
                        ];
                        let [before, header, step, after] = stages.map(|(stage, parameters)| {
                            closure(
                                parameters,
                                Mode {
                                    stage: Some(stage),
                                    ..plain
                                },
                            )
                        });
                        let shared = self.shared_by_lines(jam);
                        (
                            quote!(jam::<#constants, _, _, _, _, _>),
                            quote!(#ops, #before, #header, #shared, #step, #after, #whole),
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
