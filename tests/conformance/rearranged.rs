//! Nests that run in another order than they are written in: interchange, triangles, accumulators and distribution.

use crate::harness::*;
use hetacc::offload;

#[offload]
fn product_ikj(a: &[f32], b: &[f32], c: &mut [f32], [n, m, p]: [usize; 3]) {
    for i in 0..n {
        for j in 0..p {
            c[i * p + j] *= 0.75;
        }
        for k in 0..m {
            let factor = a[i * m + k];
            for j in 0..p {
                c[i * p + j] += factor * b[k * p + j];
            }
        }
    }
}

#[offload]
fn product_kji(a: &[f32], b: &[f32], c: &mut [f32], [n, m, p]: [usize; 3]) {
    for k in 0..m {
        for j in 0..p {
            for i in 0..n {
                c[i * p + j] += a[i * m + k] * b[k * p + j];
            }
        }
    }
}

#[offload]
fn product_in_chunks(a: &[f32], b: &[f32], c: &mut [f32], [_, m, p]: [usize; 3]) {
    for (sums, factors) in c.chunks_mut(p).zip(a.chunks(m)) {
        sums.iter_mut().for_each(|sum| *sum = 0.0);
        for (factor, row) in factors.iter().zip(b.chunks(p)) {
            for (sum, x) in sums.iter_mut().zip(row) {
                *sum += factor * x;
            }
        }
    }
}

#[test]
fn a_product_has_two_parallel_loops_in_any_order() {
    for shape @ [n, m, p] in [[5, 3, 7], [259, 19, 261]] {
        let (a, b, c) = (singles(n * m, 1), singles(m * p, 2), singles(n * p, 3));
        for product in [product_ikj, product_kji, product_in_chunks] {
            rearranged(2, 1, || written(&c, |c| product(&a, &b, c, shape)));
        }
    }
}

#[test]
fn an_empty_loop_or_a_short_last_row_leaves_the_nest_as_it_is() {
    let (a, b, c) = (singles(40, 1), singles(40, 2), singles(40, 3));
    for shape in [[4, 0, 5], [4, 5, 0], [0, 4, 5]] {
        same(|| written(&c, |c| product_ikj(&a, &b, c, shape)));
    }
    for (of_a, of_b, of_c) in [(19, 20, 25), (20, 19, 25), (20, 20, 24)] {
        same(|| {
            written(&c[..of_c], |c| {
                product_in_chunks(&a[..of_a], &b[..of_b], c, [5, 4, 5])
            })
        });
    }
}

#[test]
fn a_nest_that_would_go_out_of_bounds_panics_in_the_serial_order() {
    let (a, b) = (singles(30, 1), singles(35, 2));
    same_until_panic(&[1.0; 49], 42, |c| product_ikj(&a, &b, c, [7, 5, 7]));
}

#[offload]
fn lower_gram(a: &[f32], c: &mut [f32], n: usize, m: usize) {
    for i in 0..n {
        for j in 0..=i {
            c[i * n + j] *= 0.5;
        }
        for k in 0..m {
            for j in 0..=i {
                c[i * n + j] += a[i * m + k] * a[j * m + k];
            }
        }
    }
}

#[offload]
fn mirrored_gram(a: &[f32], c: &mut [f32], n: usize, m: usize) {
    for i in 0..n {
        for j in i..n {
            c[i * n + j] = 0.0;
            for k in 0..m {
                c[i * n + j] += a[k * n + i] * a[k * n + j];
            }
            c[i * n + j] /= m as f32;
            c[j * n + i] = c[i * n + j];
        }
    }
}

#[offload]
fn unit_diagonal(a: &[f32], c: &mut [f32], n: usize, m: usize) {
    for i in 0..n - 1 {
        c[i * n + i] = 1.0;
        for j in i + 1..n {
            c[i * n + j] = (0..m).map(|k| a[i * m + k] * a[j * m + k]).sum();
        }
    }
}

