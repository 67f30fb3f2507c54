//! A loop's count as it is for ordinary sizes, where nothing wraps and no row is cut short.
//!
//! Invariant: this only guesses. Whoever uses the guess has the footprint check it for each call.

use super::terms::{Atom, AtomId, Term, Terms};
use crate::cfg::LoopId;
use hetacc_footprint::Operator;

/// Only a guard against wrapping divides by as much.
const HUGE_DIVISOR: i128 = (1 << 31) - 1;

/// No colouring of a grid has more.
const MOST_COLOURS: i128 = 8;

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

    /// Likewise the most that it comes to, if it also has a small remainder of a counter, as the rows of a chessboard do.
    pub(super) fn above(terms: &mut Terms, term: &Term) -> Option<Linear> {
        let bound = without_remainders(terms, term);
        Linear::of(terms, &bound)
    }
}

/// The greatest value of a remainder by a small constant, that changes with a counter.
fn greatest_remainder(
    terms: &Terms,
    operator: Operator,
    left: &Term,
    right: &Term,
) -> Option<i128> {
    let constant = right
        .constant()
        .filter(|it| (1..=MOST_COLOURS).contains(it) && !terms.is_invariant(left))?;
    match operator {
        Operator::And => Some(constant),
        Operator::Rem => Some(constant - 1),
        _ => None,
    }
}

fn without_remainders(terms: &mut Terms, term: &Term) -> Term {
    let mut sum = Term::default();
    for (atoms, &factor) in &term.0 {
        let product = Term([(atoms.clone(), factor)].into());
        sum = sum
            + match atoms[..] {
                [atom]
                    if let Atom::Binary(operator, left, right) = terms[atom].clone()
                        && !terms.is_invariant(&product) =>
                {
                    match greatest_remainder(terms, operator, &left, &right) {
                        Some(greatest) => Term::from(greatest * factor.max(0)),
                        None => {
                            let left = without_remainders(terms, &left);
                            terms.atom(Atom::Binary(operator, left, right)) * factor.into()
                        }
                    }
                }
                _ => product,
            };
    }
    sum
}

/// What a count most likely comes to. `None` if it depends on data.
pub(super) fn usual(terms: &mut Terms, term: &Term) -> Option<Term> {
    (!terms.dependence(term).is_on_data).then_some(())?;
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

fn is_huge(term: &Term) -> bool {
    term.constant().is_some_and(|it| it >= HUGE_DIVISOR)
}

fn usual_atom(terms: &mut Terms, atom: AtomId) -> Option<Term> {
    let zero = Term::default();
    match terms[atom].clone() {
        plain @ (Atom::Input(..) | Atom::Counter(_)) => Some(terms.atom(plain)),
        Atom::Select([_, some, none] | [_, none, some]) if none == zero => usual(terms, &some),
        Atom::Unknown(..) | Atom::Select(_) => None,
        Atom::Wrapped(_, inside) => usual(terms, &inside),
        Atom::Binary(Operator::RemEuclid, inside, modulus) => {
            usual(terms, &inside).filter(|_| is_huge(&modulus))
        }
        Atom::Binary(Operator::Div, _, divisor) if is_huge(&divisor) => Some(zero),
        Atom::Binary(Operator::Min, left, right) => match [left, right].map(|it| usual(terms, &it))
        {
            [Some(left), Some(right)] => Some(least(terms, left, right)),
            [left, right] => left.or(right),
        },
        Atom::Binary(operator, left, right) => {
            let left = usual(terms, &left)?;
            let right = usual(terms, &right)?;
            match operator {
                Operator::Max if left == right => Some(left),
                _ if terms.is_invariant(&left) && terms.is_invariant(&right) => {
                    Some(terms.atom(Atom::Binary(operator, left, right)))
                }
                Operator::Max if right == zero => Some(left),
                _ => {
                    let whole = terms.atom(Atom::Binary(operator, left, right));
                    let bound = without_remainders(terms, &whole);
                    terms.is_invariant(&bound).then_some(whole)
                }
            }
        }
    }
}

fn least(terms: &mut Terms, left: Term, right: Term) -> Term {
    let gap = right.clone() - left.clone();
    // A triangle's side is shorter than a whole row, and that than what is left of an array. What is left of one row is
    // a triangle's side beside that row's own length, and else has room for a window.
    let rank = |term: &Term| match Linear::of(terms, term) {
        _ if is_huge(term) => 4,
        Some(linear) if linear.counters.is_empty() => 1,
        Some(linear) if linear.counters.iter().any(|(_, factor)| factor.abs() != 1) => 3,
        Some(linear) if linear.counters.iter().any(|(_, factor)| *factor > 0) => 0,
        Some(_) if Linear::of(terms, &gap).is_some_and(|it| it.invariant.constant().is_some()) => 0,
        Some(_) => 2,
        None => 3,
    };
    let [of_left, of_right] = [&left, &right].map(rank);
    match Linear::of(terms, &left) {
        _ if let Some(gap) = gap.constant() => {
            if gap < 0 {
                right
            } else {
                left
            }
        }
        Some(Linear { invariant, .. }) if of_left == of_right && terms.is_invariant(&gap) => {
            let either = Atom::Binary(Operator::Min, invariant.clone(), invariant.clone() + gap);
            left - invariant + terms.atom(either)
        }
        _ if of_left <= of_right => left,
        _ => right,
    }
}
