//! Stable sorts: a radix sort for a key that is an integer, and a merge sort for any comparison.
//!
//! A block takes one tile of each step. [`crate::step`] has what the steps are.

mod merge;
mod radix;

pub use merge::merge_sort;
pub use radix::radix_sort;

use super::{block, panic};
use crate::frame::{BLOCK_THREADS, Launch};

/// A block's elements in one step.
#[derive(Clone, Copy)]
struct Tile<E> {
    number: usize,
    /// The place of its first element among all, and how many it has.
    first: usize,
    count: u32,
    /// Where this is a constant `true`, no offset is checked.
    is_known_full: bool,
    /// All elements, and room for them.
    len: usize,
    from: *const E,
    to: *mut E,
}

impl<E: Copy> Tile<E> {
    /// This block's, unless an earlier step has panicked. A full one has `items` elements for each thread.
    #[inline(always)]
    fn enter(launch: &Launch, items: usize) -> Option<Self> {
        panic::set_record(launch);
        panic::set_position(launch.first_part.into());
        if panic::has_panicked_before(launch.record, launch.first_part.into()) {
            return None;
        }
        let size = crate::sort::tile(items);
        let number = block::number() as usize;
        let first = number.wrapping_mul(size);
        let len = launch.grid.count(0) as usize;
        Some(Tile {
            number,
            first,
            count: len.wrapping_sub(first).min(size) as u32,
            is_known_full: false,
            len,
            from: launch.step.from.cast(),
            to: launch.step.to.cast(),
        })
    }

    /// Calls `visit` with each of this thread's offsets, where neighbouring threads have neighbouring elements.
    #[inline(always)]
    fn each<const ITEMS: usize>(self, mut visit: impl FnMut(usize, u32)) {
        unrolled!(32: ITEMS, |item| {
            let offset = block::thread().wrapping_add((item as u32).wrapping_mul(BLOCK_THREADS));
            if self.is_known_full || offset < self.count {
                visit(item, offset);
            }
        });
    }

    /// Copies the tile, with all of a thread's loads in flight at once.
    ///
    /// # Safety
    ///
    /// For each offset in the tile, `source` gives an element, and `to` has room that only this thread uses.
    #[inline(always)]
    unsafe fn copy<const ITEMS: usize>(self, source: impl Fn(u32) -> *const E, to: *mut E) {
        let full = Tile {
            is_known_full: true,
            ..self
        };
        // SAFETY: by the contract, since a full tile has each offset.
        unsafe {
            match self.count as usize == crate::sort::tile(ITEMS) {
                true => full.copy_each::<ITEMS>(source, to),
                false => self.copy_each::<ITEMS>(source, to),
            }
        }
    }

    /// # Safety
    ///
    /// As for `copy`.
    #[inline(always)]
    unsafe fn copy_each<const ITEMS: usize>(self, source: impl Fn(u32) -> *const E, to: *mut E) {
        let mut items = [core::mem::MaybeUninit::<E>::uninit(); ITEMS];
        // SAFETY: both passes have the same offsets, so each item is loaded before it is stored.
        unsafe {
            self.each::<ITEMS>(
                #[inline(always)]
                |item, offset| _ = items[item].write(*source(offset)),
            );
            self.each::<ITEMS>(
                #[inline(always)]
                |item, offset| *to.add(offset as usize) = items[item].assume_init(),
            );
        }
    }

    /// # Safety
    ///
    /// Both sides have all elements.
    #[inline(always)]
    unsafe fn commit<const ITEMS: usize>(self) {
        // SAFETY: the tile lies within both, and is this block's alone.
        unsafe {
            let from = self.from.add(self.first);
            self.copy::<ITEMS>(
                #[inline(always)]
                |offset| from.add(offset as usize),
                self.to.add(self.first),
            );
        }
    }
}
