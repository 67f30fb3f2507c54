//! The memory of a device's copy, which grows with what the device needs of the array.

use super::directory::Replica;
use super::{Locked, occupancy, transfers};
use crate::backend::{ALIGNMENT, Failure};
use crate::context::{Allocation, Context, Stream};
use hetacc_footprint::Ranges;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

/// Halos make a copy grow a few times, by little. One that goes on growing, as under a call for each row,
/// gets spare room, so that its elements are not moved each time.
const EXACT_GROWTHS: u32 = 8;

/// Makes sure that the stream's device has room for these elements. That may move its others.
pub(crate) fn reserve(
    locked: &mut Locked<'_>,
    stream: &'static Stream,
    wanted: Range<usize>,
) -> Result<(), Failure> {
    static CLOCK: AtomicU64 = AtomicU64::new(0);

    let coherence = locked.coherence;
    coherence
        .last_used
        .store(CLOCK.fetch_add(1, Relaxed), Relaxed);
    locked.small_use_cost = 0;
    locked.element_uses = 0;
    let Some(found) = locked.position(stream.device) else {
        let replica = allocate(locked, stream, wanted)?;
        locked.replicas.push(replica);
        occupancy::register(stream.device, coherence);
        return Ok(());
    };
    let old = &locked.replicas[found];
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
    let generous = room.start.saturating_sub(spare)..(room.end + spare).min(coherence.len());
    let mut new = match allocate(locked, stream, generous) {
        Err(Failure::Full) if spare != 0 => allocate(locked, stream, room),
        allocated => allocated,
    }?;
    new.growths = old.growths + 1;
    transfers::move_replica(stream, old, &new, coherence.element.size())?;
    new.valid = old.valid.clone();
    new.uses.add(new.room.clone(), true, stream.checkpoint()?);
    std::mem::replace(&mut locked.replicas[found], new)
        .allocation
        .free_in(stream);
    Ok(())
}

fn allocate(
    locked: &Locked<'_>,
    stream: &'static Stream,
    wanted: Range<usize>,
) -> Result<Replica, Failure> {
    let element = locked.coherence.element;
    let size = locked.coherence.element.size();
    // Each element is aligned as it would be in a copy of the whole array.
    let step = (ALIGNMENT >> size.trailing_zeros()).max(1);
    let room = wanted.start / step * step..wanted.end;
    let allocation = Allocation::new(stream, element, room.len())?;
    let mut replica = Replica {
        origin: AtomicPtr::new(allocation.first().wrapping_sub(room.start * size)),
        allocation,
        room: room.clone(),
        growths: 0,
        valid: Ranges::new(),
        uses: Default::default(),
        loans: 0,
    };
    // The memory exists only from this place in the stream on.
    replica.uses.add(room, true, stream.checkpoint()?);
    Ok(replica)
}

/// Whether the device has room for all elements.
pub(crate) fn is_whole_on(locked: &Locked<'_>, device: &Context) -> bool {
    let is_whole = |found: usize| locked.replicas[found].room.len() == locked.coherence.len();
    locked.position(device).is_some_and(is_whole)
}

pub(super) fn free(locked: &mut Locked<'_>, replica: usize) -> Result<(), Failure> {
    let Replica {
        mut allocation,
        uses,
        ..
    } = locked.replicas.swap_remove(replica);
    let device = allocation.stream().device;
    let on_device = uses.all().filter(|fence| fence.stream.device.is(device));
    if let Some(last) = on_device.last() {
        allocation.free_in(last.stream);
    }
    occupancy::deregister(device, locked.coherence);
    uses.all()
        .try_for_each(|fence| allocation.stream().follow(fence))
}
