//! Queues the copies and fills of an array's elements, and enters each in the directory.
//!
//! Invariant: a copy's stream first waits for every use that conflicts with it.

use super::directory::Replica;
use super::{
    Coherence, Context, Host, Locked, Locks, Subarray, allocation, download, failure, upload,
};
use crate::backend::{Direction, Failure};
use crate::context::{Stream, peers, transfer};
use crate::queue::Queue;
use crate::report;
use crate::support::source::SourceLine;
use crate::trace::Span;
use hetacc_footprint::Ranges;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// Fills the subarray on the devices that have some of it. Returns the offsets of the other elements,
/// which the host is to fill next.
///
/// # Safety
///
/// The subarray is borrowed mutably, and `value` points to an element.
pub(crate) unsafe fn fill(subarray: &Subarray<'_>, value: *const u8, site: SourceLine) -> Ranges {
    let mut locked = subarray.coherence.lock();
    failure::settle_for_host(&mut locked);
    let holders = locked
        .replicas
        .iter()
        .filter(|replica| replica.valid.meets(subarray.elements.clone()));
    let mut pieces: Vec<_> = holders
        .clone()
        .map(|replica| (replica.device(), replica.valid.hull()))
        .collect();
    pieces.extend(holders.map(|replica| (replica.device(), replica.room.clone())));
    let mut rest = Ranges::from(subarray.elements.clone());
    let mut attempt = || {
        for (device, piece) in &pieces {
            for elements in rest.within(piece.clone()) {
                // SAFETY: `value` points to an element, as the caller has promised.
                unsafe {
                    fill_on_device(
                        &mut locked,
                        Queue::current().stream(device)?,
                        elements,
                        value,
                    )
                }?;
            }
            rest.remove(piece.clone());
        }
        (rest.iter()).try_for_each(|elements| locked.hand_to_host(elements, site))
    };
    let filled = attempt();
    download::expect(&locked, filled);
    rest.iter()
        .map(|elements| subarray.offsets(elements))
        .collect()
}

/// Copies on each device what it has of `from`. Returns the offsets of the other elements, which
/// the host is to copy next: `from` is open for that, and `to` is the host's there.
pub(crate) fn copy(to: &Subarray<'_>, from: &Subarray<'_>, site: SourceLine) -> Ranges {
    let mut locks = Locks::of([to.coherence, from.coherence].into_iter());
    let mut rest = Ranges::from(0..from.elements.len());
    let mut attempt = || {
        locks.iter_mut().for_each(failure::settle_for_host);
        for replica in 0..locks.get(from.coherence).replicas.len() {
            let replica = &locks.get(from.coherence).replicas[replica];

            let there = replica.valid.within(from.elements.clone());
            let there: Ranges = there.map(|each| from.offsets(each)).collect();
            let there = there.intersection(&rest);
            let device = replica.device();
            if there.is_empty() {
                continue;
            }
            let stream = Queue::current().stream(device)?;
            let room = match allocation::is_whole_on(locks.get(from.coherence), device) {
                true => 0..to.coherence.len(),
                false => to.at(there.hull()),
            };
            match allocation::reserve(locks.get(to.coherence), stream, room) {
                Err(Failure::Full) => continue,
                other => other?,
            };
            for offsets in there.iter() {
                copy_on(stream, &mut locks, to, from, offsets)?;
            }
            rest = rest.difference(&there);
        }
        let sources = from.at_each(&rest).collect();
        download::open(locks.get(from.coherence), &sources, false, site)?;
        let pending_panics = locks.get(from.coherence).pending_panics.clone();
        let target = locks.get(to.coherence);
        target.pending_panics.extend(&pending_panics);
        (rest.iter()).try_for_each(|offsets| target.hand_to_host(to.at(offsets), site))
    };
    let copied = attempt();
    download::expect(locks.get(from.coherence), copied);
    rest
}

fn copy_on(
    stream: &'static Stream,
    locks: &mut Locks<'_>,
    to: &Subarray<'_>,
    from: &Subarray<'_>,
    offsets: Range<usize>,
) -> Result<(), Failure> {
    let size = from.coherence.element.size();
    let mut ready = |subarray: &Subarray<'_>, writes| {
        let locked = locks.get(subarray.coherence);
        let elements = subarray.at(offsets.clone());
        let first = locked.replica(stream).address(elements.start, size);
        locked.order(stream, elements, writes).map(|()| first)
    };
    let target = ready(to, true)?;
    let source = ready(from, false)?;
    // SAFETY: the stream follows the other uses of both ranges, which the borrows keep apart.
    unsafe { (stream.raw).copy(Direction::Within, target, source, offsets.len() * size) }?;
    let fence = stream.fence();
    locks
        .get(from.coherence)
        .used(from.at(offsets.clone()), false, fence);
    locks.get(to.coherence).used(to.at(offsets), true, fence);
    Ok(())
}

/// The host's side of copies for a device.
pub(crate) fn host(locked: &Locked<'_>, device: &'static Context) -> Host {
    let Coherence { first, element, .. } = &**locked.coherence;
    Host::new(device, first.load(Relaxed), element.size())
}

