//! Finds what a scan's first pass runs: the slice of an iteration that makes its increments.
//!
//! Invariant: that slice depends on no running value and on nothing that the loop has written, and keeps
//! each check that one of its loads may rely on.

use super::accesses::{Access, Counter};
use super::body::Body;
use super::chains::Chain;
use super::nest::Level;
use super::reductions::Reduction;
use super::slices::Slicer;
use crate::cfg::LoopId;
use crate::ir::{BlockId, Op, Site, Value};
use crate::refusal::{Cause, Located};
use std::collections::HashSet;

/// The first pass of a loop's scans.
pub(crate) struct Measure {
    pub(crate) kept: HashSet<Site>,
    /// For each other branch, its block and where that goes straight on to.
    pub(crate) shortcuts: Vec<(BlockId, BlockId)>,
}

pub(super) fn measure(
    body: &Body<'_>,
    slicer: &Slicer<'_, '_>,
    scans: &[&(Reduction, Chain<'_>)],
    levels: &[Level],
    accesses: &[Access],
) -> Result<Measure, Located> {
    let function = body.function;
    let innermost = levels[levels.len() - 1].id;
    let running = HashSet::<_>::from_iter(
        scans
            .iter()
            .flat_map(|(_, chain)| &chain.values)
            .filter_map(|name| body.site_of(name)),
    );
    let is_spoiled = |site: &Site| {
        let is_earlier_write = |read: &Access, write: &Access| {
            write.writes
                && write.array == read.array
                && body.may_precede(write.site, read.site, innermost)
        };
        let mut reads = accesses
            .iter()
            .filter(|read| read.site == *site && !read.writes);
        running.contains(site)
            || reads.any(|read| accesses.iter().any(|write| is_earlier_write(read, write)))
    };
    let inductions = levels.iter().flat_map(|level| {
        level
            .inductions
            .iter()
            .map(|(site, _)| *site)
            .chain([level.test.0])
    });
    let mut kept = slicer.slice(inductions);
    for (scan, chain) in scans {
        for site in chain.values.iter().filter_map(|name| body.site_of(name)) {
            let is_scanned = |source: &Site| {
                function[*source]
                    .result
                    .as_deref()
                    .is_some_and(|name| chain.values.contains(name))
            };
            let needed = slicer.slice(
                slicer
                    .sources(site)
                    .into_iter()
                    .filter(|source| !is_scanned(source)),
            );
            if needed.iter().any(is_spoiled) {
                return Err(
                    Cause::Increment(scan.name.clone()).at(&function[chain.updates[0].site])
                );
            }
            kept.extend(needed.into_iter().chain([site]));
        }
    }
    // A later check's own loads may rely on an earlier one.
    for block in Vec::from_iter(body.checks()).into_iter().rev() {
        let may_rely = |site: &&Site| {
            let may_fault = match &function[**site].op {
                Op::Binary { opcode, .. } => {
                    ["udiv", "sdiv", "urem", "srem"].contains(&opcode.as_str())
                }
                op => matches!(op, Op::Load { .. }),
            };
            may_fault && site.block != block && body.cfg.dominates(block, site.block)
        };
        let reliant = Vec::from_iter(kept.iter().filter(may_rely).copied());
        let needed = slicer.slice([function.terminator(block)]);
        let is_regular = |site: &Site| {
            accesses
                .iter()
                .any(|it| it.site == *site && it.regular.is_some())
        };
        if !needed.iter().any(is_spoiled) {
            kept.extend(needed.into_iter().filter(|_| !reliant.is_empty()));
        } else if !reliant.iter().all(is_regular) {
            return Err(
                Cause::Misused(scans[0].0.name.clone()).at(&function[function.terminator(block)])
            );
        }
    }
    let branches = body.cfg.order.iter().filter(|&&block| {
        !body.cfg.is_doomed[block] && function.blocks[block].successors.len() > 1
    });
    let dropped = branches.filter(|&&block| !kept.contains(&function.terminator(block)));
    let shortcuts = dropped.map(|&block| Ok((block, slicer.join(block).ok_or(Cause::NoLoop)?)));
    Ok(Measure {
        shortcuts: shortcuts.collect::<Result<_, Cause>>()?,
        kept,
    })
}

pub(super) fn counter(
    body: &Body<'_>,
    slicer: &Slicer<'_, '_>,
    (scan, chain): &(Reduction, Chain<'_>),
    innermost: LoopId,
) -> Option<Counter> {
    let [update] = &chain.updates[..] else {
        return None;
    };
    let Value::Int(increment @ 1..) = update.operand else {
        return None;
    };
    let block = update.site.block;
    (!update.subtracts
        && body.cfg.loop_of[block] == Some(innermost)
        && chain.keeps_each_update(body))
    .then_some(())?;
    let running = body
        .carried(innermost)
        .find(|it| chain.values.contains(it.name))?;
    let blocks = body
        .cfg
        .order
        .iter()
        .copied()
        .filter(|&it| body.cfg.dominates(block, it) || slicer.leads_to(it, block));
    Some(Counter {
        running: Value::Local(running.name.to_owned()),
        input: scan.scanned?,
        increment,
        blocks: blocks.collect(),
    })
}
