//! Factorisations in place.

use super::prelude::*;

/// A random matrix whose diagonal dominates. Its lower triangle is that of a positive definite one.
pub(super) fn dominant(n: usize) -> Array<f64> {
    array(n * n, |at| {
        uniform::<f64>(1, at) + if at / n == at % n { n as f64 } else { 0.0 }
    })
}

/// `A = L Lᵀ`, in the lower triangle.
#[offload]
fn cholesky(a: &mut Array<f64>, n: usize) {
    for k in 0..n {
        a[k * n + k] = a[k * n + k].sqrt();
        for i in k + 1..n {
            a[i * n + k] /= a[k * n + k];
        }
        for i in k + 1..n {
            for j in k + 1..=i {
                a[i * n + j] -= a[i * n + k] * a[j * n + k];
            }
        }
    }
}

fn cholesky_by_hand(a: &mut [f64], n: usize) {
    for k in 0..n {
        let pivot = a[k * n + k].sqrt();
        a[k * n + k] = pivot;
        let column: Vec<f64> = (k + 1..n).map(|i| a[i * n + k] / pivot).collect();
        a[(k + 1) * n..]
            .par_chunks_mut(n)
            .enumerate()
            .for_each(|(below, row)| {
                row[k] = column[below];
                axpy(-column[below], &column[..=below], &mut row[k + 1..]);
            });
    }
}

pub(super) fn run_cholesky(rig: &Rig) -> Outcome {
    let n = rig.size(4000, 1000, 21);
    let mut contest = Contest::new(rig, dominant(n), TOLERANCE);
    contest.cuda(&[], &[n]);
    contest.rayon(|a| cholesky_by_hand(a, n));
    contest.spelling("index", |a| cholesky(a, n));
    contest.run()
}

/// `A = L U` by Gaussian elimination, with no pivoting.
#[offload]
fn lu(a: &mut Array<f64>, n: usize) {
    for k in 0..n {
        for i in k + 1..n {
            a[i * n + k] /= a[k * n + k];
            for j in k + 1..n {
                a[i * n + j] -= a[i * n + k] * a[k * n + j];
            }
        }
    }
}

pub(super) fn lu_by_hand(a: &mut [f64], n: usize) {
    for k in 0..n {
        let (top, below) = a[k * n..].split_at_mut(n);
        below.par_chunks_mut(n).for_each(|row| {
            row[k] /= top[k];
            axpy(-row[k], &top[k + 1..], &mut row[k + 1..]);
        });
    }
}

pub(super) fn run_lu(rig: &Rig) -> Outcome {
    let n = rig.size(4000, 1000, 21);
    let mut contest = Contest::new(rig, dominant(n), TOLERANCE);
    contest.cuda(&[], &[n]);
    contest.rayon(|a| lu_by_hand(a, n));
    contest.spelling("index", |a| lu(a, n));
    contest.run()
}

/// `A = Q R` by the modified Gram-Schmidt process. `Q` takes the place of `A`, which has `m` rows.
#[offload(reduction(+: square))]
fn gramschmidt(mut a: ViewMut<f64>, mut r: ViewMut<f64>, m: usize, n: usize) {
    for k in 0..n {
        let mut square = 0.0_f64;
        for i in 0..m {
            square += a[i * n + k] * a[i * n + k];
        }
        r[k * n + k] = square.sqrt();
        for i in 0..m {
            a[i * n + k] /= r[k * n + k];
        }
        for j in k + 1..n {
            r[k * n + j] = 0.0;
            for i in 0..m {
                r[k * n + j] += a[i * n + k] * a[i * n + j];
            }
            for i in 0..m {
                a[i * n + j] -= a[i * n + k] * r[k * n + j];
            }
        }
    }
}

fn gramschmidt_by_hand(out: &mut [f64], m: usize, n: usize) {
    let (a, r) = out.split_at_mut(m * n);
    for k in 0..n {
        let mut q: Vec<f64> = a[k..].iter().step_by(n).copied().collect();
        r[k * n + k] = dot(&q, &q).sqrt();
        scale(1.0 / r[k * n + k], &mut q);
        let zeros = || vec![0.0; n - k - 1];
        let parts = a
            .par_chunks(n)
            .zip(&q)
            .with_min_len(32)
            .fold(zeros, |mut sums, (row, &q)| {
                axpy(q, &row[k + 1..], &mut sums);
                sums
            });
        let along = parts.reduce(zeros, |mut sums, more| {
            axpy(1.0, &more, &mut sums);
            sums
        });
        r[k * n + k + 1..(k + 1) * n].copy_from_slice(&along);
        a.par_chunks_mut(n)
            .zip(&q)
            .with_min_len(32)
            .for_each(|(row, &q)| {
                row[k] = q;
                axpy(-q, &along, &mut row[k + 1..]);
            });
    }
}

pub(super) fn run_gramschmidt(rig: &Rig) -> Outcome {
    let [m, n] = rig.size([2600, 2000], [800, 600], [26, 20]);
    let mut contest = Contest::new(rig, random(m * n + n * n, 1), TOLERANCE);
    contest.cuda(&[], &[m, n]);
    contest.rayon(|out| gramschmidt_by_hand(out, m, n));
    contest.spelling("index", |out| {
        let (a, r) = out.view_mut(..).split_at_mut(m * n);
        gramschmidt(a, r, m, n);
    });
    contest.run()
}
