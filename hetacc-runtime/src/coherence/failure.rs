//! What is left of an array after a device has broken.

use super::{Locked, allocation};
use crate::backend;
use crate::context::stream;

/// Gives up the copies on devices that have broken, so that the
/// host can go on without them. No call may be under way that counts on those copies.
pub(super) fn settle_for_host(locked: &mut Locked<'_>) {
    if backend::any_has_broken() {
        (0..locked.replicas.len())
            .rev()
            .for_each(|replica| write_off_if_broken(locked, replica));
    }
}

fn write_off_if_broken(locked: &mut Locked<'_>, replica: usize) {
    let device = locked.replicas[replica].device();
    let health = (device.backend.health()).and_then(|()| stream::check_sources(device));
    let Err(cause) = health else { return };
    let valid = std::mem::take(&mut locked.replicas[replica].valid);
    let only_there = locked.on_no_device(locked.stale_among(&valid));
    // Until a download has ended well, the host's memory may not even be initialised.
    let on_the_way = locked.in_flight.end_all_on(device);
    locked.lose(only_there.union(&on_the_way), cause.on(device.name));
    if locked.replicas[replica].loans == 0 {
        // It fails as the device has.
        let _ = allocation::free(locked, replica);
    }
}
