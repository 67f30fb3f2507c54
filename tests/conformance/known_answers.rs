//! Mistakes that similar tools have made, and results that others have published.

use crate::harness::*;
use hetacc::offload;

#[offload(copyout(c))]
fn clear_the_middle(c: &mut [i32]) {
    for i in 1..3 {
        c[i] = 0;
    }
}

#[test]
fn copying_back_keeps_what_was_not_written() {
    assert_eq!(same(|| filled(9, 4, clear_the_middle)), [9, 0, 0, 9]);
}

#[derive(Clone, Copy)]
struct Parameters {
    gain: f32,
}

#[offload]
fn fill_with_gain(p: &Parameters, out: &mut [f32]) {
    for i in 0..out.len() {
        out[i] = p.gain;
    }
}

#[test]
fn a_second_launch_sees_new_arguments() {
    let out = same(|| {
        let (mut p, mut out) = (Parameters { gain: 1.0 }, [0.0; 8]);
        fill_with_gain(&p, &mut out);
        p.gain = 2.0;
        fill_with_gain(&p, &mut out);
        out
    });
    assert_eq!(out, [2.0; 8]);
}

#[offload(reduction(min: low), reduction(max: high))]
fn extremes(x: &[i32], mut low: i32, mut high: i32) -> (i32, i32) {
    for i in 0..x.len() {
        low = low.min(x[i]);
        high = high.max(x[i]);
    }
    (low, high)
}

#[test]
fn an_empty_reduction_keeps_its_start() {
    assert_eq!(same(|| extremes(&[], 7, 7)), (7, 7));
}

#[test]
fn zero_is_not_taken_for_the_identity() {
    assert_eq!(same(|| extremes(&[-5, -1, -3], 0, i32::MIN)).1, -1);
    assert_eq!(same(|| extremes(&[5, 1, 3], i32::MAX, 0)).0, 1);
}

#[offload(reduction(+: s))]
fn add_indices(mut s: u64, n: u64) -> u64 {
    for i in 0..n {
        s += i;
    }
    s
}

#[test]
fn the_start_is_counted_once() {
    assert_eq!(same(|| add_indices(42, 6)), 57);
}

#[test]
fn the_index_is_wider_than_32_bits() {
    for device in devices() {
        let (n, expected) = match is_fast(&device) {
            false => (300_000, 44_999_850_000),
            true => (3_000_000_000, 4_499_999_998_500_000_000),
        };
        assert_eq!(
            run_on(&device, || add_indices(0, n)).0,
            expected,
            "on {device}"
        );
    }
}

struct Grid {
    data: Vec<f64>,
}

#[offload]
fn double(g: &mut Grid) {
    for i in 0..g.data.len() {
        g.data[i] *= 2.0;
    }
}

#[test]
fn a_field_is_transferred() {
    let data = same(|| {
        let mut g = Grid {
            data: vec![1.0, 2.0, 3.0],
        };
        double(&mut g);
        g.data
    });
    assert_eq!(data, [2.0, 4.0, 6.0]);
}

#[offload]
fn spread_mask(out: &mut [f64]) -> u32 {
    let mask = !0;
    for i in 0..out.len() {
        out[i] = mask as f64;
    }
    mask
}

#[test]
fn a_statement_after_the_loop_decides_a_captures_type() {
    let out = same(|| filled(0.0, 3, |out| assert_eq!(spread_mask(out), u32::MAX)));
    assert_eq!(out, [4294967295.0; 3]);
}

#[offload]
fn babel_stream(n: usize) -> [Vec<f64>; 3] {
    let (mut a, mut b, mut c, s) = (vec![0.1; n], vec![0.2; n], vec![0.0; n], 0.4);
    for _ in 0..100 {
        #[offload]
        for i in 0..n {
            c[i] = a[i];
        }
        #[offload]
        for i in 0..n {
            b[i] = s * c[i];
        }
        #[offload]
        for i in 0..n {
            c[i] = a[i] + b[i];
        }
        #[offload]
        for i in 0..n {
            a[i] = b[i] + s * c[i];
        }
    }
    [a, b, c]
}

#[test]
fn babel_stream_gives_its_published_values() {
    let published = [
        1.6870319358849757e-3,
        7.029299732854065e-4,
        2.4602549064989226e-3,
    ];
    assert_eq!(
        same(|| babel_stream(100)),
        published.map(|value| [value; 100])
    );
}

/// The largest change in every hundredth step.
#[offload]
fn jacobi(n: usize, steps: usize) -> Vec<f64> {
    let mut grid = vec![0.0_f64; n * n];
    grid[..n].fill(1.0);
    let (mut next, mut changes) = (grid.clone(), Vec::new());
    for step in 0..steps {
        let mut change = 0.0_f64;
        #[offload(reduction(max: change))]
        for r in 1..n - 1 {
            for c in 1..n - 1 {
                let at = r * n + c;
                next[at] = 0.25 * (grid[at - n] + grid[at + n] + grid[at - 1] + grid[at + 1]);
                change = change.max((next[at] - grid[at]).abs());
            }
        }
        std::mem::swap(&mut grid, &mut next);
        if step % 100 == 0 {
            changes.push(change);
        }
    }
    changes
}

#[test]
fn jacobi_gives_its_published_digits() {
    let published = [
        "0.250000", "0.002397", "0.001204", "0.000804", "0.000603", "0.000483", "0.000403",
        "0.000345", "0.000302", "0.000269",
    ];
    // In a hundred steps the far edges have no effect on these digits.
    let (n, steps) = if cfg!(debug_assertions) || is_simulated() {
        (64, 101)
    } else {
        (256, 901)
    };
    let changes = same_at_depth(2, || jacobi(n, steps));
    let digits: Vec<_> = changes
        .iter()
        .map(|change| format!("{change:.6}"))
        .collect();
    assert_eq!(digits, published[..=steps / 100]);
}
