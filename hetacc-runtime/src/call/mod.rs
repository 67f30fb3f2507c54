//! One call of a marked loop, from its inputs to its totals.
//!
//! A [`Request`] comes in with its arrays as a [`CheckedCall`]. `admission` decides whether that may run in
//! parallel, which makes it a [`Call`]. `dispatch` sends that to the `cpu` or to `devices`, asks `auto` if
//! neither was named, and has the `fallback`. Its totals then update its [`Variables`].
//!
//! Invariant: a call that is handed back to run serially has changed nothing that the serial loop will
//! read, or else is undone by its caller.

mod admission;
mod auto;
mod backoff;
#[allow(unsafe_code)]
mod checked;
pub(crate) mod copy_advice;
#[allow(unsafe_code)]
mod cpu;
mod deferred_totals;
mod devices;
mod dispatch;
mod fallback;
pub(crate) mod idle_advice;
#[allow(unsafe_code)]
mod outstanding;
mod room;
mod scalars;
mod serial;
#[allow(unsafe_code)]
mod sort;
mod state;
pub(crate) mod stop_advice;
mod stretch;
mod unawaited;
#[allow(unsafe_code)]
mod verdicts;

pub(crate) use checked::CheckedCall;
pub use deferred_totals::DeferredTotals;
pub(crate) use outstanding::Outstanding;
pub(crate) use room::Room;
pub use scalars::DeviceValue;
pub(crate) use scalars::Scalars;
pub(crate) use serial::Serial;
pub(crate) use state::LoopState;
pub(crate) use stretch::{Ran, StretchOfCall};
pub use unawaited::Unawaited;
pub(crate) use verdicts::has_verdict;

use crate::backend::Slot;
use crate::backend::cpu::Variables;
use crate::coherence::HostArray;
use crate::description::{Compiled, Loop};
use crate::device::{Device, Target};
use crate::panic::Panic;
use checked::{Call, Refusal};

/// A chain or a loop that pushes with no more is never worth a launch.
const FEW_ITERATIONS: u64 = 256;

/// What one call of a loop is given, apart from its data.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) marked: &'static Loop,
    /// The value of its `device` clause.
    pub(crate) device: Option<&'a Device>,
    /// The value of its `if` clause.
    pub(crate) is_wanted: bool,
    pub(crate) is_async: bool,
    /// Whether it changes nothing, and only tells by a panic that a pivot would, or that a check fails.
    pub(crate) is_inspection: bool,
    /// Whether an iteration may stop, and its writes will then be undone.
    pub(crate) is_undoable: bool,
    /// Whether the report has counted its call already.
    pub(crate) is_reported: bool,
    /// If it has only some of its call's items.
    pub(crate) stretch: Option<StretchOfCall<'a>>,
    /// Whether its inspector has just passed.
    pub(crate) is_inspected: bool,
    /// Whether no phase or stage of the same call follows. The report counts only the last.
    pub(crate) is_last: bool,
    /// If it is a stage, the deepest nest among those of its loop. The report has that for all.
    pub(crate) stage_depth: Option<usize>,
    pub(crate) is_chain: bool,
    /// What updates its variables, if the caller need not wait for that.
    pub(crate) later: Option<&'a DeferredTotals>,
    /// What the host has not waited for, or need not.
    pub(crate) outstanding: Option<Outstanding<'a>>,
    /// For each `Vec` that it pushes onto.
    pub(crate) rooms: &'a [Room],
    /// The values of the model's inputs.
    pub(crate) inputs: &'a [i128],
    pub(crate) values: &'a [Slot],
    pub(crate) compiled: &'static Compiled,
    pub(crate) state: &'static LoopState,
}

/// Runs or queues a loop in parallel and updates its variables, or leaves it to the caller.
#[inline]
pub(crate) fn run(checked: CheckedCall<'_, '_>, mut variables: Variables) -> Result<(), Serial> {
    let request = checked.request();
    let marked = request.marked;
    let mut deferred = None;
    // The variables are only borrowed here, since moving them slows a short call.
    checked.admit(|call, mut target| {
        if (request.is_chain || !request.rooms.is_empty()) && is_few(call) {
            target = Target::Host;
            call.mark_chosen();
        } else if let Target::Auto(id) = target
            && let Some(chosen) = auto::cached(id, call.plan, call.arrays)
        {
            target = chosen;
            call.mark_chosen();
        }
        let may_repeat = call.is_repeatable
            || variables.has_vague_overflow() && !request.is_async && call.plan.is_idempotent();
        if let Target::One(device) = target
            && !call.plan.footprint.counts.contains(&0)
        {
            if call.is_inspection && verdicts::has_passed(*call, device) {
                return Ok(());
            } else if let Some(outstanding) = request.outstanding
                && let Some(totals) = devices::run_ahead_of_host(*call, device, outstanding)
            {
                return settle(marked, variables.finish(marked, totals), may_repeat);
            }
        }
        let mut values = outstanding::Values::new();
        let caught_up;
        let call = match request.outstanding {
            Some(outstanding) => {
                caught_up = outstanding.catch_up(*call, &mut values);
                &caught_up
            }
            None => &*call,
        };
        if matches!(target, Target::Host)
            && !call.is_undoable
            && let Some(finished) = cpu::run_if_short(call, &variables)
        {
            return settle(marked, finished, may_repeat);
        }
        let Some(totals) = dispatch::run(*call, target, &mut variables)? else {
            return Ok(());
        };
        match request.later.filter(|_| totals.is_queued()) {
            Some(later) => deferred = Some((later, totals)),
            None => settle(marked, variables.finish(marked, totals), may_repeat)?,
        }
        Ok(())
    })?;
    if let Some((later, totals)) = deferred {
        // A queued loop is not repeated.
        later.defer(move || _ = settle(marked, variables.finish(marked, totals), false));
    }
    Ok(())
}

/// Whether it is a few light iterations over data that only the host has.
fn is_few(call: &Call<'_>) -> bool {
    let counts = call.plan.footprint.counts.iter();
    let is_on_host = |array: &HostArray<'_>| {
        array
            .coherence
            .as_ref()
            .is_none_or(|(coherence, _)| coherence.is_only_on_host())
    };
    call.compiled.is_light
        && counts.fold(1, |product, &count| count.saturating_mul(product)) <= FEW_ITERATIONS
        && call.arrays.iter().all(is_on_host)
}

/// Raises a panic from the update of a loop's variables, unless the serial loop `may_repeat` the call to find its own.
#[inline]
fn settle(
    marked: &'static Loop,
    finished: Result<(), Panic>,
    may_repeat: bool,
) -> Result<(), Serial> {
    match finished {
        Ok(()) => Ok(()),
        Err(_) if may_repeat => Err(Serial::new(marked, None)),
        Err(panic) => marked.raise(panic),
    }
}
