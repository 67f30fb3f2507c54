//! The iterators of `std`'s that are sequences, and the choice by type between those and the rest.
//!
//! On a `&Probe`, rustc takes a method of `Probe` before one of `&Probe`, but only where it applies.

use super::{Positions, Sequence};
use crate::entry::hooks::iterator_without_positions;
use std::convert::identity;
use std::marker::PhantomData;
use std::ops::{Range, RangeFrom, RangeInclusive};
use std::slice;

/// An integer whose ranges a `usize` can count.
pub trait Number: Copy {
    /// How far `end` lies above it, or 0.
    fn steps_to(self, end: Self) -> usize;

    /// The number so many steps on, which is in its type's range.
    fn after(self, steps: usize) -> Self;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Number for $number {
            #[inline]
            fn steps_to(self, end: Self) -> usize {
                (end as u64).wrapping_sub(self.min(end) as u64) as usize
            }

            #[inline]
            fn after(self, steps: usize) -> Self {
                self.wrapping_add(steps as Self)
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

impl<T: Number> Positions for Range<T> {
    type Item = T;

    #[inline]
    fn count(&self) -> usize {
        self.start.steps_to(self.end)
    }

    #[inline]
    unsafe fn at(&self, position: usize) -> T {
        self.start.after(position)
    }
}

impl<T: Number + PartialOrd> Positions for RangeInclusive<T> {
    type Item = T;

    #[inline]
    fn count(&self) -> usize {
        let steps = self.start().steps_to(*self.end());
        assert!(
            steps != usize::MAX,
            "hetacc cannot count all 2^64 numbers of a range"
        );
        (steps + 1) * usize::from(!self.is_empty())
    }

    #[inline]
    unsafe fn at(&self, position: usize) -> T {
        self.start().after(position)
    }
}

macro_rules! by_nth {
    ($([$($generics:tt)*] $iterator:ty,)*) => {$(
        impl<$($generics)*> Positions for $iterator where Self: Iterator {
            type Item = <Self as Iterator>::Item;

            #[inline]
            fn count(&self) -> usize {
                self.size_hint().0
            }

            #[inline]
            unsafe fn at(&self, position: usize) -> Self::Item {
                // SAFETY: it owns nothing and has that position, whose item no other copy gives.
                unsafe { std::ptr::read(self).nth(position).unwrap_unchecked() }
            }
        }
    )*};
}

by_nth! {
    [T: Number] RangeFrom<T>,
    [T] slice::Iter<'_, T>,
    [T] slice::IterMut<'_, T>,
    [T] slice::Chunks<'_, T>,
    [T] slice::ChunksMut<'_, T>,
    [T] slice::ChunksExact<'_, T>,
    [T] slice::ChunksExactMut<'_, T>,
    [T] slice::Windows<'_, T>,
}

/// Any other iterator, as the operand of a sequence's `zip`. The compiler refuses its loop.
pub struct Unknown<I>(PhantomData<I>);

impl<I: Iterator> Positions for Unknown<I> {
    type Item = I::Item;

    #[inline]
    fn count(&self) -> usize {
        usize::MAX
    }

    #[inline]
    unsafe fn at(&self, _: usize) -> I::Item {
        iterator_without_positions();
        unreachable!("only compiled code gets here, and this is never compiled")
    }
}

/// Stands for the type of a value.
pub struct Probe<I>(PhantomData<I>);

impl<I> Probe<I> {
    /// That of this one.
    #[inline]
    pub fn of(_: &I) -> Probe<I> {
        Probe(PhantomData)
    }
}

/// For a source that is a sequence.
pub trait StandardSource<I> {
    /// What makes it one.
    fn source(&self) -> fn(I) -> Sequence<I>;
}

impl<I: Positions + Iterator> StandardSource<I> for Probe<I> {
    #[inline]
    fn source(&self) -> fn(I) -> Sequence<I> {
        Sequence::new
    }
}

/// For any other source.
pub trait AnyIterator<I> {
    /// What leaves it as it is.
    #[inline]
    fn source(&self) -> fn(I) -> I {
        identity
    }
}

impl<I> AnyIterator<I> for &Probe<I> {}

/// For the operand of a `zip` that is a sequence already.
pub trait IsSequence<I> {
    /// What leaves it as it is.
    #[inline]
    fn operand(&self) -> fn(I) -> I {
        identity
    }
}

impl<P> IsSequence<Sequence<P>> for Probe<Sequence<P>> {}

/// For any other operand.
pub trait AnyOperand<I: Iterator> {
    /// What makes it a sequence that cannot be compiled.
    #[inline]
    fn operand(&self) -> fn(I) -> Sequence<Unknown<I>> {
        |_| Sequence::new(Unknown(PhantomData))
    }
}

impl<I: Iterator> AnyOperand<I> for &Probe<I> {}
