//! The 256 threads that share memory.

use super::warp;
pub(super) use super::warp::thread;
use crate::fold::{Fold, join_block};
use crate::frame::{BLOCK_THREADS, WARP_LANES, blocks_join};
use core::arch::{asm, nvptx};

pub(super) const WARPS: usize = (BLOCK_THREADS / WARP_LANES) as usize;

/// This block's place in the launch.
#[inline(always)]
pub(super) fn number() -> u32 {
    // SAFETY: reading a special register has no precondition.
    unsafe { nvptx::_block_idx_x() as u32 }
}

/// Asks the driver for few enough registers that so many blocks fit one multiprocessor. The builder
/// makes the entry's directives of these registers.
#[inline(always)]
pub(super) fn leave_room_for<const BLOCKS: u32>() {
    // SAFETY: nothing reads those registers.
    unsafe {
        asm!(
            "{{ .reg .b32 entry_maxntid, entry_minnctapersm; \
             mov.b32 entry_maxntid, {}; mov.b32 entry_minnctapersm, {}; }}",
            const BLOCK_THREADS,
            const BLOCKS,
            options(nomem, nostack),
        )
    }
}

/// Waits for all threads of the block that have not panicked, and sees what they wrote.
#[inline(always)]
pub(super) fn barrier() {
    // SAFETY: this form does not need a warp's threads to arrive together, nor at one instruction.
    unsafe { asm!("barrier.sync 0;", options(nostack)) }
}

/// Whether `holds` is true in any thread. All get here once, and none has panicked.
#[inline(always)]
pub(super) fn any(holds: bool) -> bool {
    let ballots = shared::<[u32; WARPS]>().cast::<u32>();
    let ballot = warp::ballot(holds);
    // SAFETY: one lane of each warp writes that warp's slot, and all read after the barrier.
    unsafe {
        if warp::lane() == 0 {
            ballots.add(warp::number() as usize).write(ballot);
        }
        barrier();
        !warp::all(ballots.add(warp::lane() as usize % WARPS).read() == 0)
    }
}

/// Room for a `T` that the block's threads share. Each place that calls this has its own, so call
/// it where no branch could lead the compiler to copy the call.
#[inline(always)]
pub(super) fn shared<T>() -> *mut T {
    let room;
    // SAFETY: this only takes an address.
    unsafe {
        asm!(
            "{{ .shared .align {align} .b8 room[{bytes}]; cvta.shared.u64 {room}, room; }}",
            align = const if align_of::<T>() > 16 { align_of::<T>() } else { 16 },
            bytes = const if size_of::<T>() > 0 { size_of::<T>() } else { 1 },
            room = lateout(reg64) room,
            options(nomem, nostack),
        );
    }
    room
}

/// Where a block's warps bring totals, `EACH` from each warp.
pub(super) struct Meeting<Ops: Fold, const EACH: usize> {
    ops: Ops,
    totals: *mut [[Ops::Total; WARPS]; EACH],
}

impl<Ops: Fold, const EACH: usize> Clone for Meeting<Ops, EACH> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Ops: Fold, const EACH: usize> Copy for Meeting<Ops, EACH> {}

impl<Ops: Fold, const EACH: usize> Meeting<Ops, EACH> {
    /// Whether it has room. Only an ordered fold needs a total from each lane.
    const EXISTS: bool = size_of::<Ops::Total>() != 0
        && blocks_join(size_of::<Ops::Total>(), Ops::ORDERED)
        && (EACH == 1 || Ops::ORDERED);

    #[inline(always)]
    pub(super) fn new(ops: Ops) -> Self {
        if const { !Self::EXISTS } {
            let totals = core::ptr::null_mut();
            return Meeting { ops, totals };
        }
        let meeting = Meeting {
            ops,
            totals: shared(),
        };
        // A warp that panics brings no total, and what is joined must still be a valid one.
        meeting.bring(ops.empty());
        meeting
    }

    #[inline(always)]
    fn bring(self, total: Ops::Total) {
        if let lane = warp::lane() as usize
            && lane < EACH
        {
            // SAFETY: each thread has a slot of its own.
            unsafe { (*self.totals)[lane][warp::number() as usize] = total };
        }
    }

    /// The totals that this lane of each warp has, for one of the first `EACH` lanes.
    ///
    /// # Safety
    ///
    /// The totals are small enough for [`blocks_join`], and every warp gets here or panics. There is
    /// a barrier between one call and the next on the same meeting.
    #[inline(always)]
    pub(super) unsafe fn exchange(self, total: Ops::Total) -> [Ops::Total; WARPS] {
        if const { !Self::EXISTS } {
            return [total; WARPS];
        }
        self.bring(total);
        barrier();
        // SAFETY: by the contract, no thread writes a slot now.
        unsafe { (*self.totals)[warp::lane() as usize % EACH] }
    }

    /// The same totals, joined.
    ///
    /// # Safety
    ///
    /// As for [`exchange`](Meeting::exchange).
    #[inline(always)]
    pub(super) unsafe fn join(self, total: Ops::Total) -> Ops::Total {
        // SAFETY: all of the block's threads get here, as the barrier in `exchange` needs.
        join_block(self.ops, unsafe { self.exchange(total) })
    }
}
