//! Describes each access to an array, and each check that can be made before the loop, to the footprint.
//!
//! A check is a branch to a panic: of an index, a slice's range, an overflow or an `assert!`. All are
//! treated alike, as a *margin* that must not be negative, which is an index into an array of no data.
//!
//! Invariant: the model has at least what the loop touches. It says that an element is overwritten only
//! if every iteration that does not panic writes all of it.

mod phantoms;

use super::body::Body;
use super::conditions;
use super::effects::{Kind, Object, Touch};
use super::evolution::{Comparison, Evolution, unsigned};
use super::expressions::{self, Expression};
use super::model::{Builder, Model};
use super::nest::Level;
use super::pivots::Pivot;
use super::scratch::Scratch;
use super::shadows::Shadow;
use super::terms::{Affine, Atom, Term};
use crate::captures::{Length, input_name};
use crate::cfg::LoopId;
use crate::ir::{BlockId, Op, Site, Value};
use crate::refusal::{Cause, Located};
use crate::symbols::BOUNDS_PANIC;
use crate::symbols::STOP;
use hetacc_footprint::{
    self as footprint, Effect, Integer, Node, NodeId, Relation, Scope, ScopeId,
};
use num_integer::gcd;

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
    /// `None` where the instruction may use another array instead.
    pub(crate) address: Option<Value>,
    pub(crate) bytes: Value,
    /// For the subject of a shadow, whether it writes those bytes of the copy. `None` if it may read any.
    pub(crate) use_of_copy: Option<bool>,
    /// The innermost loop around it.
    pub(crate) within: Option<LoopId>,
    /// Its first unit, if that moves evenly with the loops.
    pub(crate) index: Option<Affine>,
    /// Whether it is a load or a store of one whole unit.
    pub(crate) is_single: bool,
    /// If it is, and every innermost iteration makes it, the instructions that compute its address.
    /// The footprint then says whether it is in bounds.
    pub(crate) regular: Option<Vec<Site>>,
    /// Whether its index depends on the outermost loop's counter, or a condition around it does.
    pub(super) follows_counter: bool,
    /// Whether it cannot race, being atomic, at an index from a scan, or checked as the loop runs.
    pub(super) is_shared: bool,
    pub(super) is_atomic: bool,
    pub(super) is_scanned: bool,
    /// The bytes of its array's units.
    pub(super) unit: u64,
    /// Its offset in bytes. If it lies in one element: the offset of that, its own in that, and their size.
    offset: Term,
    element: Option<(Term, u64, u64)>,
}

impl Access {
    /// Whether the two may touch the same bytes, whatever their indices' variables are.
    pub(super) fn may_share_a_field(&self, other: &Access, element_bytes: u64) -> bool {
        let (Value::Int(bytes), Value::Int(others)) = (&self.bytes, &other.bytes) else {
            return true;
        };
        let products = [self, other]
            .into_iter()
            .flat_map(|access| &access.offset.0);
        let strides = products
            .filter(|(atoms, _)| !atoms.is_empty())
            .map(|(_, &stride)| stride);
        // An index that wraps keeps only its remainders by powers of two.
        let period = strides.fold(i128::from(element_bytes) << 32, gcd);
        let gap = (other.offset.constant_part() - self.offset.constant_part()).rem_euclid(period);
        gap < *bytes || period - gap < *others
    }

    /// In bytes, if that is always the same.
    pub(super) fn distance_from(&self, other: &Access) -> Option<i128> {
        (self.offset.clone() - other.offset.clone()).constant()
    }

    /// Whether its index may wrap unseen, and so not move as evenly as it seems to.
    pub(super) fn wraps(&self) -> bool {
        let exact = self
            .index
            .as_ref()
            .map(|it| it.term.clone() * i128::from(self.unit).into());
        self.regular.is_none()
            && exact.is_none_or(|exact| (exact - self.offset.clone()).constant().is_none())
    }

