//! A loop on a device: it is placed and queued, and waited for only if the caller needs that.

use super::placement::{Place, Placement};
use super::sweep::Sweep;
use super::totals::{Parts, Queued, Totals};
use super::{Accumulate, Refusal, Request};
use crate::accelerator::{Accelerator, Buffer, Lane, Mark};
use crate::backend::{Failure, Pass, Route, Trap};
use crate::marked::{Instance, Kernel, Shape};
use crate::panic::Panic;
use crate::plan::{self, Folding};
use crate::queue::{Doubts, Hazard, Queue};
use crate::report::{self, Tally};
use crate::sync::Lock;
use hetacc_kernels::frame::{Launch, Team};
use hetacc_kernels::grid::Grid;
use std::alloc::Layout;
use std::sync::Arc;

/// A loop with this many parts takes far longer than a checkpoint after it does.
const PARTS_WORTH_A_CHECKPOINT: u32 = 1 << 12;

/// One of a loop's kernels, ready to be launched.
struct Stage {
    pass: Pass,
    kernel: &'static Kernel,
    /// Unless it cannot panic.
    trap: Option<Arc<dyn Trap>>,
}

struct Running<'a> {
    request: Request<'a>,
    queue: Queue,
    lane: &'static Lane,
    grid: Grid,
    team: Team,
    /// Where the kernel writes its totals, unless the placement has room for them.
    mailbox: Option<Buffer>,
    placement: Placement<'a>,
    tally: Tally,
}

/// What is left for the caller once the arrays are unlocked.
struct Ending {
    totals: Totals,
    /// If the loop was waited for, the queued loops before it, and its own panic.
    waited: Option<(Doubts, Option<Panic>)>,
    tally: Tally,
}

