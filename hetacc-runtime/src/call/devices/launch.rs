//! Queues one pass on one device: uploads, kernel launches and downloads, in chunks that overlap where it
//! is large.
//!
//! The promise that makes all this safe is made once, to [`DevicePass::new`].
//!
//! Invariant: chunks start in order, so all iterations before one that panics are run.

use super::placement::{Operand, Placement, Schedule, Storage};
use super::share::DeviceShare;
use super::work_queue::WorkQueue;
use super::{KernelChoice, PARTS_WORTH_A_CHECKPOINT};
use crate::backend::{Direction, Failure, PanicRecord, RawEvent, Version};
use crate::context::{DeviceFailure, Stream, Transfer, transfer};
use crate::description::kernels;
use crate::plan::{self, Chunk, Chunking, Pipelining, SortPlan, pacing};
use crate::report::Tally;
use crate::support::sync::Lock;
use hetacc_footprint::Ranges;
use hetacc_kernels::frame::{Launch, RawArray};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

pub(super) struct DevicePass<'s, 'a> {
    share: &'s mut DeviceShare<'a>,
    placement: &'s Placement<'a>,
    choice: KernelChoice,
    launch: Launch,
    tally: Lock<Tally>,
    /// If it is timed, the event before its first copy.
    start: Option<Arc<dyn RawEvent>>,
}

// SAFETY: threads use only the operands, the chunking and what makes a `Job`, each for chunks of its own.
unsafe impl Sync for DevicePass<'_, '_> {}
// SAFETY: its addresses are of memory that the call has borrowed or placed, which no thread owns, and the call's
// values are known to be shareable.
unsafe impl Send for DevicePass<'_, '_> {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// Uploads what belongs to no single chunk.
    Upload,
    Wait,
    Compute,
    /// Downloads the same. A copy to ordinary memory is finished on return, and none is made where a panic
    /// has left elements with no value.
    Download,
}

/// Copies in one direction, each with its array's count of the bytes that have gone that way.
#[derive(Default)]
struct Transfers<'o>(SmallVec<[(Transfer, &'o AtomicUsize); 8]>);

impl<'o> Transfers<'o> {
    fn add(
        &mut self,
        operand: &'o Operand<'_>,
        direction: Direction,
        origin: *mut u8,
        elements: &Ranges,
    ) {
        let moved = &operand.moved[usize::from(direction == Direction::Down)];
        let transfers = elements
            .iter()
            .map(|each| operand.host.transfer(origin, each));
        (self.0).extend(
            transfers
                .filter(|transfer| transfer.bytes != 0)
                .map(|transfer| (transfer, moved)),
        );
    }

    /// Counts them as made.
    fn make(&self) -> impl Iterator<Item = Transfer> + Clone {
        for (transfer, moved) in &self.0 {
            moved.fetch_add(transfer.bytes, Relaxed);
        }
        self.0.iter().map(|(transfer, _)| *transfer)
    }
}

impl<'s, 'a> DevicePass<'s, 'a> {
    /// # Safety
    ///
    /// The placement is the share's, its stream is ready, and the footprint allows the kernel and the share's
    /// grid. The steps are taken in order. The host's arrays stay borrowed until direct copies have been waited
    /// for or recorded.
    pub(super) unsafe fn new(
        share: &'s mut DeviceShare<'a>,
        placement: &'s Placement<'a>,
        choice: KernelChoice,
    ) -> Self {
        let prefixes = placement.prefixes_origin(share);
        let totals = match choice.version {
            Version::Measure => prefixes,
            _ => placement.totals_origin(share),
        };
        let launch = Launch {
            thread_map: share.config.thread_map,
            ..Launch::whole(share.config.grid, totals, prefixes)
        };
        share.ran.clear();
        let tally = Lock::new(std::mem::take(&mut share.tally));
        DevicePass {
            share,
            placement,
            choice,
            launch,
            tally,
            start: None,
        }
    }

