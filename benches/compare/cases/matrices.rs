//! Products of matrices: nests with a sum inside.

use crate::by_hand;
use crate::contest::Start;
use crate::cuda::Arguments;
use crate::data::vector;
use crate::loops::{self, Real};
use crate::results::Comparison;
use crate::rig::Rig;

fn dot<A: Real, B: Real>(a: &[A], b: &[B]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| a.into() * b.into()).sum()
}

pub(super) fn matvec<T: Real>(rig: &Rig) -> Comparison {
    let [rows, columns] = rig.large();
    let (matrix, x) = (
        rig.quarters::<T>(rows * columns, 1),
        rig.quarters::<T>(columns, 2),
    );
    let (m, v, mut y) = (matrix.host(), x.host(), rig.output(rows));
    let exact = vector(rows, |row| dot(&m[row * columns..], v));
    rig.contest(y.view_mut(), Start::Filled(T::nan()), |y, row| {
        y[row].into() == exact[row]
    })
    .moving::<T>(1, &[rows, columns])
    .cuda(Arguments::of::<T>(&[&matrix, &x]))
    .host("rayon", |y| by_hand::matvec(m, v, y))
    .run(|y| loops::matvec(matrix.view(), x.view(), y))
}
