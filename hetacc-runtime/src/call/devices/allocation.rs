//! Where a call's arrays are on each device, and what has to move for it.

use super::operands::{Operand, Place};
use super::share::Portion;
use super::{Refusal, Request};
use crate::accelerator::{Accelerator, Block, Mark, Shortage};
use crate::backend::{Failure, Trap};
use crate::device::Venue;
use crate::plan::{self, Cut, Pace};
use crate::store::eviction::{Admission, make_room};
use crate::store::{HostArray, Locks, NEVER_UPLOADED, Part, Store};
use hetacc_footprint::Ranges;
use hetacc_kernels::frame::Launch;
use smallvec::SmallVec;
use std::alloc::Layout;
use std::ops::Range;
use std::sync::Arc;

/// The fields are dropped in order: the admission covers the memory.
pub(super) struct Placed<'a> {
    /// For each portion.
    pub(super) each: SmallVec<[Placement<'a>; 1]>,
    pub(super) locks: Locks<'a>,
    pub(super) admission: Option<Admission>,
}

pub(super) struct Placement<'a> {
    pub(super) operands: SmallVec<[Operand<'a>; 4]>,
    pub(super) schedule: Schedule,
    pub(super) totals: Block,
    pub(super) prefixes: Block,
    /// The launches of the iterations that the device repeats, with a trap of their own.
    pub(super) rims: Vec<Launch>,
    pub(super) rim_trap: Option<Arc<dyn Trap>>,
    blocks: Vec<Block>,
}

pub(super) enum Schedule {
    AtOnce,
    Chunks(Arc<Cut>, Pace),
    /// These parts first, and the others once their halos have arrived at the mark.
    InteriorFirst(Range<u32>, Mark),
}

/// Finds room for the loop, and queues whatever must come before its own copies.
pub(super) fn place<'a>(
    whole: Request<'a>,
    portions: &[Portion<'a>],
    may_stream: bool,
    may_chunk: bool,
) -> Result<Placed<'a>, Refusal> {
    let mut placed = match find_room(whole, portions) {
        Err((_, Failure::Full)) if may_stream && portions.iter().all(|own| own.deck.is_none()) => {
            return Ok(super::streaming::place(whole, portions)?);
        }
        other => other?,
    };
    let Placed { each, locks, .. } = &mut placed;
    // A copy from a device must be queued before that device's kernel is ordered, since the kernel may
    // repeat a neighbour's iterations, and so overwrite what the neighbour needs or must keep.
    let mut has_halos = SmallVec::<[bool; 8]>::new();
    for (portion, placement) in portions.iter().zip(each.iter_mut()) {
        if let Venue::One(device) = portion.scheme.target
            && !whole.is_chosen
        {
            whole
                .check_presence(|part, needed| locks.get(part.store).absence_on(device, needed))?;
        }
        has_halos.push(
            placement
                .find_uploads(portion, locks)
                .map_err(portion.blame())?,
        );
    }
    for (portion, placement) in portions.iter().zip(each.iter_mut()) {
        placement
            .find_downloads(portion, locks)
            .map_err(portion.blame())?;
    }
    for ((portion, placement), has_halos) in portions.iter().zip(each).zip(has_halos) {
        if may_chunk {
            placement.consider_chunks(portion);
        }
        placement
            .order(portion, locks, has_halos)
            .map_err(portion.blame())?;
    }
    Ok(placed)
}

