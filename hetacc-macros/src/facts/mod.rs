//! What rustc found in the probe pass, read from the MIR that it dumped.

pub(crate) mod namesakes;
pub(crate) mod shape;

use hetacc_compiler::{Output, UsedArray};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Starts the name of each marker type. The function's key and the subject follow.
pub(crate) const MARKER: &str = "HetaccProbe_";

/// What is known of one expression or variable.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fact {
    /// As rustc prints it, with full paths.
    pub(crate) ty: String,
    /// Whether the place is assigned or borrowed mutably there.
    pub(crate) is_mutated: bool,
    /// Whether it has a `Deref` of its own, behind any references.
    pub(crate) derefs: bool,
}

/// What a fact is about, within one loop or in the host code.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    /// A variable with some of the fields on the way to a place that the loop uses.
    Prefix(&'a str, &'a [String]),
    /// A place in host code.
    Host(usize),
    HostValue(usize),
    /// The variable at this position in the data clauses of this region.
    Declared(usize, usize),
    /// It shows that the probe saw the host code.
    HostCode,
}

/// The type that stands for a subject in the probe pass.
pub(crate) fn marker(key: &str, subject: Subject<'_>, in_loop: usize) -> proc_macro2::Ident {
    quote::format_ident!("{MARKER}{key}_{}", subject.name(in_loop))
}

impl Subject<'_> {
    pub(crate) fn name(self, in_loop: usize) -> String {
        let part = |name: &str| format!("_{}{}", name.len(), name.replace('#', "_"));
        let path = |fields: &[String]| fields.iter().map(|field| part(field)).collect::<String>();
        match self {
            Subject::Prefix(variable, fields) => {
                format!("{in_loop}x{}{}", part(variable), path(fields))
            }
            Subject::Host(number) => format!("h{number}"),
            Subject::HostValue(number) => format!("hv{number}"),
            Subject::Declared(region, position) => format!("hd{region}_{position}"),
            Subject::HostCode => String::from("h"),
        }
    }
}

/// The facts of one function, by the names of their subjects. Code that `cfg` removes has none.
pub(crate) type Facts = BTreeMap<String, Fact>;

/// Adds the facts in one dumped body to those of their functions, by key.
pub(crate) fn read_mir(mir: &str, functions: &mut BTreeMap<String, Facts>) {
    let mut owner = None;
    let mut namesakes = Vec::new();
    for line in mir
        .lines()
        .map(str::trim_start)
        .filter(|line| line.starts_with('_'))
    {
        let Some((_, callee)) = line.split_once(" = ") else {
            continue;
        };
        namesakes.extend(namesakes::in_call(callee));
        let Some((before, marker)) = callee.split_once(MARKER) else {
            continue;
        };
        let Some((name, after)) = marker.split_once(", ") else {
            continue;
        };
        let Some((key, subject)) = name.split_once('_') else {
            continue;
        };
        owner = Some(key);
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
        fact.derefs |= after.contains(" as hetacc_probe::Derefs>::");
    }
    if let Some(facts) = owner.and_then(|key| functions.get_mut(key)) {
        facts.extend(namesakes);
    }
}

/// What the compiler has found a loop to use, in any of its instances.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Uses {
    pub(crate) arrays: Vec<UsedArray>,
    pub(crate) reduced: Vec<String>,
}

impl Uses {
    /// `None` for a loop that has no instance in this crate.
    pub(crate) fn of(outputs: &[Output]) -> Option<Uses> {
        let uses = Uses {
            arrays: outputs
                .iter()
                .flat_map(|output| output.arrays.clone())
                .collect(),
            reduced: outputs.first()?.reduced.clone(),
        };
        Some(uses)
    }
}
