//! A shared-memory transpose, for a unit-stride access that runs down each thread's rows while the block's
//! threads lie across them. Its elements change hands in shared memory, so that global accesses stay
//! coalesced.

use super::access::{Way, in_shared, load, store};
use super::block;
use super::unit_stride::{UnitStride, UnitStrides};
use crate::frame::{BLOCK_THREADS, Pair, TRANSPOSE_BITS};

/// A block's square has so many rows, and as many columns.
pub(super) const SIDE: u32 = 1 << TRANSPOSE_BITS;

/// The spare column keeps both ways through it off each other's banks.
type Room<T> = [[T; SIDE as usize + 1]; SIDE as usize];

/// A unit-stride access in a block's square.
#[derive(Clone, Copy)]
pub struct Square<S> {
    /// At the corner, and one step across from there.
    pub(super) unit_strides: [S; 2],
    /// How many of the square's rows and columns are transposed.
    pub(super) rows: u32,
    pub(super) columns: u32,
}

/// A list of one access.
pub trait Transpose<const ROWS: usize>: UnitStrides<ROWS> {
    /// The block's room in shared memory.
    type Room: Copy;
    /// Whether the loop writes it.
    const STORES: bool;

    /// Call it once, at the start of the kernel.
    fn room() -> Self::Room;
    /// The elements of this thread's rows, which mean something only if the square has those.
    ///
    /// # Safety
    ///
    /// All threads get here, and the square's elements are in the footprint.
    unsafe fn load_across(square: Square<Self>, room: Self::Room) -> Self::Packs;
    /// # Safety
    ///
    /// As for `load_across`, and what is written belongs to this block's iterations.
    unsafe fn store_across(square: Square<Self>, room: Self::Room, packs: Self::Packs);
}

/// Visits this thread's share of the square's elements, each with its turn and its place in the room.
#[inline(always)]
fn each_element<T, const LOADS: bool, const STORES: bool, const ROWS: usize>(
    square: &Square<Pair<UnitStride<T, LOADS, STORES>, ()>>,
    room: *mut Room<T>,
    mut visit: impl FnMut(usize, *mut T, *mut T),
) {
    const { assert!(ROWS as u32 * BLOCK_THREADS == SIDE * SIDE) };
    let corner = square.unit_strides[0].0.0;
    let next = square.unit_strides[1].0.0;
    let stride = next.addr().wrapping_sub(corner.addr());
    let column = block::thread() / SIDE;
    let first = corner.wrapping_byte_add(stride.wrapping_mul(column as usize));
    let left = square.columns.saturating_sub(column);
    unrolled!(16: ROWS, |turn| {
        let columns = turn.wrapping_mul(const { (BLOCK_THREADS / SIDE) as usize });
        let line = first.wrapping_byte_add(columns.wrapping_mul(stride));
        // The threads are rotated so that warps start where cache lines do.
        let skew = (line.addr() / size_of::<T>()) as u32;
        let row = block::thread().wrapping_sub(skew) % SIDE;
        if (columns < left as usize) & (row < square.rows) {
            let place = place(room, row, column).wrapping_add(columns);
            visit(turn, line.wrapping_add(row as usize), place);
        }
    });
}

#[inline(always)]
fn place<T>(room: *mut Room<T>, row: u32, column: u32) -> *mut T {
    let offset = row.wrapping_mul(const { SIDE + 1 }).wrapping_add(column);
    room.cast::<T>().wrapping_add(offset as usize)
}

/// Where the room has one of this thread's own rows.
#[inline(always)]
fn own_place<T, const ROWS: usize>(room: *mut Room<T>, row: usize) -> *mut T {
    let first = (block::thread() / SIDE).wrapping_mul(ROWS as u32);
    place(room, first, block::thread() % SIDE)
        .wrapping_add(row.wrapping_mul(const { SIDE as usize + 1 }))
}

impl<T: Copy, const LOADS: bool, const STORES: bool, const ROWS: usize> Transpose<ROWS>
    for Pair<UnitStride<T, LOADS, STORES>, ()>
{
    type Room = *mut Room<T>;
    const STORES: bool = STORES;

    #[inline(always)]
    fn room() -> Self::Room {
        in_shared::<T, _>(block::shared())
    }

    #[inline(always)]
    unsafe fn load_across(square: Square<Self>, room: Self::Room) -> Self::Packs {
        // SAFETY: by the contract. Only numbers cross, so any bytes are one. The barriers part the
        // room's uses, those of an earlier square too.
        unsafe {
            let mut pack: [T; ROWS] = core::mem::zeroed();
            if LOADS {
                each_element::<_, LOADS, STORES, ROWS>(
                    &square,
                    room,
                    #[inline(always)]
                    |turn, element, _| pack[turn] = element.read(),
                );
                block::barrier();
                each_element::<_, LOADS, STORES, ROWS>(
                    &square,
                    room,
                    #[inline(always)]
                    |turn, _, place| store::<true, _>(place, pack[turn]),
                );
                block::barrier();
                unrolled!(16: ROWS, |row| {
                    pack[row] = load(own_place::<T, ROWS>(room, row), Way::Shared)
                });
            }
            Pair(pack, ())
        }
    }

    #[inline(always)]
    unsafe fn store_across(
        square: Square<Self>,
        room: Self::Room,
        Pair(mut pack, ()): Self::Packs,
    ) {
        if STORES {
            block::barrier();
            // SAFETY: each thread has its own places in the room, the barrier comes before others read them, and the
            // elements that are written belong to this block's iterations.
            unsafe {
                unrolled!(16: ROWS, |row| {
                    store::<true, _>(own_place::<T, ROWS>(room, row), pack[row])
                });
                block::barrier();
                each_element::<_, LOADS, STORES, ROWS>(
                    &square,
                    room,
                    #[inline(always)]
                    |turn, _, place| pack[turn] = load(place, Way::Shared),
                );
                each_element::<_, LOADS, STORES, ROWS>(
                    &square,
                    room,
                    #[inline(always)]
                    |turn, element, _| element.write(pack[turn]),
                );
            }
        }
    }
}
