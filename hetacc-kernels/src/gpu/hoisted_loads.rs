//! Hoisted loads: the elements that are loaded before the step that reads them runs.

use super::access::{self, Way};
use crate::frame::Pair;
use core::mem::MaybeUninit;

/// The elements that a step is going to read, unless it panics first.
#[derive(Clone, Copy)]
pub struct Hoist<Places> {
    /// A list of pointers.
    pub places: Places,
    /// Whether it passes the checks that all steps pass if the first and the last do.
    pub passes_as_end: bool,
    /// Whether it passes the others.
    pub passes: bool,
}

/// A list of pointers to elements that no earlier step writes.
pub trait Places: Copy {
    /// The elements, in registers.
    type Loads: Copy;
    /// Whether there are any.
    const ANY: bool;

    /// # Safety
    ///
    /// The device holds each.
    unsafe fn load(self, way: Way) -> Self::Loads;

    /// Asks the cache for them.
    fn prefetch(self);

    /// What stands in for the loads of no step.
    fn zeros() -> Self::Loads;
}

impl Places for () {
    type Loads = ();
    const ANY: bool = false;

    #[inline(always)]
    unsafe fn load(self, _: Way) {}

    #[inline(always)]
    fn prefetch(self) {}

    #[inline(always)]
    fn zeros() {}
}

impl<T: Copy, Rest: Places> Places for Pair<*mut T, Rest> {
    type Loads = Pair<MaybeUninit<T>, Rest::Loads>;
    const ANY: bool = true;

    #[inline(always)]
    unsafe fn load(self, way: Way) -> Self::Loads {
        // SAFETY: the device holds the element of each place in the list.
        unsafe { Pair(access::load(self.0.cast(), way), self.1.load(way)) }
    }

    #[inline(always)]
    fn prefetch(self) {
        access::prefetch(self.0);
        self.1.prefetch();
    }

    #[inline(always)]
    fn zeros() -> Self::Loads {
        Pair(MaybeUninit::zeroed(), Rest::zeros())
    }
}
