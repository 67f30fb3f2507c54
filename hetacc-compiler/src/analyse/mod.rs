//! Finds a loop's nest, its reductions and its accesses, once its captures are parameters.
//!
//! The steps are `effects` (what memory each instruction touches), `evolution` (each integer as a
//! polynomial in the loops' counters), `reductions`, `nest`, `shadows`, `meetings`, `scratch`, `pivots`, `accesses`, `scans` and `inner`. Whether iterations meet
//! in an array depends on a call's sizes, and is left to `hetacc-footprint`.
//!
//! Invariant: whatever is not understood is a refusal, or a value that could be anything. So a new
//! LLVM can cost speed, and never a result.

mod accesses;
mod appends;
mod atomics;
mod body;
mod chains;
mod conditions;
mod dependences;
mod divergence;
mod effects;
mod evolution;
mod expressions;
mod flags;
mod hoisting;
mod inductions;
mod inner;
mod meetings;
mod model;
mod nest;
mod objects;
mod pivots;
mod products;
pub(crate) mod rearrange;
mod records;
mod reductions;
mod scans;
mod scratch;
mod shadows;
mod sharing;
mod slices;
mod sorts;
mod stack;
mod study;
mod terms;
mod usual;
mod verdicts;
mod windows;

pub(crate) use accesses::{Access, IndexCheck};
pub(crate) use appends::{Appended, Pushes};
pub(crate) use atomics::Atomic;
pub(crate) use chains::Update;
pub(crate) use expressions::Expression;
pub(crate) use hoisting::{Element, Hoist, Hoistable};
pub(crate) use inner::Inner;
pub(crate) use meetings::{Meetings, Watched};
pub(crate) use model::Model;
pub(crate) use nest::Level;
pub(crate) use products::Format;
pub(crate) use records::Record;
pub(crate) use reductions::Reduction;
pub(crate) use scans::Measure;
pub(crate) use shadows::Shadow;
pub(crate) use sharing::{Recurrence, Sharing};
pub(crate) use sorts::Sorted;
pub(crate) use terms::Stride;
pub(crate) use verdicts::Evidence;
pub(crate) use windows::Window;

use crate::Directive;
use crate::captures::Captures;
use crate::cfg::{Cfg, LoopId};
use crate::ir::{Module, Site, Value};
use crate::link::REDUCED;
use crate::refusal::{Cause, Located, Problems};
use crate::symbols::DOMAIN;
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
    /// For each of those that is a sum, the most that an iteration is known to add.
    pub(crate) most_added: Vec<Option<u64>>,
    pub(crate) measure: Option<Measure>,
    pub(crate) atomics: Vec<Atomic>,
    /// Those to arrays.
    pub(crate) accesses: Vec<Access>,
    pub(crate) inner: Vec<Inner>,
    /// Whether each marked inner reduction goes by lanes. One that did so in only one form of a loop would have other bits there.
    pub(crate) has_all_lanes: bool,
    pub(crate) records: Vec<Record>,
    pub(crate) window: Option<Window>,
    /// If some of the nest's iterations have no effect, the instructions that tell those, and their result.
    pub(crate) domain: Option<(Vec<Site>, Value)>,
    pub(crate) shadows: Vec<Shadow>,
    pub(crate) meetings: Meetings,
    pub(crate) is_a_rehearsal: bool,
    pub(crate) appended: Vec<Appended>,
    pub(crate) sorted: Option<Sorted>,
    /// Whether it has `unsafe(independent)`.
    pub(crate) has_claim: bool,
    /// Whether some iterations may be pivots.
    pub(crate) may_have_pivots: bool,
    pub(crate) pivots: Option<Pivots>,
    /// The arrays of which each thread has a copy. Unless one has a shadow, the last iteration uses the array itself.
    pub(crate) scratch: Vec<usize>,
    /// If there are any, or any shadows, the number of each level's iterations.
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
    /// What decides whether it does, if calls may have that in common.
    pub(crate) evidence: Option<Evidence>,
    pub(crate) speculation: Speculation,
    /// The instructions of an innermost iteration.
    pub(crate) size: usize,
    /// Whether that has no loop.
    pub(crate) is_straight: bool,
    /// Whether it has a variable in memory.
    pub(crate) uses_stack: bool,
    /// Whether it calls a function that may panic.
    pub(crate) has_fallible_calls: bool,
    /// For each level, whether its iterations all take the same branches.
    pub(crate) is_uniform: Vec<bool>,
    /// Whether an inner loop may be skipped, or left before its end.
    pub(crate) may_skip_steps: bool,
    pub(crate) model: Model,
    /// What a stage's inner loops presume.
    pub(crate) premise: Option<Model>,
}

