//! A job's parts on many threads, of which the lowest that panics counts.

use super::Copies;
use crate::backend::Job;
use crate::crew;
use crate::panic::{self, Panic};
use crate::sync::Lock;
use hetacc_kernels::cpu::Course;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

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
    pub(crate) unsafe fn run(&self, job: &Job<'_>, part: u32, mut course: Course) {
        // SAFETY: the course ends with this call.
        unsafe { course.peers.follow(part, &self.rank) };
        if !part > self.rank.load(Relaxed)
            // SAFETY: the contract is the same.
            && let Some(panic) = unsafe { run_part(job, part, course) }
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

/// Runs a part, and returns the panic of its lowest iteration that has one.
///
/// # Safety
///
/// As for [`Body::run_part`](crate::backend::Body::run_part).
#[inline]
unsafe fn run_part(job: &Job<'_>, part: u32, mut course: Course) -> Option<Panic> {
    let mut lowest = None;
    // SAFETY: by the contract, and a course that has turned back repeats nothing with an effect.
    while let Err(panic) = panic::catch(|| unsafe { job.body.run_part(job, part, &mut course) }) {
        lowest = Some(panic);
        if !course.turn_back() {
            break;
        }
    }
    lowest
}

/// Runs a job of one part on this thread, to which all `atomic` arrays are then private.
///
/// # Safety
///
/// As for [`Stream::launch`](crate::backend::Stream::launch), with the host's own arrays.
#[inline]
pub(crate) unsafe fn run_alone(job: &Job<'_>, course: Course) -> Option<Panic> {
    panic::prepare_to_catch();
    // SAFETY: by the contract.
    unsafe { run_part(job, job.launch.first_part, course.with_private(u32::MAX)) }
}

/// Whose threads run a job.
#[derive(Clone, Copy)]
pub(crate) enum Pool {
    /// The calling thread, and `rayon`'s current pool.
    Program,
    /// The calling thread alone until then, and with that pool for the rest.
    CallerUntil(Instant),
    /// So many of hetacc's own, for a call that holds locks.
    Crew(usize),
}

impl Pool {
    /// Visits each part once.
    pub(crate) fn each(self, mut parts: Range<u32>, visit: impl Fn(u32) + Sync + Send) {
        let threads = match self {
            Pool::Program => rayon_core::current_num_threads(),
            Pool::CallerUntil(deadline) => {
                for batch in (0..u32::BITS).map(|power| 1 << power) {
                    parts.by_ref().take(batch).for_each(&visit);
                    if parts.is_empty() {
                        return;
                    } else if Instant::now() > deadline {
                        break;
                    }
                }
                return Pool::Program.each(parts, visit);
            }
            Pool::Crew(threads) => threads,
        };
        // Threads slow each other down in neighbouring parts, so batches start long and then shrink.
        let (count, taken) = (parts.len(), AtomicUsize::new(0));
        let end_of = |start: usize| start + (count - start).div_ceil(2 * threads);
        let step = || {
            let take = |start| (start < count).then(|| end_of(start));
            let Ok(start) = taken.try_update(Relaxed, Relaxed, take) else {
                return false;
            };
            parts
                .clone()
                .take(end_of(start))
                .skip(start)
                .for_each(&visit);
            true
        };
        let threads = threads.min(count).max(1);
        match self {
            Pool::Crew(_) => crew::COMPUTING.together(threads, &|| while step() {}),
            _ => crew::with_rayon(threads, &step),
        }
    }
}

/// Runs the job on a pool's threads, or on this one if it has one part.
///
/// # Safety
///
/// As for [`Stream::launch`](crate::backend::Stream::launch), with the host's own arrays, for which
/// the copies were chosen.
#[inline]
pub(crate) unsafe fn run(
    pool: Pool,
    job: &Job<'_>,
    course: Course,
    copies: &Copies<'_>,
) -> Option<Panic> {
    let parts = job.launch.parts();
    if parts.len() == 1 {
        // SAFETY: the contract is the same.
        return unsafe { run_alone(job, course) };
    }
    panic::prepare_to_catch();
    let lowest = Lowest::default();
    pool.each(parts, |part| {
        let run = |arrays: &[_], private| {
            // SAFETY: by the contract, each part is run once, and its copies are its own.
            unsafe { lowest.run(&Job { arrays, ..*job }, part, course.with_private(private)) }
        };
        // SAFETY: by the contract.
        unsafe { copies.lend(job.arrays, run) }
    });
    lowest.panic()
}
