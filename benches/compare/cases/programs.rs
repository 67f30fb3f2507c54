//! Whole solvers, whose data is on the device from start to end. Like hetacc's, the CUDA versions
//! bring each reduction's result to the host.

#[path = "../../../examples/conjugate_gradient/matrix.rs"]
mod matrix;
#[path = "solver.rs"]
mod solver;

use crate::contest::Start;
use crate::cuda::Arguments;
use crate::results::Comparison;
use crate::rig::Rig;
use hetacc::{Array, Device, offload};
use matrix::Matrix;

/// Writes the largest change of each step.
#[offload]
fn relax(start: &Array<f64>, n: usize, changes: &mut [f64]) {
    let (mut old, mut new) = (start.clone(), start.clone());
    for slot in changes {
        let mut change: f64 = 0.0;
        #[offload(reduction(max: change))]
        for row in 1..n - 1 {
            for column in 1..n - 1 {
                let at = row * n + column;
                let mean = 0.25 * (old[at - n] + old[at + n] + old[at - 1] + old[at + 1]);
                change = change.max((mean - old[at]).abs());
                new[at] = mean;
            }
        }
        *slot = change;
        std::mem::swap(&mut old, &mut new);
    }
}

pub(super) fn jacobi(rig: &Rig) -> Comparison {
    const SMALL: usize = 256;
    let (n, steps) = (rig.size(4096, SMALL), rig.size(200, 20));
    let plate = |n: usize| rig.data(n * n, |at| f64::from(at < n)).array;
    // In so few steps, the middle of a small plate does not feel its sides.
    let mut expected = vec![0.0; steps];
    Device::SERIAL.run(|| relax(&plate(SMALL), SMALL, &mut expected));
    let start = plate(n);
    start.upload();
    let is_right = |changes: &[f64], step: usize| (changes[step] - expected[step]).abs() < 1e-12;
    rig.contest(&mut vec![0.0; steps], Start::Filled(f64::NAN), is_right)
        .sized::<f64>(&[steps, n, n])
        .cuda(
            Arguments::of::<f64>(&[&start])
                .sizes(&[n])
                .answering_on_host(),
        )
        .run_on_slice(|changes| relax(&start, n, changes))
}

/// The example's method, on a matrix from its generator with ten million nonzeros.
pub(super) fn conjugate_gradient(rig: &Rig) -> Comparison {
    const ROUNDS: usize = 3;
    let Matrix {
        starts,
        columns,
        values,
    } = Matrix::generate(rig.size(76_000, 1000) as u32, 11, 60.0);
    let a = solver::Matrix {
        starts: starts.into(),
        columns: columns.into(),
        values: values.into(),
    };
    let expected = Device::CPU.run(|| solver::eigenvalue(&a, ROUNDS));
    let is_right = |value: &[f64], _| (value[0] / expected - 1.0).abs() < 1e-10;
    let arrays = Arguments::of::<f64>(&[&a.starts, &a.columns, &a.values]);
    rig.contest(&mut [0.0], Start::Filled(f64::NAN), is_right)
        .sized::<f64>(&[a.values.len()])
        .cuda(arrays.sizes(&[ROUNDS]).answering_on_host())
        .run_on_slice(|value| value[0] = solver::eigenvalue(&a, ROUNDS))
}
