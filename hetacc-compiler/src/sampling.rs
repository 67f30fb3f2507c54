//! Guesses at build time whether a loop's iterations meet whatever its sizes are, as the pivots of an elimination do.
//!
//! Invariant: no result depends on this. It chooses between two right readings of a loop, has the search try the loops
//! inside, and warns.

use crate::analyse::Model;
use crate::captures::{Length, Owner, Source};
use crate::instance::Loop;
use crate::refusal::{Cause, Refusal};
use hetacc_footprint::{Footprint, Node, Operator, Scope};
use std::collections::BTreeSet;

/// What all numbers but lengths are at first: the first of these that keeps the loop in bounds.
const SIZES: [i128; 2] = [37, 10];
/// Then each in turn is one of these, as a step, a stride or an offset may be, or a fixed array's length.
const OTHER_SIZES: [i128; 5] = [0, 1, 2, 1 << 12, 1 << 23];
/// What a length is, until it is such a size in its turn.
const LENGTH: i128 = 1 << 24;

/// Whether a loop's count rises with this input.
fn bounds_a_loop(model: &Model, input: usize) -> bool {
    let mut rises = Vec::new();
    for node in &model.nodes {
        rises.push(match *node {
            Node::Input(it) => it == input,
            Node::Binary(Operator::Mul, left, _)
                if matches!(model.nodes[left], Node::Constant(..0)) =>
            {
                false
            }
            Node::Binary(
                Operator::Add | Operator::Mul | Operator::Min | Operator::Max,
                left,
                right,
            ) => rises[left] || rises[right],
            Node::Typed(_, inner) => rises[inner],
            _ => false,
        });
    }
    model
        .scopes
        .iter()
        .any(|scope| matches!(*scope, Scope::Loop { span, .. } if rises[span]))
}

/// The footprints for the samples around this size, but for those in which the loop is too short to tell anything.
fn samples(found: &Loop, size: i128) -> Vec<Footprint> {
    let model = &found.analysis.model;
    let is_length = |input: usize| {
        found.captures.arrays.iter().any(|array| {
            match (&array.owner, &found.captures.inputs[input].source) {
                (Owner::Vec(len), Source::Bytes(place, _)) if len == place => true,
                _ => array.length == Length::Input(input),
            }
        })
    };
    let first = |&input: &usize| match &found.analysis.pivots {
        Some(pivots) if pivots.phase == input => 1,
        _ if is_length(input) => LENGTH,
        _ => size,
    };
    let sizes = Vec::from_iter(model.inputs.iter().map(first));
    let fixed = found
        .captures
        .arrays
        .iter()
        .filter_map(|array| match array.length {
            Length::Fixed(length @ 3..) => Some(length.into()),
            _ => None,
        });
    let other_sizes = BTreeSet::from_iter(fixed.chain(OTHER_SIZES));
    let variants = (0..sizes.len()).flat_map(|at| {
        let others = match sizes[at] {
            LENGTH => vec![size],
            // A size that all but empties a loop leaves nothing to meet.
            other if other == size => other_sizes
                .iter()
                .copied()
                .filter(|&it| it > 2 || !bounds_a_loop(model, at))
                .collect(),
            _ => Vec::new(),
        };
        let sizes = &sizes;
        others
            .into_iter()
            .map(move |other| [&sizes[..at], &[other], &sizes[at + 1..]].concat())
    });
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
    // The first and the last few iterations may be special.
    let is_telling = |footprint: &Footprint| {
        footprint.counts[0] > 8 && footprint.counts.iter().all(|&count| count > 0)
    };
    let samples = std::iter::once(sizes.clone()).chain(variants).filter(fits);
    samples
        .filter_map(|sizes| {
            hetacc_footprint::analyse(&model.borrowed(), &sizes)
                .ok()
                .filter(is_telling)
        })
        .collect()
}

/// In how many samples the outermost loop is serial, and in how many an inner loop of the nest is.
pub(crate) fn conflicts(found: &Loop) -> [usize; 2] {
    let samples = Vec::from_iter(SIZES.into_iter().flat_map(|size| samples(found, size)));
    let cut_short = samples.iter().filter(|it| it.depth < it.counts.len());
    let (outer, inner): (Vec<_>, Vec<_>) = cut_short.partition(|it| it.depth == 0);
    [outer.len(), inner.len()]
}

/// Where iterations meet, if they do in all samples.
pub(crate) fn doubt(found: &Loop) -> Option<Refusal> {
    // Beyond their bounds, rows run into each other.
    let in_bounds =
        |size| Vec::from_iter(samples(found, size).into_iter().filter(|it| it.in_bounds));
    let samples = SIZES
        .into_iter()
        .map(in_bounds)
        .find(|samples| !samples.is_empty())?;
    samples
        .iter()
        .all(|footprint| footprint.depth == 0)
        .then_some(())?;
    let write = samples.first()?.conflict?.write;
    let model = &found.analysis.model;
    let name = found.array_names()[model.accesses[write].array];
    let is_scratch = found
        .analysis
        .scratch
        .iter()
        .any(|&array| found.captures.arrays[array].name == name);
    let cause = if is_scratch {
        Cause::Reused
    } else {
        Cause::Meeting
    };
    Some(Refusal {
        place: found.place(model.sites[write]),
        ..cause(name.to_owned()).into()
    })
}
