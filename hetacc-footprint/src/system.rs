//! A conjunction of linear constraints on integers, and the steps that remove a variable from it.
//!
//! A constraint whose arithmetic overflows is dropped. That only adds solutions, so [`Empty`] is
//! always true.

use crate::form::{Constraint, Form, Variable, gcd};
use crate::interval::Interval;

/// There is no solution.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Empty;

#[derive(Clone, Debug)]
pub(crate) struct System {
    pub(crate) bounds: Vec<Interval>,
    /// Each has several terms with no common divisor, the first positive, and no constant.
    rows: Vec<Constraint>,
}

/// A variable to project away.
#[derive(Clone, Copy)]
pub(crate) struct Elimination {
    pub(crate) variable: Variable,
    /// Whether each solution of the projection extends to a whole value of the variable.
    pub(crate) exact: bool,
    /// How many rows it may make.
    pub(crate) cost: usize,
}

impl System {
    pub(crate) fn new(bounds: Vec<Interval>) -> Self {
        Self {
            bounds,
            rows: Vec::with_capacity(16),
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn add(&mut self, constraint: Constraint) -> Result<(), Empty> {
        let Constraint { form, mut range } = self.reduced(constraint);
        if let Some(at) = self.rows.iter().position(|row| row.form == form) {
            range = range.intersect(self.rows.swap_remove(at).range);
        }
        let possible = form.range(&self.bounds);
        let both = range.intersect(possible);
        if both.is_empty() {
            return Err(Empty);
        }
        if both == possible {
            return Ok(());
        }
        if let [(variable, 1)] = form.terms[..] {
            self.bounds[variable] = both;
            return Ok(());
        }
        // A limit that the bounds imply would only multiply the rows of later projections.
        let needed = Interval {
            low: both.low.filter(|_| both.low != possible.low),
            high: both.high.filter(|_| both.high != possible.high),
        };
        self.rows
            .push(form.within(both.only_value().map_or(needed, Interval::point)));
        Ok(())
    }

    /// Rounding the range inwards to the common divisor is what makes this about integers.
    fn reduced(
        &self,
        Constraint {
            mut form,
            mut range,
        }: Constraint,
    ) -> Constraint {
        range = range.minus(Interval::point(std::mem::take(&mut form.constant)));
        form.terms.retain(|&(variable, coefficient)| {
            let bounds = self.bounds[variable];
            let stays = bounds.only_value().is_none() && coefficient != i128::MIN;
            if !stays {
                range = range.minus(bounds.scaled(coefficient));
            }
            stays
        });
        if let Some(&(_, first)) = form.terms.first() {
            let divisor = first.signum() * form.terms.iter().fold(0, |all, term| gcd(term.1, all));
            if divisor != 1 {
                form.terms.iter_mut().for_each(|term| term.1 /= divisor);
                range = range.unscaled(divisor);
            }
        }
        form.within(range)
    }

    /// A change of variable that keeps the solutions, and solves an equation or shrinks its
    /// coefficients as a step of Euclid's algorithm does.
    pub(crate) fn pivot(&self, keep: Option<Variable>) -> Option<(Variable, Form)> {
        let movable = |term: &&(Variable, i128)| Some(term.0) != keep;
        let mut used = self
            .rows
            .iter()
            .flat_map(|row| &row.form.terms)
            .filter(movable);
        if let Some(fixed) = used.find_map(|&(variable, _)| {
            Some((
                variable,
                Form::constant(self.bounds[variable].only_value()?),
            ))
        }) {
            return Some(fixed);
        }
        let (row, &(variable, pivot)) = (self.rows.iter())
            .filter(|row| row.range.only_value().is_some())
            .flat_map(|row| {
                row.form
                    .terms
                    .iter()
                    .filter(movable)
                    .map(move |term| (row, term))
            })
            .min_by_key(|(_, term)| term.1.abs())?;
        let mut value = Form::default();
        for &(other, coefficient) in row.form.terms.iter().filter(|term| term.0 != variable) {
            value.add_term(other, -(coefficient / pivot))?;
        }
        if pivot.abs() == 1 {
            value.constant = row.range.low?.checked_mul(pivot)?;
        } else if value.terms.is_empty() {
            return None;
        } else {
            value.add_term(variable, 1)?;
        }
        Some((variable, value))
    }

    /// Replaces `variable` by `value`, in which the same number stands for a new variable.
    pub(crate) fn substitute(&mut self, variable: Variable, value: &Form) -> Result<(), Empty> {
        for row in self.detach(variable) {
            if let Some(form) = row.form.substituted(variable, value) {
                self.add(form.within(row.range))?;
            }
        }
        Ok(())
    }

    /// The variable whose projection loses least, or `None` when only bounds are left.
    pub(crate) fn next_elimination(&self, keep: Option<Variable>) -> Option<Elimination> {
        #[derive(Clone, Copy, Default)]
        struct Limits {
            count: usize,
            steepest: i128,
        }
        let mut limits = vec![[Limits::default(); 2]; self.bounds.len()];
        for row in &self.rows {
            for &(variable, coefficient) in &row.form.terms {
                let falling = usize::from(coefficient < 0);
                for (end, side) in [(row.range.low, falling), (row.range.high, 1 - falling)] {
                    if end.is_some() {
                        let limits = &mut limits[variable][side];
                        limits.count += 1;
                        limits.steepest = limits.steepest.max(coefficient.abs());
                    }
                }
            }
        }
        let candidates = limits
            .into_iter()
            .enumerate()
            .filter_map(|(variable, [below, above])| {
                let bounds = self.bounds[variable];
                let cost = (below.count + usize::from(bounds.low.is_some()))
                    * (above.count + usize::from(bounds.high.is_some()));
                let slope = below.steepest.min(above.steepest).max(1);
                (below.count + above.count > 0 && Some(variable) != keep)
                    .then_some((slope, cost, variable))
            });
        let (slope, cost, variable) = candidates.min()?;
        Some(Elimination {
            variable,
            exact: slope == 1,
            cost,
        })
    }

    /// Fourier-Motzkin: pairs each lower limit on `variable` with each upper one. Returns the
    /// constraints that it was in.
    pub(crate) fn eliminate(&mut self, variable: Variable) -> Result<Vec<Constraint>, Empty> {
        let rows = self.detach(variable);
        for (at, first) in rows.iter().enumerate() {
            let a = first.form.coefficient(variable);
            for second in &rows[..at] {
                let b = second.form.coefficient(variable);
                let common = gcd(a, b);
                let a = a / common;
                let b = b / common;
                let range = first.range.scaled(b).minus(second.range.scaled(a));
                if range != Interval::ALL
                    && let Some(form) = first.form.clone().scaled(b)
                    && let Some(form) = form.plus(-a, &second.form)
                {
                    self.add(form.within(range))?;
                }
            }
        }
        Ok(rows)
    }

    /// Takes out everything that is said about `variable`.
    fn detach(&mut self, variable: Variable) -> Vec<Constraint> {
        let bounds = std::mem::replace(&mut self.bounds[variable], Interval::ALL);
        let rows = self
            .rows
            .extract_if(.., |row| row.form.coefficient(variable) != 0);
        let mut rows: Vec<_> = rows.collect();
        rows.push(Form::variable(variable).within(bounds));
        rows
    }
}
