//! A stream that works only when someone waits for it.

use super::Emulated;
use super::launch::Queued;
use crate::backend::scalar::Instruction;
use crate::backend::{
    Backend, Direction, Failure, Job, PanicRecord, RawEvent, RawStream, downcast, try_downcast,
};
use crate::support::sync::Lock;
use smallvec::SmallVec;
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
    Compute(Instruction),
    EmulatedEvent(Arc<OnceLock<Instant>>),
    WaitFor(EmulatedEvent),
}

// SAFETY: whoever queued the work keeps its memory valid and undisturbed until it is done, whichever thread does it.
unsafe impl Send for Work {}

pub(super) struct Lazy {
    device: &'static Emulated,
    /// Each piece with the time at which it was queued.
    work: Lock<VecDeque<(Work, Instant)>>,
    queued: AtomicU64,
    done: AtomicU64,
    /// Held by the thread that works. On a device with a given speed, it has the time at which the
    /// work so far would have ended, had it not been put off.
    turn: Lock<Instant>,
}

impl Lazy {
    pub(super) fn new(device: &'static Emulated) -> Lazy {
        Lazy {
            device,
            work: Lock::default(),
            queued: AtomicU64::new(0),
            done: AtomicU64::new(0),
            turn: Lock::new(Instant::now()),
        }
    }

    /// Returns how many pieces of work come up to this one.
    fn push(&self, piece: Work) -> u64 {
        let mut work = self.work.lock();
        work.push_back((piece, Instant::now()));
        let count = self.queued.fetch_add(1, Release) + 1;
        drop(work);
        self.advance_to(count.saturating_sub(BACKLOG));
        count
    }

    fn request(&self, piece: Work) -> Result<u64, Failure> {
        self.device.grant().map(|()| self.push(piece))
    }

    fn wait_until(&self, count: u64) -> Result<(), Failure> {
        self.advance_to(count);
        self.device.health()
    }

    fn advance_to(&self, count: u64) {
        // Thousands of streams may each wait for the next.
        let mut goals = SmallVec::<[_; 4]>::from_elem((self, count), 1);
        while let Some(&(stream, count)) = goals.last() {
            match stream.advance_alone_to(count) {
                Some(awaited) => goals.push(awaited),
                None => _ = goals.pop(),
            }
        }
    }

    /// Stops early where it must wait for another stream, and says how far that one must get.
    fn advance_alone_to(&self, count: u64) -> Option<(&'static Lazy, u64)> {
        while self.done.load(Acquire) < count {
            let mut turn = self.turn.lock();
            if self.done.load(Acquire) >= count {
                break;
            }
            let mut work = self.work.lock();
            // The other stream may in turn wait for earlier work of this one.
            if let Some((Work::WaitFor(stamp), _)) = work.front()
                && !stamp.is_done()
            {
                return Some((stamp.stream, stamp.count));
            }
            let (piece, queued_at) = work.pop_front().expect("less is done than was queued");
            if work.is_empty() {
                work.shrink_to_fit();
            }
            drop(work);
            *turn = self.carry_out(piece, queued_at.max(*turn));
            self.done.fetch_add(1, Release);
        }
        None
    }

    /// Returns the time at which it ends.
    fn carry_out(&self, piece: Work, ready: Instant) -> Instant {
        let device = self.device;
        match piece {
            Work::Copy { to, from, bytes } => device.operate(|| {
                // SAFETY: both sides are on the host, and are valid and undisturbed until this work is done.
                unsafe { to.copy_from_nonoverlapping(from, bytes) };
                Ok(())
            }),
            // SAFETY: the memory is on the host, and is valid and unused until this work is done.
            Work::Clear(memory, bytes) => unsafe { memory.write_bytes(0, bytes) },
            // SAFETY: this device allocated it with this size, and its uses came earlier in the stream, so they are done.
            Work::Free(memory, bytes) => unsafe { device.free(memory, bytes) },
            // SAFETY: its floats are on the host, and are valid and unused until this work is done.
            Work::Compute(instruction) => unsafe { instruction.execute() },
            Work::Launch(launch) => {
                let end = device.book(ready, launch.iterations());
                device.operate(|| {
                    device
                        .allow_launch(launch.iterations())
                        .and_then(|()| launch.run())
                });
                if let Some(end) = end {
                    std::thread::sleep(end.saturating_duration_since(Instant::now()));
                    return end;
                }
            }
            Work::EmulatedEvent(time) => {
                time.get_or_init(|| {
                    device
                        .specification
                        .speed
                        .map_or_else(Instant::now, |_| ready)
                });
            }
            Work::WaitFor(stamp) => return ready.max(stamp.time()),
        }
        ready
    }
}

