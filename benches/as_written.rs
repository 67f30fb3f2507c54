//! What it costs to leave a program as it is written, on the device in `HETACC_DEVICE`.
//!
//! Each case is timed beside the plainest other way to get its result. Their data starts and ends on the host.

use hetacc::{Device, observe, offload};
use std::time::Instant;

const ROWS: usize = 1_000_000;
const ROW: usize = 16;
const BINS: usize = 1000;
const NODES: usize = 1024;

#[offload]
fn scale_rows(rows: &mut [Vec<f64>]) {
    for row in rows {
        for x in row {
            *x = *x * 0.5 + 1.0;
        }
    }
}

#[offload]
fn scale_flat(cells: &mut [f64]) {
    for row in cells.chunks_exact_mut(ROW) {
        for x in row {
            *x = *x * 0.5 + 1.0;
        }
    }
}

macro_rules! histogram {
    ($name:ident, $($clause:tt)*) => {
        #[offload($($clause)*)]
        fn $name(values: &[f64], bins: &mut [f64]) {
            for (i, value) in values.iter().enumerate() {
                bins[i * 7919 % BINS] += value;
            }
        }
    };
}

histogram!(exact_histogram, reduction(+: bins));
histogram!(atomic_histogram, atomic(bins));

#[offload(private(sums))]
fn smooth_checked(cells: &mut [f64], sums: &mut [f64]) {
    for row in cells.chunks_exact_mut(ROW) {
        for k in (0..sums.len()).rev() {
            sums[k] = row[k] + row[(k + 1) % ROW];
        }
        for k in 0..sums.len() {
            row[k] = 0.25 * (sums[k] + sums[(k + ROW - 1) % ROW]);
        }
    }
}

#[offload]
fn smooth_inferred(cells: &mut [f64], sums: &mut [f64]) {
    for row in cells.chunks_exact_mut(ROW) {
        for k in 0..sums.len() {
            sums[k] = row[k] + row[(k + 1) % ROW];
        }
        for k in 0..sums.len() {
            row[k] = 0.25 * (sums[k] + sums[(k + ROW - 1) % ROW]);
        }
    }
}

#[offload]
fn paths_in_place(d: &mut [f32], n: usize) {
    for k in 0..n {
        for i in 0..n {
            for j in 0..n {
                d[i * n + j] = d[i * n + j].min(d[i * n + k] + d[k * n + j]);
            }
        }
    }
}

#[offload]
fn paths_by_copy(d: &mut Vec<f32>, n: usize) {
    let mut next = d.clone();
    for k in 0..n {
        #[offload]
        for i in 0..n {
            for j in 0..n {
                next[i * n + j] = d[i * n + j].min(d[i * n + k] + d[k * n + j]);
            }
        }
        std::mem::swap(d, &mut next);
    }
}

/// The median of several calls in milliseconds, after one that shows where it runs.
fn time(mut case: impl FnMut()) -> f64 {
    let ((), report) = observe(&mut case);
    assert!(report.loops.iter().all(|row| row.parallel), "{report}");
    let mut times = [0.0; 7].map(|_| {
        let start = Instant::now();
        case();
        start.elapsed().as_secs_f64() * 1e3
    });
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn compare(name: &str, written: impl FnMut(), other: impl FnMut()) {
    let written = time(written);
    let other = time(other);
    println!(
        "{name:36}{written:9.2} ms{other:9.2} ms   ratio {:.2}",
        written / other
    );
}

fn main() {
    println!("on {}", Device::current());
    let mut cells = Vec::from_iter((0..ROWS * ROW).map(|i| (i % 1001) as f64));
    let mut rows = Vec::from_iter(cells.chunks(ROW).map(<[f64]>::to_vec));
    compare(
        "rows, against a flat array",
        || scale_rows(&mut rows),
        || scale_flat(&mut cells),
    );
    assert!(rows.iter().flatten().eq(&cells));

    let [mut exact, mut atomic] = [[0.0; BINS]; 2];
    compare(
        "`reduction`, against `atomic`",
        || exact_histogram(&cells, &mut exact),
        || atomic_histogram(&cells, &mut atomic),
    );
    assert!(
        exact
            .iter()
            .zip(atomic)
            .all(|(exact, atomic)| (exact - atomic).abs() < 1e-9 * exact)
    );

    let mut other = cells.clone();
    compare(
        "`private`, against inferred",
        || smooth_checked(&mut cells, &mut [0.0; ROW]),
        || smooth_inferred(&mut other, &mut [0.0; ROW]),
    );
    assert!(cells == other);

    let mut lengths = Vec::from_iter((0..NODES * NODES).map(|i| (i * 7919 % 1009) as f32));
    let mut other = lengths.clone();
    compare(
        "Floyd-Warshall, against two arrays",
        || paths_in_place(&mut lengths, NODES),
        || paths_by_copy(&mut other, NODES),
    );
    assert!(lengths == other);
}
