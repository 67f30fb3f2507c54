//! Inverse iteration with conjugate gradients, on a matrix that is on the device before the timing starts.

use hetacc::{Array, offload};

const STEPS: usize = 25;

/// In compressed rows.
pub(crate) struct Matrix {
    pub(crate) starts: Array<u32>,
    pub(crate) columns: Array<u32>,
    pub(crate) values: Array<f64>,
}

/// Estimates the eigenvalue of `a` that is nearest to zero.
pub(crate) fn eigenvalue(a: &Matrix, rounds: usize) -> f64 {
    let mut x = Array::from(vec![1.0; a.starts.len() - 1]);
    // One set of vectors serves every round.
    let mut z = x.clone();
    let mut work = [x.clone(), x.clone(), x.clone()];
    let mut estimate = f64::NAN;
    for _ in 0..rounds {
        solve(a, &x, &mut z, &mut work);
        estimate = 1.0 / dot(&x, &z);
        scale(1.0 / dot(&z, &z).sqrt(), &z, &mut x);
    }
    estimate
}

/// Takes `z` towards the solution of `a z = x`.
fn solve(a: &Matrix, x: &Array<f64>, z: &mut Array<f64>, [r, p, q]: &mut [Array<f64>; 3]) {
    start(x, z, r, p);
    let mut rho = dot(r, r);
    for _ in 0..STEPS {
        multiply(a, p, q);
        let alpha = rho / dot(p, q);
        axpy(alpha, p, z);
        axpy(-alpha, q, r);
        let previous = std::mem::replace(&mut rho, dot(r, r));
        xpay(r, rho / previous, p);
    }
}

#[offload]
fn start(x: &Array<f64>, z: &mut Array<f64>, r: &mut Array<f64>, p: &mut Array<f64>) {
    for i in 0..x.len() {
        z[i] = 0.0;
        r[i] = x[i];
        p[i] = x[i];
    }
}

#[offload]
fn multiply(a: &Matrix, x: &Array<f64>, y: &mut Array<f64>) {
    #[offload]
    for row in 0..y.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for k in a.starts[row] as usize..a.starts[row + 1] as usize {
            sum += a.values[k] * x[a.columns[k] as usize];
        }
        y[row] = sum;
    }
}

#[offload(reduction(+: sum))]
fn dot(x: &Array<f64>, y: &Array<f64>) -> f64 {
    let mut sum = 0.0;
    for (x, y) in x.iter().zip(y) {
        sum += x * y;
    }
    sum
}

#[offload]
fn axpy(a: f64, x: &Array<f64>, y: &mut Array<f64>) {
    for i in 0..y.len() {
        y[i] += a * x[i];
    }
}

#[offload]
fn xpay(x: &Array<f64>, a: f64, y: &mut Array<f64>) {
    for i in 0..y.len() {
        y[i] = x[i] + a * y[i];
    }
}

#[offload]
fn scale(a: f64, x: &Array<f64>, y: &mut Array<f64>) {
    for i in 0..y.len() {
        y[i] = a * x[i];
    }
}