impl RawStream for &'static Lazy {
    fn allocate(&self, bytes: usize) -> Result<*mut u8, Failure> {
        self.device.allocate(bytes)
    }

    unsafe fn free(&self, memory: *mut u8, bytes: usize) {
        self.device.unfreed_bytes.fetch_add(bytes, Relaxed);
        self.push(Work::Free(memory, bytes));
    }

    unsafe fn copy(
        &self,
        _: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        self.request(Work::Copy { to, from, bytes }).map(drop)
    }

    unsafe fn pull(
        &self,
        to: *mut u8,
        source: &dyn Backend,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        let no_link = || Failure::broken(String::from("it was to copy over a link that it lacks"));
        self.device.link_from(source).ok_or_else(no_link)?;
        // SAFETY: both devices' memory is on the host, and is valid and undisturbed until the copy is done.
        unsafe { self.copy(Direction::Within, to, from, bytes) }
    }

    unsafe fn clear(&self, memory: *mut u8, bytes: usize) -> Result<(), Failure> {
        self.request(Work::Clear(memory, bytes)).map(drop)
    }

    unsafe fn launch(
        &self,
        job: Job<'_>,
        panic_record: Option<&Arc<dyn PanicRecord>>,
    ) -> Result<(), Failure> {
        // SAFETY: the footprint allows the job, and its memory is valid until the stream has run it.
        self.request(Work::Launch(Box::new(unsafe {
            Queued::new(job, panic_record)
        })))
        .map(drop)
    }

    unsafe fn compute(&self, instruction: Instruction) -> Result<(), Failure> {
        self.request(Work::Compute(instruction)).map(drop)
    }

    fn event(&self, _: bool) -> Result<Arc<dyn RawEvent>, Failure> {
        let time = Arc::default();
        Ok(Arc::new(EmulatedEvent {
            stream: self,
            count: self.request(Work::EmulatedEvent(Arc::clone(&time)))?,
            time,
        }))
    }

    fn wait_for(&self, event: &dyn RawEvent) -> Result<(), Failure> {
        let Some(stamp) = try_downcast::<EmulatedEvent>(event) else {
            return event.wait();
        };
        self.request(Work::WaitFor(stamp.clone())).map(drop)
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

#[derive(Clone)]
struct EmulatedEvent {
    stream: &'static Lazy,
    count: u64,
    time: Arc<OnceLock<Instant>>,
}

impl EmulatedEvent {
    fn time(&self) -> Instant {
        *self.time.get().expect("the event is done")
    }
}

impl RawEvent for EmulatedEvent {
    fn is_done(&self) -> bool {
        self.stream.done.load(Acquire) >= self.count
    }

    fn poll(&self) -> bool {
        let was_done = self.is_done();
        let next = self.stream.done.load(Acquire) + 1;
        self.stream.advance_to(next.min(self.count));
        was_done
    }

    fn wait(&self) -> Result<(), Failure> {
        self.stream.wait_until(self.count)
    }

    fn since(&self, earlier: &dyn RawEvent) -> Result<Duration, Failure> {
        Ok((self.time()).saturating_duration_since(downcast::<EmulatedEvent>(earlier).time()))
    }
}
