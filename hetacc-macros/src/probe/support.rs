// The root of the crate `hetacc_probe`, which is built for the probe pass alone.
// Nothing here ever runs: the macro reads which functions the marked code resolves to.
// Each takes a `Name` type that tells the macro which expression it is about.

extern crate alloc;

use alloc::boxed::Box;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

pub fn value<Name, T>(value: T) -> T {
    value
}

pub fn ask<Name, T: ?Sized>(_: *const T) -> Ask<Name, T, T> {
    loop {}
}

/// Questions about a place of the type `Whole`, or about the `Part` that it holds.
pub struct Ask<Name, Whole: ?Sized, Part: ?Sized>(PhantomData<fn(Name, *const Whole, *const Part)>);

impl<Name, Whole: ?Sized, Part: ?Sized> Ask<Name, Whole, Part> {
    pub fn site<'a>(self) -> &'a mut Site<Name, Whole> {
        loop {}
    }
}

/// Stands for a place. Whether rustc picks `Deref` or `DerefMut` tells how it is used.
pub struct Site<Name, T: ?Sized>(Ask<Name, T, T>);

impl<Name, T: ?Sized> Deref for Site<Name, T> {
    type Target = T;

    fn deref(&self) -> &T {
        loop {}
    }
}

impl<Name, T: ?Sized> DerefMut for Site<Name, T> {
    fn deref_mut(&mut self) -> &mut T {
        loop {}
    }
}

/// A method that takes `self` is picked before one that takes `&self`, but only where it applies.
macro_rules! questions {
    ($($method:ident: $yes:ident, $no:ident, $([$($bounds:tt)*] $from:ty => $to:ty),+;)*) => {$(
        pub trait $yes: Sized {
            type Next;

            fn $method(self) -> Self::Next {
                loop {}
            }
        }

        $(impl<Name, Whole: ?Sized, T: $($bounds)*> $yes for Ask<Name, Whole, $from> {
            type Next = Ask<Name, Whole, $to>;
        })+

        pub trait $no: Sized {
            fn $method(&self) -> Self {
                loop {}
            }
        }

        impl<Name, Whole: ?Sized, T: ?Sized> $no for Ask<Name, Whole, T> {}
    )*
        pub mod questions {
            pub use super::{$($yes as _, $no as _),*};
        }
    };
}

questions! {
    pointee: Pointer, NoPointer, [?Sized] &T => T, [?Sized] &mut T => T, [?Sized] Box<T> => T;
    derefs: Derefs, DoesNotDeref, [?Sized + Deref] T => T;
}

pub fn anything<T>() -> T {
    loop {}
}

