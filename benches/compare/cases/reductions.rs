//! Loops whose iterations share a variable. Every side of `sum` waits for its total in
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

fn total<T: Real>(
    rig: &Rig,
    arrays: usize,
    [a, b]: [&Data<T>; 2],
    term: impl Fn(T, T) -> T + Sync,
    marked: impl Fn() -> T,
) -> Comparison {
    let (x, y) = (a.host(), b.host());
    let exact: f64 = x.par_iter().zip(y).map(|(&x, &y)| term(x, y).into()).sum();
    rig.contest(&mut [T::zero()], Start::Filled(T::nan()), |total, _| {
        total[0].into() == exact
    })
    .moving::<T>(arrays, &[x.len()])
    .cuda(Arguments::of::<T>(&[a, b]).answering_on_host())
    .host("rayon", |total| total[0] = by_hand::sum_of(x, y, &term))
    .run_on_slice(|total| total[0] = marked())
}
