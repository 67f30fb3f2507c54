//! What a loop becomes on the host: a call of the runtime, and the loop as written in case the
//! runtime leaves it to run serially.

use super::body::Mode;
use super::description::Nodes;
use super::verify::is_verifying;
use super::{Loop, list};
use crate::clauses::{Clauses, Direction};
use crate::model::shape::primitive;
use crate::model::{Hoist, Rebuilt, Stand};
use crate::residency::Kept;
use crate::syntax::{Rewrite, Tree, generated};
use hetacc_mirror::Kernel;
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Expr;

/// Keeps the clauses' own code checked and used where no call is made, and lets
/// `forbid(unsafe_code)` see a claim of independence.
pub(crate) fn clause_checks(clauses: &Clauses, is_called: bool) -> TokenStream {
    let claim = clauses.independent.iter().map(|keyword| {
        let block = quote_spanned!(keyword.span()=> #keyword {});
        quote!(#[allow(unused_unsafe, clippy::undocumented_unsafe_blocks)] let () = #block;)
    });
    let (conditions, device) = (&clauses.conditions, clauses.device.iter());
    let values = (!is_called && (!conditions.is_empty() || clauses.device.is_some())).then(|| {
        quote! {
            if false { #(let _: bool = #conditions;)* #(let _ = &#device;)* }
        }
    });
    quote!(#(#claim)* #values)
}

/// The header, with the parts that the host has evaluated replaced by their values.
struct Header<'h, 'a>(&'h Loop<'a>);

impl<'a> Rewrite<'a> for Header<'_, 'a> {
    fn tree(&self) -> &Tree<'a> {
        &self.0.cx.body.tree
    }

    fn replace_expr(&self, expr: &'a Expr) -> Option<TokenStream> {
        let (hoisted, model) = (&self.0.model.hoisted, &self.0.model);
        let moved = model.moved.iter().find(|(own, _)| std::ptr::eq(*own, expr));
        // The comparison needs the array afterwards.
        if let Some((_, array)) = moved.filter(|_| is_verifying()) {
            let host = &model.captures.arrays[*array].host;
            return Some(quote!((&mut #host)));
        }
        let number = hoisted
            .iter()
            .position(|(own, _)| std::ptr::eq(*own, expr))?;
        let name = generated("header", number);
        Some(if let Hoist::Borrowed { .. } = hoisted[number].1 {
            quote!((*#name))
        } else {
            quote!(#name)
        })
    }
}

pub(crate) fn call(
    of: &Loop<'_>,
    library: &TokenStream,
    kernels: &[Kernel],
    kept: &Kept,
) -> TokenStream {
    let (clauses, nodes) = (of.cx.clauses, Nodes::of(&of.model));
    let (wanted, device, outcome, serial) = (
        generated("wanted", 0),
        generated("device", 0),
        generated("outcome", 0),
        generated("serial", 0),
    );
    let (description, attempt, checks) = (
        of.description(&nodes, kernels),
        of.attempt(&nodes, kept),
        clause_checks(clauses, true),
    );
    let original = of
        .marked
        .serial(of.function, Some(Header(of).expr(&of.cx.body.source.expr)));
    let (finish, witnesses, definitions) = (
        of.finish_all(&outcome, kept),
        of.witnesses(),
        of.outer_ops().0,
    );
    let run = match is_verifying() {
        true => of.verified(&attempt, &quote!(#original)),
        false => quote! {
            #[allow(unused, unused_qualifications, non_snake_case)]
            #[allow(trivial_casts, trivial_numeric_casts)]
            let #outcome = #attempt;
            match #outcome {
                ::core::result::Result::Ok(#outcome) => { #finish }
                ::core::result::Result::Err(#serial) => { #original; #serial.finish(); }
            }
        },
    };
    let run = quote!({ #witnesses #definitions #run });
    // A `match` keeps temporaries alive as a `for` does.
    let run = of
        .model
        .hoisted
        .iter()
        .enumerate()
        .rfold(run, |inner, (number, (expr, hoist))| {
            let name = generated("header", number);
            let value = match hoist {
                Hoist::Value | Hoist::View => quote!(#expr),
                Hoist::Count => {
                    quote!(::core::convert::identity::<::core::primitive::usize>(#expr))
                }
                Hoist::Borrowed { mutable: true } => quote!(&mut (#expr)),
                Hoist::Borrowed { mutable: false } => quote!(&(#expr)),
            };
            let mutable = matches!(hoist, Hoist::View).then(|| quote!(mut));
            quote!(match (#value) { #mutable #name => #inner })
        });
    let ((is_wanted, chosen), aliases) = (clauses.device_values(library), of.cx.body.aliases);
    quote! {{
        #[allow(unused_imports)]
        use #library::__generated::{self as __hetacc, kernels as __kernels};
        #[allow(unused, non_upper_case_globals)]
        #description
        #checks
        #aliases
        let #wanted = #is_wanted;
        match #chosen { #device => #run }
    }}
}

impl Loop<'_> {
    pub(super) fn witnesses(&self) -> TokenStream {
        let witnesses = self.model.captures.witnesses.iter().enumerate().map(|(number, (pointer, ty))| {
            // Naming a number's type settles what only the serial loop, further on, would.
            let (name, ty) = (generated("type", number),
                primitive(ty).map_or(quote!(_), |_| quote!(::core::primitive::#ty)));
            quote!(#[allow(unused)] let #name = __kernels::witness::Witness::<#ty>::of(#pointer);)
        });
        witnesses.collect()
    }

    /// Gives the variables of reductions and scans their totals, now or once the host uses one.
    pub(super) fn finish_all(&self, outcome: &Ident, kept: &Kept) -> TokenStream {
        let folds = [false, true]
            .into_iter()
            .flat_map(|scans| self.outer_folds(scans));
        let (reductions, scans) = (generated("final", 0), generated("final", 1));
        let totals = quote!(let (#reductions, #scans) = #outcome.totals(););
        let Some(later) = &kept.later else {
            let finishes = folds.map(|fold| self.finish(fold));
            return quote!(#totals #(#finishes)*);
        };
        let (pointers, finishes): (Vec<_>, Vec<_>) =
            folds.map(|fold| self.finish_through_pointer(fold)).unzip();
        // SAFETY of the generated code: the hold ends before the variables do, and is told of each
        // mention of one.
        quote!(#(#pointers)* unsafe { #later.defer(move || { #totals #(#finishes)* }) })
    }

    fn check_fields(&self, rebuilt: &Rebuilt, checks: &mut TokenStream) {
        let witnesses = &self.model.captures.witnesses;
        if let Stand::Shell { witness, fields } = &rebuilt.stand {
            for (_, field) in fields {
                let (whole, part) = (&witnesses[*witness].0, &witnesses[field.witness].0);
                checks.extend(quote!(__hetacc::inside(#whole, #part);));
                self.check_fields(field, checks);
            }
        }
    }

    /// A block that gives the result of the runtime's `run`.
    pub(super) fn attempt(&self, nodes: &Nodes, kept: &Kept) -> TokenStream {
        let (model, captures) = (&self.model, &self.model.captures);
        let (inputs, values, borrowed) = (
            generated("inputs", 0),
            generated("values", 0),
            generated("arrays", 0),
        );
        let mut before = TokenStream::new();
        captures
            .rebuilt
            .iter()
            .for_each(|rebuilt| self.check_fields(rebuilt, &mut before));
        let (input_list, value_list) = (
            &nodes.inputs,
            list(captures.values.iter().map(|value| value.host.clone())),
        );
        before.extend(quote!(let #inputs = [#(#input_list),*]; let #values = #value_list;));
        let arrays: Vec<_> = captures
            .arrays
            .iter()
            .enumerate()
            .map(|(number, array)| {
                let (host, rows) = (&array.host, generated("rows", number));
                let [view, visit] = ["view", "visit"].map(|name| generated(name, 0));
                before.extend(array.shape.map(|_| match array.is_written {
                    true => quote! {
                        let mut #rows = __hetacc::RowMajorMut::new(#host.view_mut(),
                            |#view| #view.as_slice_mut(), |#view, #visit| #view.iter_mut().for_each(#visit));
                    },
                    false => quote!(let #rows = __hetacc::RowMajor::new(#host.as_slice(), #host.view());),
                }));
                let shadow = generated("shadow", number);
                let borrowed = match (array.shape, array.is_written) {
                    (None, true) if is_verifying() => quote!(__hetacc::HostArray::write(#shadow.of(&#host))),
                    (Some(_), true) if is_verifying() => {
                        quote!(__hetacc::HostArray::write(#shadow.of(&*#rows.elements())))
                    }
                    (None, true) => quote!(__hetacc::HostArray::write(&mut #host)),
                    (None, false) => quote!(__hetacc::HostArray::read(&#host)),
                    (Some(_), true) => quote!(__hetacc::HostArray::write(#rows.elements())),
                    (Some(_), false) => quote!(__hetacc::HostArray::read(#rows.elements())),
                };
                let is_present = self.cx.clauses.names(&array.key, |own| own == Direction::Present);
                let present = is_present.then(|| quote!(.present()));
                match kept.arrays.get(&number) {
                    // The serial loop tells no hold what it uses, and leaves nothing on a device.
                    _ if is_verifying() => borrowed,
                    // SAFETY of the generated code: the hold is told of each mention in its scope.
                    Some((hold, is_last)) => {
                        let held = generated("held", 0);
                        quote!(match #borrowed #present { #held => unsafe { #held.held(&#hold, #is_last) } })
                    }
                    None => quote!(#borrowed #present),
                }
            })
            .collect();
        let (frame, counters, checked) = (
            generated("frame", 0),
            generated("counters", 0),
            generated("checked", 0),
        );
        let (totals, increments, prefix) = (
            generated("totals", 0),
            generated("totals", 1),
            generated("before", 1),
        );
        let mode = Mode {
            is_on_host: true,
            ..Mode::default()
        };
        let (main, measure) = (
            self.body(mode),
            if model.has_scan() {
                self.body(Mode {
                    measures: true,
                    ..mode
                })
            } else {
                quote!(__kernels::index::Finished)
            },
        );
        let (wanted, device, instance) = (
            generated("wanted", 0),
            generated("device", 0),
            self.generics.current_instance(),
        );
        let (layouts, (_, ops, scans)) = (
            self.crossing_types(quote!(&raw const #values)),
            self.outer_ops(),
        );
        let (tuning, piece) = (self.tuning(), self.piece_parameter());
        let is_async = self.cx.clauses.asynchronous.is_some();
        let (depth, outputs) = (model.levels.len(), model.outputs().len());
        // SAFETY of the generated code: the model, the closures and the kernels come from one body.
        // The serial loop beside this shows that the user's code needs no `unsafe` block.
        quote!({
            #before
            let #borrowed = [#(#arrays),*];
            unsafe {
                __hetacc::run(
                    __hetacc::Call {
                        marked: &__HETACC_LOOP, device: #device, is_wanted: #wanted,
                            is_async: #is_async, instance: #instance,
                        fingerprint: __hetacc::fingerprint(#layouts),
                            inputs: &#inputs, tuning: #tuning,
                    },
                    __hetacc::Nest::<#depth, #outputs>, #borrowed, #values,
                        __hetacc::Folds(#ops, #scans),
                    #[inline(always)] move |#frame, #counters, #checked,
                        #increments| { #measure },
                    #[inline(always)] move |#frame, #counters, #checked, #totals, #prefix,
                        #piece| { #main },
                )
            }
        })
    }
}
