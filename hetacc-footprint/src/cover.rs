//! Shows that some writes replace every element of a range.

use crate::form::Constraint;
use crate::interval::Interval;
use crate::lower::Site;
use crate::region::{Fact, refutes};
use crate::solver::Solver;

/// The elements from `first` to `last`, and copies of them at every sum of the repeats.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pattern {
    /// A positive stride and how many further copies it makes, with the largest stride first.
    repeats: Vec<(i128, i128)>,
    first: i128,
    last: i128,
}

/// Whether each element of `written` is certain to be reached by one of `sites`.
pub(crate) fn covers<'a>(
    sites: impl Iterator<Item = &'a Site>,
    written: Interval,
    solver: &Solver,
) -> bool {
    let mut patterns: Vec<_> = sites
        .filter_map(|site| Pattern::of(site).filter(|_| always_runs(site, written, solver)))
        .collect();
    loop {
        // Neighbours join before anything grows, while their repeats are still the same.
        patterns.sort_unstable();
        patterns.dedup_by(|next, pattern| pattern.join(next));
        let mut grown = false;
        for pattern in &mut patterns {
            grown |= pattern.grow().is_some();
        }
        if !grown {
            return patterns
                .iter()
                .any(|pattern| written.is_within(Interval::new(pattern.first, pattern.last)));
        }
    }
}

impl Pattern {
    /// The indices of `site` when its counters range freely over their bounds.
    fn of(site: &Site) -> Option<Self> {
        let mut repeats = Vec::new();
        for &(variable, coefficient) in &site.index.terms {
            let (low, high) = site.region.bounds[variable]
                .ends()
                .filter(|_| site.region.is_counter(variable))?;
            if low < high {
                repeats.push((coefficient.checked_abs()?, high - low));
            }
        }
        repeats.sort_unstable_by(|a, b| b.cmp(a));
        let first = site.index.range(&site.region.bounds).low?;
        Some(Self {
            repeats,
            first,
            last: first,
        })
    }

    /// Takes in a pattern that starts no earlier, if it repeats alike and leaves no gap.
    fn join(&mut self, next: &Self) -> bool {
        let joins = self.repeats == next.repeats && next.first <= self.last.saturating_add(1);
        if joins {
            self.last = self.last.max(next.last);
        }
        joins
    }

    /// Takes in the smallest repeat, if its copies leave no gap.
    fn grow(&mut self) -> Option<()> {
        let length = self.last.checked_sub(self.first)?.checked_add(1)?;
        let (stride, copies) = self.repeats.last().filter(|repeat| repeat.0 <= length)?;
        self.last = self.last.checked_add(stride.checked_mul(*copies)?)?;
        self.repeats.pop();
        Some(())
    }
}

/// Whether `site` runs for all counters within their bounds that put its index in `written`.
fn always_runs(site: &Site, written: Interval, solver: &Solver) -> bool {
    let region = &site.region;
    let mut conditions = region
        .facts
        .iter()
        .enumerate()
        .filter(|(_, fact)| fact.restricts);
    region.exact
        && conditions.all(|(at, fact)| {
            failures(fact).into_iter().all(|mut failure| {
                failure.push(site.index.clone().within(written));
                refutes(region.bounds.clone(), &region.facts[..at], failure, solver)
            })
        })
}

/// Every way in which `fact` can be false.
fn failures(fact: &Fact) -> Vec<Vec<Constraint>> {
    let mut ways = vec![Vec::new()];
    for Constraint { form, range } in std::iter::once(&fact.holds).chain(&fact.or) {
        ways = (range.outside())
            .flat_map(|side| {
                ways.iter()
                    .map(move |way| [&way[..], &[form.clone().within(side)]].concat())
            })
            .collect();
    }
    ways
}
