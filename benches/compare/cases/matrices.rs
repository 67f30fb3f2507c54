//! Products of matrices: nests with a sum inside.

use crate::by_hand;
use crate::contest::Start;
use crate::cuda::Arguments;
use crate::data::{bits, uniform, vector};
use crate::loops::{self, Real};
use crate::results::Comparison;
use crate::rig::Rig;
use hetacc::{View, ViewMut, offload};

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

/// A row has 16 to 48 nonzeros, in rising columns within a band, as a mesh's matrix has.
pub(super) fn spmv<T: Real>(rig: &Rig) -> Comparison {
    const STRIDE: usize = 16;
    let rows = rig.large::<1>()[0] / 64;
    let mut ends = vec![0];
    (0..rows).for_each(|row| ends.push(ends[row] + 16 + bits(1, row) % 33));
    let nonzeros = ends[rows] as usize;
    let mut places = vec![0; nonzeros];
    let width = rows + 48 * STRIDE;
    for (row, span) in ends.windows(2).enumerate() {
        for (step, k) in (span[0] as usize..span[1] as usize).enumerate() {
            places[k] = (row + step * STRIDE) as u32 + bits(2, k) % STRIDE as u32;
        }
    }
    let (starts, columns) = (
        rig.data(rows + 1, |i| ends[i]),
        rig.data(nonzeros, |k| places[k]),
    );
    let (values, x) = (rig.quarters::<T>(nonzeros, 3), rig.quarters::<T>(width, 4));

    let with_rayon = |y: &mut [T]| by_hand::spmv(&ends, &places, values.host(), x.host(), y);
    let (mut expected, mut y) = (vec![T::zero(); rows], rig.output(rows));
    with_rayon(&mut expected);
    let result = rig
        .contest(y.view_mut(), Start::Filled(T::nan()), |y, row| {
            y[row] == expected[row]
        })
        .sized::<T>(&[nonzeros])
        .cuda(Arguments::of::<T>(&[&starts, &columns, &values, &x]))
        .host("rayon", with_rayon)
        .run(|y| loops::spmv(starts.view(), columns.view(), values.view(), x.view(), y));
    let bytes = Some((nonzeros + rows) * (size_of::<T>() + 4) + width * size_of::<T>());
    Comparison { bytes, ..result }
}

macro_rules! product {
    ($name:ident $(, $clause:ident)?) => {
        #[offload($($clause)?)]
        fn $name(a: View<f32>, b: View<f32>, mut c: ViewMut<f32>, n: usize) {
            for i in 0..n {
                for j in 0..n {
                    let mut sum = 0.0;
                    for k in 0..n {
                        sum += a[i * n + k] * b[k * n + j];
                    }
                    c[i * n + j] = sum;
                }
            }
        }
    };
}

product!(exact_product);
product!(fast_product, fast_math);

pub(super) fn matmul(rig: &Rig) -> Comparison {
    let n = rig.size(4096, 128);
    let product = match rig.setting.fast_math {
        true => fast_product,
        false => exact_product,
    };
    let (a, b, mut c) = (
        rig.random::<f32>(n * n, 1),
        rig.random::<f32>(n * n, 2),
        rig.output(n * n),
    );
    // Freivalds' check, `C w = A (B w)`, sees every element without computing any. Its tolerance
    // admits the rounding of `f32`, and not that of a tensor core's shorter type.
    let weights = vector(n, |j| 2.0 + uniform::<f64>(3, j));
    let times = |matrix: &[f32], x: &[f64]| vector(n, |row| dot(&matrix[row * n..], x));
    let expected = times(a.host(), &times(b.host(), &weights));
    let is_right = |c: &[f32], at: usize| {
        !at.is_multiple_of(n)
            || (dot(&c[at..], &weights) - expected[at / n]).abs() < 1e-5 * n as f64
    };
    rig.contest(c.view_mut(), Start::Filled(f32::NAN), is_right)
        .sized::<f32>(&[n, n])
        .cuda(Arguments::of::<f32>(&[&a, &b]).sizes(&[n]))
        .run(|c| product(a.view(), b.view(), c, n))
}
