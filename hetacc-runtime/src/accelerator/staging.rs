//! The pinned buffers that copies from and to ordinary memory pass through.

use super::{Accelerator, Mark, Pages};
use crate::backend::Failure;
use crate::settings;
use crate::sync::Lock;
use std::alloc::Layout;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(super) const BUFFER_BYTES: usize = 1 << 20;
const DEFAULT_LIMIT: usize = 64 << 20;

pub(super) struct Staging {
    /// Each with the last copy that used it. The one that came back first is first.
    returned: Lock<VecDeque<(Pages, Mark)>>,
    made: AtomicUsize,
    most: AtomicUsize,
}

impl Staging {
    pub(super) fn from_environment() -> Staging {
        let limit = settings::bytes("HETACC_PINNED_LIMIT").unwrap_or(DEFAULT_LIMIT);
        Staging {
            returned: Lock::default(),
            made: AtomicUsize::new(0),
            most: AtomicUsize::new(limit / BUFFER_BYTES),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.made.load(Relaxed) * BUFFER_BYTES
    }
}

/// One of the buffers. It goes back when this is dropped.
pub(super) struct Buffer {
    pages: Option<Pages>,
    /// The last copy that uses it.
    pub(super) busy_until: Mark,
}

impl Buffer {
    pub(super) fn first(&self) -> *mut u8 {
        let pages = self.pages.as_ref().expect("only `drop` takes them");
        pages.first().as_ptr()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let returned = &self.busy_until.lane.device.staging.returned;
        let pages = self.pages.take().map(|pages| (pages, self.busy_until));
        returned.lock().extend(pages);
    }
}

impl Accelerator {
    /// A buffer that no copy uses. `None` when other threads have them all, or none can be pinned.
    pub(super) fn buffer(&'static self, now: Mark) -> Result<Option<Buffer>, Failure> {
        let oldest = self.staging.returned.lock().pop_front();
        let oldest = oldest.map(|(pages, busy_until)| Buffer {
            pages: Some(pages),
            busy_until,
        });
        if !oldest.as_ref().is_some_and(|old| old.busy_until.is_done())
            && let pages @ Some(_) = self.another_buffer()
        {
            let busy_until = now;
            return Ok(Some(Buffer { pages, busy_until }));
        }
        oldest.iter().try_for_each(|old| old.busy_until.wait())?;
        Ok(oldest)
    }

    fn another_buffer(&'static self) -> Option<Pages> {
        let Staging { made, most, .. } = &self.staging;
        let one_more = |made| (made < most.load(Relaxed)).then_some(made + 1);
        made.fetch_update(Relaxed, Relaxed, one_more).ok()?;
        let pages = Pages::new(Layout::new::<[u8; BUFFER_BYTES]>());
        // SAFETY: they are allocated.
        if unsafe { self.has_pinned(pages.first().as_ptr()) } {
            return Some(pages);
        }
        // Trying again for each copy would only slow them down.
        most.store(made.fetch_sub(1, Relaxed) - 1, Relaxed);
        None
    }
}
