//! Speculative execution of a time loop whose host waits for a total in each step, as a test of convergence does.
//!
//! Once the same brief launches have come round for a while, the stream takes them to go on, and runs whole batches ahead. A step
//! that was foreseen then only picks up its totals. For anything else, the stream restores a snapshot from the start of the batch,
//! and repeats the steps that were asked for.
//!
//! Invariant: whatever follows in the stream finds memory as if only those had run. All uses of that memory do follow the stream,
//! since a step's fence is confirmed only by a wait, which ends the speculation.

use super::driver::{Entered, Error, Event, Graph, KernelLaunch, Stream};
use crate::backend::Direction;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::ops::Range;
use std::ptr;

/// The most launches in a batch. Most short cycles divide it.
const BATCH: usize = 48;
/// The launches that must have come round before the first try. Each try that ends early doubles that.
const LEAST_STREAK: usize = 24;
const MOST_STREAK: usize = 1 << 16;
/// The room for one step's totals.
pub(super) const TOTALS_BYTES: usize = 4 << 10;
/// A larger snapshot takes too long to make.
const MOST_SNAPSHOT_BYTES: usize = 32 << 20;

/// A brief launch, which gives the same results each time that it finds the same memory.
#[derive(Clone, PartialEq)]
pub(super) struct Step {
    /// It has no place for its totals yet.
    pub(super) launch: KernelLaunch,
    /// The addresses that it may write.
    pub(super) written: SmallVec<[Range<usize>; 2]>,
    pub(super) totals_bytes: usize,
}

/// One stream's.
#[derive(Default)]
pub(super) struct RunAhead {
    /// The latest steps since it did anything else.
    history: VecDeque<Step>,
    /// How many there have been.
    streak: usize,
    failures: u32,
    /// It is kept for the next time, until another cycle comes.
    batches: Option<Batches>,
    /// While it runs ahead, the steps that have been asked for since it began.
    taken: Option<usize>,
    /// The address of the host's memory for both batches' totals, once it has any.
    totals: usize,
}

/// Two batches of the same steps, which take turns.
struct Batches {
    steps: Vec<Step>,
    /// No two overlap.
    written: Vec<Range<usize>>,
    graphs: [Graph; 2],
    ends: [Event; 2],
    /// The address of both snapshots, while it runs ahead.
    snapshots: usize,
}

fn pointer(address: usize) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address)
}

impl RunAhead {
    /// If this step has been run ahead, waits for it, and puts its totals there.
    ///
    /// # Safety
    ///
    /// The step could be launched now, and there is room for its totals.
    pub(super) unsafe fn take(
        &mut self,
        stream: Stream,
        enter: impl Fn() -> Result<Entered, Error>,
        step: &Step,
        totals: *mut u8,
    ) -> Result<bool, Error> {
        let (Some(taken), Some(batches)) = (self.taken, &self.batches) else {
            return Ok(false);
        };
        let len = batches.steps.len();
        let (turn, number) = (taken / len % 2, taken % len);
        if batches.steps[number] != *step {
            return Ok(false);
        } else if number == 0 {
            // After a failure here, there is no way back.
            self.taken = None;
            let _entered = enter()?;
            // SAFETY: all steps of the other batch have been taken. Its memory is that of the steps since, which is still valid.
            unsafe { batches.launch(stream, 1 - turn) }?;
            batches.ends[turn].wait()?;
        }
        self.taken = Some(taken + 1);
        if step.totals_bytes != 0 {
            // SAFETY: the batch has ended, and has left those bytes there.
            unsafe {
                totals.copy_from_nonoverlapping(slot(self.totals, turn, number), step.totals_bytes)
            };
        }
        Ok(true)
    }

    /// Notes a step that has been launched, and says whether to [`start`](Self::start).
    pub(super) fn note(&mut self, step: Step) -> bool {
        let has_totals = step.totals_bytes != 0;
        if self.history.len() == BATCH {
            self.history.pop_front();
        }
        self.history.push_back(step);
        self.streak += 1;
        has_totals && self.streak >= (LEAST_STREAK << self.failures).min(MOST_STREAK)
    }

    /// Runs ahead, if the steps so far are a cycle and the driver has room.
    ///
    /// # Safety
    ///
    /// Those steps could be launched again, and the stream does nothing else before it is [`settled`](Self::settle).
    pub(super) unsafe fn start(
        &mut self,
        entered: &Entered,
        stream: Stream,
        allocate: impl FnOnce(usize) -> Result<*mut u8, Error>,
    ) -> Result<(), Error> {
        let prepared = foresee(self.history.make_contiguous())
            .and_then(|steps| self.prepare(entered, steps).ok())
            .and_then(|bytes| allocate(2 * bytes.max(1)).ok());
        let (Some(snapshots), Some(batches)) = (prepared, &mut self.batches) else {
            self.fail();
            return Ok(());
        };
        batches.snapshots = snapshots.expose_provenance();
        self.taken = Some(0);
        // SAFETY: by the contract.
        unsafe { batches.launch(stream, 0) }
    }

