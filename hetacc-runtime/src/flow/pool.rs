//! Buffers that batches take in turn.

use crate::array::{Array, Pinned, View};
use crate::support::sync::Lock;
use std::fmt;
use std::ops::{Deref, DerefMut};

/// Buffers that are used again, with their memory on the host and on the device.
///
/// A new one is made only when all are out, so a pipeline has as many as it has batches under way.
///
/// ```
/// let pool = hetacc::flow::Pool::new(|| vec![0_u8; 1000]);
/// pool.take()[0] = 7;
/// assert_eq!(pool.take()[0], 7);
/// ```
pub struct Pool<'a, T> {
    make: Box<dyn Fn() -> T + Send + Sync + 'a>,
    idle: Lock<Vec<T>>,
}

impl<'a, T> Pool<'a, T> {
    /// A pool that has none yet.
    pub fn new(make: impl Fn() -> T + Send + Sync + 'a) -> Self {
        Pool {
            make: Box::new(make),
            idle: Lock::new(Vec::new()),
        }
    }

    /// A buffer as its last user left it, or a new one.
    pub fn take(&self) -> Lease<'_, T> {
        let idle = self.idle.lock().pop();
        Lease {
            buffer: Some(idle.unwrap_or_else(&self.make)),
            pool: &self.idle,
        }
    }
}

impl<T> fmt::Debug for Pool<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Pool").finish_non_exhaustive()
    }
}

/// A buffer that goes back to its [`Pool`] when this is dropped.
#[must_use]
pub struct Lease<'p, T> {
    buffer: Option<T>,
    pool: &'p Lock<Vec<T>>,
}

impl<T> Deref for Lease<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.buffer.as_ref().expect("only the drop takes it")
    }
}

impl<T> DerefMut for Lease<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.buffer.as_mut().expect("only the drop takes it")
    }
}

impl<T> Drop for Lease<'_, T> {
    fn drop(&mut self) {
        self.pool.lock().extend(self.buffer.take());
    }
}

impl<T: fmt::Debug> fmt::Debug for Lease<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

macro_rules! viewed {
    ($($buffer:ty),*) => {$(
        impl<'a, T> From<&'a Lease<'_, $buffer>> for View<'a, T> {
            fn from(lease: &'a Lease<'_, $buffer>) -> Self {
                View::from(&**lease)
            }
        }
    )*};
}

viewed!(Array<T>, Pinned<T>, Vec<T>);
