//! Runs a call on the CPU's threads, on the host's own arrays.
//!
//! The loop's code checks no index that the footprint has ruled on, so running it is `unsafe`. A [`Call`]
//! vouches for the footprint, and this module for the grid and the totals.

use super::{Call, Refusal, room};
use crate::backend::Version;
use crate::backend::cpu::threads::{self, Pool};
use crate::backend::cpu::{Copies, Parts, Totals, Variables};
use crate::coherence::HostArray;
use crate::panic::Panic;
use crate::plan::{self, Plan, Workers};
use crate::{report, trace};
use hetacc_kernels::cpu::{Ahead, Traversal};
use hetacc_kernels::frame::{Launch, RawArray};
use hetacc_kernels::grid::Grid;
use smallvec::SmallVec;
use std::mem::MaybeUninit;
use std::time::Instant;

/// How the CPU's threads go through a grid's parts.
pub(super) struct OnThreads<'a> {
    pub(super) call: Call<'a>,
    pub(super) grid: Grid,
    arrays: SmallVec<[RawArray; 8]>,
    copies: Copies<'static>,
    traversal: Traversal,
}

pub(super) fn run<'a>(call: Call<'a>, variables: &mut Variables) -> Result<Totals, Refusal> {
    let footprint = &call.plan.footprint;
    let steps = footprint
        .inner_steps
        .saturating_mul(footprint.counts.iter().product());
    let cutoff = call.state.serial_cutoffs.of(steps);
    let patience = cutoff.patience();
    let threads = in_own_parts(
        call,
        patience.map_or_else(rayon_core::current_num_threads, |_| 1),
    )?;
    call.download_operands();
    let start = Instant::now();
    let pool = patience.map_or(Pool::Program, |alone| Pool::CallerUntil(start + alone));
    let grid = threads.grid;
    let folding = call.folding;
    let code = call.compiled.code();
    let run = |version, totals: &Parts, prefixes: &Parts| {
        let launch = Launch::whole(grid, totals.first(), prefixes.first());
        // SAFETY: the grid and the version come from the call's footprint, and its elements have been downloaded. Each
        // pass below is given room for the totals that it writes, and any prefixes that it reads.
        unsafe { threads.run(pool, version, launch) }
    };
    let parts = Parts::new(folding.total, &grid);
    let prefixes = Parts::new(folding.prefix, &grid);
    if folding.scans() {
        if run(Version::Measure, &prefixes, &prefixes).is_some() {
            return Err(Refusal::MeasurePanicked);
        }
        // SAFETY: the first pass has run all parts with no panic.
        unsafe { variables.accumulate(code, &prefixes) };
        room::suffice(call.rooms, variables)
            .then_some(())
            .ok_or(Refusal::Repeat)?;
    }
    let panic = run(call.main_version(), &parts, &prefixes);
    let mut tally = call.tally("cpu");
    tally.ran_on_host(Some(start));
    if let Some(panic) = panic.as_ref().filter(|_| call.is_repeatable) {
        return Err(call.repeated(panic.as_stop(), &[tally]));
    }
    trace::ran_on_cpu(call.marked, Some(start), false);
    cutoff.record(patience, tally.kernels.host);
    report::called(call.marked, &[tally]);
    match panic {
        Some(panic) => call.marked.raise(panic),
        // SAFETY: no part has panicked, so each has written its total.
        None => Ok(unsafe { Totals::new(code, grid, parts, None) }),
    }
}

/// Its iterations in the parts that suit so many threads. Only a whole loop may have folds.
pub(super) fn in_own_parts<'a>(call: Call<'a>, threads: usize) -> Result<OnThreads<'a>, Refusal> {
    let footprint = &call.plan.footprint;
    let outer = &call.range.outer;
    let is_tiled = call.compiled.is_strided
        && call.main_version() == Version::Fast
        && !call.folding.is_ordered;
    let workers = Workers::Threads {
        count: threads,
        is_light: call.compiled.is_light,
        is_tiled,
        width_bits: call.compiled.width_on_cpu.ilog2(),
    };
    let mut counts = SmallVec::<[u64; 8]>::from_slice(&footprint.counts);
    counts[0] = outer.end - outer.start;
    let grid = plan::grid(&counts, footprint.depth, workers, call.folding);
    let grid = grid.ok_or(Refusal::TooManyIterations)?;
    Ok(in_parts_of(call, grid.starting_at(outer.start), is_tiled))
}

