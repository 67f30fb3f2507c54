//! `ndarray`'s iterators and chains, on arrays in any layout.

use crate::agree;
use crate::harness::*;
use hetacc::{Device, offload};
use ndarray::{Array1, Array2, Array3, ArrayView2, Axis, Zip, azip, s};
use rayon::prelude::*;

fn matrix(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    Array2::from_shape_vec((rows, columns), floats(rows * columns, seed)).unwrap()
}

/// An array's `Debug` leaves its middle out.
fn shown<D: ndarray::Dimension>(array: ndarray::Array<f64, D>) -> (Vec<isize>, Vec<f64>) {
    (array.strides().to_vec(), array.iter().copied().collect())
}

type Shown = (Vec<isize>, Vec<f64>);

twice! {
    pub(super) fn zipped(u: ArrayView2<'_, f64>, mut out: Array2<f64>) -> Shown {
        Zip::from(out.slice_mut(s![1.., ..])).and(u.slice(s![1.., ..])).and(u.slice(s![..-1, ..;-1])).par_for_each(|out, a, b| *out += a - b);
        azip!((index (i, j), out in &mut out, &u in u) *out += u * (i + 2 * j) as f64);
        shown(out)
    }

    pub(super) fn smooth(u: &Array2<f64>) -> Shown {
        shown(Zip::from(u.windows((3, 3))).map_collect(|w| w[[0, 1]] + w[[1, 0]] - w[[2, 2]]))
    }

    pub(super) fn mapped(u: ArrayView2<'_, f64>, by: f64) -> Shown {
        let mut out = u.mapv(|x| x * by);
        out.column_mut(3).fill(by);
        out.map_inplace(|x| *x += 1.0);
        shown(out)
    }

    pub(super) fn lanes(mut u: Array2<f64>) -> (Shown, Shown) {
        let mut sums = Array1::zeros(u.ncols());
        for (i, mut row) in u.rows_mut().into_iter().enumerate() {
            row[1] += row[0] + i as f64;
        }
        Zip::from(&mut sums).and(u.columns()).for_each(|sum, column| *sum = column.iter().map(|x| x * x).sum::<f64>() + column.sum());
        (shown(u), shown(sums))
    }

    pub(super) fn by_rows(mut u: ndarray::ArrayViewMut2<'_, f64>) -> (Shown, Shown) {
        let mut squares = Array1::zeros(u.nrows());
        Zip::from(&mut squares).and(u.rows()).for_each(|square, row| *square = row.iter().map(|x| x * x).sum());
        Zip::from(u.rows_mut()).and(&squares).for_each(|mut row, square| {
            for x in row.iter_mut() {
                *x += square;
            }
            let first = row[0];
            row.mapv_inplace(|x| x - first);
        });
        let copy = u.to_owned();
        Zip::from(copy.columns()).and(u.columns_mut()).for_each(|from, mut to| to[0] = from[1]);
        (shown(u.to_owned()), shown(squares))
    }

    pub(super) fn in_memory_order(mut u: Array2<f64>) -> (Shown, Vec<f64>, (usize, usize)) {
        u.mapv_inplace(|x| (4.0 * x).floor());
        let (mut most, mut place) = (f64::MIN, (0, 0));
        Zip::indexed(&u).for_each(|at, &x| if x > most { (most, place) = (x, at) });
        let mut seen = Vec::new();
        Zip::from(&u).for_each(|&x| seen.push(x));
        let mut number = 0;
        u.map_inplace(|x| { number += 1; *x = f64::from(number) });
        (shown(u), seen, place)
    }

    pub(super) fn along(mut cube: Array3<f64>, axis: Axis) -> (Shown, Shown) {
        for mut lane in cube.lanes_mut(axis) {
            for i in 1..lane.len() {
                lane[i] += 0.5 * lane[i - 1];
            }
        }
        let mut ends = cube.index_axis(axis, 0).to_owned();
        Zip::from(&mut ends).and(cube.lanes(axis)).for_each(|end, lane| *end -= lane[lane.len() - 1]);
        (shown(cube), shown(ends))
    }

    pub(super) fn thirds(matrix: Array2<f64>, axis: Axis) -> Vec<f64> {
        matrix.axis_iter(axis).into_par_iter().map(|line| line[2]).collect()
    }

    pub(super) fn layers(mut cube: Array3<f64>, weights: &[f64]) -> (Shown, usize) {
        cube.axis_iter_mut(Axis(1)).into_par_iter().zip(weights).for_each(|(mut layer, weight)| {
            for x in layer.iter_mut() {
                *x *= weight;
            }
        });
        for ((i, j, k), x) in cube.indexed_iter_mut() {
            *x += (i * j + k) as f64;
        }
        let positive = cube.iter().filter(|&&x| x > 0.0).count();
        (shown(cube), positive)
    }
}

#[test]
fn a_zip_takes_views_in_any_layout() {
    let u = matrix(60, 60, 1);
    for view in [
        u.slice(s![..23, ..37]),
        u.slice(s![3..40, ..46;2]).reversed_axes(),
    ] {
        agree!(2, zipped(view, matrix(23, 37, 2)));
    }
}

#[offload]
fn number(view: ndarray::ArrayViewMut2<'_, [u8; 3]>) {
    Zip::indexed(view).par_for_each(|(i, j), it| *it = [it[2], i as u8, j as u8]);
}

#[test]
fn a_view_larger_than_a_staging_buffer_leaves_its_gaps_alone() {
    let start = Array2::from_shape_fn((1300, 600), |(i, j)| [0, 1, (i + j) as u8]);
    let mut expected = start.clone();
    let part = s![..;-2, 5..];
    for ((i, j), it) in expected.slice_mut(part).reversed_axes().indexed_iter_mut() {
        *it = [it[2], i as u8, j as u8];
    }
    for device in [Device::EMULATED, Device::CPU] {
        let mut array = start.clone();
        device.run(|| number(array.slice_mut(part).reversed_axes()));
        assert!(array == expected, "on {device}");
    }
}

#[test]
fn the_lanes_of_a_transposed_view_are_inner_loops() {
    agree!(3, by_rows(matrix(260, 270, 1).view_mut().reversed_axes()));
}

#[test]
fn what_shows_the_order_that_ndarray_chooses_stays_on_the_host() {
    agree!(1, in_memory_order(matrix(61, 67, 1).reversed_axes()));
}

#[test]
fn a_zip_of_unequal_shapes_panics() {
    let u = matrix(23, 37, 1);
    for device in devices() {
        let panic = device
            .run(|| catch(|| marked::zipped(u.view(), matrix(37, 23, 2))))
            .0;
        assert!(
            panic.message.contains("dimension mismatch"),
            "on {device}: {panic:?}"
        );
    }
}

#[test]
fn a_new_array_has_the_layout_that_ndarray_gives_it() {
    let u = matrix(23, 370, 3);
    agree!(1, smooth(&u));
    agree!(3, mapped(u.t(), 0.5));
}

#[test]
fn a_loop_goes_through_lanes_layers_and_indices() {
    agree!(2, lanes(matrix(23, 37, 4)));
    let cube = Array3::from_shape_vec((7, 19, 5), floats(7 * 19 * 5, 5)).unwrap();
    agree!(3, layers(cube.clone(), &floats(19, 6)));
}

#[test]
fn an_axis_may_come_from_a_variable() {
    let cube = Array3::from_shape_vec((17, 19, 18), floats(17 * 19 * 18, 5)).unwrap();
    for axis in (0..3).map(Axis) {
        agree!(2, along(cube.clone(), axis));
    }
    agree!(1, thirds(matrix(260, 270, 4), Axis(0)));
}
