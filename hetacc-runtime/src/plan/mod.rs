//! Decides how a call is to run: its launch geometry, its chunks, and its split over devices.
//!
//! A [`Plan`] is for one set of a loop's sizes, and is cached with the loop.
//!
//! Invariant: each decision is a function of plain data. Nothing here touches a device or an array.

mod choice;
mod chunks;
mod grid;
mod iterations;
pub(crate) mod pacing;
mod sort;
mod split;
mod streaming;
pub(crate) mod stretches;
mod threads;
mod tiles;

pub(crate) use choice::{ENOUGH_THREADS, Hardware, kernel, likely_steps};
pub(crate) use chunks::{Chunk, Chunking, Pipelining};
pub(crate) use grid::{Folding, Workers, finer, grid};
pub(crate) use iterations::IterationRange;
pub(crate) use sort::SortPlan;
pub(crate) use split::{Boundaries, RedundantHalo, Share, Split, granule};
pub(crate) use streaming::Streaming;
pub(crate) use threads::{launch_granule, redundant_halo_thread_map, sections_ahead};

use crate::auto::CachedDecision;
use crate::description::{Compiled, Kernel};
use crate::support::sync::Lock;
use hetacc_footprint::{Extent, Footprint, Model, Ranges, Undefined, analyse, extents};
use hetacc_kernels::frame::ThreadMap;
use hetacc_kernels::grid::Grid;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A plan for streaming tries several cuts for each device.
const REMEMBERED_CUTS: usize = 48;
const REMEMBERED_SPLITS: usize = 4;

/// All that follows from one set of a loop's inputs.
pub(crate) struct Plan {
    model: Model<'static>,
    granules: &'static [usize],
    pub(crate) inputs: Vec<i128>,
    pub(crate) footprint: Footprint,
    pub(crate) whole: IterationRange,
    /// The loop as one part, if it is independent, in bounds, and too short to share out when light.
    pub(crate) one_part: Option<Grid>,
    /// Whether elements that the loop overwrites are left out of its uploads. A panic then leaves some with no value.
    pub(crate) skips_uploads: bool,
    /// The same loop with no such gaps.
    with_all_uploads: OnceLock<Box<Plan>>,
    pub(crate) decision: CachedDecision,
    pub(crate) trust: pacing::Trust,
    /// The first that it was asked for.
    thread_maps: [OnceLock<(Question, Answer)>; 2],
    chunkings: Remembered<Chunking>,
    splits: Remembered<Split>,
    middles: Remembered<IterationRange>,
}

/// The address of a kernel, which settles what it folds, a number of devices, and whether its threads may unroll.
type Question = (usize, u64, bool);
type Answer = Option<(Grid, ThreadMap)>;

/// The latest last.
struct Remembered<T>(Lock<VecDeque<Arc<T>>>);

impl<T> Remembered<T> {
    fn find_or(&self, most: usize, is_it: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> Arc<T> {
        let known = self.0.lock().iter().rfind(|known| is_it(known)).cloned();
        known.unwrap_or_else(|| {
            let made = Arc::new(make());
            let mut all = self.0.lock();
            if all.len() == most {
                all.pop_front();
            }
            all.push_back(Arc::clone(&made));
            made
        })
    }
}

/// The model tells an element's fields apart, and only whole elements move.
fn in_elements(extents: &mut [Extent], granules: &[usize]) {
    for (extent, &granule) in extents.iter_mut().zip(granules) {
        *extent = extent.coarsened(granule);
    }
}

fn forget_overwrites(extents: &mut [Extent], skips_uploads: bool) {
    for extent in extents.iter_mut().filter(|_| !skips_uploads) {
        extent.replaced = Ranges::new();
    }
}

impl Plan {
    /// Those of its whole nest.
    pub(crate) fn iterations(&self) -> u64 {
        self.footprint
            .counts
            .iter()
            .fold(1, |product, &count| count.saturating_mul(product))
    }

    pub(crate) fn new(compiled: &Compiled, inputs: &[i128]) -> Result<Plan, Undefined> {
        let &Compiled {
            model, granules, ..
        } = compiled;
        let mut footprint = analyse(&model, inputs)?;
        let holds = |premise| hetacc_footprint::is_unhindered(premise, inputs);
        footprint.in_bounds = footprint.in_bounds && compiled.premises.iter().all(holds);
        // The model's later arrays are there only for its checks, and have no memory.
        footprint.arrays.truncate(compiled.arrays.len());
        in_elements(&mut footprint.arrays, granules);
        // What no push writes of its room is never read.
        for appended in compiled.appended {
            let room = &mut footprint.arrays[appended.array];
            room.read = Ranges::new();
            room.replaced = room.written.clone();
        }
        let writes = footprint
            .arrays
            .iter()
            .any(|extent| !extent.written.is_empty());
        Ok(Plan::from_footprint(
            model, granules, inputs, footprint, writes,
        ))
    }

