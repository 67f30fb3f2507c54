//! Loops so short that their time is that of the call.

use crate::contest::Start;
use crate::cuda::Arguments;
use crate::data::{uniform, vector};
use crate::results::Comparison;
use crate::rig::Rig;
use hetacc::{Device, Queue, offload};
use std::hint::black_box;

const SMALL: usize = 100;

/// Each call is queued and waited for.
pub(super) fn tiny_on_gpu(rig: &Rig) -> Comparison {
    let (a, b, mut c) = (
        rig.random::<f32>(SMALL, 1),
        rig.random::<f32>(SMALL, 2),
        rig.output(SMALL),
    );
    let (x, y, queue) = (a.host(), b.host(), Queue::current());
    rig.contest(c.view_mut(), Start::Filled(f32::NAN), |c, i| {
        c[i] == x[i] + y[i]
    })
    .sized::<f32>(&[SMALL])
    .cuda(Arguments::of::<f32>(&[&a, &b]))
    .run(|c| {
        crate::loops::add(a.view(), b.view(), c);
        queue.wait();
    })
}

#[offload]
pub(super) fn add_slices(a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = a[i] + b[i];
    }
}

pub(super) fn small_on_cpu(rig: &Rig) -> Comparison {
    let [a, b] = [1, 2].map(|seed| vector(SMALL, |i| uniform::<f32>(seed, i)));
    let plain = |c: &mut [f32]| {
        let pairs = black_box(&a).iter().zip(black_box(&b));
        black_box(c)
            .iter_mut()
            .zip(pairs)
            .for_each(|(c, (a, b))| *c = a + b);
    };
    rig.contest(&mut [0.0; SMALL], Start::Filled(f32::NAN), |c, i| {
        c[i] == a[i] + b[i]
    })
    .sized::<f32>(&[SMALL])
    .host("the plain loop", plain)
    .run_on_slice(|c| add_slices(black_box(&a), black_box(&b), black_box(c)))
}

/// Only the values of `n` and `gap` show that no iteration reads what another writes.
#[offload]
fn pull(a: &mut [f32], b: &[f32], n: usize, gap: usize) {
    for i in 0..n {
        a[i] = a[i + gap] * b[i] + a[i + gap + 1] * b[i + 1];
    }
}

/// The serial device runs the loop as written, with no check of independence. The CPU back end
/// checks, and then plans and runs the loop too, so the difference is an upper bound on the check.
pub(super) fn independence(rig: &Rig) -> Comparison {
    const N: usize = 8;
    let [start, b] = [1, 2].map(|seed| vector(2 * N + 1, |i| uniform::<f32>(seed, i)));
    let call = |a: &mut [f32]| pull(black_box(a), black_box(&b), black_box(N), black_box(N));
    let is_right = |a: &[f32], i: usize| match i {
        ..N => a[i] == start[i + N] * b[i] + start[i + N + 1] * b[i + 1],
        _ => a[i] == start[i],
    };
    rig.contest(&mut start.clone(), Start::From((&start).into()), is_right)
        .sized::<f32>(&[N])
        .host("the serial loop", |a| Device::SERIAL.run(|| call(a)))
        .run_on_slice(call)
}
