//! Adds two vectors, and shows how much of the time goes to copying them.

use hetacc::offload;
use std::time::Instant;

/// Odd, so that no block of threads divides it.
const N: usize = 16_777_827;

#[offload(copyin(a, b), copyout(c))]
fn add(a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = a[i] + b[i];
    }
}

fn main() {
    let a: Vec<f32> = (0..N).map(|i| (i % 1024) as f32).collect();
    let b: Vec<f32> = a.iter().map(|x| 2.0 * x).collect();
    let mut c = vec![-1.0; N];

    // The first call starts the device and loads the kernel, so the second is the one to time.
    add(&a, &b, &mut c);
    check(&c);
    c.fill(-1.0);

    let start = Instant::now();
    let ((), report) = hetacc::observe(|| add(&a, &b, &mut c));
    let with_copies = start.elapsed();
    check(&c);

    println!("{report}");
    println!("with copies:  {with_copies:.3?}");
    println!("kernel alone: {:.3?}", report.loops[0].kernel_time);
    println!("all {N} sums are exact");
}

fn check(c: &[f32]) {
    for (i, &sum) in c.iter().enumerate() {
        assert_eq!(sum, (3 * (i % 1024)) as f32, "element {i}");
    }
}
