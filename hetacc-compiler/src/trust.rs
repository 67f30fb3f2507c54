//! Makes a loop again without its checks, for the calls that are known to pass them.
//!
//! That loop cannot panic, so it has every schedule, and is not waited for. Only its kernels are used.
//!
//! Where that is much faster, or lets loops be fused, an *inspector* makes the checks beforehand.
//!
//! Invariant: they take the launches, the arrays and the totals of the loop as it is written, and give its bits.

use crate::analyse::{self, Analysis, Speculation};
use crate::directive::Directive;
use crate::instance::Loop;
use crate::ir::{self, Edits};
use crate::{link, sampling, schedule};
use hetacc_llvm::Context;

/// `None` unless calls may have the same evidence.
pub(crate) fn trusted(
    context: &Context,
    symbol: &str,
    found: &Loop,
    directive: &Directive,
) -> Option<Loop> {
    let Loop {
        body,
        captures,
        analysis,
        ..
    } = found;
    analysis.evidence.as_ref()?;
    let is_plain = !analysis.has_claim
        && analysis.speculation == Speculation::Never
        && analysis.has_all_lanes
        && analysis.scratch.is_empty()
        && analysis.shadows.iter().all(|it| it.kind.is_temporary())
        && analysis.appended.is_empty()
        && analysis.unbounded.is_empty()
        && captures.phase.is_none()
        && captures.arrays.iter().all(|array| array.pool.is_none());
    is_plain.then_some(())?;

    let (function, cfg) = (&body.function, &analysis.cfg);
    let mut edits = Edits::default();
    for &block in &cfg.order {
        if let Some((_, holds)) = function.condition(block, |to| !cfg.is_doomed[to]) {
            edits.force(function, (function.terminator(block), holds));
        }
    }
    let body = simplified(context, symbol, body, edits)?;

    let mut directive = directive.clone();
    directive.depth = analysis.levels.len();
    directive.inferred.is_rearranged = true;
    directive.inferred.is_trusted = true;
    let lean = analyse::analyse(&body, captures, &directive, &mut Vec::new()).ok()?;
    let counts = |analysis: &Analysis| {
        let sizes = sampling::ordinary_sizes(found).into_iter();
        Vec::from_iter(sizes.map(|sizes| Some(sizes.footprint(&analysis.model)?.counts)))
    };
    let folds = |analysis: &Analysis| {
        let all = analysis.reductions.iter();
        Vec::from_iter(all.map(|it| (it.place.clone(), it.fold.clone(), it.scanned, it.count)))
    };
    let is_alike = lean.has_all_lanes
        && lean.levels.len() == analysis.levels.len()
        && lean.model.units == analysis.model.units
        && folds(&lean) == folds(analysis)
        && counts(&lean) == counts(analysis);
    (is_alike && !lean.can_panic).then(|| Loop {
        slots: found.slots.clone(),
        ..Loop::new(body, captures.clone(), lean)
    })
}

/// The loop with nothing but its checks that depend on data, and with one iteration of each level that those do not change with.
/// It panics if the loop would. `None` unless the `trusted` loop earns that back.
pub(crate) fn inspector(
    context: &Context,
    symbol: &str,
    found: &Loop,
    trusted: &Loop,
    directive: &Directive,
) -> Option<Loop> {
    let Loop {
        body,
        captures,
        analysis,
        ..
    } = found;
    let (function, cfg) = (&body.function, &analysis.cfg);
    let has_tiles = schedule::is_jammed(&trusted.analysis) && analysis.is_uniform.contains(&true);
    let pays = found.rearranged.is_none() && (has_tiles || !directive.parts.is_empty());
    (pays && analysis.reductions.is_empty() && analysis.atomics.is_empty()).then_some(())?;
    let mut edits = found.without_hoisted_checks();
    for write in analysis.accesses.iter().filter(|it| it.writes) {
        edits.replace(write.site, Vec::new());
    }
    for (level, _) in analysis
        .levels
        .iter()
        .zip(&analysis.is_uniform)
        .filter(|it| *it.1)
    {
        let natural = cfg.loops[level.id];
        let (test, holds) = level.test;
        let exit = function.blocks[test.block].successors[usize::from(holds)];
        let has_phis = matches!(function.blocks[exit].instructions[0].op, ir::Op::Phi { .. });
        (!has_phis).then_some(())?;
        edits.replace(
            function.terminator(natural.latch),
            vec![function.jump(exit)],
        );
    }
    let body = simplified(context, symbol, body, edits)?;
    let mut directive = directive.clone();
    directive.inferred.is_rearranged = true;
    let mut thin = analyse::analyse(&body, captures, &directive, &mut Vec::new()).ok()?;
    thin.evidence.clone_from(&analysis.evidence);
    (thin.accesses.iter().all(|it| !it.writes) && thin.reductions.is_empty()).then(|| Loop {
        slots: found.slots.clone(),
        ..Loop::new(body, captures.clone(), thin)
    })
}

fn simplified(
    context: &Context,
    symbol: &str,
    body: &ir::Module,
    edits: Edits,
) -> Option<ir::Module> {
    let text = format!("{}{}", body.rest, body.function.edited(edits));
    let mut module = context.parse(text.as_bytes()).ok()?;
    link::simplify(&mut module).ok()?;
    ir::Module::parse(&module.to_string(), symbol)
}
