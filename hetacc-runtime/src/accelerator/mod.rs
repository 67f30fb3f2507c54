//! What the runtime keeps for each device with memory of its own, whatever its back end.

mod figures;
mod lane;
mod memory;
mod pages;
mod peers;
mod residents;
mod staging;
mod transfer;
mod unit;

pub(crate) use figures::{Figures, Timings};
pub(crate) use lane::{Lane, Lent, Mark};
pub use memory::Memory;
pub(crate) use memory::{Admission, Block, Shortage, make_room};
pub(crate) use pages::Pages;
pub(crate) use staging::Buffer;
pub(crate) use transfer::{Host, Transfer};
pub(crate) use unit::Unit;

use crate::backend::{Failure, Hardware};
use crate::exit;
use crate::trace::Tracks;
use std::sync::OnceLock;

pub(crate) struct Accelerator {
    /// What reports call it.
    pub(crate) name: &'static str,
    pub(crate) hardware: &'static dyn Hardware,
    lanes: lane::Pool,
    budget: memory::Budget,
    staging: staging::Staging,
    peers: peers::Peers,
    figures: OnceLock<Figures>,
    tracks: Tracks,
}

impl Accelerator {
    fn new(name: String, hardware: &'static dyn Hardware) -> Accelerator {
        exit::arm();
        Accelerator {
            name: name.leak(),
            hardware,
            lanes: lane::Pool::default(),
            budget: memory::Budget::from_environment(),
            staging: staging::Staging::from_environment(),
            peers: peers::Peers::default(),
            figures: OnceLock::new(),
            tracks: Tracks::default(),
        }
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
