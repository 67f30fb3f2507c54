//! A least-significant-digit radix sort with one pass over the elements for each byte of the key, as in Onesweep.
//!
//! A block ranks its tile in shared memory, and learns by decoupled look-back how many of each digit come before.
//! The table at `launch.totals` starts as zeros. It has each byte's histogram, and then a slot for each digit of each tile.
//!
//! Invariant: the histogram has asked for every key, so no later step panics. A block waits only for blocks before it.

use super::Tile;
use crate::atomic::{self, Update};
use crate::fold::Carrier;
use crate::fold::Sum;
use crate::frame::{BLOCK_THREADS, Launch, WARP_LANES};
use crate::gpu::access::in_shared;
use crate::gpu::block::{self, WARPS};
use crate::gpu::warp::{self, Source};
use crate::sort::{DIGITS, tile};
use crate::step::Phase;
use core::arch::asm;

/// A slot has a count, and above that a tag. Tags rise from pass to pass, so the table is cleared only once.
const COUNT_BITS: u32 = 56;

/// Each thread looks after one digit.
const _: () = assert!(DIGITS == BLOCK_THREADS as usize);

#[repr(C)]
struct Room<E, const ITEMS: usize> {
    /// For each digit, what takes a place in `elements` to its place in the result.
    shifts: [usize; DIGITS],
    /// For each warp and digit, first how many it has, and then where the next goes. A histogram has a row for each byte.
    counts: [[u32; DIGITS]; WARPS],
    of_warps: [u64; WARPS],
    elements: [[E; ITEMS]; BLOCK_THREADS as usize],
}

/// Runs one step. `E` has an element's bytes, a thread takes `ITEMS` of them, and a key has `KEY_BYTES`.
///
/// # Safety
///
/// The runtime has made the step, has cleared the table, and has queued the steps before this.
#[inline(always)]
pub unsafe fn radix_sort<E: Copy, const ITEMS: usize, const KEY_BYTES: usize>(
    launch: &Launch,
    key: impl Fn(E) -> u64 + Copy,
) {
    block::leave_room_for::<3>();
    let room = block::shared::<Room<E, ITEMS>>();
    let Some(own) = Tile::<E>::enter(launch, ITEMS) else {
        return;
    };
    // SAFETY: each thread clears its own digit's counts, before a barrier. The rest is the caller's promise.
    unsafe {
        unrolled!(8: WARPS, |warp| { (*room).counts[warp][block::thread() as usize] = 0 });
        block::barrier();
        match launch.step.phase {
            Phase::Histogram => histogram::<E, ITEMS, KEY_BYTES>(launch, own, room, key),
            Phase::Scatter => {
                let shift = launch.step.level << 3;
                let digit = #[inline(always)]
                |element| match KEY_BYTES {
                    ..=4 => (key(element) as u32).wrapping_shr(shift) as u8,
                    _ => key(element).wrapping_shr(shift) as u8,
                };
                // All tiles but the last are full, and need no test for each item.
                match own.count as usize == tile(ITEMS) {
                    true => scatter::<E, ITEMS, KEY_BYTES>(
                        launch,
                        Tile {
                            count: tile(ITEMS) as u32,
                            ..own
                        },
                        room,
                        digit,
                    ),
                    false => scatter::<E, ITEMS, KEY_BYTES>(launch, own, room, digit),
                }
            }
            _ => own.commit::<ITEMS>(),
        }
    }
}

/// Adds to a count in shared memory, and gives what that was.
#[inline(always)]
unsafe fn count_up(count: *mut u32, by: u32) -> u32 {
    let old;
    // SAFETY: the caller gives a place in its room.
    unsafe {
        asm!("atom.shared.add.u32 {}, [{}], {};", lateout(reg32) old, in(reg32) count.addr() as u32, in(reg32) by, options(nostack));
    }
    old
}