    /// What a few wide loads can bring of its element, or else of itself, as for [`Access::element`]. If its array
    /// `is_written`, another iteration may be writing the rest of the element.
    pub(super) fn piece(&self, most_bytes: u64, is_written: bool) -> Option<(&Term, u64, u64)> {
        let is_loadable =
            |bytes: u64| bytes <= most_bytes && (bytes <= 2 || bytes.is_multiple_of(4));
        let element = self
            .element
            .as_ref()
            .filter(|(.., bytes)| is_loadable(*bytes) && !is_written);
        let whole = element.map(|(first, offset, bytes)| (first, *offset, *bytes));
        whole.or((self.is_single && is_loadable(self.unit)).then_some((&self.offset, 0, self.unit)))
    }
}

/// An index with a multiple of data in it, such as `bin * n + i`. Were it to wrap, iterations could meet.
pub(crate) struct IndexCheck {
    pub(crate) site: Site,
    pub(crate) index: Expression,
    /// It must fit so many.
    pub(crate) bits: u32,
    /// The `Location` of the access.
    pub(crate) place: Value,
}

/// A scan that has one update, by a positive constant. Iterations that make it see different values.
pub(super) struct Counter {
    /// Its value at the start of an iteration.
    pub(super) running: Value,
    pub(super) input: usize,
    pub(super) increment: i128,
    /// The blocks that run only in an iteration that makes the update.
    pub(super) blocks: Vec<BlockId>,
}

pub(super) struct Found {
    pub(super) index_checks: Vec<IndexCheck>,
    pub(super) accesses: Vec<Access>,
    pub(super) hoisted_checks: Vec<(Site, bool)>,
    pub(super) preconditions: Vec<(Site, bool)>,
    pub(super) can_panic: bool,
    pub(super) model: Model,
}

impl Found {
    /// Has the footprint show each access that moves evenly to be in bounds, for code that has no checks left to do so.
    pub(super) fn hoist_even_accesses(&mut self) {
        for (site, described) in self.model.sites.iter().zip(&mut self.model.accesses) {
            let is_it =
                |it: &Access| (it.site, it.array) == (*site, described.array) && it.index.is_some();
            described.hoisted |= self.accesses.iter().any(is_it);
        }
    }
}

/// What keeps iterations apart where their indices do not.
#[derive(Default)]
pub(super) struct Exemptions<'e> {
    pub(super) counters: &'e [Counter],
    pub(super) scratch: &'e [Scratch],
    pub(super) shadows: &'e [Shadow],
    /// The arrays in which iterations may meet, since the loop deals with that as it runs.
    pub(super) meetings: &'e [usize],
    pub(super) pivots: &'e [Pivot],
    pub(super) is_vouched_for: bool,
    /// Whether each push goes to the place that a scan gives it.
    pub(super) scans_pushes: bool,
}

struct Finder<'f, 'b, 'a> {
    body: &'f Body<'a>,
    evolution: &'f mut Evolution<'b, 'a>,
    nest: Vec<LoopId>,
    builder: Builder,
    /// Of each block.
    scopes: Vec<ScopeId>,
    /// The scopes that run, or run as often, only for some values of the outermost counter.
    selective: Vec<ScopeId>,
    counters: &'f [Counter],
    meetings: &'f [usize],
    has_pivots: bool,
    /// The elements that each iteration replaces, each with its array and the instruction.
    replaced: Vec<(usize, Term, Term, Site)>,
    index_checks: Vec<IndexCheck>,
}

