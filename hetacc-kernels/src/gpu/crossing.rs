//! A stream that runs down each thread's rows, where the warp's lanes lie across them. Its elements
//! change hands in shared memory, so that neighbouring lanes still touch neighbours in the array.

use super::block::{self, WARPS};
use super::stream::{Stream, Streams};
use super::warp;
use crate::frame::{Pair, WARP_LANES};

const LANES: usize = WARP_LANES as usize;
/// The spare columns keep both ways through a tile of 16 rows off each other's banks.
const PITCH: usize = LANES + 2;

/// A list of one stream, at this thread's first row.
pub trait Crossing<const ROWS: usize>: Streams<ROWS> {
    /// A warp's room in shared memory.
    type Room: Copy;

    /// Call it once, at the start of the kernel.
    fn room() -> Self::Room;
    /// `next` is the same stream one step across.
    ///
    /// # Safety
    ///
    /// All lanes get here, each one step across from the last, and have their rows in the footprint.
    unsafe fn load_across(self, next: Self, room: Self::Room) -> Self::Packs;
    /// # Safety
    ///
    /// As for `load_across`, and what is written belongs to this warp's iterations.
    unsafe fn store_across(self, next: Self, room: Self::Room, packs: Self::Packs);
}

/// Visits this lane's share of the warp's elements, each with its place in the room.
#[inline(always)]
unsafe fn each_element<T, const ROWS: usize>(
    [own, next]: [*mut T; 2],
    room: *mut [[T; PITCH]; ROWS],
    mut visit: impl FnMut(usize, *mut T, *mut T),
) {
    let (lane, stride) = (warp::lane() as usize, next.addr().wrapping_sub(own.addr()));
    let (row, column) = (lane % ROWS, lane / ROWS);
    let first = own
        .wrapping_byte_add(column.wrapping_sub(lane).wrapping_mul(stride))
        .wrapping_add(row);
    let place = room
        .cast::<T>()
        .wrapping_add(row.wrapping_mul(PITCH).wrapping_add(column));
    unrolled!(ROWS, |turn| {
        let columns = turn.wrapping_mul(const { LANES / ROWS });
        visit(
            turn,
            first.wrapping_byte_add(columns.wrapping_mul(stride)),
            place.wrapping_add(columns),
        );
    });
}

impl<T: Copy, const LOADS: bool, const STORES: bool, const ROWS: usize> Crossing<ROWS>
    for Pair<Stream<T, LOADS, STORES>, ()>
{
    type Room = *mut [[T; PITCH]; ROWS];

    #[inline(always)]
    fn room() -> Self::Room {
        let all = block::shared::<[[[T; PITCH]; ROWS]; WARPS]>();
        all.cast::<[[T; PITCH]; ROWS]>()
            .wrapping_add(block::thread() as usize / LANES)
    }

    #[inline(always)]
    unsafe fn load_across(self, next: Self, room: Self::Room) -> Self::Packs {
        // SAFETY: by the contract. Only numbers cross, and zero is one.
        unsafe {
            let mut pack: [T; ROWS] = core::mem::zeroed();
            if LOADS {
                let streams = [self.0.0, next.0.0];
                each_element(
                    streams,
                    room,
                    #[inline(always)]
                    |turn, element, _| pack[turn] = element.read(),
                );
                warp::barrier();
                each_element(
                    streams,
                    room,
                    #[inline(always)]
                    |turn, _, place| place.write(pack[turn]),
                );
                warp::barrier();
                unrolled!(ROWS, |row| {
                    pack[row] = (*room)[row][warp::lane() as usize]
                });
            }
            Pair(pack, ())
        }
    }

    #[inline(always)]
    unsafe fn store_across(self, next: Self, room: Self::Room, Pair(mut pack, ()): Self::Packs) {
        if STORES {
            let streams = [self.0.0, next.0.0];
            warp::barrier();
            // SAFETY: by the contract.
            unsafe {
                unrolled!(ROWS, |row| {
                    (*room)[row][warp::lane() as usize] = pack[row]
                });
                warp::barrier();
                each_element(
                    streams,
                    room,
                    #[inline(always)]
                    |turn, _, place| pack[turn] = place.read(),
                );
                each_element(
                    streams,
                    room,
                    #[inline(always)]
                    |turn, element, _| element.write(pack[turn]),
                );
            }
        }
    }
}
