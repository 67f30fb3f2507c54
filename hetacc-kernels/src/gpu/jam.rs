//! Unroll-and-jam with shared-memory tiling, for a nest around one inner loop, as a matrix product is. A
//! thread takes a square of iterations through that loop in step, and its block loads what whole rows or
//! columns read into shared memory.

use super::access::{Way, in_shared, load, store};
use super::block;
use super::hoisted_loads::Places;
use super::hoisting::Loads;
use super::tiles::{each_tile, moved, unrolls};
use super::warp::Words;
use crate::fold::Fold;
use crate::frame::{BLOCK_THREADS, JAM_LANE_BITS, JAM_SHARED_BYTES, Launch, Pair};
use core::mem::MaybeUninit;

/// The threads along each side of a block.
const LANES: u32 = 1 << JAM_LANE_BITS;
/// Shared memory takes so many of the inner loop's items at a time.
const DEPTH: u32 = 8;
/// So many steps are laid out one after another.
const BATCH: usize = 4;
/// What four lines read, for one load from shared memory.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Four<T>([T; 4]);

/// What the lines of a block read for one item, in [`Four`]s, each of which is as large as four `Words`. The spare place keeps items off each other's banks.
#[repr(C)]
struct Lines<T, const SIDE: usize>([[Words<T>; SIDE]; LANES as usize], Four<T>);

/// The same for `DEPTH` items.
type Board<T, const SIDE: usize> = [Lines<T, SIDE>; DEPTH as usize];

/// The boards of the rows and of the columns, in one of two sets.
#[inline(always)]
fn halves<Rows, Columns>(
    boards: *mut [Pair<Rows, Columns>; 2],
    half: u32,
) -> Pair<*mut Rows, *mut Columns> {
    let offset = half.wrapping_mul(size_of::<Pair<Rows, Columns>>() as u32);
    let rows = boards.cast::<Rows>().wrapping_byte_add(offset as usize);
    Pair(rows, rows.wrapping_add(1).cast())
}

/// The item and the line that this thread loads for in its `turn` of `SIDE / 2`.
#[inline(always)]
fn chore(runs_with_items: bool, turn: usize) -> (u32, u32) {
    let thread = block::thread();
    let lines = BLOCK_THREADS / DEPTH;
    let (item, line) = match runs_with_items {
        true => (thread % DEPTH, thread / DEPTH),
        false => (thread / lines, thread % lines),
    };
    (item, line | (turn as u32).wrapping_mul(lines))
}

/// Where a board has the `k`-th line of the threads at `lane`.
#[inline(always)]
fn place<T, const SIDE: usize>(board: *mut Board<T, SIDE>, item: u32, lane: u32, k: u32) -> *mut T {
    let fours = board.cast::<Lines<T, SIDE>>();
    let fours = fours.wrapping_add(item as usize).cast::<Four<T>>();
    let four = fours.wrapping_add(((k / 4).wrapping_mul(LANES) | lane) as usize);
    four.cast::<T>().wrapping_add(k as usize % 4)
}

/// What the lines of the threads at `lane` read for an item.
///
/// # Safety
///
/// The board's address is [`in_shared`], and a `T` is small enough to share. It is filled, and no
/// thread writes it now.
#[inline(always)]
unsafe fn lines<const SIDE: usize, T: Copy>(
    board: *mut Board<T, SIDE>,
    item: u32,
    lane: u32,
) -> [MaybeUninit<T>; SIDE] {
    let mut lines = [MaybeUninit::uninit(); SIDE];
    if size_of::<T>() == 0 {
        return lines;
    }
    unrolled!(2: SIDE / 4, |group| {
        let first = place(board, item, lane, (group << 2) as u32);
        // SAFETY: the board is in shared memory and filled, and no thread writes it until the next barrier.
        let Four(four) = unsafe { load(first.cast::<Four<MaybeUninit<T>>>(), Way::Shared) };
        unrolled!(4: 4, |k| { lines[(group << 2 | k) % SIDE] = four[k] });
    });
    lines
}

