//! What the loop that stands for an iterator chain is written with.
//!
//! A closure goes through a function here so that rustc infers its parameters' types, as it does in the chain.

use super::hooks;
use std::iter::{Cloned, Copied, Enumerate, Rev, Skip, StepBy, Take, Zip};
use std::mem::MaybeUninit;
use std::ops::{Range, RangeInclusive};
use std::slice;

pub use crate::__stop_if as stop_if;
pub use hooks::is_compiled;
pub use std::vec::Vec;

/// A filter may keep few of very many items, so it gets no more room than this beforehand.
const MOST_SPARE_BYTES: usize = 1 << 30;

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

/// Calls a closure.
#[inline]
pub fn apply<T, R>(item: T, mut function: impl FnMut(T) -> R) -> R {
    function(item)
}

/// Calls a closure of a total and an item.
#[inline]
pub fn fold<A, T>(total: A, item: T, mut function: impl FnMut(A, T) -> A) -> A {
    function(total, item)
}

/// Compiles only for a closure that does not change what it has captured.
#[inline]
pub fn stateless<T, R, F: Fn(T) -> R>(function: F) -> F {
    function
}

/// The same for one of two parameters.
#[inline]
pub fn stateless_operator<A, B, R, F: Fn(A, B) -> R>(function: F) -> F {
    function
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

/// The first of equals.
#[inline]
pub fn min_by_key<K: Ord, T>(earlier: (K, T), later: (K, T)) -> (K, T) {
    if earlier.0.cmp(&later.0).is_gt() {
        later
    } else {
        earlier
    }
}

/// The last of equals.
#[inline]
pub fn max_by_key<K: Ord, T>(earlier: (K, T), later: (K, T)) -> (K, T) {
    if earlier.0.cmp(&later.0).is_gt() {
        earlier
    } else {
        later
    }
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

/// The items for which a number's `Sum` and `Product` are `std`'s.
pub trait Operand<T> {
    /// The number.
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

macro_rules! slice_methods {
    ($($name:ident = $method:ident(&$($mutable:ident)?; $($size:ident)?) -> $Items:ident;)*) => {
        /// A slice's iterators, under names that no type which derefs to a slice can have taken.
        pub trait Slice<T> {
            $(
                /// The slice's own method.
                fn $name(&$($mutable)? self $(, $size: usize)?) -> slice::$Items<'_, T>;
            )*
        }

        impl<T> Slice<T> for [T] {
            $(
                #[inline]
                #[track_caller]
                fn $name(&$($mutable)? self $(, $size: usize)?) -> slice::$Items<'_, T> {
                    self.$method($($size)?)
                }
            )*
        }

        // SAFETY: each is a `TrustedLen` of `std`'s.
        $(unsafe impl<T> Exact for slice::$Items<'_, T> {})*
    };
}

slice_methods! {
    __hetacc_iter = iter(&;) -> Iter;
    __hetacc_iter_mut = iter_mut(&mut;) -> IterMut;
    __hetacc_chunks = chunks(&; size) -> Chunks;
    __hetacc_chunks_mut = chunks_mut(&mut; size) -> ChunksMut;
    __hetacc_chunks_exact = chunks_exact(&; size) -> ChunksExact;
    __hetacc_chunks_exact_mut = chunks_exact_mut(&mut; size) -> ChunksExactMut;
    __hetacc_windows = windows(&; size) -> Windows;
}

/// An iterator that knows its length.
///
/// # Safety
///
/// It gives exactly as many items as the upper bound of its `size_hint`, if that has one.
pub unsafe trait Exact {}

macro_rules! exact {
    ($([$($generics:tt)*] $iterator:ty,)*) => {$(
        // SAFETY: `std` works out its bounds exactly, from those of what it holds.
        unsafe impl<$($generics)*> Exact for $iterator {}
    )*};
}

exact! {
    [T] Range<T>,
    [T] RangeInclusive<T>,
    [T] std::vec::IntoIter<T>,
    [I: Exact] Cloned<I>,
    [I: Exact] Copied<I>,
    [I: Exact] Enumerate<I>,
    [I: Exact] Rev<I>,
    [I: Exact] Skip<I>,
    [I: Exact] StepBy<I>,
    [I: Exact] Take<I>,
    [I: Exact, J: Exact] Zip<I, J>,
}

/// Room in an empty `Vec` for each of the items. `None` if they may be too many, unless `ARE_ALL_KEPT`.
#[inline]
pub fn slots<'v, const ARE_ALL_KEPT: bool, T>(
    items: &(impl Iterator + Exact),
    collected: &'v mut Vec<T>,
) -> Option<&'v mut [MaybeUninit<T>]> {
    let fits =
        |&count: &usize| ARE_ALL_KEPT || count.saturating_mul(size_of::<T>()) <= MOST_SPARE_BYTES;
    let count = items.size_hint().1.filter(fits)?;
    collected.reserve_exact(count);
    Some(&mut collected.spare_capacity_mut()[..count])
}

/// Makes elements of the first slots, and frees the others.
///
/// # Safety
///
/// So many have been written.
#[inline]
pub unsafe fn fill<T>(collected: &mut Vec<T>, count: usize) {
    // SAFETY: the slots are the first of the capacity.
    unsafe { collected.set_len(count) };
    collected.shrink_to_fit();
}
