//! Shows that a [`System`] has no integer solution, within a budget of steps.

use std::cell::Cell;

use crate::form::{Constraint, Form, Variable};
use crate::interval::Interval;
use crate::system::{Empty, System};

/// A step is about one new row.
const STEPS_FOR_ANALYSIS: usize = 1_000_000;
/// One hopeless question must not starve the others.
const STEPS_FOR_QUESTION: usize = 4_000;
/// Charging for each level of the search also limits its depth.
const STEPS_FOR_LEVEL: usize = 8;

/// At least one of the two holds.
pub(crate) type Choice = [Constraint; 2];

/// Why a search found no point.
enum Stop {
    Empty,
    Undecided,
}

impl From<Empty> for Stop {
    fn from(Empty: Empty) -> Self {
        Self::Empty
    }
}

type Search = Result<Vec<i128>, Stop>;

/// Holds the budget of one analysis.
pub(crate) struct Solver {
    for_analysis: Cell<usize>,
    for_question: Cell<usize>,
}

impl Solver {
    pub(crate) fn new() -> Self {
        Self {
            for_analysis: Cell::new(STEPS_FOR_ANALYSIS),
            for_question: Cell::new(0),
        }
    }

    /// True only if no point satisfies the system and all the choices.
    pub(crate) fn refutes(&self, system: System, choices: &[Choice]) -> bool {
        self.for_question.set(STEPS_FOR_QUESTION);
        matches!(self.choose(system, choices), Err(Stop::Empty))
    }

    /// Holds every value that `form` takes on the system's solutions.
    pub(crate) fn range(&self, mut system: System, form: &Form) -> Result<Interval, Empty> {
        self.for_question.set(STEPS_FOR_QUESTION);
        let result = system.bounds.len();
        system.bounds.push(form.range(&system.bounds));
        if let Some(difference) = Form::variable(result).plus(-1, form) {
            system.add(difference.within(Interval::point(0)))?;
        }
        while self.spend(STEPS_FOR_LEVEL + system.size()).is_ok() {
            if let Some((variable, value)) = system.pivot(Some(result)) {
                system.substitute(variable, &value)?;
            } else if let Some(next) = system.next_elimination(Some(result))
                && self.spend(next.cost).is_ok()
            {
                system.eliminate(next.variable)?;
            } else {
                break;
            }
        }
        Ok(system.bounds[result])
    }

    fn spend(&self, steps: usize) -> Result<(), Stop> {
        for left in [&self.for_question, &self.for_analysis] {
            left.set(left.get().checked_sub(steps).ok_or(Stop::Undecided)?);
        }
        Ok(())
    }

    /// Splits only on a choice that a solution breaks, so most cost nothing.
    fn choose(&self, system: System, choices: &[Choice]) -> Search {
        if choices.is_empty() {
            return self.search(system);
        }
        let point = self.search(system.clone())?;
        let breaks = |side: &Constraint| {
            side.form
                .at(&point)
                .is_some_and(|value| !side.range.contains(value))
        };
        match choices.iter().find(|choice| choice.iter().all(breaks)) {
            Some(broken) => split(system, broken.clone(), |half| self.choose(half, choices)),
            None => Ok(point),
        }
    }

    /// Removes one variable, solves the rest, and then looks for a value of that variable.
    fn search(&self, mut system: System) -> Search {
        self.spend(STEPS_FOR_LEVEL + system.size())?;
        if let Some((variable, value)) = system.pivot(None) {
            system.substitute(variable, &value)?;
            let mut point = self.search(system)?;
            point[variable] = value.at(&point).ok_or(Stop::Undecided)?;
            return Ok(point);
        }
        let Some(next) = system.next_elimination(None) else {
            return Ok(system
                .bounds
                .iter()
                .map(|bounds| bounds.smallest())
                .collect());
        };
        self.spend(next.cost)?;
        let whole = (!next.exact).then(|| system.clone());
        let rows = system.eliminate(next.variable)?;
        let mut point = self.search(system)?;
        point[next.variable] = 0;
        let allowed = allowed(next.variable, &rows, &point).ok_or(Stop::Undecided)?;
        if !allowed.is_empty() {
            point[next.variable] = allowed.smallest();
            return Ok(point);
        }
        // The variable falls between two integers here, so try each side of that gap.
        let (whole, below) = whole.zip(allowed.high).ok_or(Stop::Undecided)?;
        let sides = [Interval::at_most(below), Interval::at_least(below + 1)];
        let sides = sides.map(|side| Form::variable(next.variable).within(side));
        split(whole, sides, |half| self.search(half))
    }
}

fn split(system: System, choice: Choice, search: impl Fn(System) -> Search) -> Search {
    let search_side = |mut half: System, side| {
        half.add(side)?;
        search(half)
    };
    let [first, second] = choice;
    match search_side(system.clone(), first) {
        Err(Stop::Empty) => search_side(system, second),
        found => found,
    }
}

/// The values of `variable` that satisfy `rows` at `point`, where it is zero.
fn allowed(variable: Variable, rows: &[Constraint], point: &[i128]) -> Option<Interval> {
    rows.iter().try_fold(Interval::ALL, |allowed, row| {
        let room = row.range.minus(Interval::point(row.form.at(point)?));
        Some(allowed.intersect(room.unscaled(row.form.coefficient(variable))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Thin slabs with steep sides have few integer points, so the search must branch to find them.
    #[test]
    fn agrees_with_brute_force_on_thin_slabs() {
        let mut rng = fastrand::Rng::with_seed(1);
        let points: Vec<_> = (0..512)
            .map(|bits| [bits & 7, bits >> 3 & 7, bits >> 6])
            .collect();
        let mut solvable = 0;
        for _ in 0..2000 {
            let slabs = [(); 2].map(|()| {
                let terms =
                    (0..3).map(|variable| (variable, rng.i128(2..12) * [1, -1][rng.usize(..2)]));
                let form = Form {
                    terms: terms.collect(),
                    constant: rng.i128(-20..20),
                };
                form.within(Interval::new(0, rng.i128(0..4)))
            });
            let solutions: Vec<_> = (points.iter())
                .filter(|&point| {
                    slabs
                        .iter()
                        .all(|slab| slab.range.contains(slab.form.at(point).unwrap()))
                })
                .collect();
            solvable += usize::from(!solutions.is_empty());

            let mut system = System::new(vec![Interval::new(0, 7); 3]);
            let built = slabs
                .iter()
                .try_for_each(|slab| system.add(slab.clone()))
                .is_ok();
            let refuted = !built || Solver::new().refutes(system.clone(), &[]);
            assert_eq!(refuted, solutions.is_empty(), "{slabs:?}");
            for solution in solutions {
                let range = Solver::new()
                    .range(system.clone(), &Form::variable(0))
                    .unwrap();
                assert!(range.contains(solution[0]), "{slabs:?}");
            }
        }
        assert!((200..1800).contains(&solvable));
    }
}
