//! What a loop's mark says. It travels in the IR, so a crate that instantiates another's loop has it too.

use crate::refusal::Cause;
use hetacc_kernels::shadow;
use serde::{Deserialize, Serialize};

/// The clauses that bear on a loop's code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Directive {
    /// Tells the loop from all others in the source.
    pub site: u64,
    /// How many loops may be in the nest.
    pub depth: usize,
    /// Whether exactly so many must be.
    pub is_collapsed: bool,
    /// Whether it has `unsafe(independent)`, which some devices check.
    pub claims_independence: bool,
    /// Whether its types keep its iterations apart, as `rayon`'s do.
    pub is_independent_by_type: bool,
    /// Whether the program as it is written may take its iterations in another order.
    pub has_no_order: bool,
    /// Whether it ends once it has its result where it runs as it is written, as `any` does.
    pub stops_early: bool,
    /// Whether the host may run it as it is written, for an iteration that comes to code which no device can run.
    pub may_stop: bool,
    /// Whether its closure has only a stretch of its items, and the host can take it up at any.
    pub is_resumed: bool,
    /// Whether the function of its reduction gives the same for operands in any order.
    pub commutes: bool,
    /// The sort that it stands for.
    pub sort: Option<Sort>,
    /// Whether it has `fast_math`.
    pub has_fast_math: bool,
    /// The places that `reduction` names, such as `self.sum`.
    pub reduced: Vec<String>,
    /// Those that `scan` names.
    pub scanned: Vec<String>,
    /// Those that `atomic` names.
    pub atomic: Vec<String>,
    /// Whether the program tests that a reduction's function is associative.
    pub tests_claims: bool,
    /// The sites of the loops that it stands for, if it is fused.
    pub parts: Vec<u64>,
    /// Those that `copyin` names.
    pub read_only: Vec<String>,
    /// Those that `present` names.
    pub present: Vec<String>,
    /// The variables that nothing reads after the loop.
    pub discarded: Vec<String>,
    /// Those that `private` names.
    pub private: Vec<String>,
    /// The variables whose values may be on the device when it starts, if they are floats.
    pub indirect: Vec<String>,
    /// What earlier readings of the loop have shown it to need.
    #[serde(skip)]
    pub inferred: Inferred,
}

/// A sort. The runtime's description has the same fields.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sort {
    /// The size of its key, if that is an integer. Otherwise it compares.
    pub key_bytes: Option<usize>,
    /// Whether it has the serial result only if equal elements are identical.
    pub checks_ties: bool,
    /// Whether it runs on the CPU's threads as it is written.
    pub is_parallel: bool,
}

/// The ways of reading a loop that no clause asks for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inferred {
    /// The places of the variables that each iteration sets before it reads them.
    pub(crate) private: Vec<Vec<u64>>,
    /// The arrays whose updates are atomic where that changes no bit.
    pub(crate) atomic: Vec<String>,
    /// The arrays that it writes at computed places, with a check as it runs.
    pub(crate) scattered: Vec<String>,
    /// The arrays of counters whose reads are given their serial values.
    pub(crate) ranked: Vec<String>,
    /// If it is a rehearsal, the shadows that it fills, by their arrays.
    pub(crate) rehearsed: Vec<(usize, shadow::Kind)>,
    /// Whether its prints have become markers.
    pub(crate) prints: bool,
    /// Whether a captured value needs a deep copy, since the loop follows a pointer in it that has no fixed place.
    pub(crate) copies_values: bool,
    /// Whether what `private` names is checked as the loop runs, since it could not be shown.
    pub(crate) tracks_private: bool,
    /// Whether the iterations whose elements all others read are checked to change nothing.
    pub(crate) inspects: bool,
    /// Whether the length of each `Vec` that it pushes onto is a scan, since not all iterations push alike.
    pub(crate) scans_pushes: bool,
    /// Whether it is read to be rearranged, or has been. Only the footprint then judges its arrays.
    pub(crate) is_rearranged: bool,
    /// Whether it runs only where its checks are known to pass, and its scatters not to meet.
    pub(crate) is_trusted: bool,
    /// Whether it may have scratch arrays all the same, since its iterations are those that were written.
    pub(crate) keeps_scratch: bool,
    /// It runs only where its premises hold, so its analysis may add one.
    pub(crate) is_a_stage: bool,
}

impl Directive {
    /// Why a loop is refused that carries this variable, and not as a reduction does.
    pub(crate) fn cause_of_carrying(&self, name: &str) -> Cause {
        if names(&self.scanned, name) || names(&self.reduced, name) {
            Cause::Misused(name.to_owned())
        } else {
            Cause::Carried(Some(name.to_owned()))
        }
    }

    /// Whether any array's updates may be atomic.
    pub(crate) fn has_atomics(&self) -> bool {
        !self.atomic.is_empty() || !self.inferred.atomic.is_empty()
    }

    /// How many loops of the nest must run in parallel for any to.
    pub(crate) fn least_depth(&self) -> usize {
        if self.is_collapsed { self.depth } else { 1 }
    }

    pub(crate) fn is_vouched_for(&self) -> bool {
        self.claims_independence || self.is_independent_by_type
    }

    /// How many loops, from the outermost, the author or their types vouch for.
    pub(crate) fn vouched(&self) -> usize {
        if self.is_vouched_for() {
            self.least_depth()
        } else {
            0
        }
    }
}

/// Whether one of a clause's places is the capture with this name, or has it as a field or behind a link.
///
/// rustc joins a captured place's fields with `__`, which a name may have in it too.
pub(crate) fn names(places: &[String], capture: &str) -> bool {
    places.iter().any(|place| {
        let place = place.replace("r#", "").replace("__", ".");
        let rest = capture.strip_prefix(place.trim_start_matches('.'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    })
}
