//! Sums of two floats, for the few steps that need more precision than one float has.

/// The number `high + low`, where `low` is much the smaller.
#[derive(Clone, Copy)]
pub struct Pair<F> {
    pub(super) high: F,
    pub(super) low: F,
}
