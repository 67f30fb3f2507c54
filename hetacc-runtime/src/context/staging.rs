//! The pool of pinned staging buffers, through which copies of pageable memory pass.
//!
//! Invariant: a buffer is handed out only once its last copy has ended.

use super::{Context, Fence, Stream};
use crate::backend::Failure;
use crate::backend::pinned::{self, Pages};
use crate::settings;
use crate::support::sync::Lock;
use std::alloc::Layout;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

pub(super) const BUFFER_BYTES: usize = 1 << 20;
/// Small copies have buffers of their own, all made at once, so that they never make the pool grow.
const SMALL_BYTES: usize = 32 << 10;
const SMALL_SLAB_BYTES: usize = 2 << 20;
const DEFAULT_LIMIT: usize = 64 << 20;

/// A buffer, with the last copy that used it. It lasts as long as the process.
struct Slot {
    first: AtomicPtr<u8>,
    busy_until: Fence,
}

/// The one that came back first is first.
type Returned = Lock<VecDeque<Slot>>;

pub(super) struct Staging {
    large: Returned,
    small: Returned,
    has_small: Lock<Option<bool>>,
    bytes: AtomicUsize,
    limit: AtomicUsize,
}

impl Staging {
    pub(super) fn from_environment() -> Staging {
        Staging {
            large: Lock::default(),
            small: Lock::default(),
            has_small: Lock::default(),
            bytes: AtomicUsize::new(0),
            limit: AtomicUsize::new(
                settings::bytes("HETACC_PINNED_LIMIT").unwrap_or(DEFAULT_LIMIT),
            ),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }
}

/// One of the buffers. It goes back when this is dropped.
pub(crate) struct Buffer {
    pub(crate) first: *mut u8,
    /// The last work that uses it.
    pub(crate) busy_until: Fence,
    pool: &'static Returned,
}

impl Buffer {
    fn oldest(pool: &'static Returned) -> Option<Buffer> {
        let Slot { first, busy_until } = pool.lock().pop_front()?;
        Some(Buffer {
            first: first.into_inner(),
            busy_until,
            pool,
        })
    }

    fn idle(self) -> Result<Buffer, Failure> {
        self.busy_until.wait().map(|()| self)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let first = AtomicPtr::new(self.first);
        let busy_until = self.busy_until;
        self.pool.lock().push_back(Slot { first, busy_until });
    }
}

/// A buffer that no work uses, for at most `BUFFER_BYTES`. `None` when other threads have them
/// all, or none can be pinned.
pub(super) fn buffer(stream: &'static Stream, bytes: usize) -> Result<Option<Buffer>, Failure> {
    if let small @ Some(_) = small_buffer(stream, bytes)? {
        return Ok(small);
    }
    let pool = &stream.device.staging.large;
    let oldest = Buffer::oldest(pool);
    if !oldest.as_ref().is_some_and(|old| old.busy_until.is_done())
        && let Some(first) = pin_for_staging(stream.device, BUFFER_BYTES)
    {
        let busy_until = stream.start();
        return Ok(Some(Buffer {
            first,
            busy_until,
            pool,
        }));
    }
    oldest.map(Buffer::idle).transpose()
}

/// The same from among the small buffers, if `bytes` fit one. It is aligned to its size.
pub(crate) fn small_buffer(
    stream: &'static Stream,
    bytes: usize,
) -> Result<Option<Buffer>, Failure> {
    let Staging {
        small,
        has_small,
        limit,
        ..
    } = &stream.device.staging;
    let make = || {
        let leaves_room = limit.load(Relaxed) >= 4 * SMALL_SLAB_BYTES;
        let slab = leaves_room.then(|| pin_for_staging(stream.device, SMALL_SLAB_BYTES));
        let slots = slab.flatten().into_iter().flat_map(|slab| {
            let offsets = (0..SMALL_SLAB_BYTES).step_by(SMALL_BYTES);
            let busy_until = stream.start();
            offsets.map(move |offset| Slot {
                first: AtomicPtr::new(slab.wrapping_add(offset)),
                busy_until,
            })
        });
        let mut small = small.lock();
        small.extend(slots);
        !small.is_empty()
    };
    let fits = bytes <= SMALL_BYTES && *has_small.lock().get_or_insert_with(make);
    fits.then(|| Buffer::oldest(small))
        .flatten()
        .map(Buffer::idle)
        .transpose()
}

fn pin_for_staging(device: &'static Context, more: usize) -> Option<*mut u8> {
    let Staging { bytes, limit, .. } = &device.staging;
    let grow = |bytes| Some(bytes + more).filter(|&bytes| bytes <= limit.load(Relaxed));
    bytes.try_update(Relaxed, Relaxed, grow).ok()?;
    let pages = Pages::new(Layout::array::<u8>(more).ok()?);
    let first = pages.first().as_ptr();
    if pinned::has_pinned(device.backend, first) {
        std::mem::forget(pages);
        return Some(first);
    }
    // Trying again for each copy would only slow them down.
    limit.store(bytes.fetch_sub(more, Relaxed) - more, Relaxed);
    None
}
