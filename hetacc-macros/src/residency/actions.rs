//! What a mention means for a hold, and what a region declares of it.

use super::Host;
use super::Loop;
use super::holds::Hold;
use super::lenders::is_number;
use super::survey::{Form, Frame, Mention, Place, Tick, Use};
use crate::clauses::{Clauses, Direction};
use crate::probe::namesakes;
use crate::probe::shape::{Shape, Storage};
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

impl<'a> Host<'a> {
    pub(super) fn action(
        self,
        frame: &Frame<'a>,
        holds: &[Hold<'a>],
        own: usize,
        mention: &Mention<'a>,
    ) -> Option<Action<'a>> {
        let hold = &holds[own];
        if hold.is_array() || !self.watched(hold).contains(&mention.tick) {
            return None;
        }
        let is_own = |place: &Place| hold.places.iter().any(|own| own.overlaps(place));
        match &mention.what {
            Use::Anything => Some(Action::Write),
            Use::Loop(number) => self.loop_action(frame, hold, &self.loops[*number]),
            Use::Place(_, Form::Taken(Some(field))) if is_number(self.fact(field)) => None,
            Use::Place(place, form) if is_own(place) => {
                match self.is_swapped(frame, holds, *form) {
                    true => None,
                    false => self.own_action(hold, place, *form),
                }
            }
            Use::Place(place, form) if !self.may_lend(hold, place) || self.is_length(*form) => None,
            Use::Place(place, form) if self.is_number(place, *form) => Some(Action::Number),
            Use::Place(..) => Some(Action::Write),
            Use::Swap(..) | Use::Declares(_) => None,
        }
    }

    /// The ticks at which the hold may have something on a device.
    fn watched(self, hold: &Hold<'a>) -> Range<Tick> {
        let scope = self.scope(hold);
        let (first, _) = hold.users[0];
        let step = first
            .steps
            .iter()
            .find(|step| std::ptr::eq(step.block, hold.block));
        match step.filter(|_| self.declarations(hold).is_empty() && !hold.is_swapped) {
            Some(step) => self.survey.ticks(step.statement).start..scope.end,
            None => scope,
        }
    }

    fn own_action(self, hold: &Hold<'a>, place: &Place, form: Form<'a>) -> Option<Action<'a>> {
        let is_removed =
            self.was_probed() && form.site().is_some_and(|site| self.fact(site).is_none());
        let is_array = hold.array.is_some() && place.key == hold.places[0].key;
        let writes = self.writes(form);
        let whole = match writes {
            true => Action::Write,
            false if self.may_move_in_flight(hold, form) => Action::Move,
            false => Action::Read,
        };
        match form {
            _ if is_removed => None,
            // A trait of the user's may have a `len` that takes `&mut`.
            Form::Length(Some(site)) if self.fact(site).is_some_and(|fact| fact.is_mutated) => {
                Some(whole)
            }
            Form::Length(_) if is_array && !namesakes::exist(self.facts) => None,
            Form::Indexed(_, index) if is_array => {
                Some(match self.value_fact(index).map(|fact| &fact.ty) {
                    Some(ty) if ty == "usize" || ty.starts_with("std::ops::Range") => {
                        Action::Index {
                            index,
                            is_range: ty != "usize",
                            writes,
                        }
                    }
                    _ => whole,
                })
            }
            _ => Some(whole),
        }
    }

    /// The probe takes a move for a read, which an upload in flight does not hold up.
    fn may_move_in_flight(self, hold: &Hold<'a>, form: Form<'a>) -> bool {
        let shape = (form.site()).and_then(|site| Shape::of(&self.fact(site)?.ty));
        let is_copied = shape.is_some_and(
            |shape| matches!(shape.whole, syn::Type::Reference(own) if own.mutability.is_none()),
        );
        matches!(form, Form::Whole(_) | Form::Taken(_))
            && !is_copied
            && hold.users.iter().any(|(placed, _)| self.is_async(placed))
    }

    /// A loop of the frame's own tells each array's hold itself.
    fn loop_action(self, frame: &Frame<'a>, hold: &Hold<'a>, of: &Loop<'a>) -> Option<Action<'a>> {
        if hold.array.is_some() && frame.loops.iter().any(|placed| placed.number == of.number) {
            return None;
        }
        let Some(places) = &of.places else {
            return Some(Action::Write);
        };
        let is_own = |place: &&Place| hold.places.iter().any(|own| own.overlaps(place));
        let is_read = |place: &Place| {
            of.written.as_ref().is_some_and(|all| {
                all.iter()
                    .all(|name| name != place.key.root().trim_start_matches("r#"))
            })
        };
        if places
            .iter()
            .any(|place| !is_own(&place) && self.may_lend(hold, place))
            || !places.iter().filter(is_own).all(is_read)
        {
            return Some(Action::Write);
        }
        places.iter().find(is_own).map(|_| Action::Read)
    }

    pub(super) fn declarations(self, hold: &Hold<'a>) -> Vec<Declaration<'a>> {
        let Some(array) = &hold.array else {
            return Vec::new();
        };
        let key = &hold.places[0].key;
        let declaration = |expr, ticks: Range<Tick>, clauses: &Clauses, is_region: bool| {
            let mut users = hold
                .users
                .iter()
                .filter(|(placed, _)| ticks.contains(&placed.tick))
                .peekable();
            users.peek()?;
            // Only a `present` can tell what was declared. After a swap it may have another name,
            // and for an `Array` it may be a callee's.
            let is_asked = array.storage == Storage::Array && clauses.region.is_some()
                || users.any(|(placed, _)| {
                    let mut data = self.marks.loops[placed.number].clauses.data.iter();
                    data.any(|(own, _)| *own == Direction::Present)
                });
            let is_scratch = clauses.names(key, |own| own == Direction::Create)
                && self.is_written(hold, ticks.clone());
            let is_promised =
                is_region && is_asked && clauses.names(key, |own| own != Direction::Present);
            (is_scratch || is_promised).then_some(Declaration {
                expr,
                ticks,
                is_scratch,
            })
        };
        let function = declaration(None, 0..Tick::MAX, self.marks.of_function, true);
        let regions = self
            .marks
            .regions
            .iter()
            .enumerate()
            .filter_map(|(number, region)| {
                declaration(
                    Some(region.expr?),
                    self.survey.regions[&number].clone(),
                    &region.clauses,
                    true,
                )
            });
        let loops = hold.users.iter().filter_map(|(placed, _)| {
            let marked = &self.marks.loops[placed.number];
            declaration(
                Some(marked.expr),
                placed.tick..placed.tick + 1,
                &marked.own_clauses,
                false,
            )
        });
        let is_initialised =
            (self.survey.binding(hold.places[0].root)).is_none_or(|own| own.is_initialised());
        let all = function.into_iter().chain(regions).chain(loops);
        all.filter(|own| is_initialised || own.ticks.start > self.scope(hold).start)
            .collect()
    }
}
