//! The kernels of PolyBench/C 4.2 that have a parallel loop, written from their definitions, in
//! `f64` and at the extra-large sizes. That leaves out seidel-2d and nussinov.
//!
//! These differ from PolyBench's own settings:
//!
//! - In place of 1,000 time steps, fdtd-2d, heat-3d and jacobi-2d take 200, and adi takes 20.
//! - floyd-warshall goes through 500 of its 5,600 intermediate nodes.
//! - gramschmidt has 2,600 rows and 2,000 columns. The other way round, its columns are dependent.
//! - The factorisations and triangular solves have the textbook's orders that have a parallel loop:
//!   outer products for cholesky and lu, Doolittle's for ludcmp, and columns for substitution.
//! - The inputs are random.

mod alternating;
mod deriche;
mod factors;
mod paths;
mod products;
mod solvers;
mod statistics;
mod stencils;
mod structured;
mod updates;
mod vectors;

use super::Run;

/// What every kernel's file uses.
mod prelude {
    pub(super) use crate::contest::Contest;
    pub(super) use crate::data::uniform;
    pub(super) use crate::grid::{array, random};
    pub(super) use crate::outcome::Outcome;
    pub(super) use crate::rig::Rig;
    pub(super) use hetacc::{Array, ViewMut, offload};
    pub(super) use rayon::prelude::*;

    pub(super) const ALPHA: f64 = 1.5;
    pub(super) const BETA: f64 = 1.2;
    /// The sides add in different orders.
    pub(super) const TOLERANCE: f64 = 1e-9;

    /// Room for a result.
    pub(super) fn unset(len: usize) -> Array<f64> {
        Array::from_elem(len, f64::NAN)
    }

    pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    }

    /// `y += a x`.
    pub(super) fn axpy(a: f64, x: &[f64], y: &mut [f64]) {
        y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x);
    }

    pub(super) fn scale(by: f64, x: &mut [f64]) {
        x.iter_mut().for_each(|x| *x *= by);
    }

    /// The sum of the rows of `a`, each times its weight, by `rayon`.
    pub(super) fn combine_rows(a: &[f64], weights: &[f64], columns: usize) -> Vec<f64> {
        let zeros = || vec![0.0; columns];
        let rows = a.par_chunks(columns).zip(weights).with_min_len(32);
        let parts = rows.fold(zeros, |mut sums, (row, &weight)| {
            axpy(weight, row, &mut sums);
            sums
        });
        parts.reduce(zeros, |mut sums, more| {
            axpy(1.0, &more, &mut sums);
            sums
        })
    }
}

pub(super) const EXACT: &[(&str, Run)] = &[
    ("gemm", products::exact::run_gemm),
    ("2mm", products::exact::run_2mm),
    ("3mm", products::exact::run_3mm),
    ("doitgen", products::exact::run_doitgen),
    ("syrk", updates::exact::run_syrk),
    ("syr2k", updates::exact::run_syr2k),
    ("symm", structured::exact::run_symm),
    ("trmm", structured::exact::run_trmm),
    ("covariance", statistics::exact::run_covariance),
    ("correlation", statistics::exact::run_correlation),
    ("gemver", vectors::run_gemver),
    ("gesummv", vectors::run_gesummv),
    ("atax", vectors::run_atax),
    ("bicg", vectors::run_bicg),
    ("mvt", vectors::run_mvt),
    ("cholesky", factors::run_cholesky),
    ("lu", factors::run_lu),
    ("gramschmidt", factors::run_gramschmidt),
    ("ludcmp", solvers::run_ludcmp),
    ("trisolv", solvers::run_trisolv),
    ("durbin", solvers::run_durbin),
    ("deriche", deriche::run),
    ("floyd_warshall", paths::run),
    ("adi", alternating::run),
    ("fdtd_2d", stencils::run_fdtd_2d),
    ("heat_3d", stencils::run_heat_3d),
    ("jacobi_1d", stencils::run_jacobi_1d),
    ("jacobi_2d", stencils::run_jacobi_2d),
];

/// The products again, with fast math, and so with cuBLAS among their peers.
pub(super) const FAST: &[(&str, Run)] = &[
    ("gemm/fast", products::fast::run_gemm),
    ("2mm/fast", products::fast::run_2mm),
    ("3mm/fast", products::fast::run_3mm),
    ("doitgen/fast", products::fast::run_doitgen),
    ("syrk/fast", updates::fast::run_syrk),
    ("syr2k/fast", updates::fast::run_syr2k),
    ("symm/fast", structured::fast::run_symm),
    ("trmm/fast", structured::fast::run_trmm),
    ("covariance/fast", statistics::fast::run_covariance),
    ("correlation/fast", statistics::fast::run_correlation),
];
