//! Explicit time steps. A step of a Jacobi or heat kernel is two sweeps, there and back.

use super::prelude::*;

/// The mean of three neighbours.
#[offload]
fn jacobi_1d(a: &mut Array<f64>, n: usize, steps: usize) {
    let mut b = a.clone();
    for _ in 0..steps {
        for i in 1..n - 1 {
            b[i] = (a[i - 1] + a[i] + a[i + 1]) / 3.0;
        }
        for i in 1..n - 1 {
            a[i] = (b[i - 1] + b[i] + b[i + 1]) / 3.0;
        }
    }
}

/// Its sweeps are too short for threads.
fn jacobi_1d_by_hand(a: &mut [f64], steps: usize) {
    let sweep = |from: &[f64], to: &mut [f64]| {
        for (to, w) in to[1..].iter_mut().zip(from.windows(3)) {
            *to = (w[0] + w[1] + w[2]) / 3.0;
        }
    };
    let mut b = a.to_vec();
    for _ in 0..steps {
        sweep(a, &mut b);
        sweep(&b, a);
    }
}

pub(super) fn run_jacobi_1d(rig: &Rig) -> Outcome {
    let [n, steps] = rig.size([4000, 1000], [4000, 1000], [40, 3]);
    let mut contest = Contest::new(rig, random(n, 1), TOLERANCE);
    contest.cuda(&[], &[n, steps]);
    contest.rayon(|a| jacobi_1d_by_hand(a, steps));
    contest.spelling("index", |a| jacobi_1d(a, n, steps));
    contest.run()
}

/// The mean of five.
#[offload]
fn jacobi_2d(a: &mut Array<f64>, n: usize, steps: usize) {
    let mut b = a.clone();
    for _ in 0..steps {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let at = i * n + j;
                b[at] = 0.2 * (a[at] + a[at - 1] + a[at + 1] + a[at - n] + a[at + n]);
            }
        }
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let at = i * n + j;
                a[at] = 0.2 * (b[at] + b[at - 1] + b[at + 1] + b[at - n] + b[at + n]);
            }
        }
    }
}

fn jacobi_2d_by_hand(a: &mut [f64], n: usize, steps: usize) {
    let sweep = |from: &[f64], to: &mut [f64]| {
        to[n..n * (n - 1)]
            .par_chunks_mut(n)
            .enumerate()
            .for_each(|(i, to)| {
                let [above, row, below] = [0, 1, 2].map(|down| &from[(i + down) * n..][..n]);
                for j in 1..n - 1 {
                    to[j] = 0.2 * (row[j] + row[j - 1] + row[j + 1] + above[j] + below[j]);
                }
            });
    };
    let mut b = a.to_vec();
    for _ in 0..steps {
        sweep(a, &mut b);
        sweep(&b, a);
    }
}

pub(super) fn run_jacobi_2d(rig: &Rig) -> Outcome {
    let [n, steps] = rig.size([2800, 200], [1300, 20], [21, 3]);
    let mut contest = Contest::new(rig, random(n * n, 1), TOLERANCE);
    contest.cuda(&[], &[n, steps]);
    contest.rayon(|a| jacobi_2d_by_hand(a, n, steps));
    contest.spelling("index", |a| jacobi_2d(a, n, steps));
    contest.run()
}

/// The heat equation in a cube.
#[offload]
fn heat_3d(a: &mut Array<f64>, n: usize, steps: usize) {
    let mut b = a.clone();
    for _ in 0..steps {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                for k in 1..n - 1 {
                    let at = (i * n + j) * n + k;
                    let around = a[at - n * n]
                        + a[at + n * n]
                        + a[at - n]
                        + a[at + n]
                        + a[at - 1]
                        + a[at + 1];
                    b[at] = a[at] + 0.125 * (around - 6.0 * a[at]);
                }
            }
        }
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                for k in 1..n - 1 {
                    let at = (i * n + j) * n + k;
                    let around = b[at - n * n]
                        + b[at + n * n]
                        + b[at - n]
                        + b[at + n]
                        + b[at - 1]
                        + b[at + 1];
                    a[at] = b[at] + 0.125 * (around - 6.0 * b[at]);
                }
            }
        }
    }
}

