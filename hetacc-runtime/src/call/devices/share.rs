//! What one device does of a call.

use super::work_queue::Deck;
use super::{Refusal, Request, Scheme, Stage};
use crate::accelerator::{Accelerator, Buffer, Lane, Mark};
use crate::backend::{Failure, Trap};
use crate::plan::{Rim, Stretch};
use crate::queue::Queue;
use crate::report::Tally;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

pub(super) struct Portion<'a> {
    /// For its own iterations.
    pub(super) request: Request<'a>,
    pub(super) scheme: &'a Scheme,
    pub(super) lane: &'static Lane,
    /// Those of its iterations that need no halo, if that is known.
    pub(super) interior: Option<&'a Stretch>,
    pub(super) rim: Option<&'a Rim>,
    /// If it takes chunks of all iterations for as long as there are any.
    pub(super) deck: Option<&'a Deck<'a>>,
    pub(super) parts: Range<u32>,
    /// Where the kernel writes its totals, unless the placement has room for them.
    pub(super) mailbox: Option<Buffer>,
    /// Unless it cannot panic.
    pub(super) trap: Option<Arc<dyn Trap>>,
    /// The parts that the last pass has run, in order, and its end.
    pub(super) ran: SmallVec<[Range<u32>; 1]>,
    pub(super) end: Mark,
    pub(super) tally: Tally,
}

impl<'a> Portion<'a> {
    pub(super) fn new(
        request: Request<'a>,
        scheme: &'a Scheme,
        queue: &Queue,
        device: &'static Accelerator,
    ) -> Result<Portion<'a>, Refusal> {
        let prepare = || -> Result<_, Failure> {
            let mut stages = scheme.measure.iter().chain([&scheme.main]);
            stages
                .clone()
                .try_for_each(|stage| device.hardware.prepare(stage.kernel))?;
            let trap = stages
                .any(|stage| stage.may_panic)
                .then(|| device.hardware.trap());
            let lane = queue.lane(device)?;
            let parts = scheme.grid.parts_at(request.stretch.outer.clone());
            // Memory of the host's that the kernel can write to saves a copy.
            let bytes = request.folding.total.size() * parts.len();
            let mailbox = match bytes != 0 && !request.is_async && device.hardware.reaches_pinned()
            {
                true => lane.small_buffer(bytes)?,
                false => None,
            };
            Ok(Portion {
                request,
                scheme,
                lane,
                interior: None,
                rim: None,
                deck: None,
                parts,
                mailbox,
                trap: trap.transpose()?,
                ran: SmallVec::new(),
                end: lane.start(),
                tally: request.tally(device.name),
            })
        };
        prepare().map_err(|failure| Refusal::Device((device, failure)))
    }

    /// The iterations whose elements it needs: its own, and those that it repeats.
    pub(super) fn reach(&self) -> &'a Stretch {
        self.rim.map_or(self.request.stretch, |rim| &rim.reach)
    }

    pub(super) fn trap_for(&self, stage: Stage) -> Option<&Arc<dyn Trap>> {
        self.trap.as_ref().filter(|_| stage.may_panic)
    }

    /// A failure of its device's, or of one that it depends on.
    pub(super) fn blame(&self) -> impl Fn(Failure) -> (&'static Accelerator, Failure) + use<> {
        let device = self.lane.device;
        move |failure| (device, failure)
    }
}
