//! Each integer as a term in the inputs and the loops' counters: scalar evolution, which LLVM's C API
//! does not offer. A pointer's term is its offset in its array.
//!
//! Invariant: only a counted loop's counter appears in terms. What a loop computes has no term after it.

mod trips;

use super::body::{Body, Induction};
use super::inductions::{self, Progress};
use super::terms::{Atom, Term, Terms};
use crate::captures::{array_name, input_name};
use crate::cfg::LoopId;
use crate::fold::CHECKED;
use crate::ir::{BlockId, Offset, Op, Type, Value, relation};
use hetacc_footprint::{Integer, Operator, Relation};
use std::collections::HashMap;

/// A larger polynomial is not worth the footprint's time.
const MOST_PRODUCTS: usize = 32;
const MOST_FACTORS: usize = 8;
/// A mask that keeps so many low bits is there because a length has no more.
const LEAST_LENGTH_BITS: u32 = 56;
/// The footprint computes in `i128`.
pub(super) const MOST_BITS: u32 = 64;

/// `left` is in that relation to `right`.
pub(super) struct Comparison {
    pub(super) left: Term,
    pub(super) relation: Relation,
    pub(super) right: Term,
}

pub(super) struct Evolution<'b, 'a> {
    pub(super) body: &'b Body<'a>,
    pub(super) terms: Terms,
    values: HashMap<String, Term>,
    pub(super) inductions: Vec<Vec<Induction>>,
    /// Each counted loop's iterations, or a negative number for none.
    pub(super) counts: Vec<Option<Term>>,
    /// Whether each loop has its test at its end.
    pub(super) is_rotated: Vec<bool>,
    /// The loops that may never end.
    pub(super) unbounded: Vec<LoopId>,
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
        let loops = body.cfg.loops.len();
        let mut evolution = Evolution {
            body,
            terms: Terms::default(),
            values: (0..body.captures.arrays.len())
                .map(|it| (array_name(it), Term::default()))
                .collect(),
            inductions: vec![Vec::new(); loops],
            counts: vec![None; loops],
            is_rotated: vec![false; loops],
            unbounded: Vec::new(),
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
        let around = self
            .body
            .definition(value)
            .and_then(|(site, _)| self.body.cfg.loop_of[site.block]);
        let is_current = around.is_none_or(|id| self.body.cfg.contains(id, block));
        let known = value.local().and_then(|name| self.values.get(name));
        match (value, known.filter(|_| is_current)) {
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
        let Progress {
            inductions,
            tests,
            is_rotated,
        } = inductions::progress(self.body, id);
        self.is_rotated[id] = is_rotated;
        self.inductions[id] = inductions;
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
        self.counts[id] = trips::count(self, id, &tests);
        if self.counts[id].is_none() {
            if !trips::is_bounded(self, id, &tests) {
                self.unbounded.push(id);
            }
            for (_, instruction) in self.body.function.instructions_in(natural.header) {
                instruction
                    .result
                    .as_ref()
                    .map(|name| self.values.remove(name));
            }
        }
    }

    pub(super) fn sum(&mut self, offsets: &[Offset], width: u32, block: BlockId) -> Option<Term> {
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
            let term = term.filter(|term| {
                term.0.len() <= MOST_PRODUCTS && term.0.keys().all(|it| it.len() <= MOST_FACTORS)
            });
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
                from: Type::Int(128),
                value,
                to,
            } if opcode == "trunc" => Some(trips::low_half(self, value, block)?.reduced(bits(to)?)),
            Op::Cast {
                opcode,
                from,
                value,
                to,
            } => {
                let from = bits(from)?;
                let to = bits(to)?;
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
                let offset = self.term(base, 64, block) + self.sum(offsets, 64, block)?;
                Some(self.terms.with_narrow_shifts(offset, 64))
            }
            Op::Call { callee, arguments } if callee.starts_with(CHECKED) => {
                let [(ty, left), (_, right), ..] = &arguments[..] else {
                    return None;
                };
                self.binary(
                    callee.get(CHECKED.len() + 1..CHECKED.len() + 4)?,
                    bits(ty)?,
                    [left, right],
                    false,
                    block,
                )
            }
            Op::Call { callee, arguments } => {
                let [(ty, left), (_, right)] = &arguments[..] else {
                    return None;
                };
                let name = callee.strip_prefix("llvm.")?.rsplit_once('.')?.0;
                self.binary(name, bits(ty)?, [left, right], false, block)
            }
            // A choice would make a product of counters, so only one that the inputs settle has a term.
            Op::Compare { .. } => {
                let Comparison {
                    left,
                    relation,
                    right,
                } = self.comparison(op, true, block)?;
                let gap = right - left;
                // `div_ceil` adds whether there is a remainder.
                let is_remainder =
                    |atom: &Atom| matches!(atom, Atom::Binary(Operator::Rem | Operator::And, ..));
                let is_rounding =
                    relation == Relation::NotEqual && self.has_moving(&gap, is_remainder);
                (is_rounding || self.terms.is_invariant(&gap)).then(|| self.truth(relation, gap))
            }
            Op::Select {
                ty,
                condition,
                then,
                otherwise,
            } => self.choice(condition, [then, otherwise], bits(ty)?, block),
            Op::Phi { ty, incoming } => {
                let (condition, from) = self.body.fork(block)?;
                let arm = |holds| Some(&incoming.iter().find(|(_, it)| (*it == from) == holds)?.0);
                self.choice(condition, [arm(true)?, arm(false)?], bits(ty)?, block)
            }
            Op::Extract {
                aggregate,
                index: 0,
            } => {
                let (name, ty, operands) = self.body.overflowing(aggregate)?;
                self.binary(&name[1..], bits(ty)?, operands, false, block)
            }
            _ => None,
        }
    }

    fn choice(
        &mut self,
        condition: &Value,
        arms: [&Value; 2],
        bits: u32,
        block: BlockId,
    ) -> Option<Term> {
        let [then, otherwise] = arms.map(|arm| self.term(arm, bits, block));
        let holds = self.exact(condition, unsigned(1), block);
        let change = holds.clone() * (then.clone() - otherwise.clone());
        // `chunks` counts its items so.
        let is_none_or_some = self.terms.is_invariant(&holds)
            && arms.contains(&&Value::Int(0))
            && !self.terms.dependence(&change).is_on_data;
        if is_none_or_some || self.terms.is_invariant(&change) {
            return Some(otherwise + change);
        }
        // Only such a count, or a choice between places in a packed triangle, is worth the footprint's time for each case.
        let is_quotient =
            |atom: &Atom| matches!(atom, Atom::Binary(Operator::Div | Operator::Shr, ..));
        let is_count = arms.contains(&&Value::Int(0))
            && self.has_moving(&(then.clone() + otherwise.clone()), is_quotient);
        (is_count || self.is_quadratic(&then) || self.is_quadratic(&otherwise)).then_some(())?;
        let test = match self.terms.is_invariant(&holds) {
            true => holds,
            false => self.positive_if(condition, block)?,
        };
        let select = self.terms.atom(Atom::Select([test, then, otherwise]));
        (!self.terms.dependence(&select).is_on_data).then_some(select)
    }

    /// Whether it has nothing from data, and has such an atom that changes with a counter.
    fn has_moving(&self, term: &Term, is_it: impl Fn(&Atom) -> bool) -> bool {
        !self.terms.dependence(term).is_on_data
            && self
                .terms
                .has_moving(term, |atoms| atoms.iter().any(|atom| is_it(atom)))
    }

    /// Whether it multiplies counters and has nothing from data.
    fn is_quadratic(&self, term: &Term) -> bool {
        !self.terms.dependence(term).is_on_data
            && self.terms.has_moving(term, |atoms| atoms.len() > 1)
    }

    /// A term that is positive exactly when a comparison holds.
    fn positive_if(&mut self, condition: &Value, block: BlockId) -> Option<Term> {
        let (_, compare) = self.body.definition(condition)?;
        let Comparison {
            left,
            relation,
            right,
        } = self.comparison(compare, true, block)?;
        let gap = right - left;
        let distance = Atom::Binary(Operator::Max, gap.clone(), Term::default() - gap.clone());
        Some(match relation {
            Relation::Less => gap,
            Relation::LessOrEqual => gap + Term::from(1),
            Relation::NotEqual => self.terms.atom(distance),
            Relation::Equal => Term::from(1) - self.terms.atom(distance),
        })
    }

    /// What an `icmp` says when it `holds` or fails. A pointer's term is only an offset, so pointers say nothing.
    pub(super) fn comparison(
        &mut self,
        op: &Op,
        holds: bool,
        block: BlockId,
    ) -> Option<Comparison> {
        let Op::Compare {
            predicate,
            ty: ty @ Type::Int(_),
            left,
            right,
        } = op
        else {
            return None;
        };
        let (relation, signed, operands) = relation(predicate, holds, [left, right])?;
        let integer = Integer {
            bits: bits(ty)?,
            signed,
        };
        let [left, right] = operands.map(|operand| self.exact(operand, integer, block));
        Some(Comparison {
            left,
            relation,
            right,
        })
    }

    /// 1 if 0 is in that relation to `gap`, and else 0.
    pub(super) fn truth(&mut self, relation: Relation, gap: Term) -> Term {
        let mut is_positive = |term| {
            let clipped = self
                .terms
                .atom(Atom::Binary(Operator::Max, term, Term::default()));
            self.terms
                .atom(Atom::Binary(Operator::Min, clipped, Term::from(1)))
        };
        let is_less = is_positive(gap.clone());
        let is_greater = is_positive(Term::default() - gap);
        match relation {
            Relation::Less => is_less,
            Relation::LessOrEqual => Term::from(1) - is_greater,
            Relation::NotEqual => is_less + is_greater,
            Relation::Equal => Term::from(1) - is_less - is_greater,
        }
    }

    /// The true result of a call such as `llvm.uadd.with.overflow`, and the type that it must fit.
    pub(super) fn unbounded_result(
        &mut self,
        call: &Value,
        block: BlockId,
    ) -> Option<(Term, Integer)> {
        let (name, ty, operands) = self.body.overflowing(call)?;
        let integer = Integer {
            bits: bits(ty)?,
            signed: name.starts_with('s'),
        };
        let [left, right] = operands.map(|operand| self.exact(operand, integer, block));
        match &name[1..] {
            "add" => Some((left + right, integer)),
            "sub" => Some((left - right, integer)),
            "mul" => Some((left * right, integer)),
            _ => None,
        }
    }

    /// `row << shift | column`, which is a sum while the column is below `1 << shift`. Where it is not, this
    /// does not fit its type, and so stands for any value.
    fn interleaved(&mut self, bits: u32, [left, right]: [&Term; 2]) -> Option<Term> {
        let power_in = |term: &Term| {
            let is_power = |atom: &&usize| matches!(&self.terms[**atom], Atom::Binary(Operator::Shl, one, _) if *one == Term::from(1));
            let common = term
                .0
                .keys()
                .next()?
                .iter()
                .filter(is_power)
                .find(|atom| term.0.keys().all(|it| it.contains(atom)));
            let zeros = term
                .0
                .values()
                .map(|it| it.trailing_zeros())
                .min()
                .filter(|&zeros| zeros > 0);
            common
                .map(|&atom| Term([(vec![atom], 1)].into()))
                .or(zeros.map(|zeros| Term::from(1 << zeros)))
        };
        let orders = [[left, right], [right, left]]
            .into_iter()
            .filter(|[_, low]| low.constant().is_none());
        let (power, high, low) = orders
            .into_iter()
            .find_map(|[high, low]| Some((power_in(high)?, high, low)))?;
        let [high, low] = [high, low].map(|it| self.terms.wrapped(unsigned(bits), it.clone()));
        let excess = self
            .terms
            .atom(Atom::Binary(Operator::Div, low.clone(), power));
        Some(self.terms.atom(Atom::Wrapped(
            unsigned(bits),
            high + low + excess * Term::from(1 << bits),
        )))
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
            "mul" => return Some(self.terms.with_narrow_shifts(left * right, bits)),
            "shl" if shift.is_some() => {
                let product = left * Term::from(1 << shift?);
                return Some(self.terms.with_narrow_shifts(product, bits));
            }
            "shl" if self.terms.is_invariant(&right) => {
                let amount = self.terms.wrapped(unsigned(bits), right);
                return Some(
                    left * self
                        .terms
                        .atom(Atom::Binary(Operator::Shl, Term::from(1), amount)),
                );
            }
            "or" | "xor" if let Some(sum) = self.interleaved(bits, [&left, &right]) => {
                return Some(sum);
            }
            // LLVM spells `x / 2 * 2 + 1` as `x | 1`.
            "or" if right.constant().is_some_and(|it| it > 0) && self.is_quadratic(&left) => {
                let value = self.terms.wrapped(unsigned(bits), left);
                let common = Atom::Binary(Operator::And, value.clone(), right.clone());
                return Some(value + right - self.terms.atom(common));
            }
            // `chunks_exact` rounds a length down so, and its steps must divide that.
            "and"
                if let Some(mask @ ..=-2) = right.constant()
                    && mask.unsigned_abs().is_power_of_two()
                    && self.terms.is_invariant(&left) =>
            {
                let left = self.terms.wrapped(unsigned(bits), left);
                return Some(
                    self.terms
                        .atom(Atom::Binary(Operator::Div, left, Term::from(-mask)))
                        * Term::from(-mask),
                );
            }
            // It spells the length `n - 1` as `(n + mask) & mask`.
            "and"
                if let Some(mask @ 0..) = right.constant()
                    && mask & (mask + 1) == 0
                    && mask.count_ones() >= LEAST_LENGTH_BITS =>
            {
                return Some(self.terms.wrapped(unsigned(mask.count_ones()), left));
            }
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
}
