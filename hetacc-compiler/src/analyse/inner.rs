//! Finds the serial loops inside an iteration that can be taken apart into steps.
//!
//! A driver then runs the steps: with their loads made early, in lanes that share a reduction, or in turn
//! with those of other iterations.
//!
//! Invariant: whether a reduction goes by lanes is decided here, once, so that every back end has the same bits.

use super::accesses::{Access, Found};
use super::body::{Body, Carried, Induction};
use super::chains::{self, Update};
use super::effects::{Effects, Object};
use super::evolution::Evolution;
use super::expressions::{self, Expression};
use super::hoisting::{self, Hoistable};
use super::reductions::Reduction;
use crate::cfg::LoopId;
use crate::fold::Fold;
use crate::ir::{BlockId, Op, Site, Type, Value};
use crate::link::REDUCED;

/// The most instructions of a step that is repeated.
const SHORT_STEP: usize = 150;

/// A counted loop that nothing leaves early.
pub(crate) struct Inner {
    pub(crate) id: LoopId,
    pub(crate) preheader: BlockId,
    pub(crate) header: BlockId,
    pub(crate) latch: BlockId,
    /// The block that tests whether to go on, and its successor outside the loop.
    pub(crate) exit: (BlockId, BlockId),
    pub(crate) count: Expression,
    pub(crate) inductions: Vec<(Site, Induction)>,
    pub(crate) states: Vec<State>,
    /// What it takes from before it.
    pub(crate) live_ins: Vec<(String, Type)>,
    /// If all that it carries are marked reductions, their folds and their updates.
    pub(crate) folds: Option<Vec<(Fold, Vec<Update>)>>,
    pub(crate) hoisting: Hoistable,
    pub(crate) is_short: bool,
    /// The loops whose counters its count depends on. `None` if it depends on data.
    pub(crate) varies_with: Option<Vec<LoopId>>,
    /// Whether each iteration runs it once.
    pub(crate) is_certain: bool,
    /// Whether no array or total is written before its end.
    pub(crate) is_before_writes: bool,
    /// Whether it writes a variable in memory.
    pub(crate) uses_stack: bool,
}

/// What a step leaves to the next, other than an induction variable.
pub(crate) struct State {
    pub(crate) site: Site,
    pub(crate) ty: Type,
    pub(crate) first: Value,
    pub(crate) next: Value,
    /// The name under which what follows the loop has its last value.
    pub(crate) last: String,
}

pub(super) struct Search<'s, 'a> {
    pub(super) body: &'s Body<'a>,
    pub(super) evolution: &'s Evolution<'s, 'a>,
    pub(super) effects: &'s Effects<'a>,
    pub(super) found: &'s Found,
    pub(super) reductions: &'s [Reduction],
    /// The nest's innermost loop.
    pub(super) level: LoopId,
}

