//! A function with the indexes that every step of the analysis needs.

use crate::captures::Captures;
use crate::cfg::{Cfg, LoopId};
use crate::ir::{BlockId, Function, Instruction, Op, Site, Type, Value};
use crate::refusal::Cause;
use hetacc_footprint::Relation;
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

    pub(super) fn carried_as(&self, id: LoopId, value: &Value) -> Option<Carried<'a>> {
        self.carried(id)
            .find(|carried| Some(carried.name) == value.local())
    }

    /// The conditions that all have these values exactly when `condition` has the value `holds`.
    pub(super) fn conjuncts(&self, condition: &'a Value, holds: bool) -> Vec<(&'a Value, bool)> {
        let (mut pending, mut found) = (vec![(condition, holds)], Vec::new());
        while let Some((value, holds)) = pending.pop() {
            match (self.definition(value).map(|(_, op)| op), holds) {
                (
                    Some(Op::Binary {
                        opcode,
                        left,
                        right: Value::Int(-1),
                        ..
                    }),
                    _,
                ) if opcode == "xor" => {
                    pending.push((left, !holds));
                }
                (
                    Some(Op::Binary {
                        opcode,
                        left,
                        right,
                        ..
                    }),
                    _,
                ) if opcode == if holds { "and" } else { "or" } => {
                    pending.extend([(left, holds), (right, holds)]);
                }
                (
                    Some(Op::Select {
                        condition,
                        then: other,
                        otherwise: Value::Int(0),
                        ..
                    }),
                    true,
                )
                | (
                    Some(Op::Select {
                        condition,
                        then: Value::Int(-1),
                        otherwise: other,
                        ..
                    }),
                    false,
                ) => {
                    pending.extend([(condition, holds), (other, holds)]);
                }
                _ => found.push((value, holds)),
            }
        }
        found
    }

    /// For a call such as `llvm.sadd.with.overflow`: `sadd`, the operands' type, and the operands.
    pub(super) fn overflowing(&self, call: &Value) -> Option<(&'a str, &'a Type, [&'a Value; 2])> {
        let (_, Op::Call { callee, arguments }) = self.definition(call)? else {
            return None;
        };
        let name = callee
            .strip_prefix("llvm.")?
            .split_once(".with.overflow.")?
            .0;
        Some((name, &arguments[0].0, [&arguments[0].1, &arguments[1].1]))
    }

    /// The call that `condition` having the value `holds` says has not overflowed.
    pub(super) fn call_that_fits(&self, condition: &Value, holds: bool) -> Option<&'a Value> {
        match self.definition(condition)?.1 {
            Op::Extract {
                aggregate,
                index: 1,
            } if !holds => Some(aggregate),
            _ => None,
        }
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

/// What an `icmp` says when it `holds` or fails, whether that is signed, and of which operands.
pub(super) fn relation<T>(
    predicate: &str,
    holds: bool,
    [left, right]: [T; 2],
) -> Option<(Relation, bool, [T; 2])> {
    let (relation, operands) = match (predicate.trim_start_matches(['s', 'u']), holds) {
        ("eq", true) | ("ne", false) => (Relation::Equal, [left, right]),
        ("ne", true) | ("eq", false) => (Relation::NotEqual, [left, right]),
        ("lt", true) | ("ge", false) => (Relation::Less, [left, right]),
        ("le", true) | ("gt", false) => (Relation::LessOrEqual, [left, right]),
        ("gt", true) | ("le", false) => (Relation::Less, [right, left]),
        ("ge", true) | ("lt", false) => (Relation::LessOrEqual, [right, left]),
        _ => return None,
    };
    Some((relation, predicate.starts_with('s'), operands))
}
