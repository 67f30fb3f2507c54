//! Finds room for a call's arrays on each device.
//!
//! Invariant: the arrays stay locked, and cannot be evicted, until the call's work has been queued.

use super::placement::{Operand, Placed, Placement, Storage, begin, bytes_of_folds, sharers};
use super::share::DeviceShare;
use super::{Call, Refusal};
use crate::backend::Failure;
use crate::coherence::eviction::make_room;
use crate::coherence::{Coherence, Locks, NEVER_UPLOADED, Subarray, allocation};
use crate::context::{Allocation, Context, DeviceFailure};
use crate::device::Target;
use crate::plan;
use hetacc_footprint::Ranges;
use hetacc_kernels::frame::Launch;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

/// Finds room for the loop, and queues whatever must come before its own copies.
pub(super) fn place<'a>(
    whole: Call<'a>,
    shares: &[DeviceShare<'a>],
    may_stream: bool,
    may_chunk: bool,
) -> Result<Placed<'a>, Refusal> {
    let mut placed = match find_room(whole, shares) {
        Err((_, Failure::Full))
            if may_stream && shares.iter().all(|share| share.work_queue.is_none()) =>
        {
            return Ok(super::streaming::place(whole, shares)?);
        }
        other => other?,
    };
    let Placed { each, locks, .. } = &mut placed;
    // A copy from a device must be queued before that device's kernel is ordered, since the kernel may
    // repeat a neighbour's iterations, and so overwrite what the neighbour needs or must keep.
    let mut has_halos = SmallVec::<[bool; 8]>::new();
    for (share, placement) in shares.iter().zip(each.iter_mut()) {
        if let Target::One(device) = share.config.target
            && !whole.is_chosen
        {
            check_presence(whole, |subarray, needed| {
                locks.get(subarray.coherence).absence_on(device, needed)
            })?;
        }
        has_halos.push(
            placement
                .find_uploads(share, locks)
                .map_err(share.blame())?,
        );
    }
    for (share, placement) in shares.iter().zip(each.iter_mut()) {
        placement
            .find_downloads(share, locks)
            .map_err(share.blame())?;
    }
    for ((share, placement), has_halos) in shares.iter().zip(each).zip(has_halos) {
        if may_chunk {
            placement.consider_chunks(share);
        }
        placement
            .order(share, locks, has_halos)
            .map_err(share.blame())?;
    }
    Ok(placed)
}

fn find_room<'a>(whole: Call<'a>, shares: &[DeviceShare<'a>]) -> Result<Placed<'a>, DeviceFailure> {
    for share in shares {
        let limit = share.stream.device.budget.limit();
        if limit != usize::MAX && share.work_queue.is_none() && bytes_whole(share) > limit {
            return Err((share.stream.device, Failure::Full));
        }
    }
    let states = || whole.residents().map(|(_, subarray)| subarray.coherence);
    let attempt = || {
        let mut locks = Locks::of(states());
        let mut each = Vec::with_capacity(shares.len());
        for share in shares {
            each.push(allocate(share, &mut locks).map_err(share.blame())?);
        }
        Ok(Placed {
            each,
            locks,
            memory_lock: None,
        })
    };
    // The call's own arrays may be evicted too, unless their room is all that they could need.
    let is_spared = |coherence: &Arc<Coherence>, device: &Context| {
        shares.iter().all(keeps_arrays_whole)
            && states().any(|used| Arc::ptr_eq(used, coherence))
            && allocation::is_whole_on(&coherence.lock(), device)
    };
    let devices = shares.iter().map(|share| share.stream.device);
    let (mut placed, memory_lock) = make_room(devices, is_spared, whole.marked.site(), attempt)?;
    placed.memory_lock = Some(memory_lock);
    Ok(placed)
}

/// `absence` says why some elements of a coherence state are not `present`, if they are not.
fn check_presence(
    call: Call<'_>,
    mut absence: impl FnMut(&Subarray<'_>, Ranges) -> Option<String>,
) -> Result<(), Refusal> {
    for (array, host_array) in call.arrays.iter().enumerate() {
        if !host_array.must_be_present || host_array.element.size() == 0 {
            continue;
        }
        let needed = &call.plan.footprint.arrays[array].needed();
        if needed.is_empty() {
            continue;
        }
        let cause = match call.resident(array) {
            Some(subarray) => absence(&subarray, subarray.at_each(needed).collect()),
            None => Some(String::from(NEVER_UPLOADED)),
        };
        cause.map_or(Ok(()), |cause| Err(Refusal::Absent(array, cause)))?;
    }
    Ok(())
}

/// Where loops are split, an element is `present` if any device has it.
pub(super) fn check_presence_anywhere(call: Call<'_>) -> Result<(), Refusal> {
    check_presence(call, |subarray, needed| {
        let locked = subarray.coherence.lock();
        locked.absence(&locked.on_no_device(needed))
    })
}

/// A device that has no others beside it may need any element next.
fn keeps_arrays_whole<'a>(share: &DeviceShare<'a>) -> bool {
    !matches!(share.config.target, Target::Several(..))
}

/// The coherence state's elements that the device needs room for.
fn room<'a>(
    share: &DeviceShare<'a>,
    array: usize,
    subarray: &Subarray<'_>,
) -> Option<Range<usize>> {
    let span = &share.reach().spans[array];
    (!span.is_empty()).then(|| match keeps_arrays_whole(share) {
        true => 0..subarray.coherence.len(),
        false => subarray.at(span.clone()),
    })
}

