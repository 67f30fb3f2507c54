//! Asks the probe about host code.

use super::survey::{Form, Root, Use};
use super::{Loop, Survey};
use crate::edits::Edits;
use crate::facts::{Subject, marker};
use crate::function::Marks;
use crate::syntax;
use quote::quote;
use std::collections::{BTreeSet, HashSet};
use std::ptr::from_ref;
use syn::Expr;

/// Whether any array could stay on the device. Most functions have one loop, and need no guard.
pub(crate) fn may_need_guards(survey: &Survey<'_>, marks: &Marks<'_>) -> bool {
    let mut placed = survey.frames.iter().flat_map(|frame| &frame.loops);
    let has_clause = |marked: &crate::function::Marked<'_>| {
        marked.clauses.asynchronous.is_some() || marked.clauses.has_residency_clause()
    };
    marks.loops.len() > 1
        || !marks.regions.is_empty()
        || marks.loops.iter().any(has_clause)
        || placed.any(|placement| placement.steps.iter().any(|step| step.repeats))
}

/// Puts markers around the mentions. In closures, only around those of what the loops use, and of
/// what that is made from.
pub(crate) fn add_sites<'f>(
    survey: &Survey<'f>,
    marks: &Marks<'f>,
    loops: &[Loop<'_>],
    key: &str,
    edits: &mut Edits<'f>,
) {
    let mut names = BTreeSet::new();
    for outlined in loops {
        let named = outlined
            .arrays
            .iter()
            .map(|array| &array.named)
            .chain(&outlined.reduced);
        names.extend(named.map(|named| named.place.key.root().to_owned()));
    }
    let declared = marks
        .regions
        .iter()
        .flat_map(|region| region.clauses.variables());
    names.extend(declared.map(|variable| variable.key.root().to_owned()));
    let scopes = marks.loops.iter().flat_map(|marked| &marked.scope);
    let initialisers: Vec<_> = scopes
        .filter_map(|declared| match declared {
            syntax::Declared::Variable(binding, _)
                if names.contains(&binding.ident.to_string()) =>
            {
                survey.binding(Root::Binding(*binding))?.source.clone()
            }
            _ => None,
        })
        .collect();
    let mut markers = vec![marker(key, Subject::HostCode, 0)];
    let mut done = HashSet::new();
    let mut mark = |expr: &Expr, is_place: bool| {
        if !done.insert((from_ref(expr), is_place)) {
            return;
        }
        let number = survey.numbers[&from_ref(expr)];
        let name = marker(
            key,
            if is_place {
                Subject::Host(number)
            } else {
                Subject::HostValue(number)
            },
            0,
        );
        let is_field = syntax::place(expr).is_some_and(|(_, key)| !key.fields().is_empty());
        markers.push(name.clone());
        edits.wrap(expr, move |inner| match is_place {
            true => {
                let pointer = syntax::address(quote!((#inner)), is_field);
                quote!((**::hetacc_probe::ask::<#name, _>(#pointer).site()))
            }
            false => quote!(::hetacc_probe::value::<#name, _>(#inner)),
        });
    };
    // A marker makes a closure borrow what it would have moved, which may not compile.
    let outermost = survey.frames.last().map(|frame| frame.body);
    let closures = (survey.frames.iter()).filter(|frame| Some(frame.body) != outermost);
    let enclosed: HashSet<_> = (closures.flat_map(|frame| &frame.mentions))
        .map(|mention| mention.tick)
        .collect();
    for mention in survey.mentions() {
        match &mention.what {
            Use::Swap(function, _) => mark(function, false),
            Use::Place(place, form) => {
                let is_used = names.contains(place.key.root());
                if is_used
                    || !enclosed.contains(&mention.tick)
                    || initialisers
                        .iter()
                        .any(|ticks| ticks.contains(&mention.tick))
                {
                    form.site().into_iter().for_each(|site| mark(site, true));
                }
                if let (true, Form::Indexed(_, index)) = (is_used, form) {
                    mark(index, false);
                }
            }
            _ => {}
        }
    }
    for (number, region) in marks.regions.iter().enumerate() {
        let data = region.clauses.data.iter().enumerate();
        let is_in_scope = |name: &str| {
            region
                .scope
                .iter()
                .any(|declared| declared.is_variable(name))
        };
        let asked = data
            .filter(|(_, (_, entry))| is_in_scope(entry.key.root()))
            .map(|(position, (_, variable))| {
                let name = marker(key, Subject::Declared(number, position), 0);
                let place = &variable.tokens;
                quote!({ struct #name; ::hetacc_probe::ask::<#name, _>(&raw const #place); })
            });
        match region.expr {
            Some(expr) => edits.precede(expr, asked.collect()),
            None => edits.first.extend(asked),
        }
    }
    for (call, parsed) in &survey.formats {
        edits.open(call, parsed);
    }
    let seen = &markers[0];
    edits
        .first
        .extend(quote!(#(struct #markers;)* ::hetacc_probe::value::<#seen, _>(());));
}
