//! An iteration may allocate what it frees again.

use crate::harness::*;
use hetacc::offload;
use std::collections::VecDeque;

#[offload]
fn medians(x: &[u16], out: &mut [u16], width: usize) {
    for (median, window) in out.iter_mut().zip(x.windows(width)) {
        let mut sorted = window.to_vec();
        sorted.sort_unstable();
        *median = sorted[width / 2];
    }
}

fn filtered(width: usize) -> Vec<u16> {
    let x = Vec::from_iter((0..width + 99).map(|it| (it * it % 1009) as u16));
    filled(0, 100, |out| medians(&x, out, width))
}

#[test]
fn a_copy_of_a_window_is_sorted() {
    for width in [1, 5, 45] {
        same(|| filtered(width));
    }
}

#[test]
fn an_iteration_that_needs_too_much_is_undone_and_falls_back() {
    let child = Child::of(|| assert_eq!(filtered(9000), serial(|| filtered(9000))));
    for device in single_devices() {
        let device = ("HETACC_DEVICE", &*device.to_string());
        let stderr = child.succeeds(&[device]).stderr;
        assert!(
            stderr.contains("more than 16 KiB") && stderr.contains("serially"),
            "{stderr}"
        );
    }
}

/// Two collections grow in turns, so each has to move.
#[offload]
fn divisors(out: &mut [[u32; 4]], width: usize) {
    for y in 0..out.len() / width {
        for x in 0..width {
            let n = (y * width + x) as u32;
            let mut found = Vec::new();
            let mut recent = VecDeque::new();
            for divisor in 1..=n {
                if n.is_multiple_of(divisor) {
                    found.push((divisor, u64::from(n / divisor)));
                    recent.push_front(divisor as u8);
                }
            }
            let total = Box::new(
                found
                    .iter()
                    .map(|(one, other)| one + 3 * *other as u32)
                    .sum(),
            );
            let middle = recent.get(recent.len() / 2).copied().unwrap_or(0);
            out[y * width + x] = [
                found.len() as u32,
                found.capacity() as u32,
                middle.into(),
                *total,
            ];
        }
    }
}

#[test]
fn collections_grow_in_each_iteration_of_a_nest() {
    assert_eq!(
        same_at_depth(2, || filled([0; 4], 130, |out| divisors(out, 10)))[120][0],
        16
    );
}

#[offload]
fn palindromes(count: u32) -> Vec<u32> {
    let mut found = Vec::new();
    for n in 0..count {
        let mut digits = String::new();
        let mut rest = n;
        while rest != 0 {
            digits.push(char::from(b'0' + (rest % 10) as u8));
            rest /= 10;
        }
        if digits.bytes().eq(digits.bytes().rev()) {
            found.push(n);
        }
    }
    found
}

#[test]
fn a_string_is_built_beside_a_push_that_outlasts_the_loop() {
    assert_eq!(same(|| palindromes(1000)).len(), 109);
}

/// A `vec!` of zeros has a path of its own, and one of no elements has a pointer that dangles.
#[offload]
fn tallies(x: &mut [usize]) {
    for (i, x) in x.iter_mut().enumerate() {
        let mut counts = vec![*x; i % 7];
        let mut pending = vec![i];
        while let Some(n) = pending.pop() {
            if let Some(count) = counts.get_mut(n % 7) {
                *count += n;
            }
            pending.extend((n > 3).then_some([n / 3, n / 4]).into_iter().flatten());
        }
        *x = counts.iter().sum();
    }
}

#[test]
fn vectors_of_any_length_are_filled_and_serve_as_stacks() {
    same(|| written(&Vec::from_iter((0..100).map(|it| it % 2)), tallies));
}

#[offload]
fn large_medians(rows: &[[f32; 40]], out: &mut [f32], odd: &std::sync::Mutex<Vec<usize>>) {
    for (row, out) in rows.iter().zip(out) {
        let mut places: Vec<usize> = (0..40).filter(|&it| row[it] > 2.0).collect();
        places.push(0);
        places.sort_unstable_by(|&one, &other| row[one].total_cmp(&row[other]));
        if row[0] == 7.0 {
            odd.lock().unwrap().push(places.len());
        }
        *out = places[places.len() / 2] as f32;
    }
}

#[test]
fn an_iteration_that_allocates_may_also_stop_for_the_host() {
    let rows =
        Vec::from_iter((0..30).map(|row| std::array::from_fn(|it| ((row + it * it) % 23) as f32)));
    same(|| {
        let odd = Default::default();
        let out = filled(0.0, 30, |out| large_medians(&rows, out, &odd));
        (out, odd.into_inner().unwrap())
    });
}
