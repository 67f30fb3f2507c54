//! Much arithmetic on little data: an inner loop, a captured scalar and `std`'s float methods.

use hetacc::offload;

const N: usize = 1 << 20;
const ROUNDS: usize = 100;
const SCALE: f32 = 1.5;
/// The starting values repeat, so a short serial run can check every element.
const PERIOD: usize = 1009;

#[offload(copy(data))]
fn transform(data: &mut [f32], scale: f32) {
    for value in data.iter_mut() {
        let mut v = *value;
        for _ in 0..ROUNDS {
            v = v.sin() * scale + v.cos();
        }
        *value = v;
    }
}

fn start(i: usize) -> f32 {
    (i % PERIOD) as f32 * 0.01
}

fn in_double_precision(start: f32) -> f64 {
    let round = |v: f64, _| v.sin() * f64::from(SCALE) + v.cos();
    (0..ROUNDS).fold(f64::from(start), round)
}

fn main() {
    let mut data: Vec<f32> = (0..N).map(start).collect();

    let ((), report) = hetacc::observe(|| transform(&mut data, SCALE));
    println!("{report}");

    // A GPU's `sin` and `cos` differ from the CPU's in the last bits. At this scale the rounds
    // damp such differences, while one round too few moves a typical value by 1e-3.
    let expected: Vec<f64> = (0..PERIOD).map(start).map(in_double_precision).collect();
    for (i, &v) in data.iter().enumerate() {
        let error = (f64::from(v) - expected[i % PERIOD]).abs();
        assert!(error < 1e-5, "element {i} is {v}, which is off by {error}");
    }
    println!("all {N} values are within 1e-5 of the same rounds in f64");
}
