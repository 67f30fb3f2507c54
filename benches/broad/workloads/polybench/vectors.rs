//! Products of matrices and vectors. Several results lie side by side in one array.

use super::prelude::*;

/// `A += u₁ v₁ᵀ + u₂ v₂ᵀ`, `x = β Aᵀ y + z` and `w = α A x`.
#[expect(clippy::too_many_arguments, reason = "the definition has them")]
#[offload]
fn gemver(
    mut a: ViewMut<f64>,
    u1: &Array<f64>,
    v1: &Array<f64>,
    u2: &Array<f64>,
    v2: &Array<f64>,
    y: &Array<f64>,
    z: &Array<f64>,
    mut w: ViewMut<f64>,
) {
    let n = w.len();
    let mut x = vec![0.0; n];
    for i in 0..n {
        for j in 0..n {
            a[i * n + j] += u1[i] * v1[j] + u2[i] * v2[j];
        }
    }
    for i in 0..n {
        for j in 0..n {
            x[i] += BETA * a[j * n + i] * y[j];
        }
    }
    for i in 0..n {
        x[i] += z[i];
    }
    for i in 0..n {
        w[i] = 0.0;
        for j in 0..n {
            w[i] += ALPHA * a[i * n + j] * x[j];
        }
    }
}

fn gemver_by_hand([u1, v1, u2, v2, y, z]: [&[f64]; 6], out: &mut [f64], n: usize) {
    let (a, w) = out.split_at_mut(n * n);
    a.par_chunks_mut(n).enumerate().for_each(|(i, row)| {
        for (a, (v1, v2)) in row.iter_mut().zip(v1.iter().zip(v2)) {
            *a += u1[i] * v1 + u2[i] * v2;
        }
    });
    let mut x = z.to_vec();
    axpy(BETA, &combine_rows(a, y, n), &mut x);
    w.par_iter_mut()
        .zip(a.par_chunks(n))
        .for_each(|(w, row)| *w = ALPHA * dot(row, &x));
}

pub(super) fn run_gemver(rig: &Rig) -> Outcome {
    let n = rig.size(4000, 2000, 21);
    let [u1, v1, u2, v2, y, z] = [1, 2, 3, 4, 5, 6].map(|seed| random(n, seed));
    let mut contest = Contest::new(rig, random(n * n + n, 9), TOLERANCE);
    contest.cuda(&[&u1, &v1, &u2, &v2, &y, &z], &[n]);
    contest.rayon(|out| gemver_by_hand([&u1, &v1, &u2, &v2, &y, &z], out, n));
    contest.spelling("index", |out| {
        let (a, w) = out.view_mut(..).split_at_mut(n * n);
        gemver(a, &u1, &v1, &u2, &v2, &y, &z, w);
    });
    contest.run()
}

/// `y = α A x + β B x`.
#[offload]
fn gesummv(a: &Array<f64>, b: &Array<f64>, x: &Array<f64>, y: &mut Array<f64>, n: usize) {
    for i in 0..n {
        let mut of_a = 0.0;
        let mut of_b = 0.0;
        for j in 0..n {
            of_a += a[i * n + j] * x[j];
            of_b += b[i * n + j] * x[j];
        }
        y[i] = ALPHA * of_a + BETA * of_b;
    }
}

fn gesummv_by_hand(a: &[f64], b: &[f64], x: &[f64], y: &mut [f64], n: usize) {
    let rows = a.par_chunks(n).zip(b.par_chunks(n));
    y.par_iter_mut()
        .zip(rows)
        .for_each(|(y, (a, b))| *y = ALPHA * dot(a, x) + BETA * dot(b, x));
}

pub(super) fn run_gesummv(rig: &Rig) -> Outcome {
    let n = rig.size(2800, 2000, 21);
    let a = random(n * n, 1);
    let b = random(n * n, 2);
    let x = random(n, 3);
    let mut contest = Contest::new(rig, unset(n), TOLERANCE);
    contest.cuda(&[&a, &b, &x], &[n]);
    contest.rayon(|y| gesummv_by_hand(&a, &b, &x, y, n));
    contest.spelling("index", |y| gesummv(&a, &b, &x, y, n));
    contest.run()
}

