//! What ten times the work costs the runtime's bookkeeping, on the device in `HETACC_DEVICE`.
//!
//! Each case has many small calls. A ratio near 10 is linear, and one near 100 quadratic.

use hetacc::{Array, Device, ViewMut, offload};
use std::time::Instant;

const FEW: usize = 10_000;
const ROW: usize = 16;

#[offload]
fn increment(mut row: ViewMut<'_, f32>) {
    for value in row.iter_mut() {
        *value += 1.0;
    }
}

/// Half of the arrays fit, so the second pass evicts one for each.
fn eviction(count: usize) {
    let mut arrays = vec![Array::from([0.0; ROW]); count];
    Device::current().set_memory_limit(Some(count / 2 * size_of::<[f32; ROW]>()));
    for _ in 0..2 {
        arrays.iter_mut().for_each(|array| increment(array.into()));
    }
    Device::current().set_memory_limit(None);
    assert!(arrays.iter().all(|array| array[0] == 2.0));
}

/// One call for `width` elements of each row, in the order that `row` gives.
fn rows(count: usize, width: usize, row: impl Fn(usize) -> usize) {
    let mut grid = Array::from(vec![0.0; count * ROW]);
    for start in (0..count).map(|turn| row(turn) * ROW) {
        increment(grid.view_mut(start..start + width));
    }
    assert!((0..count).all(|row| grid[row * ROW] == 1.0));
}

type Case = fn(usize);

fn main() {
    let cases: [(&str, Case); 5] = [
        ("eviction", eviction),
        ("whole rows", |count| rows(count, ROW, |turn| turn)),
        ("rows with gaps", |count| rows(count, ROW - 2, |turn| turn)),
        ("the same, backwards", |count| {
            rows(count, ROW - 2, |turn| count - 1 - turn)
        }),
        ("the same, shuffled", |count| {
            rows(count, ROW - 2, |turn| turn * 7919 % count)
        }),
    ];
    // The first call starts the device.
    rows(1, ROW, |turn| turn);
    println!("on {}: {FEW} and {} calls", Device::current(), 10 * FEW);
    for (name, case) in cases {
        let [few, many] = [FEW, 10 * FEW].map(|count| {
            let start = Instant::now();
            case(count);
            start.elapsed().as_secs_f64()
        });
        println!("{name:22}{few:8.3} s{many:8.3} s   ratio {:.1}", many / few);
    }
}
