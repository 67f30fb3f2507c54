//! A device without hardware. Its memory is its own and starts poisoned, and its streams work as
//! late as they may, so a missing copy or wait gives a wrong answer in a test.

mod launch;
mod stream;

use super::{ALIGNMENT, Failure, Hardware, Stream, Trap};
use crate::marked::Kernel;
use crate::settings;
use crate::sync::Lock;
use std::alloc::{self, Layout};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use stream::Lazy;

/// As a float this is huge, and as an index far out of bounds.
const POISON: u8 = 0x7b;
/// How much memory may wait in streams to be freed before they are made to work.
const MOST_UNFREED: usize = 64 << 20;

pub(crate) struct Emulated {
    free_bytes: AtomicUsize,
    unfreed_bytes: AtomicUsize,
    can_pin: bool,
    streams: Lock<Vec<&'static Lazy>>,
}

impl Emulated {
    pub(crate) fn from_environment() -> Emulated {
        let capacity = settings::bytes("HETACC_EMULATED_MEMORY");
        Emulated {
            free_bytes: AtomicUsize::new(capacity.unwrap_or(usize::MAX)),
            unfreed_bytes: AtomicUsize::new(0),
            can_pin: settings::switch("HETACC_EMULATED_PINNING").unwrap_or(true),
            streams: Lock::default(),
        }
    }

    fn allocate(&self, bytes: usize) -> Result<*mut u8, Failure> {
        let layout = Layout::from_size_align(bytes, ALIGNMENT).map_err(|_| Failure::Full)?;
        if self.unfreed_bytes.load(Relaxed) > MOST_UNFREED || self.free_bytes.load(Relaxed) < bytes
        {
            let streams = self.streams.lock().clone();
            streams.iter().try_for_each(Stream::wait)?;
        }
        (self.free_bytes)
            .fetch_update(Relaxed, Relaxed, |free| free.checked_sub(bytes))
            .map_err(|_| Failure::Full)?;
        // SAFETY: the size is never zero.
        let memory = unsafe { alloc::alloc(layout) };
        if memory.is_null() {
            self.free_bytes.fetch_add(bytes, Relaxed);
            return Err(Failure::Full);
        }
        // SAFETY: these are the bytes just allocated.
        unsafe { memory.write_bytes(POISON, bytes) };
        Ok(memory)
    }

    /// # Safety
    ///
    /// `allocate` gave the memory for this size, and nothing uses it any more.
    unsafe fn free(&self, memory: *mut u8, bytes: usize) {
        // SAFETY: by the contract.
        unsafe { alloc::dealloc(memory, Layout::from_size_align_unchecked(bytes, ALIGNMENT)) };
        self.unfreed_bytes.fetch_sub(bytes, Relaxed);
        self.free_bytes.fetch_add(bytes, Relaxed);
    }
}

impl Hardware for Emulated {
    fn stream(&'static self) -> Result<Box<dyn Stream>, Failure> {
        let stream: &Lazy = Box::leak(Box::new(Lazy::new(self)));
        self.streams.lock().push(stream);
        Ok(Box::new(stream))
    }

    fn trap(&'static self) -> Result<Arc<dyn Trap>, Failure> {
        Ok(Arc::new(crate::host::threads::Lowest::default()))
    }

    fn prepare(&self, _: &Kernel) -> Result<(), Failure> {
        Ok(())
    }

    unsafe fn pin(&self, _: *mut u8, _: usize) -> bool {
        self.can_pin
    }

    unsafe fn unpin(&self, _: *mut u8) {}

    fn relays(&self) -> bool {
        false
    }

    fn reaches_pinned(&self) -> bool {
        true
    }
}