pub(super) fn in_parts_of<'a>(call: Call<'a>, grid: Grid, is_tiled: bool) -> OnThreads<'a> {
    let Plan {
        footprint, whole, ..
    } = call.plan;
    let mut traversal = Traversal::new(is_tiled, call.main_version() == Version::Fast);
    if let [count] = footprint.counts[..] {
        let spans = call.arrays.iter().zip(&whole.spans).map(|(array, span)| {
            let size = array.element.size();
            let elements = span.len() - span.len() % count as usize;
            (array.first.addr() + span.start * size, elements * size)
        });
        traversal.ahead = Ahead::guess(count, spans);
    }
    OnThreads {
        call,
        grid,
        arrays: call.arrays.iter().map(HostArray::raw).collect(),
        copies: match grid.parts() {
            1 => Copies::none(),
            _ => Copies::choose(
                call.compiled.privatised,
                |array| call.arrays[array].bytes(),
                grid.part_bits(),
            ),
        },
        traversal,
    }
}

impl OnThreads<'_> {
    /// Returns the panic of the lowest iteration that has one.
    ///
    /// # Safety
    ///
    /// The launch is of this grid, and the footprint allows that and the version. Its totals and prefixes are the
    /// pass's. The elements that its parts touch are on the host, and no other work conflicts with them.
    pub(super) unsafe fn run(&self, pool: Pool, version: Version, launch: Launch) -> Option<Panic> {
        let job = self.call.job(None, version, launch, &self.arrays);
        // SAFETY: the footprint allows the launch, and no other work conflicts with it. The job has the call's own
        // values and host arrays, for which the copies were chosen.
        unsafe { threads::run(pool, &job, self.traversal, &self.copies) }
    }
}

/// Runs the loop on this thread and updates its variables, if it is short.
#[inline]
pub(super) fn run_if_short(call: &Call<'_>, variables: &Variables) -> Option<Result<(), Panic>> {
    let marked = call.marked;
    let code = call.compiled.code();
    let grid = call.plan.one_part.as_ref()?;
    let mut total = [MaybeUninit::<u128>::uninit(); 16];
    let fits = code.total_bytes <= size_of_val(&total) && code.total_align <= align_of_val(&total);
    if !call.compiled.is_light || !fits || call.folding.scans() || call.compiled.sorted.is_some() {
        return None;
    }
    let total = total.as_mut_ptr().cast();
    let mut arrays = SmallVec::<[_; 8]>::new();
    call.arrays
        .iter()
        .for_each(|array| arrays.push(array.raw()));
    let span = call.span();
    if call.arrays.iter().any(|array| array.coherence.is_some()) {
        call.download_operands();
    }
    let launch = Launch::whole(*grid, total, std::ptr::null());
    let job = call.job(None, Version::Fast, launch, &arrays);
    let start = (report::is_wanted() || trace::is_on()).then(Instant::now);
    // SAFETY: a plan has `one_part` only if the fast code may run it all. The call's elements are on the host,
    // there is room for its total, and it has no prefixes.
    let panic = unsafe { threads::run_alone(&job, Traversal::new(false, true)) };
    if panic.is_some() && call.is_repeatable {
        return None;
    } else if start.is_some() {
        trace::ran_on_cpu(marked, start, false);
        let mut tally = call.tally("cpu");
        tally.ran_on_host(start);
        report::called(marked, &[tally]);
    }
    if let Some(panic) = panic {
        marked.raise(panic);
    }
    drop(span);
    // SAFETY: the grid's one part has not panicked, so it has written its total.
    Some(unsafe { variables.finish_from(marked, code, grid, total) })
}
