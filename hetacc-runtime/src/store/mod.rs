//! Where each element of an array that outlasts a loop is right: on the host, on a device, or both.
//!
//! A store does not own the host's memory. Its owner, an `Array` or a function's `Hold`, keeps that
//! in place until it has vacated the store. The host has no reference to an element that is stale,
//! since a loop wrote it under an exclusive borrow, so any thread may download one at any time.

mod broken;
mod device;
mod exchange;
mod host;
mod room;
mod tenure;
mod uses;
mod within;

pub(crate) use device::NEVER_UPLOADED;
pub(crate) use tenure::Tenure;
pub(crate) use within::{copy, fill};

use crate::accelerator::{Accelerator, Block, Host, Lane};
use crate::backend::Failure;
use crate::queue::Doubts;
use crate::report::{Label, Site};
use crate::sync::Lock;
use hetacc_footprint::{Extent, Ranges};
use smallvec::SmallVec;
use std::alloc::Layout;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, MutexGuard};
use uses::Uses;

pub(crate) struct Store {
    first: AtomicPtr<u8>,
    len: AtomicUsize,
    /// Its size is not zero.
    element: Layout,
    /// A [`Freedom`], so that the host needs no lock while the data is its own.
    freedom: AtomicU8,
    last_used: AtomicU64,
    state: Lock<State>,
}

/// What the host may do to all elements without asking. Each includes those before it.
#[derive(Clone, Copy)]
enum Freedom {
    None,
    Read,
    Write,
    Move,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) label: Label,
    /// The elements that the host lacks. Some replica has each.
    stale: Ranges,
    replicas: Vec<Replica>,
    /// The direct copies from and to the host's memory.
    in_flight: Uses,
    /// The elements whose upload `present` lets pass: a region declared them, or they were evicted.
    promised: Ranges,
    /// The elements whose values are unspecified, because nothing has used them since `create`.
    scratch: Ranges,
    last_host_write: Option<Site>,
    /// What the host's small accesses have cost since a device last used the array, in bytes.
    rent: usize,
    /// The queued loops whose panics a use of this array must raise.
    pub(crate) doubts: Doubts,

    lost: Option<Lost>,
    pub(crate) tenure: Tenure,
    /// If the host's elements are a running function's borrow, the line that ends its scope.
    pub(crate) borrowed_until: Option<Site>,
}

/// A device's copy.
struct Replica {
    block: Block,
    /// The elements that the block is for: all, unless loops are split over devices.
    room: Range<usize>,
    /// How often that has grown.
    growths: u32,
    /// Where element 0 is, or would be.
    origin: Origin,
    valid: Ranges,
    uses: Uses,
    /// How many `DevicePtr`s keep it from being evicted.
    loans: usize,
}

#[derive(Clone, Copy)]
struct Origin(*mut u8);

// SAFETY: the host never dereferences it.
unsafe impl Send for Origin {}

/// Elements that a loop was writing when a device failed. They can only be overwritten.
struct Lost {
    elements: Ranges,
    cause: Failure,
}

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
}

impl Store {
    /// `None` for elements of no size, which have nothing to move.
    pub(crate) fn new(element: Layout, made_at: Option<Site>) -> Option<Arc<Store>> {
        let state = State {
            label: Label {
                name: None,
                site: made_at,
            },
            ..State::default()
        };
        (element.size() != 0).then(|| {
            Arc::new(Store {
                first: AtomicPtr::default(),
                len: AtomicUsize::new(0),
                element,
                freedom: AtomicU8::new(Freedom::Move as u8),
                last_used: AtomicU64::new(0),
                state: Lock::new(state),
            })
        })
    }

    /// Tells it where the host's elements are.
    ///
    /// # Safety
    ///
    /// It is vacant, or they are where they were. They stay there until it has been vacated, and
    /// can be written through this pointer if a device is to write them.
    #[inline]
    pub(crate) unsafe fn bind(&self, first: *mut u8, len: usize) {
        self.first.store(first, Relaxed);
        self.len.store(len, Relaxed);
    }

    pub(crate) fn is_bound_to(&self, first: *mut u8, len: usize) -> bool {
        self.first.load(Relaxed) == first && self.len() == len
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.len() * self.element.size()
    }

