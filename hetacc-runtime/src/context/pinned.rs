//! Host memory that is pinned when a device first copies from or to it.

use super::Context;
use crate::support::sync::{Lock, unpoisoned};
use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::{Arc, RwLock};

/// No system's pages are larger, so no other allocation shares one.
const PAGE_BYTES: usize = 64 << 10;

/// Each allocation that is alive, by its address.
static ALL: RwLock<BTreeMap<usize, Arc<Pins>>> = RwLock::new(BTreeMap::new());

struct Pins {
    bytes: usize,
    /// The devices that have tried, and whether they could. One that could has pinned it for its back end.
    devices: Lock<Vec<(&'static Context, bool)>>,
}

/// Whole pages that are not initialised. No copy may be in flight when they are dropped.
pub(crate) struct Pages {
    first: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns the memory, and only hands out its address.
unsafe impl Send for Pages {}
// SAFETY: a shared reference gives only the address.
unsafe impl Sync for Pages {}

impl Pages {
    pub(crate) fn new(wanted: Layout) -> Pages {
        let layout = Layout::from_size_align(wanted.size().max(1), wanted.align().max(PAGE_BYTES));
        let layout = layout.expect("capacity overflow").pad_to_align();
        // SAFETY: the size is not zero.
        let first = NonNull::new(unsafe { alloc::alloc(layout) });
        let first = first.unwrap_or_else(|| alloc::handle_alloc_error(layout));
        let pins = Pins {
            bytes: layout.size(),
            devices: Lock::default(),
        };
        unpoisoned(ALL.write()).insert(first.addr().get(), Arc::new(pins));
        Pages { first, layout }
    }

    pub(crate) fn first(&self) -> NonNull<u8> {
        self.first
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let pins = unpoisoned(ALL.write()).remove(&self.first.addr().get());
        let pins = pins.expect("`new` listed it");
        let mut is_unpinned = true;
        for (device, _) in pins.devices.lock().iter().filter(|pin| pin.1) {
            // SAFETY: this device pinned it, and none still copies.
            is_unpinned &= unsafe { device.backend.unpin(self.first.as_ptr()) };
        }
        // Otherwise the driver would take what is allocated there next for the pages that it holds.
        if is_unpinned {
            // SAFETY: `new` allocated it so.
            unsafe { alloc::dealloc(self.first.as_ptr(), self.layout) };
        }
    }
}

/// Whether the device can copy directly from the allocation that `memory` points into.
///
/// # Safety
///
/// It points to a byte that stays allocated during the call.
pub(crate) unsafe fn has_pinned(device: &'static Context, memory: *mut u8) -> bool {
    let all = unpoisoned(ALL.read());
    let before = all.range(..=memory.addr()).next_back();
    let around = before.filter(|&(first, pins)| memory.addr() - first < pins.bytes);
    let Some((first, pins)) = around.map(|(&first, pins)| (first, Arc::clone(pins))) else {
        return false;
    };
    drop(all);
    let mut devices = pins.devices.lock();
    let known = devices.iter().find(|&&(other, could)| {
        other.is(device) || could && other.backend.is_same_kind_as(device.backend)
    });
    known.map(|pin| pin.1).unwrap_or_else(|| {
        // SAFETY: dropping the pages unpins them first.
        let could = unsafe { device.backend.pin(memory.with_addr(first), pins.bytes) };
        devices.push((device, could));
        could
    })
}
