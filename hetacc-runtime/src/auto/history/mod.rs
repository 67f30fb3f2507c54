//! What a loop's calls have taken on each side, and the choice that follows. Times are in seconds.

use crate::auto::Tenure;
use crate::context::DeviceId;
use crate::model::{Trip, duration};
use crate::report::Stopwatch;
use crate::support::series::Series;
use smallvec::SmallVec;
use std::collections::VecDeque;

/// What the driver takes to compile and load a kernel.
const LOAD: f64 = 0.02;
/// A kernel that has not been timed is hoped to be so many times as fast as the CPU.
const HOPED_SPEED_UP: f64 = 64.0;
/// So many calls make each side known. The first of the device's are timed by the device, which slows
/// them, and the others by the host.
const CPU_TRIALS: u32 = 3;
const DEVICE_TRIALS: u32 = 6;
const TIMED_TRIALS: u32 = 3;
/// A call of fewer seconds needs more trials: it may be several times as fast once it runs on one thread.
const BRIEF: f64 = 200e-6;
const BRIEF_TRIALS: u32 = 12;
/// The loser is tried again once the winner has run for so many times what that would waste.
const PATIENCE: f64 = 200.0;
/// Sizes within a factor of `2^(1/CLASSES)` share their measurements.
const CLASSES: f64 = 4.0;
const MOST_ENTRIES: usize = 256;

/// One call, before the choice.
pub(crate) struct Case {
    pub(crate) device: DeviceId,
    /// Its iterations, times the steps of their inner loops.
    pub(crate) steps: f64,
    /// The least that the CPU could take, and its threads.
    pub(crate) least_on_cpu: f64,
    pub(crate) threads: f64,
    /// What each call on the device takes apart from its kernel.
    pub(crate) launch: f64,
    pub(crate) upload: f64,
    pub(crate) download: f64,
    pub(crate) moves: SmallVec<[Move; 4]>,
    /// What is yet to be earned of the time that the device takes to start.
    pub(crate) start: f64,
}

/// What a resident array takes to change sides.
pub(crate) struct Move {
    pub(crate) tenure: Tenure,
    /// For the device: what that lacks, and what the host will then lack.
    pub(crate) upload: f64,
    pub(crate) download: f64,
    /// For the CPU: what that lacks.
    pub(crate) to_host: f64,
}

pub(crate) struct Choice {
    pub(crate) on_device: bool,
    /// Whether it goes there to be measured.
    pub(crate) is_trial: bool,
    pub(crate) is_timed: bool,
    /// The estimates, with the moves spread over the calls that are expected to follow.
    pub(crate) cpu: f64,
    pub(crate) trip: Trip,
    /// What the device saves once the arrays are there.
    pub(crate) gain: f64,
    /// Whether a resident array changes sides for it.
    pub(crate) moves: bool,
}

/// What a call took.
pub(crate) enum Seen {
    Cpu(f64),
    /// Its kernels if it was timed, and the host's time unless that waited for earlier work too.
    Device(Option<Stopwatch>, Option<f64>),
    /// The device could not take it.
    Refused,
}

pub(crate) struct History {
    entries: VecDeque<Entry>,
    /// What the device would have saved before it first ran the loop.
    forgone: f64,
}

/// The calls of one size that copy about as much.
struct Entry {
    device: DeviceId,
    class: [i32; 2],
    steps: f64,
    /// Each for one step.
    cpu: Series,
    kernel: Series,
    whole_call: Series,
    /// A kernel that may not have ended, with its steps.
    pending: VecDeque<(Stopwatch, f64)>,
    device_calls: u32,
    /// Until the next retrial.
    is_refused: bool,
    /// Its youngest resident array at the last call, and the life of the one before that.
    youngest: Tenure,
    life: u32,
    /// The winner's time since the loser was last tried, how often that was, and the calls left of it.
    since_retrial: f64,
    retrials: i32,
    retrial: Option<(bool, u32)>,
}

impl History {
    pub(crate) const fn new() -> History {
        History {
            entries: VecDeque::new(),
            forgone: 0.0,
        }
    }

