//! Kernels whose blocks take boxes of a nest, for loops whose reductions allow any order.
//!
//! Neighbouring threads go `ACROSS` the loop that moves through memory by one element. A thread
//! takes several iterations `DOWN` another, so that their loads are in flight together, and what
//! neighbouring rows share comes from the cache. A thread that panics ends, so in a kernel that can, a
//! thread's iterations must rise. It takes the rows of one column, or else one iteration at a time.

use super::access::opaque;
use super::block::{self, Meeting};
use super::transpose::{self, Square, Transpose};
use super::{panic, warp};
use crate::fold::Fold;
use crate::frame::{IN_STEP, Launch, WARP_BITS, WARP_LANES, blocks_join};

/// Whether a thread takes several iterations at once. In a kernel that can panic it is a constant, so
/// the driver need not compile the code for that.
#[inline(always)]
pub(super) fn unrolls(launch: &Launch) -> bool {
    panic::if_cannot_panic(launch.thread_map.unrolls)
}

/// Tells a panic which iteration it is in.
#[inline(always)]
fn enter<const D: usize>(launch: &Launch, counters: [u64; D]) {
    let mut position = 0u64;
    unrolled!(6: D, |level| { position = position.wrapping_mul(launch.grid.count(level)).wrapping_add(counters[level]) });
    panic::set_position(position);
}

/// Calls `tile` with the first counters of each of this thread's tiles, which have `1 << down_bits`
/// rows and `1 << across_bits` columns if it `unrolls`, and else one iteration. Between a tile's
/// columns lie those of `1 << lane_bits` threads.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel. Each of its blocks has its own number in `block`.
#[inline(always)]
pub(super) unsafe fn each_tile<
    const D: usize,
    const ACROSS: usize,
    const DOWN: usize,
    Ops: Fold,
>(
    launch: &Launch,
    ops: Ops,
    block: u32,
    unrolls: bool,
    [down_bits, across_bits, lane_bits]: [u32; 3],
    tile: impl Fn([u64; D], &mut Ops::Total),
) {
    const { assert!(!Ops::ORDERED && blocks_join(size_of::<Ops::Total>(), false)) };
    let thread_map = &launch.thread_map;
    let meeting = Meeting::<Ops, 1>::new(ops);
    let mut total = ops.empty();
    let number = launch.first_part.wrapping_add(block);
    let origin = launch.grid.origin::<D>(number);
    let field = |value: u32, shift: u8, bits: u8| {
        value.wrapping_shr(shift.into()) & 1u32.wrapping_shl(bits.into()).wrapping_sub(1)
    };
    let rounds = if size_of::<Ops::Total>() == 0 {
        1
    } else {
        thread_map.rounds
    };
    panic::set_record(launch);
    for round in 0..rounds {
        let mut counters = origin;
        unrolled!(6: D, |level| {
            let side = thread_map.sides[level];
            let [own_bits, spare_bits] = match unrolls {
                true if level == DOWN => [down_bits, 0],
                true if level == ACROSS => [0, across_bits],
                _ => [0, 0],
            };
            let thread = field(block::thread(), side.thread_shift, side.thread_bits);
            let round = field(round, side.round_shift, side.round_bits);
            let offset = round.wrapping_shl(side.thread_bits.into()) | thread;
            let lane = offset & 1u32.wrapping_shl(lane_bits).wrapping_sub(1);
            let offset = match across_bits {
                0 => offset,
                _ => (offset ^ lane).wrapping_shl(spare_bits) | lane,
            };
            counters[level] = origin[level].wrapping_add(offset.wrapping_shl(own_bits).into());
        });
        enter(launch, counters);
        tile(counters, &mut total);
    }
    if size_of::<Ops::Total>() != 0 {
        // SAFETY: `totals` has room for each part's, and this block has that part.
        unsafe {
            let place = launch.totals.cast::<Ops::Total>().add(number as usize);
            let total = meeting.join(warp::total(ops, total));
            if block::thread() == 0 {
                place.write(total);
            }
        }
    }
}

#[inline(always)]
pub(super) fn moved<const D: usize>(mut counters: [u64; D], level: usize, by: u64) -> [u64; D] {
    counters[level] = counters[level].wrapping_add(by);
    counters
}

/// Runs the iterations of a thread's tile that are no padding, one after another.
#[inline(always)]
fn one_by_one<const D: usize, const DOWN: usize, const ROWS: usize>(
    launch: &Launch,
    unrolls: bool,
    mut counters: [u64; D],
    mut body: impl FnMut([u64; D]),
) {
    let mut rows = if unrolls { ROWS as u32 } else { 1 };
    while rows != 0 && launch.grid.contains(counters) {
        body(counters);
        (counters, rows) = (moved(counters, DOWN, 1), rows.wrapping_sub(1));
    }
}

