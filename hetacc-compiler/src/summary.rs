//! Makes one refusal of all that a reading has found wrong with a loop.
//!
//! One call into a library has many effects, and one mistake leads to others. The user hears of each cause once.

use crate::directive::names;
use crate::refusal::{Cause, Refusal, Severity};

/// The first problem, with each further mistake. There is at least one. Each of the `generators` has its name, and
/// whether the loop is sure to use it.
pub(crate) fn summary(mut problems: Vec<Refusal>, generators: &[(String, bool)]) -> Refusal {
    blame_generators(&mut problems, generators);
    blame_growth(&mut problems);
    // A scatter is checked only once all else is right.
    if problems.iter().any(|it| it.cause.scattered().is_none()) {
        problems.retain(|it| !matches!(it.cause, Cause::ComputedIndex(_) | Cause::UnknownIndex(_)));
    }
    let mut first = problems.remove(0);
    for problem in problems
        .into_iter()
        .filter(|it| it.cause.severity() == Severity::Mistake)
    {
        let is_told = |known: &Refusal| {
            known.cause == problem.cause
                || line(known) == line(&problem) && problem.cause.subject().is_none()
        };
        if !is_told(&first) && !first.others.iter().any(is_told) {
            first.others.push(problem);
        }
    }
    first
}

fn line(problem: &Refusal) -> Option<u32> {
    problem.place.map(|(line, _)| line)
}

/// A variable that changes where the loop allocates is a collection.
fn blame_growth(problems: &mut Vec<Refusal>) {
    let allocates = |at: &Refusal| {
        problems
            .iter()
            .any(|it| it.cause == Cause::Allocation && line(it) == line(at))
    };
    let grown = problems
        .iter()
        .filter(|it| allocates(it))
        .find_map(|it| match &it.cause {
            Cause::Carried(Some(name)) => Some((name.clone(), it.place)),
            _ => None,
        });
    if let Some((name, place)) = grown {
        problems.retain(|it| it.cause.subject() != Some(&name));
        problems.insert(
            0,
            Refusal {
                place,
                ..Cause::Growth(name).into()
            },
        );
    }
}

/// Puts a random generator in the place of all that comes of drawing from it.
fn blame_generators(problems: &mut Vec<Refusal>, generators: &[(String, bool)]) {
    let generator_of = |problem: &Refusal| match (&problem.cause, problem.cause.subject()) {
        (Cause::Static(name), _) => name
            .split("::")
            .next()
            .filter(|home| home.contains("rand"))
            .map(|_| None),
        (_, Some(name)) if matches!(name.rsplit('.').next(), Some("seed" | "rng")) => {
            Some(Some(name.clone()))
        }
        (_, Some(name)) => {
            let mut around = generators.iter().map(|(generator, _)| generator);
            around
                .find(|&it| names(std::slice::from_ref(it), name))
                .map(|it| Some(it.clone()))
        }
        _ => None,
    };
    let blamed = problems
        .iter()
        .find_map(|problem| Some((generator_of(problem)?, problem.place)));
    let used = generators.iter().find(|(_, is_used)| *is_used);
    if let Some((name, place)) =
        blamed.or(used.map(|(name, _)| (Some(name.clone()), problems[0].place)))
    {
        problems
            .retain(|problem| generator_of(problem).is_none() && problem.cause.subject().is_some());
        problems.insert(
            0,
            Refusal {
                place,
                ..Cause::Generator(name).into()
            },
        );
    }
}
