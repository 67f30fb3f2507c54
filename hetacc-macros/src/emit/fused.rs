//! What a group of loops becomes on the host: a call of the fused loop, and theirs if that declines.

use super::description::Nodes;
use super::{Loop, host};
use crate::edits::Edits;
use crate::fusion::Group;
use crate::model::Hoist;
use crate::outcome::excess;
use crate::residency::Kept;
use crate::syntax::{generated, peel};
use hetacc_mirror::Kernel;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, RangeLimits};

impl Group<'_> {
    /// Why the runtime is not to try the fused loop. `edits` has what the holds need.
    pub(crate) fn obstacle(&self, kernels: &[Kernel], edits: &Edits<'_>) -> Option<&'static str> {
        let prefix = format!("{}_", self.fused.cx.number);
        let own = || kernels.iter().filter(|own| own.suffix.starts_with(&prefix));
        if super::verify::is_verifying() {
            Some("each is compared with its serial loop")
        } else if own().all(|kernel| kernel.can_panic) {
            Some("one of them can panic")
        } else if own().any(|kernel| excess(kernel).is_some()) {
            Some("their variables are too large for one kernel")
        } else if (self.parts[1..].iter()).any(|part| edits.is_wrapped(part.marked.expr)) {
            Some("the host may need an array between them")
        } else {
            None
        }
    }

    /// What `HETACC_INFO` says about it.
    pub(crate) fn info(&self, obstacle: Option<&str>) -> String {
        let places = (self.parts.iter()).map(|part| part.marked.source.for_token.span);
        let lines: Vec<_> = places.map(|at| at.start().line.to_string()).collect();
        let verdict = obstacle.map_or_else(
            || String::from("fused: where the sizes keep them independent and in bounds"),
            |why| format!("not fused: {why}"),
        );
        format!(
            "hetacc: the loops in `{}` at {}:{}\n  {verdict}\n",
            self.fused.function.name(),
            self.fused.marked.source.for_token.span.file(),
            lines.join(", "),
        )
    }

    /// Puts all the calls in the first loop's place.
    pub(crate) fn replace(
        &self,
        edits: &mut Edits<'_>,
        library: &TokenStream,
        kernels: &[Kernel],
        kept: &[Kept],
    ) {
        let attempt = self.attempt(library, kernels, &self.kept(kept));
        let calls = (self.parts.iter())
            .map(|part| host::call(part, library, kernels, &kept[part.cx.number]));
        let all = quote!({ if !#attempt { #(#calls)* } });
        edits.replace(self.parts[0].marked.expr, all);
        for part in &self.parts[1..] {
            edits.replace(part.marked.expr, quote!({}));
        }
    }

    /// The last part that uses an array knows whether the host wants it next.
    fn kept(&self, kept: &[Kept]) -> Kept {
        let arrays = self.fused.model.captures.arrays.iter().enumerate();
        let held = arrays.filter_map(|(number, array)| {
            let hold = self.parts.iter().rev().find_map(|part| {
                let mut own = part.model.captures.arrays.iter();
                let position = own.position(|own| own.key == array.key)?;
                kept[part.cx.number].arrays.get(&position)
            });
            Some((number, hold?.clone()))
        });
        Kept {
            arrays: held.collect(),
            ..Kept::default()
        }
    }

    /// A block that says whether the fused loop has run.
    fn attempt(&self, library: &TokenStream, kernels: &[Kernel], kept: &Kept) -> TokenStream {
        let (fused, nodes) = (&self.fused, Nodes::of(&self.fused.model));
        let (wanted, device, outcome) = (
            generated("wanted", 0),
            generated("device", 0),
            generated("outcome", 0),
        );
        let (description, attempt, finish) = (
            fused.description(&nodes, kernels),
            fused.attempt(&nodes, kept),
            fused.finish_all(&outcome, kept),
        );
        let (witnesses, definitions) = (fused.witnesses(), fused.outer_ops().0);
        let headers = fused.model.hoisted.iter().enumerate();
        let headers = headers.map(|(number, &(expr, hoist))| {
            let name = generated("header", number);
            match hoist {
                Hoist::Count => quote!(let #name: ::core::primitive::usize = #expr;),
                _ => {
                    let range = fused.typed(expr);
                    quote!(let #name = #range;)
                }
            }
        });
        let (own, range) = (&fused.cx.body.source.expr, generated("header", 0));
        let others = self.parts.iter().map(|part| &part.cx.body.source.expr);
        let others = (others.filter(|other| *other != own)).map(|other| fused.typed(other));
        let (is_wanted, chosen) = fused.cx.clauses.device_values(library);
        quote! {{
            #[allow(unused_imports)]
            use #library::__generated::{self as __hetacc, kernels as __kernels};
            #[allow(unused, non_upper_case_globals)]
            #description
            #[allow(unused, unused_qualifications, non_snake_case)]
            #[allow(trivial_casts, trivial_numeric_casts)]
            let #outcome = {
                let (#wanted, #device) = (#is_wanted, #chosen);
                #(#headers)*
                #(#range == #others &&)* {
                    #witnesses
                    #definitions
                    let #outcome = #attempt;
                    match #outcome {
                        ::core::result::Result::Ok(#outcome) => { #finish true }
                        ::core::result::Result::Err(_) => false,
                    }
                }
            };
            #outcome
        }}
    }
}

impl Loop<'_> {
    pub(crate) fn has_instances(&self) -> bool {
        !self.generics.instances.is_empty()
    }

    /// No serial loop follows this copy of a range, to settle the type of its literals.
    fn typed(&self, range: &Expr) -> TokenStream {
        let (range, ty) = (peel(range), self.model.leaves[0].ty);
        let kind = match range {
            Expr::Range(own) if matches!(own.limits, RangeLimits::Closed(_)) => {
                quote!(RangeInclusive)
            }
            _ => quote!(Range),
        };
        quote!(::core::convert::identity::<::core::ops::#kind<#ty>>(#range))
    }
}
