//! Finds the serial loops inside an iteration that can be taken apart into steps.
//!
//! A driver then runs the steps: with their loads made early, in lanes that share a reduction, or in turn
//! with those of other iterations.
//!
//! Invariant: whether a reduction goes by lanes is decided here, once, so that every back end has the same bits.

use super::accesses::Found;
use super::body::{Body, Carried, Induction};
use super::chains::{self, Update};
use super::effects::{Effects, Object};
use super::evolution::Evolution;
use super::expressions::{self, Expression};
use super::hoisting::{self, Hoistable};
use super::products;
use super::reductions::Reduction;
use super::sharing::{Sharing, Steps, Walk};
use super::terms::Term;
use crate::cfg::LoopId;
use crate::fold::{Fold, Operator};
use crate::ir::{BlockId, Op, Site, Type, Value};
use crate::link::REDUCED;
use hetacc_kernels::fold::LONGEST_WHOLE_LOOP;

/// The most instructions of a step that is repeated.
const SHORT_STEP: usize = 150;
/// LLVM unrolls a loop with a constant count whole if that comes to no more instructions.
const MOST_UNROLLED: i128 = 400;
/// Each takes a register for the whole loop.
const MOST_FIXED_LOADS: usize = 32;

/// A counted loop that nothing leaves early.
pub(crate) struct Inner {
    pub(crate) id: LoopId,
    pub(crate) preheader: BlockId,
    pub(crate) header: BlockId,
    pub(crate) latch: BlockId,
    /// The block that tests whether to go on, and its successor outside the loop.
    pub(crate) exit: (BlockId, BlockId),
    pub(crate) count: Expression,
    fixed_count: Option<i128>,
    pub(crate) inductions: Vec<(Site, Induction)>,
    pub(crate) states: Vec<State>,
    /// What it takes from before it.
    pub(crate) live_ins: Vec<(String, Type)>,
    /// Its loads that give the same in all steps, and can be made before it once the hoisted checks have passed.
    pub(crate) fixed_loads: Vec<Site>,
    /// If all that it carries are marked reductions, their folds and their updates.
    pub(crate) folds: Option<Vec<(Fold, Vec<Update>)>>,
    /// If the threads of a group can share its steps.
    pub(crate) sharing: Option<Sharing>,
    /// If it is a dot product that may be added up in any order, its two loads.
    pub(crate) factors: Option<[products::Factor; 2]>,
    pub(crate) walk: Walk,
    pub(crate) hoisting: Hoistable,
    pub(crate) is_short: bool,
    /// Whether its count is a small constant, so that it is best left for LLVM to unroll.
    pub(crate) is_unrolled: bool,
    /// The loops whose counters its count depends on. `None` if it depends on data.
    pub(crate) varies_with: Option<Vec<LoopId>>,
    /// Whether each iteration runs it once.
    pub(crate) is_certain: bool,
    /// Whether no array or total is written before its end.
    pub(crate) is_before_writes: bool,
    /// Whether it writes an array.
    pub(crate) writes: bool,
    /// Whether steps that lie far apart may write one element.
    pub(crate) may_come_round: bool,
}

impl Inner {
    /// The most that its states take together, with their padding.
    pub(crate) fn state_bytes(&self) -> u64 {
        let widest = self.states.iter().map(|state| state.ty.bytes()).max();
        widest.unwrap_or(0) * self.states.len() as u64
    }

    /// Whether it may have several segments.
    pub(crate) fn may_be_long(&self) -> bool {
        self.fixed_count
            .is_none_or(|count| count > LONGEST_WHOLE_LOOP.into())
    }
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

pub(super) struct Search<'s, 'b, 'a> {
    pub(super) body: &'s Body<'a>,
    pub(super) evolution: &'s mut Evolution<'b, 'a>,
    pub(super) effects: &'s Effects<'a>,
    pub(super) found: &'s Found,
    pub(super) reductions: &'s [Reduction],
    /// The stores that any threads may make at once.
    pub(super) alike: &'s [Site],
    /// The nest's innermost loop.
    pub(super) level: LoopId,
    pub(super) has_fast_math: bool,
    /// What the findings presume not to be negative, each where its block runs. `None` if they may presume nothing.
    pub(super) margins: Option<Vec<(BlockId, Term)>>,
}

impl<'a> Search<'_, '_, 'a> {
    /// None lies in another. One that has a loop inside is there only for its reductions, or if a group had better share its steps than those of that loop.
    pub(super) fn all(&mut self) -> Vec<Inner> {
        let cfg = &self.body.cfg;
        let level = self.level;
        let mut all = Vec::<Inner>::new();
        for (id, natural) in cfg
            .loops
            .iter()
            .enumerate()
            .filter(|&(id, it)| id != level && cfg.contains(level, it.header))
        {
            if all
                .iter()
                .all(|outer| !cfg.contains(outer.id, natural.header))
            {
                let is_outer = cfg.children(Some(id)).next().is_some();
                let mut marks = self.body.instructions().filter(|(_, it)| it.calls(REDUCED));
                let hides_a_mark = marks.any(|(site, _)| cfg.contains(id, site.block));
                let is_better = |it: &Inner| {
                    !hides_a_mark
                        && it.walk.is_along_rows
                        && matches!(it.sharing, Some(Sharing::Folds(_)))
                };
                all.extend(
                    self.inner(id)
                        .filter(|it| !is_outer || it.folds.is_some() || is_better(it)),
                );
            }
        }
        all
    }

