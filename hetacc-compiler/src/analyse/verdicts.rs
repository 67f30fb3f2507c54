//! Finds what decides a loop's checks, where that is only a part of its data, as the indices of a gather are.
//!
//! Invariant: two calls that have the same of that, and pass the hoisted checks, both panic or both do not.

use super::accesses::Found;
use super::body::Body;
use super::effects::{Effects, Object};
use super::meetings::Watched;
use super::slices::Slicer;
use crate::captures::input_name;
use crate::ir::Type;

/// What the checks that are not hoisted depend on, and the claims of a scatter.
#[derive(Clone)]
pub(crate) struct Evidence {
    /// The loop does not write them.
    pub(crate) arrays: Vec<usize>,
    pub(crate) inputs: Vec<usize>,
}

/// `None` if there are no such checks, or a second call with that evidence would only repeat the first.
pub(super) fn evidence(
    body: &Body<'_>,
    effects: &Effects<'_>,
    slicer: &Slicer<'_, '_>,
    found: &Found,
    watched: &[Watched],
) -> Option<Evidence> {
    ((found.can_panic || !watched.is_empty())
        && found.index_checks.is_empty()
        && effects.fallible.is_empty())
    .then_some(())?;
    let function = body.function;
    let checks = body.checks().map(|block| function.terminator(block));
    let checks = checks.filter(|check| {
        let mut known = found.hoisted_checks.iter().chain(&found.preconditions);
        known.all(|(site, _)| site != check)
    });
    let claims = watched.iter().flat_map(|it| {
        let place = [&it.address, &it.bytes]
            .into_iter()
            .filter_map(|value| Some(body.definition(value)?.0));
        place.chain(slicer.deciders(it.site.block))
    });
    let slice = slicer.slice(checks.chain(claims));
    // Two kernels may round differently, or make other NaNs.
    if (slice.iter()).any(|&site| {
        matches!(function[site].ty, None | Some(Type::Float(_))) && function[site].result.is_some()
    }) {
        return None;
    }
    let is_deciding = |&array: &usize| {
        (effects.touches.iter())
            .any(|it| it.object == Object::Array(array) && slice.contains(&it.site))
    };
    let arrays = Vec::from_iter((0..body.captures.arrays.len()).filter(is_deciding));
    let accesses = || found.accesses.iter();
    let is_stable = accesses().all(|it| !it.writes || !arrays.contains(&it.array));
    let reads_more =
        !watched.is_empty() || accesses().any(|it| !it.writes && !arrays.contains(&it.array));
    let is_mentioned = |&input: &usize| {
        let users = body.users(&input_name(input));
        users.iter().any(|site| slice.contains(site))
    };
    let inputs = Vec::from_iter((0..body.captures.inputs.len()).filter(is_mentioned));
    // The runtime compares their bytes, of which any other type may have padding.
    let are_numbers = inputs
        .iter()
        .all(|&it| body.captures.inputs[it].integer.is_some());
    (is_stable && reads_more && are_numbers).then_some(Evidence { arrays, inputs })
}