/// Uploads what `upload::missing` gave.
pub(crate) fn upload(
    locked: &mut Locked<'_>,
    stream: &'static Stream,
    missing: &Ranges,
    site: SourceLine,
) -> Result<(), Failure> {
    if missing.is_empty() {
        return Ok(());
    }
    let _span = Span::copy("send", locked.label, site, locked.bytes(missing));
    let host = host(locked, stream.device);
    let origin = locked.origin(stream);
    // SAFETY: `missing` ordered the stream, and `arrived` records the copy.
    unsafe {
        transfer::copy(
            stream,
            Direction::Up,
            missing.iter().map(|each| host.transfer(origin, each)),
        )
    }?;
    locked.arrived(missing.iter(), host.is_pinned, stream.checkpoint()?);
    report::uploaded(locked.label, locked.bytes(missing));
    Ok(())
}

/// # Safety
///
/// `value` points to an element.
unsafe fn fill_on_device(
    locked: &mut Locked<'_>,
    stream: &'static Stream,
    elements: Range<usize>,
    value: *const u8,
) -> Result<(), Failure> {
    let size = locked.coherence.element.size();
    let first = locked.replica(stream).address(elements.start, size);
    locked.order(stream, elements.clone(), true)?;
    // SAFETY: by the contract, and the stream follows the other uses of these elements.
    unsafe { transfer::fill(stream, first, elements.len(), value, size) }?;
    locked.used(elements, true, stream.fence());
    Ok(())
}

/// Queues the download of those of `wanted` that are stale, and on this stream's device.
pub(super) fn download(
    locked: &mut Locked<'_>,
    stream: &'static Stream,
    wanted: &Ranges,
    site: SourceLine,
) -> Result<(), Failure> {
    let stale = locked.stale.intersection(wanted);
    let stale = stale.intersection(&locked.replica(stream).valid);
    if stale.is_empty() {
        return Ok(());
    }
    let _span = Span::copy("fetch", locked.label, site, locked.bytes(&stale));
    let host = host(locked, stream.device);
    let origin = locked.origin(stream);
    for elements in stale.iter() {
        locked.order(stream, elements.clone(), false)?;
        upload::order_copy(locked, stream, elements, true)?;
    }
    // SAFETY: the stream follows the conflicting uses of both sides, the host has no reference to
    // stale elements, and a direct copy is recorded below.
    unsafe {
        transfer::copy(
            stream,
            Direction::Down,
            stale.iter().map(|each| host.transfer(origin, each)),
        )
    }?;
    if host.is_pinned {
        let fence = stream.checkpoint()?;
        for elements in stale.iter() {
            locked.in_flight.add(elements.clone(), true, fence);
            locked.replica(stream).uses.add(elements, false, fence);
        }
    }
    locked.downloaded(stale.iter());
    report::downloaded(locked.label, locked.bytes(&stale), site);
    Ok(())
}

pub(super) fn copy_across(
    locked: &mut Locked<'_>,
    target: &'static Context,
    source: usize,
    elements: &Ranges,
) -> Result<(), Failure> {
    let device = locked.replicas[source].device();
    let size = locked.coherence.element.size();
    let stream = peers::exchange_stream(target)?;
    let is_direct = peers::link_from(target, device).is_some();
    let reader = if is_direct {
        stream
    } else {
        peers::exchange_stream(device)?
    };
    for each in elements.iter() {
        let mut writers = locked.replicas[source].uses.before(each.clone(), false);
        writers.try_for_each(|fence| reader.follow(fence))?;
        drop(writers);
        locked.order(stream, each.clone(), true)?;
        let from = locked.replicas[source]
            .address(each.start, size)
            .cast_const();
        let to = locked.replica(stream).address(each.start, size);
        let bytes = each.len() * size;
        // SAFETY: both have room for the elements, each stream follows the conflicting uses of its
        // side, and the copy is recorded below.
        unsafe {
            match is_direct {
                true => stream.raw.pull(to, device.backend, from, bytes),
                false => transfer::copy_through_host(stream, to, reader, from, bytes),
            }
        }?;
    }
    let end = stream.checkpoint()?;
    for each in elements.iter() {
        locked.replicas[source].uses.add(each, false, end);
    }
    locked.arrived(elements.iter(), false, end);
    report::exchanged(locked.label, locked.bytes(elements), is_direct);
    Ok(())
}

/// Gives scratch elements the host's value of the first.
pub(super) fn fill_from_host(
    locked: &mut Locked<'_>,
    stream: &'static Stream,
    elements: Range<usize>,
) -> Result<(), Failure> {
    let value = host(locked, stream.device)
        .transfer(std::ptr::null_mut(), elements.clone())
        .host;
    // SAFETY: scratch is never stale, so the host has that element.
    unsafe { fill_on_device(locked, stream, elements, value) }
}

/// Copies a replica's valid elements of this size to one with more room.
pub(super) fn move_replica(
    stream: &'static Stream,
    old: &Replica,
    new: &Replica,
    size: usize,
) -> Result<(), Failure> {
    old.uses.all().try_for_each(|fence| stream.follow(fence))?;
    for Range { start, end } in old.valid.iter() {
        // SAFETY: both have room for the elements, and the stream follows all uses of either.
        unsafe {
            stream.raw.copy(
                Direction::Within,
                new.address(start, size),
                old.address(start, size),
                (end - start) * size,
            )
        }?;
    }
    Ok(())
}
