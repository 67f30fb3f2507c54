//! Loops that are found, and clauses that need not be written.

use crate::harness::*;
use hetacc::offload;

#[offload]
#[allow(
    unused_assignments,
    reason = "the first value is what an empty loop leaves"
)]
fn last_square(values: &mut [f64]) -> (f64, usize) {
    let mut square = -1.0;
    let mut last_large = usize::MAX;
    for (i, value) in values.iter_mut().enumerate() {
        square = *value * *value;
        if square > 0.01 {
            last_large = i;
        }
        *value = square + 1.0;
    }
    (square, last_large)
}

#[test]
fn a_private_variable_ends_with_its_last_value() {
    for len in [0, 1, 3000] {
        same(|| {
            let mut values = floats(len, 1);
            (last_square(&mut values), values)
        });
    }
}

#[offload]
fn extremes(values: &[f64], mut least: f64) -> (f64, usize, i32, (usize, f64)) {
    let mut first = usize::MAX;
    let mut greatest = i32::MIN;
    let mut last = (0, 0.0);
    for (i, &value) in values.iter().enumerate() {
        if value < least {
            least = value;
            first = i;
        }
        let rounded = value as i32;
        if rounded >= greatest {
            greatest = rounded;
            last = (i, value);
        }
    }
    (least, first, greatest, last)
}

#[test]
fn an_extreme_has_the_serial_place_among_ties_and_nans() {
    let pool = [0.0, -0.0, f64::NAN, 3.5, 3.25, 1.0];
    let values = Vec::from_iter(indices(5000, pool.len(), 2).into_iter().map(|at| pool[at]));
    for start in [f64::INFINITY, f64::NAN, 0.0, -1.0] {
        same(|| extremes(&values, start));
    }
}

#[offload]
fn nearest(distances: &[i32], names: &[u16]) -> u16 {
    let mut best = i32::MAX;
    let mut name = 0;
    for i in 0..distances.len() {
        if distances[i] < best {
            best = distances[i];
            name = names[i];
        }
    }
    name
}

#[test]
fn a_payload_is_checked_only_where_the_serial_loop_reads_it() {
    let mut distances = integers(900, 7);
    distances[40] = -5000;
    let names = Vec::from_iter(0..900);
    assert_eq!(same(|| nearest(&distances, &names)), 40);
    for device in single_devices() {
        assert_eq!(device.run(|| nearest(&distances, &names[..41])), 40);
    }
}

#[offload]
fn count_and_bound(values: &[i32], bins: &mut [(u32, i32)]) {
    for &value in values {
        let bin = &mut bins[value.unsigned_abs() as usize % 7];
        bin.0 += 1;
        bin.1 = bin.1.max(value);
    }
}

#[test]
fn each_field_of_a_bin_may_have_its_own_operator() {
    let values = integers(2000, 8);
    same(|| filled((0, i32::MIN), 7, |bins| count_and_bound(&values, bins)));
}

#[offload]
fn sort_out(values: &[i32], bins: &mut [u32], kept: &mut [i32]) -> usize {
    let mut count = 0;
    for &value in values {
        bins[value.unsigned_abs() as usize % bins.len()] += 1;
        if value > 0 {
            kept[count] = value;
            count += 1;
        }
    }
    count
}

#[test]
fn integer_histograms_and_scans_need_no_clause() {
    let values = integers(4000, 3);
    same(|| {
        let mut bins = vec![0; 37];
        let mut kept = vec![0; 4000];
        (sort_out(&values, &mut bins, &mut kept), bins, kept)
    });
}

fn add(one: &[i64; 2], other: &[i64; 2]) -> [i64; 2] {
    [one[0] + other[0], one[1].max(other[1])]
}

#[offload(reduction(add: total))]
fn total(pairs: &[[i64; 2]]) -> [i64; 2] {
    let mut total = [0, i64::MIN];
    for i in 0..pairs.len() {
        total = add(&total, &pairs[i]);
    }
    total
}

#[test]
fn a_reductions_function_may_take_references() {
    let pairs = Vec::from_iter(integers(2000, 4).into_iter().map(|x| [i64::from(x); 2]));
    same(|| total(&pairs));
}

#[offload]
fn relax(u: &mut Vec<f64>, steps: usize) {
    let mut next = u.clone();
    for _ in 0..steps {
        for i in 1..u.len() - 1 {
            next[i] = 0.5 * (u[i - 1] + u[i + 1]);
        }
        std::mem::swap(u, &mut next);
    }
    while u[1].abs() < 4.0 {
        for x in u.iter_mut() {
            *x = *x * 2.0 + 1.0;
        }
    }
}

