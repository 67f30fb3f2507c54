//! The 32 lanes that run together.

use super::block::{self, thread};
use super::panic;
use crate::fold::{Carrier, Fold};
use crate::frame::{BLOCK_THREADS, WARP_BITS, WARP_LANES};
use core::arch::asm;
use core::mem::MaybeUninit;

/// This thread's place in its warp.
#[inline(always)]
pub(super) fn lane() -> u32 {
    thread() % WARP_LANES
}

/// This warp's place in the launch.
#[inline(always)]
pub(super) fn number() -> u32 {
    block::number().wrapping_mul(BLOCK_THREADS / WARP_LANES) | thread() / WARP_LANES
}

/// Waits for all lanes, and sees what they wrote.
#[inline(always)]
pub(super) fn barrier() {
    // SAFETY: every lane of the warp that is still running gets here.
    unsafe { asm!("bar.warp.sync -1;", options(nostack)) }
}

/// Whether `holds` is true in every lane that has not panicked.
#[inline(always)]
pub(super) fn all(holds: bool) -> bool {
    let verdict: u32;
    // SAFETY: every lane of the warp that is still running gets here.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.u32 p, {holds}, 0; vote.sync.all.pred p, p, -1; \
             selp.u32 {verdict}, 1, 0, p; }}",
            holds = in(reg32) u32::from(holds),
            verdict = lateout(reg32) verdict,
            options(nomem, nostack),
        );
    }
    verdict != 0
}

/// The lane whose number differs from this one's in one bit.
#[derive(Clone, Copy)]
pub(super) struct Partner {
    members: u32,
    bit: u32,
}

impl Partner {
    /// All the lanes in the mask `members` must exchange together.
    #[inline(always)]
    pub(super) fn among(members: u32, bit: u32) -> Partner {
        Partner { members, bit }
    }
}

impl Carrier for Partner {
    #[inline(always)]
    fn carry<T: Copy>(self, value: T) -> T {
        #[repr(C, align(4))]
        struct Words<T>(T);

        panic::follow_panicked_lanes(self.members);
        let mut words = MaybeUninit::new(Words(value));
        let first = words.as_mut_ptr().cast::<MaybeUninit<u32>>();
        // SAFETY: the words lie in `words`, all members get here, and each ends with all the bytes
        // of another's valid `T`.
        unsafe {
            for word in 0..size_of::<Words<T>>() / 4 {
                asm!(
                    "shfl.sync.bfly.b32 {word}, {word}, {bit}, 31, {members};",
                    word = inout(reg32) *first.add(word),
                    bit = in(reg32) self.bit,
                    members = in(reg32) self.members,
                    options(nomem, nostack),
                );
            }
            words.assume_init().0
        }
    }
}

/// The total of the lanes before this one, and the total of all.
#[inline(always)]
pub(super) fn prefix<Ops: Fold>(ops: Ops, mut total: Ops::Total) -> (Ops::Total, Ops::Total) {
    let mut before = ops.empty();
    for bit in (0..WARP_BITS).map(|level| 1u32.wrapping_shl(level)) {
        let other = ops.carry(total, Partner::among(u32::MAX, bit));
        let is_later = lane() & bit != 0;
        if is_later {
            before = ops.join(other, before);
        }
        let (earlier, later) = if is_later && !ops.commutes() {
            (other, total)
        } else {
            (total, other)
        };
        total = ops.join(earlier, later);
    }
    (before, total)
}

/// The total of all lanes, in every lane.
#[inline(always)]
pub(super) fn total<Ops: Fold>(ops: Ops, total: Ops::Total) -> Ops::Total {
    prefix(ops, total).1
}
