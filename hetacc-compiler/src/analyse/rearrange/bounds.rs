//! Computes a loop's [usual count](crate::analyse::usual) in 64 bits, and says for which sizes that is exact.

use crate::analyse::terms::{Atom, Term, Terms};
use crate::captures::input_name;
use crate::cfg::LoopId;
use crate::ir::Code;

/// Sums of a few numbers below this fit an `i64`.
const LARGEST: i128 = 1 << 60;

/// The margins by which [`write()`] computes a usual count exactly.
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
