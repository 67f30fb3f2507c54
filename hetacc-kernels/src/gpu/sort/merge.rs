//! A merge sort by merge paths: each thread finds by bisection where its share of two runs starts, and merges that serially.
//!
//! Invariant: a thread's share ends where the next one's starts, or the sort panics. So no order, however
//! inconsistent, loses or repeats an element.

use super::Tile;
use crate::frame::{BLOCK_BITS, BLOCK_THREADS, Launch};
use crate::gpu::block;
use crate::sort::{Runs, merge_path, merge_path_in_tile, no_total_order, tile};
use crate::step::Phase;

/// A tile in shared memory.
#[repr(C)]
struct Room<E, const ITEMS: usize> {
    elements: [[E; ITEMS]; BLOCK_THREADS as usize],
    /// A merge reads so far past its runs, and uses nothing of that.
    padding: [E; ITEMS],
    /// Where each thread's share starts in its first run.
    starts: [u32; BLOCK_THREADS as usize],
}

/// Runs one step. `E` has an element's bytes, and a thread merges `ITEMS` of them.
///
/// # Safety
///
/// The runtime has made the step, and has queued those before it. `launch.totals` has room for each tile's split.
#[inline(always)]
pub unsafe fn merge_sort<E: Copy, const ITEMS: usize>(
    launch: &Launch,
    is_less: impl Fn(E, E) -> bool + Copy,
) {
    if const { size_of::<[E; ITEMS]>() <= 88 } {
        block::leave_room_for::<5>();
    }
    let room = block::shared::<Room<E, ITEMS>>();
    let Some(own) = Tile::<E>::enter(launch, ITEMS) else {
        return;
    };
    let step = launch.step;
    let splits = launch.totals.cast::<usize>();
    let size = tile(ITEMS);
    // SAFETY: both sides have all elements, and there is a split for each tile. A block writes only its own tile or splits.
    unsafe {
        match step.phase {
            Phase::Tiles | Phase::Merge => {
                let sorts = step.phase == Phase::Tiles;
                let [(first, taken), (second, _)] = match sorts {
                    true => [(own.first, size), (0, 0)],
                    false => Runs::of(own.number, size, step.level, own.len).shares(
                        own.number,
                        size,
                        #[inline(always)]
                        |tile| *splits.add(tile),
                    ),
                };
                let [first, second] = [first, second.wrapping_sub(taken)].map(
                    #[inline(always)]
                    |start| own.from.wrapping_add(start),
                );
                let source = #[inline(always)]
                |offset: u32| {
                    if offset < taken as u32 { first } else { second }.wrapping_add(offset as usize)
                };
                let elements = (&raw mut (*room).elements).cast::<E>();
                own.copy::<ITEMS>(source, elements);
                (*room).starts[block::thread() as usize] = 0;
                block::barrier();
                if sorts {
                    sort_own_items::<E, ITEMS>(elements, own.count, is_less);
                    block::barrier();
                }
                // A merge of two shares is as the last round of a tile's sort.
                for level in if sorts { 0 } else { BLOCK_BITS - 1 }..BLOCK_BITS {
                    let run = (ITEMS as u32).wrapping_shl(level);
                    let start = (block::thread().wrapping_shr(level) & !1).wrapping_mul(run);
                    let middle = if sorts {
                        start.wrapping_add(run)
                    } else {
                        taken as u32
                    };
                    let bounds = [start, middle, start.wrapping_add(run << 1)];
                    merge_round(
                        room,
                        bounds.map(
                            #[inline(always)]
                            |it| it.min(own.count),
                        ),
                        is_less,
                    );
                }
                own.copy::<ITEMS>(
                    #[inline(always)]
                    |offset| elements.add(offset as usize),
                    own.to.add(own.first),
                );
            }
            Phase::Splits => {
                let number = own.number.wrapping_shl(BLOCK_BITS) | block::thread() as usize;
                let place = number.wrapping_mul(size);
                if place < own.len {
                    let Runs { start, middle, end } = Runs::of(number, size, step.level, own.len);
                    *splits.add(number) = merge_path(
                        [start, middle, end],
                        place,
                        #[inline(always)]
                        |at| *own.from.add(at),
                        is_less,
                    );
                }
            }
            Phase::Ties => check_ties(own, is_less),
            _ => own.commit::<ITEMS>(),
        }
    }
}

