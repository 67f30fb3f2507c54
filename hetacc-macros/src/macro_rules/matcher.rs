//! Finds the rule that a call matches, and what its variables stand for.

use std::collections::BTreeMap;

use super::Rule;
use super::fragment::{Kind, Stuck};
use super::pattern::{Pattern, Repetition};
use super::token::Token;

/// Nested repetitions can match in exponentially many ways.
const MAX_STEPS: usize = 500_000;

/// Keyed by a variable's name, and the round of each repetition around it so far.
pub(super) type Bindings<'a> = BTreeMap<(&'a str, Vec<usize>), Binding<'a>>;

#[derive(Clone, Copy)]
pub(super) enum Binding<'a> {
    Fragment(Kind, &'a [Token]),
    /// The variable lies in a further repetition, with this many rounds.
    Repeated(usize),
}

/// The first rule that matches, unless rustc might take a later one.
pub(super) fn select<'a>(
    rules: &'a [Rule],
    arguments: &'a [Token],
) -> Option<(&'a Rule, Bindings<'a>)> {
    let mut matcher = Matcher {
        trail: Vec::new(),
        rounds: Vec::new(),
        steps: MAX_STEPS,
    };
    let mut matches = rules.iter().filter_map(|rule| {
        let bindings = matcher.whole(&rule.matcher, arguments).transpose()?;
        Some(bindings.map(|bindings| (rule, bindings)))
    });
    let (rule, bindings) = matches.next()?.ok()?;
    let guessed = guesses(&bindings);
    // A later rule that rests on the same guesses fails whenever this one does.
    let is_rival = |(_, later): (_, Bindings<'_>)| {
        let shared = guesses(&later);
        !guessed.iter().all(|guess| shared.contains(guess))
    };
    let contested = !guessed.is_empty() && matches.map_while(Result::ok).any(is_rival);
    (!contested).then_some((rule, bindings))
}

/// The fragments that rustc might not take for their kind, by their first token.
fn guesses(bindings: &Bindings<'_>) -> Vec<(Kind, *const Token)> {
    let guess = |binding: &Binding<'_>| match *binding {
        Binding::Fragment(kind, [first, ..]) if kind.is_doubtful_at(first) => {
            Some((kind, std::ptr::from_ref(first)))
        }
        _ => None,
    };
    bindings.values().filter_map(guess).collect()
}

/// One way to match the patterns so far.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    rest: &'a [Token],
    /// Its latest entry in the trail.
    latest: Option<usize>,
}

struct Entry<'a> {
    key: (&'a str, Vec<usize>),
    binding: Binding<'a>,
    previous: Option<usize>,
}

/// Follows all attempts at once. They share the bindings that they made before they parted.
struct Matcher<'a> {
    trail: Vec<Entry<'a>>,
    rounds: Vec<usize>,
    steps: usize,
}

impl<'a> Matcher<'a> {
    fn whole(
        &mut self,
        patterns: &'a [Pattern],
        tokens: &'a [Token],
    ) -> Result<Option<Bindings<'a>>, Stuck> {
        let Some(attempt) = self.complete(
            patterns,
            Attempt {
                rest: tokens,
                latest: None,
            },
        )?
        else {
            return Ok(None);
        };
        let entry = |at: Option<usize>| self.trail.get(at?);
        let entries = std::iter::successors(entry(attempt.latest), |later| entry(later.previous));
        Ok(Some(
            entries
                .map(|entry| (entry.key.clone(), entry.binding))
                .collect(),
        ))
    }

    /// The only way to match all that is left. Several ways are an error to rustc.
    fn complete(
        &mut self,
        patterns: &'a [Pattern],
        start: Attempt<'a>,
    ) -> Result<Option<Attempt<'a>>, Stuck> {
        let mut attempts = self.sequence(patterns, vec![start])?;
        attempts.retain(|attempt| attempt.rest.is_empty());
        if attempts.len() > 1 {
            Err(Stuck)
        } else {
            Ok(attempts.pop())
        }
    }

    fn sequence(
        &mut self,
        patterns: &'a [Pattern],
        mut attempts: Vec<Attempt<'a>>,
    ) -> Result<Vec<Attempt<'a>>, Stuck> {
        for pattern in patterns {
            for attempt in std::mem::take(&mut attempts) {
                self.spend(1)?;
                self.advance(pattern, attempt, &mut attempts)?;
            }
        }
        Ok(attempts)
    }

    fn advance(
        &mut self,
        pattern: &'a Pattern,
        mut attempt: Attempt<'a>,
        next: &mut Vec<Attempt<'a>>,
    ) -> Result<(), Stuck> {
        match pattern {
            Pattern::Token(token) => next.extend(attempt.after(token)),
            Pattern::Group(delimiter, _, patterns) => {
                if let Some(rest) = attempt
                    .rest
                    .split_off_first()
                    .and_then(|group| group.inside(*delimiter))
                    && let Some(inside) = self.complete(patterns, Attempt { rest, ..attempt })?
                {
                    next.push(Attempt {
                        latest: inside.latest,
                        ..attempt
                    });
                }
            }
            Pattern::Variable(name, kind) => {
                let kind = kind.ok_or(Stuck)?;
                // The parser copies all the tokens that are left.
                self.spend(if kind.is_opaque() {
                    attempt.rest.len()
                } else {
                    0
                })?;
                if let Some(length) = kind.length(attempt.rest)? {
                    let (taken, rest) = attempt.rest.split_at(length);
                    next.push(self.bind(
                        Attempt { rest, ..attempt },
                        name,
                        Binding::Fragment(kind, taken),
                    ));
                }
            }
            Pattern::Repetition(repetition) => self.repeat(repetition, attempt, next)?,
        }
        Ok(())
    }

    fn repeat(
        &mut self,
        repetition: &'a Repetition,
        start: Attempt<'a>,
        next: &mut Vec<Attempt<'a>>,
    ) -> Result<(), Stuck> {
        let (mut attempts, mut round) = (vec![start], 0);
        while !attempts.is_empty() {
            for attempt in std::mem::take(&mut attempts) {
                self.spend(1 + repetition.variables.len())?;
                if round >= repetition.least {
                    let names = repetition.variables.iter();
                    next.push(names.fold(attempt, |attempt, name| {
                        self.bind(attempt, name, Binding::Repeated(round))
                    }));
                }
                let again = match &repetition.separator {
                    Some(separator) if round > 0 => attempt.after(separator),
                    _ => Some(attempt),
                };
                if let Some(again) = again.filter(|_| round < repetition.most) {
                    self.rounds.push(round);
                    let ends = self.sequence(&repetition.body, vec![again]);
                    self.rounds.pop();
                    attempts.extend(ends?);
                }
            }
            round += 1;
        }
        Ok(())
    }

    fn bind(&mut self, attempt: Attempt<'a>, name: &'a str, binding: Binding<'a>) -> Attempt<'a> {
        self.trail.push(Entry {
            key: (name, self.rounds.clone()),
            binding,
            previous: attempt.latest,
        });
        Attempt {
            latest: Some(self.trail.len() - 1),
            ..attempt
        }
    }

    fn spend(&mut self, steps: usize) -> Result<(), Stuck> {
        self.steps = self.steps.checked_sub(steps).ok_or(Stuck)?;
        Ok(())
    }
}

impl Attempt<'_> {
    fn after(mut self, token: &Token) -> Option<Self> {
        self.rest.split_off_first()?.matches(token).then_some(self)
    }
}
