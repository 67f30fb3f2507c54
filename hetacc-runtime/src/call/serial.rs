//! A loop that the caller runs as it is written.

use crate::device::Device;
use crate::fallback::{Instead, fall_back};
use crate::marked::{Kernels, Loop};
use crate::report::{self, Tally};
use std::time::Instant;

/// The caller is to run the loop as it is written, and then [`finish`](Serial::finish).
pub struct Serial {
    marked: &'static Loop,
    pub(super) tally: Tally,
    start: Option<Instant>,
    /// A fallback, unless the loop panics first, which is what the cause most likely means.
    cause: Option<String>,
}

impl Serial {
    pub(super) fn new(marked: &'static Loop, cause: Option<String>) -> Serial {
        let tally = Tally {
            device: "serial",
            ..Tally::default()
        };
        let start = report::is_wanted().then(Instant::now);
        Serial {
            marked,
            tally,
            start,
            cause,
        }
    }

    pub(super) fn after_fallback(marked: &'static Loop, cause: &str) -> Serial {
        fall_back(marked, cause, Instead::Serial);
        Serial::new(marked, None)
    }

    /// For a loop that the build could not analyse at all.
    pub fn unanalysed(marked: &'static Loop) -> Serial {
        match marked.description.kernels {
            Kernels::Missing(cause) if Device::current() != Device::SERIAL => {
                Serial::after_fallback(marked, cause)
            }
            _ => Serial::new(marked, None),
        }
    }

    /// Reports the call.
    pub fn finish(mut self) {
        if let Some(cause) = self.cause {
            fall_back(self.marked, &cause, Instead::Serial);
        }
        self.tally.kernel_time = self.start.map(|start| start.elapsed()).unwrap_or_default();
        report::called(self.marked, &self.tally);
    }
}
