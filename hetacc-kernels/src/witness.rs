//! Types as values. The host cannot name every type that a loop captures, and the device has no
//! value to infer it from, so each side makes witnesses in its own way and shares the rest.

use crate::fold::custom::Custom;
use crate::fold::{Each, Reduce};
use crate::frame::RawArray;
use crate::view::View;
use alloc::vec::Vec;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};

/// Stands for the type `T`.
pub struct Witness<T: ?Sized>(PhantomData<fn() -> *const T>);

impl<T: ?Sized> Clone for Witness<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Witness<T> {}

impl<T: ?Sized> Witness<T> {
    /// The witness of a type that has a name.
    pub const NAMED: Self = Witness(PhantomData);

    /// The witness of a place's type.
    #[inline(always)]
    pub fn of(_place: *const T) -> Self {
        Self::NAMED
    }
}

impl<T, const N: usize> Witness<[T; N]> {
    /// The witness of the elements' type.
    #[inline(always)]
    pub fn element(self) -> Witness<T> {
        Witness::NAMED
    }

    /// Reduces each element apart.
    #[inline(always)]
    pub fn each<Op: Reduce<Value = T>>(self, op: Op) -> Each<Op, N> {
        Each(op)
    }
}

/// An array that a body can be given without the original: the type owns or borrows its elements.
pub trait StandIn {
    /// What it holds.
    type Element;

    /// # Safety
    ///
    /// The result is never dropped, and only shared references to it are used. They may ask for
    /// more than its length only while `elements` is valid.
    unsafe fn stand_in(elements: *const [Self::Element]) -> Self;
}

impl<T> StandIn for Vec<T> {
    type Element = T;

    #[inline(always)]
    unsafe fn stand_in(elements: *const [T]) -> Self {
        // SAFETY: nothing that `&Vec` offers writes, frees or grows the allocation.
        unsafe { Vec::from_raw_parts(elements.cast_mut().cast(), elements.len(), elements.len()) }
    }
}

/// Elements that have a length and no place.
#[inline(always)]
pub fn hollow<T>(len: usize) -> *const [T] {
    core::ptr::slice_from_raw_parts(core::ptr::dangling(), len)
}

impl<T> Witness<T> {
    /// An array of `T`.
    ///
    /// # Safety
    ///
    /// As for [`View::new`].
    #[inline(always)]
    pub unsafe fn view(self, array: RawArray) -> View<T> {
        // SAFETY: the caller's contract is the same.
        unsafe { View::new(array) }
    }

    /// Reduces values of `T` with `join`.
    #[inline(always)]
    pub fn custom<const OPERATOR: u8, Join: Fn(T, T) -> T>(
        self,
        join: Join,
    ) -> Custom<T, Join, OPERATOR>
    where
        T: Copy,
    {
        Custom::new(join)
    }

    /// An array with these elements, to be read and never dropped.
    ///
    /// # Safety
    ///
    /// As for [`StandIn::stand_in`].
    #[inline(always)]
    pub unsafe fn stand_in(self, elements: *const [T::Element]) -> ManuallyDrop<T>
    where
        T: StandIn,
    {
        // SAFETY: the caller's contract is the same.
        ManuallyDrop::new(unsafe { T::stand_in(elements) })
    }

    /// Takes what `stand_in` points to for a `T`.
    ///
    /// # Safety
    ///
    /// It must be a `T` in which any reference or `Box` may be a raw pointer, and outlive the
    /// result. A struct may lack the fields that are never read through the result.
    #[inline(always)]
    pub unsafe fn assume<'a, S>(self, stand_in: *const S) -> &'a T {
        // SAFETY: those pointers have one layout, and a shared reference only reads through them.
        unsafe { &*stand_in.cast() }
    }

    /// Room for a struct, of which a loop's helpers read only some fields.
    #[inline(always)]
    pub fn shell(self) -> MaybeUninit<T> {
        MaybeUninit::zeroed()
    }
}

/// Fills one field of a [shell](Witness::shell) with a copy that is never dropped.
///
/// # Safety
///
/// `field` must be writable, and `stand_in` as for [`Witness::assume`].
#[inline(always)]
pub unsafe fn fill<T, S>(field: *mut T, stand_in: *const S) {
    let source = stand_in.cast::<MaybeUninit<T>>();
    // SAFETY: by the contract, both are valid for the size of a `T`.
    unsafe {
        field
            .cast::<MaybeUninit<T>>()
            .write_unaligned(source.read())
    }
}
