//! Decisions, as functions from data to a plan. Back ends only carry plans out.

mod chunks;
mod grid;
mod streaming;
mod team;
mod tiles;

pub(crate) use chunks::{Chunk, Cut, Pace};
pub(crate) use grid::{Folding, Workers, grid};
pub(crate) use streaming::Streaming;
pub(crate) use team::{blocks, kernel, sections_ahead, team};

use crate::sync::Lock;
use hetacc_footprint::{Footprint, Model, Ranges, Undefined, analyse, extents};
use hetacc_kernels::grid::Grid;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

const REMEMBERED_CUTS: usize = 12;

/// All that follows from one set of a loop's inputs.
pub(crate) struct Verdict {
    model: Model<'static>,
    pub(crate) inputs: Vec<i128>,
    pub(crate) footprint: Footprint,
    /// For each array, what a copy must have before the loop.
    pub(crate) needed: Vec<Ranges>,
    /// For each array, its elements from the lowest to the highest that the loop touches.
    pub(crate) spans: Vec<Range<usize>>,
    /// The loop as one part, if it is independent, in bounds, and too short to share out when light.
    pub(crate) one_part: Option<Grid>,
    /// The latest last. A plan for streaming tries several.
    cuts: Lock<VecDeque<Arc<Cut>>>,
}

impl Verdict {
    pub(crate) fn new(model: Model<'static>, inputs: &[i128]) -> Result<Verdict, Undefined> {
        let footprint = analyse(&model, inputs)?;
        Ok(Verdict {
            model,
            inputs: inputs.to_vec(),
            needed: footprint.arrays.iter().map(|own| own.needed()).collect(),
            spans: footprint
                .arrays
                .iter()
                .map(|own| own.touched().hull())
                .collect(),
            one_part: grid::one_part(&footprint),
            footprint,
            cuts: Lock::default(),
        })
    }

    /// The loop in `count` chunks, or in as many as it has slabs.
    pub(crate) fn cut(&self, grid: Grid, count: usize) -> Arc<Cut> {
        let count = count.clamp(1, grid.slabs() as usize);
        let is_it = |cut: &&Arc<Cut>| cut.grid == grid && cut.chunks.len() == count;
        let known = self.cuts.lock().iter().find(is_it).cloned();
        known.unwrap_or_else(|| {
            let of = |outer| extents(&self.model, &self.inputs, outer).expect("it was analysed");
            let cut = Arc::new(Cut::new(grid, count, &self.footprint.arrays, of));
            let mut cuts = self.cuts.lock();
            if cuts.len() == REMEMBERED_CUTS {
                cuts.pop_front();
            }
            cuts.push_back(Arc::clone(&cut));
            cut
        })
    }
}
