//! What the CPU does of a call, beside devices.

use super::work_queue::WorkQueue;
use super::{Call, LaunchConfig, Refusal};
use crate::backend::Failure;
use crate::call::cpu::{self, OnThreads};
use crate::coherence::Locks;
use crate::panic::Panic;
use crate::report::Tally;
use crate::trace;
use std::ops::Range;
use std::time::Instant;

pub(super) struct CpuShare<'a> {
    pub(super) threads: OnThreads<'a>,
    work_queue: Option<&'a WorkQueue<'a>>,
    /// With the first outermost counter of the parts that had it.
    pub(super) panic: Option<(u64, Panic)>,
    pub(super) tally: Tally,
}

impl<'a> CpuShare<'a> {
    /// Brings its elements to the host.
    pub(super) fn new(
        call: Call<'a>,
        config: &LaunchConfig,
        work_queue: Option<&'a WorkQueue<'a>>,
    ) -> Result<CpuShare<'a>, Refusal> {
        let folding = call.folding;
        // Totals and chunks are those of the devices' parts.
        let threads = match folding.total.size() != 0 || folding.scans() || work_queue.is_some() {
            true => cpu::in_parts_of(call, config.grid, false),
            false => cpu::in_own_parts(call, rayon_core::current_num_threads())?,
        };
        call.download_operands();
        Ok(CpuShare {
            threads,
            work_queue,
            panic: None,
            tally: call.tally("cpu"),
        })
    }

    /// Gives `run_parts` each range of parts that is the CPU's, once. That returns their lowest panic.
    pub(super) fn run(&mut self, run_parts: impl Fn(&OnThreads<'a>, Range<u32>) -> Option<Panic>) {
        let grid = self.threads.grid;
        let start = Instant::now();
        let mut assigned = Some(self.threads.call.range.outer.clone());
        let mut iterations = 0;
        let mut next = || match self.work_queue {
            Some(work_queue) => work_queue.next_chunk().map(|chunk| chunk.outer.clone()),
            None => assigned.take(),
        };
        while let Some(outer) = next() {
            iterations += outer.end - outer.start;
            if let Some(panic) = run_parts(&self.threads, grid.parts_at(outer.clone())) {
                self.panic = Some((outer.start, panic));
                self.work_queue.inspect(|work_queue| work_queue.cancel());
            }
        }
        trace::ran_on_cpu(self.threads.call.marked, Some(start), false);
        self.tally.iterations = iterations;
        self.tally.ran_on_host(Some(start));
    }

    /// Takes what it has written from the devices, which may have uploaded some of that meanwhile.
    pub(super) fn note_writes(&self, locks: &mut Locks<'_>) -> Result<(), Failure> {
        let call = self.threads.call;
        for (array, subarray) in call.residents() {
            for offsets in call.range.extents[array].written.iter() {
                locks
                    .get(subarray.coherence)
                    .hand_to_host(subarray.at(offsets), call.marked.site())?;
            }
        }
        Ok(())
    }
}
