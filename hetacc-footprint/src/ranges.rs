//! Sets of an array's elements.
//!
//! Most are one range, and a call of a loop makes several of those, so they need no allocation. But an
//! array that is used row by row can have a range for each row. So no operation takes time for ranges
//! that it does not concern.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;

/// A set of indices, as rising ranges with gaps between them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ranges {
    /// The range, if there is exactly one.
    only: Option<Range<usize>>,
    /// Otherwise each one's start, by its end.
    several: BTreeMap<usize, usize>,
    len: usize,
}

impl Ranges {
    /// The empty set.
    pub const fn new() -> Ranges {
        Ranges {
            only: None,
            several: BTreeMap::new(),
            len: 0,
        }
    }

    /// Its ranges, of which none is empty.
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.ending_after(0)
    }

    /// Whether it has no index.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many indices it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The shortest range that holds it, or `0..0`.
    pub fn hull(&self) -> Range<usize> {
        match (
            self.several.first_key_value(),
            self.several.last_key_value(),
        ) {
            (Some((_, &start)), Some((&end, _))) => start..end,
            _ => self.only.clone().unwrap_or_default(),
        }
    }

    /// The parts of `range` that it has.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        (self.ending_after(range.start))
            .map(move |stored| stored.start.max(range.start)..stored.end.min(range.end))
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
    pub fn insert(&mut self, mut range: Range<usize>) {
        if self.covers(range.clone()) {
            return;
        }
        // One that only touches it joins it too.
        let reach = range.start.saturating_sub(1)..range.end.saturating_add(1);
        while let Some(joined) = self.take_first_that_meets(reach.clone()) {
            range = range.start.min(joined.start)..range.end.max(joined.end);
        }
        self.put(range);
    }

    /// Takes the indices of `range` out.
    pub fn remove(&mut self, range: Range<usize>) {
        while let Some(cut) = self.take_first_that_meets(range.clone()) {
            self.put(cut.start..range.start);
            self.put(range.end..cut.end);
        }
    }

    /// The indices that are in either set.
    pub fn union(&self, other: &Ranges) -> Ranges {
        self.iter().chain(other.iter()).collect()
    }

    /// The indices that are in both sets.
    pub fn intersection(&self, other: &Ranges) -> Ranges {
        let (few, many) = match self.several.len() < other.several.len() {
            true => (self, other),
            false => (other, self),
        };
        few.iter().flat_map(|range| many.within(range)).collect()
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

    fn ending_after(&self, index: usize) -> impl Iterator<Item = Range<usize>> + Clone {
        let only = self.only.clone().filter(|only| only.end > index);
        let several = self.several.range((Excluded(index), Unbounded));
        only.into_iter()
            .chain(several.map(|(&end, &start)| start..end))
    }

    fn take_first_that_meets(&mut self, range: Range<usize>) -> Option<Range<usize>> {
        let first = self.ending_after(range.start).next();
        let taken = first.filter(|first| first.start < range.end && !range.is_empty())?;
        self.len -= taken.len();
        self.several.remove(&taken.end);
        let last = (self.several.len() == 1).then(|| self.several.pop_first());
        self.only = last.flatten().map(|(end, start)| start..end);
        Some(taken)
    }

    /// Adds a range that touches none of its own.
    fn put(&mut self, range: Range<usize>) {
        let added = range.len();
        if self.is_empty() && added != 0 {
            self.only = Some(range);
        } else if added != 0 {
            let ranges = self.only.take().into_iter().chain([range]);
            self.several
                .extend(ranges.map(|range| (range.end, range.start)));
        }
        self.len += added;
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
