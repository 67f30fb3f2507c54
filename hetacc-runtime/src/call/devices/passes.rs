//! Takes all shares of a call through its passes: two for a scan, and else one.
//!
//! The work is queued, and is waited for only if the caller needs a result, or a panic.
//!
//! An [`Execution`] owns the shares with their placements, so it is what can vouch for a pass and its totals.

use super::cpu_share::CpuShare;
use super::launch::{DevicePass, Step};
use super::placement::{Placed, Placement};
use super::share::DeviceShare;
use super::{Call, KernelChoice, LaunchConfig, Refusal};
use crate::backend::cpu::threads::Pool;
use crate::backend::cpu::{Parts, Totals, Variables};
use crate::backend::{Direction, Failure, PanicRecord};
use crate::call::cpu::OnThreads;
use crate::call::room;
use crate::coherence::Locks;
use crate::context::{Allocation, Context, DeviceFailure, Fence, Host, Transfer, transfer};
use crate::description::Shape;
use crate::panic::Panic;
use crate::pending_panics::{PanicRecords, PendingPanic, PendingPanics};
use crate::plan::Split;
use crate::queue::Queue;
use crate::report::Tally;
use crate::trace::Cause;
use hetacc_kernels::frame::Launch;
use smallvec::SmallVec;
use std::iter::once;
use std::ops::Range;
use std::sync::Arc;
use std::thread;

pub(super) type DeviceShares<'a> = Vec<DeviceShare<'a>>;

pub(super) struct Execution<'a> {
    /// For the whole loop.
    call: Call<'a>,
    config: &'a LaunchConfig,
    queue: Queue,
    shares: DeviceShares<'a>,
    cpu_share: Option<CpuShare<'a>>,
    placed: Placed<'a>,
    /// Whether one's copies could meet the host's elements that another writes.
    is_interleaved: bool,
    is_awaited: bool,
}

/// What is left for the caller once the arrays are unlocked.
pub(super) struct Ending {
    pub(super) outcome: Result<Totals, Panic>,
    /// If the loop was waited for, the queued loops before it.
    pub(super) earlier: Option<PendingPanics>,
    /// In the order of the shares.
    pub(super) tallies: SmallVec<[Tally; 1]>,
}

