//! How many loops of a nest run in parallel.

use crate::harness::*;
use hetacc::offload;

#[offload]
fn transpose(x: &[i32], rows: usize, columns: usize, out: &mut [i32]) {
    for r in 0..rows {
        for c in 0..columns {
            out[c * rows + r] = x[r * columns + c];
        }
    }
}

#[test]
fn two_levels_collapse_whatever_their_shape() {
    for (rows, columns) in [
        (1, 1),
        (1, 3000),
        (3000, 1),
        (33, 65),
        (257, 3),
        (128, 128),
        (0, 5),
        (5, 0),
    ] {
        let x = integers(rows * columns, 1);
        same_at_depth(2, || {
            filled(9, x.len(), |out| transpose(&x, rows, columns, out))
        });
    }
}

#[offload]
fn number_cells([a, b, c, d]: [usize; 4], out: &mut [[usize; 4]]) {
    for i in 0..a {
        let block = i * b;
        for j in 0..b {
            let plane = (block + j) * c;
            for k in 0..c {
                for l in 0..d {
                    out[(plane + k) * d + l] = [i, j, k, l];
                }
            }
        }
    }
}

#[test]
fn four_levels_collapse_across_lets() {
    for shape in [
        [3, 5, 7, 11],
        [1, 1, 1, 300],
        [300, 1, 2, 1],
        [2, 33, 1, 3],
        [4, 4, 0, 4],
    ] {
        let cells = shape.iter().product();
        same_at_depth(4, || filled([9; 4], cells, |out| number_cells(shape, out)));
    }
}

#[offload]
fn mixed_headers(n: i32, out: &mut [i64]) {
    for z in (-2..=2_i8).rev() {
        for y in (0..n).step_by(2) {
            for x in 1..=9_u16 {
                let at = (i32::from(z) + 2) * n * 10 + y * 10 + x as i32;
                out[at as usize] = i64::from(z) * 10_000 + i64::from(y) * 100 + i64::from(x);
            }
        }
    }
}

#[test]
fn each_level_has_its_own_type_and_direction() {
    same_at_depth(3, || filled(9, 5 * 13 * 10, |out| mixed_headers(13, out)));
}

#[offload]
fn multiply(a: &[f32], b: &[f32], n: usize, c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            for k in 0..n {
                c[i * n + j] += a[i * n + k] * b[k * n + j];
            }
        }
    }
}

#[test]
fn a_level_that_carries_a_dependence_stays_serial_and_in_order() {
    let (a, b) = (singles(37 * 37, 1), singles(37 * 37, 2));
    same_at_depth(2, || filled(0.0, a.len(), |c| multiply(&a, &b, 37, c)));
}

#[offload]
fn rows_with_a_head(n: usize, heads: &mut [usize], out: &mut [usize]) {
    for i in 0..heads.len() {
        heads[i] += 1;
        for j in 0..n {
            out[i * n + j] = heads[i] + j;
        }
    }
}

#[test]
fn a_statement_between_levels_runs_once_even_if_the_inner_loop_is_empty() {
    for n in [0, 17] {
        same_at_depth(1, || {
            let (mut heads, mut out) = (indices(50, 100, 1), vec![9; 50 * n]);
            rows_with_a_head(n, &mut heads, &mut out);
            (heads, out)
        });
    }
}

#[offload(collapse(2))]
fn two_of_three(n: usize, out: &mut [usize]) {
    for i in 0..n {
        for j in 0..n {
            for k in 0..n {
                out[(i * n + j) * n + k] = i + 2 * j + 3 * k;
            }
        }
    }
}

#[test]
fn collapse_sets_the_depth() {
    same_at_depth(2, || filled(9, 11 * 11 * 11, |out| two_of_three(11, out)));
}

#[offload]
fn skip_and_stop(x: &[i32], n: usize, skipped: &mut [i32], stopped: &mut [i32]) {
    for i in 0..n {
        for j in 0..n {
            if x[i * n + j] < 0 {
                continue;
            }
            skipped[i * n + j] = 1;
        }
    }
    for i in 0..n {
        for j in 0..n {
            if x[i * n + j] < -800 {
                break;
            }
            stopped[i * n + j] = 1;
        }
    }
}

#[test]
fn continue_leaves_a_level_parallel_and_break_does_not() {
    let x = integers(40 * 40, 1);
    let case = || {
        let (mut skipped, mut stopped) = (vec![9; x.len()], vec![9; x.len()]);
        skip_and_stop(&x, 40, &mut skipped, &mut stopped);
        (skipped, stopped)
    };
    same(case);
    for device in devices() {
        let (_, report) = run_on(&device, case);
        assert_eq!([report.loops[0].depth, report.loops[1].depth], [2, 1]);
    }
}

#[offload]
fn add_rows(stride: usize, rows: usize, columns: usize, out: &mut [usize]) {
    for r in 0..rows {
        for c in 0..columns {
            out[r * columns + c * stride] += c + 1;
        }
    }
}

#[test]
fn the_depth_follows_each_calls_sizes() {
    for (stride, depth) in [(1, 2), (0, 1), (1, 2)] {
        same_at_depth(depth, || {
            filled(0, 30 * 20, |out| add_rows(stride, 30, 20, out))
        });
    }
}

#[derive(Clone, Copy)]
struct Frame {
    side: usize,
}

impl Frame {
    fn inside(self) -> std::ops::Range<usize> {
        let last = self.side - 1;
        1..last
    }
}

fn below(row: usize) -> std::ops::Range<usize> {
    0..row
}

#[offload]
fn mark_inside(frame: Frame, grid: &mut [usize]) {
    for row in frame.inside() {
        for column in frame.inside().rev() {
            grid[row * frame.side + column] = 10 * row + column;
        }
    }
}

#[offload]
fn mark_below(side: usize, grid: &mut [usize]) {
    for row in 0..side {
        for column in below(row) {
            grid[row * side + column] = 1;
        }
    }
}

#[test]
fn an_inner_range_may_come_from_a_helper() {
    let inside = |side| {
        same_at_depth(2, || {
            filled(0, side * side, |grid| mark_inside(Frame { side }, grid))
        })
    };
    assert_eq!(
        inside(4),
        [0, 0, 0, 0, 0, 11, 12, 0, 0, 21, 22, 0, 0, 0, 0, 0]
    );
    inside(70);
    let below = same_at_depth(2, || filled(0, 9, |grid| mark_below(3, grid)));
    assert_eq!(below, [0, 0, 0, 1, 0, 0, 1, 1, 0]);
}
