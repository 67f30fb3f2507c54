//! Workloads that hetacc was not developed against. Each has one spelling.

mod acoustics;
mod autocorrelation;
mod deposit;
mod median;
mod options;

use super::{Run, prelude};

pub(super) const ALL: &[(&str, Run)] = &[
    ("options", options::run),
    ("median", median::run),
    ("acoustics", acoustics::run),
    ("deposit", deposit::run),
    ("autocorrelation", autocorrelation::run),
];
