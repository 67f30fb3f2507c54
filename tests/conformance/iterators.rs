//! Headers that iterate over slices.

use crate::harness::*;
use hetacc::offload;

#[offload(reduction(+: sum))]
fn by_reference(x: &mut Vec<i32>) -> i32 {
    x.push(1);
    let mut sum = 0;
    for value in &mut *x {
        *value *= 3;
    }
    for &value in &x[1..] {
        sum += value;
    }
    sum
}

#[test]
fn a_borrowed_vector_or_slice_is_a_header() {
    same(|| {
        let mut x = integers(1000, 1);
        (by_reference(&mut x), x)
    });
}

#[offload]
fn zip_three(a: &[i32], b: &[f64], out: &mut [f64]) {
    for (i, ((out, &a), b)) in out.iter_mut().zip(a).zip(b.iter().copied()).enumerate() {
        *out = f64::from(a) * b + i as f64;
    }
}

#[test]
fn a_zip_stops_at_its_shortest_side() {
    for (a, b, out) in [
        (500, 500, 500),
        (37, 500, 90),
        (500, 37, 90),
        (90, 500, 37),
        (5, 0, 5),
    ] {
        let (a, b) = (integers(a, 1), floats(b, 2));
        same(|| filled(9.0, out, |out| zip_three(&a, &b, out)));
    }
}

#[offload]
fn tint(colour: &[u8], width: usize, pixels: &mut [u8]) {
    for y in 0..pixels.len() / width {
        for x in 0..width {
            let channels = &mut pixels[y * width + x..][..1];
            for (tint, channel) in colour.iter().zip(channels) {
                *channel += tint + x as u8;
            }
        }
    }
}

#[test]
fn a_zip_with_one_element_runs_once_at_most() {
    for colour in [&[][..], &[7], &[7, 8, 9]] {
        same_at_depth(2, || filled(1, 60, |pixels| tint(colour, 12, pixels)));
    }
}

#[offload]
fn skip_and_take(x: &[i32], skip: usize, take: usize, out: &mut [(usize, i32)]) {
    for ((i, x), out) in x
        .iter()
        .enumerate()
        .skip(skip)
        .zip(out.iter_mut().take(take))
    {
        *out = (i, *x);
    }
    for (i, out) in out.iter_mut().take(take).skip(skip).enumerate() {
        out.0 += 1000 * i;
    }
}

#[test]
fn enumerate_counts_from_where_it_stands_among_skip_and_take() {
    let x = integers(100, 1);
    for (skip, take) in [
        (0, 100),
        (3, 50),
        (70, 50),
        (100, 1),
        (usize::MAX, usize::MAX),
        (5, 0),
    ] {
        same(|| filled((9, 9), 80, |out| skip_and_take(&x, skip, take, out)));
    }
}

#[offload]
fn reverse_every_third(x: &[i32], out: &mut [i32]) {
    for ((out, x), k) in out.iter_mut().step_by(3).zip(x.iter().rev()).zip(-5..60) {
        *out = x * k;
    }
}

#[test]
fn slices_may_be_reversed_stepped_and_zipped_with_a_range() {
    for (len, out) in [(100, 1000), (20, 100), (100, 31)] {
        let x = integers(len, 1);
        same(|| filled(9, out, |out| reverse_every_third(&x, out)));
    }
}

#[offload]
fn running_sums_of_chunks(x: &[i32], size: usize, out: &mut [i32]) {
    for (out, x) in out.chunks_mut(size).zip(x.chunks(size)) {
        let mut sum = x.len() as i32;
        for (out, x) in out.iter_mut().zip(x) {
            sum += x;
            *out = sum;
        }
    }
}

#[offload]
fn reverse_whole_chunks(x: &[i32], size: usize, out: &mut [i32]) {
    for (k, (out, x)) in out
        .chunks_exact_mut(size)
        .zip(x.chunks_exact(size))
        .enumerate()
    {
        out.copy_from_slice(x);
        out.reverse();
        out[0] += k as i32;
    }
}

#[test]
fn the_last_chunk_is_short_or_with_exact_left_alone() {
    for (len, size) in [(1000, 10), (1003, 10), (7, 100), (50, 1), (0, 4)] {
        let x = integers(len, 1);
        for out in [len, len / 2, len + 25] {
            same(|| filled(9, out, |out| running_sums_of_chunks(&x, size, out)));
            same(|| filled(9, out, |out| reverse_whole_chunks(&x, size, out)));
        }
    }
}

#[offload]
fn smooth(x: &[f32], width: usize, out: &mut [f32]) {
    for (window, out) in x.windows(width).zip(&mut out[1..]) {
        *out = window.iter().sum::<f32>() - window[0];
    }
}

#[test]
fn windows_overlap_and_may_not_fit_at_all() {
    let x = singles(300, 1);
    for width in [1, 3, 300, 301] {
        same(|| filled(9.0, 300, |out| smooth(&x, width, out)));
    }
}

#[offload]
fn outer_product(x: &[f64], y: &[f64], out: &mut [f64]) {
    for (r, row) in out.chunks_mut(y.len()).enumerate() {
        for c in 0..row.len() {
            row[c] = x[r] * y[c];
        }
    }
}

#[test]
fn a_chunk_may_be_indexed_by_an_inner_loop() {
    let (x, y) = (floats(40, 1), floats(23, 2));
    same(|| filled(9.0, 40 * 23 - 5, |out| outer_product(&x, &y, out)));
}

#[offload]
fn reverse_rows(a: &[i32], width: usize, out: &mut [i32]) {
    for row in 0..a.len() / width {
        let (from, to) = (&a[row * width..][..width], &mut out[row * width..][..width]);
        for (to, from) in to.iter_mut().zip(from.iter().rev()) {
            *to = *from;
        }
    }
}

#[test]
fn a_row_that_is_sliced_in_two_steps_is_only_that_row() {
    let out = same(|| filled(9, 7, |out| reverse_rows(&[1, 2, 3, 4, 5, 6], 3, out)));
    assert_eq!(out, [3, 2, 1, 6, 5, 4, 9]);
}

#[offload]
fn ramp(values: &mut [i32], most: usize) {
    for (i, value) in values.iter_mut().enumerate().take(most) {
        *value += i as i32;
    }
}

#[test]
fn take_may_follow_any_adapter() {
    for most in [0, 70, 500] {
        same(|| written(&integers(100, 1), |values| ramp(values, most)));
    }
}
