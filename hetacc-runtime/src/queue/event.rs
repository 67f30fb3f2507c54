//! A moment in a queue.

use crate::backend::RawEvent;
use crate::context::{Fence, stream};
use crate::pending_panics::PendingPanics;
use crate::support::sync::Lock;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{fmt, thread};

/// The moment when a [`Queue`](crate::Queue) has done the work before [`event`](crate::Queue::event).
///
/// Waiting for it in any way, `.await` too, raises a panic in that work.
#[derive(Clone)]
#[must_use = "an event waits for nothing by itself"]
pub struct Event(Arc<Shared>);

// What it holds is whole between its steps.
impl UnwindSafe for Event {}
impl RefUnwindSafe for Event {}

struct Shared {
    /// One for each device.
    events: Vec<(Fence, Arc<dyn RawEvent>)>,
    /// Whether no work came before it. A device still takes a moment to note the time.
    was_idle: bool,
    pending_panics: PendingPanics,
    /// When it happened, for a queue that has used only the CPU.
    made: Instant,
    /// `None` while no thread watches for it.
    wakers: Lock<Option<Vec<Waker>>>,
}

impl Event {
    pub(super) fn new(
        events: Vec<(Fence, Arc<dyn RawEvent>)>,
        was_idle: bool,
        pending_panics: PendingPanics,
    ) -> Event {
        Event(Arc::new(Shared {
            events,
            was_idle,
            pending_panics,
            made: Instant::now(),
            wakers: Lock::default(),
        }))
    }

    pub(super) fn fences(&self) -> impl Iterator<Item = Fence> {
        self.0.events.iter().map(|(fence, _)| *fence)
    }

    pub(super) fn pending_panics(&self) -> &PendingPanics {
        &self.0.pending_panics
    }

    /// Whether it has happened. This does not wait.
    #[must_use]
    pub fn is_done(&self) -> bool {
        self.0.was_idle || self.0.events.iter().all(|(_, event)| event.poll())
    }

    /// Waits until it has happened.
    ///
    /// # Panics
    ///
    /// With the first panic in the work before it that has not been raised yet.
    pub fn wait(&self) {
        for (fence, event) in &self.0.events {
            let device = fence.stream.device;
            device.expect(event.wait().and_then(|()| stream::check_sources(device)));
        }
        self.0.pending_panics.raise();
    }

    /// Waits for both events, and gives the time between them by the device's clock. It is zero if
    /// `earlier` is the later one.
    pub fn duration_since(&self, earlier: &Event) -> Duration {
        earlier.wait();
        self.wait();
        let on_devices = self.0.events.iter().filter_map(|(fence, end)| {
            let device = fence.stream.device;
            let mut starts = earlier.0.events.iter();
            let (_, start) = starts.find(|(other, _)| other.stream.device.is(device))?;
            Some(device.expect(end.since(&**start)))
        });
        let on_host = || self.0.made.saturating_duration_since(earlier.0.made);
        on_devices.max().unwrap_or_else(on_host)
    }
}

impl Future for Event {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let mut wakers = self.0.wakers.lock();
        if self.0.was_idle || self.0.events.iter().all(|(_, event)| event.is_done()) {
            drop(wakers);
            self.wait();
            return Poll::Ready(());
        }
        let wakers = wakers.get_or_insert_with(|| {
            let event = Arc::clone(&self.0);
            thread::spawn(move || {
                // The task learns of a failure when it polls again.
                (event.events.iter()).for_each(|(_, event)| _ = event.wait());
                let wakers = event.wakers.lock().take();
                wakers.into_iter().flatten().for_each(Waker::wake);
            });
            Vec::new()
        });
        if !wakers.iter().any(|known| known.will_wake(context.waker())) {
            wakers.push(context.waker().clone());
        }
        Poll::Pending
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Event").finish_non_exhaustive()
    }
}
