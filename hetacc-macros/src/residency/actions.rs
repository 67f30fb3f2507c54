//! What a mention means for a guard, and what a region declares of it.

use super::guards::{self, Guard};
use super::lenders::{self, is_number};
use super::survey::{Form, Frame, Mention, Place, Tick, Use};
use super::{Host, Loop};
use crate::clauses::{Clauses, Direction};
use crate::facts::namesakes;
use crate::facts::shape::{Shape, Storage};
use std::ops::Range;
use syn::Expr;

#[derive(Clone, Copy)]
pub(super) enum Action<'a> {
    /// Of a number that the array may be borrowed from, if it is that small.
    Number,
    Read,
    /// A read, or a move after which the array is another variable's.
    Move,
    Write,
    /// Of the elements that this index names, as it is evaluated.
    Index {
        index: &'a Expr,
        is_range: bool,
        writes: bool,
    },
}

/// A data clause that is carried out on entering a region, or a loop with `create`.
pub(super) struct Declaration<'a> {
    /// `None` for the whole function.
    pub(super) expr: Option<&'a Expr>,
    pub(super) ticks: Range<Tick>,
    pub(super) is_scratch: bool,
}

pub(super) fn action<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    guards: &[Guard<'a>],
    guard_number: usize,
    mention: &Mention<'a>,
) -> Option<Action<'a>> {
    let guard = &guards[guard_number];
    if guard.is_array() || !watched(host, guard).contains(&mention.tick) {
        return None;
    }
    let is_own = |place: &Place| guard.places.iter().any(|guarded| guarded.overlaps(place));
    match &mention.what {
        Use::Anything => Some(Action::Write),
        Use::Loop(number) => loop_action(host, frame, guard, &host.loops[*number]),
        Use::Place(_, Form::Taken(Some(field))) if is_number(host.fact(field)) => None,
        Use::Place(place, form) if is_own(place) => {
            match guards::is_swapped(host, frame, guards, *form) {
                true => None,
                false => own_action(host, guard, place, *form),
            }
        }
        Use::Place(place, form)
            if !lenders::may_lend(host, guard, place) || lenders::is_length(host, *form) =>
        {
            None
        }
        Use::Place(place, form) if lenders::is_number_variable(host, place, *form) => {
            Some(Action::Number)
        }
        Use::Place(..) => Some(Action::Write),
        Use::Swap(..) | Use::Declares(_) => None,
    }
}

/// The ticks at which the guard may have something on a device.
fn watched<'a>(host: Host<'a>, guard: &Guard<'a>) -> Range<Tick> {
    let scope = guards::scope(host, guard);
    let (first, _) = guard.users[0];
    let step = first
        .steps
        .iter()
        .find(|step| std::ptr::eq(step.block, guard.block));
    match step.filter(|_| declarations(host, guard).is_empty() && !guard.is_swapped) {
        Some(step) => host.survey.ticks(step.statement).start..scope.end,
        None => scope,
    }
}

fn own_action<'a>(
    host: Host<'a>,
    guard: &Guard<'a>,
    place: &Place,
    form: Form<'a>,
) -> Option<Action<'a>> {
    let is_removed = host.was_probed() && form.site().is_some_and(|site| host.fact(site).is_none());
    let is_array = guard.array.is_some() && place.key == guard.places[0].key;
    let writes = guards::writes(host, form);
    let whole = match writes {
        true => Action::Write,
        false if may_move_in_flight(host, guard, form) => Action::Move,
        false => Action::Read,
    };
    match form {
        _ if is_removed => None,
        // A trait of the user's may have a `len` that takes `&mut`.
        Form::Length(Some(site)) if host.fact(site).is_some_and(|fact| fact.is_mutated) => {
            Some(whole)
        }
        Form::Length(_) if is_array && !namesakes::exist(host.facts) => None,
        Form::Indexed(_, index) if is_array => {
            Some(match guards::value_fact(host, index).map(|fact| &fact.ty) {
                Some(ty) if ty == "usize" || ty.starts_with("std::ops::Range") => Action::Index {
                    index,
                    is_range: ty != "usize",
                    writes,
                },
                _ => whole,
            })
        }
        _ => Some(whole),
    }
}

