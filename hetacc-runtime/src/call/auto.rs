//! A call under `auto`: what it would have to copy, where it goes, and what it then took.

use super::totals::Totals;
use super::{Accumulate, Request, Serial};
use crate::accelerator::{Accelerator, Figures, Timings, Unit};
use crate::auto::{Case, Choice, Move, Seen};
use crate::device::Venue;
use crate::model::duration;
use crate::plan::Verdict;
use crate::queue::Queue;
use crate::report::{self, DecisionReport, Stopwatch};
use crate::store::HostArray;
use crate::support::sync::Lock;
use hetacc_footprint::Ranges;
use smallvec::SmallVec;
use std::time::Instant;

/// The seconds that a GPU takes to start, less those that loops on the CPU have forgone for lack of it.
static START: Lock<f64> = Lock::new(0.3);
/// A call of fewer seconds is no reason to start one.
const WORTH_A_START: f64 = 25e-6;
/// A choice stands for as many calls as take so many seconds, which makes its own time negligible.
const HABIT: f64 = 300e-6;
/// The least seconds that a thread takes for a step of a light loop and of another, and for a byte.
const LEAST_STEP: [f64; 2] = [0.1e-9, 0.5e-9];
const LEAST_BYTE: f64 = 0.02e-9;

/// Asks a device what a call did there.
pub(super) struct Probe {
    pub(super) is_timed: bool,
    /// Its kernels, and whether the host waited for them.
    pub(super) seen: Option<(Stopwatch, bool)>,
}

