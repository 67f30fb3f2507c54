//! Gives a loop the elements of an `ndarray` in row-major order, in a copy if they lie otherwise.

use crate::coherence::HostArray;
use smallvec::SmallVec;
use std::mem::MaybeUninit;

/// The length and the stride of each axis.
type Axes = SmallVec<[(usize, isize); 4]>;

/// It writes the elements back when it is dropped, also after a panic.
pub(super) struct RowMajor {
    copy: Vec<MaybeUninit<u128>>,
    original: *mut u8,
    axes: Axes,
    element_bytes: usize,
    is_written: bool,
}

pub(super) fn is_row_major(axes: &Axes) -> bool {
    let step = |inner: usize, &(len, stride): &(usize, isize)| {
        (len == 1 || stride == inner.cast_signed()).then_some(inner * len)
    };
    axes.iter().any(|&(len, _)| len == 0) || axes.iter().rev().try_fold(1, step).is_some()
}

impl RowMajor {
    /// Has the array be the copy.
    ///
    /// # Safety
    ///
    /// The array's first element has these axes, and they are borrowed while this lasts.
    pub(super) unsafe fn replace(array: &mut HostArray<'_>, axes: Axes) -> RowMajor {
        let element_bytes = array.element.size();
        let copy =
            vec![MaybeUninit::uninit(); (array.len * element_bytes).div_ceil(size_of::<u128>())];
        let mut rows = RowMajor {
            copy,
            original: array.first,
            axes,
            element_bytes,
            is_written: array.is_mutable,
        };
        // SAFETY: the axes lead only to borrowed elements, and the copy is new and has room for each.
        rows.each(|element, copy| unsafe { copy.copy_from_nonoverlapping(element, element_bytes) });
        *array = array.detached(rows.copy.as_mut_ptr().cast());
        rows
    }

    /// Visits each element, and its place in the copy.
    fn each(&mut self, visit: impl Fn(*mut u8, *mut u8)) {
        fn walk(axes: &[(usize, isize)], offset: isize, visit: &mut impl FnMut(isize)) {
            match axes {
                [] => visit(offset),
                [(len, stride), inner @ ..] => {
                    (0..len.cast_signed()).for_each(|at| walk(inner, offset + at * stride, visit))
                }
            }
        }
        let mut next = self.copy.as_mut_ptr().cast::<u8>();
        walk(&self.axes, 0, &mut |offset| {
            visit(
                self.original
                    .wrapping_offset(offset * self.element_bytes.cast_signed()),
                next,
            );
            next = next.wrapping_add(self.element_bytes);
        });
    }
}

impl Drop for RowMajor {
    fn drop(&mut self) {
        let bytes = self.element_bytes;
        if self.is_written {
            // SAFETY: the axes lead only to elements that are still borrowed, mutably since they are written.
            self.each(|element, copy| unsafe { element.copy_from_nonoverlapping(copy, bytes) });
        }
    }
}
