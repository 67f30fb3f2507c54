//! A loop on all cores, on the host's own arrays.

use super::totals::{Parts, Totals};
use super::{Accumulate, Refusal, Request};
use crate::backend::{Job, Pass};
use crate::capture::HostArray;
use crate::host::{Ahead, Copies, Course, threads};
use crate::plan::{self, Workers};
use crate::report::{self, Tally};
use hetacc_kernels::frame::Launch;
use smallvec::SmallVec;
use std::time::Instant;

impl Request<'_> {
    pub(super) fn on_host(
        self,
        mut tally: Tally,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Totals, Refusal> {
        let (marked, footprint, folding) = (self.marked, &self.verdict.footprint, self.folding);
        let pass = self.main_pass();
        let is_tiled = self.tuning.is_strided && pass == Pass::Fast && !folding.is_ordered;
        let workers = Workers::Threads {
            count: rayon::current_num_threads(),
            is_light: marked.description.is_light,
            is_tiled,
        };
        let grid = plan::grid(&footprint.counts, footprint.depth, workers, folding);
        let grid = grid.ok_or(Refusal::TooManyIterations)?;
        self.bring_home();
        let arrays: SmallVec<[_; 8]> = self.arrays.iter().map(HostArray::raw).collect();
        let copies = match grid.parts() {
            1 => Copies::none(),
            _ => Copies::choose(self.tuning.gathered, self.arrays, grid.part_bits()),
        };
        let mut course = Course::new(is_tiled, pass == Pass::Fast);
        course.ahead = Ahead::guess(&footprint.counts, self.arrays, &self.verdict.spans);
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
            unsafe { threads::run(&job, course, &copies) }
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
        let panic = run(pass, &parts, &prefixes);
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
