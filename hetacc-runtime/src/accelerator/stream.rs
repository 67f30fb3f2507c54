//! Streams, and places in them that cost nothing until someone has to wait.

use super::Accelerator;
use crate::backend::{Failure, Signal, Stream};
use crate::support::sync::Lock;
use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::AcqRel, Ordering::Acquire};

/// Past this many, a lane is handed out again while it still has work.
const MOST_BUSY_LANES: usize = 64;
/// A later checkpoint serves in place of one that is forgotten.
const MOST_CHECKPOINTS: usize = 128;

type Checkpoint = (u64, Arc<dyn Signal>);

/// A stream that counts its marks. It lasts as long as the process.
pub(crate) struct Lane {
    pub(crate) device: &'static Accelerator,
    pub(crate) stream: Box<dyn Stream>,
    marks: AtomicU64,
    /// The last mark that is known to be done.
    done: AtomicU64,
    /// The last that is known to have ended well.
    confirmed: AtomicU64,
    checkpoints: Lock<VecDeque<Checkpoint>>,
}

/// The work of a lane up to some moment.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub(crate) lane: &'static Lane,
    number: u64,
}

impl Lane {
    /// The work so far. Whoever waits for it may wait for later work too.
    pub(crate) fn mark(&'static self) -> Mark {
        let number = self.marks.fetch_add(1, AcqRel) + 1;
        Mark { lane: self, number }
    }

    /// No work at all.
    pub(crate) fn start(&'static self) -> Mark {
        Mark {
            lane: self,
            number: 0,
        }
    }

    /// The work so far, to be waited for exactly. This costs a call of the driver.
    pub(crate) fn checkpoint(&'static self) -> Result<Mark, Failure> {
        self.signal(false).map(|(mark, _)| mark)
    }

    /// A checkpoint with its signal.
    pub(crate) fn signal(
        &'static self,
        is_timed: bool,
    ) -> Result<(Mark, Arc<dyn Signal>), Failure> {
        let mut checkpoints = self.checkpoints.lock();
        let mark = self.mark();
        let signal = self.stream.signal(is_timed)?;
        let done = self.done.load(Acquire);
        while checkpoints.len() >= MOST_CHECKPOINTS
            || checkpoints.front().is_some_and(|first| first.0 <= done)
        {
            checkpoints.pop_front();
        }
        checkpoints.push_back((mark.number, Arc::clone(&signal)));
        Ok((mark, signal))
    }

    /// Holds later work back until the mark.
    pub(crate) fn follow(&'static self, mark: Mark) -> Result<(), Failure> {
        if self.is(mark.lane) {
            return Ok(());
        }
        self.device.depend_on(mark);
        if mark.is_done() {
            return Ok(());
        }
        let signal = (mark.checkpoint().map(|(_, signal)| Ok(signal)))
            .unwrap_or_else(|| mark.lane.signal(false).map(|(_, signal)| signal));
        // Memory is freed on the strength of this, so where the device cannot wait, the host does.
        (signal.and_then(|signal| self.stream.wait_for(&*signal))).or_else(|_| mark.wait())
    }

    pub(crate) fn wait(&self) -> Result<(), Failure> {
        let number = self.marks.load(Acquire);
        self.stream
            .wait()
            .map_err(|failure| failure.on(self.device.name))?;
        self.confirm(number)
    }

    /// The work up to this mark has ended, and its own device has not failed.
    fn confirm(&self, number: u64) -> Result<(), Failure> {
        self.done.fetch_max(number, AcqRel);
        self.device.check_sources()?;
        self.confirmed.fetch_max(number, AcqRel);
        Ok(())
    }

    pub(crate) fn is(&self, other: &Lane) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Mark {
    /// Whether a wait or a question has already shown that it is done.
    fn is_known_done(self) -> bool {
        self.lane.done.load(Acquire) >= self.number
    }

    /// False may only mean that there is no way to tell.
    pub(crate) fn is_done(self) -> bool {
        let ask = || {
            let reached = self.checkpoint().filter(|(_, signal)| signal.is_done());
            reached.map(|(number, _)| self.lane.done.fetch_max(number, AcqRel))
        };
        self.is_known_done() || ask().is_some()
    }

    /// Whether a wait has already shown that it ended well.
    pub(crate) fn is_confirmed(self) -> bool {
        self.lane.confirmed.load(Acquire) >= self.number
    }

    /// Whether no later work has been marked.
    pub(crate) fn is_latest(self) -> bool {
        self.lane.marks.load(Acquire) == self.number
    }

    /// Fails if the device has, even where that was found out before.
    pub(crate) fn wait(self) -> Result<(), Failure> {
        if self.is_confirmed() {
            return Ok(());
        }
        let (number, ended) = match self.checkpoint() {
            _ if self.is_known_done() => (self.number, self.lane.device.hardware.health()),
            Some((number, signal)) => (number, signal.wait()),
            None => return self.lane.wait(),
        };
        ended.map_err(|failure| failure.on(self.lane.device.name))?;
        self.lane.confirm(number)
    }

    /// The later of two marks in one lane.
    pub(crate) fn max(self, other: Mark) -> Mark {
        std::cmp::max_by_key(self, other, |mark| mark.number)
    }

    fn checkpoint(self) -> Option<Checkpoint> {
        let checkpoints = self.lane.checkpoints.lock();
        let first = checkpoints.partition_point(|(number, _)| *number < self.number);
        checkpoints.get(first).cloned()
    }
}

#[derive(Default)]
pub(super) struct Pool {
    all: Lock<Vec<&'static Lane>>,
    /// The one that came back first is first.
    returned: Lock<VecDeque<&'static Lane>>,
}

/// A lane that is nobody else's until this is dropped.
pub(crate) struct Lent(&'static Lane);

impl Accelerator {
    pub(crate) fn lend_lane(&'static self) -> Result<Lent, Failure> {
        let mut returned = self.lanes.returned.lock();
        let are_many = returned.len() > MOST_BUSY_LANES;
        if let Some(lane) = returned.pop_front() {
            if are_many || lane.stream.is_idle() {
                return Ok(Lent(lane));
            }
            returned.push_back(lane);
        }
        drop(returned);
        self.new_lane().map(Lent)
    }

    pub(super) fn new_lane(&'static self) -> Result<&'static Lane, Failure> {
        let lane = Box::leak(Box::new(Lane {
            device: self,
            stream: self.tracks.stream(self.name, self.hardware)?,
            marks: AtomicU64::new(0),
            done: AtomicU64::new(0),
            confirmed: AtomicU64::new(0),
            checkpoints: Lock::default(),
        }));
        self.lanes.all.lock().push(lane);
        Ok(lane)
    }

    /// Waits for all that has been queued.
    pub(crate) fn wait(&self) -> Result<(), Failure> {
        let lanes = self.lanes.all.lock().clone();
        lanes.into_iter().try_for_each(|lane| {
            lane.wait()?;
            let mut checkpoints = lane.checkpoints.lock();
            let done = lane.done.load(Acquire);
            checkpoints.retain(|(number, _)| *number > done);
            checkpoints.shrink_to_fit();
            Ok(())
        })
    }
}

impl Deref for Lent {
    type Target = &'static Lane;

    fn deref(&self) -> &&'static Lane {
        &self.0
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        self.0.device.lanes.returned.lock().push_back(self.0);
    }
}
