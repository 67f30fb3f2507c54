//! The reads of an inner loop that can be made some iterations ahead.

use super::terms::{Holder, Int, Kind, TermId};
use super::{Edit, Reader, Scope, Site};
use crate::syntax::{self, peel};
use hetacc_footprint::Operator::{Add, Mul, Sub};
use std::ptr::from_ref;
use syn::{Expr, ExprForLoop, Pat, PatIdent, Stmt};

/// Each takes registers for several iterations.
const MOST_EARLY_ACCESSES: usize = 4;

/// A read whose index needs nothing that the loop's body computes, and cannot panic.
pub(crate) struct Early {
    pub(crate) access: usize,
    pub(crate) index: EarlyIndex,
}

pub(crate) enum EarlyIndex {
    /// The loop's item.
    Item,
    /// The access's term.
    Term,
    /// The element of an earlier access that is no gather, through these casts.
    Gather { from: usize, casts: Vec<Int> },
}

impl Early {
    pub(crate) fn is_gather(&self) -> bool {
        matches!(self.index, EarlyIndex::Gather { .. })
    }
}

impl<'a> Reader<'a> {
    /// Those among the accesses from `first` on, which are in the loop.
    pub(super) fn early_accesses(
        &self,
        source: &'a ExprForLoop,
        scope: usize,
        first: usize,
    ) -> Vec<Early> {
        // Only a term is confirmed, and a macro may rebind a name.
        let (mut early, knows_names) = (Vec::new(), !syntax::has_opaque_macro(&source.body));
        for (number, access) in self.model.accesses.iter().enumerate().skip(first) {
            let Some(Edit::Element(site)) = self.model.edits.get(&from_ref(access.at)) else {
                continue;
            };
            let array = &self.model.captures.arrays[site.array];
            if self.written.contains(&array.key) || array.shape.is_some() || access.scope != scope {
                continue;
            }
            let index = if knows_names && self.is_variable_of(&source.pat, site.index) {
                Some(EarlyIndex::Item)
            } else if self.moves_plainly(access.index, scope) {
                Some(EarlyIndex::Term)
            } else {
                self.gather(source, site, &early).filter(|_| knows_names)
            };
            early.extend(index.map(|index| Early {
                access: number,
                index,
            }));
        }
        early.truncate(MOST_EARLY_ACCESSES);
        early
    }

    /// Whether the expression is the one variable of that pattern, and cannot change.
    fn is_variable_of(&self, pattern: &Pat, expr: &Expr) -> bool {
        let is_it = |own: &PatIdent| {
            let local = self.cx.body.local(expr);
            local.is_some_and(|local| std::ptr::eq(own, local))
                && own.mutability.is_none()
                && own.by_ref.is_none()
        };
        match pattern {
            Pat::Ident(own) => is_it(own),
            Pat::Type(typed) => self.is_variable_of(&typed.pat, expr),
            _ => false,
        }
    }

    fn moves_plainly(&self, index: TermId, scope: usize) -> bool {
        let terms = &self.model.terms;
        let is_plain = |part: TermId| match terms[part].kind {
            Kind::Binary { op, is_bounded, .. } => is_bounded && matches!(op, Add | Sub | Mul),
            Kind::Cast(_) => !terms[part].is_from_data,
            Kind::Unknown(_) | Kind::Variable(Holder::Scan(_), _) => false,
            _ => true,
        };
        matches!(self.model.scopes[scope], Scope::Loop { .. })
            && scope != self.at.scope
            && (terms.stride(index, scope)).is_some_and(|stride| !stride.is_empty())
            && (terms.reachable([index], Kind::operands).into_iter()).all(is_plain)
    }

    /// Follows an index through casts and the body's own `let`s to one of the `early` elements.
    fn gather(
        &self,
        source: &'a ExprForLoop,
        site: &Site<'a>,
        early: &[Early],
    ) -> Option<EarlyIndex> {
        if site.proven.is_some() {
            return None;
        }
        let (mut index, mut casts) = (site.index, Vec::new());
        let element = loop {
            index = match peel(index) {
                Expr::Cast(cast) => {
                    let probed = self.cx.value_fact(peel(index));
                    casts.insert(
                        0,
                        probed.map_or(Int::of_type(&cast.ty), |own| Int::named(&own.ty))?,
                    );
                    &cast.expr
                }
                element @ Expr::Index(_) => break element,
                variable => source.body.stmts.iter().find_map(|own| match own {
                    Stmt::Local(local)
                        if local.attrs.is_empty() && self.is_variable_of(&local.pat, variable) =>
                    {
                        Some(&*local.init.as_ref()?.expr)
                    }
                    _ => None,
                })?,
            };
        };
        Int::named(&self.cx.place_fact(element)?.ty)?;
        let mut direct = early.iter().filter(|own| !own.is_gather());
        let from =
            direct.position(|own| std::ptr::eq(self.model.accesses[own.access].at, element))?;
        Some(EarlyIndex::Gather { from, casts })
    }
}
