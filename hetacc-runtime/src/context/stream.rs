//! Streams, and fences in them.
//!
//! An event costs a call of the driver, and most work is never waited for by itself. So a [`Fence`] is only
//! a number on its stream's timeline. An event is recorded at a *checkpoint*, or when another stream has to
//! wait.
//!
//! Invariant: waiting for a fence waits for at least the work before it, and fails if its results may come
//! from another device that has failed.

use super::Context;
use crate::backend::{Failure, RawEvent, RawStream};
use crate::support::sync::Lock;
use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::AcqRel, Ordering::Acquire, Ordering::Release};

/// Past this many, a stream is handed out again while it still has work.
const MOST_BUSY_STREAMS: usize = 64;
/// A later checkpoint serves in place of one that is forgotten.
const MOST_CHECKPOINTS: usize = 128;

/// For each stream, the last of its work that other hardware has followed, until that is known to have
/// ended well. A device whose source has failed does not fail itself: it computes on.
static UNCONFIRMED: Lock<Vec<Fence>> = Lock::new(Vec::new());

type Checkpoint = (u64, Arc<dyn RawEvent>);

/// A stream that counts its fences. It lasts as long as the process.
pub(crate) struct Stream {
    pub(crate) device: &'static Context,
    pub(crate) raw: Box<dyn RawStream>,
    fences: AtomicU64,
    /// The last fence that is known to be done.
    done: AtomicU64,
    /// The last that is known to have ended well.
    confirmed: AtomicU64,
    checkpoints: Lock<VecDeque<Checkpoint>>,
    /// The addresses of its spare `Register`s and `Terms`, which are never freed.
    pub(super) idle_registers: Lock<Vec<usize>>,
    pub(super) idle_terms: Lock<Vec<usize>>,
}

/// The work of a stream up to some moment.
#[derive(Clone, Copy)]
pub(crate) struct Fence {
    pub(crate) stream: &'static Stream,
    number: u64,
}

impl Stream {
    /// The work so far. Whoever waits for it may wait for later work too.
    pub(crate) fn fence(&'static self) -> Fence {
        let number = self.fences.fetch_add(1, AcqRel) + 1;
        Fence {
            stream: self,
            number,
        }
    }

    /// No work at all.
    pub(crate) fn start(&'static self) -> Fence {
        Fence {
            stream: self,
            number: 0,
        }
    }

    /// The work so far, to be waited for exactly. This costs a call of the driver.
    pub(crate) fn checkpoint(&'static self) -> Result<Fence, Failure> {
        self.event(false).map(|(fence, _)| fence)
    }

    /// A checkpoint with its event.
    pub(crate) fn event(
        &'static self,
        is_timed: bool,
    ) -> Result<(Fence, Arc<dyn RawEvent>), Failure> {
        let mut checkpoints = self.checkpoints.lock();
        let fence = self.fence();
        let event = self.raw.event(is_timed)?;
        let done = self.done.load(Acquire);
        while checkpoints.len() >= MOST_CHECKPOINTS
            || checkpoints.front().is_some_and(|first| first.0 <= done)
        {
            checkpoints.pop_front();
        }
        checkpoints.push_back((fence.number, Arc::clone(&event)));
        Ok((fence, event))
    }

    /// Holds later work back until the fence.
    pub(crate) fn follow(&'static self, fence: Fence) -> Result<(), Failure> {
        if self.is(fence.stream) {
            return Ok(());
        }
        depend_on(self.device, fence);
        if fence.is_done() {
            return Ok(());
        }
        let event = (fence.checkpoint().map(|(_, event)| Ok(event)))
            .unwrap_or_else(|| fence.stream.event(false).map(|(_, event)| event));
        // Memory is freed on the strength of this, so where the device cannot wait, the host does.
        (event.and_then(|event| self.raw.wait_for(&*event))).or_else(|_| fence.wait())
    }

    pub(crate) fn wait(&self) -> Result<(), Failure> {
        let number = self.fences.load(Acquire);
        self.raw
            .wait()
            .map_err(|failure| failure.on(self.device.name))?;
        self.confirm(number)
    }

    /// The work up to this fence has ended, and its own device has not failed.
    fn confirm(&self, number: u64) -> Result<(), Failure> {
        self.done.fetch_max(number, AcqRel);
        check_sources(self.device)?;
        self.confirmed.fetch_max(number, AcqRel);
        Ok(())
    }

