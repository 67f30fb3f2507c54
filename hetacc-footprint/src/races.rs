//! Finds the outermost loop of the nest whose iterations may meet on an element.

use crate::equation::Equation;
use crate::form::{Constraint, Form, Variable};
use crate::interval::Interval;
use crate::lower::Site;
use crate::region::{Fact, refutes};
use crate::solver::Solver;
use crate::{Conflict, Effect, Model};

/// The first level that is not shown to be parallel, and why.
pub(crate) fn first_conflict(
    model: &Model<'_>,
    sites: &[Site],
    solver: &Solver,
) -> Option<(usize, Conflict)> {
    let writes = |site: &Site| matches!(site.access.effect, Effect::Update | Effect::Overwrite);
    let place = |site: &Site| (site.access.array, site.access.scope, site.access.index);
    let mut sites: Vec<_> = sites
        .iter()
        .filter(|site| site.access.effect != Effect::Shared)
        .collect();
    // A write answers for the other accesses to the same place.
    sites.sort_unstable_by_key(|site| (place(site), !writes(site), site.id));
    sites.dedup_by_key(|site| place(site));

    let mut equation = Equation::default();
    for level in model.vouched..model.nest {
        for array in sites.chunk_by(|a, b| a.access.array == b.access.array) {
            for (at, &write) in array.iter().enumerate().filter(|(_, site)| writes(site)) {
                let earlier_reads = array[..at].iter().filter(|site| !writes(site));
                for &other in earlier_reads.chain(&array[at..]) {
                    let mut orders = [(write, other), (other, write)]
                        .into_iter()
                        .take(if write.id == other.id { 1 } else { 2 });
                    if orders.any(|(first, second)| {
                        Pair {
                            first,
                            second,
                            level,
                        }
                        .may_meet(&mut equation, solver)
                    }) {
                        return Some((
                            level,
                            Conflict {
                                write: write.id,
                                other: other.id,
                            },
                        ));
                    }
                }
            }
        }
    }
    None
}

/// Two accesses whose counters are equal outside `level`, and greater for `second` at it.
///
/// Each has its own copy of its variables. Where it helps, the copy of `second` is written as a
/// distance from that of `first`, since most accesses meet or miss at every position alike.
struct Pair<'a> {
    first: &'a Site,
    second: &'a Site,
    level: usize,
}

impl Pair<'_> {
    fn may_meet(&self, equation: &mut Equation, solver: &Solver) -> bool {
        !self.first.reach.misses(self.second.reach)
            && (0..=self.level).all(|counter| !self.second_bounds(counter).is_empty())
            && self.bounds_allow(equation).unwrap_or(true)
            && self.facts_allow(solver).unwrap_or(true)
    }

    fn is_distance(&self, variable: Variable) -> bool {
        variable <= self.level
            || variable
                < self
                    .first
                    .region
                    .bounds
                    .len()
                    .min(self.second.region.bounds.len())
                && self.first.index.coefficient(variable) == self.second.index.coefficient(variable)
    }

    /// The bounds of the second copy of `variable`, or of its distance.
    fn second_bounds(&self, variable: Variable) -> Interval {
        let bounds = self.second.region.bounds[variable];
        if !self.is_distance(variable) {
            return bounds;
        }
        bounds.minus(self.first.region.bounds[variable]).intersect(
            match variable.cmp(&self.level) {
                std::cmp::Ordering::Less => Interval::point(0),
                std::cmp::Ordering::Equal => Interval::at_least(1),
                std::cmp::Ordering::Greater => Interval::ALL,
            },
        )
    }

    /// Whether the indices can be equal by the bounds of their variables alone.
    fn bounds_allow(&self, equation: &mut Equation) -> Option<bool> {
        let (first, second) = (&self.first.index, &self.second.index);
        equation.clear();
        for (variable, &bounds) in self.first.region.bounds.iter().enumerate() {
            let shared = if self.is_distance(variable) {
                second.coefficient(variable)
            } else {
                0
            };
            equation.add(shared.checked_sub(first.coefficient(variable))?, bounds);
        }
        for &(variable, coefficient) in &second.terms {
            equation.add(coefficient, self.second_bounds(variable));
        }
        Some(equation.may_reach(first.constant.checked_sub(second.constant)?))
    }

    /// Whether they can be equal, by everything that is known.
    fn facts_allow(&self, solver: &Solver) -> Option<bool> {
        let (first, second) = (&self.first.region, &self.second.region);
        let mut bounds = first.bounds.clone();
        bounds.extend((0..second.bounds.len()).map(|variable| self.second_bounds(variable)));

        let moved =
            |constraint: &Constraint| self.second_copy(&constraint.form).within(constraint.range);
        let mut facts = first.facts.clone();
        facts.extend(second.facts.iter().map(|fact| Fact {
            holds: moved(&fact.holds),
            or: fact.or.as_ref().map(moved),
            restricts: fact.restricts,
        }));

        let gap = self
            .second_copy(&self.second.index)
            .plus(-1, &self.first.index)?;
        let meeting = [
            gap.within(Interval::point(0)),
            self.first.index.clone().within(self.first.valid),
        ];
        let positions = (0..second.bounds.len())
            .filter(|&variable| self.is_distance(variable))
            .map(|variable| moved(&Form::variable(variable).within(second.bounds[variable])));
        Some(!refutes(
            bounds,
            &facts,
            meeting.into_iter().chain(positions),
            solver,
        ))
    }

    /// A form of `second`, in the variables of the pair.
    fn second_copy(&self, form: &Form) -> Form {
        let offset = self.first.region.bounds.len();
        let starts = form
            .terms
            .iter()
            .copied()
            .filter(|term| self.is_distance(term.0));
        let own = form
            .terms
            .iter()
            .map(|&(variable, coefficient)| (offset + variable, coefficient));
        Form {
            terms: starts.chain(own).collect(),
            constant: form.constant,
        }
    }
}