/// The counts as the shared space addresses them.
#[inline(always)]
fn counts_of<E, const ITEMS: usize>(room: *mut Room<E, ITEMS>) -> *mut u32 {
    in_shared::<u32, _>(
        room.wrapping_byte_add(core::mem::offset_of!(Room<E, ITEMS>, counts))
            .cast::<u32>(),
    )
}

/// The launch's blocks take all tiles in turn, so that few add to the table.
#[inline(always)]
unsafe fn histogram<E: Copy, const ITEMS: usize, const KEY_BYTES: usize>(
    launch: &Launch,
    mut own: Tile<E>,
    room: *mut Room<E, ITEMS>,
    key: impl Fn(E) -> u64,
) {
    let counts = counts_of(room);
    let stride = tile(ITEMS).wrapping_mul(launch.parts().len());
    // SAFETY: each tile lies among the elements. A key has at most as many bytes as the room has rows, and the table has a row for each.
    unsafe {
        while own.first < own.len {
            own.count = own.len.wrapping_sub(own.first).min(tile(ITEMS)) as u32;
            let from = own.from.add(own.first);
            let mut items = [*from; ITEMS];
            own.each::<ITEMS>(
                #[inline(always)]
                |item, offset| items[item] = *from.add(offset as usize),
            );
            own.each::<ITEMS>(#[inline(always)] |item, _| {
                let key = key(items[item]);
                unrolled!(8: KEY_BYTES, |byte| {
                    count_up(counts.wrapping_add(byte * DIGITS + usize::from((key >> (8 * byte)) as u8)), 1);
                });
            });
            own.first = own.first.wrapping_add(stride);
        }
        block::barrier();
        let digit = block::thread() as usize;
        unrolled!(8: KEY_BYTES, |byte| {
            let total = launch.totals.cast::<u64>().add(byte * DIGITS + digit);
            atomic::update(u64::from((*room).counts[byte][digit]), total, Update::Add, false);
        });
    }
}

/// The sum of the values of the threads before this one. All threads call it.
#[inline(always)]
unsafe fn sum_before<E, const ITEMS: usize>(room: *mut Room<E, ITEMS>, value: u64) -> u64 {
    let (mut before, total) = warp::prefix(Sum::<u64>::default(), value);
    // SAFETY: each warp writes its own slot, and barriers part that from all reads.
    unsafe {
        if warp::lane() == 0 {
            (*room).of_warps[warp::number() as usize] = total;
        }
        block::barrier();
        unrolled!(8: WARPS - 1, |earlier| {
            if earlier < warp::number() as usize {
                before = before.wrapping_add((*room).of_warps[earlier]);
            }
        });
    }
    before
}

/// The lanes whose digit is this one's.
#[inline(always)]
fn peers(digit: u8) -> u32 {
    let mut peers = u32::MAX;
    unrolled!(8: 8, |bit| {
        let alike: u32;
        // SAFETY: all lanes get here.
        unsafe {
            asm!("{{ .reg .pred p; and.b32 {alike}, {}, {}; setp.ne.u32 p, {alike}, 0; \
                  vote.sync.ballot.b32 {alike}, p, -1; @!p not.b32 {alike}, {alike}; }}",
                in(reg32) u32::from(digit), in(reg32) 1_u32 << bit, alike = out(reg32) alike, options(nomem, nostack));
        }
        peers &= alike;
    });
    peers
}

