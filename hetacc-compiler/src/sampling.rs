//! Guesses at build time whether a loop's iterations meet whatever its sizes are, as the pivots of an elimination do.
//!
//! Invariant: no result depends on this. It only has the search try the loops inside.

use crate::captures::Length;
use crate::instance::Loop;

/// What all numbers but lengths are at first.
const SIZE: i128 = 37;
/// Then each in turn is one of these, as a step, a stride or an offset may be.
const OTHER_SIZES: [i128; 5] = [0, 1, 2, 1 << 12, 1 << 23];
const LENGTH: i128 = 1 << 24;

pub(crate) fn seems_serial(found: &Loop) -> bool {
    let model = &found.analysis.model;
    let is_length = |&input: &usize| {
        found
            .captures
            .arrays
            .iter()
            .any(|array| array.length == Length::Input(input))
    };
    let sizes = Vec::from_iter(
        model
            .inputs
            .iter()
            .map(|input| if is_length(input) { LENGTH } else { SIZE }),
    );
    let variants = (0..sizes.len())
        .filter(|&at| sizes[at] == SIZE)
        .flat_map(|at| OTHER_SIZES.map(|size| [&sizes[..at], &[size], &sizes[at + 1..]].concat()));
    let fits = |sizes: &Vec<i128>| {
        let types = model
            .inputs
            .iter()
            .map(|&input| found.captures.inputs[input].integer);
        sizes
            .iter()
            .zip(types)
            .all(|(size, integer)| integer.is_some_and(|it| size >> (it.bits - 1) == 0))
    };
    let footprints = std::iter::once(sizes.clone())
        .chain(variants)
        .filter(fits)
        .filter_map(|sizes| hetacc_footprint::analyse(&model.borrowed(), &sizes).ok());
    // The first and the last few iterations may be special.
    let mut telling = footprints
        .filter(|footprint| {
            footprint.counts[0] > 8 && footprint.counts.iter().all(|&count| count > 0)
        })
        .peekable();
    found.analysis.cfg.loops.len() > 1
        && telling.peek().is_some()
        && telling.all(|footprint| footprint.depth == 0)
}