/// Runs a nest with `ROWS` iterations in each of `COLUMNS` columns for each thread. Those lie 32 apart,
/// and share the arithmetic of their addresses. `anchor` gives the address of an access that
/// moves one element with each step across, and warps start where its cache lines do.
///
/// `in_step` may run [`IN_STEP`] iterations at once: a row's columns, or so many rows of the only column.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel.
#[inline(always)]
pub unsafe fn rows<
    const D: usize,
    const ACROSS: usize,
    const DOWN: usize,
    const ROWS: usize,
    const COLUMNS: usize,
    Ops: Fold,
    T,
>(
    launch: &Launch,
    ops: Ops,
    anchor: impl Fn([u64; D]) -> *mut T,
    in_step: Option<impl Fn([u64; D])>,
    body: impl Fn([u64; D], &mut Ops::Total),
) {
    // Left alone, `ptxas` has too few of the columns' loads in flight. And the blocks of a fold are
    // few and long, so one that has to wait for room doubles the time.
    match const { (D, ROWS, COLUMNS, size_of::<Ops::Total>()) } {
        (2, _, 2.., 0) => block::leave_room_for::<5>(),
        (_, _, 2.., _) | (2, 2.., _, 1..) | (3.., 8.., _, 0) => block::leave_room_for::<4>(),
        _ => {}
    }
    let rises = const { COLUMNS == 1 && size_of::<Ops::Total>() == 0 };
    let unrolls = if rises {
        launch.thread_map.unrolls
    } else {
        unrolls(launch)
    };
    let body = #[inline(always)]
    |counters, total: &mut _| {
        enter(launch, counters);
        body(counters, total)
    };
    // SAFETY: the launch is this kernel's, so each tile's counters are iterations whose accesses are in bounds.
    unsafe {
        each_tile::<D, ACROSS, DOWN, Ops>(
            launch,
            ops,
            block::number(),
            unrolls,
            const { [ROWS.ilog2(), COLUMNS.ilog2(), WARP_BITS] },
            #[inline(always)]
            |mut counters, total| {
                let position = core::mem::replace(&mut counters[ACROSS], 0);
                let period = launch.thread_map.period;
                // Rotating the padded loop keeps each iteration with exactly one thread.
                let skew = (anchor(counters).addr() / size_of::<T>().max(1)) as u64
                    % u64::from(WARP_LANES);
                let skew = if period == 0 { 0 } else { skew };
                counters[ACROSS] = position.wrapping_sub(skew);
                let at = |first, row: usize, column: usize| {
                    moved(
                        moved(first, DOWN, row as u64),
                        ACROSS,
                        (column as u64) << WARP_BITS,
                    )
                };
                let unrolls = ROWS > 1 && unrolls;
                let last_row = const { ROWS - 1 };
                let last = at(counters, last_row, const { COLUMNS - 1 });
                if COLUMNS > 1
                    && unrolls
                    && warp::all(position >= skew && launch.grid.contains(last))
                {
                    let mut columns = #[inline(always)]
                    |row| match &in_step {
                        Some(in_step) => in_step(at(counters, row, 0)),
                        None => {
                            unrolled!(4: COLUMNS, |column| { body(at(counters, row, column), total) })
                        }
                    };
                    unrolled!(8: ROWS, |row| { columns(row) });
                    return;
                }
                let columns = if unrolls { COLUMNS as u32 } else { 1 };
                for column in 0..if COLUMNS > 1 { opaque(columns) } else { 1 } {
                    let wrap = if column == 0 && position < skew {
                        period
                    } else {
                        0
                    };
                    let first = moved(at(counters, 0, column as usize), ACROSS, wrap);
                    if unrolls && launch.grid.contains(at(first, last_row, 0)) {
                        match in_step.as_ref().filter(|_| COLUMNS == 1) {
                            Some(in_step) => {
                                unrolled!(2: ROWS / IN_STEP, |run| { in_step(at(first, run * IN_STEP, 0)) })
                            }
                            None => unrolled!(8: ROWS, |row| { body(at(first, row, 0), total) }),
                        }
                    } else {
                        one_by_one::<D, DOWN, ROWS>(
                            launch,
                            unrolls,
                            first,
                            #[inline(always)]
                            |at| body(at, total),
                        );
                    }
                }
            },
        );
    }
}

