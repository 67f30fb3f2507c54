//! The arrays that have a copy on each device, in the order of their last use.
//!
//! A use only writes a time into its array's state, so that a call takes no lock here. An entry is moved to
//! its true place when a search for the oldest meets it.

use super::Coherence;
use crate::context::{Context, DeviceId};
use crate::support::exit::{self, Exit, Step};
use crate::support::sync::Lock;
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::{Arc, RwLock, Weak};

/// The time of a use, and the coherence state's address.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LruKey(u64, usize);

pub(super) struct Residents {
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
    pub(super) fn oldest_after(&mut self, cursor: &mut LruKey) -> Option<Arc<Coherence>> {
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
pub(super) struct Occupancy {
    pub(super) residents: Lock<Residents>,
    /// Calls share it. One that finds no room takes it alone, so that the others' memory is free
    /// or idle. It is taken before any array's lock.
    pub(super) memory_lock: RwLock<()>,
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

pub(super) fn occupancy(device: &Context) -> &'static Occupancy {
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