    fn from_footprint(
        model: Model<'static>,
        granules: &'static [usize],
        inputs: &[i128],
        footprint: Footprint,
        skips_uploads: bool,
    ) -> Plan {
        let mut extents = footprint.arrays.clone();
        forget_overwrites(&mut extents, skips_uploads);
        Plan {
            model,
            granules,
            inputs: inputs.to_vec(),
            whole: IterationRange::new(0..footprint.counts[0], extents),
            one_part: grid::one_part(&footprint),
            footprint,
            skips_uploads,
            with_all_uploads: OnceLock::new(),
            decision: CachedDecision::default(),
            trust: pacing::Trust::default(),
            thread_maps: Default::default(),
            chunkings: Remembered(Lock::default()),
            splits: Remembered(Lock::default()),
            middles: Remembered(Lock::default()),
        }
    }

    pub(crate) fn with_all_uploads(&self) -> &Plan {
        self.with_all_uploads.get_or_init(|| {
            Box::new(Plan::from_footprint(
                self.model,
                self.granules,
                &self.inputs,
                self.footprint.clone(),
                false,
            ))
        })
    }

    /// As [`threads::thread_map`].
    pub(crate) fn thread_map(
        &self,
        kernel: &'static Kernel,
        folding: Folding,
        devices: u64,
        may_unroll: bool,
    ) -> Option<(Grid, ThreadMap)> {
        let question = (std::ptr::from_ref(kernel).addr(), devices, may_unroll);
        let work_out =
            || threads::thread_map(&self.footprint, kernel, folding, devices, may_unroll);
        let mut known =
            (self.thread_maps.iter()).map(|it| it.get_or_init(|| (question, work_out())));
        known
            .find(|(asked, _)| *asked == question)
            .map_or_else(work_out, |(_, known)| *known)
    }

    /// Whether a second run gives the same results, since the loop reads nothing that it writes.
    pub(crate) fn is_idempotent(&self) -> bool {
        self.footprint.arrays.iter().all(|extent| {
            !extent
                .written
                .iter()
                .any(|elements| extent.read.meets(elements))
        })
    }

    /// What the iterations with these outermost counters do to each array.
    fn extents(&self, outer: Range<u64>) -> Vec<Extent> {
        let mut touched = extents(&self.model, &self.inputs, outer).expect("it was analysed");
        in_elements(&mut touched, self.granules);
        forget_overwrites(&mut touched, self.skips_uploads);
        self.whole.narrow(touched)
    }

    /// So many iterations in the middle of the outermost loop.
    pub(crate) fn middle(&self, count: u64) -> Arc<IterationRange> {
        let start = self.whole.outer.end.saturating_sub(count) / 2;
        let outer = start..start + count;
        let make = || IterationRange::new(outer.clone(), self.extents(outer.clone()));
        self.middles.find_or(1, |known| known.outer == outer, make)
    }

    /// A range of whole slabs in `count` chunks, or in as many as it has slabs.
    pub(crate) fn chunking(
        &self,
        grid: Grid,
        range: &IterationRange,
        count: usize,
    ) -> Arc<Chunking> {
        let slabs = grid.slabs_at(range.outer.clone());
        let count = count.clamp(1, slabs.len());
        let is_it = |chunking: &Chunking| {
            chunking.grid == grid && chunking.chunks.len() == count && chunking.range == *range
        };
        let make = || Chunking::new(grid, range, count, |outer| self.extents(outer));
        self.chunkings.find_or(REMEMBERED_CUTS, is_it, make)
    }

    /// The loop in shares. `can_merge` says which arrays each may update a copy of.
    pub(crate) fn split(
        &self,
        boundaries: Boundaries,
        can_merge: impl Fn(usize) -> bool,
    ) -> Arc<Split> {
        let make = || Split::new(boundaries.clone(), can_merge, &|outer| self.extents(outer));
        self.splits.find_or(
            REMEMBERED_SPLITS,
            |split| split.boundaries == boundaries,
            make,
        )
    }
}
