//! Remembers for which indices a loop has passed its checks, so that it need not make them again.
//!
//! A solver multiplies by one sparse matrix many times. Its loop can panic for some indices, and so has checks, and is waited for.
//! Once it has passed with these, a device runs it with the kernels that have none.
//!
//! Invariant: a verdict serves only a call whose device has the very bytes that it had then, in all that the checks read.

use super::state::{Grounds, LoopState};
use super::{Call, Request};
use crate::backend::Slot;
use crate::coherence::HostArray;
use crate::context::Context;
use crate::description::Compiled;
use crate::plan::Plan;
use hetacc_kernels::shadow::owners;

/// Each kernel takes the driver a while to compile, which a loop that is called less often would not earn back.
const LEAST_PASSES: u8 = 2;
/// Multigrid has a matrix for each level.
const REMEMBERED: usize = 16;

/// The same call, which is trusted if its checks are known to pass.
#[inline]
pub(super) fn apply<'a>(call: Call<'a>, device: &Context) -> Call<'a> {
    match has_passed(call, device) {
        // SAFETY: a call with these grounds has passed, and the fast version's other checks are the footprint's.
        true => unsafe { call.trusted() },
        false => call,
    }
}

#[inline]
pub(super) fn has_passed(call: Call<'_>, device: &Context) -> bool {
    grounds(call, device).is_some_and(|grounds| are_known(call.state, &grounds))
}

/// The same for a call that has not been admitted yet.
pub(crate) fn has_verdict(
    request: &Request<'_>,
    values: &[Slot],
    arrays: &[HostArray<'_>],
    plan: &Plan,
    device: &Context,
) -> bool {
    let grounds = grounds_of(request.compiled, values, arrays, plan, device);
    grounds.is_some_and(|grounds| are_known(request.state, &grounds))
}

#[inline]
fn are_known(state: &LoopState, grounds: &Grounds) -> bool {
    let verdicts = state.verdicts.lock();
    verdicts
        .iter()
        .any(|(known, passes)| known == grounds && *passes >= LEAST_PASSES)
}

/// After a call that the device has run to its end with no panic.
pub(super) fn note_pass(state: &LoopState, grounds: Grounds) {
    let mut verdicts = state.verdicts.lock();
    let found = verdicts.iter().position(|(known, _)| *known == grounds);
    let passes = found.map_or(0, |found| verdicts.remove(found).1);
    verdicts.truncate(REMEMBERED - 1);
    verdicts.insert(0, (grounds, passes.saturating_add(1)));
}

/// All that the call's checks depend on. `None` unless the device has that.
#[inline]
pub(super) fn grounds(call: Call<'_>, device: &Context) -> Option<Grounds> {
    grounds_of(call.compiled, call.values, call.arrays, call.plan, device)
}

#[inline]
fn grounds_of(
    compiled: &Compiled,
    values: &[Slot],
    arrays: &[HostArray<'_>],
    plan: &Plan,
    device: &Context,
) -> Option<Grounds> {
    let evidence = compiled.evidence.as_ref()?;
    let footprint = &plan.footprint;
    // SAFETY: those inputs are integers of at most 64 bits, and the rest of such a slot is zeros.
    let word = |&input: &usize| unsafe { values[input].word() };
    // A call that has been rehearsed passes although its iterations meet.
    let is_rehearsed = compiled
        .shadows
        .iter()
        .any(|it| word(&it.setting) == owners::REHEARSED);
    (footprint.in_bounds && footprint.depth == footprint.counts.len() && !is_rehearsed)
        .then_some(())?;
    let mut grounds = Grounds::from_iter(evidence.inputs.iter().map(word));
    for &array in evidence.arrays {
        let subarray = arrays[array]
            .subarray()
            .filter(|_| !plan.whole.spans[array].is_empty())?;
        let read = subarray.at_each(&plan.whole.needed[array]);
        let edition = subarray.coherence.lock().edition(device, read)?;
        grounds.extend([edition, subarray.elements.start as u64]);
    }
    Some(grounds)
}