    /// Whether its steps may take the host's time, or wait for the device.
    pub(super) fn occupies_host(&self) -> bool {
        self.share.work_queue.is_some()
            || self.share.call.paced.is_some()
            || self.placement.operands.iter().any(Operand::moves)
    }

    /// Each step is taken once, in the order in which they are declared.
    pub(super) fn take(&mut self, steps: &[Step]) -> Result<(), DeviceFailure> {
        let stream = self.share.stream;
        // SAFETY: the grid and the version come from the footprint, and the placement has room for each
        // part's total and prefix. The host's arrays are borrowed until the caller has waited for direct
        // copies or recorded them, and only one that is borrowed mutably has written elements.
        let take = |step: &Step| unsafe {
            match step {
                Step::Upload => {
                    self.start = self.event(stream)?;
                    transfer::copy(stream, Direction::Up, self.shared(Direction::Up).make())
                }
                Step::Wait if self.occupies_host() => stream.wait(),
                Step::Wait => Ok(()),
                Step::Compute => self.compute(stream),
                Step::Download => {
                    let down = self.shared(Direction::Down);
                    if !down.0.is_empty()
                        && (self.has_all_values() || self.has_ended_well(stream)?)
                    {
                        transfer::copy(stream, Direction::Down, down.make())?;
                    }
                    let timing = self
                        .start
                        .clone()
                        .zip(self.event(stream)?)
                        .map(<[_; 2]>::from);
                    self.tally.lock().all.timings.extend(timing);
                    Ok(())
                }
            }
        };
        let taken = steps.iter().try_for_each(take);
        taken.map_err(self.share.blame()).inspect_err(|_| {
            self.share
                .work_queue
                .inspect(|work_queue| work_queue.cancel());
        })
    }

