//! What one algorithm needs to know to serve both `f32` and `f64`.

use core::ops::{Add, Div, Mul, Neg, Sub};

use super::constants::Constants;
use super::primitive::{binary32, binary64};

/// `f32` or `f64`.
///
/// Integer work touches one 32-bit word of a float, since that is the size of a device register.
pub trait Real:
    Constants
    + PartialOrd
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// The bits in the significand, with the implicit one.
    const PRECISION: i32;
    /// The exponent of the largest finite value.
    const MAX_EXPONENT: i32;
    /// Where the exponent starts in the high word.
    const EXPONENT_SHIFT: u32;
    /// Positive zero.
    const ZERO: Self;
    /// One half.
    const HALF: Self;
    /// One.
    const ONE: Self;
    /// Two.
    const TWO: Self;
    /// Positive infinity.
    const INFINITY: Self;
    /// Not a number.
    const NAN: Self;

    /// The nearest value to `x`.
    fn from_f64(x: f64) -> Self;
    /// The nearest value to `n`.
    fn from_i32(n: i32) -> Self;
    /// The same value, widened.
    fn to_f64(self) -> f64;
    /// The 32 bits that hold the sign and the exponent.
    fn high_word(self) -> i32;
    /// The lowest 32 bits. For `f32` that is the high word too.
    fn low_word(self) -> i32;
    /// `self` with another high word.
    fn with_high_word(self, word: i32) -> Self;
    /// The magnitude.
    fn abs(self) -> Self;
    /// The magnitude of `self` with the sign of `sign`.
    fn copysign(self, sign: Self) -> Self;
    /// Whether this is not a number.
    fn is_nan(self) -> bool;
    /// `self * a + b`, rounded once.
    fn mul_add(self, a: Self, b: Self) -> Self;
    /// `-self`, for an operand of [`Real::mul_add`] that is not a constant.
    fn negated(self) -> Self;
    /// `self / divisor`, which stays exact under `fast_math`.
    fn quotient(self, divisor: Self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// Rounds towards zero.
    fn trunc(self) -> Self;
}

macro_rules! impl_real {
    ($float:ident, $bits:ident, $primitives:ident) => {
        impl Real for $float {
            const PRECISION: i32 = $float::MANTISSA_DIGITS as i32;
            const MAX_EXPONENT: i32 = $float::MAX_EXP - 1;
            const EXPONENT_SHIFT: u32 = $float::MANTISSA_DIGITS - 1 - ($bits::BITS - 32);
            const ZERO: Self = 0.0;
            const HALF: Self = 0.5;
            const ONE: Self = 1.0;
            const TWO: Self = 2.0;
            const INFINITY: Self = $float::INFINITY;
            const NAN: Self = $float::NAN;

            #[inline(always)]
            fn from_f64(x: f64) -> Self {
                x as Self
            }
            #[inline(always)]
            fn from_i32(n: i32) -> Self {
                n as Self
            }
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn high_word(self) -> i32 {
                (self.to_bits() >> ($bits::BITS - 32)) as i32
            }
            #[inline(always)]
            fn low_word(self) -> i32 {
                self.to_bits() as i32
            }
            #[inline(always)]
            fn with_high_word(self, word: i32) -> Self {
                const SHIFT: u32 = $bits::BITS - 32;
                let below = self.to_bits() & !($bits::MAX << SHIFT);
                Self::from_bits((word as $bits) << SHIFT | below)
            }
            #[inline(always)]
            fn abs(self) -> Self {
                self.abs()
            }
            #[inline(always)]
            fn copysign(self, sign: Self) -> Self {
                self.copysign(sign)
            }
            #[inline(always)]
            fn is_nan(self) -> bool {
                self.is_nan()
            }
            #[inline(always)]
            fn mul_add(self, a: Self, b: Self) -> Self {
                $primitives::mul_add(self, a, b)
            }
            #[inline(always)]
            fn negated(self) -> Self {
                $primitives::negated(self)
            }
            #[inline(always)]
            fn quotient(self, divisor: Self) -> Self {
                $primitives::quotient(self, divisor)
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                $primitives::sqrt(self)
            }
            #[inline(always)]
            fn trunc(self) -> Self {
                $primitives::trunc(self)
            }
        }
    };
}

impl_real!(f32, u32, binary32);
impl_real!(f64, u64, binary64);

/// `2^n`, which must be a normal number.
#[inline(always)]
pub(super) fn two_to<F: Real>(n: i32) -> F {
    add_to_exponent(F::ONE, n)
}

/// `x * 2^n`, where both `x` and the result are normal numbers.
#[inline(always)]
pub(super) fn add_to_exponent<F: Real>(x: F, n: i32) -> F {
    x.with_high_word(x.high_word().wrapping_add(n << F::EXPONENT_SHIFT))
}

/// The integer nearest to `x * factor`, as a float and wrapped to 32 bits. It must be below
/// `2^(PRECISION - 2)` in magnitude.
///
/// Adding a large number pushes the fraction out of the significand. On the device that is
/// faster than the conversion instructions.
#[inline(always)]
pub(super) fn nearest_integer<F: Real>(x: F, factor: F) -> (F, i32) {
    let (whole, bits) = nearest_low_bits(x, factor);
    (whole, bits.wrapping_sub(shifter::<F>().low_word()))
}

/// As [`nearest_integer`], but only the lowest 22 bits of the integer are right.
#[inline(always)]
pub(super) fn nearest_low_bits<F: Real>(x: F, factor: F) -> (F, i32) {
    let shifted = x.mul_add(factor, shifter());
    (shifted - shifter(), shifted.low_word())
}

#[inline(always)]
fn shifter<F: Real>() -> F {
    F::from_f64(1.5) * two_to(F::PRECISION - 1)
}

/// The polynomial with these coefficients, lowest degree first, at `x`.
#[inline(always)]
pub(super) fn polynomial<F: Real>(x: F, coefficients: &[F]) -> F {
    let highest_first = coefficients.iter().rev().copied();
    highest_first
        .reduce(|sum, next| sum.mul_add(x, next))
        .unwrap_or(F::ZERO)
}

/// `x + x^3 * P(x^2)`, where `P` has these coefficients. A zero may lose its sign.
#[inline(always)]
pub(super) fn odd_polynomial<F: Real>(x: F, coefficients: &[F]) -> F {
    let square = x * x;
    (x * square).mul_add(polynomial(square, coefficients), x)
}
