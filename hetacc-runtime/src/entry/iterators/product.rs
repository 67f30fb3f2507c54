//! What takes the place of `itertools`' `iproduct!`, whose own iterator cannot be taken apart.

use super::Positions;

/// Each item of one iterator with each of another.
#[derive(Clone)]
pub struct Product<A: Iterator, B> {
    outer: A,
    inner: B,
    /// The outer item, and what is left of the inner ones for it.
    row: Option<(A::Item, B)>,
}

/// The last argument is only there to be compiled.
#[inline]
pub fn __hetacc_product<A: IntoIterator, B: IntoIterator>(
    outer: A,
    inner: B,
    (): (),
) -> Product<A::IntoIter, B::IntoIter> {
    Product {
        outer: outer.into_iter(),
        inner: inner.into_iter(),
        row: None,
    }
}

impl<A: Iterator<Item: Clone>, B: Iterator + Clone> Iterator for Product<A, B> {
    type Item = (A::Item, B::Item);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some((outer, rest)) = &mut self.row
            && let Some(inner) = rest.next()
        {
            return Some((outer.clone(), inner));
        }
        let (outer, rest) = self.row.insert((self.outer.next()?, self.inner.clone()));
        Some((outer.clone(), rest.next()?))
    }
}

impl<A: Iterator + Positions<Item: Clone>, B: Positions + Clone> Positions for Product<A, B> {
    type Item = (<A as Positions>::Item, B::Item);

    #[inline]
    fn count(&self) -> usize {
        Positions::count(&self.outer)
            .checked_mul(self.inner.count())
            .expect("hetacc cannot count 2^64 items")
    }

    #[inline]
    unsafe fn at(&self, position: usize) -> Self::Item {
        // SAFETY: it has an item, so neither side is empty, and both have these positions. A sequence that can be
        // cloned, or whose items can, lends nothing mutably, and so may be asked again.
        unsafe {
            let (outer, inner) = super::divide(position, self.inner.count());
            (self.outer.at(outer), self.inner.at(inner))
        }
    }
}

/// A product's pair whose first half is a tuple.
pub trait Nested {
    /// The tuple of all its parts.
    type Flat;

    /// Makes that.
    fn flat(self) -> Self::Flat;
}

macro_rules! nested {
    ($(($($Part:ident $field:tt),*))*) => {$(
        impl<$($Part,)* Last> Nested for (($($Part,)*), Last) {
            type Flat = ($($Part,)* Last);

            #[inline]
            fn flat(self) -> Self::Flat {
                ($(self.0.$field,)* self.1)
            }
        }
    )*};
}

nested!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// A product of more than two.
#[derive(Clone)]
pub struct Flat<P>(P);

/// For a product whose first side is one too.
#[inline]
pub fn __hetacc_flat<P>(product: P) -> Flat<P> {
    Flat(product)
}

impl<P: Iterator<Item: Nested>> Iterator for Flat<P> {
    type Item = <P::Item as Nested>::Flat;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(Nested::flat)
    }
}

impl<P: Positions<Item: Nested>> Positions for Flat<P> {
    type Item = <P::Item as Nested>::Flat;

    #[inline]
    fn count(&self) -> usize {
        self.0.count()
    }

    #[inline]
    unsafe fn at(&self, position: usize) -> Self::Item {
        // SAFETY: it has the same positions.
        unsafe { self.0.at(position) }.flat()
    }
}
