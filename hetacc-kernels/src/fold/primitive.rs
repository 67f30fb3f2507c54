//! The built-in operators on primitive types, each with an identity.

use super::{Fold, Reduce};
use core::marker::PhantomData;

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        pub struct $name<T>(PhantomData<T>);
    )*};
}

operators! {
    /// `+`, which wraps for integers.
    Sum,
    /// `*`, which wraps for integers.
    Product,
    /// `&` and `&&`.
    And,
    /// `|` and `||`.
    Or,
    /// `^`
    Xor,
}

/// `min`. `COMPARED` is for `if e < v { v = e }`, which keeps a NaN that it starts with.
#[derive(Clone, Copy, Default)]
pub struct Min<T, const COMPARED: bool>(PhantomData<T>);

/// `max`. `COMPARED` is for `if e > v { v = e }`, which keeps a NaN that it starts with.
#[derive(Clone, Copy, Default)]
pub struct Max<T, const COMPARED: bool>(PhantomData<T>);

/// `if e > v { v = e }` and its kin, with the serial loop's choice between `0.0` and `-0.0`.
#[derive(Clone, Copy, Default)]
pub struct Pick<T, const IS_MAX: bool, const TAKES_TIES: bool>(PhantomData<T>);

macro_rules! monoid {
    ($op:ty, $t:ty, ordered: $ordered:expr, $empty:expr, $join:expr $(, keeps: $keeps:expr)?) => {
        impl Fold for $op {
            type Total = $t;
            const ORDERED: bool = $ordered;

            #[inline(always)]
            fn empty(self) -> $t {
                $empty
            }

            #[inline(always)]
            fn join(self, earlier: $t, later: $t) -> $t {
                $join(earlier, later)
            }
        }

        impl Reduce for $op {
            type Value = $t;

            #[inline(always)]
            fn lift(self, operand: $t) -> $t {
                operand
            }

            #[inline(always)]
            fn finish(self, start: $t, total: $t) -> $t {
                $(if $keeps(start) || start == total { return start; })?
                self.join(start, total)
            }
        }
    };
}

macro_rules! bitwise {
    ($t:ty, $zero:expr) => {
        monoid!(And<$t>, $t, ordered: false, !$zero, core::ops::BitAnd::bitand);
        monoid!(Or<$t>, $t, ordered: false, $zero, core::ops::BitOr::bitor);
        monoid!(Xor<$t>, $t, ordered: false, $zero, core::ops::BitXor::bitxor);
    };
}

macro_rules! integers {
    ($($t:ty)*) => {$(
        bitwise!($t, 0);
        monoid!(Sum<$t>, $t, ordered: false, 0, <$t>::wrapping_add);
        monoid!(Product<$t>, $t, ordered: false, 1, <$t>::wrapping_mul);
        monoid!(Min<$t, false>, $t, ordered: false, <$t>::MAX, Ord::min);
        monoid!(Max<$t, false>, $t, ordered: false, <$t>::MIN, Ord::max);
    )*};
}

// Only the sign of a zero depends on the order of `min` and `max`, and that is free.
macro_rules! floats {
    ($($t:ty)*) => {$(
        monoid!(Sum<$t>, $t, ordered: true, -0.0, core::ops::Add::add);
        monoid!(Product<$t>, $t, ordered: true, 1.0, core::ops::Mul::mul);
        monoid!(Min<$t, false>, $t, ordered: false, <$t>::NAN, <$t>::min);
        monoid!(Max<$t, false>, $t, ordered: false, <$t>::NAN, <$t>::max);
        monoid!(Min<$t, true>, $t, ordered: false, <$t>::NAN, <$t>::min, keeps: <$t>::is_nan);
        monoid!(Max<$t, true>, $t, ordered: false, <$t>::NAN, <$t>::max, keeps: <$t>::is_nan);

        impl<const IS_MAX: bool, const TAKES_TIES: bool> Fold for Pick<$t, IS_MAX, TAKES_TIES> {
            type Total = $t;
            const ORDERED: bool = true;

            #[inline(always)]
            fn empty(self) -> $t {
                <$t>::NAN
            }

            #[inline(always)]
            fn join(self, earlier: $t, later: $t) -> $t {
                let is_better = if IS_MAX { later > earlier } else { later < earlier };
                if is_better || TAKES_TIES && later == earlier || earlier.is_nan() { later } else { earlier }
            }

            #[inline(always)]
            fn commutes(self) -> bool {
                false
            }
        }

        impl<const IS_MAX: bool, const TAKES_TIES: bool> Reduce for Pick<$t, IS_MAX, TAKES_TIES> {
            type Value = $t;

            #[inline(always)]
            fn lift(self, operand: $t) -> $t {
                operand
            }

            #[inline(always)]
            fn finish(self, start: $t, total: $t) -> $t {
                if start.is_nan() { start } else { self.join(start, total) }
            }
        }
    )*};
}

bitwise!(bool, false);
integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
floats!(f32 f64);
