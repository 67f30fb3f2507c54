//! What rustc found in the probe pass, read from the MIR that it dumped.

mod mir;
pub(crate) mod namesakes;
pub(crate) mod shape;

pub(crate) use mir::read_mir;

use crate::chains::Callee;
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
    /// Whether the place itself is assigned or borrowed mutably there, and not only what it points to.
    pub(crate) is_changed_whole: bool,
    /// Whether it or a part of it is moved there.
    pub(crate) is_moved: bool,
    pub(crate) is_copied: bool,
    /// Whether the value is passed on whole, and neither borrowed nor taken apart.
    pub(crate) is_passed: bool,
    /// Whether a `Deref` that is no array's leads to the place.
    pub(crate) is_behind_deref: bool,
    /// Whether it is passed to such a `Deref` there.
    pub(crate) is_derefed: bool,
    /// What has given the value, if that is a call.
    pub(crate) callee: Option<Callee>,
    /// Whether a tuple struct's or a variant's constructor has.
    pub(crate) is_constructed: bool,
}

impl Fact {
    /// Whether the mention may leave the place pointing at other buffers, which are not its own.
    pub(crate) fn retargets(&self) -> bool {
        self.is_mutated
            && match shape::referent(&self.ty) {
                Some((referent, _)) => self.is_changed_whole || shape::has_lifetimes(referent),
                None => shape::has_lifetimes(&self.ty),
            }
    }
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
    /// A variable that may get a guard.
    Variable(usize),
    /// It shows that the probe saw the function.
    Function,
    /// The same for its host code.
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
            Subject::Variable(number) => format!("v{number}"),
            Subject::Function => String::from("f"),
            Subject::HostCode => String::from("h"),
        }
    }
}

/// The facts of one function, by the names of their subjects. Code that `cfg` removes has none.
pub(crate) type Facts = BTreeMap<String, Fact>;

/// What the compiler has found a loop to use, in any of its instances.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Uses {
    pub(crate) arrays: Vec<UsedArray>,
    pub(crate) reduced: Vec<String>,
    /// The variables that all can read from the device.
    pub(crate) indirect: Vec<String>,
    pub(crate) can_panic: bool,
    pub(crate) is_refused: bool,
    /// Whether the host may run some of its iterations as they are written.
    pub(crate) stops: bool,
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
            indirect: (outputs[0].indirect.iter())
                .filter(|name| outputs.iter().all(|it| it.indirect.contains(*name)))
                .cloned()
                .collect(),
            can_panic: outputs.iter().any(|output| output.can_panic),
            stops: outputs.iter().any(|output| output.is_undoable),
            is_refused: outputs.iter().any(|output| output.refusal.is_some()),
        };
        Some(uses)
    }
}
