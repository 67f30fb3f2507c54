//! A short loop on the CPU, with no plan, no threads and no allocation.

use super::Request;
use crate::backend::{Job, Pass};
use crate::host::threads;
use crate::{report, trace};
use hetacc_kernels::cpu::Course;
use hetacc_kernels::frame::{Launch, RawArray};
use std::time::Instant;

impl Request<'_> {
    /// Runs the loop on this thread, if it is short.
    ///
    /// # Safety
    ///
    /// `arrays` are the host's, and `total` has room for that of the loop's reductions.
    pub(super) unsafe fn run_if_short(&self, arrays: &[RawArray], total: *mut u8) -> bool {
        let marked = self.marked;
        let (Some(grid), true) = (&self.verdict.one_part, marked.description.is_light) else {
            return false;
        };
        let _span = self.span();
        if self.arrays.iter().any(|array| array.store.is_some()) {
            self.bring_home();
        }
        let job = Job {
            marked,
            body: self.body,
            kernel: None,
            pass: Pass::Fast,
            launch: Launch::whole(*grid, total, std::ptr::null()),
            arrays,
        };
        let start = (report::is_wanted() || trace::is_on()).then(Instant::now);
        // SAFETY: by the contract, and the footprint allows the fast pass on this one part.
        let panic = unsafe { threads::run_alone(&job, Course::new(false, true)) };
        if panic.is_some() && self.is_repeatable {
            return false;
        } else if start.is_some() {
            trace::ran_on_cpu(marked, start, false);
            let mut tally = self.tally("cpu");
            tally.ran_on_host(start);
            report::called(marked, &[tally]);
        }
        if let Some(panic) = panic {
            panic.raise_in(marked);
        }
        true
    }
}