/// An odd-even transposition sort, which is stable and keeps the items in registers.
///
/// # Safety
///
/// There are `count` elements, and no other thread uses this one's.
#[inline(always)]
unsafe fn sort_own_items<E: Copy, const ITEMS: usize>(
    elements: *mut E,
    count: u32,
    is_less: impl Fn(E, E) -> bool,
) {
    let first = block::thread().wrapping_mul(ITEMS as u32);
    let Some(last) = count
        .checked_sub(first.wrapping_add(1))
        .map(|it| it as usize)
    else {
        return;
    };
    // SAFETY: only the items up to the last are read, compared and stored.
    unsafe {
        let own = elements.add(first as usize);
        let mut items = [*own; ITEMS];
        unrolled!(32: ITEMS, |item| { items[item] = *own.add(item.min(last)) });
        for _ in 0..ITEMS.div_ceil(2) {
            unrolled!(2: 2, |parity| {
                unrolled!(8: ITEMS / 2, |pair| {
                    let at = pair << 1 | parity;
                    let [earlier, later] = [items[at], items[at + 1]];
                    let swaps = at < last && is_less(later, earlier);
                    items[at] = if swaps { later } else { earlier };
                    items[at + 1] = if swaps { earlier } else { later };
                });
            });
        }
        unrolled!(32: ITEMS, |item| {
            if item <= last {
                *own.add(item) = items[item];
            }
        });
    }
}

/// Merges this thread's two runs in place, with the other threads that have them.
///
/// # Safety
///
/// All threads call it, after a barrier. The runs are elements, and include this thread's place if that is one.
#[inline(always)]
unsafe fn merge_round<E: Copy, const ITEMS: usize>(
    room: *mut Room<E, ITEMS>,
    bounds: [u32; 3],
    is_less: impl Fn(E, E) -> bool + Copy,
) {
    let [_, middle, end] = bounds;
    let thread = block::thread();
    let place = thread.wrapping_mul(ITEMS as u32).min(end);
    let count = end.wrapping_sub(place);
    // SAFETY: each read is of the tile or its padding, as an `E` that may hold any bytes. Barriers part those from the writes, which go to the thread's own places.
    unsafe {
        let elements = (&raw mut (*room).elements).cast::<E>();
        let at = #[inline(always)]
        |index: u32| *elements.add(index as usize);
        let mut first = merge_path_in_tile(bounds, place, at, is_less);
        (*room).starts[thread as usize] = first;
        let mut second = middle.wrapping_add(place).wrapping_sub(first);
        let mut heads = [at(first), at(second)];
        let mut items = [heads[0]; ITEMS];
        unrolled!(32: ITEMS, |item| {
            let takes_second = second < end && (first >= middle || is_less(heads[1], heads[0]));
            items[item] = if takes_second { heads[1] } else { heads[0] };
            first = first.wrapping_add(u32::from(!takes_second));
            second = second.wrapping_add(u32::from(takes_second));
            let next = at(if takes_second { second } else { first });
            heads = if takes_second { [heads[0], next] } else { [next, heads[1]] };
        });
        block::barrier();
        // The last share of two runs ends with both, whatever the order.
        if count > ITEMS as u32
            && first
                != *(&raw const (*room).starts)
                    .cast::<u32>()
                    .add(thread as usize + 1)
        {
            no_total_order();
        }
        if count >= ITEMS as u32 {
            unrolled!(32: ITEMS, |item| { *elements.add(place as usize + item) = items[item] });
        } else {
            unrolled!(32: ITEMS, |item| {
                if (item as u32) < count {
                    *elements.add(place as usize + item) = items[item];
                }
            });
        }
        block::barrier();
    }
}

/// # Safety
///
/// The tile's source has all elements.
#[inline(always)]
unsafe fn check_ties<E: Copy>(own: Tile<E>, is_less: impl Fn(E, E) -> bool) {
    let mut offset = block::thread();
    while offset < own.count {
        let at = own.first.wrapping_add(offset as usize);
        // SAFETY: both are elements, whose bytes all came from the host.
        unsafe {
            let pair = [own.from.add(at.saturating_sub(1)), own.from.add(at)];
            let differ = #[inline(always)]
            |byte| *pair[0].cast::<u8>().add(byte) != *pair[1].cast::<u8>().add(byte);
            assert!(is_less(*pair[0], *pair[1]) || !(0..size_of::<E>()).any(differ));
        }
        offset = offset.wrapping_add(BLOCK_THREADS);
    }
}
