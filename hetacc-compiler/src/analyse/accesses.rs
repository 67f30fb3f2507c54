//! Describes each access to an array, and each check that can be made before the loop, to the footprint.
//!
//! A check is a branch to a panic: of an index, a slice's range, an overflow or an `assert!`. All are
//! treated alike, as a *margin* that must not be negative, which is an index into an array of no data.
//!
//! Invariant: the model has at least what the loop touches. It says that an element is overwritten only
//! if every iteration that does not panic writes all of it.

use super::body::Body;
use super::conditions::{self, Comparison};
use super::effects::{Object, Touch};
use super::evolution::{Evolution, unsigned};
use super::model::{Builder, Model};
use super::nest::Level;
use super::terms::{Affine, Atom, Term};
use crate::captures::input_name;
use crate::cfg::LoopId;
use crate::ir::{BlockId, Op, Site, Value};
use crate::refusal::{Cause, Located};
use hetacc_footprint::{self as footprint, Effect, Node, Scope, ScopeId};

/// No margin between two 64-bit numbers is as large.
const MARGINS: i128 = 1 << 65;
/// A copy of more units is described as a loop over them.
const MOST_UNITS: u64 = 4;

/// A load, a store or a copy.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub(crate) site: Site,
    pub(crate) array: usize,
    pub(crate) writes: bool,
    /// Its index, if it is a load or a store of one unit that every innermost iteration makes. The
    /// footprint then says whether that is in bounds.
    pub(crate) regular: Option<Affine>,
}

pub(super) struct Found {
    pub(super) accesses: Vec<Access>,
    pub(super) hoisted_checks: Vec<(Site, bool)>,
    pub(super) can_panic: bool,
    pub(super) model: Model,
}

struct Finder<'f, 'b, 'a> {
    body: &'f Body<'a>,
    evolution: &'f mut Evolution<'b, 'a>,
    nest: Vec<LoopId>,
    builder: Builder,
    /// Of each block.
    scopes: Vec<ScopeId>,
}

pub(super) fn find<'a>(
    body: &Body<'a>,
    evolution: &mut Evolution<'_, 'a>,
    touches: &[Touch<'a>],
    levels: &[Level],
) -> Result<Found, Located> {
    let mut finder = Finder {
        body,
        evolution,
        nest: levels.iter().map(|level| level.id).collect(),
        builder: Builder::default(),
        scopes: vec![levels.len() - 1; body.function.blocks.len()],
    };
    finder.add_scopes();
    let mut accesses = Vec::new();
    for array in 0..body.captures.arrays.len() {
        let touches = touches
            .iter()
            .filter(|touch| touch.object == Object::Array(array));
        accesses.extend(finder.add_array(array, &Vec::from_iter(touches))?);
    }
    let length = finder.builder.push(Node::Constant(MARGINS));
    finder.builder.model.lengths.push(length);
    let panics = |block: BlockId| {
        body.cfg.is_doomed[block]
            && body.function.blocks[block].instructions[0].op != Op::Unreachable
    };
    let checks = (body.cfg.order.iter()).filter(|&&it| {
        !body.cfg.is_doomed[it]
            && body.function.blocks[it]
                .successors
                .iter()
                .any(|&to| panics(to))
    });
    let hoisted = Vec::from_iter(checks.map(|&block| finder.hoist_check(block)));
    Ok(Found {
        accesses,
        can_panic: hoisted.contains(&None),
        hoisted_checks: hoisted.into_iter().flatten().collect(),
        model: finder.builder.model,
    })
}

fn gcd(one: u64, other: u64) -> u64 {
    if other == 0 {
        one
    } else {
        gcd(other, one % other)
    }
}

