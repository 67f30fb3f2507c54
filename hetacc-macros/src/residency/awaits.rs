//! A future may be forgotten at an `.await`, and no guard would then bring its borrowed data to the host.

use super::Host;
use super::survey::{Frame, Place, Placed, Use};
use crate::errors::Errors;

pub(super) fn check_awaits<'a>(host: Host<'a>, frame: &Frame<'a>, errors: &mut Errors) {
    let mut refuse = |span, cause: String, help| errors.add(syn::Token![await](span), cause, help);
    for (number, region) in host.marks.regions.iter().enumerate() {
        let ticks = match region.expr {
            Some(_) => host.survey.regions[&number].clone(),
            None if frame.is_function || frame.start == 1 => frame.start + 1..usize::MAX,
            None => continue,
        };
        let is_inside = |tick: usize| ticks.contains(&tick) && frame.start < ticks.start;
        let Some(&(_, span)) = frame.awaits.iter().find(|(tick, _)| is_inside(*tick)) else {
            continue;
        };
        let mut loops = frame.loops.iter().filter(|placed| is_inside(placed.tick));
        if let Some(array) = loops.find_map(|placed| slices(host, placed).next()) {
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
    for placed in frame.loops.iter().filter(|placed| host.is_async(placed)) {
        let Some(&(tick, span)) = frame.awaits.iter().find(|(tick, _)| *tick > placed.tick) else {
            continue;
        };

        let between = frame
            .mentions
            .iter()
            .filter(|mention| (placed.tick..tick).contains(&mention.tick));
        let is_used = |place: &Place| {
            (between.clone()).any(
                |mention| matches!(&mention.what, Use::Place(other, _) if other.overlaps(place)),
            )
        };
        if let Some(array) = slices(host, placed)
            .next()
            .filter(|_| !slices(host, placed).any(is_used))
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
fn slices<'a>(host: Host<'a>, placed: &Placed<'_>) -> impl Iterator<Item = &'a Place> + use<'a> {
    host.loops[placed.number]
        .arrays
        .iter()
        .filter(|array| array.is_slice)
        .map(|array| &array.named.place)
}