    fn inner(&mut self, id: LoopId) -> Option<Inner> {
        let body = self.body;
        let cfg = &self.body.cfg;
        let function = self.body.function;
        let natural = cfg.loops[id];
        let is_rotated = self.evolution.is_rotated[id];
        let count = &self.evolution.counts[id].clone()?;
        let blocks = || {
            cfg.order
                .iter()
                .copied()
                .filter(|&block| cfg.contains(id, block))
        };
        let exit = body.only_exit(id)?;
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
        let uses_stack = earlier
            .clone()
            .any(|it| !is_shared(it.object) && cfg.contains(id, it.site.block));
        let folds = |is_it: &dyn Fn(&Carried<'a>, &Fold) -> bool| {
            let each = carried
                .iter()
                .map(|phi| fold(body, id, phi).filter(|(fold, _)| is_it(phi, fold)));
            each.collect::<Option<Vec<_>>>()
        };
        let marked = folds(&|phi, _| self.is_marked(phi)).filter(|all| !all.is_empty());
        let exact = marked.clone().or_else(|| folds(&|_, fold| is_exact(fold)));
        let fixed_loads = self.fixed_loads(id);
        let touches = self.effects.touches.iter().filter(|it| {
            matches!(it.object, Object::Array(_))
                && cfg.contains(id, it.site.block)
                && !cfg.is_doomed[it.site.block]
        });
        let writes = touches.clone().any(|it| it.writes);
        let mut steps = Steps {
            body,
            evolution: &mut *self.evolution,
            touches: touches
                .filter(|it| !self.alike.contains(&it.site))
                .collect(),
            id,
            margins: self.margins.as_ref().map(|_| Vec::new()),
        };
        let are_independent = steps.are_independent();
        if let (Some(all), Some(own), true) =
            (&mut self.margins, steps.margins.take(), are_independent)
        {
            all.extend(own.into_iter().map(|margin| (natural.preheader, margin)));
        }
        let may_come_round = steps.may_come_round();
        let walk = steps.walk(self.level);
        let sharing = exact.map(Sharing::Folds).or_else(|| {
            let states = Vec::from_iter(carried.iter().map(|phi| (phi.site, phi.next)));
            steps
                .recurrence(&states, &inductions, &fixed_loads)
                .map(Sharing::Recurrence)
        });
        // No earlier step may have written what is loaded ahead.
        let reads = self.found.accesses.iter().filter(|read| {
            let is_written = steps
                .touches
                .iter()
                .any(|it| it.writes && it.object == Object::Array(read.array));
            read.within == Some(id)
                && is_short
                && !read.writes
                && (!is_written
                    || are_independent && steps.is_before_its_writes(read.array, read.site))
        });
        let reads = Vec::from_iter(reads);
        Some(Inner {
            id,
            preheader: natural.preheader,
            header: natural.header,
            latch: natural.latch,
            exit,
            count: expressions::expression(self.evolution, count)?,
            fixed_count: count.constant(),
            folds: marked,
            sharing: sharing.filter(|_| are_independent && !uses_stack),
            factors: products::factors(body, id, &carried, &fixed_loads)
                .filter(|_| self.has_fast_math),
            walk,
            hoisting: hoisting::find(body, id, &inductions, &reads, self.found),
            inductions,
            states,
            live_ins,
            fixed_loads,
            is_short,
            is_unrolled: is_short
                && count
                    .constant()
                    .is_some_and(|it| it.saturating_mul(body.size(id) as i128) <= MOST_UNROLLED),
            varies_with: (!dependence.is_on_data).then_some(dependence.counters),
            is_certain: natural.parent == Some(self.level)
                && cfg.dominates(natural.header, cfg.loops[self.level].latch),
            is_before_writes: !earlier.clone().any(|it| is_shared(it.object))
                && !totals.any(|it| body.may_precede(it.site, end, self.level)),
            writes,
            may_come_round,
        })
    }

    /// LLVM would not hoist them out of a driver's branches.
    fn fixed_loads(&self, id: LoopId) -> Vec<Site> {
        let body = self.body;
        let cfg = &body.cfg;
        let accesses = &self.found.accesses;
        let is_hoisted = |block: &BlockId| {
            self.found
                .hoisted_checks
                .iter()
                .any(|(it, _)| it.block == *block)
        };
        let checks = Vec::from_iter(
            body.checks()
                .filter(|it| cfg.contains(id, *it) && !is_hoisted(it)),
        );
        let fixed = accesses.iter().filter(|read| {
            matches!(&body.function[read.site].op, Op::Load { address, .. } if body.is_defined_outside(id, address))
                && read.within == Some(id)
                && read.address.is_some()
                && cfg.dominates(read.site.block, cfg.loops[id].latch)
                && !checks.iter().any(|&block| cfg.dominates(block, read.site.block))
                && !accesses.iter().any(|it| it.array == read.array && it.writes)
        });
        fixed.map(|it| it.site).take(MOST_FIXED_LOADS).collect()
    }

    fn is_marked(&self, phi: &Carried<'_>) -> bool {
        self.body
            .definition(phi.first)
            .is_some_and(|(site, _)| self.body.function[site].calls(REDUCED))
    }
}

/// The reduction that a variable of the loop is. A checked sum stays in order, which is exact.
fn fold<'a>(body: &Body<'a>, id: LoopId, phi: &Carried<'a>) -> Option<(Fold, Vec<Update>)> {
    let ty = body.function[phi.site].ty.as_ref()?;
    let chain = chains::chain(body, phi, ty, &|user| !body.cfg.contains(id, user.block)).ok()?;
    (!chain.fold.is_wide()).then_some((chain.fold, chain.updates))
}

/// Whether it has the serial result in any order.
fn is_exact(fold: &Fold) -> bool {
    match fold {
        Fold::BuiltIn(_, Type::Int(_)) => true,
        Fold::BuiltIn(operation, _) => {
            matches!(operation.operator, Operator::Min | Operator::Max) && !operation.compares
        }
        _ => false,
    }
}
