//! A function with the indexes that every step of the analysis needs.

use crate::captures::{Captures, UPDATE, Update};
use crate::cfg::{Cfg, LoopId};
use crate::ir::{BlockId, Code, Function, Instruction, Offset, Op, Site, Type, Value};
use crate::refusal::Cause;
use std::collections::{HashMap, HashSet};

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

/// An induction variable. In each iteration that runs, its value is `first` and so many steps.
#[derive(Clone, Debug)]
pub(crate) struct Induction {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) first: Value,
    /// A step is their sum. Each is defined outside the loop.
    pub(crate) steps: Vec<Offset>,
}

impl Induction {
    /// Computes it from the `counter` of its loop.
    pub(crate) fn write(&self, code: &mut Code, counter: &str) {
        let bits = self
            .ty
            .integer_bits()
            .expect("an induction variable is a number");
        let counter = code.resized(counter.to_owned(), 64, bits, "zext");
        let mut step = "0".to_owned();
        for offset in &self.steps {
            let from = offset.ty.integer_bits().expect("an offset is a number");
            let index = code.resized(offset.index.to_string(), from, bits, "sext");
            let scaled = code.value(format!("mul i{bits} {index}, {}", offset.scale));
            step = code.value(format!("add i{bits} {step}, {scaled}"));
        }
        let moved = code.value(format!("mul i{bits} {counter}, {step}"));
        let value = match self.ty {
            Type::Pointer => format!("getelementptr i8, ptr {}, i64 {moved}", self.first),
            _ => format!("add i{bits} {}, {moved}", self.first),
        };
        code.define(&self.name, value);
    }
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

    /// The calls that stand for updates in memory, each with its operand.
    pub(super) fn updates(&self) -> impl Iterator<Item = (Site, &'a Update, &'a Value)> {
        self.instructions().filter_map(|(site, instruction)| {
            Some((site, self.update_at(site)?, &instruction.call()?.1[1].1))
        })
    }

