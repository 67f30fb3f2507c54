//! Neighbouring elements of an array, as a view or a loop has them.

use super::Coherence;
use hetacc_footprint::{Extent, Ranges};
use std::ops::Range;
use std::sync::Arc;

/// A range of an array's elements.
#[derive(Clone)]
pub(crate) struct Subarray<'a> {
    pub(crate) coherence: &'a Arc<Coherence>,
    pub(crate) elements: Range<usize>,
}

impl Subarray<'_> {
    /// The coherence state's elements at these offsets into the subarray.
    #[inline]
    pub(crate) fn at(&self, offsets: Range<usize>) -> Range<usize> {
        self.elements.start + offsets.start..self.elements.start + offsets.end
    }

    /// The same for each of a set's ranges.
    pub(crate) fn at_each(&self, offsets: &Ranges) -> impl Iterator<Item = Range<usize>> {
        offsets.iter().map(|each| self.at(each))
    }

    /// Each of the coherence state's ranges that is read, and each that is written, with whether it is.
    pub(crate) fn uses(&self, extent: &Extent) -> impl Iterator<Item = (Range<usize>, bool)> {
        let read = self.at_each(&extent.read).map(|each| (each, false));
        read.chain(self.at_each(&extent.written).map(|each| (each, true)))
    }

    /// The reverse of [`at`](Subarray::at).
    pub(crate) fn offsets(&self, elements: Range<usize>) -> Range<usize> {
        elements.start - self.elements.start..elements.end - self.elements.start
    }
}