    /// Whether it has nothing to do with the host's memory.
    #[inline]
    pub(crate) fn is_vacant(&self) -> bool {
        self.allows(Freedom::Move)
    }

    pub(crate) fn addresses(&self) -> std::ops::Range<usize> {
        let first = self.first.load(Relaxed).addr();
        first..first + self.bytes()
    }

    pub(crate) fn last_used(&self) -> u64 {
        self.last_used.load(Relaxed)
    }

    /// A number below 4 that changes when the array goes to a device, or comes back.
    #[inline]
    pub(crate) fn whereabouts(&self) -> u8 {
        self.freedom.load(Relaxed)
    }

    #[inline]
    fn allows(&self, freedom: Freedom) -> bool {
        self.freedom.load(Acquire) >= freedom as u8
    }

    pub(crate) fn lock<'a>(self: &'a Arc<Self>) -> Locked<'a> {
        Locked {
            store: self,
            state: self.state.lock(),
        }
    }

    fn try_lock<'a>(self: &'a Arc<Self>) -> Option<Locked<'a>> {
        let state = self.state.try_lock()?;
        Some(Locked { store: self, state })
    }
}

pub(crate) struct Locked<'a> {
    store: &'a Arc<Store>,
    state: MutexGuard<'a, State>,
}

impl Locked<'_> {
    /// The host's side of copies for a device.
    pub(crate) fn host(&self, device: &'static Accelerator) -> Host {
        let Store { first, element, .. } = &**self.store;
        // SAFETY: only a store with elements copies, and its owner keeps them in place meanwhile.
        unsafe { Host::new(device, first.load(Relaxed), element.size()) }
    }

    fn bytes(&self, elements: &Ranges) -> usize {
        elements.len() * self.store.element.size()
    }
}

impl State {
    fn replica(&mut self, lane: &Lane) -> &mut Replica {
        let found = self.position(lane.device).expect("room was made first");
        &mut self.replicas[found]
    }

    fn position(&self, device: &Accelerator) -> Option<usize> {
        (self.replicas.iter()).position(|replica| replica.device().is(device))
    }

    /// These elements have been overwritten.
    fn regain(&mut self, elements: Range<usize>) {
        self.lost.take_if(|lost| {
            lost.elements.remove(elements);
            lost.elements.is_empty()
        });
    }

    fn freedom(&self) -> Freedom {
        let is_unread = |replica: &Replica| replica.valid.is_empty();
        if !self.stale.is_empty()
            || !self.scratch.is_empty()
            || !self.doubts.is_empty()
            || self.lost.is_some()
            || self.in_flight.any_writes()
        {
            Freedom::None
        } else if !(self.in_flight.is_empty()
            && self.promised.is_empty()
            && self.replicas.iter().all(is_unread))
        {
            Freedom::Read
        } else if self.replicas.is_empty() {
            Freedom::Move
        } else {
            Freedom::Write
        }
    }
}

impl Replica {
    fn device(&self) -> &'static Accelerator {
        self.block.lane.device
    }

    /// Where an element of `size` bytes is.
    fn address(&self, element: usize, size: usize) -> *mut u8 {
        self.origin.0.wrapping_add(element * size)
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.store.freedom.store(self.freedom() as u8, Release);
    }
}

/// Several stores, each locked once, in an order that all threads agree on.
pub(crate) struct Locks<'a>(SmallVec<[Locked<'a>; 8]>);

impl<'a> Locks<'a> {
    pub(crate) fn of(stores: impl Iterator<Item = &'a Arc<Store>>) -> Locks<'a> {
        let mut stores: SmallVec<[_; 8]> = stores.collect();
        stores.sort_unstable_by_key(|store| Arc::as_ptr(store));
        stores.dedup_by_key(|store| Arc::as_ptr(store));
        Locks(stores.into_iter().map(Store::lock).collect())
    }

    pub(crate) fn get(&mut self, store: &Arc<Store>) -> &mut Locked<'a> {
        let found = (self.0.iter_mut()).find(|locked| Arc::ptr_eq(locked.store, store));
        found.expect("it is among those that were locked")
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Locked<'a>> {
        self.0.iter_mut()
    }
}
