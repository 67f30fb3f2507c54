//! A device's memory: the limit, and who gives way when it is full.

use super::{Accelerator, Lane};
use crate::backend::{ALIGNMENT, Failure};
use crate::report::Site;
use crate::settings;
use crate::store::Store;
use crate::sync::{Lock, unpoisoned};
use std::alloc::Layout;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

/// What hetacc holds for a [`Device`](crate::Device), in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// The device memory that arrays and running loops have now.
    pub used: usize,
    /// The most that `used` has been since the limit was last set.
    pub peak: usize,
    /// The most that it may be.
    pub limit: Option<usize>,
    /// The pinned host memory that copies are staged through.
    pub pinned: usize,
}

pub(super) struct Budget {
    used: AtomicUsize,
    peak: AtomicUsize,
    limit: AtomicUsize,
    /// The arrays that have a copy here, by address.
    residents: Lock<HashMap<usize, Weak<Store>>>,
    /// Calls share it. One that finds no room takes it alone, so that the others' memory is free
    /// or idle. It is taken before any array's lock.
    admission: RwLock<()>,
}

impl Budget {
    pub(super) fn from_environment() -> Budget {
        let limit = settings::bytes("HETACC_MEMORY_LIMIT").unwrap_or(usize::MAX);
        Budget {
            used: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            limit: AtomicUsize::new(limit),
            residents: Lock::default(),
            admission: RwLock::new(()),
        }
    }
}

/// Device memory. It is freed in the order of its lane, which must by then follow all its uses.
pub(crate) struct Block {
    pub(crate) lane: &'static Lane,
    pub(crate) first: *mut u8,
    allocation: *mut u8,
    bytes: usize,
}

// SAFETY: the host never dereferences the pointers.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

impl Block {
    /// Room for `count` elements.
    pub(crate) fn new(
        lane: &'static Lane,
        element: Layout,
        count: usize,
    ) -> Result<Block, Failure> {
        let (budget, align) = (&lane.device.budget, element.align());
        let bytes = Block::bytes(element, count);
        let mut allocation = std::ptr::without_provenance_mut(align.max(ALIGNMENT));
        if bytes != 0 {
            let limit = budget.limit.load(Relaxed);
            let take = |used: usize| used.checked_add(bytes).filter(|&used| used <= limit);
            let before = budget.used.fetch_update(Relaxed, Relaxed, take);
            let used = before.map_err(|_| Failure::Full)? + bytes;
            let give_back = |_: &Failure| _ = budget.used.fetch_sub(bytes, Relaxed);
            allocation = lane.stream.allocate(bytes).inspect_err(give_back)?;
            budget.peak.fetch_max(used, Relaxed);
        }
        Ok(Block {
            lane,
            first: allocation.map_addr(|address| address.next_multiple_of(align)),
            allocation,
            bytes,
        })
    }

    /// What that takes of the limit.
    pub(crate) fn bytes(element: Layout, count: usize) -> usize {
        match element.size() * count {
            0 => 0,
            bytes => bytes + element.align().saturating_sub(ALIGNMENT),
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.bytes != 0 {
            // SAFETY: `new` allocated it so, and its lane follows its uses.
            unsafe { self.lane.stream.free(self.allocation, self.bytes) };
            self.lane.device.budget.used.fetch_sub(self.bytes, Relaxed);
        }
    }
}

/// Held for as long as a call has memory that cannot be evicted.
pub(crate) enum Admission {
    Shared {
        _guard: RwLockReadGuard<'static, ()>,
    },
    Alone {
        _guard: RwLockWriteGuard<'static, ()>,
    },
}

impl Accelerator {
    pub(crate) fn memory(&self) -> Memory {
        Memory {
            used: self.budget.used.load(Relaxed),
            peak: self.budget.peak.load(Relaxed),
            limit: Some(self.limit()).filter(|&limit| limit != usize::MAX),
            pinned: self.staging.bytes(),
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.budget.limit.load(Relaxed)
    }

    pub(crate) fn set_limit(&self, bytes: Option<usize>) {
        let Budget {
            used, peak, limit, ..
        } = &self.budget;
        limit.store(bytes.unwrap_or(usize::MAX), Relaxed);
        peak.store(used.load(Relaxed), Relaxed);
    }

    /// Repeats `attempt` while it finds no room, and evicts the array that has been idle longest
    /// in between. A failed attempt must leave no array locked.
    pub(crate) fn make_room<T>(
        &'static self,
        is_spared: impl Fn(&Arc<Store>) -> bool,
        cause: Site,
        mut attempt: impl FnMut() -> Result<T, Failure>,
    ) -> Result<(T, Admission), Failure> {
        let _guard = unpoisoned(self.budget.admission.read());
        match attempt() {
            Err(Failure::Full) => drop(_guard),
            other => return other.map(|made| (made, Admission::Shared { _guard })),
        }
        let _guard = unpoisoned(self.budget.admission.write());
        let residents = self.budget.residents.lock();
        let mut idle: Vec<_> = residents.values().filter_map(Weak::upgrade).collect();
        drop(residents);
        idle.retain(|store| !is_spared(store));
        idle.sort_by_cached_key(|store| std::cmp::Reverse(store.last_used()));
        loop {
            match (attempt(), idle.pop()) {
                (Err(Failure::Full), Some(store)) => store.lock().evict(self, cause)?,
                (other, _) => return other.map(|made| (made, Admission::Alone { _guard })),
            }
        }
    }

    pub(crate) fn register(&self, store: &Arc<Store>) {
        let (address, store) = (Arc::as_ptr(store).addr(), Arc::downgrade(store));
        self.budget.residents.lock().insert(address, store);
    }

    pub(crate) fn deregister(&self, store: &Arc<Store>) {
        let address = Arc::as_ptr(store).addr();
        self.budget.residents.lock().remove(&address);
    }
}