fn heat_3d_by_hand(a: &mut [f64], n: usize, steps: usize) {
    let sweep = |from: &[f64], to: &mut [f64]| {
        to.par_chunks_mut(n * n)
            .enumerate()
            .take(n - 1)
            .skip(1)
            .for_each(|(i, plane)| {
                for j in 1..n - 1 {
                    let at = (i * n + j) * n;
                    let [back, front, above, below, row] =
                        [at - n * n, at + n * n, at - n, at + n, at].map(|at| &from[at..][..n]);
                    let to = &mut plane[j * n..][..n];
                    for k in 1..n - 1 {
                        let around =
                            back[k] + front[k] + above[k] + below[k] + row[k - 1] + row[k + 1];
                        to[k] = row[k] + 0.125 * (around - 6.0 * row[k]);
                    }
                }
            });
    };
    let mut b = a.to_vec();
    for _ in 0..steps {
        sweep(a, &mut b);
        sweep(&b, a);
    }
}

pub(super) fn run_heat_3d(rig: &Rig) -> Outcome {
    let [n, steps] = rig.size([200, 200], [120, 20], [19, 2]);
    let mut contest = Contest::new(rig, random(n * n * n, 1), TOLERANCE);
    contest.cuda(&[], &[n, steps]);
    contest.rayon(|a| heat_3d_by_hand(a, n, steps));
    contest.spelling("index", |a| heat_3d(a, n, steps));
    contest.run()
}

/// Maxwell's equations on Yee's grid of `m` by `n` cells, driven along its first row.
#[offload]
fn fdtd_2d(
    mut ex: ViewMut<f64>,
    mut ey: ViewMut<f64>,
    mut hz: ViewMut<f64>,
    source: &Array<f64>,
    m: usize,
    n: usize,
) {
    for t in 0..source.len() {
        for j in 0..n {
            ey[j] = source[t];
        }
        for i in 1..m {
            for j in 0..n {
                ey[i * n + j] -= 0.5 * (hz[i * n + j] - hz[(i - 1) * n + j]);
            }
        }
        for i in 0..m {
            for j in 1..n {
                ex[i * n + j] -= 0.5 * (hz[i * n + j] - hz[i * n + j - 1]);
            }
        }
        for i in 0..m - 1 {
            for j in 0..n - 1 {
                let at = i * n + j;
                hz[at] -= 0.7 * (ex[at + 1] - ex[at] + ey[at + n] - ey[at]);
            }
        }
    }
}

fn fdtd_2d_by_hand(out: &mut [f64], source: &[f64], m: usize, n: usize) {
    let (ex, rest) = out.split_at_mut(m * n);
    let (ey, hz) = rest.split_at_mut(m * n);
    for &value in source {
        ex.par_chunks_mut(n)
            .zip(ey.par_chunks_mut(n))
            .enumerate()
            .for_each(|(i, (ex, ey))| {
                let row = &hz[i * n..][..n];
                for j in 1..n {
                    ex[j] -= 0.5 * (row[j] - row[j - 1]);
                }
                if i == 0 {
                    return ey.fill(value);
                }
                for (ey, (here, above)) in ey.iter_mut().zip(row.iter().zip(&hz[(i - 1) * n..])) {
                    *ey -= 0.5 * (here - above);
                }
            });
        hz[..(m - 1) * n]
            .par_chunks_mut(n)
            .enumerate()
            .for_each(|(i, hz)| {
                let [ex, ey, below] =
                    [&ex[i * n..], &ey[i * n..], &ey[(i + 1) * n..]].map(|row| &row[..n]);
                for j in 0..n - 1 {
                    hz[j] -= 0.7 * (ex[j + 1] - ex[j] + below[j] - ey[j]);
                }
            });
    }
}

pub(super) fn run_fdtd_2d(rig: &Rig) -> Outcome {
    let [m, n, steps] = rig.size([2000, 2600, 200], [1000, 1200, 20], [20, 26, 3]);
    let source = random(steps, 1);
    let mut contest = Contest::new(rig, random(3 * m * n, 9), TOLERANCE);
    contest.cuda(&[&source], &[m, n, steps]);
    contest.rayon(|out| fdtd_2d_by_hand(out, &source, m, n));
    contest.spelling("index", |out| {
        let (ex, rest) = out.view_mut(..).split_at_mut(m * n);
        let (ey, hz) = rest.split_at_mut(m * n);
        fdtd_2d(ex, ey, hz, &source, m, n);
    });
    contest.run()
}
