//! Keeps a function's slices on the device between its loops.
//!
//! A plain slice cannot notice that the host reads it. So the macro gives each a [`ResidencyGuard`], which
//! it tells before every use by the host. Those uses are the function's own code, unchanged, so they borrow
//! and move as they would without the attribute.
//!
//! Invariant: a guard brings its slice back to the host before it is dropped, also in a panic.

use crate::array::subrange::{Subrange, units};
use crate::coherence::{Coherence, HostArray, Subarray};
use std::cell::RefCell;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

/// The device copies of whatever array one place has.
pub struct ResidencyGuard {
    coherence: RefCell<Option<Arc<Coherence>>>,
    /// Whether the array is dropped just after the guard is.
    is_local: bool,
    end: &'static Location<'static>,
}

impl ResidencyGuard {
    /// The caller's line is taken for the end of the scope.
    #[track_caller]
    #[inline]
    pub fn new(is_local: bool) -> ResidencyGuard {
        ResidencyGuard {
            coherence: RefCell::new(None),
            is_local,
            end: Location::caller(),
        }
    }

    /// The state that keeps the array's device copies. It is vacant, or else is bound to these elements.
    pub(crate) fn coherence_for(&self, array: &HostArray<'_>) -> Option<Arc<Coherence>> {
        let mut slot = self.coherence.borrow_mut();
        if slot.is_none() {
            *slot = Coherence::new(array.element, None);
            self.claim(slot.as_ref());
        }
        let coherence = slot.as_ref().filter(|_| array.len != 0)?;
        assert!(
            coherence.is_vacant() || coherence.is_bound_to(array.first, array.len),
            "hetacc: an array has moved unseen since an earlier loop used it"
        );
        Some(Arc::clone(coherence))
    }

    #[inline]
    #[track_caller]
    fn open(&self, used: impl FnOnce(usize) -> Option<Range<usize>>, writes: bool) {
        if let Some(coherence) = self
            .coherence
            .borrow()
            .as_ref()
            .filter(|coherence| !coherence.is_vacant())
            && let Some(used) = used(coherence.len())
        {
            let elements = 0..coherence.len();
            Subarray {
                coherence,
                elements,
            }
            .open(used, writes, Location::caller());
        }
    }

    /// The host's addresses of the elements, while they may be elsewhere.
    pub(crate) fn addresses(&self) -> Option<Range<usize>> {
        self.coherence
            .borrow()
            .as_ref()
            .filter(|coherence| !coherence.is_vacant())
            .map(|coherence| coherence.addresses())
    }

    /// Before the host reads the array.
    #[inline]
    #[track_caller]
    pub fn read(&self) {
        self.open(|len| Some(0..len), false);
    }

    /// Before the host reads the array, or hands it to a variable of which this hears nothing.
    #[track_caller]
    pub fn read_or_move(&self) {
        self.read();
        if let Some(coherence) = self
            .coherence
            .borrow()
            .as_ref()
            .filter(|coherence| !coherence.is_vacant())
        {
            coherence.visit(|locked| locked.wait_for_copies(0..coherence.len(), true));
        }
    }

    /// Before the host uses a scalar that the slice may borrow.
    #[inline]
    #[track_caller]
    pub fn number(&self) {
        let fits = |coherence: &Arc<Coherence>| coherence.bytes() <= size_of::<u128>();
        if self.coherence.borrow().as_ref().is_some_and(fits) {
            self.write();
        }
    }

    /// Before the host changes the array in any way.
    #[inline]
    #[track_caller]
    pub fn write(&self) {
        if let Some(coherence) = &*self.coherence.borrow() {
            coherence.invalidate(Location::caller());
        }
    }

    /// Passes the index of `array[index]` on.
    #[inline]
    #[track_caller]
    pub fn element(&self, index: usize, writes: bool) -> usize {
        self.open(|len| (index < len).then(|| index..index + 1), writes);
        index
    }

    /// Passes the range of `array[range]` on.
    #[inline]
    #[track_caller]
    pub fn range<R: Subrange + Clone>(&self, range: R, writes: bool) -> R {
        let count = |len| units(len).get(range.clone()).map(<[()]>::len);
        let first = range.first();
        self.open(|len| Some(first..first + count(len)?), writes);
        range
    }

    /// Beside a swap of the two places, whose elements stay where they are.
    #[inline]
    pub fn swap(&self, other: &ResidencyGuard) {
        self.coherence.swap(&other.coherence);
        if self.is_local != other.is_local {
            for guard in [self, other] {
                guard.claim(guard.coherence.borrow().as_ref());
            }
        }
    }

    /// Tells a coherence state whether its elements outlast this function.
    fn claim(&self, coherence: Option<&Arc<Coherence>>) {
        if let Some(coherence) = coherence {
            coherence.lock().borrowed_until = (!self.is_local).then(|| self.end.into());
        }
    }

    /// Ends a `create` when it is dropped.
    pub fn scratch(&self) -> Scratch<'_> {
        Scratch(self)
    }
}

impl Drop for ResidencyGuard {
    #[inline]
    fn drop(&mut self) {
        match self.coherence.get_mut() {
            Some(coherence) if self.is_local => coherence.abandon(),
            Some(coherence) => coherence.release(self.end),
            None => {}
        }
    }
}

/// Spares the download of what a region has written.
pub struct Scratch<'h>(&'h ResidencyGuard);

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if let Some(coherence) = self.0.coherence.borrow().as_ref() {
            coherence.visit(|locked| {
                locked.discard();
                Ok(())
            });
        }
    }
}