/// Runs the nest. `before` makes an iteration's frame and its variables, each in a state that it is given, and counts its
/// inner loop's items. `step` runs one of
/// those and `after` the rest. `whole` is all three. `rows` and `columns` ask for what such a
/// line reads alike, and each says whether neighbouring items read neighbouring elements. An iteration that is outside the
/// `domain` has no effect, and such a loop has no total.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel. There are equally many items in all
/// iterations, and nothing before `after` writes to an array or a total. The accesses of `rows` are
/// in bounds and do not move across, and those of `columns` likewise do not move down.
#[inline(always)]
pub unsafe fn jam<
    const D: usize,
    const ACROSS: usize,
    const DOWN: usize,
    const SIDE: usize,
    const BLOCKS: u32,
    Ops: Fold,
    State,
    Rows: Places,
    Columns: Places,
>(
    launch: &Launch,
    ops: Ops,
    domain: Option<impl Fn([u64; D]) -> bool>,
    before: impl Fn([u64; D], *mut State, *mut State) -> u64,
    rows: impl Fn([u64; D], u64) -> Rows,
    rows_run: bool,
    columns: impl Fn([u64; D], u64) -> Columns,
    columns_run: bool,
    step: impl Fn(*mut State, u64, Option<&Loads<Rows, Columns>>),
    after: impl Fn([u64; D], &mut Ops::Total, *mut State),
    whole: impl Fn([u64; D], &mut Ops::Total),
) {
    block::leave_room_for::<BLOCKS>();
    let mut boards = None;
    if const {
        let bytes = (size_of::<Four<Rows::Loads>>() + size_of::<Four<Columns::Loads>>()) / 4;
        bytes != 0 && bytes * SIDE <= JAM_SHARED_BYTES
    } {
        boards = Some(block::shared::<
            [Pair<Board<Rows::Loads, SIDE>, Board<Columns::Loads, SIDE>>; 2],
        >());
    }
    let grid = &launch.grid;
    let side = SIDE as u32;
    // SAFETY: the launch is this kernel's, so each tile's counters are iterations whose accesses are in bounds.
    // When a launch unrolls, its blocks are squares of threads, so all threads reach each barrier.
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
                let across = block::thread() % LANES;
                let down = block::thread() / LANES;
                let mut corner = moved(counters, ACROSS, u64::from(across).wrapping_neg());
                corner[DOWN] = counters[DOWN].wrapping_sub(down.wrapping_mul(side).into());
                if !grid.contains(corner) {
                    return;
                }
                // At an edge a block moves back inside, or repeats its last row. It ends only the
                // iterations that are its own.
                let first_own = corner[ACROSS];
                corner[ACROSS] = first_own.min(
                    grid.count(ACROSS)
                        .wrapping_sub((side << JAM_LANE_BITS).into()),
                );
                let at = #[inline(always)]
                |row: u32, column: u64| {
                    let mut at = moved(moved(corner, DOWN, row.into()), ACROSS, column);
                    at[DOWN] = at[DOWN].min(grid.count(DOWN).wrapping_sub(1));
                    at
                };
                let row_of = |row: usize| down.wrapping_mul(side) | row as u32;
                let own_at = #[inline(always)]
                |row, column: usize| {
                    let first = at(row_of(row), across.into());
                    moved(first, ACROSS, (column as u64) << JAM_LANE_BITS)
                };
                let is_own = #[inline(always)]
                |row: usize, at: [u64; D]| {
                    (at[DOWN] == corner[DOWN].wrapping_add(row_of(row).into()))
                        & (at[ACROSS] >= first_own)
                };
                let mut states = [const { [const { MaybeUninit::zeroed() }; SIDE] }; SIDE];
                if let Some(domain) = &domain {
                    let mut has_work = false;
                    square(
                        &mut states,
                        #[inline(always)]
                        |row, column, _| has_work |= domain(own_at(row, column)),
                    );
                    if !block::any(has_work) {
                        return;
                    }
                }
                let mut count = 0;
                let mut done = 0usize;
                square(
                    &mut states,
                    #[inline(always)]
                    |row, column, state| {
                        let at = own_at(row, column);
                        let mut unused = MaybeUninit::uninit();
                        count = before(at, state, unused.as_mut_ptr()) as usize;
                        // A variable may start with an element that another block writes.
                        if is_own(row, at) {
                            before(at, unused.as_mut_ptr(), state);
                        }
                    },
                );
                let item = #[inline(always)]
                |first: usize, k: u32| first.wrapping_add(k as usize) as u64;
                if let Some(boards) = boards
                    && count >= DEPTH as usize
                {
                    let load = #[inline(always)]
                    |first| {
                        let mut loads = [MaybeUninit::uninit(); SIDE];
                        unrolled!(4: SIDE / 2, |turn| {
                        let (k, row) = chore(rows_run, turn);
                        let (j, column) = chore(columns_run, turn);
                                                    loads[turn].write(Pair(
                                                        rows(at(row, 0), item(first, k)).load(Way::Fenced),
                                                        columns(at(0, column.into()), item(first, j)).load(Way::Fenced),
                                                    ));
                                                });
                        loads
                    };
                    let mut loads = load(0);
                    let mut half = 0;
                    loop {
                        let Pair(of_rows, _) = halves(in_shared::<Rows::Loads, _>(boards), half);
                        let Pair(_, of_columns) =
                            halves(in_shared::<Columns::Loads, _>(boards), half);
                        unrolled!(4: SIDE / 2, |turn| {
                        let (k, row) = chore(rows_run, turn);
                        let (j, column) = chore(columns_run, turn);
                                                    let Pair(of_row, of_column) = loads[turn].assume_init();
                                                    store::<true, _>(place(of_rows, k, row / side, row % side), of_row);
                                                    store::<true, _>(place(of_columns, j, column % LANES, column / LANES), of_column);
                                                });
                        let end = done.wrapping_add(DEPTH as usize);
                        let goes_on = count.wrapping_sub(end) >= DEPTH as usize;
                        // The barrier keeps these loads from sinking to their uses.
                        if goes_on {
                            loads = load(end);
                        }
                        block::barrier();
                        let Pair(of_rows, of_columns) = halves(in_shared::<u32, _>(boards), half);
                        unrolled!(8: DEPTH as usize, |k| {
                            let item = item(done, k as u32);
                            let of_rows = lines::<SIDE, _>(of_rows, k as u32, down);
                            let of_columns = lines::<SIDE, _>(of_columns, k as u32, across);
                            square(
                                &mut states,
                                #[inline(always)]
                                |row, column, state| {
                                    let loads = Pair(
                                        of_rows[row].assume_init(),
                                        of_columns[column].assume_init(),
                                    );
                                    step(state, item, Some(&loads))
                                },
                            );
                        });
                        (done, half) = (end, half ^ 1);
                        if !goes_on {
                            break;
                        }
                    }
                    // The block's next square writes the boards again.
                    block::barrier();
                }
                let mut advance = #[inline(always)]
                |item| {
                    square(
                        &mut states,
                        #[inline(always)]
                        |_, _, state| step(state, item, None),
                    );
                };
                while boards.is_none() && count.wrapping_sub(done) >= BATCH {
                    unrolled!(4: BATCH, |k| { advance(item(done, k as u32)) });
                    done = done.wrapping_add(BATCH);
                }
                for steps in done..count {
                    advance(item(steps, 0));
                }
                square(
                    &mut states,
                    #[inline(always)]
                    |row, column, state| {
                        let at = own_at(row, column);
                        if is_own(row, at) {
                            after(at, total, state);
                        }
                    },
                );
            },
        );
    }
}

/// Visits a thread's square by row and column.
#[inline(always)]
fn square<const SIDE: usize, T>(
    states: &mut [[MaybeUninit<T>; SIDE]; SIDE],
    mut visit: impl FnMut(usize, usize, *mut T),
) {
    let mut columns = #[inline(always)]
    |row, states: &mut [MaybeUninit<T>; SIDE]| {
        unrolled!(8: SIDE, |column| { visit(row, column, states[column].as_mut_ptr()) });
    };
    unrolled!(8: SIDE, |row| { columns(row, &mut states[row]) });
}
