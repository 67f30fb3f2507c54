//! The serial cut-off: a call that is over before other threads would wake runs on its caller's thread. It
//! is learnt from each loop's own times.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// A call that all threads end sooner may be faster on one.
const BRIEF: Duration = Duration::from_micros(150);
/// The longest that the caller works alone.
const MOST_ALONE: Duration = Duration::from_micros(40);
/// After each call in a row that needed help, twice as many get it from the start, up to this power.
const LONGEST_PAUSE: u32 = 8;
/// A loop's calls are told apart by the power of two of their steps, up to this one.
const SIZES: usize = 24;

pub(crate) struct SerialCutoffs([SerialCutoff; SIZES]);

impl SerialCutoffs {
    pub(crate) const fn new() -> SerialCutoffs {
        SerialCutoffs([const { SerialCutoff::new() }; SIZES])
    }

    /// That of the calls with about so many steps.
    pub(crate) fn of(&self, steps: u64) -> &SerialCutoff {
        &self.0[(steps.max(1).ilog2() as usize).min(SIZES - 1)]
    }
}

/// Threads may race, which only misjudges a call.
pub(crate) struct SerialCutoff {
    pause: AtomicU32,
    overruns: AtomicU32,
    /// What the last call on all threads took, as far as that matters.
    nanoseconds: AtomicU32,
}

impl SerialCutoff {
    const fn new() -> SerialCutoff {
        SerialCutoff {
            pause: AtomicU32::new(1),
            overruns: AtomicU32::new(0),
            nanoseconds: AtomicU32::new(0),
        }
    }

    /// For how long the caller is to take the next call's parts itself, if at all.
    pub(crate) fn patience(&self) -> Option<Duration> {
        let last = || Duration::from_nanos(self.nanoseconds.load(Relaxed).into());
        (self.pause.load(Relaxed) == 0).then(last)
    }

    /// A call with that patience has taken so long.
    pub(crate) fn record(&self, patience: Option<Duration>, time: Duration) {
        let pause = match patience {
            Some(patience) if time <= patience => return self.overruns.store(0, Relaxed),
            Some(_) => 1 << self.overruns.fetch_add(1, Relaxed).min(LONGEST_PAUSE),
            None => {
                (self.nanoseconds).store(time.min(MOST_ALONE).subsec_nanos(), Relaxed);
                let pause = self.pause.load(Relaxed);
                pause.saturating_sub(u32::from(time < BRIEF))
            }
        };
        self.pause.store(pause, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 calls start alone, if they take so many µs on all threads and on one.
    fn calls_alone(on_all: u64, on_one: u64) -> usize {
        let cutoff = SerialCutoff::new();
        let is_alone = |_: &_| {
            let patience = cutoff.patience();
            let micros = patience.map_or(on_all, |_| on_one);
            cutoff.record(patience, Duration::from_micros(micros));
            patience.is_some()
        };
        (0..1000).filter(is_alone).count()
    }

    #[test]
    fn one_call_that_is_held_up_costs_one_more_and_another_size_nothing() {
        let all = SerialCutoffs::new();
        let micros = Duration::from_micros;
        let cutoff = all.of(100);
        for (patience, time) in [(None, 30), (Some(30), 900), (None, 25), (Some(25), 2)] {
            assert_eq!(cutoff.patience(), patience.map(micros));
            cutoff.record(patience.map(micros), micros(time));
        }
        assert_eq!(all.of(1000).patience(), None);
    }

    #[test]
    fn a_loop_runs_alone_while_that_is_faster() {
        assert_eq!(calls_alone(30, 2), 999);
        assert_eq!(calls_alone(10, 20), 11);
        assert_eq!(calls_alone(1000, 16_000), 0);
    }
}
