//! A device's memory: the limit, and who gives way when it is full.

use super::residents::{Place, Residents};
use super::{Accelerator, Lane};
use crate::backend::{ALIGNMENT, Failure};
use crate::report::Site;
use crate::settings;
use crate::store::Store;
use crate::sync::{Lock, unpoisoned};
use smallvec::SmallVec;
use std::alloc::Layout;
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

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

impl Memory {
    /// Of two devices together.
    pub(crate) fn plus(self, other: Memory) -> Memory {
        Memory {
            used: self.used + other.used,
            peak: self.peak + other.peak,
            limit: (self.limit.zip(other.limit)).map(|(own, other)| own.saturating_add(other)),
            pinned: self.pinned + other.pinned,
        }
    }
}

pub(super) struct Budget {
    used: AtomicUsize,
    peak: AtomicUsize,
    limit: AtomicUsize,
    residents: Lock<Residents>,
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
            let before = budget.used.try_update(Relaxed, Relaxed, take);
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

    /// Moves the memory out of it.
    pub(crate) fn take(&mut self) -> Block {
        let bytes = std::mem::take(&mut self.bytes);
        Block { bytes, ..*self }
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
        _guards: SmallVec<[RwLockReadGuard<'static, ()>; 2]>,
    },
    Alone {
        _guards: Vec<RwLockWriteGuard<'static, ()>>,
    },
}

/// A failure with the device that had it.
pub(crate) type Shortage = (&'static Accelerator, Failure);

/// Repeats `attempt` while it finds no room on one of the devices, and evicts the array that has been
/// idle there longest in between. A failed attempt must leave no array locked.
pub(crate) fn make_room<T>(
    devices: impl Iterator<Item = &'static Accelerator>,
    is_spared: impl Fn(&Arc<Store>, &Accelerator) -> bool,
    cause: Site,
    mut attempt: impl FnMut() -> Result<T, Shortage>,
) -> Result<(T, Admission), Shortage> {
    let mut devices: SmallVec<[_; 2]> = devices.collect();
    // All threads take them in one order.
    devices.sort_unstable_by_key(|device| std::ptr::from_ref(*device));
    let admissions = || devices.iter().map(|device| &device.budget.admission);
    let _guards = admissions().map(|own| unpoisoned(own.read())).collect();
    match attempt() {
        Err((_, Failure::Full)) => drop(_guards),
        other => return other.map(|made| (made, Admission::Shared { _guards })),
    }
    let _guards = admissions().map(|own| unpoisoned(own.write())).collect();
    let mut cursors = vec![Place::default(); devices.len()];
    // An attempt makes its own arrays the newest, and each must come up only once.
    let mut seen = HashSet::new();
    loop {
        match attempt() {
            Err((full, Failure::Full)) => {
                let number = devices.iter().position(|device| device.is(full));
                let number = number.ok_or((full, Failure::Full))?;
                let oldest = || {
                    full.budget
                        .residents
                        .lock()
                        .oldest_after(&mut cursors[number])
                };
                let store = std::iter::from_fn(oldest)
                    .find(|store| {
                        seen.insert((number, Arc::as_ptr(store))) && !is_spared(store, full)
                    })
                    .ok_or((full, Failure::Full))?;
                store
                    .lock()
                    .evict(full, cause)
                    .map_err(|failure| (full, failure))?;
            }
            other => return other.map(|made| (made, Admission::Alone { _guards })),
        }
    }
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

    /// The most that could be allocated.
    pub(crate) fn room(&self) -> usize {
        self.limit().min(self.hardware.capacity())
    }

    pub(crate) fn set_limit(&self, bytes: Option<usize>) {
        let Budget {
            used, peak, limit, ..
        } = &self.budget;
        limit.store(bytes.unwrap_or(usize::MAX), Relaxed);
        peak.store(used.load(Relaxed), Relaxed);
    }

    pub(crate) fn register(&self, store: &Arc<Store>) {
        self.budget.residents.lock().insert(store);
    }

    pub(crate) fn deregister(&self, store: &Arc<Store>) {
        self.budget.residents.lock().remove(store);
    }

    /// The arrays that have a copy here.
    pub(crate) fn residents(&self) -> Vec<Arc<Store>> {
        self.budget.residents.lock().all()
    }
}
