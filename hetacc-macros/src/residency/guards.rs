//! Which places of a frame get a guard, and for how long.

use super::lenders::{self, Lenders};
use super::survey::{Form, Frame, Mention, Place, Placed, Root, Tick, Use};
use super::{Host, Loop, actions};
use crate::facts::Subject;
use crate::facts::shape::{Core, Shape, Storage};
use crate::syntax::Key;
use proc_macro2::TokenStream;
use std::ops::Range;
use syn::{Block, Expr, Stmt};

/// An array that stays on the device, or the variables of an `async` loop's reductions.
pub(super) struct Guard<'a> {
    pub(super) places: Vec<Place>,
    /// `None` for the variables of reductions.
    pub(super) array: Option<GuardedArray>,
    /// It is declared before this statement, and lasts to the end of the block.
    pub(super) block: &'a Block,
    pub(super) statement: &'a Stmt,
    /// The loops that use it, in order, each with its number for the array.
    pub(super) users: Vec<(&'a Placed<'a>, usize)>,
    /// For a local borrow whose elements may be stale or in flight, what it may borrow from.
    pub(super) lenders: Option<Lenders>,
    /// Whether its place lies behind a reference that a variable of the frame's own has.
    pub(super) is_lent: bool,
    /// Whether it is exchanged with another.
    pub(super) is_swapped: bool,
}

pub(super) struct GuardedArray {
    pub(super) storage: Storage,
    /// The array behind its references.
    pub(super) tokens: TokenStream,
    /// Whether it ends with its variable, at the end of the block.
    pub(super) is_local: bool,
    /// Whether it is behind a reference to a borrow, through which that can be pointed elsewhere.
    pub(super) is_indirect: bool,
}

/// A swap whose arrays all have guards, by their positions.
pub(super) struct Swap {
    pub(super) pairs: Vec<[usize; 2]>,
    /// Whether it swaps references, and not what they point to.
    pub(super) retargets: bool,
}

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
    guards.retain(|guard| !refused.contains(&guard.places[0]) && pays(host, frame, guard));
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

/// The expression for one of a loop's arrays, behind its references.
pub(super) fn slice<'a>(host: Host<'a>, outlined: &Loop<'_>, array: usize) -> Option<TokenStream> {
    let named = &outlined.arrays[array].named;
    let shape = path(host, outlined, &named.place.key)?
        .pop()
        .filter(|shape| matches!(shape.core, Core::Elements(_)))?;
    let stars = std::iter::repeat_n(quote::quote!(*), shape.pointers);
    let place = named.tokens(named.place.key.fields().len());
    Some(quote::quote!((#(#stars)* #place)))
}

/// The types from a place's variable to the place. `None` if a `Deref` of the user's lies
/// between them, which could give another array each time.
fn path<'a>(host: Host<'a>, outlined: &Loop<'_>, key: &Key) -> Option<Vec<Shape>> {
    let shape = |len| {
        let shape = Shape::of(&prefix(host, outlined, key, len)?.ty)?;
        let is_plain = len == key.fields().len() || !derefs(host, outlined, key, len);
        (is_plain && !matches!(shape.inner, syn::Type::Ptr(_))).then_some(shape)
    };
    (0..=key.fields().len()).map(shape).collect()
}

pub(super) fn prefix<'a>(
    host: Host<'a>,
    outlined: &Loop<'_>,
    key: &Key,
    fields: usize,
) -> Option<&'a crate::facts::Fact> {
    let name = Subject::Prefix(key.root(), &key.fields()[..fields]).name(outlined.number);
    host.facts.get(&name)
}

fn derefs<'a>(host: Host<'a>, outlined: &Loop<'_>, key: &Key, fields: usize) -> bool {
    prefix(host, outlined, key, fields).is_none_or(|fact| fact.derefs)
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

pub(super) fn is_async<'a>(host: Host<'a>, placed: &Placed<'_>) -> bool {
    host.marks.loops[placed.number]
        .clauses
        .asynchronous
        .is_some()
}

pub(super) fn is_written<'a>(host: Host<'a>, guard: &Guard<'_>, within: Range<Tick>) -> bool {
    let mut users = guard
        .users
        .iter()
        .filter(|(placed, _)| within.contains(&placed.tick));
    users.any(|&(placed, array)| host.loops[placed.number].arrays[array].is_written)
}

