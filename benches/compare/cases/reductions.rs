//! Loops whose iterations share a variable. Every side of `sum` and `dot` waits for its total in
//! each call, and has it on the host.

use crate::by_hand;
use crate::contest::Start;
use crate::cuda::Arguments;
use crate::data::Data;
use crate::loops::{self, Real};
use crate::results::Comparison;
use crate::rig::Rig;
use rayon::prelude::*;

pub(super) fn sum<T: Real>(rig: &Rig) -> Comparison {
    let a = rig.quarters::<T>(rig.large::<1>()[0], 1);
    total(rig, 1, [&a, &a], |a, _| a, || loops::sum(a.view()))
}

pub(super) fn dot<T: Real>(rig: &Rig) -> Comparison {
    let [a, b] = [1, 2].map(|seed| rig.quarters::<T>(rig.large::<1>()[0], seed));
    total(rig, 2, [&a, &b], T::mul, || loops::dot(a.view(), b.view()))
}

fn total<T: Real>(
    rig: &Rig,
    arrays: usize,
    [a, b]: [&Data<T>; 2],
    term: impl Fn(T, T) -> T + Sync,
    marked: impl Fn() -> T,
) -> Comparison {
    let x = a.host();
    let y = b.host();
    let exact: f64 = x.par_iter().zip(y).map(|(&x, &y)| term(x, y).into()).sum();
    rig.contest(&mut [T::zero()], Start::Filled(T::nan()), |total, _| {
        total[0].into() == exact
    })
    .moving::<T>(arrays, &[x.len()])
    .cuda(Arguments::of::<T>(&[a, b]).answering_on_host())
    .host("rayon", |total| total[0] = by_hand::sum_of(x, y, &term))
    .run_on_slice(|total| total[0] = marked())
}

pub(super) fn scan<T: Real>(rig: &Rig) -> Comparison {
    let [n] = rig.large();
    let a = rig.quarters::<T>(n, 1);
    let mut sums = rig.output(n);
    let host = a.host();
    let is_right =
        |sums: &[T], i: usize| sums[i] == host[i] + *sums[..i].last().unwrap_or(&T::zero());
    rig.contest(sums.view_mut(), Start::Filled(T::nan()), is_right)
        .moving::<T>(2, &[n])
        .cuda(Arguments::of::<T>(&[&a]))
        .host("rayon", |sums| by_hand::scan(host, sums))
        .run(|sums| loops::scan(a.view(), sums))
}

pub(super) fn histogram<T: Real>(rig: &Rig) -> Comparison {
    let [n] = rig.large();
    let a = rig.random::<T>(n, 1);
    let mut bins = rig.output(256);
    let host = a.host();
    let mut expected = [0; 256];
    by_hand::histogram(host, &mut expected);
    rig.contest(bins.view_mut(), Start::Filled(0), |bins, i| {
        bins[i] == expected[i]
    })
    .moving::<T>(1, &[n])
    .cuda(Arguments::of::<T>(&[&a]))
    .host("rayon", |bins| by_hand::histogram(host, bins))
    .run(|bins| loops::histogram(a.view(), bins))
}
