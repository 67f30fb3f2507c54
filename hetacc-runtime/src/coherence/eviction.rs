//! Makes room on a full device, by evicting the least recently used arrays.
//!
//! Invariant: an array is evicted only after the host has all its elements.

use super::download;
use super::occupancy::{LruKey, occupancy};
use crate::backend::Failure;
use crate::coherence::Coherence;
use crate::context::{Context, DeviceFailure};
use crate::support::source::SourceLine;
use crate::support::sync::unpoisoned;
use smallvec::SmallVec;
use std::collections::HashSet;
use std::sync::{Arc, RwLockReadGuard, RwLockWriteGuard};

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
