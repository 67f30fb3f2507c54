//! Integer expressions in a normal form: polynomials over atoms that cannot be multiplied out.
//!
//! LLVM's integers wrap and have no sign. So the term of an `n`-bit value is only *congruent* to it
//! modulo `2^n`, which sums and products preserve. Where the value itself matters, as in a comparison,
//! [`Terms::wrapped`] gives it. The footprint then shows that the term fits, or takes it to be anything.

use crate::cfg::LoopId;
use hetacc_footprint::{Integer, Operator};
use std::collections::{BTreeMap, HashMap};
use std::ops::{Add, Mul, Sub};

/// A position in [`Terms`]. An atom refers only to earlier ones.
pub(super) type AtomId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Atom {
    Input(usize, Integer),
    /// How many iterations of the loop came before this one.
    Counter(LoopId),
    /// The value of the local with this name.
    Unknown(String, Integer),
    Wrapped(Integer, Term),
    Binary(Operator, Term, Term),
}

/// Each product of atoms, in order, with its coefficient, which is not 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Term(pub(super) BTreeMap<Vec<AtomId>, i128>);

/// A sum of products of inputs and at most one of the nest's counters.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Affine(pub(crate) Vec<Product>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Product {
    pub(crate) coefficient: i128,
    pub(crate) inputs: Vec<usize>,
    pub(crate) level: Option<usize>,
}

impl Affine {
    /// How far it moves with each iteration at a level, if that is a constant.
    pub(crate) fn stride(&self, level: usize) -> Option<i128> {
        let products = self.0.iter().filter(|product| product.level == Some(level));
        products
            .map(|it| it.inputs.is_empty().then_some(it.coefficient))
            .sum()
    }
}

impl From<i128> for Term {
    fn from(value: i128) -> Term {
        Term::sum([(Vec::new(), value)])
    }
}

impl Term {
    fn sum(products: impl IntoIterator<Item = (Vec<AtomId>, i128)>) -> Term {
        let mut sum = BTreeMap::<_, i128>::new();
        for (atoms, coefficient) in products {
            let total = sum.entry(atoms).or_default();
            *total = total.wrapping_add(coefficient);
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Term(sum)
    }

    pub(super) fn constant_part(&self) -> i128 {
        self.0.get(&Vec::new()).copied().unwrap_or(0)
    }

    pub(super) fn constant(&self) -> Option<i128> {
        self.0
            .keys()
            .all(Vec::is_empty)
            .then(|| self.constant_part())
    }

    /// The congruent term with the smallest coefficients. Of two it takes the positive, so a bit stays 1.
    pub(super) fn reduced(self, bits: u32) -> Term {
        let reduce = |value: i128| -(value.wrapping_neg() << (128 - bits) >> (128 - bits));
        Term::sum(self.0.into_iter().map(|(atoms, it)| (atoms, reduce(it))))
    }

    /// `None` unless the divisor goes into each coefficient.
    pub(super) fn divided(&self, divisor: i128) -> Option<Term> {
        let quotient = |(atoms, it): (&Vec<AtomId>, &i128)| {
            (it.checked_rem(divisor)? == 0).then(|| (atoms.clone(), it / divisor))
        };
        self.0.iter().map(quotient).collect::<Option<_>>().map(Term)
    }

    fn atoms(&self) -> impl Iterator<Item = AtomId> {
        self.0.keys().flatten().copied()
    }
}

impl Add for Term {
    type Output = Term;

    fn add(self, other: Term) -> Term {
        Term::sum(self.0.into_iter().chain(other.0))
    }
}

impl Sub for Term {
    type Output = Term;

    fn sub(self, other: Term) -> Term {
        self + other * Term::from(-1)
    }
}

impl Mul for Term {
    type Output = Term;

