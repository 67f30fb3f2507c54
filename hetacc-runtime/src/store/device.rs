//! A device's uses of a store.

use super::{Locked, Part, Replica, Risk};
use crate::accelerator::{Block, Lane, Mark};
use crate::backend::{Failure, Route};
use crate::queue::Hazard;
use crate::report::{self, Site};
use hetacc_footprint::Ranges;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Why `present` does not hold, where no line of the host's is to blame.
pub(crate) const NEVER_UPLOADED: &str =
    "no region or earlier loop has put these elements on the device";

impl Part<'_> {
    /// Queues the upload of what the lane's device lacks, and calls `then` with the address of the
    /// first element there.
    pub(crate) fn upload<T>(
        &self,
        lane: &'static Lane,
        site: Site,
        then: impl FnOnce(&mut Locked<'_>, *mut u8) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let is_own = |other: &Arc<_>| Arc::ptr_eq(other, self.store);
        let ((mut locked, origin), _admission) = lane.device.make_room(is_own, site, || {
            let mut locked = self.store.lock();
            locked.room(lane).map(|origin| (locked, origin))
        })?;
        let missing = locked.missing(lane, std::iter::once(self.elements.clone()), site)?;
        locked.upload(lane, &missing)?;
        let offset = self.elements.start * self.store.element.size();
        then(&mut locked, origin.wrapping_add(offset))
    }

    /// Uploads it, and keeps it at the address that is returned until the loan has ended.
    pub(crate) fn lend(
        &self,
        lane: &'static Lane,
        writes: bool,
        site: Site,
    ) -> Result<*mut u8, Failure> {
        self.upload(lane, site, |locked, first| {
            locked.order(lane, self.elements.clone(), writes)?;
            locked.replica(lane).loans += 1;
            Ok(first)
        })
    }

    pub(crate) fn end_loan(&self, lane: &'static Lane, writes: bool) {
        let mut locked = self.store.lock();
        locked.replica(lane).loans -= 1;
        locked.used(self.elements.clone(), writes, lane.mark());
    }
}

