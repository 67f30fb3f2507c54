//! Neighbouring elements of an array, as a view or a loop has them, and what the host and a device do with those.

use super::directory::Replica;
use super::eviction::make_room;
use super::{
    Coherence, Context, Failure, HostAccess, Locked, Stream, allocation, download, failure,
    transfers, upload,
};
use crate::queue::Queue;
use crate::support::source::SourceLine;
use hetacc_footprint::{Extent, Ranges};
use std::ops::Range;
use std::sync::Arc;

/// A small transfer takes as long as this many bytes of a large one.
const TRANSFER_COST_BYTES: usize = 128 << 10;

/// And taking the lock as long as this many.
const LOCK_COST_BYTES: usize = 512;

/// So many small transfers are always made as they are asked for.
const FREE_TRANSFERS: usize = 64;

/// A range of an array's elements.
#[derive(Clone)]
pub(crate) struct Subarray<'a> {
    pub(crate) coherence: &'a Arc<Coherence>,
    pub(crate) elements: Range<usize>,
}

impl Subarray<'_> {
    /// The coherence state's elements at these offsets into the subarray.
    #[inline]
    pub(crate) fn at(&self, offsets: Range<usize>) -> Range<usize> {
        self.elements.start + offsets.start..self.elements.start + offsets.end
    }

    /// The same for each of a set's ranges.
    pub(crate) fn at_each(&self, offsets: &Ranges) -> impl Iterator<Item = Range<usize>> {
        offsets.iter().map(|each| self.at(each))
    }

    /// Each of the coherence state's ranges that is read, and each that is written, with whether it is.
    pub(crate) fn uses(&self, extent: &Extent) -> impl Iterator<Item = (Range<usize>, bool)> {
        let read = self.at_each(&extent.read).map(|each| (each, false));
        read.chain(self.at_each(&extent.written).map(|each| (each, true)))
    }

    /// The reverse of [`at`](Subarray::at).
    pub(crate) fn offsets(&self, elements: Range<usize>) -> Range<usize> {
        elements.start - self.elements.start..elements.end - self.elements.start
    }

    /// Makes `used` fit for the host to read, or to write. It lies in this subarray, all of which the
    /// caller has borrowed in that way.
    #[inline]
    pub(crate) fn open(&self, used: Range<usize>, writes: bool, site: impl Into<SourceLine>) {
        let host_access = if writes {
            HostAccess::Write
        } else {
            HostAccess::Read
        };
        if !self.coherence.allows(host_access) {
            self.open_slowly(used, writes, site.into());
        }
    }

    #[cold]
    fn open_slowly(&self, mut used: Range<usize>, writes: bool, site: SourceLine) {
        self.coherence.visit(|locked| {
            let is_shared = |replica: &Replica| replica.valid.meets(used.clone());
            let moves =
                locked.stale.meets(used.clone()) || writes && locked.replicas.iter().any(is_shared);
            let whole = self.elements.len() * self.coherence.element.size();
            if used != self.elements {
                if locked.small_use_cost >= whole.max(FREE_TRANSFERS * TRANSFER_COST_BYTES) {
                    (used, locked.small_use_cost) = (self.elements.clone(), 0);
                }
                locked.small_use_cost += if moves {
                    TRANSFER_COST_BYTES
                } else {
                    LOCK_COST_BYTES
                };
            }
            download::open(locked, &used.into(), writes, site)
        });
    }

    /// Readies it for the host to overwrite.
    pub(crate) fn hand_to_host(&self, site: SourceLine) {
        let mut locked = self.coherence.lock();
        failure::settle_for_host(&mut locked);
        let handed = locked.hand_to_host(self.elements.clone(), site);
        download::expect(&locked, handed);
    }

    /// Starts to bring it to the host.
    pub(crate) fn download(&self, site: SourceLine) {
        let mut locked = self.coherence.lock();
        failure::settle_for_host(&mut locked);
        let wanted = Ranges::from(self.elements.clone());
        let started = (0..locked.replicas.len()).try_for_each(|replica| {
            let device = locked.replicas[replica].device();
            let stream = Queue::current().stream(device);
            (stream.and_then(|stream| transfers::download(&mut locked, stream, &wanted, site)))
                .map_err(|failure| failure.on(device.name))
        });
        download::expect(&locked, started);
    }

    /// Queues the upload of what the stream's device lacks, with `room` for at least that, and calls
    /// `then` with the address of the first element there.
    pub(crate) fn upload<T>(
        &self,
        stream: &'static Stream,
        room: Range<usize>,
        site: SourceLine,
        then: impl FnOnce(&mut Locked<'_>, *mut u8) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let is_own = |other: &Arc<_>, device: &Context| {
            Arc::ptr_eq(other, self.coherence)
                && allocation::is_whole_on(&self.coherence.lock(), device)
        };
        let made = make_room([stream.device].into_iter(), is_own, site, || {
            let mut locked = self.coherence.lock();
            let made = allocation::reserve(&mut locked, stream, room.clone());
            made.map(|()| locked)
                .map_err(|failure| (stream.device, failure))
        });
        let (mut locked, _memory_lock) = made.map_err(|(_, failure)| failure)?;
        let missing = upload::missing(
            &mut locked,
            stream,
            std::iter::once(self.elements.clone()),
            site,
        )?;
        transfers::upload(&mut locked, stream, &missing.to_upload, site)?;
        if missing.has_exchanged {
            locked.order(stream, self.elements.clone(), false)?;
        }
        let first = locked
            .replica(stream)
            .address(self.elements.start, self.coherence.element.size());
        then(&mut locked, first)
    }

    /// Uploads it, and keeps it at the address that is returned until the loan has ended.
    pub(crate) fn lend(
        &self,
        stream: &'static Stream,
        writes: bool,
        site: SourceLine,
    ) -> Result<*mut u8, Failure> {
        self.upload(stream, 0..self.coherence.len(), site, |locked, first| {
            locked.order(stream, self.elements.clone(), writes)?;
            locked.replica(stream).loans += 1;
            Ok(first)
        })
    }

    pub(crate) fn end_loan(&self, stream: &'static Stream, writes: bool) {
        let mut locked = self.coherence.lock();
        locked.replica(stream).loans -= 1;
        locked.used(self.elements.clone(), writes, stream.fence());
    }
}
