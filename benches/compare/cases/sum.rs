//! The sum of a vector: a reduction.
//!
//! hetacc's kernel leaves partial sums for the host to add, which its time leaves out. CUB's time
//! includes its second kernel, which adds its own.

use super::{Case, Run};
use crate::cuda::Cuda;
use crate::measure::{Comparison, GPU_SAMPLES, is_close_sum, offloaded, poisoned, random};
use hetacc::{Device, offload};
use rayon::prelude::*;

#[offload(reduction(+: total))]
fn sum(values: &[f32]) -> f32 {
    let mut total = 0.0;
    for value in values {
        total += value;
    }
    total
}

pub(super) const KERNEL: Case = Case {
    name: "sum kernel",
    size: "2^28 f32",
    against: "CUB",
    target: None,
    run: Run::Gpu(|cuda| on_gpu(cuda, 1 << 28)),
};

fn on_gpu(cuda: &Cuda, n: usize) -> Comparison {
    let values = random(n, 1);
    let exact = values.par_iter().copied().map(f64::from).sum();
    let baseline = cuda.baseline(c"sum_cub").input(&values);
    poisoned(1, |_, total| is_close_sum(total, exact, n)).compare(
        GPU_SAMPLES,
        |total| offloaded(Device::GPU, || total[0] = sum(&values)).kernel,
        |total| baseline.write(total).kernel,
    )
}
