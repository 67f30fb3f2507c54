//! Carries the promise that a loop's description fits its arrays and values, from where that is made to where
//! the loop's code runs.
//!
//! Invariant: a [`Call`] has the plan of its own inputs, which has admitted it. Other modules can only read
//! its fields, so none can break that without `unsafe`.

use super::{LoopState, Request, Room, Serial, admission};
use crate::backend::{Job, Slot, Version};
use crate::coherence::{HostArray, Subarray};
use crate::context::{Context, DeviceFailure};
use crate::description::{Compiled, Kernel, Kernels, Loop, Privatised, Sorted, Speculation};
use crate::device::Target;
use crate::panic::Stop;
use crate::plan::pacing::{HUGE_ITERATIONS, Pacing};
use crate::plan::{Folding, IterationRange, Plan, SortPlan};
use crate::report::{self, Stopwatch, Tally};
use crate::support::source::Label;
use crate::trace::Span;
use hetacc_kernels::frame::{Launch, RawArray};
use hetacc_kernels::grid::Grid;
use std::alloc::Layout;
use std::ops::Deref;

/// A request with the arrays that its description is known to fit.
pub(crate) struct CheckedCall<'a, 'h> {
    request: &'a Request<'a>,
    arrays: &'a mut [HostArray<'h>],
}

impl<'a, 'h> CheckedCall<'a, 'h> {
    /// # Safety
    ///
    /// The values, the model's inputs and the arrays are those that the description names, and the state is
    /// its own. The arrays' elements are borrowed while this lasts, mutably if the loop may write them, and
    /// each coherence state is that of its array. If it `is_inspected`, it is unhindered and would pass all its checks.
    #[inline]
    pub(crate) unsafe fn new(request: &'a Request<'a>, arrays: &'a mut [HostArray<'h>]) -> Self {
        CheckedCall { request, arrays }
    }

    #[inline]
    pub(super) fn request(&self) -> &'a Request<'a> {
        self.request
    }

    /// Has `run` run it, if it may run in parallel. Where either hands it back, guarded slices come to the host.
    #[inline]
    pub(super) fn admit(
        self,
        run: impl FnOnce(&mut Call<'_>, Target) -> Result<(), Serial>,
    ) -> Result<(), Serial> {
        let CheckedCall { request, arrays } = self;
        let marked = request.marked;
        let code = request.compiled.code();
        let (plan, target) = admission::admit(request).inspect_err(|_| release(arrays, marked))?;
        use_spare_capacity(arrays, &plan, marked);
        let layout = |bytes, align| Layout::from_size_align(bytes, align).expect("it is a type's");
        // Only the serial loop leaves the pushes before a panic in their `Vec`.
        let only_pushes = !request.rooms.is_empty() && plan.is_idempotent();
        let is_repeatable = request.compiled.speculation == Speculation::Repeatable
            || request.is_inspection
            || request.is_undoable
            || only_pushes
            || marked.is_fused() && request.compiled.fast_can_panic() && !request.is_inspected;
        let mut call = Call(CallFields {
            marked,
            is_async: request.is_async && !is_repeatable,
            is_repeatable,
            is_inspection: request.is_inspection,
            is_undoable: request.is_undoable,
            is_reported: request.is_reported,
            is_last: request.is_last,
            stage_depth: request.stage_depth,
            compiled: request.compiled,
            state: request.state,
            is_chosen: false,
            is_trusted: request.is_inspected,
            plan: &plan,
            range: &plan.whole,
            values: request.values,
            rooms: request.rooms,
            arrays,
            folding: Folding {
                total: layout(code.total_bytes, code.total_align),
                prefix: layout(code.prefix_bytes, code.prefix_align),
                leaf_bits: code.leaf_bits,
                is_ordered: code.is_ordered,
            },
            paced: None,
        });
        let ran = run(&mut call, target);
        // The items before a stop may yet run where their arrays are.
        if ran.is_err() && !request.is_undoable {
            release(arrays, marked);
        }
        ran
    }
}

