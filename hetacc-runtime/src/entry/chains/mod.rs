//! What the loop that stands for an iterator chain is written with.
//!
//! A closure goes through a function here so that rustc infers its parameters' types, as it does in the chain.

mod slices;
pub mod sorts;

use super::hooks;
use std::cmp::Ordering;

pub use crate::__stop_if as stop_if;
pub use hooks::is_compiled;
pub use std::vec::Vec;

/// The traits whose methods a chain's loop calls.
pub mod methods {
    pub use super::slices::{Push as _, Slice as _, WholeSlice as _};
}

/// Ends a loop early where it runs as it is written. A macro hides the jump from the checks of a user's loop.
#[doc(hidden)]
#[macro_export]
macro_rules! __stop_if {
    ($is_done:expr, $label:lifetime) => {
        if !$crate::generated::chains::is_compiled() && $is_done {
            break $label;
        }
    };
}

/// Shows in MIR which method has given this value.
#[inline]
pub fn resolved<const FUNCTION: u64, const CALL: usize, T>(value: T) -> T {
    value
}

macro_rules! calls {
    ($($apply:ident $stateless:ident($($argument:ident: $Type:ident),*);)*) => {$(
        /// Calls a closure.
        #[inline]
        #[allow(clippy::too_many_arguments, reason = "a `Zip`'s closure may have as many")]
        pub fn $apply<$($Type,)* R>($($argument: $Type,)* mut function: impl FnMut($($Type),*) -> R) -> R {
            function($($argument),*)
        }

        /// The same, but compiles only for a closure that does not change what it has captured.
        #[inline]
        #[allow(clippy::too_many_arguments, reason = "a `Zip`'s closure may have as many")]
        pub fn $stateless<$($Type,)* R>($($argument: $Type,)* function: impl Fn($($Type),*) -> R) -> R {
            function($($argument),*)
        }
    )*};
}

calls! {
    apply_1 stateless_1(a: A);
    apply_2 stateless_2(a: A, b: B);
    apply_3 stateless_3(a: A, b: B, c: C);
    apply_4 stateless_4(a: A, b: B, c: C, d: D);
    apply_5 stateless_5(a: A, b: B, c: C, d: D, e: E);
    apply_6 stateless_6(a: A, b: B, c: C, d: D, e: E, f: F);
    apply_7 stateless_7(a: A, b: B, c: C, d: D, e: E, f: F, g: G);
}

/// Updates a total with a function that is known to be associative.
#[inline]
pub fn join<T: Copy>(total: &mut T, item: T, function: impl Fn(T, T) -> T) {
    if is_compiled() {
        hooks::update::<true, _, _, _>(item, total, function);
    } else {
        *total = function(*total, item);
    }
}

/// Gives an operator `None` as its identity.
#[inline]
pub fn either<T>(earlier: Option<T>, later: Option<T>, function: impl Fn(T, T) -> T) -> Option<T> {
    match (earlier, later) {
        (Some(earlier), Some(later)) => Some(function(earlier, later)),
        (earlier, later) => earlier.or(later),
    }
}

/// An item's position, what it is compared by, and what else is kept of it.
type Candidate<K, T> = (usize, K, T);

/// The lesser and the first of equals, or if `IS_MAX` the greater and the last. The two may come in any order.
#[inline]
pub fn pick<const IS_MAX: bool, K, T>(
    one: Candidate<K, T>,
    other: Candidate<K, T>,
    compare: impl Fn(&K, &K) -> Ordering,
) -> Candidate<K, T> {
    let order = compare(&one.1, &other.1);
    if order
        == if IS_MAX {
            Ordering::Greater
        } else {
            Ordering::Less
        }
    {
        return one;
    }
    // A thread's best item so far is seldom beaten, so a jump costs less than selecting each of its fields.
    seldom();
    let is_after = order.is_gt() | order.is_eq() & (other.0 < one.0);
    if is_after == IS_MAX { one } else { other }
}

#[cold]
#[inline]
fn seldom() {}

/// Calls a comparison.
#[inline]
pub fn compare<T>(one: &T, other: &T, function: impl Fn(&T, &T) -> Ordering) -> Ordering {
    function(one, other)
}

/// Compiles only for a value that needs no `clone`.
#[inline]
pub fn copy<T: Copy>(value: &T) -> T {
    *value
}

macro_rules! totals {
    ($($method:ident: $Trait:ident),*) => {$(
        /// What `rayon` makes a total of this kind with.
        pub mod $method {
            /// That of no items.
            #[inline]
            pub fn of_none<T: std::iter::$Trait>() -> T {
                std::iter::empty::<T>().$method()
            }

            /// That of two totals.
            #[inline]
            pub fn of_two<T: std::iter::$Trait>(earlier: T, later: T) -> T {
                std::iter::once(earlier).chain(std::iter::once(later)).$method()
            }
        }
    )*};
}

totals!(sum: Sum, product: Product);

/// A value, or a reference to one that can be copied: what `std`'s `Sum`, `Product` and `Extend` take.
pub trait Operand<T> {
    /// The value.
    fn value(self) -> T;
}

impl<T> Operand<T> for T {
    #[inline]
    fn value(self) -> T {
        self
    }
}

impl<T: Copy> Operand<T> for &T {
    #[inline]
    fn value(self) -> T {
        *self
    }
}
