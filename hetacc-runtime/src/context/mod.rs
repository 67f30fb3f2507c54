//! A device's context: its streams, its memory, its staging buffers and its links to other devices.
//!
//! All of it is built on a `backend`, and is the same for each. It knows bytes, and nothing of arrays or
//! loops.
//!
//! Invariant: each device has one context, which lasts as long as the process.

mod device_id;
pub(crate) mod link_speed;
#[allow(unsafe_code)]
mod memory;
pub(crate) mod peers;
#[allow(unsafe_code)]
pub(crate) mod registers;
pub(crate) mod staging;
pub(crate) mod stream;
#[allow(unsafe_code)]
pub(crate) mod strided;
#[allow(unsafe_code)]
pub(crate) mod transfer;

pub(crate) use device_id::DeviceId;
pub(crate) use link_speed::{CopyTimes, LinkSpeed};
pub use memory::Memory;
pub(crate) use memory::{Allocation, DeviceFailure};
pub(crate) use staging::Buffer;
pub(crate) use stream::{Fence, PooledStream, Stream, check_sources};
pub(crate) use transfer::{Host, Transfer};

use crate::backend::traced::Tracks;
use crate::backend::{Backend, Failure};
use crate::support::exit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) struct Context {
    /// What reports call it.
    pub(crate) name: &'static str,
    /// Tells it from all others, and is below [`DeviceId::INDICES`].
    pub(crate) index: usize,
    pub(crate) backend: &'static dyn Backend,
    streams: stream::Pool,
    pub(crate) budget: memory::Budget,
    staging: staging::Staging,
    peers: peers::Peers,
    link_speed: OnceLock<LinkSpeed>,
    /// Whether any of its work has followed that of other hardware.
    has_followed: AtomicBool,
    tracks: Tracks,
}

impl Context {
    fn new(name: String, index: usize, backend: &'static dyn Backend) -> Context {
        exit::arm();
        Context {
            name: name.leak(),
            index,
            backend,
            streams: stream::Pool::default(),
            budget: memory::Budget::from_environment(),
            staging: staging::Staging::from_environment(),
            peers: peers::Peers::default(),
            link_speed: OnceLock::new(),
            has_followed: AtomicBool::new(false),
            tracks: Tracks::default(),
        }
    }

    pub(crate) fn memory(&self) -> Memory {
        Memory {
            used: self.budget.used.load(Relaxed),
            peak: self.budget.peak.load(Relaxed),
            limit: Some(self.budget.limit()).filter(|&limit| limit != usize::MAX),
            pinned: self.staging.bytes(),
        }
    }

    /// The most that could be allocated.
    pub(crate) fn room(&self) -> usize {
        self.budget.limit().min(self.backend.capacity())
    }

    pub(crate) fn is(&self, other: &Context) -> bool {
        std::ptr::eq(self, other)
    }

    /// The value, where a failure leaves nothing to fall back to.
    #[track_caller]
    pub(crate) fn expect<T>(&self, result: Result<T, Failure>) -> T {
        match result {
            Ok(value) => value,
            Err(failure) => panic!("hetacc: {} failed: {failure}", failure.culprit(self.name)),
        }
    }
}
