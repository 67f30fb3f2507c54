//! Borrowed parts of arrays, which stay where they are.

use super::subrange::units;
use super::{Array, Pinned};
use crate::coherence::{self, Assignment, Coherence, Fill, HostArray, Subarray};
use crate::support::source::SourceLine;
use std::alloc::Layout;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::ptr::{self, NonNull};
use std::rc::Rc;
use std::sync::Arc;

/// Part of an [`Array`] that stays on the device, or a plain slice. It is to a marked function what
/// `&[T]` is to any other.
///
/// ```
/// use hetacc::{Array, Device, View, offload};
///
/// #[offload(reduction(+: sum))]
/// fn sum(x: View<'_, u32>) -> u32 {
///     let mut sum = 0;
///     for value in x {
///         sum += value;
///     }
///     sum
/// }
///
/// # Device::CPU.run(|| {
/// assert_eq!(sum(Array::from([1, 2, 3]).view(1..)), 5);
/// assert_eq!(sum((&[1, 2, 3]).into()), 6);
/// # });
/// ```
#[must_use]
pub struct View<'a, T> {
    first: NonNull<T>,
    len: usize,
    /// With the first element's place in it.
    coherence: Option<(&'a Arc<Coherence>, usize)>,
    borrow: PhantomData<&'a [T]>,
}

/// A [`View`] that can be written, as `&mut [T]` can.
#[must_use]
pub struct ViewMut<'a, T>(View<'a, T>, PhantomData<&'a mut [T]>);

// SAFETY: it is a shared borrow of an `Array` or a slice.
unsafe impl<T: Sync> Send for View<'_, T> {}
// SAFETY: it gives only shared references, and brings elements to the host under a lock.
unsafe impl<T: Sync> Sync for View<'_, T> {}
// SAFETY: it is an exclusive borrow of some elements.
unsafe impl<T: Send> Send for ViewMut<'_, T> {}
impl<T: RefUnwindSafe> UnwindSafe for View<'_, T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for View<'_, T> {}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T> View<'a, T> {
    /// Some of the elements, which stay where they are.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    #[inline]
    #[track_caller]
    pub fn view(&self, range: impl RangeBounds<usize>) -> View<'a, T> {
        self.narrow(range)
    }

    /// The views before and from `mid`.
    ///
    /// # Panics
    ///
    /// If `mid` is past the end.
    #[track_caller]
    pub fn split_at(self, mid: usize) -> (Self, Self) {
        assert!(mid <= self.len, "mid > len");
        (self.narrow(..mid), self.narrow(mid..))
    }

    #[inline(always)]
    pub(crate) fn first(self) -> *mut T {
        self.first.as_ptr()
    }

    #[inline(always)]
    pub(super) fn count(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn subarray(self) -> Option<Subarray<'a>> {
        self.coherence.map(|(coherence, start)| Subarray {
            coherence,
            elements: start..start + self.len,
        })
    }

    /// Its elements, as a loop would have them.
    #[inline]
    pub(crate) fn host_array(self, is_mutable: bool) -> HostArray<'a> {
        HostArray {
            first: self.first().cast(),
            len: self.len,
            capacity: self.len,
            element: Layout::new::<T>(),
            is_mutable,
            coherence: self
                .coherence
                .map(|(coherence, start)| (Arc::clone(coherence), start)),
            ..HostArray::EMPTY
        }
    }

    /// The offsets that `range` names. It panics as a slice would.
    #[inline]
    #[track_caller]
    pub(super) fn offsets(self, range: impl RangeBounds<usize>) -> Range<usize> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        // Only these forms of a slice's index know their caller.
        let units = units(self.len);
        let named = match range.end_bound() {
            Bound::Included(&last) => &units[start..=last],
            Bound::Excluded(&end) => &units[start..end],
            Bound::Unbounded => &units[start..],
        };
        start..start + named.len()
    }

    #[inline]
    #[track_caller]
    pub(super) fn narrow(self, range: impl RangeBounds<usize>) -> Self {
        let offsets = self.offsets(range);
        View {
            // SAFETY: the offsets are in bounds.
            first: unsafe { self.first.add(offsets.start) },
            len: offsets.len(),
            coherence: (self.coherence)
                .map(|(coherence, start)| (coherence, start + offsets.start)),
            borrow: PhantomData,
        }
    }

    /// Makes the elements at `offsets`, which are in bounds, fit for the host. Only a view that is
    /// borrowed mutably may write.
    #[inline]
    #[track_caller]
    pub(super) fn open(self, offsets: Range<usize>, writes: bool) -> *mut [T] {
        if let Some(subarray) = self.subarray() {
            subarray.open(subarray.at(offsets.clone()), writes, Location::caller());
        }
        ptr::slice_from_raw_parts_mut(self.first().wrapping_add(offsets.start), offsets.len())
    }

    #[inline]
    #[track_caller]
    pub(super) fn into_slice(self) -> &'a [T] {
        self.into_range(..)
    }

    #[inline]
    #[track_caller]
    pub(super) fn into_range(self, range: impl RangeBounds<usize>) -> &'a [T] {
        // SAFETY: the elements are borrowed for that long, so none becomes stale again.
        unsafe { &*self.open(self.offsets(range), false) }
    }

    #[inline]
    #[track_caller]
    pub(super) fn into_element(self, index: usize) -> &'a T {
        let () = units(self.len)[index];
        &self.into_range(index..=index)[0]
    }

    #[inline(always)]
    fn of(elements: NonNull<[T]>) -> Self {
        View {
            first: elements.cast(),
            len: elements.len(),
            coherence: None,
            borrow: PhantomData,
        }
    }
}

