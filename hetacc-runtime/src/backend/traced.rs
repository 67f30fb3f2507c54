//! A stream whose copies and kernels are timed by its device. Without a timeline there is none.

use crate::backend::scalar::Instruction;
use crate::backend::{Backend, Direction, Failure, Job, PanicRecord, RawEvent, RawStream};
use crate::support::exit::{self, Exit, Step};
use crate::support::sync::Lock;
use crate::trace::timeline::{Entry, Timeline, Track};
use crate::trace::{Cause, Subject};
use json_writer::JSONObjectWriter;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// The device's clock drifts from the host's, and gives long spans coarsely.
const ANCHOR_LIFE: Duration = Duration::from_millis(500);

static ALL: Lock<Vec<&'static Traced>> = Lock::new(Vec::new());

/// A moment by both clocks.
type Anchor = (Arc<dyn RawEvent>, Instant);

/// One device's part of the timeline.
#[derive(Default)]
pub(crate) struct Tracks {
    group: OnceLock<u32>,
    /// With a stream that has no other work.
    clock: Lock<Option<(Box<dyn RawStream>, Anchor)>>,
}

impl Tracks {
    /// A new stream of the device's.
    pub(crate) fn stream(
        &'static self,
        name: &str,
        backend: &'static dyn Backend,
    ) -> Result<Box<dyn RawStream>, Failure> {
        let inner = backend.stream()?;
        let Some(timeline) = Timeline::get() else {
            return Ok(inner);
        };
        let facts = |facts: &mut JSONObjectWriter<'_>| {
            facts.value("name", name);
            facts.value("model", backend.model());
            facts.value("bytes_per_second", backend.bandwidth());
        };
        let group = *self.group.get_or_init(|| timeline.add_group(facts));
        let traced = Box::leak(Box::new(Traced {
            inner,
            backend,
            tracks: self,
            timeline,
            track: timeline.add_row(group, "stream"),
            pending: Lock::default(),
        }));
        ALL.lock().push(traced);
        exit::register(Step::ReadTimes, read_all);
        Ok(Box::new(&*traced))
    }

    fn anchor(&self, backend: &'static dyn Backend) -> Result<Anchor, Failure> {
        let mut clock = self.clock.lock();
        if let Some((_, anchor)) = clock
            .as_ref()
            .filter(|(_, anchor)| anchor.1.elapsed() < ANCHOR_LIFE)
        {
            return Ok(anchor.clone());
        }
        let stream = clock
            .take()
            .map_or_else(|| backend.stream(), |(stream, _)| Ok(stream))?;
        let event = stream.event(true)?;
        event.wait()?;
        Ok(clock.insert((stream, (event, Instant::now()))).1.clone())
    }
}

struct Traced {
    inner: Box<dyn RawStream>,
    backend: &'static dyn Backend,
    tracks: &'static Tracks,
    timeline: &'static Timeline,
    track: Track,
    pending: Lock<VecDeque<Pending>>,
}

struct Pending {
    subject: Subject<'static>,
    anchor: Anchor,
    start: Arc<dyn RawEvent>,
    end: Arc<dyn RawEvent>,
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
        let anchor = self.tracks.anchor(self.backend)?;
        let start = self.inner.event(true)?;
        queue()?;
        let end = self.inner.event(true)?;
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
    fn read(&self, has_ended: impl Fn(&dyn RawEvent) -> bool) {
        let mut pending = self.pending.lock();
        while let Some(ended) = pending.pop_front_if(|oldest| has_ended(&*oldest.end)) {
            let after = ended.start.since(&*ended.anchor.0);
            let length = ended.end.since(&*ended.start);
            if let (Ok(after), Ok(length)) = (after, length) {
                let track = self.track;
                let subject = ended.subject;
                let start = ended.anchor.1 + after;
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

impl RawStream for &'static Traced {
    fn allocate(&self, bytes: usize) -> Result<*mut u8, Failure> {
        self.inner.allocate(bytes)
    }

    unsafe fn free(&self, memory: *mut u8, bytes: usize) {
        // SAFETY: the inner stream allocated it, and has all its uses before this.
        unsafe { self.inner.free(memory, bytes) }
    }

    unsafe fn copy(
        &self,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        let category = match direction {
            Direction::Up => "upload",
            Direction::Down => "download",
            Direction::Within => "copy",
        };
        // SAFETY: both sides are valid and undisturbed until the inner stream has made the copy.
        self.time_copy(category, bytes, || unsafe {
            self.inner.copy(direction, to, from, bytes)
        })
    }

    unsafe fn pull(
        &self,
        to: *mut u8,
        source: &dyn Backend,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        // SAFETY: the device has the link, and both sides are valid until the inner stream has made the copy.
        self.time_copy("exchange", bytes, || unsafe {
            self.inner.pull(to, source, from, bytes)
        })
    }

    unsafe fn compute(&self, instruction: Instruction) -> Result<(), Failure> {
        // SAFETY: the contracts are the same.
        unsafe { self.inner.compute(instruction) }
    }

    unsafe fn clear(&self, memory: *mut u8, bytes: usize) -> Result<(), Failure> {
        // SAFETY: the memory is valid and unused until the inner stream has cleared it.
        unsafe { self.inner.clear(memory, bytes) }
    }

    unsafe fn launch(
        &self,
        job: Job<'_>,
        panic_record: Option<&Arc<dyn PanicRecord>>,
    ) -> Result<(), Failure> {
        // SAFETY: the footprint allows the job, and its memory is valid until the inner stream has run it.
        self.time(Subject::of_loop("kernel", job.marked), || unsafe {
            self.inner.launch(job, panic_record)
        })
    }

    fn event(&self, is_timed: bool) -> Result<Arc<dyn RawEvent>, Failure> {
        self.inner.event(is_timed)
    }

    fn wait_for(&self, event: &dyn RawEvent) -> Result<(), Failure> {
        self.inner.wait_for(event)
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
