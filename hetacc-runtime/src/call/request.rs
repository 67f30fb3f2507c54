//! A loop that may run in parallel, and what becomes of it where it cannot run as asked.

use super::totals::Totals;
use super::weighing::Probe;
use super::{Accumulate, Devices, Serial, Target};
use crate::accelerator::Shortage;
use crate::backend::{Body, Failure, Pass};
use crate::capture::HostArray;
use crate::fallback::{Instead, fall_back};
use crate::host::Tuning;
use crate::marked::Loop;
use crate::plan::pacing::{HUGE_ITERATIONS, Pacing};
use crate::plan::{Folding, Stretch, Verdict};
use crate::report::{self, Tally};
use crate::store::Part;
use crate::trace::Span;

#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) marked: &'static Loop,
    pub(super) is_async: bool,
    /// Whether a panic may be one that the serial loop lacks, which is then run instead.
    pub(super) is_repeatable: bool,
    pub(super) tuning: &'static Tuning,
    pub(super) verdict: &'a Verdict,
    /// The iterations that are asked for: all, or one device's share.
    pub(super) stretch: &'a Stretch,
    pub(super) body: &'a dyn Body,
    pub(super) arrays: &'a [HostArray<'a>],
    pub(super) folding: Folding,
    /// If it is cut into launches that are each waited for.
    pub(super) paced: Option<&'a Pacing>,
}

/// Why a loop did not run where it was sent. It has changed nothing, unless a device broke.
pub(super) enum Refusal {
    Device(Shortage),
    /// An array is not `present`, for this cause.
    Absent(usize, String),
    TooManyIterations,
    /// A scan's first pass panicked. An earlier iteration may yet panic in the second, so the
    /// serial loop finds the right panic.
    MeasurePanicked,
    /// A loop that is repeatable has panicked.
    Repeat,
}

impl From<Shortage> for Refusal {
    fn from(shortage: Shortage) -> Refusal {
        Refusal::Device(shortage)
    }
}

impl<'a> Request<'a> {
    pub(super) fn carry_out(
        self,
        target: Target,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Option<Totals>, Serial> {
        let (marked, counts) = (self.marked, &self.verdict.footprint.counts);
        if !counts.contains(&0) {
            let _span = self.span();
            return self.run_at(target, None, accumulate).map(Some);
        }
        let tally = self.tally(target.name());
        if counts[0] == 0 {
            report::called(marked, &[tally]);
            return Ok(None);
        }
        // Statements between the loops of a nest run even when an inner loop is empty.
        let mut nothing = Serial::new(marked, None);
        nothing.ran_as = (tally.device, tally.depth);
        Err(nothing)
    }

    pub(super) fn run_at(
        self,
        target: Target,
        probe: Option<&mut Probe>,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Totals, Serial> {
        let ran = match target {
            Target::Threads => self.on_host(accumulate),
            Target::Devices(devices, instance) => {
                self.on_devices((devices, instance), probe, accumulate)
            }
            Target::Weighed(unit, instance) => return self.weigh(unit, instance, accumulate),
        };
        let marked = self.marked;
        let cause = match ran {
            Ok(totals) => return Ok(totals),
            Err(Refusal::Device((_, Failure::Full | Failure::Unable(_))) | Refusal::Absent(..))
                if marked.is_fused() =>
            {
                return Err(Serial::new(marked, None));
            }
            Err(Refusal::Device((device, Failure::Full))) => {
                format!("{} has no memory left", device.name)
            }
            Err(Refusal::Device((device, Failure::Unable(cause)))) => {
                format!("{} {cause}", device.name)
            }
            Err(Refusal::Device((device, failure))) => {
                panic!(
                    "hetacc: {} failed in {marked}: {failure}",
                    failure.culprit(device.name)
                )
            }
            Err(Refusal::Absent(array, cause)) => {
                let array = marked.description.array_names[array];
                panic!("hetacc: `{array}` is not `present` for {marked}: {cause}")
            }
            Err(Refusal::Repeat) => return Err(Serial::new(marked, None)),
            Err(Refusal::TooManyIterations) => {
                let cause = format!("{marked} has too many iterations");
                return Err(Serial::new(marked, Some(cause)));
            }
            Err(Refusal::MeasurePanicked) => {
                let cause = format!("{marked} panicked on {} alone", target.name());
                return Err(Serial::new(marked, Some(cause)));
            }
        };
        if !matches!(target, Target::Devices(Devices::Chosen(_), _)) {
            fall_back(marked, &cause, Instead::Threads);
        }
        self.run_at(Target::Threads, None, accumulate)
    }

    #[inline]
    pub(super) fn span(&self) -> Span<'static> {
        Span::call(self.marked, || {
            let each = self.arrays.iter().zip(&self.stretch.extents);
            each.map(|(own, extent)| {
                own.element.size() * (extent.read.len() + extent.written.len())
            })
            .sum()
        })
    }

    pub(super) fn tally(self, device: &'static str) -> Tally {
        Tally {
            device,
            depth: self.verdict.footprint.depth,
            iterations: self.stretch.outer.end - self.stretch.outer.start,
            ..Tally::default()
        }
    }

    pub(super) fn main_pass(self) -> Pass {
        let footprint = &self.verdict.footprint;
        match footprint.in_bounds && footprint.depth == footprint.counts.len() {
            true => Pass::Fast,
            false => Pass::Checked,
        }
    }

    /// The same call, for which a device is also given the elements that it overwrites.
    pub(super) fn with_all_uploads(self) -> Request<'a> {
        let verdict = self.verdict.with_all_uploads();
        Request {
            verdict,
            stretch: &verdict.whole,
            ..self
        }
    }

    pub(super) fn is_huge(self) -> bool {
        self.verdict.footprint.counts.iter().product::<u64>() >= HUGE_ITERATIONS
    }

    /// The part of the array that outlasts the loop on a device, if the loop uses it.
    pub(super) fn resident(self, array: usize) -> Option<Part<'a>> {
        let part = self.arrays[array].part();
        part.filter(|_| !self.verdict.whole.spans[array].is_empty())
    }

    /// Each such part, with its array's number.
    pub(super) fn residents(self) -> impl Iterator<Item = (usize, Part<'a>)> + Clone {
        (0..self.arrays.len()).filter_map(move |array| Some((array, self.resident(array)?)))
    }

    /// Makes the host's own elements fit for the loop.
    pub(super) fn bring_home(self) {
        (0..self.arrays.len()).for_each(|array| self.bring_one_home(array));
    }

    pub(super) fn bring_one_home(self, array: usize) {
        let (Some(part), extent) = (self.arrays[array].part(), &self.stretch.extents[array]) else {
            return;
        };
        for (elements, writes) in part.uses(extent) {
            part.open(elements, writes, self.marked.site());
        }
    }
}

impl Target {
    /// What a report calls it, or the first of several.
    fn name(self) -> &'static str {
        match self {
            Target::Devices(devices, _) => devices.first().name,
            Target::Threads | Target::Weighed(..) => "cpu",
        }
    }
}
