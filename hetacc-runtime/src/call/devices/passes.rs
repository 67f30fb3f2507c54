//! Takes all shares of a call through its passes: two for a scan, and else one.
//!
//! The work is queued, and is waited for only if the caller needs a result, or a panic.

use super::cpu_share::CpuShare;
use super::launch::{DevicePass, Step};
use super::placement::{Placed, Placement};
use super::share::DeviceShare;
use super::{Accumulate, Call, KernelChoice, LaunchConfig, Refusal};
use crate::backend::{Direction, Failure, PanicRecord};
use crate::call::Parts;
use crate::call::totals::{DeviceTotals, Queued, Totals};
use crate::context::DeviceFailure;
use crate::panic::Panic;
use crate::pending_panics::{PanicRecords, PendingPanic, PendingPanics};
use crate::plan::Split;
use crate::queue::Queue;
use crate::report::Tally;
use crate::trace::Cause;
use smallvec::SmallVec;
use std::sync::Arc;
use std::thread;

pub(super) type DeviceShares<'a> = SmallVec<[DeviceShare<'a>; 1]>;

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
    pub(super) totals: Totals,
    /// If the loop was waited for, the queued loops before it.
    pub(super) earlier: Option<PendingPanics>,
    pub(super) panic: Option<Panic>,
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
        let may_stream = !call.marked.is_fused() && !is_interleaved;
        let placed = super::allocation::place(call, &shares, may_stream, !is_interleaved)?;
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

    /// Makes the caller wait for its end, if that `is_needed`.
    pub(super) fn awaited(self, is_needed: bool) -> Execution<'a> {
        Execution {
            is_awaited: is_needed,
            ..self
        }
    }

    pub(super) fn is_one_launch(&self) -> bool {
        self.placed.each.iter().all(Placement::is_in_one_piece)
    }

    pub(super) fn run(mut self, accumulate: &mut Accumulate<'_>) -> Result<Ending, Refusal> {
        let mut prefixes = Parts::new(self.call.folding.prefix, &self.config.grid);
        if let Some(choice) = self.config.measure {
            match self.measure(choice, &mut prefixes, accumulate) {
                Ok(true) => {}
                Ok(false) => return Err(Refusal::MeasurePanicked),
                Err(shortage) => return Err(self.break_off(shortage).into()),
            }
        }
        self.end(&prefixes)
    }

    pub(super) fn scan_in_one_pass(
        self,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Ending, Refusal> {
        let share = &self.shares[0];
        let look_back = self.placed.each[0].prefixes.first();
        let bytes = self.call.folding.prefix.size() * share.parts.len();
        // SAFETY: that is the allocation's size, and the pass is queued in its stream.
        unsafe { share.stream.raw.clear(look_back, bytes) }.map_err(share.blame())?;
        let mut ending = self.end(&Parts::none())?;
        accumulate(&mut ending.totals.parts);
        Ok(ending)
    }

    fn end(mut self, prefixes: &Parts) -> Result<Ending, Refusal> {
        let shortage = match self.finish(prefixes) {
            Ok(ending) => return Ok(ending),
            Err(shortage) => self.break_off(shortage),
        };
        let call = self.call;
        for (array, subarray) in call.residents() {
            let written = subarray
                .at_each(&call.range.extents[array].written)
                .collect();
            let locked = self.placed.locks.get(subarray.coherence);
            // The caller hears of the failure now, so old values may stand, as after a panic.
            let only_there = locked.stale_among(&written);
            locked.forfeit(&written);
            locked.lose(only_there, shortage.1.clone());
        }
        Err(shortage.into())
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
        prefixes: &mut Parts,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<bool, DeviceFailure> {
        self.queue_pass(choice, prefixes, prefixes)?;
        for (share, placement) in self.each() {
            for parts in &share.ran {
                let origin = placement.prefixes_origin(share);
                // SAFETY: the pass is in that stream.
                unsafe { prefixes.copy(Direction::Down, share.stream, origin, parts.clone()) }
                    .map_err(share.blame())?;
            }
            share.end.wait().map_err(share.blame())?;
        }
        if self.lowest_panic(choice)?.is_some() {
            return Ok(false);
        }
        accumulate(prefixes);
        for (share, placement) in self.each() {
            let origin = placement.prefixes_origin(share);
            // SAFETY: the placement has room for each part's prefix, and its only other use came earlier in this stream.
            unsafe { prefixes.copy(Direction::Up, share.stream, origin, share.parts.clone()) }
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
        let mut passes: SmallVec<[_; 1]> = pairs
            .map(|(share, placement)| DevicePass::new(share, placement, choice))
            .collect();
        for steps in rounds {
            let cpu_share = self
                .cpu_share
                .as_mut()
                .filter(|_| steps.contains(&Step::Compute));
            // SAFETY: the totals and the prefixes are the pass's, and where copies could conflict with
            // the CPU's elements, they are in other rounds.
            let on_cpu = cpu_share
                .map(|cpu_share| || unsafe { cpu_share.run(choice.pass, totals, prefixes) });
            together(&mut passes, steps, on_cpu)?;
        }
        passes.into_iter().try_for_each(DevicePass::end)?;
        let Placed { each, locks, .. } = &mut self.placed;
        for (share, placement) in self.shares.iter().zip(each) {
            placement.note_copies(locks, share.end, self.call.marked.site());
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
        let Call {
            is_async, folding, ..
        } = self.call;
        let has_results = self.config.main.may_panic || folding.total.size() != 0;
        let is_in_the_way = self
            .each()
            .any(|(share, placement)| placement.is_in_the_hosts_way(share.call));
        self.is_awaited || is_in_the_way || has_results && !is_async
    }

    fn finish(&mut self, prefixes: &Parts) -> Result<Ending, DeviceFailure> {
        let waits = self.must_wait();
        let choice = self.config.main;
        let grid = self.config.grid;
        let mut parts = Parts::new(self.call.folding.total, &grid);
        self.queue_pass(choice, &parts, prefixes)?;
        let mut panic = None;
        let mut pending_panic = None;
        if waits {
            for (share, placement) in self.each() {
                collect(share, placement, &mut parts).map_err(share.blame())?;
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
        let mut queued = None;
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
            queued = Some(Box::new(Queued {
                pieces: pieces.collect(),
                pending_panic,
                pending_panics,
            }));
        }
        let totals = Totals {
            grid,
            parts,
            queued,
        };
        Ok(Ending {
            totals,
            earlier,
            panic,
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

/// Waits for a device's last pass, and fetches its totals.
fn collect(
    share: &DeviceShare<'_>,
    placement: &Placement<'_>,
    totals: &mut Parts,
) -> Result<(), Failure> {
    let origin = placement.totals_origin(share);
    // SAFETY: the pass is in the share's stream, and the mailbox is read after it.
    unsafe {
        for parts in share.ran.iter().filter(|_| share.mapped_totals.is_none()) {
            totals.copy(Direction::Down, share.stream, origin, parts.clone())?;
        }
        share.end.wait()?;
        for parts in share.ran.iter().filter(|_| share.mapped_totals.is_some()) {
            totals.read(origin, parts.clone());
        }
    }
    Ok(())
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
