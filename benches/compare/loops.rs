//! The marked loops, written the obvious way. Views let one function serve every variant.

use hetacc::{View, ViewMut, offload};
use num_traits::{AsPrimitive, Float};
use std::fmt::Debug;
use std::ops::AddAssign;

/// `f32` or `f64`.
pub(crate) trait Real:
    Float + AddAssign + AsPrimitive<usize> + Into<f64> + Debug + Default + Send + Sync
{
    fn of(value: f64) -> Self;
}

impl Real for f32 {
    fn of(value: f64) -> f32 {
        value as f32
    }
}

impl Real for f64 {
    fn of(value: f64) -> f64 {
        value
    }
}

#[offload(instances(T = f32, T = f64))]
pub(crate) fn add<T: Real>(a: View<T>, b: View<T>, mut c: ViewMut<T>) {
    for i in 0..c.len() {
        c[i] = a[i] + b[i];
    }
}

#[offload(instances(T = f32, T = f64))]
pub(crate) fn blend<T: Real>(a: View<T>, b: View<T>, mut c: ViewMut<T>) {
    for i in 0..c.len() {
        c[i] = a[i] * b[i] + (a[i] * a[i] + b[i] * b[i]).sqrt();
    }
}

#[offload(instances(T = f32, T = f64))]
pub(crate) fn stencil2d<T: Real>(from: View<T>, mut to: ViewMut<T>, [rows, columns]: [usize; 2]) {
    for r in 1..rows - 1 {
        for c in 1..columns - 1 {
            let at = r * columns + c;
            let sum = from[at - columns] + from[at + columns] + from[at - 1] + from[at + 1];
            to[at] = T::of(0.25) * sum;
        }
    }
}

#[offload(instances(T = f32, T = f64), reduction(+: total))]
pub(crate) fn sum<T: Real>(a: View<T>) -> T {
    let mut total = T::zero();
    for i in 0..a.len() {
        total += a[i];
    }
    total
}

#[offload(instances(T = f32, T = f64))]
pub(crate) fn matvec<T: Real>(matrix: View<T>, x: View<T>, mut y: ViewMut<T>) {
    let columns = x.len();
    #[offload]
    for row in 0..y.len() {
        let mut sum = T::zero();
        #[offload(reduction(+: sum))]
        for column in 0..columns {
            sum += matrix[row * columns + column] * x[column];
        }
        y[row] = sum;
    }
}

#[offload(instances(T = f32, T = f64))]
pub(crate) fn transform<T: Real>(mut data: ViewMut<T>, scale: T) {
    for value in data.iter_mut() {
        for _ in 0..100 {
            *value = value.sin() * scale + value.cos();
        }
    }
}
