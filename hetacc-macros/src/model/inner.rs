//! The loops inside an iteration: what their variables range over, and their reductions.

use super::captures::Outer;
use super::evaluate::{Env, Symbol};
use super::shape::{Core, Shape, primitive};
use super::terms::{Holder, Int, Kind, TermId};
use super::{Edit, Fold, InnerLoop, Position, Reader, Scope};
use crate::clauses::{Clauses, Operator};
use crate::syntax::{self, Code, Items, Style, Walk, escaping_jumps};
use hetacc_footprint::Operator::{Add, Sub};
use proc_macro2::TokenStream;
use quote::quote;
use std::ptr::from_ref;
use syn::visit::Visit;
use syn::{Expr, ExprForLoop, Pat, PatIdent, RangeLimits};

/// A variable that takes the values `first + stride * counter`, while `step * counter < span`.
struct Progression<'a> {
    first: TermId,
    span: TermId,
    step: TermId,
    stride: TermId,
    ty: Int,
    bounds: Vec<(&'a Expr, TermId)>,
}

impl<'a> Reader<'a> {
    pub(super) fn read_inner_loop(
        &mut self,
        expr: &'a Expr,
        source: &'a ExprForLoop,
        clauses: &Clauses,
    ) {
        self.visit_expr(&source.expr);
        let mut inner = InnerLoop {
            folds: self.open_inner_folds(source, clauses),
            ..InnerLoop::default()
        };
        let mut at = Position {
            is_certain: false,
            ..self.at
        };
        let described = match (Walk::of(&source.expr), &*source.pat) {
            (Walk::Enumerate(items), Pat::Tuple(pair)) => self
                .counted(&items)
                .map(|count| (count, pair.elems.first(), true)),
            (walk, pattern) => self
                .progression(&walk)
                .map(|range| (range, Some(pattern), false)),
        };
        if let Some((
            Progression {
                first,
                span,
                step,
                stride,
                ty,
                bounds,
            },
            pattern,
            is_count,
        )) = described
        {
            at.scope = self.new_scope(Scope::Loop {
                parent: Some(self.at.scope),
                span,
                step,
            });
            at.is_certain =
                self.at.is_certain && !is_count && escaping_jumps(&source.body.stmts).is_empty();
            self.scope_terms.extend(
                bounds
                    .into_iter()
                    .map(|(bound, term)| (at.scope, bound, term)),
            );
            let (holder, terms) = (self.new_holder(), &mut self.model.terms);
            let counter = terms.add(Kind::Counter(at.scope), None);
            let value = terms.after(first, stride, counter);
            let variable = terms.add(Kind::Variable(Holder::Loop(holder), value), Some(ty));
            if let Some(Pat::Ident(binding)) = pattern {
                self.bind(binding, Some(Symbol::Term(variable)), &mut Env::default());
            }
            inner.variable = Some((holder, is_count.then_some(span)));
        }
        self.within(at, |reader| reader.visit_block(&source.body));
        for &fold in &inner.folds {
            self.model.folds[fold]
                .local
                .iter_mut()
                .for_each(|(_, is_open)| *is_open = false);
        }
        if !inner.folds.is_empty() && self.is_self_contained(source, &inner.folds) {
            self.spreadable.push(expr);
        }
        self.model.edits.insert(expr, Edit::Inner(inner));
    }

    fn modelled(&mut self, expr: &Expr, ty: Int) -> Option<TermId> {
        self.term(expr, Some(ty))
            .filter(|&term| self.is_modelled(term))
    }

