//! A region's data clause on an `Array`, which needs no guard.

use crate::array::{View, ViewMut};
use crate::coherence::{HostArray, Subarray};

/// An array that a region's data clause names.
pub struct Declared<'a>(HostArray<'a>);

impl<'a> Declared<'a> {
    /// For a clause that copies.
    #[inline]
    pub fn read<T: Copy + 'a>(array: impl Into<View<'a, T>>) -> Self {
        Declared(array.into().host_array(false))
    }

    /// For `create`.
    #[inline]
    pub fn write<T: Copy + 'a>(array: impl Into<ViewMut<'a, T>>) -> Self {
        Declared(array.into().into_view().host_array(true))
    }

    /// Starts the region.
    pub fn enter(self) {
        if let Some(Subarray {
            coherence,
            elements,
        }) = self.0.subarray()
        {
            let mut locked = coherence.lock();
            locked.promise(&elements.clone().into());
            if self.0.is_mutable {
                locked.unspecify(elements);
            }
        }
    }
}
