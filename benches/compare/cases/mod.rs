//! The cases, with one file for each loop.

mod add;
mod blend;
mod independence;
mod matvec;
mod stencil;
mod sum;
mod transform;

use crate::cuda::Cuda;
use crate::measure::Comparison;
use std::time::Duration;

/// In the order of the table.
pub(crate) const ALL: &[Case] = &[
    add::KERNEL,
    blend::KERNEL,
    transform::KERNEL,
    stencil::KERNEL,
    sum::KERNEL,
    matvec::KERNEL,
    matvec::KERNEL_AND_CUBLAS,
    add::WITH_COPIES,
    add::ON_CPU,
    blend::ON_CPU,
    transform::ON_CPU,
    independence::CHECK,
];

/// One row of the table.
pub(crate) struct Case {
    pub(crate) name: &'static str,
    pub(crate) size: &'static str,
    /// What the baseline is.
    pub(crate) against: &'static str,
    pub(crate) target: Option<Target>,
    pub(crate) run: Run,
}

/// A case's measurement, by what it needs.
#[derive(Clone, Copy)]
pub(crate) enum Run {
    Cpu(fn() -> Comparison),
    Gpu(fn(&Cuda) -> Comparison),
    Cublas(fn(&Cuda) -> Comparison),
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// At least this multiple of the baseline's speed.
    Speed(f64),
    /// Less than this much longer than the baseline.
    Extra(Duration),
}

impl Target {
    pub(crate) fn is_met(self, times: &Comparison) -> bool {
        match self {
            Target::Speed(least) => times.speed() >= least,
            Target::Extra(most) => times.extra_seconds() < most.as_secs_f64(),
        }
    }
}

/// The elements in one of rayon's tasks. Its inner loop then vectorises, as a serial one does.
const RAYON_CHUNK: usize = 1 << 14;
