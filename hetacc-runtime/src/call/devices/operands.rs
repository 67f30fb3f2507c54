//! Works out what each array must move for one device, and afterwards enters the call's reads and writes in
//! its directory.

use super::Call;
use super::placement::{self, Placement, Schedule, Storage};
use super::share::DeviceShare;
use crate::backend::Failure;
use crate::call::copy_advice;
use crate::coherence::{Locks, Subarray, transfers, upload};
use crate::context::{Fence, Host, peers};
use crate::pending_panics::{PendingPanic, PendingPanics};
use crate::plan::{IterationRange, Pipelining};
use crate::report;

use crate::support::thread_pool;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub(super) fn pipelining(mut moving: impl Iterator<Item = Host>, may_panic: bool) -> Pipelining {
    match moving.all(|host| host.is_pinned) {
        true if may_panic => Pipelining::threads(Pipelining::DIRECT.slots()),
        true => Pipelining::DIRECT,
        false => Pipelining::threads(thread_pool::size()),
    }
}

impl<'a> Placement<'a> {
    fn residents(&self) -> impl Iterator<Item = (usize, &Subarray<'a>)> {
        let operands = self.operands.iter().enumerate();
        operands.filter_map(|(array, operand)| Some((array, operand.resident.as_ref()?)))
    }

    /// Also queues the copies from other devices, and says whether there are any.
    pub(super) fn find_uploads(
        &mut self,
        share: &DeviceShare<'a>,
        locks: &mut Locks<'a>,
    ) -> Result<bool, Failure> {
        let stream = share.stream;
        let site = share.call.marked.site();
        let mut has_halos = false;
        for (operand, needed) in self.operands.iter_mut().zip(&share.reach().needed) {
            let Some(subarray) = &operand.resident else {
                if let Storage::Whole(_) = operand.storage {
                    operand.up = needed.clone();
                }
                continue;
            };
            let locked = locks.get(subarray.coherence);
            locked.label.complete(operand.label);
            let missing = upload::missing(locked, stream, subarray.at_each(needed), site)?;
            has_halos |= missing.has_exchanged;
            if missing.to_upload.is_empty() {
            } else if placement::sharers(share, subarray.coherence)
                .nth(1)
                .is_some()
            {
                // Another view's chunks may need them too.
                transfers::upload(locked, stream, &missing.to_upload, site)?;
            } else {
                operand.up = missing
                    .to_upload
                    .iter()
                    .map(|each| subarray.offsets(each))
                    .collect();
            }
        }
        Ok(has_halos)
    }

    pub(super) fn find_downloads(
        &mut self,
        share: &DeviceShare<'a>,
        locks: &mut Locks<'a>,
    ) -> Result<(), Failure> {
        let call = share.call;
        let stream = share.stream;
        for (array, operand) in self.operands.iter_mut().enumerate() {
            let extent = &call.range.extents[array];
            if let Some(subarray) = &operand.resident {
                let locked = locks.get(subarray.coherence);
                if share.config.main.may_panic && !extent.replaced.is_empty() {
                    let replaced = extent.replaced.difference(&share.reach().needed[array]);
                    let replaced = subarray.at_each(&replaced);
                    operand.at_risk =
                        upload::at_risk(locked, stream, replaced, call.marked.site())?;
                }
                if call.arrays[array].is_wanted_on_host && !call.is_async {
                    locked.wait_for_copies(subarray.elements.clone(), true)?;
                    operand.down = extent.written.clone();
                }
            } else if let Storage::Whole(_) = operand.storage {
                operand.down = extent.written.clone();
            }
            if operand.moves() {
                operand.host = call.arrays[array].side_for(stream.device);
            }
        }
        Ok(())
    }

    pub(super) fn consider_chunks(&mut self, share: &DeviceShare<'a>) {
        let call = share.call;
        let grid = share.config.grid;
        let operands = self.operands.iter();
        let moved = operands
            .map(|operand| (operand.up.len() + operand.down.len()) * operand.host.element_bytes);
        let moved = moved.sum();
        // The host of an `async` loop must not stay to download, and only one launch checks a claim.
        if moved == 0 || call.is_async || call.compiled.has_claim || share.work_queue.is_some() {
            return;
        }
        if share.config.is_in_order {
            return;
        }
        let moving = self.operands.iter().filter(|operand| operand.moves());
        let pipelining = pipelining(
            moving.map(|operand| operand.host),
            share.config.main.may_panic,
        );
        let count = pipelining
            .chunks(moved)
            .min(grid.slabs_at(call.range.outer.clone()).len());
        if count > 1 {
            self.schedule =
                Schedule::Chunks(call.plan.chunking(grid, call.range, count), pipelining);
        }
    }

