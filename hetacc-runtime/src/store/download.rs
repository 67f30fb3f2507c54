//! The host's uses of a store.

use super::Locked;
use super::state::Replica;
use crate::accelerator::Accelerator;
use crate::backend::Failure;
use crate::support::source::Site;
use hetacc_footprint::Ranges;

impl Locked<'_> {
    /// Makes these elements fit for the host to read, or to write.
    pub(crate) fn open(&mut self, used: &Ranges, writes: bool, site: Site) -> Result<(), Failure> {
        if self.tenure.is_running() && self.takes_most_back(used, writes) {
            self.tenure.end();
        }
        self.fetch(used, site)?;
        used.iter().try_for_each(|used| match writes {
            true => self.hand_to_host(used, site),
            false => {
                self.scratch.remove(used.clone());
                self.land(used, false)
            }
        })
    }

    /// Starts to download those of `wanted` that are stale.
    pub(super) fn fetch(&mut self, wanted: &Ranges, site: Site) -> Result<(), Failure> {
        for replica in 0..self.replicas.len() {
            let Replica { uses, valid, .. } = &self.replicas[replica];
            let stale = self.stale.intersection(wanted).intersection(valid);
            if stale.is_empty() {
                continue;
            }
            // Behind the writer is quickest, unless that lane has other work by now.
            let writer = uses.before(stale.hull(), false).last();
            let device = self.replicas[replica].device();
            let downloaded = match writer.filter(|writer| writer.is_latest()) {
                Some(writer) => self.download(writer.lane, &stale, site),
                None => (device.lend_lane()).and_then(|lent| self.download(*lent, &stale, site)),
            };
            downloaded.map_err(|failure| failure.on(device.name))?;
        }
        let mut lost = self.lost.iter();
        let lost = lost.find(|lost| wanted.iter().any(|each| lost.elements.meets(each)));
        lost.map_or(Ok(()), |lost| Err(lost.cause.clone()))
    }

    /// Frees the device's copy, unless it is on loan.
    pub(crate) fn evict(
        &mut self,
        device: &'static Accelerator,
        site: Site,
    ) -> Result<(), Failure> {
        let Some(found) = self
            .position(device)
            .filter(|&at| self.replicas[at].loans == 0)
        else {
            return Ok(());
        };
        let valid = self.replicas[found].valid.clone();
        self.fetch(&valid, site)?;
        self.promise(&valid);
        self.free(found)
    }

    pub(super) fn abandon(&mut self) -> Result<(), Failure> {
        let mut outcome = self.land(0..usize::MAX, true);
        while !self.replicas.is_empty() {
            outcome = outcome.and(self.free(0));
        }
        (self.stale, self.promised, self.scratch) = Default::default();
        (self.in_flight, self.lost) = Default::default();
        outcome
    }

    /// The host cannot go on without data that a broken device holds, not even to unwind: its own
    /// elements are out of date, or were never initialised.
    pub(super) fn expect(&self, outcome: Result<(), Failure>) {
        if let Err(failure) = outcome {
            let name = self.replicas.first().map(|replica| replica.device().name);
            panic!(
                "hetacc: {} failed: {failure}",
                failure.culprit(name.unwrap_or("a device"))
            );
        }
    }
}