impl Locked<'_> {
    /// Makes sure that the lane's device has room for the array, and says where.
    pub(crate) fn room(&mut self, lane: &'static Lane) -> Result<*mut u8, Failure> {
        static CLOCK: AtomicU64 = AtomicU64::new(0);
        self.settle();
        let store = self.store;
        store.last_used.store(CLOCK.fetch_add(1, Relaxed), Relaxed);
        self.rent = 0;
        if self.position(lane.device).is_none() {
            let mut replica = Replica {
                block: Block::new(lane, store.element, store.len())?,
                valid: Ranges::new(),
                uses: Default::default(),
                loans: 0,
            };
            // The memory exists only from this place in the lane on.
            replica.uses.add(0..store.len(), true, lane.checkpoint()?);
            self.replicas.push(replica);
            lane.device.register(store);
        }
        Ok(self.replica(lane).block.first)
    }

    /// Those of `wanted` that the lane's device lacks.
    pub(crate) fn lacking(
        &mut self,
        lane: &Lane,
        wanted: impl Iterator<Item = Range<usize>>,
    ) -> Ranges {
        let valid = &self.replica(lane).valid;
        let lacking: Ranges = wanted.filter(|each| !valid.covers(each.clone())).collect();
        lacking.difference(valid)
    }

    /// Why `present` does not hold for these elements, if it does not.
    pub(crate) fn absence(&self, lacking: &Ranges) -> Option<String> {
        let unexcused = lacking.difference(&self.promised).difference(&self.scratch);
        let cause = || match (self.last_host_write, self.label.site) {
            (Some(site), _) => format!("the host may have changed it at {site}"),
            (None, Some(site)) if self.label.name.is_none() => {
                format!("it has not been on the device since it was made at {site}")
            }
            _ => String::from(NEVER_UPLOADED),
        };
        (!unexcused.is_empty()).then(cause)
    }

    /// Those of `needed` that are to be uploaded. The lane may do so next.
    pub(crate) fn missing(
        &mut self,
        lane: &'static Lane,
        needed: impl Iterator<Item = Range<usize>>,
        site: Site,
    ) -> Result<Ranges, Failure> {
        let lacking = self.lacking(lane, needed);
        if lacking.is_empty() {
            return Ok(lacking);
        }
        self.fetch(&lacking, site)?;
        for elements in lacking.iter() {
            self.order(lane, elements.clone(), true)?;
            self.order_copy(lane, elements, false)?;
        }
        // What a device's memory holds at first need not be a valid value, and the host's is.
        let unspecified = lacking.intersection(&self.scratch);
        for elements in unspecified.iter() {
            self.land(elements.clone(), false)?;
            let value = self
                .host(lane.device)
                .transfer(std::ptr::null_mut(), elements.clone());
            // SAFETY: scratch is never stale, so the host has that element.
            unsafe { self.fill(lane, elements, value.host) }?;
        }
        Ok(lacking.difference(&unspecified))
    }

    /// Uploads what [`missing`](Locked::missing) gave.
    pub(crate) fn upload(&mut self, lane: &'static Lane, missing: &Ranges) -> Result<(), Failure> {
        if missing.is_empty() {
            return Ok(());
        }
        let (host, origin) = (self.host(lane.device), self.replica(lane).block.first);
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

    /// The upload of these elements has been queued.
    pub(crate) fn arrived(
        &mut self,
        ranges: impl Iterator<Item = Range<usize>>,
        is_direct: bool,
        mark: Mark,
    ) {
        for elements in ranges {
            let replica = self.replica(mark.lane);
            replica.valid.insert(elements.clone());
            replica.uses.add(elements.clone(), true, mark);
            if is_direct {
                self.in_flight.add(elements, false, mark);
            }
        }
    }

    /// Readies the lane to read these elements of its replica, or to write them.
    pub(crate) fn order(
        &mut self,
        lane: &'static Lane,
        elements: Range<usize>,
        writes: bool,
    ) -> Result<(), Failure> {
        let uses = &self.replica(lane).uses;
        (uses.before(elements, writes)).try_for_each(|mark| lane.follow(mark))
    }

    /// Readies the lane to copy from these elements of the host's, or to them.
    pub(super) fn order_copy(
        &mut self,
        lane: &'static Lane,
        elements: Range<usize>,
        writes: bool,
    ) -> Result<(), Failure> {
        match self.host(lane.device).is_pinned {
            true => {
                (self.in_flight.before(elements, writes)).try_for_each(|mark| lane.follow(mark))
            }
            // It is a thread of the host's that stages them.
            false => self.land(elements, writes),
        }
    }

    /// Work that reads these elements, or leaves them all right, has been queued.
    pub(crate) fn used(&mut self, elements: Range<usize>, writes: bool, mark: Mark) {
        if writes {
            for replica in &mut self.replicas {
                match replica.device().is(mark.lane.device) {
                    true => replica.valid.insert(elements.clone()),
                    false => replica.valid.remove(elements.clone()),
                }
            }
            self.stale.insert(elements.clone());
            self.scratch.remove(elements.clone());
        }
        self.replica(mark.lane).uses.add(elements, writes, mark);
    }

    /// # Safety
    ///
    /// `value` points to an element.
    pub(super) unsafe fn fill(
        &mut self,
        lane: &'static Lane,
        elements: Range<usize>,
        value: *const u8,
    ) -> Result<(), Failure> {
        let size = self.store.element.size();
        let first = (self.replica(lane).block.first).wrapping_add(elements.start * size);
        self.order(lane, elements.clone(), true)?;
        // SAFETY: by the contract, and the lane follows the other uses of these elements.
        unsafe { lane.fill(first, elements.len(), (value, size)) }?;
        self.used(elements, true, lane.mark());
        Ok(())
    }

    /// Those of `written` that hold nothing until a loop has written them. The host gets their old
    /// values, which they keep if it panics.
    pub(crate) fn at_risk(
        &mut self,
        lane: &Lane,
        written: impl Iterator<Item = Range<usize>>,
        site: Site,
    ) -> Result<Ranges, Failure> {
        let elements = self.lacking(lane, written);
        self.fetch(&elements, site).map(|()| elements)
    }

    /// These elements hold nothing if the queued loop panics.
    pub(crate) fn stake(&mut self, elements: Ranges, hazard: &Arc<Hazard>) {
        if !elements.is_empty() {
            let hazard = Arc::clone(hazard);
            let risk = self.risk.get_or_insert(Risk {
                hazard,
                elements: Ranges::new(),
            });
            risk.elements.extend(elements.iter());
        }
    }

    /// A loop has panicked, so these elements keep the host's values.
    pub(crate) fn forfeit(&mut self, elements: &Ranges) {
        let state = &mut *self.state;
        let copies = state.replicas.iter_mut().map(|replica| &mut replica.valid);
        for set in copies.chain([&mut state.stale]) {
            elements.iter().for_each(|each| set.remove(each));
        }
    }

    /// Waits until it is known what the elements at risk hold.
    pub(super) fn settle(&mut self) {
        if let Some(risk) = self.risk.take()
            && risk.hazard.has_failed()
        {
            self.forfeit(&risk.elements);
        }
    }

    pub(crate) fn promise(&mut self, elements: &Ranges) {
        self.promised.extend(elements.iter());
    }

    /// Makes the values of these elements unspecified, where that saves an upload.
    pub(crate) fn unspecify(&mut self, elements: Range<usize>) {
        let shared = self.replicas.iter().map(|replica| &replica.valid);
        let own = shared.fold(Ranges::from(elements), |own, valid| own.difference(valid));
        self.scratch.extend(own.iter());
    }
}

#[cfg(test)]
mod tests {
    use crate::accelerator::Accelerator;
    use crate::array::{Array, View};
    use crate::report::Site;

    #[test]
    fn a_loan_keeps_its_array_from_being_evicted() {
        let (device, site) = (Accelerator::emulated(), Site::caller());
        let lane = device.expect(device.lend_lane());
        let array = Array::from([1_u8; 100]);
        let part = View::from(&array).part().expect("an `Array` has a store");
        let stays = || {
            let mut locked = part.store.lock();
            device.expect(locked.evict(device, site));
            locked.position(device).is_some()
        };
        let addresses = [(); 2].map(|()| device.expect(part.lend(*lane, false, site)));
        assert_eq!(addresses[0], addresses[1]);
        for _ in addresses {
            assert!(stays());
            part.end_loan(*lane, false);
        }
        assert!(!stays());
    }
}
