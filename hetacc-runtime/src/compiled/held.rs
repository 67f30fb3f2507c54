//! Matches the slices that a function keeps on a device with the memory that a loop turns out to use.
//!
//! This goes by addresses, so it holds whatever names the loop has for a slice.
//!
//! Invariant: the loop reaches a held slice as one of its arrays, or finds it on the host.

use super::captures::Closure;
use crate::array::View;
use crate::residency::Hold;
use crate::store::HostArray;
use std::alloc::Layout;

/// A [`Hold`] whose slice a loop may use.
pub struct Held<'a> {
    hold: &'a Hold,
    /// The address, the length and the elements of the slice, if the loop may leave it on a device.
    slice: Option<(usize, usize, Layout)>,
    is_last: bool,
}

impl<'a> Held<'a> {
    /// `is_last` says that the host wants the slice next. This borrows only the hold.
    ///
    /// # Safety
    ///
    /// Until the hold is dropped, it is told before any other use of these elements, and before they move or are freed.
    #[inline]
    pub unsafe fn new<'s, T: 's>(
        slice: impl Into<View<'s, T>>,
        hold: &'a Hold,
        is_last: bool,
    ) -> Held<'a> {
        let slice = slice.into();
        Held {
            hold,
            slice: Some((slice.first().addr(), slice.len(), Layout::new::<T>())),
            is_last,
        }
    }

    /// One that only has to bring its slice home if the loop uses that.
    #[inline]
    pub fn watching(hold: &'a Hold) -> Held<'a> {
        Held {
            hold,
            slice: None,
            is_last: false,
        }
    }

    /// Before a loop that may do anything with it.
    pub(super) fn release(&self) {
        self.hold.write();
    }
}

/// `variables` are the addresses of those that the loop updates.
#[inline]
pub(super) fn attach(
    all: &[Held<'_>],
    closure: &Closure,
    arrays: &mut [HostArray<'_>],
    variables: &[*mut u8],
) {
    for Held {
        hold,
        slice,
        is_last,
    } in all
    {
        let is_it = |array: &HostArray<'_>| {
            let same = |(first, len, element): (usize, usize, Layout)| {
                (first, len, element.size())
                    == (array.first.addr(), array.len, array.element.size())
            };
            array.store.is_none() && slice.is_some_and(same)
        };
        let own = arrays.iter().position(is_it);
        if let Some(addresses) = hold.addresses() {
            let meets = |array: &HostArray<'_>| {
                array.first.addr() < addresses.end
                    && addresses.start < array.first.addr() + array.capacity * array.element.size()
            };
            let mut others = arrays
                .iter()
                .enumerate()
                .filter(|&(number, array)| Some(number) != own && meets(array));
            if variables
                .iter()
                .any(|variable| addresses.contains(&variable.addr()))
                || others.clone().any(|(_, array)| array.is_mutable)
            {
                hold.write();
            } else if others.next().is_some() || closure.has_value_in(&addresses) {
                hold.read();
            }
        }
        if let (Some(own), Some((.., element))) = (own, slice) {
            arrays[own].element = *element;
            // SAFETY: by the contract of `Held::new`.
            unsafe { hold.attach(&mut arrays[own], *is_last) };
        }
    }
}
