//! One pass of a device over its iterations, with its copies.

use super::Stage;
use super::allocation::{Placement, Schedule};
use super::operands::{Operand, Place};
use super::share::Portion;
use super::work_queue::Deck;
use crate::accelerator::{Lane, Shortage, Transfer};
use crate::backend::{Failure, Pass, Route, Signal, Trap};
use crate::description::kernels;
use crate::plan::{self, Chunk, Cut, Pace, pacing};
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

/// A loop with this many parts takes far longer than a checkpoint after it does.
const PARTS_WORTH_A_CHECKPOINT: usize = 1 << 12;

pub(super) struct Sweep<'s, 'a> {
    portion: &'s mut Portion<'a>,
    placement: &'s Placement<'a>,
    stage: Stage,
    launch: Launch,
    tally: Lock<Tally>,
    /// If it is timed, the signal before its first copy.
    start: Option<Arc<dyn Signal>>,
}

// SAFETY: threads use only the operands, the cut and what makes a `Job`, each for chunks of its own.
unsafe impl Sync for Sweep<'_, '_> {}
// SAFETY: the same, for the thread that takes its steps.
unsafe impl Send for Sweep<'_, '_> {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// Of what is not any one chunk's.
    Upload,
    Wait,
    Compute,
    /// Of the same. One to ordinary memory is finished on return, and none is made where a panic
    /// has left elements with no value.
    Download,
}

/// Copies in one direction, each with its array's count of the bytes that have gone that way.
#[derive(Default)]
struct Transfers<'o>(SmallVec<[(Transfer, &'o AtomicUsize); 8]>);

impl<'o> Transfers<'o> {
    fn add(&mut self, operand: &'o Operand<'_>, route: Route, origin: *mut u8, elements: &Ranges) {
        let moved = &operand.moved[usize::from(route == Route::Down)];
        let transfers = elements
            .iter()
            .map(|each| operand.host.transfer(origin, each));
        (self.0).extend(
            transfers
                .filter(|own| own.bytes != 0)
                .map(|own| (own, moved)),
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

impl<'s, 'a> Sweep<'s, 'a> {
    /// The placement is the portion's, and its lane is ready.
    pub(super) fn new(
        portion: &'s mut Portion<'a>,
        placement: &'s Placement<'a>,
        stage: Stage,
    ) -> Self {
        let prefixes = placement.prefixes_origin(portion);
        let totals = match stage.pass {
            Pass::Measure => prefixes,
            _ => placement.totals_origin(portion),
        };
        let launch = Launch {
            team: portion.scheme.team,
            ..Launch::whole(portion.scheme.grid, totals, prefixes)
        };
        portion.ran.clear();
        let tally = Lock::new(std::mem::take(&mut portion.tally));
        Sweep {
            portion,
            placement,
            stage,
            launch,
            tally,
            start: None,
        }
    }

    /// Whether its steps may take the host's time, or wait for the device.
    pub(super) fn occupies_host(&self) -> bool {
        self.portion.deck.is_some()
            || self.portion.request.paced.is_some()
            || self.placement.operands.iter().any(Operand::moves)
    }

    /// Each step is taken once, in the order in which they are declared.
    pub(super) fn take(&mut self, steps: &[Step]) -> Result<(), Shortage> {
        let lane = self.portion.lane;
        // SAFETY: the grid and the pass come from the footprint, and the placement has room for each
        // part's total and prefix. The host's arrays are borrowed until the caller has waited for direct
        // copies or recorded them, and only one that is borrowed mutably has written elements.
        let take = |step: &Step| unsafe {
            match step {
                Step::Upload => {
                    self.start = self.signal(lane)?;
                    lane.copy(Route::Up, self.shared(Route::Up).make())
                }
                Step::Wait if self.occupies_host() => lane.wait(),
                Step::Wait => Ok(()),
                Step::Compute => self.compute(lane),
                Step::Download => {
                    let down = self.shared(Route::Down);
                    if !down.0.is_empty() && (self.has_all_values() || self.has_ended_well(lane)?) {
                        lane.copy(Route::Down, down.make())?;
                    }
                    let timing = self
                        .start
                        .clone()
                        .zip(self.signal(lane)?)
                        .map(<[_; 2]>::from);
                    self.tally.lock().all.timings.extend(timing);
                    Ok(())
                }
            }
        };
        let taken = steps.iter().try_for_each(take);
        taken.map_err(self.portion.blame()).inspect_err(|_| {
            self.portion.deck.inspect(|deck| deck.call_off());
        })
    }

    /// Tells the portion what it has done.
    pub(super) fn end(self) -> Result<(), Shortage> {
        let Sweep {
            portion,
            placement,
            tally,
            launch,
            ..
        } = self;
        let Portion { request, lane, .. } = *portion;
        let outer = portion
            .ran
            .iter()
            .map(|parts| launch.grid.outer_of(parts.clone()));
        let always_moves = |operand: &Operand<'_>| {
            operand.resident.is_none() && operand.moves() || !operand.down.is_empty()
        };
        portion.tally = tally.into_inner();
        portion.tally.iterations = outer.map(|own| own.end - own.start).sum();
        portion.tally.always_copies |= placement.operands.iter().any(always_moves);
        let is_long =
            portion.parts.len() >= PARTS_WORTH_A_CHECKPOINT && request.folding.total.size() == 0;
        portion.end = match request.is_async || is_long {
            true => lane.checkpoint().map_err(portion.blame())?,
            false => lane.mark(),
        };
        Ok(())
    }

    /// The copies that are not any one chunk's.
    fn shared(&self, route: Route) -> Transfers<'s> {
        let mut transfers = Transfers::default();
        for (array, operand) in self.placement.operands.iter().enumerate() {
            if let Place::Whole(origin) = operand.place {
                let elements = self.moves(operand, route);
                let rest = self.cut().map(|cut| elements.difference(&cut.owned[array]));
                transfers.add(operand, route, origin, rest.as_ref().unwrap_or(elements));
            }
        }
        transfers
    }

    /// That of the device's own chunks.
    fn cut(&self) -> Option<&'s Cut> {
        match &self.placement.schedule {
            Schedule::Chunks(cut, _) => Some(cut),
            _ => None,
        }
    }

