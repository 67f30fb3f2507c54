//! Loops that can panic are fused, and scan in one pass, and still panic as the serial loops do.

use crate::harness::*;
use hetacc::{Array, Device, observe, offload};
use std::panic::{AssertUnwindSafe, catch_unwind};

const N: usize = 9000;
const BAD: usize = 5000;

/// Places in a table of `N`, but for one if they are `spoilt`.
fn places(is_spoilt: bool) -> Vec<usize> {
    let mut places = indices(N, N, 1);
    places[BAD] += N * usize::from(is_spoilt);
    places
}

fn launches(device: &Device, case: impl FnOnce()) -> u64 {
    device.run(|| observe(case).1.launches)
}

/// Only the second can panic, and both can run again.
#[offload]
fn shift_then_gather(table: &[f64], places: &[usize], shifted: &mut [usize], out: &mut [f64]) {
    for i in 0..out.len() {
        shifted[i] = places[i] ^ 1;
    }
    for i in 0..out.len() {
        out[i] = table[shifted[i]];
    }
}

#[test]
fn fused_loops_start_again_apart_after_a_panic() {
    let table = floats(N, 2);
    let gathered = |is_spoilt, shifted: &mut [usize], out: &mut [f64]| {
        shift_then_gather(&table, &places(is_spoilt), shifted, out)
    };
    let whole = same(|| filled(0.0, N, |out| gathered(false, &mut vec![0; N], out)));
    same_panic(|| gathered(true, &mut vec![0; N], &mut vec![0.0; N]));
    for device in devices_with_memory() {
        assert_eq!(
            launches(&device, || gathered(
                false,
                &mut vec![0; N],
                &mut vec![0.0; N]
            )),
            1
        );
        let mut shifted = vec![0; N];
        let mut out = vec![0.0; N];
        panic_on(&device, || gathered(true, &mut shifted, &mut out));
        assert!(
            shifted.into_iter().eq(places(true).iter().map(|it| it ^ 1))
                && out[..BAD] == whole[..BAD],
            "on {device}"
        );
    }
}

/// The first can panic, and the second then must not have run.
#[offload]
fn gather_then_add(
    table: &Array<f64>,
    places: &Array<usize>,
    found: &mut Array<f64>,
    sums: &mut Array<f64>,
) {
    for i in 0..sums.len() {
        found[i] = table[places[i]];
    }
    for i in 0..sums.len() {
        sums[i] += found[i];
    }
}

#[test]
fn loops_whose_checks_have_passed_are_fused() {
    let run = || {
        let table = Array::from(floats(N, 2));
        let mut places = Array::from(places(false));
        let [mut found, mut sums] = [0.0; 2].map(|zero| Array::from(vec![zero; N]));
        let mut step =
            |places: &Array<usize>| gather_then_add(&table, places, &mut found, &mut sums);
        (0..3).for_each(|_| step(&places));
        let launches = observe(|| step(&places)).1.launches;
        places[BAD] = N;
        let has_panicked = catch_unwind(AssertUnwindSafe(|| step(&places))).is_err();
        ((has_panicked, sums.to_vec()), launches)
    };
    let (expected, _) = Device::SERIAL.run(run);
    for device in devices_with_memory() {
        assert!(device.run(run) == (expected.clone(), 1), "on {device}");
    }
}

/// Its increments can panic.
#[offload(scan(+: sum))]
fn gathered_sums(table: &[u32], places: &[usize], out: &mut [u32]) {
    let mut sum = 0_u32;
    for i in 0..out.len() {
        sum = sum.wrapping_add(table[places[i]]);
        out[i] = sum;
    }
}

/// Only the rest of its body can, and it works in place.
#[offload(scan(+: sum))]
fn weighted_sums(table: &[u32], places: &[usize], x: &mut [u32]) {
    let mut sum = 0_u32;
    for i in 0..x.len() {
        sum = sum.wrapping_add(x[i]);
        x[i] = sum ^ table[places[i]];
    }
}

#[test]
fn a_scan_that_can_panic_takes_one_pass() {
    let table = Vec::from_iter(0..N as u32);
    for scan in [gathered_sums, weighted_sums] {
        let whole = same(|| filled(1, N, |out| scan(&table, &places(false), out)));
        let spoilt = |out: &mut [u32]| catch(|| scan(&table, &places(true), out)).0;
        let expected = Device::SERIAL.run(|| spoilt(&mut vec![1; N]));
        for device in devices_with_memory() {
            let mut out = vec![1; N];
            assert_eq!(device.run(|| spoilt(&mut out)), expected);
            let is_right = |i: usize| out[i] == whole[i] || i >= BAD && out[i] == 1;
            assert!((0..=BAD).all(is_right), "on {device}");
            let passes = if uses_gpu(&device) { 1 } else { 2 };
            assert_eq!(
                launches(&device, || scan(&table, &places(false), &mut out)),
                passes
            );
        }
    }
}
