//! Which of several devices runs which iterations of a call.

use super::Call;
use crate::coherence::{HostArray, Subarray};
use crate::context::{Allocation, Context};
use crate::device::{Group, Options, apportion};
use crate::plan::{self, Boundaries, Chunking, RedundantHalo, Share, Split};
use hetacc_footprint::{Extent, Ranges};
use hetacc_kernels::grid::Grid;
use std::sync::Arc;

/// A share leaves one part in so many of its device's memory for totals and alignment.
const MARGIN: usize = 32;

pub(super) enum Partition {
    /// One device runs all.
    Whole(&'static Context),
    Shares(Arc<Split>),
    /// Whichever device is idle takes the next chunk. Each has a copy of these `atomic` arrays.
    Dynamic(Arc<Chunking>, Vec<usize>),
}

/// The loop in many chunks, if none may write what another touches.
pub(super) fn dynamic(
    call: Call<'_>,
    group: &Group,
    options: Options,
    grid: Grid,
) -> Option<Partition> {
    let count = usize::from(options.chunks) * group.workers.len();
    if options.chunks == 1 || grid.slabs() == 1 || call.compiled.has_claim {
        return None;
    }
    let chunking = call.plan.chunking(grid, call.range, count);
    let merged =
        Vec::from_iter((0..call.arrays.len()).filter(|&array| !chunking.keeps_writes_apart(array)));
    let can_merge = merged.iter().all(|&array| call.privatised(array).is_some());
    can_merge.then_some(Partition::Dynamic(chunking, merged))
}

/// The loop in a share for each device, or else why one device is to run it.
pub(super) fn fixed(
    call: Call<'_>,
    group: &Group,
    options: Options,
    grid: Grid,
) -> Result<Partition, String> {
    if call.compiled.has_claim {
        return Err(String::from(
            "`unsafe(independent)` does not say which device writes what",
        ));
    } else if let Some(owner) = owner(call, group) {
        return Ok(Partition::Whole(owner));
    }
    let count = grid.count(0);
    let granule = plan::granule(&grid, group.workers.len());
    let weights = group.weights(purpose(call));
    let most = most_granules(call, group, granule);
    let counts = apportion(count.div_ceil(granule), &weights, &most);
    let ends = counts.iter().scan(0_u64, |end, granules| {
        *end += granules;
        Some(end.saturating_mul(granule).min(count))
    });
    let boundaries = Boundaries {
        ends: ends.collect(),
        slab: 1 << grid.side_bits(0),
        halo: options.halo.into(),
    };
    let split = call
        .plan
        .split(boundaries, |array| call.privatised(array).is_some());
    match split.tangled {
        Some(array) => Err(format!(
            "the elements of `{}` that one device would write may lie among another's",
            call.compiled.array_names[array]
        )),
        None => Ok(Partition::Shares(split)),
    }
}

/// What its devices' speeds are kept under.
pub(super) fn purpose(call: Call<'_>) -> usize {
    match call.residents().next() {
        Some(_) => 0,
        None => std::ptr::from_ref(call.state).addr(),
    }
}

/// The device that alone has the small part of a split array that the loop uses, as one that sets
/// a boundary does. Shares of such a loop would make each device hold far more than its own.
fn owner(call: Call<'_>, group: &Group) -> Option<&'static Context> {
    let spans = &call.range.spans;
    let each = call.arrays.iter().zip(spans);
    let bytes: usize = each
        .map(|(array, span)| array.element.size() * span.len())
        .sum();
    let (array, subarray) =
        (call.residents()).find(|(_, subarray)| 2 * bytes < subarray.coherence.bytes())?;
    let locked = subarray.coherence.lock();
    let touched = call.range.extents[array].touched();
    let has_all = |device: &&Context| {
        let lacking = locked.lacking(device, subarray.at_each(&touched));
        // Borders that no loop has touched yet are the host's.
        2 * lacking.len() < touched.len()
            && locked.stale_among(&lacking).is_empty()
            && locked.reaches_beyond(device)
    };
    group.workers.iter().flatten().copied().find(has_all)
}

/// How many granules each worker has room for.
fn most_granules(call: Call<'_>, group: &Group, granule: u64) -> Vec<u64> {
    let bytes = |spans: &mut dyn Iterator<Item = usize>| -> usize {
        let each = call.arrays.iter().zip(spans);
        each.map(|(array, len)| Allocation::bytes(array.element, len))
            .sum()
    };
    let all = bytes(&mut call.range.spans.iter().map(|span| span.len()));
    let count = call.range.outer.end;
    let most = |device: &Context| {
        let room = device.room() - device.room() / MARGIN;
        if all <= room {
            return u64::MAX;
        }
        // One in the middle has halos on both sides, and tables count whole.
        let middle = call.plan.middle(granule);
        let one = bytes(&mut middle.spans.iter().map(|span| span.len()));
        let each = (all - one).div_ceil(count.div_ceil(granule).max(2) as usize - 1);
        room.checked_sub(one)
            .map_or(0, |left| 1 + (left / each.max(1)) as u64)
    };
    group
        .workers
        .iter()
        .map(|worker| worker.map_or(u64::MAX, most))
        .collect()
}

/// How many of its neighbours' iterations each share repeats: as many as all have the elements
/// for. Where not even their own iterations have them, halos are exchanged, and so the most.
pub(super) fn redundant_halo_width(call: Call<'_>, group: &Group, split: &Split) -> usize {
    let widest = split
        .shares
        .iter()
        .map(|share| share.redundant_halos.len())
        .max()
        .unwrap_or(0);
    let stays = |(array, extent): (&HostArray<'_>, &Extent)| {
        extent.written.is_empty() || array.coherence.is_some() && !array.is_wanted_on_host
    };
    if widest == 0 || group.has_cpu() || !call.arrays.iter().zip(&call.range.extents).all(stays) {
        return 0;
    }
    let is_served = |share: &Share, width| {
        let device = group.workers[share.worker];
        let reach = redundant_halo(share, width)
            .map_or(&share.range, |redundant_halo| &redundant_halo.reach);
        let lacking = |array: usize, subarray: &Subarray<'_>| -> Option<Ranges> {
            let locked = subarray.coherence.lock();
            let lacking = locked.lacking(device?, subarray.at_each(&reach.needed[array]));
            Some(locked.stale_among(&lacking))
        };
        call.residents().all(|(array, subarray)| {
            lacking(array, &subarray).is_none_or(|missing| missing.is_empty())
        })
    };
    let widths = Vec::from_iter(0..=widest);
    let served =
        widths.partition_point(|&width| split.shares.iter().all(|share| is_served(share, width)));
    served.checked_sub(1).unwrap_or(widest)
}

/// The share's widest redundant halo of at most `width` iterations.
pub(super) fn redundant_halo(share: &Share, width: usize) -> Option<&RedundantHalo> {
    share.redundant_halos.iter().take(width).next_back()
}
