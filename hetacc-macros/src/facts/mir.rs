//! Reads the facts from one body of built MIR, by following each marker's temporaries.

use super::{Fact, Facts, MARKER, namesakes};
use crate::chains::Callee;
use crate::syntax::words;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::iter::successors;

struct Body<'m> {
    /// What each temporary is assigned.
    values: HashMap<&'m str, &'m str>,
}

fn is_local(word: &str) -> bool {
    word.strip_prefix('_')
        .is_some_and(|number| number.parse::<usize>().is_ok())
}

/// The callee and the operands, if the value is a call's.
fn call(value: &str) -> Option<&str> {
    Some(value.rsplit_once(") -> ")?.0)
}

fn is_deref(value: &str) -> bool {
    call(value).is_some()
        && (value.contains("::Deref>::deref(") || value.contains("::DerefMut>::deref_mut("))
}

/// The function's key, the subject's name, and what follows the marker.
fn marker(value: &str) -> Option<(&str, &str, &str)> {
    let (name, after) = call(value)
        .and(value.split_once(MARKER))?
        .1
        .split_once(", ")?;
    let (key, subject) = name.split_once('_')?;
    Some((key, subject, after))
}

/// The same if the value points to the place that a marker stands for.
fn site(value: &str) -> Option<(&str, &str, &str)> {
    marker(value).filter(|_| value.starts_with("<hetacc_probe::Site<"))
}

impl<'m> Body<'m> {
    /// The value of a call's last operand, or of the local that any other value starts at.
    fn source(&self, value: &'m str) -> Option<&'m str> {
        let local = match call(value) {
            Some(call) => words(call).filter(|word| is_local(word)).last(),
            None => words(value).find(|word| is_local(word)),
        };
        self.values.get(local?).copied()
    }

    /// The values that a call's operand comes from, through borrows, fields and `Deref`s.
    fn sources(&self, value: &'m str) -> impl Iterator<Item = &'m str> {
        let goes_on =
            |value: &&str| call(value).is_none() || is_deref(value) && site(value).is_none();
        successors(self.source(value), move |value| {
            self.source(Some(*value).filter(goes_on)?)
        })
        .take(self.values.len())
    }
}

/// Adds the facts in one dumped body to those of their functions, by key.
pub(crate) fn read_mir(mir: &str, functions: &mut BTreeMap<String, Facts>) {
    if !mir.contains(MARKER) {
        return;
    }
    let lines = Vec::from_iter(mir.lines().map(str::trim_start));
    let named = lines.iter().filter_map(|line| {
        words(line.strip_prefix("debug ")?.split_once(" => ")?.1).find(|word| is_local(word))
    });
    let named = HashSet::<_>::from_iter(named);
    let assignments = Vec::from_iter(
        lines
            .iter()
            .filter_map(|line| line.split_once(" = "))
            .filter(|(local, _)| is_local(local)),
    );
    let body = Body {
        values: assignments
            .iter()
            .copied()
            .filter(|(local, _)| !named.contains(local))
            .collect(),
    };
    let mut note = |(key, subject, _): (&str, &str, &str), change: &dyn Fn(&mut Fact)| {
        change(
            functions
                .entry(key.to_owned())
                .or_default()
                .entry(subject.to_owned())
                .or_default(),
        )
    };
    // What stands before each use of a local in another's value.
    let mut uses = HashMap::<_, Vec<_>>::new();
    for (_, value) in &assignments {
        for word in words(value).filter(|word| is_local(word)) {
            uses.entry(word)
                .or_default()
                .push(&value[..word.as_ptr().addr() - value.as_ptr().addr()]);
        }
    }
    let mut owner = None;
    let mut namesakes = Vec::new();
    for &(local, value) in &assignments {
        namesakes.extend(namesakes::in_call(value));
        if namesakes::is_users_deref(value) {
            body.sources(value)
                .filter_map(site)
                .for_each(|site| note(site, &|fact| fact.is_derefed = true));
        }
        let Some(found @ (key, _, after)) = marker(value) else {
            continue;
        };
        owner = Some(key);
        let ty = after.rsplit_once(">(").map_or(after, |(ty, _)| ty);
        note(found, &|fact| {
            if value.starts_with("hetacc_probe::ask::<") {
                fact.ty = ty.to_owned();
                fact.is_behind_deref = body.sources(value).any(namesakes::is_users_deref);
            } else if value.starts_with("hetacc_probe::value::<") {
                let is_reborrow = |it: &&str| {
                    it.trim_start_matches("&mut ")
                        .trim_start_matches('&')
                        .strip_prefix("(*")
                        .and_then(|it| it.strip_suffix(");"))
                        .is_some_and(is_local)
                };
                let source = body
                    .sources(value)
                    .find(|it| !is_reborrow(it))
                    .unwrap_or_default();
                fact.ty = ty.to_owned();
                fact.is_passed = uses
                    .get(local)
                    .is_some_and(|before| before.iter().all(|it| it.ends_with("move ")));
                fact.callee = call(source).and_then(|_| Callee::parse(source));
                fact.is_constructed = call(source).is_none()
                    && source.starts_with(char::is_alphabetic)
                    && source.contains("(move _")
                    && source.split(';').next().is_some_and(|it| it.ends_with(')'))
                    && !source.starts_with("move ");
            }
            fact.is_mutated |= after.contains("::DerefMut>::deref_mut(");
            fact.derefs |= after.contains(" as hetacc_probe::Derefs>::");
        });
    }
    for line in &lines {
        for (at, _) in line.match_indices("(*_") {
            let local = words(&line[at..]).next().unwrap_or_default();
            let Some(site) = body.values.get(local).copied().and_then(site) else {
                continue;
            };
            let before = &line[..at];
            note(site, &|fact| {
                fact.is_moved |= before.trim_end_matches(['(', '*']).ends_with("move ");
                fact.is_copied |= before.ends_with("copy ");
                fact.is_changed_whole |=
                    before.is_empty() || before.ends_with("mut ") || before == "drop(";
            });
        }
    }
    if let Some(facts) = owner.and_then(|key| functions.get_mut(key)) {
        facts.extend(namesakes);
    }
}
