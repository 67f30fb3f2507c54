//! Loops whose reads, bins or trip counts come from data.

use crate::harness::*;
use hetacc::offload;

#[offload]
fn private_scratch(bins: &[usize], o: &mut [f64]) {
    for i in 0..o.len() {
        let mut q = [0.0; 5];
        q[bins[i]] += i as f64;
        for d in 1..5 {
            q[d] += 0.5 * q[d - 1];
        }
        o[i] = q[4];
    }
}

#[test]
fn scratch_is_fresh_in_each_iteration() {
    let bins = indices(5000, 5, 1);
    same(|| filled(9.0, bins.len(), |o| private_scratch(&bins, o)));
}

#[offload]
fn gather(a: &[f32], index: &[usize], o: &mut [f32]) {
    let n = o.len();
    for i in 0..n {
        o[i] = a[index[i]] - a[(i + 1) % n];
    }
}

#[test]
fn a_gather_is_parallel_and_checked() {
    let (a, mut index) = (singles(3000, 1), indices(2000, 3000, 2));
    same(|| filled(9.0, 2000, |o| gather(&a, &index, o)));
    index[1234] = 3000;
    let panic = same_panic(|| filled(9.0, 2000, |o| gather(&a, &index, o)));
    assert_eq!(
        panic.message,
        "index out of bounds: the len is 3000 but the index is 3000"
    );
}

struct Sparse {
    start: Vec<usize>,
    col: Vec<usize>,
    v: Vec<f64>,
}

/// Rows that are empty, shorter than a warp, and many warps long.
fn sparse(columns: usize) -> Sparse {
    let lengths = indices(200, 70, 1)
        .into_iter()
        .chain([0, 1, 32, 33, 5000, 0]);
    let mut start = vec![0];
    for length in lengths {
        start.push(start[start.len() - 1] + length);
    }
    let entries = start[start.len() - 1];
    Sparse {
        start,
        col: indices(entries, columns, 2),
        v: floats(entries, 3),
    }
}

#[offload]
fn multiply_by_rows(Sparse { start, col, v }: &Sparse, x: &[f64], y: &mut [f64]) {
    for i in 0..y.len() {
        let mut sum = 0.0;
        for s in start[i]..start[i + 1] {
            sum += v[s] * x[col[s]];
        }
        y[i] = sum;
    }
}

#[offload]
fn multiply_by_lanes(matrix: &Sparse, x: &[f64], y: &mut [f64]) {
    #[offload]
    for i in 0..y.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for s in matrix.start[i]..matrix.start[i + 1] {
            sum += matrix.v[s] * x[matrix.col[s]];
        }
        y[i] += sum;
    }
}

#[test]
fn sparse_rows_keep_their_serial_order_without_a_clause() {
    let (matrix, x) = (sparse(300), floats(300, 4));
    same_at_depth(1, || filled(9.0, 206, |y| multiply_by_rows(&matrix, &x, y)));
}

#[test]
fn sparse_rows_over_lanes_give_the_same_bits_on_every_back_end() {
    let (matrix, x) = (sparse(300), floats(300, 4));
    let case = || filled(1.0, 206, |y| multiply_by_lanes(&matrix, &x, y));
    for (y, expected) in agreed(case).into_iter().zip(serial(case)) {
        assert_close(y, expected, 1e-13);
    }
}

#[test]
fn a_panic_in_one_lane_ends_the_loop() {
    let (mut matrix, x) = (sparse(300), floats(300, 4));
    let long_row = matrix.start[204];
    matrix.col[long_row + 77] = 301;
    matrix.col[long_row + 96] = 302;
    let panic = same_panic(|| filled(1.0, 206, |y| multiply_by_lanes(&matrix, &x, y)));
    assert!(panic.message.ends_with("the index is 301"), "{panic:?}");
}

#[offload]
fn count_in_columns(bins: &[usize], n: usize, q: &mut [u32]) {
    for i in 0..n {
        for s in 0..4 {
            let bin = bins[4 * i + s];
            q[bin * n + i] += 1;
        }
    }
}

#[test]
fn an_owned_column_is_parallel() {
    let bins = indices(4 * 500, 6, 1);
    same_at_depth(1, || {
        filled(1, 6 * 500, |q| count_in_columns(&bins, 500, q))
    });
}

#[test]
fn an_owned_column_cannot_wrap_into_its_neighbour() {
    let mut bins = vec![0; 4 * 3];
    // Times three this wraps to 2, an element of the last column.
    bins[0] = usize::MAX / 3 + 1;
    for device in devices() {
        let panic = panic_on(&device, || count_in_columns(&bins, 3, &mut [0; 6]));
        assert!(panic.message.contains("overflow"), "on {device}: {panic:?}");
    }
}

#[offload]
fn collatz_steps(limit: u32, steps: &mut [u32]) {
    for i in 0..steps.len() {
        let (mut value, mut count) = (i as u64 + 1, 0);
        while value != 1 {
            if count == limit {
                break;
            }
            value = if value & 1 == 0 {
                value / 2
            } else {
                3 * value + 1
            };
            count += 1;
        }
        steps[i] = count;
    }
}

#[test]
fn an_escape_loop_is_parallel() {
    assert_eq!(
        same(|| filled(9, 3000, |steps| collatz_steps(120, steps)))[26],
        111
    );
}
