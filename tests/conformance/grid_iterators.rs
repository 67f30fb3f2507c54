//! Headers whose iterators are not `std`'s own, or are made before the loop.

use crate::harness::*;
use hetacc::offload;

/// A grid's cells, each with its column and its row.
struct Cells<'a> {
    left: std::slice::IterMut<'a, [u32; 2]>,
    column: u32,
    row: u32,
    width: u32,
}

impl<'a> Iterator for Cells<'a> {
    type Item = (u32, u32, &'a mut [u32; 2]);

    fn next(&mut self) -> Option<Self::Item> {
        if self.width <= self.column {
            self.row += 1;
            self.column = 0;
        }
        self.column += 1;
        Some((self.column - 1, self.row, self.left.next()?))
    }
}

#[offload]
fn label(cells: Cells<'_>) {
    for (column, row, cell) in cells {
        *cell = [column, row];
    }
}

#[test]
fn a_column_and_a_row_are_found_from_any_start() {
    for (column, row, width) in [
        (0, 0, 37),
        (5, 9, 37),
        (37, 1, 37),
        (90, 0, 37),
        (0, 0, 1),
        (3, 2, 0),
    ] {
        same(|| {
            filled([0; 2], 1000, |grid| {
                label(Cells {
                    left: grid.iter_mut(),
                    column,
                    row,
                    width,
                })
            })
        });
    }
}

#[offload]
fn outer_product(left: &[f64], width: usize, out: &mut [f64]) {
    let items = left.iter().enumerate();
    for (i, x) in items {
        for j in 0..width {
            out[i * width + j] = x * j as f64;
        }
    }
}

#[test]
fn an_enumerated_slice_has_a_loop_inside() {
    let left = floats(40, 1);
    same_at_depth(2, || {
        filled(0.0, 40 * 50, |out| outer_product(&left, 50, out))
    });
}

#[inline]
fn cell(grid: &[f64], at: (usize, usize), side: usize) -> f64 {
    let size = (side, side);
    assert!(at.0 < side && at.1 < side, "{at:?} is outside {size:?}");
    grid[at.0 * side + at.1]
}

#[offload]
fn column_sums(grid: &[f64], side: usize, sums: &mut [f64]) {
    for (x, sum) in sums.iter_mut().enumerate() {
        *sum = (0..side).fold(0.0, |sum, y| sum + cell(grid, (y, x), side));
    }
}

#[test]
fn an_inner_loop_keeps_variables_for_its_panic() {
    let grid = floats(30 * 30, 2);
    same(|| filled(0.0, 30, |sums| column_sums(&grid, 30, sums)));
    for device in single_devices() {
        let panic = panic_on(&device, || {
            filled(0.0, 31, |sums| column_sums(&grid, 30, sums))
        });
        assert_eq!(
            panic.message.lines().next(),
            Some("(0, 30) is outside (30, 30)")
        );
    }
}
