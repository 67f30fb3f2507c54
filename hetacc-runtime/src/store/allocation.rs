//! The memory of a device's copy, which grows with what the device needs of the array.

use super::state::Replica;
use super::{AtomicPtr, Locked};
use crate::accelerator::{Accelerator, Block, Lane};
use crate::backend::{ALIGNMENT, Failure};
use hetacc_footprint::Ranges;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Halos make a copy grow a few times, by little. One that goes on growing, as under a call for each row,
/// gets spare room, so that its elements are not moved each time.
const EXACT_GROWTHS: u32 = 8;

impl Locked<'_> {
    /// Makes sure that the lane's device has room for these elements. That may move its others.
    pub(crate) fn make_room(
        &mut self,
        lane: &'static Lane,
        wanted: Range<usize>,
    ) -> Result<(), Failure> {
        static CLOCK: AtomicU64 = AtomicU64::new(0);

        let store = self.store;
        store.last_used.store(CLOCK.fetch_add(1, Relaxed), Relaxed);
        self.rent = 0;
        let Some(found) = self.position(lane.device) else {
            let replica = self.allocate(lane, wanted)?;
            self.replicas.push(replica);
            super::eviction::register(lane.device, store);
            return Ok(());
        };
        let old = &self.replicas[found];
        let room = old.room.start.min(wanted.start)..old.room.end.max(wanted.end);
        if room == old.room {
            return Ok(());
        }
        assert_eq!(old.loans, 0, "an array that is lent has room for all");
        let spare = if old.growths < EXACT_GROWTHS {
            0
        } else {
            room.len()
        };
        let generous = room.start.saturating_sub(spare)..(room.end + spare).min(store.len());
        let mut new = match self.allocate(lane, generous) {
            Err(Failure::Full) if spare != 0 => self.allocate(lane, room),
            allocated => allocated,
        }?;
        new.growths = old.growths + 1;
        super::transfers::move_replica(lane, old, &new, store.element.size())?;
        new.valid = old.valid.clone();
        new.uses.add(new.room.clone(), true, lane.checkpoint()?);
        std::mem::replace(&mut self.replicas[found], new).block.lane = lane;
        Ok(())
    }

    fn allocate(&self, lane: &'static Lane, wanted: Range<usize>) -> Result<Replica, Failure> {
        let element = self.store.element;
        let size = self.store.element.size();
        // Each element is aligned as it would be in a copy of the whole array.
        let step = (ALIGNMENT >> size.trailing_zeros()).max(1);
        let room = wanted.start / step * step..wanted.end;
        let block = Block::new(lane, element, room.len())?;
        let mut replica = Replica {
            origin: AtomicPtr::new(block.first.wrapping_sub(room.start * size)),
            block,
            room: room.clone(),
            growths: 0,
            valid: Ranges::new(),
            uses: Default::default(),
            loans: 0,
        };
        // The memory exists only from this place in the lane on.
        replica.uses.add(room, true, lane.checkpoint()?);
        Ok(replica)
    }

    /// Whether the device has room for all elements.
    pub(crate) fn is_whole_on(&self, device: &Accelerator) -> bool {
        let is_whole = |found: usize| self.replicas[found].room.len() == self.store.len();
        self.position(device).is_some_and(is_whole)
    }

    pub(super) fn free(&mut self, replica: usize) -> Result<(), Failure> {
        let Replica {
            mut block, uses, ..
        } = self.replicas.swap_remove(replica);
        let device = block.lane.device;
        let own = uses.all().filter(|mark| mark.lane.device.is(device));
        block.lane = own.last().map_or(block.lane, |mark| mark.lane);
        super::eviction::deregister(device, self.store);
        uses.all().try_for_each(|mark| block.lane.follow(mark))
    }
}
