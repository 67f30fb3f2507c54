//! Elements that are loaded before the iteration that reads them runs.

use super::access::{self, Way, opaque};
use crate::frame::Pair;
use crate::view::View;
use core::mem::{MaybeUninit, transmute_copy};

/// A larger element would take too many registers.
const LARGEST_BYTES: usize = 32;

/// An element that an iteration may be going to read.
#[derive(Clone, Copy)]
pub struct Ask<T> {
    place: *const T,
    check: Check,
    is_inside: bool,
}

/// For which of a loop's items an index has to be checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    /// It only rises or only falls, so the first and the last will do.
    Ends,
    /// Every one.
    Each,
    /// Every one, once the index has been loaded.
    Gather,
}

impl<T> Ask<T> {
    /// # Safety
    ///
    /// The access is one of the model's, and no iteration writes the array. Without `checked`, the
    /// index is in bounds.
    #[inline(always)]
    pub unsafe fn new(view: View<T>, index: usize, checked: bool, check: Check) -> Self {
        Ask {
            place: view.address(index, false),
            check,
            is_inside: !checked || is_below(index, view.len(), check),
        }
    }
}

/// A gather mostly has a narrow index, which then takes one comparison. A wide one past that range
/// only costs time.
#[inline(always)]
fn is_below(index: usize, len: usize, check: Check) -> bool {
    match check {
        Check::Gather => {
            (index >> u32::BITS == 0) & ((index as u32) < opaque(len.min(u32::MAX as usize) as u32))
        }
        _ => index < len,
    }
}

/// A list of them.
pub trait Asks: Copy {
    /// The elements, in registers.
    type Loads: Copy;
    /// Whether there are any.
    const ANY: bool;

    /// Whether those with this check are in bounds.
    fn pass(self, check: Check) -> bool;
    /// # Safety
    ///
    /// All are in bounds.
    unsafe fn load(self, way: Way) -> Self::Loads;
    /// Asks the cache for them.
    fn prefetch(self);
    /// What stands in for the loads of no item.
    fn zeros() -> Self::Loads;
}

impl Asks for () {
    type Loads = ();
    const ANY: bool = false;

    #[inline(always)]
    fn pass(self, _: Check) -> bool {
        true
    }
    #[inline(always)]
    unsafe fn load(self, _: Way) {}
    #[inline(always)]
    fn prefetch(self) {}
    #[inline(always)]
    fn zeros() {}
}

impl<T: Copy, Rest: Asks> Asks for Pair<Ask<T>, Rest> {
    type Loads = Pair<Early<T>, Rest::Loads>;
    const ANY: bool = true;

    #[inline(always)]
    fn pass(self, check: Check) -> bool {
        (self.0.is_inside | (self.0.check != check)) & self.1.pass(check)
    }

    #[inline(always)]
    fn prefetch(self) {
        access::prefetch(self.0.place);
        self.1.prefetch();
    }

    #[inline(always)]
    fn zeros() -> Self::Loads {
        Pair(Early(MaybeUninit::zeroed()), Rest::zeros())
    }

    #[inline(always)]
    unsafe fn load(self, way: Way) -> Self::Loads {
        // SAFETY: by this contract and that of `Ask::new`, the device holds each element.
        unsafe {
            let place = self.0.place.cast::<MaybeUninit<T>>();
            let element = match size_of::<T>() {
                ..=LARGEST_BYTES => access::load(place, way),
                _ => MaybeUninit::uninit(),
            };
            Pair(Early(element), self.1.load(way))
        }
    }
}

/// An element that has been loaded, unless it is too large.
#[derive(Clone, Copy)]
pub struct Early<T: Copy>(MaybeUninit<T>);

impl<T: Copy> Early<T> {
    /// The element or zero, for the index of a gather.
    ///
    /// # Safety
    ///
    /// It is a primitive integer.
    #[inline(always)]
    pub unsafe fn value(self) -> T {
        // SAFETY: by the contract, it is small enough to be loaded, and may be zero.
        unsafe {
            match size_of::<T>() {
                // The compiler would widen it where it is loaded, and then check all 64 bits.
                4 => transmute_copy(&opaque(transmute_copy(&self.0))),
                _ => self.0.assume_init(),
            }
        }
    }

    /// The early copy of `element`, if there is one. A body is never given zeros.
    #[inline(always)]
    pub fn or<'a>(early: Option<&'a Self>, element: &'a T) -> &'a T {
        match early {
            // SAFETY: it is small enough to have been loaded.
            Some(early) if size_of::<T>() <= LARGEST_BYTES => unsafe { early.0.assume_init_ref() },
            _ => element,
        }
    }
}
