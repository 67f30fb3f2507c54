//! Which of an array's elements are valid where: the directory of a coherence protocol, as sets of ranges.
//!
//! This only keeps the books, and orders work. It copies nothing.
//!
//! Invariant: each element is valid on the host, or else is stale there and valid in some replica, or is lost.

use super::uses::Uses;
use crate::auto::Tenure;
use crate::backend::Failure;
use crate::context::{Allocation, Context, Fence, Stream};
use crate::pending_panics::PendingPanics;
use crate::support::source::{Label, SourceLine};
use hetacc_footprint::Ranges;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// Why `present` does not hold, where no line of the host's is to blame.
pub(crate) const NEVER_UPLOADED: &str =
    "no region or earlier loop has put these elements on the device";

/// What the host may do to all elements without asking. Each includes those before it.
#[derive(Clone, Copy)]
pub(super) enum HostAccess {
    None,
    Read,
    Write,
    Move,
}

#[derive(Default)]
pub(crate) struct Directory {
    pub(crate) label: Label,
    /// The elements that the host lacks. Some replica has each.
    pub(super) stale: Ranges,
    pub(super) replicas: Vec<Replica>,
    /// The direct copies from and to the host's memory.
    pub(super) in_flight: Uses,
    /// The elements whose upload `present` lets pass: a region declared them, or they were evicted.
    pub(super) promised: Ranges,
    /// The elements whose values are unspecified, because nothing has used them since `create`.
    pub(super) scratch: Ranges,
    /// Elements of the host's that are all alike, so that a device can make its copy of them.
    pub(super) uniform: Ranges,
    pub(super) last_host_write: Option<SourceLine>,
    /// What the host's small accesses have cost since a device last used the array, in bytes.
    pub(super) small_use_cost: usize,
    /// How many single elements a device has loaded or stored for the host since then.
    pub(super) element_uses: u32,
    /// The queued loops whose panics a use of this array must raise.
    pub(crate) pending_panics: PendingPanics,

    pub(super) lost: Option<Lost>,
    pub(crate) tenure: Tenure,
    /// If the host's elements are a running function's borrow, the line that ends its scope.
    pub(crate) borrowed_until: Option<SourceLine>,
}

/// A device's copy.
pub(super) struct Replica {
    pub(super) allocation: Allocation,
    /// The elements that the allocation is for: all, unless loops are split over devices.
    pub(super) room: Range<usize>,
    /// How often that has grown.
    pub(super) growths: u32,
    /// Where element 0 is, or would be.
    pub(super) origin: AtomicPtr<u8>,
    pub(super) valid: Ranges,
    pub(super) uses: Uses,
    /// How many `DevicePtr`s keep it from being evicted.
    pub(super) loans: usize,
}

/// Elements that a loop was writing when a device failed. They can only be overwritten.
pub(super) struct Lost {
    pub(super) elements: Ranges,
    pub(super) cause: Failure,
}

impl Replica {
    pub(super) fn device(&self) -> &'static Context {
        self.allocation.stream().device
    }

    /// Where an element of `size` bytes is.
    pub(super) fn address(&self, element: usize, size: usize) -> *mut u8 {
        self.origin.load(Relaxed).wrapping_add(element * size)
    }

    /// The same for the first of these, which must all have room.
    pub(super) fn first_of(&self, elements: &Range<usize>, size: usize) -> *mut u8 {
        let has_room = self.room.start <= elements.start && elements.end <= self.room.end;
        assert!(has_room, "a copy lies within its replica");
        self.address(elements.start, size)
    }
}

impl Directory {
    pub(super) fn replica(&mut self, stream: &Stream) -> &mut Replica {
        let found = self.position(stream.device).expect("room was made first");
        &mut self.replicas[found]
    }

    pub(super) fn position(&self, device: &Context) -> Option<usize> {
        (self.replicas.iter()).position(|replica| replica.device().is(device))
    }

