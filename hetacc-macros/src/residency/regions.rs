//! Carries out the clauses of `data` regions, and a loop's `create`.

use super::Host;
use super::guards::{self, Guard};
use super::survey::{Frame, Place, Placed, Tick, Use};
use crate::clauses::{Clauses, Direction};
use crate::edits::Edits;
use crate::facts::Subject;
use crate::facts::shape::{Core, Shape, Storage};
use crate::syntax::{Key, generated};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use std::ops::Range;
use syn::{Expr, Stmt};

/// A data clause that is carried out on entering a region, or a loop with `create`.
struct Declaration<'a> {
    /// `None` for the whole function.
    expr: Option<&'a Expr>,
    start: Tick,
    is_scratch: bool,
}

/// Those for a place. `users` are the loops that have it as an array, each with whether it writes that. `is_passed` says that a
/// marked function may get it.
fn declarations<'a>(
    host: Host<'a>,
    key: &Key,
    users: &[(&Placed<'a>, bool)],
    is_passed: bool,
) -> Vec<Declaration<'a>> {
    let declaration = |expr, ticks: Range<Tick>, clauses: &Clauses, is_region: bool| {
        let mut users = users
            .iter()
            .filter(|(placed, _)| ticks.contains(&placed.tick));
        let is_passed = is_passed && clauses.region.is_some();
        let is_written = users.clone().any(|(_, is_written)| *is_written)
            || is_passed && is_lent_mutably(host, Some(&ticks), key);
        // Only a `present` can tell what was declared. After a swap it may have another name.
        let is_asked = is_passed
            || users.any(|(placed, _)| {
                host.marks.loops[placed.number]
                    .clauses
                    .data
                    .iter()
                    .any(|(direction, _)| *direction == Direction::Present)
            });
        let is_scratch =
            is_written && clauses.names(key, |direction| direction == Direction::Create);
        let is_promised = is_region
            && is_asked
            && clauses.names(key, |direction| direction != Direction::Present);
        (is_scratch || is_promised).then_some(Declaration {
            expr,
            start: ticks.start,
            is_scratch,
        })
    };
    let function = declaration(None, 0..Tick::MAX, host.marks.of_function, true);
    let regions = (host.marks.regions.iter().enumerate()).filter_map(|(number, region)| {
        declaration(
            Some(region.expr?),
            host.survey.regions[&number].clone(),
            &region.clauses,
            true,
        )
    });
    let loops = users.iter().filter_map(|(placed, _)| {
        let marked = &host.marks.loops[placed.number];
        declaration(
            Some(marked.expr),
            placed.tick..placed.tick + 1,
            &marked.own_clauses,
            false,
        )
    });
    function.into_iter().chain(regions).chain(loops).collect()
}

/// Declares the arrays of the frame's loops, and the guarded places that its marked callees may get.
pub(super) fn declare<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    guards: &mut [Guard<'a, '_>],
    edits: &mut Edits<'a>,
) {
    let mut add = |declaration: &Declaration<'a>,
                   statement: &'a Stmt,
                   scope: &Range<Tick>,
                   entry: TokenStream| match declaration.expr {
        _ if declaration.start >= scope.end => {}
        Some(expr) if declaration.start > scope.start => edits.precede(expr, entry),
        _ => edits.before(statement, entry),
    };
    let users_of = |place: &Place, scope: &Range<Tick>| {
        let inside = frame
            .loops
            .iter()
            .filter(|placed| scope.contains(&placed.tick));
        Vec::from_iter(inside.filter_map(|placed| {
            Some((
                placed,
                host.loops[placed.number]
                    .arrays
                    .iter()
                    .find(|it| it.named.place == *place)?
                    .is_written,
            ))
        }))
    };
    let runtime = host.runtime();
    let mut seen = Vec::new();
    for placed in frame.loops.iter().filter(|_| !frame.suspends) {
        let outlined = &host.loops[placed.number];
        for named in outlined.arrays.iter().map(|array| &array.named) {
            let place = &named.place;
            let binding = host.survey.binding(place.root);
            let Some((_, statement, scope)) =
                guards::first_after(host.survey, &placed.steps, binding.map_or(0, |it| it.tick))
            else {
                continue;
            };
            let shape = outlined
                .path(host, &place.key)
                .and_then(|mut path| path.pop());
            let array = shape.filter(|it| matches!(it.core, Core::Elements(Storage::Array)));
            let mut guard = guards
                .iter_mut()
                .find(|guard| guard.has(place, placed.tick));
            if seen.contains(&(place, scope.start)) || array.is_none() && guard.is_none() {
                continue;
            }
            seen.push((place, scope.start));
            for declaration in
                declarations(host, &place.key, &users_of(place, &scope), array.is_some())
            {
                let entry = match (&array, &mut guard) {
                    (Some(_), _)
                        if binding.is_some_and(|it| !it.is_initialised())
                            && declaration.start <= scope.start =>
                    {
                        continue;
                    }
                    (Some(shape), _) => array_entry(
                        &runtime,
                        shape,
                        &named.tokens(place.key.fields().len()),
                        declaration.is_scratch,
                    ),
                    (_, Some(guard)) => guard_entry(guard, &place.key, declaration.is_scratch),
                    _ => continue,
                };
                add(&declaration, statement, &scope, entry);
            }
        }
    }
    let named = Vec::from_iter(
        host.marks
            .regions
            .iter()
            .flat_map(|region| &region.clauses.data),
    );
    for guard in guards
        .iter_mut()
        .filter(|it| it.is_linked && !named.is_empty() && host.calls_marked(frame))
    {
        let variable = guard.variable;
        for (_, entry) in named
            .iter()
            .filter(|(_, entry)| variable.place.key.holds(&entry.key))
        {
            for declaration in declarations(host, &entry.key, &[], true) {
                add(
                    &declaration,
                    variable.statement,
                    &variable.scope,
                    guard_entry(guard, &entry.key, declaration.is_scratch),
                );
            }
        }
    }
}

