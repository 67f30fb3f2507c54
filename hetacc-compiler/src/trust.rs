//! Makes a loop again without its checks, for the calls that are known to pass them.
//!
//! That loop cannot panic, so it has every schedule, and is not waited for. Only its kernels are used.
//!
//! Invariant: they take the launches, the arrays and the totals of the loop as it is written, and give its bits.

use crate::analyse::{self, Analysis, Speculation};
use crate::directive::Directive;
use crate::instance::Loop;
use crate::ir::{self, Edits};
use crate::{link, sampling};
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
    let is_plain = directive.parts.is_empty()
        && !analysis.has_claim
        && analysis.speculation == Speculation::Never
        && analysis.has_all_lanes
        && analysis.scratch.is_empty()
        && analysis.shadows.is_empty()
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
    let text = format!("{}{}", body.rest, function.edited(edits));
    let mut module = context.parse(text.as_bytes()).ok()?;
    link::simplify(&mut module).ok()?;
    let body = ir::Module::parse(&module.to_string(), symbol)?;

    let mut directive = directive.clone();
    directive.depth = analysis.levels.len();
    directive.inferred.is_rearranged = true;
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
