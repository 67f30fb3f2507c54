//! Describes each access to an array, and each check that can be made before the loop, to the footprint.
//!
//! A check is a branch to a panic: of an index, a slice's range, an overflow or an `assert!`. All are
//! treated alike, as a *margin* that must not be negative, which is an index into an array of no data.
//!
//! Invariant: the model has at least what the loop touches. It says that an element is overwritten only
//! if every iteration that does not panic writes all of it.

use super::body::Body;
use super::conditions;
use super::effects::{Object, Touch};
use super::evolution::{Comparison, Evolution, unsigned};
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
const MOST_UNITS: i128 = 4;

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
        let is_test = dominator == cfg.loops[id].header && self.evolution.counts[id].is_some();
        let is_guarded = cfg.predecessors[block] == [dominator] && !is_test;
        let mut parent = self.scopes[dominator];
        let Some((condition, holds)) = self
            .body
            .condition(dominator, |to| to == block)
            .filter(|_| is_guarded)
        else {
            return parent;
        };
        let is_check =
            (self.body.function.blocks[dominator].successors.iter()).any(|&to| cfg.is_doomed[to]);
        for Comparison {
            left,
            relation,
            right,
        } in conditions::consequences(self.body, self.evolution, dominator, condition, holds)
        {
            // A check says something new only about data, as that a column is within its row.
            if !is_check || self.is_from_data(&left) || self.is_from_data(&right) {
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

    fn is_from_data(&self, term: &Term) -> bool {
        self.evolution.terms.dependence(term).is_on_data
    }

    /// Whether each innermost iteration that does not panic runs it once.
    fn is_unconditional(&self, block: BlockId) -> bool {
        let (cfg, innermost) = (&self.body.cfg, self.nest[self.nest.len() - 1]);
        cfg.loop_of[block] == Some(innermost) && cfg.dominates(block, cfg.loops[innermost].latch)
    }

    fn add_array(&mut self, array: usize, touches: &[&Touch<'_>]) -> Result<Vec<Access>, Located> {
        let captured = &self.body.captures.arrays[array];
        let spans = Vec::from_iter(touches.iter().map(|touch| {
            [touch.address, &touch.bytes]
                .map(|value| self.evolution.term(value, 64, touch.site.block))
        }));
        let coefficients = spans.iter().flatten().flat_map(|term| term.0.values());
        let distances = coefficients.map(|it| it.unsigned_abs() as u64);
        // A device aligns the first unit that the loop uses, so that must align every access.
        let align = touches.iter().map(|touch| touch.align).max().unwrap_or(1);
        let finest = distances.fold(captured.element_bytes, gcd);
        let unit = finest / gcd(finest, align) * align;
        if !captured.element_bytes.is_multiple_of(unit) {
            return Err(Cause::Address(captured.name.clone()).into());
        }
        let elements = captured
            .length
            .map_or(Value::Int(1), |it| Value::Local(input_name(it)));
        let elements = self.evolution.term(&elements, 64, 0);
        let length = self.node(&(elements * Term::from(i128::from(captured.element_bytes / unit))));
        self.builder.model.lengths.push(length);
        self.builder.model.units.push(unit);
        let each = touches.iter().zip(spans);
        Ok(each
            .map(|(touch, span)| self.add_access(array, touch, span, unit))
            .collect())
    }

    fn add_access(
        &mut self,
        array: usize,
        touch: &Touch<'_>,
        [offset, bytes]: [Term; 2],
        unit: u64,
    ) -> Access {
        let (site, writes, size) = (touch.site, touch.writes, i128::from(unit));
        let within = offset.constant_part().rem_euclid(size);
        let spare = (-within - bytes.constant_part()).rem_euclid(size);
        let found = (offset - within.into())
            .divided(size)
            .zip((bytes + (within + spare).into()).divided(size));
        let is_certain =
            found.is_some() && within + spare == 0 && self.is_unconditional(site.block);
        let (first, units) = found.unwrap_or_else(|| {
            (
                self.unknown(format!("index {site:?} {writes}")),
                Term::from(1),
            )
        });
        let is_single =
            units == Term::from(1) && !matches!(self.body.function[site].op, Op::Call { .. });
        let regular = self
            .evolution
            .terms
            .affine(&first, &self.nest)
            .filter(|_| is_certain && is_single);
        let effect = match writes {
            false => Effect::Read,
            true if is_certain => Effect::Overwrite,
            true => Effect::Update,
        };
        // The checks before it would hide that it is certain.
        let mut scope = match is_certain && !self.is_from_data(&first) {
            true => self.nest.len() - 1,
            false => self.scopes[site.block],
        };
        let first = self.node(&first);
        // An index that fits this type has an offset that does not wrap.
        let index_type = unsigned(64 - unit.next_power_of_two().ilog2());
        let steps = match units.constant() {
            Some(units @ 0..=MOST_UNITS) => Vec::from_iter((0..units).map(Node::Constant)),
            _ => {
                let units = self.evolution.terms.wrapped(index_type, units);
                scope = self.add_loop(Some(scope), &units);
                vec![Node::Counter(scope)]
            }
        };
        for step in steps {
            let step = self.builder.push(step);
            let index = self
                .builder
                .push(Node::Binary(footprint::Operator::Add, first, step));
            let index = self.builder.push(Node::Typed(index_type, index));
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
        let is_from_data = |term| self.is_from_data(term);
        let is_in_known_loops = counts
            .into_iter()
            .all(|count| count.is_some_and(|it| !is_from_data(it)));
        let depends = |term| is_from_data(term) || !is_in_known_loops && !terms.is_invariant(term);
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
