//! The mean of four neighbours: a nest whose iterations share what they read.

use super::{Case, Run};
use crate::cuda::Cuda;
use crate::measure::{Comparison, GPU_SAMPLES, offloaded, poisoned, random};
use hetacc::{Device, offload};

const ROWS: usize = 16_378;
const COLUMNS: usize = 16_384;

#[offload]
fn stencil(from: &[f32], to: &mut [f32], rows: usize, columns: usize) {
    for r in 1..rows - 1 {
        for c in 1..columns - 1 {
            let at = r * columns + c;
            to[at] = 0.25 * (from[at - columns] + from[at + columns] + from[at - 1] + from[at + 1]);
        }
    }
}

pub(super) const KERNEL: Case = Case {
    name: "stencil kernel",
    size: "16378 x 16384 f32",
    against: "CUDA, 8 rows a thread",
    target: None,
    run: Run::Gpu(on_gpu),
};

fn on_gpu(cuda: &Cuda) -> Comparison {
    let from = random(ROWS * COLUMNS, 1);
    let is_right = |at: usize, to: f32| {
        if (1..ROWS - 1).contains(&(at / COLUMNS)) && (1..COLUMNS - 1).contains(&(at % COLUMNS)) {
            to == 0.25 * (from[at - COLUMNS] + from[at + COLUMNS] + from[at - 1] + from[at + 1])
        } else {
            to.is_nan()
        }
    };
    let baseline = cuda.baseline(c"stencil_eight_rows").input(&from);
    let baseline = baseline.number(ROWS as f64).number(COLUMNS as f64);
    // The edge keeps its values, so both sides upload `to`.
    poisoned(from.len(), is_right).compare(
        GPU_SAMPLES,
        |to| offloaded(Device::GPU, || stencil(&from, to, ROWS, COLUMNS)).kernel,
        |to| baseline.update(to).kernel,
    )
}
