//! Ranges of integers whose arithmetic widens instead of overflowing.

use crate::Integer;

/// The integers from `low` to `high`, inclusive. `None` is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interval {
    pub(crate) low: Option<i128>,
    pub(crate) high: Option<i128>,
}

impl Interval {
    pub(crate) const ALL: Self = Self {
        low: None,
        high: None,
    };

    pub(crate) fn new(low: i128, high: i128) -> Self {
        Self {
            low: Some(low),
            high: Some(high),
        }
    }

    pub(crate) fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    pub(crate) fn at_least(low: i128) -> Self {
        Self {
            low: Some(low),
            high: None,
        }
    }

    pub(crate) fn at_most(high: i128) -> Self {
        Self {
            low: None,
            high: Some(high),
        }
    }

    /// Holds every value of the type.
    pub(crate) fn around(integer: Integer) -> Self {
        match integer {
            Integer {
                bits: 128,
                signed: false,
            } => Self::at_least(0),
            _ => Self::inside(integer),
        }
    }

    /// Holds only values of the type. That leaves out the upper half of `u128`.
    pub(crate) fn inside(integer: Integer) -> Self {
        let magnitude = (integer.bits - u32::from(integer.signed)).min(127);
        let high = i128::MAX >> (127 - magnitude);
        Self::new(if integer.signed { !high } else { 0 }, high)
    }

    pub(crate) fn ends(self) -> Option<(i128, i128)> {
        self.low.zip(self.high)
    }

    pub(crate) fn is_empty(self) -> bool {
        self.ends().is_some_and(|(low, high)| low > high)
    }

    pub(crate) fn only_value(self) -> Option<i128> {
        self.low.filter(|_| self.low == self.high)
    }

    pub(crate) fn contains(self, value: i128) -> bool {
        Self::point(value).is_within(self)
    }

    pub(crate) fn is_within(self, outer: Self) -> bool {
        self.intersect(outer) == self
    }

    pub(crate) fn misses(self, other: Self) -> bool {
        self.intersect(other).is_empty()
    }

    pub(crate) fn intersect(self, other: Self) -> Self {
        Self {
            low: self.low.max(other.low),
            high: self
                .high
                .zip(other.high)
                .map(|(a, b)| a.min(b))
                .or(self.high)
                .or(other.high),
        }
    }

    pub(crate) fn hull(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.zip(other.high).map(|(a, b)| a.max(b)),
        }
    }

    /// Up to two intervals that hold every integer outside this one.
    pub(crate) fn outside(self) -> impl Iterator<Item = Self> + Clone {
        let below = self.low.map(|low| Self::at_most(low.saturating_sub(1)));
        let above = self.high.map(|high| Self::at_least(high.saturating_add(1)));
        below.into_iter().chain(above)
    }

    /// The value that is nearest to zero.
    pub(crate) fn smallest(self) -> i128 {
        self.low
            .unwrap_or(0)
            .max(0)
            .min(self.high.unwrap_or(i128::MAX))
    }

    /// Applies a function that never decreases to both ends.
    pub(crate) fn map(self, rising: impl Fn(i128) -> Option<i128>) -> Self {
        Self {
            low: self.low.and_then(&rising),
            high: self.high.and_then(&rising),
        }
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        let add = |a: Option<i128>, b: Option<i128>| a?.checked_add(b?);
        Self {
            low: add(self.low, other.low),
            high: add(self.high, other.high),
        }
    }

    pub(crate) fn minus(self, other: Self) -> Self {
        self.plus(other.negated())
    }

    pub(crate) fn negated(self) -> Self {
        Self {
            low: self.high.and_then(i128::checked_neg),
            high: self.low.and_then(i128::checked_neg),
        }
    }

    pub(crate) fn scaled(self, factor: i128) -> Self {
        let scale = |end: Option<i128>| end?.checked_mul(factor);
        match factor {
            0 => Self::point(0),
            1 => self,
            2.. => Self {
                low: scale(self.low),
                high: scale(self.high),
            },
            _ => Self {
                low: scale(self.high),
                high: scale(self.low),
            },
        }
    }

    pub(crate) fn times(self, other: Self) -> Self {
        match (self.ends(), other.ends()) {
            (Some((low, high)), _) => other.scaled(low).hull(other.scaled(high)),
            (_, Some((low, high))) => self.scaled(low).hull(self.scaled(high)),
            _ => Self::ALL,
        }
    }

    /// Holds the integers that a non-zero `factor` takes into this interval.
    pub(crate) fn unscaled(self, factor: i128) -> Self {
        match factor {
            1 => self,
            ..=0 => factor
                .checked_neg()
                .map_or(Self::ALL, |factor| self.negated().unscaled(factor)),
            _ => Self {
                low: self
                    .low
                    .map(|low| low / factor + i128::from(low % factor > 0)),
                high: self.high.map(|high| high.div_euclid(factor)),
            },
        }
    }
}
