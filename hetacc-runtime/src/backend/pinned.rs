//! Host memory that is pinned when a device first copies from or to it.

use super::Backend;
use crate::support::sync::{Lock, unpoisoned};
use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::{Arc, RwLock};

/// No system's pages are larger, so no other allocation shares one.
const PAGE_BYTES: usize = 64 << 10;

/// Each allocation that has [`Pages`], by its address.
static ALL: RwLock<BTreeMap<usize, Arc<Pins>>> = RwLock::new(BTreeMap::new());

/// Owns the memory, so that it stays while a thread is pinning it.
struct Pins {
    first: NonNull<u8>,
    layout: Layout,
    /// The devices that have tried, and whether they could. One that could has pinned it for its back end.
    devices: Lock<Vec<(&'static dyn Backend, bool)>>,
}

// SAFETY: it owns the memory, which any thread may free, and never reads or writes it.
unsafe impl Send for Pins {}
// SAFETY: a shared reference gives only the address, and the list of devices has a lock.
unsafe impl Sync for Pins {}

impl Drop for Pins {
    fn drop(&mut self) {
        let mut is_unpinned = true;
        for (device, _) in self.devices.lock().iter().filter(|pin| pin.1) {
            // SAFETY: this device pinned the pages. Whoever queued a copy of them has kept them until it ended.
            is_unpinned &= unsafe { device.unpin(self.first.as_ptr()) };
        }
        // Otherwise the driver would take what is allocated there next for the pages that it holds.
        if is_unpinned {
            // SAFETY: `Pages::new` allocated them with this layout, and this is their one owner.
            unsafe { alloc::dealloc(self.first.as_ptr(), self.layout) };
        }
    }
}

/// Whole pages that are not initialised. No copy may be in flight when they are dropped.
pub(crate) struct Pages(Arc<Pins>);

impl Pages {
    pub(crate) fn new(wanted: Layout) -> Pages {
        let layout = Layout::from_size_align(wanted.size().max(1), wanted.align().max(PAGE_BYTES));
        let layout = layout.expect("capacity overflow").pad_to_align();
        // SAFETY: the size is at least one page.
        let first = NonNull::new(unsafe { alloc::alloc(layout) });
        let first = first.unwrap_or_else(|| alloc::handle_alloc_error(layout));
        let pins = Arc::new(Pins {
            first,
            layout,
            devices: Lock::default(),
        });
        unpoisoned(ALL.write()).insert(first.addr().get(), Arc::clone(&pins));
        Pages(pins)
    }

    pub(crate) fn first(&self) -> NonNull<u8> {
        self.0.first
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        unpoisoned(ALL.write()).remove(&self.first().addr().get());
    }
}

/// Whether `memory` points into some [`Pages`] that the device can copy directly. The first question pins them.
pub(crate) fn has_pinned(device: &'static dyn Backend, memory: *const u8) -> bool {
    let all = unpoisoned(ALL.read());
    let before = all.range(..=memory.addr()).next_back();
    let around = before.filter(|&(first, pins)| memory.addr() - first < pins.layout.size());
    let Some(pins) = around.map(|(_, pins)| Arc::clone(pins)) else {
        return false;
    };
    drop(all);
    let mut devices = pins.devices.lock();
    let known = devices.iter().find(|&&(other, could)| {
        std::ptr::addr_eq(other, device) || could && other.is_same_kind_as(device)
    });
    known.map(|pin| pin.1).unwrap_or_else(|| {
        // SAFETY: `pins` owns these pages, and unpins them on each listed device before it frees them.
        let could = unsafe { device.pin(pins.first.as_ptr(), pins.layout.size()) };
        devices.push((device, could));
        could
    })
}