/// The model also has the `margins`, each where its block runs.
pub(super) fn find<'a>(
    body: &Body<'a>,
    evolution: &mut Evolution<'_, 'a>,
    touches: &[Touch<'a>],
    levels: &[Level],
    exemptions: Exemptions<'_>,
    margins: &[(BlockId, Term)],
) -> Result<Found, Located> {
    let Exemptions {
        counters,
        scratch,
        shadows,
        meetings,
        pivots,
        is_vouched_for,
        scans_pushes,
    } = exemptions;
    let is_private = |array| {
        shadows
            .iter()
            .any(|it| it.subject == array && it.is_private())
    };
    let mut finder = Finder {
        body,
        evolution,
        nest: levels.iter().map(|level| level.id).collect(),
        builder: Builder::default(),
        scopes: vec![levels.len() - 1; body.function.blocks.len()],
        selective: Vec::new(),
        counters,
        meetings,
        has_pivots: !pivots.is_empty(),
        replaced: Vec::new(),
        index_checks: Vec::new(),
    };
    finder.add_scopes();
    let all = touches;
    let mut accesses = Vec::new();
    for array in 0..body.captures.arrays.len() {
        let touches = touches
            .iter()
            .filter(|touch| touch.object == Object::Array(array));
        let touches = Vec::from_iter(touches);
        accesses.extend(match body.captures.arrays[array].pool {
            _ if let Some(shadow) = shadows.iter().find(|it| it.array == array) => {
                finder.add_shadow(shadow, all);
                Vec::new()
            }
            _ if is_private(array) => finder.add_subject(array, &touches),
            _ if scans_pushes && body.captures.is_pushed(array) => finder.add_room(array, &touches),
            Some(_) => finder.add_pool(array, &touches),
            None if scratch.iter().any(|it| it.array == array) => {
                finder.add_scratch(array, &touches)
            }
            None => finder.add_array(array, &touches, is_vouched_for)?,
        });
    }
    let length = finder.builder.push(Node::Constant(MARGINS));
    let phantoms = 1 + finder.builder.model.scanned.len();
    finder.builder.model.lengths.extend(vec![length; phantoms]);
    for array in 0..body.captures.arrays.len() {
        let pooled = accesses.iter_mut().filter(|access| access.array == array);
        let pooled = Vec::from_iter(pooled);
        if body.captures.arrays[array].pool.is_some()
            && pooled
                .iter()
                .any(|access| access.writes && !access.is_atomic)
        {
            finder.add_objects(array, pooled, touches);
        }
    }
    scratch
        .iter()
        .for_each(|it| finder.add_prefixes(it, touches));
    finder.add_phases(pivots);
    for (block, margin) in margins {
        match finder.evolution.terms.is_invariant(margin) {
            true => {
                let node = finder.node(margin);
                finder.builder.model.outputs.push(node);
            }
            false => finder.add_margin(*block, margin),
        }
    }
    let (inside, before): (Vec<_>, Vec<_>) = body
        .checks()
        .partition(|&block| body.cfg.loop_of[block].is_some());
    let hoisted = Vec::from_iter(inside.into_iter().map(|block| {
        finder
            .hoist_check(block)
            .or_else(|| finder.hoist_flagged_stop(block))
    }));
    let preconditions = before.into_iter().map(|block| {
        let check = &body.function[body.function.terminator(block)];
        finder.require(block).ok_or_else(|| Cause::NoLoop.at(check))
    });
    Ok(Found {
        preconditions: preconditions.collect::<Result<_, _>>()?,
        accesses,
        can_panic: hoisted.contains(&None) || !finder.index_checks.is_empty(),
        index_checks: finder.index_checks,
        hoisted_checks: hoisted.into_iter().flatten().collect(),
        model: finder.builder.model,
    })
}

impl<'a> Finder<'_, '_, 'a> {
    fn node(&mut self, term: &Term) -> usize {
        self.builder.term(&self.evolution.terms, term)
    }

    fn unknown(&mut self, name: String) -> Term {
        self.evolution.terms.atom(Atom::Unknown(name, unsigned(64)))
    }

    fn add_loop(&mut self, parent: Option<ScopeId>, count: &Term) -> ScopeId {
        let span = self.node(count);
        let step = self.builder.push(Node::Constant(1));
        let scope = self.builder.scope(Scope::Loop { parent, span, step });
        self.selective
            .extend(self.follows_counter(count).then_some(scope));
        scope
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
        let is_test = dominator == cfg.loops[id].header
            && self.evolution.counts[id].is_some()
            && !self.evolution.is_rotated[id];
        let is_guarded = cfg.predecessors[block] == [dominator] && !is_test;
        let parent = self.scopes[dominator];
        let Some((condition, holds)) = self
            .body
            .condition(dominator, |to| to == block)
            .filter(|_| is_guarded)
        else {
            return parent;
        };
        let is_check =
            (self.body.function.blocks[dominator].successors.iter()).any(|&to| cfg.is_doomed[to]);
        self.guarded(parent, dominator, condition, holds, is_check)
    }

