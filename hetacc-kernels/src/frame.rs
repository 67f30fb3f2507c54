//! A kernel's first parameter, which the host and the device lay out alike. Each array's origin
//! follows as a parameter of its own.

use crate::grid::{Grid, MAX_NEST};
use crate::record::PanicRecord;
use crate::step::Step;

/// The threads of a block.
pub const BLOCK_THREADS: u32 = 1 << BLOCK_BITS;
/// A block has `1 << BLOCK_BITS` threads.
pub const BLOCK_BITS: u32 = 8;
/// A warp has `1 << WARP_BITS` lanes.
pub const WARP_BITS: u32 = 5;
/// The lanes of a warp.
pub const WARP_LANES: u32 = 1 << WARP_BITS;

/// What recursion may take of a thread's stack. The driver reserves that for each thread that a GPU can hold.
pub const RECURSION_BYTES: usize = 12 << 10;
/// What an iteration may have allocated at once. That is among its thread's variables, on any device.
pub const HEAP_BYTES: usize = 16 << 10;
/// Each value that a loop captures has so many bytes, after the [`Launch`].
pub const SLOT_BYTES: usize = 16;
/// The threads' copies of a scratch array are a multiple of so many bytes apart.
pub const SCRATCH_ALIGN: usize = 16;
/// In a jammed kernel, `1 << JAM_LANE_BITS` threads lie across a block.
pub const JAM_LANE_BITS: u32 = 4;
/// What the rows and columns of a jammed thread may read in one step, so that two boards of each fit shared memory.
pub const JAM_SHARED_BYTES: usize = 128;
/// Where a unit-stride access crosses, `1 << TRANSPOSE_BITS` threads lie across a block, which is a square.
pub const TRANSPOSE_BITS: u32 = 6;
/// A block whose windows are in shared memory takes a square of this side.
pub const WINDOW_SIDE: u32 = 64;
/// The rows of one of its threads are so far apart.
pub const WINDOW_ROW_STEP: u32 = 4;
/// A thread that updates a tile in place loads for so many iterations before it stores for any.
pub const IN_STEP: usize = 4;
/// A block has copies of no more `atomic` arrays.
pub const MOST_PRIVATE_ARRAYS: usize = 4;

/// The bytes that a block has for its copies of each of so many `atomic` arrays.
pub const fn private_room(arrays: usize) -> usize {
    if arrays <= 2 { 16 << 10 } else { 8 << 10 }
}

/// The side of the square of such elements that a block has for its windows.
pub const fn window_pitch(element_bytes: usize) -> usize {
    if element_bytes <= 4 { 97 } else { 73 }
}

/// Whether a block's warps can join totals of this size among themselves.
pub const fn blocks_join(total_bytes: usize, is_ordered: bool) -> bool {
    total_bytes <= if is_ordered { 64 } else { 256 }
}

/// The size of a kernel's first parameter, in slots: a [`Launch`], and then so many values.
pub const fn slots_in_parameter(values: usize) -> usize {
    size_of::<Launch>().div_ceil(SLOT_BYTES) + values
}

/// How the threads on a GPU share a part.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ThreadMap {
    /// A part has `1 << warp_bits` warps: one, or a whole block.
    pub warp_bits: u8,
    /// Whether all hoisted accesses are in bounds.
    pub is_in_bounds: bool,
    /// For tiles, whether a thread takes several iterations at once.
    pub unrolls: bool,
    /// In a scan, how many positions ahead a warp asks the cache for its unit-stride accesses, or 0. In one pass,
    /// by how many sections the measure is ahead of the body. In a group, how many rounds ahead it asks the cache.
    pub ahead: u32,
    /// The size of each `atomic` array of which a block has copies, or 0 for one that is too large.
    pub private_bytes: [u16; MOST_PRIVATE_ARRAYS],
    /// Where inner loops are split, how many groups share each iteration. Otherwise it is 0.
    pub pieces: u32,
    /// For tiles, how many each thread takes in turn.
    pub rounds: u32,
    /// For tiles, the padded count of the loop across, or 0 if that must not be rotated.
    pub period: u64,
    /// For tiles, what each loop gets of a thread's number and a round's.
    pub sides: [Side; MAX_NEST],
}

/// Some bits of a thread's number, and some of a round's.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(4))]
#[allow(missing_docs)]
pub struct Side {
    pub thread_shift: u8,
    pub thread_bits: u8,
    pub round_shift: u8,
    pub round_bits: u8,
}

/// What every kernel is told.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Launch {
    /// The iterations.
    pub grid: Grid,
    /// The first of the grid's parts that this launch runs.
    pub first_part: u32,
    /// The part after its last.
    pub end_part: u32,
    /// Who runs each part.
    pub thread_map: ThreadMap,
    /// Room for each part's total. For a sort, its table, and for split loops, the totals of their segments.
    pub totals: *mut u8,
    /// For a scan, its running values at the start of each part. For one in one pass, its look-back slots.
    pub prefixes: *const u8,
    /// Where a panic on the GPU is recorded.
    pub record: *mut PanicRecord,
    /// Where several launches share that, its number among them, from 1. It does nothing if an earlier one has panicked.
    pub turn: u8,
    /// A bit for each value whose slot has its address on the device instead.
    pub indirect: u32,
    /// What it does of a sort. For split loops, its level is the phase.
    pub step: Step,
}

impl Launch {
    /// Of all the grid's parts, with no record yet.
    #[inline]
    pub fn whole(grid: Grid, totals: *mut u8, prefixes: *const u8) -> Launch {
        Launch {
            grid,
            first_part: 0,
            end_part: grid.parts(),
            thread_map: ThreadMap::default(),
            totals,
            prefixes,
            record: core::ptr::null_mut(),
            turn: 0,
            indirect: 0,
            step: Step::default(),
        }
    }

    /// How many positions its parts have, less the padding after a single loop.
    #[inline(always)]
    pub fn positions(&self) -> u32 {
        let grid = &self.grid;
        let padded = self
            .end_part
            .wrapping_sub(self.first_part)
            .wrapping_shl(grid.part_bits());
        match grid.side_bits(0) == grid.part_bits() && grid.parts() == grid.slabs() {
            true => {
                let [first] = grid.origin(self.first_part);
                grid.count(0).wrapping_sub(first).min(padded.into()) as u32
            }
            false => padded,
        }
    }

    /// The parts that it runs.
    pub fn parts(&self) -> core::ops::Range<u32> {
        self.first_part..self.end_part
    }
}

/// An array as a back end holds it. Only the loop's footprint need be there.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawArray {
    /// Where element 0 is, or would be.
    pub origin: *mut u8,
    /// The length of the host's array.
    pub len: usize,
}

/// A list whose layout does not depend on the compiler's choices.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pair<First, Rest>(pub First, pub Rest);
