//! A loop that has room on its devices: it is queued, and waited for only if the caller needs that.

use super::allocation::{Placed, Placement};
use super::cpu_share::Beside;
use super::launch::{Step, Sweep};
use super::share::Portion;
use super::{Accumulate, Refusal, Request, Scheme, Stage};
use crate::accelerator::Shortage;
use crate::backend::{Failure, Route, Trap};
use crate::call::Parts;
use crate::call::totals::{Piece, Queued, Totals};
use crate::panic::Panic;
use crate::pending_panics::{Doubts, Hazard, Traps};
use crate::plan::Split;
use crate::queue::Queue;
use crate::report::Tally;
use crate::trace::Cause;
use smallvec::SmallVec;
use std::sync::Arc;
use std::thread;

pub(super) type Portions<'a> = SmallVec<[Portion<'a>; 1]>;

pub(super) struct Running<'a> {
    /// For the whole loop.
    request: Request<'a>,
    scheme: &'a Scheme,
    queue: Queue,
    portions: Portions<'a>,
    beside: Option<Beside<'a>>,
    placed: Placed<'a>,
    /// Whether one's copies could meet the host's elements that another writes.
    is_interleaved: bool,
    is_awaited: bool,
}

/// What is left for the caller once the arrays are unlocked.
pub(super) struct Ending {
    pub(super) totals: Totals,
    /// If the loop was waited for, the queued loops before it.
    pub(super) earlier: Option<Doubts>,
    pub(super) panic: Option<Panic>,
    /// In the order of the shares.
    pub(super) tallies: SmallVec<[Tally; 1]>,
}

