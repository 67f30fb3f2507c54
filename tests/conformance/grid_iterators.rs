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