/// A `create` ends with the block that this is put in.
fn guard_entry(guard: &mut Guard<'_, '_>, key: &Key, is_scratch: bool) -> TokenStream {
    guard.declared.push((key.clone(), is_scratch));
    let (ending, place) = (
        generated("region", 0),
        guards::at(&guard.name(), key.fields(), Span::call_site()),
    );
    quote!(let #ending = #place.declare(#is_scratch);)
}

fn array_entry(
    runtime: &TokenStream,
    shape: &Shape,
    place: &impl quote::ToTokens,
    is_scratch: bool,
) -> TokenStream {
    let stars = std::iter::repeat_n(quote!(*), shape.pointers);
    match is_scratch {
        true => quote!(#runtime::Declared::write(&mut #(#stars)* #place).enter();),
        false => quote!(#runtime::Declared::read(&#(#stars)* #place).enter();),
    }
}

/// Whether the host code at these ticks borrows the place mutably, which shows that it can be.
fn is_lent_mutably(host: Host<'_>, ticks: Option<&Range<Tick>>, key: &Key) -> bool {
    let mut inside = host
        .survey
        .mentions()
        .filter(|mention| ticks.is_none_or(|ticks| ticks.contains(&mention.tick)));
    inside.any(|mention| match &mention.what {
        Use::Place(place, form) if place.key.holds(key) => form
            .site()
            .and_then(|site| host.fact(site))
            .is_some_and(|fact| fact.is_mutated),
        _ => false,
    })
}

/// Chooses each region's device, and declares the `Array`s that only its callees use.
pub(super) fn enter<'a>(host: Host<'a>, edits: &mut Edits<'a>) {
    let runtime = host.runtime();
    for (number, region) in host.marks.regions.iter().enumerate() {
        let clauses = &region.clauses;
        let mut entry = TokenStream::new();
        if clauses.chooses_device() {
            let ending = generated("chosen", 0);
            let (is_wanted, device) = clauses.device_values(host.library);
            entry.extend(quote!(let #ending = #runtime::Chosen::new(#is_wanted, #device);));
        }
        for (position, (direction, variable)) in clauses.data.iter().enumerate() {
            if let Some(fact) = host.facts.get(&Subject::Declared(number, position).name(0))
                && let Some(shape) = Shape::of(&fact.ty)
                && matches!(
                    shape.core,
                    Core::Elements(Storage::Array | Storage::View { .. })
                )
                && *direction != Direction::Present
            {
                let is_shared =
                    matches!(
                        shape.whole,
                        syn::Type::Reference(syn::TypeReference {
                            mutability: None,
                            ..
                        })
                    ) || matches!(shape.core, Core::Elements(Storage::View { mutable: false }));
                let is_scratch = *direction == Direction::Create
                    && !is_shared
                    && is_lent_mutably(host, host.survey.regions.get(&number), &variable.key);
                entry.extend(array_entry(&runtime, &shape, &variable.tokens, is_scratch));
            }
        }
        match region.expr {
            Some(expr) if !entry.is_empty() => edits.precede(expr, entry),
            _ => edits.first.extend(entry),
        }
    }
}
