//! The host's uses of a store.

use super::{Freedom, Locked, Part, Replica, Store};
use crate::accelerator::{Accelerator, Lane};
use crate::backend::{Failure, Route};
use crate::fallback;
use crate::queue::Queue;
use crate::report::{self, Site};
use crate::trace::Span;
use hetacc_footprint::Ranges;
use std::ops::Range;
use std::sync::Arc;

/// A small transfer takes as long as this many bytes of a large one.
const TRANSFER_RENT: usize = 128 << 10;
/// And taking the lock as long as this many.
const LOCK_RENT: usize = 512;
/// So many small transfers are always made as they are asked for.
const FREE_TRANSFERS: usize = 64;

impl Part<'_> {
    /// Makes `used` fit for the host to read, or to write. It lies in this part, all of which the
    /// caller has borrowed in that way.
    #[inline]
    pub(crate) fn open(&self, used: Range<usize>, writes: bool, site: impl Into<Site>) {
        let freedom = if writes {
            Freedom::Write
        } else {
            Freedom::Read
        };
        if !self.store.allows(freedom) {
            self.open_slowly(used, writes, site.into());
        }
    }

    #[cold]
    fn open_slowly(&self, mut used: Range<usize>, writes: bool, site: Site) {
        self.store.visit(|locked| {
            let is_shared = |replica: &Replica| replica.valid.meets(used.clone());
            let moves =
                locked.stale.meets(used.clone()) || writes && locked.replicas.iter().any(is_shared);
            let whole = self.elements.len() * self.store.element.size();
            if used != self.elements {
                if locked.rent >= whole.max(FREE_TRANSFERS * TRANSFER_RENT) {
                    (used, locked.rent) = (self.elements.clone(), 0);
                }
                locked.rent += if moves { TRANSFER_RENT } else { LOCK_RENT };
            }
            locked.open(&used.into(), writes, site)
        });
    }

    /// Readies it for the host to overwrite.
    pub(crate) fn hand_to_host(&self, site: Site) {
        let mut locked = self.store.lock();
        locked.settle_for_host();
        let handed = locked.hand_to_host(self.elements.clone(), site);
        locked.expect(handed);
    }

    /// Starts to bring it to the host.
    pub(crate) fn download(&self, site: Site) {
        let mut locked = self.store.lock();
        locked.settle_for_host();
        let wanted = Ranges::from(self.elements.clone());
        let started = (0..locked.replicas.len()).try_for_each(|replica| {
            let device = locked.replicas[replica].device();
            let lane = Queue::current().lane(device);
            (lane.and_then(|lane| locked.download(lane, &wanted, site)))
                .map_err(|failure| failure.on(device.name))
        });
        locked.expect(started);
    }
}

impl Store {
    /// Does something for the host, and then raises the panic of any queued loop before it.
    pub(crate) fn visit(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Locked<'_>) -> Result<(), Failure>,
    ) {
        let mut locked = self.lock();
        locked.settle_for_host();
        let worked = work(&mut locked);
        locked.expect(worked);
        let doubts = locked.doubts.clone();
        drop(locked);
        if !doubts.is_empty() {
            doubts.raise();
            self.lock().doubts.forget_settled();
        }
    }

    /// Brings all elements to the host and frees their copies, so that they may move.
    #[inline]
    pub(crate) fn vacate(self: &Arc<Self>, site: impl Into<Site>) {
        if !self.is_vacant() {
            self.visit(|locked| {
                locked.open(&(0..self.len()).into(), true, site.into())?;
                locked.abandon()
            });
        }
    }

    /// The same in a destructor. What a failed device has is given up, so the host's older values
    /// must be valid ones.
    #[inline]
    pub(crate) fn release(self: &Arc<Self>, site: impl Into<Site>) {
        if !self.is_vacant() {
            self.visit(|locked| {
                let opened = locked.open(&(0..self.len()).into(), true, site.into());
                let released = opened.and(locked.abandon());
                // A second panic would abort.
                if std::thread::panicking() {
                    Ok(())
                } else {
                    released
                }
            });
        }
    }

    /// Downloads what loops have written, if the elements are a borrow, and raises nothing. A thread that
    /// panics may hold the lock itself, so it does not wait for that.
    pub(crate) fn return_if_borrowed(self: &Arc<Self>, is_panicking: bool) {
        let locked = if is_panicking {
            self.try_lock()
        } else {
            Some(self.lock())
        };
        if let Some(mut locked) = locked
            && let Some(site) = locked.borrowed_until
        {
            locked.settle_for_host();
            let stale = locked.stale.clone();
            let returned =
                (locked.fetch(&stale, site)).and_then(|()| locked.land(0..self.len(), false));
            if let Err(failure) = returned {
                fallback::say(format_args!(
                    "cannot copy a slice back before the process ends: {failure}"
                ));
            }
        }
    }

    /// As [`release`](Store::release), for elements that nothing will read again.
    pub(crate) fn abandon(self: &Arc<Self>) {
        if !self.is_vacant() {
            // Nothing is lost with a device that has broken.
            self.visit(|locked| locked.abandon().or(Ok(())));
        }
    }
}