impl<'a> Execution<'a> {
    /// Finds room. No array changes yet.
    pub(super) fn start(
        call: Call<'a>,
        config: &'a LaunchConfig,
        queue: Queue,
        shares: DeviceShares<'a>,
        cpu_share: Option<CpuShare<'a>>,
        split: Option<&Split>,
    ) -> Result<Execution<'a>, Refusal> {
        let is_interleaved = split.is_some_and(|split| split.is_interleaved);
        // The members of a fused loop may fit one at a time.
        // Chunks run side by side, and there is one set of scratch copies.
        let may_chunk =
            !is_interleaved && call.compiled.scratch.is_empty() && call.compiled.sorted.is_none();
        let may_stream = may_chunk && !call.marked.is_fused();
        let placed = super::allocation::place(call, &shares, may_stream, may_chunk)?;
        Ok(Execution {
            call,
            config,
            queue,
            shares,
            cpu_share,
            placed,
            is_interleaved,
            is_awaited: false,
        })
    }

    /// The same for a call that one device runs.
    pub(super) fn start_whole(
        call: Call<'a>,
        config: &'a LaunchConfig,
        device: &'static Context,
    ) -> Result<Execution<'a>, Refusal> {
        let queue = Queue::current();
        let share = DeviceShare::new(call, config, &queue, device)?;
        Execution::start(call, config, queue, [share].into(), None, None)
    }

    /// Makes the caller wait for its end, if that `is_needed`.
    pub(super) fn awaited(self, is_needed: bool) -> Execution<'a> {
        Execution {
            is_awaited: is_needed,
            ..self
        }
    }

    pub(super) fn run(mut self, variables: &mut Variables) -> Result<Ending, Refusal> {
        let prefixes = Parts::new(self.call.folding.prefix, &self.config.grid);
        if let Some(choice) = self.config.measure {
            match self.measure(choice, &prefixes, variables) {
                Ok(true) if room::suffice(self.call.rooms, variables) => {}
                Ok(true) => return Err(Refusal::Repeat),
                Ok(false) => return Err(Refusal::MeasurePanicked),
                Err(shortage) => return Err(self.break_off(shortage).into()),
            }
        }
        self.end(&prefixes)
    }

    fn end(mut self, prefixes: &Parts) -> Result<Ending, Refusal> {
        let (device, failure) = match self.finish(prefixes) {
            Ok(ending) => return Ok(ending),
            Err(shortage) => self.break_off(shortage),
        };
        Err((device, give_up(self.call, &mut self.placed.locks, failure)).into())
    }

    /// Once arrays may have changed, no failure is one to fall back from.
    fn break_off(&self, (device, failure): DeviceFailure) -> DeviceFailure {
        self.shares.iter().for_each(|share| _ = share.stream.wait());
        (device, failure.on(device.name))
    }

    fn each(&self) -> impl Iterator<Item = (&DeviceShare<'a>, &Placement<'a>)> {
        self.shares.iter().zip(&self.placed.each)
    }

    /// Runs a scan's first pass. False if it panics.
    fn measure(
        &mut self,
        choice: KernelChoice,
        prefixes: &Parts,
        variables: &mut Variables,
    ) -> Result<bool, DeviceFailure> {
        self.queue_pass(choice, prefixes, prefixes)?;
        for (share, placement) in self.each() {
            for parts in &share.ran {
                let copy = transfer_of(prefixes, placement.prefixes_origin(share), parts);
                // SAFETY: both sides have room for these parts. The pass that writes them is earlier in this
                // stream, and the host's side is finished on return.
                unsafe { transfer::copy(share.stream, Direction::Down, once(copy)) }
                    .map_err(share.blame())?;
            }
            share.end.wait().map_err(share.blame())?;
        }
        if self.lowest_panic(choice)?.is_some() {
            return Ok(false);
        }
        // SAFETY: no part has panicked. The CPU has written its totals, and the devices' have come down.
        unsafe { variables.accumulate(self.call.compiled.code(), prefixes) };
        for (share, placement) in self.each() {
            let copy = transfer_of(prefixes, placement.prefixes_origin(share), &share.parts);
            // SAFETY: the placement has room for each part's prefix, and its only other use came earlier in this stream.
            unsafe { transfer::copy(share.stream, Direction::Up, once(copy)) }
                .map_err(share.blame())?;
        }
        Ok(true)
    }

    /// Queues a pass on every device, and runs the CPU's share, which writes its own to `totals`.
    fn queue_pass(
        &mut self,
        choice: KernelChoice,
        totals: &Parts,
        prefixes: &Parts,
    ) -> Result<(), DeviceFailure> {
        let writes_to_host =
            self.cpu_share.is_some() || self.placed.each.iter().any(Placement::downloads);
        let rounds: &[&[Step]] = match self.is_interleaved && writes_to_host {
            true => &[
                &[Step::Upload, Step::Wait],
                &[Step::Compute],
                &[Step::Download],
            ],
            false => &[&[Step::Upload, Step::Compute, Step::Download]],
        };
        self.shares
            .iter()
            .filter_map(|share| share.work_queue)
            .for_each(|work_queue| work_queue.reset());
        let pairs = self.shares.iter_mut().zip(&self.placed.each);
        // SAFETY: `start` placed each share and readied its stream, and the choice is the configuration's. The
        // rounds have the steps in order, and `finish` waits for direct copies or records them.
        let mut passes: SmallVec<[_; 1]> = pairs
            .map(|(share, placement)| unsafe { DevicePass::new(share, placement, choice) })
            .collect();
        for steps in rounds {
            let cpu_share = self
                .cpu_share
                .as_mut()
                .filter(|_| steps.contains(&Step::Compute));
            let run_parts = |threads: &OnThreads<'_>, parts: Range<u32>| {
                let pool = Pool::Private(rayon_core::current_num_threads());
                let launch = Launch {
                    first_part: parts.start,
                    end_part: parts.end,
                    ..Launch::whole(threads.grid, totals.first(), prefixes.first())
                };
                // SAFETY: these parts are the CPU's alone, and its share has brought their elements to the host.
                // Where copies could conflict with those, they are in other rounds. A loop with totals or
                // prefixes has the devices' grid, for which those were made.
                unsafe { threads.run(pool, choice.version, launch) }
            };
            let on_cpu = cpu_share.map(|cpu_share| || cpu_share.run(run_parts));
            together(&mut passes, steps, on_cpu)?;
        }
        passes.into_iter().try_for_each(DevicePass::end)?;
        let Placed { each, locks, .. } = &mut self.placed;
        for (share, placement) in self.shares.iter().zip(each) {
            placement.note_copies(share, locks);
        }
        Ok(())
    }

    /// Each panic record of a pass with the place of its iterations among all. Those of redundant halos come last, since
    /// others run the same iterations.
    fn panic_records(
        &self,
        choice: KernelChoice,
    ) -> Vec<(u64, &DeviceShare<'a>, &Arc<dyn PanicRecord>)> {
        let mut panic_records = Vec::new();
        for (share, placement) in self.each() {
            let first_part = share.ran.last().map_or(0, |parts| parts.start);
            let place = self.config.grid.outer_of(first_part..first_part).start;
            panic_records.extend(
                share
                    .panic_record_for(choice)
                    .map(|panic_record| (place, share, panic_record)),
            );
            panic_records.extend(
                placement
                    .redundant_halo_panic_record
                    .iter()
                    .map(|panic_record| (u64::MAX, share, panic_record)),
            );
        }
        panic_records.sort_by_key(|panic_record| panic_record.0);
        panic_records
    }

    /// Once the pass is done.
    fn lowest_panic(&mut self, choice: KernelChoice) -> Result<Option<Panic>, DeviceFailure> {
        let mut lowest = self
            .cpu_share
            .as_mut()
            .and_then(|cpu_share| cpu_share.panic.take());
        for (place, share, panic_record) in self.panic_records(choice) {
            let panic = panic_record.take().map_err(share.blame())?;
            let is_lower = lowest.as_ref().is_none_or(|lowest| place < lowest.0);
            lowest = panic
                .filter(|_| is_lower)
                .map(|panic| (place, panic))
                .or(lowest);
        }
        Ok(lowest.map(|(_, panic)| panic))
    }

    /// Whether the caller has to see the loop's end.
    fn must_wait(&self) -> bool {
        let has_results = self.config.main.may_panic || self.call.folding.total.size() != 0;
        let is_in_the_way = self
            .each()
            .any(|(share, placement)| placement.is_in_the_hosts_way(share.call));
        self.is_awaited || is_in_the_way || has_results && !self.call.is_async
    }

    fn finish(&mut self, prefixes: &Parts) -> Result<Ending, DeviceFailure> {
        let waits = self.must_wait();
        let choice = self.config.main;
        let grid = self.config.grid;
        let parts = Parts::new(self.call.folding.total, &grid);
        self.queue_pass(choice, &parts, prefixes)?;
        let mut panic = None;
        let mut pending_panic = None;
        if waits {
            for (share, placement) in self.each() {
                collect(share, placement, &parts).map_err(share.blame())?;
            }
            panic = self.lowest_panic(choice)?;
        } else if choice.may_panic {
            let panic_records = self.panic_records(choice).into_iter();
            let panic_records: PanicRecords = panic_records
                .map(|(_, share, panic_record)| (Arc::clone(panic_record), share.end))
                .collect();
            pending_panic = Some(PendingPanic::record(
                self.queue.number(),
                self.call.marked,
                panic_records,
            ));
        } else if let Some(cpu_share) = &mut self.cpu_share {
            panic = cpu_share.panic.take().map(|(_, panic)| panic);
        }
        let pending_panics = self.note_uses(panic.is_some(), pending_panic.as_ref())?;
        let mut fetch = None;
        let mut earlier = None;
        if waits {
            earlier = Some(pending_panics);
        } else if self.call.folding.total.size() != 0 {
            let pairs = self.shares.iter().zip(&mut self.placed.each);
            let pieces = pairs.map(|(share, placement)| DeviceTotals {
                origin: placement.totals_origin(share),
                allocation: placement.totals.take(),
                parts: share.parts.clone(),
                end: share.end,
            });
            let queued = Queued {
                pieces: pieces.collect(),
                pending_panic,
                pending_panics,
            };
            fetch = Some(Box::new(|totals: &Parts| queued.fetch(totals)) as _);
        }
        let outcome = match panic {
            Some(panic) => Err(panic),
            // SAFETY: the shares have each part once. If the loop was waited for, none has panicked and their
            // totals have been collected. Otherwise any totals are on the devices, for `fetch` to bring.
            None => Ok(unsafe { Totals::new(self.call.compiled.code(), grid, parts, fetch) }),
        };
        Ok(Ending {
            outcome,
            earlier,
            tallies: self.take_tallies(),
        })
    }

    fn take_tallies(&mut self) -> SmallVec<[Tally; 1]> {
        let shares = self.shares.iter_mut();
        let mut tallies: SmallVec<_> = shares
            .map(|share| std::mem::take(&mut share.tally))
            .collect();
        if let Some(cpu_share) = &mut self.cpu_share {
            let start = cpu_share.threads.call.range.outer.start;
            let place = self
                .shares
                .partition_point(|share| share.call.range.outer.start <= start);
            tallies.insert(place, std::mem::take(&mut cpu_share.tally));
        }
        tallies
    }

    /// Enters the loop's reads and writes in each array's directory, and returns the panics that its results hang on.
    fn note_uses(
        &mut self,
        has_panicked: bool,
        pending_panic: Option<&Arc<PendingPanic>>,
    ) -> Result<PendingPanics, DeviceFailure> {
        let Placed { each, locks, .. } = &mut self.placed;
        let mut pending_panics = self.queue.pending_panics();
        (locks.iter_mut()).for_each(|locked| pending_panics.extend(&locked.pending_panics));
        for (share, placement) in self.shares.iter().zip(each.iter_mut()) {
            placement.note_uses(share, locks, has_panicked, pending_panic, &pending_panics);
        }
        // Their owners' writes have just taken these from all other devices.
        for (share, placement) in self.shares.iter().zip(each.iter()) {
            placement.note_redundant_writes(share, locks, has_panicked);
        }
        if let (Some(cpu_share), Some(share)) = (&self.cpu_share, self.shares.first()) {
            cpu_share.note_writes(locks).map_err(share.blame())?;
        }
        Ok(pending_panics)
    }
}

