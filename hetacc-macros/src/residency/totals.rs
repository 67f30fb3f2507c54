//! The variables of an `async` loop's reductions, which get their totals when the host next names one.

use super::Host;
use super::guards::first_after;
use super::survey::{Frame, Place, Placed, Root, Tick};
use crate::edits::Edits;
use crate::facts::shape::{Core, Storage};
use crate::outline::Kept;
use crate::syntax::generated;
use proc_macro2::Ident;
use quote::quote;
use std::ops::Range;

pub(super) struct Totals {
    pub(super) name: Ident,
    pub(super) places: Vec<Place>,
    pub(super) scope: Range<Tick>,
}

/// Declares what takes them, for each loop where every use of its variables is in sight.
pub(super) fn define<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    edits: &mut Edits<'a>,
    kept: &mut [Kept],
) -> Vec<Totals> {
    let runtime = host.runtime();
    let define = |placed: &Placed<'a>| {
        let (_, statement, scope) =
            first_after(host.survey, &placed.steps, declared(host, frame, placed)?)?;
        let name = generated("totals", placed.number);
        edits.before(
            statement,
            quote!(let #name = <#runtime::DeferredTotals as ::core::default::Default>::default();),
        );
        kept[placed.number].later = Some(name.clone());
        let places = host.loops[placed.number]
            .reduced
            .iter()
            .map(|named| named.place.clone());
        Some(Totals {
            name,
            places: places.collect(),
            scope,
        })
    };
    frame
        .loops
        .iter()
        .filter(|_| !frame.suspends)
        .filter_map(define)
        .collect()
}

/// When the last of the loop's variables is declared, unless one may have another name.
fn declared<'a>(host: Host<'a>, frame: &Frame<'a>, placed: &Placed<'a>) -> Option<Tick> {
    let outlined = &host.loops[placed.number];
    let declared = |place: &Place| {
        let binding = host.survey.binding(place.root);
        let is_inside = match place.root {
            // Around a mark on a statement, nothing is in sight.
            Root::Unknown
                if frame.is_function
                    || frame.start > 1
                    || host.survey.names.contains(place.key.root()) =>
            {
                return None;
            }
            Root::Unknown => true,
            _ => binding.is_some_and(|binding| binding.tick > frame.body),
        };
        let path = outlined.path(host, &place.key)?;
        let is_lent = is_inside
            && path.iter().any(|it| {
                it.has_reference || matches!(it.core, Core::Elements(Storage::View { .. }))
            });
        let is_shadowed = frame.mentions.iter().any(|it| it.tick < placed.tick && matches!(&it.what, super::survey::Use::Declares(name) if name == place.key.root()));
        (!is_lent && !is_shadowed && !outlined.derefs(host, &place.key, path.len() - 1))
            .then(|| binding.map_or(0, |binding| binding.tick))
    };
    let all = outlined.reduced.iter().map(|named| declared(&named.place));
    all.collect::<Option<Vec<_>>>()?
        .into_iter()
        .max()
        .filter(|_| outlined.marked.clauses.scans.is_empty())
}
