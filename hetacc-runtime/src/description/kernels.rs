//! A loop's kernels, and how the threads of each take iterations: its launch geometry.

use hetacc_kernels::fold::{MOST_SEGMENTS, SCAN_SECTION_BITS};
use hetacc_kernels::frame::{BLOCK_BITS, Launch, RawArray, ThreadMap, WARP_BITS};
use hetacc_kernels::grid::Grid;
use std::alloc::Layout;

/// The kernels of a loop, for one choice of its function's generic arguments.
pub struct Kernels {
    /// For the whole nest in parallel, with all hoisted accesses in bounds.
    pub fast: &'static Kernel,
    /// For any other call.
    pub checked: &'static Kernel,
    /// The first pass of a scan.
    pub measure: Option<&'static Kernel>,
    /// Both passes of a scan at once, for a call that is in bounds.
    pub one_pass: Option<&'static Kernel>,
    /// In place of the fast one, with a warp for each iteration. It may be the fast one.
    pub wide: Option<&'static Kernel>,
    /// The same with a smaller group.
    pub narrow: Option<&'static Kernel>,
    /// The same with many groups for each iteration.
    pub split: Option<&'static Kernel>,
    /// In place of the fast one, with a window in shared memory.
    pub windowed: Option<&'static Kernel>,
    /// In place of the fast one, with smaller squares.
    pub medium: Option<&'static Kernel>,
    /// The same with no squares.
    pub small: Option<&'static Kernel>,
    /// The same with large squares, on tensor cores.
    pub tensor: Option<&'static Kernel>,
    /// In place of the fast one, where `atomic` arrays are small.
    pub private: Option<&'static Kernel>,
}

/// One entry point, named `kernel`, in a module of its own.
pub struct Kernel {
    /// The module, with a NUL at its end.
    pub ptx: &'static str,
    /// If that needs some arrays to start at a multiple of 16 bytes, which those are, and a module that does not.
    pub unaligned: Option<(&'static [usize], &'static str)>,
    /// How its threads take iterations.
    pub shape: Shape,
    /// Whether it has any way to panic.
    pub can_panic: bool,
    /// The stack that a thread needs, or 0 where the driver can tell.
    pub stack_bytes: usize,
}

/// How a kernel's threads take iterations.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Shape {
    /// Each takes `1 << width_bits` neighbours at a time.
    Line { width_bits: u32 },
    /// The same, and each block has its own copies of those of these arrays that fit.
    Private {
        width_bits: u32,
        arrays: &'static [usize],
    },
    /// Each takes a run of a scan.
    Scan,
    /// The same, and each block takes one section. If it `gives_up`, a panic leaves any iterations undone.
    ScanInOnePass { gives_up: bool },
    /// Each block takes a tile of one of a sort's steps.
    Sort,
    /// `1 << size_bits` of them take each iteration together, and share so many inner loops. Those may go along rows, which
    /// neighbouring iterations do not share, and may have a part that runs in the serial order.
    Groups {
        size_bits: u32,
        /// Whether they have one lane of each warp, and are no neighbours.
        spans_warps: bool,
        loops: usize,
        is_along_rows: bool,
        has_recurrence: bool,
    },
    /// Several such groups share each of an iteration's loops. Each loop takes a launch, and so does the rest.
    Split {
        size_bits: u32,
        loops: u32,
        /// The room for the total of a segment.
        total_bytes: usize,
    },
    /// Neighbours go across one loop, and each takes some rows down another, and some columns.
    Tiles {
        across: usize,
        down: usize,
        row_bits: u32,
        column_bits: u32,
        work: Work,
    },
}

/// What the iterations of a tile do together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// They have their loads in flight at once.
    Rows,
    /// They exchange the elements of an access that runs down.
    Transposed,
    /// They go through an inner loop in step.
    Jammed,
    /// They go through all of the body in step.
    Coarsened,
    /// The same, with a window in shared memory, whose sides are at most so long.
    Windowed(u64),
}

impl Kernel {
    /// The module for a launch with these arrays.
    pub(crate) fn module(&self, arrays: &[RawArray]) -> &'static str {
        let is_aligned = |&array: &usize| arrays[array].origin.addr().is_multiple_of(16);
        match self.unaligned {
            Some((aligned, general)) if !aligned.iter().all(is_aligned) => general,
            _ => self.ptx,
        }
    }
}

impl Shape {
    /// How many iterations a block is in at one time.
    pub(crate) fn iterations_at_once(self) -> usize {
        match self {
            Shape::Groups { size_bits, .. } => 1 << (BLOCK_BITS - size_bits),
            _ => 1 << BLOCK_BITS,
        }
    }

    /// How many launches it takes for each set of parts.
    pub(crate) fn phases(self) -> u32 {
        match self {
            Shape::Split { loops, .. } => loops + 1,
            _ => 1,
        }
    }

    /// The room that each part needs to pass totals from one of those to the next.
    pub(crate) fn room_of_a_part(self) -> Layout {
        let bytes = match self {
            Shape::Split {
                size_bits,
                loops,
                total_bytes,
            } => ((loops * MOST_SEGMENTS) as usize * total_bytes) << (BLOCK_BITS - size_bits),
            _ => 0,
        };
        Layout::array::<u128>(bytes / size_of::<u128>()).expect("a part has few iterations")
    }
}

pub(crate) fn sections(grid: &Grid) -> u32 {
    grid.count(0).div_ceil(1 << SCAN_SECTION_BITS) as u32
}

/// How many blocks a launch needs.
pub(crate) fn blocks(launch: &Launch, shape: Shape) -> u32 {
    let parts = launch.parts().len() as u32;
    match shape {
        Shape::ScanInOnePass { .. } => sections(&launch.grid) + launch.thread_map.ahead,
        Shape::Sort => parts,
        Shape::Split {
            size_bits, loops, ..
        } => {
            let pieces = if launch.step.level == loops {
                1
            } else {
                launch.thread_map.pieces
            };
            (launch.positions() * pieces).div_ceil(1 << (BLOCK_BITS - size_bits))
        }
        _ => parts.div_ceil(parts_in_a_block(launch)),
    }
}

/// How many the whole grid fills.
pub(crate) fn whole_blocks(grid: &Grid, thread_map: &ThreadMap) -> u32 {
    let blocks = grid.parts() >> (BLOCK_BITS - WARP_BITS - u32::from(thread_map.warp_bits));
    blocks.saturating_mul(thread_map.pieces.max(1))
}

pub(crate) fn parts_in_a_block(launch: &Launch) -> u32 {
    1 << (BLOCK_BITS - WARP_BITS - u32::from(launch.thread_map.warp_bits))
}
