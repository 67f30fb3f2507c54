//! Iterators whose items are reached by position: random access.
//!
//! `std`'s `skip`, `step_by` and some others treat their first item differently from the rest, which hides from the
//! compiler that their steps are even. In a header that has one, the macro passes each source
//! through a [`Probe`], which goes by its type. The adapters after a source of `std`'s are then the ones here.
//!
//! Invariant: they give the items that `std`'s adapters would. A loop that runs serially has its header as it is
//! written, unless that is a `product` or a `Zip`.

mod grid;
mod product;
mod sources;

pub use grid::{Grid, grid, windows_shape};
pub use product::{__hetacc_flat, __hetacc_product};
pub use sources::{AnyIterator, AnyOperand, IsSequence, Probe, StandardSource};

use std::ops::Range;

/// A sequence that gives any of its items at once.
pub trait Positions {
    /// What it gives.
    type Item;

    /// The number of its items.
    fn count(&self) -> usize;

    /// # Safety
    ///
    /// It has that position, and is asked for it only once.
    unsafe fn at(&self, position: usize) -> Self::Item;
}

/// The row and the column of a position. The column is no `%`, so that LLVM sees the position again in `row * width + column`.
///
/// # Safety
///
/// The width is not 0.
#[inline]
unsafe fn divide(position: usize, width: usize) -> (usize, usize) {
    // SAFETY: by the contract.
    let row = position / unsafe { std::num::NonZero::new_unchecked(width) };
    (row, position.wrapping_sub(row.wrapping_mul(width)))
}

/// Iterates a sequence, and has the adapters that keep it one.
pub struct Sequence<P> {
    positions: P,
    left: Range<usize>,
}

impl<P: Positions> Sequence<P> {
    #[inline]
    fn new(positions: P) -> Self {
        Sequence {
            left: 0..positions.count(),
            positions,
        }
    }

    #[inline]
    fn select(self, first: usize, step: usize, count: usize) -> Sequence<Selected<P>> {
        Sequence::new(Selected {
            positions: self.positions,
            first,
            step,
            count,
        })
    }

    /// As [`Iterator::skip`].
    #[inline]
    pub fn skip(self, skipped: usize) -> Sequence<Selected<P>> {
        let count = self.left.end.saturating_sub(skipped);
        self.select(skipped, 1, count)
    }

    /// As [`Iterator::take`].
    #[inline]
    pub fn take(self, most: usize) -> Sequence<Selected<P>> {
        let count = self.left.end.min(most);
        self.select(0, 1, count)
    }

    /// As [`Iterator::step_by`].
    #[inline]
    #[track_caller]
    pub fn step_by(self, step: usize) -> Sequence<Selected<P>> {
        assert!(step != 0);
        // This form has no comparison, so the footprint can follow it.
        let count = self
            .left
            .end
            .min(self.left.end.saturating_sub(1) / step + 1);
        self.select(0, step, count)
    }

    /// As [`Iterator::rev`].
    #[inline]
    pub fn rev(self) -> Sequence<Selected<P>> {
        let count = self.left.end;
        self.select(count.wrapping_sub(1), usize::MAX, count)
    }

    /// As [`Iterator::enumerate`].
    #[inline]
    pub fn enumerate(self) -> Sequence<(Range<usize>, P)> {
        Sequence::new((self.left, self.positions))
    }

    /// As [`Iterator::copied`].
    #[inline]
    pub fn copied<'a, T: Copy + 'a>(self) -> Sequence<Referents<P, false>>
    where
        P: Positions<Item = &'a T>,
    {
        Sequence::new(Referents(self.positions))
    }

    /// As [`Iterator::cloned`].
    #[inline]
    pub fn cloned<'a, T: Clone + 'a>(self) -> Sequence<Referents<P, true>>
    where
        P: Positions<Item = &'a T>,
    {
        Sequence::new(Referents(self.positions))
    }

    /// As [`Iterator::chain`].
    #[inline]
    pub fn chain<Q: Positions<Item = P::Item>>(
        self,
        other: Sequence<Q>,
    ) -> Sequence<Chained<P, Q>> {
        Sequence::new(Chained(self.positions, other.positions))
    }

    /// As [`Iterator::zip`].
    #[inline]
    pub fn zip<Q: Positions>(self, other: Sequence<Q>) -> Sequence<(P, Q)> {
        Sequence::new((self.positions, other.positions))
    }
}

impl<P: Positions> Iterator for Sequence<P> {
    type Item = P::Item;

    #[inline]
    fn next(&mut self) -> Option<P::Item> {
        // SAFETY: the range gives each position once.
        self.left
            .next()
            .map(|position| unsafe { self.positions.at(position) })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl<P: Positions> DoubleEndedIterator for Sequence<P> {
    #[inline]
    fn next_back(&mut self) -> Option<P::Item> {
        // SAFETY: the range gives each position once.
        self.left
            .next_back()
            .map(|position| unsafe { self.positions.at(position) })
    }
}

impl<P: Positions> ExactSizeIterator for Sequence<P> {}

/// Evenly spaced items of a sequence.
pub struct Selected<P> {
    positions: P,
    first: usize,
    step: usize,
    count: usize,
}

impl<P: Positions> Positions for Selected<P> {
    type Item = P::Item;

    #[inline]
    fn count(&self) -> usize {
        self.count
    }

    #[inline]
    unsafe fn at(&self, position: usize) -> P::Item {
        // SAFETY: each adapter selects distinct positions that are there.
        unsafe {
            self.positions
                .at(self.first.wrapping_add(position.wrapping_mul(self.step)))
        }
    }
}

impl<P: Positions, Q: Positions> Positions for (P, Q) {
    type Item = (P::Item, Q::Item);

    #[inline]
    fn count(&self) -> usize {
        self.0.count().min(self.1.count())
    }

    #[inline]
    unsafe fn at(&self, position: usize) -> Self::Item {
        // SAFETY: both have it.
        unsafe { (self.0.at(position), self.1.at(position)) }
    }
}

/// One sequence after another.
pub struct Chained<P, Q>(P, Q);

impl<P: Positions, Q: Positions<Item = P::Item>> Positions for Chained<P, Q> {
    type Item = P::Item;

    #[inline]
    fn count(&self) -> usize {
        self.0
            .count()
            .checked_add(self.1.count())
            .expect("hetacc cannot count 2^64 items")
    }

    #[inline]
    unsafe fn at(&self, position: usize) -> P::Item {
        // SAFETY: each position is one of the first's or one of the second's.
        unsafe {
            match position < self.0.count() {
                true => self.0.at(position),
                false => self.1.at(position.wrapping_sub(self.0.count())),
            }
        }
    }
}

/// What a sequence of references refers to.
pub struct Referents<P, const CLONES: bool>(P);

impl<'a, T: Clone + 'a, P: Positions<Item = &'a T>, const CLONES: bool> Positions
    for Referents<P, CLONES>
{
    type Item = T;

    #[inline]
    fn count(&self) -> usize {
        self.0.count()
    }

    #[inline]
    unsafe fn at(&self, position: usize) -> T {
        // SAFETY: the position is in range and is taken once, and `copied` takes only a type that is `Copy`.
        unsafe {
            let item = self.0.at(position);
            if CLONES {
                item.clone()
            } else {
                std::ptr::read(item)
            }
        }
    }
}
