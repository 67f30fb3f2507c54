//! A launch that has outlived its call.

use crate::backend::{Body, Failure, Job, Pass, Trap, own};
use crate::crew;
use crate::host::Course;
use crate::host::threads::Lowest;
use crate::marked::{Kernel, Loop};
use crate::panic::{self, Panic};
use crate::watch::watch;
use hetacc_kernels::frame::{Launch, RawArray};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A GPU's parts are too small for a thread to take one at a time.
const BATCH: usize = 64;

pub(super) struct Queued {
    marked: &'static Loop,
    body: Box<dyn Body>,
    pass: Pass,
    launch: Launch,
    arrays: Vec<RawArray>,
    trap: Option<Arc<dyn Trap>>,
}

impl Queued {
    /// # Safety
    ///
    /// As for [`Stream::launch`](crate::backend::Stream::launch).
    pub(super) unsafe fn new(job: Job<'_>, trap: Option<&Arc<dyn Trap>>) -> Queued {
        Queued {
            marked: job.marked,
            // SAFETY: by the contract, what the body borrows lasts until it has run.
            body: unsafe {
                std::mem::transmute::<Box<dyn Body + '_>, Box<dyn Body>>(job.body.boxed())
            },
            pass: job.pass,
            launch: job.launch,
            arrays: job.arrays.to_vec(),
            trap: trap.cloned(),
        }
    }

    pub(super) fn run(self) -> Result<(), Failure> {
        let job = Job {
            marked: self.marked,
            body: &*self.body,
            kernel: None,
            pass: self.pass,
            launch: self.launch,
            arrays: &self.arrays,
        };
        let unexpected = Lowest::default();
        let lowest: &Lowest = self.trap.as_deref().map_or(&unexpected, |trap| own(trap));
        let (parts, next) = (job.launch.parts(), AtomicUsize::new(0));
        let work = || {
            while let start = next.fetch_add(BATCH, Relaxed)
                && start < parts.len()
            {
                for part in parts.clone().skip(start).take(BATCH) {
                    // SAFETY: by the contract of `new`, and `next` hands each part out once.
                    unsafe { lowest.run(&job, part, Course::default()) };
                }
            }
        };
        panic::prepare_to_catch();
        match job.marked.description.model.vouched {
            0 => crew::together(parts.len().div_ceil(BATCH).min(crew::cores()), &work),
            // The author's claim is in doubt, so no two iterations may run at once.
            _ => watch(work),
        }
        unexpected.panic().map_or(Ok(()), |panic| {
            let cause = format!("{} panicked where its kernel cannot: {panic}", self.marked);
            Err(Failure::Broken(cause))
        })
    }
}

impl Trap for Lowest {
    fn is_sprung(&self) -> Result<bool, Failure> {
        Ok(self.has_panic())
    }

    fn take(&self, _: &Kernel) -> Result<Option<Panic>, Failure> {
        Ok(self.panic())
    }
}
