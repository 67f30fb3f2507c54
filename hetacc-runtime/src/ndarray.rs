//! `ndarray` arrays as slices in row-major order.
//!
//! A view in any other layout is copied. Its elements may lie between another view's, which
//! copying a whole range back would overwrite.
//!
//! Nothing here names a type of `ndarray`'s. Cargo would give a dependency on it the newest version,
//! whose types are not those of a user's older one. So generated code calls the views' methods.

use std::borrow::Cow;

/// The elements of an array that a loop reads.
pub struct RowMajor<'a, T: Copy> {
    elements: Cow<'a, [T]>,
}

impl<'a, T: Copy> RowMajor<'a, T> {
    /// Borrows the elements if they are a `slice`, or else copies those of the `view`.
    pub fn new(slice: Option<&'a [T]>, view: impl IntoIterator<Item = &'a T>) -> Self {
        let copy = || Cow::Owned(view.into_iter().copied().collect());
        RowMajor {
            elements: slice.map_or_else(copy, Cow::Borrowed),
        }
    }

    /// The elements.
    pub fn elements(&self) -> &[T] {
        &self.elements
    }
}

/// Visits a view's elements in row-major order.
type ForEach<View, T> = fn(&mut View, &mut dyn FnMut(&mut T));

/// The elements of an array that a loop writes. A copy is written back when this is dropped.
pub struct RowMajorMut<View, T: Copy> {
    view: View,
    as_slice: fn(&mut View) -> Option<&mut [T]>,
    for_each: ForEach<View, T>,
    copy: Option<Vec<T>>,
}

impl<View, T: Copy> RowMajorMut<View, T> {
    /// Borrows the elements if they are a slice, or else copies them in the order of `for_each`.
    pub fn new(
        mut view: View,
        as_slice: fn(&mut View) -> Option<&mut [T]>,
        for_each: ForEach<View, T>,
    ) -> Self {
        let copy = as_slice(&mut view).is_none().then(|| {
            let mut copy = Vec::new();
            for_each(&mut view, &mut |element| copy.push(*element));
            copy
        });
        RowMajorMut {
            view,
            as_slice,
            for_each,
            copy,
        }
    }

    /// The elements.
    pub fn elements(&mut self) -> &mut [T] {
        match &mut self.copy {
            Some(copy) => copy,
            None => (self.as_slice)(&mut self.view).expect("its layout is the standard one"),
        }
    }
}

impl<View, T: Copy> Drop for RowMajorMut<View, T> {
    fn drop(&mut self) {
        if let Some(copy) = &self.copy {
            let mut values = copy.iter();
            (self.for_each)(&mut self.view, &mut |element| {
                *element = *values.next().expect("the view has kept its length");
            });
        }
    }
}
