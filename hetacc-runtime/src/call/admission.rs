//! Decides whether a call may run in parallel, from its footprint, and where it is asked to.
//!
//! A fused loop runs only where nothing can tell it from its members. Otherwise it declines, with nothing changed
//! or reported, and the caller runs those loops, which have their own panics and fallbacks.

use super::fallback::{self, Instead, fall_back};
use super::{Request, Serial};
use crate::description::Speculation;
use crate::device::{Device, Target};
use crate::plan::Plan;
use hetacc_footprint::Footprint;
use std::borrow::Cow;
use std::sync::Arc;

type Admitted = (Cow<'static, Arc<Plan>>, Target);

#[inline]
pub(super) fn admit(request: &Request<'_>) -> Result<Admitted, Serial> {
    fallback::check_switches();
    let &Request {
        marked, compiled, ..
    } = request;
    let device = Device::asked_for(request.is_wanted, request.device);
    if device.is_serial() {
        return Err(Serial::new(marked, None));
    } else if marked.is_fused() {
        return admit_fused(request, device).ok_or_else(|| Serial::new(marked, None));
    }
    let plan = request.state.plan(compiled, request.inputs).map_err(|_| {
        Serial::new(
            marked,
            Some(format!(
                "the bounds of {marked} overflow, or it has too many iterations"
            )),
        )
    })?;
    let footprint = &plan.footprint;
    let has_no_checks =
        compiled.speculation == Speculation::UnlessInBounds || compiled.sorted.is_some();
    let is_speculative = has_no_checks && !footprint.in_bounds;
    if is_speculative || footprint.outputs.iter().any(|&margin| margin < 0) {
        let cause =
            format!("{marked} may panic for these sizes, which only the serial order can tell");
        return Err(Serial::new(marked, Some(cause)));
    } else if compiled
        .sorted
        .is_some_and(|it| plan.whole.spans[it.array].len() as u64 != footprint.counts[0])
    {
        return Err(Serial::new(
            marked,
            Some(format!("{marked} sorts parts of an array's elements")),
        ));
    } else if footprint.depth < compiled.least_depth {
        return Err(Serial::after_fallback(
            marked,
            &dependence(request, footprint),
        ));
    }
    let target = match (device.target(), compiled.kernels) {
        (Ok(Target::Host), _) => Target::Host,
        (Ok(target), Ok(_)) => target,
        (_, Err(cause)) | (Err(cause), _) => {
            fall_back(marked, cause, Instead::Threads);
            Target::Host
        }
    };
    Ok((plan, target))
}

fn admit_fused(request: &Request<'_>, device: Device) -> Option<Admitted> {
    request.compiled.kernels.ok()?;
    let plan = request.state.plan(request.compiled, request.inputs).ok()?;
    (plan.footprint.is_unhindered() && !plan.footprint.counts.contains(&0)).then_some(())?;
    let target = device.target().ok()?;
    let may_repeat =
        || request.compiled.inspector.is_none() && plan.is_idempotent() && !request.is_async;
    let keeps_panics = !request.compiled.fast_can_panic()
        || matches!(target, Target::One(_)) && (request.is_inspected || may_repeat());
    keeps_panics.then_some((plan, target))
}

#[cold]
fn dependence(request: &Request<'_>, footprint: &Footprint) -> String {
    let compiled = request.compiled;
    let conflict = footprint
        .conflict
        .expect("a nest that is cut short has a conflict");
    let array = compiled.array_names[compiled.model.accesses[conflict.write].array];
    format!(
        "iterations of {} may depend on each other for these sizes: one writes an element of \
         `{array}` on line {} that another may use on line {}",
        request.marked,
        compiled.access_lines[conflict.write],
        compiled.access_lines[conflict.other],
    )
}
