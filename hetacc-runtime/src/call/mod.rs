//! One call of a marked loop, from its inputs to its totals.

mod apart;
mod beside;
mod division;
mod fused;
mod on_devices;
mod on_host;
mod operands;
mod placement;
mod portion;
mod request;
mod running;
mod serial;
mod short;
mod sweep;
mod totals;
mod variables;
mod weighing;
mod windows;

pub(crate) use serial::Serial;
pub use variables::Variable;
pub(crate) use variables::Variables;

use crate::accelerator::{Accelerator, Unit};
use crate::backend::Body;
use crate::capture::HostArray;
use crate::device::{Device, Group, Options, Venue};
use crate::fallback::{self, Instead, fall_back};
use crate::hold::Later;
use crate::host::Tuning;
use crate::marked::{Instance, Kernels, Loop};
use crate::plan::{Folding, Verdict};
use hetacc_footprint::Footprint;
use hetacc_kernels::cpu::Code;
use request::{Refusal, Request};
use smallvec::SmallVec;
use std::alloc::Layout;
use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::sync::Arc;
use totals::Parts;

/// What one call of a loop is given, apart from its data.
pub(crate) struct Call<'a> {
    pub(crate) marked: &'static Loop,
    /// The value of its `device` clause.
    pub(crate) device: Option<&'a Device>,
    /// The value of its `if` clause.
    pub(crate) is_wanted: bool,
    pub(crate) is_async: bool,
    /// What updates its variables, if the caller need not wait for that.
    pub(crate) later: Option<&'a Later>,
    /// The values of the model's inputs.
    pub(crate) inputs: &'a [i128],
    pub(crate) tuning: &'static Tuning,
    pub(crate) speculation: Speculation,
}

/// Whether an iteration may panic where the serial loop would not, having started a reduction from its identity.
#[derive(Clone, Copy, PartialEq)]
pub enum Speculation {
    /// It cannot.
    Never,
    /// Only at a check that the footprint can rule out.
    UnlessInBounds,
    /// It may, but the loop writes no array, so it can then be run again.
    Repeatable,
}

