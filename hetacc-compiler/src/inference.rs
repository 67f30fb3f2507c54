//! Infers the clauses that change no result: private variables, scans and `atomic` arrays of integers, and deep copies.
//!
//! A refusal names what is in the way. The loop is then read again, as if it had the clause for that. So is one that only
//! the user may write, which makes sure that a message asks for it only where it works.
//!
//! Invariant: an inferred clause is checked as a written one is, so a wrong guess is only another refusal.

use crate::analyse::Analysis;
use crate::captures::{Captures, Input, Length, RESULT, Source, input_name};
use crate::directive::{Directive, Inferred, names};
use crate::ir::{Function, Op, Type};
use crate::refusal::{Cause, Located, root};
use std::collections::HashSet;

/// Another way to read a loop.
#[derive(PartialEq)]
pub(crate) struct Guess {
    pub(crate) directive: Directive,
    /// If it changes a float's bits, that float, and the clause that the user has to write for it.
    pub(crate) lacks: Option<(String, String)>,
}

struct Guesser<'g> {
    directive: &'g Directive,
    function: &'g Function,
    captures: &'g Captures,
    guesses: Vec<Guess>,
}

/// Those that may remove one of the problems. The last is to be tried first.
pub(crate) fn guesses(
    directive: &Directive,
    problems: &[Located],
    function: &Function,
    captures: &Captures,
) -> Vec<Guess> {
    let mut guesser = Guesser {
        directive,
        function,
        captures,
        guesses: Vec::new(),
    };
    // The members of a fused loop have their own.
    let causes = Vec::from_iter(
        problems
            .iter()
            .map(|it| &it.0)
            .filter(|_| directive.parts.is_empty()),
    );
    let subjects = Vec::from_iter(causes.iter().filter_map(|cause| cause.subject()));
    let unread = Vec::from_iter(
        subjects
            .iter()
            .flat_map(|name| guesser.variables(name))
            .filter_map(|(number, input)| match &input.source {
                Source::Bytes(place, _) if is_never_read(function, number, input) => {
                    Some(place.clone())
                }
                _ => None,
            }),
    );
    guesser.add(None, |it| it.inferred.private.extend(unread));
    guesser.add(None, |it| {
        it.inferred.copies_values |= causes.contains(&&Cause::UnknownPointer)
    });
    guesser.add(None, |it| {
        it.inferred.tracks_private |= subjects.iter().any(|name| names(&directive.private, name))
    });
    guesser.add(None, |it| {
        it.inferred.scans_pushes |= !captures.appends.is_empty()
    });
    for cause in causes {
        match cause {
            Cause::Carried(Some(name)) => guesser.scan(name),
            Cause::Reused(name) => guesser.atomic(name),
            _ => {}
        }
    }
    guesser.guesses.reverse();
    guesser.guesses
}

impl<'g> Guesser<'g> {
    fn add(&mut self, lacks: Option<(&str, String)>, change: impl FnOnce(&mut Directive)) {
        let mut directive = self.directive.clone();
        change(&mut directive);
        let guess = Guess {
            directive,
            lacks: lacks.map(|(name, clause)| (name.to_owned(), clause)),
        };
        if guess.directive != *self.directive && !self.guesses.contains(&guess) {
            self.guesses.push(guess);
        }
    }

    /// The inputs of this name that the loop writes, with their numbers.
    fn variables(&self, name: &str) -> Vec<(usize, &'g Input)> {
        let is_variable = |number: usize| {
            let callee = format!("{RESULT}{number}");
            self.function
                .instructions()
                .any(|(_, it)| it.call().is_some_and(|(called, _)| called == callee))
        };
        let inputs = self.captures.inputs.iter().enumerate();
        inputs
            .filter(|&(number, input)| input.name == name && is_variable(number))
            .collect()
    }

