//! Finds the nest: the loops, each directly in the last, whose iterations a thread can run one of.
//!
//! A thread runs all that comes before each loop, then one iteration of the innermost, and nothing that
//! comes after. So a loop is in the nest only if what comes before it may be repeated, what comes after
//! it does nothing, and its iterations pass on nothing but induction variables and reductions.
//!
//! This leaves out arrays' elements, which are the footprint's.

use super::body::{Body, Carried, Induction};
use super::chains::Chain;
use super::effects::{Effects, Object, Touch};
use super::evolution::Evolution;
use super::reductions::Reduction;
use super::stack;
use crate::captures::RESULT;
use crate::cfg::LoopId;
use crate::ir::{BlockId, Op, Site, Value};
use crate::refusal::{Cause, Located};
use std::collections::HashSet;

/// A loop of the nest.
pub(crate) struct Level {
    pub(crate) id: LoopId,
    /// The header's branch, and the value of its condition that starts an iteration.
    pub(crate) test: (Site, bool),
    /// The branch back to the header.
    pub(crate) latch: Site,
    pub(crate) inductions: Vec<(Site, Induction)>,
    /// The `phi`s that pass on only what an iteration has left uninitialised.
    pub(crate) unused: Vec<Site>,
    /// For each reduction that is a chain, its `phi`.
    pub(crate) accumulators: Vec<Site>,
}

struct Search<'s, 'a> {
    body: &'s Body<'a>,
    evolution: &'s Evolution<'s, 'a>,
    effects: &'s Effects<'a>,
    chains: &'s [(Reduction, Chain<'a>)],
    /// Whether the nest is wanted only to find further mistakes, so that what else it carries does not matter.
    is_refused: bool,
}

