//! The 256 threads that share memory.

use super::warp;
use crate::fold::{Fold, join_block};
use crate::frame::{BLOCK_THREADS, WARP_LANES, blocks_join};
use core::arch::{asm, nvptx};

const WARPS: usize = (BLOCK_THREADS / WARP_LANES) as usize;

/// This thread's place in its block.
#[inline(always)]
pub(super) fn thread() -> u32 {
    // SAFETY: reading a special register has no precondition.
    let thread = unsafe { nvptx::_thread_idx_x() as u32 };
    thread % BLOCK_THREADS
}

/// This block's place in the launch.
#[inline(always)]
pub(super) fn number() -> u32 {
    // SAFETY: reading a special register has no precondition.
    unsafe { nvptx::_block_idx_x() as u32 }
}

/// Waits for all threads of the block that have not panicked, and sees what they wrote.
#[inline(always)]
pub(super) fn barrier() {
    // SAFETY: this form does not need a warp's threads to arrive together, nor at one instruction.
    unsafe { asm!("barrier.sync 0;", options(nostack)) }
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

/// Joins the totals of a block's warps.
#[derive(Clone, Copy)]
pub(super) struct Meeting<Ops: Fold> {
    ops: Ops,
    totals: *mut [Ops::Total; WARPS],
}

impl<Ops: Fold> Meeting<Ops> {
    /// Whether totals are small enough for that.
    pub(super) const IS_POSSIBLE: bool = blocks_join(size_of::<Ops::Total>());

    #[inline(always)]
    pub(super) fn new(ops: Ops) -> Self {
        if const { !Self::IS_POSSIBLE } {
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
        if warp::lane() == 0 {
            // SAFETY: each warp has a slot of its own.
            unsafe { (*self.totals)[(thread() / WARP_LANES) as usize] = total };
        }
    }

    /// Stores the total of the block, given that of this thread's warp.
    ///
    /// # Safety
    ///
    /// It is possible, every warp of the block gets here or panics, and `place` is the block's own.
    #[inline(always)]
    pub(super) unsafe fn store(self, total: Ops::Total, place: *mut Ops::Total) {
        self.bring(total);
        barrier();
        if thread() == 0 {
            // SAFETY: by the contract, and no thread writes a slot after the barrier.
            unsafe { place.write(join_block(self.ops, self.totals.read())) };
        }
    }
}
