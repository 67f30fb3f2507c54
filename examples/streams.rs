//! One job as a single copy, kernel and copy, and then in chunks on several queues, where one
//! chunk's upload overlaps with another's download. hetacc does the same by itself for a large loop.
//!
//! The argument is the number of values.

use hetacc::{Array, Pinned, Queue, ViewMut, offload};
use std::time::Duration;

#[offload]
fn square(mut values: ViewMut<'_, f32>) {
    for value in values.iter_mut() {
        *value *= *value;
    }
}

/// Gives each queue a chunk, and returns the time until the last has finished.
fn run(data: &mut Array<f32>, queues: &[Queue]) -> Duration {
    let n = data.len();
    let clock = Queue::current();
    let start = clock.event();
    for (k, queue) in queues.iter().enumerate() {
        let mut chunk = data.view_mut(k * n / queues.len()..(k + 1) * n / queues.len());
        queue.wait_for(&start);
        queue.run(|| {
            chunk.upload();
            square(chunk.view_mut(..));
            chunk.download();
        });
        clock.wait_for(&queue.event());
    }
    clock.event().duration_since(&start)
}

fn main() {
    let length = std::env::args().nth(1);
    let n = length.map_or(1 << 23, |n| n.parse().expect("the length is a number"));
    let mut data = Array::from(Pinned::filled(0.0, n));
    let queues: Vec<Queue> = (0..8).map(|_| Queue::new()).collect();
    // The first run loads the kernel, pins the array and starts the queues.
    run(&mut data, &queues);

    for count in [1, 2, 4, 8] {
        let start = |i: usize| ((i + count) % 1021) as f32;
        for (i, value) in data.iter_mut().enumerate() {
            *value = start(i);
        }
        let time = run(&mut data, &queues[..count]);
        for (i, &value) in data.iter().enumerate() {
            assert_eq!(value, start(i) * start(i), "element {i}");
        }
        println!("{count} of the queues: {time:.3?}");
    }
    println!("all {n} squares are exact each time");
}