    /// Makes the batches, and gives the size of a snapshot.
    fn prepare(&mut self, entered: &Entered, steps: Vec<Step>) -> Result<usize, Error> {
        if self.totals == 0 {
            self.totals = entered
                .mapped(2 * BATCH * TOTALS_BYTES)?
                .expose_provenance();
        }
        let known = self.batches.take();
        let ends = match &known {
            Some(known) => known.ends,
            None => [entered.event(false)?, entered.event(false)?],
        };
        let graph = |turn| {
            let each = steps.iter().enumerate();
            let launches =
                each.map(|(number, it)| it.launch.with_totals(slot(self.totals, turn, number)));
            Graph::new(entered, &Vec::from_iter(launches))
        };
        let batches = match known.filter(|known| known.steps == steps) {
            Some(known) => known,
            None => Batches {
                written: written(&steps),
                graphs: [graph(0)?, graph(1)?],
                steps,
                ends,
                snapshots: 0,
            },
        };
        Ok(self.batches.insert(batches).snapshot_bytes())
    }

    fn fail(&mut self) {
        self.failures = (self.failures + 1).min(MOST_STREAK.ilog2());
        self.streak = 0;
    }

    /// Ends the streak, while it does not run ahead.
    pub(super) fn forget(&mut self) {
        self.history.clear();
        self.streak = 0;
    }

    pub(super) fn is_running(&self) -> bool {
        self.taken.is_some()
    }

    /// Ends the streak, and undoes what has been run ahead. Gives the snapshots' memory, which the stream is then to free.
    pub(super) fn settle(&mut self, _: &Entered, stream: Stream) -> Result<Option<*mut u8>, Error> {
        self.forget();
        let (Some(taken), Some(batches)) = (self.taken.take(), &self.batches) else {
            return Ok(None);
        };
        let len = batches.steps.len();
        // The last step that was taken lies in the earlier of the two batches that are under way.
        let whole = taken.saturating_sub(1) / len;
        let turn = whole % 2;
        // SAFETY: the stream has done nothing else since those steps could be launched, and nothing reads the slots any more.
        unsafe {
            batches.copy_snapshot(stream, turn, true)?;
            for (number, step) in batches.steps[..taken - whole * len].iter().enumerate() {
                (step.launch.with_totals(slot(self.totals, turn, number))).launch(stream)?;
            }
        }
        let snapshots = pointer(batches.snapshots);
        match whole {
            0 => self.fail(),
            _ => self.failures = 0,
        }
        Ok(Some(snapshots))
    }
}

/// Where a step of the batch with this turn puts its totals.
fn slot(totals: usize, turn: usize, number: usize) -> *mut u8 {
    pointer(totals + (turn * BATCH + number) * TOTALS_BYTES)
}

impl Batches {
    fn snapshot_bytes(&self) -> usize {
        self.written.iter().map(Range::len).sum()
    }

    /// Makes a turn's snapshot, or `restores` it.
    ///
    /// # Safety
    ///
    /// The steps' memory and the snapshots are valid.
    unsafe fn copy_snapshot(
        &self,
        stream: Stream,
        turn: usize,
        restores: bool,
    ) -> Result<(), Error> {
        let mut kept = self.snapshots + turn * self.snapshot_bytes();
        for bytes in &self.written {
            let [to, from] = if restores {
                [bytes.start, kept]
            } else {
                [kept, bytes.start]
            };
            // SAFETY: by the contract, and only this stream uses either.
            unsafe { stream.copy(Direction::Within, pointer(to), pointer(from), bytes.len()) }?;
            kept += bytes.len();
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for `copy_snapshot`, and the host has taken all totals of this turn's last batch.
    unsafe fn launch(&self, stream: Stream, turn: usize) -> Result<(), Error> {
        // SAFETY: by the contract.
        unsafe {
            self.copy_snapshot(stream, turn, false)?;
            self.graphs[turn].launch(stream)?;
        }
        stream.record(self.ends[turn])
    }
}

/// The batch that comes next, if the steps are a cycle, twice over, that suits one.
fn foresee(history: &[Step]) -> Option<Vec<Step>> {
    let period = super::replay::period(history)?;
    let cycle = history[history.len() - period..].iter().cycle();
    let steps = Vec::from_iter(cycle.take(BATCH - BATCH % period).cloned());
    let bytes: usize = written(&steps).iter().map(Range::len).sum();
    (bytes <= MOST_SNAPSHOT_BYTES).then_some(steps)
}

/// All that they may write. Ranges that only touch may be of two allocations, and so stay apart.
fn written(steps: &[Step]) -> Vec<Range<usize>> {
    let mut all = Vec::from_iter(steps.iter().flat_map(|step| step.written.clone()));
    all.sort_by_key(|bytes| bytes.start);
    all.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    all
}