    /// The part of `parent` in which a condition that `block` uses has this value.
    fn guarded(
        &mut self,
        mut parent: ScopeId,
        block: BlockId,
        condition: &'a Value,
        holds: bool,
        is_check: bool,
    ) -> ScopeId {
        for Comparison {
            left,
            relation,
            right,
        } in conditions::consequences(self.body, self.evolution, block, condition, holds)
        {
            // A check says something new only about data, as that a column is within its row.
            if !is_check || self.is_bounded_by_data(&left) || self.is_bounded_by_data(&right) {
                let is_selective = self.follows_counter(&left) || self.follows_counter(&right);
                let left = self.node(&left);
                let right = self.node(&right);
                parent = self.builder.scope(Scope::Guard {
                    parent,
                    left,
                    relation,
                    right,
                });
                self.selective.extend(is_selective.then_some(parent));
            }
        }
        parent
    }

    /// Has only a loop's second phase write, and only outside its pivots. A pivot's store is a comparison, and so each write is
    /// a read too. It comes after all accesses have been added.
    fn add_phases(&mut self, pivots: &[Pivot]) {
        let Some(phase) = self.body.captures.phase.filter(|_| !pivots.is_empty()) else {
            return;
        };
        let phase = self.evolution.term(&Value::Local(input_name(phase)), 64, 0);
        for number in 0..self.builder.model.accesses.len() {
            let write = self.builder.model.accesses[number];
            if write.effect == Effect::Read {
                continue;
            }
            let mut scope = self.guard(write.scope, &Term::default(), Relation::Less, &phase);
            for pivot in pivots {
                let counter = self
                    .evolution
                    .terms
                    .atom(Atom::Counter(self.nest[pivot.level]));
                scope = self.guard(scope, &counter, Relation::NotEqual, &pivot.counter);
            }
            self.builder.model.accesses[number].scope = scope;
            self.builder.access(
                self.builder.model.sites[number],
                footprint::Access {
                    effect: Effect::Read,
                    ..write
                },
            );
        }
    }

    fn follows_counter(&self, term: &Term) -> bool {
        self.evolution
            .terms
            .dependence(term)
            .counters
            .contains(&self.nest[0])
    }

    fn is_selective(&self, scope: ScopeId) -> bool {
        let parent = |&scope: &ScopeId| match self.builder.model.scopes[scope] {
            Scope::Loop { parent, .. } => parent,
            Scope::Guard { parent, .. } => Some(parent),
        };
        std::iter::successors(Some(scope), parent).any(|scope| self.selective.contains(&scope))
    }

    fn is_from_data(&self, term: &Term) -> bool {
        self.evolution.terms.dependence(term).is_on_data
    }

    /// Whether it is from data, or has the counter of a loop whose count is.
    fn is_bounded_by_data(&self, term: &Term) -> bool {
        let mut counters = self.evolution.terms.dependence(term).counters.into_iter();
        self.is_from_data(term)
            || counters.any(|id| {
                self.evolution.counts[id]
                    .as_ref()
                    .is_none_or(|count| self.is_from_data(count))
            })
    }

    /// Whether each innermost iteration that does not panic runs it once.
    fn is_unconditional(&self, block: BlockId) -> bool {
        let cfg = &self.body.cfg;
        let innermost = self.nest[self.nest.len() - 1];
        cfg.loop_of[block] == Some(innermost) && cfg.dominates(block, cfg.loops[innermost].latch)
    }

    fn elements(&mut self, array: usize) -> Term {
        let elements = match self.body.captures.arrays[array].extent() {
            Length::Fixed(length) => Value::Int(length.into()),
            Length::Input(input) => Value::Local(input_name(input)),
        };
        self.evolution.term(&elements, 64, 0)
    }

