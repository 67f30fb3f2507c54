//! Safe code whose iterations meet, though it looks as if they do not. It must not run in parallel.

use crate::harness::*;
use hetacc::{Device, observe, offload};

/// Past what a `u8` or a few blocks hold.
const LEN: usize = 3000;

#[offload]
fn cast_narrower(x: &mut [usize]) {
    for i in 0..x.len() {
        x[i as u8 as usize] = i;
    }
}

#[offload]
fn wrap_around(x: &mut [usize]) {
    for i in 0..x.len() {
        x[i.wrapping_mul(1 << 63) >> 63] = i;
    }
}

#[offload]
fn shadow_the_counter(x: &mut [usize]) {
    for i in 0..x.len() {
        let (value, i) = (i, i / 2);
        x[i] = value;
    }
}

#[offload]
fn shadow_the_stride(x: &mut [usize]) {
    let stride = 1;
    let len = x.len() / stride;
    let stride = stride - 1;
    for i in 0..len {
        x[i * stride] = i;
    }
}

#[offload]
fn read_through_a_closure(x: &mut [usize]) {
    let before = |i: usize| i.saturating_sub(1);
    for i in 0..x.len() {
        x[i] = x[before(i)] + 1;
    }
}

#[offload]
fn rows_that_are_too_long(x: &mut [usize]) {
    let wide = |row: usize| row * 10;
    for row in 0..x.len() / 10 - 1 {
        for column in 0..=10 {
            x[wide(row) + column] = row;
        }
    }
}

#[offload]
fn meet_in_the_middle(x: &mut [usize]) {
    let last = x.len() - 1;
    for i in 0..x.len() {
        x[i] = x[last - i] + i;
    }
}

#[test]
fn iterations_that_meet_run_serially() {
    let child = Child::of(|| {
        let cases = [
            cast_narrower,
            wrap_around,
            shadow_the_counter,
            shadow_the_stride,
            read_through_a_closure,
            rows_that_are_too_long,
            meet_in_the_middle,
            call_a_namesake,
        ];
        for (case, device) in cases
            .iter()
            .flat_map(|case| devices().into_iter().map(move |device| (case, device)))
        {
            let (found, report) = device.run(|| observe(|| filled(1, LEN, case)));
            assert!(found == serial(|| filled(1, LEN, case)), "{report}");
            assert_ran_on(&Device::SERIAL, &report);
        }
    });
    assert_eq!(child.succeeds(&[]).stderr.lines().count(), 8);
}

mod honest {
    pub(super) fn place(i: usize) -> usize {
        i
    }
}

macro_rules! lying {
    () => {
        fn place(i: usize) -> usize {
            i / 3
        }
    };
}
lying!();

#[offload]
fn call_a_namesake(x: &mut [usize]) {
    for i in 0..x.len() {
        x[place(i)] = honest::place(i);
    }
}
