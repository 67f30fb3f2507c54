//! Ranges: every integer type, inclusive, stepped, reversed, empty and very long.

use crate::harness::*;
use hetacc::{Device, offload};
use std::ops::Range;

/// Tells a missing, repeated or wrong value apart in a sum, without overflowing it.
fn digest(value: i128) -> u64 {
    let folded = (value as u64) ^ ((value >> 64) as u64).rotate_left(17);
    folded.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24
}

#[offload(reduction(+: a, b, c, d, e, f))]
fn unsigned_limits(n: u8) -> [u64; 6] {
    let (mut a, mut b, mut c, mut d, mut e, mut f) = (0, 0, 0, 0, 0, 0);
    for i in 0..=u8::MAX {
        a += digest(i.into());
    }
    for i in (u16::from(n)..=u16::MAX).step_by(7) {
        b += digest(i.into());
    }
    for i in (u32::MAX - u32::from(n)..=u32::MAX).rev() {
        c += digest(i.into());
    }
    for i in u64::MAX - u64::from(n)..=u64::MAX {
        d += digest(i.into());
    }
    for i in u128::MAX - u128::from(n)..u128::MAX {
        e += digest(i as i128);
    }
    for i in (0..usize::MAX).step_by(usize::MAX / 1000) {
        f += digest(i as i128);
    }
    [a, b, c, d, e, f]
}

#[offload(reduction(+: a, b, c, d, e, f))]
fn signed_limits(n: u8) -> [u64; 6] {
    let (mut a, mut b, mut c, mut d, mut e, mut f) = (0, 0, 0, 0, 0, 0);
    for i in i8::MIN..=i8::MAX {
        a += digest(i.into());
    }
    for i in (i16::MIN..i16::MAX).rev().step_by(3) {
        b += digest(i.into());
    }
    for i in (i32::MIN..=i32::MAX).step_by(1 << 22).skip(1) {
        c += digest(i.into());
    }
    for i in i64::MIN..i64::MIN + i64::from(n) {
        d += digest(i.into());
    }
    for i in i128::MIN..=i128::MIN + i128::from(n) {
        e += digest(i);
    }
    for i in -isize::from(n)..isize::from(n) {
        f += digest(i as i128);
    }
    [a, b, c, d, e, f]
}

#[test]
fn every_integer_type_reaches_its_limits() {
    for n in [0, 200] {
        same(|| unsigned_limits(n));
        same(|| signed_limits(n));
    }
}

#[offload]
fn number_the_steps(from: i32, to: i32, step: usize, out: &mut [[i32; 4]]) {
    for i in (from..to).step_by(step) {
        out[(i + 50) as usize][0] += i;
    }
    for i in (from..to).step_by(step).rev() {
        out[(i + 50) as usize][1] += i;
    }
    for i in (from..=to).rev().step_by(step) {
        out[(i + 50) as usize][2] += i;
    }
    for (position, i) in (from..=to).rev().enumerate() {
        out[position][3] += i;
    }
}

#[test]
fn steps_and_reversals_visit_what_rust_does() {
    for (from, to) in [(-50, 49), (-7, -6), (3, 3), (4, 3), (40, -40), (1, 31)] {
        for step in [1, 2, 7, 1000, usize::MAX] {
            same(|| filled([1000; 4], 100, |out| number_the_steps(from, to, step, out)));
        }
    }
}

#[test]
fn a_step_of_zero_panics_as_in_rust() {
    let case = || number_the_steps(0, 5, 0, &mut [[0; 4]; 100]);
    let (expected, _) = Device::SERIAL.run(|| catch(case));
    for device in devices() {
        assert_eq!(device.run(|| catch(case)).0.message, expected.message);
    }
}

#[offload]
fn fill_next(out: &mut [u8], mut next: impl FnMut() -> usize) {
    for i in next()..next() {
        out[i] = 1;
    }
}

