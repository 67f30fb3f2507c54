//! Spreads the inner loops of a few long iterations over the whole GPU.
//!
//! Each iteration has several groups, its *pieces*, which take turns with a loop's segments. A launch is one *phase*: it runs the
//! iterations up to one loop, runs that, and stores its segments' totals. The loops before it are only joined from what their own
//! phases have stored. The last phase runs what follows them all.
//!
//! Invariant: what lies between the loops reads nothing that they write, and writes nothing. So it can be repeated.

use super::group::{Group, MOST_LANES};
use super::panic;
use crate::fold::{Fold, MOST_SEGMENTS, join_halves, segment_bits, segments};
use crate::frame::{BLOCK_THREADS, Launch, WARP_LANES};

/// One group's share of an iteration.
#[repr(C)]
pub struct Piece<const SIZE: usize, const SPANS_WARPS: bool> {
    /// It comes first, so that a pointer to a piece is one to its group.
    group: Group<SIZE, SPANS_WARPS>,
    number: u32,
    pieces: u32,
    phase: u32,
    /// The iteration's room for totals: for each of its loops, one for each segment.
    totals: *mut u8,
}

impl<const SIZE: usize, const SPANS_WARPS: bool> Piece<SIZE, SPANS_WARPS> {
    /// Runs a phase of a loop whose iterations have so many `LOOPS`, with totals of at most `TOTAL_BYTES`. `body` is told whether
    /// this thread is the one that goes on after them.
    ///
    /// # Safety
    ///
    /// `launch` comes from the runtime, for this kernel, and follows those of the earlier phases.
    #[inline(always)]
    pub unsafe fn spread<const D: usize, const LOOPS: u32, const TOTAL_BYTES: usize>(
        launch: &Launch,
        body: impl Fn([u64; D], &Self, bool),
    ) {
        let group = Group::new::<SPANS_WARPS>(launch);
        let groups = const { BLOCK_THREADS / SIZE as u32 };
        let own =
            super::block::number().wrapping_mul(groups) | Group::<SIZE, SPANS_WARPS>::number();
        // Neighbouring groups have neighbouring iterations, which may read the same cache lines.
        let positions = launch.positions().max(1);
        let (number, position) = (own / positions, own % positions);
        let part = launch.first_part.wrapping_add(position / groups);
        let counters = launch
            .grid
            .counters(launch.grid.origin(part), position % groups);
        let phase = launch.step.level;
        let pieces = if phase == LOOPS {
            1
        } else {
            launch.thread_map.pieces
        };
        if number >= pieces || !launch.grid.contains(counters) {
            return;
        }
        let earlier = (part.wrapping_mul(groups) | position % groups) as usize;
        let each = const { LOOPS as usize * MOST_SEGMENTS as usize * TOTAL_BYTES };
        let totals = launch.totals.wrapping_add(earlier.wrapping_mul(each));
        let piece = Piece {
            group,
            number,
            pieces,
            phase,
            totals,
        };
        body(
            counters,
            &piece,
            phase == LOOPS && Group::<SIZE, SPANS_WARPS>::member() == 0,
        );
    }

    /// The total of the loop with this number, as [`in_segments`](crate::fold::in_segments) gives it. The thread ends here
    /// unless that loop's phase is over.
    ///
    /// # Safety
    ///
    /// The piece is from [`spread`](Self::spread), with that size of total. An iteration runs the loop at most once.
    #[inline(always)]
    pub unsafe fn run<const LOOP: u32, const TOTAL_BYTES: usize, Ops: Fold>(
        &self,
        ops: Ops,
        count: u64,
        run: impl Fn(u64, u64) -> Ops::Total,
    ) -> Ops::Total {
        const { assert!(size_of::<Ops::Total>() <= TOTAL_BYTES) };
        let member = Group::<SIZE, SPANS_WARPS>::member();
        let slot = |segment: u32| {
            let slot = (const { LOOP * MOST_SEGMENTS } | segment) as usize;
            self.totals
                .wrapping_add(slot.wrapping_mul(TOTAL_BYTES))
                .cast::<Ops::Total>()
        };
        let segments = segments(count);
        if self.phase <= LOOP {
            let bits = segment_bits(count);
            let mut segment = if self.phase == LOOP {
                self.number
            } else {
                segments
            };
            while segment < segments {
                let first = u64::from(segment).wrapping_shl(bits);
                let total = run(
                    first,
                    count.wrapping_sub(first).min(1u64.wrapping_shl(bits)),
                );
                if member == 0 {
                    // SAFETY: the iteration has an aligned slot for each segment, and only this piece has this one.
                    unsafe { slot(segment).write(total) };
                }
                segment = segment.wrapping_add(self.pieces);
            }
            panic::exit();
        }
        let mut lanes = [ops.empty(); MOST_LANES];
        let mut first = member;
        while size_of::<Ops::Total>() != 0 && first < segments {
            unrolled!(8: WARP_LANES as usize / SIZE, |lane| {
                let segment = first.wrapping_add(const { SIZE as u32 }.wrapping_mul(lane as u32));
                if segment < segments {
                    // SAFETY: the loop's own phase had the same count, and has stored it.
                    lanes[lane] = ops.join(lanes[lane], unsafe { slot(segment).read() });
                }
            });
            first = first.wrapping_add(WARP_LANES);
        }
        self.group.join(ops, join_halves(ops, lanes))
    }
}
