//! Inverse iteration with conjugate gradients. Only the results of `dot` come back to the host.

use super::matrix::Matrix;
use hetacc::offload;

const STEPS: usize = 25;

/// Estimates the eigenvalue of `a` that is nearest to zero.
#[offload]
pub(crate) fn eigenvalue(a: &Matrix, rounds: usize) -> f64 {
    let mut x = vec![1.0; a.starts.len() - 1];
    let mut estimate = f64::NAN;
    for _ in 0..rounds {
        let z = solve(a, &x);
        estimate = 1.0 / dot(&x, &z);
        scale(1.0 / dot(&z, &z).sqrt(), &z, &mut x);
    }
    estimate
}

/// Comes near to the solution of `a z = x`.
#[offload]
fn solve(a: &Matrix, x: &[f64]) -> Vec<f64> {
    let (mut z, mut q) = (vec![0.0; x.len()], vec![0.0; x.len()]);
    let (mut r, mut p) = (x.to_vec(), x.to_vec());
    let mut rho = dot(&r, &r);
    for _ in 0..STEPS {
        multiply(a, &p, &mut q);
        let alpha = rho / dot(&p, &q);
        axpy(alpha, &p, &mut z);
        axpy(-alpha, &q, &mut r);
        let previous = std::mem::replace(&mut rho, dot(&r, &r));
        xpay(&r, rho / previous, &mut p);
    }
    z
}

#[offload]
fn multiply(a: &Matrix, x: &[f64], y: &mut [f64]) {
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
fn dot(x: &[f64], y: &[f64]) -> f64 {
    let mut sum = 0.0;
    for (x, y) in x.iter().zip(y) {
        sum += x * y;
    }
    sum
}

#[offload]
fn axpy(a: f64, x: &[f64], y: &mut [f64]) {
    for i in 0..y.len() {
        y[i] += a * x[i];
    }
}

#[offload]
fn xpay(x: &[f64], a: f64, y: &mut [f64]) {
    for i in 0..y.len() {
        y[i] = x[i] + a * y[i];
    }
}

#[offload]
fn scale(a: f64, x: &[f64], y: &mut [f64]) {
    for i in 0..y.len() {
        y[i] = a * x[i];
    }
}
