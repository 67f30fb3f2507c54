//! Launches a call that finds all that it needs on its device, and has no result for the host but a few totals.
//!
//! Most steps of a time loop are such calls. Finding room and copies for them, only to need none, would take the host longer
//! than their kernels run.
//!
//! Invariant: the arrays' directories end as they would after an `Execution`.

use super::passes::{Ending, give_up};
use super::{Call, LaunchConfig, PARTS_WORTH_A_CHECKPOINT};
use crate::backend::cpu::{Parts, Totals};
use crate::backend::{Effects, Failure, PanicRecord};
use crate::coherence::{Locks, Subarray, allocation};
use crate::context::{self, Context, staging};
use crate::plan;
use crate::queue::Queue;
use hetacc_footprint::{Effect, Scope};
use hetacc_kernels::frame::{Launch, RawArray};
use smallvec::{SmallVec, smallvec};
use std::ptr;
use std::sync::Arc;

/// So many light steps take a GPU some microseconds.
const MOST_BRIEF_STEPS: u64 = 1 << 22;
/// The same for those of one iteration.
const MOST_SERIAL_STEPS: u64 = 1 << 10;
/// A snapshot takes a copy for each.
const MOST_WRITTEN_RANGES: usize = 8;

/// What a launch has that the host has not waited for.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras<'a> {
    /// The record that it shares with other launches, and its turn.
    pub(super) turn: Option<(&'a Arc<dyn PanicRecord>, u8)>,
    /// As a [`Launch`]'s.
    pub(super) indirect: u32,
    /// Where its totals go, if they stay on the device.
    pub(super) totals: Option<*mut u8>,
}

/// `None` for any other call. A failure that blames no device has changed no array.
pub(super) fn run(
    call: Call<'_>,
    config: &LaunchConfig,
    device: &'static Context,
) -> Result<Option<Ending>, Failure> {
    // SAFETY: there are no extras.
    unsafe { run_with(call, config, device, Extras::default()) }
}

