//! A host array that a device can copy directly.

use crate::backend::pinned::Pages;
use std::alloc::Layout;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::slice::{Iter, IterMut};

/// A fixed-length array in host memory that a GPU copies at the link's full speed, without the
/// host's help. That holds for any slice of it.
///
/// Its pages are locked on its first copy, and cannot be swapped out from then on. Where that
/// fails, it is copied as a `Vec` is.
///
/// ```
/// let mut samples = hetacc::Pinned::filled(0.0_f32, 1024);
/// samples[3] = 1.0;
/// assert_eq!(samples.iter().sum::<f32>(), 1.0);
/// ```
pub struct Pinned<T> {
    elements: NonNull<[T]>,
    /// Only a stand-in has none.
    pages: Option<Pages>,
}

// SAFETY: it owns its elements, as a `Box` does.
unsafe impl<T: Send> Send for Pinned<T> {}
// SAFETY: a shared reference gives only shared references to the elements.
unsafe impl<T: Sync> Sync for Pinned<T> {}
impl<T: UnwindSafe> UnwindSafe for Pinned<T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for Pinned<T> {}

impl<T: Copy> Pinned<T> {
    /// `len` copies of `value`.
    pub fn filled(value: T, len: usize) -> Pinned<T> {
        Pinned::from_fn(len, |_| value)
    }

    fn from_fn(len: usize, element: impl Fn(usize) -> T) -> Pinned<T> {
        let pages = Pages::new(Layout::array::<T>(len).expect("capacity overflow"));
        let first = pages.first().cast::<T>();
        // SAFETY: the pages have room for that many, and are aligned for them.
        (0..len).for_each(|index| unsafe { first.add(index).write(element(index)) });
        Pinned {
            elements: NonNull::slice_from_raw_parts(first, len),
            pages: Some(pages),
        }
    }

    pub(super) fn into_parts(self) -> (NonNull<T>, usize, Pages) {
        let pages = self.pages.expect("a stand-in is never moved");
        (self.elements.cast(), self.elements.len(), pages)
    }
}

impl<T: Copy> From<&[T]> for Pinned<T> {
    fn from(elements: &[T]) -> Pinned<T> {
        Pinned::from_fn(elements.len(), |index| elements[index])
    }
}

impl<T: Copy> From<Vec<T>> for Pinned<T> {
    fn from(elements: Vec<T>) -> Pinned<T> {
        Pinned::from(&elements[..])
    }
}

impl<T: Copy, const N: usize> From<[T; N]> for Pinned<T> {
    fn from(elements: [T; N]) -> Pinned<T> {
        Pinned::from(&elements[..])
    }
}

impl<T: Copy> Default for Pinned<T> {
    fn default() -> Pinned<T> {
        Pinned::from([])
    }
}

impl<T: Copy> FromIterator<T> for Pinned<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Pinned<T> {
        Pinned::from(Vec::from_iter(items))
    }
}

impl<T: Copy> Clone for Pinned<T> {
    fn clone(&self) -> Pinned<T> {
        Pinned::from(&self[..])
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: it owns the elements, which are initialised.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for Pinned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: it owns the elements, which are initialised, and `self` is borrowed mutably.
        unsafe { self.elements.as_mut() }
    }
}

impl<T> AsRef<[T]> for Pinned<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T> AsMut<[T]> for Pinned<T> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<'s, T> IntoIterator for &'s Pinned<T> {
    type Item = &'s T;
    type IntoIter = Iter<'s, T>;

    fn into_iter(self) -> Iter<'s, T> {
        self.iter()
    }
}

impl<'s, T> IntoIterator for &'s mut Pinned<T> {
    type Item = &'s mut T;
    type IntoIter = IterMut<'s, T>;

    fn into_iter(self) -> IterMut<'s, T> {
        self.iter_mut()
    }
}

impl<T: fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(formatter)
    }
}
