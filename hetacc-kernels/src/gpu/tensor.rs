//! A nest around a dot product, on the tensor cores of compute capability 9.0. A block takes a square of 128 by 128
//! iterations, and each of its warps 64 by 32 of those.
//!
//! The products are added in the hardware's order, so this is only for `fast_math`.

use super::access::{Way, in_shared, load};
use super::factors::{Factor, PIECES, Piece};
use super::tiles::{each_tile, moved, unrolls};
use super::{block, warp};
use crate::fold::Fold;
use crate::frame::{JAM_LANE_BITS, Launch};
use core::mem::MaybeUninit;

/// The launch is that of a jammed kernel whose threads have squares of this side.
const SIDE: u32 = 8;
/// The rows of a block, and its columns.
const LINES: u32 = SIDE << JAM_LANE_BITS;

/// What each row and each column of a block reads in a round.
type Boards<Steps> = [[[Piece<Steps>; PIECES as usize]; LINES as usize]; 2];

/// Runs the nest. `before` runs an iteration up to its inner loop, and counts that loop's steps. `rows` and `columns` give the
/// element that a step reads, each with whether neighbouring steps read neighbouring ones. `add` stands for all steps, given
/// their products' sum, and `after` runs the rest. `whole` is all of an iteration. One that is outside the `domain` has no effect.
///
/// # Safety
///
/// As for [`jam`](super::jam). The loop has no total.
#[inline(always)]
pub unsafe fn multiply<
    const D: usize,
    const ACROSS: usize,
    const DOWN: usize,
    F: Factor,
    Ops: Fold,
    State,
>(
    launch: &Launch,
    ops: Ops,
    domain: Option<impl Fn([u64; D]) -> bool>,
    before: impl Fn([u64; D], *mut State) -> u64,
    (rows, rows_run): (impl Fn([u64; D], u64) -> *mut F::Element, bool),
    (columns, columns_run): (impl Fn([u64; D], u64) -> *mut F::Element, bool),
    add: impl Fn(*mut State, F::Sum),
    after: impl Fn([u64; D], &mut Ops::Total, *mut State),
    whole: impl Fn([u64; D], &mut Ops::Total),
) {
    block::leave_room_for::<1>();
    let boards = block::shared::<[Boards<F::Steps>; 2]>();
    let grid = &launch.grid;
    // SAFETY: the launch is this kernel's, so the loads of all counters in the grid are in bounds. When it unrolls, a block is one
    // square, so all threads reach each barrier and each product. A set of boards is written only after the barrier that follows
    // its last use.
    unsafe {
        each_tile::<D, ACROSS, DOWN, Ops>(
            launch,
            ops,
            block::number(),
            unrolls(launch),
            const { [SIDE.ilog2(), SIDE.ilog2(), JAM_LANE_BITS] },
            #[inline(always)]
            |counters, total| {
                if !unrolls(launch) {
                    if grid.contains(counters) {
                        whole(counters, total);
                    }
                    return;
                }
                let mut corner = counters;
                corner[ACROSS] &= const { !(LINES as u64 - 1) };
                corner[DOWN] &= const { !(LINES as u64 - 1) };
                if !grid.contains(corner) {
                    return;
                }
                let at = |row: u32, column: u32| {
                    moved(moved(corner, DOWN, row.into()), ACROSS, column.into())
                };
                // At an edge, a block repeats its last line.
                let inside = |mut at: [u64; D], level: usize| {
                    at[level] = at[level].min(grid.count(level).wrapping_sub(1));
                    at
                };
                let first_row = warp::number() / 4 << 6 | warp::lane() / 4;
                let first_column = warp::number() % 4 << 5;
                // The iteration that has one of a thread's 64 sums.
                let own = |number: u32| {
                    let row = number / 16 << 4 | (number & 2) << 2;
                    let column = number / 4 % 4 << 3 | warp::lane() % 4 << 1 | number & 1;
                    at(first_row | row, first_column | column)
                };
                if let Some(domain) = &domain
                    && !block::any((0..64).fold(false, |any, number| any | domain(own(number))))
                {
                    return;
                }

                let count = before(corner, MaybeUninit::uninit().as_mut_ptr());
                let fetch = #[inline(always)]
                |first: u64| {
                    let left = count.saturating_sub(first);
                    [
                        F::fetch(
                            rows_run,
                            left,
                            #[inline(always)]
                            |row, step| rows(inside(at(row, 0), DOWN), first | u64::from(step)),
                        ),
                        F::fetch(
                            columns_run,
                            left,
                            #[inline(always)]
                            |column, step| {
                                columns(inside(at(0, column), ACROSS), first | u64::from(step))
                            },
                        ),
                    ]
                };
                let mut sums = [[[F::Sum::default(); 4]; 4]; 4];
                let mut loads = fetch(0);
                let mut done = 0;
                while done < count {
                    let half = (done / u64::from(F::DEPTH) % 2) as usize;
                    let boards = in_shared::<u32, _>(boards)
                        .cast::<Boards<F::Steps>>()
                        .wrapping_add(half);
                    let place = |side: u32, line: u32, piece: u32| {
                        boards
                            .cast::<Piece<F::Steps>>()
                            .wrapping_add(((side << 7 | line) << 2 | piece) as usize)
                    };
                    F::put(rows_run, place(0, 0, 0), loads[0]);
                    F::put(columns_run, place(1, 0, 0), loads[1]);
                    done = done.wrapping_add(F::DEPTH.into());
                    loads = fetch(done);
                    block::barrier();
                    let line = |side, line: u32| {
                        load(place(side, line, warp::lane() % PIECES), Way::Shared).0
                    };
                    let column = |j: u32| line(1, first_column | j << 3 | warp::lane() / 4);
                    let of_columns = [column(0), column(1), column(2), column(3)];
                    unrolled!(4: 4, |i| {
                        let upper = first_row | (i as u32) << 4;
                        let of_rows = [line(0, upper), line(0, upper | 8)];
                        unrolled!(4: 4, |j| { F::multiply_add(&mut sums[i][j], of_rows, of_columns[j]) });
                    });
                }

                let mut finish = #[inline(always)]
                |number: usize, sum| {
                    let at = own(number as u32);
                    let mut state = MaybeUninit::uninit();
                    if grid.contains(at) && domain.as_ref().is_none_or(|domain| domain(at)) {
                        before(at, state.as_mut_ptr());
                        if count != 0 {
                            add(state.as_mut_ptr(), sum);
                        }
                        after(at, total, state.as_mut_ptr());
                    }
                };
                unrolled!(16: 16, |tile| {
                    unrolled!(4: 4, |k| { finish(tile << 2 | k, sums[tile / 4][tile % 4][k]) });
                });
            },
        );
    }
}
