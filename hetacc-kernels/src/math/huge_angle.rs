//! Payne and Hanek's reduction of huge angles, in integer arithmetic.

use super::constants::{FRAC_2_PI_BITS, FRAC_PI_4_BITS};
use super::pair::Pair;
use super::real::{Real, two_to};

/// `(quarters, r)` with `x = quarters * pi/2 + r` up to whole turns, for `|x|` above one.
///
/// Callers keep it out of line. Returning its three values from a call would need local memory.
#[inline(always)]
pub(super) fn reduce<F: Real>(x: F) -> (i32, Pair<F>) {
    if x.abs() == F::INFINITY {
        return (0, F::NAN.into());
    }
    let turns = fraction_of_turn(x.to_f64());
    let quarters = (turns.wrapping_add(1 << 125) >> 126) as i32;
    let Pair { high, low } = to_radians((turns << 2) as i128);
    let narrow = F::from_f64(high);
    (
        quarters,
        Pair::sum(narrow, F::from_f64(high - narrow.to_f64() + low)),
    )
}

/// The fractional part of `x / 2pi`, in units of `2^-128`.
#[inline(always)]
fn fraction_of_turn(x: f64) -> u128 {
    let bits = x.to_bits();
    let significand = u128::from(bits & ((1 << 52) - 1) | 1 << 52);
    // `|x|` is `significand * 2^(exponent - 1075)`. Earlier bits of 2/pi than these only add whole
    // turns, and later ones do not reach the result. The table starts 64 bits before the point.
    let exponent = (bits >> 52) as usize & 0x7ff;
    let start = exponent.wrapping_sub(1075 + 2 - 64);
    let product = |offset| significand.wrapping_mul(window(start.wrapping_add(offset)).into());
    let turns = (product(0) << 64)
        .wrapping_add(product(64))
        .wrapping_add(product(128) >> 64);
    if x < 0.0 { turns.wrapping_neg() } else { turns }
}

/// The 64 bits of the table from bit `start` on.
#[inline(always)]
fn window(start: usize) -> u64 {
    let word = |index: usize| u128::from(FRAC_2_PI_BITS.get(index).copied().unwrap_or(0));
    let index = start / 64;
    let shift = start % 64;
    ((word(index) << 64 | word(index + 1)) << shift >> 64) as u64
}

/// Converts from units of `2^-128` quarter turns.
#[inline(always)]
fn to_radians(angle: i128) -> Pair<f64> {
    // No float is within `2^-62` quarter turns of a multiple, so the high half is never zero.
    let zeros = ((angle.unsigned_abs() >> 64) as u64).leading_zeros();
    let leading = (angle.unsigned_abs() << zeros >> 64) as u64;
    let radians = (u128::from(leading).wrapping_mul(FRAC_PI_4_BITS.into()) >> 64) as u64;
    let unit = two_to::<f64>((zeros as i32).wrapping_add(63).wrapping_neg());
    let unit = if angle < 0 { -unit } else { unit };
    let spare = radians % (1 << (64 - f64::MANTISSA_DIGITS));
    Pair {
        high: (radians ^ spare) as f64 * unit,
        low: spare as f64 * unit,
    }
}
