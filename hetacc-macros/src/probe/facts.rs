//! What rustc found in the probe pass, read from the MIR that it dumped.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Starts the name of each marker type. The function's key and the subject follow.
pub(super) const MARKER: &str = "HetaccProbe_";

/// What is known of one expression or variable.
#[derive(Clone, Debug, Default, Hash, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fact {
    /// As rustc prints it, with full paths.
    pub(crate) ty: String,
    /// Whether the place is assigned or borrowed mutably there.
    pub(crate) is_mutated: bool,
    /// Whether it is `Copy` data without pointers, or an array of such, behind any references.
    pub(crate) crosses: bool,
    /// The same, but pointers are not looked for. That is all that a generic type can show.
    pub(crate) copies: bool,
    /// Whether it is `Send` and `Sync`.
    pub(crate) shares: bool,
}

/// What a fact is about, within one loop.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    /// A place, or one of its fields that a helper uses.
    Place(usize, &'a [String]),
    Value(usize),
    Binding(usize),
    Mention(usize),
    /// Nothing in particular: it shows that the probe saw the loop.
    Loop,
}

impl Subject<'_> {
    pub(crate) fn name(self, in_loop: usize) -> String {
        match self {
            Subject::Place(number, fields) => {
                let fields = fields
                    .iter()
                    .map(|field| format!("_{}{}", field.len(), field.replace('#', "_")));
                format!("{in_loop}p{number}{}", fields.collect::<String>())
            }
            Subject::Loop => format!("{in_loop}l"),
            Subject::Value(number) => format!("{in_loop}v{number}"),
            Subject::Binding(number) => format!("{in_loop}b{number}"),
            Subject::Mention(number) => format!("{in_loop}m{number}"),
        }
    }
}

/// The facts of one function, by the names of their subjects. Code that `cfg` removes has none.
pub(crate) type Facts = BTreeMap<String, Fact>;

/// Adds the facts in one dumped body to those of their functions, by key.
pub(super) fn read_mir(mir: &str, functions: &mut BTreeMap<String, Facts>) {
    for line in mir
        .lines()
        .map(str::trim_start)
        .filter(|line| line.starts_with('_'))
    {
        let Some((_, callee)) = line.split_once(" = ") else {
            continue;
        };
        let Some((before, marker)) = callee.split_once(MARKER) else {
            continue;
        };
        let Some((name, after)) = marker.split_once(", ") else {
            continue;
        };
        let Some((key, subject)) = name.split_once('_') else {
            continue;
        };
        let fact = functions
            .entry(key.to_owned())
            .or_default()
            .entry(subject.to_owned())
            .or_default();
        if before.starts_with("hetacc_probe::ask::<")
            || before.starts_with("hetacc_probe::value::<")
        {
            fact.ty = after
                .rsplit_once(">(")
                .map_or(after, |(ty, _)| ty)
                .to_owned();
        }
        fact.is_mutated |= after.contains("::DerefMut>::deref_mut(");
        fact.crosses |= after.contains(" as hetacc_probe::Crosses>::");
        fact.copies |= after.contains(" as hetacc_probe::Copies>::");
        fact.shares |= after.contains(" as hetacc_probe::Shares>::");
    }
}
