//! A loop that can panic is not waited for while only further loops follow, and those do nothing after its panic.

use crate::support::*;
use hetacc::{Array, Device, observe, offload};

/// Each step looks values up at places that move on by 1, and adds them to `sums`.
#[offload]
fn walk(
    table: &Array<f64>,
    places: &mut Array<usize>,
    found: &mut Array<f64>,
    sums: &mut Array<f64>,
    steps: usize,
    ends: &mut u32,
) {
    for _ in 0..steps {
        for i in 0..places.len() {
            found[i] = table[places[i]];
        }
        let n = places.len();
        for i in 0..n {
            sums[i] += found[i];
            places[i] = places[i].wrapping_add(1);
        }
    }
    *ends += 1;
}

/// The message of any panic, the sums, the places and how often the end was reached, with the launches.
fn walked(room: usize, steps: usize) -> (impl std::fmt::Debug + PartialEq, u64) {
    let table = resident(N + room);
    let mut places = Array::from(permutation(N, 1));
    let mut found = resident(N);
    let mut sums = resident(N);
    let mut ends = 0;
    places.upload();
    let (ended, report) =
        observe(|| attempt(|| walk(&table, &mut places, &mut found, &mut sums, steps, &mut ends)));
    (
        (ended, sums.to_vec(), places.to_vec(), ends),
        report.launches,
    )
}

#[test]
fn later_loops_are_launched_at_once_and_leave_no_trace_after_a_panic() {
    for (room, steps) in [(0, 4), (2, 9), (9, 9)] {
        let expected = Device::SERIAL.run(|| walked(room, steps).0);
        for device in devices() {
            assert_same_bits(&device, &device.run(|| walked(room, steps).0), &expected);
        }
        for device in devices_with_memory() {
            assert_eq!(
                device.run(|| walked(room, steps).1),
                2 * steps as u64,
                "on {device}"
            );
        }
    }
}

#[test]
fn the_host_does_not_go_far_past_a_panic() {
    let expected = Device::SERIAL.run(|| walked(130, 1 << 30).0);
    let (found, launches) = Device::EMULATED.run(|| walked(130, 1 << 30));
    assert_eq!((found, launches), (expected, 2 * 255));
}

/// Both of its gathers can panic. The next loop has a total, and the last writes an array that the device lacks.
#[offload]
fn twice(
    x: &mut Array<f64>,
    y: &mut Array<f64>,
    fresh: &mut Array<f64>,
    first: &Array<usize>,
    second: &Array<usize>,
    count: &mut u64,
) {
    for i in 0..y.len() {
        y[i] += x[first[i]];
    }
    for i in 0..x.len() {
        x[i] += y[second[i]];
    }
    for i in 1..x.len() {
        *count = count.wrapping_add(u64::from(x[i] > 5.0));
    }
    for i in 0..fresh.len() {
        fresh[i] = x[i];
    }
}

#[test]
fn the_first_panic_is_raised_before_a_total_or_a_new_array_is_touched() {
    for bad in [[N, N + 1], [0, N + 1], [0, 0]] {
        let run = || {
            let [first, second] = bad.map(|bad| {
                Array::from(Vec::from_iter(
                    (0..N).map(|i| if i == 77 { bad } else { i }),
                ))
            });
            first.upload();
            second.upload();
            let [mut x, mut y] = [N; 2].map(resident);
            let mut fresh = Array::from(vec![OLD; N]);
            let mut count = 3;
            let ended = attempt(|| twice(&mut x, &mut y, &mut fresh, &first, &second, &mut count));
            (
                ended,
                count,
                fresh.to_vec(),
                x[..77].to_vec(),
                y[..77].to_vec(),
            )
        };
        let expected = Device::SERIAL.run(run);
        devices()
            .iter()
            .for_each(|device| assert_same_bits(device, &device.run(run), &expected));
    }
}