/// Runs or queues a loop in parallel and updates its variables, or leaves it to the caller.
///
/// # Safety
///
/// The loop's model describes every access that the body makes to `arrays`, given the call's inputs.
/// The body runs `code`, and the kernels and the variables are of the same loop.
#[inline]
pub(crate) unsafe fn run(
    call: &Call<'_>,
    arrays: &mut [HostArray<'_>],
    body: &dyn Body,
    code: &'static Code,
    mut variables: Variables,
) -> Result<(), Serial> {
    let marked = call.marked;
    let (verdict, target) = call
        .admit(arrays)
        .inspect_err(|_| release(arrays, marked))?;
    use_spare_capacity(arrays, &verdict, marked);
    let layout = |bytes, align| Layout::from_size_align(bytes, align).expect("it is a type's");
    let is_repeatable = call.speculation == Speculation::Repeatable;
    let request = Request {
        marked,
        is_async: call.is_async && !is_repeatable,
        is_repeatable,
        tuning: call.tuning,
        verdict: &verdict,
        stretch: &verdict.whole,
        body,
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
        || variables.has_vague_overflow() && !call.is_async && verdict.is_idempotent();
    let finish = move |variables: &Variables, grid, totals| {
        // SAFETY: a pass that did not panic wrote each part's total.
        match unsafe { variables.finish(marked, code, grid, totals) } {
            Err(_) if may_repeat => Err(Serial::new(marked, None)),
            Err(panic) => panic.raise_in(marked),
            Ok(()) => Ok(()),
        }
    };
    let mut total = [MaybeUninit::<u128>::uninit(); 16];
    if matches!(target, Target::Threads)
        && code.total_bytes <= size_of_val(&total)
        && !request.folding.scans()
        && let Some(grid) = verdict.one_part
    {
        let mut on_host = SmallVec::<[_; 8]>::new();
        request
            .arrays
            .iter()
            .for_each(|array| on_host.push(array.raw()));
        let total = total.as_mut_ptr().cast();
        // SAFETY: these are the host's arrays, and there is room for a total.
        if unsafe { request.run_if_short(&on_host, total) } {
            return finish(&variables, grid, total)
                .inspect_err(|_| release(request.arrays, marked));
        }
    }
    // SAFETY: a scan's first pass has written each part's total.
    let totals = request.carry_out(target, &mut |parts| unsafe {
        variables.accumulate(code, parts)
    });
    let leave = |_: &Serial| release(request.arrays, marked);
    let Some(mut totals) = totals.inspect_err(leave)? else {
        return Ok(());
    };
    let is_queued = totals.queued.is_some();
    let mut fetch = move || {
        if totals.fetch() {
            finish(&variables, totals.grid, totals.parts.first())
        } else {
            Ok(())
        }
    };
    match call.later.filter(|_| is_queued) {
        // SAFETY: it ends before the variables do, and is told of each use of one. A queued loop is not repeated.
        Some(later) => unsafe { later.defer(move || _ = fetch()) },
        None => fetch().inspect_err(leave)?,
    }
    Ok(())
}

/// A hold covers only a `Vec`'s elements, so one whose further room the loop may use does without.
#[inline]
fn use_spare_capacity(arrays: &mut [HostArray<'_>], verdict: &Verdict, marked: &Loop) {
    for (array, span) in arrays.iter_mut().zip(&verdict.whole.spans) {
        if span.end > array.len {
            release(std::slice::from_ref(array), marked);
            *array = array.detached(array.first);
            array.len = array.capacity;
        }
    }
}

/// The loop as it is written tells no hold what it uses. An `Array` needs no telling.
fn release(arrays: &[HostArray<'_>], marked: &Loop) {
    if marked.is_fused() {
        return;
    }
    for array in arrays.iter().filter(|array| array.is_held) {
        if let Some(part) = array.part() {
            part.open(part.elements.clone(), array.is_mutable, marked.site());
        }
    }
}

/// Where a loop is sent, with its kernels.
#[derive(Clone, Copy)]
enum Target {
    Threads,
    Devices(Devices, &'static Instance),
    /// The CPU's threads or this device, whichever is faster.
    Weighed(Unit, &'static Instance),
}

#[derive(Clone, Copy)]
enum Devices {
    One(&'static Accelerator),
    /// One that `auto` chose, so that nothing is amiss if the loop or its arrays are elsewhere.
    Chosen(&'static Accelerator),
    Several(&'static Group, Options),
}

impl Target {
    fn at(
        venue: Venue,
        instance: &'static Instance,
        (verdict, arrays): (&Verdict, &[HostArray<'_>]),
    ) -> Target {
        match venue {
            Venue::Host => Target::Threads,
            Venue::One(device) => Target::Devices(Devices::One(device), instance),
            Venue::Several(group, options) => {
                Target::Devices(Devices::Several(group, options), instance)
            }
            Venue::Auto(unit) => weighing::by_habit(unit, instance, verdict, arrays),
        }
    }
}

/// Turns the totals of a scan's first pass into the prefixes of its second.
type Accumulate<'a> = dyn FnMut(&mut Parts) + 'a;

impl Call<'_> {
    /// Decides whether the loop may run in parallel, and where.
    fn admit(
        &self,
        arrays: &[HostArray<'_>],
    ) -> Result<(Cow<'static, Arc<Verdict>>, Target), Serial> {
        fallback::check_switches();
        let (marked, device) = (self.marked, Device::asked_for(self.is_wanted, self.device));
        if device.is_serial() {
            return Err(Serial::new(marked, None));
        } else if marked.is_fused() {
            return self.admit_fused(device, arrays);
        }
        let verdict = marked.verdict(self.inputs, arrays.len()).map_err(|_| {
            let cause = format!("the bounds of {marked} overflow, or it has too many iterations");
            Serial::new(marked, Some(cause))
        })?;
        let is_speculative =
            self.speculation == Speculation::UnlessInBounds && !verdict.footprint.in_bounds;
        if is_speculative || verdict.footprint.outputs.iter().any(|&margin| margin < 0) {
            return Err(Serial::new(
                marked,
                Some(format!(
                    "{marked} may panic for these sizes, which only the serial order can tell"
                )),
            ));
        } else if verdict.footprint.depth < marked.description.least_depth {
            let cause = self.dependence(&verdict.footprint);
            return Err(Serial::after_fallback(marked, &cause));
        }
        let instance = match marked.description.kernels {
            Kernels::Built(instance) => instance,
            Kernels::OnlyHost(cause) | Kernels::Missing(cause) => {
                if !matches!(device.venue(), Ok(Venue::Host)) {
                    fall_back(marked, cause, Instead::Threads);
                }
                return Ok((verdict, Target::Threads));
            }
        };
        let target = match device.venue() {
            Ok(venue) => Target::at(venue, instance, (&verdict, arrays)),
            Err(cause) => {
                fall_back(marked, cause, Instead::Threads);
                Target::Threads
            }
        };
        Ok((verdict, target))
    }

    fn dependence(&self, footprint: &Footprint) -> String {
        let about = &self.marked.description;
        let conflict = footprint
            .conflict
            .expect("a nest that is cut short has a conflict");
        let array = about.array_names[about.model.accesses[conflict.write].array];
        format!(
            "iterations of {} may depend on each other for these sizes: one writes an element of \
             `{array}` on line {} that another may use on line {}",
            self.marked, about.access_lines[conflict.write], about.access_lines[conflict.other],
        )
    }
}
