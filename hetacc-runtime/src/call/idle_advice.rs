//! Says once for each loop, on standard error, when its launches leave most of a GPU idle for long.
//!
//! Only a launch with fewer blocks than half the multiprocessors is timed for this, and only in calls 1, 2, 4 and so on. Each stands for those since the last.

use super::Call;
use super::state::Idling;
use crate::context::Context;
use crate::description::Loop;
use crate::report::Stopwatch;
use crate::support::exit::{self, Step};
use crate::support::say;
use crate::support::sync::Lock;
use hetacc_footprint::Footprint;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Nobody minds a loop that takes less in all.
const LEAST_TIME: Duration = Duration::from_millis(100);
/// More threads would not shorten a launch that takes less.
const LEAST_LAUNCH: Duration = Duration::from_micros(100);
/// No step of an inner loop takes longer. The driver can hold a launch up for far longer, while it compiles for another thread.
const LONGEST_STEP: Duration = Duration::from_micros(2);

static PENDING: Lock<Vec<Sample>> = Lock::new(Vec::new());
static HAS_PENDING: AtomicBool = AtomicBool::new(false);

/// A call that is timed.
pub(super) struct Sample {
    marked: &'static Loop,
    idling: &'static Idling,
    /// How many it stands for.
    calls: u32,
    reason: String,
    /// The longest that its steps could take, if their number is known.
    longest: Option<Duration>,
    kernels: Stopwatch,
}

impl Sample {
    /// `None` unless this call, whose launch has so many blocks, is to be timed.
    #[inline]
    pub(super) fn of(
        call: Call<'_>,
        device: &Context,
        blocks: impl FnOnce() -> u32,
    ) -> Option<Sample> {
        let backend = device.backend;
        let has_loops = !call.compiled.is_light || call.plan.footprint.conflict.is_some();
        (has_loops && !backend.runs_host_code() && blocks() < backend.multiprocessors() / 2)
            .then_some(())?;
        let idling = &call.state.idling;
        let number = idling.calls.fetch_add(1, Relaxed) + 1;
        (number.is_power_of_two()
            && !backend.is_simulated()
            && idling.times.lock().all < LEAST_TIME)
            .then(|| Sample {
                marked: call.marked,
                idling,
                calls: u32::try_from(number.div_ceil(2)).unwrap_or(u32::MAX),
                reason: reason(call),
                longest: longest(&call.plan.footprint),
                kernels: Stopwatch::default(),
            })
    }

    /// Its kernels may still be running.
    pub(super) fn note(self, kernels: &Stopwatch) {
        let kernels = kernels.clone();
        PENDING.lock().push(Sample { kernels, ..self });
        HAS_PENDING.store(true, Relaxed);
        exit::register(Step::IdleAdvice, |_| advise_now());
    }

    fn judge(self) {
        let measured = self.kernels.read();
        let mut times = self.idling.times.lock();
        let last = std::mem::replace(&mut times.last, measured);
        let taken = measured.min(self.longest.unwrap_or(last));
        if taken < LEAST_LAUNCH || times.all >= LEAST_TIME {
            return;
        }
        times.all = times.all.saturating_add(taken.saturating_mul(self.calls));
        if times.all >= LEAST_TIME {
            let Sample { marked, reason, .. } = self;
            say(format_args!(
                "{marked} leaves most of the GPU idle, for {taken:.1?} in each call: {reason}"
            ));
        }
    }
}

fn longest(footprint: &Footprint) -> Option<Duration> {
    let has_known_steps = footprint.longest_inner.is_some() || footprint.conflict.is_some();
    let serial = footprint.counts[footprint.depth..].iter();
    let steps = serial.fold(footprint.inner_steps, |steps, &count| {
        steps.saturating_mul(count)
    });
    has_known_steps.then(|| LONGEST_STEP.saturating_mul(u32::try_from(steps).unwrap_or(u32::MAX)))
}

fn reason(call: Call<'_>) -> String {
    let footprint = &call.plan.footprint;
    let compiled = call.compiled;
    let iterations: u64 = footprint.counts[..footprint.depth].iter().product();
    let cause = match footprint.conflict {
        Some(conflict) => format!(
            "those of the loop inside may meet in `{}` on line {}. If the old values are meant, read them from a copy",
            compiled.array_names[compiled.model.accesses[conflict.write].array],
            compiled.access_lines[conflict.write]
        ),
        None => "the loops inside are serial. Give a call more to do, or move a loop's work into one with more iterations \
                 (see HETACC_INFO=1)"
            .to_owned(),
    };
    format!("only {iterations} iterations run in parallel, and {cause}")
}

/// After a loop's call, with no lock held.
#[inline]
pub(crate) fn advise() {
    if HAS_PENDING.load(Relaxed) {
        advise_now();
    }
}

#[cold]
fn advise_now() {
    let mut pending = PENDING.lock();
    let ended = Vec::from_iter(pending.extract_if(.., |it| it.kernels.has_ended()));
    HAS_PENDING.store(!pending.is_empty(), Relaxed);
    drop(pending);
    ended.into_iter().for_each(Sample::judge);
}
