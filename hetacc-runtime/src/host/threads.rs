//! A job's parts on many threads, of which the lowest that panics counts.

use crate::backend::Job;
use crate::panic::{self, Panic};
use crate::sync::Lock;
use rayon::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The panic of the lowest part so far.
#[derive(Default)]
pub(crate) struct Lowest {
    /// The complement of that part's number, or 0.
    rank: AtomicU32,
    panic: Lock<Option<Panic>>,
}

impl Lowest {
    /// Runs a part, unless an earlier one has panicked.
    ///
    /// # Safety
    ///
    /// As for [`Body::run_part`](crate::backend::Body::run_part).
    pub(crate) unsafe fn run(&self, job: &Job<'_>, part: u32) {
        // SAFETY: the contract is the same.
        let run = || unsafe { job.body.run_part(job, part) };
        if !part > self.rank.load(Relaxed)
            && let Err(panic) = panic::catch(run)
        {
            let mut lowest = self.panic.lock();
            if self.rank.fetch_max(!part, Relaxed) < !part {
                *lowest = Some(panic);
            }
        }
    }

    pub(crate) fn has_panic(&self) -> bool {
        self.rank.load(Relaxed) != 0
    }

    pub(crate) fn panic(&self) -> Option<Panic> {
        self.has_panic().then(|| self.panic.lock().take())?
    }
}

/// Runs the job on `rayon`'s threads.
///
/// # Safety
///
/// As for [`Stream::launch`](crate::backend::Stream::launch), with the job's memory on the host.
pub(crate) unsafe fn run(job: &Job<'_>) -> Option<Panic> {
    panic::prepare_to_catch();
    let (lowest, parts) = (Lowest::default(), job.launch.parts());
    // SAFETY: by the contract, and each part is run once.
    let run = |part| unsafe { lowest.run(job, part) };
    match parts.len() {
        1 => run(parts.start),
        _ => parts.into_par_iter().for_each(run),
    }
    lowest.panic()
}
