//! A residency guard as the macro sees it, and what a function's mentions of its place do.

use super::survey::{Form, Frame, Mention, Place, Placed, Root, Tick, Use};
use super::{Host, Loop};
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

#[derive(Clone, Default, PartialEq)]
pub(super) struct Lenders {
    pub(super) places: Vec<Place>,
    /// Where its initialiser does not tell, any variable that is declared before this may be one.
    pub(super) any_before: Option<Tick>,
    /// Two references that are swapped cannot borrow from each other.
    pub(super) partners: Vec<Root>,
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
pub(super) fn path<'a>(host: Host<'a>, outlined: &Loop<'_>, key: &Key) -> Option<Vec<Shape>> {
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

pub(super) fn derefs<'a>(host: Host<'a>, outlined: &Loop<'_>, key: &Key, fields: usize) -> bool {
    prefix(host, outlined, key, fields).is_none_or(|fact| fact.derefs)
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

pub(super) fn is_borrow(shape: &Shape) -> bool {
    shape.has_reference || matches!(shape.core, Core::Elements(Storage::View { .. }))
}
