//! Whether the threads of a group can share an inner loop's steps, and what they then owe each other.
//!
//! Steps must not meet in memory. What they pass on in variables is either folded in any order, or is a *recurrence*: each thread
//! computes what its own steps feed into that, and all then run the recurrence alone, in the serial order.
//!
//! Invariant: sharing changes no bit.

use super::body::{Body, Induction};
use super::chains::Update;
use super::effects::{Kind, Object, Touch};
use super::evolution::Evolution;
use super::study::ROOT;
use super::terms::{Atom, Term};
use crate::cfg::LoopId;
use crate::fold::Fold;
use crate::ir::{Op, Site, Type, Value};
use hetacc_footprint::Operator;
use std::collections::HashSet;

/// Each of a group's threads runs so many instructions of each step.
const MOST_SERIAL_INSTRUCTIONS: usize = 40;
/// With their `phi`s.
const LIGHT_INSTRUCTIONS: usize = 4;
/// Of one step's operands, which go through shared memory.
const MOST_OPERAND_BYTES: u64 = 32;
/// An index that wraps only after 2 to this power of steps comes back to the same thread, in a later round.
const LEAST_PERIOD_BITS: u32 = 16;
/// Accesses that are no further apart use much the same cache lines.
const NEAR_BYTES: u128 = 64;

/// How a loop's steps pass their variables on.
pub(crate) enum Sharing {
    /// The fold and the updates of each, if it has any.
    Folds(Vec<(Fold, Vec<Update>)>),
    Recurrence(Recurrence),
}

/// The part of a step that needs the earlier steps.
pub(crate) struct Recurrence {
    /// The instructions that depend on the variables.
    pub(crate) dependent: HashSet<Site>,
    /// Those of them that compute the next values, with the branches that choose among those.
    pub(crate) serial: HashSet<Site>,
    /// What those take from the rest of the step.
    pub(crate) operands: Vec<(String, Type)>,
    /// Whether a step also writes something that depends on the variables.
    pub(crate) is_stored: bool,
    /// Whether the serial part takes nothing from its iteration but the operands and the variables.
    pub(crate) is_alike_in_all: bool,
}

impl Recurrence {
    /// Whether the serial part is a few instructions, as a sum is.
    pub(crate) fn is_light(&self) -> bool {
        self.serial.len() <= LIGHT_INSTRUCTIONS
    }
}

/// How a loop's accesses move with its steps.
#[derive(Clone, Copy, Default)]
pub(crate) struct Walk {
    pub(crate) moves: bool,
    /// Whether any has neighbouring elements in neighbouring steps, and not in neighbouring iterations.
    pub(crate) is_along_rows: bool,
}

/// One inner loop.
pub(super) struct Steps<'s, 'b, 'a> {
    pub(super) body: &'s Body<'a>,
    pub(super) evolution: &'s mut Evolution<'b, 'a>,
    /// Its own, of arrays.
    pub(super) touches: Vec<&'s Touch<'a>>,
    pub(super) id: LoopId,
    /// What must not be negative for the findings to hold. `None` if nothing may be presumed.
    pub(super) margins: Option<Vec<Term>>,
}

