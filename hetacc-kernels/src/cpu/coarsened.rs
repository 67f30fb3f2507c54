//! Runs neighbouring iterations in step through all their inner loops, where those go down columns. Each step then takes
//! whole cache lines of a row, with vector instructions.

use super::traversal::Traversal;
use crate::frame::Launch;

/// Runs a part of a loop that has no total. `many` and `few` run so many iterations from these counters on.
///
/// The whole nest must be parallel.
#[inline(always)]
pub fn run_coarsened<const D: usize, const MANY: u32, const FEW: u32>(
    launch: &Launch,
    part: u32,
    traversal: &mut Traversal,
    many: impl Fn([u64; D]),
    few: impl Fn([u64; D]),
    one: impl Fn([u64; D]),
) {
    while let Some(block) = traversal.next::<D>(&launch.grid, part) {
        for row in 0..block.rows {
            let mut done = 0;
            while block.columns - done >= MANY {
                many(block.at(row, done.into()));
                done += MANY;
            }
            while block.columns - done >= FEW {
                few(block.at(row, done.into()));
                done += FEW;
            }
            (done..block.columns).for_each(|column| one(block.at(row, column.into())));
        }
    }
}
