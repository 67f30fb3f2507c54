//! Fills and copies that run where the data is.

use super::state::Replica;
use super::{Accelerator, Host, Locked, Locks, Part, Store};
use crate::accelerator::Lane;
use crate::backend::{Failure, Route};
use crate::queue::Queue;
use crate::report;
use crate::support::source::Site;
use crate::trace::Span;
use hetacc_footprint::Ranges;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// Fills the part on the devices that have some of it. Returns the offsets of the other elements,
/// which the host is to fill next.
///
/// # Safety
///
/// The part is borrowed mutably, and `value` points to an element.
pub(crate) unsafe fn fill(part: &Part<'_>, value: *const u8, site: Site) -> Ranges {
    let mut locked = part.store.lock();
    locked.settle_for_host();
    let holders = locked
        .replicas
        .iter()
        .filter(|own| own.valid.meets(part.elements.clone()));
    let mut pieces: Vec<_> = holders
        .clone()
        .map(|own| (own.device(), own.valid.hull()))
        .collect();
    pieces.extend(holders.map(|own| (own.device(), own.room.clone())));
    let mut rest = Ranges::from(part.elements.clone());
    let mut attempt = || {
        for (device, piece) in &pieces {
            for elements in rest.within(piece.clone()) {
                // SAFETY: the contract is the same.
                unsafe { locked.fill_on_device(Queue::current().lane(device)?, elements, value) }?;
            }
            rest.remove(piece.clone());
        }
        (rest.iter()).try_for_each(|elements| locked.hand_to_host(elements, site))
    };
    let filled = attempt();
    locked.expect(filled);
    rest.iter().map(|elements| part.offsets(elements)).collect()
}

/// Copies on each device what it has of `from`. Returns the offsets of the other elements, which
/// the host is to copy next: `from` is open for that, and `to` is the host's there.
pub(crate) fn copy(to: &Part<'_>, from: &Part<'_>, site: Site) -> Ranges {
    let mut locks = Locks::of([to.store, from.store].into_iter());
    let mut rest = Ranges::from(0..from.elements.len());
    let mut attempt = || {
        locks.iter_mut().for_each(Locked::settle_for_host);
        for replica in 0..locks.get(from.store).replicas.len() {
            let replica = &locks.get(from.store).replicas[replica];

            let there = replica.valid.within(from.elements.clone());
            let there: Ranges = there.map(|each| from.offsets(each)).collect();
            let there = there.intersection(&rest);
            let device = replica.device();
            if there.is_empty() {
                continue;
            }
            let lane = Queue::current().lane(device)?;
            let room = match locks.get(from.store).is_whole_on(device) {
                true => 0..to.store.len(),
                false => to.at(there.hull()),
            };
            match locks.get(to.store).make_room(lane, room) {
                Err(Failure::Full) => continue,
                other => other?,
            };
            for offsets in there.iter() {
                copy_on(lane, &mut locks, to, from, offsets)?;
            }
            rest = rest.difference(&there);
        }
        let sources = from.at_each(&rest).collect();
        locks.get(from.store).open(&sources, false, site)?;
        let doubts = locks.get(from.store).doubts.clone();
        let target = locks.get(to.store);
        target.doubts.extend(&doubts);
        (rest.iter()).try_for_each(|offsets| target.hand_to_host(to.at(offsets), site))
    };
    let copied = attempt();
    locks.get(from.store).expect(copied);
    rest
}

fn copy_on(
    lane: &'static Lane,
    locks: &mut Locks<'_>,
    to: &Part<'_>,
    from: &Part<'_>,
    offsets: Range<usize>,
) -> Result<(), Failure> {
    let size = from.store.element.size();
    let mut ready = |part: &Part<'_>, writes| {
        let locked = locks.get(part.store);
        let elements = part.at(offsets.clone());
        let first = locked.replica(lane).address(elements.start, size);
        locked.order(lane, elements, writes).map(|()| first)
    };
    let target = ready(to, true)?;
    let source = ready(from, false)?;
    // SAFETY: the lane follows the other uses of both stretches, which the borrows keep apart.
    unsafe { (lane.stream).copy(Route::Within, target, source, offsets.len() * size) }?;
    let mark = lane.mark();
    locks
        .get(from.store)
        .used(from.at(offsets.clone()), false, mark);
    locks.get(to.store).used(to.at(offsets), true, mark);
    Ok(())
}

