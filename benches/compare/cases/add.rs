//! The sum of two vectors, which only moves memory.

use super::{Case, RAYON_CHUNK, Run, Target};
use crate::cuda::Cuda;
use crate::measure::{
    CPU_SAMPLES, Comparison, GPU_SAMPLES, Times, offloaded, poisoned, random, wall_time,
};
use hetacc::{Device, offload};
use rayon::prelude::*;
use std::time::Duration;

#[offload]
fn add(a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = a[i] + b[i];
    }
}

fn add_with_rayon(a: &[f32], b: &[f32], c: &mut [f32]) {
    let chunks = (
        a.par_chunks(RAYON_CHUNK),
        b.par_chunks(RAYON_CHUNK),
        c.par_chunks_mut(RAYON_CHUNK),
    );
    chunks.into_par_iter().for_each(|(a, b, c)| {
        for ((a, b), c) in a.iter().zip(b).zip(c) {
            *c = a + b;
        }
    });
}

pub(super) const KERNEL: Case = Case {
    name: "add kernel",
    size: "2^28 f32",
    against: "CUDA, float4",
    target: Some(Target::Speed(0.95)),
    run: Run::Gpu(|cuda| on_gpu(cuda, 1 << 28, |times| times.kernel)),
};

pub(super) const WITH_COPIES: Case = Case {
    name: "add with copies",
    size: "2^24 + 611 f32",
    against: "CUDA, ordinary memory",
    target: Some(Target::Speed(1.0)),
    run: Run::Gpu(|cuda| on_gpu(cuda, (1 << 24) + 611, |times| times.whole)),
};

pub(super) const ON_CPU: Case = Case {
    name: "add on the CPU",
    size: "2^26 f32",
    against: "rayon",
    target: Some(Target::Speed(0.95)),
    run: Run::Cpu(|| on_cpu(1 << 26)),
};

fn on_gpu(cuda: &Cuda, n: usize, measure: fn(Times) -> Duration) -> Comparison {
    let (a, b) = (random(n, 1), random(n, 2));
    let baseline = cuda.baseline(c"add_float4").input(&a).input(&b);
    poisoned(n, |i, c| c == a[i] + b[i]).compare(
        GPU_SAMPLES,
        |c| measure(offloaded(Device::GPU, || add(&a, &b, c))),
        |c| measure(baseline.write(c)),
    )
}

fn on_cpu(n: usize) -> Comparison {
    let (a, b) = (random(n, 1), random(n, 2));
    poisoned(n, |i, c| c == a[i] + b[i]).compare(
        CPU_SAMPLES,
        |c| offloaded(Device::CPU, || add(&a, &b, c)).whole,
        |c| wall_time(|| add_with_rayon(&a, &b, c)),
    )
}
