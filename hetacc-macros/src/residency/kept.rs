//! Tells each loop of the guards that it may leave its arrays in, or whose buffers it may meet.

use super::guards::Guard;
use super::links::{Header, Links};
use super::loops::Array;
use super::survey::{Anchor, Form, Frame, Place, Placed, Use};
use super::{Host, lenders};
use crate::outline::{Held, Kept};

pub(super) fn fill<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    guards: &[Guard<'a, '_>],
    links: &Links,
    kept: &mut [Kept],
) {
    for placed in &frame.loops {
        let outlined = &host.loops[placed.number];
        let kept = &mut kept[placed.number];
        for guard in guards
            .iter()
            .filter(|it| it.variable.scope.contains(&placed.tick))
        {
            let reaches = |place: &Place| {
                guard.covers(place, placed.tick)
                    || lenders::may_lend(host, guard, place, placed.tick)
            };
            let arrays = Vec::from_iter(
                outlined
                    .arrays
                    .iter()
                    .filter(|it| guard.has(&it.named.place, placed.tick)),
            );
            if !arrays.is_empty()
                || outlined
                    .places
                    .as_ref()
                    .is_none_or(|places| places.iter().any(reaches))
            {
                kept.watched
                    .insert(guard.name(), guard.can_be_retargeted(host));
            }
            for array in arrays {
                let name = format!("{}{}", array.named.prefix, guard.variable.name());
                let held = kept.held.entry(name).or_insert(Held {
                    guard: guard.name(),
                    path: Vec::new(),
                    is_view: false,
                    pays: false,
                    wanted: Vec::new(),
                });
                held.pays |= pays(host, frame, guard, placed, array);
                held.wanted.extend(
                    is_last(host, frame, guard, links, placed, array).then(|| array.name.clone()),
                );
            }
        }
        for Header {
            name,
            guard,
            path,
            is_view,
        } in links.headers.get(&placed.number).into_iter().flatten()
        {
            kept.held.insert(
                name.clone(),
                Held {
                    guard: guards[*guard].name(),
                    path: path.clone(),
                    is_view: *is_view,
                    pays: true,
                    wanted: Vec::new(),
                },
            );
        }
    }
}

/// The loops in the guard's scope that have this array.
fn users<'f, 'a>(
    host: Host<'a>,
    frame: &'f Frame<'a>,
    guard: &Guard<'_, '_>,
    array: &Array,
) -> Vec<&'f Placed<'a>> {
    let has_it = |placed: &&Placed<'_>| {
        host.loops[placed.number]
            .arrays
            .iter()
            .any(|it| it.named.place == array.named.place)
    };
    frame
        .loops
        .iter()
        .filter(|placed| guard.variable.scope.contains(&placed.tick))
        .filter(has_it)
        .collect()
}

/// Whether keeping the array could save a copy or a wait, or carry out a clause.
fn pays<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    guard: &Guard<'_, '_>,
    placed: &Placed<'a>,
    array: &Array,
) -> bool {
    guard.is_linked
        || !guard.declared.is_empty()
        || guard.repeats(&placed.steps)
        || host.is_async(placed)
        || guard.is_plain && array.is_written
        || users(host, frame, guard, array).len() > 1
}

/// Whether what this loop writes is certain to come to the host before another loop uses it, so that it may as well do so
/// while the loop runs.
fn is_last<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    guard: &Guard<'_, '_>,
    links: &Links,
    placed: &Placed<'a>,
    array: &Array,
) -> bool {
    let place = &array.named.place;
    let is_certain = |unit: usize| {
        let mut around = placed.steps.iter().flat_map(|step| &step.block.stmts);
        matches!(frame.units[unit].anchor, Anchor::Statement(statement) if around.any(|other| std::ptr::eq(other, statement)))
    };
    let mut later = frame.mentions.iter().filter(|it| {
        it.tick > placed.tick && is_certain(it.unit) && !links.spared.contains_key(&it.tick)
    });
    let is_wanted = !guard.is_plain || later.any(|it| matches!(&it.what, Use::Place(other, Form::Whole(_) | Form::Borrowed(_)) if other.overlaps(place)));
    is_wanted
        && users(host, frame, guard, array)
            .last()
            .is_some_and(|last| last.tick == placed.tick)
        && !guard.repeats(&placed.steps)
        && !guard.is_linked
        && !guard
            .declared
            .iter()
            .any(|(key, is_scratch)| *is_scratch && key.overlaps(&place.key))
}
