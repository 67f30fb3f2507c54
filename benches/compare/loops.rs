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
pub(crate) fn triad<T: Real>(a: View<T>, b: View<T>, mut c: ViewMut<T>, scale: T) {
    for i in 0..c.len() {
        c[i] = a[i] + scale * b[i];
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

#[offload(instances(T = f32, T = f64))]
pub(crate) fn stencil3d<T: Real>(from: View<T>, mut to: ViewMut<T>, [nz, ny, nx]: [usize; 3]) {
    for z in 1..nz - 1 {
        for y in 1..ny - 1 {
            for x in 1..nx - 1 {
                let at = (z * ny + y) * nx + x;
                let far = from[at - ny * nx] + from[at + ny * nx] + from[at - nx] + from[at + nx];
                to[at] = T::of(1.0 / 7.0) * (far + from[at - 1] + from[at + 1] + from[at]);
            }
        }
    }
}

#[offload(instances(T = f32, T = f64))]
pub(crate) fn transpose<T: Real>(from: View<T>, mut to: ViewMut<T>, [rows, columns]: [usize; 2]) {
    for r in 0..rows {
        for c in 0..columns {
            to[c * rows + r] = from[r * columns + c];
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

#[offload(instances(T = f32, T = f64), reduction(+: total))]
pub(crate) fn dot<T: Real>(a: View<T>, b: View<T>) -> T {
    let mut total = T::zero();
    for i in 0..a.len() {
        total += a[i] * b[i];
    }
    total
}

#[offload(instances(T = f32, T = f64), scan(+: total))]
pub(crate) fn scan<T: Real>(a: View<T>, mut sums: ViewMut<T>) {
    let mut total = T::zero();
    for i in 0..a.len() {
        total += a[i];
        sums[i] = total;
    }
}

#[offload(instances(T = f32, T = f64), atomic(bins))]
pub(crate) fn histogram<T: Real>(a: View<T>, mut bins: ViewMut<u32>) {
    for i in 0..a.len() {
        let bin: usize = ((a[i] + T::one()) * T::of(128.0)).as_();
        bins[bin] += 1;
    }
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
pub(crate) fn spmv<T: Real>(
    starts: View<u32>,
    columns: View<u32>,
    values: View<T>,
    x: View<T>,
    mut y: ViewMut<T>,
) {
    #[offload]
    for row in 0..y.len() {
        let mut sum = T::zero();
        #[offload(reduction(+: sum))]
        for k in starts[row] as usize..starts[row + 1] as usize {
            sum += values[k] * x[columns[k] as usize];
        }
        y[row] = sum;
    }
}

/// The loops whose speed is that of their arithmetic.
macro_rules! arithmetic {
    ($transform:ident, $nbody:ident $(, $clause:ident)?) => {
        #[offload(instances(T = f32, T = f64), $($clause)?)]
        pub(crate) fn $transform<T: Real>(mut data: ViewMut<T>, scale: T) {
            for value in data.iter_mut() {
                for _ in 0..100 {
                    *value = value.sin() * scale + value.cos();
                }
            }
        }

        /// A body is its position and its mass.
        #[offload(instances(T = f32, T = f64), $($clause)?)]
        pub(crate) fn $nbody<T: Real>(bodies: View<[T; 4]>, mut pulls: ViewMut<[T; 3]>, softening: T) {
            for i in 0..bodies.len() {
                let mut sum = [T::zero(); 3];
                for j in 0..bodies.len() {
                    sum = attracted(sum, bodies[i], bodies[j], softening);
                }
                pulls[i] = sum;
            }
        }
    };
}

arithmetic!(transform, nbody);
arithmetic!(transform_fast, nbody_fast, fast_math);

#[inline]
pub(crate) fn attracted<T: Real>(sum: [T; 3], body: [T; 4], other: [T; 4], softening: T) -> [T; 3] {
    let (x, y, z) = (other[0] - body[0], other[1] - body[1], other[2] - body[2]);
    let square = x * x + y * y + z * z + softening;
    let pull = other[3] / (square * square.sqrt());
    [sum[0] + x * pull, sum[1] + y * pull, sum[2] + z * pull]
}