/// The ticks at which the guard exists.
pub(super) fn scope<'a>(host: Host<'a>, guard: &Guard<'_>) -> Range<Tick> {
    let last = guard.block.stmts.last().unwrap_or(guard.statement);
    host.survey.ticks(guard.statement).start..host.survey.ticks(last).end
}

/// The swap that the mention is, if it exchanges whole guards and nothing else that has one.
pub(super) fn swap<'a>(
    host: Host<'a>,
    guards: &[Guard<'_>],
    mention: &Mention<'_>,
) -> Option<Swap> {
    let Use::Swap(function, places) = &mention.what else {
        return None;
    };
    let swapped = match (function, &value_fact(host, function)?.ty) {
        (Expr::Tuple(_), pair) => pair,
        (_, function) => function.split_once(" {std::mem::swap::<")?.1,
    };
    let under = |place: &Place| -> Vec<usize> {
        let is_under = |guard: &Guard<'_>| {
            !guard.is_array()
                && scope(host, guard).contains(&mention.tick)
                && guard.places.iter().any(|guarded| guarded.overlaps(place))
        };
        (0..guards.len())
            .filter(|&guard| is_under(&guards[guard]))
            .collect()
    };
    // The elements of a fixed array move with it.
    let rest = |guard: usize, side: &Place| {
        let first_place = &guards[guard].places[0];
        let guard = &guards[guard];
        let stays = guard
            .array
            .as_ref()
            .is_some_and(|array| !matches!(array.storage, Storage::Fixed));
        let is_known = first_place.root == side.root && side.root != Root::Unknown;
        first_place
            .key
            .fields()
            .strip_prefix(side.key.fields())
            .filter(|_| stays && is_known)
    };
    let [left, right] = places.each_ref().map(under);
    let pair = |&one: &usize| {
        let path = rest(one, &places[0])?;
        let other = right
            .iter()
            .find(|&&other| rest(other, &places[1]) == Some(path))?;
        Some([one, *other])
    };
    let pairs: Vec<_> = left.iter().map(pair).collect::<Option<_>>()?;
    (pairs.len() == right.len()).then(|| Swap {
        pairs,
        retargets: swapped.contains(['&', '\'']),
    })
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

/// Whether the mention is an argument of a swap that exchanges guards.
pub(super) fn is_swapped<'a>(
    host: Host<'a>,
    frame: &Frame<'_>,
    guards: &[Guard<'_>],
    form: Form<'_>,
) -> bool {
    let Form::Swapped(tick) = form else {
        return false;
    };
    let swap = frame.mentions.iter().find(|mention| mention.tick == tick);
    swap.and_then(|mention| self::swap(host, guards, mention))
        .is_some()
}

/// Whether a mention of a place that some loop uses may change it.
pub(super) fn writes<'a>(host: Host<'a>, form: Form<'_>) -> bool {
    match (form, form.site()) {
        (Form::Borrowed(_) | Form::Taken(_), _) => false,
        (_, Some(site)) => host
            .fact(site)
            .map_or(!host.was_probed(), |fact| fact.is_mutated),
        (_, None) => true,
    }
}

pub(super) fn value_fact<'a>(host: Host<'a>, expr: &Expr) -> Option<&'a crate::facts::Fact> {
    let number = *host.survey.numbers.get(&std::ptr::from_ref(expr))?;
    host.facts.get(&Subject::HostValue(number).name(0))
}

impl Guard<'_> {
    /// An `Array` has its own coherence state, so its guard is there only for what regions declare.
    pub(super) fn is_array(&self) -> bool {
        (self.array.as_ref()).is_some_and(|array| array.storage == Storage::Array)
    }

    /// Whether a host loop inside the guard's scope lies around the marked one.
    pub(super) fn repeats(&self, placed: &Placed<'_>) -> bool {
        let mut steps =
            (placed.steps.iter()).skip_while(|step| !std::ptr::eq(step.block, self.block));
        steps.any(|step| step.repeats)
    }
}

fn is_borrow(shape: &Shape) -> bool {
    shape.has_reference || matches!(shape.core, Core::Elements(Storage::View { .. }))
}
