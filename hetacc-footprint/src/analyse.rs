//! The whole analysis, from a model and its inputs to a footprint.

use crate::extents::extent;
use crate::interval::Interval;
use crate::lower::{self, Call, Site};
use crate::solver::Solver;
use crate::{Extent, Footprint, Model, NodeId, Scope, Undefined, constants, races};
use std::ops::Range;

/// Works out what one call of a loop touches.
///
/// What cannot be decided within a fixed budget of steps gets the safe answer: not parallel, not
/// in bounds, a wider extent, or not replaced.
///
/// # Errors
///
/// [`Undefined`] when the nest's bounds, a length or an output has no value for these inputs.
///
/// # Panics
///
/// If the model refers to a node, scope, array or input that does not exist.
pub fn analyse(model: &Model<'_>, inputs: &[i128]) -> Result<Footprint, Undefined> {
    let sizes = Sizes::of(model, inputs)?;
    let solver = &Solver::new();
    let sites = sizes.sites(model, 0..u64::MAX, solver);
    let conflict = races::first_conflict(model, &sites, solver);

    Ok(Footprint {
        outputs: values(model.outputs, &sizes.constants)?,
        depth: conflict.map_or(model.nest, |(level, _)| level),
        conflict: conflict.map(|(_, conflict)| conflict),
        in_bounds: are_in_bounds(&sites, solver),
        arrays: sizes.extents(&sites, solver),
        inner_steps: inner_steps(model, &sizes.constants),
        longest_inner: longest_inner(model, &sizes.constants),
        counts: sizes.counts,
    })
}

/// As [`Footprint::is_unhindered`], and quicker than the whole footprint. It is false where that is [`Undefined`].
///
/// # Panics
///
/// As for [`analyse`].
pub fn is_unhindered(model: &Model<'_>, inputs: &[i128]) -> bool {
    Sizes::of(model, inputs).is_ok_and(|sizes| {
        let solver = &Solver::new();
        let sites = sizes.sites(model, 0..u64::MAX, solver);
        values(model.outputs, &sizes.constants).is_ok_and(|all| all.iter().all(|&it| it >= 0))
            && are_in_bounds(&sites, solver)
            && races::first_conflict(model, &sites, solver).is_none()
    })
}

fn are_in_bounds(sites: &[Site], solver: &Solver) -> bool {
    let mut hoisted = sites.iter().filter(|site| site.access.hoisted);
    hoisted.all(|site| !site.wraps && site.region.proves(&site.index, site.valid, solver))
}

/// What the iterations do to each array whose outermost counter is in `outer`.
///
/// # Errors
///
/// As for [`analyse`].
pub fn extents(
    model: &Model<'_>,
    inputs: &[i128],
    outer: Range<u64>,
) -> Result<Vec<Extent>, Undefined> {
    let sizes = Sizes::of(model, inputs)?;
    let solver = &Solver::new();
    Ok(sizes.extents(&sizes.sites(model, outer, solver), solver))
}

/// What depends on the inputs alone.
struct Sizes {
    constants: Vec<Option<i128>>,
    counts: Vec<u64>,
    lengths: Vec<i128>,
}

impl Sizes {
    fn of(model: &Model<'_>, inputs: &[i128]) -> Result<Sizes, Undefined> {
        let constants = constants::evaluate(model.nodes, inputs);
        let lengths = values(model.lengths, &constants)?;
        if lengths.iter().any(|&length| length < 0) {
            return Err(Undefined);
        }
        Ok(Sizes {
            counts: counts(model, &constants).ok_or(Undefined)?,
            constants,
            lengths,
        })
    }

    fn sites(&self, model: &Model<'_>, outer: Range<u64>, solver: &Solver) -> Vec<Site> {
        let wanted = std::iter::once(outer).chain(std::iter::repeat(0..u64::MAX));
        let counters: Vec<_> = (self.counts.iter().zip(wanted))
            .map(|(&count, wanted)| {
                Interval::new(wanted.start.into(), i128::from(wanted.end.min(count)) - 1)
            })
            .collect();
        if counters.iter().any(|counter| counter.is_empty()) {
            return Vec::new();
        }
        let call = Call {
            model,
            constants: &self.constants,
            lengths: &self.lengths,
            solver,
        };
        lower::sites(&call, &counters)
    }

    fn extents(&self, sites: &[Site], solver: &Solver) -> Vec<Extent> {
        let extent = |array| extent(array, sites, solver);
        (0..self.lengths.len()).map(extent).collect()
    }
}

fn values(nodes: &[NodeId], constants: &[Option<i128>]) -> Result<Vec<i128>, Undefined> {
    let value = |&node: &NodeId| constants[node].ok_or(Undefined);
    nodes.iter().map(value).collect()
}

/// How often a loop runs, if that depends on the inputs alone.
fn count(scope: &Scope, constants: &[Option<i128>]) -> Option<u64> {
    let &Scope::Loop { span, step, .. } = scope else {
        return None;
    };
    let step = constants[step].filter(|&step| step > 0)?.unsigned_abs();
    u64::try_from(constants[span]?.max(0).unsigned_abs().div_ceil(step)).ok()
}

fn inner_steps(model: &Model<'_>, constants: &[Option<i128>]) -> u64 {
    let mut steps = vec![1_u64; model.nest];
    for scope in &model.scopes[model.nest..] {
        let around = match *scope {
            Scope::Loop { parent, .. } => parent.map_or(1, |parent| steps[parent]),
            Scope::Guard { parent, .. } => steps[parent],
        };
        steps.push(around.saturating_mul(count(scope, constants).unwrap_or(1)));
    }
    steps.into_iter().max().unwrap_or(1)
}

fn longest_inner(model: &Model<'_>, constants: &[Option<i128>]) -> Option<u64> {
    let mut has_loop = vec![false; model.scopes.len()];
    let mut longest = None;
    for (id, scope) in model.scopes.iter().enumerate().skip(model.nest).rev() {
        match *scope {
            Scope::Guard { parent, .. } => has_loop[parent] |= has_loop[id],
            Scope::Loop { parent, .. } => {
                has_loop[parent?] = true;
                if !has_loop[id] {
                    longest = longest.max(Some(count(scope, constants)?));
                }
            }
        }
    }
    longest
}

fn counts(model: &Model<'_>, constants: &[Option<i128>]) -> Option<Vec<u64>> {
    let mut counts = Vec::new();
    for scope in &model.scopes[..model.nest] {
        // The header of a loop inside an empty one is never evaluated.
        counts.push(count(scope, constants).or(counts.contains(&0).then_some(0))?);
    }
    let product = counts
        .iter()
        .try_fold(1u64, |product, &count| product.checked_mul(count));
    (product.is_some() || counts.contains(&0)).then_some(counts)
}
