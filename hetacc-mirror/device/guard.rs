//! Types that the mirror puts in the place of what must not be used on the device.
#![no_std]
#![feature(freeze)]

/// Stands for a type or a value that only the host has. It has no methods and no traits, so any
/// use of it is an error. `T` uses up the generic parameters of the type that it is a field of.
pub struct HostOnly<T: ?Sized>(*const T);

pub const HOST_ONLY: HostOnly<()> = HostOnly(core::ptr::null());

/// `T`, if a `static` of that type cannot change. The device would have a copy of its own, which
/// LLVM folds to its first value.
pub type Static<T> = <T as Unchanging>::Same;

/// No type at all.
pub type StaticMut<T> = <Mutable<T> as Unchanging>::Same;

pub struct Mutable<T: ?Sized>(core::cell::UnsafeCell<T>);

/// The mirror knows the error by this name.
pub trait Unchanging {
    type Same: ?Sized;
}

#[diagnostic::do_not_recommend]
impl<T: core::marker::Freeze + ?Sized> Unchanging for T {
    type Same = T;
}