/// The probe takes a move for a read, which an upload in flight does not hold up.
fn may_move_in_flight<'a>(host: Host<'a>, guard: &Guard<'a>, form: Form<'a>) -> bool {
    let shape = (form.site()).and_then(|site| Shape::of(&host.fact(site)?.ty));
    let is_copied = shape.is_some_and(
        |shape| matches!(shape.whole, syn::Type::Reference(own) if own.mutability.is_none()),
    );
    matches!(form, Form::Whole(_) | Form::Taken(_))
        && !is_copied
        && guard
            .users
            .iter()
            .any(|(placed, _)| guards::is_async(host, placed))
}

/// A loop of the frame's own tells each array's guard itself.
fn loop_action<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    guard: &Guard<'a>,
    outlined: &Loop<'a>,
) -> Option<Action<'a>> {
    if guard.array.is_some()
        && frame
            .loops
            .iter()
            .any(|placed| placed.number == outlined.number)
    {
        return None;
    }
    let Some(places) = &outlined.places else {
        return Some(Action::Write);
    };
    let is_own = |place: &&Place| guard.places.iter().any(|guarded| guarded.overlaps(place));
    let is_read = |place: &Place| {
        outlined.written.as_ref().is_some_and(|all| {
            all.iter()
                .all(|name| name != place.key.root().trim_start_matches("r#"))
        })
    };
    if places
        .iter()
        .any(|place| !is_own(&place) && lenders::may_lend(host, guard, place))
        || !places.iter().filter(is_own).all(is_read)
    {
        return Some(Action::Write);
    }
    places.iter().find(is_own).map(|_| Action::Read)
}

pub(super) fn declarations<'a>(host: Host<'a>, guard: &Guard<'a>) -> Vec<Declaration<'a>> {
    let Some(array) = &guard.array else {
        return Vec::new();
    };
    let key = &guard.places[0].key;
    let declaration = |expr, ticks: Range<Tick>, clauses: &Clauses, is_region: bool| {
        let mut users = guard
            .users
            .iter()
            .filter(|(placed, _)| ticks.contains(&placed.tick))
            .peekable();
        users.peek()?;
        // Only a `present` can tell what was declared. After a swap it may have another name,
        // and for an `Array` it may be a callee's.
        let is_asked = array.storage == Storage::Array && clauses.region.is_some()
            || users.any(|(placed, _)| {
                let mut data = host.marks.loops[placed.number].clauses.data.iter();
                data.any(|(direction, _)| *direction == Direction::Present)
            });
        let is_scratch = clauses.names(key, |direction| direction == Direction::Create)
            && guards::is_written(host, guard, ticks.clone());
        let is_promised = is_region
            && is_asked
            && clauses.names(key, |direction| direction != Direction::Present);
        (is_scratch || is_promised).then_some(Declaration {
            expr,
            ticks,
            is_scratch,
        })
    };
    let function = declaration(None, 0..Tick::MAX, host.marks.of_function, true);
    let regions = host
        .marks
        .regions
        .iter()
        .enumerate()
        .filter_map(|(number, region)| {
            declaration(
                Some(region.expr?),
                host.survey.regions[&number].clone(),
                &region.clauses,
                true,
            )
        });
    let loops = guard.users.iter().filter_map(|(placed, _)| {
        let marked = &host.marks.loops[placed.number];
        declaration(
            Some(marked.expr),
            placed.tick..placed.tick + 1,
            &marked.own_clauses,
            false,
        )
    });
    let is_initialised =
        (host.survey.binding(guard.places[0].root)).is_none_or(|binding| binding.is_initialised());
    let all = function.into_iter().chain(regions).chain(loops);
    all.filter(|declaration| {
        is_initialised || declaration.ticks.start > guards::scope(host, guard).start
    })
    .collect()
}