/// # Safety
///
/// The values that are `indirect` are addresses of such floats, and the `totals` have room. Only the current stream uses either.
pub(super) unsafe fn run_with(
    call: Call<'_>,
    config: &LaunchConfig,
    device: &'static Context,
    extras: Extras<'_>,
) -> Result<Option<Ending>, Failure> {
    let compiled = call.compiled;
    let is_one_launch = config.measure.is_none()
        && compiled.scratch.is_empty()
        && compiled.sorted.is_none()
        && config.thread_map.pieces == 0
        && call.paced.is_none()
        && !call.is_async
        && (!config.main.may_panic || extras.turn.is_some());
    let stays = |array: usize| {
        call.range.spans[array].is_empty()
            || call.resident(array).is_some() && !call.arrays[array].is_wanted_on_host
    };
    if !is_one_launch || !(0..call.arrays.len()).all(stays) {
        return Ok(None);
    }
    let queue = Queue::current();
    let stream = queue.stream(device)?;

    let totals_bytes = match extras.totals {
        Some(_) => 0,
        None => call.folding.total.size() * config.grid.parts() as usize,
    };
    let mapped = match totals_bytes != 0 && device.backend.reaches_pinned() && !config.is_timed {
        true => staging::small_buffer(stream, totals_bytes)?,
        false => None,
    };
    if totals_bytes != 0 && mapped.is_none() {
        return Ok(None);
    }
    let residents: SmallVec<[_; 8]> = call.residents().collect();
    let mut locks = Locks::of(residents.iter().map(|(_, subarray)| subarray.coherence));
    let is_there = |(array, subarray): &(usize, Subarray<'_>)| {
        let locked = locks.get(subarray.coherence);
        let has = |elements| {
            locked
                .lacking(device, subarray.at_each(elements))
                .is_empty()
        };
        // A launch with a turn may leave any element as it is.
        allocation::is_whole_on(locked, device)
            && has(&call.range.needed[*array])
            && (extras.turn.is_none() || has(&call.range.extents[*array].written))
    };
    if !residents.iter().all(is_there) {
        return Ok(None);
    }

    let unused = call.arrays.iter().map(|array| RawArray {
        origin: ptr::null_mut(),
        len: array.len,
    });
    let mut arrays: SmallVec<[_; 8]> = unused.collect();
    let mut written = SmallVec::<[_; 4]>::new();
    let mut pending_panics = queue.pending_panics();
    for (array, subarray) in &residents {
        let locked = locks.get(subarray.coherence);
        allocation::reserve(locked, stream, 0..subarray.coherence.len())?;
        locked.label.complete(call.label(*array));
        pending_panics.extend(&locked.pending_panics);
        let size = call.arrays[*array].element.size();
        let origin = locked
            .origin(stream)
            .wrapping_add(subarray.elements.start * size);
        arrays[*array].origin = origin;
        let address = |element: usize| origin.addr() + element * size;
        let elements = call.range.extents[*array].written.iter();
        written.extend(elements.map(|it| address(it.start)..address(it.end)));
        for (elements, writes) in subarray.uses(&call.range.extents[*array]) {
            locked.order(stream, elements, writes)?;
        }
    }

    let totals = extras.totals.or(mapped.as_ref().map(|it| it.first));
    let launch = Launch {
        thread_map: config.thread_map,
        turn: extras.turn.map_or(0, |(_, turn)| turn),
        indirect: extras.indirect,
        ..Launch::whole(config.grid, totals.unwrap_or_default(), ptr::null())
    };
    let job = call.job(
        Some(config.main.kernel),
        config.main.version,
        launch,
        &arrays,
    );
    let event = || config.is_timed.then(|| stream.raw.event(true)).transpose();
    if config.is_timed {
        // The time that the driver takes to compile it is not the kernel's.
        device.backend.prepare(config.main.kernel)?;
    }
    let start = event()?;
    let effects = Effects {
        written: &written,
        totals_bytes,
        panic_record: extras.turn.map(|(record, _)| record),
        is_brief: is_brief(call),
        // A limit on memory has no room for snapshots, and atomic updates come in any order.
        may_run_ahead: device.budget.limit() == usize::MAX
            && extras.turn.is_none()
            && extras.indirect == 0
            && extras.totals.is_none()
            && written.len() <= MOST_WRITTEN_RANGES
            && (compiled.model.accesses.iter()).all(|it| it.effect != Effect::Shared),
    };
    // SAFETY: the footprint allows the kernel and its grid, whose totals have room. The replicas have all that it reads, and room
    // for the rest. The stream follows their other uses, and this one is entered before they are unlocked.
    let stepped = unsafe { stream.raw.step(job, effects) }.and_then(|()| match totals_bytes {
        0 => Ok(()),
        _ => context::check_sources(device),
    });
    if let Err(failure) = stepped {
        return Err(match failure {
            Failure::Broken(_) | Failure::Blamed(..) => {
                give_up(call, &mut locks, failure.on(device.name))
            }
            refusal => refusal,
        });
    }
    // The arrays may have changed now, so what fails from here on is left for a later wait to find.
    let timing = start.zip(event().ok().flatten()).map(<[_; 2]>::from);
    let is_long = config.grid.parts() as usize >= PARTS_WORTH_A_CHECKPOINT && totals_bytes == 0;
    let end = is_long
        .then(|| stream.checkpoint().ok())
        .flatten()
        .unwrap_or_else(|| stream.fence());
    for (array, subarray) in &residents {
        let locked = locks.get(subarray.coherence);
        let extent = &call.range.extents[*array];
        subarray
            .uses(extent)
            .for_each(|(elements, writes)| locked.used(elements, writes, end));
        if !extent.written.is_empty() {
            locked.pending_panics.extend(&pending_panics);
        }
    }

    let mut tally = call.tally(device.name);
    tally.launches = 1;
    tally.kernels.timings.extend(timing);
    tally.all = tally.kernels.clone();
    let totals = match &mapped {
        Some(mapped) => {
            let parts = Parts::new(call.folding.total, &config.grid);
            // SAFETY: the step has left each part's total in the buffer. If it has panicked, that is raised before they are used.
            unsafe {
                parts
                    .first()
                    .copy_from_nonoverlapping(mapped.first, totals_bytes);
                Totals::new(compiled.code(), config.grid, parts, None)
            }
        }
        None if extras.totals.is_some() => Totals::none(compiled.code(), config.grid),
        // SAFETY: its totals have no size.
        None => unsafe { Totals::new(compiled.code(), config.grid, Parts::none(), None) },
    };
    Ok(Some(Ending {
        outcome: Ok(totals),
        earlier: mapped.map(|_| pending_panics),
        tallies: smallvec![tally],
    }))
}

fn is_brief(call: Call<'_>) -> bool {
    let footprint = &call.plan.footprint;
    let iterations: u64 = footprint.counts.iter().product();
    let scopes = call.compiled.model.scopes.iter();
    let loops = scopes.filter(|it| matches!(it, Scope::Loop { .. })).count();
    let steps = match loops - footprint.counts.len() {
        0 => 1,
        _ if call.compiled.may_skip_steps => return false,
        1 => plan::likely_steps(footprint, &call.range.spans),
        _ if footprint.longest_inner.is_some() => footprint.inner_steps,
        _ => return false,
    };
    footprint.depth == footprint.counts.len()
        && steps <= MOST_SERIAL_STEPS
        && steps.saturating_mul(iterations) <= MOST_BRIEF_STEPS
}
