//! Finds the outermost loop of the nest whose iterations may meet on an element.

use std::cmp::Ordering;
use std::ops::Range;

use crate::equation::Equation;
use crate::form::{Constraint, Form, Variable};
use crate::interval::Interval;
use crate::lower::Site;
use crate::region::{Fact, refutes};
use crate::solver::Solver;
use crate::triangular::{Orders, Triangular};
use crate::{Conflict, Effect, Model};

/// How many pairs of triangular numbers are compared for two accesses. Each can triple the questions.
const MOST_COMPARISONS: usize = 4;

/// How many distances between two accesses' rows are tried one by one.
const MOST_ROWS: i128 = 3;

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
    sites.dedup_by(|next, kept| place(next) == place(kept) && next.id != kept.id);

    let equation = &mut Equation::default();
    let mut found = None;
    for array in sites.chunk_by(|a, b| a.access.array == b.access.array) {
        for (at, &write) in array.iter().enumerate().filter(|(_, site)| writes(site)) {
            let earlier_reads = array[..at].iter().filter(|site| !writes(site));
            for &other in earlier_reads.chain(&array[at..]) {
                let levels = model.vouched..found.map_or(model.nest, |(level, _)| level);
                if let Some(level) = first_meeting(write, other, levels, equation, solver) {
                    found = Some((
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
    found
}

fn first_meeting(
    a: &Site,
    b: &Site,
    mut levels: Range<usize>,
    equation: &mut Equation,
    solver: &Solver,
) -> Option<usize> {
    let distinct = !std::ptr::eq(a, b);
    if levels.is_empty() || a.reach.misses(b.reach) || distinct && never_meet(a, b, equation) {
        return None;
    }
    levels.find(|&level| {
        let mut meet = |first, second| {
            Pair {
                first,
                second,
                level,
            }
            .may_meet(equation, solver)
        };
        meet(a, b) || distinct && meet(b, a)
    })
}

/// Whether the two share no element in any iterations, as the fields of a record do.
fn never_meet(a: &Site, b: &Site, equation: &mut Equation) -> bool {
    equation.clear();
    for &(variable, coefficient) in &a.index.terms {
        equation.add(coefficient, a.region.bounds[variable]);
    }
    for &(variable, coefficient) in &b.index.terms {
        equation.add(coefficient, b.region.bounds[variable].negated());
    }
    let gap = b.index.constant.checked_sub(a.index.constant);
    gap.is_some_and(|gap| !equation.may_reach(gap))
}

/// Whether `is_refuted` holds with what is `assumed`, if need be case by case for the orders of `comparisons`.
fn in_every_order(
    comparisons: &[Orders],
    assumed: &[Constraint],
    is_refuted: &impl Fn(&[Constraint]) -> bool,
) -> bool {
    is_refuted(assumed)
        || comparisons.split_first().is_some_and(|(orders, rest)| {
            (orders.iter())
                .all(|order| in_every_order(rest, &[assumed, order].concat(), is_refuted))
        })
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
        (0..=self.level).all(|counter| !self.second_bounds(counter).is_empty())
            && self.bounds_allow(equation).unwrap_or(true)
            && self.distances_allow(solver).unwrap_or(true)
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
                Ordering::Less => Interval::point(0),
                Ordering::Equal => Interval::at_least(1),
                Ordering::Greater => Interval::ALL,
            },
        )
    }

    /// Whether the indices can be equal by the bounds of their variables alone.
    fn bounds_allow(&self, equation: &mut Equation) -> Option<bool> {
        let first = &self.first.index;
        let second = &self.second.index;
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

    /// Whether they can be equal, by what the facts that both share say of the distances. That
    /// takes half the variables, and is usually enough.
    fn distances_allow(&self, solver: &Solver) -> Option<bool> {
        let first = &self.first.region;
        let second = &self.second.region;
        let distance = |a: &Form, b: &Form| {
            let alike = a.terms == b.terms && a.terms.iter().all(|term| self.is_distance(term.0));
            let constant = b.constant.checked_sub(a.constant).filter(|_| alike)?;
            Some(Form {
                terms: a.terms.clone(),
                constant,
            })
        };
        let gap = distance(&self.first.index, &self.second.index)?;
        let facts = first.facts.iter().zip(&second.facts);
        let shared = facts
            .filter(|(a, b)| a.or.is_none() && b.or.is_none())
            .filter_map(|(a, b)| {
                let form = distance(&a.holds.form, &b.holds.form)?;
                Some(form.within(b.holds.range.minus(a.holds.range)))
            });
        let bounds = (0..second.bounds.len()).map(|variable| self.second_bounds(variable));
        let constraints = shared.chain([gap.within(Interval::point(0))]);
        Some(!refutes(bounds.collect(), &[], constraints, solver))
    }

    /// Whether they can be equal, by everything that is known.
    fn facts_allow(&self, solver: &Solver) -> Option<bool> {
        let first = &self.first.region;
        let second = &self.second.region;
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
        let constraints = Vec::from_iter(meeting.into_iter().chain(positions));
        let is_refuted = |assumed: &[Constraint]| {
            let all = constraints.iter().chain(assumed).cloned();
            refutes(bounds.clone(), &facts, all, solver)
        };
        let in_every_row = || {
            self.rows_apart()
                .is_some_and(|mut cases| cases.all(|case| is_refuted(&[case])))
        };
        Some(!in_every_order(&self.comparisons(), &[], &is_refuted) && !in_every_row())
    }

    /// The few distances between the two accesses' rows at which their columns can make up for that: delinearisation. A row
    /// is the terms with the largest coefficient. The solver would search a transposed index row by row.
    fn rows_apart(&self) -> Option<impl Iterator<Item = Constraint>> {
        let terms = self
            .first
            .index
            .terms
            .iter()
            .chain(&self.second.index.terms);
        let pitch = terms.map(|term| term.1.saturating_abs()).max()?;
        let split = |site: &Site| {
            let terms = site
                .index
                .terms
                .iter()
                .filter(|term| term.1.saturating_abs() == pitch);
            let row = Form {
                terms: terms
                    .map(|&(variable, coefficient)| (variable, coefficient.signum()))
                    .collect(),
                constant: 0,
            };
            let column = site
                .index
                .clone()
                .plus(-pitch, &row)?
                .range(&site.region.bounds);
            Some((row, column))
        };
        let (first_row, first_column) = split(self.first)?;
        let (second_row, second_column) = split(self.second)?;
        let (low, high) = first_column.minus(second_column).unscaled(pitch).ends()?;
        let distance = self.second_copy(&second_row).plus(-1, &first_row)?;
        (high.checked_sub(low)? < MOST_ROWS)
            .then(|| (low..=high).map(move |rows| distance.clone().within(Interval::point(rows))))
    }

    /// The orders of a triangular number of `first` and one of `second`, for some such pairs. Those that the
    /// indices use come first.
    fn comparisons(&self) -> Vec<Orders> {
        let is_in = |site: &Site, number: &Triangular| {
            (number.value.terms.iter()).any(|term| site.index.coefficient(term.0) != 0)
        };
        let mut pairs = Vec::new();
        for first in &self.first.region.triangulars {
            pairs.extend((self.second.region.triangulars.iter()).map(|second| (first, second)));
        }
        pairs.sort_by_key(|(first, second)| {
            !(is_in(self.first, first) && is_in(self.second, second))
        });
        let orders = pairs.into_iter().filter_map(|(first, second)| {
            first.orders(&Triangular {
                value: self.second_copy(&second.value),
                argument: self.second_copy(&second.argument),
                ..*second
            })
        });
        orders.take(MOST_COMPARISONS).collect()
    }

    /// A form of `second`, in the variables of the pair.
    fn second_copy(&self, form: &Form) -> Form {
        let offset = self.first.region.bounds.len();
        let starts = form
            .terms
            .iter()
            .copied()
            .filter(|term| self.is_distance(term.0));
        let doubled = form
            .terms
            .iter()
            .map(|&(variable, coefficient)| (offset + variable, coefficient));
        Form {
            terms: starts.chain(doubled).collect(),
            constant: form.constant,
        }
    }
}
