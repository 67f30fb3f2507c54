//! Arithmetic on a [`Pair`], by error-free transformations.

use super::pair::Pair;
use super::real::Real;

impl<F: Real> Pair<F> {
    /// `large + small` exactly, provided that `large` is a multiple of the ulp of `small`.
    #[inline(always)]
    pub(super) fn sum(large: F, small: F) -> Self {
        let high = large + small;
        Self {
            high,
            low: (large - high) + small,
        }
    }

    /// `a + b` exactly, whichever is larger.
    #[inline(always)]
    pub(super) fn unordered_sum(a: F, b: F) -> Self {
        if a.abs() > b.abs() {
            Self::sum(a, b)
        } else {
            Self::sum(b, a)
        }
    }

    /// `a * b` exactly, unless it underflows.
    #[inline(always)]
    pub(super) fn product(a: F, b: F) -> Self {
        // `fast_math` could fuse a plain product into a later sum, which would count `low` twice.
        let high = a.mul_add(b, -F::ZERO);
        Self {
            high,
            low: a.mul_add(b, high.negated()),
        }
    }

    /// `large + a * b`, provided that `large` is zero or outweighs the product.
    #[inline(always)]
    pub(super) fn sum_with_product(large: F, a: F, b: F) -> Self {
        let high = a.mul_add(b, large);
        Self {
            high,
            low: a.mul_add(b, large - high),
        }
    }

    /// Adds a term that is too small to matter to `high`.
    #[inline(always)]
    pub(super) fn plus_small(self, term: F) -> Self {
        Self {
            high: self.high,
            low: self.low + term,
        }
    }

    /// The product with a float.
    #[inline(always)]
    pub(super) fn scaled(self, factor: F) -> Self {
        let Self { high, low } = Self::product(self.high, factor);
        Self {
            high,
            low: self.low.mul_add(factor, low),
        }
    }

    /// The product with another pair.
    #[inline(always)]
    pub(super) fn times(self, other: Self) -> Self {
        let Self { high, low } = self.scaled(other.high);
        Self {
            high,
            low: self.high.mul_add(other.low, low),
        }
    }

    /// The quotient, rounded to one float. Both pairs must be finite and normalized.
    #[inline(always)]
    pub(super) fn over(self, divisor: Self) -> F {
        let inverse = F::ONE / divisor.high;
        let quotient = self.high * inverse;
        let remainder = quotient.negated().mul_add(divisor.high, self.high) + self.low;
        quotient
            .negated()
            .mul_add(divisor.low, remainder)
            .mul_add(inverse, quotient)
    }

    /// The square root of a positive, normalized pair.
    #[inline(always)]
    pub(super) fn sqrt(self) -> Self {
        let high = self.high.sqrt();
        let remainder = high.negated().mul_add(high, self.high) + self.low;
        Self {
            high,
            low: remainder / (high + high),
        }
    }

    /// The same number, with `low` at most half an ulp of `high`.
    #[inline(always)]
    pub(super) fn normalized(self) -> Self {
        Self::sum(self.high, self.low)
    }

    /// The nearest float.
    #[inline(always)]
    pub(super) fn rounded(self) -> F {
        self.high + self.low
    }
}

impl<F: Real> From<F> for Pair<F> {
    #[inline(always)]
    fn from(high: F) -> Self {
        // Adding a negative zero changes nothing, so the optimiser drops it.
        Self {
            high,
            low: -F::ZERO,
        }
    }
}