    /// The order of a serial loop does not matter to a footprint, only its values do.
    fn progression(&mut self, walk: &Walk<'a>) -> Option<Progression<'a>> {
        let (inner, step) = match walk {
            Walk::Rev(inner) => return self.progression(inner),
            Walk::StepBy(inner, step) => (&**inner, Some(*step)),
            other => (other, None),
        };
        let (inner, is_reversed) = if let Walk::Rev(range) = inner {
            (&**range, true)
        } else {
            (inner, false)
        };
        let Walk::Range(expr, range) = inner else {
            return None;
        };
        let (ty, _) = Shape::of(&self.cx.value_fact(expr)?.ty)?.range()?;
        let (start, end) = (range.start.as_deref()?, range.end.as_deref()?);
        let mut bounds = vec![
            (start, self.modelled(start, ty)?),
            (end, self.modelled(end, ty)?),
        ];
        if let Some(step) = step {
            bounds.push((step, self.modelled(step, Int::USIZE)?));
        }
        let terms = &mut self.model.terms;
        let end = terms.exact_with(
            bounds[1].1,
            Add,
            i128::from(matches!(range.limits, RangeLimits::Closed(_))),
        );
        let step = bounds
            .get(2)
            .map_or_else(|| terms.constant(1), |&(_, step)| step);
        let zero = terms.constant(0);
        let (first, stride) = if is_reversed {
            (terms.exact_with(end, Sub, 1), terms.exact(zero, Sub, step))
        } else {
            (bounds[0].1, step)
        };
        Some(Progression {
            first,
            span: terms.exact(end, Sub, bounds[0].1),
            step,
            stride,
            ty,
            bounds,
        })
    }

    /// The numbers that `enumerate` can give. The kernel confirms the limit in each iteration.
    fn counted(&mut self, walk: &Walk<'a>) -> Option<Progression<'a>> {
        let span = walk.leaves().into_iter().find_map(|leaf| {
            let Walk::Items(Items {
                source,
                part,
                style: Style::Itself | Style::Elements { .. },
            }) = leaf
            else {
                return None;
            };
            if let Some(Symbol::Chunk(size)) = self
                .cx
                .body
                .local(source)
                .and_then(|local| self.symbols.get(&from_ref(local)))
            {
                return Some(*size);
            }
            if let Some(Expr::Range(syn::ExprRange {
                start: Some(start),
                end: Some(end),
                limits: RangeLimits::HalfOpen(_),
                ..
            })) = part
            {
                let (left, right) = (
                    self.modelled(end, Int::USIZE)?,
                    self.modelled(start, Int::USIZE)?,
                );
                return Some(self.model.terms.add(
                    Kind::Binary {
                        op: Sub,
                        left,
                        right,
                        is_bounded: true,
                    },
                    Some(Int::USIZE),
                ));
            }
            let outer = Outer::of(self.cx, source)?;
            let length = self.length(
                &outer,
                &outer
                    .shape()
                    .filter(|shape| matches!(shape.core, Core::Elements(..)))?,
            );
            Some(self.input(length, TokenStream::new(), Int::USIZE))
        })?;
        let (first, step) = (self.model.terms.constant(0), self.model.terms.constant(1));
        Some(Progression {
            first,
            span,
            step,
            stride: step,
            ty: Int::USIZE,
            bounds: Vec::new(),
        })
    }

    /// Lanes take iterations in turn, which needs an operator that commutes. Any other inner
    /// reduction keeps its serial order, as does one whose loop can be left for an outer one.
    fn open_inner_folds(&mut self, source: &'a ExprForLoop, clauses: &Clauses) -> Vec<usize> {
        self.check_inner_clauses(clauses);
        let stays = escaping_jumps(&source.body.stmts)
            .iter()
            .all(|jump| jump.continues(source) || jump.breaks(source));
        let mut opened = Vec::new();
        for (op, variable) in &clauses.reductions {
            let mut found = None;
            source.body.each_expr(&mut |expr| {
                found = found.or(self
                    .cx
                    .body
                    .local(expr)
                    .filter(|local| local.ident == variable.key.root()))
            });
            let Some(local) = found.filter(|local| !declares(source, local)) else {
                if self
                    .model
                    .folds
                    .iter()
                    .all(|fold| fold.variable.key != variable.key)
                    && !self.written.contains(&variable.key)
                {
                    let cause = format!("this loop updates no `{}` from before it", variable.key);
                    self.errors.add(
                        &variable.tokens,
                        cause,
                        "name the variable that its iterations share",
                    );
                }
                continue;
            };
            let is_open = self.model.folds.iter().any(|fold| {
                fold.local
                    .is_some_and(|(own, is_open)| is_open && std::ptr::eq(own, local))
            });
            let ty = self
                .cx
                .binding_fact(local)
                .and_then(|fact| Shape::of(&fact.ty))
                .map(|shape| shape.whole);
            if let Some(ty) = ty.filter(|ty| {
                primitive(ty).is_some() && stays && !is_open && !matches!(op, Operator::Custom(_))
            }) {
                let name = &local.ident;
                opened.push(self.model.folds.len());
                self.model.folds.push(Fold {
                    local: Some((local, true)),
                    place: Some((quote!(#name), 0, ty)),
                    ..Fold::new(op, variable, false)
                });
            }
        }
        opened
    }

    pub(super) fn check_inner_clauses(&mut self, clauses: &Clauses) {
        let data = clauses.data.iter().map(|(_, variable)| variable);
        let variables = data
            .chain(&clauses.scans)
            .chain(&clauses.atomics)
            .map(|variable| &variable.tokens);
        let mut misplaced: Vec<_> = variables
            .chain(&clauses.conditions)
            .chain(&clauses.device)
            .map(|tokens| quote!(#tokens))
            .collect();
        misplaced.extend(clauses.collapse.iter().map(|(_, depth)| quote!(#depth)));
        misplaced.extend(
            clauses
                .independent
                .iter()
                .chain(clauses.instances.iter().map(|(name, _)| name))
                .map(|name| quote!(#name)),
        );
        if let Some(tokens) = misplaced.first() {
            self.errors.add(
                tokens,
                "inside a marked loop, only `reduction` can mark another",
                "move this clause to the outer mark",
            );
        }
    }

    /// Whether each lane can run its share of the loop with its own copies of the variables.
    fn is_self_contained(&self, source: &'a ExprForLoop, folds: &[usize]) -> bool {
        let is_reduced = |local| {
            folds.iter().any(|&fold| {
                self.model.folds[fold]
                    .local
                    .is_some_and(|(own, _)| std::ptr::eq(own, local))
            })
        };
        let may_change = |expr| {
            self.cx.body.local(expr).is_some_and(|local| {
                !declares(source, local) && !is_reduced(local) && self.may_hold_state(local)
            })
        };
        escaping_jumps(&source.body.stmts)
            .iter()
            .all(|jump| jump.continues(source))
            && !syntax::has_opaque_macro(&source.body)
            && !source.body.any_expr(may_change)
            && !source.expr.any_expr(may_change)
    }

    /// Whether using the variable can change it or what it refers to.
    pub(super) fn may_hold_state(&self, local: &PatIdent) -> bool {
        let is_plain = |ty: &str| {
            syntax::words(ty).all(|word| {
                word.parse::<usize>().is_ok()
                    || syn::parse_str(word).is_ok_and(|ty| primitive(&ty).is_some())
            })
        };
        let in_header = self.model.levels.iter().any(|level| {
            syntax::bindings(&level.source.pat)
                .into_iter()
                .any(|own| std::ptr::eq(own, local))
        });
        let is_understood = matches!(self.symbols.get(&from_ref(local)), Some(Symbol::Term(_)));
        let is_stateless = |fact: &crate::probe::Fact| {
            is_plain(&fact.ty) || fact.crosses && !fact.ty.contains("&mut")
        };
        local.mutability.is_some()
            || !(in_header
                || is_understood
                || self.cx.binding_fact(local).is_some_and(is_stateless))
    }

    /// A warp runs an iteration together up to its last shared loop, so nothing before may write.
    pub(super) fn choose_spread(&mut self) {
        let Some(level) = self.model.levels.last() else {
            return;
        };
        if self
            .model
            .folds
            .iter()
            .any(|fold| fold.is_scan || fold.first_update.is_some_and(|(_, indices)| indices > 0))
        {
            return;
        }
        let writes = |expr| self.touch_of(expr).is_some_and(|touch| touch.writes);
        let before_writes: Vec<_> = level
            .source
            .body
            .stmts
            .iter()
            .take_while(|statement| !statement.any_expr(writes))
            .collect();
        let is_in = |outer: &Expr, inner: &Expr| {
            !std::ptr::eq(outer, inner) && outer.any_expr(|part| std::ptr::eq(part, inner))
        };
        for &candidate in &self.spreadable {
            let is_nested = self.spreadable.iter().any(|outer| is_in(outer, candidate))
                || level
                    .source
                    .body
                    .any_expr(|outer| matches!(outer, Expr::Closure(_)) && is_in(outer, candidate));
            let statement = before_writes
                .iter()
                .find(|statement| statement.any_expr(|part| std::ptr::eq(part, candidate)));
            if let (false, Some(statement), Some(Edit::Inner(inner))) = (
                is_nested,
                statement,
                self.model.edits.get_mut(&from_ref(candidate)),
            ) {
                inner.is_spread = true;
                self.model.last_spread = Some(*statement);
            }
        }
    }
}

/// Whether the variable is declared by the loop's pattern or in its body.
fn declares(source: &ExprForLoop, local: &PatIdent) -> bool {
    struct Finder<'l>(&'l PatIdent, bool);

    impl Visit<'_> for Finder<'_> {
        fn visit_pat_ident(&mut self, binding: &PatIdent) {
            self.1 |= std::ptr::eq(binding, self.0);
            syn::visit::visit_pat_ident(self, binding);
        }
    }

    let mut finder = Finder(local, false);
    finder.visit_expr_for_loop(source);
    finder.1
}
