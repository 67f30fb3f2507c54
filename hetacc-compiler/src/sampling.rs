//! Guesses at build time whether a loop's iterations meet whatever its sizes are, as the pivots of an elimination do.
//!
//! Invariant: no result depends on this. It chooses between two right readings of a loop, has the search try the loops
//! inside, and warns.

use crate::analyse::Model;
use crate::captures::{Input, Length};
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

/// Sizes at which no bound is near, and a length that they and small constants divide. The second is whole rows of such a constant.
const ORDINARY_SIZES: [i128; 2] = [24, 96];
const ORDINARY_LENGTH: i128 = 24_i128.pow(5) << 12;

/// A sample takes a time that grows with the square of the accesses, so a loop with more gets no varied ones.
const MOST_ACCESSES: usize = 200;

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

/// Values for the model's inputs, and the footprint for them.
struct Sample {
    sizes: Vec<i128>,
    footprint: Footprint,
}

/// A value for each of a loop's inputs.
#[derive(Clone)]
pub(crate) struct Sizes {
    values: Vec<i128>,
    /// What most of them are.
    pub(crate) ordinary: i128,
}

impl Sizes {
    /// That of any model over the loop's inputs.
    pub(crate) fn footprint(&self, model: &Model) -> Option<Footprint> {
        hetacc_footprint::analyse(&model.borrowed(), &self.of(model)).ok()
    }

    pub(crate) fn satisfy(&self, premise: &Model) -> bool {
        hetacc_footprint::is_unhindered(&premise.borrowed(), &self.of(premise))
    }

    fn of(&self, model: &Model) -> Vec<i128> {
        model
            .inputs
            .iter()
            .map(|&input| self.values[input])
            .collect()
    }
}

/// A few sets of sizes as a program might have them: all alike, with arrays of whole rows that are long enough.
pub(crate) fn ordinary_sizes(found: &Loop) -> Vec<Sizes> {
    let model = &found.analysis.model;
    let is_count = |input| {
        model
            .inputs
            .iter()
            .enumerate()
            .any(|(at, &it)| it == input && bounds_a_loop(model, at))
    };
    let sizes = |ordinary, length_of_count| {
        let size = |(number, input): (usize, &Input)| match found.captures.is_length(number) {
            true if is_count(number) => length_of_count,
            true => ORDINARY_LENGTH,
            false if input.is_bool() => 1,
            false => ordinary,
        };
        Sizes {
            values: found.captures.inputs.iter().enumerate().map(size).collect(),
            ordinary,
        }
    };
    let has_counts =
        (0..found.captures.inputs.len()).any(|it| found.captures.is_length(it) && is_count(it));
    let each = |size| {
        let lengths = [size, ORDINARY_LENGTH]
            .into_iter()
            .take(1 + usize::from(has_counts));
        lengths.map(move |length| sizes(size, length))
    };
    ORDINARY_SIZES.into_iter().flat_map(each).collect()
}

/// The inputs' values when all that are not lengths have this size.
fn uniform(found: &Loop, size: i128) -> Vec<i128> {
    let first = |&input: &usize| match &found.analysis.pivots {
        Some(pivots) if pivots.phase == input => 1,
        _ if found.captures.is_length(input) => LENGTH,
        _ => size,
    };
    found.analysis.model.inputs.iter().map(first).collect()
}

/// These sizes and those that differ from them in one place, but for those with which the loop is too short to tell anything.
fn around(found: &Loop, sizes: &[i128], size: i128) -> Vec<Sample> {
    let model = &found.analysis.model;
    let fixed = found
        .captures
        .arrays
        .iter()
        .filter_map(|array| match array.length {
            Length::Fixed(length @ 3..) => Some(length.into()),
            _ => None,
        });
    let other_sizes = BTreeSet::from_iter(fixed.chain(OTHER_SIZES));
    let varied = (0..sizes.len()).filter(|_| model.accesses.len() <= MOST_ACCESSES);
    let variants = varied.flat_map(|at| {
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
    let sample = |sizes: Vec<i128>| {
        let footprint = hetacc_footprint::analyse(&model.borrowed(), &sizes)
            .ok()
            .filter(is_telling)?;
        Some(Sample { sizes, footprint })
    };
    std::iter::once(sizes.to_vec())
        .chain(variants)
        .filter(fits)
        .filter_map(sample)
        .collect()
}

/// In how many samples the outermost loop is serial, in how many an inner loop of the nest is, and in how many neither.
fn outcomes(found: &Loop) -> [usize; 3] {
    let mut outcomes = [0; 3];
    for Sample { footprint, .. } in SIZES
        .into_iter()
        .flat_map(|size| around(found, &uniform(found, size), size))
    {
        outcomes[usize::from(footprint.depth > 0)
            + usize::from(footprint.depth == footprint.counts.len())] += 1;
    }
    outcomes
}

/// Reads a loop with checks as it runs, if it may need them, and returns that reading if they are worth their cost.
pub(crate) fn better<E>(
    found: &Loop,
    checked: impl FnOnce() -> Result<Option<Loop>, E>,
) -> Result<Option<Loop>, E> {
    let [outer, inner, neither] = outcomes(found);
    if outer + inner == 0 {
        return Ok(None);
    }
    // Where no sample is parallel, the checks can lose nothing, and may serve sizes that were not tried.
    Ok(
        checked()?
            .filter(|other| inner + neither == 0 || outcomes(other)[..2] < [outer, inner][..]),
    )
}

/// The array in which the iterations of a nest meet for ordinary sizes, at an index that does not move evenly.
pub(crate) fn meeting(found: &Loop) -> Option<&str> {
    let model = &found.analysis.model;
    (found.analysis.levels.len() > 1).then_some(())?;
    let sizes = ordinary_sizes(found).into_iter().next()?;
    let conflict = sizes.footprint(model)?.conflict?;
    let site = model.sites[conflict.write];
    let mut writes = found.analysis.accesses.iter().filter(|it| it.site == site);
    // Even indices meet only for some sizes.
    writes
        .any(|it| it.index.is_none())
        .then(|| found.array_names()[model.accesses[conflict.write].array])
}

/// The array in which iterations meet in all samples, if the footprint can show none of those to be in bounds.
pub(crate) fn unbounded_meeting(found: &Loop) -> Option<&str> {
    let model = &found.analysis.model;
    let samples = SIZES
        .into_iter()
        .flat_map(|size| around(found, &uniform(found, size), size));
    let mut write = None;
    for Sample { footprint, .. } in samples {
        (footprint.depth == 0 && !footprint.in_bounds).then_some(())?;
        write = Some(footprint.conflict?.write);
    }
    Some(found.array_names()[model.accesses[write?].array])
}

/// Where iterations meet, if they do in all samples.
pub(crate) fn doubt(found: &Loop) -> Option<Refusal> {
    (found.analysis.model.accesses.len() <= MOST_ACCESSES).then_some(())?;
    // Beyond their bounds, rows run into each other.
    let in_bounds = |sizes: &[i128], size| {
        around(found, sizes, size)
            .into_iter()
            .filter(|it| it.footprint.in_bounds)
    };
    // One size may have to change to bring the loop within its bounds, and another to keep its iterations apart.
    let (first, rest, size) = SIZES.into_iter().find_map(|size| {
        let mut samples = in_bounds(&uniform(found, size), size);
        Some((samples.next()?, samples, size))
    })?;
    // The first is among those around it.
    let mut others = rest.chain(in_bounds(&first.sizes, size));
    others.all(|it| it.footprint.depth == 0).then_some(())?;
    let write = first.footprint.conflict?.write;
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
