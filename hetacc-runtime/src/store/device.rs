//! A device's uses of a store.

use super::{Locked, Lost, Part, State};
use crate::accelerator::{Accelerator, Lane, Mark, make_room};
use crate::backend::{Failure, Route};
use crate::report::{self, Site};
use crate::trace::Span;
use hetacc_footprint::Ranges;
use std::ops::Range;
use std::sync::Arc;

/// Why `present` does not hold, where no line of the host's is to blame.
pub(crate) const NEVER_UPLOADED: &str =
    "no region or earlier loop has put these elements on the device";

impl Part<'_> {
    /// Queues the upload of what the lane's device lacks, with `room` for at least that, and calls
    /// `then` with the address of the first element there.
    pub(crate) fn upload<T>(
        &self,
        (lane, room): (&'static Lane, Range<usize>),
        site: Site,
        then: impl FnOnce(&mut Locked<'_>, *mut u8) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let is_own = |other: &Arc<_>, device: &Accelerator| {
            Arc::ptr_eq(other, self.store) && self.store.lock().is_whole_on(device)
        };
        let made = make_room([lane.device].into_iter(), is_own, site, || {
            let mut locked = self.store.lock();
            let made = locked.make_room(lane, room.clone());
            made.map(|()| locked)
                .map_err(|failure| (lane.device, failure))
        });
        let (mut locked, _admission) = made.map_err(|(_, failure)| failure)?;
        let missing = locked.missing(lane, std::iter::once(self.elements.clone()), site)?;
        locked.upload(lane, &missing.to_upload, site)?;
        if missing.has_exchanged {
            locked.order(lane, self.elements.clone(), false)?;
        }
        let first = locked
            .replica(lane)
            .address(self.elements.start, self.store.element.size());
        then(&mut locked, first)
    }

    /// Uploads it, and keeps it at the address that is returned until the loan has ended.
    pub(crate) fn lend(
        &self,
        lane: &'static Lane,
        writes: bool,
        site: Site,
    ) -> Result<*mut u8, Failure> {
        self.upload((lane, 0..self.store.len()), site, |locked, first| {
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

/// What a device lacks of the elements that it needs.
#[derive(Default)]
pub(crate) struct Missing {
    /// What the host has. The lane may upload it next.
    pub(crate) to_upload: Ranges,
    /// Whether any are on their way from other devices.
    pub(crate) has_exchanged: bool,
}

impl State {
    /// Why `present` does not hold for what a device needs, if it does not. What only other devices
    /// have is not uploaded.
    pub(crate) fn absence_on(&self, device: &Accelerator, needed: Ranges) -> Option<String> {
        self.absence(&self.lacking(device, needed.iter()).difference(&self.stale))
    }

    /// The same for elements that would be uploaded.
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
}

impl Locked<'_> {
    pub(crate) fn missing(
        &mut self,
        lane: &'static Lane,
        needed: impl Iterator<Item = Range<usize>>,
        site: Site,
    ) -> Result<Missing, Failure> {
        let lacking = self.lacking(lane.device, needed);
        if lacking.is_empty() {
            return Ok(Missing::default());
        }
        self.exchange(lane.device, &lacking)?;
        let (before, lacking) = (lacking.len(), self.lacking(lane.device, lacking.iter()));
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
        Ok(Missing {
            to_upload: lacking.difference(&unspecified),
            has_exchanged: lacking.len() != before,
        })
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
        let (host, origin) = (self.host(lane.device), self.origin(lane));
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

    /// Work has been queued that gives these elements the values that they have elsewhere.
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

    /// Work has been queued that writes these elements as another device does. Unless it `is_whole`,
    /// only that one's count.
    pub(crate) fn echoed(
        &mut self,
        ranges: impl Iterator<Item = Range<usize>>,
        is_whole: bool,
        mark: Mark,
    ) {
        let replica = self.replica(mark.lane);
        for elements in ranges {
            if is_whole {
                replica.valid.insert(elements.clone());
            }
            replica.uses.add(elements, true, mark);
        }
    }

    /// Readies the lane to read these elements of its replica, or to write them.
    pub(crate) fn order(
        &mut self,
        lane: &'static Lane,
        elements: Range<usize>,
        writes: bool,
    ) -> Result<(), Failure> {
        (self.before(lane, elements, writes)).try_for_each(|mark| lane.follow(mark))
    }

    /// The work that the lane has to follow for that.
    pub(crate) fn before(
        &mut self,
        lane: &Lane,
        elements: Range<usize>,
        writes: bool,
    ) -> impl Iterator<Item = Mark> {
        self.replica(lane).uses.before(elements, writes)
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
            self.regain(elements.clone());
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
        let first = self.replica(lane).address(elements.start, size);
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
        let elements = self.lacking(lane.device, written);
        self.fetch(&elements, site).map(|()| elements)
    }

    /// A loop has panicked, so these elements keep the host's values.
    pub(crate) fn forfeit(&mut self, elements: &Ranges) {
        let state = &mut *self.state;
        let copies = state.replicas.iter_mut().map(|replica| &mut replica.valid);
        for set in copies.chain([&mut state.stale]) {
            elements.iter().for_each(|each| set.remove(each));
        }
    }

    /// A device has failed while a loop was writing these elements.
    pub(crate) fn lose(&mut self, elements: Ranges, cause: Failure) {
        self.forfeit(&elements);
        let earlier = self
            .lost
            .take()
            .map(|lost| lost.elements)
            .unwrap_or_default();
        let elements = elements.union(&earlier);
        self.lost = (!elements.is_empty()).then_some(Lost { elements, cause });
    }

    pub(crate) fn promise(&mut self, elements: &Ranges) {
        self.promised.extend(elements.iter());
    }

    /// Makes the values of these elements unspecified, where that saves an upload.
    pub(crate) fn unspecify(&mut self, elements: Range<usize>) {
        let own = self.on_no_device(elements.into());
        self.scratch.extend(own.iter());
    }
}

#[cfg(test)]
mod tests {
    use crate::accelerator::Unit;
    use crate::array::{Array, View};
    use crate::report::Site;

    #[test]
    fn a_loan_keeps_its_array_from_being_evicted() {
        let (device, site) = (Unit::Emulated(0).start().unwrap(), Site::caller());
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