    /// Tells the share what it has done.
    pub(super) fn end(self) -> Result<(), DeviceFailure> {
        let DevicePass {
            share,
            placement,
            tally,
            launch,
            ..
        } = self;
        let DeviceShare { call, stream, .. } = *share;
        let outer = share
            .ran
            .iter()
            .map(|parts| launch.grid.outer_of(parts.clone()));
        let always_moves = |operand: &Operand<'_>| {
            operand.resident.is_none() && operand.moves() || !operand.down.is_empty()
        };
        share.tally = tally.into_inner();
        share.tally.iterations = outer.map(|counters| counters.end - counters.start).sum();
        share.tally.always_copies |= placement.operands.iter().any(always_moves);
        let is_long =
            share.parts.len() >= PARTS_WORTH_A_CHECKPOINT && call.folding.total.size() == 0;
        share.end = match call.is_async || is_long {
            true => stream.checkpoint().map_err(share.blame())?,
            false => stream.fence(),
        };
        Ok(())
    }

    /// The copies that are not any one chunk's.
    fn shared(&self, direction: Direction) -> Transfers<'s> {
        let mut transfers = Transfers::default();
        for (array, operand) in self.placement.operands.iter().enumerate() {
            if let Storage::Whole(origin) = operand.storage {
                let elements = self.moves(operand, direction);
                let rest = self
                    .chunking()
                    .map(|chunking| elements.difference(&chunking.owned[array]));
                transfers.add(
                    operand,
                    direction,
                    origin,
                    rest.as_ref().unwrap_or(elements),
                );
            }
        }
        transfers
    }

    /// That of the device's own chunks.
    fn chunking(&self) -> Option<&'s Chunking> {
        match &self.placement.schedule {
            Schedule::Chunks(chunking, _) => Some(chunking),
            _ => None,
        }
    }

    /// # Safety
    ///
    /// The footprint allows the launch's grid and the version, and the shared uploads have been queued.
    unsafe fn compute(&mut self, stream: &'static Stream) -> Result<(), Failure> {
        let parts = self.share.parts.clone();
        let whole = |_, operand: &Operand<'_>| operand.origin(0, 0);
        // SAFETY: the footprint allows the version, and the shared uploads are earlier in this stream. Each schedule
        // has each part once, and the edges follow their halos' arrival.
        unsafe {
            if let Some(work_queue) = self.share.work_queue {
                return self.drain(stream, work_queue);
            }
            let launch = |parts: Range<u32>| match parts.is_empty() {
                true => Ok(()),
                false => self.launch(stream, self.of_parts(parts), self.panic_record(), whole),
            };
            match &self.placement.schedule {
                Schedule::AtOnce if let Some((plan, workspace)) = &self.placement.sort => {
                    self.sort(stream, plan, workspace.first())?
                }
                Schedule::AtOnce => launch(parts.clone())?,
                Schedule::Chunks(chunking, pipelining) => {
                    self.run_chunks(stream, chunking, *pipelining)?
                }
                Schedule::InteriorFirst(interior, arrival) => {
                    launch(interior.clone())?;
                    stream.follow(*arrival)?;
                    launch(parts.start..interior.start)?;
                    launch(interior.end..parts.end)?;
                }
            }
            for &redundant_halo in &self.placement.redundant_halos {
                self.launch(
                    stream,
                    redundant_halo,
                    self.placement.redundant_halo_panic_record.as_ref(),
                    whole,
                )?;
            }
        }
        self.share.ran.push(parts);
        Ok(())
    }

    /// # Safety
    ///
    /// The workspace is the plan's, and the uploads have been queued.
    unsafe fn sort(
        &self,
        stream: &'static Stream,
        plan: &SortPlan,
        workspace: *mut u8,
    ) -> Result<(), Failure> {
        let whole = |_, operand: &Operand<'_>| operand.origin(0, 0);
        let subject = self
            .share
            .call
            .subject(|array| self.placement.operands[array].origin(0, 0));
        // SAFETY: the table starts the workspace, which only this stream uses. The footprint has all of the subject, and
        // the plan has made each step for that.
        unsafe {
            stream.raw.clear(workspace, plan.table_bytes)?;
            plan.launches(self.launch, subject, workspace)
                .try_for_each(|launch| {
                    self.launch_whole(stream, launch, self.panic_record(), whole)
                })
        }
    }

    /// Takes a chunk whenever the last has ended.
    ///
    /// # Safety
    ///
    /// The footprint allows the version, and the shared uploads have been queued.
    unsafe fn drain(
        &mut self,
        stream: &'static Stream,
        work_queue: &WorkQueue<'_>,
    ) -> Result<(), Failure> {
        while let Some(chunk) = work_queue.next_chunk() {
            self.share.ran.push(chunk.parts.clone());
            // SAFETY: the queue gives each chunk of the allowed grid out once, and this is the device's only stream.
            let has_run = unsafe { self.run_chunk(stream, 0, chunk, false) }?;
            stream.wait()?;
            if !(has_run && self.has_ended_well(stream)?) {
                work_queue.cancel();
            }
        }
        Ok(())
    }

    /// Chunks are claimed in order, so all before one that panics are run. Those that are claimed
    /// after that only complete the copies that stay on the device.
    ///
    /// # Safety
    ///
    /// The footprint allows the version, and the shared uploads have been queued.
    unsafe fn run_chunks(
        &self,
        stream: &'static Stream,
        chunking: &Chunking,
        pipelining: Pipelining,
    ) -> Result<(), Failure> {
        let next_chunk = AtomicUsize::new(0);
        let next_slot = AtomicUsize::new(0);
        let has_panicked = AtomicBool::new(false);
        let is_needless = self
            .placement
            .operands
            .iter()
            .all(|operand| operand.resident.is_none());
        // Chunks' kernels run in other streams, and none of those need be the first to start.
        let origin = self
            .event(stream)?
            .map(|origin| [Arc::clone(&origin), origin]);
        self.tally.lock().kernels.timings.extend(origin);
        let threads = pipelining.threads.min(chunking.chunks.len());
        transfer::fan_out(stream, threads, pipelining.streams_each, &|streams| {
            let slots = (next_slot.fetch_add(streams.len(), Relaxed)..).zip(streams);
            for (slot, stream) in slots.cycle() {
                let is_cancelled = has_panicked.load(Acquire);
                let number = next_chunk.fetch_add(1, AcqRel);
                let Some(chunk) = chunking
                    .chunks
                    .get(number)
                    .filter(|_| !(is_cancelled && is_needless))
                else {
                    break;
                };
                // SAFETY: the counters give each chunk of the allowed grid to one thread, and each slot to one
                // stream. That stream follows the shared uploads.
                if !unsafe { self.run_chunk(stream, slot, chunk, is_cancelled) }? {
                    has_panicked.store(true, Release);
                }
            }
            Ok(())
        })
    }

    /// False after a panic.
    ///
    /// # Safety
    ///
    /// As for `compute`. The chunk is run once, and the slot's windows are used in this stream alone.
    unsafe fn run_chunk(
        &self,
        stream: &'static Stream,
        slot: usize,
        chunk: &Chunk,
        is_cancelled: bool,
    ) -> Result<bool, Failure> {
        let origin = |array: usize, operand: &Operand<'_>| {
            operand.origin(slot, chunk.extents[array].touched().hull().start)
        };
        let copies = |direction| {
            let mut transfers = Transfers::default();
            for (array, operand) in self.placement.operands.iter().enumerate() {
                let elements = match (&operand.storage, direction) {
                    (Storage::Whole(_), _) => (self.chunking().map(|chunking| {
                        chunking.share(chunk, array, self.moves(operand, direction))
                    }))
                    .unwrap_or_default(),
                    (_, Direction::Up) => chunk.extents[array].needed(),
                    _ if self.choice.version == Version::Measure => Ranges::new(),
                    _ => chunk.extents[array].written.clone(),
                };
                transfers.add(operand, direction, origin(array, operand), &elements);
            }
            transfers
        };
        // SAFETY: the chunk's elements lie in the host's arrays, and in the placement or this slot's windows. No
        // other chunk writes them meanwhile, and the stream has the upload, the kernel and the download in turn.
        unsafe {
            transfer::copy_alone(stream, Direction::Up, copies(Direction::Up).make())?;
            if is_cancelled {
                return Ok(false);
            }
            self.launch(
                stream,
                self.of_parts(chunk.parts.clone()),
                self.panic_record(),
                origin,
            )?;
            let down = copies(Direction::Down);
            let goes_on = down.0.is_empty() || self.has_ended_well(stream)?;
            if goes_on || self.has_all_values() {
                transfer::copy_alone(stream, Direction::Down, down.make())?;
            }
            Ok(goes_on)
        }
    }

    fn moves<'o>(&self, operand: &'o Operand<'_>, direction: Direction) -> &'o Ranges {
        static NONE: Ranges = Ranges::new();
        match direction {
            Direction::Up => &operand.up,
            _ if self.choice.version == Version::Measure => &NONE,
            _ => &operand.down,
        }
    }

    /// Whether each element that the loop may write has a value on the device, whichever iterations run.
    fn has_all_values(&self) -> bool {
        !self.share.call.plan.skips_uploads
    }

    fn has_ended_well(&self, stream: &Stream) -> Result<bool, Failure> {
        let has_panicked = |panic_record: &Arc<dyn PanicRecord>| {
            stream.wait().and_then(|()| panic_record.has_panicked())
        };
        Ok(self.panic_record().map(has_panicked).transpose()? != Some(true))
    }

    fn panic_record(&self) -> Option<&Arc<dyn PanicRecord>> {
        self.share.panic_record_for(self.choice)
    }

    fn of_parts(&self, parts: Range<u32>) -> Launch {
        Launch {
            first_part: parts.start,
            end_part: parts.end,
            ..self.launch
        }
    }

    fn event(&self, stream: &Stream) -> Result<Option<Arc<dyn RawEvent>>, Failure> {
        self.share
            .config
            .is_timed
            .then(|| stream.raw.event(true))
            .transpose()
    }

    /// # Safety
    ///
    /// As for `compute`, with the parts' elements on the device.
    unsafe fn launch(
        &self,
        stream: &'static Stream,
        launch: Launch,
        panic_record: Option<&Arc<dyn PanicRecord>>,
        origin: impl Fn(usize, &Operand<'_>) -> *mut u8,
    ) -> Result<(), Failure> {
        let Some(pacing) = self.share.call.paced else {
            // SAFETY: the footprint allows the launch, and its parts' elements are on the device.
            return unsafe { self.launch_whole(stream, launch, panic_record, origin) };
        };
        let wave = stream.device.backend.wave() * kernels::parts_in_a_block(&launch);
        let granule = plan::launch_granule(&launch, self.choice.kernel.shape);
        let mut rest = launch.parts();
        let mut count = wave;
        // Earlier work must not count as this loop's.
        stream.wait()?;
        // Out of order, or on a redundant halo's own grid, a panic says nothing of the parts that are left.
        let stops_at = panic_record.filter(|panic_record| {
            self.share.config.is_in_order
                && self
                    .panic_record()
                    .is_some_and(|main| Arc::ptr_eq(main, panic_record))
        });
        while !rest.is_empty()
            && (stops_at.is_none() || rest.start < pacing.needless_from.load(Relaxed))
        {
            let parts = count.next_multiple_of(granule).min(rest.end - rest.start);
            let piece = Launch {
                first_part: rest.start,
                end_part: rest.start + parts,
                ..launch
            };
            let start = Instant::now();
            // SAFETY: the pieces have each of the allowed launch's parts once, whose elements are on the device.
            unsafe { self.launch_whole(stream, piece, panic_record, &origin) }?;
            stream.wait()?;
            let taken = start.elapsed();
            *pacing.taken.lock() += taken;
            if let Some(panic_record) = stops_at
                && panic_record.has_panicked()?
            {
                pacing.needless_from.fetch_min(piece.end_part, Relaxed);
            }
            count = pacing::next_launch(parts, taken, wave, launch.grid.parts());
            rest.start = piece.end_part;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for `launch`.
    unsafe fn launch_whole(
        &self,
        stream: &'static Stream,
        launch: Launch,
        panic_record: Option<&Arc<dyn PanicRecord>>,
        origin: impl Fn(usize, &Operand<'_>) -> *mut u8,
    ) -> Result<(), Failure> {
        let operands = self.placement.operands.iter().enumerate();
        let arrays = operands.map(|(array, operand)| RawArray {
            origin: origin(array, operand),
            len: operand.len,
        });
        let mut arrays = arrays.collect::<SmallVec<[_; 8]>>();
        let mut most_parts = u32::MAX;
        if let Some((copies, blocks)) = &self.placement.scratch {
            arrays.extend(copies.iter().map(|copy| RawArray {
                origin: copy.first(),
                len: 0,
            }));
            most_parts = blocks * kernels::parts_in_a_block(&launch);
        }
        let start = self.event(stream)?;
        let mut launches = 0;
        let phases = self.choice.kernel.shape.phases();
        for (first_part, phase) in (launch.parts().step_by(most_parts as usize))
            .flat_map(|first| (0..phases).map(move |phase| (first, phase)))
        {
            let end_part = first_part.saturating_add(most_parts).min(launch.end_part);
            let mut piece = Launch {
                first_part,
                end_part,
                ..launch
            };
            piece.step.level += phase;
            let job = self.share.call.job(
                Some(self.choice.kernel),
                self.choice.version,
                piece,
                &arrays,
            );
            // SAFETY: the footprint allows the launch, and the stream follows the uploads of its elements. Each of the
            // piece's threads has scratch copies, which only this stream uses.
            unsafe { stream.raw.launch(job, panic_record) }?;
            launches += 1;
        }
        let timing = start.zip(self.event(stream)?).map(<[_; 2]>::from);
        let mut tally = self.tally.lock();
        tally.launches += launches;
        tally.kernels.timings.extend(timing);
        Ok(())
    }
}
