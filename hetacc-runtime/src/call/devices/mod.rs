//! A loop on one device or several: its kernels are chosen, and its iterations are divided.

mod allocation;
mod atomic_copies;
mod cpu_share;
mod launch;
mod operands;
mod partition;
mod passes;
mod share;
mod streaming;
mod work_queue;

use super::auto::Probe;
use super::totals::Totals;
use super::{Accumulate, Refusal, Request};
use crate::accelerator::Accelerator;
use crate::backend::{Failure, Pass};
use crate::description::Kernel;
use crate::device::{Group, Options, Venue};
use crate::plan::pacing::Pacing;
use crate::plan::{self, Stretch};
use crate::queue::Queue;
use crate::report;
use atomic_copies::Apart;
use cpu_share::Beside;
use hetacc_kernels::frame::Team;
use hetacc_kernels::grid::Grid;
use partition::Division;
use passes::Ending;
use passes::Running;
use share::Portion;
use smallvec::SmallVec;
use work_queue::Deck;

/// A device that takes any parts is given at least so many slabs, so that small loops are split too.
const FINE_SLABS: u64 = 4;

/// One of a loop's kernels.
#[derive(Clone, Copy)]
pub(super) struct Stage {
    pub(super) pass: Pass,
    pub(super) kernel: &'static Kernel,
    pub(super) may_panic: bool,
}

/// What all of a call's devices have in common.
pub(super) struct Scheme {
    pub(super) target: Venue,
    pub(super) main: Stage,
    /// A scan's first pass.
    pub(super) measure: Option<Stage>,
    pub(super) grid: Grid,
    pub(super) team: Team,
    pub(super) is_timed: bool,
    /// Whether each device takes its iterations in order, so that a panic ends those that would take far longer.
    pub(super) is_in_order: bool,
}

