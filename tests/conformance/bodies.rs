//! The Rust that a body may contain.

use crate::harness::*;
use hetacc::offload;

#[offload]
fn control_flow(x: &[i32], out: &mut [i32]) {
    'elements: for i in 0..x.len() {
        if x[i] % 7 == 0 {
            continue;
        }
        let Ok(mut rest) = u32::try_from(x[i] + 900) else {
            out[i] = -1;
            continue;
        };
        let digits = loop {
            match rest {
                0..=9 => break 1,
                n @ (10 | 100) => break n as i32,
                _ => rest /= 3,
            }
        };
        'search: for a in 2..20 {
            for b in 2..a {
                if a * b == x[i] {
                    continue 'elements;
                }
                if a + b == x[i] {
                    break 'search;
                }
                out[i] += digits;
            }
        }
        out[i] += 'sign: {
            if x[i] < 0 {
                break 'sign 1000;
            }
            2000
        };
    }
}

#[test]
fn jumps_within_an_iteration_work() {
    let x = integers(3000, 1);
    same_at_depth(1, || filled(5, x.len(), |out| control_flow(&x, out)));
}

#[offload]
fn medians(x: &[i32], out: &mut [(i32, i32, Option<usize>)]) {
    for i in 0..out.len() {
        let mut window: [i32; 5] = std::array::from_fn(|d| x[i + d]);
        for sorted in 1..window.len() {
            let mut at = sorted;
            while at > 0 && window[at - 1] > window[at] {
                window.swap(at - 1, at);
                at -= 1;
            }
        }
        let is_even = |value: &&i32| *value % 2 == 0;
        let evens = x[i..i + 5].iter().filter(is_even).sum();
        out[i] = (window[2], evens, window.iter().position(|&value| value > 0));
    }
}

#[test]
fn closures_fixed_arrays_and_core_iterators_work() {
    let x = integers(1004, 1);
    same(|| filled((0, 0, None), 1000, |out| medians(&x, out)));
}

#[offload]
fn integer_methods(x: &[i32], y: &[i32], out: &mut [[i64; 8]]) {
    for i in 0..out.len() {
        let (a, b) = (x[i].wrapping_mul(2_654_435), y[i]);
        out[i] = [
            a.checked_div(b).map_or(-1, i64::from),
            a.checked_rem_euclid(b).unwrap_or(0).into(),
            a.saturating_mul(b).into(),
            (a.leading_zeros() + 64 * a.count_ones() + 4096 * a.trailing_zeros()).into(),
            a.swap_bytes().reverse_bits().wrapping_shr(b as u32).into(),
            i64::from(a as i8) * i64::from(b as u16),
            a.unsigned_abs().isqrt().into(),
            i64::from(a).wrapping_pow(b.unsigned_abs() % 9),
        ];
    }
}

#[test]
fn integer_methods_give_the_same_bits() {
    let (x, y) = (integers(5000, 1), integers(5000, 2));
    same(|| filled([0; 8], x.len(), |out| integer_methods(&x, &y, out)));
}

#[offload]
fn shadow(x: &[usize], n: usize, out: &mut [usize]) {
    for i in 0..n {
        let own = i;
        let i = x[i];
        let n = i + n;
        let x = [n, i];
        let mut total = 0;
        for i in 0..2 {
            total += x[i];
        }
        out[own] = total;
    }
}

#[test]
fn shadowed_names_keep_their_meaning() {
    let x = indices(200, 1000, 1);
    same(|| filled(0, 200, |out| shadow(&x, 150, out)));
}

#[offload]
fn guarded(x: &[i32], total: usize, parts: usize, out: &mut [i32]) {
    for i in 0..out.len() {
        if parts > 1 {
            out[i] = x[i + total / parts];
        }
        if i > 0 && i - 1 < x.len() {
            out[i] += x[i - 1];
        }
    }
}

#[test]
fn what_a_guard_skips_cannot_panic() {
    let x = integers(100, 1);
    same(|| filled(0, 50, |out| guarded(&x, 20, 2, out)));
    same(|| filled(0, 500, |out| guarded(&x, 20, 0, out)));
    same(|| filled(0, 500, |out| guarded(&[], usize::MAX, 1, out)));
}
