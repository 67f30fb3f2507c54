//! Runs a call on one device or several.
//!
//! Here its kernels are chosen. If it is `divided`, `partition` gives each device a `share`. `allocation` finds
//! each a `placement`, or else `streaming` does, and `operands` works out the copies. `passes` then takes all
//! shares through their passes, and `launch` queues one device's copies and kernels.
//!
//! [`run`] is safe for any [`Call`], and is the only way in. Behind it, copies and kernels outlast the calls that
//! queue them, so no borrow can show that their memory stays, and a check of each would repeat the footprint's
//! work. So `divided`, `in_place`, `passes` and `launch` are `unsafe`, and rely on the other modules here for the right
//! grid, room and order.
//!
//! Invariant: one device's call is the case of a single share, and takes the same path, unless it runs `in_place`.

#[allow(unsafe_code)]
mod ahead;
mod allocation;
mod cpu_share;
#[allow(unsafe_code)]
mod divided;
#[allow(unsafe_code)]
mod in_place;
#[allow(unsafe_code)]
mod launch;
mod operands;
mod partition;
#[allow(unsafe_code)]
mod passes;
mod placement;
mod share;
mod streaming;
mod work_queue;

use super::checked::Probe;
use super::idle_advice::Sample;
use super::outstanding::Outstanding;
use super::{Call, Refusal, Room, verdicts};
use crate::backend::cpu::{Totals, Variables};
use crate::backend::{Failure, Version};
use crate::context::Context;
use crate::description::{Kernel, Shape, kernels};
use crate::device::{Group, Options, Target};
use crate::plan;
use crate::plan::pacing::Pacing;
use crate::report;
use hetacc_kernels::frame::ThreadMap;
use hetacc_kernels::grid::Grid;
use partition::Partition;
use passes::{Ending, Execution};

/// A device that takes any parts is given at least so many slabs, so that small loops are split too.
const FINE_SLABS: u64 = 4;

/// A loop with this many parts takes far longer than a checkpoint after it does.
const PARTS_WORTH_A_CHECKPOINT: usize = 1 << 12;

/// One of a loop's kernels.
#[derive(Clone, Copy)]
pub(super) struct KernelChoice {
    pub(super) version: Version,
    pub(super) kernel: &'static Kernel,
    pub(super) may_panic: bool,
}

/// What all of a call's devices have in common.
pub(super) struct LaunchConfig {
    pub(super) target: Target,
    pub(super) main: KernelChoice,
    /// A scan's first pass.
    pub(super) measure: Option<KernelChoice>,
    pub(super) grid: Grid,
    pub(super) thread_map: ThreadMap,
    pub(super) is_timed: bool,
    /// Whether each device takes its iterations in order, so that a panic ends those that would take far longer.
    pub(super) is_in_order: bool,
}

pub(super) fn run<'a>(
    call: Call<'a>,
    target: Target,
    probe: Option<&mut Probe>,
    variables: &mut Variables,
) -> Result<Totals, Refusal> {
    let call = match target {
        Target::One(device) => verdicts::apply(call, device),
        _ => call,
    };
    let is_timed = report::is_wanted() || probe.as_ref().is_some_and(|probe| probe.is_timed);
    let may_panic = choose_kernels(call, target).0.may_panic;
    // The writes before a panic must stand, so each element needs a value. A loop that can simply be run
    // again gets them only then.
    let may_leave_gaps = may_panic && call.plan.skips_uploads;
    if may_leave_gaps && (call.is_async || !call.plan.is_idempotent()) {
        return run(call.with_all_uploads(), target, probe, variables);
    }
    let pacing = Pacing::default();
    let is_paced = may_panic && call.is_huge()
        || target.devices().any(|device| device.backend.has_watchdog()) && !call.plan.trust.spend();
    // A sort's launches are short, and cannot be cut.
    let is_paced = is_paced && call.compiled.sorted.is_none();
    let paced = call.paced_by(is_paced.then_some(&pacing));
    let (ending, unsplit) = match target {
        Target::Several(group, options) => on_several(paced, group, options, is_timed, variables)?,
        _ => (
            on_one(paced, target, first(target), is_timed, variables)?,
            None,
        ),
    };
    if let (Err(panic), true) = (&ending.outcome, call.is_repeatable) {
        ending.earlier.inspect(|earlier| earlier.raise());
        return Err(call.repeated(panic.as_stop(), &ending.tallies));
    } else if ending.outcome.is_err() && may_leave_gaps {
        ending.earlier.inspect(|earlier| earlier.raise());
        return run(call.with_all_uploads(), target, probe, variables);
    } else if is_paced && ending.outcome.is_ok() {
        call.plan.trust.earn(pacing.taken.into_inner());
    }
    if let (Target::One(device), Ok(_), Some(_), true) =
        (target, &ending.outcome, &ending.earlier, may_panic)
        && let Some(grounds) = verdicts::grounds(call, device)
    {
        verdicts::note_pass(call.state, grounds);
    }
    report::called(call.marked, &ending.tallies);
    unsplit.inspect(|cause| report::kept_whole(call.marked, cause));
    if let Some(probe) = probe {
        probe.seen = Some((ending.tallies[0].kernels.clone(), ending.earlier.is_some()));
    }
    ending.earlier.inspect(|earlier| earlier.raise());
    Ok(ending
        .outcome
        .unwrap_or_else(|panic| call.marked.raise(panic)))
}

