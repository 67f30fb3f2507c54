//! The parts of an array that a loop reads, and the parts that it writes.

use std::ops::Range;

use crate::interval::Interval;
use crate::lower::Site;
use crate::solver::Solver;
use crate::{Effect, Extent, Ranges, cover};

/// What `sites` do to `array`.
pub(crate) fn extent(array: usize, sites: &[Site], solver: &Solver) -> Extent {
    let sites = sites.iter().filter(|site| site.access.array == array);
    let except = |effect| {
        sites
            .clone()
            .filter(move |site| site.access.effect != effect)
    };
    let written = touched_by(except(Effect::Read), solver);
    let is_replaced = |range: &Range<usize>| {
        let overwrites = (sites.clone()).filter(|site| site.access.effect == Effect::Overwrite);
        let wanted = Interval::new(range.start as i128, range.end as i128 - 1);
        cover::covers(overwrites, wanted, solver)
    };
    Extent {
        read: touched_by(except(Effect::Overwrite), solver),
        replaced: written.iter().filter(is_replaced).collect(),
        written,
    }
}

fn touched_by<'a>(sites: impl Iterator<Item = &'a Site>, solver: &Solver) -> Ranges {
    let mut all = Ranges::new();
    for site in sites {
        if !all.covers(elements(site.reach))
            && let Some(touched) = touched(site, solver)
        {
            all.insert(elements(touched));
        }
    }
    all
}

fn touched(site: &Site, solver: &Solver) -> Option<Interval> {
    let mut touched = site.reach;
    if site.region.is_restricted() || !site.region.triangulars.is_empty() {
        touched = touched.intersect(site.region.narrow_range(&site.index, solver).ok()?);
    }
    Some(touched)
}

fn elements(indices: Interval) -> Range<usize> {
    let position = |index: i128| usize::try_from(index).unwrap_or(usize::MAX);
    let ends = indices.ends().filter(|_| !indices.is_empty());
    ends.map_or(0..0, |(low, high)| position(low)..position(high + 1))
}