impl<'a> Request<'a> {
    pub(super) fn on_devices(
        self,
        target: Venue,
        probe: Option<&mut Probe>,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Totals, Refusal> {
        let is_timed = report::is_wanted() || probe.as_ref().is_some_and(|probe| probe.is_timed);
        let may_panic = self.stages().0.may_panic;
        // The writes before a panic must stand, so each element needs a value. A loop that can simply be run
        // again gets them only then.
        let may_leave_gaps = may_panic && self.verdict.skips_uploads;
        if may_leave_gaps && (self.is_async || !self.verdict.is_idempotent()) {
            return self
                .with_all_uploads()
                .on_devices(target, probe, accumulate);
        }
        let pacing = Pacing::default();
        let is_paced = may_panic && self.is_huge()
            || target
                .devices()
                .any(|device| device.hardware.has_watchdog())
                && !self.verdict.trust.spend();
        let request = Request {
            paced: is_paced.then_some(&pacing),
            ..self
        };
        let (ending, unsplit) = match target {
            Venue::Several(group, options) => {
                request.on_several(group, options, is_timed, accumulate)?
            }
            _ => (
                request.on_one(target, first(target), is_timed, accumulate)?,
                None,
            ),
        };
        if ending.panic.is_some() && self.is_repeatable {
            ending.earlier.inspect(|earlier| earlier.raise());
            return Err(Refusal::Repeat);
        } else if ending.panic.is_some() && may_leave_gaps {
            ending.earlier.inspect(|earlier| earlier.raise());
            return self
                .with_all_uploads()
                .on_devices(target, probe, accumulate);
        } else if is_paced && ending.panic.is_none() {
            self.verdict.trust.earn(pacing.taken.into_inner());
        }
        report::called(self.marked, &ending.tallies);
        unsplit.inspect(|cause| report::kept_whole(self.marked, cause));
        if let Some(probe) = probe {
            probe.seen = Some((ending.tallies[0].kernels.clone(), ending.earlier.is_some()));
        }
        ending.earlier.inspect(|earlier| earlier.raise());
        match ending.panic {
            Some(panic) => self.marked.raise(panic),
            None => Ok(ending.totals),
        }
    }

    fn on_one(
        self,
        target: Venue,
        device: &'static Accelerator,
        is_timed: bool,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Ending, Refusal> {
        // An `async` scan waits for its total, but not for its body.
        let may_relay = device.hardware.relays()
            && self.main_pass() == Pass::Fast
            && !self.is_async
            && self.paced.is_none();
        let in_one_pass = self
            .kernels()
            .one_pass
            .map(|kernel| self.stage(Pass::Fast, kernel));
        if let Some(main) = in_one_pass.filter(|stage| may_relay && !stage.may_panic) {
            let mut scheme = self.scheme(target, main, None, 1, is_timed)?;
            let spans = self.arrays.iter().zip(&self.stretch.spans);
            let bytes = spans.map(|(array, span)| array.element.size() * span.len());
            scheme.team.ahead = plan::sections_ahead(&scheme.grid, bytes.sum());
            let folding = self.folding.in_one_pass(&scheme.grid);
            let running = Request { folding, ..self }.start_whole(&scheme, device)?;
            // Chunks run in any order.
            if running.is_one_launch() {
                return running.scan_in_one_pass(accumulate);
            }
        }
        let (main, measure) = self.stages();
        let scheme = self.scheme(target, main, measure, 1, is_timed)?;
        self.start_whole(&scheme, device)?.run(accumulate)
    }

    fn start_whole<'s>(
        self,
        scheme: &'s Scheme,
        device: &'static Accelerator,
    ) -> Result<Running<'s>, Refusal>
    where
        'a: 's,
    {
        let queue = Queue::current();
        let portion = Portion::new(self, scheme, &queue, device)?;
        Running::start(self, scheme, queue, [portion].into(), None, None)
    }

    /// Also returns why one device ran it all, if that was forced.
    fn on_several(
        self,
        group: &'static Group,
        options: Options,
        is_timed: bool,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<(Ending, Option<String>), Refusal> {
        self.check_presence_anywhere()?;
        let target = Venue::Several(group, options);
        let accelerators = || group.workers.iter().flatten();
        let (main, measure) = self.stages();
        let mut scheme = self.scheme(
            target,
            main,
            measure,
            accelerators().count() as u64,
            is_timed || !group.are_alike,
        )?;
        if accelerators().all(|device| device.hardware.takes_any_parts()) {
            let slabs = FINE_SLABS.max(options.chunks.into()) * group.workers.len() as u64;
            scheme.grid = plan::finer(scheme.grid, &self.verdict.footprint, self.folding, slabs);
        }
        let is_full = |ran: &Result<_, _>| {
            matches!(ran, Err(Refusal::Device((_, Failure::Full)))) && !self.marked.is_fused()
        };
        let mut run = |division: &Division| match division {
            Division::Whole(device) => self.on_one(target, device, is_timed, accumulate),
            _ => self.divided(&scheme, group, division, accumulate),
        };
        // Only a device's own panic ends an iteration there, and the CPU's threads hear of none.
        if scheme.is_in_order && (self.compiled.may_never_end || group.has_cpu()) {
            let ending = run(&Division::Whole(first(target)))?;
            return Ok((
                ending,
                Some(String::from(
                    "a panic could not end the other devices' iterations",
                )),
            ));
        }
        let dealt = self
            .deal(group, options, scheme.grid)
            .map(|division| run(&division));
        let (ran, unsplit) = match dealt.filter(|ran| !is_full(ran)) {
            Some(ran) => (ran, None),
            None => match self
                .share_out(group, options, scheme.grid)
                .map(|division| run(&division))
            {
                Ok(ran) if !is_full(&ran) => (ran, None),
                Ok(_) => (
                    run(&Division::Whole(first(target))),
                    Some(String::from("its shares do not fit")),
                ),
                Err(cause) => (run(&Division::Whole(first(target))), Some(cause)),
            },
        };
        let ending = ran?;
        // One device would have all this now, so a later `present` lets it pass.
        for (array, part) in self.residents() {
            let touched = self.stretch.extents[array].touched();
            part.store.lock().promise(&part.at_each(&touched).collect());
        }
        Ok((ending, unsplit))
    }

    fn divided(
        self,
        scheme: &Scheme,
        group: &'static Group,
        division: &Division,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Ending, Refusal> {
        let everyone = || (0..group.workers.len()).map(|worker| (worker, self.stretch, None));
        let (split, deck, apart, tasks): (_, _, Apart<'_>, SmallVec<[(usize, &Stretch, _); 8]>) =
            match division {
                Division::Shares(split) => {
                    let shares = split
                        .shares
                        .iter()
                        .map(|share| (share.worker, &share.own, Some(share)));
                    (
                        Some(&**split),
                        None,
                        self.apart(shares.len(), &split.merged, &[]),
                        shares.collect(),
                    )
                }
                Division::Dealt(cut, merged) => {
                    // It is not known which device will write what, so that is the host's.
                    let written = |array: &usize| {
                        !self.stretch.extents[*array].written.is_empty() && !merged.contains(array)
                    };
                    let written = Vec::from_iter((0..self.arrays.len()).filter(written));
                    (
                        None,
                        Some(Deck::new(cut)),
                        self.apart(group.workers.len(), merged, &written),
                        everyone().collect(),
                    )
                }
                Division::Whole(_) => unreachable!("one device's loop is not divided"),
            };
        let is_async = self.is_async && !group.has_cpu() && !apart.has_copies() && deck.is_none();
        // A loop that is not waited for could panic before or after it writes a rim.
        let may_repeat = scheme.measure.is_none() && !(is_async && scheme.main.may_panic);
        let width = split
            .filter(|_| may_repeat)
            .map_or(0, |split| self.rim_width(group, split));
        let queue = Queue::current();
        let mut portions = SmallVec::new();
        let mut beside = None;
        for (number, &(worker, stretch, share)) in tasks.iter().enumerate() {
            let arrays = apart.arrays.get(number).map_or(self.arrays, Vec::as_slice);
            let request = Request {
                stretch,
                arrays,
                is_async,
                ..self
            };
            match group.workers[worker] {
                Some(device) => portions.push(Portion {
                    interior: share.and_then(|share| share.interior.as_ref()),
                    rim: share.and_then(|share| partition::rim(share, width)),
                    deck: deck.as_ref(),
                    ..Portion::new(request, scheme, &queue, device)?
                }),
                None => beside = Some(Beside::new(request, scheme, deck.as_ref())?),
            }
        }
        let running = Running::start(
            Request { is_async, ..self },
            scheme,
            queue,
            portions,
            beside,
            split,
        )?;
        let mut ending = running.awaited(apart.has_copies()).run(accumulate)?;
        // SAFETY: a loop with copies has been waited for.
        let overflow = unsafe { apart.merge(self) };
        ending.panic = ending.panic.or(overflow);
        if split.is_some()
            && !group.are_alike
            && tasks.len() == group.workers.len()
            && ending.panic.is_none()
        {
            let count = self.stretch.outer.end as f64;
            let each = ending
                .tallies
                .iter()
                .map(|own| (own.iterations as f64 / count, own.lasting().clone()));
            group.record(self.purpose(), each.collect());
        }
        Ok(ending)
    }

    fn stage(self, pass: Pass, kernel: &'static Kernel) -> Stage {
        // A claim of independence may be checked.
        let may_panic = kernel.can_panic || self.is_vouched_for();
        Stage {
            pass,
            kernel,
            may_panic,
        }
    }

    /// The last pass, and a scan's first.
    fn stages(self) -> (Stage, Option<Stage>) {
        let kernel = match self.main_pass() {
            Pass::Fast => {
                let bytes =
                    |array: usize| self.arrays[array].len * self.arrays[array].element.size();
                let iterations = self.verdict.footprint.counts.iter().product();
                plan::kernel(self.kernels(), iterations, &self.stretch.spans, bytes)
            }
            _ => self.kernels().checked,
        };
        let measure = self
            .kernels()
            .measure
            .map(|kernel| self.stage(Pass::Measure, kernel));
        (self.stage(self.main_pass(), kernel), measure)
    }

    fn scheme(
        self,
        target: Venue,
        main: Stage,
        measure: Option<Stage>,
        count: u64,
        is_timed: bool,
    ) -> Result<Scheme, Refusal> {
        let count = count * self.paced.map_or(1, |_| plan::pacing::FINER_PARTS);
        let team = plan::team(&self.verdict.footprint, main.kernel, self.folding, count);
        let (grid, team) = team.ok_or(Refusal::TooManyIterations)?;
        let is_in_order = main.may_panic && (self.compiled.may_never_end || self.is_huge());
        Ok(Scheme {
            target,
            main,
            measure,
            grid,
            team,
            is_timed,
            is_in_order,
        })
    }
}

fn first(target: Venue) -> &'static Accelerator {
    target.devices().next().expect("not all are the CPU")
}
