//! What every iteration prints comes in the serial order, once.

use crate::harness::*;
use hetacc::{Device, offload};

const N: usize = 300;

#[derive(Clone, Copy, Debug)]
struct Sample {
    flag: bool,
    weight: f32,
}

#[offload]
fn narrate(samples: &mut [Sample], places: &[usize], out: &mut [u16], width: usize) {
    for (i, sample) in samples.iter_mut().enumerate() {
        eprintln!("{i:>width$} of {}: {sample:?}", places.len());
        sample.weight = dbg!(sample.weight.sqrt());
        sample.flag ^= true;
        // These outgrow the first room.
        for step in 0..i % 9 {
            eprint!("{step}, ");
        }
        out[places[i]] = i as u16;
        eprintln!("done");
    }
}

/// What a child that makes these calls says on standard error, on each device.
fn assert_said_alike(child: &Child, lines: usize) {
    let said = |device: &Device| {
        let variables = [
            ("HETACC_DEVICE", &*device.to_string()),
            ("HETACC_STRICT", "1"),
        ];
        child.succeeds(&variables).stderr
    };
    let expected = said(&Device::SERIAL);
    assert!(expected.lines().count() >= lines, "{expected}");
    for device in single_devices().into_iter().chain([emulated(2)]) {
        assert_eq!(said(&device), expected, "on {device}");
    }
}

fn narrated(last_place: usize) {
    let mut samples = Vec::from_iter((0..N).map(|it| Sample {
        flag: it % 3 == 0,
        weight: it as f32,
    }));
    let mut places = Vec::from_iter((0..N).map(|it| it * 7 % N));
    places[N - 1] = last_place;
    let mut out = vec![0; N];
    narrate(&mut samples, &places, &mut out, 5);
    eprintln!("{samples:?} {out:?}");
}

#[test]
fn each_iteration_prints_once_and_in_order_whatever_is_undone() {
    let child = Child::of(|| {
        // With the second place, iterations meet.
        for place in [N - 7, 0] {
            run_on(&Device::current(), || narrated(place));
        }
    });
    assert_said_alike(&child, 6 * N);
}

#[test]
fn the_lines_before_a_panic_are_printed() {
    let child = Child::of(|| assert!(std::panic::catch_unwind(|| narrated(N)).is_err()));
    let on = |device| child.succeeds(&[("HETACC_DEVICE", device)]).stderr;
    let before_panic = |said: String| said.split_once("thread '").unwrap().0.to_owned();
    assert_eq!(before_panic(on("emulated")), before_panic(on("serial")));
}
