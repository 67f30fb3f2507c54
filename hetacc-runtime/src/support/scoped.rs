//! A thread's value that is set only during a call.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::thread::LocalKey;

/// It is empty when its thread ends, so it needs no destructor. The program's own thread-locals can
/// therefore use it in theirs.
pub(crate) struct Scoped<T>(ManuallyDrop<RefCell<Option<T>>>);

impl<T> Scoped<T> {
    pub(crate) const fn new() -> Scoped<T> {
        Scoped(ManuallyDrop::new(RefCell::new(None)))
    }

    /// It has `value` until `work` returns or panics.
    pub(crate) fn during<R>(
        key: &'static LocalKey<Scoped<T>>,
        value: Option<T>,
        work: impl FnOnce() -> R,
    ) -> R {
        struct Restore<T: 'static>(&'static LocalKey<Scoped<T>>, Option<T>);

        impl<T> Drop for Restore<T> {
            fn drop(&mut self) {
                self.0.with(|slot| slot.0.replace(self.1.take()));
            }
        }

        let _restore = Restore(key, key.with(|slot| slot.0.replace(value)));
        work()
    }

    /// Calls `visit` if it has a value.
    #[inline]
    pub(crate) fn visit<R>(
        key: &'static LocalKey<Scoped<T>>,
        visit: impl FnOnce(&mut T) -> R,
    ) -> Option<R> {
        key.with(|slot| slot.0.borrow_mut().as_mut().map(visit))
    }
}
