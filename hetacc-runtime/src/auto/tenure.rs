//! For how many calls `auto` expects an array to stay where it is sent.
//!
//! Nothing says how long a program goes on. So an array moves once staying has cost as much as the
//! move would, which is never worse than twice the best choice. After each stay that did not repay
//! its copies, the next move has to be earned several times over.

/// How much longer an array waits after each such stay.
const WARINESS: f64 = 4.0;
const MOST_SETBACKS: i32 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tenure {
    /// The calls on either side.
    age: u32,
    /// The calls on the device since it went there, and those of the stay before.
    calls: u32,
    last_stay: Option<u32>,
    /// The seconds that this stay has saved, less its copies.
    profit: f64,
    /// The seconds that the other side would have saved since the last move: positive for the device.
    lean: f64,
    setbacks: i32,
}

impl Tenure {
    pub(crate) fn age(self) -> u32 {
        self.age
    }

    /// For how many calls the array could have stayed on the device, as far as that is known.
    pub(crate) fn life(self) -> u32 {
        self.last_stay.unwrap_or(self.age).max(self.calls)
    }

    /// Over how many calls a move to the device counts, if each saves `gain` seconds there, and the
    /// loop's arrays before this one had that `life`.
    pub(crate) fn calls_on_device(self, gain: f64, life: u32) -> f64 {
        let stay = self.last_stay.unwrap_or(life.saturating_sub(self.age));
        (self.earned(self.lean, gain)).max(self.calls.max(stay).into())
    }

    /// The same for a move to the host.
    pub(crate) fn calls_on_host(self, gain: f64) -> f64 {
        self.earned(-self.lean, -gain)
    }

    fn earned(self, lean: f64, gain: f64) -> f64 {
        let missed = if gain > 0.0 {
            lean.max(0.0) / gain
        } else {
            0.0
        };
        1.0 + missed / WARINESS.powi(self.setbacks)
    }

    /// So many calls have each been `gain` seconds faster there. The last needed these copies.
    pub(crate) fn ran_on_device(&mut self, calls: u32, gain: f64, [upload, download]: [f64; 2]) {
        // Whatever took the elements from the device has ended their stay.
        if upload != 0.0 && self.is_running() {
            self.end();
        }
        let gain = gain * f64::from(calls);
        self.age = self.age.saturating_add(calls);
        self.calls = self.calls.saturating_add(calls);
        self.profit += gain - upload - download;
        self.lean = (self.lean + gain).min(0.0);
    }

    /// So many calls would each have been `gain` seconds faster on the device.
    pub(crate) fn ran_on_host(&mut self, calls: u32, gain: f64) {
        self.age = self.age.saturating_add(calls);
        self.lean = (self.lean + gain * f64::from(calls)).max(0.0);
    }

    pub(crate) fn is_running(self) -> bool {
        self.calls != 0
    }

    /// The host has taken the array back.
    pub(crate) fn end(&mut self) {
        *self = Tenure {
            age: self.age,
            last_stay: Some(self.calls),
            setbacks: match self.profit > 0.0 {
                true => 0,
                false => (self.setbacks + 1).min(MOST_SETBACKS),
            },
            ..Tenure::default()
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_is_earned_by_the_calls_that_missed_it() {
        let mut tenure = Tenure::default();
        assert_eq!(tenure.calls_on_device(0.5, 0), 1.0);
        tenure.ran_on_host(8, 0.5);
        assert_eq!(
            (tenure.calls_on_device(0.5, 0), tenure.calls_on_host(0.5)),
            (9.0, 1.0)
        );
        tenure.ran_on_host(2, -1.0);
        assert_eq!(tenure.calls_on_device(0.5, 0), 5.0);
    }

    #[test]
    fn an_array_that_came_back_expects_its_last_stay_and_is_wary_unless_that_paid() {
        for (upload, earned) in [(2.0, 5.0), (1.0, 17.0)] {
            let mut tenure = Tenure::default();
            tenure.ran_on_device(3, 0.5, [upload, 0.0]);
            tenure.end();
            assert_eq!(tenure.calls_on_device(0.5, 100), 3.0);
            tenure.ran_on_host(16, 0.5);
            assert_eq!(tenure.calls_on_device(0.5, 100), earned);
        }
    }

    #[test]
    fn an_array_that_is_uploaded_for_every_call_expects_no_stay() {
        let mut tenure = Tenure::default();
        tenure.ran_on_device(1000, 0.5, [2.0, 0.0]);
        (0..2).for_each(|_| tenure.ran_on_device(1, 0.5, [2.0, 0.0]));
        assert_eq!(tenure.calls_on_device(0.5, 0), 1.0);
        tenure.ran_on_host(40, 0.5);
        assert_eq!(tenure.calls_on_device(0.5, 0), 11.0);
    }

    #[test]
    fn a_small_loop_does_not_take_an_array_from_the_large_ones() {
        let mut tenure = Tenure::default();
        for _ in 0..100 {
            tenure.ran_on_device(1, 1.0, [0.0; 2]);
            tenure.ran_on_device(1, -0.25, [0.0; 2]);
        }
        assert_eq!(tenure.calls_on_host(-0.25), 2.0);
    }
}
