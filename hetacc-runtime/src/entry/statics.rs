//! Hands a loop the value of a static that is set once, as one more captured reference.
//!
//! The compiler's copy of a static has only its first bytes, and no generated code can name the real one.

use super::hooks;
use std::sync::{LazyLock, OnceLock};

/// A static whose value never changes once it has one.
pub trait SetOnce {
    /// The type of that.
    type Value;

    /// That value, if it has one. It is first given one if it `may_force`, and knows how.
    fn value(&self, may_force: bool) -> Option<&Self::Value>;
}

impl<T, F: FnOnce() -> T> SetOnce for LazyLock<T, F> {
    type Value = T;

    #[inline]
    fn value(&self, may_force: bool) -> Option<&T> {
        if may_force {
            Some(LazyLock::force(self))
        } else {
            LazyLock::get(self)
        }
    }
}

impl<T> SetOnce for OnceLock<T> {
    type Value = T;

    #[inline]
    fn value(&self, _: bool) -> Option<&T> {
        self.get()
    }
}

/// The value of such a static. The compiler takes it for a reference, so no loop is attempted while it is null.
pub struct StaticValue<T>(*const T);

impl<T> StaticValue<T> {
    /// That of this one.
    #[inline]
    pub fn of(lock: &'static impl SetOnce<Value = T>, may_force: bool) -> StaticValue<T> {
        StaticValue(
            lock.value(may_force)
                .map_or(std::ptr::null(), std::ptr::from_ref),
        )
    }

    /// `name`, if the static has no value yet.
    #[inline]
    pub fn unset(&self, name: &'static str) -> Option<&'static str> {
        self.0.is_null().then_some(name)
    }

    /// Tells the compiler to find what the loop reads of that static here.
    #[inline]
    pub fn stand_for(&self, lock: &'static impl SetOnce<Value = T>) {
        if let Some(value) = lock.value(false) {
            hooks::redirect(std::ptr::from_ref(value).cast(), self.0.cast());
        }
    }
}
