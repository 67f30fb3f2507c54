//! The variables that a local borrow may come from, where no link says so.
//!
//! After `let (row, _) = grid.split_at_mut(n)` and a loop that writes `row`, the host may use `grid` again. So a mention of
//! `grid` must bring `row` to the host.

use super::Host;
use super::guards::{Guard, Lenders, Variable};
use super::survey::{Form, Frame, Place, Root, Tick, Use};
use crate::facts::{namesakes, shape};

/// Gives each guard its lenders, unless a use of those can do no harm.
pub(super) fn find<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    variables: &[Variable<'a>],
    guards: &mut [Guard<'a, '_>],
) {
    let has_async = frame.loops.iter().any(|placed| host.is_async(placed));
    for guard in guards
        .iter_mut()
        .filter(|it| !it.is_parameter && !it.is_alias)
    {
        let is_written = frame.loops.iter().any(|placed| {
            let mut arrays = host.loops[placed.number].arrays.iter();
            arrays.any(|array| array.is_written && guard.has(&array.named.place, placed.tick))
        });
        if shape::has_lifetimes(guard.ty) && (is_written || has_async || guard.is_linked) {
            guard.lenders = Some(lenders_of(host, frame, variables, guard));
        }
    }
}

fn lenders_of<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    variables: &[Variable<'a>],
    guard: &Guard<'a, '_>,
) -> Lenders {
    let binding = host.survey.binding(guard.variable.place.root);
    // A guard in a region does not hear of what has happened before that.
    let is_as_declared = |tick: Tick| tick > frame.start || !guard.can_be_retargeted(host);
    let plain = binding.filter(|it| {
        it.local.is_none_or(|local| local.attrs.is_empty()) && is_as_declared(it.tick)
    });
    let lender = |what: &Use<'a>| match what {
        Use::Place(_, form) if reads_number(host, *form) => Some(None),
        Use::Place(place, _) => is_origin(host, frame, variables, place).then(|| {
            let key = if namesakes::has_deref(host.facts) {
                place.key.variable()
            } else {
                place.key.clone()
            };
            Some(Place { key, ..*place })
        }),
        _ => None,
    };
    let places = plain
        .and_then(|binding| binding.source.as_ref())
        .and_then(|ticks| {
            let mentions = host
                .survey
                .mentions()
                .filter(|mention| ticks.contains(&mention.tick));
            mentions
                .map(|mention| lender(&mention.what))
                .collect::<Option<Vec<_>>>()
        });
    Lenders {
        any_before: places
            .is_none()
            .then(|| plain.map_or(Tick::MAX, |binding| binding.tick)),
        places: places.into_iter().flatten().flatten().collect(),
    }
}

/// Whether the mention only reads a number or a length, and so lends nothing.
fn reads_number(host: Host<'_>, form: Form<'_>) -> bool {
    let fact = form
        .site()
        .and_then(|site| host.fact(site))
        .filter(|fact| !fact.is_mutated);
    fact.is_some_and(|fact| {
        shape::is_number(&fact.ty)
            || matches!(form, Form::Length(_))
                && shape::is_array(&fact.ty)
                && !namesakes::exist(host.facts)
    })
}

/// Whether the place cannot itself be a borrow of another of the frame's variables.
fn is_origin<'a>(
    host: Host<'a>,
    frame: &Frame<'_>,
    variables: &[Variable<'a>],
    place: &Place,
) -> bool {
    let owns = || {
        let ty = variables
            .iter()
            .filter(|it| it.place.root == place.root)
            .find_map(|it| it.ty(host));
        ty.is_some_and(|ty| !shape::has_lifetimes(ty))
    };
    place.root != Root::Unknown
        && (host
            .survey
            .binding(place.root)
            .is_none_or(|binding| binding.tick < frame.body)
            || owns())
}

/// Whether the guard's buffers may be reached through this place, which is named at a tick.
pub(super) fn may_lend(host: Host<'_>, guard: &Guard<'_, '_>, place: &Place, tick: Tick) -> bool {
    let Some(lenders) = guard
        .lenders
        .as_ref()
        .filter(|_| guard.variable.scope.contains(&tick))
    else {
        return false;
    };
    let declared = host
        .survey
        .binding(place.root)
        .map_or(0, |binding| binding.tick);
    let is_other = !guard.variable.place.overlaps(place)
        && !guard
            .partners
            .iter()
            .any(|it| it.root == place.root && it.overlaps(place));
    lenders.places.iter().any(|lender| lender.overlaps(place))
        || is_other && lenders.any_before.is_some_and(|before| declared < before)
}
