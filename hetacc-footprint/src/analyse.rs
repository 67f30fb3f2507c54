//! The whole analysis, from a model and its inputs to a footprint.

use crate::interval::Interval;
use crate::lower::{self, Call, Site};
use crate::solver::Solver;
use crate::{Footprint, Model, NodeId, Scope, Undefined, constants, extents, races};

/// Works out what one call of a loop touches.
///
/// What cannot be decided within a fixed budget of steps gets the safe answer: not parallel, not
/// in bounds, a wider extent, or not overwritten.
///
/// # Errors
///
/// [`Undefined`] when the nest's bounds, a length or an output has no value for these inputs.
///
/// # Panics
///
/// If the model refers to a node, scope, array or input that does not exist.
pub fn analyse(model: &Model<'_>, inputs: &[i128]) -> Result<Footprint, Undefined> {
    let constants = constants::evaluate(model.nodes, inputs);
    let value = |&node: &NodeId| constants[node].ok_or(Undefined);
    let counts = counts(model, &constants).ok_or(Undefined)?;
    let outputs = model.outputs.iter().map(value).collect::<Result<_, _>>()?;
    let lengths: Vec<_> = model.lengths.iter().map(value).collect::<Result<_, _>>()?;
    if lengths.iter().any(|&length| length < 0) {
        return Err(Undefined);
    }

    let solver = &Solver::new();
    let sites = if counts.contains(&0) {
        Vec::new()
    } else {
        let counters: Vec<_> = counts
            .iter()
            .map(|&count| Interval::new(0, i128::from(count) - 1))
            .collect();
        lower::sites(
            &Call {
                model,
                constants: &constants,
                lengths: &lengths,
                solver,
            },
            &counters,
        )
    };
    let conflict = races::first_conflict(model, &sites, solver);
    let in_bounds =
        |site: &Site| !site.wraps && site.region.proves(&site.index, site.valid, solver);
    let extent = |array| extents::extent(array, &sites, solver);
    Ok(Footprint {
        counts,
        outputs,
        depth: conflict.map_or(model.nest, |(level, _)| level),
        conflict: conflict.map(|(_, conflict)| conflict),
        in_bounds: sites
            .iter()
            .filter(|site| site.access.hoisted)
            .all(in_bounds),
        arrays: (0..lengths.len()).map(extent).collect(),
    })
}

fn counts(model: &Model<'_>, constants: &[Option<i128>]) -> Option<Vec<u64>> {
    let count = |scope: &Scope| {
        let &Scope::Loop { span, step, .. } = scope else {
            return None;
        };
        let step = constants[step].filter(|&step| step > 0)?.unsigned_abs();
        u64::try_from(constants[span]?.max(0).unsigned_abs().div_ceil(step)).ok()
    };
    let counts: Vec<_> = model.scopes[..model.nest]
        .iter()
        .map(count)
        .collect::<Option<_>>()?;
    let product = counts
        .iter()
        .try_fold(1u64, |product, &count| product.checked_mul(count));
    (product.is_some() || counts.contains(&0)).then_some(counts)
}