impl<'a> Running<'a> {
    /// Finds room. No array changes yet.
    pub(super) fn start(
        request: Request<'a>,
        scheme: &'a Scheme,
        queue: Queue,
        portions: Portions<'a>,
        beside: Option<Beside<'a>>,
        split: Option<&Split>,
    ) -> Result<Running<'a>, Refusal> {
        let is_interleaved = split.is_some_and(|split| split.is_interleaved);
        // The parts of a fused loop may fit one at a time.
        let may_stream = !request.marked.is_fused() && !is_interleaved;
        let placed = super::allocation::place(request, &portions, may_stream, !is_interleaved)?;
        Ok(Running {
            request,
            scheme,
            queue,
            portions,
            beside,
            placed,
            is_interleaved,
            is_awaited: false,
        })
    }

    /// Makes the caller wait for its end, if that `is_needed`.
    pub(super) fn awaited(self, is_needed: bool) -> Running<'a> {
        Running {
            is_awaited: is_needed,
            ..self
        }
    }

    pub(super) fn is_one_launch(&self) -> bool {
        self.placed.each.iter().all(Placement::is_in_one_piece)
    }

    pub(super) fn run(mut self, accumulate: &mut Accumulate<'_>) -> Result<Ending, Refusal> {
        let mut prefixes = Parts::new(self.request.folding.prefix, &self.scheme.grid);
        if let Some(stage) = self.scheme.measure {
            match self.measure(stage, &mut prefixes, accumulate) {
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
        let portion = &self.portions[0];
        let relay = self.placed.each[0].prefixes.first;
        let bytes = self.request.folding.prefix.size() * portion.parts.len();
        // SAFETY: that is the block's size, and the pass is queued in its lane.
        unsafe { portion.lane.stream.clear(relay, bytes) }.map_err(portion.blame())?;
        let mut ending = self.end(&Parts::none())?;
        accumulate(&mut ending.totals.parts);
        Ok(ending)
    }

    fn end(mut self, prefixes: &Parts) -> Result<Ending, Refusal> {
        let shortage = match self.finish(prefixes) {
            Ok(ending) => return Ok(ending),
            Err(shortage) => self.break_off(shortage),
        };
        let request = self.request;
        for (array, part) in request.residents() {
            let written = part
                .at_each(&request.stretch.extents[array].written)
                .collect();
            let locked = self.placed.locks.get(part.store);
            // The caller hears of the failure now, so old values may stand, as after a panic.
            let only_there = locked.stale_among(&written);
            locked.forfeit(&written);
            locked.lose(only_there, shortage.1.clone());
        }
        Err(shortage.into())
    }

    /// Once arrays may have changed, no failure is one to fall back from.
    fn break_off(&self, (device, failure): Shortage) -> Shortage {
        self.portions
            .iter()
            .for_each(|portion| _ = portion.lane.wait());
        (device, failure.on(device.name))
    }

    fn each(&self) -> impl Iterator<Item = (&Portion<'a>, &Placement<'a>)> {
        self.portions.iter().zip(&self.placed.each)
    }

    /// Runs a scan's first pass. False if it panics.
    fn measure(
        &mut self,
        stage: Stage,
        prefixes: &mut Parts,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<bool, Shortage> {
        self.sweep(stage, prefixes, prefixes)?;
        for (portion, placement) in self.each() {
            for parts in &portion.ran {
                let origin = placement.prefixes_origin(portion);
                // SAFETY: the pass is in that lane.
                unsafe { prefixes.copy(Route::Down, portion.lane, origin, parts.clone()) }
                    .map_err(portion.blame())?;
            }
            portion.end.wait().map_err(portion.blame())?;
        }
        if self.lowest_panic(stage)?.is_some() {
            return Ok(false);
        }
        accumulate(prefixes);
        for (portion, placement) in self.each() {
            let origin = placement.prefixes_origin(portion);
            // SAFETY: as above.
            unsafe { prefixes.copy(Route::Up, portion.lane, origin, portion.parts.clone()) }
                .map_err(portion.blame())?;
        }
        Ok(true)
    }

    /// Queues a pass on every device, and runs the CPU's part, which writes its own to `totals`.
    fn sweep(&mut self, stage: Stage, totals: &Parts, prefixes: &Parts) -> Result<(), Shortage> {
        let writes_to_host =
            self.beside.is_some() || self.placed.each.iter().any(Placement::downloads);
        let rounds: &[&[Step]] = match self.is_interleaved && writes_to_host {
            true => &[
                &[Step::Upload, Step::Wait],
                &[Step::Compute],
                &[Step::Download],
            ],
            false => &[&[Step::Upload, Step::Compute, Step::Download]],
        };
        self.portions
            .iter()
            .filter_map(|portion| portion.deck)
            .for_each(|deck| deck.reset());
        let pairs = self.portions.iter_mut().zip(&self.placed.each);
        let mut sweeps: SmallVec<[_; 1]> = pairs
            .map(|(portion, placement)| Sweep::new(portion, placement, stage))
            .collect();
        for steps in rounds {
            let beside = self
                .beside
                .as_mut()
                .filter(|_| steps.contains(&Step::Compute));
            // SAFETY: the totals and the prefixes are the pass's, and where copies could conflict with
            // the CPU's elements, they are in other rounds.
            let on_cpu =
                beside.map(|beside| || unsafe { beside.run(stage.pass, totals, prefixes) });
            together(&mut sweeps, steps, on_cpu)?;
        }
        sweeps.into_iter().try_for_each(Sweep::end)?;
        let Placed { each, locks, .. } = &mut self.placed;
        for (portion, placement) in self.portions.iter().zip(each) {
            placement.note_copies(locks, portion.end, self.request.marked.site());
        }
        Ok(())
    }

    /// Each trap of a pass with the place of its iterations among all. Those of rims come last, since
    /// others run the same iterations.
    fn traps(&self, stage: Stage) -> Vec<(u64, &Portion<'a>, &Arc<dyn Trap>)> {
        let mut traps = Vec::new();
        for (portion, placement) in self.each() {
            let first_part = portion.ran.last().map_or(0, |parts| parts.start);
            let place = self.scheme.grid.outer_of(first_part..first_part).start;
            traps.extend(portion.trap_for(stage).map(|trap| (place, portion, trap)));
            traps.extend(
                placement
                    .rim_trap
                    .iter()
                    .map(|trap| (u64::MAX, portion, trap)),
            );
        }
        traps.sort_by_key(|trap| trap.0);
        traps
    }

    /// Once the pass is done.
    fn lowest_panic(&mut self, stage: Stage) -> Result<Option<Panic>, Shortage> {
        let mut lowest = self.beside.as_mut().and_then(|beside| beside.panic.take());
        for (place, portion, trap) in self.traps(stage) {
            let panic = trap.take().map_err(portion.blame())?;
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
        let Request {
            is_async, folding, ..
        } = self.request;
        let has_results = self.scheme.main.may_panic || folding.total.size() != 0;
        let is_in_the_way = self
            .each()
            .any(|(portion, placement)| placement.is_in_the_hosts_way(portion.request));
        self.is_awaited || is_in_the_way || has_results && !is_async
    }

    fn finish(&mut self, prefixes: &Parts) -> Result<Ending, Shortage> {
        let waits = self.must_wait();
        let stage = self.scheme.main;
        let grid = self.scheme.grid;
        let mut parts = Parts::new(self.request.folding.total, &grid);
        self.sweep(stage, &parts, prefixes)?;
        let mut panic = None;
        let mut hazard = None;
        if waits {
            for (portion, placement) in self.each() {
                collect(portion, placement, &mut parts).map_err(portion.blame())?;
            }
            panic = self.lowest_panic(stage)?;
        } else if stage.may_panic {
            let traps = self.traps(stage).into_iter();
            let traps: Traps = traps
                .map(|(_, portion, trap)| (Arc::clone(trap), portion.end))
                .collect();
            hazard = Some(Hazard::record(
                self.queue.number(),
                self.request.marked,
                traps,
            ));
        } else if let Some(beside) = &mut self.beside {
            panic = beside.panic.take().map(|(_, panic)| panic);
        }
        let doubts = self.note_uses(panic.is_some(), hazard.as_ref())?;
        let mut queued = None;
        let mut earlier = None;
        if waits {
            earlier = Some(doubts);
        } else if self.request.folding.total.size() != 0 {
            let pairs = self.portions.iter().zip(&mut self.placed.each);
            let pieces = pairs.map(|(portion, placement)| Piece {
                origin: placement.totals_origin(portion),
                block: placement.totals.take(),
                parts: portion.parts.clone(),
                end: portion.end,
            });
            queued = Some(Box::new(Queued {
                pieces: pieces.collect(),
                hazard,
                doubts,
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
        let portions = self.portions.iter_mut();
        let mut tallies: SmallVec<_> = portions.map(|own| std::mem::take(&mut own.tally)).collect();
        if let Some(beside) = &mut self.beside {
            let start = beside.threads.request.stretch.outer.start;
            let place = self
                .portions
                .partition_point(|own| own.request.stretch.outer.start <= start);
            tallies.insert(place, std::mem::take(&mut beside.tally));
        }
        tallies
    }

    /// Tells the stores what the loop does to them, and returns the panics that its results hang on.
    fn note_uses(
        &mut self,
        has_panicked: bool,
        hazard: Option<&Arc<Hazard>>,
    ) -> Result<Doubts, Shortage> {
        let Placed { each, locks, .. } = &mut self.placed;
        let mut doubts = self.queue.doubts();
        (locks.iter_mut()).for_each(|locked| doubts.extend(&locked.doubts));
        for (portion, placement) in self.portions.iter().zip(each.iter_mut()) {
            placement.note_uses(portion, locks, has_panicked, hazard, &doubts);
        }
        // Their owners' writes have just taken these from all other devices.
        for (portion, placement) in self.portions.iter().zip(each.iter()) {
            placement.note_echoes(portion, locks, has_panicked);
        }
        if let (Some(beside), Some(portion)) = (&self.beside, self.portions.first()) {
            beside.note_writes(locks).map_err(portion.blame())?;
        }
        Ok(doubts)
    }
}

/// Waits for a device's last pass, and fetches its totals.
fn collect(
    portion: &Portion<'_>,
    placement: &Placement<'_>,
    totals: &mut Parts,
) -> Result<(), Failure> {
    let origin = placement.totals_origin(portion);
    // SAFETY: the pass is in the portion's lane, and the mailbox is read after it.
    unsafe {
        for parts in portion.ran.iter().filter(|_| portion.mailbox.is_none()) {
            totals.copy(Route::Down, portion.lane, origin, parts.clone())?;
        }
        portion.end.wait()?;
        for parts in portion.ran.iter().filter(|_| portion.mailbox.is_some()) {
            totals.read(origin, parts.clone());
        }
    }
    Ok(())
}

/// Starts every device before it waits for any. Those whose steps occupy the host get a thread each.
fn together(
    sweeps: &mut [Sweep<'_, '_>],
    steps: &[Step],
    on_cpu: Option<impl FnOnce()>,
) -> Result<(), Shortage> {
    let mut busy = SmallVec::<[_; 1]>::new();
    for sweep in sweeps {
        match sweep.occupies_host() {
            true => busy.push(sweep),
            false => sweep.take(steps)?,
        }
    }
    let last = on_cpu.is_none().then(|| busy.pop()).flatten();
    let here = || {
        on_cpu.into_iter().for_each(|run| run());
        last.map_or(Ok(()), |sweep| sweep.take(steps))
    };
    if busy.is_empty() {
        return here();
    }
    let cause = Cause::current();
    thread::scope(|scope| {
        let threads = Vec::from_iter(
            busy.into_iter()
                .map(|sweep| scope.spawn(move || cause.of(|| sweep.take(steps)))),
        );
        let own = here();
        let ends = threads.into_iter().map(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        ends.fold(Ok(()), Result::and).and(own)
    })
}
