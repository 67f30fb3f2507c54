//! Diffusion by the alternating-direction implicit method of Peaceman and Rachford.

use super::prelude::*;

/// The diffusion number of half a step.
const R: f64 = 0.4;

/// Half a step solves a tridiagonal system for each column, or each row. The edges are fixed.
#[offload]
fn adi(u: &mut Array<f64>, n: usize, steps: usize) {
    let mut v = u.clone();
    let mut p = vec![0.0; n * n];
    let mut q = vec![0.0; n * n];
    for _ in 0..steps {
        for i in 1..n - 1 {
            p[i * n] = 0.0;
            q[i * n] = v[i];
            for j in 1..n - 1 {
                let right =
                    R * (u[j * n + i - 1] + u[j * n + i + 1]) + (1.0 - 2.0 * R) * u[j * n + i];
                let pivot = 1.0 + 2.0 * R - R * p[i * n + j - 1];
                p[i * n + j] = R / pivot;
                q[i * n + j] = (right + R * q[i * n + j - 1]) / pivot;
            }
            for j in (1..n - 1).rev() {
                v[j * n + i] = p[i * n + j] * v[(j + 1) * n + i] + q[i * n + j];
            }
        }
        for i in 1..n - 1 {
            p[i * n] = 0.0;
            q[i * n] = u[i * n];
            for j in 1..n - 1 {
                let right =
                    R * (v[(i - 1) * n + j] + v[(i + 1) * n + j]) + (1.0 - 2.0 * R) * v[i * n + j];
                let pivot = 1.0 + 2.0 * R - R * p[i * n + j - 1];
                p[i * n + j] = R / pivot;
                q[i * n + j] = (right + R * q[i * n + j - 1]) / pivot;
            }
            for j in (1..n - 1).rev() {
                u[i * n + j] = p[i * n + j] * u[i * n + j + 1] + q[i * n + j];
            }
        }
    }
}

/// Half a step, which is implicit along the rows of `to`. `from` is stored transposed.
fn half_by_hand(from: &[f64], to: &mut [f64], n: usize) {
    let rows = to[n..n * (n - 1)].par_chunks_mut(n).zip(1..n - 1);
    rows.for_each_init(
        || vec![0.0; n],
        |p, (row, i)| {
            for j in 1..n - 1 {
                let right = R * (from[j * n + i - 1] + from[j * n + i + 1])
                    + (1.0 - 2.0 * R) * from[j * n + i];
                let pivot = 1.0 + 2.0 * R - R * p[j - 1];
                p[j] = R / pivot;
                row[j] = (right + R * row[j - 1]) / pivot;
            }
            for j in (1..n - 1).rev() {
                row[j] += p[j] * row[j + 1];
            }
        },
    );
}

fn adi_by_hand(u: &mut [f64], n: usize, steps: usize) {
    let mut v: Vec<f64> = (0..n * n)
        .into_par_iter()
        .map(|at| u[at % n * n + at / n])
        .collect();
    for _ in 0..steps {
        half_by_hand(u, &mut v, n);
        half_by_hand(&v, u, n);
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [n, steps] = rig.size([2000, 20], [1000, 5], [21, 3]);
    let mut contest = Contest::new(rig, random(n * n, 1), TOLERANCE);
    contest.cuda(&[], &[n, steps]);
    contest.rayon(|u| adi_by_hand(u, n, steps));
    contest.spelling("index", |u| adi(u, n, steps));
    contest.run()
}
