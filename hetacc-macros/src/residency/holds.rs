//! Which places of a frame get a hold, and for how long.

use super::Host;
use super::Loop;
use super::lenders::Lenders;
use super::survey::{Form, Frame, Mention, Place, Placed, Root, Tick, Use};
use crate::probe::Subject;
use crate::probe::shape::{Core, Shape, Storage};
use crate::syntax::Key;
use proc_macro2::TokenStream;
use std::ops::Range;
use syn::{Block, Expr, Stmt};

/// An array that stays on the device, or the variables of an `async` loop's reductions.
pub(super) struct Hold<'a> {
    pub(super) places: Vec<Place>,
    /// `None` for the variables of reductions.
    pub(super) array: Option<HeldArray>,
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

pub(super) struct HeldArray {
    pub(super) storage: Storage,
    /// The array behind its references.
    pub(super) tokens: TokenStream,
    /// Whether it ends with its variable, at the end of the block.
    pub(super) is_local: bool,
    /// Whether it is behind a reference to a borrow, through which that can be pointed elsewhere.
    pub(super) is_indirect: bool,
}

/// A swap whose arrays all have holds, by their positions.
pub(super) struct Swap {
    pub(super) pairs: Vec<[usize; 2]>,
    /// Whether it swaps references, and not what they point to.
    pub(super) retargets: bool,
}

