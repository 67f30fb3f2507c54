//! What a case runs on, and at which size.

use crate::case::Case;
use crate::case::Setting;
use crate::cuda::Baselines;
use crate::data::{Data, bits, uniform, vector};
use crate::loops::Real;
use crate::results::Comparison;
use hetacc::Array;
use hetacc::{Device, Queue, Report};
use std::path::Path;
use std::time::{Duration, Instant};

pub(crate) struct Rig {
    pub(crate) device: Device,
    pub(crate) setting: Setting,
    pub(crate) baselines: Baselines,
    pub(crate) rehearsal: bool,
}

impl Rig {
    pub(crate) fn new(case: &Case, libraries: &Path, rehearsal: bool) -> Rig {
        let setting = case.setting;
        let load = |name| Baselines::load(libraries, name, setting.fast_math);
        Rig {
            device: match (setting.on_cpu, rehearsal) {
                (true, _) => Device::CPU,
                (false, true) => Device::EMULATED,
                (false, false) => Device::GPU,
            },
            setting,
            baselines: case.baseline.map(load).unwrap_or_default(),
            rehearsal,
        }
    }

    pub(crate) fn run(&self, case: fn(&Rig) -> Comparison) -> Comparison {
        self.device.run(|| case(self))
    }

    /// `full`, except in a rehearsal.
    pub(crate) fn size(&self, full: usize, rehearsed: usize) -> usize {
        if self.rehearsal { rehearsed } else { full }
    }

    /// The sides of an array of `2^power` elements. The last ones are the longest.
    pub(crate) fn shape<const N: usize>(&self, power: usize) -> [usize; N] {
        std::array::from_fn(|axis| (1 << ((power + axis) / N)) - usize::from(self.setting.odd))
    }

    /// The sides of an array that is many times as large as any cache.
    pub(crate) fn large<const N: usize>(&self) -> [usize; N] {
        self.shape(self.size(28 - self.setting.halvings as usize, 15))
    }

    pub(crate) fn data<T: Copy + Send>(
        &self,
        len: usize,
        element: impl Fn(usize) -> T + Sync,
    ) -> Data<T> {
        let offset = self.setting.offset;
        let array = Array::from(vector(offset + len, |i| element(i.saturating_sub(offset))));
        Data { array, offset }
    }

    /// Room for a result.
    pub(crate) fn output<T: Copy + Default + Send>(&self, len: usize) -> Data<T> {
        self.data(len, |_| T::default())
    }

    pub(crate) fn random<T: Real>(&self, len: usize, seed: u64) -> Data<T> {
        self.data(len, |i| uniform(seed, i))
    }

    /// Random quarters from -1 to 1. Their sums and those of their products stay small enough to be
    /// exact in any order, so a check needs no tolerance.
    pub(crate) fn quarters<T: Real>(&self, len: usize, seed: u64) -> Data<T> {
        self.data(len, |i| T::of((bits(seed, i) % 9) as f64 / 4.0 - 1.0))
    }

    /// Calls `work`, whose marked loops must all run in parallel on this rig's device.
    pub(crate) fn observed(&self, work: impl FnOnce()) -> Report {
        let ((), report) = hetacc::observe(work);
        let name = self.device.to_string();
        let ran_there = |row: &hetacc::LoopReport| {
            row.parallel && row.devices.iter().all(|ran_on| ran_on.starts_with(&name))
        };
        assert!(
            !report.loops.is_empty() && report.loops.iter().all(ran_there),
            "a loop did not run in parallel on {name}:\n{report}"
        );
        report
    }

    /// The time of so many calls. As in `baseline.cuh`, it is between two events on a GPU, and
    /// several calls follow an untimed one, so that the device is busy when the first event comes.
    pub(crate) fn time(&self, calls: u32, mut work: impl FnMut()) -> Duration {
        if calls > 1 {
            work();
        }
        if self.setting.on_cpu {
            return wall_time(|| (0..calls).for_each(|_| work()));
        }
        let queue = Queue::current();
        let start = queue.event();
        (0..calls).for_each(|_| work());
        queue.event().duration_since(&start)
    }
}

pub(crate) fn wall_time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}
