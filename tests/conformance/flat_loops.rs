//! Loops that take their counter apart, and rows that start at different places or are read many times.

use crate::harness::*;
use hetacc::offload;

#[offload]
fn product(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    for (at, sum) in c.iter_mut().enumerate() {
        let (i, j) = (at / n, at % n);
        *sum = (0..7).map(|k| a[i * 7 + k] * b[k * n + j]).sum();
    }
}

#[test]
fn a_loop_over_whole_rows_is_a_nest() {
    let [a, b] = [1, 2].map(|seed| singles(7 * 37, seed));
    rearranged(2, 1, || filled(0.0, 9 * 37, |c| product(&a, &b, c, 37)));
    // A short last row, and rows too short to gain.
    for (len, n) in [(9 * 37 + 5, 37), (30, 37), (9 * 3, 3)] {
        rearranged(1, 1, || filled(0.0, len, |c| product(&a, &b, c, n)));
    }
    same_panic(|| filled(0.0, 38 * 37, |c| product(&a, &b, c, 37)));
}

#[offload]
fn coordinates(out: &mut [[usize; 3]], [nx, ny, nz]: [usize; 3]) {
    for at in 0..nx * ny * nz {
        out[at] = [at % nx, at / nx % ny, at / (nx * ny)];
    }
}

#[offload]
fn pixels(out: &mut [[i32; 2]], first: i32, width: i32) {
    for (at, pixel) in out.iter_mut().enumerate() {
        let at = at as i32 + first;
        *pixel = [at % width, at / width];
    }
}

#[offload]
fn narrow_pixels(out: &mut [[i8; 2]], width: i8) {
    for (at, pixel) in out.iter_mut().enumerate() {
        *pixel = [at as i8 % width, at as i8 / width];
    }
}

#[test]
fn each_quotient_and_remainder_is_the_serial_one() {
    let case = |shape @ [nx, ny, nz]: [usize; 3]| {
        move || filled([0; 3], nx * ny * nz, |out| coordinates(out, shape))
    };
    rearranged(3, 1, case([17, 18, 3]));
    same(case([17, 2, 5]));
    same(case([1, 40, 2]));
    for (first, width) in [(0, 20), (-40, 20), (7, 20), (0, -20)] {
        same(|| filled([0; 2], 100, |out| pixels(out, first, width)));
    }
    for len in [120, 140, 300] {
        same(|| filled([0; 2], len, |out| narrow_pixels(out, 20)));
    }
}

#[offload]
fn relax(u: &mut [f32], n: usize, colour: usize) {
    for i in 1..n - 1 {
        for j in (1 + (i + colour) % 2..n - 1).step_by(2) {
            let at = i * n + j;
            u[at] = 0.25 * (u[at - 1] + u[at + 1] + u[at - n] + u[at + n]);
        }
    }
}

#[test]
fn one_colour_of_a_chessboard_is_parallel_in_both_loops() {
    for (n, colour) in [(20, 0), (20, 1), (21, 0), (21, 1)] {
        let u = singles(n * n, 1);
        rearranged(2, 1, || written(&u, |u| relax(u, n, colour)));
    }
    for n in [3, 4] {
        same(|| written(&singles(n * n, 1), |u| relax(u, n, 0)));
    }
}

#[offload]
fn nearest(points: &[f32], centres: &[f32], labels: &mut [usize], d: usize) {
    for (point, label) in points.chunks(d).zip(labels) {
        let mut least = f32::MAX;
        for (number, centre) in centres.chunks(d).enumerate() {
            let each = point.iter().zip(centre).map(|(x, y)| (x - y) * (x - y));
            let distance: f32 = each.sum();
            if distance < least {
                (least, *label) = (distance, number);
            }
        }
    }
}

#[offload]
fn best_scores(queries: &[f64], keys: &[f64], best: &mut [f64], d: usize) {
    for i in 0..best.len() {
        let mut highest = f64::MIN;
        for j in 0..keys.len() / d {
            let mut score = 0.0;
            for k in 0..d {
                score += queries[i * d + k] * keys[j * d + k];
            }
            highest = highest.max(score);
        }
        best[i] = highest;
    }
}