/// A guard covers only a `Vec`'s elements, so one whose further room the loop may use does without.
#[inline]
fn use_spare_capacity(arrays: &mut [HostArray<'_>], plan: &Plan, marked: &Loop) {
    for (array, span) in arrays.iter_mut().zip(&plan.whole.spans) {
        if span.end > array.len {
            release(std::slice::from_ref(array), marked);
            *array = array.detached(array.first);
            array.len = array.capacity;
        }
    }
}

/// The loop as it is written tells no guard what it uses. An `Array` needs no telling.
fn release(arrays: &[HostArray<'_>], marked: &Loop) {
    if marked.is_fused() {
        return;
    }
    for array in arrays.iter().filter(|array| array.is_guarded) {
        if let Some(subarray) = array.subarray() {
            subarray.open(subarray.elements.clone(), array.is_mutable, marked.site());
        }
    }
}

/// A call that may run in parallel, with its plan.
#[derive(Clone, Copy)]
pub(super) struct Call<'a>(CallFields<'a>);

impl<'a> Deref for Call<'a> {
    type Target = CallFields<'a>;

    #[inline]
    fn deref(&self) -> &CallFields<'a> {
        &self.0
    }
}

#[derive(Clone, Copy)]
pub(super) struct CallFields<'a> {
    pub(super) marked: &'static Loop,
    pub(super) is_async: bool,
    /// Whether a panic may be one that the serial loop lacks, which is then run instead.
    pub(super) is_repeatable: bool,
    pub(super) is_inspection: bool,
    pub(super) is_undoable: bool,
    is_reported: bool,
    pub(super) is_last: bool,
    stage_depth: Option<usize>,
    pub(super) compiled: &'static Compiled,
    pub(super) state: &'static LoopState,
    /// Whether `auto` has chosen its device, so that nothing is amiss if the loop or its arrays are elsewhere.
    pub(super) is_chosen: bool,
    /// Whether it is known to pass all its checks.
    is_trusted: bool,
    pub(super) plan: &'a Plan,
    /// The iterations that are asked for: all, or one device's share.
    pub(super) range: &'a IterationRange,
    pub(super) values: &'a [Slot],
    pub(super) arrays: &'a [HostArray<'a>],
    pub(super) rooms: &'a [Room],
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
    /// A loop that is repeatable has panicked, or one that pushes needs more room.
    Repeat,
    /// An iteration of a loop that is undone has stopped or panicked.
    Stopped(Stop),
    /// The CPU is faster with the code as it is written.
    AsWritten,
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
            depth: self.stage_depth.unwrap_or(self.plan.footprint.depth),
            is_continued: !self.is_last || self.is_reported,
            iterations: (self.range.outer.end - self.range.outer.start) * u64::from(self.is_last),
            ..Tally::default()
        }
    }

    /// What comes of a panic in a call that is repeatable. Launches that are undone are reported all the same.
    pub(super) fn repeated(self, stop: Stop, tallies: &[Tally]) -> Refusal {
        if !self.is_undoable || self.is_inspection {
            return Refusal::Repeat;
        }
        let undone = |tally: &Tally| Tally {
            iterations: 0,
            ..tally.clone()
        };
        report::called(self.marked, &Vec::from_iter(tallies.iter().map(undone)));
        Refusal::Stopped(stop)
    }

    pub(super) fn main_version(self) -> Version {
        let footprint = &self.plan.footprint;
        match footprint.in_bounds && footprint.depth == footprint.counts.len() {
            true => Version::Fast,
            false => Version::Checked,
        }
    }

    /// The same call, for which a device is also given the elements that it overwrites.
    pub(super) fn with_all_uploads(self) -> Call<'a> {
        let plan = self.plan.with_all_uploads();
        Call(CallFields {
            plan,
            range: &plan.whole,
            ..self.0
        })
    }

    #[inline]
    pub(super) fn mark_chosen(&mut self) {
        self.0.is_chosen = true;
    }

    /// The same call, with the kernels that make no checks.
    ///
    /// # Safety
    ///
    /// It would pass them all.
    pub(super) unsafe fn trusted(mut self) -> Call<'a> {
        self.0.is_trusted = true;
        self
    }

    /// The same call, with other values.
    ///
    /// # Safety
    ///
    /// They differ only in `indirect` inputs. Where one is an address, the call is launched only with that said.
    pub(super) unsafe fn with_values(self, values: &'a [Slot]) -> Call<'a> {
        Call(CallFields { values, ..self.0 })
    }

    pub(super) fn paced_by(self, paced: Option<&'a Pacing>) -> Call<'a> {
        Call(CallFields { paced, ..self.0 })
    }

    /// The same call, which is no longer `async` unless it `may_be`.
    pub(super) fn async_only_if(mut self, may_be: bool) -> Call<'a> {
        self.0.is_async &= may_be;
        self
    }

    /// The same call, with the totals and the prefixes of a scan in one pass.
    ///
    /// # Safety
    ///
    /// It is only run by that kernel, on this grid.
    pub(super) unsafe fn in_one_pass(mut self, grid: &Grid) -> Call<'a> {
        self.0.folding = self.folding.in_one_pass(grid);
        self
    }

    /// One device's share of it.
    ///
    /// # Safety
    ///
    /// The range is from this call's plan, and each array is this call's or a copy of it that lasts as long.
    /// It is only run as a share of this call.
    pub(super) unsafe fn share(
        self,
        range: &'a IterationRange,
        arrays: &'a [HostArray<'a>],
    ) -> Call<'a> {
        Call(CallFields {
            range,
            arrays,
            ..self.0
        })
    }

    /// Where a sort's elements start, given where element 0 of each array is.
    pub(super) fn subject(self, origin: impl FnOnce(usize) -> *mut u8) -> *mut u8 {
        let Sorted { array, .. } = self.compiled.sorted.expect("only a sort has a subject");
        origin(array)
            .wrapping_add(self.plan.whole.spans[array].start * self.arrays[array].element.size())
    }

    /// That of a sort on this device.
    pub(super) fn sort_plan(self, device: &Context) -> Option<SortPlan> {
        let Sorted { array, sort } = self.compiled.sorted?;
        let len = self.plan.footprint.counts[0] as usize;
        Some(SortPlan::new(
            sort,
            len,
            self.arrays[array].element.size(),
            !device.backend.runs_host_code(),
        ))
    }

    pub(super) fn is_huge(self) -> bool {
        self.plan.footprint.counts.iter().product::<u64>() >= HUGE_ITERATIONS
    }

    /// The part of the array that outlasts the loop on a device, if the loop uses it.
    pub(super) fn resident(self, array: usize) -> Option<Subarray<'a>> {
        let subarray = self.arrays[array].subarray();
        subarray.filter(|_| !self.plan.whole.spans[array].is_empty())
    }

    /// What a report calls an array that has no name yet.
    pub(super) fn label(self, array: usize) -> Label {
        Label {
            name: Some(self.compiled.array_names[array]),
            site: Some(self.marked.site()),
        }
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

    pub(super) fn privatised(self, array: usize) -> Option<&'static Privatised> {
        self.compiled
            .privatised
            .iter()
            .find(|privatised| privatised.array == array)
    }

    pub(super) fn kernels(self) -> &'static Kernels {
        match &self.compiled.trusted {
            Some(trusted) if self.is_trusted => trusted,
            _ => (self.compiled.kernels).expect("a loop with no kernels is sent to no device"),
        }
    }

    /// One launch of it.
    #[inline]
    pub(super) fn job<'j>(
        self,
        kernel: Option<&'static Kernel>,
        version: Version,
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
            version,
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
