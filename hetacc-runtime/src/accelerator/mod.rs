//! What the runtime keeps for each device with memory of its own, whatever its back end.

mod device_id;
pub(crate) mod link_speed;
mod memory;
pub(crate) mod peers;
pub(crate) mod pinned;
pub(crate) mod staging;
pub(crate) mod stream;
mod traced;
pub(crate) mod transfer;

pub(crate) use device_id::Unit;
pub(crate) use link_speed::{Figures, Timings};
pub use memory::Memory;
pub(crate) use memory::{Block, Shortage};
pub(crate) use pinned::Pages;
pub(crate) use staging::Buffer;
pub(crate) use stream::{Lane, Lent, Mark};
pub(crate) use transfer::{Host, Transfer};

use crate::backend::{Failure, Hardware};
use crate::support::exit;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use traced::Tracks;

pub(crate) struct Accelerator {
    /// What reports call it.
    pub(crate) name: &'static str,
    /// Tells it from all others, and is below [`Unit::INDICES`].
    pub(crate) index: usize,
    pub(crate) hardware: &'static dyn Hardware,
    lanes: stream::Pool,
    pub(crate) budget: memory::Budget,
    staging: staging::Staging,
    peers: peers::Peers,
    figures: OnceLock<Figures>,
    tracks: Tracks,
}

impl Accelerator {
    fn new(name: String, index: usize, hardware: &'static dyn Hardware) -> Accelerator {
        exit::arm();
        Accelerator {
            name: name.leak(),
            index,
            hardware,
            lanes: stream::Pool::default(),
            budget: memory::Budget::from_environment(),
            staging: staging::Staging::from_environment(),
            peers: peers::Peers::default(),
            figures: OnceLock::new(),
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
        self.budget.limit().min(self.hardware.capacity())
    }

    pub(crate) fn is(&self, other: &Accelerator) -> bool {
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