#[offload]
fn packed_gram(a: &[f32], c: &mut [f32], n: usize, m: usize) {
    for i in 0..n {
        for j in 0..i {
            for k in 0..m {
                c[i * (i + 1) / 2 + j] += a[i * m + k] * a[j * m + k];
            }
        }
    }
}

#[test]
fn a_triangle_has_two_parallel_loops_and_leaves_the_other_half_alone() {
    for (n, m) in [(9, 4), (301, 11)] {
        let (a, c) = (singles(n * m, 1), singles(n * n, 2));
        for gram in [lower_gram, mirrored_gram] {
            rearranged(2, 1, || written(&c, |c| gram(&a, c, n, m)));
        }
        rearranged(2, 2, || written(&c, |c| unit_diagonal(&a, c, n, m)));
        same(|| written(&c[..n * (n + 1) / 2], |c| packed_gram(&a, c, n, m)));
    }
}

#[offload]
fn column_sums(table: &[f64], sums: &mut [f64]) {
    for row in table.chunks_exact(sums.len()) {
        for (sum, x) in sums.iter_mut().zip(row) {
            *sum += x;
        }
    }
}

#[offload]
fn running_column_sums(table: &mut [f64], rows: usize, columns: usize) {
    for i in 1..rows {
        for j in 0..columns {
            table[i * columns + j] += table[(i - 1) * columns + j];
        }
    }
}

#[offload]
fn times_upper(a: &[f64], x: &[f64], y: &mut [f64], n: usize) {
    for k in 0..n {
        for j in k..n {
            y[j] += x[k] * a[k * n + j];
        }
    }
}

#[test]
fn columns_run_in_parallel_under_a_serial_loop_over_rows() {
    for (rows, columns) in [(3, 5), (517, 70)] {
        let table = floats(rows * columns, 1);
        rearranged(1, 1, || {
            filled(0.5, columns, |sums| column_sums(&table, sums))
        });
        rearranged(1, 1, || {
            written(&table, |table| running_column_sums(table, rows, columns))
        });
    }
    let (a, x) = (floats(150 * 150, 1), floats(150, 2));
    rearranged(1, 1, || filled(0.5, 150, |y| times_upper(&a, &x, y, 150)));
}

#[offload]
fn both_products(a: &[f64], x: &[f64], left: &mut [f64], right: &mut [f64], n: usize, m: usize) {
    for i in 0..n {
        right[i] = 0.0;
        for j in 0..m {
            left[j] += x[i] * a[i * m + j];
            right[i] += a[i * m + j] * x[j];
        }
    }
}

#[offload]
fn there_and_back(a: &[f64], x: &[f64], back: &mut [f64], there: &mut [f64], n: usize, m: usize) {
    for i in 0..n {
        for j in 0..m {
            there[i] += a[i * m + j] * x[j];
        }
        for j in 0..m {
            back[j] += a[i * m + j] * there[i];
        }
    }
}

#[test]
fn arrays_that_need_different_loops_get_a_launch_each() {
    let (n, m) = (150, 141);
    let (a, x) = (floats(n * m, 1), floats(n, 2));
    for products in [both_products, there_and_back] {
        rearranged(1, 2, || {
            let (mut one, mut other) = (floats(m, 3), floats(n, 4));
            products(&a, &x, &mut one, &mut other, n, m);
            (one, other)
        });
    }
}

#[offload]
fn shifted_passes(a: &mut [i64], rows: usize, width: usize, shift: usize) {
    for i in 0..rows {
        let first = a[i * 100];
        for j in 0..width {
            a[i * 100 + j] ^= first >> 3;
        }
        for j in 1..width {
            a[i * 100 + j + shift] = a[i * 100 + j].rotate_left(7);
        }
    }
}

#[offload]
fn passes_apart(a: &mut [i64], b: &mut [i64], rows: usize, width: usize, shift: usize) {
    for i in 0..rows {
        for j in 0..width {
            a[i * 100 + j] ^= 5;
        }
        for j in 1..width - 1 {
            b[i * 100 + j] = a[i * 100 + j + shift];
        }
    }
}

