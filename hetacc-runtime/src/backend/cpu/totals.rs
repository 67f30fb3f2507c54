//! The totals of a loop's parts, on their way to the host.

use hetacc_kernels::cpu::Code;
use hetacc_kernels::grid::Grid;
use std::alloc::{self, Layout};
use std::ptr::NonNull;

/// Room on the host for one value of each part.
pub(crate) struct Parts {
    first: NonNull<u8>,
    layout: Layout,
    count: usize,
}

impl Parts {
    pub(crate) fn new(each: Layout, grid: &Grid) -> Parts {
        Parts::with(each, grid.parts() as usize)
    }

    pub(crate) fn none() -> Parts {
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

    pub(crate) fn first(&self) -> *mut u8 {
        self.first.as_ptr()
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// The size of one part's value.
    pub(crate) fn each_bytes(&self) -> usize {
        self.layout.size() / self.count.max(1)
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        if self.count != 0 {
            // SAFETY: `with` allocated it with this layout, since there are parts, and this is its one owner.
            unsafe { alloc::dealloc(self.first(), self.layout) };
        }
    }
}

/// Brings queued totals to the host. False if the loop has panicked, and that cannot be raised here.
type Fetch = Box<dyn FnOnce(&Parts) -> bool>;

/// The totals of a loop's reductions, from a pass that has ended well or is still queued.
pub(crate) struct Totals {
    code: &'static Code,
    grid: Grid,
    parts: Parts,
    fetch: Option<Fetch>,
}

impl Totals {
    /// # Safety
    ///
    /// `parts` has that code's total of each of the grid's parts: now, or else once `fetch` has returned true.
    pub(crate) unsafe fn new(
        code: &'static Code,
        grid: Grid,
        parts: Parts,
        fetch: Option<Fetch>,
    ) -> Totals {
        Totals {
            code,
            grid,
            parts,
            fetch,
        }
    }

    /// Those of a call that leaves the host's variables as they are.
    pub(crate) fn none(code: &'static Code, grid: Grid) -> Totals {
        Totals {
            code,
            grid,
            parts: Parts::none(),
            fetch: Some(Box::new(|_| false)),
        }
    }

    pub(crate) fn is_queued(&self) -> bool {
        self.fetch.is_some()
    }

    /// Waits for them, unless the loop has panicked.
    pub(super) fn into_parts(self) -> Option<(&'static Code, Grid, Parts)> {
        let are_there = self.fetch.is_none_or(|fetch| fetch(&self.parts));
        are_there.then_some((self.code, self.grid, self.parts))
    }

    pub(crate) fn parts(&self) -> &Parts {
        &self.parts
    }
}
