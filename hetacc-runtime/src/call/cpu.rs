//! A loop on all cores, on the host's own arrays.

use super::totals::{Parts, Totals};
use super::{Accumulate, Refusal, Request};
use crate::backend::Pass;
use crate::backend::cpu::Copies;
use crate::backend::cpu::threads::{self, Pool};
use crate::panic::Panic;
use crate::plan::{self, Verdict, Workers};
use crate::store::HostArray;
use crate::{report, trace};
use hetacc_kernels::cpu::{Ahead, Course};
use hetacc_kernels::frame::{Launch, RawArray};
use hetacc_kernels::grid::Grid;
use smallvec::SmallVec;
use std::time::Instant;

/// How the CPU's threads go through a grid's parts.
pub(super) struct OnThreads<'a> {
    pub(super) request: Request<'a>,
    pub(super) grid: Grid,
    arrays: SmallVec<[RawArray; 8]>,
    copies: Copies<'static>,
    course: Course,
}

impl<'a> Request<'a> {
    pub(super) fn on_host(self, accumulate: &mut Accumulate<'_>) -> Result<Totals, Refusal> {
        let footprint = &self.verdict.footprint;
        let steps = footprint
            .inner_steps
            .saturating_mul(footprint.counts.iter().product());
        let brevity = self.state.brevities.of(steps);
        let patience = brevity.patience();
        let threads =
            self.in_own_parts(patience.map_or_else(rayon_core::current_num_threads, |_| 1))?;
        self.bring_home();
        let start = Instant::now();
        let pool = patience.map_or(Pool::Program, |own| Pool::CallerUntil(start + own));
        let grid = threads.grid;
        let folding = self.folding;
        let run = |pass, totals: &Parts, prefixes: &Parts| {
            let launch = Launch::whole(grid, totals.first(), prefixes.first());
            // SAFETY: the arrays are home, and there is room for each part's total and prefix.
            unsafe { threads.run(pool, pass, launch) }
        };
        let parts = Parts::new(folding.total, &grid);
        let mut prefixes = Parts::new(folding.prefix, &grid);
        if folding.scans() {
            if run(Pass::Measure, &prefixes, &prefixes).is_some() {
                return Err(Refusal::MeasurePanicked);
            }
            accumulate(&mut prefixes);
        }
        let panic = run(self.main_pass(), &parts, &prefixes);
        if panic.is_some() && self.is_repeatable {
            return Err(Refusal::Repeat);
        }
        trace::ran_on_cpu(self.marked, Some(start), false);
        let mut tally = self.tally("cpu");
        tally.ran_on_host(Some(start));
        brevity.record(patience, tally.kernels.host);
        report::called(self.marked, &[tally]);
        match panic {
            Some(panic) => self.marked.raise(panic),
            None => Ok(Totals {
                grid,
                parts,
                queued: None,
            }),
        }
    }

    /// Its iterations in the parts that suit so many threads. Only a whole loop may have folds.
    pub(super) fn in_own_parts(self, threads: usize) -> Result<OnThreads<'a>, Refusal> {
        let footprint = &self.verdict.footprint;
        let outer = &self.stretch.outer;
        let is_tiled =
            self.compiled.is_strided && self.main_pass() == Pass::Fast && !self.folding.is_ordered;
        let workers = Workers::Threads {
            count: threads,
            is_light: self.compiled.is_light,
            is_tiled,
        };
        let mut counts = SmallVec::<[u64; 8]>::from_slice(&footprint.counts);
        counts[0] = outer.end - outer.start;
        let grid = plan::grid(&counts, footprint.depth, workers, self.folding);
        let grid = grid.ok_or(Refusal::TooManyIterations)?;
        Ok(self.in_parts_of(grid.starting_at(outer.start), is_tiled))
    }

    pub(super) fn in_parts_of(self, grid: Grid, is_tiled: bool) -> OnThreads<'a> {
        let Verdict {
            footprint, whole, ..
        } = self.verdict;
        let mut course = Course::new(is_tiled, self.main_pass() == Pass::Fast);
        if let [count] = footprint.counts[..] {
            let spans = self.arrays.iter().zip(&whole.spans).map(|(array, span)| {
                let size = array.element.size();
                let elements = span.len() - span.len() % count as usize;
                (array.first.addr() + span.start * size, elements * size)
            });
            course.ahead = Ahead::guess(count, spans);
        }
        OnThreads {
            request: self,
            grid,
            arrays: self.arrays.iter().map(HostArray::raw).collect(),
            copies: match grid.parts() {
                1 => Copies::none(),
                _ => Copies::choose(
                    self.compiled.gathered,
                    |array| self.arrays[array].bytes(),
                    grid.part_bits(),
                ),
            },
            course,
        }
    }
}

impl OnThreads<'_> {
    /// Returns the panic of the lowest iteration that has one.
    ///
    /// # Safety
    ///
    /// The launch is of this grid, and its totals and prefixes are the pass's. The elements that its
    /// parts touch are home, and no other work conflicts with them.
    pub(super) unsafe fn run(&self, pool: Pool, pass: Pass, launch: Launch) -> Option<Panic> {
        let job = self.request.job(None, pass, launch, &self.arrays);
        // SAFETY: by the contract, and the grid comes from the footprint.
        unsafe { threads::run(pool, &job, self.course, &self.copies) }
    }
}

impl Request<'_> {
    /// Runs the loop on this thread, if it is short.
    ///
    /// # Safety
    ///
    /// `arrays` are the host's, and `total` has room for that of the loop's reductions.
    pub(super) unsafe fn run_if_short(&self, arrays: &[RawArray], total: *mut u8) -> bool {
        let marked = self.marked;
        let (Some(grid), true) = (&self.verdict.one_part, self.compiled.is_light) else {
            return false;
        };
        let _span = self.span();
        if self.arrays.iter().any(|array| array.store.is_some()) {
            self.bring_home();
        }
        let job = self.job(
            None,
            Pass::Fast,
            Launch::whole(*grid, total, std::ptr::null()),
            arrays,
        );
        let start = (report::is_wanted() || trace::is_on()).then(Instant::now);
        // SAFETY: by the contract, and the footprint allows the fast pass on this one part.
        let panic = unsafe { threads::run_alone(&job, Course::new(false, true)) };
        if panic.is_some() && self.is_repeatable {
            return false;
        } else if start.is_some() {
            trace::ran_on_cpu(marked, start, false);
            let mut tally = self.tally("cpu");
            tally.ran_on_host(start);
            report::called(marked, &[tally]);
        }
        if let Some(panic) = panic {
            marked.raise(panic);
        }
        true
    }
}
