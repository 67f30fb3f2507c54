//! Queues the copies and fills of an array's elements, and enters each in the directory.
//!
//! This is the one module of `coherence` that touches memory. A copy outlasts its call, so no borrow can show
//! that it is safe. The directory does: it has each replica's room, and the fences of all queued uses. So
//! the copies here rely on the rest of `coherence` to keep it true. What the directory cannot know is promised
//! once, to [`Coherence::bind`], or to the constructor of a [`Fill`] or an [`Assignment`].
//!
//! Invariant: a copy's stream first waits for every use that conflicts with it.

use super::directory::Replica;
use super::{Coherence, Locked, Locks, Subarray};
use crate::backend::{Direction, Failure};
use crate::context::{Context, Host, Stream, peers, transfer};
use crate::report;
use crate::support::source::SourceLine;
use crate::trace::Span;
use hetacc_footprint::Ranges;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

impl Coherence {
    /// Tells it where the host's elements are.
    ///
    /// # Safety
    ///
    /// It is vacant, or they are where they were. There are so many of its elements, which stay there until
    /// it is vacant again, and can be written through this pointer if a device is to write them.
    #[inline]
    pub(crate) unsafe fn bind(&self, first: *mut u8, len: usize) {
        self.first.store(first, Relaxed);
        self.len.store(len, Relaxed);
    }
}

/// The right to give all of a subarray one value.
pub(crate) struct Fill<'a> {
    target: Subarray<'a>,
    value: *const u8,
    borrow: PhantomData<&'a u8>,
}

impl<'a> Fill<'a> {
    /// # Safety
    ///
    /// The subarray's elements are `T`s, and are borrowed mutably while this lasts.
    pub(crate) unsafe fn new<T: Copy>(target: Subarray<'a>, value: &'a T) -> Fill<'a> {
        Fill {
            target,
            value: std::ptr::from_ref(value).cast(),
            borrow: PhantomData,
        }
    }

    pub(super) fn target(&self) -> &Subarray<'a> {
        &self.target
    }

    /// Fills some of its elements on the stream's device.
    pub(super) fn on_device(
        &self,
        locked: &mut Locked<'_>,
        stream: &'static Stream,
        elements: Range<usize>,
    ) -> Result<(), Failure> {
        let all = &self.target.elements;
        assert!(Arc::ptr_eq(locked.coherence, self.target.coherence));
        assert!(all.start <= elements.start && elements.end <= all.end);
        // SAFETY: the value is borrowed and is of this array's type. These elements are among those that are
        // borrowed mutably, so the host has no reference to them.
        unsafe { fill_on_device(locked, stream, elements, self.value) }
    }
}

/// The right to overwrite one subarray with another.
pub(crate) struct Assignment<'a> {
    to: Subarray<'a>,
    from: Subarray<'a>,
}

impl<'a> Assignment<'a> {
    /// # Safety
    ///
    /// Both have equally many elements of one type. While this lasts, `to` is borrowed mutably and `from` is borrowed.
    pub(crate) unsafe fn new(to: Subarray<'a>, from: Subarray<'a>) -> Assignment<'a> {
        Assignment { to, from }
    }

    /// The target and the source.
    pub(super) fn sides(&self) -> [&Subarray<'a>; 2] {
        [&self.to, &self.from]
    }

    /// Copies the elements at these offsets within the stream's device.
    pub(super) fn on_device(
        &self,
        locks: &mut Locks<'_>,
        stream: &'static Stream,
        offsets: Range<usize>,
    ) -> Result<(), Failure> {
        let Assignment { to, from } = self;
        assert!(offsets.end <= to.elements.len());
        let size = from.coherence.element.size();
        let mut ready = |subarray: &Subarray<'_>, writes| {
            let locked = locks.get(subarray.coherence);
            let elements = subarray.at(offsets.clone());
            let first = locked.replica(stream).first_of(&elements, size);
            locked.order(stream, elements, writes).map(|()| first)
        };
        let target = ready(to, true)?;
        let source = ready(from, false)?;
        // SAFETY: each range lies in its replica's room, and the borrows keep the two apart. The stream follows
        // the other uses of both, and the copy is recorded below.
        unsafe { (stream.raw).copy(Direction::Within, target, source, offsets.len() * size) }?;
        let fence = stream.fence();
        locks
            .get(from.coherence)
            .used(from.at(offsets.clone()), false, fence);
        locks.get(to.coherence).used(to.at(offsets), true, fence);
        Ok(())
    }
}

