//! Adds two vectors, and shows how much of the time goes to copying them.

use hetacc::{Array, View, ViewMut, offload};
use std::time::Instant;

/// Odd, so that no block of threads divides it.
const N: usize = 16_777_827;

#[offload(copyin(a, b), copyout(c))]
fn add(a: View<'_, f32>, b: View<'_, f32>, mut c: ViewMut<'_, f32>) {
    for i in 0..c.len() {
        c[i] = a[i] + b[i];
    }
}

fn main() {
    let a: Vec<f32> = (0..N).map(|i| (i % 1024) as f32).collect();
    let b: Vec<f32> = a.iter().map(|x| 2.0 * x).collect();
    let mut c = vec![-1.0; N];

    // The first call starts the device and loads the kernel, so the second is the one to time.
    let add_vecs = |c: &mut [f32]| add((&a).into(), (&b).into(), c.into());
    add_vecs(&mut c);
    check(&c);
    c.fill(-1.0);

    let start = Instant::now();
    add_vecs(&mut c);
    let with_copies = start.elapsed();
    check(&c);

    let a = Array::from(a);
    let b = Array::from(b);
    let mut c = Array::from(vec![-1.0; N]);
    a.upload();
    b.upload();
    let ((), report) = hetacc::observe(|| add(a.view(..), b.view(..), c.view_mut(..)));
    check(&c);

    println!("with copies:  {with_copies:.3?}");
    println!("kernel alone: {:.3?}", report.loops[0].kernel_time);
    println!("all {N} sums are exact");
}

fn check(c: &[f32]) {
    for (i, &sum) in c.iter().enumerate() {
        assert_eq!(sum, (3 * (i % 1024)) as f32, "element {i}");
    }
}
