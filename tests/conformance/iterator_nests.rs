//! Nests that are written with iterators, whose last row may be short. They run as those with indices do where it is not.

use crate::harness::*;
use hetacc::offload;
use itertools::izip;

#[offload]
fn small_products(a: &[f32], b: &[f32], c: &mut [f32]) {
    for ((c, a), b) in c.chunks_mut(64).zip(a.chunks(64)).zip(b.chunks(64)) {
        for (sums, factors) in c.chunks_mut(8).zip(a.chunks(8)) {
            for (j, sum) in sums.iter_mut().enumerate() {
                *sum = factors
                    .iter()
                    .zip(b.chunks(8))
                    .map(|(x, row)| x * row[j])
                    .sum();
            }
        }
    }
}

#[test]
fn chunks_of_chunks_are_a_nest() {
    let [a, b] = [1, 2].map(|seed| singles(640, seed));
    rearranged(3, 1, || filled(0.0, 640, |c| small_products(&a, &b, c)));
    same(|| filled(0.0, 597, |c| small_products(&a, &b, c)));
    same(|| filled(0.0, 640, |c| small_products(&a[..610], &b[..608], c)));
    same_panic(|| filled(0.0, 640, |c| small_products(&a, &b[..603], c)));
}

#[offload]
fn lower_half(a: &[f32], c: &mut [f32], n: usize) {
    for (i, (sums, left)) in c.chunks_mut(n).zip(a.chunks(n)).enumerate() {
        for (sum, right) in sums[..=i].iter_mut().zip(a.chunks(n)) {
            *sum = left.iter().zip(right).map(|(x, y)| x * y).sum();
        }
    }
}

#[test]
fn the_start_of_each_row_is_a_triangle() {
    let a = singles(400, 1);
    rearranged(2, 1, || filled(7.0, 400, |c| lower_half(&a, c, 20)));
    same(|| filled(7.0, 400, |c| lower_half(&a[..391], c, 20)));
}

#[offload]
fn convolve(image: &[f32], filter: &[f32], out: &mut [f32], n: usize, side: usize) {
    let width = n + side - 1;
    for (y, row) in out.chunks_mut(n).enumerate() {
        for (x, out) in row.iter_mut().enumerate() {
            let lines = filter.chunks(side).zip(image[y * width..].chunks(width));
            *out = lines.fold(0.0, |sum, (weights, line)| {
                weights
                    .iter()
                    .zip(&line[x..])
                    .fold(sum, |sum, (weight, pixel)| sum + weight * pixel)
            });
        }
    }
}

#[test]
fn a_window_over_the_rest_of_a_row_has_its_whole_size() {
    let filter = singles(9, 2);
    // The second has enough pixels for a thread to take several rows in step, and rows left over.
    for [rows, n] in [[5, 7], [515, 530]] {
        let image = singles((rows + 2) * (n + 2), 1);
        rearranged(2, 1, || {
            filled(0.0, rows * n, |out| convolve(&image, &filter, out, n, 3))
        });
    }
    let image = singles(53, 1);
    same(|| filled(0.0, 35, |out| convolve(&image, &filter[..8], out, 7, 3)));
}

#[offload]
fn second_differences(u: &[f32], out: &mut [f32], n: usize) {
    for (out, rows) in out.chunks_mut(n).skip(1).zip(u.windows(3 * n).step_by(n)) {
        let (above, rest) = rows.split_at(n);
        let (row, below) = rest.split_at(n);
        let around = row.windows(3).zip(&above[1..]).zip(&below[1..]);
        for (out, ((row, above), below)) in out[1..].iter_mut().zip(around) {
            *out = above + below + row[0] + row[2] - 4.0 * row[1];
        }
    }
}

#[test]
fn windows_of_rows_are_a_nest() {
    let u = singles(300, 1);
    rearranged(2, 1, || {
        filled(7.0, 300, |out| second_differences(&u, out, 20))
    });
    same(|| filled(7.0, 265, |out| second_differences(&u, out, 20)));
}

#[offload]
fn column_totals(table: &[f32], sums: &mut [f32]) {
    let n = sums.len();
    for (j, sum) in sums.iter_mut().enumerate() {
        *sum = table.iter().skip(j).step_by(n).sum();
    }
}

#[offload]
fn rows_by_columns(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    for (sums, factors) in c.chunks_mut(n).zip(a.chunks(n)) {
        for (j, sum) in sums.iter_mut().enumerate() {
            let column = b.iter().skip(j).step_by(n);
            *sum = factors.iter().zip(column).map(|(x, y)| x * y).sum();
        }
    }
}

#[test]
fn a_column_may_be_every_nth_element() {
    let [a, b] = [1, 2].map(|seed| singles(4900, seed));
    for len in [0, 3, 4897, 4900] {
        same(|| filled(7.0, 7, |sums| column_totals(&a[..len], sums)));
        same(|| filled(7.0, 4900, |c| rows_by_columns(&a, &b[..len], c, 70)));
    }
    rearranged(2, 1, || {
        filled(7.0, 4900, |c| rows_by_columns(&a, &b, c, 70))
    });
}

#[offload]
fn there_and_back(a: &[f32], x: &mut [f32], n: usize) -> Vec<f32> {
    let mut kept = vec![9.0; n];
    for (a, x) in izip!(a.chunks(n), x.chunks_mut(n)) {
        let mut value = 0.0;
        for (a, kept, x) in izip!(a, &mut kept, &mut *x) {
            value = a - 0.5 * value;
            *kept = value;
            *x = 2.0 * value;
        }
        for (x, kept) in x.iter_mut().zip(&kept).rev() {
            *x -= kept * value;
            value = *x;
        }
    }
    kept
}

#[test]
fn scratch_may_be_filled_beside_whole_rows() {
    let a = singles(600, 1);
    same(|| {
        let mut x = vec![0.0; 600];
        (there_and_back(&a, &mut x, 20), x)
    });
}

#[offload]
fn zipped(a: &hetacc::Array<f64>, b: &mut hetacc::Array<f64>, n: usize) {
    for (a, b) in itertools::izip!(a.chunks(n), b.chunks_mut(n)) {
        b[1] += a[0];
    }
}

#[test]
fn an_izip_leaves_its_arrays_on_the_device() {
    moves(2 * 320, 312, || {
        let [a, mut b] = [1, 2].map(|seed| hetacc::Array::from(floats(40, seed)));
        a.upload();
        b.upload();
        (0..3).for_each(|_| zipped(&a, &mut b, 2));
        b.to_vec()
    });
}
