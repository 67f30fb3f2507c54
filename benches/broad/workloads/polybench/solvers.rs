//! Linear systems.

use super::factors::{dominant, lu_by_hand};
use super::prelude::*;

/// Solves `A x = b` by Doolittle's factorisation, which takes the place of `A`.
#[offload]
fn ludcmp(a: &mut Array<f64>, b: &Array<f64>, x: &mut Array<f64>, n: usize) {
    for k in 0..n {
        for j in k..n {
            let mut rest = a[k * n + j];
            for s in 0..k {
                rest -= a[k * n + s] * a[s * n + j];
            }
            a[k * n + j] = rest;
        }
        for i in k + 1..n {
            let mut rest = a[i * n + k];
            for s in 0..k {
                rest -= a[i * n + s] * a[s * n + k];
            }
            a[i * n + k] = rest / a[k * n + k];
        }
    }
    for i in 0..n {
        x[i] = b[i];
    }
    for j in 0..n {
        for i in j + 1..n {
            x[i] -= a[i * n + j] * x[j];
        }
    }
    for j in (0..n).rev() {
        x[j] /= a[j * n + j];
        for i in 0..j {
            x[i] -= a[i * n + j] * x[j];
        }
    }
}

fn ludcmp_by_hand(a: &mut [f64], b: &[f64], x: &mut [f64], n: usize) {
    lu_by_hand(a, n);
    for i in 0..n {
        x[i] = b[i] - dot(&a[i * n..], &x[..i]);
    }
    for i in (0..n).rev() {
        x[i] = (x[i] - dot(&a[i * n + i + 1..], &x[i + 1..])) / a[i * n + i];
    }
}

pub(super) fn run_ludcmp(rig: &Rig) -> Outcome {
    let n = rig.size(4000, 1000, 21);
    let a = dominant(n);
    let b = random(n, 2);
    let mut contest = Contest::new(rig, unset(n), TOLERANCE);
    contest.cuda(&[&a, &b], &[n]);
    contest.rayon(|x| ludcmp_by_hand(&mut a.to_vec(), &b, x, n));
    contest.spelling("index", |x| ludcmp(&mut a.clone(), &b, x, n));
    contest.run()
}

/// Solves `L x = b` by forward substitution.
#[offload]
fn trisolv(l: &Array<f64>, b: &Array<f64>, x: &mut Array<f64>, n: usize) {
    for i in 0..n {
        x[i] = b[i];
    }
    for j in 0..n {
        x[j] /= l[j * n + j];
        for i in j + 1..n {
            x[i] -= l[i * n + j] * x[j];
        }
    }
}

/// Its steps are too short for threads.
fn trisolv_by_hand(l: &[f64], b: &[f64], x: &mut [f64], n: usize) {
    for i in 0..n {
        x[i] = (b[i] - dot(&l[i * n..], &x[..i])) / l[i * n + i];
    }
}

pub(super) fn run_trisolv(rig: &Rig) -> Outcome {
    let n = rig.size(4000, 2000, 21);
    let l = dominant(n);
    let b = random(n, 2);
    let mut contest = Contest::new(rig, unset(n), TOLERANCE);
    contest.cuda(&[&l, &b], &[n]);
    contest.rayon(|x| trisolv_by_hand(&l, &b, x, n));
    contest.spelling("index", |x| trisolv(&l, &b, x, n));
    contest.run()
}

/// Solves the Yule-Walker equations for the autocorrelations `r`, by Durbin's recursion.
#[offload(reduction(+: sum))]
fn durbin(r: &Array<f64>, y: &mut Array<f64>, n: usize) {
    let mut z = vec![0.0; n];
    let mut alpha = -r[0];
    let mut beta = 1.0;
    y[0] = alpha;
    for k in 1..n {
        beta *= 1.0 - alpha * alpha;
        let mut sum = 0.0;
        for i in 0..k {
            sum += r[k - 1 - i] * y[i];
        }
        alpha = -(r[k] + sum) / beta;
        for i in 0..k {
            z[i] = y[i] + alpha * y[k - 1 - i];
        }
        for i in 0..k {
            y[i] = z[i];
        }
        y[k] = alpha;
    }
}

/// Its steps are too short for threads.
fn durbin_by_hand(r: &[f64], y: &mut [f64], n: usize) {
    let mut reversed = Vec::with_capacity(n);
    let mut beta = 1.0;
    for k in 0..n {
        reversed.clear();
        reversed.extend(y[..k].iter().rev());
        let alpha = -(r[k] + dot(r, &reversed)) / beta;
        axpy(alpha, &reversed, y);
        y[k] = alpha;
        beta *= 1.0 - alpha * alpha;
    }
}

pub(super) fn run_durbin(rig: &Rig) -> Outcome {
    let n = rig.size(4000, 4000, 21);
    let r = array(n, |i| uniform::<f64>(1, i) / (2 * n) as f64);
    let mut contest = Contest::new(rig, unset(n), TOLERANCE);
    contest.cuda(&[&r], &[n]);
    contest.rayon(|y| durbin_by_hand(&r, y, n));
    contest.spelling("index", |y| durbin(&r, y, n));
    contest.run()
}
