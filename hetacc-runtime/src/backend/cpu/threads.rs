//! Runs a job's parts on many threads, by guided self-scheduling.
//!
//! Invariant: of all parts that panic, the lowest is the one that is reported, as in the serial loop.

use super::Copies;
use crate::backend::{Job, Version};
use crate::panic::{self, Panic};
use crate::support::sync::Lock;
use crate::support::thread_pool;
use hetacc_kernels::cpu::Traversal;
use hetacc_kernels::frame::RawArray;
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
    /// As for [`run_code`].
    pub(crate) unsafe fn run(&self, job: &Job<'_>, part: u32, mut traversal: Traversal) {
        // SAFETY: the traversal ends with this call.
        unsafe { traversal.peers.follow(part, &self.rank) };
        if !part > self.rank.load(Relaxed)
            // SAFETY: the job's memory is on the host, and the caller gives each part to one thread.
            && let Some(panic) = unsafe { run_part(job, part, traversal) }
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
/// As for [`run_code`].
#[inline]
unsafe fn run_part(job: &Job<'_>, part: u32, mut traversal: Traversal) -> Option<Panic> {
    let mut lowest = None;
    // SAFETY: the footprint allows the job, whose memory is on the host, and this part is this thread's alone. A
    // traversal that has turned back repeats nothing with an effect.
    while let Err(panic) = panic::catch(|| unsafe { run_code(job, part, &mut traversal) }) {
        lowest = Some(panic);
        if !traversal.turn_back() {
            break;
        }
    }
    lowest
}

/// Runs a job of one part on this thread, to which all `atomic` arrays are then private.
///
/// # Safety
///
/// As for [`RawStream::launch`](crate::backend::RawStream::launch), with the host's own arrays.
#[inline]
pub(crate) unsafe fn run_alone(job: &Job<'_>, traversal: Traversal) -> Option<Panic> {
    panic::prepare_to_catch();
    // SAFETY: the job has one part, so no other thread uses its `atomic` arrays.
    unsafe { run_part(job, job.launch.first_part, traversal.with_private(u32::MAX)) }
}

/// Whose threads run a job.
#[derive(Clone, Copy)]
pub(crate) enum Pool {
    /// The calling thread, and `rayon`'s current pool.
    Program,
    /// The calling thread alone until then, and with that pool for the rest.
    CallerUntil(Instant),
    /// So many of hetacc's own, for a call that holds locks.
    Private(usize),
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
            Pool::Private(threads) => threads,
        };
        // Threads slow each other down in neighbouring parts, so batches start long and then shrink.
        let count = parts.len();
        let taken = AtomicUsize::new(0);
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
            Pool::Private(_) => thread_pool::COMPUTING.together(threads, &|| while step() {}),
            _ => thread_pool::with_rayon(threads, &step),
        }
    }
}

/// Runs the job on a pool's threads, or on this one if it has one part.
///
/// # Safety
///
/// As for [`RawStream::launch`](crate::backend::RawStream::launch), with the host's own arrays, for which
/// the copies were chosen.
#[inline]
pub(crate) unsafe fn run(
    pool: Pool,
    job: &Job<'_>,
    traversal: Traversal,
    copies: &Copies<'_>,
) -> Option<Panic> {
    let parts = job.launch.parts();
    if parts.len() == 1 {
        // SAFETY: the job has just one part, and its arrays are the host's.
        return unsafe { run_alone(job, traversal) };
    }
    panic::prepare_to_catch();
    let lowest = Lowest::default();
    pool.each(parts, |part| {
        let run = |arrays: &[_], private| {
            // SAFETY: the footprint allows the job, whose arrays are the host's. The pool visits each part once, and
            // its copies are its own.
            unsafe {
                lowest.run(
                    &Job { arrays, ..*job },
                    part,
                    traversal.with_private(private),
                )
            }
        };
        // SAFETY: the copies were chosen for these arrays, which are the host's, and their loop is running.
        unsafe { copies.lend(job.arrays, run) }
    });
    lowest.panic()
}

/// Runs one part of the job on this thread.
///
/// # Safety
///
/// As for [`RawStream::launch`](crate::backend::RawStream::launch), with the job's memory on the host, and each part run once.
/// No other thread uses the arrays that the traversal calls private.
#[inline]
unsafe fn run_code(job: &Job<'_>, part: u32, traversal: &mut Traversal) {
    let code = job.compiled.code();
    // Only the checked code tells of its accesses.
    let is_watched = job.compiled.has_claim && super::race_check::is_on();
    traversal.measures = job.version == Version::Measure;
    let is_fast = (job.version == Version::Fast || traversal.measures && traversal.is_in_bounds)
        && has_wide_instructions()
        && !is_watched;
    let run = if is_fast { code.fast } else { code.checked };
    let with_copies = (!job.compiled.scratch.is_empty()).then(|| with_scratch(job));
    let arrays = with_copies
        .as_ref()
        .map_or(job.arrays, |(arrays, _)| arrays);
    // SAFETY: the values, the arrays and the copies are this code's own, and the wide instructions run only where they are available.
    unsafe {
        run(
            &job.launch,
            job.values.as_ptr().cast(),
            arrays.as_ptr(),
            part,
            traversal,
        )
    }
}

/// The job's arrays and then a fresh copy of each scratch array, with the memory of those.
#[cold]
fn with_scratch(job: &Job<'_>) -> (Vec<RawArray>, Vec<Vec<u128>>) {
    let sizes = job.compiled.scratch_bytes(|array| job.arrays[array].len);
    let mut copies =
        Vec::from_iter(sizes.map(|bytes| Vec::<u128>::with_capacity(bytes / size_of::<u128>())));
    let mut arrays = job.arrays[..job.compiled.arrays.len()].to_vec();
    arrays.extend(copies.iter_mut().map(|copy| RawArray {
        origin: copy.as_mut_ptr().cast(),
        len: 0,
    }));
    (arrays, copies)
}

/// Whether this processor can run a loop's fast code. Rust never fuses a multiplication and an addition by itself,
/// so that changes no bit.
#[inline]
fn has_wide_instructions() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}
