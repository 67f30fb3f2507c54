//! Arcsine, arccosine and arctangent, as some quarter turns and a small angle.

use core::hint::cold_path;

use super::pair::Pair;
use super::real::{Real, polynomial};

/// The arcsine.
#[inline]
pub fn asin<F: Real>(x: F) -> F {
    let (is_folded, angle) = folded_asin(x.abs());
    let (quarters, factor) = if is_folded {
        (F::ONE, -F::TWO)
    } else {
        (F::ZERO, F::ONE)
    };
    unfold(quarters, factor, angle).copysign(x)
}

/// The arccosine.
#[inline]
pub fn acos<F: Real>(x: F) -> F {
    let (is_folded, angle) = folded_asin(x.abs());
    let sign = F::ONE.copysign(x);
    let (quarters, factor) = if is_folded {
        (F::ONE - sign, sign + sign)
    } else {
        (F::ONE, -sign)
    };
    unfold(quarters, factor, angle)
}

/// The arctangent.
#[inline]
pub fn atan<F: Real>(x: F) -> F {
    let (quarters, factor, slope) = if x.abs() > F::ONE {
        (F::ONE, -F::ONE, F::ONE / x.abs())
    } else {
        (F::ZERO, F::ONE, x.abs())
    };
    unfold(quarters, factor, odd_series(slope, slope * slope, F::ATAN)).copysign(x)
}

/// The angle of the point `(x, y)`.
#[inline]
pub fn atan2<F: Real>(y: F, x: F) -> F {
    let is_steep = y.abs() > x.abs();
    let (rise, run) = if is_steep {
        (x.abs(), y.abs())
    } else {
        (y.abs(), x.abs())
    };
    let mut slope = rise.quotient(run);
    // Two zeros or two infinities.
    if slope.is_nan() && rise == run {
        cold_path();
        slope = if run == F::ZERO { F::ZERO } else { F::ONE };
    }
    let sign = F::ONE.copysign(x);
    let (quarters, factor) = if is_steep {
        (F::ONE, -sign)
    } else {
        (F::ONE - sign, sign)
    };
    unfold(quarters, factor, odd_series(slope, slope * slope, F::ATAN)).copysign(y)
}

/// `asin(x)` up to one half. Above that, the half of what it lacks to a quarter turn, and `true`.
#[inline(always)]
fn folded_asin<F: Real>(x: F) -> (bool, Pair<F>) {
    let is_folded = x > F::HALF;
    let square = if is_folded {
        x.mul_add(-F::HALF, F::HALF)
    } else {
        x * x
    };
    let sine = if is_folded { square.sqrt() } else { x };
    (is_folded, odd_series(sine, square, F::ASIN))
}

/// `x + x^3 * P(x^2)`, with the two terms kept apart.
#[inline(always)]
fn odd_series<F: Real>(x: F, square: F, coefficients: &[F]) -> Pair<F> {
    Pair {
        high: x,
        low: x * (square * polynomial(square, coefficients)),
    }
}

/// `quarters * pi/2 + factor * angle`, for factors that make exact products.
#[inline(always)]
fn unfold<F: Real>(quarters: F, factor: F, angle: Pair<F>) -> F {
    let head = Pair::sum_with_product(quarters * F::FRAC_PI_2.high, factor, angle.high);
    head.high + factor.mul_add(angle.low, quarters.mul_add(F::FRAC_PI_2.low, head.low))
}
