//! Halo exchange: elements that one device has written go to another that needs them.
//!
//! No code looks for halos. They are whatever a device lacks and only others have.

use super::{Locked, transfers};
use crate::backend::Failure;
use crate::context::{Context, peers};
use hetacc_footprint::Ranges;

/// Queues the copies of those of `lacking` that only other devices have, each over its best link.
/// The target has room for them.
pub(super) fn fetch(
    locked: &mut Locked<'_>,
    target: &'static Context,
    lacking: &Ranges,
) -> Result<(), Failure> {
    let mut wanted = locked.stale_among(lacking);
    while !wanted.is_empty() {
        let has_some = |&at: &usize| {
            wanted
                .iter()
                .any(|each| locked.replicas[at].valid.meets(each))
        };
        let rank = |&at: &usize| {
            peers::link_from(target, locked.replicas[at].device()).unwrap_or(u32::MAX)
        };
        let source = (0..locked.replicas.len()).filter(has_some).min_by_key(rank);
        let source = source.expect("some replica has each stale element");
        let valid = &locked.replicas[source].valid;
        let elements = bridged(&wanted.intersection(valid), valid);
        transfers::copy_across(locked, target, source, &elements)?;
        wanted = wanted.difference(&elements);
    }
    Ok(())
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
