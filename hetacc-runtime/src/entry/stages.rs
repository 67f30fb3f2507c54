//! Decides whether a call runs a loop as it has been rearranged, or has its inspector run first.
//!
//! Invariant: once the first stage has run, nothing can hand the call back to the serial loop.

use super::captures;
use crate::backend::Slot;
use crate::call::{LoopState, Request};
use crate::description::{Compiled, Rearranged};
use crate::device::{Device, Target};
use crate::plan::ENOUGH_THREADS;
use hetacc_footprint::Footprint;
use smallvec::SmallVec;

/// Each shape of kernel has a grid for fewer iterations.
const MOST_ITERATIONS: u64 = 1 << 33;

/// With so many steps, tiles save more than an inspection takes.
const LEAST_INSPECTED_STEPS: u64 = 1 << 26;

/// The stages that are to run in the loop's place, each with its state.
#[inline]
pub(super) fn chosen(
    request: &Request<'_>,
    values: &[Slot],
) -> Option<impl ExactSizeIterator<Item = (&'static Compiled, &'static LoopState)> + Clone + use<>>
{
    let rearranged = request.compiled.rearranged.as_ref()?;
    let states = request.state.of_stages(rearranged.stages.len());
    is_better(request, rearranged, states, values)
        .then(|| rearranged.stages.iter().copied().zip(states))
}

fn is_better(
    request: &Request<'_>,
    rearranged: &Rearranged,
    states: &[LoopState],
    values: &[Slot],
) -> bool {
    let device = Device::asked_for(request.is_wanted, request.device);
    let is_on_cpu = || {
        request.compiled.kernels.is_err() || matches!(device.target(), Ok(Target::Host) | Err(_))
    };
    if device.is_serial() || !rearranged.suits_cpu && is_on_cpu() {
        return false;
    }
    let has_enough = |footprint: &Footprint| {
        let parallel = footprint.counts[..footprint.depth].iter();
        footprint.is_unhindered()
            || parallel.fold(1, |product, &count| count.saturating_mul(product)) >= ENOUGH_THREADS
    };
    if rearranged.only_adds_threads && has(request.compiled, request.state, values, has_enough) {
        return false;
    }
    // The build has only guessed that the loops which it left out of the nest are serial.
    let is_shallower = |stage: &&Compiled| stage.model.nest < request.compiled.model.nest;
    if rearranged.stages.iter().all(is_shallower)
        && has(
            request.compiled,
            request.state,
            values,
            Footprint::is_unhindered,
        )
    {
        return false;
    }
    let may_run = |footprint: &Footprint| {
        let iterations = footprint
            .counts
            .iter()
            .fold(1, |product, &count| count.saturating_mul(product));
        footprint.is_unhindered() && (1..MOST_ITERATIONS).contains(&iterations)
    };
    (rearranged.stages.iter().zip(states)).all(|(stage, state)| has(stage, state, values, may_run))
}

/// The inspector that is to run first, with its state.
#[inline]
pub(super) fn inspector(
    request: &Request<'_>,
    values: &[Slot],
    arrays_stay: bool,
) -> Option<(&'static Compiled, &'static LoopState)> {
    let inspector = request.compiled.inspector?;
    // Such a loop has no stages.
    let state = &request.state.of_stages(1)[0];
    let is_long = |footprint: &Footprint| {
        let steps = footprint
            .counts
            .iter()
            .fold(footprint.inner_steps, |product, &count| {
                count.saturating_mul(product)
            });
        // Only a verdict makes an inspection worth a fusion.
        let pays = match request.marked.is_fused() {
            true => arrays_stay,
            false => steps >= LEAST_INSPECTED_STEPS,
        };
        footprint.is_unhindered() && pays
    };
    let device = Device::asked_for(request.is_wanted, request.device);
    let suits = !request.is_async
        && !device.is_serial()
        && request.compiled.kernels.is_ok()
        && matches!(device.target(), Ok(Target::One(_)))
        && has(request.compiled, request.state, values, is_long)
        && has(inspector, state, values, |it| {
            it.is_unhindered() && !it.counts.contains(&0)
        });
    suits.then_some((inspector, state))
}

/// Whether its footprint for these values has this property.
fn has(
    compiled: &Compiled,
    state: &LoopState,
    values: &[Slot],
    property: impl Fn(&Footprint) -> bool,
) -> bool {
    let mut inputs = SmallVec::new();
    captures::add_model_inputs(compiled, values, &mut inputs);
    state
        .plan(compiled, &inputs)
        .is_ok_and(|plan| property(&plan.footprint))
}