    /// Readies the stream for the loop. If it `has_halos` on their way, its interior need not wait for them.
    pub(super) fn order(
        &mut self,
        share: &DeviceShare<'a>,
        locks: &mut Locks<'a>,
        has_halos: bool,
    ) -> Result<(), Failure> {
        let stream = share.stream;
        let mut each_fence =
            |range: &IterationRange, visit: &mut dyn FnMut(Fence) -> Result<(), Failure>| {
                self.residents().try_for_each(|(array, subarray)| {
                    let locked = locks.get(subarray.coherence);
                    let mut uses = subarray.uses(&range.extents[array]);
                    uses.try_for_each(|(elements, writes)| {
                        locked
                            .before(stream, elements, writes)
                            .try_for_each(&mut *visit)
                    })
                })
            };
        let Some(interior) = share
            .interior
            .filter(|_| has_halos && self.is_in_one_piece() && !share.config.is_in_order)
        else {
            return each_fence(share.reach(), &mut |fence| stream.follow(fence));
        };
        let exchange = peers::exchange_stream(stream.device)?;
        let mut arrival = exchange.start();
        each_fence(interior, &mut |fence| stream.follow(fence))?;
        // The exchange has followed the work that its copies conflict with, but not that of the edges.
        each_fence(
            share.reach(),
            &mut |fence| match fence.stream.is(exchange) {
                true => {
                    arrival = arrival.max(fence);
                    Ok(())
                }
                false => stream.follow(fence),
            },
        )?;
        self.schedule =
            Schedule::InteriorFirst(share.config.grid.parts_at(interior.outer.clone()), arrival);
        Ok(())
    }

    pub(super) fn downloads(&self) -> bool {
        self.operands.iter().any(|operand| !operand.down.is_empty())
    }

    /// Whether the host could not go on while the loop runs.
    pub(super) fn is_in_the_hosts_way(&self, call: Call<'_>) -> bool {
        self.operands
            .iter()
            .zip(call.arrays)
            .any(|(operand, array)| {
                let reads_directly = operand.host.is_pinned && !operand.up.is_empty();
                // The macro watches the other names of a guarded array only for an `async` loop.
                let stays_put = operand.resident.is_some() && (call.is_async || !array.is_guarded);
                matches!(operand.storage, Storage::Windows(_))
                    || !operand.down.is_empty()
                    || reads_directly && !stays_put
            })
    }

    /// Records the copies of a pass, at the end of its work.
    pub(super) fn note_copies(&mut self, share: &DeviceShare<'a>, locks: &mut Locks<'a>) {
        let (marked, end) = (share.call.marked, share.end);
        for operand in &mut self.operands {
            let up = std::mem::take(&mut operand.up);
            let [uploaded, downloaded] =
                operand.moved.each_ref().map(|bytes| bytes.swap(0, Relaxed));
            let mut label = operand.label;
            if let Some(subarray) = &operand.resident {
                let locked = locks.get(subarray.coherence);
                locked.arrived(subarray.at_each(&up), operand.host.is_pinned, end);
                label = locked.label;
            }
            report::uploaded(label, uploaded);
            report::downloaded(label, downloaded, marked.site());
            copy_advice::note(marked, share.stream.device, label, [uploaded, downloaded]);
        }
    }

    /// Records the last pass, whose results hang on the `pending_panics`.
    pub(super) fn note_uses(
        &mut self,
        share: &DeviceShare<'a>,
        locks: &mut Locks<'a>,
        has_panicked: bool,
        pending_panic: Option<&Arc<PendingPanic>>,
        pending_panics: &PendingPanics,
    ) {
        for (array, operand) in self.operands.iter_mut().enumerate() {
            let Some(subarray) = &operand.resident else {
                continue;
            };
            let locked = locks.get(subarray.coherence);
            let written = &share.call.range.extents[array].written;
            for (elements, writes) in [(&share.reach().extents[array].read, false), (written, true)]
            {
                (elements.iter())
                    .for_each(|each| locked.used(subarray.at(each), writes, share.end));
            }
            match pending_panic {
                Some(_) => {}
                None if has_panicked => locked.forfeit(&operand.at_risk),
                None => locked.downloaded(subarray.at_each(&operand.down)),
            }
            if pending_panic.is_some() || !written.is_empty() {
                locked.pending_panics.extend(pending_panics);
            }
        }
    }

    /// Records what the device has written for its neighbours' iterations.
    pub(super) fn note_redundant_writes(
        &self,
        share: &DeviceShare<'a>,
        locks: &mut Locks<'a>,
        has_panicked: bool,
    ) {
        let Some(redundant_halo) = share.redundant_halo else {
            return;
        };
        for (array, subarray) in self.residents() {
            let redundant_writes = subarray.at_each(&redundant_halo.redundant_writes[array]);
            locks.get(subarray.coherence).wrote_redundantly(
                redundant_writes,
                !has_panicked,
                share.end,
            );
        }
    }
}