    /// These elements have been overwritten.
    pub(super) fn regain(&mut self, elements: Range<usize>) {
        self.lost.take_if(|lost| {
            lost.elements.remove(elements);
            lost.elements.is_empty()
        });
    }

    pub(super) fn host_access(&self) -> HostAccess {
        let is_unread = |replica: &Replica| replica.valid.is_empty();
        if !self.stale.is_empty()
            || !self.scratch.is_empty()
            || !self.pending_panics.is_empty()
            || self.lost.is_some()
            || self.in_flight.any_writes()
        {
            HostAccess::None
        } else if !(self.in_flight.is_empty()
            && self.promised.is_empty()
            && self.uniform.is_empty()
            && self.replicas.iter().all(is_unread))
        {
            HostAccess::Read
        } else if self.replicas.is_empty() {
            HostAccess::Move
        } else {
            HostAccess::Write
        }
    }

    /// Those of `wanted` that the device lacks.
    pub(crate) fn lacking(
        &self,
        device: &Context,
        wanted: impl Iterator<Item = Range<usize>>,
    ) -> Ranges {
        let Some(found) = self.position(device) else {
            return wanted.collect();
        };
        let valid = &self.replicas[found].valid;
        let lacking: Ranges = wanted.filter(|each| !valid.covers(each.clone())).collect();
        lacking.difference(valid)
    }

    /// A number that stands for all bytes of the device's copy, if that has the `wanted` elements.
    pub(crate) fn edition(
        &self,
        device: &Context,
        wanted: impl Iterator<Item = Range<usize>>,
    ) -> Option<u64> {
        let replica = &self.replicas[self.position(device)?];
        self.lacking(device, wanted)
            .is_empty()
            .then_some(replica.uses.edition)
    }

    /// Those of `elements` that only devices have.
    pub(crate) fn stale_among(&self, elements: &Ranges) -> Ranges {
        self.stale.intersection(elements)
    }

    /// Those of `elements` that no device has.
    pub(crate) fn on_no_device(&self, elements: Ranges) -> Ranges {
        (self.replicas.iter()).fold(elements, |rest, replica| rest.difference(&replica.valid))
    }

    /// Whether another device has elements that this one lacks.
    pub(crate) fn reaches_beyond(&self, device: &Context) -> bool {
        let others = self
            .replicas
            .iter()
            .filter(|replica| !replica.device().is(device));
        let mut theirs = others.flat_map(|replica| replica.valid.iter());
        theirs.any(|elements| !self.lacking(device, std::iter::once(elements)).is_empty())
    }

