//! Runs a sort on the CPU: by its steps on many threads, or as it is written where that is faster.

use super::{Call, Refusal, cpu};
use crate::backend::Version;
use crate::backend::cpu::threads::Pool;
use crate::backend::cpu::{Parts, Totals};
use crate::description::Sorted;
use crate::plan::SortPlan;
use crate::{report, trace};
use hetacc_kernels::frame::Launch;
use hetacc_kernels::sort::CPU_TILE;
use std::time::Instant;

/// `std`'s sort is about as fast as the steps are on so many threads.
const LEAST_THREADS: usize = 4;

pub(super) fn run(call: Call<'_>, Sorted { array, sort }: Sorted) -> Result<Totals, Refusal> {
    let len = call.plan.footprint.counts[0] as usize;
    let count = rayon_core::current_num_threads();
    if sort.is_parallel || count.min(len / CPU_TILE) < LEAST_THREADS {
        return Err(Refusal::AsWritten);
    }
    let subject = &call.arrays[array];
    let plan = SortPlan::new(sort, len, subject.element.size(), false);
    let mut workspace = Vec::<usize>::new();
    workspace
        .try_reserve_exact(plan.workspace_bytes() / size_of::<usize>())
        .map_err(|_| Refusal::AsWritten)?;
    let threads = cpu::in_own_parts(call, count)?;
    call.download_operands();
    let start = Instant::now();
    let whole = Launch::whole(threads.grid, std::ptr::null_mut(), std::ptr::null());
    for launch in plan.launches(
        whole,
        call.subject(|_| subject.first),
        workspace.as_mut_ptr().cast(),
    ) {
        // SAFETY: the sort is in bounds, its elements are on the host, and the plan has made each step for this workspace.
        if unsafe { threads.run(Pool::Program, Version::Fast, launch) }.is_some() {
            return Err(Refusal::Repeat);
        }
    }
    trace::ran_on_cpu(call.marked, Some(start), false);
    let mut tally = call.tally("cpu");
    tally.ran_on_host(Some(start));
    report::called(call.marked, &[tally]);
    // SAFETY: a sort has no reduction, so its parts have no totals to write.
    Ok(unsafe { Totals::new(call.compiled.code(), threads.grid, Parts::none(), None) })
}
