//! Makes room on a full device, by evicting the least recently used arrays.
//!
//! A use only writes a time into its array's state, so that a call takes no lock here. An entry is moved to
//! its true place when a search for the oldest meets it.
//!
//! Invariant: an array is evicted only after the host has all its elements.

use super::{Context, Failure, download};
use crate::coherence::Coherence;
use crate::context::{DeviceFailure, DeviceId};
use crate::support::exit::{self, Exit, Step};
use crate::support::source::SourceLine;
use crate::support::sync::{Lock, unpoisoned};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::collections::HashSet;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::RwLock;
use std::sync::RwLockReadGuard;
use std::sync::RwLockWriteGuard;
use std::sync::{Arc, Weak};

/// The time of a use, and the coherence state's address.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct LruKey(u64, usize);

struct Residents {
    /// No coherence state was last used before the time of its place.
    by_age: BTreeMap<LruKey, Weak<Coherence>>,
    keys: BTreeMap<usize, LruKey>,
}

impl Residents {
    fn insert(&mut self, coherence: &Arc<Coherence>) -> LruKey {
        self.remove(coherence);
        let address = Arc::as_ptr(coherence).addr();
        let key = LruKey(coherence.last_used(), address);
        self.by_age.insert(key, Arc::downgrade(coherence));
        self.keys.insert(address, key);
        key
    }

    fn remove(&mut self, coherence: &Arc<Coherence>) {
        if let Some(key) = self.keys.remove(&Arc::as_ptr(coherence).addr()) {
            self.by_age.remove(&key);
        }
    }

    fn all(&self) -> Vec<Arc<Coherence>> {
        self.by_age.values().filter_map(Weak::upgrade).collect()
    }

    /// The one that has been idle longest of those after `cursor`, which moves on to it.
    fn oldest_after(&mut self, cursor: &mut LruKey) -> Option<Arc<Coherence>> {
        loop {
            let (&key, coherence) = self.by_age.range((Excluded(*cursor), Unbounded)).next()?;
            *cursor = key;
            if let Some(coherence) = coherence.upgrade()
                && self.insert(&coherence) == key
            {
                return Some(coherence);
            }
        }
    }
}

/// Who has a device's memory.
struct Occupancy {
    residents: Lock<Residents>,
    /// Calls share it. One that finds no room takes it alone, so that the others' memory is free
    /// or idle. It is taken before any array's lock.
    memory_lock: RwLock<()>,
}

static OCCUPANCIES: [Occupancy; DeviceId::INDICES] = [const {
    Occupancy {
        residents: Lock::new(Residents {
            by_age: BTreeMap::new(),
            keys: BTreeMap::new(),
        }),
        memory_lock: RwLock::new(()),
    }
}; _];

fn occupancy(device: &Context) -> &'static Occupancy {
    &OCCUPANCIES[device.index]
}

pub(super) fn register(device: &Context, coherence: &Arc<Coherence>) {
    exit::register(Step::ReturnSlices, return_slices);
    occupancy(device).residents.lock().insert(coherence);
}

pub(super) fn deregister(device: &Context, coherence: &Arc<Coherence>) {
    occupancy(device).residents.lock().remove(coherence);
}

fn return_slices(exit: &mut Exit) {
    for occupancy in &OCCUPANCIES {
        let states = occupancy.residents.lock().all();
        states
            .iter()
            .for_each(|coherence| coherence.return_if_borrowed(exit.is_panicking));
    }
}

/// Held for as long as a call has memory that cannot be evicted.
pub(crate) enum MemoryLock {
    Shared {
        _guards: SmallVec<[RwLockReadGuard<'static, ()>; 2]>,
    },
    Alone {
        _guards: Vec<RwLockWriteGuard<'static, ()>>,
    },
}

/// Repeats `attempt` while it finds no room on one of the devices, and evicts the array that has been
/// idle there longest in between. A failed attempt must leave no array locked.
pub(crate) fn make_room<T>(
    devices: impl Iterator<Item = &'static Context>,
    is_spared: impl Fn(&Arc<Coherence>, &Context) -> bool,
    cause: SourceLine,
    mut attempt: impl FnMut() -> Result<T, DeviceFailure>,
) -> Result<(T, MemoryLock), DeviceFailure> {
    let mut devices: SmallVec<[_; 2]> = devices.collect();
    // All threads take them in one order.
    devices.sort_unstable_by_key(|device| std::ptr::from_ref(*device));
    let memory_locks = || devices.iter().map(|device| &occupancy(device).memory_lock);
    let _guards = memory_locks()
        .map(|memory_lock| unpoisoned(memory_lock.read()))
        .collect();
    match attempt() {
        Err((_, Failure::Full)) => drop(_guards),
        other => return other.map(|made| (made, MemoryLock::Shared { _guards })),
    }
    let _guards = memory_locks()
        .map(|memory_lock| unpoisoned(memory_lock.write()))
        .collect();
    let mut cursors = vec![LruKey::default(); devices.len()];
    // An attempt makes its own arrays the newest, and each must come up only once.
    let mut seen = HashSet::new();
    loop {
        match attempt() {
            Err((full, Failure::Full)) => {
                let number = devices.iter().position(|device| device.is(full));
                let number = number.ok_or((full, Failure::Full))?;
                let oldest = || {
                    occupancy(full)
                        .residents
                        .lock()
                        .oldest_after(&mut cursors[number])
                };
                let coherence = std::iter::from_fn(oldest)
                    .find(|coherence| {
                        seen.insert((number, Arc::as_ptr(coherence))) && !is_spared(coherence, full)
                    })
                    .ok_or((full, Failure::Full))?;
                download::evict(&mut coherence.lock(), full, cause)
                    .map_err(|failure| (full, failure))?;
            }
            other => return other.map(|made| (made, MemoryLock::Alone { _guards })),
        }
    }
}
