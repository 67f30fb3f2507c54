//! The part of an array that a loop reads, and the part that it writes.

use std::ops::Range;

use crate::interval::Interval;
use crate::lower::Site;
use crate::solver::Solver;
use crate::{Effect, Extent, cover};

/// What `sites` do to `array`.
pub(crate) fn extent(array: usize, sites: &[Site], solver: &Solver) -> Extent {
    let sites = sites.iter().filter(|site| site.access.array == array);
    let except = |effect| {
        sites
            .clone()
            .filter(move |site| site.access.effect != effect)
    };
    let written = hull(except(Effect::Read), solver);
    let overwrites = sites
        .clone()
        .filter(|site| site.access.effect == Effect::Overwrite);
    Extent {
        read: elements(hull(except(Effect::Overwrite), solver)),
        written: elements(written),
        overwritten: written.is_some_and(|written| cover::covers(overwrites, written, solver)),
    }
}

fn hull<'a>(sites: impl Iterator<Item = &'a Site>, solver: &Solver) -> Option<Interval> {
    let mut hull: Option<Interval> = None;
    for site in sites {
        if !hull.is_some_and(|hull| site.reach.is_within(hull))
            && let Some(touched) = touched(site, solver)
        {
            hull = Some(hull.map_or(touched, |hull| hull.hull(touched)));
        }
    }
    hull
}

fn touched(site: &Site, solver: &Solver) -> Option<Interval> {
    let mut touched = site.reach;
    if site.region.facts.iter().any(|fact| fact.restricts) {
        touched = touched.intersect(site.region.narrow_range(&site.index, solver).ok()?);
    }
    (!touched.is_empty()).then_some(touched)
}

fn elements(hull: Option<Interval>) -> Range<usize> {
    let position = |index: i128| usize::try_from(index).unwrap_or(usize::MAX);
    let range = hull
        .and_then(Interval::ends)
        .map(|(low, high)| position(low)..position(high + 1));
    range.filter(|range| !range.is_empty()).unwrap_or(0..0)
}