#[test]
fn loops_whose_iterations_would_meet_keep_their_order() {
    let a = Vec::from_iter((0..2000).map(|it| it * it * 7919));
    for shift in [0, 1, 24, 40] {
        same(|| written(&a, |a| shifted_passes(a, 20, 30, shift)));
        let depth = if (1..30).contains(&shift) { 1 } else { 2 };
        rearranged(depth, 1, || {
            filled(0, 2000, |b| passes_apart(&mut a.clone(), b, 20, 30, shift))
        });
    }
}

#[derive(Clone, Copy, Debug)]
struct Pull {
    force: [f32; 2],
    nearest: f32,
    label: u32,
}

#[offload]
fn pulls(at: &[[f32; 2]], out: &mut [Pull]) {
    for i in 0..at.len() {
        out[i].force = [0.0; 2];
        for j in 0..at.len() {
            let gap = [at[j][0] - at[i][0], at[j][1] - at[i][1]];
            if i != j {
                out[i].force[0] += gap[0] / (1.0 + gap[1].abs());
                out[i].force[1] += gap[1] / (1.0 + gap[0].abs());
                out[i].nearest = out[i].nearest.min(gap[0].abs());
            }
        }
    }
}

#[test]
fn fields_that_an_inner_loop_updates_keep_their_order_of_operations() {
    let start = Pull {
        force: [1.0; 2],
        nearest: 9.0,
        label: 7,
    };
    for n in [1, 203] {
        let at = singles(2 * n, 1);
        let out = same(|| filled(start, n, |out| pulls(at.as_chunks().0, out)));
        assert!(out.iter().all(|it| it.label == 7));
    }
}

#[offload]
fn eliminate(a: &mut [f64], n: usize, k: usize, first: usize) {
    for i in first..n {
        let factor = a[i * n + k] / a[k * n + k];
        a[i * n + k] = factor;
        for j in k + 1..n {
            a[i * n + j] -= factor * a[k * n + j];
        }
    }
}

#[test]
fn a_write_before_an_inner_loop_gets_a_launch_of_its_own() {
    let a = floats(400, 1);
    for k in [0, 7, 17] {
        rearranged(2, 2, || written(&a, |a| eliminate(a, 20, k, k + 1)));
    }
    same(|| written(&a, |a| eliminate(a, 20, 19, 20)));
}

#[offload]
fn add_later_rows(a: &[f64], b: &mut [f64], m: usize, n: usize, gap: usize) {
    for j in 0..n {
        for i in 0..m {
            for k in i + 1..m {
                b[i * n + j] += a[k * m + i] * b[(k - gap) * n + j];
            }
        }
    }
}

#[test]
fn an_element_stays_in_a_register_only_if_its_loop_reads_others() {
    let a = floats(81, 1);
    let b = floats(9 * 40, 2);
    // With a gap, each sum's first step reads the sum itself.
    for gap in [0, 1] {
        same(|| written(&b, |b| add_later_rows(&a, b, 9, 40, gap)));
    }
}

#[offload]
fn two_sided(a: &[f64], b: &[f64], c: &mut [f64], n: usize, m: usize) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..m {
                sum += a[i * m + k] * b[j * m + k] + b[i * m + k] * a[j * m + k];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload]
fn ragged_sums(a: &[f32], out: &mut [f32], rows: usize, n: usize) {
    for i in 0..rows {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..i % 3 {
                sum += a[k * n + j] * a[i];
            }
            out[i * n + j] = sum;
        }
    }
}

#[test]
fn a_thread_takes_several_iterations_through_their_inner_loops_in_step() {
    let [a, b] = [1, 2].map(|seed| floats(261 * 9, seed));
    same(|| filled(0.0, 261 * 261, |c| two_sided(&a, &b, c, 261, 9)));
    let a = singles(1000, 3);
    same(|| filled(0.0, 400 * 341, |out| ragged_sums(&a, out, 400, 341)));
}

