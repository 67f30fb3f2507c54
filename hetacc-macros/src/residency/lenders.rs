//! The variables that a local borrow may come from.
//!
//! After `let row = &mut grid[..n]` and a loop that writes `row`, the host may use `grid` again. So
//! a mention of `grid` must bring `row` home.

use super::Host;
use super::holds::Hold;
use super::survey::{Form, Frame, Place, Root, Tick, Use};
use crate::probe::shape::{Core, Shape, is_primitive};
use crate::probe::{Fact, namesakes};
use crate::syntax::words;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Lenders {
    places: Vec<Place>,
    /// Where its initialiser does not tell, any variable that is declared before this may be one.
    any_before: Option<Tick>,
    /// Two references that are swapped cannot borrow from each other.
    partners: Vec<Root>,
}

impl<'a> Host<'a> {
    /// Gives each hold its lenders. Two whose references are swapped share theirs, and start together.
    pub(super) fn find_lenders(self, frame: &Frame<'a>, holds: &mut [Hold<'a>]) {
        let swaps: Vec<_> = frame
            .mentions
            .iter()
            .filter_map(|own| self.swap(holds, own))
            .collect();
        for (number, hold) in holds.iter_mut().enumerate() {
            hold.is_swapped = swaps
                .iter()
                .any(|swap| swap.pairs.as_flattened().contains(&number));
            let is_exposed = hold.is_lent
                && (hold.is_swapped
                    || self.is_written(hold, 0..Tick::MAX)
                    || hold.users.iter().any(|(placed, _)| self.is_async(placed)));
            hold.lenders = is_exposed.then(|| self.lenders_of(frame, hold.places[0].root));
        }
        let retargeted = swaps.iter().filter(|swap| swap.retargets);
        let pairs: Vec<_> = retargeted.flat_map(|swap| &swap.pairs).collect();
        // A rotation of several takes as many rounds.
        for &&[one, other] in pairs.iter().cycle().take(pairs.len() * pairs.len()) {
            for (to, from) in [(one, other), (other, one)] {
                let Some(theirs) = holds[from].lenders.clone() else {
                    continue;
                };
                let partner = holds[from].places[0].root;
                let block = holds[from].block;
                let statement = holds[from].statement;
                let own = holds[to].lenders.get_or_insert_default();
                add_new(&mut own.places, theirs.places);
                add_new(
                    &mut own.partners,
                    theirs.partners.into_iter().chain([partner]),
                );
                own.any_before = own.any_before.max(theirs.any_before);
                if self.survey.ticks(statement).start > self.survey.ticks(holds[to].statement).start
                {
                    (holds[to].block, holds[to].statement) = (block, statement);
                }
            }
        }
    }

    fn lenders_of(self, frame: &Frame<'a>, root: Root) -> Lenders {
        let binding = self.survey.binding(root);
        let plain = binding.filter(|own| own.local.is_none_or(|local| local.attrs.is_empty()));
        let places = plain.and_then(|own| own.source.as_ref()).and_then(|ticks| {
            let mentions = (self.survey.mentions()).filter(|own| ticks.contains(&own.tick));
            let lender = |what: &Use<'a>| match what {
                Use::Place(_, form) if self.reads_number(*form) => Some(None),
                Use::Place(place, form) => self.is_origin(frame, place, *form).then(|| {
                    Some(match namesakes::has_deref(self.facts) {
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
                .then(|| binding.map_or(Tick::MAX, |own| own.tick)),
            places: places.into_iter().flatten().flatten().collect(),
            partners: Vec::new(),
        }
    }

    /// Whether the mention only reads a number or a length, and so lends nothing.
    fn reads_number(self, form: Form<'_>) -> bool {
        self.is_length(form)
            || self
                .shape_read(form)
                .is_some_and(|shape| is_primitive(&shape.whole))
    }

    /// Whether the place is a number, by this mention or by another that the probe could see.
    pub(super) fn is_number(self, place: &Place, form: Form<'_>) -> bool {
        let shows_it = |form: Form<'_>| form.site().is_some_and(|site| is_number(self.fact(site)));
        // With a `Deref`, `*w` can be a number where `w` is none.
        let is_one = (place.root != Root::Unknown || !self.survey.names.contains(place.key.root()))
            && !namesakes::has_deref(self.facts);
        let mut others = self.survey.mentions().filter_map(|own| match &own.what {
            Use::Place(other, form) if is_one && other == place => Some(*form),
            _ => None,
        });
        shows_it(form) || others.any(shows_it)
    }

    pub(super) fn is_length(self, form: Form<'_>) -> bool {
        let is_array = |shape: Shape| matches!(shape.core, Core::Elements(..));
        matches!(form, Form::Length(_))
            && !namesakes::exist(self.facts)
            && self.shape_read(form).is_some_and(is_array)
    }

    fn shape_read(self, form: Form<'_>) -> Option<Shape> {
        Shape::of(&self.fact(form.site()?).filter(|fact| !fact.is_mutated)?.ty)
    }

    /// Whether the place cannot itself be a borrow of another of the frame's variables.
    fn is_origin(self, frame: &Frame<'_>, place: &Place, form: Form<'_>) -> bool {
        let hides = |word| matches!(word, "dyn" | "impl");
        let owns = || {
            let fact = form.site().and_then(|site| self.fact(site));
            let is_bare = form.site().and_then(crate::syntax::variable).is_some();
            is_bare
                && fact.is_some_and(|fact| {
                    !fact.ty.contains(['&', '\'', '*', '{']) && !words(&fact.ty).any(hides)
                })
        };
        match place.root {
            Root::Unknown => false,
            root => {
                self.survey
                    .binding(root)
                    .is_none_or(|own| own.tick < frame.body)
                    || owns()
            }
        }
    }

    /// Whether the hold's array may be reached through this place.
    pub(super) fn may_lend(self, hold: &Hold<'_>, place: &Place) -> bool {
        let Some(lenders) = &hold.lenders else {
            return false;
        };
        let declared = self
            .survey
            .binding(place.root)
            .map_or(0, |binding| binding.tick);
        let is_other = !hold.places[0].overlaps(place) && !lenders.partners.contains(&place.root);
        lenders.places.iter().any(|lender| lender.overlaps(place))
            || is_other && lenders.any_before.is_some_and(|before| declared < before)
    }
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