    fn scan(&mut self, name: &str) {
        let lacks = match self.variables(name)[..] {
            [(_, only)] if only.integer.is_some() && !only.is_bool() => None,
            [
                (
                    _,
                    Input {
                        ty: Type::Float(_), ..
                    },
                ),
            ] => Some((name, format!("scan(+: {name})"))),
            _ => return,
        };
        if !names(&self.directive.scanned, name) {
            self.add(lacks, |it| it.scanned.push(name.to_owned()));
        }
    }

    fn atomic(&mut self, name: &str) {
        let root = root(name).to_owned();
        let is_fixed = |it: &crate::captures::Array| {
            it.name == name && matches!(it.extent(), Length::Fixed(_))
        };
        if let Some(atomic) = with_atomic(self.directive, name) {
            self.add(None, |it| *it = atomic);
        } else if self.captures.arrays.iter().any(is_fixed) {
            self.add(Some((name, format!("reduction(+: {root})"))), |it| {
                it.reduced.push(root)
            });
        } else {
            self.add(Some((name, format!("atomic({root})"))), |it| {
                it.atomic.push(root)
            });
        }
    }
}

/// The directive under which the exact updates of this array are atomic, unless they are already.
pub(crate) fn with_atomic(directive: &Directive, name: &str) -> Option<Directive> {
    let mut atomic = directive.clone();
    atomic.inferred.atomic.push(root(name).to_owned());
    (!names(&directive.inferred.atomic, name)).then_some(atomic)
}

/// The directives under which a loop deals with its iterations' meetings in this array as it runs. The first is the cheaper.
pub(crate) fn with_meetings(directive: &Directive, name: &str) -> Vec<Directive> {
    let Inferred {
        scattered, ranked, ..
    } = &directive.inferred;
    let is_known = scattered.iter().chain(ranked).any(|it| it == name);
    let mut counting = with_atomic(directive, name).unwrap_or(directive.clone());
    counting.inferred.ranked.push(name.to_owned());
    let mut scattering = directive.clone();
    scattering.inferred.atomic.retain(|it| it != root(name));
    scattering.inferred.scattered.push(name.to_owned());
    let is_fit = !is_known
        && directive.parts.is_empty()
        && directive.sort.is_none()
        && !directive.claims_independence;
    [counting, scattering]
        .into_iter()
        .filter(|_| is_fit)
        .collect()
}

/// The directive with the checks that a loop can make as it runs, if there are any that it lacks.
pub(crate) fn with_checks(directive: &Directive, analysis: &Analysis) -> Option<Directive> {
    let mut checked = directive.clone();
    checked.inferred.inspects |= analysis.may_have_pivots;
    checked.inferred.tracks_private |= !directive.private.is_empty();
    Some(checked).filter(|checked| checked != directive)
}

/// Whether a refusal under an inferred clause is about that clause, which the user has never seen.
pub(crate) fn is_a_wrong_guess(cause: &Cause) -> bool {
    matches!(
        cause,
        Cause::Misused(_)
            | Cause::Counter(_)
            | Cause::Increment(_)
            | Cause::Unscanned(_)
            | Cause::Carried(None)
            | Cause::NoLoop
            | Cause::Uncounted
    )
}

/// Whether the value that a variable has before an iteration is only ever passed on: it has no upward-exposed use.
fn is_never_read(function: &Function, number: usize, input: &Input) -> bool {
    let first = input_name(number);
    let mut pending = vec![&first];
    let mut seen = HashSet::new();
    while let Some(name) = pending.pop() {
        let users = function
            .instructions()
            .filter(|&(site, it)| it.mentions.contains(name) && seen.insert((site, name)));
        for (_, user) in users {
            match &user.op {
                Op::Select { condition, .. } if condition.local() == Some(name) => return false,
                Op::Phi { .. } | Op::Select { .. } => pending.extend(&user.result),
                // A `bool` is carried as one bit.
                Op::Cast { .. } | Op::Compare { .. } if input.is_bool() && *name == first => {
                    pending.extend(&user.result)
                }
                _ if user.calls(RESULT) => {}
                _ => return false,
            }
        }
    }
    true
}
