//! The 32 lanes that run together.

use super::panic;
use crate::fold::{Fold, Lanes};
use crate::frame::{BLOCK_THREADS, WARP_BITS, WARP_LANES};
use core::arch::{asm, nvptx};
use core::mem::MaybeUninit;

#[inline(always)]
fn thread() -> u32 {
    // SAFETY: reading a special register has no precondition.
    unsafe { nvptx::_thread_idx_x() as u32 }
}

/// This thread's place in its warp.
#[inline(always)]
pub(super) fn lane() -> u32 {
    thread() % WARP_LANES
}

/// This warp's place in the launch.
#[inline(always)]
pub(super) fn number() -> u32 {
    // SAFETY: reading a special register has no precondition.
    let block = unsafe { nvptx::_block_idx_x() as u32 };
    block.wrapping_mul(BLOCK_THREADS / WARP_LANES) | thread() / WARP_LANES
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

/// The `value` of the lane whose number differs from this one's in `bit`.
#[inline(always)]
fn exchange<T: Copy>(value: T, bit: u32) -> T {
    #[repr(C, align(4))]
    struct Words<T>(T);

    panic::follow_panicked_lanes();
    let mut words = MaybeUninit::new(Words(value));
    let first = words.as_mut_ptr().cast::<MaybeUninit<u32>>();
    // SAFETY: the words lie in `words`, all 32 lanes get here, and each ends with all the bytes
    // of another lane's valid `T`.
    unsafe {
        for word in 0..size_of::<Words<T>>() / 4 {
            asm!(
                "shfl.sync.bfly.b32 {word}, {word}, {bit}, 31, -1;",
                word = inout(reg32) *first.add(word),
                bit = in(reg32) bit,
                options(nomem, nostack),
            );
        }
        words.assume_init().0
    }
}

/// The total of the lanes before this one, and the total of all.
#[inline(always)]
pub(super) fn prefix<Ops: Fold>(ops: Ops, mut total: Ops::Total) -> (Ops::Total, Ops::Total) {
    let mut before = ops.empty();
    for bit in (0..WARP_BITS).map(|level| 1u32.wrapping_shl(level)) {
        let other = exchange(total, bit);
        let is_later = lane() & bit != 0;
        if is_later {
            before = ops.join(other, before);
        }
        let (earlier, later) = if is_later {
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

/// A warp shares an inner loop, each thread as one lane.
pub struct Warp<Ops: Fold> {
    ops: Ops,
    total: Ops::Total,
    step: u64,
}

impl<Ops: Fold> Lanes<Ops> for Warp<Ops> {
    #[inline(always)]
    fn new(ops: Ops) -> Self {
        Warp {
            ops,
            total: ops.empty(),
            step: u64::from(lane()),
        }
    }

    #[inline(always)]
    fn share<Items: IntoIterator>(_: Ops, items: Items) -> impl Iterator<Item = Items::Item> {
        let (mut items, mut others) = (items.into_iter(), lane());
        core::iter::from_fn(move || {
            items.nth(core::mem::replace(&mut others, WARP_LANES - 1) as usize)
        })
    }

    #[inline(always)]
    fn next_total(&mut self) -> &mut Ops::Total {
        panic::set_step(self.step);
        self.step = self.step.wrapping_add(u64::from(WARP_LANES));
        &mut self.total
    }

    #[inline(always)]
    fn total(self) -> Ops::Total {
        total(self.ops, self.total)
    }
}
