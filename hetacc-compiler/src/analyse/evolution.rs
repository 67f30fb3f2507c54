//! Each integer as a term in the inputs and the loops' counters, and how often each loop runs: scalar
//! evolution, which LLVM's C API does not offer.
//!
//! A pointer's term is its offset in its array.
//!
//! Invariant: a loop is *counted* only if its header does nothing but test, so all else in it runs at
//! most that often. Only a counted loop's counter appears in terms, and only within that loop.

use super::body::{Body, Carried};
use super::terms::{Atom, Term, Terms};
use crate::captures::{array_name, input_name};
use crate::cfg::LoopId;
use crate::ir::{BlockId, Offset, Op, Type, Value};
use hetacc_footprint::{Integer, Operator};
use std::collections::HashMap;

/// A larger polynomial is not worth the footprint's time.
const MOST_PRODUCTS: usize = 32;
/// The footprint computes in `i128`.
const MOST_BITS: u32 = 64;

/// A variable that each iteration moves by the same amount.
#[derive(Clone, Debug)]
pub(crate) struct Induction {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) first: Value,
    /// The amount is their sum. Each is defined outside the loop.
    pub(crate) steps: Vec<Offset>,
}

pub(super) struct Evolution<'b, 'a> {
    body: &'b Body<'a>,
    pub(super) terms: Terms,
    values: HashMap<String, Term>,
    pub(super) inductions: Vec<Vec<Induction>>,
    /// Each counted loop's iterations, or a negative number for none.
    pub(super) counts: Vec<Option<Term>>,
}

pub(super) fn unsigned(bits: u32) -> Integer {
    Integer {
        bits,
        signed: false,
    }
}

/// The width of a type whose values have terms.
pub(super) fn bits(ty: &Type) -> Option<u32> {
    ty.integer_bits().filter(|&bits| bits <= MOST_BITS)
}

impl<'b, 'a> Evolution<'b, 'a> {
    pub(super) fn of(body: &'b Body<'a>) -> Self {
        let loops = 0..body.cfg.loops.len();
        let inductions =
            |id| Vec::from_iter(body.carried(id).filter_map(|it| induction(body, id, &it)));
        let mut evolution = Evolution {
            body,
            terms: Terms::default(),
            values: (0..body.captures.arrays.len())
                .map(|it| (array_name(it), Term::default()))
                .collect(),
            inductions: loops.clone().map(inductions).collect(),
            counts: vec![None; loops.len()],
        };
        for (number, input) in body.captures.inputs.iter().enumerate() {
            if let Some(integer) = input.integer.filter(|integer| integer.bits <= MOST_BITS) {
                let term = evolution.terms.atom(Atom::Input(number, integer));
                evolution.values.insert(input_name(number), term);
            }
        }
        for &block in &body.cfg.order {
            match body.cfg.loop_of[block].filter(|&id| body.cfg.loops[id].header == block) {
                Some(id) => evolution.enter(id),
                None => evolution.evaluate(block),
            }
        }
        evolution
    }

    /// A term that is congruent to `value` where `block` uses it.
    pub(super) fn term(&mut self, value: &Value, bits: u32, block: BlockId) -> Term {
        let is_current = |term: &&Term| {
            let counters = self.terms.dependence(term).counters;
            counters.iter().all(|&id| self.body.cfg.contains(id, block))
        };
        let known = value.local().and_then(|name| self.values.get(name));
        match (value, known.filter(is_current)) {
            (Value::Int(value), _) => Term::from(*value),
            (_, Some(term)) => term.clone(),
            _ => self
                .terms
                .atom(Atom::Unknown(value.to_string(), unsigned(bits))),
        }
    }

    /// The value itself, as that type.
    pub(super) fn exact(&mut self, value: &Value, integer: Integer, block: BlockId) -> Term {
        let term = self.term(value, integer.bits, block);
        self.terms.wrapped(integer, term)
    }

    fn enter(&mut self, id: LoopId) {
        let natural = self.body.cfg.loops[id];
        let counter = self.terms.atom(Atom::Counter(id));
        for Induction {
            name,
            ty,
            first,
            steps,
        } in self.inductions[id].clone()
        {
            if let Some(bits) = bits(&ty)
                && let Some(step) = self.sum(&steps, bits, natural.preheader)
            {
                let first = self.term(&first, bits, natural.preheader);
                self.values
                    .insert(name, (first + counter.clone() * step).reduced(bits));
            }
        }
        self.evaluate(natural.header);
        self.counts[id] = self.count(id);
        if self.counts[id].is_none() {
            for (_, instruction) in self.body.function.instructions_in(natural.header) {
                instruction
                    .result
                    .as_ref()
                    .map(|name| self.values.remove(name));
            }
        }
    }

    fn sum(&mut self, offsets: &[Offset], width: u32, block: BlockId) -> Option<Term> {
        offsets.iter().try_fold(Term::default(), |sum, offset| {
            let index = match bits(&offset.ty)? {
                bits if bits == width => self.term(&offset.index, bits, block),
                bits => self.exact(&offset.index, Integer { bits, signed: true }, block),
            };
            Some(sum + index * Term::from(offset.scale))
        })
    }

