//! The order in which a thread goes through a part, and the way back to the lowest panic where
//! that is not the serial order.

use super::Ahead;
use hetacc_kernels::grid::Grid;

/// A tile is tall, so that it uses a strided access's cache lines whole.
pub(crate) const TILE_HEIGHT_BITS: u32 = 7;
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
    #[cfg_attr(optimised, inline(always))]
    pub(super) fn at(&self, row: u32, column: u64) -> [u64; D] {
        let mut at = self.first;
        at[D - 1] = at[D - 1].wrapping_add(column);
        if const { D > 1 } {
            at[D - 2] = at[D - 2].wrapping_add(u64::from(row));
        }
        at
    }
}

/// How a thread goes through a part, and how far it is. The default is the serial order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Course {
    /// Whether it crosses each band of rows in narrow tiles.
    pub(super) is_tiled: bool,
    /// Whether neighbouring iterations take turns in their inner loop.
    pub(super) takes_turns: bool,
    /// Whether a scan's first pass may leave out the checks that the fast pass does.
    pub(super) is_in_bounds: bool,
    pub(crate) ahead: Ahead,
    /// A bit for each `atomic` array that no other thread uses.
    pub(super) private: u32,
    /// The row of the current block that is running.
    pub(super) row: u32,
    /// The first column of the iterations that are taking turns, and have changed nothing yet.
    pub(super) tentative: Option<u32>,
    /// The offset of the current band, and the columns at which its current and next blocks start.
    band: u64,
    left: u64,
    next_left: u64,
    /// After a panic, the rows of this band that may still hold a lower one.
    remaining: Option<(u32, u32)>,
}

impl Course {
    pub(crate) fn new(is_tiled: bool, is_in_bounds: bool) -> Course {
        Course {
            is_tiled,
            takes_turns: !is_tiled,
            is_in_bounds,
            ..Course::default()
        }
    }

    pub(super) fn with_private(mut self, private: u32) -> Course {
        self.private = private;
        self
    }

    #[cfg_attr(optimised, inline(always))]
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
                (self.left, self.next_left) = (self.next_left, self.next_left + columns);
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
    pub(super) fn turn_back(&mut self) -> bool {
        if let Some(column) = self.tentative.take() {
            // One of these iterations panics, so the thread gets no further than that.
            (self.takes_turns, self.next_left) = (false, self.left + u64::from(column));
            self.remaining = Some((self.row, self.row + 1));
            return true;
        }
        self.remaining = Some((0, self.row));
        self.is_tiled && self.row > 0
    }
}