impl Finder<'_, '_, '_> {
    fn node(&mut self, term: &Term) -> usize {
        self.builder.term(&self.evolution.terms, term)
    }

    fn unknown(&mut self, name: String) -> Term {
        self.evolution.terms.atom(Atom::Unknown(name, unsigned(64)))
    }

    fn add_loop(&mut self, parent: Option<ScopeId>, count: &Term) -> ScopeId {
        let (span, step) = (self.node(count), self.builder.push(Node::Constant(1)));
        self.builder.scope(Scope::Loop { parent, span, step })
    }

    /// What comes before a loop of the nest counts as part of each innermost iteration, as a thread runs it.
    fn add_scopes(&mut self) {
        let cfg = &self.body.cfg;
        for (level, id) in self.nest.clone().into_iter().enumerate() {
            let count = self.evolution.counts[id]
                .clone()
                .expect("the nest's loops are counted");
            let scope = self.add_loop(level.checked_sub(1), &count);
            self.builder.loops.insert(id, scope);
        }
        self.builder.model.nest = self.nest.len();
        let innermost = self.nest[self.nest.len() - 1];
        for &block in &cfg.order {
            if cfg.contains(innermost, block) && block != cfg.loops[innermost].header {
                self.scopes[block] = self.scope_of(block);
            }
        }
    }

    fn scope_of(&mut self, block: BlockId) -> ScopeId {
        let cfg = &self.body.cfg;
        let dominator = cfg.dominator(block).expect("it is in a loop");
        let id = cfg.loop_of[block].expect("it is in a loop");
        if cfg.loops[id].header == block {
            let count = self.evolution.counts[id].clone();
            let count = count.unwrap_or_else(|| self.unknown(format!("count {id}")));
            let scope = self.add_loop(Some(self.scopes[dominator]), &count);
            self.builder.loops.insert(id, scope);
            return scope;
        }
        if let Some(left) = cfg
            .loops_around(dominator)
            .take_while(|&it| it != id)
            .last()
        {
            return self.scopes[cfg.loops[left].preheader];
        }
        // Neither a loop's own test nor a check takes anything from what an iteration may touch.
        let is_test = dominator == cfg.loops[id].header && self.evolution.counts[id].is_some();
        let successors = &self.body.function.blocks[dominator].successors;
        let is_check = successors.iter().any(|&to| cfg.is_doomed[to]);
        let is_guarded = cfg.predecessors[block] == [dominator] && !is_test && !is_check;
        let mut parent = self.scopes[dominator];
        if let Some((condition, holds)) = self
            .body
            .condition(dominator, |to| to == block)
            .filter(|_| is_guarded)
        {
            let consequences =
                conditions::consequences(self.body, self.evolution, dominator, condition, holds);
            for Comparison {
                left,
                relation,
                right,
            } in consequences
            {
                let (left, right) = (self.node(&left), self.node(&right));
                parent = self.builder.scope(Scope::Guard {
                    parent,
                    left,
                    relation,
                    right,
                });
            }
        }
        parent
    }

    /// Whether each innermost iteration that does not panic runs it once.
    fn is_unconditional(&self, block: BlockId) -> bool {
        let (cfg, innermost) = (&self.body.cfg, self.nest[self.nest.len() - 1]);
        cfg.loop_of[block] == Some(innermost) && cfg.dominates(block, cfg.loops[innermost].latch)
    }

    fn add_array(&mut self, array: usize, touches: &[&Touch<'_>]) -> Result<Vec<Access>, Located> {
        let captured = &self.body.captures.arrays[array];
        let offsets = Vec::from_iter(
            touches
                .iter()
                .map(|it| self.evolution.term(it.address, 64, it.site.block)),
        );
        let coefficients = offsets.iter().flat_map(|offset| offset.0.values());
        let distances = coefficients
            .map(|it| it.unsigned_abs() as u64)
            .chain(touches.iter().map(|it| it.bytes));
        // A device aligns the first unit that the loop uses, so that must align every access.
        let align = touches.iter().map(|touch| touch.align).max().unwrap_or(1);
        let finest = distances.fold(captured.element_bytes, gcd);
        let unit = finest / gcd(finest, align) * align;
        if !captured.element_bytes.is_multiple_of(unit) {
            return Err(Cause::Address(captured.name.clone()).into());
        }
        let elements = self
            .evolution
            .term(&Value::Local(input_name(captured.length)), 64, 0);
        let length = self.node(&(elements * Term::from(i128::from(captured.element_bytes / unit))));
        self.builder.model.lengths.push(length);
        self.builder.model.units.push(unit);
        let each = touches.iter().zip(offsets);
        Ok(each
            .map(|(touch, offset)| self.add_access(array, touch, offset, unit))
            .collect())
    }

    fn add_access(&mut self, array: usize, touch: &Touch<'_>, offset: Term, unit: u64) -> Access {
        let (site, writes) = (touch.site, touch.writes);
        let within = offset.constant_part().rem_euclid(unit.into());
        let first = (offset - Term::from(within)).divided(unit.into());
        let units = (within as u64 + touch.bytes).div_ceil(unit);
        let is_whole = first.is_some() && units * unit == touch.bytes;
        let is_certain = is_whole && self.is_unconditional(site.block);
        let is_single = units == 1 && !matches!(self.body.function[site].op, Op::Call { .. });
        let regular = (first.as_ref().filter(|_| is_certain && is_single))
            .and_then(|first| self.evolution.terms.affine(first, &self.nest));
        let effect = match writes {
            false => Effect::Read,
            true if is_certain => Effect::Overwrite,
            true => Effect::Update,
        };
        let mut scope = self.scopes[site.block];
        let first = first.unwrap_or_else(|| self.unknown(format!("index {site:?} {writes}")));
        let first = self.node(&first);
        let steps = if units <= MOST_UNITS {
            Vec::from_iter((0..units).map(|step| Node::Constant(step.into())))
        } else {
            scope = self.add_loop(Some(scope), &Term::from(i128::from(units)));
            vec![Node::Counter(scope)]
        };
        for step in steps {
            let step = self.builder.push(step);
            let index = self
                .builder
                .push(Node::Binary(footprint::Operator::Add, first, step));
            // An index that fits this type has an offset that does not wrap.
            let index = self.builder.push(Node::Typed(
                unsigned(64 - unit.next_power_of_two().ilog2()),
                index,
            ));
            let hoisted = regular.is_some();
            (self.builder.model.accesses).push(footprint::Access {
                array,
                scope,
                index,
                effect,
                hoisted,
            });
        }
        Access {
            site,
            array,
            writes,
            regular,
        }
    }

    /// Has the footprint make the check at the end of `block`, unless that depends on data.
    fn hoist_check(&mut self, block: BlockId) -> Option<(Site, bool)> {
        let body = self.body;
        let (condition, holds) = body.condition(block, |to| !body.cfg.is_doomed[to])?;
        let margins = conditions::margins(body, self.evolution, block, condition, holds)?;
        let terms = &self.evolution.terms;
        let counts = body
            .cfg
            .loops_around(block)
            .map(|id| self.evolution.counts[id].as_ref());
        let is_from_data = |term: &Term| terms.dependence(term).is_on_data;
        let is_in_known_loops = counts
            .into_iter()
            .all(|count| count.is_some_and(|it| !is_from_data(it)));
        let depends =
            |term: &Term| is_from_data(term) || !is_in_known_loops && !terms.is_invariant(term);
        if margins.iter().any(depends) {
            return None;
        }
        for margin in margins {
            let access = footprint::Access {
                array: body.captures.arrays.len(),
                scope: self.scopes[block],
                index: self.node(&margin),
                effect: Effect::Read,
                hoisted: true,
            };
            self.builder.model.accesses.push(access);
        }
        Some((body.function.terminator(block), holds))
    }
}
