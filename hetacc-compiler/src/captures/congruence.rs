//! Tells whether two values are computed alike, where LLVM has not merged them since a captured variable might be in the way.
//!
//! Invariant: a store to a cell changes no array and no other cell.

use super::cells::Cells;
use crate::cfg::Cfg;
use crate::ir::{Function, Op, Site, Value};
use std::collections::HashMap;

/// It compares no longer chains of instructions.
const DEPTH: usize = 12;

pub(super) struct Congruence<'c, 'a> {
    pub(super) function: &'c Function,
    pub(super) cfg: &'c Cfg,
    pub(super) cells: &'c Cells<'a>,
    pub(super) definitions: HashMap<&'c str, Site>,
}

impl Congruence<'_, '_> {
    /// Whether they are the same in each iteration.
    fn are_equal(&self, one: &Value, other: &Value) -> bool {
        match (one.local(), other.local()) {
            (Some(one), Some(other)) => {
                self.recomputes(one, other, DEPTH) || self.recomputes(other, one, DEPTH)
            }
            _ => one == other,
        }
    }

    /// Whether `old` is some function of the `variable` alone, and `new` is that function of `value`.
    pub(super) fn are_one_function(
        &self,
        [old, variable]: [&str; 2],
        [new, value]: [&Value; 2],
    ) -> bool {
        if old == variable {
            return self.are_equal(new, value);
        }
        let writes = self
            .function
            .instructions()
            .any(|(site, _)| self.may_write_an_array(site));
        !writes
            && new
                .local()
                .is_some_and(|new| self.applies([old, variable], new, value, DEPTH))
    }

    fn recomputes(&self, earlier: &str, later: &str, depth: usize) -> bool {
        earlier == later
            || self
                .alike(earlier, later, depth)
                .is_some_and(|[first, second]| {
                    let is_load = matches!(self.function[first].op, Op::Load { .. });
                    (!is_load || self.is_clear(first, second))
                        && self.operands_match(first, second, |one, other| {
                            self.recomputes(one, other, depth - 1)
                        })
                })
    }

    fn applies(&self, [old, variable]: [&str; 2], new: &str, value: &Value, depth: usize) -> bool {
        let is_outside = self
            .definitions
            .get(old)
            .is_none_or(|site| self.cfg.loop_of[site.block].is_none());
        if old == variable {
            // The variable may be loaded as another type than it is stored as.
            let new = match self
                .definitions
                .get(new)
                .map(|&site| &self.function[site].op)
            {
                Some(Op::Cast { opcode, value, .. }) if opcode == "bitcast" => value.clone(),
                _ => Value::Local(new.to_owned()),
            };
            self.are_equal(&new, value)
        } else if is_outside {
            old == new
        } else {
            let sites = self.alike(old, new, depth);
            sites.is_some_and(|[one, other]| {
                self.operands_match(one, other, |old, new| {
                    self.applies([old, variable], new, value, depth - 1)
                })
            })
        }
    }

    /// Where they are defined, if that is by one operation whose result follows from its operands and the arrays.
    fn alike(&self, one: &str, other: &str, depth: usize) -> Option<[Site; 2]> {
        let sites = [*self.definitions.get(one)?, *self.definitions.get(other)?];
        let [one, other] = sites.map(|site| &self.function[site]);
        let is_written = |site: Site| {
            let cell = self.cells.all.iter().find(|cell| cell.site == site);
            cell.is_some_and(|cell| {
                self.cells
                    .all
                    .iter()
                    .any(|it| it.stored.is_some() && it.overlaps(cell))
            })
        };
        let is_function = match &one.op {
            Op::Load { .. } => !is_written(sites[0]),
            Op::Cast { opcode, .. } => opcode != "freeze",
            Op::Call { .. } => one.calls("llvm."),
            Op::Phi { .. } | Op::Alloca(_) | Op::Unknown => false,
            _ => true,
        };
        (depth != 0 && is_function && one.shape() == other.shape()).then_some(sites)
    }

    /// Whether their operands match in pairs, in either order if that does not matter.
    fn operands_match(&self, one: Site, other: Site, matches: impl Fn(&str, &str) -> bool) -> bool {
        let [ours, theirs] = [one, other].map(|site| self.function[site].locals());
        let commutes = matches!(&self.function[one].op, Op::Binary { opcode, .. } if ["add", "mul", "and", "or", "xor", "fadd", "fmul"].contains(&opcode.as_str()));
        ours.iter()
            .zip(&theirs)
            .all(|(one, other)| matches(one, other))
            || commutes
                && ours.len() == 2
                && matches(ours[0], theirs[1])
                && matches(ours[1], theirs[0])
    }

    fn may_write_an_array(&self, site: Site) -> bool {
        let instruction = &self.function[site];
        let writes = match instruction.op {
            Op::Store { .. } => {
                self.cells.all.iter().all(|cell| {
                    cell.site != site || self.cells.indexed.contains(&cell.pointer.path)
                })
            }
            Op::Call { .. } => {
                instruction.calls("llvm.mem")
                    || !instruction.calls("llvm.") && !instruction.calls(crate::symbols::MARKERS)
            }
            ref other => *other == Op::Unknown,
        };
        writes && !self.cfg.is_doomed[site.block]
    }

    /// Whether there is one way from the first to the second, on which no array is written.
    fn is_clear(&self, first: Site, second: Site) -> bool {
        let before = |site: &Site| match (site.position, &self.cfg.predecessors[site.block][..]) {
            (0, &[only]) => Some(self.function.terminator(only)),
            (position, _) => Some(Site {
                position: position.checked_sub(1)?,
                ..*site
            }),
        };
        let way = std::iter::successors(Some(second), before);
        way.take_while(|&site| !self.may_write_an_array(site))
            .any(|site| site == first)
    }
}