    fn evaluate(&mut self, block: BlockId) {
        for (_, instruction) in self.body.function.instructions_in(block) {
            let term = self.result(&instruction.op, block);
            let term = term.filter(|term| term.0.len() <= MOST_PRODUCTS);
            self.values.extend(instruction.result.clone().zip(term));
        }
    }

    fn result(&mut self, op: &Op, block: BlockId) -> Option<Term> {
        match op {
            Op::Binary {
                opcode,
                ty,
                left,
                right,
                is_exact,
            } => self.binary(opcode, bits(ty)?, [left, right], *is_exact, block),
            Op::Cast {
                opcode,
                from,
                value,
                to,
            } => {
                let (from, to) = (bits(from)?, bits(to)?);
                match opcode.as_str() {
                    "zext" => Some(self.exact(value, unsigned(from), block)),
                    "sext" => Some(self.exact(
                        value,
                        Integer {
                            bits: from,
                            signed: true,
                        },
                        block,
                    )),
                    "inttoptr" => None,
                    _ => Some(self.term(value, from, block).reduced(to)),
                }
            }
            Op::Address { base, offsets } => {
                Some((self.term(base, 64, block) + self.sum(offsets, 64, block)?).reduced(64))
            }
            Op::Call { callee, arguments } => {
                let [(ty, left), (_, right)] = &arguments[..] else {
                    return None;
                };
                let name = callee.strip_prefix("llvm.")?.rsplit_once('.')?.0;
                self.binary(name, bits(ty)?, [left, right], false, block)
            }
            Op::Extract {
                aggregate,
                index: 0,
            } => {
                let (term, integer) = self.unbounded_result(aggregate, block)?;
                Some(term.reduced(integer.bits))
            }
            _ => None,
        }
    }

    /// The true result of a call such as `llvm.uadd.with.overflow`, and the type that it must fit.
    pub(super) fn unbounded_result(
        &mut self,
        call: &Value,
        block: BlockId,
    ) -> Option<(Term, Integer)> {
        let (_, Op::Call { callee, arguments }) = self.body.definition(call)? else {
            return None;
        };
        let name = callee
            .strip_prefix("llvm.")?
            .split_once(".with.overflow.")?
            .0;
        let integer = Integer {
            bits: bits(&arguments[0].0)?,
            signed: name.starts_with('s'),
        };
        let [left, right] = [0, 1].map(|side| self.exact(&arguments[side].1, integer, block));
        match &name[1..] {
            "add" => Some((left + right, integer)),
            "sub" => Some((left - right, integer)),
            "mul" => Some((left * right, integer)),
            _ => None,
        }
    }

    fn binary(
        &mut self,
        name: &str,
        bits: u32,
        operands: [&Value; 2],
        is_exact: bool,
        block: BlockId,
    ) -> Option<Term> {
        let [left, right] = operands.map(|operand| self.term(operand, bits, block));
        let shift = right
            .constant()
            .filter(|shift| (0..bits.into()).contains(shift));
        let divisor = match name {
            "lshr" | "ashr" => shift.map(|shift| 1 << shift),
            "udiv" | "sdiv" => right.constant().filter(|&divisor| divisor > 0),
            _ => None,
        };
        let signed = matches!(name, "ashr" | "sdiv" | "srem" | "smin" | "smax");
        if let Some(divisor) = divisor.filter(|_| is_exact)
            && let Some(quotient) = left.divided(divisor)
        {
            let bits = bits - divisor.trailing_zeros();
            return Some(self.terms.wrapped(Integer { bits, signed }, quotient));
        }
        let operator = match name {
            "add" => return Some((left + right).reduced(bits)),
            "sub" => return Some((left - right).reduced(bits)),
            "mul" => return Some((left * right).reduced(bits)),
            "shl" => return Some((left * Term::from(1 << shift?)).reduced(bits)),
            "xor" if right == Term::from(-1) => return Some((right - left).reduced(bits)),
            "lshr" | "ashr" if shift.is_some() => Operator::Shr,
            "udiv" | "sdiv" => Operator::Div,
            "urem" | "srem" => Operator::Rem,
            "and" => Operator::And,
            "umin" | "smin" => Operator::Min,
            "umax" | "smax" | "usub.sat" => Operator::Max,
            _ => return None,
        };
        let [left, right] =
            [left, right].map(|it| self.terms.wrapped(Integer { bits, signed }, it));
        Some(self.terms.atom(match name {
            "usub.sat" => Atom::Binary(operator, left - right, Term::default()),
            _ => Atom::Binary(operator, left, right),
        }))
    }

