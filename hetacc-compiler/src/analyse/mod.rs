//! Finds a loop's nest, its reductions and its accesses, once its captures are parameters.
//!
//! The steps are `effects` (what memory each instruction touches), `evolution` (each integer as a
//! polynomial in the loops' counters), `reductions`, `nest`, `scratch`, `accesses`, `scans` and `inner`. Whether iterations meet
//! in an array depends on a call's sizes, and is left to `hetacc-footprint`.
//!
//! Invariant: whatever is not understood is a refusal, or a value that could be anything. So a new
//! LLVM can cost speed, and never a result.

mod accesses;
mod atomics;
mod body;
mod chains;
mod conditions;
mod dependences;
mod effects;
mod evolution;
mod expressions;
mod flags;
mod hoisting;
mod inductions;
mod inner;
mod model;
mod nest;
mod objects;
mod reductions;
mod scans;
mod scratch;
mod slices;
mod terms;

pub(crate) use accesses::{Access, IndexCheck};
pub(crate) use atomics::Atomic;
pub(crate) use body::Induction;
pub(crate) use chains::Update;
pub(crate) use expressions::Expression;
pub(crate) use hoisting::{Element, Hoist};
pub(crate) use inner::Inner;
pub(crate) use model::Model;
pub(crate) use nest::Level;
pub(crate) use reductions::Reduction;
pub(crate) use scans::Measure;
pub(crate) use terms::Stride;

use crate::Directive;
use crate::captures::Captures;
use crate::cfg::{Cfg, LoopId};
use crate::ir::{Module, Site};
use crate::refusal::{Cause, Located};
use body::Body;
use evolution::Evolution;
use slices::Slicer;

/// All that is known about a loop.
pub(crate) struct Analysis {
    pub(crate) cfg: Cfg,
    /// The loops that may run in parallel, from the outermost.
    pub(crate) levels: Vec<Level>,
    /// With the scans. Those that are chains come first.
    pub(crate) reductions: Vec<Reduction>,
    pub(crate) measure: Option<Measure>,
    pub(crate) atomics: Vec<Atomic>,
    /// Those to arrays.
    pub(crate) accesses: Vec<Access>,
    pub(crate) inner: Vec<Inner>,
    /// The arrays of which each thread has a copy, which all iterations but the last use.
    pub(crate) scratch: Vec<usize>,
    /// If there are any, the number of each level's iterations.
    pub(crate) counts: Vec<Expression>,
    /// The loops that may never end.
    pub(crate) unbounded: Vec<LoopId>,
    /// The branches to a panic that the footprint rules out, each with the value of its condition then.
    pub(crate) hoisted_checks: Vec<(Site, bool)>,
    /// Those before the loop. No kernel runs unless they pass.
    pub(crate) preconditions: Vec<(Site, bool)>,
    pub(crate) index_checks: Vec<IndexCheck>,
    /// Whether anything else in an iteration can panic.
    pub(crate) can_panic: bool,
    pub(crate) speculation: Speculation,
    /// The instructions of an innermost iteration.
    pub(crate) size: usize,
    /// Whether that has no loop.
    pub(crate) is_straight: bool,
    /// Whether it has a variable in memory.
    pub(crate) uses_stack: bool,
    /// Whether an inner loop may be skipped, or left before its end.
    pub(crate) may_skip_steps: bool,
    pub(crate) model: Model,
}

/// Whether an iteration may panic where the serial loop would not, under the runtime's name for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Speculation {
    Never,
    /// Only at a check that the footprint can rule out.
    UnlessInBounds,
    /// The loop writes nothing, so it can then be run again.
    Repeatable,
}

impl Analysis {
    pub(crate) fn is_written(&self, array: usize) -> bool {
        (self.accesses.iter()).any(|access| access.array == array && access.writes)
    }

    /// Whether the reductions, other than scans, fix the order of their leaves.
    pub(crate) fn is_ordered(&self) -> bool {
        self.reductions
            .iter()
            .any(|it| it.scanned.is_none() && it.fold.is_ordered())
    }
}