impl<'a> Search<'_, 'a> {
    /// None lies in another. One that has a loop inside is there only for its reductions.
    pub(super) fn all(&self) -> Vec<Inner> {
        let cfg = &self.body.cfg;
        let mut all = Vec::<Inner>::new();
        for (id, natural) in cfg
            .loops
            .iter()
            .enumerate()
            .filter(|&(id, it)| id != self.level && cfg.contains(self.level, it.header))
        {
            if all
                .iter()
                .all(|outer| !cfg.contains(outer.id, natural.header))
            {
                all.extend(
                    self.inner(id)
                        .filter(|it| it.folds.is_some() || cfg.children(Some(id)).next().is_none()),
                );
            }
        }
        all
    }

    fn inner(&self, id: LoopId) -> Option<Inner> {
        let body = self.body;
        let cfg = &self.body.cfg;
        let function = self.body.function;
        let natural = cfg.loops[id];
        let is_rotated = self.evolution.is_rotated[id];
        let count = self.evolution.counts[id].as_ref()?;
        let blocks = || {
            cfg.order
                .iter()
                .copied()
                .filter(|&block| cfg.contains(id, block))
        };
        let exits = blocks().flat_map(|block| body.ways_on(block).map(move |to| (block, to)));
        let [exit] = Vec::from_iter(exits.filter(|&(_, to)| !cfg.contains(id, to)))[..] else {
            return None;
        };
        // A step has only the loop's own blocks.
        let is_shared_panic = |&to: &BlockId| {
            !cfg.contains(id, to)
                && to != exit.1
                && function.blocks[to].instructions[0].op != Op::Unreachable
        };
        if blocks()
            .flat_map(|block| &function.blocks[block].successors)
            .any(is_shared_panic)
        {
            return None;
        }
        let in_memory = self
            .reductions
            .iter()
            .filter(|it| it.fold.is_wide() || it.count.is_some());
        let mut updates = in_memory.flat_map(|it| &it.updates);
        let has_index_check = self
            .found
            .index_checks
            .iter()
            .any(|it| cfg.contains(id, it.site.block));
        if has_index_check
            || exit.0
                != if is_rotated {
                    natural.latch
                } else {
                    natural.header
                }
            || updates.any(|it| cfg.contains(id, it.site.block))
        {
            return None;
        }
        let mut inductions = Vec::new();
        let mut carried = Vec::new();
        for phi in body.carried(id) {
            match self.evolution.inductions[id]
                .iter()
                .find(|it| it.name == phi.name && !self.is_marked(&phi))
            {
                Some(induction) => inductions.push((phi.site, induction.clone())),
                None => carried.push(phi),
            }
        }
        let state = |phi: &Carried<'_>| {
            let last = if is_rotated {
                phi.next
                    .local()
                    .filter(|_| !body.is_defined_outside(id, phi.next))?
            } else {
                phi.name
            };
            let ty = function[phi.site].ty.clone()?;
            Some(State {
                site: phi.site,
                ty,
                first: phi.first.clone(),
                next: phi.next.clone(),
                last: last.to_owned(),
            })
        };
        let states = carried.iter().map(state).collect::<Option<Vec<_>>>()?;
        let mut live_ins = Vec::new();
        for (site, instruction) in blocks().flat_map(|block| function.instructions_in(block)) {
            let mut users = instruction.result.iter().flat_map(|name| body.users(name));
            let lasts = states
                .iter()
                .filter(|state| Some(&state.last) == instruction.result.as_ref())
                .count();
            if lasts > 1 || lasts == 0 && users.any(|user| !cfg.contains(id, user.block)) {
                return None;
            }
            let first = states
                .iter()
                .find(|state| state.site == site && state.first != state.next)
                .and_then(|it| it.first.local());
            for name in instruction
                .mentions
                .iter()
                .filter(|name| Some(name.as_str()) != first)
            {
                if let Some(at) = body.site_of(name).filter(|at| !cfg.contains(id, at.block)) {
                    let live_in = (name.clone(), function[at].ty.clone()?);
                    live_ins.extend(Some(live_in).filter(|it| !live_ins.contains(it)));
                }
            }
        }
        let end = function.terminator(natural.latch);
        let earlier = self.effects.touches.iter().filter(|it| {
            it.writes && !cfg.is_doomed[it.site.block] && body.may_precede(it.site, end, self.level)
        });
        let is_shared = |object| matches!(object, Object::Array(_) | Object::Total);
        let mut totals = self
            .reductions
            .iter()
            .filter(|it| it.fold.is_wide())
            .flat_map(|it| &it.updates);
        let is_short = body.size(id) <= SHORT_STEP && cfg.children(Some(id)).next().is_none();
        let dependence = self.evolution.terms.dependence(count);
        let reads = self
            .found
            .accesses
            .iter()
            .filter(|it| it.within == Some(id) && is_short && !self.is_written(it));
        Some(Inner {
            id,
            preheader: natural.preheader,
            header: natural.header,
            latch: natural.latch,
            exit,
            count: expressions::expression(self.evolution, count)?,
            folds: carried
                .iter()
                .map(|phi| self.fold(id, phi))
                .collect::<Option<Vec<_>>>()
                .filter(|all| !all.is_empty()),
            hoisting: hoisting::find(
                body,
                id,
                &inductions,
                &Vec::from_iter(reads),
                &self.found.hoisted_checks,
            ),
            inductions,
            states,
            live_ins,
            is_short,
            varies_with: (!dependence.is_on_data).then_some(dependence.counters),
            is_certain: natural.parent == Some(self.level)
                && cfg.dominates(natural.header, cfg.loops[self.level].latch),
            is_before_writes: !earlier.clone().any(|it| is_shared(it.object))
                && !totals.any(|it| body.may_precede(it.site, end, self.level)),
            uses_stack: earlier
                .clone()
                .any(|it| !is_shared(it.object) && cfg.contains(id, it.site.block)),
        })
    }

    fn is_written(&self, access: &Access) -> bool {
        self.found
            .accesses
            .iter()
            .any(|other| other.array == access.array && other.writes)
    }

    fn is_marked(&self, phi: &Carried<'_>) -> bool {
        self.body
            .definition(phi.first)
            .is_some_and(|(site, _)| self.body.function[site].calls(REDUCED))
    }

    /// A checked sum stays in order, which is exact.
    fn fold(&self, id: LoopId, phi: &Carried<'a>) -> Option<(Fold, Vec<Update>)> {
        let ty = self.body.function[phi.site]
            .ty
            .as_ref()
            .filter(|_| self.is_marked(phi))?;
        let chain = chains::chain(self.body, phi, ty, &|user| {
            !self.body.cfg.contains(id, user.block)
        })
        .ok()?;
        (!chain.fold.is_wide()).then_some((chain.fold, chain.updates))
    }
}
