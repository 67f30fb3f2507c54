//! Matches the slices that a function keeps on a device with the memory that a loop turns out to use.
//!
//! This goes by addresses, so it holds whatever names the loop has for a slice.
//!
//! Invariant: the loop reaches a guarded slice as one of its arrays, or finds it on the host.

use super::captures::Closure;
use crate::array::View;
use crate::coherence::HostArray;
use crate::residency::ResidencyGuard;
use std::alloc::Layout;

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
        let matching = arrays.iter().position(is_it);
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
            // SAFETY: by the contract of `Guarded::new`.
            unsafe { guard.attach(&mut arrays[matching], *is_last) };
        }
    }
}
