//! What exists only on the CPU: how one thread runs one part of a grid.

mod ahead;
mod coarsened;
mod code;
mod lanes;
mod part;
mod scan;
mod sort;
mod stack;
mod traversal;
pub mod tree;
mod turns;

pub use ahead::Ahead;
pub use coarsened::run_coarsened;
pub use code::{Code, Finish, Join, RunPart};
pub use lanes::run_in_lanes;
pub use sort::sort;
pub use traversal::{Peers, TILE_HEIGHT_BITS, Traversal};
pub use turns::{Carried, MOST_CARRIED_BYTES, run_in_turns};

use crate::fold::Fold;
use crate::frame::Launch;

/// Runs a part and stores its total. Where the traversal `measures`, that is the first pass of a scan.
///
/// # Safety
///
/// The launch has room for each part's total of this pass, and for a scan's second pass each part's
/// prefix. Unless `CHECKED`, the whole nest is parallel.
#[inline(always)]
pub unsafe fn run<const CHECKED: bool, const D: usize, Ops: Fold, Scans: Fold>(
    launch: &Launch,
    part: u32,
    traversal: &mut Traversal,
    ops: Ops,
    scans: Scans,
    measure: impl Fn([u64; D], &mut Scans::Total),
    main: impl Fn([u64; D], &mut Ops::Total, Scans::Total),
) {
    let grid = &launch.grid;
    let slot = part as usize;
    let total = if const { size_of::<Scans::Total>() != 0 } {
        if traversal.measures {
            let total = part::fold(grid, part, traversal, scans, measure);
            // SAFETY: this pass has room for each part's total of the scans.
            return unsafe { launch.totals.cast::<Scans::Total>().add(slot).write(total) };
        }
        // SAFETY: this pass has each part's prefix.
        let prefix = unsafe { launch.prefixes.cast::<Scans::Total>().add(slot).read() };
        scan::run(grid, part, traversal, ops, scans, prefix, measure, main)
    } else if const { CHECKED && D > 1 } {
        part::fold(grid, part, traversal, ops, |first, total| {
            grid.each_serial(first, |at| main(at, total, scans.empty()));
        })
    } else {
        part::fold(
            grid,
            part,
            traversal,
            ops,
            #[inline(always)]
            |at, total| main(at, total, scans.empty()),
        )
    };
    // SAFETY: this pass has room for each part's total of the reductions.
    unsafe { launch.totals.cast::<Ops::Total>().add(slot).write(total) }
}
