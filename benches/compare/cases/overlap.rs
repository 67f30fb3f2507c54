//! The example `overlap`, against the slower of its two sides alone.

#[path = "../../../examples/overlap/pipeline.rs"]
mod pipeline;

use crate::results::{Comparison, Kind, Times};
use crate::rig::{Rig, wall_time};
use hetacc::{Array, Queue};
use std::hint::black_box;

pub(super) fn overlap(rig: &Rig) -> Comparison {
    let len = rig.size(1 << 20, 1 << 11);
    let batches = rig.size(64, 8);
    let mut buffers = pipeline::buffers(len);
    rig.observed(|| _ = pipeline::means(&mut buffers, 2));

    let mut samples = [(); 3].map(|()| Vec::new());
    for _ in 0..rig.size(5, 1) {
        let mut means = Vec::new();
        let times = [
            wall_time(|| means = pipeline::means(&mut buffers, batches)),
            wall_time(|| host_alone(&mut buffers, batches)),
            wall_time(|| device_alone(&mut buffers[0], batches)),
        ];
        pipeline::check(&means);
        for (side, time) in samples.iter_mut().zip(times) {
            side.push(time.as_secs_f64());
        }
    }
    let [both, host, device] = samples;
    let host = Times::new(Kind::Ceiling, "the host alone", host);
    let device = Times::new(Kind::Ceiling, "the device alone", device);
    let note = format!(
        "alone: host {:.2?}, device {:.2?}",
        host.median(),
        device.median()
    );
    Comparison {
        size: format!("{batches} x {len} f32"),
        hetacc: Times::new(Kind::Hetacc, "hetacc", both),
        baselines: vec![std::cmp::max_by_key(host, device, Times::median)],
        note: Some(note),
        ..Comparison::default()
    }
}

fn host_alone([this, last]: &mut [Array<f32>; 2], batches: usize) {
    for number in 0..batches {
        pipeline::prepare(this, number, batches);
        black_box(pipeline::mean(last));
        std::mem::swap(this, last);
    }
}

fn device_alone(batch: &mut Array<f32>, batches: usize) {
    for _ in 0..batches {
        // As far as hetacc knows, this writes the batch, which must then go up again.
        black_box(&mut **batch);
        pipeline::submit(batch);
    }
    Queue::current().wait();
}
