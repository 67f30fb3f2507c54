//! Where a call's arrays are on the device, and what has to move for it.

use super::{Refusal, Request};
use crate::accelerator::{Admission, Block, Host, Lane, Mark};
use crate::backend::Failure;
use crate::capture::HostArray;
use crate::crew;
use crate::plan::{Cut, Pace, Streaming};
use crate::report::{self, Label};
use crate::store::{Locks, Part};
use hetacc_footprint::Ranges;
use hetacc_kernels::grid::Grid;
use smallvec::SmallVec;
use std::ops::Range;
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
    pub(super) at_risk: Ranges,
    label: Label,
}

// SAFETY: threads copy disjoint ranges through its pointers.
unsafe impl Sync for Operand<'_> {}

pub(super) enum Place {
    /// Where element 0 is, or would be.
    Whole(*mut u8),
    /// For each slot, room for one chunk's elements.
    Windows(Vec<*mut u8>),
}

/// The fields are dropped in order: the admission covers the memory.
pub(super) struct Placement<'a> {
    pub(super) operands: SmallVec<[Operand<'a>; 4]>,
    /// Unless the loop runs in one piece.
    pub(super) chunks: Option<(Arc<Cut>, Pace)>,
    pub(super) totals: Block,
    pub(super) prefixes: Block,
    pub(super) locks: Locks<'a>,
    blocks: Vec<Block>,
    admission: Option<Admission>,
}