/// It has the outermost loop, or says why it cannot.
pub(super) fn levels<'a>(
    body: &Body<'a>,
    evolution: &Evolution<'_, 'a>,
    effects: &Effects<'a>,
    chains: &[(Reduction, Chain<'a>)],
    most: usize,
    is_refused: bool,
) -> Result<Vec<Level>, Located> {
    let search = Search {
        body,
        evolution,
        effects,
        chains,
        is_refused,
    };
    let outermost = search.level(None)?;
    let levels = std::iter::successors(Some(outermost), |outer| search.level(Some(outer.id)).ok());
    Ok(levels.take(most).collect())
}

impl Search<'_, '_> {
    fn level(&self, parent: Option<LoopId>) -> Result<Level, Located> {
        let Body { cfg, function, .. } = self.body;
        let [id] = Vec::from_iter(cfg.children(parent))[..] else {
            return Err(Cause::NoLoop.into());
        };
        let natural = cfg.loops[id];
        let test = function.terminator(natural.header);
        let exit = self.body.early_exit(id);
        let count = self.evolution.counts[id].as_ref();
        let is_counted = exit.is_none()
            && !self.evolution.is_rotated[id]
            && count.is_some_and(|it| self.evolution.terms.is_invariant(it));
        let (true, Some((_, holds))) = (
            is_counted,
            self.body
                .condition(natural.header, |to| cfg.contains(id, to)),
        ) else {
            return Err(
                Cause::Uncounted.at(&function[exit.map_or(test, |it| function.terminator(it))])
            );
        };
        self.check_surroundings(id)?;
        stack::check(self.body, self.effects, id)?;
        let accumulators = (self.chains.iter().map(|chain| self.accumulator(id, chain)))
            .collect::<Result<Vec<_>, _>>()?;
        let (unused, others): (Vec<_>, Vec<_>) = (self.body.carried(id))
            .filter(|carried| !accumulators.contains(&carried.site))
            .partition(|carried| parent.is_none() && self.is_uninitialised(carried));
        let is_induction = |carried: &Carried<'_>| {
            self.evolution.inductions[id]
                .iter()
                .any(|it| it.name == carried.name)
        };
        let inductions = others
            .into_iter()
            .filter(|it| !self.is_refused || is_induction(it))
            .map(|carried| {
                let induction = self.evolution.inductions[id]
                    .iter()
                    .find(|it| it.name == carried.name);
                let induction =
                    induction.ok_or_else(|| Cause::Carried(None).at(&function[test]))?;
                Ok((carried.site, induction.clone()))
            });
        Ok(Level {
            id,
            test: (test, holds),
            latch: function.terminator(natural.latch),
            inductions: inductions.collect::<Result<_, Located>>()?,
            unused: unused.iter().map(|carried| carried.site).collect(),
            accumulators,
        })
    }

    /// Whether it starts undefined, and is only ever copied to memory. Before the outermost loop nothing is
    /// declared, so this is a variable of the body's with bytes that it does not set, as an enum has.
    fn is_uninitialised(&self, carried: &Carried<'_>) -> bool {
        let mut pending = vec![carried.name];
        let mut seen = HashSet::new();
        while let Some(name) = pending.pop() {
            for &user in self
                .body
                .users(name)
                .iter()
                .filter(|&&user| seen.insert(user))
            {
                let user = &self.body.function[user];
                match &user.op {
                    Op::Store { address, .. } if address.local() != Some(name) => {}
                    Op::Select { condition, .. } if condition.local() == Some(name) => {
                        return false;
                    }
                    Op::Phi { .. } | Op::Select { .. } => pending.extend(user.result.as_deref()),
                    // Bytes are put together for one store.
                    Op::Cast { opcode, .. } | Op::Binary { opcode, .. }
                        if ["zext", "shl", "add"].contains(&opcode.as_str()) =>
                    {
                        pending.extend(user.result.as_deref())
                    }
                    _ => return false,
                }
            }
        }
        *carried.first == Value::Undefined
    }

    /// Looks at the rest of the outer loop's body, or of the function.
    fn check_surroundings(&self, id: LoopId) -> Result<(), Located> {
        let Body { cfg, function, .. } = self.body;
        let natural = cfg.loops[id];
        let is_beside = |block: BlockId| cfg.loop_of[block] == natural.parent;
        let is_after = |block| is_beside(block) && cfg.dominates(natural.header, block);
        let is_end = |block: BlockId| match natural.parent {
            Some(parent) => block == cfg.loops[parent].latch,
            None => function[function.terminator(block)].op == Op::Return,
        };
        let may_panic = |block: BlockId| {
            function.blocks[block]
                .successors
                .iter()
                .any(|&to| cfg.is_doomed[to])
        };
        let is_amiss = |&&block: &&BlockId| {
            is_after(block) && may_panic(block) || is_end(block) && !is_after(block)
        };
        let is_written = |object| {
            self.effects
                .touches
                .iter()
                .any(|it| it.object == object && it.writes)
        };
        let matters = |touch: &&Touch<'_>| {
            is_beside(touch.site.block)
                && matches!(touch.object, Object::Array(_) | Object::Total)
                && is_written(touch.object)
        };
        let mut after = self
            .body
            .instructions()
            .filter(|(site, _)| is_after(site.block));
        let fallible =
            after.find(|(_, it)| it.call().is_some() && !it.calls("llvm.") && !it.calls(RESULT));
        let block = cfg
            .order
            .iter()
            .find(is_amiss)
            .map(|&block| function.terminator(block))
            .or(fallible.map(|(site, _)| site));
        match block.or(self
            .effects
            .touches
            .iter()
            .find(matters)
            .map(|touch| touch.site))
        {
            Some(site) => Err(Cause::NoLoop.at(&function[site])),
            None => Ok(()),
        }
    }

    /// The loop must make all of the chain's updates, and hand its total straight to the outer loop.
    fn accumulator(
        &self,
        id: LoopId,
        (reduction, chain): &(Reduction, Chain<'_>),
    ) -> Result<Site, Located> {
        let body = self.body;
        let phis =
            |id| Vec::from_iter(body.carried(id).filter(|it| chain.values.contains(it.name)));
        let is_inside = chain
            .updates
            .iter()
            .all(|update| body.cfg.contains(id, update.site.block));
        match (
            &phis(id)[..],
            body.cfg.loops[id].parent.map(phis).as_deref(),
        ) {
            ([phi], None) if is_inside => Ok(phi.site),
            ([phi], Some([outer]))
                if is_inside
                    && phi.first.local() == Some(outer.name)
                    && outer.next.local() == Some(phi.name)
                    // A thread has a scan's value only as it is in its own iteration.
                    && (reduction.scanned.is_none() || self.is_only_passed_on(id, outer, phi)) =>
            {
                Ok(phi.site)
            }
            _ => Err(Cause::Misused(reduction.name.clone()).at(&body.function[chain.root])),
        }
    }

    /// Whether the outer loop reads the variable nowhere but in the inner one.
    fn is_only_passed_on(&self, inner: LoopId, outer: &Carried<'_>, phi: &Carried<'_>) -> bool {
        let cfg = &self.body.cfg;
        let is_between = |user: &&Site| {
            cfg.loop_of[user.block] == cfg.loops[inner].parent && **user != outer.site
        };
        let is_inside = |user: &&Site| cfg.contains(inner, user.block) && **user != phi.site;
        !self
            .body
            .users(phi.name)
            .iter()
            .any(|user| is_between(&user))
            && !self
                .body
                .users(outer.name)
                .iter()
                .any(|user| is_between(&user) || is_inside(&user))
    }
}
