//! Whether a loop that has the bodies of several adjacent ones may stand for them: loop fusion.
//!
//! Where its iterations are independent, no part needs another iteration of an earlier part, so both orders
//! give the same elements. That is the footprint's to decide. This sees to the variables, and to speed.

use crate::captures::input_name;

use crate::instance::{Instance, Loop};
use crate::refusal::Cause;
use crate::schedule;

/// Refuses the fused loops that are not to be tried.
pub(crate) fn check(instances: &mut [Instance]) {
    for number in 0..instances.len() {
        let Instance {
            directive, verdict, ..
        } = &instances[number];
        let of_site = |site: &u64| {
            Vec::from_iter(
                instances
                    .iter()
                    .filter(|it| it.directive.site == *site)
                    .map(|it| it.verdict.as_ref().ok()),
            )
        };
        let parts = directive
            .parts
            .iter()
            .map(|site| of_site(site).into_iter().collect::<Option<Vec<_>>>());
        let parts = parts.collect::<Option<Vec<_>>>();
        let obstacle = match (verdict, &parts) {
            _ if directive.parts.is_empty() => continue,
            (Err(refusal), _) => Some(format!("as one loop, it {}", refusal.cause)),
            (_, None) => Some("one of them runs serially".to_owned()),
            (Ok(fused), Some(parts)) => obstacle(fused, parts).map(str::to_owned),
        };
        let needs_no_inspector =
            matches!((verdict, &parts), (Ok(fused), Some(parts)) if is_repeatable(fused, parts));
        match (obstacle, &mut instances[number].verdict) {
            (Some(why), verdict) => *verdict = Err(Cause::Unfused(why).into()),
            (None, Ok(fused)) if needs_no_inspector => fused.inspector = None,
            (None, _) => {}
        }
    }
}

/// Whether its parts can run after it has panicked, and leave what they would have. Then only the last can have panicked, which
/// may have written anything, and the others write the same again.
fn is_repeatable(fused: &Loop, parts: &[Vec<&Loop>]) -> bool {
    let analysis = &fused.analysis;
    let mut earlier = parts.iter().rev().skip(1).flatten();
    earlier.all(|it| !it.analysis.can_panic)
        && (analysis.accesses.iter()).all(|it| it.writes || !analysis.is_written(it.array))
}

/// Each part comes with all its instances.
fn obstacle(fused: &Loop, parts: &[Vec<&Loop>]) -> Option<&'static str> {
    let analysis = &fused.analysis;
    let is_alike = |part: &&Loop| {
        part.analysis.levels.len() == analysis.levels.len()
            && schedule::across(&part.analysis) == schedule::across(analysis)
    };
    let keeps_its_total = |reduction: &crate::analyse::Reduction| {
        let has_it = |part: &Vec<&Loop>| {
            part.iter().any(|it| {
                it.analysis
                    .reductions
                    .iter()
                    .any(|it| it.name == reduction.name)
            })
        };
        // The host finishes a reduction, and a panic there must come before any later loop has run.
        match Vec::from_iter((0..parts.len()).filter(|&part| has_it(&parts[part])))[..] {
            [only] => {
                reduction.count.is_none() && (!reduction.fold.is_wide() || only + 1 == parts.len())
            }
            _ => false,
        }
    };
    // All headers are evaluated first, so one that reads a total would find its first value.
    let is_read_early = |input: usize| {
        let place = match &fused.captures.inputs[input].source {
            crate::captures::Source::Bytes(place, _) => place,
            _ => return false,
        };
        let mut users = fused
            .body
            .function
            .instructions()
            .filter(|(_, it)| it.mentions.contains(&input_name(input)));
        analysis.reductions.iter().any(|it| it.place == *place) && users.nth(1).is_some()
    };
    if !schedule::is_short(analysis) {
        Some("one of them has a loop inside, or they are long")
    } else if analysis.can_panic
        && !analysis.has_function()
        && fused.inspector.is_none()
        && !is_repeatable(fused, parts)
    {
        Some("one of them can panic, after which they could not start again")
    } else if analysis.can_panic
        && (analysis.accesses.iter()).any(|it| it.index.is_none() && analysis.is_written(it.array))
    {
        Some("one of them finds its place in an array by data, and one writes that array")
    } else if !parts.iter().flatten().all(is_alike) || schedule::transpose(analysis).is_some() {
        Some("they go through memory in different ways")
    } else if !analysis.reductions.iter().all(keeps_its_total)
        || (0..fused.captures.inputs.len()).any(is_read_early)
    {
        Some("one of them needs a total that is known only at the end")
    } else {
        None
    }
}
