//! Exponentials, as `2^k * e^r` with `|r|` at most `ln(2) / 2`.

use core::hint::cold_path;

use super::approximate;
use super::pair::Pair;
use super::real::{Real, add_to_exponent, nearest_integer, polynomial, two_to};

/// `e^x`.
#[inline]
pub fn exp<F: Real>(x: F) -> F {
    let (whole, k) = nearest_integer(x, F::LOG2_E.high);
    let r = whole.mul_add(-F::LN_2.low, whole.mul_add(-F::LN_2.high, x));
    let significand = polynomial(r, F::EXP).mul_add(r, F::ONE).mul_add(r, F::ONE);
    approximate::exp(assemble(significand, k, x, F::LN_2.high), x)
}

/// `2^x`.
#[inline]
pub fn exp2<F: Real>(x: F) -> F {
    let (whole, k) = nearest_integer(x, F::ONE);
    let r = x - whole;
    let significand = polynomial(r, F::EXP2).mul_add(r, F::ONE);
    approximate::exp2(assemble(significand, k, x, F::ONE), x)
}

/// `e^x - 1`, which stays accurate near zero.
#[inline]
pub fn exp_m1<F: Real>(x: F) -> F {
    let (r, k) = reduced_exp_m1(x.into());
    if x.abs() < F::from_i32(F::MAX_EXPONENT - 2) * F::LN_2.high {
        let scale = two_to::<F>(k);
        let sum = Pair::sum_with_product(scale - F::ONE, scale, r.high);
        (sum.high + scale.mul_add(r.low, sum.low)).copysign(x)
    } else {
        cold_path();
        assemble(F::ONE + r.rounded(), k, x, F::LN_2.high) - F::ONE
    }
}

/// `(m, k)` with `e^x = m * 2^k`, and `m` near one and good to a fraction of an ulp.
#[inline(always)]
pub(super) fn split_exp<F: Real>(x: Pair<F>) -> (Pair<F>, i32) {
    let (r, k) = reduced_exp_m1(x);
    (Pair::sum(F::ONE, r.high).plus_small(r.low), k)
}

/// `(r, k)` with `e^x = (1 + r) * 2^k`.
#[inline(always)]
fn reduced_exp_m1<F: Real>(x: Pair<F>) -> (Pair<F>, i32) {
    let (whole, k) = nearest_integer(x.high, F::LOG2_E.high);
    // The leading bits cancel, so this is exact.
    let high = whole.mul_add(-F::LN_2.high, x.high);
    let low = whole.mul_add(-F::LN_2.low, x.low);
    let r = high + low;
    (
        Pair {
            high,
            low: (r * r).mul_add(polynomial(r, F::EXP), low),
        },
        k,
    )
}

/// `significand * 2^k`, for an exponential of `x` that doubles whenever `x` grows by `doubling`.
///
/// Far outside the range of floats the first two are garbage, and `x` alone decides.
#[inline(always)]
pub(super) fn assemble<F: Real>(significand: F, k: i32, x: F, doubling: F) -> F {
    if x.abs() < F::from_i32(F::MAX_EXPONENT - 3) * doubling {
        return add_to_exponent(significand, k);
    }
    cold_path();
    if x.abs() < F::from_i32(F::MAX_EXPONENT + 2 * F::PRECISION) * doubling {
        // The multiplication overflows, or rounds to a subnormal, as the true result does.
        add_to_exponent(significand, k >> 1) * two_to(k.wrapping_sub(k >> 1))
    } else if x < F::ZERO {
        F::ZERO
    } else {
        x * F::INFINITY
    }
}
