//! The items of one of `ndarray`'s producers as a sequence, in row-major order.
//!
//! This crate does not depend on `ndarray`, since a program may have any of several versions. So the macro writes the closure that gives an item.

use super::{Positions, Sequence};
use crate::entry::hooks::is_compiled;
use std::fmt::Debug;
use std::ops::IndexMut;

/// The lengths of a producer's axes, or an index.
pub trait Shape: Clone + Debug + IndexMut<usize, Output = usize> {}

impl<D: Clone + Debug + IndexMut<usize, Output = usize>> Shape for D {}

/// Runs the code for each axis, from the last. The compiler would unroll a loop too late to keep a shape out of memory.
macro_rules! each_axis {
    (@[$($number:literal)*] $axes:expr, |$axis:ident| $code:block) => {
        $(if $number < $axes {
            let $axis: usize = $number;
            $code
        })*
    };
    ($axes:expr, |$axis:ident| $code:block) => {
        for $axis in (6..$axes).rev() $code
        each_axis!(@[5 4 3 2 1 0] $axes, |$axis| $code)
    };
}

/// A producer.
pub struct Grid<D, F> {
    shape: D,
    axes: usize,
    item: F,
}

/// `item` is called at most once for each index in the shape, and for no other.
#[inline]
pub fn grid<D: Shape, T, F: Fn(D) -> T>(shape: D, axes: usize, item: F) -> Sequence<Grid<D, F>> {
    Sequence::new(Grid { shape, axes, item })
}

/// How many windows of this size an array of this shape has along each axis.
#[inline]
#[track_caller]
pub fn windows_shape<D: Shape>(mut shape: D, axes: usize, size: &D) -> D {
    each_axis!(axes, |axis| {
        assert!(size[axis] != 0, "a window's size must not be 0");
        shape[axis] = shape[axis].saturating_sub(size[axis].wrapping_sub(1));
    });
    shape
}

impl<D: Shape, T, F: Fn(D) -> T> Positions for Grid<D, F> {
    type Item = T;

    #[inline]
    fn count(&self) -> usize {
        let mut count = 1_usize;
        each_axis!(self.axes, |axis| {
            count = count.wrapping_mul(self.shape[axis])
        });
        count
    }

    #[inline]
    unsafe fn at(&self, mut position: usize) -> T {
        let mut index = self.shape.clone();
        each_axis!(self.axes, |axis| {
            index[axis] = position;
            if axis != 0 {
                // SAFETY: it has an item, so no axis is empty.
                (position, index[axis]) = unsafe { super::divide(position, self.shape[axis]) };
            }
        });
        let _ = position;
        (self.item)(index)
    }
}

impl<D: Shape, T, F: Fn(D) -> T> Sequence<Grid<D, F>> {
    /// Each item after what `pattern` makes of its index.
    #[inline]
    pub fn __hetacc_indexed<P>(
        self,
        pattern: impl Fn(D) -> P,
    ) -> Sequence<Grid<D, impl Fn(D) -> (P, T)>> {
        let Grid { shape, axes, item } = self.positions;
        grid(shape, axes, move |index| {
            (pattern(index.clone()), item(index))
        })
    }
}

/// The producers of a `Zip`, which all have one shape.
pub trait Zipped: Positions {
    /// That shape's type.
    type Shape: Shape;

    /// That shape.
    fn shape(&self) -> &Self::Shape;
}

impl<D: Shape, T, F: Fn(D) -> T> Zipped for Grid<D, F> {
    type Shape = D;

    #[inline]
    fn shape(&self) -> &D {
        &self.shape
    }
}

impl<P: Zipped, Q: Positions> Zipped for (P, Q) {
    type Shape = P::Shape;

    #[inline]
    fn shape(&self) -> &P::Shape {
        self.0.shape()
    }
}

impl<P: Zipped> Sequence<P> {
    /// As `Zip::and`.
    #[inline]
    #[track_caller]
    pub fn __hetacc_and<T, F: Fn(P::Shape) -> T>(
        self,
        other: Sequence<Grid<P::Shape, F>>,
    ) -> Sequence<(P, Grid<P::Shape, F>)> {
        let [expected, got] = [self.positions.shape(), &other.positions.shape];
        each_axis!(other.positions.axes, |axis| {
            if expected[axis] != got[axis] {
                assert!(!is_compiled());
                panic!("Zip: Producer dimension mismatch, expected: {expected:?}, got: {got:?}");
            }
        });
        self.zip(other)
    }
}
