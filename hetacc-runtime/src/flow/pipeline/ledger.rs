//! What a batch takes in each stage, and so where the stages that are free to choose go.

use super::StageReport;
use crate::support::series::Series;
use std::time::Duration;

/// A stage changes sides only where that leaves at most this much of its side's load.
const WORTH_A_MOVE: f64 = 0.9;
/// The first batch on a side pays for starting it.
const TRIALS: u32 = 2;

pub(super) struct Ledger(Vec<Account>);

/// Its arrays have the CPU first, and then the device.
#[derive(Default)]
struct Account {
    /// Stages on one device have the same number.
    device: Option<usize>,
    is_free: bool,
    is_on_device: bool,
    latest: [Series; 2],
    batches: [u64; 2],
    times: [Duration; 2],
}

impl Account {
    fn load(&self) -> f64 {
        self.latest[usize::from(self.is_on_device)]
            .typical()
            .unwrap_or(0.0)
    }
}

impl Ledger {
    /// From each stage's device, and whether it may run on the CPU instead.
    pub(super) fn new(stages: impl Iterator<Item = (Option<usize>, bool)>) -> Ledger {
        let open = |(device, is_free): (Option<usize>, bool)| Account {
            device,
            is_free: is_free && device.is_some(),
            is_on_device: device.is_some(),
            ..Account::default()
        };
        Ledger(stages.map(open).collect())
    }

    pub(super) fn device_of(&self, stage: usize) -> Option<usize> {
        self.0[stage].device
    }

    /// Whether the stage's next batch goes to its device.
    pub(super) fn place(&mut self, stage: usize) -> bool {
        let current = &self.0[stage];
        if !current.is_free {
            return current.is_on_device;
        }
        let load = |on_device: bool| {
            let is_there = |(other, account): &(usize, &Account)| {
                let shares = !on_device || account.device == current.device;
                *other != stage && account.is_on_device == on_device && shares
            };
            let others = self.0.iter().enumerate().filter(is_there);
            // A side that it has not tried may take no time at all.
            let series = current.latest[usize::from(on_device)];
            let time = series.typical().filter(|_| series.count >= TRIALS);
            others.map(|(_, account)| account.load()).sum::<f64>() + time.unwrap_or(0.0)
        };
        let moves = load(!current.is_on_device) < WORTH_A_MOVE * load(current.is_on_device);
        self.0[stage].is_on_device ^= moves;
        self.0[stage].is_on_device
    }

    pub(super) fn book(&mut self, stage: usize, on_device: bool, time: Duration) {
        let account = &mut self.0[stage];
        let side = usize::from(on_device);
        account.latest[side].push(time.as_secs_f64());
        account.batches[side] += 1;
        account.times[side] += time;
    }

    pub(super) fn report(&self, stage: usize, name: &str) -> StageReport {
        let Account { batches, times, .. } = self.0[stage];
        StageReport {
            name: name.to_owned(),
            cpu_batches: batches[0],
            cpu_time: times[0],
            device_batches: batches[1],
            device_time: times[1],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Side = (Option<usize>, bool);

    const CPU: Side = (None, false);
    const DEVICE: Side = (Some(0), false);
    const EITHER: Side = (Some(0), true);

    /// Each stage's batches on its device, of 100, if they take so many ms on the CPU and there.
    fn on_device<const N: usize>(stages: [(Side, [u64; 2]); N]) -> [u64; N] {
        let mut ledger = Ledger::new(stages.iter().map(|stage| stage.0));
        for (stage, (_, times)) in (0..100).flat_map(|_| stages.iter().enumerate()) {
            let side = ledger.place(stage);
            ledger.book(stage, side, Duration::from_millis(times[usize::from(side)]));
        }
        std::array::from_fn(|stage| ledger.report(stage, "").device_batches)
    }

    #[test]
    fn a_free_stage_goes_to_the_less_loaded_side() {
        let around = |first, second, times| {
            on_device([
                (CPU, [first; 2]),
                (DEVICE, [second; 2]),
                (EITHER, times),
                (CPU, [8; 2]),
            ])
        };
        assert_eq!(around(10, 30, [5, 5]), [0, 100, 0, 0]);
        assert_eq!(around(40, 30, [5, 5]), [0, 100, 100, 0]);
        assert_eq!(around(10, 30, [50, 1]), [0, 100, 98, 0]);
    }

    #[test]
    fn free_stages_spread_out_and_another_devices_load_does_not_count() {
        let [first, second] = on_device([(EITHER, [10, 10]); 2]);
        assert!(first.min(second) <= 2 && first.max(second) >= 98);
        let elsewhere = ((Some(1), false), [99; 2]);
        assert_eq!(
            on_device([(CPU, [9; 2]), elsewhere, (EITHER, [5; 2])])[2],
            100
        );
    }
}
