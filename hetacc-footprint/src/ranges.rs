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
    /// The shortest range that holds it, or `0..0`.
    hull: Range<usize>,
    /// Unless that is all of it.
    several: Option<Box<Several>>,
}

/// Ranges of which none touches another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Several {
    /// Each one's start, by its end.
    starts: BTreeMap<usize, usize>,
    len: usize,
}

impl Several {
    fn ending_after(&self, index: usize) -> impl Iterator<Item = Range<usize>> + Clone {
        let later = self.starts.range((Excluded(index), Unbounded));
        later.map(|(&end, &start)| start..end)
    }

    fn take_first_that_meets(&mut self, range: Range<usize>) -> Option<Range<usize>> {
        let taken = self
            .ending_after(range.start)
            .next()
            .filter(|first| first.start < range.end)?;
        self.len -= taken.len();
        self.starts.remove(&taken.end);
        Some(taken)
    }

    /// Adds a range that touches none of its own.
    fn put(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.len += range.len();
            self.starts.insert(range.end, range.start);
        }
    }
}

impl Ranges {
    /// The empty set.
    pub const fn new() -> Ranges {
        Ranges {
            hull: 0..0,
            several: None,
        }
    }

    /// Its ranges, of which none is empty.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.within(self.hull())
    }

    /// Whether it has no index.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.hull.is_empty()
    }

    /// How many indices it has.
    #[inline]
    pub fn len(&self) -> usize {
        self.several.as_ref().map_or(self.hull.len(), |it| it.len)
    }

    /// The shortest range that holds it, or `0..0`.
    #[inline]
    pub fn hull(&self) -> Range<usize> {
        self.hull.clone()
    }

    /// The parts of `range` that it has.
    #[inline]
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + Clone {
        let mut rest = range.start.max(self.hull.start)..range.end.min(self.hull.end);
        std::iter::from_fn(move || {
            let stored = match &self.several {
                _ if rest.is_empty() => return None,
                Some(several) => several.ending_after(rest.start).next()?,
                None => self.hull(),
            };
            let common = stored.start.max(rest.start)..stored.end.min(rest.end);
            rest.start = stored.end;
            Some(common).filter(|it| !it.is_empty())
        })
    }

    /// Whether it has all of `range`.
    #[inline]
    pub fn covers(&self, range: Range<usize>) -> bool {
        range.is_empty() || self.within(range.clone()).next() == Some(range)
    }

    /// Whether it has any of `range`.
    #[inline]
    pub fn meets(&self, range: Range<usize>) -> bool {
        self.within(range).next().is_some()
    }

    /// Adds the indices of `range`.
    #[inline]
    pub fn insert(&mut self, mut range: Range<usize>) {
        if self.covers(range.clone()) {
        } else if self.is_empty() {
            self.hull = range;
        } else if self.several.is_none()
            && range.start <= self.hull.end
            && self.hull.start <= range.end
        {
            self.hull = range.start.min(self.hull.start)..range.end.max(self.hull.end);
        } else {
            self.change(|several| {
                // One that only touches it joins it too.
                let reach = range.start.saturating_sub(1)..range.end.saturating_add(1);
                while let Some(joined) = several.take_first_that_meets(reach.clone()) {
                    range = range.start.min(joined.start)..range.end.max(joined.end);
                }
                several.put(range);
            });
        }
    }

    /// Takes the indices of `range` out.
    #[inline]
    pub fn remove(&mut self, range: Range<usize>) {
        if !self.meets(range.clone()) {
        } else if range.start <= self.hull.start && self.hull.end <= range.end {
            *self = Ranges::new();
        } else {
            self.change(|several| {
                while let Some(cut) = several.take_first_that_meets(range.clone()) {
                    several.put(cut.start..range.start);
                    several.put(range.end..cut.end);
                }
            });
        }
    }

    /// Changes it in the form that any set can have.
    #[inline(never)]
    fn change(&mut self, change: impl FnOnce(&mut Several)) {
        let mut several = self.several.take().unwrap_or_else(|| {
            let mut only = Box::<Several>::default();
            only.put(self.hull());
            only
        });
        change(&mut several);
        let ends = several
            .starts
            .first_key_value()
            .zip(several.starts.last_key_value());
        self.hull = ends.map_or(0..0, |((_, &start), (&end, _))| start..end);
        self.several = Some(several).filter(|it| it.starts.len() > 1);
    }

    /// The indices that are in either set.
    pub fn union(&self, other: &Ranges) -> Ranges {
        self.iter().chain(other.iter()).collect()
    }

    /// The indices that are in both sets.
    pub fn intersection(&self, other: &Ranges) -> Ranges {
        let (few, many) = match self.count() < other.count() {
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

    fn count(&self) -> usize {
        self.several.as_ref().map_or(1, |it| it.starts.len())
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
