//! A stream whose copies and kernels are timed by its device. Without a timeline there is none.

use crate::backend::{Failure, Hardware, Job, Route, Signal, Stream, Trap};
use crate::support::exit::{self, Exit, Step};
use crate::support::sync::Lock;
use crate::trace::timeline::{Entry, Timeline, Track};
use crate::trace::{Cause, Subject};
use serde_json::json;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// The device's clock drifts from the host's, and gives long spans coarsely.
const ANCHOR_LIFE: Duration = Duration::from_millis(500);

static ALL: Lock<Vec<&'static Traced>> = Lock::new(Vec::new());

/// A moment by both clocks.
type Anchor = (Arc<dyn Signal>, Instant);

/// One device's part of the timeline.
#[derive(Default)]
pub(crate) struct Tracks {
    group: OnceLock<u32>,
    /// With a stream that has no other work.
    clock: Lock<Option<(Box<dyn Stream>, Anchor)>>,
}

impl Tracks {
    /// A new stream of the device's.
    pub(crate) fn stream(
        &'static self,
        name: &str,
        hardware: &'static dyn Hardware,
    ) -> Result<Box<dyn Stream>, Failure> {
        let inner = hardware.stream()?;
        let Some(timeline) = Timeline::get() else {
            return Ok(inner);
        };
        let facts = json!({"name": name, "model": hardware.model(), "bytes_per_second": hardware.bandwidth()});
        let group = *self.group.get_or_init(|| timeline.add_group(facts));
        let traced = Box::leak(Box::new(Traced {
            inner,
            hardware,
            tracks: self,
            timeline,
            track: timeline.add_row(group, "stream"),
            pending: Lock::default(),
        }));
        ALL.lock().push(traced);
        exit::register(Step::ReadTimes, read_all);
        Ok(Box::new(&*traced))
    }

    fn anchor(&self, hardware: &'static dyn Hardware) -> Result<Anchor, Failure> {
        let mut clock = self.clock.lock();
        if let Some((_, anchor)) = clock
            .as_ref()
            .filter(|(_, anchor)| anchor.1.elapsed() < ANCHOR_LIFE)
        {
            return Ok(anchor.clone());
        }
        let stream = clock
            .take()
            .map_or_else(|| hardware.stream(), |(stream, _)| Ok(stream))?;
        let signal = stream.signal(true)?;
        signal.wait()?;
        Ok(clock.insert((stream, (signal, Instant::now()))).1.clone())
    }
}

struct Traced {
    inner: Box<dyn Stream>,
    hardware: &'static dyn Hardware,
    tracks: &'static Tracks,
    timeline: &'static Timeline,
    track: Track,
    pending: Lock<VecDeque<Pending>>,
}

struct Pending {
    subject: Subject<'static>,
    anchor: Anchor,
    start: Arc<dyn Signal>,
    end: Arc<dyn Signal>,
}

fn read_all(_: &mut Exit) {
    // A forked child has no timeline.
    let all = Timeline::if_started().map_or(Vec::new(), |_| ALL.lock().clone());
    all.iter()
        .for_each(|traced| traced.read(|end| end.wait().is_ok()));
}

impl Traced {
    fn time(
        &self,
        subject: Subject<'static>,
        queue: impl FnOnce() -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let anchor = self.tracks.anchor(self.hardware)?;
        let start = self.inner.signal(true)?;
        queue()?;
        let end = self.inner.signal(true)?;
        // The device is busy now, so this is when reading costs the least.
        self.read(|end| end.is_done());
        self.timeline.catch_up();
        self.pending.lock().push_back(Pending {
            subject,
            anchor,
            start,
            end,
        });
        Ok(())
    }

    fn time_copy(
        &self,
        category: &'static str,
        bytes: usize,
        queue: impl FnOnce() -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let Cause(cause) = Cause::current();
        let subject = Subject {
            category,
            name: cause.map_or("data", |(name, _)| name),
            site: cause.map(|(_, site)| site),
            figure: Some(("bytes", bytes as u64)),
        };
        self.time(subject, queue)
    }

    /// Moves the work that has ended to the timeline. A broken device gives no times.
    fn read(&self, has_ended: impl Fn(&dyn Signal) -> bool) {
        let mut pending = self.pending.lock();
        while let Some(own) = pending.pop_front_if(|own| has_ended(&*own.end)) {
            let after = own.start.since(&*own.anchor.0);
            let length = own.end.since(&*own.start);
            if let (Ok(after), Ok(length)) = (after, length) {
                let track = self.track;
                let subject = own.subject;
                let start = own.anchor.1 + after;
                self.timeline.add(Entry {
                    track,
                    subject,
                    start,
                    length,
                });
            }
        }
    }
}

impl Stream for &'static Traced {
    fn allocate(&self, bytes: usize) -> Result<*mut u8, Failure> {
        self.inner.allocate(bytes)
    }

    unsafe fn free(&self, memory: *mut u8, bytes: usize) {
        // SAFETY: the contract is the same.
        unsafe { self.inner.free(memory, bytes) }
    }

    unsafe fn copy(
        &self,
        route: Route,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        let category = match route {
            Route::Up => "upload",
            Route::Down => "download",
            Route::Within => "copy",
        };
        // SAFETY: the contract is the same.
        self.time_copy(category, bytes, || unsafe {
            self.inner.copy(route, to, from, bytes)
        })
    }

    unsafe fn pull(
        &self,
        to: *mut u8,
        source: &dyn Hardware,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        // SAFETY: the contract is the same.
        self.time_copy("exchange", bytes, || unsafe {
            self.inner.pull(to, source, from, bytes)
        })
    }

    unsafe fn clear(&self, memory: *mut u8, bytes: usize) -> Result<(), Failure> {
        // SAFETY: the contract is the same.
        unsafe { self.inner.clear(memory, bytes) }
    }

    unsafe fn launch(&self, job: Job<'_>, trap: Option<&Arc<dyn Trap>>) -> Result<(), Failure> {
        // SAFETY: the contract is the same.
        self.time(Subject::of_loop("kernel", job.marked), || unsafe {
            self.inner.launch(job, trap)
        })
    }

    fn signal(&self, is_timed: bool) -> Result<Arc<dyn Signal>, Failure> {
        self.inner.signal(is_timed)
    }

    fn wait_for(&self, signal: &dyn Signal) -> Result<(), Failure> {
        self.inner.wait_for(signal)
    }

    fn wait(&self) -> Result<(), Failure> {
        self.inner.wait()
    }

    fn is_idle(&self) -> bool {
        self.inner.is_idle()
    }

    fn handle(&self) -> Option<*mut c_void> {
        self.inner.handle()
    }
}
