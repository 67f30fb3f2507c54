//! Kernels whose blocks take boxes of a nest, for loops whose reductions allow any order.
//!
//! Neighbouring threads go `ACROSS` the loop that moves through memory by one element. A thread
//! takes several iterations `DOWN` another, so that their loads are in flight together, and what
//! neighbouring rows share comes from the cache. The runtime turns all that off for a kernel that
//! can panic, whose threads then take their iterations in rising order.

use super::block::{self, Meeting};
use super::crossing::Crossing;
use super::early::item_at;
use super::{panic, warp};
use crate::fold::Fold;
use crate::frame::{JAM_LANE_BITS, Launch, WARP_LANES, blocks_join};

/// A jammed loop starts this many iterations before it needs the first one's loads.
const JAM_BATCH: usize = 4;

/// Calls `tile` with the first counters of each of this thread's tiles, which have `1 << DOWN_BITS`
/// rows and `1 << ACROSS_BITS` columns if the launch unrolls, and else one iteration.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel.
#[inline(always)]
unsafe fn each_tile<const D: usize, const ACROSS: usize, const DOWN: usize, Ops: Fold>(
    launch: &Launch,
    ops: Ops,
    [down_bits, across_bits]: [u32; 2],
    tile: impl Fn([u64; D], &mut Ops::Total),
) {
    const { assert!(!Ops::ORDERED && blocks_join(size_of::<Ops::Total>(), false)) };
    let (team, meeting, mut total) = (&launch.team, Meeting::<Ops, 1>::new(ops), ops.empty());
    let number = launch.first_part.wrapping_add(block::number());
    let origin = launch.grid.origin::<D>(number);
    let field = |value: u32, shift: u8, bits: u8| {
        value.wrapping_shr(shift.into()) & 1u32.wrapping_shl(bits.into()).wrapping_sub(1)
    };
    let rounds = if size_of::<Ops::Total>() == 0 {
        1
    } else {
        team.rounds
    };
    panic::set_record(launch.record);
    for round in 0..rounds {
        let (mut counters, mut position) = (origin, 0u64);
        unrolled!(D, |level| {
            let side = team.sides[level];
            let [own_bits, spare_bits] = match team.unrolls {
                true if level == DOWN => [down_bits, 0],
                true if level == ACROSS => [0, across_bits],
                _ => [0, 0],
            };
            let thread = field(block::thread(), side.thread_shift, side.thread_bits);
            let round = field(round, side.round_shift, side.round_bits);
            let offset =
                round.wrapping_shl(u32::from(side.thread_bits).wrapping_add(spare_bits)) | thread;
            counters[level] = origin[level].wrapping_add(offset.wrapping_shl(own_bits).into());
            position = position
                .wrapping_mul(launch.grid.count(level))
                .wrapping_add(counters[level]);
        });
        panic::set_position(position);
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
fn moved<const D: usize>(mut counters: [u64; D], level: usize, by: u64) -> [u64; D] {
    counters[level] = counters[level].wrapping_add(by);
    counters
}

/// Runs the iterations of a thread's tile that are no padding, one after another.
#[inline(always)]
fn one_by_one<const D: usize, const DOWN: usize, const ROWS: usize>(
    launch: &Launch,
    mut counters: [u64; D],
    mut body: impl FnMut([u64; D]),
) {
    let mut rows = if launch.team.unrolls { ROWS as u32 } else { 1 };
    while rows != 0 && launch.grid.contains(counters) {
        body(counters);
        (counters, rows) = (moved(counters, DOWN, 1), rows.wrapping_sub(1));
    }
}

/// Runs a nest with `ROWS` iterations for each thread. `anchor` gives the address of an access that
/// moves one element with each step across, and warps start where its cache lines do.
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
    Ops: Fold,
    T,
>(
    launch: &Launch,
    ops: Ops,
    anchor: impl Fn([u64; D]) -> *mut T,
    body: impl Fn([u64; D], &mut Ops::Total),
) {
    // SAFETY: the contract is the same.
    unsafe {
        each_tile::<D, ACROSS, DOWN, Ops>(
            launch,
            ops,
            [const { ROWS.ilog2() }, 0],
            #[inline(always)]
            |mut counters, total| {
                let (position, period) = (
                    core::mem::replace(&mut counters[ACROSS], 0),
                    launch.team.period,
                );
                // Rotating the padded loop keeps each iteration with exactly one thread.
                let skew = (anchor(counters).addr() / size_of::<T>().max(1)) as u64
                    % u64::from(WARP_LANES);
                let skew = if period == 0 { 0 } else { skew };
                let wrap = if position < skew { period } else { 0 };
                counters[ACROSS] = position.wrapping_sub(skew).wrapping_add(wrap);
                let last = moved(counters, DOWN, const { ROWS as u64 - 1 });
                if ROWS > 1 && launch.team.unrolls && launch.grid.contains(last) {
                    unrolled!(ROWS, |row| {
                        body(moved(counters, DOWN, row as u64), total)
                    });
                } else {
                    one_by_one::<D, DOWN, ROWS>(
                        launch,
                        counters,
                        #[inline(always)]
                        |at| body(at, total),
                    );
                }
            },
        );
    }
}

/// The same for a nest with an access that moves one element with each step down, as a transpose
/// has. `packed` runs on its elements in registers, and they cross the warp in shared memory.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel. Every iteration makes that access, which moves
/// evenly with the steps across, and is in bounds.
#[inline(always)]
pub unsafe fn crossed<
    const D: usize,
    const ACROSS: usize,
    const DOWN: usize,
    const ROWS: usize,
    Ops: Fold,
    S: Crossing<ROWS>,
>(
    launch: &Launch,
    ops: Ops,
    stream: impl Fn([u64; D]) -> S,
    packed: impl Fn([u64; D], &mut Ops::Total, &mut S::Packs, usize),
    plain: impl Fn([u64; D], &mut Ops::Total),
) {
    let room = S::room();
    // SAFETY: by the contract. When a launch unrolls, a warp's lanes are neighbours across.
    unsafe {
        each_tile::<D, ACROSS, DOWN, Ops>(
            launch,
            ops,
            [const { ROWS.ilog2() }, 0],
            #[inline(always)]
            |counters, total| {
                let last = moved(counters, DOWN, const { ROWS as u64 - 1 });
                if launch.team.unrolls && warp::all(launch.grid.contains(last)) {
                    let (own, next) = (stream(counters), stream(moved(counters, ACROSS, 1)));
                    let mut packs = own.load_across(next, room);
                    unrolled!(ROWS, |row| {
                        packed(moved(counters, DOWN, row as u64), total, &mut packs, row)
                    });
                    own.store_across(next, room, packs);
                } else {
                    one_by_one::<D, DOWN, ROWS>(
                        launch,
                        counters,
                        #[inline(always)]
                        |at| plain(at, total),
                    );
                }
            },
        );
    }
}

/// Runs a nest around one inner loop, as a matrix product is. A thread takes a square of iterations
/// through that loop in step, so that they share its loads. `before` makes an iteration's variables,
/// `header` the loop's items, `step` runs its body and `after` the rest. `whole` is all four.
///
/// # Safety
///
/// `launch` comes from the runtime, for this kernel. The items are a range that is the same for all
/// iterations, and nothing before `after` writes to an array or a total.
#[inline(always)]
pub unsafe fn jam<
    const D: usize,
    const ACROSS: usize,
    const DOWN: usize,
    const SIDE: usize,
    Ops: Fold,
    State: Copy,
    Items,
>(
    launch: &Launch,
    ops: Ops,
    before: impl Fn([u64; D], &mut Option<State>),
    header: impl Fn([u64; D], &mut Option<State>, &mut Option<Items>),
    step: impl Fn([u64; D], &mut Option<State>, Items::Item),
    after: impl Fn([u64; D], &mut Ops::Total, &mut Option<State>),
    whole: impl Fn([u64; D], &mut Ops::Total),
) where
    Items: IntoIterator<Item: Copy, IntoIter: Clone>,
{
    block::leave_room_for_another();
    let (grid, last) = (&launch.grid, const { SIDE as u64 - 1 });
    // SAFETY: the contract is the same. `header` makes the items, and a range has as many as it says.
    unsafe {
        each_tile::<D, ACROSS, DOWN, Ops>(
            launch,
            ops,
            [const { SIDE.ilog2() }; 2],
            #[inline(always)]
            |own, total| {
                if !grid.contains(own) {
                    return;
                } else if !launch.team.unrolls {
                    return whole(own, total);
                }
                // A square at the edge moves back inside, and ends only the iterations that are its own.
                let mut first = own;
                first[DOWN] = own[DOWN].min(grid.count(DOWN).wrapping_sub(SIDE as u64));
                let room = (grid.count(ACROSS).wrapping_sub(own[ACROSS]).wrapping_sub(1)
                    >> JAM_LANE_BITS)
                    .min(last);
                first[ACROSS] = own[ACROSS].wrapping_sub(last.wrapping_sub(room) << JAM_LANE_BITS);
                let mut states = [[None; SIDE]; SIDE];
                square::<D, ACROSS, DOWN, SIDE, _>(first, &mut states, &before);
                let mut items = None;
                header(first, &mut states[0][0], &mut items);
                let items = items.unwrap_unchecked().into_iter();
                let (count, mut done) = (items.size_hint().0, 0usize);
                let mut advance = #[inline(always)]
                |item| {
                    square::<D, ACROSS, DOWN, SIDE, _>(
                        first,
                        &mut states,
                        #[inline(always)]
                        |at, state| step(at, state, item),
                    );
                };
                while count.wrapping_sub(done) >= JAM_BATCH {
                    unrolled!(JAM_BATCH, |k| {
                        advance(item_at(&items, done.wrapping_add(k)))
                    });
                    done = done.wrapping_add(JAM_BATCH);
                }
                for steps in done..count {
                    advance(item_at(&items, steps));
                }
                square::<D, ACROSS, DOWN, SIDE, _>(
                    first,
                    &mut states,
                    #[inline(always)]
                    |at, state| {
                        if (at[DOWN] >= own[DOWN]) & (at[ACROSS] >= own[ACROSS]) {
                            after(at, total, state);
                        }
                    },
                );
            },
        );
    }
}

/// Visits a thread's square. Its columns lie between those of its neighbours.
#[inline(always)]
fn square<const D: usize, const ACROSS: usize, const DOWN: usize, const SIDE: usize, T>(
    first: [u64; D],
    states: &mut [[T; SIDE]; SIDE],
    mut visit: impl FnMut([u64; D], &mut T),
) {
    let mut columns = #[inline(always)]
    |row: [u64; D], states: &mut [T; SIDE]| {
        unrolled!(SIDE, |column| {
            visit(
                moved(row, ACROSS, (column as u64) << JAM_LANE_BITS),
                &mut states[column],
            )
        });
    };
    unrolled!(SIDE, |row| {
        columns(moved(first, DOWN, row as u64), &mut states[row])
    });
}
