//! The steps of a sort, and the memory that they need. [`hetacc_kernels::sort`] has what each does.

use crate::description::Sort;
use hetacc_kernels::frame::{BLOCK_THREADS, Launch};
use hetacc_kernels::sort::{CPU_TILE, DIGITS, merge_items, radix_items, tile};
use hetacc_kernels::step::{Phase, Step};
use std::ops::Range;

/// A histogram has enough blocks to fill a GPU, and no more, since each adds to the same counts.
const HISTOGRAM_BLOCKS: usize = 1 << 10;
/// Each buffer starts at a multiple of so many bytes.
const BUFFER_ALIGN: usize = 256;

/// Where the elements are.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Buffer {
    Subject,
    /// One of the workspace's.
    Spare(usize),
}

struct Planned {
    phase: Phase,
    level: u32,
    from: Buffer,
    to: Buffer,
    parts: Range<u32>,
}

/// One sort. Its *workspace* is a table, and then its spare buffers.
pub(crate) struct SortPlan {
    steps: Vec<Planned>,
    /// The table's size. It starts as zeros.
    pub(crate) table_bytes: usize,
    buffer_bytes: usize,
    spares: usize,
}

impl SortPlan {
    /// For the loop's kernel, or else for its code for the CPU, which always merges.
    pub(crate) fn new(
        sort: Sort,
        len: usize,
        element_bytes: usize,
        is_for_kernel: bool,
    ) -> SortPlan {
        let mut plan = SortPlan {
            steps: Vec::new(),
            table_bytes: 0,
            buffer_bytes: (len * element_bytes).next_multiple_of(BUFFER_ALIGN),
            spares: 0,
        };
        let tiles = |size: usize| len.div_ceil(size);
        match (is_for_kernel, sort.key_bytes) {
            (true, Some(key_bytes)) => {
                plan.by_digits(tiles(tile(radix_items(element_bytes))), key_bytes)
            }
            (true, None) => plan.by_merging(
                tiles(tile(merge_items(element_bytes))),
                BLOCK_THREADS as usize,
                sort,
            ),
            (false, _) => plan.by_merging(tiles(CPU_TILE), 1, sort),
        }
        plan.table_bytes = plan.table_bytes.next_multiple_of(BUFFER_ALIGN);
        plan
    }

    fn by_digits(&mut self, tiles: usize, key_bytes: usize) {
        let sides = [Buffer::Subject, Buffer::Spare(0)];
        self.table_bytes = (key_bytes + tiles) * DIGITS * size_of::<u64>();
        self.spares = 1;
        self.add(Phase::Histogram, 0, sides, tiles.min(HISTOGRAM_BLOCKS));
        for byte in 0..key_bytes {
            self.add(
                Phase::Scatter,
                byte as u32,
                [sides[byte % 2], sides[1 - byte % 2]],
                tiles,
            );
        }
        if key_bytes % 2 == 1 {
            self.add(Phase::Commit, 0, [sides[1], sides[0]], tiles);
        }
    }

    /// A part finds so many `splits_each`.
    fn by_merging(&mut self, tiles: usize, splits_each: usize, sort: Sort) {
        let mut sides = [Buffer::Spare(0), Buffer::Spare(1)];
        self.table_bytes = tiles * size_of::<usize>();
        self.spares = tiles.min(2);
        self.add(Phase::Tiles, 0, [Buffer::Subject, sides[0]], tiles);
        for level in 0..tiles.next_power_of_two().ilog2() {
            self.add(Phase::Splits, level, sides, tiles.div_ceil(splits_each));
            self.add(Phase::Merge, level, sides, tiles);
            sides.reverse();
        }
        let last = [sides[0], Buffer::Subject];
        if sort.checks_ties {
            self.add(Phase::Ties, 0, last, tiles);
        }
        self.add(Phase::Commit, 0, last, tiles);
    }

    fn add(&mut self, phase: Phase, level: u32, [from, to]: [Buffer; 2], parts: usize) {
        let start = self.steps.last().map_or(0, |last| last.parts.end);
        let end = u32::try_from(start as usize + parts).expect("no memory holds so many tiles");
        self.steps.push(Planned {
            phase,
            level,
            from,
            to,
            parts: start..end,
        });
    }

    pub(crate) fn workspace_bytes(&self) -> usize {
        self.table_bytes + self.spares * self.buffer_bytes
    }

    /// Its launches, in order, with the subject and the workspace at these addresses.
    pub(crate) fn launches(
        &self,
        whole: Launch,
        subject: *mut u8,
        workspace: *mut u8,
    ) -> impl Iterator<Item = Launch> {
        let address = move |buffer| match buffer {
            Buffer::Subject => subject,
            Buffer::Spare(number) => {
                workspace.wrapping_add(self.table_bytes + number * self.buffer_bytes)
            }
        };
        self.steps.iter().map(move |step| Launch {
            first_part: step.parts.start,
            end_part: step.parts.end,
            totals: workspace,
            step: Step {
                phase: step.phase,
                level: step.level,
                from: address(step.from),
                to: address(step.to),
            },
            ..whole
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_reads_what_the_last_wrote_and_the_subject_has_the_result() {
        for key_bytes in [None, Some(1), Some(8)] {
            for len in [1, 5000, 1 << 20] {
                let sort = Sort {
                    key_bytes,
                    checks_ties: key_bytes.is_none(),
                    is_parallel: false,
                };
                let plan = SortPlan::new(sort, len, 4, true);
                let mut current = Buffer::Subject;
                for step in &plan.steps {
                    assert_eq!(step.from, current);
                    if ![Phase::Splits, Phase::Ties, Phase::Histogram].contains(&step.phase) {
                        assert!(step.to != current && step.to != Buffer::Spare(plan.spares));
                        current = step.to;
                    }
                }
                assert_eq!(current, Buffer::Subject);
            }
        }
    }
}
