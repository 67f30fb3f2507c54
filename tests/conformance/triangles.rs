//! Packed triangles, whose rows start at a square of the counter. They run in parallel unless the rows overlap.

use crate::harness::*;
use hetacc::{Device, observe, offload};

/// Up to more rows than a block has threads.
const SIDES: [usize; 2] = [3, 270];

fn area(side: usize) -> usize {
    side * (side + 1) / 2
}

/// With a `shift` of 1, each row starts on the last element of the one before.
#[offload]
fn add_to_rows(x: &[usize], shift: usize, packed: &mut [usize]) {
    for row in 0..x.len() {
        let start = area(row) - shift * row;
        for (cell, term) in packed[start..=start + row].iter_mut().zip(x) {
            *cell += x[row] * term;
        }
    }
}

#[offload]
fn list_pairs(count: i32, pairs: &mut [i32]) {
    for first in 0..count {
        for second in first + 1..count {
            let rank = ((first * (2 * count - first - 3)) >> 1) + second - 1;
            for field in 0..4 {
                pairs[(4 * rank) as usize + field as usize] = first * field + second;
            }
        }
    }
}

#[offload]
fn list_coordinates(side: usize, coordinates: &mut [usize]) {
    for row in 0..side {
        for column in 0..=row {
            let at = 2 * (area(row) + column);
            coordinates[at] = row;
            coordinates[at + 1] = column;
        }
    }
}

fn symmetric(row: usize, column: usize) -> usize {
    if row > column {
        area(row) + column
    } else {
        area(column) + row
    }
}

/// An iteration's elements lie between those of the others.
#[offload]
fn fill_by_columns(x: &[usize], packed: &mut [usize]) {
    for row in 0..x.len() {
        for column in row..x.len() {
            packed[symmetric(row, column)] = 3 * x[row] + x[column];
        }
    }
}

#[test]
fn packed_rows_run_in_parallel() {
    for side in SIDES {
        let x = Vec::from_iter(1..=side);
        same(|| filled(1, area(side), |packed| add_to_rows(&x, 0, packed)));
        same(|| filled(0, area(side), |packed| fill_by_columns(&x, packed)));
        same(|| filled(9, 2 * area(side), |packed| list_coordinates(side, packed)));
        same(|| {
            filled(9, 4 * area(side - 1), |pairs| {
                list_pairs(side as i32, pairs)
            })
        });
    }
}

#[test]
fn packed_rows_that_overlap_run_serially() {
    let child = Child::of(|| {
        let x = Vec::from_iter(1..=SIDES[1]);
        let case = || filled(1, area(x.len()), |packed| add_to_rows(&x, 1, packed));
        for device in single_devices() {
            let (found, report) = device.run(|| observe(case));
            assert!(found == serial(case), "{report}");
            assert_ran_on(&Device::SERIAL, &report);
        }
    });
    assert_eq!(child.succeeds(&[]).stderr.lines().count(), 1);
}
