//! `ndarray` arrays as slices in row-major order.
//!
//! A view in any other layout is copied. Its elements may lie between another view's, which
//! copying a whole range back would overwrite.

use ndarray::{ArrayView, ArrayViewMut, Dimension};
use std::borrow::Cow;

/// The elements of an array that a loop reads.
pub struct RowMajor<'a, T: Copy> {
    elements: Cow<'a, [T]>,
}

impl<'a, T: Copy> RowMajor<'a, T> {
    /// Borrows the elements, or copies them.
    pub fn new<D: Dimension>(view: ArrayView<'a, T, D>) -> Self {
        let copy = || Cow::Owned(view.iter().copied().collect());
        RowMajor {
            elements: view.to_slice().map_or_else(copy, Cow::Borrowed),
        }
    }

    /// The elements.
    pub fn elements(&self) -> &[T] {
        &self.elements
    }
}

/// The elements of an array that a loop writes. A copy is written back when this is dropped.
pub struct RowMajorMut<'a, T: Copy, D: Dimension> {
    view: ArrayViewMut<'a, T, D>,
    copy: Option<Vec<T>>,
}

impl<'a, T: Copy, D: Dimension> RowMajorMut<'a, T, D> {
    /// Borrows the elements, or copies them.
    pub fn new(view: ArrayViewMut<'a, T, D>) -> Self {
        RowMajorMut {
            copy: (!view.is_standard_layout()).then(|| view.iter().copied().collect()),
            view,
        }
    }

    /// The elements.
    pub fn elements(&mut self) -> &mut [T] {
        match &mut self.copy {
            Some(copy) => copy,
            None => self
                .view
                .as_slice_mut()
                .expect("its layout is the standard one"),
        }
    }
}

impl<T: Copy, D: Dimension> Drop for RowMajorMut<'_, T, D> {
    fn drop(&mut self) {
        for (element, value) in self.view.iter_mut().zip(self.copy.iter().flatten()) {
            *element = *value;
        }
    }
}
