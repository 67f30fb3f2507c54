//! What the runtime finds in a loop's generated code for the CPU.

use super::Traversal;
use crate::frame::{Launch, RawArray};
use crate::grid::Grid;

/// Runs one part of a launch, given the loop's values and its arrays. A panic unwinds.
pub type RunPart = unsafe fn(&Launch, *const u8, *const RawArray, u32, &mut Traversal);

/// The one symbol that such code exports.
#[repr(C)]
pub struct Code {
    /// For a call whose whole nest is parallel and in bounds, with the processor's wide instructions.
    pub fast: RunPart,
    /// For any call, on any processor.
    pub checked: RunPart,
    /// Updates the variables of the reductions and the scans.
    pub finish: unsafe fn(&Finish<'_>),
    /// Turns so many totals of a scan's first pass into the prefixes of its second, and stores that of all.
    pub accumulate: unsafe fn(*mut u8, usize, *mut u8),
    /// From that total, how many elements the loop pushes onto the `Vec` whose length is the variable with this number.
    pub pushed: unsafe fn(*const u8, usize) -> usize,
    /// Makes the print with this number, from the values of a [record](crate::shadow::output::Record). A panic unwinds.
    pub replay: unsafe fn(usize, *const u64),
    /// The size of one part's prefix.
    pub prefix_bytes: usize,
    /// Its alignment.
    pub prefix_align: usize,
    /// The size of one part's total.
    pub total_bytes: usize,
    /// Its alignment.
    pub total_align: usize,
    /// The reductions' [`LEAF_BITS`](crate::fold::Fold::LEAF_BITS).
    pub leaf_bits: u32,
    /// Whether the shape of their tree can change the result.
    pub is_ordered: bool,
}

/// A reduction's function, which updates its first operand.
pub type Join = unsafe fn(*mut u8, *mut u8);

/// What a loop has come to.
#[repr(C)]
pub struct Finish<'a> {
    /// Its iterations.
    pub grid: &'a Grid,
    /// The totals of the grid's parts, which are used as scratch.
    pub totals: *mut u8,
    /// The total of its scans.
    pub scanned: *const u8,
    /// Where each of its variables is.
    pub variables: *const *mut u8,
    /// Is set to the number of each before that is finished, which may panic.
    pub current: &'a core::cell::Cell<usize>,
    /// Is given `context`, a variable's number, three of its operands in a row, and its function.
    pub test: unsafe fn(*const u8, usize, *const u8, Join),
    /// What `test` needs.
    pub context: *const u8,
}
