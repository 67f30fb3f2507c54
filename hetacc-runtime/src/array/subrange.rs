//! The ranges that slices take as an index.

use std::ops::{Bound, RangeBounds};
use std::slice::SliceIndex;

/// A range that slices take as an index.
pub trait Subrange: RangeBounds<usize> + SliceIndex<[()], Output = [()]> {
    /// Its first index.
    #[inline]
    fn first(&self) -> usize {
        match self.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(&before) => before.wrapping_add(1),
            Bound::Unbounded => 0,
        }
    }
}

impl<R: RangeBounds<usize> + SliceIndex<[()], Output = [()]>> Subrange for R {}

/// A slice that has a length and nothing else. Indexing it gives a real slice's checks and messages.
#[inline]
pub(crate) fn units(len: usize) -> &'static [()] {
    &[(); usize::MAX][..len]
}
