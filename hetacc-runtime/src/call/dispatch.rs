//! Sends a call to the CPU or to devices, and falls back to the CPU where a device refuses it.
//!
//! Invariant: a call falls back only before it has changed any array.

use super::checked::Probe;
use super::{Call, Refusal, Serial, auto, cpu, devices, sort};
use crate::backend::Failure;
use crate::backend::cpu::{Totals, Variables};
use crate::call::fallback::{Instead, fall_back};
use crate::device::Target;
use crate::panic::Stop;
use crate::report;

pub(super) fn run<'a>(
    call: Call<'a>,
    target: Target,
    variables: &mut Variables,
) -> Result<Option<Totals>, Serial> {
    let marked = call.marked;
    let counts = &call.plan.footprint.counts;
    if !counts.contains(&0) {
        let _span = call.span();
        return run_at(call, target, None, variables).map(Some);
    }
    let tally = call.tally(target.name());
    if counts[0] == 0 || call.is_inspection {
        report::called(marked, &[tally]);
        return Ok(None);
    }
    // Statements between the loops of a nest run even when an inner loop is empty.
    let mut nothing = Serial::new(marked, None);
    nothing.ran_as = (tally.device, tally.depth);
    Err(nothing)
}

pub(super) fn run_at<'a>(
    call: Call<'a>,
    target: Target,
    probe: Option<&mut Probe>,
    variables: &mut Variables,
) -> Result<Totals, Serial> {
    let is_on_host = |target: Target| match target {
        Target::Host => true,
        Target::Several(group, _) if group.has_cpu() => true,
        Target::Auto(_) => false,
        _ => target.devices().any(|it| it.backend.runs_host_code()),
    };
    if cfg!(panic = "abort") && call.is_undoable && is_on_host(target) {
        let cause = format!(
            "{} may stop, which the CPU's threads cannot under `panic = \"abort\"`",
            call.marked
        );
        return Err(Serial::after_fallback(call.marked, &cause));
    }
    let ran = match target {
        Target::Host if let Some(sorted) = call.compiled.sorted => sort::run(call, sorted),
        Target::Host => cpu::run(call, variables),
        Target::One(_) | Target::Several(..) => devices::run(call, target, probe, variables),
        Target::Auto(id) => {
            return auto::run(call, id, |chosen, target, probe| {
                run_at(chosen, target, Some(probe), variables)
            });
        }
    };
    let marked = call.marked;
    let ran = ran.map_err(|refusal| match refusal {
        Refusal::MeasurePanicked if call.is_undoable => {
            call.repeated(Stop::Panicked, &[call.tally(target.name())])
        }
        other => other,
    });
    let cause = match ran {
        Ok(totals) => return Ok(totals),
        Err(Refusal::Device((_, Failure::Full | Failure::Unable(_))) | Refusal::Absent(..))
            if marked.is_fused() =>
        {
            return Err(Serial::new(marked, None));
        }
        Err(Refusal::Device((device, Failure::Full))) => {
            format!("{} has no memory left", device.name)
        }
        Err(Refusal::Device((device, Failure::Unable(cause)))) => {
            format!("{} {cause}", device.name)
        }
        Err(Refusal::Device((device, failure))) => {
            panic!(
                "hetacc: {} failed in {marked}: {failure}",
                failure.culprit(device.name)
            )
        }
        Err(Refusal::Absent(array, cause)) => {
            let array = call.compiled.array_names[array];
            panic!("hetacc: `{array}` is not `present` for {marked}: {cause}")
        }
        Err(Refusal::Repeat) if call.is_inspection => {
            let cause = format!("an iteration of {marked} changes an element that the others read");
            return Err(Serial::new(marked, Some(cause)));
        }
        Err(Refusal::Repeat) => return Err(Serial::new(marked, None)),
        Err(Refusal::Stopped(stop)) => return Err(Serial::after(marked, stop)),
        Err(Refusal::AsWritten) => return Err(Serial::on_cpu(marked)),
        Err(Refusal::TooManyIterations) => {
            let cause = format!("{marked} has too many iterations");
            return Err(Serial::new(marked, Some(cause)));
        }
        Err(Refusal::MeasurePanicked) => {
            let cause = format!("{marked} panicked on {} alone", target.name());
            return Err(Serial::new(marked, Some(cause)));
        }
    };
    if !call.is_chosen {
        fall_back(marked, &cause, Instead::Threads);
    }
    run_at(call, Target::Host, None, variables)
}
