//! The hyperbolic functions and their inverses.
//!
//! The host's own `sinh`, `cosh` and `tanh` are off by up to two ulp, so these must be within
//! about one to stay near them. Where `std` defines an inverse by a formula, which loses accuracy or
//! overflows in places, the same formula gives the same results. That is `atanh`, and in older
//! versions of `std` also `asinh` and `acosh`.

use super::exp::{assemble, exp, split_exp};
use super::log::{ln, ln_1p, precise_ln};
use super::pair::Pair;
use super::power::hypot;
use super::real::{Real, odd_polynomial, two_to};

/// The hyperbolic sine.
#[inline]
pub fn sinh<F: Real>(x: F) -> F {
    let a = x.abs();
    let magnitude = if a < F::ONE {
        odd_polynomial(a, F::SINH)
    } else {
        mean_of_exps(a, -F::ONE)
    };
    magnitude.copysign(x)
}

/// The hyperbolic cosine.
#[inline]
pub fn cosh<F: Real>(x: F) -> F {
    mean_of_exps(x.abs(), F::ONE)
}

/// The hyperbolic tangent.
#[inline]
pub fn tanh<F: Real>(x: F) -> F {
    let a = x.abs();
    let magnitude = if a < F::TANH_LIMIT {
        odd_polynomial(a, F::TANH)
    } else if a > F::from_i32(F::PRECISION) {
        // Also keeps the exponential and the division off their slow paths.
        F::ONE
    } else {
        (F::ONE / (exp(a + a) + F::ONE)).mul_add(-F::TWO, F::ONE)
    };
    magnitude.copysign(x)
}

/// The inverse hyperbolic sine.
#[inline]
pub fn asinh<F: Real>(x: F) -> F {
    let a = x.abs();
    let magnitude = if !cfg!(accurate_inverse_hyperbolics) {
        let inverse = F::ONE / a;
        ln_1p(a + a / (hypot(F::ONE, inverse) + inverse))
    } else if a < two_to(-F::PRECISION / 2) {
        a
    } else {
        ln_of_sum_with_root(a, F::ONE)
    };
    magnitude.copysign(x)
}

/// The inverse hyperbolic cosine.
#[inline]
pub fn acosh<F: Real>(x: F) -> F {
    if cfg!(accurate_inverse_hyperbolics) && x > F::ONE {
        ln_of_sum_with_root(x, -F::ONE)
    } else {
        // Below one, a square root is NaN.
        ln(x + (x - F::ONE).sqrt() * (x + F::ONE).sqrt())
    }
}

/// The inverse hyperbolic tangent.
#[inline]
pub fn atanh<F: Real>(x: F) -> F {
    F::HALF * ln_1p((x + x) / (F::ONE - x))
}

/// `ln(x + sqrt(x^2 + sign))` for a positive `x` and a positive root.
#[inline(always)]
fn ln_of_sum_with_root<F: Real>(x: F, sign: F) -> F {
    let (argument, excess) = if x < two_to(F::PRECISION / 2) {
        let square = Pair::product(x, x);
        let root = Pair::unordered_sum(square.high, sign)
            .plus_small(square.low)
            .normalized()
            .sqrt();
        let sum = Pair::unordered_sum(x, root.high).plus_small(root.low);
        // Near one, the low part is much of the result, so the second term of its series counts.
        let ratio = sum.low / sum.high;
        (sum.high, (ratio * -F::HALF).mul_add(ratio, ratio))
    } else {
        // The sum is `2x`, which could overflow.
        (x, F::LN_2.high)
    };
    precise_ln(argument, argument).plus_small(excess).rounded()
}

/// `(e^x + sign * e^-x) / 2` for an `x` that is not negative. It is finite for longer than `e^x`.
#[inline(always)]
fn mean_of_exps<F: Real>(x: F, sign: F) -> F {
    let (growing, k) = split_exp(x.into());
    // In units of `2^k`, the other term is soon too small to matter.
    let weight = sign * two_to(k.min(F::PRECISION).wrapping_mul(-2));
    let sum = Pair::sum_with_product(growing.high, weight, F::ONE / growing.rounded());
    assemble(
        sum.plus_small(growing.low).rounded(),
        k.wrapping_sub(1),
        x,
        F::LN_2.high,
    )
}
