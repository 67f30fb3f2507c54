//! Three of the benchmark's loops as CubeCL kernels, shaped like the tuned CUDA.

use cubecl::prelude::*;

pub(crate) const ROWS_A_UNIT: usize = 8;

#[cube(launch_unchecked)]
pub(crate) fn add<N: Size>(
    a: &Array<Vector<f32, N>>,
    b: &Array<Vector<f32, N>>,
    c: &mut Array<Vector<f32, N>>,
) {
    if ABSOLUTE_POS < c.len() {
        c[ABSOLUTE_POS] = a[ABSOLUTE_POS] + b[ABSOLUTE_POS];
    }
}

#[cube(launch_unchecked)]
pub(crate) fn stencil(from: &Array<f32>, to: &mut Array<f32>, side: usize) {
    let column = ABSOLUTE_POS_X as usize;
    // The last units overlap with those before, so that none has to test its rows.
    let first = (CUBE_POS_Y as usize * ROWS_A_UNIT + 1).min(side - 1 - ROWS_A_UNIT);
    if column >= 1 && column < side - 1 {
        #[unroll]
        for k in 0..ROWS_A_UNIT {
            let at = (first + k) * side + column;
            to[at] = 0.25 * (from[at - side] + from[at + side] + from[at - 1] + from[at + 1]);
        }
    }
}

/// Leaves a sum for each plane.
#[cube(launch_unchecked)]
pub(crate) fn sum<N: Size>(a: &Array<Vector<f32, N>>, sums: &mut Array<Vector<f32, N>>) {
    let mut total = Vector::<f32, N>::new(0.0f32);
    for i in range_stepped(ABSOLUTE_POS, a.len(), CUBE_COUNT * CUBE_DIM as usize) {
        total += a[i];
    }
    let total = plane_sum(total);
    if UNIT_POS_PLANE == 0 {
        sums[ABSOLUTE_POS / PLANE_DIM as usize] = total;
    }
}
