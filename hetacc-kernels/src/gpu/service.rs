//! Which of a block's warps runs its groups' recurrences, and where it hears from them.

use super::{block, warp};
use crate::frame::{Launch, WARP_LANES};

/// Where a group and the lane that serves it pass its state on. The size keeps lanes off each other's banks.
#[repr(C, align(16))]
pub(super) struct Counter {
    state: [u8; 32],
    /// How many steps its round has, and one more if another follows.
    pub(super) steps: u32,
}

#[repr(C)]
pub(super) struct Counters {
    each: [Counter; WARP_LANES as usize],
    /// Not 0 if any group has another round.
    goes_on: u32,
}

/// A thread's part in serving its block.
#[derive(Clone, Copy)]
pub(super) struct Service {
    pub(super) counters: *mut Counters,
    pub(super) is_in_serving_warp: bool,
    /// Whether the group with its lane's number has an iteration.
    pub(super) has_group: bool,
}

impl Service {
    pub(super) const NONE: Service = Service {
        counters: core::ptr::null_mut(),
        is_in_serving_warp: false,
        has_group: false,
    };

    /// For a block that has one iteration for each of so many groups. Call it once, at the start of the kernel.
    #[inline(always)]
    pub(super) fn new<const D: usize>(launch: &Launch, groups: u32) -> Service {
        let grid = &launch.grid;
        let origin = grid.origin::<D>(launch.first_part.wrapping_add(block::number()));
        let is_there = |group: u32| group < groups && grid.contains(grid.counters(origin, group));
        // Each warp of a block has a scheduler of its own, so the blocks of a multiprocessor had better choose different ones.
        // The first is the only one that is sure to have an iteration.
        let chosen = match is_there(groups.wrapping_sub(1)) {
            true => {
                block::number().wrapping_mul(0x9e37_79b9)
                    >> const { u32::BITS - block::WARPS.ilog2() }
            }
            false => 0,
        };
        Service {
            counters: block::shared(),
            is_in_serving_warp: warp::number() == chosen,
            has_group: is_there(warp::lane()),
        }
    }
}
