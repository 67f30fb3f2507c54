//! Refuses the loops whose iterations meet for nearly any sizes, and those that contradict a clause.
//!
//! The footprint would run such a loop serially in every call. A build can say so sooner, and say why.
//!
//! Invariant: no result depends on this, since the footprint still decides each call.

use super::accesses::{Access, Found};
use super::body::Body;
use super::evolution::Evolution;
use super::terms::{Atom, Stride, Term};
use crate::cfg::LoopId;
use crate::directive::{Directive, names};
use crate::fold::Fold;
use crate::ir::{Op, Site, Type};
use crate::refusal::{Cause, Dependence, Problems};

/// Two accesses that are more iterations apart may be meant for a loop that is shorter than that.
const NEIGHBOURS: i128 = 8;

pub(super) fn check(
    body: &Body<'_>,
    evolution: &Evolution<'_, '_>,
    found: &Found,
    outermost: LoopId,
    directive: &Directive,
    problems: &mut Problems,
) {
    let count = evolution.counts[outermost]
        .as_ref()
        .and_then(Term::constant);
    let reach = count.map_or(NEIGHBOURS, |count| NEIGHBOURS.min(count - 1));
    for write in found.accesses.iter().filter(|access| access.writes) {
        let name = &body.captures.arrays[write.array].name;
        let mut others = found
            .accesses
            .iter()
            .filter(|other| other.array == write.array);
        let scans = found
            .model
            .scanned
            .iter()
            .filter(|(array, _)| *array == write.array)
            .count();
        let name = name.clone();
        // `ahead` is positive where the other access reaches an element in a later iteration than the write does.
        let dependence = |other: &Access, ahead: i128| match (other.writes, ahead > 0) {
            (true, _) => Dependence::Output,
            (false, true) => Dependence::Flow,
            (false, false) => Dependence::Anti,
        };
        let neighbour = |other: &Access| {
            let ahead =
                distance(write, other, outermost).filter(|it| (1..=reach).contains(&it.abs()))?;
            Some(dependence(other, ahead))
        };
        let next_row = |other: &Access| {
            Some(dependence(
                other,
                rows_apart(evolution, write, other, outermost)?,
            ))
        };
        let cause = if names(&directive.read_only, &name) {
            Cause::ReadOnly(name)
        } else if write.is_atomic && others.clone().any(|other| !other.is_shared) {
            match body.is_std_update(write.site)
                || names(&directive.atomic, &name) && is_counter(body, write)
            {
                true => Cause::Counter(name),
                false => Cause::Misused(name),
            }
        } else if write.is_scanned && (others.clone().any(|other| !other.is_scanned) || scans > 1) {
            Cause::Unscanned(name)
        } else if directive.is_vouched_for() || reach < 1 || write.is_shared {
            continue;
        } else if !write.follows_counter && is_arithmetic(body, evolution, write, outermost) {
            Cause::UnknownIndex(name)
        } else if !write.follows_counter {
            if names(&directive.atomic, &name) || names(&directive.reduced, &name) {
                Cause::Misused(name)
            } else if others.any(|other| !other.writes) {
                Cause::Reused(name)
            } else if write.index.is_some() {
                Cause::SameIndex(name)
            } else {
                Cause::ComputedIndex(name)
            }
        } else if let Some(dependence) = others.clone().find_map(neighbour) {
            Cause::Recurrence(name, dependence)
        } else if let Some(dependence) = others.find_map(next_row) {
            Cause::RowRecurrence(name, dependence)
        } else {
            continue;
        };
        problems.push(cause.at(&body.function[write.site]));
    }
}

/// Whether an atomic update is of an integer.
fn is_counter(body: &Body<'_>, update: &Access) -> bool {
    body.updates().any(|(site, it, _)| {
        site == update.site && matches!(it.fold, Fold::BuiltIn(_, Type::Int(_)))
    })
}

/// Whether an address comes from the loop's counter and from no data.
fn is_arithmetic(
    body: &Body<'_>,
    evolution: &Evolution<'_, '_>,
    access: &Access,
    id: LoopId,
) -> bool {
    let is_induction = |site: Site| {
        evolution.inductions[id]
            .iter()
            .any(|it| Some(&it.name) == body.function[site].result.as_ref())
    };
    let Some(sources) = access
        .address
        .as_ref()
        .map(|address| body.ancestors(address, is_induction))
    else {
        return true;
    };
    let is_data = |&site: &Site| match body.function[site].op {
        Op::Phi { .. } => site.block == body.cfg.loops[id].header && !is_induction(site),
        ref op => matches!(op, Op::Load { .. }),
    };
    sources.iter().copied().any(is_induction) && !sources.iter().any(is_data)
}

/// How many iterations after one regular access another touches the same element.
fn distance(one: &Access, other: &Access, id: LoopId) -> Option<i128> {
    let [one, other] =
        [one, other].map(|access| access.regular.as_ref().and(access.index.as_ref()));
    let one = one?;
    let other = other?;
    let Stride::Constant(stride) = one.stride(id) else {
        return None;
    };
    (one.term.clone() - other.term.clone())
        .divided(stride)?
        .constant()
        .filter(|_| stride != 0)
}

/// The same, where that is 1 or -1 for a stride that only a call knows.
fn rows_apart(
    evolution: &Evolution<'_, '_>,
    one: &Access,
    other: &Access,
    id: LoopId,
) -> Option<i128> {
    let [one, other] =
        [one, other].map(|access| access.regular.as_ref().and(access.index.as_ref()));
    let (one, other) = one.zip(other)?;
    let is_counter = |atom: &usize| evolution.terms[*atom] == Atom::Counter(id);
    let products = one
        .term
        .0
        .iter()
        .filter(|(atoms, _)| atoms.iter().any(is_counter));
    let stride = products.map(|(atoms, &factor)| {
        (
            Vec::from_iter(atoms.iter().copied().filter(|atom| !is_counter(atom))),
            factor,
        )
    });
    let stride = Term(stride.collect());
    let gap = one.term.clone() - other.term.clone();
    [1, -1]
        .into_iter()
        .find(|&ahead| one.stride(id) == Stride::Invariant && gap == stride.clone() * ahead.into())
}
