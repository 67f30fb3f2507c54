//! Makes a call that may stop: its writes count only once no iteration has stopped or panicked.

use super::captures;
use super::snapshot::Snapshot;
use crate::backend::Slot;
use crate::call::{Ran, Request, Serial};
use crate::coherence::HostArray;
use crate::device::Device;
use hetacc_kernels::shadow::Kind;
use smallvec::SmallVec;

/// Has `run` make the call, and undoes that unless it has ended well.
///
/// # Safety
///
/// These are the values and the arrays that its description names, and are borrowed.
pub(super) unsafe fn run<'h>(
    request: Request<'_>,
    arrays: &mut [HostArray<'h>],
    values: &mut [Slot],
    run: impl Fn(Request<'_>, &mut [HostArray<'h>], &mut [Slot]) -> Result<(), Serial>,
) -> Result<(), Serial> {
    let compiled = request.compiled;
    let mut inputs = SmallVec::new();
    captures::add_model_inputs(compiled, values, &mut inputs);
    let Ok(plan) = request.state.plan(compiled, &inputs) else {
        return run(request, arrays, values);
    };
    let is_undoable = request.is_undoable || compiled.may_stop(&plan.footprint);
    let matters = |array| match compiled
        .shadows
        .iter()
        .find(|it| it.array == array)
        .map(|it| it.kind)
    {
        // Without their count, the records are gone.
        Some(Kind::Output(_)) => 0..1,
        // A later attempt makes the same claims, and does not change the ranks.
        Some(kind) if kind.is_of_meetings() => 0..0,
        // A `Vec`'s length grows only after a call that has ended well.
        _ if compiled.appended.iter().any(|it| it.array == array) => 0..0,
        _ => 0..usize::MAX,
    };
    let device = Device::asked_for(request.is_wanted, request.device);
    // SAFETY: the plan is this call's.
    let snapshot = (is_undoable && !device.is_serial())
        .then(|| unsafe { Snapshot::take(arrays, &plan.whole, matters, request.marked.site()) });
    if let Some(stretch) = request.stretch {
        let writes = plan.whole.extents.iter().any(|it| !it.written.is_empty());
        stretch.ran.set(Ran {
            items: plan.footprint.counts[0] as usize,
            has_effects: writes || !compiled.variables.is_empty(),
            bytes_on_host: snapshot.as_ref().map_or(0, |it| it.bytes_on_host),
        });
    }
    let ran = run(
        Request {
            is_undoable,
            ..request
        },
        arrays,
        values,
    );
    if let (Err(_), Some(snapshot)) = (&ran, snapshot) {
        // SAFETY: a call that is handed back has been waited for.
        unsafe { snapshot.restore(arrays) };
    }
    match ran {
        // SAFETY: by the contract.
        Err(serial) if serial.falls_back_to_threads(&device) => unsafe {
            self::run(
                Request {
                    is_wanted: false,
                    is_reported: true,
                    ..request
                },
                arrays,
                values,
                run,
            )
        },
        ran => ran,
    }
}
