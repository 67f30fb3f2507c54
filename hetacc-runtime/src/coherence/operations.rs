//! What an array's owner does with a subarray: opens it for the host, moves it, lends it, fills it or copies to it.

use super::directory::{HostAccess, Replica};
use super::eviction::make_room;
use super::transfers::{self, Assignment, Fill};
use super::{Locked, Locks, Subarray, allocation, download, failure, upload};
use crate::backend::Failure;
use crate::context::{Context, Stream};
use crate::queue::Queue;
use crate::support::source::SourceLine;
use hetacc_footprint::Ranges;
use std::ops::Range;
use std::sync::Arc;

/// A small transfer takes as long as this many bytes of a large one.
const TRANSFER_COST_BYTES: usize = 128 << 10;

/// And taking the lock as long as this many.
const LOCK_COST_BYTES: usize = 512;

/// So many small transfers are always made as they are asked for.
const FREE_TRANSFERS: usize = 64;

impl Subarray<'_> {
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

/// Fills the subarray on the devices that have some of it. Returns the offsets of the other elements,
/// which the host is to fill next.
pub(crate) fn fill(fill: Fill<'_>, site: SourceLine) -> Ranges {
    let subarray = fill.target();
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
                fill.on_device(&mut locked, Queue::current().stream(device)?, elements)?;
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
pub(crate) fn copy(assignment: Assignment<'_>, site: SourceLine) -> Ranges {
    let [to, from] = assignment.sides();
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
                assignment.on_device(&mut locks, stream, offsets)?;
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
