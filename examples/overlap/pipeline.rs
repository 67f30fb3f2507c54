//! Two buffers take turns: the host works on one while the device has the other.

use hetacc::{Array, Pinned, offload};

pub(crate) const ROUNDS: usize = 100;
pub(crate) const SCALE: f32 = 1.5;

/// Pinned, so that their copies do not occupy the host.
pub(crate) fn buffers(len: usize) -> [Array<f32>; 2] {
    [(); 2].map(|()| Array::from(Pinned::filled(0.0, len)))
}

/// The mean of each batch, after it is prepared and transformed.
pub(crate) fn means([this, last]: &mut [Array<f32>; 2], batches: usize) -> Vec<f32> {
    let mut means = Vec::new();
    for number in 0..batches {
        prepare(this, number, batches);
        submit(this);
        if number > 0 {
            // This waits for that batch alone.
            means.push(mean(last));
        }
        std::mem::swap(this, last);
    }
    means.push(mean(last));
    means
}

/// Makes this batch's share of the values `i / N`, drops outliers, and maps `0..1` to `-1..1`.
pub(crate) fn prepare(batch: &mut [f32], number: usize, batches: usize) {
    let first = number * batch.len();
    let n = batches * batch.len();
    for (i, value) in (first as i32..).zip(batch) {
        let v = i as f32 / n as f32;
        let v = if v.abs() > 1000.0 { 0.0 } else { v };
        *value = (v - 0.5) * 2.0;
    }
}

/// Queues the upload, the kernel and the download, and returns at once.
pub(crate) fn submit(batch: &mut Array<f32>) {
    transform(batch);
    batch.download();
}

#[offload(async)]
fn transform(batch: &mut Array<f32>) {
    for value in batch.iter_mut() {
        for _ in 0..ROUNDS {
            *value = value.sin() * SCALE + value.cos();
        }
    }
}

/// Adds by columns, which vectorises and keeps the rounding small.
pub(crate) fn mean(batch: &[f32]) -> f32 {
    let mut sums = [0.0; 4096];
    for row in batch.chunks(sums.len()) {
        sums.iter_mut().zip(row).for_each(|(sum, v)| *sum += v);
    }
    (sums.map(f64::from).iter().sum::<f64>() / batch.len() as f64) as f32
}

/// Panics unless each mean is that of a thousand values from its batch's span, in `f64`.
pub(crate) fn check(means: &[f32]) {
    let round = |v: f64, _| v.sin() * f64::from(SCALE) + v.cos();
    for (number, &mean) in means.iter().enumerate() {
        let place = |k| (number as f64 + (f64::from(k) + 0.5) / 1000.0) / means.len() as f64;
        let result = |k| (0..ROUNDS).fold(2.0 * place(k) - 1.0, round);
        let expected = (0..1000).map(result).sum::<f64>() / 1000.0;
        let error = (f64::from(mean) - expected).abs();
        assert!(error < 2e-5, "batch {number}: {mean} is not {expected}");
    }
}
