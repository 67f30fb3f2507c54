//! A little arithmetic and an exact square root for each element.

use super::{Case, RAYON_CHUNK, Run, Target};
use crate::cuda::Cuda;
use crate::measure::{
    CPU_SAMPLES, Comparison, GPU_SAMPLES, offloaded, poisoned, random, wall_time,
};
use hetacc::{Device, offload};
use rayon::prelude::*;

#[offload]
fn blend(a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = a[i] * b[i] + (a[i] * a[i] + b[i] * b[i]).sqrt();
    }
}

fn blended(a: f32, b: f32) -> f32 {
    a * b + (a * a + b * b).sqrt()
}

fn blend_with_rayon(a: &[f32], b: &[f32], c: &mut [f32]) {
    let chunks = (
        a.par_chunks(RAYON_CHUNK),
        b.par_chunks(RAYON_CHUNK),
        c.par_chunks_mut(RAYON_CHUNK),
    );
    chunks.into_par_iter().for_each(|(a, b, c)| {
        for ((&a, &b), c) in a.iter().zip(b).zip(c) {
            *c = blended(a, b);
        }
    });
}

pub(super) const KERNEL: Case = Case {
    name: "blend kernel",
    size: "2^28 f32",
    against: "CUDA, float4",
    target: Some(Target::Speed(0.95)),
    run: Run::Gpu(|cuda| on_gpu(cuda, 1 << 28)),
};

pub(super) const ON_CPU: Case = Case {
    name: "blend on the CPU",
    size: "2^26 f32",
    against: "rayon",
    target: Some(Target::Speed(0.95)),
    run: Run::Cpu(|| on_cpu(1 << 26)),
};

fn on_gpu(cuda: &Cuda, n: usize) -> Comparison {
    let (a, b) = (random(n, 1), random(n, 2));
    let baseline = cuda.baseline(c"blend_float4").input(&a).input(&b);
    poisoned(n, |i, c| c == blended(a[i], b[i])).compare(
        GPU_SAMPLES,
        |c| offloaded(Device::GPU, || blend(&a, &b, c)).kernel,
        |c| baseline.write(c).kernel,
    )
}

fn on_cpu(n: usize) -> Comparison {
    let (a, b) = (random(n, 1), random(n, 2));
    poisoned(n, |i, c| c == blended(a[i], b[i])).compare(
        CPU_SAMPLES,
        |c| offloaded(Device::CPU, || blend(&a, &b, c)).whole,
        |c| wall_time(|| blend_with_rayon(&a, &b, c)),
    )
}
