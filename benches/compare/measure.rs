//! Takes times, and refuses those of wrong results.

use hetacc::Device;
use rayon::prelude::*;
use std::fmt::Debug;
use std::time::{Duration, Instant};

/// The first call loads a kernel, and the second finds its memory in the pool.
const WARM_UPS: usize = 2;
/// Few, because each one copies gigabytes.
pub(crate) const GPU_SAMPLES: usize = 9;
/// More, because threads are noisier than a GPU.
pub(crate) const CPU_SAMPLES: usize = 21;
/// The elements that a thread fills or checks at a time.
const CHUNK: usize = 1 << 16;

/// How long one call took.
pub(crate) struct Times {
    /// On a GPU, between two events around the launch.
    pub(crate) kernel: Duration,
    /// By the host's clock, with the copies.
    pub(crate) whole: Duration,
}

/// Times a call of one marked loop, which must run in parallel on `device`.
pub(crate) fn offloaded(device: Device, work: impl FnOnce()) -> Times {
    let (whole, report) = hetacc::observe(|| device.run(|| wall_time(work)));
    let [only] = &report.loops[..] else {
        panic!("a case calls one marked loop:\n{report}");
    };
    let name = device.to_string();
    let ran_there = only.devices.iter().all(|ran_on| ran_on.starts_with(&name));
    assert!(
        only.parallel && ran_there,
        "the loop did not run in parallel on {name}:\n{report}"
    );
    Times {
        kernel: only.kernel_time,
        whole,
    }
}

pub(crate) fn wall_time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// `len` values in `-1.0..1.0`. With both signs, a sum stays small enough to show a missing term.
pub(crate) fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut values = vec![0.0; len];
    values
        .par_chunks_mut(CHUNK)
        .enumerate()
        .for_each(|(number, chunk)| {
            let mut random = fastrand::Rng::with_seed(seed << 32 | number as u64);
            chunk.fill_with(|| 2.0 * random.f32() - 1.0);
        });
    values
}

/// Whether `sum` is the `exact` sum of so many [`random`] terms, but for rounding in any order
/// that a parallel sum might take.
pub(crate) fn is_close_sum(sum: f32, exact: f64, terms: usize) -> bool {
    (f64::from(sum) - exact).abs() < 2e-5 * (terms as f64).sqrt()
}

/// The array that both sides of a case compute.
pub(crate) struct Output<Before, IsRight> {
    pub(crate) len: usize,
    /// What an element holds when a call starts.
    pub(crate) before: Before,
    /// Whether the element at an index has the right value after it.
    pub(crate) is_right: IsRight,
}

impl<T, Before, IsRight> Output<Before, IsRight>
where
    T: Copy + Debug + Default + Send + Sync,
    Before: Fn(usize) -> T + Sync,
    IsRight: Fn(usize, T) -> bool + Sync,
{
    /// Lets the sides take turns, so that a change in the machine's load or clocks meets both.
    /// Every element is reset before each call and checked after it.
    pub(crate) fn compare(
        &self,
        samples: usize,
        mut hetacc: impl FnMut(&mut [T]) -> Duration,
        mut baseline: impl FnMut(&mut [T]) -> Duration,
    ) -> Comparison {
        let mut values = vec![T::default(); self.len];
        let mut turn = |_| {
            let first = self.checked("hetacc", &mut values, &mut hetacc);
            (
                first,
                self.checked("the baseline", &mut values, &mut baseline),
            )
        };
        let turns: Vec<_> = (0..WARM_UPS + samples).map(&mut turn).collect();
        let (hetacc, baseline) = turns[WARM_UPS..].iter().copied().unzip();
        Comparison {
            hetacc: Samples(hetacc),
            baseline: Samples(baseline),
        }
    }

    fn checked(
        &self,
        side: &str,
        values: &mut [T],
        call: &mut impl FnMut(&mut [T]) -> Duration,
    ) -> Duration {
        values
            .par_chunks_mut(CHUNK)
            .enumerate()
            .for_each(|(number, chunk)| {
                for (at, value) in (number * CHUNK..).zip(chunk) {
                    *value = (self.before)(at);
                }
            });
        let time = call(values);
        let wrong = values
            .par_chunks(CHUNK)
            .enumerate()
            .find_map_first(|(number, chunk)| {
                (number * CHUNK..)
                    .zip(chunk)
                    .find(|&(at, &value)| !(self.is_right)(at, value))
            });
        if let Some((at, value)) = wrong {
            panic!("{side} gave a wrong result: element {at} is {value:?}");
        }
        assert!(!time.is_zero(), "{side} measured no time");
        time
    }
}

/// An output that starts as NaNs, so that an element which is never written is wrong.
pub(crate) fn poisoned<IsRight: Fn(usize, f32) -> bool>(
    len: usize,
    is_right: IsRight,
) -> Output<impl Fn(usize) -> f32 + Sync, IsRight> {
    Output {
        len,
        before: |_| f32::NAN,
        is_right,
    }
}

/// The times of one side, in the order they were taken.
pub(crate) struct Samples(pub(crate) Vec<Duration>);

impl Samples {
    pub(crate) fn median(&self) -> Duration {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted[sorted.len() / 2]
    }
}

pub(crate) struct Comparison {
    pub(crate) hetacc: Samples,
    pub(crate) baseline: Samples,
}

impl Comparison {
    /// hetacc's speed as a multiple of the baseline's.
    pub(crate) fn speed(&self) -> f64 {
        self.baseline
            .median()
            .div_duration_f64(self.hetacc.median())
    }

    /// How much longer hetacc takes, in seconds.
    pub(crate) fn extra_seconds(&self) -> f64 {
        self.hetacc.median().as_secs_f64() - self.baseline.median().as_secs_f64()
    }
}
