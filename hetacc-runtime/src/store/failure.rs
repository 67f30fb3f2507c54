//! What is left of an array after a device has broken.

use super::Locked;
use crate::backend;

impl Locked<'_> {
    /// Gives up the copies on devices that have broken, so that the
    /// host can go on without them. No call may be under way that counts on those copies.
    pub(super) fn settle_for_host(&mut self) {
        if backend::any_has_broken() {
            (0..self.replicas.len())
                .rev()
                .for_each(|replica| self.write_off_if_broken(replica));
        }
    }

    fn write_off_if_broken(&mut self, replica: usize) {
        let device = self.replicas[replica].device();
        let health = (device.hardware.health()).and_then(|()| device.check_sources());
        let Err(cause) = health else { return };
        let valid = std::mem::take(&mut self.replicas[replica].valid);
        let only_there = self.on_no_device(self.stale_among(&valid));
        // Until a download has ended well, the host's memory may not even be initialised.
        let on_the_way = self.in_flight.end_all_on(device);
        self.lose(only_there.union(&on_the_way), cause.on(device.name));
        if self.replicas[replica].loans == 0 {
            // It fails as the device has.
            let _ = self.free(replica);
        }
    }
}