impl<'a, T> ViewMut<'a, T> {
    /// The views before and from `mid`.
    ///
    /// # Panics
    ///
    /// If `mid` is past the end.
    #[track_caller]
    pub fn split_at_mut(self, mid: usize) -> (Self, Self) {
        let (before, after) = self.0.split_at(mid);
        (ViewMut(before, PhantomData), ViewMut(after, PhantomData))
    }

    /// The view can be written through.
    #[inline(always)]
    pub(crate) fn into_view(self) -> View<'a, T> {
        self.0
    }

    #[inline]
    #[track_caller]
    pub(super) fn narrow(self, range: impl RangeBounds<usize>) -> Self {
        ViewMut(self.0.narrow(range), PhantomData)
    }

    #[inline]
    #[track_caller]
    pub(super) fn into_slice(self) -> &'a mut [T] {
        self.into_range(..)
    }

    #[inline]
    #[track_caller]
    pub(super) fn into_range(self, range: impl RangeBounds<usize>) -> &'a mut [T] {
        // SAFETY: the elements are borrowed mutably for that long, and are the host's alone.
        unsafe { &mut *self.0.open(self.0.offsets(range), true) }
    }

    #[inline]
    #[track_caller]
    pub(super) fn into_element(self, index: usize) -> &'a mut T {
        let () = units(self.0.len)[index];
        &mut self.into_range(index..=index)[0]
    }
}

impl<T: Copy> ViewMut<'_, T> {
    pub(super) fn fill_at(self, value: T, site: SourceLine) {
        let subarray = self
            .0
            .subarray()
            .filter(|subarray| !subarray.elements.is_empty());
        let write = |offsets: Range<usize>| {
            // SAFETY: the elements are borrowed mutably, and these are the host's.
            offsets.for_each(|offset| unsafe { self.0.first.add(offset).write(value) });
        };
        match subarray {
            Some(subarray) => {
                // SAFETY: this view borrows the subarray mutably, and its elements are `T`s.
                let fill = unsafe { Fill::new(subarray, &value) };
                coherence::fill(fill, site).iter().for_each(write)
            }
            None => write(0..self.0.len),
        }
    }

    #[track_caller]
    pub(super) fn copy_from(self, source: View<'_, T>) {
        let target = self.0;
        let len = self.0.len;
        assert!(
            source.len == len,
            "copy_from_slice: source slice length ({}) does not match destination slice length ({len})",
            source.len,
        );
        let on_host = match (target.subarray(), source.subarray()) {
            (Some(to), Some(from)) => {
                // SAFETY: both views have `len` `T`s, and the target's is the one borrow of its elements.
                let assignment = unsafe { Assignment::new(to, from) };
                coherence::copy(assignment, SourceLine::caller())
            }
            (to, _) => {
                source.open(0..len, false);
                if let Some(to) = to {
                    to.hand_to_host(SourceLine::caller());
                }
                (0..len).into()
            }
        };
        for offsets in on_host.iter() {
            // SAFETY: the source is open there, and the target is the host's and borrowed mutably.
            unsafe {
                let from = source.first.add(offsets.start);
                from.copy_to_nonoverlapping(target.first.add(offsets.start), offsets.len());
            }
        }
    }
}

impl<'a, T> From<&'a Array<T>> for View<'a, T> {
    #[inline(always)]
    fn from(array: &'a Array<T>) -> Self {
        View {
            first: array.first,
            len: array.len,
            coherence: array.coherence.as_ref().map(|coherence| (coherence, 0)),
            borrow: PhantomData,
        }
    }
}

impl<'a, T> From<&'a mut Array<T>> for ViewMut<'a, T> {
    #[inline(always)]
    fn from(array: &'a mut Array<T>) -> Self {
        ViewMut(View::from(&*array), PhantomData)
    }
}

impl<'a, T> From<&'a View<'_, T>> for View<'a, T> {
    #[inline(always)]
    fn from(view: &'a View<'_, T>) -> Self {
        *view
    }
}

impl<'a, T> From<&'a ViewMut<'_, T>> for View<'a, T> {
    #[inline(always)]
    fn from(view: &'a ViewMut<'_, T>) -> Self {
        view.0
    }
}

impl<'a, T> From<&'a mut ViewMut<'_, T>> for ViewMut<'a, T> {
    #[inline(always)]
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        ViewMut(view.0, PhantomData)
    }
}

macro_rules! from_slices {
    ($([$($generics:tt)*] $source:ty,)*) => {$(
        impl<'a, T, $($generics)*> From<&'a $source> for View<'a, T> {
            #[inline(always)]
            fn from(elements: &'a $source) -> Self {
                View::of(NonNull::from_ref(&elements[..]))
            }
        }

        impl<'a, T, $($generics)*> From<&'a mut $source> for ViewMut<'a, T> {
            #[inline(always)]
            fn from(elements: &'a mut $source) -> Self {
                ViewMut(View::of(NonNull::from_mut(&mut elements[..])), PhantomData)
            }
        }
    )*};
}

from_slices! {
    [] [T],
    [const N: usize] [T; N],
    [] Vec<T>,
    [] Box<[T]>,
    [] Pinned<T>,
}

/// What `copy_from_slice` would take by coercion, were it a slice's.
macro_rules! from_pointers {
    ($($source:ty),*) => {$(
        impl<'a, T> From<&'a $source> for View<'a, T> {
            fn from(elements: &'a $source) -> Self {
                View::from(&**elements)
            }
        }
    )*};
}

from_pointers!(
    &[T],
    &mut [T],
    &Vec<T>,
    &mut Vec<T>,
    &Array<T>,
    &mut Array<T>,
    Rc<[T]>,
    Arc<[T]>
);
