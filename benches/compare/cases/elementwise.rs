//! Loops that only stream through memory.

use crate::by_hand;
use crate::contest::Start;
use crate::cuda::Arguments;
use crate::loops::{self, Real};
use crate::results::Comparison;
use crate::rig::Rig;
use hetacc::{View, ViewMut, offload};

const SCALE: f64 = 0.4;

pub(super) fn add<T: Real>(rig: &Rig) -> Comparison {
    compare(rig, 3, T::add, loops::add)
}

pub(super) fn triad<T: Real>(rig: &Rig) -> Comparison {
    let scale = T::of(SCALE);
    compare(
        rig,
        3,
        move |a, b| a + scale * b,
        |a, b, c| loops::triad(a, b, c, scale),
    )
}

pub(super) fn blend<T: Real>(rig: &Rig) -> Comparison {
    compare(
        rig,
        3,
        |a: T, b| a * b + (a * a + b * b).sqrt(),
        loops::blend,
    )
}

/// The fastest baseline's rate is the card's ceiling.
pub(super) fn copy(rig: &Rig) -> Comparison {
    compare(rig, 2, |a, _| a, |a, _, c| copy_loop(a, c))
}

#[offload]
fn copy_loop(a: View<f32>, mut c: ViewMut<f32>) {
    for i in 0..c.len() {
        c[i] = a[i];
    }
}

/// As three kernels, these loops move eight arrays' worth. As one, they move three.
pub(super) fn chain(rig: &Rig) -> Comparison {
    let scale = SCALE as f32;
    let formula = |a, b| a + scale * ((a + b) * (a + b));
    compare(rig, 3, formula, |a, b, c| three_loops(a, b, c, scale))
}

#[offload]
fn three_loops(a: View<f32>, b: View<f32>, mut c: ViewMut<f32>, scale: f32) {
    for i in 0..c.len() {
        c[i] = a[i] + b[i];
    }
    for i in 0..c.len() {
        c[i] *= c[i];
    }
    for i in 0..c.len() {
        c[i] = a[i] + scale * c[i];
    }
}

fn compare<T: Real>(
    rig: &Rig,
    arrays: usize,
    formula: impl Fn(T, T) -> T + Sync + Copy,
    marked: impl Fn(View<T>, View<T>, ViewMut<T>),
) -> Comparison {
    let [n] = rig.large();
    let (a, b, mut c) = (rig.random(n, 1), rig.random(n, 2), rig.output(n));
    let (x, y) = (a.host(), b.host());
    rig.contest(c.view_mut(), Start::Filled(T::nan()), |c, i| {
        c[i] == formula(x[i], y[i])
    })
    .moving::<T>(arrays, &[n])
    .cuda(Arguments::of::<T>(&[&a, &b]).number(SCALE))
    .host("rayon", |c| by_hand::zipped(x, y, c, formula))
    .run(|c| marked(a.view(), b.view(), c))
}
