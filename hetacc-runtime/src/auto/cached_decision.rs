//! A choice that stands for the next few calls, so that short ones do not each pay for making it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// From the highest bits: a key for the circumstances, whether the choice is the device, the calls that
/// it was made for, and those of them that are left. Threads may race, which only miscounts calls.
#[derive(Default)]
pub(crate) struct Habit(AtomicU64);

const KEY_SHIFT: u32 = 17;
const ON_DEVICE: u64 = 1 << 16;

impl Habit {
    /// Whether the call goes to the device, if the choice still stands.
    #[inline]
    pub(crate) fn follow(&self, key: u64) -> Option<bool> {
        let habit = self.0.load(Relaxed);
        ((habit ^ key) >> KEY_SHIFT == 0 && habit as u8 != 0).then(|| {
            self.0.store(habit - 1, Relaxed);
            habit & ON_DEVICE != 0
        })
    }

    /// Ends it, and says how many calls have followed it to that side.
    pub(crate) fn end(&self, on_device: bool) -> u32 {
        let habit = self.0.swap(0, Relaxed);
        let calls = ((habit >> 8) as u8).saturating_sub(habit as u8);
        u32::from(calls) * u32::from((habit & ON_DEVICE != 0) == on_device)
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
        let habit = Habit::default();
        let key = 0xabc << 40;
        assert_eq!(habit.follow(0), None);
        habit.form(key, true, 2);
        let followed = [key, !key, key, key].map(|key| habit.follow(key));
        assert_eq!(followed, [Some(true), None, Some(true), None]);
        assert_eq!((habit.end(true), habit.end(true)), (2, 0));
    }
}
