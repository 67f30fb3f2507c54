//! Two emulated devices of speeds 1 and 3 share a loop, beside the time of the ideal split.
//!
//! Such a device sleeps for what is left of a kernel's time, so this measures hetacc's shares and its
//! overlap, and no hardware.

use hetacc::{Array, Device, observe, offload};
use std::time::Instant;

const N: usize = 1 << 18;
const CALLS: u32 = 20;
/// In iterations a second.
const SPEEDS: [f64; 2] = [1e6, 3e6];

#[offload]
fn increment(x: &mut Array<f32>) {
    for value in x.iter_mut() {
        *value += 1.0;
    }
}

/// The seconds of a call, once one has measured the devices.
fn time(device: &Device) -> f64 {
    let mut x = Array::from(vec![0.0; N]);
    let mut run = |calls| {
        let start = Instant::now();
        device.run(|| (0..calls).for_each(|_| increment(&mut x)));
        device.wait();
        start.elapsed().as_secs_f64() / f64::from(calls)
    };
    let (_, report) = observe(|| run(1));
    assert_eq!(report.loops[0].devices.len(), device.members().len());
    let seconds = run(CALLS);
    assert!(x.iter().all(|&value| value == (CALLS + 1) as f32));
    seconds
}

fn main() {
    let speeds = SPEEDS.map(|speed| (speed / 1e6).to_string()).join(",");
    // SAFETY: there is no other thread yet.
    unsafe {
        std::env::set_var("HETACC_EMULATED_SPEED", speeds);
        std::env::set_var("HETACC_STRICT", "1");
    }
    let pair: Device = "emulated,emulated".parse().expect("that is a list");
    let rates = pair
        .members()
        .iter()
        .map(|member| time(member).recip())
        .sum::<f64>();
    println!(
        "the ideal split, from each device's time alone: {:.1} ms",
        1e3 / rates
    );
    for (name, device) in [("shares", pair.clone()), ("chunks", pair.with_chunks(32))] {
        let seconds = time(&device);
        println!(
            "{name}: {:.1} ms, {:.3} times the ideal",
            seconds * 1e3,
            seconds * rates
        );
    }
}
