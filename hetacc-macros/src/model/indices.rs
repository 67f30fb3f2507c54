//! Which elements an index into a captured array can mean.

use super::captures::Outer;
use super::shape::{Core, Shape};
use super::terms::{Int, Kind, TermId};
use super::{Position, Reader, Scope, Site, Target, Touch};
use crate::probe::Fact;
use crate::syntax::peel;
use hetacc_footprint::{Effect, Operator, Relation};
use std::ptr::from_ref;
use syn::{Expr, RangeLimits};

impl<'a> Reader<'a> {
    pub(super) fn read_element(
        &mut self,
        expr: &'a Expr,
        operand: &'a Expr,
        outer: &Outer<'a>,
        shape: &Shape,
        element: &Fact,
        effect: Effect,
    ) -> Option<Site<'a>> {
        let array = match shape.core {
            Core::Ndarray(_, axes) if axes.is_none() || !cfg!(feature = "ndarray") => {
                let help = "turn on hetacc's feature `ndarray`, and use a fixed number of axes, \
                            as `Array2` has";
                self.errors.add(
                    &outer.tokens,
                    format!(
                        "`{}` is an `ndarray` array that cannot cross to a device",
                        outer.key
                    ),
                    help,
                );
                return None;
            }
            Core::Ndarray(..) => self.array(outer, shape, element)?,
            _ => self.array(outer, shape, outer.fact)?,
        };
        let is_mutable = effect != Effect::Read;
        self.touches.insert(
            expr,
            Touch {
                array: Some(array),
                writes: is_mutable,
                is_bulk: false,
            },
        );
        // Where no write can race, an index from data just means any element.
        let needs_structure = self.model.captures.arrays[array].is_written
            && effect != Effect::Shared
            && self.vouched() == 0;
        let mut at = self.at;
        let index = match self.model.captures.arrays[array].shape {
            Some((_, axes)) => self.flat_index(operand, outer, axes, needs_structure, &mut at),
            None => self.confirmed_index(operand, needs_structure),
        };
        let index = index.unwrap_or_else(|| self.unknown(expr, Int::USIZE));
        let mut site = Site {
            array,
            index: operand,
            proven: None,
            taken: None,
            is_mutable,
        };
        if self.read_by_scan(array, index, effect, expr) {
            return Some(site);
        }
        site.proven = self.is_modelled(index).then_some(index);
        let index = if self.follows_scan(index) {
            self.unknown(expr, Int::USIZE)
        } else {
            index
        };
        if !self.replaced.contains(&(array, index)) {
            let effect = if effect == Effect::Overwrite && site.proven.is_none() {
                Effect::Update
            } else {
                effect
            };
            self.within(at, |reader| {
                reader.access(
                    Target::Array(array),
                    index,
                    effect,
                    site.proven.is_some(),
                    expr,
                )
            });
            self.replaced
                .extend((effect == Effect::Overwrite).then_some((array, index)));
        }
        Some(site)
    }

    /// Whether the footprint can know the term's value in each iteration.
    pub(super) fn is_modelled(&self, term: TermId) -> bool {
        !self.model.terms[term].is_from_data && !self.follows_scan(term)
    }

    fn confirmed_index(&mut self, expr: &'a Expr, needs_structure: bool) -> Option<TermId> {
        let term = self.term(expr, Some(Int::USIZE))?;
        let is_bare_data = matches!(self.model.terms[term].kind, Kind::Unknown(_));
        if self.is_modelled(term) || needs_structure && !is_bare_data {
            self.model.confirmed.insert(expr, term);
            return Some(term);
        }
        None
    }

    /// `a[[i, j]]`, in row-major order. Each axis has a bounds check of its own.
    fn flat_index(
        &mut self,
        operand: &'a Expr,
        outer: &Outer<'a>,
        axes: usize,
        needs_structure: bool,
        at: &mut Position,
    ) -> Option<TermId> {
        let parts: Vec<_> = match peel(operand) {
            Expr::Array(syn::ExprArray { elems, .. })
            | Expr::Tuple(syn::ExprTuple { elems, .. }) => elems.iter().collect(),
            _ if self.cx.value_fact(operand)?.ty == "usize" => vec![operand],
            _ => return None,
        };
        let mut flat = None;
        for (axis, part) in parts.into_iter().enumerate().take(axes) {
            let len = self.axis(outer, axis)?;
            let along = match self.confirmed_index(part, false) {
                Some(along) => {
                    self.model.phantoms.push((outer.key.to_string(), len));
                    self.access(
                        Target::Phantom(self.model.phantoms.len() - 1),
                        along,
                        Effect::Read,
                        true,
                        part,
                    );
                    along
                }
                None if needs_structure => {
                    let left = self.unknown(part, Int::USIZE);
                    at.scope = self.new_scope(Scope::Guard {
                        parent: at.scope,
                        left,
                        relation: Relation::Less,
                        right: len,
                    });
                    left
                }
                None => return None,
            };
            let mut bounded = |left, op, right| {
                self.model.terms.add(
                    Kind::Binary {
                        op,
                        left,
                        right,
                        is_bounded: true,
                    },
                    Some(Int::USIZE),
                )
            };
            flat = Some(flat.map_or(along, |outer_axes| {
                let row = bounded(outer_axes, Operator::Mul, len);
                bounded(row, Operator::Add, along)
            }));
        }
        flat
    }

    pub(super) fn read_subslice(
        &mut self,
        expr: &'a Expr,
        operand: &'a Expr,
        outer: &Outer<'a>,
        shape: &Shape,
        effect: Effect,
    ) -> Option<Site<'a>> {
        let array = self.array(outer, shape, outer.fact)?;
        let is_mutable = effect != Effect::Read;
        self.touches.insert(
            expr,
            Touch {
                array: Some(array),
                writes: is_mutable,
                is_bulk: true,
            },
        );
        let (zero, len) = (
            self.model.terms.constant(0),
            self.model.captures.arrays[array].len,
        );
        let taken = self
            .takes
            .get(&from_ref(expr))
            .copied()
            .and_then(|count| self.term(count, Some(Int::USIZE)));
        let taken = taken.filter(|&count| self.is_modelled(count));
        let mut ends = || {
            let Expr::Range(range) = peel(operand) else {
                return None;
            };
            let first = range
                .start
                .as_ref()
                .map_or(Some(zero), |start| self.confirmed_index(start, false))?;
            let end = range
                .end
                .as_ref()
                .map_or(Some(len), |end| self.confirmed_index(end, false))?;
            let end = self.model.terms.exact_with(
                end,
                Operator::Add,
                i128::from(matches!(range.limits, RangeLimits::Closed(_))),
            );
            let span = taken.unwrap_or_else(|| self.model.terms.exact(end, Operator::Sub, first));
            Some(self.each_of(first, span))
        };
        let (scope, index) =
            ends().unwrap_or_else(|| (self.at.scope, self.unknown(expr, Int::USIZE)));
        self.within(Position { scope, ..self.at }, |reader| {
            reader.access(Target::Array(array), index, effect, false, expr)
        });
        Some(Site {
            array,
            index: operand,
            proven: None,
            taken,
            is_mutable,
        })
    }
}
