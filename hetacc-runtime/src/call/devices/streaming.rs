//! Arrays that do not fit. All are the host's before and after the loop, so any may be evicted.

use super::Call;
use super::operands::pipelining;
use super::placement::{self, Operand, Placed, Placement, Schedule, Storage};
use super::share::DeviceShare;
use crate::backend::Failure;
use crate::coherence::Locks;
use crate::coherence::eviction::make_room;
use crate::context::{Allocation, DeviceFailure};
use crate::plan::Streaming;
use std::sync::Arc;

pub(super) fn place<'a>(
    whole: Call<'a>,
    shares: &[DeviceShare<'a>],
) -> Result<Placed<'a>, DeviceFailure> {
    whole.download_operands();
    let budget = |share: &DeviceShare<'_>| {
        share
            .stream
            .device
            .budget
            .limit()
            .saturating_sub(placement::bytes_of_folds(share))
    };
    let plans = shares
        .iter()
        .map(|share| plan_streaming(share, budget(share)));
    let mut plans = plans.collect::<Result<Vec<_>, _>>()?;
    loop {
        let attempt = || {
            let each = shares
                .iter()
                .zip(&plans)
                .map(|(share, plan)| allocate_windows(share, plan).map_err(share.blame()));
            each.collect::<Result<Vec<_>, _>>()
        };
        let devices = shares.iter().map(|share| share.stream.device);
        let (mut each, memory_lock) =
            match make_room(devices, |_, _| false, whole.marked.site(), attempt) {
                // Other calls hold some of the device's memory.
                Err((full, Failure::Full)) => {
                    let mut pairs = shares.iter().zip(&mut plans);
                    let found =
                        pairs.find(|(share, plan)| share.stream.device.is(full) && plan.bytes != 0);
                    let (share, plan) = found.ok_or((full, Failure::Full))?;
                    *plan = plan_streaming(share, plan.bytes - plan.bytes.div_ceil(4))?;
                    continue;
                }
                other => other?,
            };
        excuse(whole, &mut each);
        let locks = Locks::of(whole.residents().map(|(_, subarray)| subarray.coherence));
        return Ok(Placed {
            each,
            locks,
            memory_lock: Some(memory_lock),
        });
    }
}

/// It is for lack of room that these arrays do not stay, so a later `present` lets them pass.
fn excuse(whole: Call<'_>, placements: &mut [Placement<'_>]) {
    for (array, subarray) in whole.residents() {
        let mut locked = subarray.coherence.lock();
        locked.promise(&subarray.at(whole.range.spans[array].clone()).into());
        for operand in placements
            .iter_mut()
            .map(|placement| &mut placement.operands[array])
        {
            locked.label.complete(operand.label);
            operand.label = locked.label;
        }
    }
}

fn plan_streaming<'a>(share: &DeviceShare<'a>, budget: usize) -> Result<Streaming, DeviceFailure> {
    let call = share.call;
    let spans: Vec<_> = call.range.spans.iter().map(|span| span.len()).collect();
    let bytes = |array: usize, count| Allocation::bytes(call.arrays[array].element, count);
    let moving = (0..spans.len()).filter(|&array| spans[array] != 0);
    let hosts = moving
        .clone()
        .map(|array| call.arrays[array].side_for(share.stream.device));
    let pipelining = pipelining(hosts, share.config.main.may_panic);
    let pipelining = if share.config.is_in_order {
        pipelining.with_slots(1)
    } else {
        pipelining
    };
    let least = pipelining.chunks(moving.map(|array| bytes(array, spans[array])).sum());
    let chunking = |count| call.plan.chunking(share.config.grid, call.range, count);
    let plan = Streaming::plan(chunking, least, pipelining, &spans, bytes, budget);
    plan.ok_or((share.stream.device, Failure::Full))
}

fn allocate_windows<'a>(
    share: &DeviceShare<'a>,
    plan: &Streaming,
) -> Result<Placement<'a>, Failure> {
    let call = share.call;
    let mut placement = placement::begin(share)?;
    for (array, host_array) in call.arrays.iter().enumerate() {
        let span = call.range.spans[array].clone();
        let mut operand = if plan.is_windowed[array] {
            let window = 0..plan.chunking.window(array);
            let windows = (0..plan.pipelining.slots())
                .map(|_| placement.room_for(host_array, window.clone()));
            let storage = Storage::Windows(windows.collect::<Result<_, _>>()?);
            Operand::new(call, array, storage, None)
        } else {
            let storage = Storage::Whole(placement.room_for(host_array, span.clone())?);
            let mut operand = Operand::new(call, array, storage, None);
            operand.up = call.range.needed[array].clone();
            operand.down = call.range.extents[array].written.clone();
            operand
        };
        if !span.is_empty() {
            operand.host = call.arrays[array].side_for(share.stream.device);
        }
        placement.operands.push(operand);
    }
    placement.schedule = Schedule::Chunks(Arc::clone(&plan.chunking), plan.pipelining);
    Ok(placement)
}
