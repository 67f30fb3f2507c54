//! The smallest use: one attribute on a function with one loop.

use hetacc::offload;

#[offload(copyin(a, b), copyout(c))]
fn blend(a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = a[i] * b[i] + (a[i] * a[i] + b[i] * b[i]).sqrt();
    }
}

fn main() {
    let n = 1_000_000;
    let a: Vec<f32> = (0..n).map(|i| (0.001 * i as f32).sin()).collect();
    let b: Vec<f32> = (0..n).map(|i| (0.001 * i as f32).cos()).collect();
    let mut c = vec![f32::NAN; n];

    let ((), report) = hetacc::observe(|| blend(&a, &b, &mut c));
    println!("{report}");

    // Arithmetic and `sqrt` give the same bits on every device.
    for (i, (x, y)) in a.iter().zip(&b).enumerate() {
        assert_eq!(c[i], x * y + (x * x + y * y).sqrt(), "element {i}");
    }
    println!("all {n} values are exact");
}
