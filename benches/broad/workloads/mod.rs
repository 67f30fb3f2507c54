//! The list of workloads.
//!
//! Outside PolyBench and the unseen set, each has the spellings `index`, `iter` and `grid`, which share one order of
//! loops. Any other label names another order, with indices. A workload whose name ends in
//! `_marked` has a `reduction` on its inner sums, and only there may the peers reorder those.

mod batched;
mod column_sums;
mod convolution;
mod distances;
mod gram;
mod heat;
mod key_sums;
mod kmeans;
mod lattice;
mod layer_norm;
mod matvec;
mod min_plus;
mod particles;
mod polybench;
mod product;
mod row_argmax;
mod row_product;
mod row_scan;
mod sepia;
mod softmax;
mod sparse;
mod tridiagonal;
mod unseen;
mod vecmat;

use crate::outcome::Outcome;
use crate::rig::Rig;

/// What every workload's file uses.
mod prelude {
    pub(super) use crate::contest::Contest;
    pub(super) use crate::data::{bits, uniform};
    pub(super) use crate::grid::{Grid, Stack, array, random};
    pub(super) use crate::outcome::Outcome;
    pub(super) use crate::rig::Rig;
    pub(super) use hetacc::{Array, offload};
    pub(super) use rayon::prelude::*;
}

type Run = fn(&Rig) -> Outcome;

pub(crate) struct Workload {
    pub(crate) set: &'static str,
    pub(crate) name: &'static str,
    pub(crate) run: Run,
}

const CORE: &[(&str, Run)] = &[
    ("product_ikj", product::single::by_rows),
    ("product_ikj/fast", product::single_fast::by_rows),
    ("gram", gram::exact::run),
    ("gram/fast", gram::fast::run),
    ("product_zip", row_product::exact::run),
    ("product_zip/fast", row_product::fast::run),
    ("product_f64", product::double::by_cells),
    ("product_f64/fast", product::double_fast::by_cells),
    ("batched", batched::run),
    ("softmax", softmax::ordered),
    ("softmax_marked", softmax::marked),
    ("column_sums", column_sums::ordered),
    ("column_sums_marked", column_sums::marked),
    ("lattice", lattice::run),
    ("kmeans", kmeans::exact::run),
    ("kmeans/fast", kmeans::fast::run),
    ("sparse", sparse::ordered),
    ("sparse_marked", sparse::marked),
    ("heat_steps", heat::steps),
    ("heat_converging", heat::converging),
];

const EXTRA: &[(&str, Run)] = &[
    ("layer_norm", layer_norm::ordered),
    ("layer_norm_marked", layer_norm::marked),
    ("matvec", matvec::ordered),
    ("matvec_marked", matvec::marked),
    ("vecmat", vecmat::ordered),
    ("vecmat_marked", vecmat::marked),
    ("row_scan", row_scan::run),
    ("row_argmax", row_argmax::run),
    ("convolution", convolution::exact::run),
    ("convolution/fast", convolution::fast::run),
    ("particles", particles::run),
    ("sepia", sepia::run),
    ("distances", distances::exact::run),
    ("distances/fast", distances::fast::run),
    ("key_sums", key_sums::run),
    ("tridiagonal", tridiagonal::run),
    ("min_plus", min_plus::run),
];

pub(crate) fn all() -> Vec<Workload> {
    let sets = [
        ("core", CORE),
        ("extra", EXTRA),
        ("polybench", polybench::EXACT),
        ("polybench_fast", polybench::FAST),
        ("unseen", unseen::ALL),
    ]
    .into_iter();
    sets.flat_map(|(set, list)| {
        list.iter()
            .map(move |&(name, run)| Workload { set, name, run })
    })
    .collect()
}
