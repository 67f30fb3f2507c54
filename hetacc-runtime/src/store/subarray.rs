//! Neighbouring elements of an array, as a view or a loop has them, and what the host and a device do with those.

use super::eviction::make_room;
use super::state::Replica;
use super::{Accelerator, Failure, Freedom, Lane, Locked, Store};
use crate::queue::Queue;
use crate::support::source::Site;
use hetacc_footprint::{Extent, Ranges};
use std::ops::Range;
use std::sync::Arc;

/// A small transfer takes as long as this many bytes of a large one.
const TRANSFER_RENT: usize = 128 << 10;

/// And taking the lock as long as this many.
const LOCK_RENT: usize = 512;

/// So many small transfers are always made as they are asked for.
const FREE_TRANSFERS: usize = 64;

/// A stretch of a store's elements.
#[derive(Clone)]
pub(crate) struct Part<'a> {
    pub(crate) store: &'a Arc<Store>,
    pub(crate) elements: Range<usize>,
}

impl Part<'_> {
    /// The store's elements at these offsets into the part.
    #[inline]
    pub(crate) fn at(&self, offsets: Range<usize>) -> Range<usize> {
        self.elements.start + offsets.start..self.elements.start + offsets.end
    }

    /// The same for each of a set's ranges.
    pub(crate) fn at_each(&self, offsets: &Ranges) -> impl Iterator<Item = Range<usize>> {
        offsets.iter().map(|each| self.at(each))
    }

    /// Each of the store's ranges that is read, and each that is written, with whether it is.
    pub(crate) fn uses(&self, extent: &Extent) -> impl Iterator<Item = (Range<usize>, bool)> {
        let read = self.at_each(&extent.read).map(|each| (each, false));
        read.chain(self.at_each(&extent.written).map(|each| (each, true)))
    }

    /// The reverse of [`at`](Part::at).
    pub(crate) fn offsets(&self, elements: Range<usize>) -> Range<usize> {
        elements.start - self.elements.start..elements.end - self.elements.start
    }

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

    /// Queues the upload of what the lane's device lacks, with `room` for at least that, and calls
    /// `then` with the address of the first element there.
    pub(crate) fn upload<T>(
        &self,
        lane: &'static Lane,
        room: Range<usize>,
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
        self.upload(lane, 0..self.store.len(), site, |locked, first| {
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
