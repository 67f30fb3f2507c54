//! A loop's bounds as they are for ordinary sizes, where nothing wraps and no row is cut short.
//!
//! Invariant: this only guesses. The margins that it gives say whether the guess is right for a call.

use crate::analyse::terms::{Atom, AtomId, Term, Terms};
use crate::captures::input_name;
use crate::cfg::LoopId;
use crate::ir::Code;
use hetacc_footprint::Operator;

/// Only a guard against wrapping divides by as much.
const HUGE_DIVISOR: i128 = (1 << 31) - 1;
/// Sums of a few numbers below this fit an `i64`.
const LARGEST: i128 = 1 << 60;

/// A sum of multiples of counters, and of what the inputs settle.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Linear {
    pub(super) invariant: Term,
    pub(super) counters: Vec<(LoopId, i128)>,
}

impl Linear {
    pub(super) fn of(terms: &Terms, term: &Term) -> Option<Linear> {
        let mut linear = Linear::default();
        for (atoms, &factor) in &term.0 {
            let product = Term([(atoms.clone(), factor)].into());
            match atoms[..] {
                _ if terms.is_invariant(&product) => linear.invariant = linear.invariant + product,
                [atom] if let Atom::Counter(id) = terms[atom] => linear.counters.push((id, factor)),
                _ => return None,
            }
        }
        Some(linear)
    }
}

/// What a count most likely comes to. `None` if it depends on data.
pub(super) fn usual(terms: &mut Terms, term: &Term) -> Option<Term> {
    let mut sum = Term::default();
    for (atoms, &factor) in &term.0 {
        let mut product = Term::from(factor);
        for &atom in atoms {
            product = product * usual_atom(terms, atom)?;
        }
        sum = sum + product;
    }
    Some(sum)
}

fn usual_atom(terms: &mut Terms, atom: AtomId) -> Option<Term> {
    let is_huge = |term: &Term| term.constant().is_some_and(|it| it >= HUGE_DIVISOR);
    let (operator, left, right) = match terms[atom].clone() {
        plain @ (Atom::Input(..) | Atom::Counter(_)) => return Some(terms.atom(plain)),
        Atom::Unknown(..) | Atom::Select(_) => return None,
        Atom::Wrapped(_, inside) => return usual(terms, &inside),
        Atom::Binary(Operator::RemEuclid, inside, modulus) if is_huge(&modulus) => {
            return usual(terms, &inside);
        }
        Atom::Binary(Operator::Div, _, divisor) if is_huge(&divisor) => {
            return Some(Term::default());
        }
        Atom::Binary(operator, left, right) => {
            (operator, usual(terms, &left)?, usual(terms, &right)?)
        }
    };
    // A triangle's side is shorter than a whole row, and a whole row than what is left of its array.
    let rank = |term: &Term| match Linear::of(terms, term) {
        _ if is_huge(term) => 3,
        Some(linear) if linear.counters.is_empty() => 1,
        Some(linear) if linear.counters.iter().all(|(_, factor)| factor.abs() == 1) => 0,
        _ => 2,
    };
    Some(match (operator, rank(&left), rank(&right)) {
        (Operator::Min | Operator::Max, ..) if left == right => left,
        (Operator::Max, 0 | 2, _) if right == Term::default() => left,
        (Operator::RemEuclid, ..) => return None,
        (_, 1, 1) => terms.atom(Atom::Binary(operator, left, right)),
        (Operator::Min, one, other) => {
            if one <= other {
                left
            } else {
                right
            }
        }
        _ => return None,
    })
}

/// The margins by which [`write`] computes a term of [`usual`]'s exactly.
pub(super) fn margins_of_range(terms: &Terms, term: &Term, margins: &mut Vec<Term>) {
    let upper = Term::from(LARGEST) - term.clone();
    if margins.contains(&upper) {
        return;
    }
    margins.extend([upper, Term::from(LARGEST) + term.clone()]);
    for &atom in term.0.keys().flatten() {
        if let Atom::Binary(_, left, right) = &terms[atom] {
            margins_of_range(terms, left, margins);
            margins_of_range(terms, right, margins);
        }
    }
}

/// Computes such a term as an `i64`. `counter` names a loop's.
pub(super) fn write(
    terms: &Terms,
    term: &Term,
    counter: &dyn Fn(LoopId) -> String,
    code: &mut Code,
) -> String {
    let mut sum = "0".to_owned();
    for (atoms, &factor) in &term.0 {
        let mut product = (factor as i64).to_string();
        for &atom in atoms {
            let value = match &terms[atom] {
                Atom::Input(input, integer) => {
                    let extension = if integer.signed { "sext" } else { "zext" };
                    code.resized(input_name(*input), integer.bits, 64, extension)
                }
                Atom::Counter(id) => counter(*id),
                Atom::Binary(operator, left, right) => {
                    let operands = [left, right].map(|it| write(terms, it, counter, code));
                    code.operate(*operator, 64, operands)
                }
                _ => unreachable!("a usual count has no other atom"),
            };
            product = code.value(format!("mul i64 {product}, {value}"));
        }
        sum = code.value(format!("add i64 {sum}, {product}"));
    }
    sum
}