    /// # Safety
    ///
    /// The footprint allows the launch's grid and the pass, and the shared uploads have been queued.
    unsafe fn compute(&mut self, lane: &'static Lane) -> Result<(), Failure> {
        let parts = self.portion.parts.clone();
        let whole = |_, operand: &Operand<'_>| operand.origin(0, 0);
        // SAFETY: by the contract, and each part is run once.
        unsafe {
            if let Some(deck) = self.portion.deck {
                return self.draw_from(lane, deck);
            }
            let launch = |parts: Range<u32>| match parts.is_empty() {
                true => Ok(()),
                false => self.launch(lane, self.of_parts(parts), self.trap(), whole),
            };
            match &self.placement.schedule {
                Schedule::AtOnce => launch(parts.clone())?,
                Schedule::Chunks(cut, pace) => self.run_chunks(lane, cut, *pace)?,
                Schedule::InteriorFirst(interior, arrival) => {
                    launch(interior.clone())?;
                    lane.follow(*arrival)?;
                    launch(parts.start..interior.start)?;
                    launch(interior.end..parts.end)?;
                }
            }
            for &rim in &self.placement.rims {
                self.launch(lane, rim, self.placement.rim_trap.as_ref(), whole)?;
            }
        }
        self.portion.ran.push(parts);
        Ok(())
    }

    /// Takes a chunk whenever the last has ended.
    ///
    /// # Safety
    ///
    /// As for `compute`.
    unsafe fn draw_from(&mut self, lane: &'static Lane, deck: &Deck<'_>) -> Result<(), Failure> {
        while let Some(chunk) = deck.draw() {
            self.portion.ran.push(chunk.parts.clone());
            // SAFETY: by the contract. The chunk is this device's alone.
            let has_run = unsafe { self.run_chunk(lane, 0, chunk, false) }?;
            lane.wait()?;
            if !(has_run && self.has_ended_well(lane)?) {
                deck.call_off();
            }
        }
        Ok(())
    }

