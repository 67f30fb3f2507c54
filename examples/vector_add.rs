//! Adds two vectors, and shows how much of the time goes to copying them.

use hetacc::{Queue, offload};
use std::time::{Duration, Instant};

/// Odd, so that no block of threads divides it.
const N: usize = 16_777_827;

#[offload]
fn add(a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = a[i] + b[i];
    }
}

/// Its mark keeps the vectors on the device from the first call to the second.
#[offload]
fn time_without_copies(a: &[f32], b: &[f32], c: &mut [f32]) -> Duration {
    add(a, b, c);
    let start = Queue::current().event();
    add(a, b, c);
    Queue::current().event().duration_since(&start)
}

fn main() {
    let a: Vec<f32> = (0..N).map(|i| (i % 1024) as f32).collect();
    let b: Vec<f32> = a.iter().map(|x| 2.0 * x).collect();
    let mut c = vec![-1.0; N];

    // This also starts the device and loads the kernel.
    let without_copies = time_without_copies(&a, &b, &mut c);
    check(&c);
    c.fill(-1.0);

    let start = Instant::now();
    add(&a, &b, &mut c);
    let with_copies = start.elapsed();
    check(&c);

    println!("with copies:  {with_copies:.3?}");
    println!("kernel alone: {without_copies:.3?}");
    println!("all {N} sums are exact");
}

fn check(c: &[f32]) {
    for (i, &sum) in c.iter().enumerate() {
        assert_eq!(sum, (3 * (i % 1024)) as f32, "element {i}");
    }
}
