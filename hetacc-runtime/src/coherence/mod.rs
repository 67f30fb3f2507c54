//! Coherence: keeps the copies of an array on the host and on devices consistent, and moves only what is
//! missing.
//!
//! This is a write-invalidate protocol over ranges of elements. The `directory` says which are valid where.
//! A device's use goes through `upload` and `exchange`, and the host's through `download`. `transfers`
//! queues their copies.
//!
//! A [`Coherence`] does not own the host's memory. Its owner, an `Array` or a `ResidencyGuard`, keeps that
//! in place until it has invalidated the copies.
//!
//! Invariant: the host has no reference to a stale element, since a loop wrote it under an exclusive
//! borrow. So any thread may download one at any time.

pub(crate) mod allocation;
mod directory;
pub(crate) mod download;
#[allow(unsafe_code)]
pub(crate) mod elements;
pub(crate) mod eviction;
mod exchange;
mod failure;
mod host_array;
mod occupancy;
mod operations;
mod subarray;
#[allow(unsafe_code)]
pub(crate) mod transfers;
pub(crate) mod upload;
mod uses;

pub(crate) use directory::NEVER_UPLOADED;
pub(crate) use host_array::HostArray;
pub(crate) use operations::{copy, fill};
pub(crate) use subarray::Subarray;
pub(crate) use transfers::{Assignment, Fill};

use crate::backend::Failure;
use crate::support::say;
use crate::support::source::{Label, SourceLine};
use crate::support::sync::Lock;
use directory::{Directory, HostAccess};
use hetacc_footprint::Ranges;
use smallvec::SmallVec;
use std::alloc::Layout;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, MutexGuard};

pub(crate) struct Coherence {
    first: AtomicPtr<u8>,
    len: AtomicUsize,
    /// Its size is not zero.
    element: Layout,
    /// A [`HostAccess`], so that the host needs no lock while the data is its own.
    host_access: AtomicU8,
    last_used: AtomicU64,
    state: Lock<Directory>,
}

impl Coherence {
    /// `None` for elements of no size, which have nothing to move.
    pub(crate) fn new(element: Layout, made_at: Option<SourceLine>) -> Option<Arc<Coherence>> {
        let state = Directory {
            label: Label {
                name: None,
                site: made_at,
            },
            ..Directory::default()
        };
        (element.size() != 0).then(|| {
            Arc::new(Coherence {
                first: AtomicPtr::default(),
                len: AtomicUsize::new(0),
                element,
                host_access: AtomicU8::new(HostAccess::Move as u8),
                last_used: AtomicU64::new(0),
                state: Lock::new(state),
            })
        })
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.len() * self.element.size()
    }

    #[inline]
    pub(crate) fn element_bytes(&self) -> usize {
        self.element.size()
    }

    /// Whether it has nothing to do with the host's memory.
    #[inline]
    pub(crate) fn is_vacant(&self) -> bool {
        self.allows(HostAccess::Move)
    }

    pub(crate) fn addresses(&self) -> std::ops::Range<usize> {
        let first = self.first.load(Relaxed).addr();
        first..first + self.bytes()
    }

    pub(crate) fn last_used(&self) -> u64 {
        self.last_used.load(Relaxed)
    }

    pub(crate) fn is_only_on_host(&self) -> bool {
        self.allows(HostAccess::Write)
    }

    /// A number below 4 that changes when the array goes to a device, or comes back.
    #[inline]
    pub(crate) fn whereabouts(&self) -> u8 {
        self.host_access.load(Relaxed)
    }

    #[inline]
    fn allows(&self, host_access: HostAccess) -> bool {
        self.host_access.load(Acquire) >= host_access as u8
    }

