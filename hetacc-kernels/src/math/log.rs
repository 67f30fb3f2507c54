//! Logarithms, as `k * ln(2) + ln(1 + f)` with `1 + f` between `sqrt(1/2)` and `sqrt(2)`.

use core::f64::consts::FRAC_1_SQRT_2;
use core::hint::cold_path;

use super::approximate;
use super::pair::Pair;
use super::real::{Real, add_to_exponent, polynomial, two_to};

/// The natural logarithm.
#[inline]
pub fn ln<F: Real>(x: F) -> F {
    let exact = logarithm(x, approximate::or_ordinary(x), |k, f| {
        k.mul_add(F::LN_2.high, (f * f).mul_add(polynomial(f, F::LN), f))
    });
    approximate::ln(exact, x)
}

/// The logarithm to base 2.
#[inline]
pub fn log2<F: Real>(x: F) -> F {
    let exact = logarithm(x, approximate::or_ordinary(x), |k, f| {
        to_base(k, f, F::ONE.into(), F::LOG2_E)
    });
    approximate::log2(exact, x)
}

/// The logarithm to base 10.
#[inline]
pub fn log10<F: Real>(x: F) -> F {
    let exact = logarithm(x, approximate::or_ordinary(x), |k, f| {
        to_base(k, f, F::SHORT_LOG10_2, F::LOG10_E)
    });
    approximate::log10(exact, x)
}

/// The logarithm to any base.
#[inline]
pub fn log<F: Real>(x: F, base: F) -> F {
    // `std` divides two rounded logarithms, which can stray by over two ulp. Only a quotient
    // with next to no error of its own stays close to that.
    let dividend = precise_ln(x, x);
    let divisor = precise_ln(base, base);
    let quotient = dividend.over(divisor);
    if quotient.abs() > F::ZERO {
        quotient
    } else {
        cold_path();
        dividend.high / divisor.high
    }
}

/// `ln(1 + x)`, which stays accurate near zero.
#[inline]
pub fn ln_1p<F: Real>(x: F) -> F {
    let sum = F::ONE + x;
    if !is_positive_normal(sum) {
        cold_path();
        return at_boundary(sum);
    }
    let (k, rounded_f) = split(sum);
    // `sum` has lost the low bits of `x`, so take `f` from `x` itself wherever they matter.
    let scale = two_to::<F>(k.wrapping_neg());
    let f = if k < F::PRECISION {
        x.mul_add(scale, scale - F::ONE)
    } else {
        rounded_f
    };
    let k = F::from_i32(k);
    let head = Pair::sum(k * F::SHORT_LN_2.high, f);
    let tail = (f * f).mul_add(polynomial(f, F::LN), k.mul_add(F::SHORT_LN_2.low, head.low));
    (head.high + tail).copysign(x)
}

/// The natural logarithm, with enough extra bits to be multiplied by any exponent of a float.
/// `tested` is as for [`logarithm`].
#[inline(always)]
pub(super) fn precise_ln<F: Real>(x: F, tested: F) -> Pair<F> {
    logarithm(x, tested, |k, f| {
        // With `u = 2f / (2 + f)`, the series `ln(1 + f) = u + u^3/12 + u^5/80 + ..` falls so
        // quickly that only two terms need pairs.
        let half = f * F::HALF;
        let inverse = inverse_of_one_plus(half);
        let u = f * inverse;
        let u_error = u.negated().mul_add(half, f - u) * inverse;

        let square = Pair::product(u, u);
        let rest = polynomial(square.high, F::PRECISE_LN);
        let factor = Pair::sum_with_product(F::TWELFTH.high, square.high, rest);
        let cubic = square.scaled(u).times(factor.plus_small(F::TWELFTH.low));

        // The series has the slope `1 / (1 - w)`.
        let w = square.high * F::from_f64(0.25);
        let correction = u_error.mul_add(w.mul_add(w, w), u_error);

        let linear = Pair::sum(k * F::SHORT_LN_2.high, u);
        let low = k.mul_add(F::SHORT_LN_2.low, linear.low + (cubic.low + correction));
        Pair::sum(linear.high, cubic.high)
            .plus_small(low)
            .normalized()
    })
}

/// `1 / (1 + h)` to a few ulp for `|h| < 0.21`, as `(1 - h)(1 + h^2)(1 + h^4)..`. That is cheaper
/// than an exact division.
#[inline(always)]
fn inverse_of_one_plus<F: Real>(h: F) -> F {
    let mut inverse = F::ONE - h;
    let mut power = h;
    for _ in 1..F::PRECISION.ilog2() {
        power = power * power;
        inverse = inverse.mul_add(power, inverse);
    }
    inverse
}

/// `k * log_2 + ln(1 + f) * log_e`, given the logarithms of 2 and of `e` to some base.
#[inline(always)]
fn to_base<F: Real>(k: F, f: F, log_2: Pair<F>, log_e: Pair<F>) -> F {
    let head = Pair::sum_with_product(k * log_2.high, f, log_e.high);
    let slope = (f * log_e.high).mul_add(polynomial(f, F::LN), log_e.low);
    head.high + f.mul_add(slope, k.mul_add(log_2.low, head.low))
}

/// Calls `from_parts(k, f)` with `x = 2^k * (1 + f)`, unless `x` has no finite logarithm.
///
/// `tested` is `x`, or anything where the result will be dropped.
#[inline(always)]
fn logarithm<F: Real, R: From<F>>(x: F, tested: F, from_parts: impl Fn(F, F) -> R) -> R {
    let (k, f) = split(x);
    let ordinary = from_parts(F::from_i32(k), f);
    if is_positive_normal(tested) {
        ordinary
    } else {
        rare_logarithm(x, from_parts)
    }
}

#[cold]
#[inline(never)]
fn rare_logarithm<F: Real, R: From<F>>(x: F, from_parts: impl Fn(F, F) -> R) -> R {
    if !(x > F::ZERO && x < F::INFINITY) {
        return at_boundary(x).into();
    }
    let (k, f) = split(x * two_to(F::PRECISION));
    from_parts(F::from_i32(k.wrapping_sub(F::PRECISION)), f)
}

/// `(k, f)` with `x = 2^k * (1 + f)`, for a positive normal `x`.
#[inline(always)]
fn split<F: Real>(x: F) -> (i32, F) {
    let lowest = F::from_f64(FRAC_1_SQRT_2).high_word();
    let k = x.high_word().wrapping_sub(lowest) >> F::EXPONENT_SHIFT;
    (k, add_to_exponent(x, k.wrapping_neg()) - F::ONE)
}

#[inline(always)]
fn is_positive_normal<F: Real>(x: F) -> bool {
    let lowest = 1 << F::EXPONENT_SHIFT;
    (lowest..F::INFINITY.high_word()).contains(&x.high_word())
}

/// The logarithm of zero, infinity, a negative number or a NaN.
#[inline(always)]
fn at_boundary<F: Real>(x: F) -> F {
    if x == F::ZERO {
        -F::INFINITY
    } else if x < F::ZERO {
        F::NAN
    } else {
        x
    }
}