impl Locked<'_> {
    /// Makes these elements fit for the host to read, or to write.
    pub(crate) fn open(&mut self, used: &Ranges, writes: bool, site: Site) -> Result<(), Failure> {
        if self.tenure.is_running() && self.takes_most_back(used, writes) {
            self.tenure.end();
        }
        self.fetch(used, site)?;
        used.iter().try_for_each(|used| match writes {
            true => self.hand_to_host(used, site),
            false => {
                self.scratch.remove(used.clone());
                self.land(used, false)
            }
        })
    }

    /// Whether that use by the host moves half of what the devices have, now or for their next loop.
    fn takes_most_back(&self, used: &Ranges, writes: bool) -> bool {
        let moved = match writes {
            true => used.len() - self.on_no_device(used.clone()).len(),
            false => self.stale_among(used).len(),
        };
        moved != 0 && 2 * moved >= self.replicas.iter().map(|own| own.valid.len()).sum()
    }

    /// Readies these elements for the host to overwrite. They count as its own from here on.
    pub(crate) fn hand_to_host(
        &mut self,
        elements: Range<usize>,
        site: Site,
    ) -> Result<(), Failure> {
        self.land(elements.clone(), true)?;
        let state = &mut *self.state;
        let copies = state.replicas.iter_mut().map(|replica| &mut replica.valid);
        let others = [&mut state.stale, &mut state.promised, &mut state.scratch];
        copies
            .chain(others)
            .for_each(|set| set.remove(elements.clone()));
        state.last_host_write = Some(site);
        state.regain(elements);
        Ok(())
    }

    /// Waits for the direct copies that conflict with the host's use of these elements.
    pub(crate) fn land(&mut self, elements: Range<usize>, writes: bool) -> Result<(), Failure> {
        (self.in_flight.before(elements, writes)).try_for_each(|mark| mark.wait())?;
        self.in_flight.forget_done();
        Ok(())
    }

    /// Starts to download those of `wanted` that are stale.
    pub(super) fn fetch(&mut self, wanted: &Ranges, site: Site) -> Result<(), Failure> {
        for replica in 0..self.replicas.len() {
            let Replica { uses, valid, .. } = &self.replicas[replica];
            let stale = self.stale.intersection(wanted).intersection(valid);
            if stale.is_empty() {
                continue;
            }
            // Behind the writer is quickest, unless that lane has other work by now.
            let writer = uses.before(stale.hull(), false).last();
            let device = self.replicas[replica].device();
            let downloaded = match writer.filter(|writer| writer.is_latest()) {
                Some(writer) => self.download(writer.lane, &stale, site),
                None => (device.lend_lane()).and_then(|lent| self.download(*lent, &stale, site)),
            };
            downloaded.map_err(|failure| failure.on(device.name))?;
        }
        let mut lost = self.lost.iter();
        let lost = lost.find(|lost| wanted.iter().any(|each| lost.elements.meets(each)));
        lost.map_or(Ok(()), |lost| Err(lost.cause.clone()))
    }

    /// Queues the download of those of `wanted` that are stale, and on this lane's device.
    fn download(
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
        let (host, origin) = (self.host(lane.device), self.origin(lane));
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

    /// These elements have been downloaded.
    pub(crate) fn came_home(&mut self, ranges: impl Iterator<Item = Range<usize>>) {
        ranges.for_each(|elements| self.stale.remove(elements));
    }

    /// Gives up what only devices have. The host keeps its older values, which must be valid ones.
    pub(crate) fn discard(&mut self) {
        let stale = std::mem::take(&mut self.stale);
        for replica in &mut self.replicas {
            replica.valid = replica.valid.difference(&stale);
        }
        (self.scratch, self.lost) = Default::default();
    }

    /// Frees the device's copy, unless it is on loan.
    pub(crate) fn evict(
        &mut self,
        device: &'static Accelerator,
        site: Site,
    ) -> Result<(), Failure> {
        let Some(found) = self
            .position(device)
            .filter(|&at| self.replicas[at].loans == 0)
        else {
            return Ok(());
        };
        let valid = self.replicas[found].valid.clone();
        self.fetch(&valid, site)?;
        self.promise(&valid);
        self.free(found)
    }

    fn abandon(&mut self) -> Result<(), Failure> {
        let mut outcome = self.land(0..usize::MAX, true);
        while !self.replicas.is_empty() {
            outcome = outcome.and(self.free(0));
        }
        (self.stale, self.promised, self.scratch) = Default::default();
        (self.in_flight, self.lost) = Default::default();
        outcome
    }

    /// The host cannot go on without data that a broken device holds, not even to unwind: its own
    /// elements are out of date, or were never initialised.
    pub(super) fn expect(&self, outcome: Result<(), Failure>) {
        if let Err(failure) = outcome {
            let name = self.replicas.first().map(|replica| replica.device().name);
            panic!(
                "hetacc: {} failed: {failure}",
                failure.culprit(name.unwrap_or("a device"))
            );
        }
    }
}
