//! One call of a stage's or a task's closure, and the work that it leaves queued.

use super::Side;
use super::error::Cause;
use crate::device::{Chosen, Device};
use crate::queue::{Event, Queue};
use crate::report::Observers;
use crate::trace::Span;
use rayon_core::Yield;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

/// What the threads of a pipeline or a graph have from its caller.
pub(super) struct Setting {
    current: Device,
    observers: Observers,
}

impl Setting {
    pub(super) fn of_caller() -> Setting {
        Setting {
            current: Device::current(),
            observers: Observers::current(),
        }
    }

    pub(super) fn cpu(&self) -> Device {
        Device::asked_for(false, Some(&self.current))
    }

    /// The device that the side may run on, unless it is for the CPU alone.
    pub(super) fn device(&self, side: &Side) -> Option<Device> {
        let device = match side {
            Side::Cpu => return None,
            Side::Device | Side::Either => &self.current,
            Side::On(device) => device,
        };
        (!is_host(device)).then(|| device.clone())
    }

    /// Where it runs, if it has been sent to that device or to none.
    pub(super) fn target(&self, side: &Side, device: Option<&Device>) -> Device {
        match (side, device) {
            (Side::On(device), _) | (_, Some(device)) => device.clone(),
            _ => self.cpu(),
        }
    }

    pub(super) fn spawn<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        name: &str,
        work: impl FnOnce() + Send + 's,
    ) {
        let thread = thread::Builder::new().name(name.replace('\0', " "));
        let spawned = thread.spawn_scoped(scope, || self.observers.watch(work));
        if let Err(error) = spawned {
            panic!("hetacc: cannot start a thread for `{name}`: {error}");
        }
    }
}

fn is_host(device: &Device) -> bool {
    device.is_cpu() || device.is_serial()
}

/// The next message, or `None` once no sender is left.
///
/// A thread of `rayon`'s goes on working meanwhile: a closure's `par_iter` may be waiting for it.
pub(super) fn receive<T>(receiver: &Receiver<T>) -> Option<T> {
    loop {
        let patience = match do_another_task() {
            None => return receiver.recv().ok(),
            Some(Yield::Executed) => Duration::ZERO,
            Some(Yield::Idle) => Duration::from_micros(100),
        };
        match receiver.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => {}
            other => return other.ok(),
        }
    }
}

/// That task must not get the device, the queue or the observers of this one.
fn do_another_task() -> Option<Yield> {
    let _chosen = Chosen::none();
    Queue::unchosen(|| Observers::default().watch(rayon_core::yield_now))
}

/// Calls `work`, and raises the first panic that it has queued. Nobody else can wait for this queue,
/// so any others are dropped.
pub(super) fn in_queue<T>(
    queue: &Queue,
    work: impl FnOnce() -> Result<T, Cause>,
) -> Result<T, Cause> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        let value = queue.run(work).inspect_err(|_| queue.wait())?;
        // Otherwise a later closure could be the one to raise this one's panic.
        queue.raise();
        Ok(value)
    }));
    outcome.unwrap_or_else(|payload| {
        queue.drop_panics();
        panic::resume_unwind(payload)
    })
}

/// A closure that has returned.
pub(super) struct Launched {
    start: Event,
    pub(super) end: Event,
    /// Unless that may include a wait for earlier work.
    on_host: Duration,
}

impl Launched {
    /// Calls `work` for this stage and batch, or this task. Its loops follow these events.
    pub(super) fn call<T>(
        name: &str,
        batch: Option<u64>,
        device: &Device,
        queue: &Queue,
        after: &[Event],
        work: impl FnOnce() -> Result<T, Cause>,
    ) -> Result<(T, Launched), Cause> {
        let _span = Span::stage(name, batch, is_host(device));
        device.run(|| {
            after.iter().for_each(|event| queue.wait_for(event));
            let start = queue.event();
            let began = Instant::now();
            in_queue(queue, || {
                let value = work()?;
                let on_host = if after.is_empty() {
                    began.elapsed()
                } else {
                    Duration::ZERO
                };
                let end = queue.event();
                Ok((
                    value,
                    Launched {
                        start,
                        end,
                        on_host,
                    },
                ))
            })
        })
    }

    /// Waits for its end, and says how long it took.
    pub(super) fn wait(&self) -> Duration {
        self.end.duration_since(&self.start).max(self.on_host)
    }
}
