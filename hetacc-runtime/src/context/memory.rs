//! Device memory from a stream-ordered allocator, counted against the device's limit.
//!
//! When there is no room, `coherence::eviction` makes some. An [`Allocation`] owns its memory, and freeing that
//! is all that is `unsafe` here.
//!
//! Invariant: an allocation is freed in a stream that comes after all its uses.

use super::{Context, Stream};
use crate::backend::{ALIGNMENT, Failure};
use crate::settings;
use std::alloc::Layout;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

/// What hetacc holds for a [`Device`](crate::Device), in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// The device memory that arrays and running loops have now.
    pub used: usize,
    /// The most that `used` has been since the limit was last set.
    pub peak: usize,
    /// The most that it may be.
    pub limit: Option<usize>,
    /// The pinned host memory that copies are staged through.
    pub pinned: usize,
}

impl Memory {
    /// Of two devices together.
    pub(crate) fn plus(self, other: Memory) -> Memory {
        Memory {
            used: self.used + other.used,
            peak: self.peak + other.peak,
            limit: (self.limit.zip(other.limit)).map(|(first, other)| first.saturating_add(other)),
            pinned: self.pinned + other.pinned,
        }
    }
}

pub(crate) struct Budget {
    pub(super) used: AtomicUsize,
    pub(super) peak: AtomicUsize,
    limit: AtomicUsize,
}

impl Budget {
    pub(crate) fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub(crate) fn set_limit(&self, bytes: Option<usize>) {
        let Budget {
            used, peak, limit, ..
        } = self;
        limit.store(bytes.unwrap_or(usize::MAX), Relaxed);
        peak.store(used.load(Relaxed), Relaxed);
    }

    pub(super) fn from_environment() -> Budget {
        let limit = settings::bytes("HETACC_MEMORY_LIMIT").unwrap_or(usize::MAX);
        Budget {
            used: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            limit: AtomicUsize::new(limit),
        }
    }
}

/// Device memory. It is freed in the order of its stream, and whoever queues work on it promises that the stream
/// will by then follow that work.
pub(crate) struct Allocation {
    stream: &'static Stream,
    first: AtomicPtr<u8>,
    allocation: AtomicPtr<u8>,
    bytes: usize,
}

impl Allocation {
    /// Room for `count` elements.
    pub(crate) fn new(
        stream: &'static Stream,
        element: Layout,
        count: usize,
    ) -> Result<Allocation, Failure> {
        let budget = &stream.device.budget;
        let align = element.align();
        let bytes = Allocation::bytes(element, count);
        let mut allocation = std::ptr::without_provenance_mut(align.max(ALIGNMENT));
        if bytes != 0 {
            let limit = budget.limit.load(Relaxed);
            let take = |used: usize| used.checked_add(bytes).filter(|&used| used <= limit);
            let before = budget.used.try_update(Relaxed, Relaxed, take);
            let used = before.map_err(|_| Failure::Full)? + bytes;
            let give_back = |_: &Failure| _ = budget.used.fetch_sub(bytes, Relaxed);
            allocation = stream.raw.allocate(bytes).inspect_err(give_back)?;
            budget.peak.fetch_max(used, Relaxed);
        }
        Ok(Allocation {
            stream,
            first: AtomicPtr::new(allocation.map_addr(|address| address.next_multiple_of(align))),
            allocation: AtomicPtr::new(allocation),
            bytes,
        })
    }

    pub(crate) fn first(&self) -> *mut u8 {
        self.first.load(Relaxed)
    }

    pub(crate) fn stream(&self) -> &'static Stream {
        self.stream
    }

    /// Has another of its device's streams free it.
    pub(crate) fn free_in(&mut self, stream: &'static Stream) {
        assert!(
            stream.device.is(self.stream.device),
            "a device frees only its own memory"
        );
        self.stream = stream;
    }

    /// Moves the memory out of it.
    pub(crate) fn take(&mut self) -> Allocation {
        let empty = Allocation {
            stream: self.stream,
            first: AtomicPtr::default(),
            allocation: AtomicPtr::default(),
            bytes: 0,
        };
        std::mem::replace(self, empty)
    }

    /// What that takes of the limit.
    pub(crate) fn bytes(element: Layout, count: usize) -> usize {
        match element.size() * count {
            0 => 0,
            bytes => bytes + element.align().saturating_sub(ALIGNMENT),
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.bytes != 0 {
            // SAFETY: the stream's device allocated it with this size, and this is its one owner. Queueing any work
            // on it took the promise that this stream follows that work.
            unsafe { self.stream.raw.free(*self.allocation.get_mut(), self.bytes) };
            self.stream
                .device
                .budget
                .used
                .fetch_sub(self.bytes, Relaxed);
        }
    }
}

/// A failure with the device that had it.
pub(crate) type DeviceFailure = (&'static Context, Failure);