/// Enters that a device has failed while it was writing the call's arrays.
pub(super) fn give_up(call: Call<'_>, locks: &mut Locks<'_>, failure: Failure) -> Failure {
    for (array, subarray) in call.residents() {
        let written = subarray
            .at_each(&call.range.extents[array].written)
            .collect();
        let locked = locks.get(subarray.coherence);
        // The caller hears of the failure now, so old values may stand, as after a panic.
        let only_there = locked.stale_among(&written);
        locked.forfeit(&written);
        locked.lose(only_there, failure.clone());
    }
    failure
}

/// Runs a scan with the kernel that needs one pass, unless it would be cut into chunks, which run in any order.
pub(super) fn scan_in_one_pass(
    call: Call<'_>,
    config: &LaunchConfig,
    device: &'static Context,
    variables: &mut Variables,
) -> Result<Option<Ending>, Refusal> {
    assert!(matches!(
        config.main.kernel.shape,
        Shape::ScanInOnePass { .. }
    ));
    // SAFETY: only this execution runs it, with that kernel and this grid.
    let call = unsafe { call.in_one_pass(&config.grid) };
    let execution = Execution::start_whole(call, config, device)?;
    let share = &execution.shares[0];
    let placement = &execution.placed.each[0];
    if !placement.is_in_one_piece() {
        return Ok(None);
    }
    let bytes = call.folding.prefix.size() * share.parts.len();
    // SAFETY: that is the size of the prefixes, which are new. They are used and freed in this stream.
    unsafe { share.stream.raw.clear(placement.prefixes.first(), bytes) }.map_err(share.blame())?;
    let ending = execution.end(&Parts::none())?;
    if let Ok(totals) = &ending.outcome {
        assert!(!totals.is_queued(), "a scan in one pass is waited for");
        // SAFETY: this kernel's totals are those of a scan's first pass, and the host has them all.
        unsafe { variables.accumulate(call.compiled.code(), totals.parts()) };
    }
    Ok(Some(ending))
}

