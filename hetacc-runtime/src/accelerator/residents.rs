//! The arrays that have a copy on a device, in least-recently-used order.
//!
//! A use only writes a time into its store, so that a call takes no lock here. An entry is moved to its
//! true place when a search for the oldest meets it.

use crate::store::Store;
use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::{Arc, Weak};

/// The time of a use, and the store's address.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u64, usize);

#[derive(Default)]
pub(super) struct Residents {
    /// No store was last used before the time of its place.
    by_age: BTreeMap<Place, Weak<Store>>,
    places: HashMap<usize, Place>,
}

impl Residents {
    pub(super) fn insert(&mut self, store: &Arc<Store>) -> Place {
        self.remove(store);
        let address = Arc::as_ptr(store).addr();
        let place = Place(store.last_used(), address);
        self.by_age.insert(place, Arc::downgrade(store));
        self.places.insert(address, place);
        place
    }

    pub(super) fn remove(&mut self, store: &Arc<Store>) {
        if let Some(place) = self.places.remove(&Arc::as_ptr(store).addr()) {
            self.by_age.remove(&place);
        }
    }

    pub(super) fn all(&self) -> Vec<Arc<Store>> {
        self.by_age.values().filter_map(Weak::upgrade).collect()
    }

    /// The one that has been idle longest of those after `cursor`, which moves on to it.
    pub(super) fn oldest_after(&mut self, cursor: &mut Place) -> Option<Arc<Store>> {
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
