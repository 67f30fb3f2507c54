//! The arrays that have a copy on a device, in least-recently-used order.
//!
//! A use only writes a time into its store, so that a call takes no lock here. An entry is moved to its
//! true place when a search for the oldest meets it.

use super::{Accelerator, Failure};
use crate::accelerator::{Shortage, Unit};
use crate::store::Store;
use crate::support::exit::{self, Exit, Step};
use crate::support::source::Site;
use crate::support::sync::{Lock, unpoisoned};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::collections::HashSet;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::RwLock;
use std::sync::RwLockReadGuard;
use std::sync::RwLockWriteGuard;
use std::sync::{Arc, Weak};

/// The time of a use, and the store's address.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place(u64, usize);

struct Residents {
    /// No store was last used before the time of its place.
    by_age: BTreeMap<Place, Weak<Store>>,
    places: BTreeMap<usize, Place>,
}

impl Residents {
    fn insert(&mut self, store: &Arc<Store>) -> Place {
        self.remove(store);
        let address = Arc::as_ptr(store).addr();
        let place = Place(store.last_used(), address);
        self.by_age.insert(place, Arc::downgrade(store));
        self.places.insert(address, place);
        place
    }

    fn remove(&mut self, store: &Arc<Store>) {
        if let Some(place) = self.places.remove(&Arc::as_ptr(store).addr()) {
            self.by_age.remove(&place);
        }
    }

    fn all(&self) -> Vec<Arc<Store>> {
        self.by_age.values().filter_map(Weak::upgrade).collect()
    }

    /// The one that has been idle longest of those after `cursor`, which moves on to it.
    fn oldest_after(&mut self, cursor: &mut Place) -> Option<Arc<Store>> {
        loop {
            let (&place, store) = self.by_age.range((Excluded(*cursor), Unbounded)).next()?;
            *cursor = place;
            if let Some(store) = store.upgrade()
                && self.insert(&store) == place
            {
                return Some(store);
            }
        }
    }
}

/// Who has a device's memory.
struct Occupancy {
    residents: Lock<Residents>,
    /// Calls share it. One that finds no room takes it alone, so that the others' memory is free
    /// or idle. It is taken before any array's lock.
    admission: RwLock<()>,
}

static OCCUPANCIES: [Occupancy; Unit::INDICES] = [const {
    Occupancy {
        residents: Lock::new(Residents {
            by_age: BTreeMap::new(),
            places: BTreeMap::new(),
        }),
        admission: RwLock::new(()),
    }
}; _];

fn occupancy(device: &Accelerator) -> &'static Occupancy {
    &OCCUPANCIES[device.index]
}

pub(super) fn register(device: &Accelerator, store: &Arc<Store>) {
    exit::register(Step::ReturnSlices, return_slices);
    occupancy(device).residents.lock().insert(store);
}

pub(super) fn deregister(device: &Accelerator, store: &Arc<Store>) {
    occupancy(device).residents.lock().remove(store);
}

fn return_slices(exit: &mut Exit) {
    for occupancy in &OCCUPANCIES {
        let stores = occupancy.residents.lock().all();
        stores
            .iter()
            .for_each(|store| store.return_if_borrowed(exit.is_panicking));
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
    let admissions = || devices.iter().map(|device| &occupancy(device).admission);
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
                    occupancy(full)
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
