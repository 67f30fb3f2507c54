//! Pending panics: an `async` loop may panic after its call has returned.
//!
//! Each such loop is listed here until it has ended well. Arrays, events and queues remember which of them
//! they depend on, as [`PendingPanics`].
//!
//! Invariant: each panic is raised once, by a wait that depends on it, or else is printed when the process
//! ends.

use crate::backend::cuda::Gpu;
use crate::backend::{Failure, PanicRecord};
use crate::context::{Context, Fence};
use crate::description::Loop;
use crate::panic::Panic;
use crate::support::exit::{self, Exit, Step};
use crate::support::sync::Lock;
use smallvec::SmallVec;
use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::{panic, thread};

/// Each that is still running has a panic record, so the host waits for the oldest past this many.
const MOST_RUNNING: usize = 128;

/// Those that have neither ended well nor been raised, oldest first.
static OPEN: Lock<Vec<Arc<PendingPanic>>> = Lock::new(Vec::new());
static ANY_IS_OPEN: AtomicBool = AtomicBool::new(false);
static MADE: AtomicU64 = AtomicU64::new(0);

/// A queued loop that can panic, or a callback that has.
pub(crate) struct PendingPanic {
    queue: u64,
    number: u64,
    devices: SmallVec<[&'static Context; 1]>,
    running: Lock<Option<Running>>,
    /// Once it has ended, what went wrong. That is taken when it is raised.
    outcome: OnceLock<Option<Lock<Option<Fault>>>>,
}

struct Running {
    marked: &'static Loop,
    panic_records: PanicRecords,
}

/// For each of a loop's shares in order, its panic record and its end.
pub(crate) type PanicRecords = SmallVec<[(Arc<dyn PanicRecord>, Fence); 1]>;

enum Fault {
    Panic(&'static Loop, Panic),
    Device(&'static Loop, Failure),
    Callback(Box<dyn Any + Send>),
}

impl PendingPanic {
    /// Lists a loop that has been queued.
    pub(crate) fn record(
        queue: u64,
        marked: &'static Loop,
        panic_records: PanicRecords,
    ) -> Arc<PendingPanic> {
        let running = Running {
            marked,
            panic_records,
        };
        PendingPanic::list(queue, Some(running), OnceLock::new())
    }

    pub(crate) fn record_callback(queue: u64, payload: Box<dyn Any + Send>) {
        let fault = Lock::new(Some(Fault::Callback(payload)));
        PendingPanic::list(queue, None, Some(fault).into());
    }

    fn list(
        queue: u64,
        running: Option<Running>,
        outcome: OnceLock<Option<Lock<Option<Fault>>>>,
    ) -> Arc<PendingPanic> {
        exit::register(Step::PendingPanics, take_lost);
        let mut open = OPEN.lock();
        let pending_panic = Arc::new(PendingPanic {
            queue,
            number: MADE.fetch_add(1, Relaxed),
            devices: (running.iter().flat_map(|running| &running.panic_records))
                .map(|(_, end)| end.stream.device)
                .collect(),

            running: Lock::new(running),
            outcome,
        });
        open.push(Arc::clone(&pending_panic));
        ANY_IS_OPEN.store(true, Release);
        let running = open
            .iter()
            .rev()
            .filter(|pending_panic| pending_panic.outcome.get().is_none());
        let overdue = running.skip(MOST_RUNNING).last().cloned();
        drop(open);
        overdue.inspect(|overdue| _ = overdue.has_failed());
        pending_panic
    }

    /// Waits for it. This raises nothing.
    pub(crate) fn has_failed(&self) -> bool {
        let end = || {
            let fault = self.running.lock().take().and_then(Running::end);
            if fault.is_none() {
                self.close();
            }
            fault.map(|fault| Lock::new(Some(fault)))
        };
        self.outcome.get_or_init(end).is_some()
    }

    /// Waits for it, and takes what went wrong unless another has.
    fn take(&self) -> Option<Fault> {
        self.has_failed();
        let fault = self.outcome.get()?.as_ref()?.lock().take()?;
        self.close();
        Some(fault)
    }

    fn close(&self) {
        let mut open = OPEN.lock();
        open.retain(|other| other.number != self.number);
        ANY_IS_OPEN.store(!open.is_empty(), Release);
    }
}

impl Running {
    fn end(self) -> Option<Fault> {
        let mut lowest = None;
        for (panic_record, end) in &self.panic_records {
            match end.wait().and_then(|()| panic_record.take()) {
                Ok(panic) => lowest = lowest.or(panic),
                Err(failure) => {
                    return Some(Fault::Device(
                        self.marked,
                        failure.on(end.stream.device.name),
                    ));
                }
            }
        }
        lowest.map(|panic| Fault::Panic(self.marked, panic))
    }
}

impl Fault {
    fn raise(self) -> ! {
        match self {
            Fault::Panic(marked, panic) => marked.raise(panic),
            Fault::Device(..) => panic!("hetacc: {}", self.describe()),
            Fault::Callback(payload) => panic::resume_unwind(payload),
        }
    }

    fn describe(&self) -> String {
        match self {
            Fault::Panic(marked, panic) => format!("{marked} panicked: {panic}"),
            Fault::Device(marked, failure) => {
                format!(
                    "{} failed in {marked}: {failure}",
                    failure.culprit("a device")
                )
            }
            Fault::Callback(_) => String::from("a queue's callback panicked"),
        }
    }
}

fn open(is_wanted: impl Fn(&PendingPanic) -> bool) -> Vec<Arc<PendingPanic>> {
    if !ANY_IS_OPEN.load(Acquire) {
        return Vec::new();
    }
    let open = OPEN.lock();
    open.iter()
        .filter(|pending_panic| is_wanted(pending_panic))
        .cloned()
        .collect()
}

/// A thread that is already panicking leaves them to a later wait.
fn raise(is_wanted: impl Fn(&PendingPanic) -> bool) {
    let open = open(is_wanted);
    if !thread::panicking()
        && let Some(fault) = open.iter().find_map(|pending_panic| pending_panic.take())
    {
        fault.raise();
    }
}

pub(crate) fn raise_all_on(device: &Context) {
    raise(|pending_panic| pending_panic.devices.iter().any(|used| used.is(device)));
}

pub(crate) fn drop_all_of(queue: u64) {
    (open(|pending_panic| pending_panic.queue == queue).iter())
        .for_each(|pending_panic| drop(pending_panic.take()));
}

/// Waits for all, and describes the panics that no wait has raised.
fn take_lost(exit: &mut Exit) {
    // In a forked child, the work that is still queued is the parent's.
    if Gpu::usable().is_ok() {
        let faults = open(|_| true)
            .into_iter()
            .filter_map(|pending_panic| pending_panic.take());
        exit.lost = faults.map(|fault| fault.describe()).collect();
    }
}

/// The pending panics of one queue up to some moment.
#[derive(Clone, Copy)]
struct QueuePrefix {
    queue: u64,
    before: u64,
}

impl QueuePrefix {
    fn has(self, pending_panic: &PendingPanic) -> bool {
        pending_panic.queue == self.queue && pending_panic.number < self.before
    }

    fn is_open(self) -> bool {
        ANY_IS_OPEN.load(Acquire)
            && OPEN
                .lock()
                .iter()
                .any(|pending_panic| self.has(pending_panic))
    }
}

/// At most one for each queue.
#[derive(Clone, Default)]
pub(crate) struct PendingPanics(Vec<QueuePrefix>);

impl PendingPanics {
    /// A queue's own so far, and those that it has inherited.
    pub(crate) fn of_queue(queue: u64, inherited: &Lock<PendingPanics>) -> PendingPanics {
        let mut pending_panics = PendingPanics::default();
        if ANY_IS_OPEN.load(Acquire) {
            let before = MADE.load(Relaxed);
            pending_panics.extend(&inherited.lock());
            pending_panics.add(QueuePrefix { queue, before });
        }
        pending_panics
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, prefix: QueuePrefix) {
        match self.0.iter_mut().find(|known| known.queue == prefix.queue) {
            Some(known) => known.before = known.before.max(prefix.before),
            None if prefix.is_open() => {
                self.forget_settled();
                self.0.push(prefix);
            }
            None => {}
        }
    }

    pub(crate) fn extend(&mut self, others: &PendingPanics) {
        others.0.iter().for_each(|&prefix| self.add(prefix));
    }

    pub(crate) fn forget_settled(&mut self) {
        self.0.retain(|prefix| prefix.is_open());
    }

    /// Waits for them, and raises the first panic.
    pub(crate) fn raise(&self) {
        if !self.is_empty() {
            raise(|pending_panic| self.0.iter().any(|prefix| prefix.has(pending_panic)));
        }
    }
}
