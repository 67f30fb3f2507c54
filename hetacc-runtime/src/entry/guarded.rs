//! Matches the slices that a function keeps on a device with the memory that a loop turns out to use.
//!
//! This goes by addresses, so it holds whatever names the loop has for a slice.
//!
//! Invariant: the loop reaches a guarded slice as one of its arrays, or finds it on the host.

use super::captures::Closure;
use crate::array::{View, ViewMut};
use crate::coherence::{HostArray, Subarray};
use crate::residency::ResidencyGuard;
use std::alloc::Layout;
use std::sync::Arc;

/// A [`ResidencyGuard`] whose slice a loop may use.
pub struct Guarded<'a> {
    guard: &'a ResidencyGuard,
    /// The address, the length and the elements of the slice, if the loop may leave it on a device.
    slice: Option<(usize, usize, Layout)>,
    is_last: bool,
}

impl<'a> Guarded<'a> {
    /// `is_last` says that the host wants the slice next. This borrows only the guard.
    ///
    /// # Safety
    ///
    /// Until the guard is dropped, it is told before any other use of these elements, and before they move or are freed.
    #[inline]
    pub unsafe fn new<'s, T: 's>(
        slice: impl Into<View<'s, T>>,
        guard: &'a ResidencyGuard,
        is_last: bool,
    ) -> Guarded<'a> {
        let slice = slice.into();
        Guarded {
            guard,
            slice: Some((slice.first().addr(), slice.len(), Layout::new::<T>())),
            is_last,
        }
    }

    /// One that only has to bring its slice to the host if the loop uses that.
    #[inline]
    pub fn watching(guard: &'a ResidencyGuard) -> Guarded<'a> {
        Guarded {
            guard,
            slice: None,
            is_last: false,
        }
    }

    /// Before a loop that may do anything with it.
    pub(super) fn release(&self) {
        self.guard.write();
    }

    /// Before the elements at these addresses move.
    pub(super) fn release_if_in(&self, moved: &std::ops::Range<usize>) {
        if self
            .guard
            .addresses()
            .is_some_and(|own| own.start < moved.end && moved.start < own.end)
        {
            self.release();
        }
    }
}

/// `variables` are the addresses of those that the loop updates.
#[inline]
pub(super) fn attach(
    all: &[Guarded<'_>],
    closure: &Closure,
    arrays: &mut [HostArray<'_>],
    variables: &[*mut u8],
) {
    for Guarded {
        guard,
        slice,
        is_last,
    } in all
    {
        let is_it = |array: &HostArray<'_>| {
            let same = |(first, len, element): (usize, usize, Layout)| {
                (first, len, element.size())
                    == (array.first.addr(), array.len, array.element.size())
            };
            array.coherence.is_none() && slice.is_some_and(same)
        };
        let matching = arrays
            .iter()
            .position(is_it)
            .filter(|&array| !closure.has_cells(array));
        if let Some(addresses) = guard.addresses() {
            let meets = |array: &HostArray<'_>| {
                array.first.addr() < addresses.end
                    && addresses.start < array.first.addr() + array.capacity * array.element.size()
            };
            let mut others = arrays
                .iter()
                .enumerate()
                .filter(|&(number, array)| Some(number) != matching && meets(array));
            if variables
                .iter()
                .any(|variable| addresses.contains(&variable.addr()))
                || others.clone().any(|(_, array)| array.is_mutable)
            {
                guard.write();
            } else if others.next().is_some() || closure.has_value_in(&addresses) {
                guard.read();
            }
        }
        if let (Some(matching), Some((.., element))) = (matching, slice) {
            arrays[matching].element = *element;
            // SAFETY: the closure borrows this array, which has the address and the size of the guarded slice.
            // The maker of the `Guarded` tells the guard of each other use of that.
            unsafe { keep_on_device(guard, &mut arrays[matching], *is_last) };
        }
    }
}

/// Lets the array's device copies outlast the loop. `is_last` says that the host wants it next.
///
/// # Safety
///
/// The elements are borrowed now, mutably if the array says so. Until the guard is dropped, it is told before any
/// other use of them, and before they move or are freed.
unsafe fn keep_on_device(guard: &ResidencyGuard, array: &mut HostArray<'_>, is_last: bool) {
    if array.coherence.is_some() {
        return;
    }
    let coherence = guard.coherence_for(array);
    if let Some(coherence) = &coherence
        && (coherence.is_vacant() || array.is_mutable)
    {
        // SAFETY: the guard has checked that it is vacant or bound to these elements, and vacates it when it
        // is told that they will move. A loop that writes them has just borrowed them mutably.
        unsafe { coherence.bind(array.first, array.len) };
    }
    array.coherence = coherence.map(|coherence| (coherence, 0));
    array.is_guarded = true;
    array.is_wanted_on_host = is_last;
}

/// An array that a region's data clause names.
pub struct Declared<'a>(HostArray<'a>);

impl<'a> Declared<'a> {
    /// For a clause that copies.
    #[inline]
    pub fn read<T: Copy + 'a>(array: impl Into<View<'a, T>>) -> Self {
        Self::new(array.into(), false)
    }

    /// For `create`.
    #[inline]
    pub fn write<T: Copy + 'a>(array: impl Into<ViewMut<'a, T>>) -> Self {
        Self::new(array.into().into_view(), true)
    }

    #[inline]
    fn new<T>(view: View<'a, T>, is_mutable: bool) -> Self {
        let place =
            |subarray: Subarray<'_>| (Arc::clone(subarray.coherence), subarray.elements.start);
        Declared(HostArray {
            first: view.first().cast(),
            len: view.len(),
            capacity: view.len(),
            element: Layout::new::<T>(),
            is_mutable,
            coherence: view.subarray().map(place),
            ..HostArray::EMPTY
        })
    }

    /// Lets its device copies outlast each loop.
    ///
    /// # Safety
    ///
    /// Until the guard is dropped, it is told before any other use of these elements, and before they move or are freed.
    pub unsafe fn guarded(mut self, guard: &ResidencyGuard) -> Self {
        // SAFETY: the array was made of a view, and the caller tells the guard of each other use of its elements.
        unsafe { keep_on_device(guard, &mut self.0, false) };
        self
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
