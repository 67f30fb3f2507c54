//! What each of a loop's arrays has to move for one device, and what its store is told of that.

use super::Request;
use super::allocation::{Placement, Schedule};
use super::share::Portion;
use crate::accelerator::{Host, Lane, Mark};
use crate::backend::Failure;
use crate::pending_panics::{Doubts, Hazard};
use crate::plan::{Pace, Stretch};
use crate::report;
use crate::store::{Locks, Part};
use crate::support::source::{Label, Site};
use crate::support::thread_pool;
use hetacc_footprint::Ranges;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// One of the loop's arrays. Its ranges count from the first element that the loop sees.
pub(super) struct Operand<'a> {
    pub(super) host: Host,
    pub(super) len: usize,
    pub(super) place: Place,
    /// Unless it has windows, what is yet to be uploaded, and what is to be downloaded.
    pub(super) up: Ranges,
    pub(super) down: Ranges,
    /// The bytes that have gone up and come down.
    pub(super) moved: [AtomicUsize; 2],
    /// Unless it is on the device for this call alone.
    pub(super) resident: Option<Part<'a>>,
    /// In the store's own indices, what holds nothing if the loop panics.
    at_risk: Ranges,
    pub(super) label: Label,
}

// SAFETY: threads copy disjoint ranges through its pointers.
unsafe impl Sync for Operand<'_> {}

pub(super) enum Place {
    /// Where element 0 is, or would be.
    Whole(*mut u8),
    /// For each slot, room for one chunk's elements.
    Windows(Vec<*mut u8>),
}

impl<'a> Operand<'a> {
    pub(super) fn new(
        request: Request<'a>,
        array: usize,
        place: Place,
        resident: Option<Part<'a>>,
    ) -> Self {
        let own = &request.arrays[array];
        let marked = request.marked;
        Operand {
            host: Host {
                first: own.first,
                element_bytes: own.element.size(),
                is_pinned: false,
            },
            len: own.len,
            place,
            up: Ranges::new(),
            down: Ranges::new(),
            moved: Default::default(),
            resident,
            at_risk: Ranges::new(),
            label: Label {
                name: Some(request.compiled.array_names[array]),
                site: Some(marked.site()),
            },
        }
    }

    pub(super) fn moves(&self) -> bool {
        matches!(self.place, Place::Windows(_)) || !self.up.is_empty() || !self.down.is_empty()
    }

    /// Where element 0 would be, for a chunk in this slot whose lowest element is `first`.
    pub(super) fn origin(&self, slot: usize, first: usize) -> *mut u8 {
        match &self.place {
            Place::Whole(origin) => *origin,
            Place::Windows(windows) => windows[slot].wrapping_sub(first * self.host.element_bytes),
        }
    }
}

impl Request<'_> {
    /// The host's side of an array of which some elements move.
    pub(super) fn host(self, array: usize, lane: &Lane) -> Host {
        let own = &self.arrays[array];
        // SAFETY: the array is borrowed, and it has bytes if any move.
        unsafe { Host::new(lane.device, own.first, own.element.size()) }
    }
}

pub(super) fn pace(mut moving: impl Iterator<Item = Host>, may_panic: bool) -> Pace {
    match moving.all(|host| host.is_pinned) {
        true if may_panic => Pace::threads(Pace::DIRECT.slots()),
        true => Pace::DIRECT,
        false => Pace::threads(thread_pool::size()),
    }
}

impl<'a> Placement<'a> {
    fn residents(&self) -> impl Iterator<Item = (usize, &Part<'a>)> {
        let operands = self.operands.iter().enumerate();
        operands.filter_map(|(array, operand)| Some((array, operand.resident.as_ref()?)))
    }

    /// Also queues the copies from other devices, and says whether there are any.
    pub(super) fn find_uploads(
        &mut self,
        portion: &Portion<'a>,
        locks: &mut Locks<'a>,
    ) -> Result<bool, Failure> {
        let lane = portion.lane;
        let site = portion.request.marked.site();
        let mut has_halos = false;
        for (operand, needed) in self.operands.iter_mut().zip(&portion.reach().needed) {
            let Some(part) = &operand.resident else {
                if let Place::Whole(_) = operand.place {
                    operand.up = needed.clone();
                }
                continue;
            };
            let locked = locks.get(part.store);
            locked.label.complete(operand.label);
            let missing = locked.missing(lane, part.at_each(needed), site)?;
            has_halos |= missing.has_exchanged;
            if missing.to_upload.is_empty() {
            } else if portion.sharers(part.store).nth(1).is_some() {
                // Another view's chunks may need them too.
                locked.upload(lane, &missing.to_upload, site)?;
            } else {
                operand.up = missing
                    .to_upload
                    .iter()
                    .map(|each| part.offsets(each))
                    .collect();
            }
        }
        Ok(has_halos)
    }

    pub(super) fn find_downloads(
        &mut self,
        portion: &Portion<'a>,
        locks: &mut Locks<'a>,
    ) -> Result<(), Failure> {
        let request = portion.request;
        let lane = portion.lane;
        for (array, operand) in self.operands.iter_mut().enumerate() {
            let extent = &request.stretch.extents[array];
            if let Some(part) = &operand.resident {
                let locked = locks.get(part.store);
                if portion.scheme.main.may_panic && !extent.replaced.is_empty() {
                    let replaced = extent.replaced.difference(&portion.reach().needed[array]);
                    let replaced = part.at_each(&replaced);
                    operand.at_risk = locked.at_risk(lane, replaced, request.marked.site())?;
                }
                if request.arrays[array].comes_home && !request.is_async {
                    locked.land(part.elements.clone(), true)?;
                    operand.down = extent.written.clone();
                }
            } else if let Place::Whole(_) = operand.place {
                operand.down = extent.written.clone();
            }
            if operand.moves() {
                operand.host = request.host(array, lane);
            }
        }
        Ok(())
    }

