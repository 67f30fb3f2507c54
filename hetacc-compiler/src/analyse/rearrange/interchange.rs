//! Moves loops outwards: interchange, with the fusion and the bounding boxes that imperfect and triangular nests need.
//!
//! Each dimension becomes a new loop around the marked one. Each of its loops then runs only the iteration that lies at the
//! dimension's counter, if it has that:
//!
//! ```text
//! for k { for j in k..n { S } }   becomes   for j in 0..n { for k { if k <= j { S } } }
//! ```
//!
//! So an iteration of the new nest has some of the statements' runs, in their old order, and each run is in just one. If those
//! iterations are independent, which the footprint decides as for any nest, nothing has changed.

use super::bounds;
use super::dimensions::{Dimensions, usual_count};
use super::loops::{keep_one_iteration, open_nest};
use crate::analyse::model::Model;
use crate::analyse::study::{ROOT, Study, study};
use crate::analyse::terms::{Atom, Term};
use crate::analyse::usual::{Linear, usual};
use crate::captures::Captures;
use crate::cfg::LoopId;
use crate::ir::{BlockId, Code, Edits, Function, Instruction, Module, Op, Site, Type, Value};
use crate::symbols::DOMAIN;
use hetacc_footprint::Operator;
use std::collections::BTreeMap;

/// A loop that starts further from its neighbours in a dimension is not aligned with them.
const MOST_SHIFT: i128 = 16;

/// A function with its dimensions outermost.
pub(crate) struct Interchanged {
    pub(crate) function: Function,
    /// If all of an iteration lies under one condition, the same without that. It is then given to [`DOMAIN`].
    pub(crate) boxed: Option<Function>,
    /// That the loops have their usual counts.
    pub(crate) premise: Model,
}

/// Where a loop lies in its dimension. Its terms have the counters of serial loops, and of dimensions.
struct Placed {
    dimension: usize,
    start: Term,
    count: Term,
}

struct Interchange<'s, 'b, 'a> {
    study: &'s mut Study<'b, 'a>,
    placed: BTreeMap<LoopId, Placed>,
    /// Each dimension's count.
    extents: Vec<Term>,
    /// The count of each serial loop that is given its usual one.
    evened: Vec<(LoopId, Term)>,
    margins: Vec<(BlockId, Term)>,
}

/// If it `presumes`, loops of one dimension whose counts may well be equal are taken to have equal ones.
pub(crate) fn interchanged(
    module: &Module,
    captures: &Captures,
    dimensions: &Dimensions,
    presumes: bool,
) -> Option<Interchanged> {
    study(module, captures, |study| {
        let mut interchange = Interchange {
            study,
            placed: BTreeMap::new(),
            extents: Vec::new(),
            evened: Vec::new(),
            margins: Vec::new(),
        };
        for (dimension, loops) in dimensions.all.iter().enumerate() {
            interchange.place(dimension, loops, presumes)?;
        }
        for &id in &dimensions.evened {
            let (count, _) = usual_count(interchange.study, id)?;
            interchange.presume(id, &count);
            interchange.evened.push((id, count));
        }
        interchange.substitute_counters();
        let function = interchange.written(&[])?;
        let domain =
            Vec::from_iter((0..dimensions.all.len()).filter(|&it| interchange.bounds_all(it)));
        Some(Interchanged {
            function,
            boxed: (!domain.is_empty())
                .then(|| interchange.written(&domain))
                .flatten(),
            premise: interchange.study.premise(&interchange.margins, &[])?,
        })
    })
}