pub(crate) fn analyse(
    module: &Module,
    captures: &Captures,
    directive: &Directive,
) -> Result<Analysis, Located> {
    let body = Body::of(&module.function, captures)?;
    let effects = effects::effects(&body, module)?;
    let mut evolution = Evolution::of(&body);
    let chains = reductions::chains(&body, directive)?;
    let mut levels = nest::levels(&body, &evolution, &effects, &chains, directive.depth)?;
    if levels.len() < directive.least_depth() {
        return Err(Cause::Shallow(levels.len()).into());
    }
    let mut scratch = Vec::new();
    let has_scans = chains.iter().any(|(it, _)| it.scanned.is_some());
    if !has_scans && !directive.is_vouched_for && directive.parts.is_empty() {
        let has_totals = !chains.is_empty() || !captures.updates.all.is_empty();
        for depth in (directive.least_depth()..=levels.len()).rev() {
            scratch = scratch::find(
                &body,
                &mut evolution,
                &effects.touches,
                &levels[..depth],
                has_totals,
            );
            if !scratch.is_empty() {
                levels.truncate(depth);
                break;
            }
        }
    }
    let counts = levels
        .iter()
        .filter(|_| !scratch.is_empty())
        .map(|level| expressions::expression(&evolution, evolution.counts[level.id].as_ref()?));
    let counts = counts.collect::<Option<_>>().ok_or(Cause::Uncounted)?;
    let innermost = levels[levels.len() - 1].id;
    let slicer = Slicer::of(&body, &effects);
    let scans = Vec::from_iter(chains.iter().filter(|(it, _)| it.scanned.is_some()));
    let counters = Vec::from_iter(
        scans
            .iter()
            .filter_map(|scan| scans::counter(&body, &slicer, scan, innermost)),
    );
    let mut found = accesses::find(
        &body,
        &mut evolution,
        &effects.touches,
        &levels,
        &counters,
        &scratch,
        directive.is_vouched_for,
    )?;
    found.model.vouched = directive.vouched();
    let measure = (!scans.is_empty())
        .then(|| scans::measure(&body, &slicer, &scans, &levels, &found.accesses))
        .transpose()?;
    dependences::check(&body, &evolution, &found, levels[0].id, directive)?;
    let mut reductions = Vec::from_iter(chains.iter().map(|(reduction, _)| reduction.clone()));
    reductions.extend(reductions::in_memory(&body)?);
    let atomics = atomics::find(&body, &found.accesses)?;
    let is_total = |site: &Site| {
        reductions
            .iter()
            .any(|it| it.fold.is_wide() && it.updates.iter().any(|it| it.site == *site))
    };
    let has_function = reductions
        .iter()
        .any(|it| matches!(it.fold, crate::fold::Fold::Custom(_)));
    let can_panic = found.can_panic
        || has_function
        || !effects.fallible.iter().all(is_total)
        || atomics.iter().any(|it| it.operation.is_checked);
    let is_repeatable = !found.accesses.iter().any(|access| access.writes);
    let mut speculation = if has_function && is_repeatable {
        Speculation::Repeatable
    } else {
        Speculation::Never
    };
    if let Some(name) = &captures.speculated {
        speculation = match is_repeatable {
            true => Speculation::Repeatable,
            false if !found.can_panic => Speculation::UnlessInBounds,
            false => return Err(Cause::Guard(name.clone()).into()),
        };
    }
    for (reduction, flag) in chains.iter().filter(|(_, chain)| chain.is_flag) {
        let guarded = flags::guarded(&body, &effects, &slicer, flag);
        let guarded = guarded.map_err(|site| {
            directive
                .cause_of_carrying(&reduction.name)
                .at(&body.function[site])
        })?;
        speculation = match guarded
            .iter()
            .find(|site| found.hoisted_checks.iter().all(|(it, _)| it != *site))
        {
            _ if guarded.is_empty() => speculation,
            _ if is_repeatable => Speculation::Repeatable,
            None => Speculation::UnlessInBounds,
            Some(&site) => {
                return Err(Cause::Guard(reduction.name.clone()).at(&body.function[site]));
            }
        };
    }
    let search = inner::Search {
        body: &body,
        evolution: &evolution,
        effects: &effects,
        found: &found,
        reductions: &reductions,
        level: innermost,
    };
    let inner = if scans.is_empty() {
        search.all()
    } else {
        Vec::new()
    };
    let mut serial =
        (0..body.cfg.loops.len()).filter(|&id| levels.iter().all(|level| level.id != id));
    let is_straight = serial.clone().next().is_none()
        && effects
            .fallible
            .iter()
            .all(|&site| body.function[site].calls("hetacc."));
    let may_skip_steps = serial.any(|id| {
        let natural = body.cfg.loops[id];
        let is_certain = natural.parent.is_none_or(|parent| {
            body.cfg
                .dominates(natural.header, body.cfg.loops[parent].latch)
        });
        !is_certain || evolution.counts[id].is_none() || body.early_exit(id).is_some()
    });
    Ok(Analysis {
        size: body.size(innermost),
        uses_stack: effects
            .touches
            .iter()
            .any(|it| it.object.is_local() && !body.cfg.is_doomed[it.site.block]),
        unbounded: evolution.unbounded,
        cfg: body.cfg,
        levels,
        reductions,
        measure,
        atomics,
        accesses: found.accesses,
        inner,
        scratch: scratch.iter().map(|it| it.array).collect(),
        counts,
        hoisted_checks: found.hoisted_checks,
        preconditions: found.preconditions,
        index_checks: found.index_checks,
        can_panic,
        speculation,
        is_straight,
        may_skip_steps,
        model: found.model,
    })
}
