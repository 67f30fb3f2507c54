//! A stream that works only when someone waits for it.

use super::Emulated;
use super::launch::Queued;
use crate::backend::{Failure, Job, Route, Signal, Stream, Trap, own};
use crate::sync::Lock;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Relaxed, Ordering::Release};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// A GPU, too, makes the host wait once this much is queued.
const BACKLOG: u64 = 256;

enum Work {
    Copy {
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    },
    Clear(*mut u8, usize),
    Free(*mut u8, usize),
    Launch(Box<Queued>),
    Stamp(Arc<OnceLock<Instant>>),
    WaitFor(&'static Lazy, u64),
}

// SAFETY: the contracts of `Stream` last until the work is done, whichever thread does it.
unsafe impl Send for Work {}

pub(super) struct Lazy {
    device: &'static Emulated,
    work: Lock<VecDeque<Work>>,
    queued: AtomicU64,
    done: AtomicU64,
    /// Held by the thread that works.
    turn: Lock<()>,
    failure: OnceLock<Failure>,
}

impl Lazy {
    pub(super) fn new(device: &'static Emulated) -> Lazy {
        Lazy {
            device,
            work: Lock::default(),
            queued: AtomicU64::new(0),
            done: AtomicU64::new(0),
            turn: Lock::default(),
            failure: OnceLock::new(),
        }
    }

    /// Returns how many pieces of work come up to this one.
    fn push(&self, piece: Work) -> u64 {
        let mut work = self.work.lock();
        work.push_back(piece);
        let count = self.queued.fetch_add(1, Release) + 1;
        drop(work);
        self.advance_to(count.saturating_sub(BACKLOG));
        count
    }

    fn wait_until(&self, count: u64) -> Result<(), Failure> {
        self.advance_to(count);
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn advance_to(&self, count: u64) {
        while self.done.load(Acquire) < count {
            let turn = self.turn.lock();
            if self.done.load(Acquire) >= count {
                return;
            }
            let mut work = self.work.lock();
            // The other stream may in turn wait for earlier work of this one.
            if let Some(&Work::WaitFor(other, count)) = work.front()
                && other.done.load(Acquire) < count
            {
                drop((work, turn));
                other.advance_to(count);
                continue;
            }
            let piece = work.pop_front().expect("less is done than was queued");
            if work.is_empty() {
                work.shrink_to_fit();
            }
            drop(work);
            if let Err(failure) = self.carry_out(piece) {
                self.failure.get_or_init(|| failure);
            }
            self.done.fetch_add(1, Release);
        }
    }

    fn carry_out(&self, piece: Work) -> Result<(), Failure> {
        match piece {
            // SAFETY: by the contract of `copy`, and this device's memory is on the host.
            Work::Copy { to, from, bytes } => unsafe { to.copy_from_nonoverlapping(from, bytes) },
            // SAFETY: by the contract of `clear`.
            Work::Clear(memory, bytes) => unsafe { memory.write_bytes(0, bytes) },
            // SAFETY: by the contract of `free`, and all earlier work is done.
            Work::Free(memory, bytes) => unsafe { self.device.free(memory, bytes) },
            Work::Launch(launch) => launch.run()?,
            Work::Stamp(time) => _ = time.set(Instant::now()),
            Work::WaitFor(other, count) => other.wait_until(count)?,
        }
        Ok(())
    }
}

impl Stream for &'static Lazy {
    fn allocate(&self, bytes: usize) -> Result<*mut u8, Failure> {
        self.device.allocate(bytes)
    }

    unsafe fn free(&self, memory: *mut u8, bytes: usize) {
        self.device.unfreed_bytes.fetch_add(bytes, Relaxed);
        self.push(Work::Free(memory, bytes));
    }

    unsafe fn copy(
        &self,
        _: Route,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        self.push(Work::Copy { to, from, bytes });
        Ok(())
    }

    unsafe fn clear(&self, memory: *mut u8, bytes: usize) -> Result<(), Failure> {
        self.push(Work::Clear(memory, bytes));
        Ok(())
    }

    unsafe fn launch(&self, job: Job<'_>, trap: Option<&Arc<dyn Trap>>) -> Result<(), Failure> {
        // SAFETY: the contract is the same.
        self.push(Work::Launch(Box::new(unsafe { Queued::new(job, trap) })));
        Ok(())
    }

    fn signal(&self, _: bool) -> Result<Arc<dyn Signal>, Failure> {
        let time = Arc::default();
        Ok(Arc::new(Stamp {
            stream: self,
            count: self.push(Work::Stamp(Arc::clone(&time))),
            time,
        }))
    }

    fn wait_for(&self, signal: &dyn Signal) -> Result<(), Failure> {
        let &Stamp { stream, count, .. } = own(signal);
        self.push(Work::WaitFor(stream, count));
        Ok(())
    }

    fn wait(&self) -> Result<(), Failure> {
        self.wait_until(self.queued.load(Acquire))
    }

    fn is_idle(&self) -> bool {
        self.done.load(Acquire) == self.queued.load(Acquire)
    }

    fn handle(&self) -> Option<*mut c_void> {
        None
    }
}

struct Stamp {
    stream: &'static Lazy,
    count: u64,
    time: Arc<OnceLock<Instant>>,
}

impl Signal for Stamp {
    fn is_done(&self) -> bool {
        self.stream.done.load(Acquire) >= self.count
    }

    fn poll(&self) -> bool {
        let (was_done, next) = (self.is_done(), self.stream.done.load(Acquire) + 1);
        self.stream.advance_to(next.min(self.count));
        was_done
    }

    fn wait(&self) -> Result<(), Failure> {
        self.stream.wait_until(self.count)
    }

    fn since(&self, earlier: &dyn Signal) -> Result<Duration, Failure> {
        let time = |stamp: &Stamp| *stamp.time.get().expect("both signals are done");
        Ok(time(self).saturating_duration_since(time(own(earlier))))
    }
}
