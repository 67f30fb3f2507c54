//! A device that ends long launches gets short ones, with the same results.

use crate::harness::*;
use hetacc::{Array, Device, offload};

const N: usize = 1 << 18;
const WATCHED: [(&str, &str); 3] = [
    ("HETACC_DEVICE", "emulated"),
    ("HETACC_STRICT", "1"),
    ("HETACC_EMULATED_WATCHDOG", "20000"),
];

#[offload(reduction(+: sum))]
fn scale(x: &mut [f64]) -> f64 {
    let mut sum = 0.0;
    for i in 0..x.len() {
        x[i] *= 1.5;
        sum += x[i];
    }
    sum
}

#[offload(scan(+: sum))]
fn accumulate(x: &mut [f64]) {
    let mut sum = 0.0;
    for value in x.iter_mut() {
        sum += *value;
        *value = sum;
    }
}

#[offload]
fn reshape(rows: usize, x: &[f64], transposed: &mut [f64], doubled: &mut [f64]) {
    let columns = x.len() / rows;
    for r in 0..rows {
        for c in 0..columns {
            transposed[c * rows + r] = x[r * columns + c];
        }
    }
    // Its outermost loop alone could not be cut finely enough.
    for half in 0..2 {
        for i in 0..N / 2 {
            doubled[half * (N / 2) + i] = 2.0 * x[half * (N / 2) + i];
        }
    }
}

#[test]
fn long_loops_are_cut_and_keep_their_bits() {
    let child = Child::of(|| {
        let case = || {
            let mut x = floats(N, 1);
            let sum = scale(&mut x);
            accumulate(&mut x);
            let [mut transposed, mut doubled] = [vec![0.0; N], vec![0.0; N]];
            reshape(2048, &x, &mut transposed, &mut doubled);
            (sum, transposed, doubled)
        };
        assert!(run_on(&Device::current(), case).0 == run_on(&Device::CPU, case).0);
    });
    child.succeeds(&WATCHED);
    child.succeeds(&[&WATCHED[1..], &[("HETACC_DEVICE", "emulated,emulated")]].concat());
}

#[offload]
fn increment(x: &mut Array<f64>) {
    for value in x.iter_mut() {
        *value += 1.0;
    }
}

#[test]
fn a_launch_that_cannot_be_cut_is_an_error_and_no_wrong_result() {
    let child = Child::of(|| {
        let mut x = Array::from([0.0; 100]);
        increment(&mut x);
        say(x[0]);
    });
    assert_eq!(child.succeeds(&WATCHED).said, ["1"]);
    let output = child.panics(&[&WATCHED[..2], &[("HETACC_EMULATED_WATCHDOG", "1")]].concat());
    assert!(
        output.stderr.contains("WATCHDOG ended a launch"),
        "{output:?}"
    );
}
