//! Operations of the user's, and operators on generic types.

use super::{Carrier, Fold, Reduce};
use core::marker::PhantomData;

/// For [`Custom`]: nothing is known of the operation.
pub const ANY: u8 = 0;
/// It is `+`.
pub const SUM: u8 = 1;
/// It is `*`.
pub const PRODUCT: u8 = 2;

/// An operation that has no known identity and need not commute, unless it is an `OPERATOR` and
/// `T` turns out to be a number. A total is then always `Some`, and the optimiser drops the tag.
pub struct Custom<T, Join, const OPERATOR: u8>(Join, PhantomData<fn(T) -> T>);

impl<T: Copy, Join, const OPERATOR: u8> Custom<T, Join, OPERATOR> {
    #[inline(always)]
    pub(crate) fn new(join: Join) -> Self {
        Custom(join, PhantomData)
    }

    #[inline(always)]
    fn identity() -> Option<T> {
        macro_rules! numbers {
            ($($t:ident: $zero:expr),*) => {$(
                // Any other type's name has a path in it. A `TypeId` would need `T: 'static`.
                if OPERATOR != ANY
                    && size_of::<T>() == size_of::<$t>()
                    && short_name(core::any::type_name::<T>()) == const { short_name(stringify!($t)) }
                {
                    let identity: $t = if OPERATOR == SUM { $zero } else { 1 as $t };
                    // SAFETY: `T` is that type.
                    return Some(unsafe { (&raw const identity).cast::<T>().read() });
                }
            )*};
        }
        numbers!(f32: -0.0, f64: -0.0, i32: 0, u32: 0, i64: 0, u64: 0, usize: 0, isize: 0);
        numbers!(i8: 0, u8: 0, i16: 0, u16: 0, i128: 0, u128: 0);
        None
    }
}

/// The name of a number as a value that the optimiser can compare, which it cannot a string.
#[inline(always)]
const fn short_name(name: &str) -> u64 {
    u64::from_le_bytes(match *name.as_bytes() {
        [a, b] => [a, b, 0, 0, 0, 0, 0, 0],
        [a, b, c] => [a, b, c, 0, 0, 0, 0, 0],
        [a, b, c, d] => [a, b, c, d, 0, 0, 0, 0],
        [a, b, c, d, e] => [a, b, c, d, e, 0, 0, 0],
        _ => [0; 8],
    })
}

impl<T, Join: Copy, const OPERATOR: u8> Clone for Custom<T, Join, OPERATOR> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, Join: Copy, const OPERATOR: u8> Copy for Custom<T, Join, OPERATOR> {}

impl<T: Copy, Join: Copy + Fn(T, T) -> T, const OPERATOR: u8> Fold for Custom<T, Join, OPERATOR> {
    type Total = Option<T>;
    const ORDERED: bool = true;

    #[inline(always)]
    fn empty(self) -> Option<T> {
        Self::identity()
    }

    #[inline(always)]
    fn join(self, earlier: Option<T>, later: Option<T>) -> Option<T> {
        match (earlier, later) {
            // SAFETY: with an identity, `empty`, `lift` and `join` all give `Some`.
            _ if self.commutes() => unsafe {
                Some(self.0(earlier.unwrap_unchecked(), later.unwrap_unchecked()))
            },
            (Some(earlier), Some(later)) => Some(self.0(earlier, later)),
            (one, None) | (None, one) => one,
        }
    }

    #[inline(always)]
    fn commutes(self) -> bool {
        Self::identity().is_some()
    }

    #[inline(always)]
    fn carry(self, total: Option<T>, carrier: impl Carrier) -> Option<T> {
        match self.commutes() {
            // SAFETY: as for `join`.
            true => Some(carrier.carry(unsafe { total.unwrap_unchecked() })),
            false => carrier.carry(total),
        }
    }
}

impl<T: Copy, Join: Copy + Fn(T, T) -> T, const OPERATOR: u8> Reduce for Custom<T, Join, OPERATOR> {
    type Value = T;

    #[inline(always)]
    fn lift(self, operand: T) -> Option<T> {
        Some(operand)
    }

    #[inline(always)]
    fn finish(self, start: T, total: Option<T>) -> T {
        total.map_or(start, |total| self.0(start, total))
    }
}
