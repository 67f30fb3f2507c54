//! A loop that the caller runs as it is written.

use crate::call::fallback::{Instead, fall_back};
use crate::call::stop_advice;
use crate::description::{Compiled, Loop};
use crate::device::{Device, Target};
use crate::panic::Stop;
use crate::report::{self, Tally};
use crate::trace;
use hetacc_kernels::frame::HEAP_BYTES;
use std::time::Instant;

/// The caller is to run the loop as it is written, and then [`finish`](Serial::finish).
pub struct Serial {
    marked: &'static Loop,
    /// What the report says of where it ran, and of its depth.
    pub(super) ran_as: (&'static str, usize),
    start: Option<Instant>,
    /// A fallback, unless the loop panics first, which is what the cause most likely means.
    cause: Option<String>,
    /// If a launch was made and undone.
    pub(crate) stop: Option<Stop>,
    /// If the user is to hear why a long call has come to this.
    advised: Option<&'static Compiled>,
}

impl Serial {
    pub(crate) fn new(marked: &'static Loop, cause: Option<String>) -> Serial {
        let start = (report::is_wanted() || trace::is_on()).then(Instant::now);
        Serial {
            marked,
            ran_as: ("serial", 0),
            start,
            cause,
            stop: None,
            advised: None,
        }
    }

    /// For a call that the CPU runs faster as it is written.
    pub(crate) fn on_cpu(marked: &'static Loop) -> Serial {
        Serial {
            ran_as: ("cpu", 1),
            ..Serial::new(marked, None)
        }
    }

    pub(crate) fn after(marked: &'static Loop, stop: Stop) -> Serial {
        let cause = match stop {
            Stop::OutOfStack => Some(format!(
                "{marked} recurses too deeply for the CPU's threads"
            )),
            Stop::OutOfHeap => Some(format!(
                "an iteration of {marked} allocates more than {} KiB, or keeps what it allocates",
                HEAP_BYTES >> 10
            )),
            Stop::At(_) | Stop::Meeting | Stop::Crowded | Stop::OutOfOutput | Stop::Panicked => {
                None
            }
        };
        Serial {
            stop: Some(stop),
            ..Serial::new(marked, cause)
        }
    }

    /// Says whether the CPU's threads are to try a call that a device has had too little stack for.
    pub(crate) fn falls_back_to_threads(&self, device: &Device) -> bool {
        let falls_back = self.stop == Some(Stop::OutOfStack)
            && !matches!(device.target(), Ok(Target::Host) | Err(_));
        if falls_back {
            fall_back(
                self.marked,
                &format!("{} recurses too deeply for a device", self.marked),
                Instead::Threads,
            );
        }
        falls_back
    }

    pub(crate) fn advise_of(&mut self, compiled: &'static Compiled) {
        self.advised = Some(compiled);
        self.start = Some(Instant::now());
    }

    pub(crate) fn after_fallback(marked: &'static Loop, cause: &str) -> Serial {
        fall_back(marked, cause, Instead::Serial);
        Serial::new(marked, None)
    }

    /// For a loop that has no code of hetacc's, given the values of its clauses `if` and `device`.
    pub(crate) fn without_code(
        marked: &'static Loop,
        cause: &str,
        is_wanted: bool,
        device: Option<&Device>,
    ) -> Serial {
        match Device::asked_for(is_wanted, device).is_serial() {
            true => Serial::new(marked, None),
            false => Serial::after_fallback(marked, cause),
        }
    }

    /// Reports the call.
    pub fn finish(self) {
        if let Some(cause) = self.cause {
            fall_back(self.marked, &cause, Instead::Serial);
        }
        if let Some(stop @ (Stop::Meeting | Stop::Crowded)) = self.stop {
            stop_advice::tell_of_meeting(self.marked, stop == Stop::Crowded);
        }
        if let (Some(compiled), Some(start)) = (self.advised, self.start) {
            stop_advice::advise(self.marked, compiled, start.elapsed());
        }
        trace::ran_on_cpu(self.marked, self.start, true);
        let (device, depth) = self.ran_as;
        let mut tally = Tally {
            device,
            depth,
            is_continued: self.stop.is_some(),
            ..Tally::default()
        };
        tally.ran_on_host(self.start);
        report::called(self.marked, &[tally]);
    }
}
