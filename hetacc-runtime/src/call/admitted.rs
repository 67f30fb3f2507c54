//! A call that may run in parallel, as every later stage sees it.

use super::LoopState;
use crate::backend::{Job, Pass, Slot};
use crate::coherence::{HostArray, Subarray};
use crate::context::DeviceFailure;
use crate::description::{Compiled, Kernel, Kernels, Loop, Privatised};
use crate::plan::pacing::{HUGE_ITERATIONS, Pacing};
use crate::plan::{Folding, IterationRange, Plan};
use crate::report::{Stopwatch, Tally};
use crate::trace::Span;
use hetacc_kernels::frame::{Launch, RawArray};

/// A call that may run in parallel, with its plan.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub(super) marked: &'static Loop,
    pub(super) is_async: bool,
    /// Whether a panic may be one that the serial loop lacks, which is then run instead.
    pub(super) is_repeatable: bool,
    pub(super) compiled: &'static Compiled,
    pub(super) state: &'static LoopState,
    /// Whether `auto` has chosen its device, so that nothing is amiss if the loop or its arrays are elsewhere.
    pub(super) is_chosen: bool,
    pub(super) plan: &'a Plan,
    /// The iterations that are asked for: all, or one device's share.
    pub(super) range: &'a IterationRange,
    pub(super) values: &'a [Slot],
    pub(super) arrays: &'a [HostArray<'a>],
    pub(super) folding: Folding,
    /// If it is cut into launches that are each waited for.
    pub(super) paced: Option<&'a Pacing>,
}

/// Why a loop did not run where it was sent. It has changed nothing, unless a device broke.
pub(super) enum Refusal {
    Device(DeviceFailure),
    /// An array is not `present`, for this cause.
    Absent(usize, String),
    TooManyIterations,
    /// A scan's first pass panicked. An earlier iteration may yet panic in the second, so the
    /// serial loop finds the right panic.
    MeasurePanicked,
    /// A loop that is repeatable has panicked.
    Repeat,
}

impl From<DeviceFailure> for Refusal {
    fn from(shortage: DeviceFailure) -> Refusal {
        Refusal::Device(shortage)
    }
}

impl<'a> Call<'a> {
    #[inline]
    pub(super) fn span(&self) -> Span<'static> {
        Span::call(self.marked, || {
            let each = self.arrays.iter().zip(&self.range.extents);
            each.map(|(array, extent)| {
                array.element.size() * (extent.read.len() + extent.written.len())
            })
            .sum()
        })
    }

    pub(super) fn tally(self, device: &'static str) -> Tally {
        Tally {
            device,
            depth: self.plan.footprint.depth,
            iterations: self.range.outer.end - self.range.outer.start,
            ..Tally::default()
        }
    }

    pub(super) fn main_pass(self) -> Pass {
        let footprint = &self.plan.footprint;
        match footprint.in_bounds && footprint.depth == footprint.counts.len() {
            true => Pass::Fast,
            false => Pass::Checked,
        }
    }

    /// The same call, for which a device is also given the elements that it overwrites.
    pub(super) fn with_all_uploads(self) -> Call<'a> {
        let plan = self.plan.with_all_uploads();
        Call {
            plan,
            range: &plan.whole,
            ..self
        }
    }

    pub(super) fn is_huge(self) -> bool {
        self.plan.footprint.counts.iter().product::<u64>() >= HUGE_ITERATIONS
    }

    /// The part of the array that outlasts the loop on a device, if the loop uses it.
    pub(super) fn resident(self, array: usize) -> Option<Subarray<'a>> {
        let subarray = self.arrays[array].subarray();
        subarray.filter(|_| !self.plan.whole.spans[array].is_empty())
    }

    /// Each such part, with its array's number.
    pub(super) fn residents(self) -> impl Iterator<Item = (usize, Subarray<'a>)> + Clone {
        (0..self.arrays.len()).filter_map(move |array| Some((array, self.resident(array)?)))
    }

    /// Makes the host's own elements fit for the loop.
    pub(super) fn download_operands(self) {
        (0..self.arrays.len()).for_each(|array| self.download_operand(array));
    }

    pub(super) fn download_operand(self, array: usize) {
        let (Some(subarray), extent) = (self.arrays[array].subarray(), &self.range.extents[array])
        else {
            return;
        };
        for (elements, writes) in subarray.uses(extent) {
            subarray.open(elements, writes, self.marked.site());
        }
    }

    pub(super) fn is_vouched_for(self) -> bool {
        self.compiled.model.vouched != 0
    }

    pub(super) fn privatised(self, array: usize) -> Option<&'static Privatised> {
        self.compiled
            .privatised
            .iter()
            .find(|privatised| privatised.array == array)
    }

    pub(super) fn kernels(self) -> &'static Kernels {
        self.compiled
            .kernels
            .expect("a loop with no kernels is sent to no device")
    }

    /// One launch of it.
    #[inline]
    pub(super) fn job<'j>(
        self,
        kernel: Option<&'static Kernel>,
        pass: Pass,
        launch: Launch,
        arrays: &'j [RawArray],
    ) -> Job<'j>
    where
        'a: 'j,
    {
        Job {
            marked: self.marked,
            compiled: self.compiled,
            values: self.values,
            kernel,
            pass,
            launch,
            arrays,
        }
    }
}
/// Asks a device what a call did there.
pub(super) struct Probe {
    pub(super) is_timed: bool,
    /// Its kernels, and whether the host waited for them.
    pub(super) seen: Option<(Stopwatch, bool)>,
}