#[inline(always)]
unsafe fn scatter<E: Copy, const ITEMS: usize, const KEY_BYTES: usize>(
    launch: &Launch,
    own: Tile<E>,
    room: *mut Room<E, ITEMS>,
    digit_of: impl Fn(E) -> u8,
) {
    let lane = warp::lane();
    let digit = block::thread() as usize;
    let counts = counts_of(room).wrapping_add(warp::number() as usize * DIGITS);
    // A warp has neighbouring elements, and takes them 32 at a time, which keeps the sort stable.
    let first = warp::number().wrapping_mul(WARP_LANES * ITEMS as u32) | lane;
    let offset = #[inline(always)]
    |item: usize| first.wrapping_add(item as u32 * WARP_LANES);
    // SAFETY: the tile lies among the elements, and ranks are distinct places in the room. Barriers part each phase's
    // writes from the next one's reads. The table has a slot for each digit of this tile and those before it.
    unsafe {
        let from = own.from.add(own.first);
        let mut items = [*from; ITEMS];
        unrolled!(32: ITEMS, |item| {
            if offset(item) < own.count {
                items[item] = *from.add(first as usize).add(item * WARP_LANES as usize);
            }
        });
        // What pads the last tile comes after all of it.
        let digit_at = #[inline(always)]
        |item: usize| {
            if offset(item) < own.count {
                digit_of(items[item])
            } else {
                u8::MAX
            }
        };
        unrolled!(32: ITEMS, |item| { count_up(counts.wrapping_add(digit_at(item).into()), 1); });
        block::barrier();

        let mut of_warps = [0; WARPS];
        let mut count = 0_u32;
        unrolled!(8: WARPS, |warp| {
            of_warps[warp] = count;
            count = count.wrapping_add((*room).counts[warp][digit]);
        });
        let table = launch.totals.cast::<u64>();
        let slot = table.add(own.number.wrapping_add(KEY_BYTES).wrapping_mul(DIGITS) | digit);
        // This tag goes with the tile's own count, and the next with the place after its elements.
        let own_tag = u64::from(launch.step.level << 1 | 1);
        if own.number != 0 {
            slot.write_volatile(own_tag << COUNT_BITS | u64::from(count));
        }
        let start = sum_before(room, count.into()) as u32;
        unrolled!(8: WARPS, |warp| { (*room).counts[warp][digit] = start.wrapping_add(of_warps[warp]) });
        block::barrier();

        let elements = (&raw mut (*room).elements).cast::<E>();
        unrolled!(32: ITEMS, |item| {
            let digit = digit_at(item);
            let peers = peers(digit);
            let leader = peers.leading_zeros() ^ (WARP_LANES - 1);
            let rank = (peers & !u32::MAX.wrapping_shl(lane)).count_ones();
            let mut place = 0;
            if lane == leader {
                place = count_up(counts.wrapping_add(digit.into()), rank.wrapping_add(1));
            }
            *elements.add(Source(leader).carry(place).wrapping_add(rank) as usize) = items[item];
        });

        let before = match own.number {
            0 => sum_before(
                room,
                *table.add(launch.step.level as usize * DIGITS + digit),
            ),
            _ => look_back(slot, own_tag),
        };
        slot.write_volatile((own_tag + 1) << COUNT_BITS | before.wrapping_add(count.into()));
        (*room).shifts[digit] = (before as usize).wrapping_sub(start as usize);
        block::barrier();

        own.each::<ITEMS>(
            #[inline(always)]
            |_, offset| {
                let element = *elements.add(offset as usize);
                let place =
                    (*room).shifts[usize::from(digit_of(element))].wrapping_add(offset as usize);
                // A key made of a NaN's bits need not be the same each time.
                if place < own.len {
                    *own.to.add(place) = element;
                }
            },
        );
    }
}

/// Where the digit of this slot starts in the result, for its tile.
///
/// # Safety
///
/// The slot is not the first tile's. That has no tag but the higher one, which ends the search.
#[inline(always)]
unsafe fn look_back(mut slot: *mut u64, own_tag: u64) -> u64 {
    let mut before = 0_u64;
    loop {
        // SAFETY: there is an earlier tile. A volatile load is a relaxed one, and has the tag with the count.
        let word = unsafe { slot.sub(DIGITS).read_volatile() };
        let tag = word >> COUNT_BITS;
        if tag >= own_tag {
            before = before.wrapping_add(word ^ tag << COUNT_BITS);
            slot = slot.wrapping_sub(DIGITS);
        }
        if tag > own_tag {
            return before;
        }
    }
}
