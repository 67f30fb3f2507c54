//! The panics that queued work may have. Each is raised once, by a wait that depends on it.

use crate::accelerator::{Accelerator, Mark};
use crate::backend::cuda::Gpu;
use crate::backend::{Failure, Trap};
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

/// Each that is still running has a trap, so the host waits for the oldest past this many.
const MOST_RUNNING: usize = 128;

/// Those that have neither ended well nor been raised, oldest first.
static OPEN: Lock<Vec<Arc<Hazard>>> = Lock::new(Vec::new());
static ANY_IS_OPEN: AtomicBool = AtomicBool::new(false);
static MADE: AtomicU64 = AtomicU64::new(0);

/// A queued loop that can panic, or a callback that has.
pub(crate) struct Hazard {
    queue: u64,
    number: u64,
    devices: SmallVec<[&'static Accelerator; 1]>,
    running: Lock<Option<Running>>,
    /// Once it has ended, what went wrong. That is taken when it is raised.
    outcome: OnceLock<Option<Lock<Option<Fault>>>>,
}

struct Running {
    marked: &'static Loop,
    traps: Traps,
}

/// For each of a loop's shares in order, its trap and its end.
pub(crate) type Traps = SmallVec<[(Arc<dyn Trap>, Mark); 1]>;

enum Fault {
    Panic(&'static Loop, Panic),
    Device(&'static Loop, Failure),
    Callback(Box<dyn Any + Send>),
}

impl Hazard {
    /// Lists a loop that has been queued.
    pub(crate) fn record(queue: u64, marked: &'static Loop, traps: Traps) -> Arc<Hazard> {
        let running = Running { marked, traps };
        Hazard::list(queue, Some(running), OnceLock::new())
    }

    pub(crate) fn record_callback(queue: u64, payload: Box<dyn Any + Send>) {
        let fault = Lock::new(Some(Fault::Callback(payload)));
        Hazard::list(queue, None, Some(fault).into());
    }

    fn list(
        queue: u64,
        running: Option<Running>,
        outcome: OnceLock<Option<Lock<Option<Fault>>>>,
    ) -> Arc<Hazard> {
        exit::register(Step::PendingPanics, take_lost);
        let mut open = OPEN.lock();
        let hazard = Arc::new(Hazard {
            queue,
            number: MADE.fetch_add(1, Relaxed),
            devices: (running.iter().flat_map(|running| &running.traps))
                .map(|(_, end)| end.lane.device)
                .collect(),

            running: Lock::new(running),
            outcome,
        });
        open.push(Arc::clone(&hazard));
        ANY_IS_OPEN.store(true, Release);
        let running = open.iter().rev().filter(|own| own.outcome.get().is_none());
        let overdue = running.skip(MOST_RUNNING).last().cloned();
        drop(open);
        overdue.inspect(|overdue| _ = overdue.has_failed());
        hazard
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
        for (trap, end) in &self.traps {
            match end.wait().and_then(|()| trap.take()) {
                Ok(panic) => lowest = lowest.or(panic),
                Err(failure) => {
                    return Some(Fault::Device(self.marked, failure.on(end.lane.device.name)));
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

fn open(is_wanted: impl Fn(&Hazard) -> bool) -> Vec<Arc<Hazard>> {
    if !ANY_IS_OPEN.load(Acquire) {
        return Vec::new();
    }
    let open = OPEN.lock();
    open.iter().filter(|own| is_wanted(own)).cloned().collect()
}

/// A thread that is already panicking leaves them to a later wait.
fn raise(is_wanted: impl Fn(&Hazard) -> bool) {
    let open = open(is_wanted);
    if !thread::panicking()
        && let Some(fault) = open.iter().find_map(|hazard| hazard.take())
    {
        fault.raise();
    }
}

pub(crate) fn raise_all_on(device: &Accelerator) {
    raise(|hazard| hazard.devices.iter().any(|own| own.is(device)));
}

pub(crate) fn drop_all_of(queue: u64) {
    (open(|hazard| hazard.queue == queue).iter()).for_each(|hazard| drop(hazard.take()));
}

/// Waits for all, and describes the panics that no wait has raised.
fn take_lost(exit: &mut Exit) {
    // In a forked child, the work that is still queued is the parent's.
    if Gpu::usable().is_ok() {
        let faults = open(|_| true)
            .into_iter()
            .filter_map(|hazard| hazard.take());
        exit.lost = faults.map(|fault| fault.describe()).collect();
    }
}

/// The hazards of one queue up to some moment.
#[derive(Clone, Copy)]
struct Doubt {
    queue: u64,
    before: u64,
}

impl Doubt {
    fn has(self, hazard: &Hazard) -> bool {
        hazard.queue == self.queue && hazard.number < self.before
    }

    fn is_open(self) -> bool {
        ANY_IS_OPEN.load(Acquire) && OPEN.lock().iter().any(|hazard| self.has(hazard))
    }
}

/// At most one for each queue.
#[derive(Clone, Default)]
pub(crate) struct Doubts(Vec<Doubt>);

impl Doubts {
    /// A queue's own so far, and those that it has inherited.
    pub(crate) fn of_queue(queue: u64, inherited: &Lock<Doubts>) -> Doubts {
        let mut doubts = Doubts::default();
        if ANY_IS_OPEN.load(Acquire) {
            let before = MADE.load(Relaxed);
            doubts.extend(&inherited.lock());
            doubts.add(Doubt { queue, before });
        }
        doubts
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, doubt: Doubt) {
        match self.0.iter_mut().find(|own| own.queue == doubt.queue) {
            Some(own) => own.before = own.before.max(doubt.before),
            None if doubt.is_open() => {
                self.forget_settled();
                self.0.push(doubt);
            }
            None => {}
        }
    }

    pub(crate) fn extend(&mut self, others: &Doubts) {
        others.0.iter().for_each(|&doubt| self.add(doubt));
    }

    pub(crate) fn forget_settled(&mut self) {
        self.0.retain(|doubt| doubt.is_open());
    }

    /// Waits for them, and raises the first panic.
    pub(crate) fn raise(&self) {
        if !self.is_empty() {
            raise(|hazard| self.0.iter().any(|doubt| doubt.has(hazard)));
        }
    }
}