impl<'a> Request<'a> {
    pub(super) fn on_device(
        self,
        device: &'static Accelerator,
        instance: &'static Instance,
        tally: Tally,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Totals, Refusal> {
        // An `async` scan waits for its total, but not for its body.
        let may_relay =
            device.hardware.relays() && self.main_pass() == Pass::Fast && !self.is_async;
        if let Some(kernel) = instance.one_pass.filter(|own| may_relay && !own.can_panic)
            && let stage @ Stage { trap: None, .. } = self.stage(device, Pass::Fast, kernel)?
            && let running = self.start(device, &stage)?
            // Chunks run in any order.
            && running.placement.chunks.is_none()
        {
            return Running { tally, ..running }.scan_in_one_pass(stage, accumulate);
        }
        let main = match self.main_pass() {
            Pass::Fast => {
                let bytes =
                    |array: usize| self.arrays[array].len * self.arrays[array].element.size();
                let iterations = self.verdict.footprint.counts.iter().product();
                let kernel = plan::kernel(instance, iterations, &self.verdict.spans, bytes);
                self.stage(device, Pass::Fast, kernel)
            }
            checked => self.stage(device, checked, instance.checked),
        }?;
        let measure = instance
            .measure
            .map(|kernel| self.stage(device, Pass::Measure, kernel));
        let measure = measure.transpose()?;
        let mut running = Running {
            tally,
            ..self.start(device, &main)?
        };
        if let Some(measure) = measure
            && !(running.measure(measure, accumulate)).map_err(broken(running.lane))?
        {
            return Err(Refusal::MeasurePanicked);
        }
        running.end(main)
    }

    /// Plans the threads and finds room. No array changes yet.
    fn start(mut self, device: &'static Accelerator, main: &Stage) -> Result<Running<'a>, Refusal> {
        let footprint = &self.verdict.footprint;
        let team = plan::team(
            &footprint.counts,
            footprint.depth,
            main.kernel,
            self.folding,
        );
        let ((grid, mut team), queue) = (team.ok_or(Refusal::TooManyIterations)?, Queue::current());
        team.is_in_bounds = footprint.in_bounds;
        if let Shape::ScanInOnePass = main.kernel.shape {
            let spans = self.arrays.iter().zip(&self.verdict.spans);
            let bytes = spans.map(|(array, span)| array.element.size() * span.len());
            team.ahead = plan::sections_ahead(&grid, bytes.sum());
            self.folding = self.folding.in_one_pass(&grid);
        }
        let lane = queue.lane(device)?;
        let mailbox = self.mailbox(lane, &grid)?;
        let folding = Folding {
            total: mailbox
                .as_ref()
                .map_or(self.folding.total, |_| Layout::new::<()>()),
            ..self.folding
        };
        Ok(Running {
            request: self,
            queue,
            lane,
            grid,
            team,
            mailbox,
            placement: Request { folding, ..self }.place(lane, grid, main.trap.is_some())?,
            tally: Tally::default(),
        })
    }

    /// Memory of the host's that the kernel can write its totals to, which saves a copy.
    fn mailbox(self, lane: &'static Lane, grid: &Grid) -> Result<Option<Buffer>, Failure> {
        let bytes = self.folding.total.size() * grid.parts() as usize;
        match bytes != 0 && !self.is_async && lane.device.hardware.reaches_pinned() {
            true => lane.small_buffer(bytes),
            false => Ok(None),
        }
    }

    fn stage(
        self,
        device: &Accelerator,
        pass: Pass,
        kernel: &'static Kernel,
    ) -> Result<Stage, Failure> {
        device.hardware.prepare(kernel)?;
        // A claim of independence may be checked.
        let may_panic = kernel.can_panic || self.marked.description.model.vouched != 0;
        let trap = may_panic.then(|| device.hardware.trap()).transpose()?;
        Ok(Stage { pass, kernel, trap })
    }
}

/// Once arrays may have changed, no failure is one to fall back from.
fn broken(lane: &Lane) -> impl Fn(Failure) -> Failure {
    |failure| {
        let _ = lane.wait();
        Failure::Broken(failure.to_string())
    }
}

impl Running<'_> {
    /// Runs the last pass, and raises what the caller has to see.
    fn end(self, stage: Stage) -> Result<Totals, Refusal> {
        let (marked, lane) = (self.request.marked, self.lane);
        let ending = self.finish(stage).map_err(broken(lane))?;
        report::called(marked, &ending.tally);
        if let Some((earlier, panic)) = ending.waited {
            earlier.raise();
            if let Some(panic) = panic {
                panic.raise_in(marked)
            }
        }
        Ok(ending.totals)
    }

    fn scan_in_one_pass(
        self,
        stage: Stage,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Totals, Refusal> {
        let bytes = self.request.folding.prefix.size() * self.grid.parts() as usize;
        // SAFETY: that is the block's size, and the pass is queued in its lane.
        unsafe { self.lane.stream.clear(self.placement.prefixes.first, bytes) }?;
        let mut totals = self.end(stage)?;
        accumulate(&mut totals.parts);
        Ok(totals)
    }

    /// Queues a pass that writes its parts' totals to `totals`, and returns its end.
    fn sweep(&mut self, stage: &Stage, totals: *mut u8) -> Result<Mark, Failure> {
        let sweep = Sweep {
            request: self.request,
            placement: &self.placement,
            pass: stage.pass,
            kernel: stage.kernel,
            launch: Launch {
                team: self.team,
                ..Launch::whole(self.grid, totals, self.placement.prefixes.first)
            },
            trap: stage.trap.as_ref(),
            is_timed: report::is_wanted(),
            tally: Lock::new(&mut self.tally),
        };
        // SAFETY: the grid and the pass come from the footprint, and the placement has room for
        // each part's total and prefix.
        unsafe { sweep.run(self.lane) }?;
        let is_long =
            self.grid.parts() >= PARTS_WORTH_A_CHECKPOINT && self.request.folding.total.size() == 0;
        let end = match self.request.is_async || is_long {
            true => self.lane.checkpoint()?,
            false => self.lane.mark(),
        };
        self.placement.note_copies(end, self.request.marked.site());
        Ok(end)
    }

    /// Runs a scan's first pass. False if it panics.
    fn measure(&mut self, stage: Stage, accumulate: &mut Accumulate<'_>) -> Result<bool, Failure> {
        self.sweep(&stage, self.placement.prefixes.first)?;
        let mut prefixes = Parts::new(self.request.folding.prefix, &self.grid);
        // SAFETY: the block's lane is the one that the pass is in.
        unsafe { prefixes.copy(Route::Down, &self.placement.prefixes) }?;
        if stage.panic()?.is_some() {
            return Ok(false);
        }
        accumulate(&mut prefixes);
        // SAFETY: as above.
        unsafe { prefixes.copy(Route::Up, &self.placement.prefixes) }.map(|()| true)
    }

    /// Whether the caller has to see the loop's end.
    fn must_wait(&self, stage: &Stage) -> bool {
        let Request {
            arrays,
            is_async,
            folding,
            body,
            ..
        } = self.request;
        let is_in_the_way = self
            .placement
            .operands
            .iter()
            .zip(arrays)
            .any(|(operand, array)| {
                let reads_directly = operand.host.is_pinned && !operand.up.is_empty();
                // The macro watches the other names of a held slice only for an `async` loop.
                let stays_put = operand.resident.is_some() && (is_async || !array.is_held);
                matches!(operand.place, Place::Windows(_))
                    || !operand.down.is_empty()
                    || reads_directly && !stays_put
            });
        let has_results = stage.trap.is_some() || folding.total.size() != 0;
        is_in_the_way || body.borrows() || has_results && !is_async
    }

    fn finish(mut self, stage: Stage) -> Result<Ending, Failure> {
        let waits = self.must_wait(&stage);
        let totals = self
            .mailbox
            .as_ref()
            .map_or(self.placement.totals.first, |own| own.first);
        let end = self.sweep(&stage, totals)?;
        let (mut parts, mut panic, mut hazard) = (
            Parts::new(self.request.folding.total, &self.grid),
            None,
            None,
        );
        if waits {
            // SAFETY: the block's lane is the one that the pass is in, and the mailbox is read after it.
            unsafe {
                if self.mailbox.is_none() {
                    parts.copy(Route::Down, &self.placement.totals)?;
                }
                end.wait()?;
                self.mailbox
                    .iter()
                    .for_each(|mailbox| parts.read(mailbox.first));
            }
            panic = stage.panic()?;
        } else if let Some(trap) = stage.trap {
            let source = (self.request.marked, stage.kernel);
            hazard = Some(Hazard::record(self.queue.number(), source, trap, end));
        }
        let doubts = self.note_uses(end, panic.is_some(), hazard.as_ref());
        let (mut queued, mut waited) = (None, None);
        if waits {
            waited = Some((doubts, panic));
        } else if self.request.folding.total.size() != 0 {
            let block = self.placement.totals;
            queued = Some(Queued {
                block,
                end,
                hazard,
                doubts,
            });
        }
        Ok(Ending {
            totals: Totals {
                grid: self.grid,
                parts,
                queued,
            },
            waited,
            tally: self.tally,
        })
    }

    /// Tells the stores what the loop does to them, and returns the panics that its results hang on.
    fn note_uses(&mut self, end: Mark, has_panicked: bool, hazard: Option<&Arc<Hazard>>) -> Doubts {
        let (
            Placement {
                operands, locks, ..
            },
            mut doubts,
        ) = (&mut self.placement, self.queue.doubts());
        (locks.iter_mut()).for_each(|locked| doubts.extend(&locked.doubts));
        for (operand, extent) in operands
            .iter_mut()
            .zip(&self.request.verdict.footprint.arrays)
        {
            let Some(part) = &operand.resident else {
                continue;
            };
            let locked = locks.get(part.store);
            for (elements, writes) in [(&extent.read, false), (&extent.written, true)] {
                (elements.iter()).for_each(|each| locked.used(part.at(each), writes, end));
            }
            match hazard {
                Some(hazard) => locked.stake(std::mem::take(&mut operand.at_risk), hazard),
                None if has_panicked => locked.forfeit(&operand.at_risk),
                None => locked.came_home(operand.down.iter().map(|each| part.at(each))),
            }
            if hazard.is_some() || !extent.written.is_empty() {
                locked.doubts.extend(&doubts);
            }
        }
        doubts
    }
}

impl Stage {
    /// Once its launches are done.
    fn panic(&self) -> Result<Option<Panic>, Failure> {
        (self.trap.as_ref()).map_or(Ok(None), |trap| trap.take(self.kernel))
    }
}