#[offload(fast_math)]
fn scaled_product(a: &[f64], b: &[f64], c: &mut [f64], [n, m, p]: [usize; 3]) {
    for i in 0..n {
        for k in 0..m {
            for j in 0..p {
                c[i * p + j] -= 3.0 * a[i * m + k] * b[k * p + j];
            }
        }
    }
}

#[offload(fast_math)]
fn upper_products(a: &[f64], b: &[f64], c: &mut [f64], [n, m, p]: [usize; 3]) {
    for i in 0..n {
        for j in i..p {
            let mut sum = j as f64;
            for k in 0..m {
                sum += a[k * n + i] * b[j * m + k];
            }
            c[i * p + j] += sum;
        }
    }
}

#[test]
fn a_product_of_whole_numbers_is_exact_on_tensor_cores() {
    let whole = |len, seed| Vec::from_iter(integers(len, seed).into_iter().map(f64::from));
    // No size is a multiple of a block's, and the blocks are enough for a large GPU.
    let shape @ [n, m, p] = [1025, 11, 1031];
    let [a, b, c] = [(n * m, 1), (m * p, 2), (n * p, 3)].map(|(len, seed)| whole(len, seed));
    for product in [scaled_product, upper_products] {
        alike(false, || written(&c, |c| product(&a, &b, c, shape)));
    }
}

#[offload]
fn transform_rows(rows: &mut [f64], by: &[f64], n: usize, steps: usize) -> Vec<f64> {
    let mut sums = vec![0.0; n];
    for r in 0..rows.len() / n {
        for p in 0..n {
            sums[p] = 1.0;
            for s in 0..steps {
                sums[p] += rows[r * n + s] * by[s * n + p];
            }
        }
        for p in (0..n - 1).rev() {
            rows[r * n + p] = sums[p] - 0.5 * rows[r * n + p + 1];
        }
    }
    sums
}

#[test]
fn a_loop_with_scratch_keeps_elements_in_registers_too() {
    for (n, steps) in [(1, 1), (5, 0), (37, 37)] {
        let by = floats(n * n, 2);
        same(|| {
            let mut rows = floats(9 * n, 1);
            (transform_rows(&mut rows, &by, n, steps), rows)
        });
    }
}

#[offload]
fn narrow_product(a: &[i8], b: &[[u8; 6]], c: &mut [i32], [n, m, p]: [usize; 3]) {
    for i in 0..n {
        for j in 0..p {
            for k in 0..m {
                let [first, .., last] = b[k * p + j];
                c[i * p + j] += i32::from(a[i * m + k]) * i32::from(first ^ last);
            }
        }
    }
}

#[offload]
fn short_distances(a: &[u8], b: &[u16], c: &mut [f32], [n, m, p]: [usize; 3]) {
    for i in 0..n {
        for j in 0..p {
            for k in 0..m {
                c[i * p + j] += (f32::from(a[i * m + k]) - f32::from(b[k * p + j])).abs();
            }
        }
    }
}

#[test]
fn a_block_shares_elements_that_are_not_whole_words() {
    let shape @ [n, m, p] = [520, 9, 530];
    let a = Vec::from_iter(integers(n * m, 1).into_iter().map(|x| x as u8));
    let b = Vec::from_iter(integers(m * p, 2).into_iter().map(|x| x as u16));
    alike(false, || {
        filled(0.0, n * p, |c| short_distances(&a, &b, c, shape))
    });
    let a = Vec::from_iter(a.into_iter().map(u8::cast_signed));
    let b = Vec::from_iter(b.into_iter().map(|x| [x as u8, 0, 0, 0, 0, (x >> 3) as u8]));
    alike(false, || {
        filled(0, n * p, |c| narrow_product(&a, &b, c, shape))
    });
}
