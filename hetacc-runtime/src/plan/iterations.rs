//! Neighbouring iterations of the outermost loop, with what they touch.

use hetacc_footprint::{Extent, Ranges};
use std::ops::Range;

#[derive(Clone, PartialEq)]
pub(crate) struct IterationRange {
    pub(crate) outer: Range<u64>,
    pub(crate) extents: Vec<Extent>,
    /// For each array, what a copy must have before they run.
    pub(crate) needed: Vec<Ranges>,
    /// For each array, its elements from the lowest to the highest that they touch.
    pub(crate) spans: Vec<Range<usize>>,
}

impl IterationRange {
    pub(super) fn new(outer: Range<u64>, extents: Vec<Extent>) -> IterationRange {
        IterationRange {
            outer,
            needed: extents.iter().map(Extent::needed).collect(),
            spans: extents
                .iter()
                .map(|extent| extent.touched().hull())
                .collect(),
            extents,
        }
    }

    /// The extents of some of its iterations. Its own hold too, and may be the tighter ones.
    pub(super) fn narrow(&self, of_some: Vec<Extent>) -> Vec<Extent> {
        let narrow = |(some, all): (Extent, &Extent)| Extent {
            read: some.read.intersection(&all.read),
            written: some.written.intersection(&all.written),
            replaced: some.replaced.intersection(&all.written),
        };
        of_some.into_iter().zip(&self.extents).map(narrow).collect()
    }
}

/// Adds what more iterations touch.
pub(super) fn include(extents: &mut [Extent], more: &[Extent]) {
    for (extent, more) in extents.iter_mut().zip(more) {
        extent.read.extend(more.read.iter());
        extent.written.extend(more.written.iter());
        extent.replaced.extend(more.replaced.iter());
    }
}

/// The elements that more than one of the sets has.
pub(super) fn overlap(sets: impl Iterator<Item = Ranges>) -> Ranges {
    union_and_overlap(sets).1
}

pub(super) fn union_and_overlap(sets: impl Iterator<Item = Ranges>) -> (Ranges, Ranges) {
    let mut seen = Ranges::new();
    let mut shared = Ranges::new();
    for set in sets {
        shared.extend(seen.intersection(&set).iter());
        seen.extend(set.iter());
    }
    (seen, shared)
}
