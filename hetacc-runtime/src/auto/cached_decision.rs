//! A cached decision of `auto`. It stands for the next few calls, so that short ones do not each pay for
//! making it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// From the highest bits: a key for the circumstances, whether the choice is the device, the calls that
/// it was made for, and those of them that are left. Threads may race, which only miscounts calls.
#[derive(Default)]
pub(crate) struct CachedDecision(AtomicU64);

const KEY_SHIFT: u32 = 17;
const ON_DEVICE: u64 = 1 << 16;

impl CachedDecision {
    /// Whether the call goes to the device, if the choice still stands.
    #[inline]
    pub(crate) fn follow(&self, key: u64) -> Option<bool> {
        let decision = self.0.load(Relaxed);
        ((decision ^ key) >> KEY_SHIFT == 0 && decision as u8 != 0).then(|| {
            self.0.store(decision - 1, Relaxed);
            decision & ON_DEVICE != 0
        })
    }

    /// Ends it, and says how many calls have followed it to that side.
    pub(crate) fn end(&self, on_device: bool) -> u32 {
        let decision = self.0.swap(0, Relaxed);
        let calls = ((decision >> 8) as u8).saturating_sub(decision as u8);
        u32::from(calls) * u32::from((decision & ON_DEVICE != 0) == on_device)
    }

    pub(crate) fn form(&self, key: u64, on_device: bool, calls: u8) {
        let side = if on_device { ON_DEVICE } else { 0 };
        self.0.store(
            key >> KEY_SHIFT << KEY_SHIFT | side | (u64::from(calls) * 0x101),
            Relaxed,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_habit_lasts_for_its_calls_in_its_circumstances() {
        let decision = CachedDecision::default();
        let key = 0xabc << 40;
        assert_eq!(decision.follow(0), None);
        decision.form(key, true, 2);
        let followed = [key, !key, key, key].map(|key| decision.follow(key));
        assert_eq!(followed, [Some(true), None, Some(true), None]);
        assert_eq!((decision.end(true), decision.end(true)), (2, 0));
    }
}
