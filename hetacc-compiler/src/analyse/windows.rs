//! Finds a load that inner loops move over a rectangle of an array, which in turn moves with the nest: a sliding window.
//!
//! Invariant: each iteration reads every element of its window, unless a side is not positive.

use super::accesses::Access;
use super::body::Body;
use super::evolution::Evolution;
use super::expressions::{Expression, expression};
use super::nest::Level;
use super::terms::{Atom, Term};
use crate::cfg::LoopId;
use crate::ir::{Op, Site};

/// All is counted in the array's units.
pub(crate) struct Window {
    pub(crate) load: Site,
    pub(crate) array: usize,
    /// The level that moves it by one element, and the one that moves it by a row.
    pub(crate) across: usize,
    pub(crate) down: usize,
    /// The index of its lowest column in its first row.
    pub(crate) first: Expression,
    /// The distance between rows.
    pub(crate) pitch: Expression,
    /// Its columns and its rows.
    pub(crate) sides: [Expression; 2],
    /// Which of those a step loads.
    pub(crate) offsets: [Expression; 2],
    /// The loop that goes along its rows.
    pub(crate) along: Option<LoopId>,
}

pub(super) fn find(
    body: &Body<'_>,
    evolution: &mut Evolution<'_, '_>,
    levels: &[Level],
    accesses: &[Access],
) -> Option<Window> {
    let is_written = |array| accesses.iter().any(|it| it.array == array && it.writes);
    let mut loads = accesses.iter().filter(|it| {
        it.is_single
            && matches!(body.function[it.site].op, Op::Load { .. })
            && matches!(it.unit, 1 | 2 | 4 | 8)
            && !it.wraps()
            && !is_written(it.array)
    });
    loads.find_map(|load| window(body, evolution, levels, load))
}

fn window(
    body: &Body<'_>,
    evolution: &mut Evolution<'_, '_>,
    levels: &[Level],
    load: &Access,
) -> Option<Window> {
    let cfg = &body.cfg;
    let index = &load.index.as_ref()?.term;
    let (zero, one) = (Term::default(), Term::from(1));
    let mut stride = |id: LoopId| {
        let counter = evolution.terms.atom(Atom::Counter(id));
        let [before, after] =
            [&zero, &one].map(|it| evolution.terms.substituted(index, &counter, it));
        (counter, after - before)
    };
    let strides = Vec::from_iter(levels.iter().map(|level| stride(level.id).1));
    let across = strides.iter().rposition(|it| *it == one)?;
    let down = (0..levels.len()).rfind(|&level| level != across && strides[level] != zero)?;

    let innermost = levels[levels.len() - 1].id;
    let serial = cfg
        .loops_around(load.site.block)
        .take_while(|&id| id != innermost);
    let serial = Vec::from_iter(serial.map(|id| (id, stride(id))));
    (!serial.is_empty() && cfg.contains(innermost, load.site.block)).then_some(())?;
    let mut first = index.clone();
    let mut moves = [None, None];
    let mut inside = load.site.block;
    for (id, (counter, stride)) in serial {
        let count = evolution.counts[id].clone()?;
        let is_whole = evolution.terms.is_invariant(&count)
            && body.only_exit(id).is_some()
            && cfg.dominates(inside, cfg.loops[id].latch);
        is_whole.then_some(())?;
        inside = cfg.loops[id].header;
        let backwards = zero.clone() - stride.clone();
        let axis = [&one, &strides[down]]
            .iter()
            .position(|&it| [&stride, &backwards].contains(&it))?;
        let (start, offset) = match stride == *[&one, &strides[down]][axis] {
            true => (zero.clone(), counter.clone()),
            false => (
                count.clone() - one.clone(),
                count.clone() - one.clone() - counter.clone(),
            ),
        };
        first = evolution.terms.substituted(&first, &counter, &start);
        moves[axis]
            .replace((id, count, offset))
            .is_none()
            .then_some(())?;
    }
    cfg.dominates(inside, cfg.loops[innermost].latch)
        .then_some(())?;

    let [columns, rows] = moves.each_ref().map(|it| {
        let (count, offset) = it
            .as_ref()
            .map_or((&one, &zero), |(_, count, offset)| (count, offset));
        Some((
            expression(evolution, count)?,
            expression(evolution, offset)?,
        ))
    });
    let (columns, rows) = (columns?, rows?);
    Some(Window {
        load: load.site,
        array: load.array,
        across,
        down,
        first: expression(evolution, &first)?,
        pitch: expression(evolution, &strides[down])?,
        sides: [columns.0, rows.0],
        offsets: [columns.1, rows.1],
        along: moves[0].as_ref().map(|(id, ..)| *id),
    })
}