/// The iterations that a first phase runs, to check that they change nothing.
pub(crate) struct Pivots {
    /// The input that is 0 in that phase.
    pub(crate) phase: usize,
    /// An iteration is one if any of these levels has that counter.
    pub(crate) counters: Vec<(usize, Expression)>,
    pub(crate) stores: Vec<Site>,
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
    /// Whether the loop's code writes it.
    pub(crate) fn is_written(&self, array: usize) -> bool {
        (self.accesses.iter()).any(|access| access.array == array && access.writes)
            || self.shadow_at(array).is_some()
    }

    /// Whether a call changes it, be that through a shadow.
    pub(crate) fn changes(&self, array: usize) -> bool {
        self.is_written(array)
            || self
                .shadows
                .iter()
                .any(|it| it.subject == array && !it.kind.is_temporary())
    }

    /// The shadow in which it records what it prints.
    pub(crate) fn output(&self) -> Option<&Shadow> {
        self.shadows.iter().find(|it| it.subject == it.array)
    }

    /// Whether the code for its shadows may stop an iteration.
    pub(crate) fn stops_for_shadows(&self) -> bool {
        !self.meetings.watched.is_empty() || self.output().is_some()
    }

    /// Whether it reads counters that it updates.
    pub(crate) fn has_ranks(&self) -> bool {
        self.shadows.iter().any(Shadow::is_ranks)
    }

    /// The shadow that this array is.
    pub(crate) fn shadow_at(&self, array: usize) -> Option<&Shadow> {
        self.shadows.iter().find(|it| it.array == array)
    }

    pub(crate) fn private_shadows(&self) -> impl Iterator<Item = &Shadow> {
        self.shadows.iter().filter(|it| it.is_private())
    }

    /// Whether each thread's copy of it is checked as the loop runs.
    pub(crate) fn is_tracked(&self, array: usize) -> bool {
        self.private_shadows().any(|it| it.subject == array)
    }

    /// Whether a reduction or a scan has a function of the user's.
    pub(crate) fn has_function(&self) -> bool {
        (self.reductions.iter()).any(|it| matches!(it.fold, crate::fold::Fold::Custom(_)))
    }

    /// Whether the reductions, other than scans, fix the order of their leaves.
    pub(crate) fn is_ordered(&self) -> bool {
        self.reductions
            .iter()
            .any(|it| it.scanned.is_none() && it.fold.is_ordered())
    }
}

