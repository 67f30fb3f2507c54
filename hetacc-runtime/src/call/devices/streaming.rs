//! Arrays that do not fit. All are the host's before and after the loop, so any may be evicted.

use super::Request;
use super::allocation::{Placed, Placement, Schedule};
use super::operands::{Operand, Place, pace};
use super::share::Portion;
use crate::accelerator::{Block, Shortage};
use crate::backend::Failure;
use crate::plan::Streaming;
use crate::store::Locks;
use crate::store::eviction::make_room;
use smallvec::SmallVec;
use std::sync::Arc;

pub(super) fn place<'a>(
    whole: Request<'a>,
    portions: &[Portion<'a>],
) -> Result<Placed<'a>, Shortage> {
    whole.bring_home();
    let budget = |own: &Portion<'_>| {
        own.lane
            .device
            .budget
            .limit()
            .saturating_sub(own.bytes_of_folds())
    };
    let plans = portions
        .iter()
        .map(|portion| portion.plan_streaming(budget(portion)));
    let mut plans = plans.collect::<Result<Vec<_>, _>>()?;
    loop {
        let attempt = || {
            let each = portions
                .iter()
                .zip(&plans)
                .map(|(own, plan)| own.allocate_windows(plan).map_err(own.blame()));
            each.collect::<Result<SmallVec<_>, _>>()
        };
        let devices = portions.iter().map(|portion| portion.lane.device);
        let (mut each, admission) =
            match make_room(devices, |_, _| false, whole.marked.site(), attempt) {
                // Others have some of the device.
                Err((full, Failure::Full)) => {
                    let mut pairs = portions.iter().zip(&mut plans);
                    let found =
                        pairs.find(|(own, plan)| own.lane.device.is(full) && plan.bytes != 0);
                    let (portion, plan) = found.ok_or((full, Failure::Full))?;
                    *plan = portion.plan_streaming(plan.bytes - plan.bytes.div_ceil(4))?;
                    continue;
                }
                other => other?,
            };
        excuse(whole, &mut each);
        let locks = Locks::of(whole.residents().map(|(_, part)| part.store));
        return Ok(Placed {
            each,
            locks,
            admission: Some(admission),
        });
    }
}

/// It is for lack of room that these arrays do not stay, so a later `present` lets them pass.
fn excuse(whole: Request<'_>, placements: &mut [Placement<'_>]) {
    for (array, part) in whole.residents() {
        let mut locked = part.store.lock();
        locked.promise(&part.at(whole.stretch.spans[array].clone()).into());
        for operand in placements.iter_mut().map(|own| &mut own.operands[array]) {
            locked.label.complete(operand.label);
            operand.label = locked.label;
        }
    }
}

impl<'a> Portion<'a> {
    fn plan_streaming(&self, budget: usize) -> Result<Streaming, Shortage> {
        let request = self.request;
        let spans: Vec<_> = request
            .stretch
            .spans
            .iter()
            .map(|span| span.len())
            .collect();
        let bytes = |array: usize, count| Block::bytes(request.arrays[array].element, count);
        let moving = (0..spans.len()).filter(|&array| spans[array] != 0);
        let hosts = moving.clone().map(|array| request.host(array, self.lane));
        let pace = pace(hosts, self.scheme.main.may_panic);
        let pace = if self.scheme.is_in_order {
            pace.with_slots(1)
        } else {
            pace
        };
        let least = pace.chunks(moving.map(|array| bytes(array, spans[array])).sum());
        let cut = |count| {
            request
                .verdict
                .cut(self.scheme.grid, request.stretch, count)
        };
        let plan = Streaming::plan(cut, least, pace, &spans, bytes, budget);
        plan.ok_or((self.lane.device, Failure::Full))
    }

    fn allocate_windows(&self, plan: &Streaming) -> Result<Placement<'a>, Failure> {
        let request = self.request;
        let mut placement = self.begin()?;
        for (array, own) in request.arrays.iter().enumerate() {
            let span = request.stretch.spans[array].clone();
            let mut operand = if plan.is_windowed[array] {
                let window = 0..plan.cut.window(array);
                let windows =
                    (0..plan.pace.slots()).map(|_| placement.room_for(own, window.clone()));
                let place = Place::Windows(windows.collect::<Result<_, _>>()?);
                Operand::new(request, array, place, None)
            } else {
                let place = Place::Whole(placement.room_for(own, span.clone())?);
                let mut operand = Operand::new(request, array, place, None);
                operand.up = request.stretch.needed[array].clone();
                operand.down = request.stretch.extents[array].written.clone();
                operand
            };
            if !span.is_empty() {
                operand.host = request.host(array, self.lane);
            }
            placement.operands.push(operand);
        }
        placement.schedule = Schedule::Chunks(Arc::clone(&plan.cut), plan.pace);
        Ok(placement)
    }
}
