//! The shapes that kernels take for inner loops. Only a GPU runs their own code.

use crate::harness::*;
use hetacc::offload;
use std::ops::{AddAssign, Mul};

#[offload]
fn product(a: &[f32], b: &[f32], c: &mut [f32], [rows, inner, columns]: [usize; 3]) {
    for i in 0..rows {
        for j in 0..columns {
            let mut sum = 0.0;
            for k in 0..inner {
                sum += a[i * inner + k] * b[k * columns + j];
            }
            c[i * columns + j] += sum;
        }
    }
}

#[offload(reduction(max: widest))]
fn spread_of_differences(a: &[f64], out: &mut [f64], n: usize, width: usize) -> f64 {
    let mut widest = 0.0f64;
    for i in 0..n {
        for j in 0..n {
            let own = i * width;
            let (mut low, mut high) = (f64::MAX, f64::MIN);
            for k in (0..width).rev() {
                let difference = a[own + k] - a[j * width + k];
                (low, high) = (low.min(difference), high.max(difference));
            }
            out[j * n + i] = high - low;
            widest = widest.max(high - low);
        }
    }
    widest
}

#[test]
fn iterations_go_through_an_inner_loop_in_step() {
    for shape @ [rows, inner, columns] in [[1031, 6, 1027], [8, 8, 131_075], [1025, 27, 1030]] {
        let (a, b) = (singles(rows * inner, 1), singles(inner * columns, 2));
        alike(false, || {
            filled(1.0, rows * columns, |c| product(&a, &b, c, shape))
        });
    }
    let (n, a) = (531, floats(531 * 17, 1));
    alike(false, || {
        let mut out = vec![0.0; n * n];
        let widest = spread_of_differences(&a, &mut out, n, 17);
        out.push(widest);
        out
    });
}

#[offload(instances(T = f32, T = f64))]
fn row_sums<T>(starts: &[usize], values: &[T], sums: &mut [T]) -> T
where
    T: Copy + Default + AddAssign + Mul<Output = T> + Send + Sync,
{
    let mut squares = T::default();
    #[offload(reduction(+: squares))]
    for row in 0..sums.len() {
        let mut sum = T::default();
        #[offload(reduction(+: sum))]
        for k in starts[row]..starts[row + 1] {
            sum += values[k];
        }
        sums[row] = sum;
        squares += sum * sum;
    }
    squares
}

fn row_starts(rows: usize, longest: usize) -> Vec<usize> {
    let lengths = indices(rows, longest, 1).into_iter();
    let ends = lengths.scan(0, |end, length| {
        Some(std::mem::replace(end, *end + length) + length)
    });
    [0].into_iter().chain(ends).collect()
}

#[test]
fn any_number_of_lanes_gives_an_inner_reduction_the_same_bits() {
    for (rows, longest) in [(17_001, 70), (70_001, 4), (301, 1500)] {
        let starts = row_starts(rows, longest);
        let values = floats(starts[rows], 2);
        alike(true, || {
            let mut sums = vec![0.0; rows];
            let squares = row_sums(&starts, &values, &mut sums);
            sums.push(squares);
            sums
        });
    }
}

#[test]
fn the_lowest_panic_is_found_among_narrow_groups() {
    let starts = row_starts(17_001, 20);
    let values = singles(starts[9000] + 1, 2);
    same_panic(|| _ = row_sums(&starts, &values, &mut vec![0.0; 17_001]));
}

const PADDING: u32 = u32::MAX;

#[offload]
fn gathered_sums(starts: &[usize], columns: &[u32], x: &[f32], sums: &mut [f32]) {
    #[offload]
    for row in 0..sums.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for k in starts[row]..starts[row + 1] {
            let column = columns[k] as usize;
            if columns[k] != PADDING {
                sum += x[column];
            }
        }
        sums[row] = sum;
    }
}

#[offload]
fn horner(starts: &[usize], picks: &[i16], x: &[f32], out: &mut [f32]) {
    for row in 0..out.len() {
        let mut value = 0.0;
        for k in (starts[row]..starts[row + 1]).rev() {
            value = 0.5 * value + x[picks[k] as u8 as usize];
        }
        out[row] = value;
    }
}

fn columns(len: usize, below: usize) -> Vec<u32> {
    let columns = indices(len, below, 3).into_iter();
    columns.map(|column| column as u32).collect()
}

#[test]
fn a_gather_that_is_not_made_may_be_out_of_bounds() {
    let x = singles(1000, 1);
    for (rows, longest) in [(17_001, 70), (301, 1500)] {
        let starts = row_starts(rows, longest);
        let mut columns = columns(starts[rows], x.len());
        columns
            .iter_mut()
            .step_by(97)
            .for_each(|own| *own = PADDING);
        alike(true, || {
            filled(0.0, rows, |sums| gathered_sums(&starts, &columns, &x, sums))
        });
    }
}

#[test]
fn the_lowest_gather_that_is_out_of_bounds_panics() {
    let x = singles(1000, 1);
    for (rows, longest) in [(17_001, 70), (301, 1500)] {
        let starts = row_starts(rows, longest);
        let mut columns = columns(starts[rows], x.len());
        let row = (200..)
            .find(|&row| starts[row + 1] - starts[row] > 60)
            .unwrap();
        // The first is in a later lane than the second.
        for (k, column) in [(starts[row] + 35, 2000), (starts[row] + 36, 3000)] {
            columns[k] = column;
        }
        let panic = same_panic(|| gathered_sums(&starts, &columns, &x, &mut vec![0.0; rows]));
        assert!(panic.message.ends_with("index is 2000"), "{panic:?}");
    }
}

#[test]
fn a_serial_loop_gathers_through_each_cast() {
    let (starts, x) = (row_starts(1001, 40), singles(256, 1));
    let picks: Vec<_> = integers(starts[1001], 2)
        .into_iter()
        .map(|own| own as i16)
        .collect();
    alike(false, || {
        filled(0.0, 1001, |out| horner(&starts, &picks, &x, out))
    });
    same_panic(|| horner(&starts, &picks, &x[..250], &mut [0.0; 1001]));
    same_panic(|| horner(&starts, &picks[..starts[500] + 1], &x, &mut [0.0; 1001]));
}