/// The copy of some parts' values, where that of part 0 is or would be at `origin`.
fn transfer_of(values: &Parts, origin: *mut u8, parts: &Range<u32>) -> Transfer {
    let host = Host {
        first: values.first(),
        element_bytes: values.each_bytes(),
        is_pinned: false,
        strided: None,
    };
    host.transfer(origin, parts.start as usize..parts.end as usize)
}

/// Waits for a device's last pass, and fetches its totals.
fn collect(
    share: &DeviceShare<'_>,
    placement: &Placement<'_>,
    totals: &Parts,
) -> Result<(), Failure> {
    let origin = placement.totals_origin(share);
    let ran = (share.ran.iter()).map(|parts| transfer_of(totals, origin, parts));
    for piece in ran.clone().filter(|_| share.mapped_totals.is_none()) {
        // SAFETY: the host and the placement have room for these parts. The pass that writes them is earlier
        // in this stream, and the host's side is finished on return.
        unsafe { transfer::copy(share.stream, Direction::Down, once(piece)) }?;
    }
    share.end.wait()?;
    for piece in ran.filter(|_| share.mapped_totals.is_some()) {
        // SAFETY: the pass has ended, and has written these totals to the share's own buffer on the host.
        unsafe { (piece.host).copy_from_nonoverlapping(piece.device, piece.bytes) };
    }
    Ok(())
}

