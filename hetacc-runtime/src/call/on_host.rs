//! A loop on all cores, on the host's own arrays.

use super::totals::{Parts, Totals};
use super::{Accumulate, Refusal, Request};
use crate::backend::{Job, Pass};
use crate::host::threads;
use crate::plan::{self, Workers};
use crate::report::{self, Tally};
use hetacc_kernels::frame::{Launch, RawArray};
use smallvec::SmallVec;
use std::time::Instant;

impl Request<'_> {
    pub(super) fn on_host(
        self,
        mut tally: Tally,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Totals, Refusal> {
        let (marked, footprint, folding) = (self.marked, &self.verdict.footprint, self.folding);
        let workers = Workers::Threads {
            count: rayon::current_num_threads(),
            is_light: marked.description.is_light,
        };
        let grid = plan::grid(&footprint.counts, footprint.depth, workers, folding);
        let grid = grid.ok_or(Refusal::TooManyIterations)?;
        self.bring_home();
        let arrays = self.arrays.iter().map(|array| RawArray {
            origin: array.first,
            len: array.len,
        });
        let arrays: SmallVec<[_; 8]> = arrays.collect();
        let run = |pass, totals: &Parts, prefixes: &Parts| {
            let job = Job {
                marked,
                body: self.body,
                kernel: None,
                pass,
                launch: Launch::whole(grid, totals.first(), prefixes.first()),
                arrays: &arrays,
            };
            // SAFETY: the grid and the pass come from the footprint, and these are the host's arrays.
            unsafe { threads::run(&job) }
        };
        let start = report::is_wanted().then(Instant::now);
        let (parts, mut prefixes) = (
            Parts::new(folding.total, &grid),
            Parts::new(folding.prefix, &grid),
        );
        if folding.scans() {
            if run(Pass::Measure, &prefixes, &prefixes).is_some() {
                return Err(Refusal::MeasurePanicked);
            }
            accumulate(&mut prefixes);
        }
        let panic = run(self.main_pass(), &parts, &prefixes);
        tally.kernel_time = start.map(|start| start.elapsed()).unwrap_or_default();
        report::called(marked, &tally);
        match panic {
            Some(panic) => panic.raise_in(marked),
            None => Ok(Totals {
                grid,
                parts,
                queued: None,
            }),
        }
    }
}
