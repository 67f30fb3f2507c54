//! Which places of a frame get a guard, and for how long.

use super::guards::{
    Guard, GuardedArray, derefs, is_async, is_borrow, is_swapped, is_written, path, scope, slice,
    writes,
};
use super::lenders;
use super::survey::{Form, Frame, Mention, Place, Placed, Root, Tick, Use};
use super::{Host, Loop, actions};
use crate::facts::shape::{Core, Shape, Storage};
use crate::syntax::{Code, identifiers};
use syn::{Block, Expr, Stmt};

pub(super) fn guards<'a>(host: Host<'a>, frame: &'a Frame<'a>) -> Vec<Guard<'a>> {
    let mut guards: Vec<Guard<'a>> = Vec::new();
    if frame.suspends || !super::may_need_guards(host.survey, host.marks) {
        return guards;
    }
    let mut refused = Vec::new();
    for placed in &frame.loops {
        let outlined = &host.loops[placed.number];
        for (number, array) in outlined.arrays.iter().enumerate() {
            let place = array.named.place.clone();
            let known = guards
                .iter_mut()
                .find(|guard| guard.array.is_some() && guard.places[0] == place);
            match known {
                // `cfg` has removed the loop, or the probe could not name the place there.
                Some(_) if slice(host, outlined, number).is_none() => {}
                Some(guard)
                    if placed
                        .steps
                        .iter()
                        .any(|step| std::ptr::eq(step.block, guard.block)) =>
                {
                    guard.users.push((placed, number))
                }
                Some(_) => refused.push(place),
                None if refused.contains(&place) || slice(host, outlined, number).is_none() => {}
                None => match guard_array(host, frame, placed, outlined, number) {
                    Some(guard) => guards.push(guard),
                    None => refused.push(place),
                },
            }
        }
        guards.extend(guard_totals(host, frame, placed, outlined));
    }
    guards.retain(|guard| {
        !refused.contains(&guard.places[0])
            && pays(host, frame, guard)
            && !has_raw_pointer(host, guard)
    });
    // A swap with an array that has no guard is a mention like any other.
    loop {
        lenders::find_lenders(host, frame, &mut guards);
        let Some(unsafe_one) =
            (0..guards.len()).find(|&candidate| !is_watchable(host, frame, &guards, candidate))
        else {
            return guards;
        };
        guards.remove(unsafe_one);
    }
}

fn guard_array<'a>(
    host: Host<'a>,
    frame: &Frame<'_>,
    placed: &'a Placed<'a>,
    outlined: &Loop<'a>,
    number: usize,
) -> Option<Guard<'a>> {
    let place = outlined.arrays[number].named.place.clone();
    let path = path(host, outlined, &place.key)?;
    let Core::Elements(storage) = path.last()?.core else {
        return None;
    };
    let mut guard = start(host, frame, placed, vec![place], &[&path])?;
    let binding = host.survey.binding(guard.places[0].root);
    let owns = !is_borrow(&path[0]);
    let ends_here = binding.is_some_and(|binding| match binding.local {
        Some(local) => binding.tick > frame.start && local.attrs.is_empty(),
        None => binding.is_parameter && frame.is_function,
    });
    guard.users = vec![(placed, number)];
    guard.array = Some(GuardedArray {
        storage,
        tokens: slice(host, outlined, number)?,
        is_local: ends_here && owns && path.len() == 1,
        is_indirect: path[0].pointers + usize::from(matches!(storage, Storage::View { .. })) > 1,
    });
    Some(guard)
}

fn guard_totals<'a>(
    host: Host<'a>,
    frame: &Frame<'_>,
    placed: &'a Placed<'a>,
    outlined: &Loop<'a>,
) -> Option<Guard<'a>> {
    let keys = Vec::from_iter(
        outlined
            .reduced
            .iter()
            .filter(|_| outlined.marked.clauses.scans.is_empty())
            .map(|named| &named.place.key),
    );
    let paths: Vec<_> = keys
        .iter()
        .map(|key| path(host, outlined, key))
        .collect::<Option<_>>()?;
    let places = outlined
        .reduced
        .iter()
        .take(keys.len())
        .map(|named| named.place.clone())
        .collect();
    let paths: Vec<_> = paths.iter().map(Vec::as_slice).collect();
    let mut guard = start(host, frame, placed, places, &paths)?;
    guard.users = vec![(placed, 0)];
    let is_plain = |path: &&[Shape]| !derefs(host, outlined, keys[0], path.len() - 1);
    (!guard.is_lent && paths.iter().all(is_plain)).then_some(guard)
}

/// A guard with no users yet, just after the last of its variables is declared.
fn start<'a>(
    host: Host<'a>,
    frame: &Frame<'_>,
    placed: &Placed<'a>,
    places: Vec<Place>,
    paths: &[&[Shape]],
) -> Option<Guard<'a>> {
    let mut declared = None;
    let mut is_lent = false;
    for (place, path) in places.iter().zip(paths) {
        let is_inside = match (place.root, host.survey.binding(place.root)) {
            // Around a mark on a statement, nothing is in sight.
            (Root::Unknown, _) if frame.is_function || frame.start > 1 => return None,
            (Root::Unknown, _) if host.survey.names.contains(place.key.root()) => return None,
            (Root::Unknown, _) => true,
            (_, binding) => binding.is_some_and(|binding| binding.tick > frame.body),
        };
        is_lent |= is_inside && path.iter().any(is_borrow);
        declared = declared.max(Some(
            host.survey
                .binding(place.root)
                .map_or(0, |binding| binding.tick),
        ));
    }
    let is_after = |statement: &&Stmt| Some(host.survey.ticks(statement).start) > declared;
    let block = placed
        .steps
        .iter()
        .find(|step| is_after(&step.statement))?
        .block;
    Some(Guard {
        places,
        array: None,
        block,
        statement: block.stmts.iter().find(is_after)?,
        users: Vec::new(),
        lenders: None,
        is_lent,
        is_swapped: false,
    })
    .filter(|_| declared.is_some())
}

