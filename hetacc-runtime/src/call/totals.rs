//! The totals of a loop's parts, on their way to the host.

use crate::backend::{Direction, Failure};
use crate::context::{Allocation, Fence, Host, Stream, Transfer, transfer};
use crate::pending_panics::{PendingPanic, PendingPanics};
use hetacc_kernels::grid::Grid;
use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

/// Room on the host for one value of each part.
pub(crate) struct Parts {
    first: NonNull<u8>,
    layout: Layout,
    count: usize,
}

impl Parts {
    pub(super) fn new(each: Layout, grid: &Grid) -> Parts {
        Parts::with(each, grid.parts() as usize)
    }

    pub(super) fn none() -> Parts {
        Parts::with(Layout::new::<()>(), 0)
    }

    fn with(each: Layout, count: usize) -> Parts {
        // There is no need to join values of no size.
        let count = if each.size() == 0 { 0 } else { count };
        let layout = Layout::from_size_align(each.size() * count, each.align());
        let layout = layout.expect("the plan keeps totals few");
        let first = match count {
            0 => std::ptr::without_provenance_mut(each.align()),
            // SAFETY: the size is not zero.
            _ => unsafe { alloc::alloc(layout) },
        };
        Parts {
            first: NonNull::new(first).unwrap_or_else(|| alloc::handle_alloc_error(layout)),
            layout,
            count,
        }
    }

    pub(super) fn first(&self) -> *mut u8 {
        self.first.as_ptr()
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// The copy of some parts' values, where that of part 0 is or would be at `origin`.
    fn transfer(&self, origin: *mut u8, parts: Range<u32>) -> Transfer {
        let host = Host {
            first: self.first(),
            element_bytes: self.layout.size() / self.count.max(1),
            is_pinned: false,
        };
        host.transfer(origin, parts.start as usize..parts.end as usize)
    }

    /// # Safety
    ///
    /// These parts' values are in the host's memory, where that of part 0 is or would be at `origin`.
    pub(super) unsafe fn read(&mut self, origin: *mut u8, parts: Range<u32>) {
        let Transfer {
            host,
            device,
            bytes,
            ..
        } = self.transfer(origin, parts);
        // SAFETY: `origin` has these parts' values on the host, and `self` has room for them apart from that.
        unsafe { host.copy_from_nonoverlapping(device, bytes) }
    }

    /// Copies some parts' values from or to a device. The host's side is finished on return.
    ///
    /// # Safety
    ///
    /// The device has room for them, as for `read`, and the stream follows the other uses of that.
    pub(super) unsafe fn copy(
        &mut self,
        direction: Direction,
        stream: &'static Stream,
        origin: *mut u8,
        parts: Range<u32>,
    ) -> Result<(), Failure> {
        // SAFETY: both sides have room for these parts, and the stream follows the device's other uses of them.
        unsafe {
            transfer::copy(
                stream,
                direction,
                std::iter::once(self.transfer(origin, parts)),
            )
        }
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        if self.count != 0 {
            // SAFETY: `new` allocated it so.
            unsafe { alloc::dealloc(self.first(), self.layout) };
        }
    }
}

/// The totals of a loop's reductions.
pub(crate) struct Totals {
    pub(super) grid: Grid,
    pub(super) parts: Parts,
    /// Unless the host has them.
    pub(super) queued: Option<Box<Queued>>,
}

/// The totals that one device will have at `end`.
pub(super) struct DeviceTotals {
    pub(super) allocation: Allocation,
    pub(super) origin: *mut u8,
    pub(super) parts: Range<u32>,
    pub(super) end: Fence,
}

pub(super) struct Queued {
    pub(super) pieces: Vec<DeviceTotals>,
    pub(super) pending_panic: Option<Arc<PendingPanic>>,
    pub(super) pending_panics: PendingPanics,
}

impl Totals {
    /// False if the loop has panicked, and that cannot be raised here.
    pub(super) fn fetch(&mut self) -> bool {
        let Some(queued) = self.queued.take() else {
            return true;
        };
        queued.pending_panics.raise();
        if queued
            .pending_panic
            .is_some_and(|pending_panic| pending_panic.has_failed())
        {
            return false;
        }
        for mut piece in queued.pieces {
            let device = piece.end.stream.device;
            device.expect(device.pooled_stream().and_then(|stream| {
                piece.allocation.free_in(*stream);
                stream.follow(piece.end)?;
                // SAFETY: the loop was the allocation's one use.
                unsafe {
                    self.parts
                        .copy(Direction::Down, *stream, piece.origin, piece.parts)
                }
            }));
        }
        true
    }
}