fn find_room<'a>(whole: Request<'a>, portions: &[Portion<'a>]) -> Result<Placed<'a>, Shortage> {
    for portion in portions {
        let limit = portion.lane.device.budget.limit();
        if limit != usize::MAX && portion.deck.is_none() && portion.bytes_whole() > limit {
            return Err((portion.lane.device, Failure::Full));
        }
    }
    let stores = || whole.residents().map(|(_, part)| part.store);
    let attempt = || {
        let mut locks = Locks::of(stores());
        let mut each = SmallVec::new();
        for portion in portions {
            each.push(portion.allocate(&mut locks).map_err(portion.blame())?);
        }
        Ok(Placed {
            each,
            locks,
            admission: None,
        })
    };
    // Its own arrays give way too, unless their room is all that they could need.
    let is_spared = |store: &Arc<Store>, device: &Accelerator| {
        portions.iter().all(Portion::keeps_arrays_whole)
            && stores().any(|own| Arc::ptr_eq(own, store))
            && store.lock().is_whole_on(device)
    };
    let devices = portions.iter().map(|portion| portion.lane.device);
    let (mut placed, admission) = make_room(devices, is_spared, whole.marked.site(), attempt)?;
    placed.admission = Some(admission);
    Ok(placed)
}

impl Request<'_> {
    /// `absence` says why some elements of a store are not `present`, if they are not.
    fn check_presence(
        self,
        mut absence: impl FnMut(&Part<'_>, Ranges) -> Option<String>,
    ) -> Result<(), Refusal> {
        for (array, own) in self.arrays.iter().enumerate() {
            if !own.must_be_present || own.element.size() == 0 {
                continue;
            }
            let needed = &self.verdict.footprint.arrays[array].needed();
            if needed.is_empty() {
                continue;
            }
            let cause = match self.resident(array) {
                Some(part) => absence(&part, part.at_each(needed).collect()),
                None => Some(String::from(NEVER_UPLOADED)),
            };
            cause.map_or(Ok(()), |cause| Err(Refusal::Absent(array, cause)))?;
        }
        Ok(())
    }

    /// Where loops are split, an element is `present` if any device has it.
    pub(super) fn check_presence_anywhere(self) -> Result<(), Refusal> {
        self.check_presence(|part, needed| {
            let locked = part.store.lock();
            locked.absence(&locked.on_no_device(needed))
        })
    }
}

impl<'a> Portion<'a> {
    /// A device that has no others beside it may need any element next.
    fn keeps_arrays_whole(&self) -> bool {
        !matches!(self.scheme.target, Venue::Several(..))
    }

    /// The store's elements that the device needs room for.
    fn room(&self, array: usize, part: &Part<'_>) -> Option<Range<usize>> {
        let span = &self.reach().spans[array];
        (!span.is_empty()).then(|| match self.keeps_arrays_whole() {
            true => 0..part.store.len(),
            false => part.at(span.clone()),
        })
    }

    /// The arrays that are parts of one store.
    pub(super) fn sharers(&self, store: &Arc<Store>) -> impl Iterator<Item = usize> {
        let residents = self.request.residents();
        residents.filter_map(move |(array, part)| Arc::ptr_eq(part.store, store).then_some(array))
    }

    fn bytes_whole(&self) -> usize {
        let bytes = self.request.arrays.iter().enumerate().map(|(array, own)| {
            let len = match self.request.resident(array) {
                Some(part) if self.sharers(part.store).next() != Some(array) => 0,
                Some(part) => self.room(array, &part).map_or(0, |room| room.len()),
                None => self.reach().spans[array].len(),
            };
            Block::bytes(own.element, len)
        });
        bytes.sum::<usize>() + self.bytes_of_folds()
    }

    /// Those of a part's total and prefix that take the device's memory.
    fn folds(&self) -> [Layout; 2] {
        let folding = self.request.folding;
        [
            self.mailbox
                .as_ref()
                .map_or(folding.total, |_| Layout::new::<()>()),
            folding.prefix,
        ]
    }

    pub(super) fn bytes_of_folds(&self) -> usize {
        self.folds()
            .map(|each| Block::bytes(each, self.parts.len()))
            .iter()
            .sum()
    }

    /// With room for its folds alone.
    pub(super) fn begin(&self) -> Result<Placement<'a>, Failure> {
        let [totals, prefixes] = self
            .folds()
            .map(|each| Block::new(self.lane, each, self.parts.len()));
        Ok(Placement {
            operands: SmallVec::new(),
            schedule: Schedule::AtOnce,
            totals: totals?,
            prefixes: prefixes?,
            rims: Vec::new(),
            rim_trap: None,
            blocks: Vec::new(),
        })
    }

    fn allocate(&self, locks: &mut Locks<'a>) -> Result<Placement<'a>, Failure> {
        let request = self.request;
        let mut placement = self.begin()?;
        // A store's room may move as it grows, so all of that comes first.
        for (array, part) in request.residents() {
            if let Some(room) = self.room(array, &part) {
                locks.get(part.store).make_room(self.lane, room)?;
            }
        }
        for (array, own) in request.arrays.iter().enumerate() {
            let span = self.reach().spans[array].clone();
            let resident = request.resident(array).filter(|_| !span.is_empty());
            let place = match (&resident, self.window(array)) {
                (Some(part), _) => {
                    let origin = locks.get(part.store).origin(self.lane);
                    Place::Whole(origin.wrapping_add(part.elements.start * own.element.size()))
                }
                (None, Some(len)) => Place::Windows(vec![placement.room_for(own, 0..len)?]),
                (None, None) => Place::Whole(placement.room_for(own, span)?),
            };
            placement
                .operands
                .push(Operand::new(request, array, place, resident));
        }
        self.plan_rims(&mut placement)?;
        Ok(placement)
    }

    /// Where chunks are dealt, the length of the window that the array's elements pass through, unless
    /// each device has them all.
    fn window(&self, array: usize) -> Option<usize> {
        let cut = self.deck?.cut;
        let stretch = self.request.stretch;
        let is_worth_it = !stretch.extents[array].written.is_empty()
            || cut.window(array) < stretch.spans[array].len();
        (is_worth_it && cut.keeps_writes_apart(array)).then(|| cut.window(array))
    }

    fn plan_rims(&self, placement: &mut Placement<'a>) -> Result<(), Failure> {
        let Request {
            verdict,
            folding,
            stretch,
            ..
        } = self.request;
        let stage = self.scheme.main;
        let own = &stretch.outer;
        let reach = &self.reach().outer;
        for outer in [reach.start..own.start, own.end..reach.end]
            .into_iter()
            .filter(|rim| !rim.is_empty())
        {
            let team = plan::rim_team(&verdict.footprint, stage.kernel, folding, outer);
            let (grid, team) = team.ok_or(Failure::Full)?;
            let totals = Block::new(self.lane, folding.total, grid.parts() as usize)?;
            placement.rims.push(Launch {
                team,
                ..Launch::whole(grid, totals.first, std::ptr::null())
            });
            placement.blocks.push(totals);
        }
        if stage.may_panic && !placement.rims.is_empty() {
            placement.rim_trap = Some(self.lane.device.hardware.trap()?);
        }
        Ok(())
    }
}

impl Placement<'_> {
    /// Room for some of an array's elements during this call. Returns where element 0 would be.
    pub(super) fn room_for(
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

    pub(super) fn is_in_one_piece(&self) -> bool {
        matches!(self.schedule, Schedule::AtOnce)
    }

    /// Where the total of part 0 is, or would be.
    pub(super) fn totals_origin(&self, portion: &Portion<'_>) -> *mut u8 {
        let first = portion
            .mailbox
            .as_ref()
            .map_or(self.totals.first, |mailbox| mailbox.first);
        first.wrapping_sub(portion.parts.start as usize * portion.request.folding.total.size())
    }

    /// The same for its prefix.
    pub(super) fn prefixes_origin(&self, portion: &Portion<'_>) -> *mut u8 {
        (self.prefixes.first)
            .wrapping_sub(portion.parts.start as usize * portion.request.folding.prefix.size())
    }
}
