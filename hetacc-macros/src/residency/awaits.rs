//! A future may be forgotten at an `.await`, and no hold would then bring its borrowed data home.

use super::Host;
use super::survey::{Frame, Place, Placed, Use};
use crate::errors::Errors;

impl<'a> Host<'a> {
    pub(super) fn check_awaits(self, frame: &Frame<'a>, errors: &mut Errors) {
        let mut refuse =
            |span, cause: String, help| errors.add(syn::Token![await](span), cause, help);
        for (number, region) in self.marks.regions.iter().enumerate() {
            let ticks = match region.expr {
                Some(_) => self.survey.regions[&number].clone(),
                None if frame.is_function || frame.start == 1 => frame.start + 1..usize::MAX,
                None => continue,
            };
            let is_inside = |tick: usize| ticks.contains(&tick) && frame.start < ticks.start;
            let Some(&(_, span)) = frame.awaits.iter().find(|(tick, _)| is_inside(*tick)) else {
                continue;
            };
            let mut loops = frame.loops.iter().filter(|placed| is_inside(placed.tick));
            if let Some(array) = loops.find_map(|placed| self.slices(placed).next()) {
                let cause = format!(
                    "`{}` would be on the device during this `.await`",
                    array.key
                );
                refuse(
                    span,
                    cause,
                    "end the `data` region before it, or keep the data in an `Array`",
                );
            } else if region.clauses.chooses_device() {
                let cause = String::from(
                    "a region's device is one thread's, and cannot last across this `.await`",
                );
                refuse(span, cause, "move `device` and `if` to the loops");
            }
        }
        for placed in frame.loops.iter().filter(|placed| self.is_async(placed)) {
            let Some(&(tick, span)) = frame.awaits.iter().find(|(tick, _)| *tick > placed.tick)
            else {
                continue;
            };

            let between = frame
                .mentions
                .iter()
                .filter(|own| (placed.tick..tick).contains(&own.tick));
            let is_used = |place: &Place| {
                (between.clone())
                    .any(|own| matches!(&own.what, Use::Place(other, _) if other.overlaps(place)))
            };
            if let Some(array) = self
                .slices(placed)
                .next()
                .filter(|_| !self.slices(placed).any(is_used))
            {
                let cause = format!(
                    "an `async` loop would still be using `{}` during this `.await`",
                    array.key
                );
                refuse(
                    span,
                    cause,
                    "remove `async`, or keep the data in an `Array` and await an `Event`",
                );
            }
        }
    }

    /// The loop's arrays that are borrowed from the host.
    fn slices(self, placed: &Placed<'_>) -> impl Iterator<Item = &'a Place> + use<'a> {
        self.loops[placed.number]
            .arrays
            .iter()
            .filter(|array| array.is_slice)
            .map(|array| &array.named.place)
    }
}