    fn update_at(&self, site: Site) -> Option<&'a Update> {
        let number: usize = self.function[site]
            .call()?
            .0
            .strip_prefix(UPDATE)?
            .parse()
            .ok()?;
        Some(&self.captures.updates.all[number])
    }

    /// Whether it stands for a method of one of `std`'s atomics.
    pub(super) fn is_std_update(&self, site: Site) -> bool {
        self.update_at(site).is_some_and(|it| it.is_std)
    }

    pub(super) fn site_of(&self, name: &str) -> Option<Site> {
        self.definitions.get(name).copied()
    }

    pub(super) fn ways_on(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.cfg.ways_on(self.function, block)
    }

    /// The blocks that end with a branch to a panic.
    pub(super) fn checks(&self) -> impl Iterator<Item = BlockId> {
        let blocks = &self.function.blocks;
        let panics = |&to: &BlockId| {
            self.cfg.is_doomed[to] && blocks[to].instructions[0].op != Op::Unreachable
        };
        (self.cfg.order.iter().copied())
            .filter(move |&it| !self.cfg.is_doomed[it] && blocks[it].successors.iter().any(panics))
    }

    /// The instructions of a loop, other than those of its panics.
    pub(super) fn size(&self, id: LoopId) -> usize {
        let blocks = self
            .cfg
            .order
            .iter()
            .filter(|&&block| self.cfg.contains(id, block) && !self.cfg.is_doomed[block]);
        blocks
            .map(|&block| self.function.blocks[block].instructions.len())
            .sum()
    }

    /// The instructions that a value is computed from, as far back as those that `is_given`.
    pub(super) fn ancestors(
        &self,
        value: &Value,
        is_given: impl Fn(Site) -> bool,
    ) -> HashSet<Site> {
        let mut pending = Vec::from_iter(value.local());
        let mut found = HashSet::new();
        while let Some(name) = pending.pop() {
            if let Some(site) = self
                .site_of(name)
                .filter(|&site| found.insert(site) && !is_given(site))
            {
                pending.extend(self.function[site].mentions.iter().map(String::as_str));
            }
        }
        found
    }

    /// Whether `first` can run before `then` in one iteration of the loop `id`.
    pub(super) fn may_precede(&self, first: Site, then: Site, id: LoopId) -> bool {
        let header = self.cfg.loops[id].header;
        let mut pending = vec![first.block];
        let mut seen = HashSet::new();
        while let Some(block) = pending.pop() {
            pending.extend(
                self.function.blocks[block]
                    .successors
                    .iter()
                    .filter(|&&to| to != header && seen.insert(to)),
            );
        }
        seen.contains(&then.block) || first.block == then.block && first.position < then.position
    }

    pub(super) fn users(&self, name: &str) -> &[Site] {
        self.users.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_defined_outside(&self, id: LoopId, value: &Value) -> bool {
        (self.definition(value)).is_none_or(|(site, _)| !self.cfg.contains(id, site.block))
    }

    /// Whether a block leaves memory alone.
    pub(super) fn only_tests(&self, block: BlockId) -> bool {
        (self.function.blocks[block].instructions.iter()).all(|instruction| match &instruction.op {
            Op::Load { .. } | Op::Store { .. } => false,
            Op::Call { callee, .. } => !callee.starts_with("llvm.mem"),
            _ => true,
        })
    }

    /// The condition that chooses between a block's two predecessors, and the one that it comes from if
    /// that holds.
    pub(super) fn fork(&self, block: BlockId) -> Option<(&'a Value, BlockId)> {
        let fork = self.cfg.dominator(block)?;
        let (&[one, other], &[then, otherwise]) = (
            &self.cfg.predecessors[block][..],
            &self.function.blocks[fork].successors[..],
        ) else {
            return None;
        };
        let leads = |arm: BlockId, to: BlockId| match to == fork {
            true => arm == block,
            false => self.cfg.predecessors[arm] == [fork] && self.cfg.dominates(arm, to),
        };
        let (condition, _) = self.condition(fork, |to| to == then)?;
        let orders = [(one, other), (other, one)].into_iter();
        orders
            .into_iter()
            .find(|&(first, second)| leads(then, first) && leads(otherwise, second))
            .map(|(first, _)| (condition, first))
    }

    /// A block other than the header from which the loop can be left without a panic.
    pub(super) fn early_exit(&self, id: LoopId) -> Option<BlockId> {
        let cfg = &self.cfg;
        let goes_on = |block: &BlockId| cfg.contains(id, *block) || cfg.is_doomed[*block];
        let mut blocks = (cfg.order.iter().copied())
            .filter(|&it| it != cfg.loops[id].header && cfg.contains(id, it));
        blocks.find(|&block| !self.function.blocks[block].successors.iter().all(goes_on))
    }

    /// The one edge on which a loop can be left without a panic, if it has no other.
    pub(super) fn only_exit(&self, id: LoopId) -> Option<(BlockId, BlockId)> {
        let cfg = &self.cfg;
        let blocks = cfg.order.iter().filter(|&&block| cfg.contains(id, block));
        let edges = blocks.flat_map(|&block| self.ways_on(block).map(move |to| (block, to)));
        let mut exits = edges.filter(|&(_, to)| !cfg.contains(id, to));
        exits.next().filter(|_| exits.next().is_none())
    }

    /// The instructions that compute `value` from the parameters and the loops' induction variables, each
    /// after its operands. `None` if that takes anything but arithmetic.
    pub(super) fn slice(&self, value: &Value, inductions: &[&Induction]) -> Option<Vec<Site>> {
        let mut pending = Vec::from_iter(value.local());
        let mut needed = HashSet::new();
        while let Some(name) = pending.pop() {
            let Some(&site) = self
                .definitions
                .get(name)
                .filter(|&&site| needed.insert(site))
            else {
                continue;
            };
            let operands = self.function[site].mentions.iter().map(String::as_str);
            match &self.function[site].op {
                Op::Phi { .. } => {
                    let Induction { first, steps, .. } =
                        inductions.iter().find(|it| it.name == name)?;
                    let steps = steps.iter().map(|step| &step.index);
                    pending.extend(steps.chain([first]).filter_map(Value::local));
                }
                Op::Call { callee, .. } if callee.starts_with("llvm.") => pending.extend(operands),
                Op::Binary { .. }
                | Op::Compare { .. }
                | Op::Cast { .. }
                | Op::Select { .. }
                | Op::Extract { .. }
                | Op::Address { .. } => {
                    pending.extend(operands);
                }
                _ => return None,
            }
        }
        let sites = self.instructions().map(|(site, _)| site);
        Some(sites.filter(|site| needed.contains(site)).collect())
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
        let mut pending = vec![(condition, holds)];
        let mut found = Vec::new();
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
        self.function.condition(block, is_chosen)
    }
}
