//! What the warps of a launch, and those of a block, have in common.

use super::ordering::Clock;
use super::registers::Room;
use crate::Fault;
use crate::fault::fail;
use crate::memory::{Allocation, Memory, Origin, Region};
use crate::program::Program;

/// The size of a launch, in three dimensions.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The grid's.
    pub blocks: [u32; 3],
    /// A block's.
    pub threads: [u32; 3],
}

impl Shape {
    /// One with a single dimension.
    pub fn new(blocks: u32, threads: u32) -> Shape {
        Shape {
            blocks: [blocks, 1, 1],
            threads: [threads, 1, 1],
        }
    }

    pub(crate) fn block_count(&self) -> u64 {
        (self.blocks.iter()).fold(1, |count, &size| count.saturating_mul(size.into()))
    }

    pub(crate) fn thread_count(&self) -> u32 {
        (self.threads.iter()).fold(1, |count, &size| count.saturating_mul(size))
    }

    /// A thread's number in the launch has its block's number above so many bits.
    pub(crate) fn block_bits(&self) -> u32 {
        self.thread_count().next_power_of_two().ilog2().max(5)
    }
}

/// A kernel with its arguments, and where it runs.
pub(crate) struct Launch {
    pub(crate) entry: usize,
    pub(crate) shape: Shape,
    pub(crate) parameters: Region,
    /// For each thread.
    pub(crate) stack_bytes: usize,
    pub(crate) device: usize,
    /// The other devices whose memory it may use.
    pub(crate) peers: Vec<usize>,
}

pub(super) struct GridState<'a> {
    pub(super) program: &'a Program,
    pub(super) launch: Launch,
    /// That of the launch's shape.
    pub(super) block_bits: u32,
    pub(super) memory: &'a mut Memory,
    pub(super) clock: Clock,
    /// The keys of the allocations that it has used. The last is the latest.
    pub(super) used: Vec<usize>,
    /// How often a warp has polled memory since a thread last changed any, or ended.
    pub(super) stalls: usize,
    /// Whether a thread has ended by `exit`, and not by returning.
    pub(super) has_given_up: bool,
    pub(super) spare_rooms: Vec<Room>,
}

impl GridState<'_> {
    /// The key of the allocation that an access at `address` is meant for.
    #[inline]
    pub(super) fn allocation_at(&mut self, address: u64) -> Result<usize, Fault> {
        match self.used.last() {
            Some(&key) if self.memory.allocations[key].addresses.contains(&address) => Ok(key),
            _ => self.find_allocation(address),
        }
    }

    fn find_allocation(&mut self, address: u64) -> Result<usize, Fault> {
        let key = self.memory.nearest(address)?;
        let allocation = &self.memory.allocations[key];
        let launch = &self.launch;
        let is_reachable = match allocation.origin {
            Origin::Allocated(owner) if launch.peers.contains(&owner) => true,
            origin => origin.device().is_none_or(|owner| owner == launch.device),
        };
        if !is_reachable {
            fail!(
                OutOfBounds,
                "device {} has no access to {allocation}",
                launch.device
            );
        }
        self.used.retain(|&other| other != key);
        self.used.push(key);
        Ok(key)
    }
}

pub(super) struct BlockState {
    pub(super) number: u32,
    pub(super) shared: Vec<Allocation>,
    /// The time of its last barrier.
    pub(super) barrier: u32,
}
