//! Estimates pi by throwing darts: random numbers in a parallel loop, and a reduction.

use hetacc::{Device, offload};
use std::f64::consts::PI;

const DARTS: u64 = 1 << 25;
const SEED: u64 = 1;

/// The number at place `counter` of the SplitMix64 sequence, scaled to `0.0..1.0`. A generator
/// with a state would make each iteration wait for the one before.
fn random(seed: u64, counter: u64) -> f64 {
    let mut z = seed.wrapping_add((counter + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((z ^ (z >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}

#[offload(reduction(+: hits))]
fn hits_in_circle(darts: u64, seed: u64) -> u64 {
    let mut hits = 0;
    for dart in 0..darts {
        let x = random(seed, 2 * dart);
        let y = random(seed, 2 * dart + 1);
        if x * x + y * y < 1.0 {
            hits += 1;
        }
    }
    hits
}

fn main() {
    let (hits, report) = hetacc::observe(|| hits_in_circle(DARTS, SEED));
    println!("{report}");

    let estimate = 4.0 * hits as f64 / DARTS as f64;
    let standard_error = (PI * (4.0 - PI) / DARTS as f64).sqrt();
    println!("pi is about {estimate:.5} +- {standard_error:.5}");
    assert!((estimate - PI).abs() < 4.0 * standard_error);

    // Each dart depends on its number alone, so every device counts the same hits.
    assert_eq!(hits, Device::SERIAL.run(|| hits_in_circle(DARTS, SEED)));
    println!("the serial loop counts the same {hits} hits");
}
