//! What a case is, apart from the function that runs it.

use serde::Serialize;

/// One row of the table.
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) group: Group,
    /// The name that its CUDA has in `BASELINE`.
    pub(crate) baseline: Option<&'static str>,
    pub(crate) setting: Setting,
    pub(crate) target: Option<Target>,
}

#[derive(Clone, Copy)]
pub(crate) struct Group {
    pub(crate) name: &'static str,
    /// Whether its cases are alike enough for a mean of their speeds.
    pub(crate) has_mean: bool,
    pub(crate) least_mean: Option<f64>,
}

/// How one variant of a loop differs from the others.
#[derive(Clone, Copy, Default)]
pub(crate) struct Setting {
    pub(crate) on_cpu: bool,
    pub(crate) fast_math: bool,
    /// How often the data of a loop that memory limits is halved.
    pub(crate) halvings: u32,
    /// Every extent is one less than a power of two.
    pub(crate) odd: bool,
    /// The elements by which every array starts off its alignment.
    pub(crate) offset: usize,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    LeastSpeed(f64),
    MostExtraSeconds(f64),
    MostGrowthBytes(u64),
}