/// The same for a nest with inner loops. `in_step` runs all of a thread's iterations, from its first counters.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel.
#[inline(always)]
pub unsafe fn coarsened<
    const D: usize,
    const ACROSS: usize,
    const DOWN: usize,
    const ROWS: usize,
    const COLUMNS: usize,
    Ops: Fold,
>(
    launch: &Launch,
    ops: Ops,
    in_step: impl Fn([u64; D]),
    body: impl Fn([u64; D], &mut Ops::Total),
) {
    // SAFETY: the launch is this kernel's, so each tile's counters are iterations whose accesses are in bounds.
    unsafe {
        each_tile::<D, ACROSS, DOWN, Ops>(
            launch,
            ops,
            block::number(),
            unrolls(launch),
            const { [ROWS.ilog2(), COLUMNS.ilog2(), WARP_BITS] },
            #[inline(always)]
            |counters, total| {
                let column = |column: u32| moved(counters, ACROSS, u64::from(column) << WARP_BITS);
                let last = moved(
                    column(const { COLUMNS as u32 - 1 }),
                    DOWN,
                    const { ROWS as u64 - 1 },
                );
                if unrolls(launch) && launch.grid.contains(last) {
                    return in_step(counters);
                }
                for number in 0..if COLUMNS > 1 && unrolls(launch) {
                    opaque(COLUMNS as u32)
                } else {
                    1
                } {
                    one_by_one::<D, DOWN, ROWS>(
                        launch,
                        unrolls(launch),
                        column(number),
                        #[inline(always)]
                        |at| body(at, total),
                    );
                }
            },
        );
    }
}

/// The same for a nest with an access that moves one element with each step down, as a transpose
/// has. `packed` runs on its elements in registers, and they cross the block in shared memory.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel. Every iteration makes that access, which moves
/// evenly with the steps across, and is in bounds.
#[inline(always)]
pub unsafe fn transposed<
    const D: usize,
    const ACROSS: usize,
    const DOWN: usize,
    const ROWS: usize,
    Ops: Fold,
    S: Transpose<ROWS>,
>(
    launch: &Launch,
    ops: Ops,
    unit_stride: impl Fn([u64; D]) -> S,
    packed: impl Fn([u64; D], &mut Ops::Total, &mut S::Packs, usize),
    plain: impl Fn([u64; D], &mut Ops::Total),
) {
    // Left alone, `ptxas` takes just too many registers for a third block, which costs a seventh.
    if const { size_of::<S::Packs>() / ROWS <= 4 } {
        block::leave_room_for::<3>();
    }
    // Where a written row does not start with a cache line, the blocks that share one must run together.
    let written = if S::STORES { DOWN } else { ACROSS };
    let block = (launch.grid).along_first::<D>(written, launch.parts(), block::number());
    let room = S::room();
    // SAFETY: by the contract. When a launch unrolls, its blocks are squares, so all threads reach
    // each barrier.
    unsafe {
        each_tile::<D, ACROSS, DOWN, Ops>(
            launch,
            ops,
            block,
            unrolls(launch),
            const { [ROWS.ilog2(), 0, WARP_BITS] },
            #[inline(always)]
            |counters, total| {
                let grid = &launch.grid;
                let last = const { ROWS as u64 - 1 };
                let is_transposed = unrolls(launch) && grid.contains(moved(counters, DOWN, last));
                let mut corner = counters;
                corner[ACROSS] &= const { !(transpose::SIDE as u64 - 1) };
                corner[DOWN] &= const { !(transpose::SIDE as u64 - 1) };
                if unrolls(launch) && grid.contains(corner) {
                    let left = |level: usize| {
                        let left = grid.count(level).wrapping_sub(corner[level]);
                        left.min(transpose::SIDE.into()) as u32
                    };
                    let square = Square {
                        unit_strides: [unit_stride(corner), unit_stride(moved(corner, ACROSS, 1))],
                        rows: left(DOWN) & !(last as u32),
                        columns: left(ACROSS),
                    };
                    let mut packs = S::load_across(square, room);
                    if is_transposed {
                        unrolled!(16: ROWS, |row| {
                            packed(moved(counters, DOWN, row as u64), total, &mut packs, row)
                        });
                    }
                    S::store_across(square, room, packs);
                }
                if !is_transposed {
                    one_by_one::<D, DOWN, ROWS>(
                        launch,
                        unrolls(launch),
                        counters,
                        #[inline(always)]
                        |at| plain(at, total),
                    );
                }
            },
        );
    }
}
