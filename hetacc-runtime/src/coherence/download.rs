//! What the host's use of an array needs: stale elements come down, and a write invalidates the devices'
//! copies.

use super::directory::Replica;
use super::{Locked, allocation, transfers};
use crate::backend::Failure;
use crate::context::Context;
use crate::support::source::SourceLine;
use hetacc_footprint::Ranges;

/// Makes these elements fit for the host to read, or to write.
pub(crate) fn open(
    locked: &mut Locked<'_>,
    used: &Ranges,
    writes: bool,
    site: SourceLine,
) -> Result<(), Failure> {
    if locked.tenure.is_running() && locked.takes_most_back(used, writes) {
        locked.tenure.end();
    }
    fetch(locked, used, site)?;
    used.iter().try_for_each(|used| match writes {
        true => locked.hand_to_host(used, site),
        false => {
            locked.scratch.remove(used.clone());
            locked.wait_for_copies(used, false)
        }
    })
}

/// Starts to download those of `wanted` that are stale.
pub(super) fn fetch(
    locked: &mut Locked<'_>,
    wanted: &Ranges,
    site: SourceLine,
) -> Result<(), Failure> {
    for replica in 0..locked.replicas.len() {
        let Replica { uses, valid, .. } = &locked.replicas[replica];
        let stale = locked.stale.intersection(wanted).intersection(valid);
        if stale.is_empty() {
            continue;
        }
        // Behind the writer is quickest, unless that stream has other work by now.
        let writer = uses.before(stale.hull(), false).last();
        let device = locked.replicas[replica].device();
        let downloaded = match writer.filter(|writer| writer.is_latest()) {
            Some(writer) => transfers::download(locked, writer.stream, &stale, site),
            None => (device.pooled_stream())
                .and_then(|lent| transfers::download(locked, *lent, &stale, site)),
        };
        downloaded.map_err(|failure| failure.on(device.name))?;
    }
    let mut lost = locked.lost.iter();
    let lost = lost.find(|lost| wanted.iter().any(|each| lost.elements.meets(each)));
    lost.map_or(Ok(()), |lost| Err(lost.cause.clone()))
}

/// Frees the device's copy, unless it is on loan.
pub(crate) fn evict(
    locked: &mut Locked<'_>,
    device: &'static Context,
    site: SourceLine,
) -> Result<(), Failure> {
    let Some(found) = locked
        .position(device)
        .filter(|&at| locked.replicas[at].loans == 0)
    else {
        return Ok(());
    };
    let valid = locked.replicas[found].valid.clone();
    fetch(locked, &valid, site)?;
    locked.promise(&valid);
    allocation::free(locked, found)
}

pub(super) fn abandon(locked: &mut Locked<'_>) -> Result<(), Failure> {
    let mut outcome = locked.wait_for_copies(0..usize::MAX, true);
    while !locked.replicas.is_empty() {
        outcome = outcome.and(allocation::free(locked, 0));
    }
    (locked.stale, locked.promised, locked.scratch) = Default::default();
    (locked.uniform, locked.in_flight, locked.lost) = Default::default();
    outcome
}

/// The host cannot go on without data that a broken device holds, not even to unwind: its own
/// elements are out of date, or were never initialised.
pub(super) fn expect(locked: &Locked<'_>, outcome: Result<(), Failure>) {
    if let Err(failure) = outcome {
        let name = locked.replicas.first().map(|replica| replica.device().name);
        panic!(
            "hetacc: {} failed: {failure}",
            failure.culprit(name.unwrap_or("a device"))
        );
    }
}
