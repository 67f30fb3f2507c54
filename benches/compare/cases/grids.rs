//! Nests whose iterations share cache lines.

use crate::by_hand;
use crate::contest::Start;
use crate::cuda::Arguments;
use crate::loops::{self, Real};
use crate::results::Comparison;
use crate::rig::Rig;
use hetacc::{View, ViewMut};

pub(super) fn stencil2d<T: Real>(rig: &Rig) -> Comparison {
    compare::<T, 2>(rig, five_points, loops::stencil2d, by_hand::stencil2d)
}

pub(super) fn stencil3d<T: Real>(rig: &Rig) -> Comparison {
    compare::<T, 3>(rig, seven_points, loops::stencil3d, by_hand::stencil3d)
}

pub(super) fn transpose<T: Real>(rig: &Rig) -> Comparison {
    let cell =
        |from: &[T], at: usize, [rows, columns]: [usize; 2]| from[at % rows * columns + at / rows];
    compare(rig, cell, loops::transpose, by_hand::transpose)
}

/// NaN on the edge, which no iteration writes.
pub(super) fn five_points<T: Real>(from: &[T], at: usize, shape: [usize; 2]) -> T {
    match is_inner(at, shape) {
        true => T::of(0.25) * sum(from, [at - shape[1], at + shape[1], at - 1, at + 1]),
        false => T::nan(),
    }
}

fn seven_points<T: Real>(from: &[T], at: usize, shape: [usize; 3]) -> T {
    let plane = shape[1] * shape[2];
    let row = shape[2];
    let cells = || {
        [
            at - plane,
            at + plane,
            at - row,
            at + row,
            at - 1,
            at + 1,
            at,
        ]
    };
    match is_inner(at, shape) {
        true => T::of(1.0 / 7.0) * sum(from, cells()),
        false => T::nan(),
    }
}

fn is_inner<const N: usize>(at: usize, shape: [usize; N]) -> bool {
    // Dividing 32 bits is several times as fast.
    let step = |rest: u32, &side: &usize| {
        let side = side as u32;
        (1..side - 1)
            .contains(&(rest % side))
            .then_some(rest / side)
    };
    shape.iter().rev().try_fold(at as u32, step).is_some()
}

fn sum<T: Real, const N: usize>(from: &[T], cells: [usize; N]) -> T {
    cells.iter().fold(T::zero(), |sum, &at| sum + from[at])
}

pub(super) fn is_same<T: Real>(a: T, b: T) -> bool {
    a == b || a.is_nan() && b.is_nan()
}

fn compare<T: Real, const N: usize>(
    rig: &Rig,
    cell: impl Fn(&[T], usize, [usize; N]) -> T + Sync,
    marked: fn(View<T>, ViewMut<T>, [usize; N]),
    with_rayon: fn(&[T], &mut [T], [usize; N]),
) -> Comparison {
    let shape: [usize; N] = rig.large();
    let cells = shape.iter().product();
    let from = rig.random(cells, 1);
    let mut to = rig.output(cells);
    let host = from.host();
    let is_right = |to: &[T], at: usize| is_same(to[at], cell(host, at, shape));
    rig.contest(to.view_mut(), Start::Filled(T::nan()), is_right)
        .moving::<T>(2, &shape)
        .cuda(Arguments::of::<T>(&[&from]).sizes(&shape))
        .host("rayon", |to| with_rayon(host, to, shape))
        .run(|to| marked(from.view(), to, shape))
}
