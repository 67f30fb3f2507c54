//! Decides whether a call may run in parallel, from its footprint, and where it is asked to.
//!
//! A fused loop runs only where nothing can tell it from its parts. Otherwise it declines, with nothing changed
//! or reported, and the caller runs those loops, which have their own panics and fallbacks.

use super::fallback::{self, Instead, fall_back};
use super::{Call, Serial};
use crate::description::Speculation;
use crate::device::{Device, Venue};
use crate::plan::Verdict;
use hetacc_footprint::Footprint;
use std::borrow::Cow;
use std::sync::Arc;

type Admitted = (Cow<'static, Arc<Verdict>>, Venue);

#[inline]
pub(super) fn admit(call: &Call<'_>) -> Result<Admitted, Serial> {
    fallback::check_switches();
    let &Call {
        marked, compiled, ..
    } = call;
    let device = Device::asked_for(call.is_wanted, call.device);
    if device.is_serial() {
        return Err(Serial::new(marked, None));
    } else if marked.is_fused() {
        return admit_fused(call, device).ok_or_else(|| Serial::new(marked, None));
    }
    let verdict = call.state.verdict(compiled, call.inputs).map_err(|_| {
        Serial::new(
            marked,
            Some(format!(
                "the bounds of {marked} overflow, or it has too many iterations"
            )),
        )
    })?;
    let footprint = &verdict.footprint;
    let is_speculative =
        compiled.speculation == Speculation::UnlessInBounds && !footprint.in_bounds;
    if is_speculative || footprint.outputs.iter().any(|&margin| margin < 0) {
        let cause =
            format!("{marked} may panic for these sizes, which only the serial order can tell");
        return Err(Serial::new(marked, Some(cause)));
    } else if footprint.depth < compiled.least_depth {
        return Err(Serial::after_fallback(marked, &dependence(call, footprint)));
    }
    let target = match (device.venue(), compiled.kernels) {
        (Ok(Venue::Host), _) => Venue::Host,
        (Ok(target), Ok(_)) => target,
        (_, Err(cause)) | (Err(cause), _) => {
            fall_back(marked, cause, Instead::Threads);
            Venue::Host
        }
    };
    Ok((verdict, target))
}

fn admit_fused(call: &Call<'_>, device: Device) -> Option<Admitted> {
    call.compiled.kernels.ok()?;
    let verdict = call.state.verdict(call.compiled, call.inputs).ok()?;
    let Footprint {
        counts,
        outputs,
        in_bounds,
        depth,
        ..
    } = &verdict.footprint;
    let are_alike = outputs.iter().all(|&margin| margin >= 0);
    (are_alike && *in_bounds && *depth == counts.len() && !counts.contains(&0)).then_some(())?;
    Some((verdict, device.venue().ok()?))
}

#[cold]
fn dependence(call: &Call<'_>, footprint: &Footprint) -> String {
    let compiled = call.compiled;
    let conflict = footprint
        .conflict
        .expect("a nest that is cut short has a conflict");
    let array = compiled.array_names[compiled.model.accesses[conflict.write].array];
    format!(
        "iterations of {} may depend on each other for these sizes: one writes an element of \
         `{array}` on line {} that another may use on line {}",
        call.marked, compiled.access_lines[conflict.write], compiled.access_lines[conflict.other],
    )
}
