//! Finds the nest: the loops, each directly in the last, whose iterations a thread can run one of.
//!
//! A thread runs all that comes before each loop, then one iteration of the innermost, and nothing that
//! comes after. So a loop is in the nest only if what comes before it may be repeated, what comes after
//! it does nothing, and its iterations pass on nothing but induction variables and reductions.
//!
//! This leaves out arrays' elements, which are the footprint's.

use super::body::Body;
use super::effects::{Object, Touch};
use super::evolution::Evolution;
use super::inductions::Induction;
use super::reductions::Chain;
use crate::cfg::LoopId;
use crate::ir::{BlockId, Op, Site};
use crate::refusal::{Cause, Located};
use hetacc_kernels::grid::MAX_NEST;

/// A loop of the nest.
pub(crate) struct Level {
    pub(super) id: LoopId,
    /// The header's branch, and the value of its condition that starts an iteration.
    pub(crate) test: (Site, bool),
    /// The branch back to the header.
    pub(crate) latch: Site,
    pub(crate) inductions: Vec<(Site, Induction)>,
    /// For each reduction, its `phi`.
    pub(crate) accumulators: Vec<Site>,
}

struct Search<'s, 'a> {
    body: &'s Body<'a>,
    evolution: &'s Evolution<'s, 'a>,
    touches: &'s [Touch<'a>],
    chains: &'s [Chain<'a>],
}

/// It has the outermost loop, or says why it cannot.
pub(super) fn levels<'a>(
    body: &Body<'a>,
    evolution: &Evolution<'_, 'a>,
    touches: &[Touch<'a>],
    chains: &[Chain<'a>],
) -> Result<Vec<Level>, Located> {
    let search = Search {
        body,
        evolution,
        touches,
        chains,
    };
    let outermost = search.level(None)?;
    let levels = std::iter::successors(Some(outermost), |outer| search.level(Some(outer.id)).ok());
    Ok(levels.take(MAX_NEST).collect())
}

impl Search<'_, '_> {
    fn level(&self, parent: Option<LoopId>) -> Result<Level, Located> {
        let Body { cfg, function, .. } = self.body;
        let [id] = Vec::from_iter(cfg.children(parent))[..] else {
            return Err(Cause::NoLoop.into());
        };
        let natural = cfg.loops[id];
        let test = function.terminator(natural.header);
        let goes_on = |block: &BlockId| cfg.contains(id, *block) || cfg.is_doomed[*block];
        let mut blocks = cfg
            .order
            .iter()
            .filter(|&&it| it != natural.header && cfg.contains(id, it));
        let exit = blocks.find(|&&block| !function.blocks[block].successors.iter().all(goes_on));
        let count = self.evolution.counts[id].as_ref();
        let is_counted =
            exit.is_none() && count.is_some_and(|it| self.evolution.terms.is_invariant(it));
        let (true, Some((_, holds))) = (
            is_counted,
            self.body
                .condition(natural.header, |to| cfg.contains(id, to)),
        ) else {
            return Err(
                Cause::Uncounted.at(&function[exit.map_or(test, |&it| function.terminator(it))])
            );
        };
        self.check_surroundings(id)?;
        self.check_stack(id)?;
        let accumulators = (self.chains.iter().map(|chain| self.accumulator(id, chain)))
            .collect::<Result<Vec<_>, _>>()?;
        let others = self
            .body
            .carried(id)
            .filter(|carried| !accumulators.contains(&carried.site));
        let inductions = others.map(|carried| {
            let induction = self.evolution.inductions[id]
                .iter()
                .find(|it| it.name == carried.name);
            let induction = induction.ok_or_else(|| Cause::Carried(None).at(&function[test]))?;
            Ok((carried.site, induction.clone()))
        });
        Ok(Level {
            id,
            test: (test, holds),
            latch: function.terminator(natural.latch),
            inductions: inductions.collect::<Result<_, Located>>()?,
            accumulators,
        })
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
            // No thread would make a check before the outermost loop if that is empty.
            let is_skipped = is_after(block) || is_beside(block) && natural.parent.is_none();
            is_skipped && may_panic(block) || is_end(block) && !is_after(block)
        };
        let is_written = |object| {
            self.touches
                .iter()
                .any(|it| it.object == object && it.writes)
        };
        let matters = |touch: &&Touch<'_>| {
            is_beside(touch.site.block)
                && matches!(touch.object, Object::Array(_))
                && is_written(touch.object)
        };
        let block = cfg
            .order
            .iter()
            .find(is_amiss)
            .map(|&block| function.terminator(block));
        match block.or(self.touches.iter().find(matters).map(|touch| touch.site)) {
            Some(site) => Err(Cause::NoLoop.at(&function[site])),
            None => Ok(()),
        }
    }

    /// A variable in memory that an iteration writes must start its life in that iteration.
    fn check_stack(&self, id: LoopId) -> Result<(), Located> {
        let Body { cfg, function, .. } = self.body;
        let writes = (self.touches.iter()).filter(|it| {
            it.writes && cfg.contains(id, it.site.block) && !cfg.is_doomed[it.site.block]
        });
        for write in writes {
            let Object::Stack(variable) = write.object else {
                continue;
            };
            let starts_life = |site: &&Site| matches!(&function[**site].op, Op::Call { callee, .. } if callee.starts_with("llvm.lifetime.start"));
            let users = self
                .body
                .users(function[variable].result.as_deref().unwrap_or_default());
            let starts = users
                .iter()
                .filter(starts_life)
                .filter(|start| cfg.contains(id, start.block));
            let is_private = |touch: &Touch<'_>| {
                starts
                    .clone()
                    .any(|start| match start.block == touch.site.block {
                        true => start.position < touch.site.position,
                        false => cfg.dominates(start.block, touch.site.block),
                    })
            };
            if !(self.touches.iter().filter(|it| it.object == write.object)).all(is_private) {
                return Err(Cause::Carried(None).at(&function[write.site]));
            }
        }
        Ok(())
    }

    /// The loop must make all of the chain's updates, and hand its total straight to the outer loop.
    fn accumulator(&self, id: LoopId, chain: &Chain<'_>) -> Result<Site, Located> {
        let body = self.body;
        let phis =
            |id| Vec::from_iter(body.carried(id).filter(|it| chain.values.contains(it.name)));
        let is_inside = chain
            .updates
            .iter()
            .all(|site| body.cfg.contains(id, site.block));
        match (
            &phis(id)[..],
            body.cfg.loops[id].parent.map(phis).as_deref(),
        ) {
            ([phi], None) if is_inside => Ok(phi.site),
            ([phi], Some([outer]))
                if is_inside
                    && phi.first.local() == Some(outer.name)
                    && outer.next.local() == Some(phi.name) =>
            {
                Ok(phi.site)
            }
            _ => {
                let name = body.captures.inputs[chain.reduction.input].name.clone();
                Err(Cause::Carried(Some(name)).at(&body.function[chain.updates[0]]))
            }
        }
    }
}
