//! The exact `%`, and Euclidean division on top of it.

use super::real::{Real, two_to};

/// `x % y` for `f32`. The build replaces LLVM's inexact remainder with calls to this.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub extern "C" fn hetacc_fmod_f32(x: f32, y: f32) -> f32 {
    fmod(x, y)
}

/// `x % y` for `f64`. The build replaces LLVM's inexact remainder with calls to this.
#[cfg_attr(target_arch = "nvptx64", unsafe(no_mangle))]
pub extern "C" fn hetacc_fmod_f64(x: f64, y: f64) -> f64 {
    fmod(x, y)
}

/// The quotient that goes with [`rem_euclid`].
#[inline]
pub fn div_euclid<F: Real>(x: F, y: F) -> F {
    let quotient = x.quotient(y).trunc();
    if fmod(x, y) < F::ZERO {
        quotient - F::ONE.copysign(y)
    } else {
        quotient
    }
}

/// The least remainder of `x / y` that is not negative.
#[inline]
pub fn rem_euclid<F: Real>(x: F, y: F) -> F {
    let remainder = fmod(x, y);
    if remainder < F::ZERO {
        remainder + y.abs()
    } else {
        remainder
    }
}

#[inline(always)]
fn fmod<F: Real>(x: F, y: F) -> F {
    let dividend = x.abs();
    let divisor = y.abs();
    let is_short = dividend.quotient(divisor) < two_to(F::PRECISION) && divisor < F::INFINITY;
    let remainder = if is_short {
        short_remainder(dividend, divisor)
    } else {
        long_remainder(dividend, divisor)
    };
    remainder.copysign(x)
}

/// The remainder of magnitudes whose integer quotient fits in the significand.
#[inline(always)]
fn short_remainder<F: Real>(dividend: F, divisor: F) -> F {
    // Rounding can make the quotient one too large. Either way the difference is exact: it is a
    // multiple of the divisor's ulp, and smaller than the divisor.
    let quotient = dividend.quotient(divisor).trunc();
    let remainder = quotient.negated().mul_add(divisor, dividend);
    if remainder < F::ZERO {
        remainder + divisor
    } else {
        remainder
    }
}

/// The remainder of any magnitudes, by long division with a significand's worth of bits a digit.
#[cold]
#[inline(never)]
fn long_remainder<F: Real>(mut dividend: F, divisor: F) -> F {
    if !(dividend < F::INFINITY && divisor > F::ZERO) {
        return F::NAN;
    }
    let radix = two_to::<F>(F::PRECISION - 1);
    let mut multiple = divisor;
    while multiple * radix <= dividend {
        multiple = multiple * radix;
    }
    while dividend >= divisor {
        dividend = short_remainder(dividend, multiple);
        multiple = multiple / radix;
    }
    dividend
}