    /// Chunks are claimed in order, so all before one that panics are run. Those that are claimed
    /// after that only complete the copies that stay on the device.
    ///
    /// # Safety
    ///
    /// As for `compute`.
    unsafe fn run_chunks(&self, lane: &'static Lane, cut: &Cut, pace: Pace) -> Result<(), Failure> {
        let next_chunk = AtomicUsize::new(0);
        let next_slot = AtomicUsize::new(0);
        let has_panicked = AtomicBool::new(false);
        let is_needless = self
            .placement
            .operands
            .iter()
            .all(|own| own.resident.is_none());
        // Chunks' kernels run in other lanes, and none of those need be the first to start.
        let origin = self
            .signal(lane)?
            .map(|origin| [Arc::clone(&origin), origin]);
        self.tally.lock().kernels.timings.extend(origin);
        let threads = pace.threads.min(cut.chunks.len());
        lane.fan_out(threads, pace.lanes_each, &|lanes| {
            let slots = (next_slot.fetch_add(lanes.len(), Relaxed)..).zip(lanes);
            for (slot, lane) in slots.cycle() {
                let is_called_off = has_panicked.load(Acquire);
                let number = next_chunk.fetch_add(1, AcqRel);
                let Some(chunk) = cut
                    .chunks
                    .get(number)
                    .filter(|_| !(is_called_off && is_needless))
                else {
                    break;
                };
                // SAFETY: by the contract. The chunk is this thread's alone, and the slot this lane's.
                if !unsafe { self.run_chunk(lane, slot, chunk, is_called_off) }? {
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
    /// As for `compute`. The chunk is run once, and the slot's windows are used in this lane alone.
    unsafe fn run_chunk(
        &self,
        lane: &'static Lane,
        slot: usize,
        chunk: &Chunk,
        is_called_off: bool,
    ) -> Result<bool, Failure> {
        let origin = |array: usize, operand: &Operand<'_>| {
            operand.origin(slot, chunk.extents[array].touched().hull().start)
        };
        let own = |route| {
            let mut transfers = Transfers::default();
            for (array, operand) in self.placement.operands.iter().enumerate() {
                let elements = match (&operand.place, route) {
                    (Place::Whole(_), _) => (self
                        .cut()
                        .map(|cut| cut.share(chunk, array, self.moves(operand, route))))
                    .unwrap_or_default(),
                    (_, Route::Up) => chunk.extents[array].needed(),
                    _ if self.stage.pass == Pass::Measure => Ranges::new(),
                    _ => chunk.extents[array].written.clone(),
                };
                transfers.add(operand, route, origin(array, operand), &elements);
            }
            transfers
        };
        // SAFETY: by the contract, and no other chunk writes what this one copies.
        unsafe {
            lane.copy_alone(Route::Up, own(Route::Up).make())?;
            if is_called_off {
                return Ok(false);
            }
            self.launch(
                lane,
                self.of_parts(chunk.parts.clone()),
                self.trap(),
                origin,
            )?;
            let down = own(Route::Down);
            let goes_on = down.0.is_empty() || self.has_ended_well(lane)?;
            if goes_on || self.has_all_values() {
                lane.copy_alone(Route::Down, down.make())?;
            }
            Ok(goes_on)
        }
    }

    fn moves<'o>(&self, operand: &'o Operand<'_>, route: Route) -> &'o Ranges {
        static NONE: Ranges = Ranges::new();
        match route {
            Route::Up => &operand.up,
            _ if self.stage.pass == Pass::Measure => &NONE,
            _ => &operand.down,
        }
    }

    /// Whether each element that the loop may write has a value on the device, whichever iterations run.
    fn has_all_values(&self) -> bool {
        !self.portion.request.verdict.skips_uploads
    }

    fn has_ended_well(&self, lane: &Lane) -> Result<bool, Failure> {
        let is_sprung = |trap: &Arc<dyn Trap>| lane.wait().and_then(|()| trap.is_sprung());
        Ok(self.trap().map(is_sprung).transpose()? != Some(true))
    }

    fn trap(&self) -> Option<&Arc<dyn Trap>> {
        self.portion.trap_for(self.stage)
    }

    fn of_parts(&self, parts: Range<u32>) -> Launch {
        Launch {
            first_part: parts.start,
            end_part: parts.end,
            ..self.launch
        }
    }

    fn signal(&self, lane: &Lane) -> Result<Option<Arc<dyn Signal>>, Failure> {
        self.portion
            .scheme
            .is_timed
            .then(|| lane.stream.signal(true))
            .transpose()
    }

    /// # Safety
    ///
    /// As for `compute`, with the parts' elements on the device.
    unsafe fn launch(
        &self,
        lane: &'static Lane,
        launch: Launch,
        trap: Option<&Arc<dyn Trap>>,
        origin: impl Fn(usize, &Operand<'_>) -> *mut u8,
    ) -> Result<(), Failure> {
        let Some(pacing) = self.portion.request.paced else {
            // SAFETY: the contract is the same.
            return unsafe { self.launch_whole(lane, launch, trap, origin) };
        };
        let wave = lane.device.hardware.wave() * kernels::parts_in_a_block(&launch);
        let granule = plan::launch_granule(&launch, self.stage.kernel.shape);
        let mut rest = launch.parts();
        let mut count = wave;
        // Earlier work must not count as this loop's.
        lane.wait()?;
        // Out of order, or on a rim's own grid, a panic says nothing of the parts that are left.
        let stops_at = trap.filter(|trap| {
            self.portion.scheme.is_in_order && self.trap().is_some_and(|own| Arc::ptr_eq(own, trap))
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
            // SAFETY: by the contract, and the pieces have each part once.
            unsafe { self.launch_whole(lane, piece, trap, &origin) }?;
            lane.wait()?;
            let taken = start.elapsed();
            *pacing.taken.lock() += taken;
            if let Some(trap) = stops_at
                && trap.is_sprung()?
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
        lane: &'static Lane,
        launch: Launch,
        trap: Option<&Arc<dyn Trap>>,
        origin: impl Fn(usize, &Operand<'_>) -> *mut u8,
    ) -> Result<(), Failure> {
        let operands = self.placement.operands.iter().enumerate();
        let arrays = operands.map(|(array, operand)| RawArray {
            origin: origin(array, operand),
            len: operand.len,
        });
        let arrays = arrays.collect::<SmallVec<[_; 8]>>();
        let job =
            self.portion
                .request
                .job(Some(self.stage.kernel), self.stage.pass, launch, &arrays);
        let start = self.signal(lane)?;
        // SAFETY: by the contract.
        unsafe { lane.stream.launch(job, trap) }?;
        let timing = start.zip(self.signal(lane)?).map(<[_; 2]>::from);
        let mut tally = self.tally.lock();
        tally.launches += 1;
        tally.kernels.timings.extend(timing);
        Ok(())
    }
}
