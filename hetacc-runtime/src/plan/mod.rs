//! Decisions, as functions from data to a plan. Back ends only carry plans out.

mod chunks;
mod grid;
mod streaming;

pub(crate) use chunks::{Cut, Pace};
pub(crate) use grid::{Folding, Workers, grid};
pub(crate) use streaming::Streaming;

use crate::sync::Lock;
use hetacc_footprint::{Footprint, Model, Ranges, Undefined, analyse, extents};
use hetacc_kernels::grid::Grid;
use std::ops::Range;
use std::sync::Arc;

/// All that follows from one set of a loop's inputs.
pub(crate) struct Verdict {
    model: Model<'static>,
    pub(crate) inputs: Vec<i128>,
    pub(crate) footprint: Footprint,
    /// For each array, what a copy must have before the loop.
    pub(crate) needed: Vec<Ranges>,
    /// For each array, its elements from the lowest to the highest that the loop touches.
    pub(crate) spans: Vec<Range<usize>>,
    last_cut: Lock<Option<Arc<Cut>>>,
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
            footprint,
            last_cut: Lock::default(),
        })
    }

    /// The loop in `count` chunks, or in as many as it has slabs.
    pub(crate) fn cut(&self, grid: Grid, count: usize) -> Arc<Cut> {
        let count = count.clamp(1, grid.slabs() as usize);
        let last = self.last_cut.lock().clone();
        let known = last.filter(|cut| cut.grid == grid && cut.chunks.len() == count);
        known.unwrap_or_else(|| {
            let of = |outer| extents(&self.model, &self.inputs, outer).expect("it was analysed");
            let cut = Arc::new(Cut::new(grid, count, &self.footprint.arrays, of));
            *self.last_cut.lock() = Some(Arc::clone(&cut));
            cut
        })
    }
}
