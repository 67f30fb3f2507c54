//! A function with the indexes that every step of the analysis needs.

use crate::captures::Captures;
use crate::cfg::{Cfg, LoopId};
use crate::ir::{BlockId, Function, Instruction, Op, Site, Value};
use crate::refusal::Cause;
use std::collections::HashMap;

pub(super) struct Body<'a> {
    pub(super) function: &'a Function,
    pub(super) captures: &'a Captures,
    pub(super) cfg: Cfg,
    definitions: HashMap<&'a str, Site>,
    users: HashMap<&'a str, Vec<Site>>,
}

/// A `phi` in a loop's header.
pub(super) struct Carried<'a> {
    pub(super) site: Site,
    pub(super) name: &'a str,
    pub(super) first: &'a Value,
    pub(super) next: &'a Value,
}

impl<'a> Body<'a> {
    pub(super) fn of(function: &'a Function, captures: &'a Captures) -> Result<Body<'a>, Cause> {
        let mut users = HashMap::<_, Vec<_>>::new();
        for (site, instruction) in function.instructions() {
            for name in &instruction.mentions {
                users.entry(name.as_str()).or_default().push(site);
            }
        }
        Ok(Body {
            function,
            captures,
            cfg: Cfg::of(function).ok_or(Cause::NoLoop)?,
            definitions: function.definitions(),
            users,
        })
    }

    /// Each after the definitions of its operands, but for a loop's `phi`s.
    pub(super) fn instructions(&self) -> impl Iterator<Item = (Site, &'a Instruction)> {
        (self.cfg.order.iter()).flat_map(|&block| self.function.instructions_in(block))
    }

    pub(super) fn definition(&self, value: &Value) -> Option<(Site, &'a Op)> {
        let site = *self.definitions.get(value.local()?)?;
        Some((site, &self.function[site].op))
    }

    pub(super) fn users(&self, name: &str) -> &[Site] {
        self.users.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_defined_outside(&self, id: LoopId, value: &Value) -> bool {
        (self.definition(value)).is_none_or(|(site, _)| !self.cfg.contains(id, site.block))
    }

    /// What one iteration of a loop leaves to the next.
    pub(super) fn carried(&self, id: LoopId) -> impl Iterator<Item = Carried<'a>> + use<'a> {
        let natural = self.cfg.loops[id];
        let phis = self.function.instructions_in(natural.header);
        phis.filter_map(move |(site, instruction)| {
            let Op::Phi { incoming, .. } = &instruction.op else {
                return None;
            };
            let from = |block| {
                incoming
                    .iter()
                    .find(|(_, it)| *it == block)
                    .map(|(it, _)| it)
            };
            Some(Carried {
                site,
                name: instruction.result.as_deref()?,
                first: from(natural.preheader)?,
                next: from(natural.latch)?,
            })
        })
    }

    /// A block's condition, and its value on the way to the one successor that `is_chosen`.
    pub(super) fn condition(
        &self,
        block: BlockId,
        is_chosen: impl Fn(BlockId) -> bool,
    ) -> Option<(&'a Value, bool)> {
        let Op::Branch { condition } = &self.function[self.function.terminator(block)].op else {
            return None;
        };
        let successors = &self.function.blocks[block].successors;
        let holds = is_chosen(successors[0]);
        (holds != is_chosen(successors[1])).then_some((condition, holds))
    }
}
