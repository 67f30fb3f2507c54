//! A long inner reduction is cut into *segments*, so that a whole GPU can share it. Each has lanes of its own, and their
//! totals then go to lanes as the steps of a short one do.
//!
//! Invariant: the cut depends on the count alone.

use super::Fold;
use super::halves::LANES;
use core::mem::MaybeUninit;

/// A loop of no more steps is one segment.
pub const LONGEST_WHOLE_LOOP: u64 = 1 << 14;
/// No loop has more segments.
pub const MOST_SEGMENTS: u32 = 1 << 11;
const LEAST_BITS: u32 = 12;

/// Each segment of a loop but its last has `1 << bits` steps.
#[inline(always)]
pub fn segment_bits(count: u64) -> u32 {
    let padded = u64::BITS.wrapping_sub(count.wrapping_sub(1).leading_zeros());
    match count <= LONGEST_WHOLE_LOOP {
        true => const { LONGEST_WHOLE_LOOP.ilog2() },
        false => padded
            .wrapping_sub(const { MOST_SEGMENTS.ilog2() })
            .max(LEAST_BITS),
    }
}

/// How many a loop has.
#[inline(always)]
pub fn segments(count: u64) -> u32 {
    match count {
        0 => 0,
        _ => count
            .wrapping_sub(1)
            .wrapping_shr(segment_bits(count))
            .wrapping_add(1) as u32,
    }
}

/// The total of `count` steps. `run` gives that of a segment, from its first step and its length.
#[inline(always)]
pub fn in_segments<Ops: Fold>(
    ops: Ops,
    count: u64,
    run: impl Fn(u64, u64) -> Ops::Total,
) -> Ops::Total {
    if !Ops::ORDERED {
        return run(0, count);
    }
    // They lie in memory, and cost a short loop nothing.
    let mut lanes = [const { MaybeUninit::<Ops::Total>::uninit() }; LANES];
    let mut first = 0;
    // SAFETY: a lane is read only after a segment has gone to it.
    unsafe {
        let mut used = loop {
            let left = count.wrapping_sub(first);
            let total = run(first, left.min(1u64.wrapping_shl(segment_bits(count))));
            if count <= LONGEST_WHOLE_LOOP {
                return total;
            }
            let bits = segment_bits(count);
            let number = first.wrapping_shr(bits) as usize;
            let lane = &mut lanes[number % LANES];
            lane.write(if number < LANES {
                total
            } else {
                ops.join(lane.assume_init(), total)
            });
            if left <= 1u64.wrapping_shl(bits) {
                break number.wrapping_add(1).min(LANES);
            }
            first = first.wrapping_add(1u64.wrapping_shl(bits));
        };
        while used > 1 {
            used = used.wrapping_sub(1);
            // Going down from the last lane, each joins the one that lacks its highest bit: that is by halves.
            let lower = (used ^ 1usize.wrapping_shl(used.ilog2())) % LANES;
            lanes[lower].write(ops.join(
                lanes[lower].assume_init(),
                lanes[used % LANES].assume_init(),
            ));
        }
        lanes[0].assume_init()
    }
}