    pub(super) fn consider_chunks(&mut self, portion: &Portion<'a>) {
        let request = portion.request;
        let grid = portion.scheme.grid;
        let operands = self.operands.iter();
        let moved = operands.map(|own| (own.up.len() + own.down.len()) * own.host.element_bytes);
        let moved = moved.sum();
        // The host of an `async` loop must not stay to download, and only one launch checks a claim.
        if moved == 0 || request.is_async || request.is_vouched_for() || portion.deck.is_some() {
            return;
        }
        if portion.scheme.is_in_order {
            return;
        }
        let moving = self.operands.iter().filter(|own| own.moves());
        let pace = pace(moving.map(|own| own.host), portion.scheme.main.may_panic);
        let count = pace
            .chunks(moved)
            .min(grid.slabs_at(request.stretch.outer.clone()).len());
        if count > 1 {
            self.schedule =
                Schedule::Chunks(request.verdict.cut(grid, request.stretch, count), pace);
        }
    }

    /// Readies the lane for the loop. If it `has_halos` on their way, its interior need not wait for them.
    pub(super) fn order(
        &mut self,
        portion: &Portion<'a>,
        locks: &mut Locks<'a>,
        has_halos: bool,
    ) -> Result<(), Failure> {
        let lane = portion.lane;
        let mut each_mark =
            |stretch: &Stretch, visit: &mut dyn FnMut(Mark) -> Result<(), Failure>| {
                self.residents().try_for_each(|(array, part)| {
                    let locked = locks.get(part.store);
                    let mut uses = part.uses(&stretch.extents[array]);
                    uses.try_for_each(|(elements, writes)| {
                        locked
                            .before(lane, elements, writes)
                            .try_for_each(&mut *visit)
                    })
                })
            };
        let Some(interior) = portion
            .interior
            .filter(|_| has_halos && self.is_in_one_piece() && !portion.scheme.is_in_order)
        else {
            return each_mark(portion.reach(), &mut |mark| lane.follow(mark));
        };
        let exchange = lane.device.exchange_lane()?;
        let mut arrival = exchange.start();
        each_mark(interior, &mut |mark| lane.follow(mark))?;
        // The exchange has followed the work that its copies conflict with, but not that of the edges.
        each_mark(portion.reach(), &mut |mark| match mark.lane.is(exchange) {
            true => {
                arrival = arrival.max(mark);
                Ok(())
            }
            false => lane.follow(mark),
        })?;
        self.schedule = Schedule::InteriorFirst(
            portion.scheme.grid.parts_at(interior.outer.clone()),
            arrival,
        );
        Ok(())
    }

    pub(super) fn downloads(&self) -> bool {
        self.operands.iter().any(|operand| !operand.down.is_empty())
    }

    /// Whether the host could not go on while the loop runs.
    pub(super) fn is_in_the_hosts_way(&self, request: Request<'_>) -> bool {
        self.operands
            .iter()
            .zip(request.arrays)
            .any(|(operand, array)| {
                let reads_directly = operand.host.is_pinned && !operand.up.is_empty();
                // The macro watches the other names of a held slice only for an `async` loop.
                let stays_put = operand.resident.is_some() && (request.is_async || !array.is_held);
                matches!(operand.place, Place::Windows(_))
                    || !operand.down.is_empty()
                    || reads_directly && !stays_put
            })
    }

    /// Records the copies of a pass, whose work ends at `end`.
    pub(super) fn note_copies(&mut self, locks: &mut Locks<'a>, end: Mark, site: Site) {
        for operand in &mut self.operands {
            let up = std::mem::take(&mut operand.up);
            let [uploaded, downloaded] =
                operand.moved.each_ref().map(|bytes| bytes.swap(0, Relaxed));
            let mut label = operand.label;
            if let Some(part) = &operand.resident {
                let locked = locks.get(part.store);
                locked.arrived(part.at_each(&up), operand.host.is_pinned, end);
                label = locked.label;
            }
            report::uploaded(label, uploaded);
            report::downloaded(label, downloaded, site);
        }
    }

    /// Records the last pass, whose results hang on the `doubts`.
    pub(super) fn note_uses(
        &mut self,
        portion: &Portion<'a>,
        locks: &mut Locks<'a>,
        has_panicked: bool,
        hazard: Option<&Arc<Hazard>>,
        doubts: &Doubts,
    ) {
        for (array, operand) in self.operands.iter_mut().enumerate() {
            let Some(part) = &operand.resident else {
                continue;
            };
            let locked = locks.get(part.store);
            let written = &portion.request.stretch.extents[array].written;
            for (elements, writes) in [
                (&portion.reach().extents[array].read, false),
                (written, true),
            ] {
                (elements.iter()).for_each(|each| locked.used(part.at(each), writes, portion.end));
            }
            match hazard {
                Some(_) => {}
                None if has_panicked => locked.forfeit(&operand.at_risk),
                None => locked.came_home(part.at_each(&operand.down)),
            }
            if hazard.is_some() || !written.is_empty() {
                locked.doubts.extend(doubts);
            }
        }
    }

    /// Records what the device has written for its neighbours' iterations.
    pub(super) fn note_echoes(
        &self,
        portion: &Portion<'a>,
        locks: &mut Locks<'a>,
        has_panicked: bool,
    ) {
        let Some(rim) = portion.rim else { return };
        for (array, part) in self.residents() {
            let echoes = part.at_each(&rim.echoes[array]);
            locks
                .get(part.store)
                .echoed(echoes, !has_panicked, portion.end);
        }
    }
}