/// Runs a call for which the host need not catch up, if this is one.
pub(super) fn run_ahead_of_host(
    call: Call<'_>,
    device: &'static Context,
    outstanding: Outstanding<'_>,
) -> Option<Totals> {
    let call = verdicts::apply(call, device);
    let target = Target::One(device);
    let (main, measure) = choose_kernels(call, target);
    let gains = main.may_panic || outstanding.has_any();
    (gains && !call.is_inspection && !device.backend.has_watchdog()).then_some(())?;
    let _span = call.span();
    let mut config = config(call, target, main, measure, 1, report::is_wanted()).ok()?;
    let ran = sampled(call, &mut config, device, |config| {
        ahead::run(call, config, device, outstanding)
    });
    let ending = match ran {
        Ok(ending) => ending?,
        Err(Failure::Full | Failure::Unable(_)) => return None,
        Err(failure) => panic!(
            "hetacc: {} failed in {}: {failure}",
            failure.culprit(device.name),
            call.marked
        ),
    };
    report::called(call.marked, &ending.tallies);
    ending.earlier.inspect(|earlier| earlier.raise());
    ending.outcome.ok()
}

/// Has `run` run a call, which is timed if it may leave most of the device idle.
fn sampled<E>(
    call: Call<'_>,
    config: &mut LaunchConfig,
    device: &Context,
    run: impl FnOnce(&LaunchConfig) -> Result<Option<Ending>, E>,
) -> Result<Option<Ending>, E> {
    let sample = Sample::of(call, device, || {
        kernels::whole_blocks(&config.grid, &config.thread_map)
    });
    config.is_timed |= sample.is_some();
    let ending = run(config)?;
    if let (Some(sample), Some(ending)) = (sample, &ending) {
        sample.note(&ending.tallies[0].kernels);
    }
    Ok(ending)
}

fn on_one<'a>(
    call: Call<'a>,
    target: Target,
    device: &'static Context,
    is_timed: bool,
    variables: &mut Variables,
) -> Result<Ending, Refusal> {
    // An `async` scan waits for its total, but not for its body.
    let may_look_back = device.backend.has_look_back()
        && call.main_version() == Version::Fast
        && !call.is_async
        && call.paced.is_none()
        && call.rooms.iter().all(Room::is_certain);
    let in_one_pass = call
        .kernels()
        .one_pass
        .map(|kernel| choose(call, Version::Fast, kernel));
    let gives_up = |choice: &KernelChoice| {
        matches!(choice.kernel.shape, Shape::ScanInOnePass { gives_up: true })
    };
    let suits = |choice: &KernelChoice| {
        may_look_back
            && !call.compiled.has_claim
            && (!gives_up(choice) || call.plan.is_idempotent())
    };
    if let Some(main) = in_one_pass.filter(suits) {
        let mut config = config(call, target, main, None, 1, is_timed)?;
        let spans = call.arrays.iter().zip(&call.range.spans);
        let bytes = spans.map(|(array, span)| array.element.size() * span.len());
        config.thread_map.ahead = plan::sections_ahead(&config.grid, bytes.sum());
        let ending = passes::scan_in_one_pass(call, &config, device, variables)?;
        if let Some(ending) = ending.filter(|it| it.outcome.is_ok() || !gives_up(&main)) {
            return Ok(ending);
        }
    }
    let (main, measure) = choose_kernels(call, target);
    let mut config = config(call, target, main, measure, 1, is_timed)?;
    let ending = sampled(call, &mut config, device, |config| {
        match in_place::run(call, config, device).map_err(|failure| (device, failure))? {
            None => Execution::start_whole(call, config, device)?
                .run(variables)
                .map(Some),
            ending => Ok(ending),
        }
    })?;
    Ok(ending.expect("an execution takes any call"))
}