impl<'a> Request<'a> {
    /// Finds room for the loop, and queues whatever must come before its own copies.
    pub(super) fn place(
        self,
        lane: &'static Lane,
        grid: Grid,
        may_panic: bool,
    ) -> Result<Placement<'a>, Refusal> {
        let mut placement = match self.place_whole(lane, grid) {
            // The parts of a fused loop may fit one at a time.
            Err(Failure::Full) if !self.marked.is_fused() => {
                return Ok(self.place_windows(lane, grid, may_panic)?);
            }
            other => other?,
        };
        self.check_presence(&mut placement, lane)?;
        for array in 0..self.arrays.len() {
            self.find_moves(&mut placement, array, lane, may_panic)?;
        }
        let operands = placement.operands.iter();
        let moved = operands.map(|own| (own.up.len() + own.down.len()) * own.host.element_bytes);
        let moved = moved.sum();
        // The host of an `async` loop must not stay to download, and only one launch checks a claim.
        if moved != 0 && !self.is_async && self.marked.description.model.vouched == 0 {
            let moving = (placement.operands.iter())
                .filter(|own| !own.up.is_empty() || !own.down.is_empty());
            let pace = pace(moving.map(|own| own.host), may_panic);
            let count = pace.chunks(moved).min(grid.slabs() as usize);
            placement.chunks = (count > 1).then(|| (self.verdict.cut(grid, count), pace));
        }
        Ok(placement)
    }

    /// The part of the array that is kept on the device, if the loop uses it.
    fn resident(self, array: usize) -> Option<Part<'a>> {
        self.arrays[array]
            .part()
            .filter(|_| !self.span(array).is_empty())
    }

    fn span(self, array: usize) -> Range<usize> {
        self.verdict.spans[array].clone()
    }

    fn place_whole(self, lane: &'static Lane, grid: Grid) -> Result<Placement<'a>, Failure> {
        let (device, arrays) = (lane.device, 0..self.arrays.len());
        let stores = || {
            arrays
                .clone()
                .filter_map(|array| Some(self.resident(array)?.store))
        };
        if device.limit() != usize::MAX && self.bytes_whole(grid) > device.limit() {
            return Err(Failure::Full);
        }
        let attempt = || {
            let mut placement = self.begin(lane, grid, Locks::of(stores()))?;
            for array in arrays.clone() {
                let (resident, size) = (self.resident(array), self.arrays[array].element.size());
                let origin = match &resident {
                    Some(part) => {
                        let first = placement.locks.get(part.store).room(lane)?;
                        first.wrapping_add(part.elements.start * size)
                    }
                    None => placement.room_for(&self.arrays[array], self.span(array))?,
                };
                let operand = self.operand(array, Place::Whole(origin), resident);
                placement.operands.push(operand);
            }
            Ok(placement)
        };
        let is_own = |other: &Arc<_>| stores().any(|own| Arc::ptr_eq(own, other));
        let (mut placement, admission) = device.make_room(is_own, self.marked.site(), attempt)?;
        placement.admission = Some(admission);
        Ok(placement)
    }

    fn bytes_whole(self, grid: Grid) -> usize {
        let bytes = (0..self.arrays.len()).map(|array| {
            let len = match self.resident(array) {
                Some(part) if self.sharers(part.store).next() != Some(array) => 0,
                Some(part) => part.store.len(),
                None => self.span(array).len(),
            };
            Block::bytes(self.arrays[array].element, len)
        });
        bytes.sum::<usize>() + self.bytes_of_folds(grid)
    }

    fn bytes_of_folds(self, grid: Grid) -> usize {
        let bytes = |each| Block::bytes(each, grid.parts() as usize);
        bytes(self.folding.total) + bytes(self.folding.prefix)
    }

    /// The arrays that are parts of one store.
    fn sharers(self, store: &'a Arc<crate::store::Store>) -> impl Iterator<Item = usize> {
        let is_in_it = move |part: Part<'_>| Arc::ptr_eq(part.store, store);
        (0..self.arrays.len()).filter(move |&array| self.resident(array).is_some_and(is_in_it))
    }

    fn begin(
        self,
        lane: &'static Lane,
        grid: Grid,
        locks: Locks<'a>,
    ) -> Result<Placement<'a>, Failure> {
        let for_parts = |each| Block::new(lane, each, grid.parts() as usize);
        Ok(Placement {
            operands: SmallVec::new(),
            chunks: None,
            totals: for_parts(self.folding.total)?,
            prefixes: for_parts(self.folding.prefix)?,
            locks,
            blocks: Vec::new(),
            admission: None,
        })
    }

    fn operand(self, array: usize, place: Place, resident: Option<Part<'a>>) -> Operand<'a> {
        let own = &self.arrays[array];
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
                name: Some(self.marked.description.array_names[array]),
                site: Some(self.marked.site()),
            },
        }
    }

    /// The host's side of an array of which some elements move.
    fn host(self, array: usize, lane: &Lane) -> Host {
        let own = &self.arrays[array];
        // SAFETY: the array is borrowed, and it has bytes if any move.
        unsafe { Host::new(lane.device, own.first, own.element.size()) }
    }

    fn check_presence(self, placement: &mut Placement<'_>, lane: &Lane) -> Result<(), Refusal> {
        for (array, own) in self.arrays.iter().enumerate() {
            let needed = &self.verdict.needed[array];
            if !own.must_be_present || needed.is_empty() || own.element.size() == 0 {
                continue;
            }
            let cause = match &placement.operands[array].resident {
                Some(part) => {
                    let locked = placement.locks.get(part.store);
                    let lacking = locked.lacking(lane, needed.iter().map(|each| part.at(each)));
                    locked.absence(&lacking)
                }
                None => Some(String::from(crate::store::NEVER_UPLOADED)),
            };
            cause.map_or(Ok(()), |cause| Err(Refusal::Absent(array, cause)))?;
        }
        Ok(())
    }

    fn find_moves(
        self,
        placement: &mut Placement<'a>,
        array: usize,
        lane: &'static Lane,
        may_panic: bool,
    ) -> Result<(), Failure> {
        let (operand, site) = (&mut placement.operands[array], self.marked.site());
        let (needed, extent) = (
            &self.verdict.needed[array],
            &self.verdict.footprint.arrays[array],
        );
        if let Some(part) = &operand.resident {
            let locked = placement.locks.get(part.store);
            locked.label.complete(operand.label);
            let missing = locked.missing(lane, needed.iter().map(|each| part.at(each)), site)?;
            if missing.is_empty() {
            } else if self.sharers(part.store).nth(1).is_some() {
                // Another view's chunks may need them too.
                locked.upload(lane, &missing)?;
            } else {
                operand.up = missing.iter().map(|each| part.offsets(each)).collect();
            }
            for (elements, writes) in [(&extent.read, false), (&extent.written, true)] {
                (elements.iter()).try_for_each(|each| locked.order(lane, part.at(each), writes))?;
            }
            if may_panic && !extent.replaced.is_empty() {
                let replaced = extent.replaced.difference(needed);
                operand.at_risk =
                    locked.at_risk(lane, replaced.iter().map(|each| part.at(each)), site)?;
            }
            if self.arrays[array].comes_home && !self.is_async {
                locked.land(part.elements.clone(), true)?;
                operand.down = extent.written.clone();
            }
        } else {
            (operand.up, operand.down) = (needed.clone(), extent.written.clone());
        }
        if !(operand.up.is_empty() && operand.down.is_empty()) {
            operand.host = self.host(array, lane);
        }
        Ok(())
    }

    /// For arrays that do not fit. All are the host's before and after, so any may be evicted.
    fn place_windows(
        self,
        lane: &'static Lane,
        grid: Grid,
        may_panic: bool,
    ) -> Result<Placement<'a>, Failure> {
        self.bring_home();
        let arrays = 0..self.arrays.len();
        let spans: Vec<_> = arrays.clone().map(|array| self.span(array).len()).collect();
        let bytes = |array: usize, count| Block::bytes(self.arrays[array].element, count);
        let moving = arrays.clone().filter(|&array| spans[array] != 0);
        let pace = pace(
            moving.clone().map(|array| self.host(array, lane)),
            may_panic,
        );
        let least = pace.chunks(moving.map(|array| bytes(array, spans[array])).sum());
        let mut budget = lane
            .device
            .limit()
            .saturating_sub(self.bytes_of_folds(grid));
        loop {
            let cut = |count| self.verdict.cut(grid, count);
            let plan = Streaming::plan(cut, (least, pace), (&spans, bytes), budget);
            let plan = plan.ok_or(Failure::Full)?;
            let attempt = || self.allocate_windows(lane, &plan);
            match lane
                .device
                .make_room(|_| false, self.marked.site(), attempt)
            {
                // Others have some of the device.
                Err(Failure::Full) if plan.bytes != 0 => {
                    budget = plan.bytes - plan.bytes.div_ceil(4)
                }
                other => {
                    let (mut placement, admission) = other?;
                    placement.admission = Some(admission);
                    self.excuse(&mut placement);
                    return Ok(placement);
                }
            }
        }
    }

    fn allocate_windows(
        self,
        lane: &'static Lane,
        plan: &Streaming,
    ) -> Result<Placement<'a>, Failure> {
        let mut placement = self.begin(lane, plan.cut.grid, Locks::of(std::iter::empty()))?;
        for (array, own) in self.arrays.iter().enumerate() {
            let mut operand = if plan.is_windowed[array] {
                let window = 0..plan.cut.window(array);
                let windows =
                    (0..plan.pace.slots()).map(|_| placement.room_for(own, window.clone()));
                self.operand(
                    array,
                    Place::Windows(windows.collect::<Result<_, _>>()?),
                    None,
                )
            } else {
                let origin = placement.room_for(own, self.span(array))?;
                Operand {
                    up: self.verdict.needed[array].clone(),
                    down: self.verdict.footprint.arrays[array].written.clone(),
                    ..self.operand(array, Place::Whole(origin), None)
                }
            };
            if !self.span(array).is_empty() {
                operand.host = self.host(array, lane);
            }
            placement.operands.push(operand);
        }
        placement.chunks = Some((Arc::clone(&plan.cut), plan.pace));
        Ok(placement)
    }

    /// It is for lack of room that these arrays do not stay, so a later `present` lets them pass.
    fn excuse(self, placement: &mut Placement<'_>) {
        for (array, operand) in placement.operands.iter_mut().enumerate() {
            if let Some(part) = self.resident(array) {
                let mut locked = part.store.lock();
                locked.promise(&part.at(self.span(array)).into());
                locked.label.complete(operand.label);
                operand.label = locked.label;
            }
        }
    }
}

