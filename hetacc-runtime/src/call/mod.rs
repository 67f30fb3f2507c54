//! One call of a marked loop, from its inputs to its totals.
//!
//! `admission` decides whether a [`Request`] may run in parallel, which makes it a [`Call`]. `dispatch`
//! sends that to the `cpu` or to `devices`, asks `auto` if neither was named, and has the `fallback`.
//! `totals` and `variables` finish its reductions.
//!
//! Invariant: a call that is handed back to run serially has changed nothing that the serial loop will
//! read.

mod admission;
mod admitted;
mod auto;
mod cpu;
mod deferred_totals;
mod devices;
mod dispatch;
mod fallback;
mod serial;
mod state;
mod totals;
mod variables;

pub use deferred_totals::DeferredTotals;
pub(crate) use serial::Serial;
pub(crate) use state::LoopState;
pub(crate) use variables::Variables;

use crate::backend::Slot;
use crate::coherence::HostArray;
use crate::description::{Compiled, Loop, Speculation};
use crate::device::{Device, Target};
use crate::plan::{Folding, Plan};
use admitted::{Call, Refusal};
use hetacc_kernels::grid::Grid;
use smallvec::SmallVec;
use std::alloc::Layout;
use std::mem::MaybeUninit;
use totals::Parts;

/// What one call of a loop is given, apart from its data.
pub(crate) struct Request<'a> {
    pub(crate) marked: &'static Loop,
    /// The value of its `device` clause.
    pub(crate) device: Option<&'a Device>,
    /// The value of its `if` clause.
    pub(crate) is_wanted: bool,
    pub(crate) is_async: bool,
    /// What updates its variables, if the caller need not wait for that.
    pub(crate) later: Option<&'a DeferredTotals>,
    /// The values of the model's inputs.
    pub(crate) inputs: &'a [i128],
    pub(crate) values: &'a [Slot],
    pub(crate) compiled: &'static Compiled,
    pub(crate) state: &'static LoopState,
}

/// Runs or queues a loop in parallel and updates its variables, or leaves it to the caller.
///
/// # Safety
///
/// The loop's model describes every access that the body makes to `arrays`, given the call's inputs.
/// The values and the variables are those that the description names.
#[inline]
pub(crate) unsafe fn run(
    request: &Request<'_>,
    arrays: &mut [HostArray<'_>],

    mut variables: Variables,
) -> Result<(), Serial> {
    let marked = request.marked;
    let code = request.compiled.code();
    let (plan, target) = admission::admit(request).inspect_err(|_| release(arrays, marked))?;
    let (target, is_chosen) = match target {
        Target::Auto(id) => {
            auto::cached(id, &plan, arrays).map_or((target, false), |chosen| (chosen, true))
        }
        _ => (target, false),
    };
    use_spare_capacity(arrays, &plan, marked);
    let layout = |bytes, align| Layout::from_size_align(bytes, align).expect("it is a type's");
    let is_repeatable = request.compiled.speculation == Speculation::Repeatable;
    let call = Call {
        marked,
        is_async: request.is_async && !is_repeatable,
        is_repeatable,
        compiled: request.compiled,
        state: request.state,
        is_chosen,
        plan: &plan,
        range: &plan.whole,
        values: request.values,
        arrays,
        folding: Folding {
            total: layout(code.total_bytes, code.total_align),
            prefix: layout(code.prefix_bytes, code.prefix_align),
            leaf_bits: code.leaf_bits,
            is_ordered: code.is_ordered,
        },
        paced: None,
    };
    let may_repeat = is_repeatable
        || variables.has_vague_overflow() && !request.is_async && plan.is_idempotent();
    let finish = move |variables: &Variables, grid: &Grid, totals| {
        // SAFETY: a pass that did not panic wrote each part's total.
        match unsafe { variables.finish(marked, code, grid, totals) } {
            Err(_) if may_repeat => Err(Serial::new(marked, None)),
            Err(panic) => marked.raise(panic),
            Ok(()) => Ok(()),
        }
    };
    let mut total = [MaybeUninit::<u128>::uninit(); 16];
    if matches!(target, Target::Host)
        && code.total_bytes <= size_of_val(&total)
        && !call.folding.scans()
        && let Some(grid) = &plan.one_part
    {
        let mut on_host = SmallVec::<[_; 8]>::new();
        call.arrays
            .iter()
            .for_each(|array| on_host.push(array.raw()));
        let total = total.as_mut_ptr().cast();
        // SAFETY: these are the host's arrays, and there is room for a total.
        if unsafe { cpu::run_if_short(&call, &on_host, total) } {
            return finish(&variables, grid, total).inspect_err(|_| release(call.arrays, marked));
        }
    }
    // SAFETY: a scan's first pass has written each part's total.
    let totals = dispatch::run(call, target, &mut |parts| unsafe {
        variables.accumulate(code, parts)
    });
    let leave = |_: &Serial| release(call.arrays, marked);
    let Some(mut totals) = totals.inspect_err(leave)? else {
        return Ok(());
    };
    let is_queued = totals.queued.is_some();
    let mut fetch = move || {
        if totals.fetch() {
            finish(&variables, &totals.grid, totals.parts.first())
        } else {
            Ok(())
        }
    };
    match request.later.filter(|_| is_queued) {
        // SAFETY: it ends before the variables do, and is told of each use of one. A queued loop is not repeated.
        Some(later) => unsafe { later.defer(move || _ = fetch()) },
        None => fetch().inspect_err(leave)?,
    }
    Ok(())
}

/// A guard covers only a `Vec`'s elements, so one whose further room the loop may use does without.
#[inline]
fn use_spare_capacity(arrays: &mut [HostArray<'_>], plan: &Plan, marked: &Loop) {
    for (array, span) in arrays.iter_mut().zip(&plan.whole.spans) {
        if span.end > array.len {
            release(std::slice::from_ref(array), marked);
            *array = array.detached(array.first);
            array.len = array.capacity;
        }
    }
}

/// The loop as it is written tells no guard what it uses. An `Array` needs no telling.
fn release(arrays: &[HostArray<'_>], marked: &Loop) {
    if marked.is_fused() {
        return;
    }
    for array in arrays.iter().filter(|array| array.is_guarded) {
        if let Some(subarray) = array.subarray() {
            subarray.open(subarray.elements.clone(), array.is_mutable, marked.site());
        }
    }
}

/// Turns the totals of a scan's first pass into the prefixes of its second.
type Accumulate<'a> = dyn FnMut(&mut Parts) + 'a;
