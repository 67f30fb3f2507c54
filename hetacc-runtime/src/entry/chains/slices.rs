//! The methods of slices and `Vec`s that a chain's loop calls, under names that no type which derefs to one can have taken.

use super::Operand;
use crate::entry::hooks::is_compiled;
use std::iter::Zip;
use std::slice;

macro_rules! slice_methods {
    ($($name:ident = $method:ident(&$($mutable:ident)?; $($size:ident)?) -> $Items:ident;)*) => {
        /// A slice's iterators.
        pub trait Slice<T> {
            $(
                /// The slice's own method.
                fn $name(&$($mutable)? self $(, $size: usize)?) -> slice::$Items<'_, T>;
            )*
        }

        impl<T> Slice<T> for [T] {
            $(
                #[inline]
                #[track_caller]
                fn $name(&$($mutable)? self $(, $size: usize)?) -> slice::$Items<'_, T> {
                    self.$method($($size)?)
                }
            )*
        }
    };
}

slice_methods! {
    __hetacc_iter = iter(&;) -> Iter;
    __hetacc_iter_mut = iter_mut(&mut;) -> IterMut;
    __hetacc_chunks = chunks(&; size) -> Chunks;
    __hetacc_chunks_mut = chunks_mut(&mut; size) -> ChunksMut;
    __hetacc_chunks_exact = chunks_exact(&; size) -> ChunksExact;
    __hetacc_chunks_exact_mut = chunks_exact_mut(&mut; size) -> ChunksExactMut;
    __hetacc_windows = windows(&; size) -> Windows;
}

/// The iterations of the methods that change a whole slice.
pub trait WholeSlice<T> {
    /// Each element with the source's. It panics as `copy_from_slice` does.
    fn __hetacc_copy_mut<'s>(
        &'s mut self,
        source: &'s [T],
    ) -> Zip<slice::IterMut<'s, T>, slice::Iter<'s, T>>
    where
        T: Copy;

    /// Each element of the first half with its mirror image.
    fn __hetacc_mirror_mut<'s>(&'s mut self) -> impl Iterator<Item = (&'s mut T, &'s mut T)>
    where
        T: 's;

    /// The whole slice at once, or each element for the compiler.
    fn __hetacc_sort_mut(&mut self) -> slice::ChunksExactMut<'_, T>;
}

impl<T> WholeSlice<T> for [T] {
    #[inline]
    #[track_caller]
    fn __hetacc_copy_mut<'s>(
        &'s mut self,
        source: &'s [T],
    ) -> Zip<slice::IterMut<'s, T>, slice::Iter<'s, T>>
    where
        T: Copy,
    {
        if self.len() != source.len() {
            if !is_compiled() {
                self.copy_from_slice(source);
            }
            unreachable!();
        }
        self.iter_mut().zip(source)
    }

    #[inline]
    fn __hetacc_mirror_mut<'s>(&'s mut self) -> impl Iterator<Item = (&'s mut T, &'s mut T)>
    where
        T: 's,
    {
        let last = self.len().wrapping_sub(1);
        let half = 0..self.len() / 2;
        let first = self.as_mut_ptr();
        // SAFETY: the slice is borrowed mutably, and no two of these places are the same.
        half.map(move |at| unsafe { (&mut *first.add(at), &mut *first.add(last.wrapping_sub(at))) })
    }

    #[inline]
    fn __hetacc_sort_mut(&mut self) -> slice::ChunksExactMut<'_, T> {
        self.chunks_exact_mut(if is_compiled() { 1 } else { self.len().max(1) })
    }
}

/// A `Vec`'s `push`, for all items that its `extend` takes.
pub trait Push<T> {
    /// Appends the item, or a copy of what that refers to.
    fn __hetacc_push(&mut self, item: impl Operand<T>);
}

impl<T> Push<T> for Vec<T> {
    #[inline]
    fn __hetacc_push(&mut self, item: impl Operand<T>) {
        self.push(item.value());
    }
}
