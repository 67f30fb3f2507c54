//! A hundred rounds of `sin` and `cos` for each element, which only computes.

use super::{Case, Run, Target};
use crate::cuda::Cuda;
use crate::measure::{CPU_SAMPLES, Comparison, GPU_SAMPLES, Output, offloaded, random, wall_time};
use hetacc::{Device, offload};
use rayon::prelude::*;
use std::hint::black_box;

const SCALE: f32 = 1.5;

#[offload]
fn transform(data: &mut [f32], scale: f32) {
    for value in data.iter_mut() {
        let mut v = *value;
        for _ in 0..100 {
            v = v.sin() * scale + v.cos();
        }
        *value = v;
    }
}

fn transform_with_rayon(data: &mut [f32], scale: f32) {
    data.par_iter_mut().for_each(|v| {
        *v = (0..100).fold(*v, |v, _| v.sin() * scale + v.cos());
    });
}

pub(super) const KERNEL: Case = Case {
    name: "transform kernel",
    size: "2^20 f32",
    against: "CUDA, sincosf",
    target: Some(Target::Speed(0.5)),
    run: Run::Gpu(|cuda| on_gpu(cuda, 1 << 20)),
};

pub(super) const ON_CPU: Case = Case {
    name: "transform on the CPU",
    size: "2^17 f32",
    against: "rayon",
    target: Some(Target::Speed(0.95)),
    run: Run::Cpu(|| on_cpu(1 << 17)),
};

/// At this scale the rounds damp differences in the last bits of `sin` and `cos`, while one round
/// too few moves a typical value by 1e-3. So the same rounds in `f64` can judge both sides.
fn output(n: usize) -> Output<impl Fn(usize) -> f32 + Sync, impl Fn(usize, f32) -> bool + Sync> {
    let start = random(n, 1);
    let round = |v: f64, _| v.sin() * f64::from(SCALE) + v.cos();
    let rounds = |&v: &f32| (0..100).fold(f64::from(v), round);
    let expected: Vec<f64> = start.par_iter().map(rounds).collect();
    Output {
        len: n,
        before: move |i: usize| start[i],
        is_right: move |i: usize, v: f32| (f64::from(v) - expected[i]).abs() < 1e-5,
    }
}

fn on_gpu(cuda: &Cuda, n: usize) -> Comparison {
    let baseline = cuda.baseline(c"transform_sincosf").number(SCALE.into());
    output(n).compare(
        GPU_SAMPLES,
        |data| offloaded(Device::GPU, || transform(data, SCALE)).kernel,
        |data| baseline.update(data).kernel,
    )
}

fn on_cpu(n: usize) -> Comparison {
    output(n).compare(
        CPU_SAMPLES,
        |data| offloaded(Device::CPU, || transform(data, black_box(SCALE))).whole,
        |data| wall_time(|| transform_with_rayon(data, black_box(SCALE))),
    )
}
