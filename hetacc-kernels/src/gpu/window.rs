//! A nest whose inner loops slide a window over an array, as a convolution's do.
//!
//! A block takes a square of 64 by 64 iterations, and first loads all of their windows into shared memory. A thread takes four
//! neighbours in each of four rows in step, so that the compiler can use each load for several.

use super::access::{Way, in_shared, load};
use super::tiles::{each_tile, moved, unrolls};
use super::{block, warp};
use crate::fold::Fold;
use crate::frame::{JAM_LANE_BITS, Launch, WARP_LANES, WINDOW_ROW_STEP, WINDOW_SIDE};
use core::mem::MaybeUninit;

/// The launch is that of a jammed kernel whose threads have squares of this side.
const SIDE: u32 = WINDOW_SIDE >> JAM_LANE_BITS;

/// What one iteration reads of the array.
#[repr(C)]
pub struct Window<T> {
    /// Its lowest element, in the first of its rows.
    pub first: *const T,
    /// How many elements a row is from the next. So far is one iteration's window from that of the next down, too.
    pub pitch: isize,
    /// Its columns and its rows.
    pub sides: [i64; 2],
}

/// Runs the nest. `in_step` runs a thread's iterations from its first counters, and is given the address in shared memory of
/// that one's window, whose rows are `PITCH` elements apart. `body` runs an iteration as it is written.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel. Each iteration reads all of its `window`, which has the same sides
/// for all, and moves by one element across. Nothing writes that array, and the loop has no total.
#[inline(always)]
pub unsafe fn windowed<
    const D: usize,
    const ACROSS: usize,
    const DOWN: usize,
    const PITCH: usize,
    Ops: Fold,
    T: Copy,
>(
    launch: &Launch,
    ops: Ops,
    window: impl Fn([u64; D]) -> Window<T>,
    in_step: impl Fn([u64; D], *mut u8),
    body: impl Fn([u64; D], &mut Ops::Total),
) {
    // With an odd pitch, a warp's eight columns of threads and its four rows use different banks.
    const { assert!(PITCH % 2 == 1 && PITCH <= 3 * WARP_LANES as usize + 1) };
    block::leave_room_for::<3>();
    let room = block::shared::<[[T; PITCH]; PITCH]>();
    let grid = &launch.grid;
    // SAFETY: the launch is this kernel's. When it unrolls, a block is one square, so all threads reach the barrier. What they load
    // is in the window of one of its iterations, and fits the room.
    unsafe {
        each_tile::<D, ACROSS, DOWN, Ops>(
            launch,
            ops,
            block::number(),
            unrolls(launch),
            const { [SIDE.ilog2(), SIDE.ilog2(), JAM_LANE_BITS] },
            #[inline(always)]
            |counters, total| {
                let mut corner = counters;
                let mut fits = false;
                let mut left = 1;
                let column = (warp::number() % 2) << 5 | (warp::lane() % 8) << 2;
                let row = (warp::number() / 2) << 4 | (warp::lane() / 8);
                let mut own = counters;
                if unrolls(launch) {
                    corner[ACROSS] &= const { !(WINDOW_SIDE as u64 - 1) };
                    corner[DOWN] &= const { !(WINDOW_SIDE as u64 - 1) };
                    if !grid.contains(corner) {
                        return;
                    }
                    own = moved(moved(corner, ACROSS, column.into()), DOWN, row.into());
                    left = SIDE * SIDE;
                    let Window {
                        first,
                        pitch,
                        sides,
                    } = window(corner);
                    let longest = const { PITCH as i64 - WINDOW_SIDE as i64 };
                    fits = (1 <= sides[0])
                        & (sides[0] <= longest)
                        & (1 <= sides[1])
                        & (sides[1] <= longest);
                    if fits {
                        let extent = |level: usize, side: i64| {
                            let iterations = grid
                                .count(level)
                                .wrapping_sub(corner[level])
                                .min(WINDOW_SIDE.into());
                            (iterations as u32)
                                .wrapping_add(side as u32)
                                .wrapping_sub(1)
                        };
                        fill::<PITCH, T>(
                            room.cast(),
                            first,
                            pitch,
                            [extent(ACROSS, sides[0]), extent(DOWN, sides[1])],
                        );
                    }
                    block::barrier();
                }
                let at = |number: u32| {
                    let down = (number / SIDE).wrapping_mul(WINDOW_ROW_STEP);
                    moved(
                        moved(own, ACROSS, (number % SIDE).into()),
                        DOWN,
                        down.into(),
                    )
                };
                if fits && grid.contains(at(const { SIDE * SIDE - 1 })) {
                    let offset = row.wrapping_mul(PITCH as u32).wrapping_add(column);
                    return in_step(
                        own,
                        in_shared::<u32, _>(room)
                            .cast::<T>()
                            .wrapping_add(offset as usize)
                            .cast(),
                    );
                }
                for number in 0..super::access::opaque(left) {
                    if grid.contains(at(number)) {
                        body(at(number), total);
                    }
                }
            },
        );
    }
}

/// Copies so many columns and rows. Each warp has several rows in flight.
///
/// # Safety
///
/// They are valid, and fit the room.
#[inline(always)]
unsafe fn fill<const PITCH: usize, T: Copy>(
    room: *mut T,
    first: *const T,
    pitch: isize,
    [columns, rows]: [u32; 2],
) {
    const ROWS: usize = 3;
    const TURNS: usize = 3;
    let mut start = warp::number();
    while start < rows {
        let place = |number: usize| {
            let row = start.wrapping_add((number / TURNS).wrapping_mul(block::WARPS) as u32);
            let column = warp::lane() | ((number % TURNS) as u32).wrapping_mul(WARP_LANES);
            ((row < rows) & (column < columns)).then_some((row as usize, column as usize))
        };
        let mut loads = [MaybeUninit::uninit(); 16];
        // SAFETY: by the contract, and only what has been loaded is stored.
        unsafe {
            unrolled!(16: ROWS * TURNS, |number| {
                if let Some((row, column)) = place(number) {
                    let element = first.wrapping_offset((row as isize).wrapping_mul(pitch)).wrapping_add(column);
                    loads[number].write(load(element, Way::Fenced));
                }
            });
            unrolled!(16: ROWS * TURNS, |number| {
                if let Some((row, column)) = place(number) {
                    room.add(row.wrapping_mul(PITCH).wrapping_add(column)).write(loads[number].assume_init());
                }
            });
        }
        start = start.wrapping_add(const { (ROWS * block::WARPS) as u32 });
    }
}