/// The totals that one device will have at `end`.
struct DeviceTotals {
    allocation: Allocation,
    origin: *mut u8,
    parts: Range<u32>,
    end: Fence,
}

/// The totals of a loop that was not waited for.
struct Queued {
    pieces: Vec<DeviceTotals>,
    pending_panic: Option<Arc<PendingPanic>>,
    pending_panics: PendingPanics,
}

impl Queued {
    /// False if the loop has panicked, and that cannot be raised here.
    fn fetch(self, totals: &Parts) -> bool {
        self.pending_panics.raise();
        if (self.pending_panic).is_some_and(|pending_panic| pending_panic.has_failed()) {
            return false;
        }
        for mut piece in self.pieces {
            let device = piece.end.stream.device;
            device.expect(device.pooled_stream().and_then(|stream| {
                piece.allocation.free_in(*stream);
                stream.follow(piece.end)?;
                let copy = transfer_of(totals, piece.origin, &piece.parts);
                // SAFETY: both sides have room for these parts. The stream follows the loop, which was the
                // allocation's one use, and the host's side is finished on return.
                unsafe { transfer::copy(*stream, Direction::Down, once(copy)) }
            }));
        }
        true
    }
}

/// Starts every device before it waits for any. Those whose steps occupy the host get a thread each.
fn together(
    passes: &mut [DevicePass<'_, '_>],
    steps: &[Step],
    on_cpu: Option<impl FnOnce()>,
) -> Result<(), DeviceFailure> {
    let mut busy = SmallVec::<[_; 1]>::new();
    for pass in passes {
        match pass.occupies_host() {
            true => busy.push(pass),
            false => pass.take(steps)?,
        }
    }
    let last = on_cpu.is_none().then(|| busy.pop()).flatten();
    let here = || {
        on_cpu.into_iter().for_each(|run| run());
        last.map_or(Ok(()), |pass| pass.take(steps))
    };
    if busy.is_empty() {
        return here();
    }
    let cause = Cause::current();
    thread::scope(|scope| {
        let threads = Vec::from_iter(
            busy.into_iter()
                .map(|pass| scope.spawn(move || cause.of(|| pass.take(steps)))),
        );
        let on_this_thread = here();
        let ends = threads.into_iter().map(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        ends.fold(Ok(()), Result::and).and(on_this_thread)
    })
}
