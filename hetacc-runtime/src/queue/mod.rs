//! Work that goes on while the host does.

mod callbacks;
mod event;

pub use event::Event;

use crate::accelerator::{Accelerator, Lane, Lent};
use crate::backend::Failure;
use crate::device::Device;
use crate::pending_panics::{self, Doubts};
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
    lanes: Lock<Vec<Lent>>,
    callbacks: Arc<Callbacks>,
    /// Those of the events that it waits for.
    inherited: Lock<Doubts>,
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
            lanes: Lock::default(),
            callbacks: Arc::default(),
            inherited: Lock::default(),
        }))
    }

    /// The queue of the innermost [`run`](Queue::run), or else this thread's own.
    pub fn current() -> Queue {
        // A thread's own is gone in the destructors of older thread-locals.
        let own = || OWN.try_with(Queue::clone).unwrap_or_default();
        Scoped::visit(&CHOSEN, |chosen| chosen.clone()).unwrap_or_else(own)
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
        let lanes = self.lanes();
        let was_idle = lanes.iter().all(|lane| lane.stream.is_idle());
        let signals = lanes
            .iter()
            .map(|lane| lane.device.expect(lane.signal(true)));
        Event::new(signals.collect(), was_idle, self.doubts())
    }

    /// Holds the work that is queued from now on back until the event. The host goes on.
    pub fn wait_for(&self, event: &Event) {
        self.0.inherited.lock().extend(event.doubts());
        for mark in event.marks() {
            self.join_current_device();
            mark.lane.device.expect(self.lane(mark.lane.device));
            for lane in self.lanes() {
                lane.device.expect(lane.follow(mark));
            }
        }
    }

    /// Calls `callback` on another thread once all that has been queued so far is done.
    ///
    /// A queue's callbacks are called in order, and later loops do not wait for them. A panic in
    /// one is raised by the next wait. The end of the process does not wait for them.
    pub fn then(&self, callback: impl FnOnce() + Send + 'static) {
        let marks = self.lanes().into_iter();
        let marks = marks.map(|lane| lane.device.expect(lane.checkpoint()));
        (self.0.callbacks).push(self.0.number, marks.collect(), Box::new(callback));
    }

    /// Waits for all that has been queued, and for the callbacks.
    ///
    /// # Panics
    ///
    /// With the first panic in that work that has not been raised yet.
    pub fn wait(&self) {
        for lane in self.lanes() {
            lane.device.expect(lane.wait());
        }
        self.raise();
    }

    /// Waits for the callbacks and the loops that may panic, and raises the first panic.
    pub(crate) fn raise(&self) {
        self.0.callbacks.wait();
        self.doubts().raise();
    }

    /// The same after a failure that is already being reported, which its panics would only follow.
    pub(crate) fn drop_panics(&self) {
        self.0.callbacks.wait();
        pending_panics::drop_all_of(self.0.number);
    }

    pub(crate) fn lane(&self, device: &'static Accelerator) -> Result<&'static Lane, Failure> {
        let mut lanes = self.0.lanes.lock();
        if let Some(lane) = lanes.iter().find(|lane| lane.device.is(device)) {
            return Ok(**lane);
        }
        let lent = device.lend_lane()?;
        let lane = *lent;
        lanes.push(lent);
        Ok(lane)
    }

    /// The panics that its work so far may have.
    pub(crate) fn doubts(&self) -> Doubts {
        Doubts::of_queue(self.0.number, &self.0.inherited)
    }

    pub(crate) fn number(&self) -> u64 {
        self.0.number
    }

    fn lanes(&self) -> Vec<&'static Lane> {
        self.0.lanes.lock().iter().map(|lane| **lane).collect()
    }

    /// So that an event before any work is timed by the device too.
    fn join_current_device(&self) {
        for device in Device::current().started() {
            device.expect(self.lane(device));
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
