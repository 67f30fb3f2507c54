//! The variables that a local borrow may come from.
//!
//! After `let row = &mut grid[..n]` and a loop that writes `row`, the host may use `grid` again. So
//! a mention of `grid` must bring `row` to the host.

use super::Host;
use super::guards::{self, Guard, Lenders};
use super::survey::{Form, Frame, Place, Root, Tick, Use};
use crate::facts::shape::{Core, Shape, is_primitive};
use crate::facts::{Fact, namesakes};
use crate::syntax::words;

/// Gives each guard its lenders. Two whose references are swapped share theirs, and start together.
pub(super) fn find_lenders<'a>(host: Host<'a>, frame: &Frame<'a>, guards: &mut [Guard<'a>]) {
    let swaps: Vec<_> = frame
        .mentions
        .iter()
        .filter_map(|mention| guards::swap(host, guards, mention))
        .collect();
    for (number, guard) in guards.iter_mut().enumerate() {
        guard.is_swapped = swaps
            .iter()
            .any(|swap| swap.pairs.as_flattened().contains(&number));
        let is_exposed = guard.is_lent
            && (guard.is_swapped
                || guards::is_written(host, guard, 0..Tick::MAX)
                || guard
                    .users
                    .iter()
                    .any(|(placed, _)| guards::is_async(host, placed)));
        guard.lenders = is_exposed.then(|| lenders_of(host, frame, guard.places[0].root));
    }
    let retargeted = swaps.iter().filter(|swap| swap.retargets);
    let pairs: Vec<_> = retargeted.flat_map(|swap| &swap.pairs).collect();
    // A rotation of several takes as many rounds.
    for &&[one, other] in pairs.iter().cycle().take(pairs.len() * pairs.len()) {
        for (to, from) in [(one, other), (other, one)] {
            let Some(theirs) = guards[from].lenders.clone() else {
                continue;
            };
            let partner = guards[from].places[0].root;
            let block = guards[from].block;
            let statement = guards[from].statement;
            let known = guards[to].lenders.get_or_insert_default();
            add_new(&mut known.places, theirs.places);
            add_new(
                &mut known.partners,
                theirs.partners.into_iter().chain([partner]),
            );
            known.any_before = known.any_before.max(theirs.any_before);
            if host.survey.ticks(statement).start > host.survey.ticks(guards[to].statement).start {
                (guards[to].block, guards[to].statement) = (block, statement);
            }
        }
    }
}

fn lenders_of<'a>(host: Host<'a>, frame: &Frame<'a>, root: Root) -> Lenders {
    let binding = host.survey.binding(root);
    let plain = binding.filter(|binding| binding.local.is_none_or(|local| local.attrs.is_empty()));
    let places = plain
        .and_then(|binding| binding.source.as_ref())
        .and_then(|ticks| {
            let mentions = (host.survey.mentions()).filter(|mention| ticks.contains(&mention.tick));
            let lender = |what: &Use<'a>| match what {
                Use::Place(_, form) if reads_number(host, *form) => Some(None),
                Use::Place(place, form) => is_origin(host, frame, place, *form).then(|| {
                    Some(match namesakes::has_deref(host.facts) {
                        true => Place {
                            key: place.key.variable(),
                            ..*place
                        },
                        false => place.clone(),
                    })
                }),
                _ => None,
            };
            mentions
                .map(|mention| lender(&mention.what))
                .collect::<Option<Vec<_>>>()
        });
    Lenders {
        any_before: places
            .is_none()
            .then(|| binding.map_or(Tick::MAX, |binding| binding.tick)),
        places: places.into_iter().flatten().flatten().collect(),
        partners: Vec::new(),
    }
}

/// Whether the mention only reads a number or a length, and so lends nothing.
fn reads_number<'a>(host: Host<'a>, form: Form<'_>) -> bool {
    is_length(host, form) || shape_read(host, form).is_some_and(|shape| is_primitive(&shape.whole))
}

/// Whether the place is a number, by this mention or by another that the probe could see.
pub(super) fn is_number_variable<'a>(host: Host<'a>, place: &Place, form: Form<'_>) -> bool {
    let shows_it = |form: Form<'_>| form.site().is_some_and(|site| is_number(host.fact(site)));
    // With a `Deref`, `*w` can be a number where `w` is none.
    let is_one = (place.root != Root::Unknown || !host.survey.names.contains(place.key.root()))
        && !namesakes::has_deref(host.facts);
    let mut others = host
        .survey
        .mentions()
        .filter_map(|mention| match &mention.what {
            Use::Place(other, form) if is_one && other == place => Some(*form),
            _ => None,
        });
    shows_it(form) || others.any(shows_it)
}

pub(super) fn is_length<'a>(host: Host<'a>, form: Form<'_>) -> bool {
    let is_array = |shape: Shape| matches!(shape.core, Core::Elements(..));
    matches!(form, Form::Length(_))
        && !namesakes::exist(host.facts)
        && shape_read(host, form).is_some_and(is_array)
}

fn shape_read<'a>(host: Host<'a>, form: Form<'_>) -> Option<Shape> {
    Shape::of(&host.fact(form.site()?).filter(|fact| !fact.is_mutated)?.ty)
}

/// Whether the place cannot itself be a borrow of another of the frame's variables.
fn is_origin<'a>(host: Host<'a>, frame: &Frame<'_>, place: &Place, form: Form<'_>) -> bool {
    let hides = |word| matches!(word, "dyn" | "impl");
    let owns = || {
        let fact = form.site().and_then(|site| host.fact(site));
        let is_bare = form.site().and_then(crate::syntax::variable).is_some();
        is_bare
            && fact.is_some_and(|fact| {
                !fact.ty.contains(['&', '\'', '*', '{']) && !words(&fact.ty).any(hides)
            })
    };
    match place.root {
        Root::Unknown => false,
        root => {
            host.survey
                .binding(root)
                .is_none_or(|binding| binding.tick < frame.body)
                || owns()
        }
    }
}

/// Whether the guard's array may be reached through this place.
pub(super) fn may_lend<'a>(host: Host<'a>, guard: &Guard<'_>, place: &Place) -> bool {
    let Some(lenders) = &guard.lenders else {
        return false;
    };
    let declared = host
        .survey
        .binding(place.root)
        .map_or(0, |binding| binding.tick);
    let is_other = !guard.places[0].overlaps(place) && !lenders.partners.contains(&place.root);
    lenders.places.iter().any(|lender| lender.overlaps(place))
        || is_other && lenders.any_before.is_some_and(|before| declared < before)
}

pub(super) fn is_number(fact: Option<&Fact>) -> bool {
    let shape = fact.and_then(|fact| Shape::of(&fact.ty));
    shape.is_some_and(|shape| is_primitive(&shape.whole))
}

fn add_new<T: PartialEq>(all: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !all.contains(&item) {
            all.push(item);
        }
    }
}
