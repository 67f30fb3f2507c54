//! Sets of an array's elements.

use std::ops::Range;

/// A set of indices, as rising ranges with gaps between them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ranges(Vec<Range<usize>>);

impl Ranges {
    /// The empty set.
    pub const fn new() -> Ranges {
        Ranges(Vec::new())
    }

    /// Its ranges, of which none is empty.
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.0.iter().cloned()
    }

    /// Whether it has no index.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many indices it has.
    pub fn len(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    /// The shortest range that holds it, or `0..0`.
    pub fn hull(&self) -> Range<usize> {
        match (self.0.first(), self.0.last()) {
            (Some(first), Some(last)) => first.start..last.end,
            _ => 0..0,
        }
    }

    /// The parts of `range` that it has.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.0.partition_point(|own| own.end <= range.start);
        self.0[first..]
            .iter()
            .map(move |own| own.start.max(range.start)..own.end.min(range.end))
            .take_while(|common| !common.is_empty())
    }

    /// Whether it has all of `range`.
    pub fn covers(&self, range: Range<usize>) -> bool {
        range.is_empty() || self.within(range.clone()).next() == Some(range)
    }

    /// Whether it has any of `range`.
    pub fn meets(&self, range: Range<usize>) -> bool {
        self.within(range).next().is_some()
    }

    /// Adds the indices of `range`.
    pub fn insert(&mut self, range: Range<usize>) {
        if self.covers(range.clone()) {
            return;
        }
        let first = self.0.partition_point(|own| own.end < range.start);
        let after = self.0.partition_point(|own| own.start <= range.end);
        let joined = (self.0[first..after].iter()).fold(range, |joined, own| {
            joined.start.min(own.start)..joined.end.max(own.end)
        });
        self.0.splice(first..after, [joined]);
    }

    /// Takes the indices of `range` out.
    pub fn remove(&mut self, range: Range<usize>) {
        if !self.meets(range.clone()) {
            return;
        }
        let first = self.0.partition_point(|own| own.end <= range.start);
        let after = self.0.partition_point(|own| own.start < range.end);
        let ends = [
            self.0[first].start..range.start,
            range.end..self.0[after - 1].end,
        ];
        let kept = ends.into_iter().filter(|end| !end.is_empty());
        self.0.splice(first..after, kept);
    }

    /// The indices that are in either set.
    pub fn union(&self, other: &Ranges) -> Ranges {
        self.iter().chain(other.iter()).collect()
    }

    /// The indices that are in both sets.
    pub fn intersection(&self, other: &Ranges) -> Ranges {
        other.iter().flat_map(|range| self.within(range)).collect()
    }

    /// The indices that are not in `other`.
    pub fn difference(&self, other: &Ranges) -> Ranges {
        let mut rest = Ranges::new();
        for range in self.iter() {
            let mut start = range.start;
            for common in other.within(range.clone()) {
                rest.insert(start..common.start);
                start = common.end;
            }
            rest.insert(start..range.end);
        }
        rest
    }
}

impl From<Range<usize>> for Ranges {
    fn from(range: Range<usize>) -> Ranges {
        Ranges::from_iter([range])
    }
}

impl Extend<Range<usize>> for Ranges {
    fn extend<I: IntoIterator<Item = Range<usize>>>(&mut self, ranges: I) {
        ranges.into_iter().for_each(|range| self.insert(range));
    }
}

impl FromIterator<Range<usize>> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Ranges {
        let mut all = Ranges::new();
        all.extend(ranges);
        all
    }
}
