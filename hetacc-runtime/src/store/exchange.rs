//! Elements that one device has written, on their way to another that needs them.

use super::Locked;
use crate::accelerator::Accelerator;
use crate::backend::Failure;
use hetacc_footprint::Ranges;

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