    fn add_array(
        &mut self,
        array: usize,
        touches: &[&Touch<'a>],
        is_vouched_for: bool,
    ) -> Result<Vec<Access>, Located> {
        let captured = &self.body.captures.arrays[array];
        let spans = Vec::from_iter(touches.iter().map(|touch| {
            let block = touch.site.block;
            let [address, bytes] =
                [touch.address, &touch.bytes].map(|value| self.evolution.term(value, 64, block));
            let offsets = touch.choice.iter().flat_map(|choice| &choice.offsets);
            let offset = self
                .evolution
                .sum(&Vec::from_iter(offsets.cloned()), 64, block);
            [
                address
                    + offset.unwrap_or_else(|| self.unknown(format!("offset {:?}", touch.site))),
                bytes,
            ]
        }));
        let exact = touches
            .iter()
            .zip(&spans)
            .filter(|(touch, _)| matches!(touch.kind, Kind::Plain | Kind::Atomic));
        let coefficients = exact
            .flat_map(|(_, span)| span)
            .flat_map(|term| term.0.values());
        let distances = coefficients.map(|it| it.unsigned_abs() as u64);
        // A device aligns the first unit that the loop uses, so that must align every access.
        let align = touches.iter().map(|touch| touch.align).max().unwrap_or(1);
        let finest = distances.fold(captured.element_bytes, gcd);
        let unit = finest / gcd(finest, align) * align;
        if !captured.element_bytes.is_multiple_of(unit) {
            return Err(Cause::Escape(captured.name.clone()).into());
        }
        let elements = self.elements(array);
        let length = self.node(&(elements * Term::from(i128::from(captured.element_bytes / unit))));
        self.builder.model.lengths.push(length);
        self.builder.model.units.push(unit);
        let may_race = !is_vouched_for
            && touches
                .iter()
                .any(|touch| touch.writes && touch.kind != Kind::Atomic);
        let each = touches.iter().zip(spans);
        Ok(each
            .map(|(touch, span)| self.add_access(array, touch, span, unit, may_race))
            .collect())
    }

    fn add_access(
        &mut self,
        array: usize,
        touch: &Touch<'a>,
        [offset, bytes]: [Term; 2],
        unit: u64,
        may_race: bool,
    ) -> Access {
        let site = touch.site;
        let writes = touch.writes;
        let size = i128::from(unit);
        let element_bytes = self.body.captures.arrays[array].element_bytes;
        let inside = offset.constant_part().rem_euclid(element_bytes.into());
        let start = offset.clone() - inside.into();
        let fits = bytes
            .constant()
            .is_some_and(|bytes| inside + bytes <= element_bytes.into());
        let may_meet = self.meetings.contains(&array);
        let element = (fits && !may_meet && start.divided(element_bytes.into()).is_some())
            .then_some((start, inside as u64, element_bytes));
        let given = offset.clone();
        let bytes = if touch.kind == Kind::Element {
            Term::from(1)
        } else {
            bytes
        };
        let within = offset.constant_part().rem_euclid(size);
        let spare = (-within - bytes.constant_part()).rem_euclid(size);
        let found = (offset - within.into())
            .divided(size)
            .zip((bytes + (within + spare).into()).divided(size))
            .filter(|_| touch.kind != Kind::Whole);
        let is_whole = found.is_some()
            && !may_meet
            && within + spare == 0
            && touch.choice.is_none()
            && touch.kind == Kind::Plain;
        let is_certain =
            is_whole && self.is_unconditional(site.block) && !(writes && self.has_pivots);
        // An index into a struct's array of small numbers moves by less than the unit that its wider fields need.
        let is_in_one_unit =
            touch.kind == Kind::Plain && touch.bytes == Value::Int(touch.align.into());
        let found = found.or_else(|| {
            let offset = self.evolution.terms.wrapped(unsigned(64), given.clone());
            let unit = self.evolution.terms.atom(Atom::Binary(
                footprint::Operator::Div,
                offset,
                size.into(),
            ));
            is_in_one_unit.then_some((unit, Term::from(1)))
        });
        let (first, units) = found.unwrap_or_else(|| {
            (
                self.unknown(format!("index {site:?} {writes}")),
                Term::from(1),
            )
        });
        let is_single = is_whole
            && units == Term::from(1)
            && !matches!(self.body.function[site].op, Op::Call { .. });
        let index = self.evolution.terms.affine(&first).filter(|_| !may_meet);
        let inductions = Vec::from_iter(
            self.nest
                .iter()
                .flat_map(|&id| &self.evolution.inductions[id]),
        );
        let regular = (is_certain && is_single && index.is_some())
            .then(|| self.body.slice(touch.address, &inductions))
            .flatten();
        let follows_counter =
            self.follows_counter(&first) || self.is_selective(self.scopes[site.block]);
        let is_scanned = !may_meet
            && self.body.captures.arrays[array].is_exclusive
            && self.add_scanned(array, touch, &first, &units);
        let is_atomic = touch.kind == Kind::Atomic;
        let is_single = is_single && !is_scanned;
        let covers = |(known, at, count, store): &(usize, Term, Term, Site)| {
            (*known, at, count) == (array, &first, &units)
                && self.body.cfg.dominates(store.block, site.block)
        };
        // What the iteration has written itself need not be copied in.
        let is_replaced =
            is_whole && !self.is_from_data(&first) && self.replaced.iter().any(covers);
        if writes && is_certain && !self.is_from_data(&first) {
            self.replaced
                .push((array, first.clone(), units.clone(), site));
        }
        let effect = match writes {
            _ if is_atomic || is_scanned || may_meet => Effect::Shared,
            _ if is_replaced => Effect::Overwrite,
            false => Effect::Read,
            true if is_certain => Effect::Overwrite,
            true => Effect::Update,
        };
        // The checks before it would hide that it is certain.
        let mut scope = match is_replaced || is_certain && !self.is_from_data(&first) {
            true => self.nest.len() - 1,
            false => {
                self.scopes[touch
                    .choice
                    .as_ref()
                    .map_or(site.block, |choice| choice.block)]
            }
        };
        for &(condition, holds) in touch.choice.iter().flat_map(|choice| &choice.conditions) {
            scope = self.guarded(scope, site.block, condition, holds, false);
        }
        // An index that fits this type has an offset that does not wrap.
        let index_type = unsigned(64 - unit.next_power_of_two().ilog2());
        let checked = (may_race && is_whole && !is_scanned)
            .then(|| self.check_index(site, &first, index_type))
            .flatten();
        let first = checked.unwrap_or_else(|| self.node(&first));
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
            self.builder.access(
                site,
                footprint::Access {
                    array,
                    scope,
                    index,
                    effect,
                    hoisted,
                },
            );
        }
        Access {
            site,
            array,
            writes,
            address: touch.choice.is_none().then(|| touch.address.clone()),
            bytes: touch.bytes.clone(),
            use_of_copy: None,
            within: self.body.cfg.loop_of[site.block],
            index,
            is_single,
            regular,
            follows_counter,
            is_shared: is_atomic || is_scanned || may_meet,
            is_atomic,
            is_scanned,
            unit,
            offset: given,
            element,
        }
    }