    fn count(&mut self, id: LoopId) -> Option<Term> {
        let body = self.body;
        let header = body.cfg.loops[id].header;
        let only_tests = body
            .function
            .instructions_in(header)
            .all(|(_, it)| match &it.op {
                Op::Load { .. } | Op::Store { .. } => false,
                Op::Call { callee, .. } => !callee.starts_with("llvm.mem"),
                _ => true,
            });
        let stays = |to| body.cfg.contains(id, to) && !body.cfg.is_doomed[to];
        let (condition, holds) = body.condition(header, stays).filter(|_| only_tests)?;
        let (
            _,
            Op::Compare {
                predicate,
                ty,
                left,
                right,
            },
        ) = body.definition(condition)?
        else {
            return None;
        };
        let (relation, signed, [left, right]) = relation(predicate, holds, [left, right])?;
        let integer = Integer {
            bits: bits(ty)?,
            signed,
        };
        let [left, left_step] = self.progression(left, integer.bits, id)?;
        let [right, right_step] = self.progression(right, integer.bits, id)?;
        let steps = [left_step.constant(), right_step.constant()];
        if relation == Relation::NotEqual {
            // The first `k` with `k * step = gap` modulo `2^bits`.
            let step = steps[0]? - steps[1]?;
            let quotient = (right - left)
                .reduced(integer.bits)
                .divided(step)
                .filter(|_| step != 0)?;
            return Some(
                self.terms
                    .wrapped(unsigned(integer.bits - step.trailing_zeros()), quotient),
            );
        }
        let takes_chunks =
            !signed && left_step == Term::default() && right_step == Term::default() - left.clone();
        let [left, right] = [left, right].map(|it| self.terms.wrapped(integer, it));
        match (relation, steps) {
            // With a step of 1 it meets the bound before it can wrap.
            (Relation::Less, [Some(1), Some(0)] | [Some(0), Some(-1)]) => Some(right - left),
            (Relation::LessOrEqual, _) if takes_chunks => {
                Some(self.terms.atom(Atom::Binary(Operator::Div, right, left)))
            }
            _ => None,
        }
    }

    /// A value in a loop's first iteration, and what each one adds.
    fn progression(&mut self, value: &Value, bits: u32, id: LoopId) -> Option<[Term; 2]> {
        let header = self.body.cfg.loops[id].header;
        let term = self.term(value, bits, header);
        if self.body.is_defined_outside(id, value) {
            return Some([term, Term::default()]);
        }
        let induction = self.inductions[id]
            .iter()
            .find(|it| Some(&*it.name) == value.local())?
            .clone();
        let preheader = self.body.cfg.loops[id].preheader;
        let step = self.sum(&induction.steps, bits, preheader)?.reduced(bits);
        Some([self.term(&induction.first, bits, preheader), step])
    }
}

pub(super) use hetacc_footprint::Relation;

/// What an `icmp` says when it `holds` or fails, whether that is signed, and of which operands.
pub(super) fn relation<T>(
    predicate: &str,
    holds: bool,
    [left, right]: [T; 2],
) -> Option<(Relation, bool, [T; 2])> {
    let (relation, operands) = match (predicate.trim_start_matches(['s', 'u']), holds) {
        ("eq", true) | ("ne", false) => (Relation::Equal, [left, right]),
        ("ne", true) | ("eq", false) => (Relation::NotEqual, [left, right]),
        ("lt", true) | ("ge", false) => (Relation::Less, [left, right]),
        ("le", true) | ("gt", false) => (Relation::LessOrEqual, [left, right]),
        ("gt", true) | ("le", false) => (Relation::Less, [right, left]),
        ("ge", true) | ("lt", false) => (Relation::LessOrEqual, [right, left]),
        _ => return None,
    };
    Some((relation, predicate.starts_with('s'), operands))
}

/// Follows a variable's next value back to itself, through additions of what the loop does not change.
fn induction(body: &Body<'_>, id: LoopId, carried: &Carried<'_>) -> Option<Induction> {
    let Op::Phi { ty, .. } = &body.function[carried.site].op else {
        return None;
    };
    let (mut value, mut steps) = (carried.next, Vec::new());
    while value.local() != Some(carried.name) {
        let step = |index: &Value, scale| Offset {
            ty: ty.clone(),
            index: index.clone(),
            scale,
        };
        value = match body.definition(value)?.1 {
            Op::Address { base, offsets } => {
                steps.extend(offsets.iter().cloned());
                base
            }
            Op::Binary {
                opcode,
                left,
                right,
                ..
            } if opcode == "add" && body.is_defined_outside(id, left) => {
                steps.push(step(left, 1));
                right
            }
            Op::Binary {
                opcode,
                left,
                right,
                ..
            } if opcode == "add" || opcode == "sub" => {
                steps.push(step(right, if opcode == "add" { 1 } else { -1 }));
                left
            }
            _ => return None,
        };
    }
    let is_invariant = steps
        .iter()
        .all(|step| body.is_defined_outside(id, &step.index));
    (is_invariant && ty.integer_bits().is_some()).then(|| Induction {
        name: carried.name.to_owned(),
        ty: ty.clone(),
        first: carried.first.clone(),
        steps,
    })
}
