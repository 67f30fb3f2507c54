//! What the independence check adds to a repeated call.
//!
//! The serial device runs the loop as written, with no check. The CPU back end checks, and then
//! plans and runs the loop too, so the difference is an upper bound on the check.

use super::{Case, Run, Target};
use crate::measure::{CPU_SAMPLES, Comparison, Output, offloaded, random, wall_time};
use hetacc::{Device, offload};
use std::hint::black_box;
use std::time::Duration;

const N: usize = 8;
/// One call is too short for the clock.
const CALLS: u32 = 10_000;

/// Only the values of `n` and `gap` show that no iteration reads what another writes.
#[offload]
fn pull(a: &mut [f32], b: &[f32], n: usize, gap: usize) {
    for i in 0..n {
        a[i] = a[i + gap] * b[i] + a[i + gap + 1] * b[i + 1];
    }
}

pub(super) const CHECK: Case = Case {
    name: "independence check",
    size: "8 iterations",
    against: "the serial loop",
    target: Some(Target::Extra(Duration::from_micros(2))),
    run: Run::Cpu(measure),
};

fn measure() -> Comparison {
    let (start, b) = (random(2 * N + 1, 1), random(N + 1, 2));
    let call = |a: &mut [f32]| pull(black_box(a), black_box(&b), black_box(N), black_box(N));
    // Observing a call costs time as well, so the timed ones are not observed.
    offloaded(Device::CPU, || call(&mut start.clone()));
    let time_on = |device: Device, a: &mut [f32]| {
        device.run(|| wall_time(|| (0..CALLS).for_each(|_| call(a)))) / CALLS
    };
    let output = Output {
        len: start.len(),
        before: |i: usize| start[i],
        is_right: |i: usize, a: f32| match i {
            ..N => a == start[i + N] * b[i] + start[i + N + 1] * b[i + 1],
            _ => a == start[i],
        },
    };
    output.compare(
        CPU_SAMPLES,
        |a| time_on(Device::CPU, a),
        |a| time_on(Device::SERIAL, a),
    )
}
