//! How launches are cut for a GPU with a watchdog, and for a huge loop that a panic should end early.
//!
//! A GPU that drives a display ends a kernel after about two seconds, and the process's context with
//! it. Nothing says beforehand how long a loop takes. So it starts with one wave of blocks, and each
//! launch is timed to size the next. A loop that has turned out short is launched whole for a while,
//! since the waits would cost more than it does.

use crate::support::sync::Lock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// A twentieth of the usual limit, since later iterations may take longer than those that were timed.
const LAUNCH_TIME: Duration = Duration::from_millis(100);
const MOST_GROWTH: f64 = 4.0;
/// However quick the first iterations were, the slow ones may all lie in one place.
const FEWEST_LAUNCHES: u32 = 16;
/// A call this short leaves a hundredfold margin.
const SHORT_CALL: Duration = Duration::from_millis(20);
/// Then a call is timed again, in case the data has made the loop slower.
const TRUSTED_CALLS: u32 = 64;

/// A reduction has as few parts as fill a GPU, so they run all at once. It gets this many times as many.
pub(crate) const FINER_PARTS: u64 = 64;

/// A GPU takes tens of milliseconds for so many iterations at the least, which hides the waits.
pub(crate) const HUGE_ITERATIONS: u64 = 1 << 36;

/// What the launches of one paced call share.
pub(crate) struct Pacing {
    /// The time that they have taken so far.
    pub(crate) taken: Lock<Duration>,
    /// The parts from this one on come after a panic.
    pub(crate) needless_from: AtomicU32,
}

impl Default for Pacing {
    fn default() -> Pacing {
        Pacing {
            taken: Lock::default(),
            needless_from: AtomicU32::new(u32::MAX),
        }
    }
}

/// The parts of the next launch, after one of `last` parts has `taken` so long. `wave` parts fill the
/// device, and there are `all` together.
pub(crate) fn next_launch(last: u32, taken: Duration, wave: u32, all: u32) -> u32 {
    let growth = LAUNCH_TIME.div_duration_f64(taken).min(MOST_GROWTH);
    ((f64::from(last) * growth) as u32)
        .min(all / FEWEST_LAUNCHES)
        .max(wave)
}

/// How many more calls of a loop, with one set of sizes, may be launched whole.
#[derive(Default)]
pub(crate) struct Trust(AtomicU32);

impl Trust {
    /// Whether this call may.
    pub(crate) fn spend(&self) -> bool {
        self.0
            .try_update(Relaxed, Relaxed, |calls| calls.checked_sub(1))
            .is_ok()
    }

    /// After a call whose launches have `taken` so long together.
    pub(crate) fn earn(&self, taken: Duration) {
        self.0
            .store(if taken < SHORT_CALL { TRUSTED_CALLS } else { 0 }, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launches_grow_to_their_time_between_a_wave_and_a_sixteenth() {
        let next = |last, milliseconds| {
            next_launch(last, Duration::from_millis(milliseconds), 100, 160_000)
        };
        assert_eq!(
            [next(100, 0), next(400, 50), next(800, 400)],
            [400, 800, 200]
        );
        assert_eq!([next(100, 900), next(9000, 1)], [100, 10_000]);
    }

    #[test]
    fn only_a_short_loop_is_trusted_and_not_for_good() {
        let trust = Trust::default();
        let trusted_calls = || {
            std::iter::repeat_with(|| trust.spend())
                .take_while(|&is| is)
                .count()
        };
        assert_eq!(trusted_calls(), 0);
        trust.earn(Duration::from_millis(1));
        assert_eq!(trusted_calls(), 64);
        trust.earn(Duration::from_millis(500));
        assert_eq!(trusted_calls(), 0);
    }
}