impl Interchange<'_, '_, '_> {
    fn counter(&mut self, id: LoopId) -> Term {
        self.study.evolution.terms.atom(Atom::Counter(id))
    }

    /// In terms, a dimension is a loop after the function's own.
    fn loop_of(&self, dimension: usize) -> LoopId {
        self.study.body.cfg.loops.len() + dimension
    }

    fn demand(&mut self, id: LoopId, margins: impl IntoIterator<Item = Term>) {
        let block = self.study.body.cfg.loops[id].preheader;
        let margins = margins
            .into_iter()
            .filter(|it| it.constant().is_none_or(|it| it < 0));
        self.margins.extend(margins.map(|margin| (block, margin)));
    }

    /// Makes it a premise that the loop has this count.
    fn presume(&mut self, id: LoopId, count: &Term) {
        let exact = self.study.evolution.counts[id]
            .clone()
            .expect("it has a usual count");
        let mut margins = vec![exact.clone() - count.clone(), count.clone() - exact];
        bounds::margins_of_range(&self.study.evolution.terms, count, &mut margins);
        self.demand(id, margins);
    }

    /// The most that a term comes to, with each counter anywhere in its own range.
    fn highest(&mut self, linear: &Linear) -> Option<Term> {
        let mut highest = linear.invariant.clone();
        for &(id, factor) in linear.counters.iter().filter(|(_, factor)| *factor > 0) {
            let (_, count) = usual_count(self.study, id)?;
            highest = highest + (self.highest(&count)? - Term::from(1)) * factor.into();
        }
        Some(highest)
    }

    /// The first value of its integer variable, if it has one that rises by 1.
    fn first_index(&mut self, id: LoopId) -> Option<Term> {
        let evolution = &mut self.study.evolution;
        let preheader = self.study.body.cfg.loops[id].preheader;
        let index = evolution.inductions[id].iter().find(|it| {
            matches!((&it.ty, &it.steps[..]), (Type::Int(..=64), [step]) if step.index == Value::Int(1) && step.scale == 1)
        });
        let (first, bits) = index.map(|it| (it.first.clone(), it.ty.integer_bits()))?;
        let first = evolution.term(&first, bits?, preheader);
        usual(&mut evolution.terms, &first)
    }

    /// Aligns the loops by the values of their variables, so that one iteration has the same elements in all.
    fn place(&mut self, dimension: usize, loops: &[LoopId], presumes: bool) -> Option<()> {
        let firsts = Vec::from_iter(loops.iter().map(|&id| self.first_index(id)));
        let shift = |first: &Option<Term>| {
            let shift = first.as_ref().map(Term::constant_part);
            shift
                .filter(|it| (0..=MOST_SHIFT).contains(it))
                .unwrap_or(0)
        };
        let least_shift = firsts.iter().map(shift).min()?;
        let (leading, _) = usual_count(self.study, loops[0])?;
        let mut ends = Vec::new();
        for (&id, first) in loops.iter().zip(&firsts) {
            let (mut count, linear) = usual_count(self.study, id)?;
            let terms = &self.study.evolution.terms;
            let gap = count.clone() - leading.clone();
            if presumes
                && terms.is_invariant(&count)
                && terms.is_invariant(&leading)
                && gap.constant_part() == 0
            {
                count = leading.clone();
            }
            let moving = first.as_ref().map(|first| terms.dependence(first).counters);
            let mut start = Term::from(shift(first) - least_shift);
            for &(outer, factor) in linear.counters.iter().filter(|(_, factor)| *factor < 0) {
                if moving.as_ref().is_none_or(|loops| loops.contains(&outer)) {
                    start = start - self.counter(outer) * factor.into();
                }
            }
            self.presume(id, &count);
            let end = start.clone() + count.clone();
            let highest = Linear::above(&mut self.study.evolution.terms, &end)?;
            let highest = self.highest(&highest)?;
            self.demand(id, [highest.clone() - end]);
            ends.push(highest);
            self.placed.insert(
                id,
                Placed {
                    dimension,
                    start,
                    count,
                },
            );
        }
        let terms = &mut self.study.evolution.terms;
        let extent = ends.into_iter().reduce(|one, other| {
            match (one.clone() - other.clone()).constant() {
                Some(0..) => one,
                Some(_) => other,
                None => terms.atom(Atom::Binary(Operator::Max, one, other)),
            }
        })?;
        let mut margins = Vec::new();
        bounds::margins_of_range(terms, &extent, &mut margins);
        self.demand(ROOT, margins);
        self.extents.push(extent);
        Some(())
    }

    /// The counter of a loop that has been placed.
    fn placed_counter(&mut self, id: LoopId) -> Term {
        let Placed {
            dimension, start, ..
        } = &self.placed[&id];
        let start = start.clone();
        self.counter(self.loop_of(*dimension)) - start
    }

    /// Has the dimensions' counters stand for those of their loops. A loop comes before those that refer to it.
    fn substitute_counters(&mut self) {
        for id in Vec::from_iter(self.placed.keys().copied()) {
            let old = self.counter(id);
            let new = self.placed_counter(id);
            let terms = &mut self.study.evolution.terms;
            for placed in self.placed.values_mut() {
                placed.start = terms.substituted(&placed.start, &old, &new);
                placed.count = terms.substituted(&placed.count, &old, &new);
            }
        }
    }

    fn loops_in(&self, dimension: usize) -> impl Iterator<Item = (&LoopId, &Placed)> + Clone {
        self.placed
            .iter()
            .filter(move |(_, it)| it.dimension == dimension)
    }

    /// The writes that lie in none of its loops. They are made where its counter is 0.
    fn writes_outside(&self, dimension: usize) -> impl Iterator<Item = Site> {
        let cfg = &self.study.body.cfg;
        let sites = self.study.writes().map(|it| it.site);
        sites.filter(move |site| {
            self.loops_in(dimension)
                .all(|(&id, _)| !cfg.contains(id, site.block))
        })
    }

    /// Whether a loop has an iteration for each of its dimension's.
    fn fills(&self, placed: &Placed) -> bool {
        placed.start == Term::default() && placed.count == self.extents[placed.dimension]
    }

    /// Whether an iteration does nothing unless it lies in one range of this dimension.
    fn bounds_all(&self, dimension: usize) -> bool {
        let mut loops = self.loops_in(dimension).map(|(_, it)| it);
        let first = loops.next().expect("a dimension has a loop");
        let terms = &self.study.evolution.terms;
        let mut counters = [&first.start, &first.count]
            .into_iter()
            .flat_map(|it| terms.dependence(it).counters);
        !self.fills(first)
            && loops.all(|other| (&other.start, &other.count) == (&first.start, &first.count))
            && counters.all(|id| id >= self.loop_of(0))
            && self.writes_outside(dimension).next().is_none()
    }

    fn write(&self, term: &Term, code: &mut Code) -> String {
        bounds::write(&self.study.evolution.terms, term, &counter_name, code)
    }

    /// A loop's counter, and whether it has an iteration with that.
    fn write_position(&self, placed: &Placed, code: &mut Code) -> (String, String) {
        let start = self.write(&placed.start, code);
        let position = counter_name(self.loop_of(placed.dimension));
        let counter = code.value(format!("sub i64 {position}, {start}"));
        let end = placed.start.clone() + placed.count.clone();
        let mut is_inside = "true".to_owned();
        if placed.start != Term::default() {
            is_inside = code.value(format!("icmp sge i64 {position}, {start}"));
        }
        if end != self.extents[placed.dimension] {
            let end = self.write(&end, code);
            let is_before = code.value(format!("icmp slt i64 {position}, {end}"));
            is_inside = code.value(format!("and i1 {is_inside}, {is_before}"));
        }
        (counter, is_inside)
    }

    /// The dimensions of the `domain` leave no iteration out.
    fn written(&self, domain: &[usize]) -> Option<Function> {
        let body = self.study.body;
        let function = body.function;
        let mut edits = Edits::default();
        if !domain.is_empty() {
            // What LLVM knows of the iterations need not hold for the rest of the box.
            for (site, instruction) in function.instructions() {
                let kept =
                    (!instruction.calls("llvm.assume")).then(|| instruction.without_promises());
                edits.replace(site, Vec::from_iter(kept));
            }
        }
        let (_, exit) = body.only_exit(ROOT)?;
        let is_phi = |(_, it): (_, &Instruction)| matches!(it.op, Op::Phi { .. });
        (!function.instructions_in(exit).any(is_phi)).then_some(())?;
        self.count_serial_loops(&mut edits)?;
        let latch = self.surround(domain, &mut edits)?;
        for (&id, placed) in &self.placed {
            self.take_one_iteration(
                id,
                placed,
                domain.contains(&placed.dimension),
                &latch,
                &mut edits,
            )?;
        }
        for site in self.study.writes().map(|it| it.site) {
            self.guard_write(site, &mut edits)?;
        }
        Some(function.edited(edits))
    }

    fn count_serial_loops(&self, edits: &mut Edits) -> Option<()> {
        let body = self.study.body;
        let function = body.function;
        for (id, natural) in body.cfg.loops.iter().enumerate() {
            if !self.placed.contains_key(&id) {
                natural.add_counter(function, &counter_name(id), edits);
            }
        }
        for (id, count) in &self.evened {
            let header = body.cfg.loops[*id].header;
            let (_, holds) = body.condition(header, |to| body.cfg.contains(*id, to))?;
            let [stays, leaves] = [!holds, holds].map(|second| {
                &function.blocks[function.blocks[header].successors[usize::from(second)]].label
            });
            let mut code = Code::new(format!("evened.{id}"));
            let count = self.write(count, &mut code);
            let goes_on = code.value(format!("icmp slt i64 {}, {count}", counter_name(*id)));
            code.effect(format!("br i1 {goes_on}, label {stays}, label {leaves}"));
            edits.replace(function.terminator(header), code.instructions);
        }
        Some(())
    }

    /// Puts the dimensions' loops around the marked one, and gives the label of their innermost latch.
    fn surround(&self, domain: &[usize], edits: &mut Edits) -> Option<String> {
        let body = self.study.body;
        let function = body.function;
        let root = body.cfg.loops[ROOT];
        let (last, exit) = body.only_exit(ROOT)?;
        let exit = &function.blocks[exit].label;
        let mut code = Code::new("dimensions".to_owned());
        let extents = self.extents.iter().enumerate();
        let loops = Vec::from_iter(extents.map(|(dimension, extent)| {
            (
                counter_name(self.loop_of(dimension)),
                self.write(extent, &mut code),
            )
        }));
        let end = open_nest("dimension", loops, exit, &mut code, edits);
        if !domain.is_empty() {
            let mut is_inside = "true".to_owned();
            for &dimension in domain {
                let (_, placed) = self.loops_in(dimension).next()?;
                let (_, has_it) = self.write_position(placed, &mut code);
                is_inside = code.value(format!("and i1 {is_inside}, {has_it}"));
            }
            code.effect(format!("call void @{DOMAIN}(i1 {is_inside})"));
        }
        edits.insert(function.terminator(root.preheader), code.instructions);
        edits.redirect(function, last, exit, &end);
        Some(end)
    }

    /// Leaves of a loop the iteration at its dimension's counter.
    fn take_one_iteration(
        &self,
        id: LoopId,
        placed: &Placed,
        is_certain: bool,
        latch: &str,
        edits: &mut Edits,
    ) -> Option<()> {
        let body = self.study.body;
        let function = body.function;
        let natural = body.cfg.loops[id];
        let (last, exit) = body.only_exit(id)?;
        let end = format!("%taken.{id}");
        let mut code = Code::new(format!("position.{id}"));
        let (counter, mut is_inside) = self.write_position(placed, &mut code);
        if is_certain {
            is_inside = "true".to_owned();
        }
        let header = &function.blocks[natural.header].label;
        code.effect(format!("br i1 {is_inside}, label {header}, label {end}"));
        edits.replace(function.terminator(natural.preheader), code.instructions);
        keep_one_iteration(
            body,
            id,
            &self.study.evolution.inductions[id],
            &counter,
            &end,
            edits,
        )?;
        let jump = |to: &str| Instruction::written(None, format!("br label {to}"));
        let after = match id {
            ROOT => latch.to_owned(),
            _ => function.blocks[exit].label.clone(),
        };
        edits
            .epilogue
            .extend([Instruction::label(&end), jump(&after)]);
        edits.heirs.insert(function.blocks[last].label.clone(), end);
        Some(())
    }

    fn guard_write(&self, site: Site, edits: &mut Edits) -> Option<()> {
        let mut code = Code::new(format!("once.{}.{}", site.block, site.position));
        let lacking = (0..self.extents.len())
            .filter(|&it| self.writes_outside(it).any(|other| other == site));
        let Some(positions) = lacking
            .map(|dimension| counter_name(self.loop_of(dimension)))
            .reduce(|one, other| code.value(format!("or i64 {one}, {other}")))
        else {
            return Some(());
        };
        let write = &self.study.body.function[site];
        write.result.is_none().then_some(())?;
        let is_first = code.value(format!("icmp eq i64 {positions}, 0"));
        code.only_if(&is_first, vec![write.clone()]);
        edits.replace(site, code.instructions);
        Some(())
    }
}

fn counter_name(id: LoopId) -> String {
    format!("%moved.counter.{id}")
}
