//! `Ranges` against sets of single indices.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use hetacc_footprint::Ranges;

type Set = BTreeSet<usize>;

/// Some are empty, and some of those run backwards.
fn range(rng: &mut Rng) -> Range<usize> {
    let start = rng.usize(..40);
    start..(start + rng.usize(..12)).saturating_sub(2)
}

/// The same indices, in the one form that has no empty or touching ranges.
#[track_caller]
fn assert_holds(ranges: &Ranges, set: &Set) {
    let indices: Vec<_> = set.iter().copied().collect();
    let runs = indices.chunk_by(|a, b| a + 1 == *b);
    let runs: Vec<_> = runs.map(|run| run[0]..run[0] + run.len()).collect();
    assert_eq!(ranges.iter().collect::<Vec<_>>(), runs);
    assert_eq!(
        (ranges.len(), ranges.is_empty()),
        (set.len(), set.is_empty())
    );
    let ends = set.first().zip(set.last());
    assert_eq!(
        ranges.hull(),
        ends.map_or(0..0, |(&first, last)| first..last + 1)
    );
}

fn edited(rng: &mut Rng) -> (Ranges, Set) {
    let mut ranges = Ranges::new();
    let mut set = Set::new();
    for _ in 0..rng.u8(..12) {
        let range = range(rng);
        if rng.u8(..3) > 0 {
            ranges.insert(range.clone());
            set.extend(range);
        } else {
            ranges.remove(range.clone());
            set.retain(|index| !range.contains(index));
        }
        assert_holds(&ranges, &set);
    }
    (ranges, set)
}

#[test]
fn questions_about_a_range() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..2000 {
        let (ranges, set) = edited(rng);
        let range = range(rng);
        let common: Vec<_> = range.clone().filter(|index| set.contains(index)).collect();
        assert_eq!(
            ranges.within(range.clone()).flatten().collect::<Vec<_>>(),
            common
        );
        assert_eq!(ranges.covers(range.clone()), common.len() == range.len());
        assert_eq!(ranges.meets(range), !common.is_empty());
    }
}

#[test]
fn unions_intersections_and_differences() {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..2000 {
        let (a, in_a) = edited(rng);
        let (b, in_b) = edited(rng);
        assert_holds(&a.union(&b), &(&in_a | &in_b));
        assert_holds(&a.intersection(&b), &(&in_a & &in_b));
        assert_holds(&a.difference(&b), &(&in_a - &in_b));
    }
}