/// `y = Aᵀ (A x)`, in one pass over the rows.
#[offload]
fn atax(a: &Array<f64>, x: &Array<f64>, y: &mut Array<f64>, m: usize, n: usize) {
    let mut t = vec![0.0; m];
    for j in 0..n {
        y[j] = 0.0;
    }
    for i in 0..m {
        for j in 0..n {
            t[i] += a[i * n + j] * x[j];
        }
        for j in 0..n {
            y[j] += a[i * n + j] * t[i];
        }
    }
}

fn atax_by_hand(a: &[f64], x: &[f64], y: &mut [f64], n: usize) {
    let t: Vec<f64> = a.par_chunks(n).map(|row| dot(row, x)).collect();
    y.copy_from_slice(&combine_rows(a, &t, n));
}

pub(super) fn run_atax(rig: &Rig) -> Outcome {
    let [m, n] = rig.size([1800, 2200], [1800, 2200], [18, 22]);
    let a = random(m * n, 1);
    let x = random(n, 2);
    let mut contest = Contest::new(rig, unset(n), TOLERANCE);
    contest.cuda(&[&a, &x], &[m, n]);
    contest.rayon(|y| atax_by_hand(&a, &x, y, n));
    contest.spelling("index", |y| atax(&a, &x, y, m, n));
    contest.run()
}

/// `q = A p` and `s = Aᵀ r`, in one pass over the rows.
#[offload]
fn bicg(a: &Array<f64>, p: &Array<f64>, r: &Array<f64>, mut q: ViewMut<f64>, mut s: ViewMut<f64>) {
    let n = s.len();
    for j in 0..n {
        s[j] = 0.0;
    }
    for i in 0..q.len() {
        q[i] = 0.0;
        for j in 0..n {
            q[i] += a[i * n + j] * p[j];
            s[j] += a[i * n + j] * r[i];
        }
    }
}

fn bicg_by_hand(a: &[f64], p: &[f64], r: &[f64], out: &mut [f64]) {
    let (q, s) = out.split_at_mut(r.len());
    q.par_iter_mut()
        .zip(a.par_chunks(p.len()))
        .for_each(|(q, row)| *q = dot(row, p));
    s.copy_from_slice(&combine_rows(a, r, p.len()));
}

pub(super) fn run_bicg(rig: &Rig) -> Outcome {
    let [m, n] = rig.size([2200, 1800], [2200, 1800], [22, 18]);
    let a = random(m * n, 1);
    let p = random(n, 2);
    let r = random(m, 3);
    let mut contest = Contest::new(rig, unset(m + n), TOLERANCE);
    contest.cuda(&[&a, &p, &r], &[m, n]);
    contest.rayon(|out| bicg_by_hand(&a, &p, &r, out));
    contest.spelling("index", |out| {
        let (q, s) = out.view_mut(..).split_at_mut(m);
        bicg(&a, &p, &r, q, s);
    });
    contest.run()
}

/// `x₁ += A y₁` and `x₂ += Aᵀ y₂`.
#[offload]
fn mvt(
    a: &Array<f64>,
    y1: &Array<f64>,
    y2: &Array<f64>,
    mut x1: ViewMut<f64>,
    mut x2: ViewMut<f64>,
) {
    let n = x1.len();
    for i in 0..n {
        for j in 0..n {
            x1[i] += a[i * n + j] * y1[j];
        }
    }
    for i in 0..n {
        for j in 0..n {
            x2[i] += a[j * n + i] * y2[j];
        }
    }
}

fn mvt_by_hand(a: &[f64], y1: &[f64], y2: &[f64], out: &mut [f64], n: usize) {
    let (x1, x2) = out.split_at_mut(n);
    x1.par_iter_mut()
        .zip(a.par_chunks(n))
        .for_each(|(x, row)| *x += dot(row, y1));
    axpy(1.0, &combine_rows(a, y2, n), x2);
}

pub(super) fn run_mvt(rig: &Rig) -> Outcome {
    let n = rig.size(4000, 2000, 21);
    let a = random(n * n, 1);
    let y1 = random(n, 2);
    let y2 = random(n, 3);
    let mut contest = Contest::new(rig, random(2 * n, 9), TOLERANCE);
    contest.cuda(&[&a, &y1, &y2], &[n]);
    contest.rayon(|out| mvt_by_hand(&a, &y1, &y2, out, n));
    contest.spelling("index", |out| {
        let (x1, x2) = out.view_mut(..).split_at_mut(n);
        mvt(&a, &y1, &y2, x1, x2);
    });
    contest.run()
}