    /// Has the kernel check that an index does not wrap, if only that tells iterations apart. Gives its node.
    fn check_index(&mut self, site: Site, index: &Term, integer: Integer) -> Option<NodeId> {
        let body = self.body;
        let mut exact = index.clone();
        let mut is_scaled = false;
        for (atoms, &coefficient) in &index.0 {
            for &atom in atoms {
                if let Atom::Unknown(name, Integer { bits: 64, .. }) =
                    self.evolution.terms[atom].clone()
                {
                    // A number that is negative to the program must not seem to wrap.
                    let signed = self.evolution.terms.atom(Atom::Unknown(
                        name,
                        Integer {
                            bits: 64,
                            signed: true,
                        },
                    ));
                    exact = self.evolution.terms.substituted(
                        &exact,
                        &Term([(vec![atom], 1)].into()),
                        &signed,
                    );
                    is_scaled |= atoms.len() > 1 || coefficient.abs() > 1;
                }
            }
        }
        (is_scaled && self.follows_counter(index)).then_some(())?;
        let dominators = std::iter::successors(body.cfg.dominator(site.block), |&block| {
            body.cfg.dominator(block)
        });
        let mut panics = dominators
            .flat_map(|block| &body.function.blocks[block].successors)
            .flat_map(|&to| &body.function.blocks[to].instructions);
        let (_, arguments) = panics.find(|it| it.calls(BOUNDS_PANIC))?.call()?;
        let check = IndexCheck {
            site,
            index: expressions::expression(self.evolution, &exact)?,
            bits: integer.bits,
            place: arguments.last()?.1.clone(),
        };
        self.index_checks.push(check);
        let exact = self.node(&exact);
        Some(self.builder.push(Node::Checked(integer, exact)))
    }