impl<'a> Host<'a> {
    pub(super) fn holds(self, frame: &'a Frame<'a>) -> Vec<Hold<'a>> {
        let mut holds: Vec<Hold<'a>> = Vec::new();
        if frame.suspends || !super::may_hold(self.survey, self.marks) {
            return holds;
        }
        let mut refused = Vec::new();
        for placed in &frame.loops {
            let of = &self.loops[placed.number];
            for (number, array) in of.arrays.iter().enumerate() {
                let place = array.named.place.clone();
                let known = holds
                    .iter_mut()
                    .find(|hold| hold.array.is_some() && hold.places[0] == place);
                match known {
                    // `cfg` has removed the loop, or the probe could not name the place there.
                    Some(_) if self.slice(of, number).is_none() => {}
                    Some(hold)
                        if placed
                            .steps
                            .iter()
                            .any(|step| std::ptr::eq(step.block, hold.block)) =>
                    {
                        hold.users.push((placed, number))
                    }
                    Some(_) => refused.push(place),
                    None if refused.contains(&place) || self.slice(of, number).is_none() => {}
                    None => match self.hold_array(frame, placed, of, number) {
                        Some(hold) => holds.push(hold),
                        None => refused.push(place),
                    },
                }
            }
            holds.extend(self.hold_totals(frame, placed, of));
        }
        holds.retain(|hold| !refused.contains(&hold.places[0]) && self.pays(frame, hold));
        // A swap with an array that has no hold is a mention like any other.
        loop {
            self.find_lenders(frame, &mut holds);
            let Some(unsafe_one) =
                (0..holds.len()).find(|&own| !self.is_watchable(frame, &holds, own))
            else {
                return holds;
            };
            holds.remove(unsafe_one);
        }
    }

    fn hold_array(
        self,
        frame: &Frame<'_>,
        placed: &'a Placed<'a>,
        of: &Loop<'a>,
        number: usize,
    ) -> Option<Hold<'a>> {
        let place = of.arrays[number].named.place.clone();
        let path = self.path(of, &place.key)?;
        let Core::Elements(storage) = path.last()?.core else {
            return None;
        };
        let mut hold = self.start(frame, placed, vec![place], &[&path])?;
        let binding = self.survey.binding(hold.places[0].root);
        let owns = !is_borrow(&path[0]);
        let ends_here = binding.is_some_and(|binding| match binding.local {
            Some(local) => binding.tick > frame.start && local.attrs.is_empty(),
            None => binding.is_parameter && frame.is_function,
        });
        hold.users = vec![(placed, number)];
        hold.array = Some(HeldArray {
            storage,
            tokens: self.slice(of, number)?,
            is_local: ends_here && owns && path.len() == 1,
            is_indirect: path[0].pointers + usize::from(matches!(storage, Storage::View { .. }))
                > 1,
        });
        Some(hold)
    }

    fn hold_totals(
        self,
        frame: &Frame<'_>,
        placed: &'a Placed<'a>,
        of: &Loop<'a>,
    ) -> Option<Hold<'a>> {
        let keys = Vec::from_iter(
            of.reduced
                .iter()
                .filter(|_| of.marked.clauses.scans.is_empty())
                .map(|named| &named.place.key),
        );
        let paths: Vec<_> = keys
            .iter()
            .map(|key| self.path(of, key))
            .collect::<Option<_>>()?;
        let places = of
            .reduced
            .iter()
            .take(keys.len())
            .map(|named| named.place.clone())
            .collect();
        let paths: Vec<_> = paths.iter().map(Vec::as_slice).collect();
        let mut hold = self.start(frame, placed, places, &paths)?;
        hold.users = vec![(placed, 0)];
        let is_plain = |path: &&[Shape]| !self.derefs(of, keys[0], path.len() - 1);
        (!hold.is_lent && paths.iter().all(is_plain)).then_some(hold)
    }

    /// The expression for one of a loop's arrays, behind its references.
    pub(super) fn slice(self, of: &Loop<'_>, array: usize) -> Option<TokenStream> {
        let named = &of.arrays[array].named;
        let shape = self
            .path(of, &named.place.key)?
            .pop()
            .filter(|shape| matches!(shape.core, Core::Elements(_)))?;
        let stars = std::iter::repeat_n(quote::quote!(*), shape.pointers);
        let place = named.tokens(named.place.key.fields().len());
        Some(quote::quote!((#(#stars)* #place)))
    }

    /// The types from a place's variable to the place. `None` if a `Deref` of the user's lies
    /// between them, which could give another array each time.
    fn path(self, of: &Loop<'_>, key: &Key) -> Option<Vec<Shape>> {
        let shape = |len| {
            let shape = Shape::of(&self.prefix(of, key, len)?.ty)?;
            let is_plain = len == key.fields().len() || !self.derefs(of, key, len);
            (is_plain && !matches!(shape.inner, syn::Type::Ptr(_))).then_some(shape)
        };
        (0..=key.fields().len()).map(shape).collect()
    }

    pub(super) fn prefix(
        self,
        of: &Loop<'_>,
        key: &Key,
        fields: usize,
    ) -> Option<&'a crate::probe::Fact> {
        let name = Subject::Prefix(key.root(), &key.fields()[..fields]).name(of.number);
        self.facts.get(&name)
    }

    fn derefs(self, of: &Loop<'_>, key: &Key, fields: usize) -> bool {
        self.prefix(of, key, fields).is_none_or(|fact| fact.derefs)
    }

    /// A hold with no users yet, just after the last of its variables is declared.
    fn start(
        self,
        frame: &Frame<'_>,
        placed: &Placed<'a>,
        places: Vec<Place>,
        paths: &[&[Shape]],
    ) -> Option<Hold<'a>> {
        let mut declared = None;
        let mut is_lent = false;
        for (place, path) in places.iter().zip(paths) {
            let is_inside = match (place.root, self.survey.binding(place.root)) {
                // Around a mark on a statement, nothing is in sight.
                (Root::Unknown, _) if frame.is_function || frame.start > 1 => return None,
                (Root::Unknown, _) if self.survey.names.contains(place.key.root()) => return None,
                (Root::Unknown, _) => true,
                (_, binding) => binding.is_some_and(|binding| binding.tick > frame.body),
            };
            is_lent |= is_inside && path.iter().any(is_borrow);
            declared = declared.max(Some(
                self.survey.binding(place.root).map_or(0, |own| own.tick),
            ));
        }
        let is_after = |statement: &&Stmt| Some(self.survey.ticks(statement).start) > declared;
        let block = placed
            .steps
            .iter()
            .find(|step| is_after(&step.statement))?
            .block;
        Some(Hold {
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

    /// Whether the hold could save a copy or a wait, or has a clause to carry out.
    fn pays(self, frame: &Frame<'_>, hold: &Hold<'a>) -> bool {
        let is_declared = !self.declarations(hold).is_empty();
        match &hold.array {
            Some(array) if array.storage == Storage::Array => is_declared,
            Some(array) => {
                let (first, _) = hold.users[0];
                let swaps_it = |mention: &Mention<'_>| matches!(&mention.what, Use::Place(place, Form::Swapped(_)) if place.overlaps(&hold.places[0]));
                is_declared
                    || hold.users.len() > 1
                    || hold.repeats(first)
                    || self.is_async(first)
                    || array.is_local && self.is_written(hold, 0..Tick::MAX)
                    || frame.mentions.iter().any(swaps_it)
            }
            None => true,
        }
    }

    pub(super) fn is_async(self, placed: &Placed<'_>) -> bool {
        self.marks.loops[placed.number]
            .clauses
            .asynchronous
            .is_some()
    }

    pub(super) fn is_written(self, hold: &Hold<'_>, within: Range<Tick>) -> bool {
        let mut users = hold
            .users
            .iter()
            .filter(|(placed, _)| within.contains(&placed.tick));
        users.any(|&(placed, array)| self.loops[placed.number].arrays[array].is_written)
    }

    /// The ticks at which the hold exists.
    pub(super) fn scope(self, hold: &Hold<'_>) -> Range<Tick> {
        let last = hold.block.stmts.last().unwrap_or(hold.statement);
        self.survey.ticks(hold.statement).start..self.survey.ticks(last).end
    }

    /// The swap that the mention is, if it exchanges whole holds and nothing else that has one.
    pub(super) fn swap(self, holds: &[Hold<'_>], mention: &Mention<'_>) -> Option<Swap> {
        let Use::Swap(function, places) = &mention.what else {
            return None;
        };
        let swapped = match (function, &self.value_fact(function)?.ty) {
            (Expr::Tuple(_), pair) => pair,
            (_, function) => function.split_once(" {std::mem::swap::<")?.1,
        };
        let under = |place: &Place| -> Vec<usize> {
            let is_under = |hold: &Hold<'_>| {
                !hold.is_array()
                    && self.scope(hold).contains(&mention.tick)
                    && hold.places.iter().any(|own| own.overlaps(place))
            };
            (0..holds.len())
                .filter(|&hold| is_under(&holds[hold]))
                .collect()
        };
        // The elements of a fixed array move with it.
        let rest = |hold: usize, side: &Place| {
            let own = &holds[hold].places[0];
            let hold = &holds[hold];
            let stays = hold
                .array
                .as_ref()
                .is_some_and(|array| !matches!(array.storage, Storage::Fixed));
            let is_known = own.root == side.root && side.root != Root::Unknown;
            own.key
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

    /// Whether the hold can be told of each use in time, and its array outlives it.
    fn is_watchable(self, frame: &Frame<'a>, holds: &[Hold<'a>], own: usize) -> bool {
        let hold = &holds[own];
        let scope = self.scope(&holds[own]);
        let place = &hold.places[0];
        let last_use = hold.users.last().map_or(0, |(placed, _)| placed.tick);
        let binding = self.survey.binding(place.root);
        let can_retarget = hold.lenders.is_some()
            && (binding.is_none_or(|binding| binding.can_be_assigned())
                || !place.key.fields().is_empty()
                || hold.array.as_ref().is_some_and(|array| array.is_indirect));
        // A hold that is swapped, or in a region, lasts less long than its variable.
        let retargets_unseen = |mention: &Mention<'_>| match &mention.what {
            _ if scope.contains(&mention.tick) => false,
            _ if binding.is_some_and(|binding| mention.tick < binding.tick) => false,
            Use::Place(other, form @ (Form::Whole(_) | Form::Swapped(_))) => {
                other.overlaps(place) && self.writes(*form)
            }
            Use::Anything => mention.tick < scope.start || frame.start != frame.body,
            _ => false,
        };
        let is_watchable = |mention: &Mention<'a>| match &mention.what {
            Use::Declares(name) => {
                mention.tick > last_use && !hold.is_swapped
                    || hold.places.iter().all(|place| place.key.root() != name)
            }
            Use::Place(other, form @ (Form::Whole(_) | Form::Swapped(_)))
                if can_retarget
                    && other.overlaps(place)
                    && !self.is_swapped(frame, holds, *form) =>
            {
                !self.writes(*form) && frame.units[mention.unit].is_orderly
            }
            Use::Anything if can_retarget => false,
            _ => {
                frame.units[mention.unit].is_orderly
                    || self.action(frame, holds, own, mention).is_none()
            }
        };
        let mut mentions = frame.mentions.iter();
        scope.start < hold.users[0].0.tick
            && !(can_retarget && self.survey.mentions().any(retargets_unseen))
            && mentions.all(|mention| !scope.contains(&mention.tick) || is_watchable(mention))
    }

    /// Whether the mention is an argument of a swap that exchanges holds.
    pub(super) fn is_swapped(self, frame: &Frame<'_>, holds: &[Hold<'_>], form: Form<'_>) -> bool {
        let Form::Swapped(tick) = form else {
            return false;
        };
        let swap = frame.mentions.iter().find(|mention| mention.tick == tick);
        swap.and_then(|swap| self.swap(holds, swap)).is_some()
    }

    /// Whether a mention of a place that some loop uses may change it.
    pub(super) fn writes(self, form: Form<'_>) -> bool {
        match (form, form.site()) {
            (Form::Borrowed(_) | Form::Taken(_), _) => false,
            (_, Some(site)) => self
                .fact(site)
                .map_or(!self.was_probed(), |fact| fact.is_mutated),
            (_, None) => true,
        }
    }

    pub(super) fn value_fact(self, expr: &Expr) -> Option<&'a crate::probe::Fact> {
        let number = *self.survey.numbers.get(&std::ptr::from_ref(expr))?;
        self.facts.get(&Subject::HostValue(number).name(0))
    }
}

impl Hold<'_> {
    /// An `Array` has a store of its own, so its hold is there only for what regions declare.
    pub(super) fn is_array(&self) -> bool {
        (self.array.as_ref()).is_some_and(|array| array.storage == Storage::Array)
    }

    /// Whether a host loop inside the hold's scope lies around the marked one.
    pub(super) fn repeats(&self, placed: &Placed<'_>) -> bool {
        let mut steps =
            (placed.steps.iter()).skip_while(|step| !std::ptr::eq(step.block, self.block));
        steps.any(|step| step.repeats)
    }
}

fn is_borrow(shape: &Shape) -> bool {
    shape.has_reference || matches!(shape.core, Core::Elements(Storage::View { .. }))
}
