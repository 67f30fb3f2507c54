//! Integer expressions in a normal form: polynomials over atoms that cannot be multiplied out.
//!
//! LLVM's integers wrap and have no sign. So the term of an `n`-bit value is only *congruent* to it
//! modulo `2^n`, which sums and products preserve. Where the value itself matters, as in a comparison,
//! [`Terms::wrapped`] gives it. The footprint then shows that the term fits, or takes it to be anything.

use crate::cfg::LoopId;
use hetacc_footprint::{Integer, Operator};
use std::collections::{BTreeMap, HashMap, HashSet};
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
    /// The second if the first is positive, and else the third.
    Select([Term; 3]),
}

/// Each product of atoms, in order, with its coefficient, which is not 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Term(pub(super) BTreeMap<Vec<AtomId>, i128>);

/// An index that moves evenly with each loop around it, unless it wraps.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Affine {
    /// The index as if nothing wrapped.
    pub(super) term: Term,
    strides: Vec<(LoopId, Stride)>,
}

/// How far an index moves with each iteration of a loop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stride {
    Constant(i128),
    /// The same in all iterations of a call.
    Invariant,
}

impl Affine {
    pub(crate) fn stride(&self, id: LoopId) -> Stride {
        let found = self.strides.iter().find(|(known, _)| *known == id);
        found.map_or(Stride::Constant(0), |(_, stride)| *stride)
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

    /// The atom that it is, if it is no more than one.
    fn only_atom(&self) -> Option<AtomId> {
        let atom = self.atoms().next()?;
        (*self == Term::sum([(vec![atom], 1)])).then_some(atom)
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

impl Dependence {
    fn is_invariant(&self) -> bool {
        self.counters.is_empty() && !self.is_on_data
    }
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
                Atom::Select(terms) => self.of_all(terms.iter().flat_map(Term::atoms)),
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
        if let Some(atom) = term.only_atom()
            && let Atom::Input(_, from) | Atom::Unknown(_, from) | Atom::Wrapped(from, _) =
                &self[atom]
            && fits(from)
        {
            return term;
        }
        self.atom(Atom::Wrapped(integer, term))
    }

    /// The congruent term in which each right shift has only those bits of its operand that still matter.
    ///
    /// LLVM changes the others freely. Of 32 bits, it makes `(i * (n - 3) >> 1) * 4` into
    /// `(i * (n + 0x7ffffffd) >> 1) * 4`, whose inner product seems to wrap.
    pub(super) fn with_narrow_shifts(&mut self, term: Term, bits: u32) -> Term {
        let mut sum = Term::default();
        for (atoms, coefficient) in term.reduced(bits).0 {
            let narrow = match atoms[..] {
                [atom] => self.narrow_shift(atom, bits - coefficient.trailing_zeros()),
                _ => None,
            };
            sum = sum + narrow.unwrap_or_else(|| Term::sum([(atoms, 1)])) * coefficient.into();
        }
        sum
    }

    /// A right shift with the same low `bits` as `atom`, if that has smaller coefficients.
    fn narrow_shift(&mut self, atom: AtomId, bits: u32) -> Option<Term> {
        let Atom::Binary(Operator::Shr, operand, shift) = self[atom].clone() else {
            return None;
        };
        let Atom::Wrapped(integer, inner) = self[operand.only_atom()?].clone() else {
            return None;
        };
        let bits = bits + u32::try_from(shift.constant()?).ok()?;
        (bits < integer.bits && inner.clone().reduced(bits) != inner).then_some(())?;
        let operand = self.wrapped(
            Integer {
                bits,
                signed: false,
            },
            inner,
        );
        Some(self.atom(Atom::Binary(Operator::Shr, operand, shift)))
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
        self.dependence(term).is_invariant()
    }

    /// Whether it has a product anywhere whose factors that change with a counter are so.
    pub(super) fn has_moving(&self, term: &Term, is_it: impl Fn(&[&Atom]) -> bool) -> bool {
        let moving = |atoms: &Vec<AtomId>| {
            let all = atoms.iter().map(|&atom| &self.atoms[atom]);
            Vec::from_iter(
                all.filter(|(_, it)| !it.counters.is_empty())
                    .map(|(atom, _)| atom),
            )
        };
        let mut pending = vec![term];
        let mut seen = HashSet::new();
        while let Some(term) = pending.pop() {
            if term.0.keys().any(|atoms| is_it(&moving(atoms))) {
                return true;
            }
            for atom in term.atoms().filter(|&atom| seen.insert(atom)) {
                match &self[atom] {
                    Atom::Input(..) | Atom::Counter(_) | Atom::Unknown(..) => {}
                    Atom::Wrapped(_, inner) => pending.push(inner),
                    Atom::Binary(_, left, right) => pending.extend([left, right]),
                    Atom::Select(terms) => pending.extend(terms),
                }
            }
        }
        false
    }

    /// The term with `new` in place of `old`, which is one atom.
    pub(super) fn substituted(&mut self, term: &Term, old: &Term, new: &Term) -> Term {
        let mut sum = Term::default();
        for (atoms, &coefficient) in &term.0 {
            let mut product = Term::from(coefficient);
            for &atom in atoms {
                let alone = Term::sum([(vec![atom], 1)]);
                product = product
                    * match self[atom].clone() {
                        _ if alone == *old => new.clone(),
                        Atom::Wrapped(integer, inner) => {
                            let inner = self.substituted(&inner, old, new);
                            self.wrapped(integer, inner)
                        }
                        Atom::Binary(operator, left, right) => {
                            let [left, right] =
                                [left, right].map(|it| self.substituted(&it, old, new));
                            self.atom(Atom::Binary(operator, left, right))
                        }
                        Atom::Select(terms) => {
                            let terms = terms.map(|it| self.substituted(&it, old, new));
                            self.atom(Atom::Select(terms))
                        }
                        _ => alone,
                    };
            }
            sum = sum + product;
        }
        sum
    }

    /// The term, with each part that changes from iteration to iteration taken not to wrap.
    fn unwrapped(&self, term: &Term) -> Term {
        let factor = |&atom: &AtomId| match &self.atoms[atom] {
            (Atom::Wrapped(_, inner), dependence) if !dependence.counters.is_empty() => {
                self.unwrapped(inner)
            }
            _ => Term::sum([(vec![atom], 1)]),
        };
        let products = (term.0.iter())
            .map(|(atoms, &it)| atoms.iter().map(factor).fold(Term::from(it), Mul::mul));
        products.fold(Term::default(), Add::add)
    }

    pub(super) fn affine(&self, term: &Term) -> Option<Affine> {
        let term = self.unwrapped(term);
        let mut strides = Vec::new();
        for (atoms, &coefficient) in &term.0 {
            let varies = |atom: &&AtomId| !self.atoms[**atom].1.is_invariant();
            let id = match Vec::from_iter(atoms.iter().filter(varies).map(|&atom| &self[atom]))[..]
            {
                [] => continue,
                [&Atom::Counter(id)] => id,
                _ => return None,
            };
            match strides.iter_mut().find(|(known, _)| *known == id) {
                Some((_, stride)) => *stride = Stride::Invariant,
                None if atoms.len() == 1 => strides.push((id, Stride::Constant(coefficient))),
                None => strides.push((id, Stride::Invariant)),
            }
        }
        Some(Affine { term, strides })
    }
}