/// A loop that has `problems`, or gets any, is refused with one more.
pub(crate) fn analyse(
    module: &Module,
    captures: &Captures,
    directive: &Directive,
    problems: &mut Problems,
) -> Result<Analysis, Located> {
    let body = Body::of(&module.function, captures)?;
    let effects = effects::effects(&body, module, problems)?;
    let mut evolution = Evolution::of(&body);
    let chains = reductions::chains(&body, directive, problems);
    let mut levels = nest::levels(
        &body,
        &evolution,
        &effects,
        &chains,
        directive.depth,
        !problems.is_empty(),
    )?;
    let claimed = levels
        .get(..directive.least_depth())
        .ok_or(Cause::Shallow(levels.len()))?;
    let mut shadows = shadows::find(&body, &mut evolution, &effects.touches, claimed, directive)?;
    let slicer = Slicer::of(&body, &effects);
    let tracked = Vec::from_iter(
        shadows
            .iter()
            .filter(|it| it.is_private())
            .map(|it| it.subject),
    );
    let scan = chains.iter().find(|(it, _)| it.scanned.is_some());
    if !tracked.is_empty() {
        levels.truncate(directive.least_depth());
        scan.map_or(Ok(()), |(scan, _)| Err(Cause::Misused(scan.name.clone())))?;
    }
    let meetings = meetings::find(
        &body,
        &mut evolution,
        &slicer,
        &effects.touches,
        &mut levels,
        &mut shadows,
        directive,
    )?;
    let has_temporaries = shadows.iter().any(|it| it.kind.is_temporary());
    let prints = shadows.iter().any(|it| it.subject == it.array);
    let has_totals = !chains.is_empty() || !captures.updates.all.is_empty() || !problems.is_empty();
    let is_rearranged = directive.inferred.is_rearranged;
    let is_plain = !directive.is_vouched_for()
        && directive.parts.is_empty()
        && !is_rearranged
        && !has_temporaries;
    let mut scratch = Vec::new();
    for depth in (directive.least_depth()..=levels.len())
        .rev()
        .filter(|_| is_plain && scan.is_none() || directive.inferred.keeps_scratch)
    {
        scratch = scratch::find(
            &body,
            &mut evolution,
            &effects.touches,
            &levels[..depth],
            has_totals,
            &shadows,
        );
        if !scratch.is_empty() {
            levels.truncate(depth);
            break;
        }
    }
    let copied = Vec::from_iter(
        scratch
            .iter()
            .map(|it| it.array)
            .chain(tracked.iter().copied()),
    );
    let counts = levels
        .iter()
        .filter(|_| !copied.is_empty() || has_temporaries)
        .map(|level| expressions::expression(&evolution, evolution.counts[level.id].as_ref()?));
    let counts = counts.collect::<Option<_>>().ok_or(Cause::Uncounted)?;
    let stores = pivots::stores(&body, &effects.touches)
        .filter(|_| is_plain && !has_totals && copied.is_empty());
    let candidates = stores.as_ref().map_or(Vec::new(), |_| {
        pivots::find(&body, &mut evolution, &effects.touches, &levels)
    });
    let pivots = captures
        .phase
        .zip(stores)
        .filter(|_| !candidates.is_empty())
        .and_then(|(phase, stores)| {
            let counters = candidates
                .iter()
                .map(|it| Some((it.level, expressions::expression(&evolution, &it.counter)?)));
            Some(Pivots {
                phase,
                counters: counters.collect::<Option<_>>()?,
                stores,
            })
        });
    let innermost = levels[levels.len() - 1].id;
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
        accesses::Exemptions {
            counters: &counters,
            scans_pushes: directive.inferred.scans_pushes,
            scratch: &scratch,
            shadows: &shadows,
            meetings: &meetings.exempt,
            pivots: if pivots.is_some() { &candidates } else { &[] },
            is_vouched_for: directive.is_vouched_for(),
        },
        &[],
    )?;
    found.model.vouched = directive.vouched();
    let measure = (!scans.is_empty())
        .then(|| scans::measure(&body, &slicer, &scans, &levels, &found.accesses))
        .transpose()?;
    if is_rearranged {
        found.hoist_even_accesses();
    } else {
        dependences::check(&body, &evolution, &found, levels[0].id, directive, problems);
    }
    if let Some(last) = problems.pop() {
        return Err(last);
    }
    let mut reductions = Vec::from_iter(chains.iter().map(|(reduction, _)| reduction.clone()));
    reductions.extend(reductions::in_memory(&body)?);
    let atomics = atomics::find(&body, &found.accesses, &shadows)?;
    // Such a call is made again if another thread takes slots meanwhile, which would count its totals twice.
    if let Some(shadow) = shadows.iter().find(|shadow| {
        atomics
            .iter()
            .any(|it| it.is_std && it.array == shadow.subject)
    }) && !reductions.is_empty()
    {
        return Err(Cause::Counter(captures.arrays[shadow.subject].name.clone()).into());
    }
    let appended = appends::find(&body, &reductions, &found.accesses, innermost)?;
    if directive.has_no_order
        && (!appended.is_empty() || reductions.iter().any(Reduction::shows_order))
    {
        return Err(Cause::Unordered.into());
    }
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
        || pivots.is_some()
        || !meetings.watched.is_empty()
        || prints
        || !effects.fallible.iter().all(is_total)
        || atomics.iter().any(|it| it.operation.is_checked);
    let is_repeatable = shadows.is_empty() && !found.accesses.iter().any(|access| access.writes);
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
    if directive.stops_early {
        // The later items must leave no trace, and must end.
        if !is_repeatable || reductions.len() > 1 || !evolution.unbounded.is_empty() {
            return Err(Cause::Overrun.into());
        }
        speculation = Speculation::Repeatable;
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
    let mut search = inner::Search {
        body: &body,
        evolution: &mut evolution,
        effects: &effects,
        found: &found,
        reductions: &reductions,
        alike: &meetings.alike,
        level: innermost,
        has_fast_math: directive.has_fast_math,
        margins: directive.inferred.is_a_stage.then(Vec::new),
    };
    let inner = if scans.is_empty() && tracked.is_empty() && pivots.is_none() && !has_temporaries {
        search.all()
    } else {
        Vec::new()
    };
    let presumed = search.margins.filter(|it| !it.is_empty()).map(|margins| {
        let exemptions = accesses::Exemptions::default();
        accesses::find(
            &body,
            &mut evolution,
            &[],
            &levels[..1],
            exemptions,
            &margins,
        )
        .map(|it| it.model)
    });
    let window = windows::find(&body, &mut evolution, &levels, &found.accesses);
    let inductions = Vec::from_iter(levels.iter().flat_map(|it| &evolution.inductions[it.id]));
    let slice = |value: &Value| body.slice(value, &inductions);
    let records = records::find(&body, &found.accesses, innermost, slice);
    let domain = body
        .instructions()
        .find(|(_, it)| it.calls(DOMAIN))
        .and_then(|(_, marker)| {
            let (_, condition) = marker.call()?.1.first()?;
            Some((slice(condition)?, condition.clone()))
        });
    let mut serial =
        (0..body.cfg.loops.len()).filter(|&id| levels.iter().all(|level| level.id != id));
    let has_fallible_calls = !effects
        .fallible
        .iter()
        .all(|&site| body.function[site].calls("hetacc."));
    let has_loops = serial.clone().next().is_some();
    let is_uniform = levels.iter().map(|level| {
        divergence::is_uniform(&body, &evolution, &levels, level.id, &found.hoisted_checks)
    });
    let is_uniform = is_uniform.collect();
    let may_skip_steps = serial.any(|id| {
        let natural = body.cfg.loops[id];
        let is_certain = natural.parent.is_none_or(|parent| {
            body.cfg
                .dominates(natural.header, body.cfg.loops[parent].latch)
        });
        !is_certain || evolution.counts[id].is_none() || body.early_exit(id).is_some()
    });
    let marks = body.instructions().filter(|(_, it)| it.calls(REDUCED));
    let by_lanes = inner.iter().filter_map(|it| it.folds.as_ref()).flatten();
    let mut analysis = Analysis {
        has_all_lanes: marks.count() == by_lanes.count(),
        // A call with a verdict has no shadows, and only owners can be done without.
        evidence: verdicts::evidence(&body, &effects, &slicer, &found, &meetings.watched)
            .filter(|_| !prints && !shadows.iter().any(Shadow::is_ranks)),
        is_a_rehearsal: !directive.inferred.rehearsed.is_empty(),
        meetings,
        most_added: reductions
            .iter()
            .map(|it| it.most_added(&body, innermost))
            .collect(),
        appended,
        sorted: None,
        has_claim: directive.claims_independence,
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
        records,
        window,
        domain,
        may_have_pivots: !candidates.is_empty(),
        pivots,
        shadows,
        scratch: copied,
        counts,
        hoisted_checks: found.hoisted_checks,
        preconditions: found.preconditions,
        index_checks: found.index_checks,
        can_panic,
        speculation,
        is_straight: !has_loops && !has_fallible_calls,
        has_fallible_calls,
        is_uniform,
        may_skip_steps,
        model: found.model,
        premise: presumed.transpose()?,
    };
    if let Some(sort) = directive.sort {
        analysis.sorted = Some(sorts::find(&analysis, captures, sort)?);
        analysis.speculation = Speculation::Repeatable;
    }
    Ok(analysis)
}
