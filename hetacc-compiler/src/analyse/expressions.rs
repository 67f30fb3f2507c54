//! Terms that generated code computes.

use super::evolution::Evolution;
use super::terms::{Atom, Term};
use crate::cfg::LoopId;
use crate::ir::{Op, Type};
use hetacc_footprint::{Integer, Operator};

/// A term as generated code computes it, in exact arithmetic.
#[derive(Debug)]
pub(crate) enum Expression {
    Constant(i128),
    Value(String, Integer),
    Counter(LoopId),
    Wrapped(Integer, Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
    /// The second if the first is positive, and else the third.
    Select(Box<[Expression; 3]>),
}

pub(super) fn expression(evolution: &Evolution<'_, '_>, term: &Term) -> Option<Expression> {
    let binary = |operator, left, right| Expression::Binary(operator, Box::new([left, right]));
    term.0
        .iter()
        .try_fold(Expression::Constant(0), |sum, (atoms, &coefficient)| {
            let product =
                atoms
                    .iter()
                    .try_fold(Expression::Constant(coefficient), |product, &atom| {
                        let factor = match &evolution.terms[atom] {
                            Atom::Input(input, integer) => {
                                Expression::Value(crate::captures::input_name(*input), *integer)
                            }
                            Atom::Counter(id) => Expression::Counter(*id),
                            Atom::Unknown(name, integer) => {
                                let ty = match evolution.body.site_of(name) {
                                    Some(site) => evolution.body.function[site].ty.as_ref()?,
                                    None => {
                                        &evolution.body.captures.inputs
                                            [name.strip_prefix("%input.")?.parse::<usize>().ok()?]
                                        .ty
                                    }
                                };
                                // A pointer's term is only an offset.
                                let is_from_pointer = matches!(
                                    evolution
                                        .body
                                        .site_of(name)
                                        .map(|it| &evolution.body.function[it].op),
                                    Some(Op::Cast {
                                        from: Type::Pointer,
                                        ..
                                    })
                                );
                                (*ty == Type::Int(integer.bits) && !is_from_pointer)
                                    .then(|| Expression::Value(name.clone(), *integer))?
                            }
                            Atom::Wrapped(integer, term) => Expression::Wrapped(
                                *integer,
                                Box::new(expression(evolution, term)?),
                            ),
                            Atom::Binary(operator, left, right) => binary(
                                *operator,
                                expression(evolution, left)?,
                                expression(evolution, right)?,
                            ),
                            Atom::Select(parts) => {
                                let [test, then, otherwise] =
                                    parts.each_ref().map(|it| expression(evolution, it));
                                Expression::Select(Box::new([test?, then?, otherwise?]))
                            }
                        };
                        Some(binary(Operator::Mul, product, factor))
                    });
            Some(binary(Operator::Add, sum, product?))
        })
}
