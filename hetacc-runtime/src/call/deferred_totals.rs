//! The totals of an `async` loop, which update its variables only when the host uses one.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

/// The totals of an `async` loop, on their way to its variables.
#[derive(Default)]
pub struct DeferredTotals(Cell<Option<Box<dyn FnOnce()>>>);

impl DeferredTotals {
    pub(crate) fn defer(&self, finish: impl FnOnce() + 'static) {
        self.0.set(Some(Box::new(finish)));
    }

    /// Before any use of the variables.
    #[inline]
    pub fn finish(&self) {
        if let Some(finish) = self.0.take() {
            finish();
        }
    }
}

impl Drop for DeferredTotals {
    fn drop(&mut self) {
        match std::thread::panicking() {
            // A second panic, such as a total's overflow, has been printed, and must not abort.
            true => _ = panic::catch_unwind(AssertUnwindSafe(|| self.finish())),
            false => self.finish(),
        }
    }
}
