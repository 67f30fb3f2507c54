//! Integer sums and products under `overflow-checks`.
//!
//! The tree's partial results are not the serial loop's, so they must not panic. A sum that only rises
//! overflows just if its total does. For any other, [`Running`] keeps the extremes of what the serial
//! loop would have had. No wider type holds those of 128-bit integers, of which only the total must fit.

use super::{Fold, Reduce};
use core::marker::PhantomData;

/// `+`, which panics when the total does not fit.
#[derive(Clone, Copy, Default)]
pub struct CheckedSum<T>(PhantomData<T>);

/// `*`, which panics when the total does not fit.
#[derive(Clone, Copy, Default)]
pub struct CheckedProduct<T>(PhantomData<T>);

/// An exact sum.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WideSum<T> {
    wrapped: T,
    /// How often it wrapped upwards, less how often downwards.
    wraps: i64,
}

/// An exact product, or one that is too large to come back except through a zero.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WideProduct {
    magnitude: u128,
    too_large: bool,
    negative: bool,
}

impl WideProduct {
    #[inline(always)]
    fn times(self, other: WideProduct) -> WideProduct {
        let magnitude = self.magnitude.checked_mul(other.magnitude);
        WideProduct {
            magnitude: magnitude.unwrap_or(u128::MAX),
            too_large: magnitude.is_none_or(|m| m != 0 && (self.too_large || other.too_large)),
            negative: self.negative != other.negative,
        }
    }
}

macro_rules! checked {
    ($($t:ty)*) => {$(
        impl Fold for CheckedSum<$t> {
            type Total = WideSum<$t>;
            const ORDERED: bool = false;

            #[inline(always)]
            fn empty(self) -> Self::Total {
                self.lift(0)
            }

            #[inline(always)]
            fn join(self, earlier: Self::Total, later: Self::Total) -> Self::Total {
                let (wrapped, overflowed) = earlier.wrapped.overflowing_add(later.wrapped);
                let direction = if later.wrapped > 0 { 1 } else { -1 };
                let wraps = earlier.wraps.wrapping_add(later.wraps);
                WideSum { wrapped, wraps: wraps.wrapping_add(if overflowed { direction } else { 0 }) }
            }
        }

        impl Reduce for CheckedSum<$t> {
            type Value = $t;

            #[inline(always)]
            fn lift(self, operand: $t) -> Self::Total {
                WideSum { wrapped: operand, wraps: 0 }
            }

            #[inline(always)]
            fn finish(self, start: $t, total: Self::Total) -> $t {
                let sum = self.join(self.lift(start), total);
                assert!(sum.wraps == 0, "attempt to add with overflow");
                sum.wrapped
            }
        }

        impl Fold for CheckedProduct<$t> {
            type Total = WideProduct;
            const ORDERED: bool = false;

            #[inline(always)]
            fn empty(self) -> WideProduct {
                self.lift(1)
            }

            #[inline(always)]
            fn join(self, earlier: WideProduct, later: WideProduct) -> WideProduct {
                earlier.times(later)
            }
        }

        impl Reduce for CheckedProduct<$t> {
            type Value = $t;

            #[inline(always)]
            fn lift(self, operand: $t) -> WideProduct {
                let magnitude = operand.abs_diff(0) as u128;
                WideProduct { magnitude, too_large: false, negative: operand.min(0) != 0 }
            }

            #[inline(always)]
            fn finish(self, start: $t, total: WideProduct) -> $t {
                let WideProduct { magnitude, too_large, negative } = self.lift(start).times(total);
                let limit = if negative { <$t>::MIN } else { <$t>::MAX };
                let fits = !too_large && magnitude <= limit.abs_diff(0) as u128;
                assert!(fits, "attempt to multiply with overflow");
                (if negative { magnitude.wrapping_neg() } else { magnitude }) as $t
            }
        }
    )*};
}

// `min(0)` is the sign test that reads the same for signed and unsigned types.
#[allow(clippy::unnecessary_min_or_max, clippy::unnecessary_cast)]
const _: () = {
    checked!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
};

/// A sum, or if it `MULTIPLIES` a product, that panics when any value of the serial loop's does not fit.
#[derive(Clone, Copy, Default)]
pub struct Running<T, const MULTIPLIES: bool>(PhantomData<T>);

/// What a stretch of updates makes of the identity: at its end, at its lowest and at its highest.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Extremes {
    last: i128,
    lowest: i128,
    highest: i128,
}