    pub(crate) fn is(&self, other: &Stream) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Fence {
    /// Whether a wait or a question has already shown that it is done.
    fn is_known_done(self) -> bool {
        self.stream.done.load(Acquire) >= self.number
    }

    /// False may only mean that there is no way to tell.
    pub(crate) fn is_done(self) -> bool {
        let ask = || {
            let reached = self.checkpoint().filter(|(_, event)| event.is_done());
            reached.map(|(number, _)| self.stream.done.fetch_max(number, AcqRel))
        };
        self.is_known_done() || ask().is_some()
    }

    /// Whether a wait has already shown that it ended well.
    pub(crate) fn is_confirmed(self) -> bool {
        self.stream.confirmed.load(Acquire) >= self.number
    }

    /// Whether it is its stream's latest fence.
    pub(crate) fn is_latest(self) -> bool {
        self.stream.fences.load(Acquire) == self.number
    }

    /// Fails if the device has, even where that was found out before.
    pub(crate) fn wait(self) -> Result<(), Failure> {
        if self.is_confirmed() {
            return Ok(());
        }
        let (number, ended) = match self.checkpoint() {
            _ if self.is_known_done() => (self.number, self.stream.device.backend.health()),
            Some((number, event)) => (number, event.wait()),
            None => return self.stream.wait(),
        };
        ended.map_err(|failure| failure.on(self.stream.device.name))?;
        self.stream.confirm(number)
    }

    /// The later of two fences in one stream.
    pub(crate) fn max(self, other: Fence) -> Fence {
        std::cmp::max_by_key(self, other, |fence| fence.number)
    }

    fn checkpoint(self) -> Option<Checkpoint> {
        let checkpoints = self.stream.checkpoints.lock();
        let first = checkpoints.partition_point(|(number, _)| *number < self.number);
        checkpoints.get(first).cloned()
    }
}

/// The device's later work depends on that of the fence.
fn depend_on(device: &Context, fence: Fence) {
    let source = fence.stream.device;
    if std::ptr::addr_eq(device.backend, source.backend) {
        // Another logical device on the same GPU passes on what it has from others.
        if source.has_followed.load(Acquire) {
            device.has_followed.store(true, Release);
        }
        return;
    }
    device.has_followed.store(true, Release);
    let mut unconfirmed = UNCONFIRMED.lock();
    match unconfirmed
        .iter_mut()
        .find(|known| known.stream.is(fence.stream))
    {
        Some(known) => *known = known.max(fence),
        None => unconfirmed.push(fence),
    }
}

/// After a wait, fails if the results may come from a device that has failed.
pub(crate) fn check_sources(device: &Context) -> Result<(), Failure> {
    if !device.has_followed.load(Acquire) {
        return Ok(());
    }
    let mut outcome = Ok(());
    UNCONFIRMED.lock().retain(|fence| {
        let is_done = fence.is_done();
        let source = fence.stream.device;
        let Err(failure) = source.backend.health() else {
            return !is_done;
        };
        outcome = Err(failure.on(source.name));
        true
    });
    outcome
}

#[derive(Default)]
pub(super) struct Pool {
    all: Lock<Vec<&'static Stream>>,
    /// The one that came back first is first.
    returned: Lock<VecDeque<&'static Stream>>,
}

/// A stream that is nobody else's until this is dropped.
pub(crate) struct PooledStream(&'static Stream);

impl Context {
    pub(crate) fn pooled_stream(&'static self) -> Result<PooledStream, Failure> {
        let mut returned = self.streams.returned.lock();
        let are_many = returned.len() > MOST_BUSY_STREAMS;
        if let Some(stream) = returned.pop_front() {
            if are_many || stream.raw.is_idle() {
                return Ok(PooledStream(stream));
            }
            returned.push_back(stream);
        }
        drop(returned);
        self.new_stream().map(PooledStream)
    }

    pub(super) fn new_stream(&'static self) -> Result<&'static Stream, Failure> {
        let stream = Box::leak(Box::new(Stream {
            device: self,
            raw: self.tracks.stream(self.name, self.backend)?,
            fences: AtomicU64::new(0),
            done: AtomicU64::new(0),
            confirmed: AtomicU64::new(0),
            checkpoints: Lock::default(),
            idle_registers: Lock::default(),
            idle_terms: Lock::default(),
        }));
        self.streams.all.lock().push(stream);
        Ok(stream)
    }

    /// Waits for all that has been queued.
    pub(crate) fn wait(&self) -> Result<(), Failure> {
        let streams = self.streams.all.lock().clone();
        streams.into_iter().try_for_each(|stream| {
            stream.wait()?;
            let mut checkpoints = stream.checkpoints.lock();
            let done = stream.done.load(Acquire);
            checkpoints.retain(|(number, _)| *number > done);
            checkpoints.shrink_to_fit();
            Ok(())
        })
    }
}

impl Deref for PooledStream {
    type Target = &'static Stream;

    fn deref(&self) -> &&'static Stream {
        &self.0
    }
}

impl Drop for PooledStream {
    fn drop(&mut self) {
        self.0.device.streams.returned.lock().push_back(self.0);
    }
}
