//! Powers, roots and distances.

use core::hint::cold_path;

use super::approximate;
use super::exp::{assemble, split_exp};
use super::log::precise_ln;
use super::pair::Pair;
use super::real::{Real, polynomial, two_to};

/// `x^n` by squaring and multiplying, in the order that the host uses at run time.
#[inline]
pub fn powi<F: Real>(x: F, n: i32) -> F {
    let mut product = F::ONE;
    let mut square = x;
    let mut bits = n.unsigned_abs();
    while bits != 0 {
        if bits & 1 != 0 {
            product = product * square;
        }
        square = square * square;
        bits >>= 1;
    }
    if n < 0 { F::ONE / product } else { product }
}

/// `x^y`.
#[inline]
pub fn powf<F: Real>(x: F, y: F) -> F {
    let exponent = precise_ln(x.abs(), approximate::or_ordinary(x.abs())).scaled(y);
    let (significand, k) = split_exp(exponent);
    let exact = assemble(significand.rounded(), k, exponent.high, F::LN_2.high);
    let magnitude = approximate::powf(exact, x.abs(), y);
    if x.high_word() >= 0 && !magnitude.is_nan() {
        magnitude
    } else {
        unusual_power(x, y, magnitude)
    }
}

/// `x^y` from `e^(y ln|x|)`, for a negative `x`, or where that exponent is NaN.
#[inline(always)]
fn unusual_power<F: Real>(x: F, y: F, magnitude: F) -> F {
    let is_whole = |y: F| y.trunc() == y;
    if y == F::ZERO || x == F::ONE || (x == -F::ONE && y.abs() == F::INFINITY) {
        F::ONE
    } else if is_whole(y) {
        if is_whole(y * F::HALF) {
            magnitude
        } else {
            -magnitude
        }
    } else if x == F::ZERO || x == -F::INFINITY {
        magnitude
    } else {
        F::NAN
    }
}

/// The cube root.
#[inline]
pub fn cbrt<F: Real>(x: F) -> F {
    let mut cube = x.abs();
    let mut scale = F::ONE;
    // The last step's residual must not underflow.
    if !(cube > two_to(2 * F::PRECISION - F::MAX_EXPONENT) && cube < F::INFINITY) {
        cold_path();
        if !(cube > F::ZERO && cube < F::INFINITY) {
            return x;
        }
        cube = cube * two_to(3 * F::PRECISION);
        scale = two_to(-F::PRECISION);
    }
    let inverse = rough_inverse_cbrt(cube);
    let inverse_square = inverse * inverse;
    let root = cube * inverse_square;
    // A step of Newton's method with an exact residual doubles the good bits.
    let square = Pair::product(root, root);
    let residual = square.high.negated().mul_add(root, cube);
    let residual = square.low.negated().mul_add(root, residual);
    residual.mul_add(inverse_square * F::from_f64(1.0 / 3.0), root) * scale.copysign(x)
}

/// `x^(-1/3)` to over half of the precision, for a positive normal `x`. It needs no division.
#[inline(always)]
fn rough_inverse_cbrt<F: Real>(x: F) -> F {
    // A float's bits are nearly its logarithm, and fall short by 0.043 binades on average.
    // So dividing them by -3 gives a guess within 4%.
    let one = f64::from(F::ONE.high_word()) - 0.043 * f64::from(1 << F::EXPONENT_SHIFT);
    let third = (x.high_word() as u32 / 3) as i32;
    let guess = F::ZERO.with_high_word(((one * 4.0 / 3.0) as i32).wrapping_sub(third));

    // The binomial series of `(1 - error)^(-1/3)` gives about four times the good bits.
    let series = [1.0 / 3.0, 2.0 / 9.0, 14.0 / 81.0].map(F::from_f64);
    let refine = |r: F| {
        let error = (x * r).negated().mul_add(r * r, F::ONE);
        (r * error).mul_add(polynomial(error, &series), r)
    };
    if F::PRECISION > 24 {
        refine(refine(guess))
    } else {
        refine(guess)
    }
}

/// `sqrt(x^2 + y^2)`, with no overflow or underflow on the way.
#[inline]
pub fn hypot<F: Real>(x: F, y: F) -> F {
    let mut sum = x.mul_add(x, y * y);
    let mut scale = F::ONE;
    if !(sum > two_to(F::PRECISION - F::MAX_EXPONENT) && sum < F::INFINITY) {
        cold_path();
        if x.abs() == F::INFINITY || y.abs() == F::INFINITY {
            return F::INFINITY;
        }
        let reach = F::MAX_EXPONENT * 3 / 4;
        let shift = if sum < F::ONE { reach } else { -reach };
        let x = x * two_to(shift);
        let y = y * two_to(shift);
        (sum, scale) = (x.mul_add(x, y * y), two_to(-shift));
    }
    sum.sqrt() * scale
}

/// `x - y`, or zero where that is negative.
#[inline]
pub fn abs_sub<F: Real>(x: F, y: F) -> F {
    if x <= y { F::ZERO } else { x - y }
}
