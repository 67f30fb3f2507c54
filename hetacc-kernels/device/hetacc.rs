//! The crate `hetacc` as device code sees it. A helper can only read the arrays that it is given
//! whole, so each of hetacc's arrays is a slice here.
#![no_std]

use core::marker::PhantomData;
use core::ops::{Deref, RangeBounds};
use hetacc_kernels::witness::StandIn;

pub use hetacc_macros::offload;

macro_rules! arrays {
    ($($name:ident<$($life:lifetime)?>;)*) => {$(
        pub struct $name<$($life,)? T>(*const [T], PhantomData<($(&$life T,)?)>);

        // SAFETY: the host's type decides what may be shared. Here bounds only have to hold.
        unsafe impl<$($life,)? T: Send> Send for $name<$($life,)? T> {}
        // SAFETY: as for `Send`.
        unsafe impl<$($life,)? T: Sync> Sync for $name<$($life,)? T> {}

        impl<$($life,)? T> StandIn for $name<$($life,)? T> {
            type Element = T;

            #[inline(always)]
            unsafe fn stand_in(elements: *const [T]) -> Self {
                $name(elements, PhantomData)
            }
        }

        impl<$($life,)? T> $name<$($life,)? T> {
            #[inline(always)]
            pub fn len(&self) -> usize {
                self.0.len()
            }

            #[inline(always)]
            pub fn is_empty(&self) -> bool {
                self.0.is_empty()
            }

            #[inline(always)]
            #[track_caller]
            pub fn view(&self, range: impl RangeBounds<usize>) -> View<'_, T> {
                View::from(&self[(range.start_bound().cloned(), range.end_bound().cloned())])
            }
        }

        impl<$($life,)? T> Deref for $name<$($life,)? T> {
            type Target = [T];

            #[inline(always)]
            fn deref(&self) -> &[T] {
                // SAFETY: by the contract of `stand_in`.
                unsafe { &*self.0 }
            }
        }

        impl<$($life,)? T> AsRef<[T]> for $name<$($life,)? T> {
            #[inline(always)]
            fn as_ref(&self) -> &[T] {
                self
            }
        }

        impl<'s, $($life,)? T> IntoIterator for &'s $name<$($life,)? T> {
            type Item = &'s T;
            type IntoIter = core::slice::Iter<'s, T>;

            #[inline(always)]
            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }

        impl<'s, $($life,)? T> From<&'s $name<$($life,)? T>> for View<'s, T> {
            #[inline(always)]
            fn from(array: &'s $name<$($life,)? T>) -> Self {
                View(array.0, PhantomData)
            }
        }
    )*};
}

arrays! {
    Array<>;
    Pinned<>;
    View<'a>;
    ViewMut<'a>;
}

impl<T> Clone for View<'_, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T> View<'a, T> {
    #[inline(always)]
    fn into_slice(self) -> &'a [T] {
        // SAFETY: by the contract of `stand_in`, or it borrows a slice for that long.
        unsafe { &*self.0 }
    }

    #[inline(always)]
    #[track_caller]
    pub fn split_at(self, mid: usize) -> (Self, Self) {
        let (before, after) = self.into_slice().split_at(mid);
        (before.into(), after.into())
    }
}

impl<'a, T> From<&'a [T]> for View<'a, T> {
    #[inline(always)]
    fn from(elements: &'a [T]) -> Self {
        View(elements, PhantomData)
    }
}

impl<'a, T> IntoIterator for View<'a, T> {
    type Item = &'a T;
    type IntoIter = core::slice::Iter<'a, T>;

    #[inline(always)]
    fn into_iter(self) -> Self::IntoIter {
        self.into_slice().iter()
    }
}
