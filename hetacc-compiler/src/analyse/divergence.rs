//! Divergence analysis: whether the iterations along one loop of the nest all take the same branches.
//!
//! One thread can then run several of them in step, and do once what they have in common.
//!
//! Invariant: a branch that is not shown to go the same way is taken to diverge. The hoisted checks are taken to pass.

use super::body::Body;
use super::evolution::Evolution;
use super::nest::Level;
use crate::cfg::LoopId;
use crate::ir::{Op, Site};
use std::collections::HashSet;

/// Whether iterations that differ only in the counter of `level` take one way through the body.
pub(super) fn is_uniform(
    body: &Body<'_>,
    evolution: &Evolution<'_, '_>,
    levels: &[Level],
    level: LoopId,
    hoisted_checks: &[(Site, bool)],
) -> bool {
    let function = body.function;
    let cfg = &body.cfg;
    let is_source = |site: Site| match &function[site].op {
        Op::Phi { .. } => site.block == cfg.loops[level].header,
        Op::Call { .. } => !function[site].calls("llvm."),
        Op::Alloca(_) | Op::Unknown => true,
        _ => false,
    };
    let mut pending = Vec::from_iter(body.instructions().map(|(site, _)| site));
    pending.retain(|&site| is_source(site));
    let mut varying = HashSet::new();
    while let Some(site) = pending.pop() {
        if varying.insert(site) {
            pending.extend(function[site].result.iter().flat_map(|it| body.users(it)));
        }
    }
    // An iterator's loop compares addresses, which differ while its count does not.
    let ends_alike = |branch: Site| {
        cfg.loop_of[branch.block].is_some_and(|id| {
            let dependence = evolution.counts[id]
                .as_ref()
                .map(|it| evolution.terms.dependence(it));
            body.only_exit(id)
                .is_some_and(|(from, _)| from == branch.block)
                && dependence.is_some_and(|it| !it.is_on_data && !it.counters.contains(&level))
        })
    };
    let is_forced = |branch: Site| {
        let tests = levels.iter().map(|it| &it.test);
        tests.chain(hoisted_checks).any(|(site, _)| *site == branch)
    };
    varying
        .into_iter()
        .filter(|&site| site == function.terminator(site.block) && !cfg.is_doomed[site.block])
        .all(|branch| is_forced(branch) || ends_alike(branch))
}