impl Locked<'_> {
    /// The host's side of copies for a device.
    pub(crate) fn host(&self, device: &'static Accelerator) -> Host {
        let Store { first, element, .. } = &**self.store;
        // SAFETY: only a store with elements copies, and its owner keeps them in place meanwhile.
        unsafe { Host::new(device, first.load(Relaxed), element.size()) }
    }

    /// Uploads what [`missing`](Locked::missing) gave.
    pub(crate) fn upload(
        &mut self,
        lane: &'static Lane,
        missing: &Ranges,
        site: Site,
    ) -> Result<(), Failure> {
        if missing.is_empty() {
            return Ok(());
        }
        let _span = Span::copy("send", self.label, site, self.bytes(missing));
        let host = self.host(lane.device);
        let origin = self.origin(lane);
        // SAFETY: `missing` ordered the lane, and `arrived` records the copy.
        unsafe {
            lane.copy(
                Route::Up,
                missing.iter().map(|each| host.transfer(origin, each)),
            )
        }?;
        self.arrived(missing.iter(), host.is_pinned, lane.checkpoint()?);
        report::uploaded(self.label, self.bytes(missing));
        Ok(())
    }

    /// # Safety
    ///
    /// `value` points to an element.
    unsafe fn fill_on_device(
        &mut self,
        lane: &'static Lane,
        elements: Range<usize>,
        value: *const u8,
    ) -> Result<(), Failure> {
        let size = self.store.element.size();
        let first = self.replica(lane).address(elements.start, size);
        self.order(lane, elements.clone(), true)?;
        // SAFETY: by the contract, and the lane follows the other uses of these elements.
        unsafe { lane.fill(first, elements.len(), value, size) }?;
        self.used(elements, true, lane.mark());
        Ok(())
    }

    /// Queues the download of those of `wanted` that are stale, and on this lane's device.
    pub(super) fn download(
        &mut self,
        lane: &'static Lane,
        wanted: &Ranges,
        site: Site,
    ) -> Result<(), Failure> {
        let stale = self.stale.intersection(wanted);
        let stale = stale.intersection(&self.replica(lane).valid);
        if stale.is_empty() {
            return Ok(());
        }
        let _span = Span::copy("fetch", self.label, site, self.bytes(&stale));
        let host = self.host(lane.device);
        let origin = self.origin(lane);
        for elements in stale.iter() {
            self.order(lane, elements.clone(), false)?;
            self.order_copy(lane, elements, true)?;
        }
        // SAFETY: the lane follows the conflicting uses of both sides, the host has no reference to
        // stale elements, and a direct copy is recorded below.
        unsafe {
            lane.copy(
                Route::Down,
                stale.iter().map(|each| host.transfer(origin, each)),
            )
        }?;
        if host.is_pinned {
            let mark = lane.checkpoint()?;
            for elements in stale.iter() {
                self.in_flight.add(elements.clone(), true, mark);
                self.replica(lane).uses.add(elements, false, mark);
            }
        }
        self.came_home(stale.iter());
        report::downloaded(self.label, self.bytes(&stale), site);
        Ok(())
    }

    pub(super) fn copy_across(
        &mut self,
        target: &'static Accelerator,
        source: usize,
        elements: &Ranges,
    ) -> Result<(), Failure> {
        let device = self.replicas[source].device();
        let size = self.store.element.size();
        let lane = target.exchange_lane()?;
        let is_direct = target.link_from(device).is_some();
        let reader = if is_direct {
            lane
        } else {
            device.exchange_lane()?
        };
        for each in elements.iter() {
            let mut writers = self.replicas[source].uses.before(each.clone(), false);
            writers.try_for_each(|mark| reader.follow(mark))?;
            drop(writers);
            self.order(lane, each.clone(), true)?;
            let from = self.replicas[source].address(each.start, size).cast_const();
            let to = self.replica(lane).address(each.start, size);
            let bytes = each.len() * size;
            // SAFETY: both have room for the elements, each lane follows the conflicting uses of its
            // side, and the copy is recorded below.
            unsafe {
                match is_direct {
                    true => lane.stream.pull(to, device.hardware, from, bytes),
                    false => lane.relay(to, reader, from, bytes),
                }
            }?;
        }
        let end = lane.checkpoint()?;
        for each in elements.iter() {
            self.replicas[source].uses.add(each, false, end);
        }
        self.arrived(elements.iter(), false, end);
        report::exchanged(self.label, self.bytes(elements), is_direct);
        Ok(())
    }

    /// Gives scratch elements the host's value of the first.
    pub(super) fn fill_from_host(
        &mut self,
        lane: &'static Lane,
        elements: Range<usize>,
    ) -> Result<(), Failure> {
        let value = self
            .host(lane.device)
            .transfer(std::ptr::null_mut(), elements.clone())
            .host;
        // SAFETY: scratch is never stale, so the host has that element.
        unsafe { self.fill_on_device(lane, elements, value) }
    }
}

/// Copies a replica's valid elements of this size to one with more room.
pub(super) fn move_replica(
    lane: &'static Lane,
    old: &Replica,
    new: &Replica,
    size: usize,
) -> Result<(), Failure> {
    old.uses.all().try_for_each(|mark| lane.follow(mark))?;
    for Range { start, end } in old.valid.iter() {
        // SAFETY: both have room for the elements, and the lane follows all uses of either.
        unsafe {
            lane.stream.copy(
                Route::Within,
                new.address(start, size),
                old.address(start, size),
                (end - start) * size,
            )
        }?;
    }
    Ok(())
}
