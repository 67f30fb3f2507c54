//! A matrix times a vector: a reduction on an inner loop.

use super::{Case, Run};
use crate::cuda::Cuda;
use crate::measure::{Comparison, GPU_SAMPLES, is_close_sum, offloaded, poisoned, random};
use hetacc::{Device, offload};
use rayon::prelude::*;
use std::ffi::CStr;

const SIDE: usize = 16_384;

#[offload]
fn matvec(matrix: &[f32], x: &[f32], y: &mut [f32]) {
    let columns = x.len();
    #[offload]
    for row in 0..y.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for column in 0..columns {
            sum += matrix[row * columns + column] * x[column];
        }
        y[row] = sum;
    }
}

pub(super) const KERNEL: Case = Case {
    name: "matvec kernel",
    size: "16384 x 16384 f32",
    against: "CUDA, a warp a row",
    target: None,
    run: Run::Gpu(|cuda| on_gpu(cuda, c"matvec_warp_a_row")),
};

pub(super) const KERNEL_AND_CUBLAS: Case = Case {
    against: "cuBLAS",
    run: Run::Cublas(|cuda| on_gpu(cuda, c"matvec_cublas")),
    ..KERNEL
};

fn on_gpu(cuda: &Cuda, baseline: &'static CStr) -> Comparison {
    let (matrix, x) = (random(SIDE * SIDE, 1), random(SIDE, 2));
    let product = |(&m, &x): (&f32, &f32)| f64::from(m) * f64::from(x);
    let dot = |row: &[f32]| row.iter().zip(&x).map(product).sum();
    let exact: Vec<f64> = matrix.par_chunks(SIDE).map(dot).collect();
    let baseline = cuda.baseline(baseline).input(&matrix).input(&x);
    poisoned(SIDE, |row, y| is_close_sum(y, exact[row], SIDE)).compare(
        GPU_SAMPLES,
        |y| offloaded(Device::GPU, || matvec(&matrix, &x, y)).kernel,
        |y| baseline.write(y).kernel,
    )
}
