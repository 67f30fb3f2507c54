//! The order in which a thread goes through a part, and the way back to the lowest panic where
//! that is not the serial order.

use super::Ahead;
use crate::grid::Grid;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A tile is tall, so that it uses a strided access's cache lines whole.
pub const TILE_HEIGHT_BITS: u32 = 7;
/// It is narrow, since at a stride of a power of two those lines all compete for one cache set.
const TILE_WIDTH_BITS: u32 = 2;

/// Neighbouring iterations of the innermost loop, in each of several of the loop around it.
#[derive(Clone, Copy)]
pub(super) struct Block<const D: usize> {
    /// The position in the part of the first.
    pub(super) offset: u32,
    pub(super) first: [u64; D],
    pub(super) rows: u32,
    pub(super) columns: u32,
}

impl<const D: usize> Block<D> {
    /// The counters of one of its iterations.
    #[inline(always)]
    pub(super) fn at(&self, row: u32, column: u64) -> [u64; D] {
        let mut at = self.first;
        at[D - 1] = at[D - 1].wrapping_add(column);
        if const { D > 1 } {
            at[D - 2] = at[D - 2].wrapping_add(u64::from(row));
        }
        at
    }
}

/// What an iteration knows of the other threads.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Peers {
    /// A bit for each `atomic` array that no other thread uses.
    private: u32,
    /// The complement of its part's number, and the address of that of the lowest part that has panicked.
    rank: u32,
    lowest: usize,
}

impl Peers {
    /// Whether no other thread uses this `atomic` array.
    #[inline(always)]
    pub fn is_private(&self, array: usize) -> bool {
        array < u32::BITS as usize && self.private >> array & 1 != 0
    }

    /// Has [`poll`](Peers::poll) end this part once `lowest` is the complement of an earlier one's number.
    ///
    /// # Safety
    ///
    /// `lowest` outlasts each call of that.
    #[inline]
    pub unsafe fn follow(&mut self, part: u32, lowest: &AtomicU32) {
        (self.rank, self.lowest) = (!part, core::ptr::from_ref(lowest).expose_provenance());
    }

    /// Panics if an earlier part has, since the serial loop would never have come here.
    #[inline(always)]
    pub fn poll(&self) {
        // SAFETY: the address is null, or is that of the `AtomicU32` given to `follow`, which outlasts this call.
        let lowest =
            unsafe { core::ptr::with_exposed_provenance::<AtomicU32>(self.lowest).as_ref() };
        assert!(
            lowest.is_none_or(|lowest| lowest.load(Relaxed) <= self.rank),
            "an earlier iteration has panicked"
        );
    }
}

/// How a thread goes through a part, and how far it is. The default is the serial order.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Traversal {
    /// Whether it crosses each band of rows in narrow tiles.
    pub(super) is_tiled: bool,
    /// Whether a scan's first pass may leave out the checks that the fast pass does.
    pub is_in_bounds: bool,
    /// What it fetches early.
    pub ahead: Ahead,
    /// Whether this is a scan's first pass.
    pub measures: bool,
    /// What its iterations know of other threads.
    pub peers: Peers,
    /// The row of the current block that is running.
    pub(super) row: u32,
    /// The offset of the current band, and the column at which its next block starts.
    band: u64,
    next_left: u64,
    /// After a panic, the rows of this band that may still hold a lower one.
    remaining: Option<(u32, u32)>,
}

impl Traversal {
    /// At the start of a part.
    #[inline]
    pub fn new(is_tiled: bool, is_in_bounds: bool) -> Traversal {
        Traversal {
            is_tiled,

            is_in_bounds,
            ..Traversal::default()
        }
    }

    /// With a bit for each `atomic` array that no other thread uses.
    #[inline]
    pub fn with_private(mut self, private: u32) -> Traversal {
        self.peers.private = private;
        self
    }

    #[inline(always)]
    pub(super) fn next<const D: usize>(&mut self, grid: &Grid, part: u32) -> Option<Block<D>> {
        let row_bits = grid.side_bits(D - 1);
        let mut height_bits = if D > 1 { grid.side_bits(D - 2) } else { 0 };
        let mut width = 1 << row_bits;
        if self.is_tiled {
            height_bits = height_bits.min(TILE_HEIGHT_BITS);
            width = width.min(1 << TILE_WIDTH_BITS);
        }
        let (top, bottom) = self.remaining.unwrap_or((0, 1 << height_bits));
        while self.band >> grid.part_bits() == 0 {
            let offset = (self.band + (u64::from(top) << row_bits) + self.next_left) as u32;
            let first = grid.counters(grid.origin::<D>(part), offset);
            if self.next_left >> row_bits == 0 && grid.contains(first) {
                let within = |level: usize, most: u64| (grid.count(level) - first[level]).min(most);
                let columns = within(D - 1, width.min((1 << row_bits) - self.next_left));
                let rows = u64::from(bottom - top);
                self.next_left += columns;
                return Some(Block {
                    offset,
                    first,
                    rows: if D > 1 { within(D - 2, rows) } else { rows } as u32,
                    columns: columns as u32,
                });
            }
            if self.remaining.is_some() || self.next_left == 0 && first[0] >= grid.count(0) {
                break;
            }
            (self.band, self.next_left) = (self.band + (1 << (row_bits + height_bits)), 0);
        }
        None
    }

    /// After a panic, keeps to the lower iterations that have not run. False if there are none.
    pub fn turn_back(&mut self) -> bool {
        self.remaining = Some((0, self.row));
        self.is_tiled && self.row > 0
    }
}
