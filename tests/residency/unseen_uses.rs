//! Uses of an array that name it for reading, or not at all.

use crate::harness::*;
use hetacc::offload;
use std::cell::Cell;

#[offload]
fn through_a_cell(cells: &[Cell<f64>], out: &mut [f64]) {
    for i in 0..out.len() {
        out[i] = cells[i].get();
    }
    cells[0].set(100.0);
    for i in 0..out.len() {
        out[i] += cells[i].get();
    }
}

#[test]
fn the_next_loop_sees_a_write_to_a_cell() {
    let out = same(|| {
        filled(0.0, 50, |out| {
            through_a_cell(&vec![Cell::new(1.0); 50], out)
        })
    });
    assert_eq!(out[..2], [101.0, 2.0]);
}

#[offload]
fn through_a_pointer(values: &mut Vec<f64>) -> f64 {
    let first = values.as_mut_ptr();
    for i in 0..values.len() {
        values[i] += 1.0;
    }
    // SAFETY: the `Vec` has an element, and has not moved it.
    let seen = unsafe { first.replace(7.0) };
    for i in 0..values.len() {
        values[i] *= 2.0;
    }
    seen
}

#[test]
fn a_raw_pointer_from_before_the_loops_sees_their_values() {
    let result = same(|| {
        let mut values = vec![1.0; 50];
        (through_a_pointer(&mut values), values[0])
    });
    assert_eq!(result, (2.0, 14.0));
}