#[test]
fn a_row_that_is_read_many_times_may_have_any_length() {
    const ROWS: usize = 4099;
    // The longest that a thread copies has 128 `f64`s.
    for d in [3, 128, 129] {
        let [queries, keys] = [(ROWS, 1), (4, 2)].map(|(rows, seed)| floats(rows * d, seed));
        alike(false, || {
            filled(0.0, ROWS, |best| best_scores(&queries, &keys, best, d))
        });
    }
    let centres = singles(6 * 5, 2);
    for len in [ROWS * 5, ROWS * 5 - 2] {
        let points = singles(len, 1);
        alike(false, || {
            filled(9, ROWS, |labels| nearest(&points, &centres, labels, 5))
        });
    }
}

#[offload]
fn running_columns(a: &mut [f32], [rows, columns, pitch]: [usize; 3]) {
    for j in 0..columns {
        for i in 1..rows {
            a[i * pitch + j] += a[(i - 1) * pitch + j];
        }
    }
}

#[test]
fn the_steps_down_a_column_keep_their_order_whatever_its_pitch() {
    for shape in [[300, 40, 41], [300, 2100, 2100], [300, 1, 1], [300, 5, 0]] {
        let a = singles(300 * shape[2] + 5, 1);
        alike(false, || written(&a, |a| running_columns(a, shape)));
    }
}

#[offload]
fn weigh_nearest(points: &[f32], centres: &[f32], weights: &[f32], out: &mut [f32], d: usize) {
    for i in 0..out.len() {
        let (mut least, mut label) = (f32::MAX, 0);
        for j in 0..centres.len() / d {
            let mut distance = 0.0;
            for k in 0..d {
                distance += (points[i * d + k] - centres[j * d + k]).abs();
            }
            if distance < least {
                (least, label) = (distance, j);
            }
        }
        out[i] += least * weights[label];
    }
}

#[test]
fn a_loop_that_copies_its_row_panics_as_it_is_written() {
    let mut points = singles(4100 * 3, 1);
    let mut centres = singles(6 * 3, 2);
    centres[15] = 100.0;
    let weigh = |points: &[f32], out: &mut [f32]| {
        weigh_nearest(points, &centres, &[1.0, 2.0, 3.0, 4.0, 5.0], out, 3)
    };
    alike(false, || filled(1.0, 4100, |out| weigh(&points, out)));
    same_until_panic(&[1.0; 4100], 4099, |out| {
        weigh(&points[..4100 * 3 - 1], out)
    });
    points[3000 * 3] = 100.0;
    same_until_panic(&[1.0; 4100], 3000, |out| weigh(&points, out));
}

#[offload]
fn row_histograms(values: &[u8], counts: &mut [u32], [rows, n, pitch]: [usize; 3]) {
    for i in 0..rows {
        for j in 0..n {
            counts[i * pitch + usize::from(values[i * n + j])] += 1;
        }
    }
}

#[test]
fn a_few_rows_are_counted_by_many_threads() {
    let values = Vec::from_iter(integers(5 * 700, 1).into_iter().map(|x| x as u8));
    let count = |len, pitch| {
        filled(3, len, |counts| {
            row_histograms(&values, counts, [5, 700, pitch])
        })
    };
    rearranged(2, 1, || count(5 * 256, 256));
    same_panic(|| count(4 * 256 + 9, 256));
}

#[offload]
fn look_up(x: &mut [f64], n: usize) {
    for at in 0..x.len() {
        let mut table = [1.0; 4096];
        table[at / n % 4096] = 2.0;
        x[at] += table[at % n % 4096];
    }
}

#[test]
fn a_nest_has_room_for_a_large_variable() {
    rearranged(2, 1, || filled(0.5, 3 * 16, |x| look_up(x, 16)));
}