    /// Why `present` does not hold for what a device needs, if it does not. What only other devices
    /// have is not uploaded.
    pub(crate) fn absence_on(&self, device: &Context, needed: Ranges) -> Option<String> {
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

    /// Work has been queued that gives these elements the values that they have elsewhere.
    pub(crate) fn arrived(
        &mut self,
        ranges: impl Iterator<Item = Range<usize>>,
        is_direct: bool,
        fence: Fence,
    ) {
        for elements in ranges {
            let replica = self.replica(fence.stream);
            replica.valid.insert(elements.clone());
            replica.uses.add(elements.clone(), true, fence);
            if is_direct {
                self.in_flight.add(elements, false, fence);
            }
        }
    }

    /// Work has been queued that writes these elements as another device does. Unless it `is_whole`,
    /// only that one's count.
    pub(crate) fn wrote_redundantly(
        &mut self,
        ranges: impl Iterator<Item = Range<usize>>,
        is_whole: bool,
        fence: Fence,
    ) {
        let replica = self.replica(fence.stream);
        for elements in ranges {
            if is_whole {
                replica.valid.insert(elements.clone());
            }
            replica.uses.add(elements, true, fence);
        }
    }

    /// Readies the stream to read these elements of its replica, or to write them.
    pub(crate) fn order(
        &mut self,
        stream: &'static Stream,
        elements: Range<usize>,
        writes: bool,
    ) -> Result<(), Failure> {
        (self.before(stream, elements, writes)).try_for_each(|fence| stream.follow(fence))
    }

    /// The work that the stream has to follow for that.
    pub(crate) fn before(
        &mut self,
        stream: &Stream,
        elements: Range<usize>,
        writes: bool,
    ) -> impl Iterator<Item = Fence> {
        self.replica(stream).uses.before(elements, writes)
    }

    /// Work that reads these elements, or leaves them all right, has been queued.
    pub(crate) fn used(&mut self, elements: Range<usize>, writes: bool, fence: Fence) {
        if writes {
            for replica in &mut self.replicas {
                match replica.device().is(fence.stream.device) {
                    true => replica.valid.insert(elements.clone()),
                    false => replica.valid.remove(elements.clone()),
                }
            }
            self.stale.insert(elements.clone());
            self.scratch.remove(elements.clone());
            self.uniform.remove(elements.clone());
            self.regain(elements.clone());
        }
        self.replica(fence.stream).uses.add(elements, writes, fence);
    }

    /// A loop has panicked, so these elements keep the host's values.
    pub(crate) fn forfeit(&mut self, elements: &Ranges) {
        let copies = self.replicas.iter_mut().map(|replica| &mut replica.valid);
        for set in copies.chain([&mut self.stale]) {
            elements.iter().for_each(|each| set.remove(each));
        }
    }

    /// A device has failed while a loop was writing these elements.
    pub(crate) fn lose(&mut self, elements: Ranges, cause: Failure) {
        self.forfeit(&elements);
        self.uniform = self.uniform.difference(&elements);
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

    /// The host has these elements, and they are all alike.
    pub(crate) fn note_uniform(&mut self, elements: Range<usize>) {
        self.uniform = elements.into();
    }

    /// Makes the values of these elements unspecified, where that saves an upload.
    pub(crate) fn unspecify(&mut self, elements: Range<usize>) {
        let absent = self.on_no_device(elements.into());
        self.scratch.extend(absent.iter());
    }

    /// Whether that use by the host moves half of what the devices have, now or for their next loop.
    pub(super) fn takes_most_back(&self, used: &Ranges, writes: bool) -> bool {
        let moved = match writes {
            true => used.len() - self.on_no_device(used.clone()).len(),
            false => self.stale_among(used).len(),
        };
        moved != 0
            && 2 * moved
                >= self
                    .replicas
                    .iter()
                    .map(|replica| replica.valid.len())
                    .sum()
    }

    /// Readies these elements for the host to overwrite. They count as its own from here on.
    pub(crate) fn hand_to_host(
        &mut self,
        elements: Range<usize>,
        site: SourceLine,
    ) -> Result<(), Failure> {
        self.wait_for_copies(elements.clone(), true)?;
        let state = self;
        let copies = state.replicas.iter_mut().map(|replica| &mut replica.valid);
        let others = [
            &mut state.stale,
            &mut state.promised,
            &mut state.scratch,
            &mut state.uniform,
        ];
        copies
            .chain(others)
            .for_each(|set| set.remove(elements.clone()));
        state.last_host_write = Some(site);
        state.regain(elements);
        Ok(())
    }

    /// Waits for the direct copies that conflict with the host's use of these elements.
    pub(crate) fn wait_for_copies(
        &mut self,
        elements: Range<usize>,
        writes: bool,
    ) -> Result<(), Failure> {
        (self.in_flight.before(elements, writes)).try_for_each(|fence| fence.wait())?;
        self.in_flight.forget_done();
        Ok(())
    }

    /// These elements have been downloaded.
    pub(crate) fn downloaded(&mut self, ranges: impl Iterator<Item = Range<usize>>) {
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

    /// Where element 0 is on the stream's device, or would be.
    pub(crate) fn origin(&mut self, stream: &Stream) -> *mut u8 {
        self.replica(stream).address(0, 0)
    }
}
