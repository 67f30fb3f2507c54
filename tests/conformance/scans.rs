//! Running sums and stable filters.

use crate::harness::*;
use hetacc::{Device, offload};

/// Around a warp, and the size at which a scan is cut into parts.
const LENGTHS: [usize; 9] = [0, 1, 2, 33, 1000, 4095, 4096, 4097, 50_001];

#[offload(scan(+: sum))]
fn prefix_sums(x: &[i32], before: &mut [i64], after: &mut [i64]) -> i64 {
    let mut sum = 100;
    for i in 0..x.len() {
        before[i] = sum;
        sum += i64::from(x[i]);
        after[i] = sum;
    }
    sum
}

#[test]
fn the_running_value_is_read_before_and_after_its_update() {
    for len in LENGTHS {
        let x = integers(len, 1);
        same(|| {
            let (mut before, mut after) = (vec![9; len], vec![9; len]);
            (prefix_sums(&x, &mut before, &mut after), before, after)
        });
    }
}

#[offload(scan(+: sum))]
fn suffix_sums_in_place(x: &[u8], out: &mut [u32]) {
    let mut sum = 0;
    for (out, &x) in out.iter_mut().zip(x).rev() {
        sum += u32::from(x);
        *out += sum;
    }
}

#[test]
fn a_reversed_scan_runs_from_the_end() {
    let x: Vec<_> = integers(9000, 1).into_iter().map(|x| x as u8).collect();
    same(|| filled(9, 8999, |out| suffix_sums_in_place(&x, out)));
}

#[offload(scan(+: kept))]
fn keep_above(x: &[i32], limit: i32, out: &mut [i32], mut kept: usize) -> usize {
    for i in 0..x.len() {
        if x[i] > limit {
            out[kept] = x[i];
            kept += 1;
        }
    }
    kept
}

#[test]
fn a_filter_is_stable_and_keeps_the_rest_of_its_output() {
    for len in LENGTHS {
        let x = integers(len, 1);
        for limit in [-2000, 0, 990, 2000] {
            let (kept, out) = same(|| {
                let mut out = vec![9; len + 3];
                (keep_above(&x, limit, &mut out, 2), out)
            });
            assert!(out[2..kept].iter().eq(x.iter().filter(|&&x| x > limit)));
        }
    }
}

#[test]
fn a_filter_that_overruns_its_output_panics() {
    let x = integers(10_000, 1);
    let panic = same_panic(|| keep_above(&x, 0, &mut [0; 3000], 0));
    assert_eq!(
        panic.message,
        "index out of bounds: the len is 3000 but the index is 3000"
    );
}

#[offload(scan(+: evens, odds), reduction(max: high))]
fn partition(x: &[i32], even: &mut [i32], odd: &mut [i32]) -> (usize, usize, i32) {
    let (mut evens, mut odds, mut high) = (0, 0, i32::MIN);
    for &value in x {
        high = high.max(value);
        if value & 1 == 0 {
            even[evens] = value;
            evens += 1;
        } else {
            odd[odds] = value;
            odds += 1;
        }
    }
    (evens, odds, high)
}

#[test]
fn two_scans_and_a_reduction_share_a_loop() {
    let x = integers(10_000, 1);
    same(|| {
        let (mut even, mut odd) = (vec![9; x.len()], vec![9; x.len()]);
        (partition(&x, &mut even, &mut odd), even, odd)
    });
}

#[offload(scan(+: area))]
fn integrate(x: &[f64], step: f64, out: &mut [f64]) -> f64 {
    let mut area = 1.0;
    for i in 0..out.len() {
        let slice = step * x[i];
        area += slice;
        out[i] = area;
    }
    area
}

#[test]
fn a_float_scan_has_the_same_bits_on_every_back_end_and_thread_count() {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(5)
        .build()
        .unwrap();
    for len in LENGTHS {
        let x = floats(len, 1);
        let case = || {
            let mut out = vec![9.0; len];
            let area = integrate(&x, 0.1, &mut out);
            out.push(area);
            out
        };
        let areas = agreed(case);
        assert_eq!(pool.install(|| run_on(&Device::CPU, case).0), areas);
        for (area, expected) in areas.into_iter().zip(serial(case)) {
            assert_close(area, expected, 1e-12);
        }
    }
}

#[test]
fn a_panic_in_an_increment_is_the_serial_one() {
    let case = || integrate(&[1.0; 5000], 0.1, &mut [0.0; 6000]);
    let (expected, _) = Device::SERIAL.run(|| catch(case));
    for device in devices() {
        assert_eq!(device.run(|| catch(case)).0, expected, "on {device}");
    }
}

#[offload(scan(+: sum))]
fn running_bytes(x: &[u8], out: &mut [u8]) {
    let mut sum = 0;
    for i in 0..x.len() {
        sum += x[i];
        out[i] = sum;
    }
}

#[test]
fn a_scan_follows_the_crates_overflow_checks() {
    let case = || filled(9, 5000, |out| running_bytes(&[1; 5000], out));
    if cfg!(debug_assertions) {
        let (expected, _) = Device::SERIAL.run(|| catch(case));
        for device in devices() {
            assert_eq!(device.run(|| catch(case)).0, expected, "on {device}");
        }
    } else {
        assert_eq!(same(case)[254..257], [255, 0, 1]);
    }
}

#[offload(scan(+: next))]
fn pair_up_evens(x: &[i32], out: &mut [i32]) -> usize {
    let mut next = 1;
    for &value in x {
        if value % 2 == 0 {
            let slot = next;
            next += 2;
            out[slot] = value;
            out[next - 1] = -value;
        }
    }
    next
}

#[test]
fn a_copy_of_the_running_value_is_an_index_after_the_update_too() {
    let out = same(|| filled(9, 6, |out| assert_eq!(pair_up_evens(&[2, 3, 4], out), 5)));
    assert_eq!(out, [9, 2, -2, 4, -4, 9]);
}