#[test]
fn loops_are_found_inside_those_of_the_host() {
    let case = || {
        let mut u = floats(700, 5);
        relax(&mut u, 5);
        u
    };
    same(case);
    let (_, report) = run_on(&hetacc::Device::EMULATED, case);
    assert_eq!(report.loops.len(), 2, "{report}");
}

#[offload]
fn double(row: &mut [i32]) {
    for x in row {
        *x *= 2;
    }
}

#[offload]
fn double_rows(matrix: &mut [i32], width: usize) {
    for row in matrix.chunks_mut(width) {
        double(row);
    }
}

#[test]
fn a_marked_function_is_a_helper_in_another() {
    let matrix = integers(900, 6);
    let (_, report) = run_on(&hetacc::Device::EMULATED, || {
        written(&matrix, |matrix| double_rows(matrix, 30))
    });
    assert_eq!(report.loops.len(), 1, "{report}");
    same(|| written(&matrix, |matrix| double_rows(matrix, 30)));
}

#[offload]
fn confusion(predicted: Vec<usize>, labels: &[usize], counts: &mut [Vec<u32>]) {
    for (guess, &label) in predicted.into_iter().zip(labels) {
        counts[label][guess] += 1;
    }
}

#[test]
fn a_histogram_may_have_rows_and_a_header_may_consume_a_vec() {
    let labels = indices(3000, 4, 1);
    for len in [0, 3000] {
        same(|| {
            filled(vec![1; 5], 4, |counts| {
                confusion(indices(len, 5, 2), &labels, counts)
            })
        });
    }
}

#[offload]
fn fill_either_way(cells: &mut [usize], [rows, columns]: [usize; 2], by_columns: bool) {
    let mut value;
    let row;
    for row in 0..rows {
        for column in 0..columns {
            value = 100 * row + column;
            if by_columns {
                cells[column * rows + row] = value;
            } else {
                cells[row * columns + column] = value + 1;
            }
        }
    }
    (value, row) = (7, 0);
    cells[row] = value;
}

#[test]
fn a_flag_may_choose_the_index_and_a_variable_may_start_with_no_value() {
    for by_columns in [false, true] {
        same_at_depth(2, || {
            filled(0, 600, |cells| fill_either_way(cells, [50, 12], by_columns))
        });
    }
}

#[offload]
fn pivot_row(matrix: &[f64], n: usize, column: usize) -> (usize, i32, f64) {
    let mut pivot = 0;
    for row in 1..matrix.len() / n {
        if matrix[row * n + column].abs() > matrix[pivot * n + column].abs() {
            pivot = row;
        }
    }
    let mut place = -1;
    let mut least = f64::INFINITY;
    for i in 0..matrix.len() {
        if (matrix[i] - 1.0).total_cmp(&least).is_lt() {
            place = i as i32;
            least = matrix[i] - 1.0;
        }
    }
    (pivot, place, least)
}

#[test]
fn an_extreme_may_be_compared_through_a_function_and_worked_out_twice() {
    let matrix = Vec::from_iter(integers(2100, 1).into_iter().map(|x| f64::from(x / 50)));
    same(|| pivot_row(&matrix, 3, 1));
    assert_eq!(
        run_on(&hetacc::Device::CPU, || pivot_row(&matrix, 3, 1))
            .1
            .loops
            .len(),
        2
    );
}

#[offload]
fn divisor_sums(sums: &mut [u32], cuts: &[usize], rows: &mut [u8], width: usize) {
    for i in 1..sums.len() {
        for multiple in (2 * i..sums.len()).step_by(i) {
            sums[multiple] += i as u32;
        }
    }
    for (y, &cut) in cuts.iter().enumerate() {
        for x in 0..cut {
            assert!(x < width);
            rows[y * width + x] = 1;
        }
    }
}

#[test]
fn integer_updates_that_always_meet_are_atomic_and_a_check_bounds_a_row() {
    let case = || {
        let mut rows = vec![0; 50 * 7];
        (
            filled(0, 300, |sums| {
                divisor_sums(sums, &indices(50, 8, 1), &mut rows, 7)
            }),
            rows,
        )
    };
    assert_eq!(same(case).0[220], 284);
    let (_, report) = run_on(&hetacc::Device::EMULATED, case);
    assert!(
        report.loops.iter().map(|row| row.calls).eq([1, 1]),
        "{report}"
    );
}
