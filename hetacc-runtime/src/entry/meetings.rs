//! Makes a call whose iterations may meet at places that only its data can tell. See [`hetacc_kernels::shadow`].
//!
//! Invariant: unless a verdict shows that they do not meet, such a call is undone if it does not end well.

use super::captures;
use super::zeros::Zeros;
use crate::backend::Slot;
use crate::call::{self, Request, Serial};
use crate::coherence::HostArray;
use crate::description::Shadow;
use crate::device::{Device, Target};
use crate::panic::Stop;
use hetacc_kernels::shadow::ranks::Ranks;
use hetacc_kernels::shadow::{Kind, owners};

/// Has `run` make the call with its shadows, and before that any rehearsal that it needs.
pub(super) fn run<'h>(
    request: Request<'_>,
    arrays: &mut [HostArray<'h>],
    values: &mut [Slot],
    run: impl Fn(Request<'_>, &mut [HostArray<'h>], &mut [Slot]) -> Result<(), Serial>,
) -> Result<(), Serial> {
    let Request {
        marked,
        compiled,
        state,
        ..
    } = request;
    let device = Device::asked_for(request.is_wanted, request.device);
    if device.is_serial() {
        return Err(Serial::new(marked, None));
    } else if compiled.is_light && matches!(device.target(), Ok(Target::Host)) {
        // One core takes less for such a loop than all of them do for its shadows.
        return Err(Serial::on_cpu(marked));
    }
    let plan = captures::plan(&request, values)?;
    if let Ok(Target::One(device)) = device.target()
        && call::has_verdict(&request, values, arrays, &plan, device)
    {
        return run(request, arrays, values);
    }
    let iterations = plan.iterations();
    let has_ranks = compiled
        .shadows
        .iter()
        .any(|it| matches!(it.kind, Kind::Ranks { .. }));
    let has_priorities = compiled.rehearsal.is_some() && !has_ranks;
    let mut attempt = |setting| {
        let shadows = compiled
            .shadows
            .iter()
            .filter(|it| it.kind.is_of_meetings());
        let lent = shadows.map(|it| prepare(it, setting, iterations, arrays, values));
        let _zeros = lent.collect::<Option<Vec<_>>>().ok_or_else(|| {
            Serial::new(
                marked,
                Some(format!(
                    "{marked} has too many iterations or elements to find those that meet"
                )),
            )
        })?;
        let request = Request {
            is_undoable: true,
            ..request
        };
        if let Some(compiled) = compiled
            .rehearsal
            .filter(|_| has_ranks || setting == owners::REHEARSED)
        {
            let state = &state.of_stages(1)[0];
            let rehearsal = Request {
                compiled,
                state,
                is_inspection: true,
                is_last: false,
                rooms: &[],
                ..request
            };
            run(rehearsal, arrays, values).map_err(|_| Serial::after(marked, Stop::Panicked))?;
        }
        run(request, arrays, values)
    };
    let mut ran = Err(Serial::new(marked, None));
    if state.meetings.is_worth_a_try() {
        ran = attempt(owners::CHECKED);
        let stop = ran.as_ref().err().and_then(|it| it.stop);
        let has_met = matches!(stop, Some(Stop::Meeting | Stop::Crowded | Stop::Panicked));
        state.meetings.note(has_met);
        if !has_met {
            return ran;
        }
    }
    if has_priorities {
        ran = attempt(owners::REHEARSED);
    }
    // Unless the serial loop has that panic too, an iteration has missed what an earlier one writes.
    ran.map_err(|serial| match serial.stop {
        Some(Stop::Panicked) => Serial::after(marked, Stop::Meeting),
        _ => serial,
    })
}

/// Gives a shadow its words and its setting, where `setting` is that of owners.
fn prepare(
    shadow: &Shadow,
    setting: u64,
    iterations: u64,
    arrays: &mut [HostArray<'_>],
    values: &mut [Slot],
) -> Option<Zeros> {
    let subject = &arrays[shadow.subject];
    let units = subject.capacity * subject.element.size() / shadow.kind.ratio().0;
    let (len, setting) = match shadow.kind {
        Kind::Ranks { each, .. } => {
            Ranks::new(units, iterations, each).map(|it| (it.words(), it.setting()))?
        }
        _ => (units, setting),
    };
    captures::set(&mut values[shadow.setting], setting as usize);
    Zeros::lend(len, shadow, arrays, values)
}
