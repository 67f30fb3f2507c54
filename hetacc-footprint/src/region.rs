//! The iterations in which a place in the body runs, as constraints on variables.

use crate::ScopeId;
use crate::form::{Constraint, Form, Variable};
use crate::interval::Interval;
use crate::solver::{Choice, Solver};
use crate::system::{Empty, System};
use crate::triangular::Triangular;

/// Something that holds wherever the place runs.
#[derive(Clone, Debug)]
pub(crate) struct Fact {
    pub(crate) holds: Constraint,
    /// May hold instead.
    pub(crate) or: Option<Constraint>,
    /// Whether it can fail, as a guard can. The others only define new variables.
    pub(crate) restricts: bool,
}

/// Has a point for every time that the place runs.
///
/// The first variables are the counters of the nest. The rest are counters of inner loops, values
/// from data, and results of operations that are not linear.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub(crate) bounds: Vec<Interval>,
    /// In the program's order: each may rely on those before it, and on none after.
    pub(crate) facts: Vec<Fact>,
    /// Whether the facts that restrict are also enough for the place to run.
    pub(crate) exact: bool,
    /// The variables that are triangular numbers. The facts only bound them.
    pub(crate) triangulars: Vec<Triangular>,
    nest: usize,
    inner_counters: Vec<(ScopeId, Variable)>,
}

impl Region {
    pub(crate) fn new(counters: &[Interval]) -> Self {
        Self {
            bounds: counters.to_vec(),
            facts: Vec::new(),
            exact: true,
            triangulars: Vec::new(),
            nest: counters.len(),
            inner_counters: Vec::new(),
        }
    }

    pub(crate) fn new_variable(&mut self, bounds: Interval) -> Variable {
        self.bounds.push(bounds);
        self.bounds.len() - 1
    }

    pub(crate) fn new_counter(&mut self, scope: ScopeId, bounds: Interval) -> Variable {
        let variable = self.new_variable(bounds);
        self.inner_counters.push((scope, variable));
        variable
    }

    pub(crate) fn counter(&self, scope: ScopeId) -> Option<Variable> {
        let inner = || {
            self.inner_counters
                .iter()
                .find(|counter| counter.0 == scope)
        };
        if scope < self.nest {
            Some(scope)
        } else {
            Some(inner()?.1)
        }
    }

    pub(crate) fn is_counter(&self, variable: Variable) -> bool {
        variable < self.nest
            || self
                .inner_counters
                .iter()
                .any(|counter| counter.1 == variable)
    }

    /// Whether the bounds of its variables hold points at which the place does not run.
    pub(crate) fn is_restricted(&self) -> bool {
        self.facts.iter().any(|fact| fact.restricts)
    }

    /// Records how a new variable relates to the others.
    pub(crate) fn define(&mut self, holds: Constraint, or: Option<Constraint>) {
        self.facts.push(Fact {
            holds,
            or,
            restricts: false,
        });
    }

    /// Keeps the points where `holds` does.
    pub(crate) fn restrict(&mut self, holds: Constraint) -> Result<(), Empty> {
        // The bounds of other variables must stay true of points that the constraint rejects,
        // since they are used to show that there are none.
        if let [(variable, coefficient)] = holds.form.terms[..]
            && self.is_counter(variable)
        {
            let room = holds.range.minus(Interval::point(holds.form.constant));
            self.bounds[variable] = self.bounds[variable].intersect(room.unscaled(coefficient));
            if self.bounds[variable].is_empty() {
                return Err(Empty);
            }
        }
        let possible = holds.form.range(&self.bounds);
        if possible.misses(holds.range) {
            return Err(Empty);
        }
        if !possible.is_within(holds.range) {
            self.facts.push(Fact {
                holds,
                or: None,
                restricts: true,
            });
        }
        Ok(())
    }

    /// Keeps the points where `form` is not zero.
    pub(crate) fn exclude_zero(&mut self, form: Form) -> Result<(), Empty> {
        let negative = Interval::at_most(-1);
        let positive = Interval::at_least(1);
        let possible = form.range(&self.bounds);
        if possible.misses(negative) {
            return self.restrict(form.within(positive));
        }
        if possible.misses(positive) {
            return self.restrict(form.within(negative));
        }
        let or = Some(form.clone().within(positive));
        self.facts.push(Fact {
            holds: form.within(negative),
            or,
            restricts: true,
        });
        Ok(())
    }

    /// Whether `form` is shown to lie in `range` at every point.
    pub(crate) fn proves(&self, form: &Form, range: Interval, solver: &Solver) -> bool {
        let possible = form.range(&self.bounds);
        possible.is_within(range)
            || !self.facts.is_empty()
                && range.outside().all(|side| {
                    possible.misses(side)
                        || refutes(
                            self.bounds.clone(),
                            &self.facts,
                            [form.clone().within(side)],
                            solver,
                        )
                })
    }

    /// Holds every value of `form`, by the variables' bounds and the facts.
    pub(crate) fn narrow_range(&self, form: &Form, solver: &Solver) -> Result<Interval, Empty> {
        if self.facts.is_empty() || form.terms.is_empty() {
            return Ok(form.range(&self.bounds));
        }
        let (system, _) = system(self.bounds.clone(), &self.facts, [])?;
        solver.range(system, form)
    }
}

/// Whether no point within `bounds` satisfies both the facts and the further constraints.
pub(crate) fn refutes(
    bounds: Vec<Interval>,
    facts: &[Fact],
    further: impl IntoIterator<Item = Constraint>,
    solver: &Solver,
) -> bool {
    match system(bounds, facts, further) {
        Ok((system, choices)) => solver.refutes(system, &choices),
        Err(Empty) => true,
    }
}

fn system(
    bounds: Vec<Interval>,
    facts: &[Fact],
    further: impl IntoIterator<Item = Constraint>,
) -> Result<(System, Vec<Choice>), Empty> {
    let mut system = System::new(bounds);
    let mut choices = Vec::new();
    for constraint in further {
        system.add(constraint)?;
    }
    for fact in facts {
        match &fact.or {
            Some(or) => choices.push([fact.holds.clone(), or.clone()]),
            None => system.add(fact.holds.clone())?,
        }
    }
    Ok((system, choices))
}
