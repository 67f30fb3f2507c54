//! What one device did in one call.

use crate::backend::{Failure, RawEvent};
use std::sync::Arc;
use std::time::{Duration, Instant};

#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub(crate) device: &'static str,
    pub(crate) depth: usize,
    /// Whether another phase or stage of the same call follows.
    pub(crate) is_continued: bool,
    /// Of the outermost loop.
    pub(crate) iterations: u64,
    pub(crate) launches: u64,
    pub(crate) kernels: Stopwatch,
    /// Its kernels and its copies.
    pub(crate) all: Stopwatch,
    /// Whether the next call would copy from or to the host too.
    pub(crate) always_copies: bool,
}

impl Tally {
    pub(crate) fn ran_on_host(&mut self, start: Option<Instant>) {
        self.kernels.host += start.map(|start| start.elapsed()).unwrap_or_default();
        self.all.host = self.kernels.host;
    }

    /// The time that tells the device's speed: neither a resident array's one upload, nor the waits
    /// for a slower neighbour's halos.
    pub(crate) fn lasting(&self) -> &Stopwatch {
        if self.always_copies {
            &self.all
        } else {
            &self.kernels
        }
    }
}

/// A time, of which a device may still be taking some.
#[derive(Clone, Default)]
pub(crate) struct Stopwatch {
    pub(crate) host: Duration,
    /// Events before and after some work. The first starts before all the others.
    pub(crate) timings: Vec<[Arc<dyn RawEvent>; 2]>,
}

impl Stopwatch {
    pub(crate) fn has_ended(&self) -> bool {
        self.timings.iter().rev().all(|[_, end]| end.is_done())
    }

    /// Waits for the work. A broken device is reported by whoever needs its results.
    pub(crate) fn read(&self) -> Duration {
        self.host + self.busy_time().unwrap_or_default()
    }

    /// How long any of the work ran. That of chunks overlaps.
    fn busy_time(&self) -> Result<Duration, Failure> {
        let span = |[start, end]: &[Arc<dyn RawEvent>; 2]| {
            let origin = &*self.timings[0][0];
            end.wait()?;
            Ok((start.since(origin)?, end.since(origin)?))
        };
        let mut spans = self
            .timings
            .iter()
            .map(span)
            .collect::<Result<Vec<_>, Failure>>()?;
        spans.sort_unstable();
        let mut busy = Duration::ZERO;
        let mut counted = Duration::ZERO;
        for (start, end) in spans {
            busy += end.saturating_sub(start.max(counted));
            counted = counted.max(end);
        }
        Ok(busy)
    }
}