    pub(crate) fn choose(&mut self, case: &Case) -> Choice {
        let at = self.find(case);
        self.entries[at].read_kernels();
        self.entries[at].follow_arrays(case);
        let on_cpu = self.on_cpu(at, case);
        let entry = &self.entries[at];
        let [upload, launch, kernel, download] = self.on_device(at, case, on_cpu);
        let gain = on_cpu - (upload + launch + kernel + download);
        let spread = |each: &dyn Fn(&Move) -> f64| case.moves.iter().map(each).sum::<f64>();
        let stay = |array: &Move| array.tenure.calls_on_device(gain, entry.life);
        let cpu = on_cpu + spread(&|array| array.to_host / array.tenure.calls_on_host(gain));
        let trip = Trip {
            upload: duration(upload + spread(&|array| array.upload / stay(array))),
            launch: duration(launch),
            kernel: duration(kernel),
            download: duration(download + spread(&|array| array.download / stay(array))),
        };
        let round_trip = spread(&|array| array.upload + array.download + 2.0 * array.to_host);
        let saving = cpu - trip.total().as_secs_f64();
        let has_loaded = self
            .entries
            .iter()
            .any(|known| known.device == case.device && known.device_calls != 0);
        let unearned = if has_loaded {
            0.0
        } else {
            case.start + (LOAD - self.forgone).max(0.0)
        };
        let moves = |on_device| {
            case.moves
                .iter()
                .any(|array| if on_device { array.upload } else { array.to_host } != 0.0)
        };
        let mut on_device = trip.beats(duration(cpu)) && saving >= unearned && !entry.is_refused;
        let entry = &mut self.entries[at];
        let is_known = |on_device| match on_device {
            true => entry.device_calls >= DEVICE_TRIALS,
            false => entry.cpu.count >= entry.cpu_trials(),
        };
        let mut is_trial = !is_known(on_device);
        // A measurement may have been unlucky, or the machine's load may have changed.
        let trials = if on_device {
            entry.cpu_trials()
        } else {
            CPU_TRIALS
        };
        let waste = (gain.abs() + on_cpu / 16.0) * f64::from(trials) + round_trip;
        let is_due = entry.since_retrial > PATIENCE * waste * 2_f64.powi(entry.retrials);
        if is_due && !is_trial && (has_loaded || entry.is_refused) {
            (entry.since_retrial, entry.retrials) = (0.0, entry.retrials + 1);
            let calls = trials + u32::from(moves(!on_device));
            (entry.retrial, entry.is_refused) = (Some((!on_device, calls)), false);
        }
        if let Some((side, left)) = entry.retrial {
            (on_device, is_trial) = (side, true);
            entry.retrial = (left > 1).then_some((side, left - 1));
        }
        let calls = entry.device_calls;
        let is_timed = calls < TIMED_TRIALS || !is_trial && calls.is_multiple_of(16);
        Choice {
            on_device,
            is_trial,
            is_timed,
            cpu,
            trip,
            gain,
            moves: moves(on_device),
        }
    }

    /// Records a call, which stands for so many.
    pub(crate) fn record(&mut self, case: &Case, choice: &Choice, seen: Seen, calls: u32) {
        let at = self.find(case);
        let entry = &mut self.entries[at];
        let seconds = match seen {
            Seen::Cpu(seconds) => {
                if !choice.moves {
                    entry.cpu.push(seconds / case.steps);
                }
                self.forgone += choice.forgone(seconds) * f64::from(calls);
                seconds
            }
            Seen::Device(kernel, seconds) => {
                entry.device_calls = entry
                    .device_calls
                    .wrapping_add(1)
                    .max(entry.device_calls.min(DEVICE_TRIALS));
                let kernel = kernel.filter(|_| entry.pending.len() < TIMED_TRIALS as usize);
                entry
                    .pending
                    .extend(kernel.map(|stopwatch| (stopwatch, case.steps)));
                if let Some(seconds) = seconds.filter(|_| !choice.is_timed && !choice.moves) {
                    entry.whole_call.push(seconds / case.steps);
                }
                choice.trip.total().as_secs_f64()
            }
            Seen::Refused => return (entry.is_refused, entry.retrial) = (true, None),
        };
        entry.since_retrial += seconds * f64::from(calls);
    }

