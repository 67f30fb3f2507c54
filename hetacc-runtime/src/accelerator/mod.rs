//! What the runtime keeps for each device with memory of its own, whatever its back end.

mod lane;
mod memory;
mod pages;
mod staging;
mod transfer;

pub(crate) use lane::{Lane, Lent, Mark};
pub use memory::Memory;
pub(crate) use memory::{Admission, Block};
pub(crate) use pages::Pages;
pub(crate) use staging::Buffer;
pub(crate) use transfer::{Host, Transfer};

use crate::backend::cuda::Gpu;
use crate::backend::emulated::Emulated;
use crate::backend::{Failure, Hardware};
use crate::exit;
use std::sync::OnceLock;

pub(crate) struct Accelerator {
    /// What reports call it.
    pub(crate) name: &'static str,
    pub(crate) hardware: &'static dyn Hardware,
    lanes: lane::Pool,
    budget: memory::Budget,
    staging: staging::Staging,
}

impl Accelerator {
    /// The first GPU, which is started on the first call, or why there is none.
    pub(crate) fn gpu() -> Result<&'static Accelerator, &'static str> {
        static FIRST: OnceLock<Result<Accelerator, String>> = OnceLock::new();
        let start = || Gpu::first().map(|gpu| Accelerator::new("gpu0", gpu));
        FIRST.get_or_init(start).as_ref().map_err(String::as_str)
    }

    pub(crate) fn emulated() -> &'static Accelerator {
        static DEVICE: OnceLock<Accelerator> = OnceLock::new();
        DEVICE.get_or_init(|| Accelerator::new("emulated0", Emulated::from_environment()))
    }

    fn new(name: &'static str, hardware: impl Hardware + 'static) -> Accelerator {
        exit::arm();
        Accelerator {
            name,
            hardware: Box::leak(Box::new(hardware)),
            lanes: lane::Pool::default(),
            budget: memory::Budget::from_environment(),
            staging: staging::Staging::from_environment(),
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
            Err(failure) => panic!("hetacc: {} failed: {failure}", self.name),
        }
    }
}
