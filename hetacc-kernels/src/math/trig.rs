//! Sine, cosine and tangent, from an angle within an eighth of a turn.
//!
//! The optimiser sees no branch in the sine and the cosine, so it shares all the arithmetic between
//! the two of one argument.

use super::pair::Pair;
use super::real::{Real, nearest_low_bits, polynomial, two_to};
use super::{approximate, detour, huge_angle};

/// The sine.
#[inline]
pub fn sin<F: Real>(x: F) -> F {
    let (quarters, r) = reduce(x);
    approximate::sin(sin_in_quadrant(quarters, r), x)
}

/// The cosine.
#[inline]
pub fn cos<F: Real>(x: F) -> F {
    let (quarters, r) = reduce(x);
    approximate::cos(sin_in_quadrant(quarters.wrapping_add(1), r), x)
}

/// The sine and the cosine.
#[inline]
pub fn sin_cos<F: Real>(x: F) -> (F, F) {
    (sin(x), cos(x))
}

/// The tangent.
#[inline]
pub fn tan<F: Real>(x: F) -> F {
    let (quarters, r) = reduce_precisely(x);
    let ordinary = if x == F::ZERO {
        x
    } else {
        tan_in_quadrant(quarters, r)
    };
    approximate::tan(if is_huge(x) { huge_tan(x) } else { ordinary }, x)
}

/// Whether three floats hold too few bits of pi to reduce `x`.
#[inline(always)]
fn is_huge<F: Real>(x: F) -> bool {
    approximate::or_ordinary(x).abs() > two_to(F::PRECISION - 7)
}

/// `(quarters, r)` with `x = quarters * pi/2 + r` up to whole turns.
#[inline(always)]
fn reduce<F: Real>(x: F) -> (i32, F) {
    let (whole, quarters) = nearest_low_bits(x, F::FRAC_2_PI);
    // Every part is positive, so a negative zero stays one.
    let r = F::FRAC_PI_2_PARTS
        .iter()
        .fold(x, |rest, &part| whole.mul_add(-part, rest));
    detour::reduce_if(is_huge(x), x, (quarters, r))
}

/// As [`reduce`], with the rounding error, which the tangent would magnify.
#[inline(always)]
fn reduce_precisely<F: Real>(x: F) -> (i32, Pair<F>) {
    let (whole, quarters) = nearest_low_bits(x, F::FRAC_2_PI);
    let [first, second, third] = F::FRAC_PI_2_PARTS;
    let middle = Pair::product(whole, -second);
    let r = Pair::sum(whole.mul_add(-first, x), middle.high);
    (
        quarters,
        r.plus_small(whole.mul_add(-third, middle.low)).normalized(),
    )
}

/// `sin(quarters * pi/2 + r)`.
#[inline(always)]
fn sin_in_quadrant<F: Real>(quarters: i32, r: F) -> F {
    // Threads of a warp land in different quadrants, so both polynomials would run anyway.
    let square = r * r;
    // Adding zero makes a zero cube positive, and with that a zero sine has the sign of `r`.
    let cube = r.mul_add(square, F::ZERO);
    let sine = cube.mul_add(polynomial(square, F::SIN), r);
    let cosine = square.mul_add(polynomial(square, F::COS), F::ONE);
    let value = if quarters & 1 == 0 { sine } else { cosine };
    value.with_high_word(value.high_word() ^ ((quarters << 30) & i32::MIN))
}

/// `tan(quarters * pi/2 + r)`.
#[inline(always)]
fn tan_in_quadrant<F: Real>(quarters: i32, r: Pair<F>) -> F {
    let square = r.high * r.high;
    // The slope is `1 + tan^2`, and `1 + r^2` is close enough to carry `r.low` over.
    let carried = r.low.mul_add(square, r.low);
    let tail = (r.high * square).mul_add(polynomial(square, F::TAN), carried);
    let tangent = Pair::sum(r.high, tail);
    if quarters & 1 == 0 {
        tangent.high
    } else {
        -Pair::from(F::ONE).over(tangent)
    }
}

#[cold]
#[inline(never)]
fn huge_tan<F: Real>(x: F) -> F {
    let (quarters, r) = huge_angle::reduce(x);
    tan_in_quadrant(quarters, r)
}
