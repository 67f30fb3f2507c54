//! Static load balancing: each device's share of a loop follows its measured speed.

/// Shares change only where that would shorten a call by this much, since their data has to move.
const WORTH_A_CHANGE: f64 = 1.04;
/// Once there are many calls, each counts this much less than the next.
const SLOWEST_DECAY: f64 = 0.97;

/// Deals `units` out so that the slowest ends soonest, with at most `most` for each unless they cannot
/// have all. Each gets one if there are enough, so that it goes on being measured.
pub(crate) fn apportion(units: u64, speeds: &[f64], most: &[u64]) -> Vec<u64> {
    let fit = most
        .iter()
        .fold(0_u64, |all, &limit| all.saturating_add(limit))
        >= units;
    let most = |at: usize| if fit { most[at].min(units) } else { units };
    let least = u64::from(units >= speeds.len() as u64);
    let mut counts: Vec<_> = (0..speeds.len()).map(|at| least.min(most(at))).collect();
    let mut step = units.next_power_of_two();
    let mut left = units - counts.iter().sum::<u64>();
    while left != 0 {
        // Steps that are small beside what is left lead to the same counts as single units would.
        while step > 1 && step > left / (2 * speeds.len() as u64) {
            step /= 2;
        }
        let more = |at: usize| step.min(most(at) - counts[at]);
        let end = |at: usize| (counts[at] + more(at)) as f64 / speeds[at];
        let open = (0..speeds.len()).filter(|&at| more(at) != 0);
        let next = open
            .min_by(|&a, &b| end(a).total_cmp(&end(b)))
            .expect("they can have all");
        let more = more(next);
        (counts[next], left) = (counts[next] + more, left - more);
    }
    counts
}

/// The speeds of some devices, from the calls that they have shared.
pub(crate) struct Balance {
    weights: Vec<f64>,
    /// The seconds that each would have needed for those calls alone. Later ones count more.
    costs: Vec<f64>,
    calls: f64,
}

impl Balance {
    pub(crate) fn new(weights: Vec<f64>) -> Balance {
        let costs = vec![0.0; weights.len()];
        Balance {
            weights,
            costs,
            calls: 0.0,
        }
    }

    pub(crate) fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// Takes each device's part of a call's iterations, and its seconds.
    pub(crate) fn record(&mut self, call: &[(f64, f64)]) {
        if call
            .iter()
            .any(|&(part, seconds)| part <= 0.0 || seconds <= 0.0)
        {
            return;
        }
        // The first calls find caches cold and threads asleep, so they are soon forgotten.
        let decay = (self.calls / (self.calls + 4.0)).min(SLOWEST_DECAY);
        self.calls += 1.0;
        for (cost, (part, seconds)) in self.costs.iter_mut().zip(call) {
            *cost = decay * *cost + seconds / part;
        }
        let speeds: Vec<_> = self.costs.iter().map(|cost| cost.recip()).collect();
        let slowest = (self.weights.iter().zip(&self.costs)).map(|(weight, cost)| weight * cost);
        let now = slowest.fold(0.0, f64::max) / self.weights.iter().sum::<f64>();
        if now * speeds.iter().sum::<f64>() > WORTH_A_CHANGE {
            self.weights = speeds;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANY: u64 = u64::MAX;

    #[test]
    fn equal_devices_spread_the_remainder() {
        assert_eq!(
            apportion(16_777_827, &[1.0; 2], &[ANY; 2]),
            [8_388_914, 8_388_913]
        );
        for (units, devices) in (0..70).flat_map(|units| (1..10).map(move |count| (units, count))) {
            let expected = (0..devices).map(|at| units / devices + u64::from(at < units % devices));
            let counts = apportion(
                units,
                &vec![1.0; devices as usize],
                &vec![ANY; devices as usize],
            );
            assert_eq!(counts, Vec::from_iter(expected));
        }
    }

    #[test]
    fn shares_follow_speed_within_memory() {
        assert_eq!(apportion(1000, &[1.0, 3.0], &[ANY; 2]), [250, 750]);
        assert_eq!(
            apportion(1000, &[1.0, 6.0, 3.0], &[ANY, 200, ANY]),
            [200, 200, 600]
        );
        assert_eq!(apportion(1000, &[1.0, 1e9], &[ANY; 2]), [1, 999]);
        assert_eq!(apportion(1000, &[1.0, 1.0], &[0, ANY]), [0, 1000]);
        // What fits nowhere is streamed.
        assert_eq!(apportion(1000, &[1.0, 3.0], &[10, 10]), [250, 750]);
    }

    #[test]
    fn a_balance_follows_the_speeds_and_not_their_noise() {
        let mut balance = Balance::new(vec![1.0; 2]);
        let ratio = |balance: &Balance| balance.weights()[1] / balance.weights()[0];
        balance.record(&[(0.5, 1.5), (0.5, 0.5)]);
        assert!((ratio(&balance) - 3.0).abs() < 1e-9);
        let settled = balance.weights().to_vec();
        for noise in [1.03, 0.97].repeat(20) {
            balance.record(&[(0.25, 0.75 * noise), (0.75, 0.75)]);
        }
        assert_eq!(balance.weights(), settled);
        (0..60).for_each(|_| balance.record(&[(0.25, 0.25), (0.75, 0.75)]));
        assert!((ratio(&balance) - 1.0).abs() < 0.1);
    }
}