    /// Describes an access whose index follows from one scan alone, as that of a filter does.
    ///
    /// The iterations that make the scan's update see different values. For telling them apart, that is as
    /// good as if all had made it. So whether such accesses meet is asked of an array of no data, with the
    /// value that the scan would then have.
    fn add_scanned(&mut self, array: usize, touch: &Touch<'a>, first: &Term, units: &Term) -> bool {
        for Counter {
            running,
            input,
            increment,
            blocks,
        } in self.counters
        {
            let bits = self.body.captures.inputs[*input]
                .ty
                .integer_bits()
                .unwrap_or(64);
            let [running, start] = [running, &Value::Local(input_name(*input))]
                .map(|it| self.evolution.term(it, bits, touch.site.block));
            let terms = &mut self.evolution.terms;
            let fixed = terms.substituted(first, &running, &start);
            let Some(units) = units.constant().filter(|_| {
                fixed != *first && terms.is_invariant(&fixed) && blocks.contains(&touch.site.block)
            }) else {
                continue;
            };
            let rank = self.nest.iter().fold(Term::default(), |rank, &id| {
                rank * self.evolution.counts[id]
                    .clone()
                    .expect("the nest's loops are counted")
                    + terms.atom(Atom::Counter(id))
            });
            let value = terms.wrapped(unsigned(bits), start + rank * Term::from(*increment));
            let first = terms.substituted(first, &running, &value);
            let scanned = &mut self.builder.model.scanned;
            if !scanned.contains(&(array, *input)) {
                scanned.push((array, *input));
            }
            let phantom = self.body.captures.arrays.len()
                + 1
                + scanned
                    .iter()
                    .position(|it| *it == (array, *input))
                    .unwrap_or(0);
            let mut scope = self.nest.len() - 1;
            let mut index = self.node(&first);
            if units != 1 {
                scope = self.add_loop(Some(scope), &Term::from(units));
                let step = self.builder.push(Node::Counter(scope));
                index = self
                    .builder
                    .push(Node::Binary(footprint::Operator::Add, index, step));
            }
            let index = self.builder.push(Node::Typed(unsigned(56), index));
            let effect = if touch.writes {
                Effect::Update
            } else {
                Effect::Read
            };
            self.builder.access(
                touch.site,
                footprint::Access {
                    array: phantom,
                    scope,
                    index,
                    effect,
                    hoisted: false,
                },
            );
            return true;
        }
        false
    }

    /// Has the host make the check at the end of `block`, which comes before the loop. No thread would make
    /// it if the loop is empty.
    fn require(&mut self, block: BlockId) -> Option<(Site, bool)> {
        let body = self.body;
        let (condition, holds) = body.condition(block, |to| !body.cfg.is_doomed[to])?;
        for margin in conditions::margins(body, self.evolution, block, condition, holds)? {
            let node = self
                .evolution
                .terms
                .is_invariant(&margin)
                .then(|| self.node(&margin))?;
            self.builder.model.outputs.push(node);
        }
        Some((body.function.terminator(block), holds))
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
        margins
            .iter()
            .for_each(|margin| self.add_margin(block, margin));
        Some((body.function.terminator(block), holds))
    }

    /// Has the footprint rule out a stop for the calls in which its flag is off. The others take the checked kernel.
    fn hoist_flagged_stop(&mut self, block: BlockId) -> Option<(Site, bool)> {
        let body = self.body;
        let (_, holds) = body.condition(block, |to| !body.cfg.is_doomed[to])?;
        let failure = body.function.blocks[block].successors[usize::from(holds)];
        body.function
            .instructions_in(failure)
            .find(|(_, it)| it.calls(STOP))?;
        let margin = conditions::margin_of_a_flag(body, self.evolution, block)?;
        self.add_margin(block, &margin);
        Some((body.function.terminator(block), holds))
    }

    fn add_margin(&mut self, block: BlockId, margin: &Term) {
        let access = footprint::Access {
            array: self.body.captures.arrays.len(),
            scope: self.scopes[block],
            index: self.node(margin),
            effect: Effect::Read,
            hoisted: true,
        };
        self.builder
            .access(self.body.function.terminator(block), access);
    }
}
