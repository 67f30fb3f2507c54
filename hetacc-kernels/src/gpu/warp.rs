//! The 32 lanes that run together.

use super::panic;
use crate::fold::{Carrier, Fold};
use crate::frame::{BLOCK_THREADS, WARP_BITS, WARP_LANES};
use core::arch::{asm, nvptx};
use core::mem::MaybeUninit;

/// This thread's place in its block.
#[inline(always)]
pub(super) fn thread() -> u32 {
    // SAFETY: reading a special register has no precondition.
    let thread = unsafe { nvptx::_thread_idx_x() as u32 };
    thread % BLOCK_THREADS
}

/// This thread's place in its warp.
#[inline(always)]
pub(super) fn lane() -> u32 {
    thread() % WARP_LANES
}

/// This warp's place in its block.
#[inline(always)]
pub(super) fn number() -> u32 {
    thread() / WARP_LANES
}

/// Waits for all lanes, and sees what they wrote.
#[inline(always)]
pub(super) fn barrier() {
    // SAFETY: every lane of the warp that is still running gets here.
    unsafe { asm!("bar.warp.sync -1;", options(nostack)) }
}

/// The same for the lanes in a mask.
#[inline(always)]
pub(super) fn barrier_among(members: u32) {
    // SAFETY: each of those that is still running gets here.
    unsafe { asm!("bar.warp.sync {};", in(reg32) members, options(nostack)) }
}

/// The lanes in which `holds` is true, as a mask.
#[inline(always)]
pub(super) fn ballot(holds: bool) -> u32 {
    those_among(u32::MAX, holds)
}

#[inline(always)]
fn those_among(members: u32, holds: bool) -> u32 {
    let mask;
    // SAFETY: every lane of the warp that is still running gets here.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.u32 p, {holds}, 0; vote.sync.ballot.b32 {mask}, p, {members}; }}",
            members = in(reg32) members,
            holds = in(reg32) u32::from(holds),
            mask = lateout(reg32) mask,
            options(nomem, nostack),
        );
    }
    mask
}

/// Whether `holds` is true in every lane that has not panicked.
#[inline(always)]
pub(super) fn all(holds: bool) -> bool {
    ballot(!holds) == 0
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
    fn carry_rare<T: Copy>(self, value: Option<T>) -> Option<T> {
        if those_among(self.members, value.is_some()) == 0 {
            None
        } else {
            self.carry(value)
        }
    }

    #[inline(always)]
    fn carry<T: Copy>(self, value: T) -> T {
        exchange(
            self.members,
            value,
            #[inline(always)]
            |mut word| {
                // SAFETY: all members get here.
                unsafe {
                    asm!("shfl.sync.bfly.b32 {word}, {word}, {}, 31, {};", in(reg32) self.bit,
                    in(reg32) self.members, word = inout(reg32) word, options(nomem, nostack));
                }
                word
            },
        )
    }
}

/// Four bytes of a value, which may be its padding.
pub type Word = MaybeUninit<u32>;

/// A value, padded to whole words.
#[repr(C, align(4))]
pub(super) struct Words<T>(pub(super) T);

/// Passes each word through a shuffle that gives the same word of another member's value.
#[inline(always)]
fn exchange<T: Copy>(members: u32, value: T, shuffle: impl Fn(Word) -> Word) -> T {
    panic::follow_panicked_lanes(members);
    let mut words = MaybeUninit::new(Words(value));
    let first = words.as_mut_ptr().cast::<Word>();
    // SAFETY: the words lie in `words`, and end up as all the bytes of another's valid `T`.
    unsafe {
        for word in 0..size_of::<Words<T>>() / 4 {
            *first.add(word) = shuffle(*first.add(word));
        }
        words.assume_init().0
    }
}

/// The lane with this number.
#[derive(Clone, Copy)]
pub(super) struct Source(pub(super) u32);

impl Carrier for Source {
    #[inline(always)]
    fn carry<T: Copy>(self, value: T) -> T {
        exchange(
            u32::MAX,
            value,
            #[inline(always)]
            |mut word| {
                // SAFETY: all lanes get here.
                unsafe {
                    asm!("shfl.sync.idx.b32 {word}, {word}, {}, 31, -1;", in(reg32) self.0,
                    word = inout(reg32) word, options(nomem, nostack));
                }
                word
            },
        )
    }
}

/// Joins two totals of lanes that differ in `bit`, in their order.
#[inline(always)]
fn join_with<Ops: Fold>(ops: Ops, bit: u32, mine: Ops::Total, other: Ops::Total) -> Ops::Total {
    let is_reversed = lane() & bit != 0 && !ops.commutes();
    let (earlier, later) = if is_reversed {
        (other, mine)
    } else {
        (mine, other)
    };
    ops.join(earlier, later)
}

/// The total of the lanes before this one, and the total of all.
#[inline(always)]
pub(super) fn prefix<Ops: Fold>(ops: Ops, mut total: Ops::Total) -> (Ops::Total, Ops::Total) {
    let mut before = ops.empty();
    for bit in (0..WARP_BITS).map(|level| 1u32.wrapping_shl(level)) {
        let other = ops.carry(total, Partner::among(u32::MAX, bit));
        if lane() & bit != 0 {
            before = ops.join(other, before);
        }
        total = join_with(ops, bit, total, other);
    }
    (before, total)
}

/// The total of all lanes, in every lane.
#[inline(always)]
pub(super) fn total<Ops: Fold>(ops: Ops, total: Ops::Total) -> Ops::Total {
    prefix(ops, total).1
}

/// The same for up to 16 rows of 32 totals, one after another, of which each lane has a column. At
/// each of the first levels a lane gives half of its rows away, which takes far fewer shuffles than
/// a tree for each row.
#[inline(always)]
pub(super) fn total_of_rows<Ops: Fold>(
    ops: Ops,
    rows: usize,
    total: impl Fn(usize) -> Ops::Total,
) -> Ops::Total {
    let mut totals = [ops.empty(); 16];
    unrolled!(16: 16, |row| {
        if row < rows {
            totals[row] = total(row);
        }
    });
    let partner = |level: usize| Partner::among(u32::MAX, 1u32.wrapping_shl(level as u32));
    unrolled!(6: 5, |level| {
    let partner = partner(level);
    let pairs = rows.wrapping_shr(level as u32) / 2;
            if pairs == 0 {
                totals[0] = join_with(ops, partner.bit, totals[0], ops.carry(totals[0], partner));
            }
            unrolled!(8: 8, |pair| {
                if pair < pairs {
    let even = totals[pair << 1];
    let odd = totals[pair << 1 | 1];
                    let (kept, given) = match lane() & partner.bit {
                        0 => (even, odd),
                        _ => (odd, even),
                    };
                    totals[pair] = join_with(ops, partner.bit, kept, ops.carry(given, partner));
                }
            });
        });
    // Now the low bits of a lane's number say which row it has the total of.
    unrolled!(4: 4, |level| {
        if rows.wrapping_shr(level as u32) > 1 {
            let partner = partner(level);
            totals[0] = join_with(ops, partner.bit, totals[0], ops.carry(totals[0], partner));
        }
    });
    totals[0]
}
