//! What a function's calls resolve to, which a run of rustc with a marker around each has shown.

use crate::syntax::words;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MARKER: &str = "chains::resolved::<";

/// The crates whose methods are known, each with the starts of the versions that are tested.
pub(crate) const LIBRARIES: [(&str, &[&str]); 3] = [
    ("rayon", &["1."]),
    ("ndarray", &["0.16.", "0.17."]),
    ("itertools", &["0.12.", "0.13.", "0.14.", "0.15.", "0.16."]),
];

/// By their positions among the function's expressions. One that `cfg` removes has none.
pub(crate) type Callees = BTreeMap<usize, Callee>;

/// The function that has given a value, as rustc prints it, with full paths. It has only a `result` if there is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Callee {
    /// The trait, the type or the module of the `impl` that has it, with no generic arguments.
    pub(crate) owner: String,
    /// The type that it is implemented for.
    pub(crate) implementer: String,
    pub(crate) method: String,
    /// The method's own generic arguments.
    pub(crate) arguments: String,
    /// The type of the value.
    pub(super) result: String,
    /// The version of its crate, if that is not tested.
    pub(crate) untested: Option<String>,
}

/// Whose methods a chain has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Standard,
    Rayon,
    /// A slice's own.
    Slice,
    Ndarray,
}

impl Callee {
    pub(super) fn family(&self) -> Option<Family> {
        match self.owner.split("::").collect::<Vec<_>>()[..] {
            ["std" | "core", "iter", "Iterator" | "Extend"] => Some(Family::Standard),
            ["std" | "core", "slice"] if self.implementer.starts_with('[') => Some(Family::Slice),
            ["rayon", "iter" | "slice" | "prelude", _] | ["ndarray", "parallel", "prelude", _] => {
                Some(Family::Rayon)
            }
            ["ndarray", ..] => Some(Family::Ndarray),
            _ => None,
        }
    }

    /// Whether it or its value is of this crate.
    pub(crate) fn is_from(&self, library: &str) -> bool {
        [&self.owner, &self.result]
            .into_iter()
            .any(|path| referent(path).split("::").next() == Some(library))
    }

    /// From `<Type as Trait>::method`, `module::<impl Type>::method` or `Type::<..>::method`, each with any arguments.
    pub(crate) fn parse(call: &str) -> Option<Callee> {
        let path = &call[..outside_brackets(call).find(|&at| call[at..].starts_with('('))?];
        let mut segments = split(path, "::");
        let arguments = segments
            .pop_if(|last| last.starts_with('<'))
            .and_then(inside_brackets);
        let method = segments.pop()?;
        let qualifier = segments
            .pop_if(|last| last.starts_with('<'))
            .and_then(inside_brackets);
        let module = segments.join("::");
        let (owner, implementer) = match qualifier
            .map(|it| (it.strip_prefix("impl "), split(it, " as ")))
        {
            Some((Some(implementer), _)) => (&*module, implementer),
            Some((None, both)) if module.is_empty() => (both.last()?.split('<').next()?, both[0]),
            _ => (&*module, &*module),
        };
        Some(Callee {
            owner: owner.to_owned(),
            implementer: implementer.to_owned(),
            method: method.to_owned(),
            arguments: arguments.unwrap_or_default().to_owned(),
            ..Callee::default()
        })
    }
}

/// A type without its leading `&` or `&mut`.
pub(super) fn referent(ty: &str) -> &str {
    ty.trim_start_matches("&mut ").trim_start_matches('&')
}

/// The offsets of the characters that no brackets enclose, and of each outermost bracket.
fn outside_brackets(text: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    text.char_indices().filter_map(move |(at, character)| {
        let before = depth;
        match character {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' | ')' | ']' | '}' if !text[..at].ends_with('-') => depth -= 1,
            _ => {}
        }
        (depth.min(before) == 0).then_some(at)
    })
}

/// At each separator outside brackets.
pub(super) fn split<'t>(text: &'t str, separator: &str) -> Vec<&'t str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for at in outside_brackets(text).filter(|&at| text[at..].starts_with(separator)) {
        parts.push(&text[start.min(at)..at]);
        start = at + separator.len();
    }
    parts.push(&text[start..]);
    parts
}

/// What lies between the first `<` and the end's `>`.
pub(super) fn inside_brackets(text: &str) -> Option<&str> {
    text.split_once('<')?.1.strip_suffix('>')
}

/// The values that have markers in one dumped body, each with its function's key and its position.
pub(crate) fn in_mir(mir: &str) -> Vec<(String, usize, Callee)> {
    let assignments = mir
        .lines()
        .filter_map(|line| line.trim_start().split_once(" = "));
    let assignments = Vec::from_iter(assignments.filter(|(local, _)| local.starts_with('_')));
    let values = BTreeMap::from_iter(assignments.iter().copied());
    let marked = |&(_, value): &(_, &str)| {
        let (arguments, operand) = value.split_once(MARKER)?.1.rsplit_once(">(")?;
        let (key, rest) = arguments.split_once(", ")?;
        let (position, result) = rest.split_once(", ")?;
        let call = values
            .get(words(operand).nth(1)?)
            .filter(|value| value.contains(") -> "));
        let callee = Callee {
            result: result.to_owned(),
            ..call
                .and_then(|call| Callee::parse(call))
                .unwrap_or_default()
        };
        Some((
            format!("{:016x}", key.parse::<u64>().ok()?),
            position.parse().ok()?,
            callee,
        ))
    };
    assignments.iter().filter_map(marked).collect()
}

/// Whether a crate may have something of its own that prints or is spelt as this does. rustc omits the crate's own name.
/// `declares` takes a keyword, such as `mod`, and a name.
pub(crate) fn may_be_namesake(callee: &Callee, declares: impl Fn(&str, &str) -> bool) -> bool {
    let any = |keyword, names: &[&str]| names.iter().any(|name| declares(keyword, name));
    any("mod", &["std", "core", "rayon"]) && any("mod", &["iter", "slice", "prelude", "cmp"])
        || callee.is_from("ndarray")
            && (any("mod", &["ndarray"]) || any("macro_rules", &["azip", "par_azip"]))
        || callee.is_from("itertools")
            && (any("mod", &["itertools"]) || any("macro_rules", &["iproduct"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callee_is_known_by_its_owner_and_not_by_its_name() {
        let mir = "
            _3 = <Map<<T as A>::B, fn() -> u8> as std::iter::Iterator>::sum::<f64>(move _4) -> [return: bb1];
            _2 = h::chains::resolved::<10, 0, f64>(move _3) -> [return: bb2];
            _6 = Grid::<f64>::sum(move _7) -> [return: bb3];
            _5 = h::chains::resolved::<10, 1, f64>(move _6) -> [return: bb4];
            _9 = core::slice::<impl [(u8, u8)]>::fill(move _7, const 1) -> [return: bb5];
            _8 = h::chains::resolved::<10, 2, ()>(move _9) -> [return: bb6];";
        let [(key, 0, sum), (_, 1, own), (_, 2, fill)] = &in_mir(mir)[..] else {
            panic!("{:?}", in_mir(mir));
        };
        assert_eq!(key, "000000000000000a");
        assert!(
            [sum, own, fill].map(Callee::family)
                == [Some(Family::Standard), None, Some(Family::Slice)]
        );
        assert_eq!(
            [&sum.implementer, &sum.arguments, &fill.implementer],
            ["Map<<T as A>::B, fn() -> u8>", "f64", "[(u8, u8)]"]
        );
    }
}
