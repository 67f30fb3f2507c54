//! The public [`Queue`]: work that goes on while the host does, with one stream on each device that it has
//! used.

mod callbacks;
mod event;

pub use event::Event;

use crate::backend::Failure;
use crate::context::{Context, PooledStream, Stream};
use crate::device::Device;
use crate::pending_panics::{self, PendingPanics};
use crate::support::scoped::Scoped;
use crate::support::sync::Lock;
use callbacks::Callbacks;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Loops and copies that run in order, beside those of other queues.
///
/// Each thread has one of its own. Work that shares elements is ordered across queues by itself.
/// A clone is the same queue, and its work goes on after the last one is dropped.
///
/// ```
/// use hetacc::{Array, Device, Queue};
///
/// # Device::EMULATED.run(|| {
/// let data = Array::from(vec![1.0_f32; 1000]);
/// let queue = Queue::new();
/// let start = queue.event();
/// queue.run(|| data.upload());
/// println!("the upload took {:?}", queue.event().duration_since(&start));
/// # });
/// ```
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    number: u64,
    /// One for each device that it has used.
    streams: Lock<Vec<PooledStream>>,
    callbacks: Arc<Callbacks>,
    /// Those of the events that it waits for.
    inherited: Lock<PendingPanics>,
}

thread_local! {
    static OWN: Queue = Queue::new();
    static CHOSEN: Scoped<Queue> = const { Scoped::new() };
}

impl Queue {
    /// A queue with no work.
    pub fn new() -> Queue {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Queue(Arc::new(Shared {
            number: MADE.fetch_add(1, Relaxed),
            streams: Lock::default(),
            callbacks: Arc::default(),
            inherited: Lock::default(),
        }))
    }

    /// The queue of the innermost [`run`](Queue::run), or else this thread's own.
    pub fn current() -> Queue {
        // A thread's own is gone in the destructors of older thread-locals.
        let of_thread = || OWN.try_with(Queue::clone).unwrap_or_default();
        Scoped::visit(&CHOSEN, |chosen| chosen.clone()).unwrap_or_else(of_thread)
    }

    /// Calls `work`, and sends the loops and copies that it starts on this thread to this queue.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        Scoped::during(&CHOSEN, Some(self.clone()), work)
    }

    /// Calls `work` as if it were outside every [`run`](Queue::run).
    pub(crate) fn unchosen<T>(work: impl FnOnce() -> T) -> T {
        Scoped::during(&CHOSEN, None, work)
    }

    /// The moment when all that has been queued so far is done.
    pub fn event(&self) -> Event {
        self.join_current_device();
        let streams = self.streams();
        let was_idle = streams.iter().all(|stream| stream.raw.is_idle());
        let events = streams
            .iter()
            .map(|stream| stream.device.expect(stream.event(true)));
        Event::new(events.collect(), was_idle, self.pending_panics())
    }

    /// Holds the work that is queued from now on back until the event. The host goes on.
    pub fn wait_for(&self, event: &Event) {
        self.0.inherited.lock().extend(event.pending_panics());
        for fence in event.fences() {
            self.join_current_device();
            fence.stream.device.expect(self.stream(fence.stream.device));
            for stream in self.streams() {
                stream.device.expect(stream.follow(fence));
            }
        }
    }

    /// Calls `callback` on another thread once all that has been queued so far is done.
    ///
    /// A queue's callbacks are called in order, and later loops do not wait for them. A panic in
    /// one is raised by the next wait. The end of the process does not wait for them.
    pub fn then(&self, callback: impl FnOnce() + Send + 'static) {
        let fences = self.streams().into_iter();
        let fences = fences.map(|stream| stream.device.expect(stream.checkpoint()));
        (self.0.callbacks).push(self.0.number, fences.collect(), Box::new(callback));
    }

    /// Waits for all that has been queued, and for the callbacks.
    ///
    /// # Panics
    ///
    /// With the first panic in that work that has not been raised yet.
    pub fn wait(&self) {
        for stream in self.streams() {
            stream.device.expect(stream.wait());
        }
        self.raise();
    }

    /// Waits for the callbacks and the loops that may panic, and raises the first panic.
    pub(crate) fn raise(&self) {
        self.0.callbacks.wait();
        self.pending_panics().raise();
    }

    /// The same after a failure that is already being reported, which its panics would only follow.
    pub(crate) fn drop_panics(&self) {
        self.0.callbacks.wait();
        pending_panics::drop_all_of(self.0.number);
    }

    pub(crate) fn stream(&self, device: &'static Context) -> Result<&'static Stream, Failure> {
        let mut streams = self.0.streams.lock();
        if let Some(stream) = streams.iter().find(|stream| stream.device.is(device)) {
            return Ok(**stream);
        }
        let lent = device.pooled_stream()?;
        let stream = *lent;
        streams.push(lent);
        Ok(stream)
    }

    /// The panics that its work so far may have.
    pub(crate) fn pending_panics(&self) -> PendingPanics {
        PendingPanics::of_queue(self.0.number, &self.0.inherited)
    }

    pub(crate) fn number(&self) -> u64 {
        self.0.number
    }

    fn streams(&self) -> Vec<&'static Stream> {
        self.0
            .streams
            .lock()
            .iter()
            .map(|stream| **stream)
            .collect()
    }

    /// So that an event before any work is timed by the device too.
    fn join_current_device(&self) {
        for device in Device::current().started() {
            device.expect(self.stream(device));
        }
    }
}

impl PartialEq for Queue {
    fn eq(&self, other: &Queue) -> bool {
        self.0.number == other.0.number
    }
}

impl Eq for Queue {}
// What it holds is whole between its steps.
impl UnwindSafe for Queue {}
impl RefUnwindSafe for Queue {}

impl Default for Queue {
    fn default() -> Queue {
        Queue::new()
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Queue")
            .field(&self.0.number)
            .finish()
    }
}
