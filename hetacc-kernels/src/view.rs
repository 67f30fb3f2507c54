//! An array that many iterations use at once.

use crate::frame::RawArray;
use core::ops::{Bound, Range, RangeBounds};
use core::slice::{self, SliceIndex};

/// A captured array, as one iteration sees it.
pub struct View<T> {
    origin: *mut T,
    len: usize,
}

impl<T> Clone for View<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<T> {}

impl<T> View<T> {
    /// # Safety
    ///
    /// The caller answers for every later use. Each must be an access of the loop's model, for
    /// which the footprint showed that the back end holds the element, that no other iteration
    /// conflicts with it, and, where `checked` is false, that it is in bounds.
    #[inline(always)]
    pub unsafe fn new(array: RawArray) -> Self {
        View {
            origin: array.origin.cast(),
            len: array.len,
        }
    }

    /// The array's length.
    #[inline(always)]
    #[cfg(target_arch = "nvptx64")]
    pub(crate) fn len(self) -> usize {
        self.len
    }

    /// Where an element is.
    #[inline(always)]
    #[track_caller]
    pub fn address(self, index: usize, checked: bool) -> *mut T {
        if checked && index >= self.len {
            out_of_bounds(index, self.len);
        }
        self.origin.wrapping_add(index)
    }

    /// `&array[index]`
    #[inline(always)]
    #[track_caller]
    pub fn at<'a>(self, index: usize, checked: bool) -> &'a T {
        // SAFETY: by the contract of `new`, the element is there and no other iteration writes it.
        unsafe { &*self.address(index, checked) }
    }

    /// `&mut array[index]`
    #[inline(always)]
    #[track_caller]
    pub fn at_mut<'a>(self, index: usize, checked: bool) -> &'a mut T {
        // SAFETY: by the contract of `new`, the element is there and no other iteration uses it.
        // Within an iteration, rustc checked these same borrows in the serial loop.
        unsafe { &mut *self.address(index, checked) }
    }

    /// `&array[..]`
    #[inline(always)]
    pub fn whole<'a>(self) -> &'a [T] {
        self.slice(0..self.len)
    }

    /// `&array[indices]`, which are in bounds.
    #[inline(always)]
    pub fn slice<'a>(self, indices: Range<usize>) -> &'a [T] {
        let (first, len) = self.locate(indices);
        // SAFETY: as for `at`, for each element of the range.
        unsafe { slice::from_raw_parts(first, len) }
    }

    /// `&mut array[indices]`, which are in bounds.
    #[inline(always)]
    pub fn slice_mut<'a>(self, indices: Range<usize>) -> &'a mut [T] {
        let (first, len) = self.locate(indices);
        // SAFETY: as for `at_mut`, for each element of the range.
        unsafe { slice::from_raw_parts_mut(first, len) }
    }

    /// The indices that `array[range]` has.
    #[inline(always)]
    #[track_caller]
    pub fn indices<R: Subrange>(self, range: R) -> Range<usize> {
        let first = range.first();
        // Indexing a real slice gives the checks and the messages of the serial loop.
        first..first.wrapping_add(units(self.len)[range].len())
    }

    #[inline(always)]
    fn locate(self, indices: Range<usize>) -> (*mut T, usize) {
        match indices.len() {
            0 => (core::ptr::dangling_mut(), 0),
            len => (self.origin.wrapping_add(indices.start), len),
        }
    }
}

/// Where an element of the fixed array at `array` is.
#[inline(always)]
#[track_caller]
pub fn element<T, const N: usize>(array: *mut [T; N], index: usize) -> *mut T {
    let origin = array.cast();
    View { origin, len: N }.address(index, true)
}

/// The first `count` of the indices, or all if they are fewer.
#[inline(always)]
pub fn take(indices: Range<usize>, count: usize) -> Range<usize> {
    indices.start..indices.start.wrapping_add(indices.len().min(count))
}

/// A range that slices take as an index.
pub trait Subrange: RangeBounds<usize> + SliceIndex<[()], Output = [()]> {
    /// Its first index.
    #[inline(always)]
    fn first(&self) -> usize {
        match self.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(&before) => before.wrapping_add(1),
            Bound::Unbounded => 0,
        }
    }
}

/// A slice that has a length and nothing else.
#[inline(always)]
pub fn units(len: usize) -> &'static [()] {
    // SAFETY: elements of no size need no memory.
    unsafe { slice::from_raw_parts(&(), len) }
}

impl<R: RangeBounds<usize> + SliceIndex<[()], Output = [()]>> Subrange for R {}

#[cold]
#[inline(never)]
#[track_caller]
#[cfg(not(target_arch = "nvptx64"))]
fn out_of_bounds(index: usize, len: usize) -> ! {
    panic!("index out of bounds: the len is {len} but the index is {index}")
}

#[cfg(target_arch = "nvptx64")]
use crate::gpu::panic::out_of_bounds;