    fn mul(self, other: Term) -> Term {
        let pairs = (self.0.iter()).flat_map(|left| other.0.iter().map(move |right| (left, right)));
        Term::sum(pairs.map(|((left, first), (right, second))| {
            let mut atoms = [&left[..], right].concat();
            atoms.sort_unstable();
            (atoms, first.wrapping_mul(*second))
        }))
    }
}

/// The lowest value and the highest.
pub(super) fn limits(Integer { bits, signed }: Integer) -> (i128, i128) {
    let lowest = -i128::from(signed) << (bits - 1);
    (lowest, lowest + (1 << bits) - 1)
}

/// What a term's value changes with.
#[derive(Clone, Default)]
pub(super) struct Dependence {
    pub(super) counters: Vec<LoopId>,
    pub(super) is_on_data: bool,
}

/// The atoms, each once.
#[derive(Default)]
pub(super) struct Terms {
    atoms: Vec<(Atom, Dependence)>,
    ids: HashMap<Atom, AtomId>,
}

impl std::ops::Index<AtomId> for Terms {
    type Output = Atom;

    fn index(&self, id: AtomId) -> &Atom {
        &self.atoms[id].0
    }
}

impl Terms {
    pub(super) fn atom(&mut self, atom: Atom) -> Term {
        let id = self.ids.get(&atom).copied().unwrap_or_else(|| {
            let dependence = match &atom {
                Atom::Input(..) => Dependence::default(),
                Atom::Counter(id) => Dependence {
                    counters: vec![*id],
                    is_on_data: false,
                },
                Atom::Unknown(..) => Dependence {
                    counters: Vec::new(),
                    is_on_data: true,
                },
                Atom::Wrapped(_, term) => self.dependence(term),
                Atom::Binary(_, left, right) => self.of_all(left.atoms().chain(right.atoms())),
            };
            self.ids.insert(atom.clone(), self.atoms.len());
            self.atoms.push((atom, dependence));
            self.atoms.len() - 1
        });
        Term::sum([(vec![id], 1)])
    }

    /// The value of that type to which `term` is congruent.
    pub(super) fn wrapped(&mut self, integer: Integer, term: Term) -> Term {
        let term = term.reduced(integer.bits);
        if let Some(value) = term.constant() {
            let (lowest, _) = limits(integer);
            return Term::from(lowest + (value - lowest).rem_euclid(1 << integer.bits));
        }
        let fits = |from: &Integer| {
            *from == integer || from.bits < integer.bits && (integer.signed || !from.signed)
        };
        if let [(atoms, 1)] = Vec::from_iter(term.0.iter().map(|(atoms, it)| (atoms, *it)))[..]
            && let [atom] = atoms[..]
            && let Atom::Input(_, from) | Atom::Unknown(_, from) | Atom::Wrapped(from, _) =
                &self[atom]
            && fits(from)
        {
            return term;
        }
        self.atom(Atom::Wrapped(integer, term))
    }

    pub(super) fn dependence(&self, term: &Term) -> Dependence {
        self.of_all(term.atoms())
    }

    fn of_all(&self, atoms: impl Iterator<Item = AtomId>) -> Dependence {
        let mut all = Dependence::default();
        for (_, dependence) in atoms.map(|atom| &self.atoms[atom]) {
            all.counters.extend(&dependence.counters);
            all.is_on_data |= dependence.is_on_data;
        }
        all.counters.sort_unstable();
        all.counters.dedup();
        all
    }

    /// Whether it depends on the inputs alone.
    pub(super) fn is_invariant(&self, term: &Term) -> bool {
        let Dependence {
            counters,
            is_on_data,
        } = self.dependence(term);
        counters.is_empty() && !is_on_data
    }

    pub(super) fn affine(&self, term: &Term, nest: &[LoopId]) -> Option<Affine> {
        let product = |(atoms, &coefficient): (&Vec<AtomId>, &i128)| {
            let mut product = Product {
                coefficient,
                inputs: Vec::new(),
                level: None,
            };
            for &atom in atoms {
                match (&self[atom], product.level) {
                    (Atom::Input(input, _), _) => product.inputs.push(*input),
                    (Atom::Counter(id), None) => {
                        product.level = Some(nest.iter().position(|it| it == id)?);
                    }
                    _ => return None,
                }
            }
            Some(product)
        };
        term.0
            .iter()
            .map(product)
            .collect::<Option<_>>()
            .map(Affine)
    }
}