/// Where the last choice sends a call, if that still stands.
#[inline]
pub(super) fn by_habit(unit: Unit, verdict: &Verdict, arrays: &[HostArray<'_>]) -> Option<Venue> {
    match (!report::is_wanted()).then(|| verdict.habit.follow(circumstances(unit, arrays)))?? {
        true => unit.started()?.ok().map(Venue::One),
        false => Some(Venue::Host),
    }
}

/// A hash of what a choice depends on, apart from the loop's inputs.
#[inline]
fn circumstances(unit: Unit, arrays: &[HostArray<'_>]) -> u64 {
    let mix =
        |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let unit = match unit {
        Unit::Gpu { number, twin } => [0, number, twin, 0],
        Unit::Emulated(number) => [1, number, 0, 0],
    };
    let whereabouts = arrays.iter().map(|own| {
        own.store
            .as_ref()
            .map_or(4, |(store, _)| store.whereabouts())
    });
    let first = mix(0, u32::from_le_bytes(unit).into());
    whereabouts.map(u64::from).fold(first, mix)
}

impl Request<'_> {
    pub(super) fn weigh(
        self,
        unit: Unit,

        accumulate: &mut Accumulate<'_>,
    ) -> Result<Totals, Serial> {
        let (case, choice, device) = self.choose(unit);
        let calls = 1 + self.verdict.habit.end(device.is_some());
        let lane = device.and_then(|device| Queue::current().lane(device).ok());
        let was_idle = lane.is_some_and(|lane| lane.stream.is_idle());
        let start = Instant::now();
        let mut probe = Probe {
            is_timed: choice.is_timed,
            seen: None,
        };
        let target = device.map_or(Venue::Host, Venue::One);
        let ran = Request {
            is_chosen: true,
            ..self
        }
        .run_at(target, Some(&mut probe), accumulate);
        let seconds = start.elapsed().as_secs_f64();
        let seen = match (device, probe.seen) {
            (None, _) => Seen::Cpu(seconds),
            (Some(_), Some((kernels, has_waited))) => Seen::Device(
                choice.is_timed.then_some(kernels),
                (was_idle || !has_waited).then_some(seconds),
            ),
            (Some(_), None) => Seen::Refused,
        };
        let stands = !(choice.is_trial || choice.moves || matches!(seen, Seen::Refused));
        self.state
            .history
            .lock()
            .record(&case, &choice, seen, calls);
        if case.start != 0.0 && seconds >= WORTH_A_START {
            *START.lock() -= choice.forgone(seconds) * f64::from(calls);
        }
        for ((_, part), own) in self.residents().zip(&case.moves) {
            let tenure = &mut part.store.lock().tenure;
            match device {
                Some(_) => tenure.ran_on_device(calls, choice.gain, [own.upload, own.download]),
                None => tenure.ran_on_host(calls, choice.gain),
            }
        }
        if stands {
            let each = if device.is_some() {
                seconds.max(choice.trip.kernel.as_secs_f64())
            } else {
                seconds
            };
            (self.verdict.habit).form(
                circumstances(unit, self.arrays),
                device.is_some(),
                (HABIT / each) as u8,
            );
        }
        self.report_choice(&choice, device);
        ran
    }

    /// Also gives the device, if the call goes there.
    fn choose(self, unit: Unit) -> (Case, Choice, Option<&'static Accelerator>) {
        let started = unit.started();
        let case = self.case(unit, started);
        let choice = self.state.history.lock().choose(&case);
        match started {
            _ if !choice.on_device => (case, choice, None),
            Some(device) => (case, choice, device.ok()),
            // That choice came from hoped figures, and now there will be measured ones.
            None => {
                let _ = unit.start();
                self.choose(unit)
            }
        }
    }

    fn case(self, unit: Unit, started: Option<Result<&'static Accelerator, &str>>) -> Case {
        let device = started.and_then(Result::ok);
        let footprint = &self.verdict.footprint;
        let Figures { up, down } = device.map_or(Figures::HOPED, Accelerator::figures);
        let mut uploaded = 0;
        let mut downloaded = 0;
        let mut touched = 0;
        let mut moves = SmallVec::new();
        for (array, own) in self.arrays.iter().enumerate() {
            let extent = &self.stretch.extents[array];
            let needed = &self.stretch.needed[array];
            let bytes = |elements: &Ranges| elements.len() * own.element.size();
            touched += bytes(needed).max(bytes(&extent.written));
            let Some(part) = self.resident(array) else {
                (uploaded, downloaded) = (
                    uploaded + bytes(needed),
                    downloaded + bytes(&extent.written),
                );
                continue;
            };
            let in_store = |offsets: &Ranges| part.at_each(offsets).collect::<Ranges>();
            let locked = part.store.lock();
            let needed = in_store(needed);
            let written = in_store(&extent.written);
            let lacking = device.map_or_else(
                || needed.clone(),
                |device| locked.lacking(device, needed.iter()),
            );
            let stale = locked.stale_among(&needed.union(&written));
            let unsaved = locked.stale_among(&written);
            let mut upload = bytes(&lacking);
            let mut download = bytes(&written) - bytes(&unsaved);
            if own.comes_home {
                (uploaded, downloaded) = (uploaded + upload, downloaded + bytes(&written));
                (upload, download) = (0, 0);
            }
            let copy = |timings: Timings, bytes| match bytes {
                0 => 0.0,
                _ => timings.latency() + timings.of(bytes),
            };
            moves.push(Move {
                tenure: locked.tenure,
                upload: copy(up, upload),
                download: copy(down, download),
                home: copy(down, bytes(&stale)),
            });
        }
        let iterations: f64 = footprint.counts.iter().map(|&count| count as f64).product();
        let steps = iterations * footprint.inner_steps as f64;
        // Such a loop need not touch all that it could, either.
        let (sure_steps, touched) = match self.compiled.may_skip_steps {
            true => (iterations, 0),
            false => (steps, touched),
        };
        let threads = rayon_core::current_num_threads() as f64;
        let least_step = LEAST_STEP[usize::from(!self.compiled.is_light)];
        let waits = downloaded != 0 || self.folding.total.size() != 0 || self.folding.scans();
        // Half of a latency is the host's queueing, and half its wait.
        let halves = 1 + u8::from(uploaded != 0) + u8::from(downloaded != 0) + u8::from(waits);
        Case {
            device: unit,
            steps,
            least_on_cpu: (sure_steps * least_step).max(touched as f64 * LEAST_BYTE) / threads,
            threads,
            launch: down.latency() / 2.0 * f64::from(halves),
            upload: up.of(uploaded),
            download: down.of(downloaded),
            moves,
            start: match started {
                None => START.lock().max(f64::MIN_POSITIVE),
                Some(Ok(_)) => 0.0,
                Some(Err(_)) => f64::INFINITY,
            },
        }
    }

    fn report_choice(self, choice: &Choice, device: Option<&Accelerator>) {
        let iterations: u64 = self.verdict.footprint.counts.iter().product();
        let cpu_time = duration(choice.cpu);
        report::decided(self.marked, || DecisionReport {
            device: device.map_or("cpu", |device| device.name).to_owned(),
            calls: 1,
            is_trial: choice.is_trial,
            iterations,
            cpu_time,
            trip: choice.trip,
            break_even: (choice.trip.break_even(cpu_time, iterations as f64))
                .map(|size| size.ceil() as u64),
        });
    }
}
