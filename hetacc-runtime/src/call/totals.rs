//! The totals of a loop's parts, on their way to the host.

use crate::accelerator::{Block, Mark, Transfer};
use crate::backend::{Failure, Route};
use crate::host::tree;
use crate::queue::{Doubts, Hazard};
use hetacc_kernels::fold::Fold;
use hetacc_kernels::grid::Grid;
use std::alloc::{self, Layout};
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
        // There is no need to join values of no size.
        let count = if each.size() == 0 {
            0
        } else {
            grid.parts() as usize
        };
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

    /// # Safety
    ///
    /// Each part's `T` has been written.
    pub(super) unsafe fn values<T>(&mut self) -> &mut [T] {
        // SAFETY: by the contract.
        unsafe { std::slice::from_raw_parts_mut(self.first().cast(), self.count) }
    }

    /// # Safety
    ///
    /// `source` has as many bytes as the values.
    pub(super) unsafe fn read(&mut self, source: *const u8) {
        // SAFETY: by the contract.
        unsafe {
            self.first()
                .copy_from_nonoverlapping(source, self.layout.size())
        }
    }

    /// Copies the values from or to a block of the same size. The host's side is finished on return.
    ///
    /// # Safety
    ///
    /// The block's lane follows its other uses.
    pub(super) unsafe fn copy(&mut self, route: Route, block: &Block) -> Result<(), Failure> {
        let transfer = Transfer {
            host: self.first(),
            device: block.first,
            bytes: self.layout.size(),
            is_pinned: false,
        };
        // SAFETY: by the contract.
        unsafe { block.lane.copy(route, std::iter::once(transfer)) }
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
    pub(super) queued: Option<Queued>,
}

pub(super) struct Queued {
    pub(super) block: Block,
    pub(super) end: Mark,
    pub(super) hazard: Option<Arc<Hazard>>,
    pub(super) doubts: Doubts,
}

impl Totals {
    /// False if the loop has panicked, and that cannot be raised here.
    fn fetch(&mut self) -> bool {
        let Some(mut queued) = self.queued.take() else {
            return true;
        };
        queued.doubts.raise();
        if queued.hazard.is_some_and(|hazard| hazard.has_failed()) {
            return false;
        }
        let device = queued.end.lane.device;
        device.expect(device.lend_lane().and_then(|lane| {
            queued.block.lane = *lane;
            lane.follow(queued.end)?;
            // SAFETY: the loop was the block's one use.
            unsafe { self.parts.copy(Route::Down, &queued.block) }
        }));
        true
    }
}

/// What a loop that has been run or queued comes to.
pub struct Outcome<Ops: Fold, Scans: Fold> {
    pub(super) ops: Ops,
    pub(super) scanned: Scans::Total,
    /// That of the reductions, unless there are totals of parts.
    pub(super) total: Ops::Total,
    pub(super) totals: Option<Totals>,
}

impl<Ops: Fold, Scans: Fold> Outcome<Ops, Scans> {
    /// The totals of its reductions and its scans. It waits only if the loop has reductions.
    #[cfg_attr(optimised, inline(always))]
    pub fn totals(mut self) -> (Ops::Total, Scans::Total) {
        let ops = self.ops;
        let joined = self.totals.as_mut().and_then(|totals| {
            totals.fetch().then(|| {
                // SAFETY: a pass that did not panic wrote each part's total.
                let parts = unsafe { totals.parts.values() };
                tree::join_parts(ops, &totals.grid, parts)
            })
        });
        (joined.unwrap_or(self.total), self.scanned)
    }
}
