//! What a function's method calls resolve to, which a run of rustc with a marker around each has shown.

use crate::syntax::words;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MARKER: &str = "chains::resolved::<";

/// By their positions among the function's method calls. One that `cfg` removes has none.
pub(crate) type Callees = BTreeMap<usize, Callee>;

/// A method, as rustc prints it, with full paths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Callee {
    /// The trait or the `impl` that has it, with no generic arguments.
    owner: String,
    /// The type that implements the trait.
    pub(super) implementer: String,
    /// The method's own generic arguments.
    pub(super) arguments: String,
    /// The type of the call.
    pub(super) result: String,
}

/// Whose iterators a chain has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Standard,
    Rayon,
}

impl Callee {
    /// `None` unless it is a method of one of the families' traits for iterators and their sources.
    pub(super) fn family(&self) -> Option<Family> {
        match self.owner.split("::").collect::<Vec<_>>()[..] {
            ["std" | "core", "iter", "Iterator"] => Some(Family::Standard),
            ["rayon", "iter" | "slice" | "prelude", _] => Some(Family::Rayon),
            _ => None,
        }
    }

    /// From `<Type as Trait>::method::<Arguments>`.
    fn parse(path: &str, result: &str) -> Option<Callee> {
        let (qualifier, method) = bracketed(path)?;
        let (implementer, owner) = outside_brackets(qualifier)
            .find(|&at| qualifier[at..].starts_with(" as "))
            .map(|at| (&qualifier[..at], &qualifier[at + " as ".len()..]))?;
        let arguments = method.find('<').and_then(|at| bracketed(&method[at..]));
        Some(Callee {
            owner: owner.split('<').next()?.to_owned(),
            implementer: implementer.to_owned(),
            arguments: arguments.map_or("", |(inside, _)| inside).to_owned(),
            result: result.to_owned(),
        })
    }
}

/// The offsets of the characters that no `<` and `>` enclose, and of each outermost `>`.
fn outside_brackets(text: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    text.char_indices().filter_map(move |(at, character)| {
        match character {
            '<' => depth += 1,
            '>' if !text[..at].ends_with('-') => depth -= 1,
            _ => {}
        }
        (depth == 0).then_some(at)
    })
}

/// What is in the brackets that the text starts with, and what follows them.
fn bracketed(text: &str) -> Option<(&str, &str)> {
    let end = outside_brackets(text)
        .next()
        .filter(|_| text.starts_with('<'))?;
    Some((&text[1..end], &text[end + 1..]))
}

/// The calls that have markers in one dumped body, each with its function's key and its position.
pub(crate) fn in_mir(mir: &str) -> Vec<(String, usize, Option<Callee>)> {
    let assignments = mir
        .lines()
        .filter_map(|line| line.trim_start().split_once(" = "));
    let assignments = Vec::from_iter(assignments.filter(|(local, _)| local.starts_with('_')));
    let values = BTreeMap::from_iter(assignments.iter().copied());
    let marked = |&(_, value): &(_, &str)| {
        let (arguments, operand) = value.split_once(MARKER)?.1.rsplit_once(">(")?;
        let (key, rest) = arguments.split_once(", ")?;
        let (position, result) = rest.split_once(", ")?;
        let call = values.get(words(operand).nth(1)?);
        let callee = call.and_then(|call| Callee::parse(call, result));
        Some((
            format!("{:016x}", key.parse::<u64>().ok()?),
            position.parse().ok()?,
            callee,
        ))
    };
    assignments.iter().filter_map(marked).collect()
}

/// Whether a crate with these modules may have paths that print as a family's do. rustc omits the crate's own name.
pub(crate) fn may_be_namesakes(declares_module: impl Fn(&str) -> bool) -> bool {
    ["std", "core", "rayon"].into_iter().any(&declares_module)
        && ["iter", "slice", "prelude"]
            .into_iter()
            .any(&declares_module)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callee_is_known_by_its_trait_and_not_by_its_name() {
        let mir = "
            _3 = <Map<<T as A>::B, fn() -> u8> as std::iter::Iterator>::sum::<f64>(move _4) -> [return: bb1];
            _2 = h::chains::resolved::<10, 0, f64>(move _3) -> [return: bb2];
            _6 = Grid::<f64>::sum(move _7) -> [return: bb3];
            _5 = h::chains::resolved::<10, 1, f64>(move _6) -> [return: bb4];";
        let [(key, 0, Some(sum)), (_, 1, None)] = &in_mir(mir)[..] else {
            panic!("{:?}", in_mir(mir));
        };
        assert_eq!(key, "000000000000000a");
        assert!(sum.family() == Some(Family::Standard));
        assert_eq!(
            [&sum.implementer, &sum.arguments],
            ["Map<<T as A>::B, fn() -> u8>", "f64"]
        );
    }
}
