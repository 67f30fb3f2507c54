//! Loops that only stream through memory.

use crate::by_hand;
use crate::contest::Start;
use crate::cuda::Arguments;
use crate::loops::{self, Real};
use crate::results::Comparison;
use crate::rig::Rig;
use hetacc::{View, ViewMut};

pub(super) fn add<T: Real>(rig: &Rig) -> Comparison {
    compare(rig, 3, T::add, loops::add)
}

pub(super) fn blend<T: Real>(rig: &Rig) -> Comparison {
    compare(
        rig,
        3,
        |a: T, b| a * b + (a * a + b * b).sqrt(),
        loops::blend,
    )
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
    .cuda(Arguments::of::<T>(&[&a, &b]))
    .host("rayon", |c| by_hand::zipped(x, y, c, formula))
    .run(|c| marked(a.view(), b.view(), c))
}
