//! One pass of a loop over its iterations, with its copies.

use super::Request;
use super::placement::{Operand, Place, Placement};
use crate::accelerator::{Lane, Transfer};
use crate::backend::{Failure, Job, Pass, Route, Trap};
use crate::marked::Kernel;
use crate::plan::{Chunk, Cut, Pace};
use crate::report::Tally;
use crate::sync::Lock;
use hetacc_footprint::Ranges;
use hetacc_kernels::frame::{Launch, RawArray};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub(super) struct Sweep<'s, 'a> {
    pub(super) request: Request<'a>,
    pub(super) placement: &'s Placement<'a>,
    pub(super) pass: Pass,
    pub(super) kernel: &'static Kernel,
    pub(super) launch: Launch,
    pub(super) trap: Option<&'s Arc<dyn Trap>>,
    pub(super) is_timed: bool,
    pub(super) tally: Lock<&'s mut Tally>,
}

// SAFETY: threads use only the operands, the cut and what makes a `Job`, each for chunks of its own.
unsafe impl Sync for Sweep<'_, '_> {}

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

impl Sweep<'_, '_> {
    /// Queues it all in `lane`, which the placement is ready for. A download to ordinary memory is
    /// finished on return, and none is made of what a kernel that panicked has left.
    ///
    /// # Safety
    ///
    /// The footprint allows the launch's grid and the pass, and its totals and prefixes are the pass's.
    pub(super) unsafe fn run(&self, lane: &'static Lane) -> Result<(), Failure> {
        let chunks = self.placement.chunks.as_ref();
        let shared = |route| {
            let mut transfers = Transfers::default();
            for (array, operand) in self.placement.operands.iter().enumerate() {
                if let Place::Whole(origin) = operand.place {
                    let elements = self.moves(operand, route);
                    let rest = chunks.map(|(cut, _)| elements.difference(&cut.owned[array]));
                    transfers.add(operand, route, origin, rest.as_ref().unwrap_or(elements));
                }
            }
            transfers
        };
        // SAFETY: by the contract. The host's arrays are borrowed until the caller has waited for
        // direct copies or recorded them, and only one that is borrowed mutably has written elements.
        unsafe {
            lane.copy(Route::Up, shared(Route::Up).make())?;
            match chunks {
                Some((cut, pace)) => self.run_chunks(lane, cut, *pace)?,
                None => {
                    self.launch(lane, self.launch.parts(), |_, operand| operand.origin(0, 0))?
                }
            }
            let down = shared(Route::Down);
            if !down.0.is_empty() && self.has_ended_well(lane)? {
                lane.copy(Route::Down, down.make())?;
            }
        }
        Ok(())
    }

    /// Chunks are claimed in order, so all before one that panics are run. Those that are claimed
    /// after that only complete the copies that stay on the device.
    ///
    /// # Safety
    ///
    /// As for `run`, after the uploads that chunks share.
    unsafe fn run_chunks(&self, lane: &'static Lane, cut: &Cut, pace: Pace) -> Result<(), Failure> {
        let (next_chunk, next_slot) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let (has_panicked, is_needless) = (
            AtomicBool::new(false),
            self.placement
                .operands
                .iter()
                .all(|own| own.resident.is_none()),
        );
        if self.is_timed {
            let origin = lane.stream.signal(true)?;
            self.tally
                .lock()
                .timings
                .push([Arc::clone(&origin), origin]);
        }
        let threads = pace.threads.min(cut.chunks.len());
        lane.fan_out(threads, pace.lanes_each, &|lanes| {
            let slots = (next_slot.fetch_add(lanes.len(), Relaxed)..).zip(lanes);
            for (slot, lane) in slots.cycle() {
                let (is_called_off, number) =
                    (has_panicked.load(Acquire), next_chunk.fetch_add(1, AcqRel));
                let Some(chunk) = cut
                    .chunks
                    .get(number)
                    .filter(|_| !(is_called_off && is_needless))
                else {
                    break;
                };
                // SAFETY: by the contract. The chunk is this thread's alone, and the slot this lane's.
                if !unsafe { self.run_chunk(lane, slot, (cut, chunk), is_called_off) }? {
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
    /// As for `run_chunks`. The chunk is run once, and the slot's windows are used in this lane alone.
    unsafe fn run_chunk(
        &self,
        lane: &'static Lane,
        slot: usize,
        (cut, chunk): (&Cut, &Chunk),
        is_called_off: bool,
    ) -> Result<bool, Failure> {
        let origin = |array: usize, operand: &Operand<'_>| {
            operand.origin(slot, chunk.extents[array].touched().hull().start)
        };
        let own = |route| {
            let mut transfers = Transfers::default();
            for (array, operand) in self.placement.operands.iter().enumerate() {
                let elements = match (&operand.place, route) {
                    (Place::Whole(_), _) => cut.share(chunk, array, self.moves(operand, route)),
                    (_, Route::Up) => chunk.extents[array].needed(),
                    _ if self.pass == Pass::Measure => Ranges::new(),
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
            self.launch(lane, chunk.parts.clone(), origin)?;
            let down = own(Route::Down);
            let goes_on = down.0.is_empty() || self.has_ended_well(lane)?;
            if goes_on {
                lane.copy_alone(Route::Down, down.make())?;
            }
            Ok(goes_on)
        }
    }

    fn moves<'o>(&self, operand: &'o Operand<'_>, route: Route) -> &'o Ranges {
        static NONE: Ranges = Ranges::new();
        match route {
            Route::Up => &operand.up,
            _ if self.pass == Pass::Measure => &NONE,
            _ => &operand.down,
        }
    }

    fn has_ended_well(&self, lane: &Lane) -> Result<bool, Failure> {
        let is_sprung = |trap: &Arc<dyn Trap>| lane.wait().and_then(|()| trap.is_sprung());
        Ok(self.trap.map(is_sprung).transpose()? != Some(true))
    }

    /// # Safety
    ///
    /// As for `run`, with the parts' elements on the device.
    unsafe fn launch(
        &self,
        lane: &'static Lane,
        parts: Range<u32>,
        origin: impl Fn(usize, &Operand<'_>) -> *mut u8,
    ) -> Result<(), Failure> {
        let operands = self.placement.operands.iter().enumerate();
        let arrays = operands.map(|(array, operand)| RawArray {
            origin: origin(array, operand),
            len: operand.len,
        });
        let job = Job {
            marked: self.request.marked,
            body: self.request.body,
            kernel: Some(self.kernel),
            pass: self.pass,
            launch: Launch {
                first_part: parts.start,
                end_part: parts.end,
                ..self.launch
            },
            arrays: &arrays.collect::<SmallVec<[_; 8]>>(),
        };
        let signal = || self.is_timed.then(|| lane.stream.signal(true)).transpose();
        let start = signal()?;
        // SAFETY: by the contract.
        unsafe { lane.stream.launch(job, self.trap) }?;
        let timing = start.zip(signal()?).map(<[_; 2]>::from);
        let mut tally = self.tally.lock();
        tally.launches += 1;
        tally.timings.extend(timing);
        Ok(())
    }
}

impl Operand<'_> {
    /// Where element 0 would be, for a chunk in this slot whose lowest element is `first`.
    fn origin(&self, slot: usize, first: usize) -> *mut u8 {
        match &self.place {
            Place::Whole(origin) => *origin,
            Place::Windows(windows) => windows[slot].wrapping_sub(first * self.host.element_bytes),
        }
    }
}
