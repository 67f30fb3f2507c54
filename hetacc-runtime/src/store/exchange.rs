//! Elements that one device has written, on their way to another that needs them.

use super::{Locked, State};
use crate::accelerator::Accelerator;
use crate::backend::Failure;
use crate::report;
use hetacc_footprint::Ranges;
use std::ops::Range;

impl State {
    /// Those of `wanted` that the device lacks.
    pub(crate) fn lacking(
        &self,
        device: &Accelerator,
        wanted: impl Iterator<Item = Range<usize>>,
    ) -> Ranges {
        let Some(found) = self.position(device) else {
            return wanted.collect();
        };
        let valid = &self.replicas[found].valid;
        let lacking: Ranges = wanted.filter(|each| !valid.covers(each.clone())).collect();
        lacking.difference(valid)
    }

    /// Those of `elements` that only devices have.
    pub(crate) fn stale_among(&self, elements: &Ranges) -> Ranges {
        self.stale.intersection(elements)
    }

    /// Those of `elements` that no device has.
    pub(crate) fn on_no_device(&self, elements: Ranges) -> Ranges {
        (self.replicas.iter()).fold(elements, |rest, replica| rest.difference(&replica.valid))
    }

    /// Whether another device has elements that this one lacks.
    pub(crate) fn reaches_beyond(&self, device: &Accelerator) -> bool {
        let others = self
            .replicas
            .iter()
            .filter(|replica| !replica.device().is(device));
        let mut theirs = others.flat_map(|replica| replica.valid.iter());
        theirs.any(|elements| !self.lacking(device, std::iter::once(elements)).is_empty())
    }
}

impl Locked<'_> {
    /// Queues the copies of those of `lacking` that only other devices have, each over its best link.
    /// The target has room for them.
    pub(super) fn exchange(
        &mut self,
        target: &'static Accelerator,
        lacking: &Ranges,
    ) -> Result<(), Failure> {
        let mut wanted = self.stale_among(lacking);
        while !wanted.is_empty() {
            let has_some = |&at: &usize| {
                wanted
                    .iter()
                    .any(|each| self.replicas[at].valid.meets(each))
            };
            let rank = |&at: &usize| {
                target
                    .link_from(self.replicas[at].device())
                    .unwrap_or(u32::MAX)
            };
            let source = (0..self.replicas.len()).filter(has_some).min_by_key(rank);
            let source = source.expect("some replica has each stale element");
            let valid = &self.replicas[source].valid;
            let elements = bridged(&wanted.intersection(valid), valid);
            self.copy_across(target, source, &elements)?;
            wanted = wanted.difference(&elements);
        }
        Ok(())
    }

    fn copy_across(
        &mut self,
        target: &'static Accelerator,
        source: usize,
        elements: &Ranges,
    ) -> Result<(), Failure> {
        let (device, size) = (self.replicas[source].device(), self.store.element.size());
        let (lane, is_direct) = (target.exchange_lane()?, target.link_from(device).is_some());
        let reader = if is_direct {
            lane
        } else {
            device.exchange_lane()?
        };
        for each in elements.iter() {
            let mut writers = self.replicas[source].uses.before(each.clone(), false);
            writers.try_for_each(|mark| reader.follow(mark))?;
            drop(writers);
            self.order(lane, each.clone(), true)?;
            let from = self.replicas[source].address(each.start, size).cast_const();
            let (to, bytes) = (
                self.replica(lane).address(each.start, size),
                each.len() * size,
            );
            // SAFETY: both have room for the elements, each lane follows the conflicting uses of its
            // side, and the copy is recorded below.
            unsafe {
                match is_direct {
                    true => lane.stream.pull(to, (device.hardware, from), bytes),
                    false => lane.relay(to, (reader, from), bytes),
                }
            }?;
        }
        let end = lane.checkpoint()?;
        for each in elements.iter() {
            self.replicas[source].uses.add(each, false, end);
        }
        self.arrived(elements.iter(), false, end);
        report::exchanged(self.label, self.bytes(elements), is_direct);
        Ok(())
    }
}

/// With the short gaps that the source has too, such as the borders between rows, so that they
/// need fewer copies.
fn bridged(elements: &Ranges, valid: &Ranges) -> Ranges {
    let neighbours = elements.iter().zip(elements.iter().skip(1));
    let short = neighbours
        .filter(|(left, right)| right.start - left.end <= left.len().max(right.len()) / 4);
    let gaps = short.map(|(left, right)| left.end..right.start);
    elements
        .iter()
        .chain(gaps.filter(|gap| valid.covers(gap.clone())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_short_gaps_that_the_source_has_are_copied_along() {
        let rows = Ranges::from_iter([1..9, 11..19, 21..29, 50..58]);
        let valid = Ranges::from_iter([0..19, 20..60]);
        assert_eq!(
            bridged(&rows, &valid),
            Ranges::from_iter([1..19, 21..29, 50..58])
        );
    }
}