impl<T: Copy + TryInto<i128> + TryFrom<i128>, const MULTIPLIES: bool> Running<T, MULTIPLIES> {
    /// Makes the update `-=`.
    #[inline(always)]
    pub fn subtract(self, operand: T, total: &mut Extremes) {
        *total = self.join(*total, Self::only(self.lift(operand).last.wrapping_neg()));
    }

    #[inline(always)]
    fn only(last: i128) -> Extremes {
        Extremes {
            last,
            lowest: last,
            highest: last,
        }
    }

    /// A product that is beyond every type stays so, until a zero.
    #[inline(always)]
    fn apply(left: i128, right: i128) -> i128 {
        const BEYOND: u128 = 1 << 65;
        if !MULTIPLIES {
            return left.wrapping_add(right);
        }
        let magnitude = left
            .unsigned_abs()
            .saturating_mul(right.unsigned_abs())
            .min(BEYOND) as i128;
        if (left < 0) == (right < 0) {
            magnitude
        } else {
            magnitude.wrapping_neg()
        }
    }
}

impl<T: Copy + TryInto<i128> + TryFrom<i128>, const MULTIPLIES: bool> Fold
    for Running<T, MULTIPLIES>
{
    type Total = Extremes;
    const ORDERED: bool = true;

    #[inline(always)]
    fn empty(self) -> Extremes {
        Self::only(MULTIPLIES.into())
    }

    #[inline(always)]
    fn join(self, earlier: Extremes, later: Extremes) -> Extremes {
        let one = Self::apply(earlier.last, later.lowest);
        let other = Self::apply(earlier.last, later.highest);
        Extremes {
            last: Self::apply(earlier.last, later.last),
            lowest: earlier.lowest.min(one).min(other),
            highest: earlier.highest.max(one).max(other),
        }
    }

    #[inline(always)]
    fn commutes(self) -> bool {
        false
    }
}

impl<T: Copy + TryInto<i128> + TryFrom<i128>, const MULTIPLIES: bool> Reduce
    for Running<T, MULTIPLIES>
{
    type Value = T;

    #[inline(always)]
    fn lift(self, operand: T) -> Extremes {
        Self::only(operand.try_into().unwrap_or(i128::MAX))
    }

    #[inline(always)]
    fn finish(self, start: T, total: Extremes) -> T {
        let Extremes {
            last,
            lowest,
            highest,
        } = self.join(self.lift(start), total);
        match (T::try_from(last), T::try_from(lowest), T::try_from(highest)) {
            (Ok(last), Ok(_), Ok(_)) => last,
            _ if MULTIPLIES => panic!("attempt to multiply with overflow"),
            _ => panic!("attempt to add with overflow"),
        }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use super::*;
    use std::panic::{RefUnwindSafe, catch_unwind};

    fn total<Op: Reduce<Value = i8> + RefUnwindSafe>(op: Op, operands: [i8; 3]) -> Option<i8> {
        let [start, a, b] = operands;
        catch_unwind(|| op.finish(start, op.join(op.lift(a), op.lift(b)))).ok()
    }

    #[test]
    fn only_the_total_must_fit() {
        let edges = [-128, -127, -64, -2, -1, 0, 1, 2, 64, 127];
        for n in 0..1000 {
            let operands = [edges[n % 10], edges[n / 10 % 10], edges[n / 100]];
            let wide = operands.map(i32::from);
            let sum: i32 = wide.iter().sum();
            let product: i32 = wide.iter().product();
            assert_eq!(
                total(CheckedSum::<i8>::default(), operands),
                sum.try_into().ok()
            );
            assert_eq!(
                total(CheckedProduct::<i8>::default(), operands),
                product.try_into().ok()
            );
        }
    }

    #[test]
    fn every_running_value_must_fit() {
        let edges = [-128, -127, -64, -2, -1, 0, 1, 2, 64, 127];
        for n in 0..1000 {
            let operands @ [start, a, b]: [i8; 3] =
                [edges[n % 10], edges[n / 10 % 10], edges[n / 100]];
            let serially = |op: fn(i8, i8) -> Option<i8>| op(op(start, a)?, b);
            assert_eq!(
                total(Running::<i8, false>::default(), operands),
                serially(i8::checked_add)
            );
            assert_eq!(
                total(Running::<i8, true>::default(), operands),
                serially(i8::checked_mul)
            );
        }
    }

    #[test]
    fn a_zero_brings_back_a_product_that_overflowed() {
        let op = CheckedProduct::<u128>::default();
        let huge = op.join(op.lift(u128::MAX), op.lift(u128::MAX));
        assert_eq!(op.finish(0, huge), 0);
        assert!(catch_unwind(|| op.finish(1, huge)).is_err());
    }
}
