//! Makes a loop's call: as its stages if it has been rearranged, or after an inspection of its pivots or its checks.

use super::{captures, meetings, output, stages, std_atomics, transactions};
use crate::backend::Slot;
use crate::backend::cpu::Variables;
use crate::call::{self, CheckedCall, Request, Serial};
use crate::coherence::HostArray;
use crate::description::Shadow;
use hetacc_kernels::shadow::Kind;
use smallvec::SmallVec;

/// `request` lacks only the values.
///
/// # Safety
///
/// These are the values, the arrays and the addresses of the variables that its description names, and are borrowed.
/// Where its `later` keeps the variables, that is finished before any use of one, and is dropped before they are.
#[inline]
pub(super) unsafe fn run(
    request: Request<'_>,
    arrays: &mut [HostArray<'_>],
    values: &mut [Slot],
    addresses: SmallVec<[*mut u8; 4]>,
) -> Result<(), Serial> {
    let Request {
        marked, compiled, ..
    } = request;
    // SAFETY: the contracts are the same. A copy of an array of atomics has as many elements, and outlasts the call.
    unsafe {
        match compiled.atomics {
            [] if request.stretch.is_none() && compiled.stops.is_none() => {
                in_phases(request, arrays, values, addresses)
            }
            [] => undoably(request, arrays, values, &addresses, &|| true),
            _ => std_atomics::run(marked, compiled, arrays, |arrays, accepts| {
                undoably(request, arrays, values, &addresses, accepts)
            }),
        }
    }
}

/// A call that has ended well is undone too, unless the caller `accepts` it.
///
/// # Safety
///
/// As for [`run`]. The caller accepts any call that has variables.
unsafe fn undoably(
    request: Request<'_>,
    arrays: &mut [HostArray<'_>],
    values: &mut [Slot],
    addresses: &[*mut u8],
    accepts: &dyn Fn() -> bool,
) -> Result<(), Serial> {
    // SAFETY: by the contract. A rehearsal has its loop's values and arrays, and has no variables.
    let attempt = |request: Request<'_>, arrays: &mut [HostArray<'_>], values: &mut [Slot]| unsafe {
        match request.is_inspection {
            true => in_phases(request, arrays, values, SmallVec::new()),
            false => transactions::run(request, arrays, values, |request, arrays, values| {
                in_phases(request, arrays, values, addresses.into())?;
                accepts()
                    .then_some(())
                    .ok_or_else(|| Serial::new(request.marked, None))
            }),
        }
    };
    let settled =
        |request: Request<'_>, arrays: &mut [HostArray<'_>], values: &mut [Slot]| match request
            .compiled
            .has_meetings()
        {
            true => meetings::run(request, arrays, values, attempt),
            false => attempt(request, arrays, values),
        };
    match request
        .compiled
        .shadows
        .iter()
        .find(|it| it.subject == it.array)
    {
        Some(
            shadow @ &Shadow {
                kind: Kind::Output(words),
                ..
            },
        ) => output::run(request, shadow, words, arrays, values, settled),
        _ => settled(request, arrays, values),
    }
}

/// # Safety
///
/// As for [`run`].
#[inline]
unsafe fn in_phases(
    request: Request<'_>,
    arrays: &mut [HostArray<'_>],
    values: &mut [Slot],
    addresses: SmallVec<[*mut u8; 4]>,
) -> Result<(), Serial> {
    let arrays_stay =
        request.compiled.inspector.is_some() && arrays.iter().all(|it| it.coherence.is_some());
    let mut run = |request: Request<'_>, values: &[Slot], addresses| {
        let mut inputs = SmallVec::new();
        captures::add_model_inputs(request.compiled, values, &mut inputs);
        let request = Request {
            inputs: &inputs,
            values,
            ..request
        };
        // SAFETY: by the contract. A stage has its loop's values and arrays, and runs only where all stages' premises hold. A
        // second phase comes only after the first has passed. An inspector runs only where it and its loop are unhindered. None has variables.
        let (checked, variables) = unsafe {
            (
                CheckedCall::new(&request, arrays),
                Variables::new(request.compiled, addresses),
            )
        };
        call::run(checked, variables)
    };
    if let Some(stages) = stages::chosen(&request, values) {
        let count = stages.len();
        let stage_depth = stages.clone().map(|(stage, _)| stage.model.nest).max();
        for (number, (compiled, state)) in stages.enumerate() {
            let is_last = number + 1 == count;
            run(
                Request {
                    compiled,
                    state,
                    is_last,
                    stage_depth,
                    ..request
                },
                values,
                SmallVec::new(),
            )?;
        }
        return Ok(());
    } else if let Some(phase) = request.compiled.phase {
        run(
            Request {
                is_inspection: true,
                is_last: false,
                ..request
            },
            values,
            SmallVec::new(),
        )?;
        captures::set(&mut values[phase], 1);
    } else if let Some((compiled, state)) = stages::inspector(&request, values, arrays_stay) {
        let inspection = Request {
            compiled,
            state,
            is_inspection: true,
            is_last: false,
            ..request
        };
        // Where it fails, the kernels with checks find the first panic.
        let is_inspected = run(inspection, values, SmallVec::new()).is_ok();
        return run(
            Request {
                is_inspected,
                ..request
            },
            values,
            addresses,
        );
    }
    run(request, values, addresses)
}
