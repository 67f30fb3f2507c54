//! The arithmetic behind `HETACC_DEVICE=auto`, and behind the choice of a number of devices or a
//! pipeline. It measures nothing, and starts nothing.
//!
//! ```
//! use hetacc::model::Trip;
//! use std::time::Duration;
//!
//! let ms = Duration::from_millis;
//! let trip = Trip { upload: ms(1), launch: ms(0), kernel: ms(1) / 2, download: ms(1) };
//! assert!(!trip.beats(ms(2)));
//! assert!(trip.spread_over(100.0).beats(ms(2)));
//! assert_eq!(trip.kernel_budget(ms(10)), Some(ms(8)));
//! ```

use std::time::Duration;

/// What one call of a loop takes on a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trip {
    /// The copies to the device.
    pub upload: Duration,
    /// All that does not grow with the loop: the launch, and the latency of the copies.
    pub launch: Duration,
    /// The iterations.
    pub kernel: Duration,
    /// The copies back.
    pub download: Duration,
}

impl Trip {
    /// All four together.
    pub fn total(&self) -> Duration {
        self.around_kernel().saturating_add(self.kernel)
    }

    fn around_kernel(&self) -> Duration {
        self.upload
            .saturating_add(self.launch)
            .saturating_add(self.download)
    }

    /// Whether it is faster than a call that takes `cpu`. A tie stays on the CPU.
    pub fn beats(&self, cpu: Duration) -> bool {
        self.total() < cpu
    }

    /// The time below which any kernel beats `cpu`. `None` if the rest takes that long already.
    pub fn kernel_budget(&self, cpu: Duration) -> Option<Duration> {
        cpu.checked_sub(self.around_kernel())
            .filter(|left| !left.is_zero())
    }

    /// Each of so many calls, if the data crosses once for them all. Fewer than 1 count as 1.
    #[must_use]
    pub fn spread_over(&self, calls: f64) -> Trip {
        let spread = |copies: Duration| duration(copies.as_secs_f64() / calls.max(1.0));
        Trip {
            upload: spread(self.upload),
            download: spread(self.download),
            ..*self
        }
    }

    /// The size above which the device wins, if this trip and `cpu` are for `size`, and all but the
    /// launch grows in proportion. `None` if it wins at no size.
    pub fn break_even(&self, cpu: Duration, size: f64) -> Option<f64> {
        let saved = cpu.checked_sub(self.total() - self.launch)?;
        (!saved.is_zero()).then(|| size * self.launch.div_duration_f64(saved))
    }
}

/// Amdahl's law: how much faster a program gets if all but its `serial_share` gets `factor` times
/// faster.
///
/// ```
/// assert_eq!(format!("{:.2}", hetacc::model::speed_up(0.1, 1000.0)), "9.91");
/// ```
pub fn speed_up(serial_share: f64, factor: f64) -> f64 {
    (serial_share + (1.0 - serial_share) / factor).recip()
}

/// A job that takes `T(1 - p) + Tp/N + cN` on `N` devices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// `T`: its work on one device.
    pub time: Duration,
    /// `p`: the part of that which devices can share, from 0 to 1.
    pub parallel_share: f64,
    /// `c`: what each device adds, such as its launches and its halos.
    pub cost_of_each: Duration,
}

impl Scaling {
    /// Its time on so many devices. No device counts as one.
    pub fn time_on(&self, devices: usize) -> Duration {
        let share = self.parallel_share.clamp(0.0, 1.0);
        let count = devices.max(1) as f64;
        let work = self.time.as_secs_f64() / speed_up(1.0 - share, count);
        duration(work + self.cost_of_each.as_secs_f64() * count)
    }

    /// The fastest number of devices from 1 to `most`. Of equal ones it is the lower.
    pub fn best_count(&self, most: usize) -> usize {
        let shared = self.time.as_secs_f64() * self.parallel_share.clamp(0.0, 1.0);
        let ideal = (shared / self.cost_of_each.as_secs_f64()).sqrt();
        let [below, above] =
            [ideal.floor(), ideal.ceil()].map(|count| (count as usize).clamp(1, most.max(1)));
        std::cmp::min_by_key(below, above, |&count| self.time_on(count))
    }
}

/// What some batches take in a [`Pipeline`](crate::flow::Pipeline), and without one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overlap {
    /// One stage after the other.
    pub in_sequence: Duration,
    /// The first batch passes all stages, and the busiest processor sets the pace of the others.
    pub overlapped: Duration,
}