fn bytes_whole<'a>(share: &DeviceShare<'a>) -> usize {
    let bytes = share
        .call
        .arrays
        .iter()
        .enumerate()
        .map(|(array, host_array)| {
            let len = match share.call.resident(array) {
                Some(subarray) if sharers(share, subarray.coherence).next() != Some(array) => 0,
                Some(subarray) => room(share, array, &subarray).map_or(0, |room| room.len()),
                None => share.reach().spans[array].len(),
            };
            Allocation::bytes(host_array.element, len)
        });
    bytes.sum::<usize>() + bytes_of_folds(share)
}

fn allocate<'a>(share: &DeviceShare<'a>, locks: &mut Locks<'a>) -> Result<Placement<'a>, Failure> {
    let call = share.call;
    let mut placement = begin(share)?;
    // A coherence state's room may move as it grows, so all of that comes first.
    for (array, subarray) in call.residents() {
        if let Some(room) = room(share, array, &subarray) {
            allocation::reserve(locks.get(subarray.coherence), share.stream, room)?;
        }
    }
    for (array, host_array) in call.arrays.iter().enumerate() {
        let span = share.reach().spans[array].clone();
        let resident = call.resident(array).filter(|_| !span.is_empty());
        let storage = match (&resident, window(share, array)) {
            (Some(subarray), _) => {
                let origin = locks.get(subarray.coherence).origin(share.stream);
                Storage::Whole(
                    origin.wrapping_add(subarray.elements.start * host_array.element.size()),
                )
            }
            (None, Some(len)) => Storage::Windows(vec![placement.room_for(host_array, 0..len)?]),
            (None, None) => Storage::Whole(placement.room_for(host_array, span)?),
        };
        placement
            .operands
            .push(Operand::new(call, array, storage, resident));
    }
    plan_redundant_halos(share, &mut placement)?;
    Ok(placement)
}

/// With a work queue, the length of the window that the array's elements pass through, unless
/// each device has them all.
fn window<'a>(share: &DeviceShare<'a>, array: usize) -> Option<usize> {
    let chunking = share.work_queue?.chunking;
    let range = share.call.range;
    let is_worth_it = !range.extents[array].written.is_empty()
        || chunking.window(array) < range.spans[array].len();
    (is_worth_it && chunking.keeps_writes_apart(array)).then(|| chunking.window(array))
}

fn plan_redundant_halos<'a>(
    share: &DeviceShare<'a>,
    placement: &mut Placement<'a>,
) -> Result<(), Failure> {
    let call = share.call;
    let choice = share.config.main;
    let assigned = &call.range.outer;
    let reach = &share.reach().outer;
    for outer in [reach.start..assigned.start, assigned.end..reach.end]
        .into_iter()
        .filter(|redundant_halo| !redundant_halo.is_empty())
    {
        let thread_map = plan::redundant_halo_thread_map(
            &call.plan.footprint,
            choice.kernel,
            call.folding,
            outer,
        );
        let (grid, thread_map) = thread_map.ok_or(Failure::Full)?;
        let totals = Allocation::new(share.stream, call.folding.total, grid.parts() as usize)?;
        placement.redundant_halos.push(Launch {
            thread_map,
            ..Launch::whole(grid, totals.first(), std::ptr::null())
        });
        placement.allocations.push(totals);
    }
    if choice.may_panic && !placement.redundant_halos.is_empty() {
        placement.redundant_halo_panic_record = Some(share.stream.device.backend.panic_record()?);
    }
    Ok(())
}