/// Whether the guard could save a copy or a wait, or has a clause to carry out.
fn pays<'a>(host: Host<'a>, frame: &Frame<'_>, guard: &Guard<'a>) -> bool {
    let is_declared = !actions::declarations(host, guard).is_empty();
    match &guard.array {
        Some(array) if array.storage == Storage::Array => is_declared,
        Some(array) => {
            let (first, _) = guard.users[0];
            let swaps_it = |mention: &Mention<'_>| matches!(&mention.what, Use::Place(place, Form::Swapped(_)) if place.overlaps(&guard.places[0]));
            is_declared
                || guard.users.len() > 1
                || guard.repeats(first)
                || is_async(host, first)
                || array.is_local && is_written(host, guard, 0..Tick::MAX)
                || frame.mentions.iter().any(swaps_it)
        }
        None => true,
    }
}

/// Whether the function keeps a raw pointer to the guard's array, through which it may use that with no mention. A
/// region's clause keeps its guard all the same.
fn has_raw_pointer<'a>(host: Host<'a>, guard: &Guard<'a>) -> bool {
    let Some(array) = guard
        .array
        .as_ref()
        .filter(|_| actions::declarations(host, guard).is_empty())
    else {
        return false;
    };
    let names = identifiers(&array.tokens);
    let points_at_it = |expr: &Expr| {
        let is_raw = match expr {
            Expr::MethodCall(call) => {
                call.method.to_string().starts_with("as_")
                    && call.method.to_string().contains("_ptr")
            }
            Expr::Cast(cast) => matches!(*cast.ty, syn::Type::Ptr(_)),
            other => matches!(other, Expr::RawAddr(_)),
        };
        is_raw && !identifiers(expr).is_disjoint(&names)
    };
    let keeps_one = |block: &Block| {
        // A helper may have made it, and then only `unsafe` code of the host's can follow it.
        let is_followed = |local: &syn::Local| {
            let bound = identifiers(&local.pat);
            let is_in_a_loop = |expr: &Expr| {
                host.marks
                    .loops
                    .iter()
                    .any(|it| it.expr.any_expr(|part| std::ptr::eq(part, expr)))
            };
            block.any_expr(|expr| {
                matches!(expr, Expr::Unsafe(_))
                    && !is_in_a_loop(expr)
                    && !expr.any_expr(|part| host.marks.loop_at(part).is_some())
                    && !identifiers(expr).is_disjoint(&bound)
            })
        };
        block.stmts.iter().any(|statement| match statement {
            Stmt::Local(
                local @ syn::Local {
                    init: Some(init), ..
                },
            ) => {
                init.expr.any_expr(points_at_it)
                    || !identifiers(&init.expr).is_disjoint(&names) && is_followed(local)
            }
            _ => false,
        })
    };
    guard
        .users
        .iter()
        .flat_map(|(placed, _)| &placed.steps)
        .any(|step| keeps_one(step.block))
}

/// Whether the guard can be told of each use in time, and its array outlives it.
fn is_watchable<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    guards: &[Guard<'a>],
    guard_number: usize,
) -> bool {
    let guard = &guards[guard_number];
    let scope = scope(host, &guards[guard_number]);
    let place = &guard.places[0];
    let last_use = guard.users.last().map_or(0, |(placed, _)| placed.tick);
    let binding = host.survey.binding(place.root);
    let can_retarget = guard.lenders.is_some()
        && (binding.is_none_or(|binding| binding.can_be_assigned())
            || !place.key.fields().is_empty()
            || guard.array.as_ref().is_some_and(|array| array.is_indirect));
    // A guard that is swapped, or in a region, lasts less long than its variable.
    let retargets_unseen = |mention: &Mention<'_>| match &mention.what {
        _ if scope.contains(&mention.tick) => false,
        _ if binding.is_some_and(|binding| mention.tick < binding.tick) => false,
        Use::Place(other, form @ (Form::Whole(_) | Form::Swapped(_))) => {
            other.overlaps(place) && writes(host, *form)
        }
        Use::Anything => mention.tick < scope.start || frame.start != frame.body,
        _ => false,
    };
    let is_watchable = |mention: &Mention<'a>| match &mention.what {
        Use::Declares(name) => {
            mention.tick > last_use && !guard.is_swapped
                || guard.places.iter().all(|place| place.key.root() != name)
        }
        Use::Place(other, form @ (Form::Whole(_) | Form::Swapped(_)))
            if can_retarget && other.overlaps(place) && !is_swapped(host, frame, guards, *form) =>
        {
            !writes(host, *form) && frame.units[mention.unit].is_orderly
        }
        Use::Anything if can_retarget => false,
        _ => {
            frame.units[mention.unit].is_orderly
                || actions::action(host, frame, guards, guard_number, mention).is_none()
        }
    };
    let mut mentions = frame.mentions.iter();
    scope.start < guard.users[0].0.tick
        && !(can_retarget && host.survey.mentions().any(retargets_unseen))
        && mentions.all(|mention| !scope.contains(&mention.tick) || is_watchable(mention))
}
