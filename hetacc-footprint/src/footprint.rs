//! What a [`Model`](crate::Model) comes to for one call's inputs.

use crate::Ranges;

/// The answers for one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// The number of iterations of each loop of the nest. Their product fits a `u64`.
    pub counts: Vec<u64>,
    /// The most steps that inner loops make in one of those iterations, as far as the inputs tell.
    pub inner_steps: u64,
    /// The most steps of any one of those loops that has no other inside, if there is one and the inputs tell for all.
    pub longest_inner: Option<u64>,
    /// The value of each of [`Model::outputs`](crate::Model::outputs).
    pub outputs: Vec<i128>,
    /// How many loops of the nest, from the outermost, can run in parallel.
    pub depth: usize,
    /// Why the next loop cannot, when `depth` is less than the whole nest.
    pub conflict: Option<Conflict>,
    /// Whether every hoisted access is shown to be in bounds, with an index that cannot wrap.
    pub in_bounds: bool,
    /// What the loop does to each array.
    pub arrays: Vec<Extent>,
}

impl Footprint {
    /// Whether the whole nest is independent and in bounds, and no output is negative.
    pub fn is_unhindered(&self) -> bool {
        self.in_bounds && self.depth == self.counts.len() && self.outputs.iter().all(|&it| it >= 0)
    }
}

/// Two accesses that were not shown to stay apart. They may be the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// The position in [`Model::accesses`](crate::Model::accesses) of the one that writes.
    pub write: usize,
    /// The position of the other.
    pub other: usize,
}

/// The parts of one array that a loop touches. They lie within the array, and have each access's
/// elements from its lowest to its highest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// Holds every element whose old value may be read.
    pub read: Ranges,
    /// Holds every element that may change.
    pub written: Ranges,
    /// The ranges of `written` in which a run without a panic replaces every element.
    pub replaced: Ranges,
}

impl Extent {
    /// The same, for an array whose elements are each `granule` of this one's.
    #[must_use]
    pub fn coarsened(&self, granule: usize) -> Extent {
        let met = |ranges: &Ranges| {
            let each = ranges.iter();
            each.map(|it| it.start / granule..it.end.div_ceil(granule))
                .collect()
        };
        let covered = self.replaced.iter();
        Extent {
            read: met(&self.read),
            written: met(&self.written),
            replaced: (covered.map(|it| it.start.div_ceil(granule)..it.end / granule))
                .filter(|it| !it.is_empty())
                .collect(),
        }
    }

    /// Every element that may be read or changed.
    pub fn touched(&self) -> Ranges {
        self.read.union(&self.written)
    }

    /// The elements that a copy must have before the loop, for all of `written` to be right after it.
    pub fn needed(&self) -> Ranges {
        self.read.union(&self.written.difference(&self.replaced))
    }
}

/// The nest's bounds, a length or an output has no value: it divides by zero, does not fit its
/// type, has a step that is not positive, or comes to a negative length or to more iterations than
/// a `u64` counts. Only the serial loop can say what happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undefined;
