//! What one device does of a call.

use super::work_queue::WorkQueue;
use super::{Call, KernelChoice, LaunchConfig, Refusal};
use crate::backend::{Failure, PanicRecord};
use crate::context::{Buffer, Context, Fence, Stream, staging};
use crate::plan::{IterationRange, RedundantHalo};
use crate::queue::Queue;
use crate::report::Tally;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

pub(super) struct DeviceShare<'a> {
    /// For its own iterations.
    pub(super) call: Call<'a>,
    pub(super) config: &'a LaunchConfig,
    pub(super) stream: &'static Stream,
    /// Those of its iterations that need no halo, if that is known.
    pub(super) interior: Option<&'a IterationRange>,
    pub(super) redundant_halo: Option<&'a RedundantHalo>,
    /// If it takes chunks of all iterations for as long as there are any.
    pub(super) work_queue: Option<&'a WorkQueue<'a>>,
    pub(super) parts: Range<u32>,
    /// Where the kernel writes its totals, unless the placement has room for them.
    pub(super) mapped_totals: Option<Buffer>,
    /// Unless it cannot panic.
    pub(super) panic_record: Option<Arc<dyn PanicRecord>>,
    /// The parts that the last pass has run, in order, and its end.
    pub(super) ran: SmallVec<[Range<u32>; 1]>,
    pub(super) end: Fence,
    pub(super) tally: Tally,
}

impl<'a> DeviceShare<'a> {
    pub(super) fn new(
        call: Call<'a>,
        config: &'a LaunchConfig,
        queue: &Queue,
        device: &'static Context,
    ) -> Result<DeviceShare<'a>, Refusal> {
        let prepare = || -> Result<_, Failure> {
            let mut choices = config.measure.iter().chain([&config.main]);
            choices
                .clone()
                .try_for_each(|choice| device.backend.prepare(choice.kernel))?;
            let panic_record = choices
                .any(|choice| choice.may_panic)
                .then(|| device.backend.panic_record());
            let stream = queue.stream(device)?;
            let parts = config.grid.parts_at(call.range.outer.clone());
            // Memory of the host's that the kernel can write to saves a copy.
            let bytes = call.folding.total.size() * parts.len();
            let mapped_totals =
                match bytes != 0 && !call.is_async && device.backend.reaches_pinned() {
                    true => staging::small_buffer(stream, bytes)?,
                    false => None,
                };
            Ok(DeviceShare {
                call,
                config,
                stream,
                interior: None,
                redundant_halo: None,
                work_queue: None,
                parts,
                mapped_totals,
                panic_record: panic_record.transpose()?,
                ran: SmallVec::new(),
                end: stream.start(),
                tally: call.tally(device.name),
            })
        };
        prepare().map_err(|failure| Refusal::Device((device, failure)))
    }

    /// The iterations whose elements it needs: its own, and those that it repeats.
    pub(super) fn reach(&self) -> &'a IterationRange {
        self.redundant_halo
            .map_or(self.call.range, |redundant_halo| &redundant_halo.reach)
    }

    pub(super) fn panic_record_for(&self, choice: KernelChoice) -> Option<&Arc<dyn PanicRecord>> {
        self.panic_record.as_ref().filter(|_| choice.may_panic)
    }

    /// A failure of its device's, or of one that it depends on.
    pub(super) fn blame(&self) -> impl Fn(Failure) -> (&'static Context, Failure) + use<> {
        let device = self.stream.device;
        move |failure| (device, failure)
    }
}