/// The host's side of copies for a device.
fn host(locked: &Locked<'_>, device: &'static Context) -> Host {
    let Coherence { first, element, .. } = &**locked.coherence;
    Host::new(device, first.load(Relaxed), element.size())
}

/// Readies the stream to copy from these elements of the host's, or to them.
pub(super) fn order_copy(
    locked: &mut Locked<'_>,
    stream: &'static Stream,
    elements: Range<usize>,
    writes: bool,
) -> Result<(), Failure> {
    match host(locked, stream.device).is_pinned {
        true => {
            (locked.in_flight.before(elements, writes)).try_for_each(|fence| stream.follow(fence))
        }
        // It is a thread of the host's that stages them.
        false => locked.wait_for_copies(elements, writes),
    }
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
    // SAFETY: the bound elements stay in place, and the replica has room for them. `upload::missing` had the
    // stream follow the conflicting uses of both sides, and the copy is recorded below.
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
/// `value` points to an element, and the host uses none of `elements` without asking the directory.
unsafe fn fill_on_device(
    locked: &mut Locked<'_>,
    stream: &'static Stream,
    elements: Range<usize>,
    value: *const u8,
) -> Result<(), Failure> {
    let size = locked.coherence.element.size();
    let first = locked.replica(stream).first_of(&elements, size);
    locked.order(stream, elements.clone(), true)?;
    // SAFETY: `value` has `size` bytes, and the elements lie in the replica's room. The stream follows their
    // other uses, and the fill is recorded below.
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
        order_copy(locked, stream, elements, true)?;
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
        let from = locked.replicas[source].first_of(&each, size).cast_const();
        let to = locked.replica(stream).first_of(&each, size);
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
    // SAFETY: scratch is never stale, so the host has that element, and it asks before it uses any scratch.
    unsafe { fill_on_device(locked, stream, elements, value) }
}

/// Makes a device's copy of elements that are all alike, from the first. `upload::missing` has readied the stream.
pub(super) fn replicate(
    locked: &mut Locked<'_>,
    stream: &'static Stream,
    elements: Range<usize>,
) -> Result<(), Failure> {
    let size = locked.coherence.element.size();
    let value = host(locked, stream.device)
        .transfer(std::ptr::null_mut(), elements.clone())
        .host;
    let first = locked.replica(stream).first_of(&elements, size);
    // SAFETY: the host has each element that is uniform. These lie in the replica's room, the stream follows their other
    // uses, and the fill is recorded below.
    unsafe { transfer::fill(stream, first, elements.len(), value, size) }?;
    locked.arrived(std::iter::once(elements), false, stream.checkpoint()?);
    Ok(())
}

/// Copies a replica's valid elements of this size to one with more room.
pub(super) fn move_replica(
    stream: &'static Stream,
    old: &Replica,
    new: &Replica,
    size: usize,
) -> Result<(), Failure> {
    old.uses.all().try_for_each(|fence| stream.follow(fence))?;
    for elements in old.valid.iter() {
        // SAFETY: both have room for the elements, and the stream follows all uses of either.
        unsafe {
            stream.raw.copy(
                Direction::Within,
                new.first_of(&elements, size),
                old.first_of(&elements, size),
                elements.len() * size,
            )
        }?;
    }
    Ok(())
}
