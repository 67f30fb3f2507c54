//! `a[[i, j]]` on `ndarray`'s owned arrays and views, in any layout.

use crate::harness::*;
use hetacc::offload;
use ndarray::{Array1, Array2, Array3, ArrayView2, ArrayViewMut2, ShapeBuilder, s};

fn matrix(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    Array2::from_shape_vec((rows, columns), floats(rows * columns, seed)).unwrap()
}

/// An array's `Debug` leaves its middle out.
fn elements<'a>(array: impl IntoIterator<Item = &'a f64>) -> Vec<f64> {
    array.into_iter().copied().collect()
}

#[offload]
fn smooth(a: &Array2<f64>, out: &mut Array2<f64>) {
    let (rows, columns) = a.dim();
    for i in 1..rows - 1 {
        for j in 1..columns - 1 {
            out[[i, j]] = 0.25 * (a[[i - 1, j]] + a[[i + 1, j]] + a[[i, j - 1]] + a[[i, j + 1]]);
        }
    }
}

#[test]
fn owned_arrays_collapse_in_either_order_of_storage() {
    let a = matrix(23, 37, 1);
    for is_column_major in [false, true] {
        same_at_depth(2, || {
            let mut out = Array2::from_elem((23, 37).set_f(is_column_major), 9.0);
            smooth(&a, &mut out);
            elements(&out)
        });
    }
}

#[offload]
fn add_into(a: ArrayView2<'_, f64>, mut out: ArrayViewMut2<'_, f64>) {
    for i in 0..out.nrows() {
        for j in 0..out.ncols() {
            out[[i, j]] += a[[i, j]] * (i + 2 * j) as f64;
        }
    }
}

#[test]
fn views_may_be_transposed_strided_reversed_or_broadcast() {
    let (a, row) = (matrix(40, 40, 1), matrix(1, 13, 2));
    let inputs = [
        a.slice(s![..10, ..13]),
        a.slice(s![3..16, 5..15]).reversed_axes(),
        a.slice(s![..;4, 1..;3]),
        a.slice(s![..10;-1, ..26;-2]),
        row.broadcast((10, 13)).unwrap(),
    ];
    for input in inputs {
        same_at_depth(2, || {
            let mut out = matrix(30, 30, 3);
            add_into(input, out.slice_mut(s![..;3, 2..28;-2]));
            add_into(input, out.slice_mut(s![5..18, 7..17]).reversed_axes());
            elements(&out)
        });
    }
}

#[test]
fn a_view_leaves_the_elements_between_its_own_to_their_owner() {
    let a = matrix(8, 4, 1);
    same(|| {
        let mut out = matrix(8, 8, 2);
        let (even, mut odd) = out.multi_slice_mut((s![.., ..;2], s![.., 1..;2]));
        add_into(odd.view(), even);
        add_into(a.view(), odd.view_mut());
        elements(&out)
    });
}

#[test]
fn a_column_past_the_end_panics_and_does_not_reach_the_next_row() {
    let a = matrix(10, 5, 1);
    for device in devices() {
        let panic = panic_on(&device, || add_into(a.view(), matrix(3, 6, 2).view_mut()));
        assert!(
            panic.message.contains("out of bounds"),
            "on {device}: {panic:?}"
        );
    }
}

#[offload(reduction(max: peak))]
fn weigh_layers(weights: &Array1<f64>, n: usize) -> (f64, Array3<f64>) {
    let (mut cube, mut peak) = (Array3::zeros((weights.len(), n, n + 1)), 0.0_f64);
    for k in 0..weights.len() {
        for j in 0..n {
            for i in 0..=n {
                cube[[k, j, i]] = weights[k] * (j * i) as f64;
                peak = peak.max(cube[(k, j, i)]);
            }
        }
    }
    (peak, cube)
}

#[test]
fn one_and_three_dimensions_work_with_any_form_of_index() {
    let weights = Array1::from(floats(7, 1));
    same_at_depth(3, || {
        let (peak, cube) = weigh_layers(&weights, 9);
        (peak, elements(&cube))
    });
}
