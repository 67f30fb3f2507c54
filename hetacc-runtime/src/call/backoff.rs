//! Spares most calls an attempt that has failed in those before: exponential backoff.

use crate::support::sync::Lock;

/// No more calls in a row do without.
const MOST_SKIPPED: u32 = 64;

pub(crate) struct Backoff {
    /// How many calls are yet to do without, and how many will after the next failure.
    skips: Lock<(u32, u32)>,
}

impl Backoff {
    pub(super) const fn new() -> Backoff {
        Backoff {
            skips: Lock::new((0, 0)),
        }
    }

    pub(crate) fn is_worth_a_try(&self) -> bool {
        let (left, _) = &mut *self.skips.lock();
        std::mem::replace(left, left.saturating_sub(1)) == 0
    }

    /// One failure alone costs no later call its attempt.
    pub(crate) fn note(&self, has_failed: bool) {
        let (left, next) = &mut *self.skips.lock();
        *left = if has_failed { *next } else { 0 };
        *next = if has_failed {
            (2 * *next).clamp(1, MOST_SKIPPED)
        } else {
            0
        };
    }
}