/// Also returns why one device ran it all, if that was forced.
fn on_several<'a>(
    call: Call<'a>,
    group: &'static Group,
    options: Options,
    is_timed: bool,
    variables: &mut Variables,
) -> Result<(Ending, Option<String>), Refusal> {
    allocation::check_presence_anywhere(call)?;
    // The CPU may take a share.
    call.arrays.iter().for_each(|array| array.gather());
    let target = Target::Several(group, options);
    let devices = || group.workers.iter().flatten();
    let (main, measure) = choose_kernels(call, target);
    let mut config = config(
        call,
        target,
        main,
        measure,
        devices().count() as u64,
        is_timed || !group.are_alike,
    )?;
    if devices().all(|device| device.backend.runs_host_code()) {
        let slabs = FINE_SLABS.max(options.chunks.into()) * group.workers.len() as u64;
        config.grid = plan::finer(config.grid, &call.plan.footprint, call.folding, slabs);
    }
    let is_full = |ran: &Result<_, _>| {
        matches!(ran, Err(Refusal::Device((_, Failure::Full)))) && !call.marked.is_fused()
    };
    let mut run = |partition: &Partition| match partition {
        Partition::Whole(device) => on_one(call, target, device, is_timed, variables),
        _ => divided::run(call, &config, group, partition, variables),
    };
    // Only a device's own panic ends an iteration there, and the CPU's threads hear of none.
    let is_unstoppable = config.is_in_order && (call.compiled.may_never_end || group.has_cpu());
    let cause = is_unstoppable.then_some("a panic could not end the other devices' iterations");
    if let Some(cause) = cause.or(call.compiled.sorted.map(|_| "a sort is not split")) {
        return Ok((
            run(&Partition::Whole(first(target)))?,
            Some(cause.to_owned()),
        ));
    }
    let dynamic =
        partition::dynamic(call, group, options, config.grid).map(|partition| run(&partition));
    let (ran, unsplit) = match dynamic.filter(|ran| !is_full(ran)) {
        Some(ran) => (ran, None),
        None => match partition::fixed(call, group, options, config.grid)
            .map(|partition| run(&partition))
        {
            Ok(ran) if !is_full(&ran) => (ran, None),
            Ok(_) => (
                run(&Partition::Whole(first(target))),
                Some(String::from("its shares do not fit")),
            ),
            Err(cause) => (run(&Partition::Whole(first(target))), Some(cause)),
        },
    };
    let ending = ran?;
    // One device would have all this now, so a later `present` lets it pass.
    for (array, subarray) in call.residents() {
        let touched = call.range.extents[array].touched();
        subarray
            .coherence
            .lock()
            .promise(&subarray.at_each(&touched).collect());
    }
    Ok((ending, unsplit))
}

fn choose<'a>(call: Call<'a>, version: Version, kernel: &'static Kernel) -> KernelChoice {
    // A claim of independence may be checked.
    let may_panic = kernel.can_panic || call.compiled.has_claim;
    KernelChoice {
        version,
        kernel,
        may_panic,
    }
}

/// Those of the last pass, and of a scan's first.
fn choose_kernels<'a>(call: Call<'a>, target: Target) -> (KernelChoice, Option<KernelChoice>) {
    let kernel = match call.main_version() {
        Version::Fast => {
            let bytes = |array: usize| call.arrays[array].len * call.arrays[array].element.size();
            plan::kernel(
                call.kernels(),
                &call.plan.footprint,
                &call.range.spans,
                bytes,
                plan::Hardware {
                    multiprocessors: first(target).backend.multiprocessors(),
                    is_one_gpu: is_one_gpu(target),
                    has_tensor_cores: target.devices().all(|it| it.backend.has_tensor_cores()),
                },
            )
        }
        _ => call.kernels().checked,
    };
    let measure = call
        .kernels()
        .measure
        .map(|kernel| choose(call, Version::Measure, kernel));
    (choose(call, call.main_version(), kernel), measure)
}

fn config<'a>(
    call: Call<'a>,
    target: Target,
    main: KernelChoice,
    measure: Option<KernelChoice>,
    count: u64,
    is_timed: bool,
) -> Result<LaunchConfig, Refusal> {
    let count = count * call.paced.map_or(1, |_| plan::pacing::FINER_PARTS);
    // Boxes of several rows are not in the serial order. Only a GPU finds the first panic among those, and only if it runs them all.
    let ranks_panics = is_one_gpu(target) && call.paced.is_none();
    let may_unroll = !main.kernel.can_panic || ranks_panics;
    let thread_map = call
        .plan
        .thread_map(main.kernel, call.folding, count, may_unroll);
    let (grid, thread_map) = thread_map.ok_or(Refusal::TooManyIterations)?;
    let is_in_order = main.may_panic && (call.compiled.may_never_end || call.is_huge());
    Ok(LaunchConfig {
        target,
        main,
        measure,
        grid,
        thread_map,
        is_timed,
        is_in_order,
    })
}

fn is_one_gpu(target: Target) -> bool {
    matches!(target, Target::One(it) if !it.backend.runs_host_code())
}

fn first(target: Target) -> &'static Context {
    target.devices().next().expect("not all are the CPU")
}