impl Steps<'_, '_, '_> {
    fn offset(&mut self, touch: &Touch<'_>) -> Term {
        self.evolution.term(touch.address, 64, touch.site.block)
    }

    /// Whether a term has one value in all steps.
    fn is_fixed(&self, term: &Term) -> bool {
        let cfg = &self.body.cfg;
        term.0
            .keys()
            .flatten()
            .all(|&atom| match &self.evolution.terms[atom] {
                Atom::Input(..) => true,
                Atom::Counter(id) => !cfg.contains(self.id, cfg.loops[*id].header),
                Atom::Unknown(name, _) => self
                    .body
                    .is_defined_outside(self.id, &Value::Local(name.clone())),
                Atom::Wrapped(_, inside) => self.is_fixed(inside),
                Atom::Binary(_, left, right) => self.is_fixed(left) && self.is_fixed(right),
                Atom::Select(terms) => terms.iter().all(|it| self.is_fixed(it)),
            })
    }

    /// What each step adds to a term of so many bits, if that is a constant with which it seldom wraps.
    fn stride(&self, term: &Term, bits: u32) -> Option<i128> {
        let mut moving = term
            .0
            .iter()
            .filter(|&(atoms, _)| !self.is_fixed(&Term([(atoms.clone(), 1)].into())));
        let (Some((atoms, &factor)), None) = (moving.next(), moving.next()) else {
            return None;
        };
        let stride = match atoms[..] {
            [atom] => match &self.evolution.terms[atom] {
                Atom::Counter(id) if *id == self.id => factor,
                Atom::Wrapped(integer, inside) => {
                    factor.checked_mul(self.stride(inside, integer.bits)?)?
                }
                _ => return None,
            },
            _ => return None,
        };
        (stride.trailing_zeros() + LEAST_PERIOD_BITS <= bits).then_some(stride)
    }

    /// Whether no step touches what another writes.
    pub(super) fn are_independent(&mut self) -> bool {
        let touches = self.touches.clone();
        let mut writes = touches
            .iter()
            .filter(|it| it.writes && it.kind != Kind::Atomic);
        writes.all(|write| {
            let first = self.offset(write);
            let stride = self.stride(&first, 64);
            let Value::Int(size) = write.bytes else {
                return false;
            };
            let mut hull = 0..size;
            let mut far = Vec::new();
            for touch in touches.iter().filter(|it| it.object == write.object) {
                let (Value::Int(bytes), Kind::Plain, None) =
                    (&touch.bytes, touch.kind, &touch.choice)
                else {
                    return false;
                };
                let distance = self.offset(touch) - first.clone();
                match distance.constant() {
                    Some(start) => hull = hull.start.min(start)..hull.end.max(start + bytes),
                    None => far.push((distance, size.max(*bytes))),
                }
            }
            let bytes = hull.end - hull.start;
            let stride = match stride {
                Some(stride) => (bytes <= stride.abs()).then(|| stride.abs().into()),
                None => self.presume_stride(&first, bytes),
            };
            stride.is_some_and(|stride| {
                far.into_iter()
                    .all(|(distance, bytes)| self.presume_apart(distance, bytes, &stride).is_some())
            })
        })
    }

    /// Presumes that two accesses of so many bytes, which move by one stride, are in different columns or in different rows. One
    /// whose distance is the same in all iterations is more likely a recurrence's.
    fn presume_apart(&mut self, distance: Term, bytes: i128, stride: &Term) -> Option<()> {
        let count = self.evolution.counts[self.id].clone()?;
        let terms = &self.evolution.terms;
        terms.affine(&distance)?;
        (self.is_fixed(&distance) && !terms.is_invariant(&distance) && terms.is_invariant(&count))
            .then_some(())?;
        let terms = &mut self.evolution.terms;
        let distance = terms.atom(Atom::Binary(
            Operator::Max,
            distance.clone(),
            Term::default() - distance,
        ));
        let within_a_step = stride.clone() - distance.clone() - bytes.into();
        let past_all_steps = distance.clone() - stride.clone() * count;
        let apart = terms.atom(Atom::Binary(Operator::Max, within_a_step, past_all_steps));
        self.margins
            .as_mut()?
            .extend([apart, Term::from(1 << 62) - distance]);
        Some(())
    }

    /// Presumes that each step moves an offset by at least so many bytes, and that it does not wrap, if the inputs settle its stride.
    /// Gives the size of that.
    fn presume_stride(&mut self, offset: &Term, bytes: i128) -> Option<Term> {
        let count = self.evolution.counts[self.id].clone()?;
        let terms = &mut self.evolution.terms;
        let counter = terms.atom(Atom::Counter(self.id));
        let stride = terms.substituted(offset, &counter, &(counter.clone() + Term::from(1)))
            - offset.clone();
        let rest = offset.clone() - stride.clone() * counter;
        let is_settled = terms.is_invariant(&stride) && !terms.dependence(&count).is_on_data;
        (is_settled && stride.constant().is_none() && self.is_fixed(&rest)).then_some(())?;
        let distance = Atom::Binary(Operator::Max, stride.clone(), Term::default() - stride);
        let distance = self.evolution.terms.atom(distance);
        let reach = distance.clone() * count;
        self.margins
            .as_mut()?
            .extend([distance.clone() - bytes.into(), Term::from(1 << 62) - reach]);
        Some(distance)
    }

    /// Whether two steps may write one element after an index has wrapped, which only one thread can do in order.
    pub(super) fn may_come_round(&mut self) -> bool {
        let writes = self
            .touches
            .clone()
            .into_iter()
            .filter(|it| it.writes && it.kind != Kind::Atomic);
        Vec::from_iter(writes).into_iter().any(|write| {
            let offset = self.offset(write);
            let is_narrow =
                |atom: &&Atom| matches!(atom, Atom::Wrapped(integer, _) if integer.bits < 64);
            self.evolution
                .terms
                .has_moving(&offset, |atoms| atoms.iter().any(is_narrow))
        })
    }

    /// Whether a step can make this read before all of its writes.
    pub(super) fn is_before_its_writes(&self, array: usize, read: Site) -> bool {
        let mut writes = self
            .touches
            .iter()
            .filter(|it| it.writes && it.object == Object::Array(array));
        writes.all(|write| !self.body.may_precede(write.site, read, self.id))
    }

    /// `level` is the nest's innermost loop.
    pub(super) fn walk(&mut self, level: LoopId) -> Walk {
        let mut walk = Walk::default();
        for touch in self.touches.clone() {
            let offset = self.offset(touch);
            let terms = &self.evolution.terms;
            let is_near = |stride: i128| stride.unsigned_abs() <= NEAR_BYTES;
            let neighbours_are_near = terms.affine(&offset).is_some_and(|index| {
                matches!(index.stride(level), super::Stride::Constant(by) if by.unsigned_abs() < NEAR_BYTES)
            });
            walk.moves |= !self.is_fixed(&offset);
            walk.is_along_rows |=
                self.stride(&offset, 64).is_some_and(is_near) && !neighbours_are_near;
        }
        // The loops inside move its accesses too, so none has one stride.
        if self.body.cfg.children(Some(self.id)).next().is_some() && !walk.is_along_rows {
            let offsets = Vec::from_iter(
                self.touches
                    .clone()
                    .into_iter()
                    .map(|touch| self.offset(touch)),
            );
            let are_near = |id| {
                offsets.iter().all(|offset| {
                    let stride = self.evolution.terms.affine(offset).map(|index| index.stride(id));
                    matches!(stride, Some(super::Stride::Constant(by)) if by.unsigned_abs() < NEAR_BYTES)
                })
            };
            walk.is_along_rows = are_near(self.id) && !are_near(level);
        }
        walk
    }

    /// That of the variables with these `phi`s and next values. Each part of a step has its inductions and its fixed loads anyway.
    pub(super) fn recurrence(
        &self,
        states: &[(Site, &Value)],
        inductions: &[(Site, Induction)],
        fixed_loads: &[Site],
    ) -> Option<Recurrence> {
        let body = self.body;
        let cfg = &body.cfg;
        let function = body.function;
        let natural = cfg.loops[self.id];
        let is_inside = |site: &Site| cfg.contains(self.id, site.block);
        let mut dependent = HashSet::new();
        let mut pending = Vec::from_iter(states.iter().map(|(phi, _)| *phi));
        while let Some(site) = pending.pop() {
            if is_inside(&site) && dependent.insert(site) {
                pending.extend(
                    function[site]
                        .result
                        .iter()
                        .flat_map(|name| body.users(name)),
                );
            }
        }
        let is_dependent = |value: &Value| {
            body.definition(value)
                .is_some_and(|(site, _)| dependent.contains(&site))
        };
        let mut is_stored = false;
        for &site in &dependent {
            match &function[site].op {
                _ if cfg.is_doomed[site.block] => return None,
                Op::Store { address, .. } if !is_dependent(address) => is_stored = true,
                Op::Call { callee, .. }
                    if callee.starts_with("llvm.") && !callee.starts_with("llvm.mem") => {}
                Op::Binary { .. }
                | Op::Compare { .. }
                | Op::FloatCompare { .. }
                | Op::Cast { .. } => {}
                Op::Select { .. } | Op::Phi { .. } | Op::Extract { .. } | Op::Pure => {}
                _ => return None,
            }
        }
        let is_state = |site: Site| states.iter().any(|(phi, _)| *phi == site);
        let sources = states.iter().flat_map(|(_, next)| {
            body.ancestors(next, |site| !dependent.contains(&site) || is_state(site))
        });
        let mut serial = HashSet::from_iter(sources.filter(|site| dependent.contains(site)));
        serial.extend(states.iter().map(|(phi, _)| *phi));
        let is_conditional = |&site: &Site| {
            !cfg.dominates(site.block, natural.latch)
                || matches!(function[site].op, Op::Phi { .. }) && !is_state(site)
        };
        if serial.iter().any(is_conditional) {
            let blocks = cfg
                .order
                .iter()
                .filter(|&&block| cfg.contains(self.id, block));
            let forks = blocks.filter(|&&block| {
                body.ways_on(block)
                    .filter(|&to| cfg.contains(self.id, to))
                    .count()
                    > 1
            });
            serial.extend(forks.map(|&block| function.terminator(block)));
        }
        let read = body
            .instructions()
            .filter(|(site, _)| serial.contains(site) && !is_state(*site));
        let read = read.flat_map(|(_, it)| it.mentions.iter().map(String::as_str));
        let induction = |site: &Site| inductions.iter().find(|(phi, _)| phi == site);
        let is_invariant = |value: &Value| body.is_defined_outside(ROOT, value);
        let mut is_alike_in_all = true;
        let mut operands = Vec::new();
        for name in read.chain(states.iter().filter_map(|(_, next)| next.local())) {
            is_alike_in_all &= body
                .site_of(name)
                .is_none_or(|site| match induction(&site) {
                    Some((_, it)) => {
                        is_invariant(&it.first)
                            && it.steps.iter().all(|step| is_invariant(&step.index))
                    }
                    None if is_inside(&site) => !fixed_loads.contains(&site),
                    None => !cfg.contains(ROOT, site.block),
                });
            let is_given = |site: &Site| induction(site).is_some() || fixed_loads.contains(site);
            let is_operand =
                |site: &Site| is_inside(site) && !dependent.contains(site) && !is_given(site);
            if let Some(site) = body.site_of(name).filter(is_operand) {
                let operand = (name.to_owned(), function[site].ty.clone()?);
                operands.extend(Some(operand).filter(|it| !operands.contains(it)));
            }
        }
        // The widest come first, so that no padding lies between them.
        operands.sort_by_key(|(_, ty)| std::cmp::Reverse(crate::ir::alignment(ty.bytes())));
        let bytes: u64 = operands.iter().map(|(_, ty)| ty.bytes()).sum();
        // Such a step runs twice, the first time without its writes.
        let can_run_twice = || {
            let mut reads = self.touches.iter().filter(|it| !it.writes);
            reads.all(|read| matches!(read.object, Object::Array(array) if self.is_before_its_writes(array, read.site)))
        };
        let suits = (1..=MOST_OPERAND_BYTES).contains(&bytes)
            && serial.len() <= MOST_SERIAL_INSTRUCTIONS
            && (!is_stored || can_run_twice());
        suits.then_some(Recurrence {
            dependent,
            serial,
            operands,
            is_stored,
            is_alike_in_all,
        })
    }
}
