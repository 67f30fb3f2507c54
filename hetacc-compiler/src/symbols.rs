//! The names that linking gives to functions which the later stages know.

/// The name that both `core::panicking::panic_bounds_check` and the device's stand-in for it get.
pub(crate) const BOUNDS_PANIC: &str = "hetacc_out_of_bounds";
/// Starts the name of each function that only tells the passes or the analysis something.
pub(crate) const MARKERS: &str = "hetacc.marker.";
