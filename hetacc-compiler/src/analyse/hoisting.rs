//! Finds the loads of an inner loop that can be made some steps ahead.
//!
//! A *direct* load has an address that follows from the step's number. That of a *gather* follows from
//! what direct loads give, as in `x[columns[k]]`.
//!
//! Invariant: each check that an early load may rely on can be made beforehand too.

use super::accesses::{Access, Found};
use super::body::{Body, Induction};
use super::terms::Affine;
use crate::cfg::LoopId;
use crate::ir::{Op, Site, Value};
use std::collections::HashSet;

/// Each takes registers for several steps.
const MOST_ELEMENTS: usize = 4;
const LARGEST_BYTES: u64 = 32;

/// What a step can ask for beforehand.
#[derive(Clone, Default)]
pub(crate) struct Hoistable {
    pub(crate) direct: Hoist,
    pub(crate) gathers: Hoist,
}

#[derive(Clone, Default)]
pub(crate) struct Hoist {
    pub(crate) elements: Vec<Element>,
    pub(crate) checks: Vec<Check>,
    /// The instructions that compute the addresses and the conditions.
    pub(crate) code: HashSet<Site>,
}

/// An element, or a part of one, that is loaded at once.
#[derive(Clone)]
pub(crate) struct Element {
    pub(crate) bytes: u64,
    /// The address of its first load.
    pub(crate) address: Value,
    /// Its loads, each with its offset.
    pub(crate) loads: Vec<(Site, u64)>,
    pub(crate) index: Option<Affine>,
    /// Of an element, in the units of its index.
    pub(crate) units: u64,
}

#[derive(Clone)]
pub(crate) struct Check {
    pub(crate) branch: Site,
    /// The value of its condition that lets a step go on.
    pub(crate) holds: bool,
    /// Whether all steps pass it if the first and the last do.
    pub(crate) is_monotonic: bool,
}

/// `reads` are the loop's own, of elements that no earlier step writes.
pub(super) fn find(
    body: &Body<'_>,
    id: LoopId,
    inductions: &[(Site, Induction)],
    reads: &[&Access],
    found: &Found,
) -> Hoistable {
    let hoisted = &found.hoisted_checks;
    let is_written = |array| {
        found
            .accesses
            .iter()
            .any(|it| it.array == array && it.writes)
    };
    let cfg = &body.cfg;
    let function = body.function;
    let is_induction = |site: &Site| inductions.iter().any(|(phi, _)| phi == site);
    let is_load = |site: &Site| matches!(function[*site].op, Op::Load { .. });
    let code_of = |value: &Value| {
        let mut code = body.ancestors(value, |site| {
            !cfg.contains(id, site.block) || is_induction(&site) || is_load(&site)
        });
        code.retain(|site| cfg.contains(id, site.block));
        code
    };
    // It runs also for a step that would have panicked before.
    let is_harmless = |site: &Site| match &function[*site].op {
        Op::Binary { opcode, .. } => !["udiv", "sdiv", "urem", "srem"].contains(&opcode.as_str()),
        Op::Compare { .. }
        | Op::Cast { .. }
        | Op::Select { .. }
        | Op::Extract { .. }
        | Op::Address { .. } => true,
        _ => function[*site].calls("llvm.") && function[*site].result.is_some(),
    };
    let is_monotonic = |condition: &Value| {
        let bounded = |condition: &Value| match body.definition(condition)?.1 {
            Op::Compare {
                predicate,
                left,
                right,
                ..
            } if ["ult", "ugt"].contains(&predicate.as_str()) => {
                let mut orders = [[left, right], [right, left]].into_iter();
                let [variable, _] = orders.find(|[_, bound]| body.is_defined_outside(id, bound))?;
                Some(body.definition(variable)?.0).filter(is_induction)
            }
            _ => None,
        };
        let test = body.condition(cfg.loops[id].header, |to| cfg.contains(id, to));
        bounded(condition).is_some()
            && bounded(condition) == test.and_then(|(test, _)| bounded(test))
    };
    let checks = body.checks().filter(|&block| {
        cfg.contains(id, block) && hoisted.iter().all(|(site, _)| site.block != block)
    });
    let checks =
        Vec::from_iter(checks.map(|block| (block, body.condition(block, |to| !cfg.is_doomed[to]))));
    let hoist = |is_given: &dyn Fn(&Site) -> bool, earlier: &Hoist| {
        let is_known =
            |code: &HashSet<Site>| code.iter().all(|site| is_given(site) || is_harmless(site));
        let mut hoist = Hoist::default();
        let mut keys = Vec::new();
        'reads: for read in reads
            .iter()
            .filter(|it| is_load(&it.site) && cfg.dominates(it.site.block, cfg.loops[id].latch))
        {
            let (Some(address), Some((key, offset, bytes))) = (
                &read.address,
                read.piece(LARGEST_BYTES, is_written(read.array)),
            ) else {
                continue;
            };
            let mut code = code_of(address);
            let mut hoisted = Vec::new();
            if !is_known(&code) || !code.iter().any(is_given) {
                continue;
            }
            for &(block, condition) in checks.iter().filter(|(block, _)| {
                *block != read.site.block && cfg.dominates(*block, read.site.block)
            }) {
                let Some((condition, holds)) = condition else {
                    continue 'reads;
                };
                let needed = code_of(condition);
                let branch = function.terminator(block);
                if earlier.checks.iter().any(|it| it.branch == branch) {
                } else if is_known(&needed) {
                    hoisted.push(Check {
                        branch,
                        holds,
                        is_monotonic: is_monotonic(condition),
                    });
                    code.extend(needed);
                } else if needed.iter().any(is_induction) || !earlier.elements.is_empty() {
                    // A check on other data alone says nothing about the step's number.
                    continue 'reads;
                }
            }
            match keys.iter().position(|known| *known == (read.array, key)) {
                Some(known) => hoist.elements[known].loads.push((read.site, offset)),
                None if hoist.elements.len() + earlier.elements.len() == MOST_ELEMENTS => continue,
                None => {
                    keys.push((read.array, key));
                    let address = address.clone();
                    let loads = vec![(read.site, offset)];
                    hoist.elements.push(Element {
                        bytes,
                        address,
                        loads,
                        index: read.index.clone(),
                        units: bytes / read.unit,
                    });
                }
            }
            hoisted.retain(|check| {
                hoist
                    .checks
                    .iter()
                    .all(|known| known.branch != check.branch)
            });
            hoist.checks.extend(hoisted);
            hoist.code.extend(code);
        }
        hoist
    };
    let direct = hoist(&is_induction, &Hoist::default());
    let is_direct = |site: &Site| {
        direct
            .elements
            .iter()
            .flat_map(|it| &it.loads)
            .any(|(load, _)| load == site)
    };
    Hoistable {
        gathers: hoist(&is_direct, &direct),
        direct,
    }
}