    pub(crate) fn lock<'a>(self: &'a Arc<Self>) -> Locked<'a> {
        Locked {
            coherence: self,
            state: self.state.lock(),
        }
    }

    fn try_lock<'a>(self: &'a Arc<Self>) -> Option<Locked<'a>> {
        let state = self.state.try_lock()?;
        Some(Locked {
            coherence: self,
            state,
        })
    }

    /// Does something for the host, and then raises the panic of any queued loop before it.
    pub(crate) fn visit(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Locked<'_>) -> Result<(), Failure>,
    ) {
        let mut locked = self.lock();
        failure::settle_for_host(&mut locked);
        let worked = work(&mut locked);
        download::expect(&locked, worked);
        let pending_panics = locked.pending_panics.clone();
        drop(locked);
        if !pending_panics.is_empty() {
            pending_panics.raise();
            self.lock().pending_panics.forget_settled();
        }
    }

    /// Brings all elements to the host and frees their copies, so that they may move.
    #[inline]
    pub(crate) fn invalidate(self: &Arc<Self>, site: impl Into<SourceLine>) {
        if !self.is_vacant() {
            self.visit(|locked| {
                download::open(locked, &(0..self.len()).into(), true, site.into())?;
                download::abandon(locked)
            });
        }
    }

    /// The same in a destructor. What a failed device has is given up, so the host's older values
    /// must be valid ones.
    #[inline]
    pub(crate) fn release(self: &Arc<Self>, site: impl Into<SourceLine>) {
        if !self.is_vacant() {
            self.visit(|locked| {
                let opened = download::open(locked, &(0..self.len()).into(), true, site.into());
                let released = opened.and(download::abandon(locked));
                // A second panic would abort.
                if std::thread::panicking() {
                    Ok(())
                } else {
                    released
                }
            });
        }
    }

    /// Downloads elements for which the host has no older values. Safe code must not see what a failed device leaves of them.
    pub(crate) fn initialise_or_abort(self: &Arc<Self>, site: SourceLine) {
        if self.is_vacant() {
            return;
        }
        let mut locked = self.lock();
        failure::settle_for_host(&mut locked);
        let all = 0..self.len();
        if let Err(failure) = download::fetch(&mut locked, &all.clone().into(), site)
            .and_then(|()| locked.wait_for_copies(all, false))
        {
            say(format_args!(
                "a device has failed, and had the only copy of an array that was made there: {failure}"
            ));
            std::process::abort();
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
            failure::settle_for_host(&mut locked);
            let stale = locked.stale.clone();
            let returned = (download::fetch(&mut locked, &stale, site))
                .and_then(|()| locked.wait_for_copies(0..self.len(), false));
            if let Err(failure) = returned {
                say(format_args!(
                    "cannot copy a slice back before the process ends: {failure}"
                ));
            }
        }
    }

    /// As [`release`](Coherence::release), for elements that nothing will read again.
    pub(crate) fn abandon(self: &Arc<Self>) {
        if !self.is_vacant() {
            // Nothing is lost with a device that has broken.
            self.visit(|locked| download::abandon(locked).or(Ok(())));
        }
    }
}

pub(crate) struct Locked<'a> {
    coherence: &'a Arc<Coherence>,
    state: MutexGuard<'a, Directory>,
}

impl Locked<'_> {
    fn bytes(&self, elements: &Ranges) -> usize {
        elements.len() * self.coherence.element.size()
    }
}

impl Deref for Locked<'_> {
    type Target = Directory;

    fn deref(&self) -> &Directory {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Directory {
        &mut self.state
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.coherence
            .host_access
            .store(self.host_access() as u8, Release);
    }
}

/// Several coherence states, each locked once, in an order that all threads agree on.
pub(crate) struct Locks<'a>(SmallVec<[Locked<'a>; 8]>);

impl<'a> Locks<'a> {
    pub(crate) fn of(states: impl Iterator<Item = &'a Arc<Coherence>>) -> Locks<'a> {
        let mut states: SmallVec<[_; 8]> = states.collect();
        states.sort_unstable_by_key(|coherence| Arc::as_ptr(coherence));
        states.dedup_by_key(|coherence| Arc::as_ptr(coherence));
        Locks(states.into_iter().map(Coherence::lock).collect())
    }

    pub(crate) fn get(&mut self, coherence: &Arc<Coherence>) -> &mut Locked<'a> {
        let found = (self.0.iter_mut()).find(|locked| Arc::ptr_eq(locked.coherence, coherence));
        found.expect("it is among those that were locked")
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Locked<'a>> {
        self.0.iter_mut()
    }
}