#[test]
fn bounds_are_evaluated_once_and_in_order() {
    let out = same(|| {
        let mut bounds = [1, 3].into_iter();
        filled(0, 4, |out| fill_next(out, || bounds.next().unwrap()))
    });
    assert_eq!(out, [0, 1, 1, 0]);
}

#[offload]
fn fill_range(range: Range<usize>, out: &mut [u8]) {
    for i in range {
        out[i] = 1;
    }
}

#[test]
fn a_range_may_be_a_variable() {
    assert_eq!(
        same(|| filled(0, 4, |out| fill_range(1..3, out))),
        [0, 1, 1, 0]
    );
}

#[offload(reduction(+: count), reduction(max: last))]
fn count_to(n: u64) -> (u64, u64) {
    let (mut count, mut last) = (0, 0);
    for i in 0..n {
        count += 1;
        last = last.max(i);
    }
    (count, last)
}

#[test]
fn a_loop_may_have_more_iterations_than_32_bits_count() {
    for device in devices() {
        let n = if is_fast(&device) { 1 << 32 } else { 1 << 20 } + 5;
        assert_eq!(run_on(&device, || count_to(n)).0, (n, n - 1), "on {device}");
    }
}

#[offload]
fn with_exits_in_headers(x: &mut [i32], from: &[i32], count: i64) -> Option<i32> {
    for i in 0..usize::try_from(count).ok()? {
        x[i] += 1;
    }
    for (to, from) in x.iter_mut().zip(from.get(2..)?) {
        *to += from;
    }
    for value in x.get_mut(1..)?.iter_mut() {
        *value *= 2;
    }
    for i in 0..if count > 2 { return Some(-1) } else { 1 } {
        x[i] += 100;
    }
    Some(x.iter().sum())
}

#[test]
fn a_header_may_leave_the_function() {
    let case = |from: &[i32], count| same(|| with_exits_in_headers(&mut [0; 3], from, count));
    assert_eq!(case(&[9, 9, 10], 2), Some(113));
    assert_eq!((case(&[9], 2), case(&[9, 9], 3)), (None, Some(-1)));
}

#[offload]
fn drain(from: &mut [i32], to: &mut [i32]) {
    for (own @ &mut old, other) in from.iter_mut().zip(to) {
        *own = 0;
        *other = old;
    }
}

#[test]
fn a_pattern_may_read_an_item_that_the_body_overwrites() {
    let drained = same(|| filled(0, 3, |to| drain(&mut [1, 2, 3], to)));
    assert_eq!(drained, [1, 2, 3]);
}

#[offload]
fn all_but_the_last_column(x: &mut [u8], rows: usize, columns: usize) {
    for r in 0..rows {
        for c in 0..columns - 1 {
            x[r * columns + c] = 1;
        }
    }
}

#[test]
fn the_bounds_inside_an_empty_loop_may_overflow() {
    same(|| filled(0, 0, |x| all_but_the_last_column(x, 0, 0)));
}

#[offload]
fn uneven_steps(x: &mut [u32], other: &[u32], width: usize, wide: u128) -> u32 {
    let mut sum = 0;
    for pixel in x.chunks_exact_mut(3) {
        pixel.swap(0, 2);
    }
    for pixel in x.chunks_exact(4) {
        sum += pixel[1];
    }
    for (number, row) in x.chunks_mut(width).rev().enumerate() {
        row[0] += number as u32;
    }
    for (value, window) in x.iter_mut().zip(other.windows(3).rev()) {
        *value += window[2];
    }
    for (value, more) in x.iter_mut().zip(other.iter().take(50)).rev() {
        *value ^= more;
    }
    for (i, more) in (0..=width).zip(other) {
        x[i] += more;
    }
    for i in 2..wide {
        x[i as usize] += 1;
    }
    sum
}

#[test]
fn chunks_of_a_fixed_size_reversed_adapters_and_wide_counters_are_counted() {
    let other = Vec::from_iter(0..90);
    same(|| {
        let mut x = Vec::from_iter(100..201);
        (uneven_steps(&mut x, &other, 7, 60), x)
    });
}