    fn find(&mut self, case: &Case) -> usize {
        let class = [
            case.steps.log2() * CLASSES,
            (case.upload + case.download).log2(),
        ]
        .map(|log| log.round() as i32);
        let known = self
            .entries
            .iter()
            .rposition(|known| known.class == class && known.device == case.device);
        known.unwrap_or_else(|| {
            if self.entries.len() == MOST_ENTRIES {
                self.entries.pop_front();
            }
            self.entries.push_back(Entry {
                device: case.device,
                class,
                steps: case.steps,
                cpu: Series::default(),
                kernel: Series::default(),
                whole_call: Series::default(),
                pending: VecDeque::new(),
                device_calls: 0,
                is_refused: false,
                youngest: Tenure::default(),
                life: 0,
                since_retrial: 0.0,
                retrials: 0,
                retrial: None,
            });
            self.entries.len() - 1
        })
    }

    /// The steps and the time of the nearest size that has this measurement.
    fn nearest(&self, case: &Case, series: fn(&Entry) -> &Series) -> Option<(f64, f64)> {
        let on_device = self
            .entries
            .iter()
            .filter(|known| known.device == case.device);
        let measured = on_device
            .filter_map(|known| Some((known.steps, series(known).typical()? * known.steps)));
        let distance = |steps: f64| (steps / case.steps).max(case.steps / steps);
        measured.min_by(|a, b| distance(a.0).total_cmp(&distance(b.0)))
    }

    fn on_cpu(&self, at: usize, case: &Case) -> f64 {
        let entry = &self.entries[at];
        if let Some(each) = entry.cpu.typical() {
            // The first calls find the caches cold and the threads asleep.
            let untried = entry.cpu_trials().saturating_sub(entry.cpu.count);
            return each * case.steps / f64::from(1 << untried.min(6));
        }
        // That bound comes from the source, which may promise more steps than there are.
        let kernel = entry.kernel.typical();
        let most = kernel.map_or(f64::INFINITY, |each| each * case.steps * HOPED_SPEED_UP);
        self.nearest(case, |known| &known.cpu).map_or(
            case.least_on_cpu.min(most),
            |(steps, seconds)| {
                // A short call does not keep all threads busy.
                let idle = if seconds < 1e-3 { case.threads } else { 1.0 };
                (seconds * case.steps / steps / idle).max(seconds.min(seconds * case.steps / steps))
                    / 2.0
            },
        )
    }

    /// The upload, the launch, the kernel and the download of each call.
    fn on_device(&self, at: usize, case: &Case, on_cpu: f64) -> [f64; 4] {
        let entry = &self.entries[at];
        let kernel = entry
            .kernel
            .typical()
            .map(|each| each * case.steps)
            .unwrap_or_else(|| {
                // A smaller loop takes no longer, and a larger one no more for each step.
                let least = self
                    .nearest(case, |known| &known.kernel)
                    .map(|(steps, seconds)| seconds * (case.steps / steps).min(1.0));
                least.unwrap_or(0.0).max(on_cpu / HOPED_SPEED_UP) / 2.0
            });
        let parts = [case.upload, case.launch, kernel, case.download];
        let total: f64 = parts.iter().sum();
        // Copies overlap each other and the kernel, and a queued call's launch the kernel before.
        let scale = match entry.whole_call.typical() {
            Some(each) => (each * case.steps).max(kernel) / total,
            None => 1.0,
        };
        let hope = if entry.device_calls < DEVICE_TRIALS {
            0.5
        } else {
            1.0
        };
        parts.map(|part| part * scale * hope)
    }
}

impl Choice {
    /// What the device would have saved of a call that took so long on the CPU.
    pub(crate) fn forgone(&self, seconds: f64) -> f64 {
        (seconds - self.trip.total().as_secs_f64()).max(0.0)
    }
}

impl Entry {
    fn cpu_trials(&self) -> u32 {
        let is_brief = self
            .cpu
            .typical()
            .is_some_and(|each| each * self.steps < BRIEF);
        if is_brief { BRIEF_TRIALS } else { CPU_TRIALS }
    }

    /// Regions and temporaries bring new arrays, which are likely to live as the last ones did.
    fn follow_arrays(&mut self, case: &Case) {
        let tenures = case.moves.iter().map(|array| array.tenure);
        let youngest = tenures
            .min_by_key(|tenure| tenure.age())
            .unwrap_or_default();
        if youngest.age() <= self.youngest.age() {
            self.life = self.youngest.life().saturating_add(1);
        }
        self.youngest = youngest;
    }

    fn read_kernels(&mut self) {
        while let Some((kernel, steps)) = self.pending.pop_front_if(|oldest| oldest.0.has_ended()) {
            self.kernel.push(kernel.read().as_secs_f64() / steps);
        }
    }
}

#[cfg(test)]
mod tests;