fn pace(mut moving: impl Iterator<Item = Host>, may_panic: bool) -> Pace {
    match moving.all(|host| host.is_pinned) {
        true if may_panic => Pace::threads(Pace::DIRECT.slots()),
        true => Pace::DIRECT,
        false => Pace::threads(crew::size()),
    }
}

impl Placement<'_> {
    /// Room for some of an array's elements during this call. Returns where element 0 would be.
    fn room_for(
        &mut self,
        array: &HostArray<'_>,
        elements: Range<usize>,
    ) -> Result<*mut u8, Failure> {
        assert!(
            elements.end <= array.len,
            "a footprint lies within its array"
        );
        let block = Block::new(self.totals.lane, array.element, elements.len())?;
        let origin = (block.first).wrapping_sub(elements.start * array.element.size());
        self.blocks.push(block);
        Ok(origin)
    }

    /// Records the copies of a pass, whose work ends at `end`.
    pub(super) fn note_copies(&mut self, end: Mark, site: report::Site) {
        for operand in &mut self.operands {
            let up = std::mem::take(&mut operand.up);
            let [uploaded, downloaded] =
                operand.moved.each_ref().map(|bytes| bytes.swap(0, Relaxed));
            let mut label = operand.label;
            if let Some(part) = &operand.resident {
                let locked = self.locks.get(part.store);
                let up = up.iter().map(|each| part.at(each));
                locked.arrived(up, operand.host.is_pinned, end);
                label = locked.label;
            }
            report::uploaded(label, uploaded);
            report::downloaded(label, downloaded, site);
        }
    }
}
