//! A call under `auto`: what it would have to copy, where it goes, and what it then took.

use super::checked::Probe;
use super::{Call, Serial};
use crate::auto::{Case, Choice, Move, Seen};
use crate::backend::cpu::Totals;
use crate::coherence::HostArray;
use crate::context::{Context, CopyTimes, DeviceId, LinkSpeed, link_speed};
use crate::device::Target;
use crate::model::duration;
use crate::plan::Plan;
use crate::queue::Queue;
use crate::report::{self, DecisionReport};
use crate::support::sync::Lock;
use hetacc_footprint::Ranges;
use smallvec::SmallVec;
use std::time::Instant;

/// The seconds that a GPU takes to start, less those that loops on the CPU have forgone for lack of it.
static START: Lock<f64> = Lock::new(0.3);
/// A call of fewer seconds is no reason to start one.
const WORTH_A_START: f64 = 25e-6;
/// A choice stands for as many calls as take so many seconds, which makes its own time negligible.
const DECISION_LIFETIME: f64 = 300e-6;
/// The least seconds that a thread takes for a step of a light loop and of another, and for a byte.
const LEAST_STEP: [f64; 2] = [0.1e-9, 0.5e-9];
const LEAST_BYTE: f64 = 0.02e-9;

/// Where the last choice sends a call, if that still stands.
#[inline]
pub(super) fn cached(id: DeviceId, plan: &Plan, arrays: &[HostArray<'_>]) -> Option<Target> {
    match (!report::is_wanted()).then(|| plan.decision.follow(circumstances(id, arrays)))?? {
        true => id.started()?.ok().map(Target::One),
        false => Some(Target::Host),
    }
}

/// A hash of what a choice depends on, apart from the loop's inputs.
#[inline]
fn circumstances(id: DeviceId, arrays: &[HostArray<'_>]) -> u64 {
    let mix =
        |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let id = match id {
        DeviceId::Gpu { number, logical } => [0, number, logical, 0],
        DeviceId::Emulated(number) => [1, number, 0, 0],
    };
    let whereabouts = arrays.iter().map(|array| {
        array
            .coherence
            .as_ref()
            .map_or(4, |(coherence, _)| coherence.whereabouts())
    });
    let first = mix(0, u32::from_le_bytes(id).into());
    whereabouts.map(u64::from).fold(first, mix)
}

pub(super) fn run(
    call: Call<'_>,
    id: DeviceId,
    run_at: impl FnOnce(Call<'_>, Target, &mut Probe) -> Result<Totals, Serial>,
) -> Result<Totals, Serial> {
    let (case, choice, device) = choose(call, id);
    let calls = 1 + call.plan.decision.end(device.is_some());
    let stream = device.and_then(|device| Queue::current().stream(device).ok());
    let was_idle = stream.is_some_and(|stream| stream.raw.is_idle());
    let start = Instant::now();
    let mut probe = Probe {
        is_timed: choice.is_timed,
        seen: None,
    };
    let target = device.map_or(Target::Host, Target::One);
    let mut chosen = call;
    chosen.mark_chosen();
    let ran = run_at(chosen, target, &mut probe);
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
    call.state
        .history
        .lock()
        .record(&case, &choice, seen, calls);
    if case.start != 0.0 && seconds >= WORTH_A_START {
        *START.lock() -= choice.forgone(seconds) * f64::from(calls);
    }
    for ((_, subarray), moved) in call.residents().zip(&case.moves) {
        let tenure = &mut subarray.coherence.lock().tenure;
        match device {
            Some(_) => tenure.ran_on_device(calls, choice.gain, [moved.upload, moved.download]),
            None => tenure.ran_on_host(calls, choice.gain),
        }
    }
    if stands {
        let each = if device.is_some() {
            seconds.max(choice.trip.kernel.as_secs_f64())
        } else {
            seconds
        };
        (call.plan.decision).form(
            circumstances(id, call.arrays),
            device.is_some(),
            (DECISION_LIFETIME / each) as u8,
        );
    }
    report_choice(call, &choice, device);
    ran
}

/// Also gives the device, if the call goes there.
fn choose(call: Call<'_>, id: DeviceId) -> (Case, Choice, Option<&'static Context>) {
    let started = id.started();
    let case = case(call, id, started);
    let choice = call.state.history.lock().choose(&case);
    match started {
        _ if !choice.on_device => (case, choice, None),
        Some(device) => (case, choice, device.ok()),
        // That choice came from hoped figures, and now there will be measured ones.
        None => {
            let _ = id.start();
            choose(call, id)
        }
    }
}

fn case(call: Call<'_>, id: DeviceId, started: Option<Result<&'static Context, &str>>) -> Case {
    let device = started.and_then(Result::ok);
    let footprint = &call.plan.footprint;
    let LinkSpeed { up, down } = device.map_or(LinkSpeed::HOPED, link_speed::measured);
    let mut uploaded = 0;
    let mut downloaded = 0;
    let mut touched = 0;
    let mut moves = SmallVec::new();
    for (array, host_array) in call.arrays.iter().enumerate() {
        let extent = &call.range.extents[array];
        let needed = &call.range.needed[array];
        let bytes = |elements: &Ranges| elements.len() * host_array.element.size();
        touched += bytes(needed).max(bytes(&extent.written));
        let Some(subarray) = call.resident(array) else {
            (uploaded, downloaded) = (
                uploaded + bytes(needed),
                downloaded + bytes(&extent.written),
            );
            continue;
        };
        let in_array = |offsets: &Ranges| subarray.at_each(offsets).collect::<Ranges>();
        let locked = subarray.coherence.lock();
        let needed = in_array(needed);
        let written = in_array(&extent.written);
        let lacking = device.map_or_else(
            || needed.clone(),
            |device| locked.lacking(device, needed.iter()),
        );
        let stale = locked.stale_among(&needed.union(&written));
        let unsaved = locked.stale_among(&written);
        let mut upload = bytes(&lacking);
        let mut download = bytes(&written) - bytes(&unsaved);
        if host_array.is_wanted_on_host {
            (uploaded, downloaded) = (uploaded + upload, downloaded + bytes(&written));
            (upload, download) = (0, 0);
        }
        let copy = |timings: CopyTimes, bytes| match bytes {
            0 => 0.0,
            _ => timings.latency() + timings.of(bytes),
        };
        moves.push(Move {
            tenure: locked.tenure,
            upload: copy(up, upload),
            download: copy(down, download),
            to_host: copy(down, bytes(&stale)),
        });
    }
    let iterations: f64 = footprint.counts.iter().map(|&count| count as f64).product();
    let steps = iterations * footprint.inner_steps as f64;
    // Such a loop need not touch all that it could, either.
    let (sure_steps, touched) = match call.compiled.may_skip_steps {
        true => (iterations, 0),
        false => (steps, touched),
    };
    let threads = rayon_core::current_num_threads() as f64;
    let least_step = LEAST_STEP[usize::from(!call.compiled.is_light)];
    let waits = downloaded != 0 || call.folding.total.size() != 0 || call.folding.scans();
    // Half of a latency is the host's queueing, and half its wait.
    let halves = 1 + u8::from(uploaded != 0) + u8::from(downloaded != 0) + u8::from(waits);
    Case {
        device: id,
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

fn report_choice(call: Call<'_>, choice: &Choice, device: Option<&Context>) {
    let iterations: u64 = call.plan.footprint.counts.iter().product();
    let cpu_time = duration(choice.cpu);
    report::decided(call.marked, || DecisionReport {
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
