//! Exact sums of floats, in a Kulisch accumulator: one fixed-point number that spans the type's whole range.
//!
//! Each of its words is a signed count of one digit's place, so an addition needs no carry. Two more count
//! the infinities of each sign, and a NaN counts as both.

use crate::atomic::{self, Number, Update};

/// An `f64` then spans four digits, and a word has room for `2^45` of them.
const DIGIT_BITS: usize = 18;
const DIGIT_MASK: u128 = (1 << DIGIT_BITS) - 1;
const INFINITIES: usize = 2;

/// The bits of the fraction of a float of this size, and the exponent of its infinities.
const fn format(bytes: usize) -> (usize, usize) {
    if bytes == 4 { (23, 0xff) } else { (52, 0x7ff) }
}

/// How many one value may touch.
const fn digits(bytes: usize) -> usize {
    (format(bytes).0 + DIGIT_BITS).div_ceil(DIGIT_BITS)
}

pub(super) const fn words(bytes: usize) -> usize {
    INFINITIES + (format(bytes).1 - 2) / DIGIT_BITS + digits(bytes)
}

/// Adds a float to its accumulator.
///
/// # Safety
///
/// `words` points to one for a `T`, which is used only atomically.
#[inline(always)]
pub unsafe fn add<T: Number>(words: *mut u64, operand: T, subtracts: bool) {
    let (fraction_bits, infinite) = format(size_of::<T>());
    let bits = operand.to_word();
    let is_negative = (bits >> (8 * size_of::<T>() - 1) != 0) != subtracts;
    let exponent = (bits >> fraction_bits) as usize & infinite;
    let fraction = bits & ((1 << fraction_bits) - 1);
    // SAFETY: `words` has room for both infinities, and for the digits of the greatest finite exponent.
    let count =
        |word: usize, by: u64| unsafe { atomic::update(by, words.add(word), Update::Add, false) };
    if exponent == infinite {
        count(usize::from(is_negative), 1);
        count(usize::from(!is_negative), u64::from(fraction != 0));
        return;
    }
    let significand = fraction | u64::from(exponent != 0) << fraction_bits;
    let shift = exponent.saturating_sub(1);
    let aligned = u128::from(significand) << (shift % DIGIT_BITS);
    for place in 0..digits(size_of::<T>()) {
        let digit = (aligned >> (place * DIGIT_BITS) & DIGIT_MASK) as u64;
        if digit != 0 {
            count(
                INFINITIES + shift / DIGIT_BITS + place,
                if is_negative {
                    digit.wrapping_neg()
                } else {
                    digit
                },
            );
        }
    }
}

/// The float nearest to the sum of `first` and an accumulator, which is used up.
pub fn total<T: Number>(first: T, accumulator: &mut [u64]) -> T {
    assert_eq!(accumulator.len(), words(size_of::<T>()));
    // SAFETY: it has the words of a `T`, and is borrowed mutably.
    unsafe { add(accumulator.as_mut_ptr(), first, false) };
    let (infinities, digits) = accumulator.split_at_mut(INFINITIES);
    let sum = match infinities {
        [0, 0] => rounded(digits, size_of::<T>()),
        [_, 0] => f64::INFINITY,
        [0, _] => f64::NEG_INFINITY,
        _ => f64::NAN,
    };
    T::from_word(if size_of::<T>() == 4 {
        (sum as f32).to_bits().into()
    } else {
        sum.to_bits()
    })
}

/// Their value, rounded to the precision of a float of this size.
fn rounded(digits: &mut [u64], bytes: usize) -> f64 {
    let carried =
        |carry: i128, digit: &u64| (carry + i128::from(digit.cast_signed())) >> DIGIT_BITS;
    let sign = if digits.iter().fold(0, carried) < 0 {
        -1
    } else {
        1
    };
    let mut carry = 0;
    for digit in digits.iter_mut() {
        carry += sign * i128::from(digit.cast_signed());
        *digit = (carry as u128 & DIGIT_MASK) as u64;
        carry >>= DIGIT_BITS;
    }
    // The digits below the leading ones only break ties.
    let mut leading = carry as u128;
    let mut dropped = 0;
    for &digit in digits.iter().rev() {
        if leading >> 64 == 0 {
            leading = leading << DIGIT_BITS | u128::from(digit);
        } else {
            leading |= u128::from(digit != 0);
            dropped += 1;
        }
    }
    let least = match bytes {
        4 => f64::from(leading as f32) * f64::from(f32::from_bits(1)),
        _ => leading as f64 * f64::from_bits(1),
    };
    (0..dropped).fold(least, |value, _| value * f64::from(1 << DIGIT_BITS)) * sign as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum<T: Number>(first: T, operands: &[T]) -> T {
        let mut accumulator = alloc::vec![0; words(size_of::<T>())];
        for &operand in operands {
            // SAFETY: it has the words of a `T`, and only this thread uses it.
            unsafe { add(accumulator.as_mut_ptr(), operand, false) };
        }
        total(first, &mut accumulator)
    }

    #[test]
    fn two_floats_add_as_the_processor_adds_them() {
        let mut state = 1_u64;
        let mut next = || {
            state = state
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            state ^ state >> 29
        };
        for round in 0..20_000 {
            let one = next();
            // Most pairs are near enough to round or to cancel.
            let other = one ^ next() >> (round % 16) ^ next() & 1 << 63;
            let [a, b] = [one, other].map(f64::from_bits);
            assert!(
                sum(a, &[b]) == a + b || (a + b).is_nan() && sum(a, &[b]).is_nan(),
                "{a:e} + {b:e}"
            );
            let [a, b] = [one, other].map(|bits| f32::from_bits((bits >> 32) as u32));
            assert!(
                sum(a, &[b]) == a + b || (a + b).is_nan() && sum(a, &[b]).is_nan(),
                "{a:e} + {b:e}"
            );
        }
    }

    #[test]
    fn nothing_is_lost_on_the_way() {
        assert_eq!(
            sum(5e-324, &[f64::MAX, f64::MAX, -f64::MAX, -f64::MAX]),
            5e-324
        );
        assert_eq!(sum(-1.0, &[-f32::MAX; 2]), f32::NEG_INFINITY);
        assert_eq!(sum(1.0, &[f64::INFINITY, -2.0]), f64::INFINITY);
        assert!(sum(f64::NEG_INFINITY, &[f64::INFINITY]).is_nan());
    }
}