impl Overlap {
    /// From each processor's stages, with their times for one batch.
    ///
    /// ```
    /// use hetacc::model::Overlap;
    ///
    /// let ms = std::time::Duration::from_millis;
    /// let (cpu, gpu) = ([ms(10), ms(8)], [ms(30), ms(5)]);
    /// assert_eq!(Overlap::of(&[&cpu, &gpu], 10).overlapped, ms(368));
    /// ```
    pub fn of(processors: &[&[Duration]], batches: u32) -> Overlap {
        let loads = processors
            .iter()
            .map(|stages| total(stages.iter().copied()));
        let one = total(loads.clone());
        let pace = loads.max().unwrap_or_default();
        let later = |count| one.saturating_add(pace.saturating_mul(count));
        Overlap {
            in_sequence: one.saturating_mul(batches),
            overlapped: batches.checked_sub(1).map_or(Duration::ZERO, later),
        }
    }
}

fn total(times: impl Iterator<Item = Duration>) -> Duration {
    times.fold(Duration::ZERO, Duration::saturating_add)
}

/// The nearest there is. NaN is none.
pub(crate) fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn trip(kernel: Duration) -> Trip {
        Trip {
            upload: MS,
            launch: Duration::ZERO,
            kernel,
            download: MS,
        }
    }

    #[test]
    fn copies_keep_a_short_job_on_the_cpu() {
        assert_eq!(trip(MS / 2).total(), 5 * MS / 2);
        assert!(!trip(MS / 2).beats(2 * MS));
        assert_eq!(trip(MS / 2).kernel_budget(2 * MS), None);
    }

    #[test]
    fn any_kernel_within_the_budget_wins() {
        assert_eq!(trip(MS).kernel_budget(10 * MS), Some(8 * MS));
        assert!(trip(8 * MS - Duration::from_nanos(1)).beats(10 * MS));
        assert!(!trip(8 * MS).beats(10 * MS));
    }

    #[test]
    fn resident_data_pays_for_its_copies_over_many_calls() {
        assert_eq!(trip(MS / 2).spread_over(4.0).total(), MS);
        assert_eq!(
            [0.0, f64::NAN].map(|calls| trip(MS).spread_over(calls)),
            [trip(MS); 2]
        );
    }

    #[test]
    fn the_launch_sets_the_size_at_which_the_choice_flips() {
        let trip = Trip {
            launch: 6 * MS,
            ..trip(MS)
        };
        assert_eq!(trip.break_even(5 * MS, 1000.0), Some(3000.0));
        assert_eq!(trip.break_even(3 * MS, 1000.0), None);
    }

    #[test]
    fn the_serial_share_bounds_the_speed_up() {
        assert!((speed_up(0.1, 1000.0) - 9.91).abs() < 0.005);
        assert_eq!(
            (speed_up(0.1, f64::INFINITY), speed_up(0.0, 4.0)),
            (10.0, 4.0)
        );
    }

    #[test]
    fn the_busiest_processor_sets_a_pipelines_pace() {
        let times = |cpu: &[Duration], device: &[Duration], batches| {
            let found = Overlap::of(&[cpu, device], batches);
            [found.in_sequence, found.overlapped].map(|time| time.as_millis())
        };
        let [a, b, c, d] = [10, 30, 5, 8].map(|count| count * MS);
        assert_eq!(times(&[a, d], &[b, c], 10), [530, 368]);
        assert_eq!(times(&[a, d], &[b, c], 100), [5300, 3518]);
        assert_eq!(times(&[a, c, d], &[b], 100), [5300, 53 + 99 * 30]);
        assert_eq!(times(&[a], &[b], 0), [0, 0]);
        let longest = Duration::MAX;
        assert_eq!(times(&[longest, a], &[b], 1), [longest.as_millis(); 2]);
    }

    #[test]
    fn the_best_count_is_the_fastest_of_all() {
        let job = |parallel_share, micros| Scaling {
            time: 100 * MS,
            parallel_share,
            cost_of_each: Duration::from_micros(micros),
        };
        assert_eq!(
            (job(0.9, 10_000).best_count(64), job(0.9, 10_000).time_on(3)),
            (3, 70 * MS)
        );
        for share in [0.0, 0.3, 0.9, 1.0] {
            for (micros, most) in [0, 7, 1000, 2500, 500_000]
                .into_iter()
                .flat_map(|c| [1, 8, 200].map(|most| (c, most)))
            {
                let job = job(share, micros);
                assert_eq!(
                    Some(job.best_count(most)),
                    (1..=most).min_by_key(|&count| job.time_on(count))
                );
            }
        }
    }
}
