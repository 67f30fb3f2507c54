//! Which loop of a nest neighbouring threads take, and what a thread does in step.

use super::shape::{Shape, primitive};
use super::streams::{LONGEST_BODY, Stream};
use super::terms::{Kind, Polynomial, TermId};
use super::{Access, Early, Edit, InnerLoop, Reader, Scope, Site, Target};
use crate::clauses::Operator;
use crate::syntax::{self, Code, bindings, escaping_jumps};
use hetacc_footprint::Effect;
use hetacc_kernels::frame::blocks_join;
use std::ptr::from_ref;
use syn::{Expr, PatIdent, Stmt};

/// No total of a number takes more, with what checks its overflow.
const LARGEST_TOTAL: usize = 32;

pub(crate) struct Tiles<'a> {
    /// The level that moves most accesses by one element, and the one that a thread unrolls.
    pub(crate) across: usize,
    pub(crate) down: usize,
    pub(crate) work: Work<'a>,
}

pub(crate) enum Work<'a> {
    /// With the array and the index of an access that moves one element across.
    Rows(Option<(usize, TermId)>),
    /// The model's one stream runs down.
    Crossed,
    Jammed(Jam<'a>),
}

/// An inner loop that several iterations of the nest run in step.
pub(crate) struct Jam<'a> {
    /// Its place among the statements of the innermost parallel loop.
    pub(crate) position: usize,
    /// The variables that the statements before it declare.
    pub(crate) state: Vec<&'a PatIdent>,
    /// Whether just four bytes of those change.
    pub(crate) is_slight: bool,
    pub(crate) inner: &'a Expr,
    /// What a row reads alike in all its columns, and what a column does in all its rows.
    pub(crate) shared: [Lines; 2],
}

#[derive(Default)]
pub(crate) struct Lines {
    /// Positions among the inner loop's early accesses.
    early: Vec<usize>,
    /// Whether one of them moves one element with each step of that loop.
    pub(crate) run_with_items: bool,
}

impl Lines {
    pub(crate) fn of<'l>(&self, inner: &'l InnerLoop) -> Vec<&'l Early> {
        self.early.iter().map(|&own| &inner.early[own]).collect()
    }
}

impl<'a> Reader<'a> {
    pub(super) fn choose_tiles(&mut self) {
        let model = &self.model;
        let outer = model.folds.iter().filter(|fold| fold.local.is_none());
        let allows_any_order = |fold: &super::Fold<'_>| {
            let number = fold.place.as_ref().and_then(|(_, _, ty)| primitive(ty));
            number.is_some_and(|(name, _)| match fold.op {
                Operator::Add | Operator::Mul => !name.starts_with('f'),
                Operator::Min | Operator::Max => name != "bool" && name != "char",
                Operator::Custom(_) => false,
                _ => true,
            })
        };
        if model.levels.len() < 2
            || model.has_scan()
            || model.last_spread.is_some()
            || !outer.clone().all(allows_any_order)
            || !blocks_join(LARGEST_TOTAL * outer.count(), false)
        {
            return;
        }
        let levels = 0..model.levels.len();
        let votes = |&level: &usize| {
            let units = model.accesses.iter().filter(|own| self.is_unit(own, level));
            units.count()
        };
        let across = levels.clone().max_by_key(votes).expect("a nest has levels");
        let others = levels.filter(|&level| level != across);
        let crossed = others.clone().filter(|_| self.is_short()).find_map(|down| {
            let runs_down = |access: &Access<'_>| {
                let moves_across = model
                    .terms
                    .stride(access.index, across)
                    .is_some_and(|stride| !stride.is_empty());
                self.moves_by_one(access, down) && moves_across && !self.is_unit(access, across)
            };
            let is_number = |stream: &Stream| {
                let element =
                    &model.captures.witnesses[model.captures.arrays[stream.array].element].1;
                self.is_number(element) && self.is_narrow(element)
            };
            Some((down, self.streams(runs_down).into_iter().find(is_number)?))
        });
        let down = others.max().expect("a nest has two levels");
        // At an edge a jammed block moves back across, which must not take it out of its chunk.
        let square = if across == 0 {
            [down, across]
        } else {
            [across, down]
        };
        let ([across, down], work) = match (crossed, self.jam(square)) {
            (Some((down, stream)), _) => {
                self.model.streams = vec![stream];
                ([across, down], Work::Crossed)
            }
            (_, Some(jam)) => (square, Work::Jammed(jam)),
            _ => {
                let anchors = model
                    .accesses
                    .iter()
                    .filter(|access| self.moves_by_one(access, across));
                let anchor = anchors.max_by_key(|access| access.effect != Effect::Read);
                let anchor = anchor.and_then(|access| match access.target {
                    Target::Array(array) => Some((array, access.index)),
                    Target::Phantom(_) => None,
                });
                ([across, down], Work::Rows(anchor))
            }
        };
        self.model.tiles = Some(Tiles { across, down, work });
    }

    fn is_unit(&self, access: &Access<'_>, level: usize) -> bool {
        let stride = self.model.terms.stride(access.index, level);
        [1, -1]
            .map(|step| Some(Polynomial::from([(Vec::new(), step)])))
            .contains(&stride)
    }

    /// Whether a block's tile of it fits shared memory in every instance.
    fn is_narrow(&self, element: &syn::Type) -> bool {
        let instances = self
            .cx
            .clauses
            .instances
            .iter()
            .map(|(_, instance)| syntax::text(instance));
        !instances
            .chain([syntax::text(element)])
            .any(|name| name.ends_with("128"))
    }

    fn jam(&self, levels: [usize; 2]) -> Option<Jam<'a>> {
        let (model, body) = (&self.model, &self.model.levels.last()?.source.body);
        let position = body.stmts.iter().position(syntax::has_loop)?;
        let Stmt::Expr(expr @ Expr::ForLoop(source), _) = &body.stmts[position] else {
            return None;
        };
        let Some(Edit::Inner(inner)) = model.edits.get(&from_ref(expr)) else {
            return None;
        };
        let (scope, before) = (inner.scope?, &body.stmts[..position]);
        let Scope::Loop { span, step, .. } = model.scopes[scope] else {
            return None;
        };
        let is_uniform = inner.is_uniform && !model.terms[span].varies && !model.terms[step].varies;
        let writes = |part: &Expr| {
            self.touch_of(part).is_some_and(|touch| touch.writes)
                || matches!(
                    model.edits.get(&from_ref(part)),
                    Some(Edit::Reduce { .. } | Edit::Atomic { .. })
                )
        };
        let is_shared = |access: &Access<'_>| {
            model.enclosing(access.scope).any(|own| own == scope)
                && levels.iter().any(|&level| self.stays(access, level))
        };
        let is_from_data = |&term: &TermId| {
            model
                .terms
                .mentions(term, |kind| matches!(kind, Kind::Unknown(_)))
        };

        let declared = before.iter().map(|statement| match statement {
            Stmt::Local(local) if local.init.is_some() && local.attrs.is_empty() => {
                Some(bindings(&local.pat))
            }
            _ => None,
        });
        let mut state = declared.collect::<Option<Vec<_>>>()?.concat();
        let types: Vec<_> = (state.iter())
            .map(|own| Shape::of(&self.cx.binding_fact(own)?.ty))
            .collect::<Option<_>>()?;
        let changing: Vec<_> = state
            .iter()
            .zip(&types)
            .filter(|(own, _)| own.mutability.is_some())
            .collect();
        let is_slight = matches!(changing[..], [(_, only)] if primitive(&only.whole).is_some_and(|(_, bytes)| bytes <= 4));
        let suits = is_uniform
            && inner.folds.is_empty()
            && (1..=2).contains(&changing.len())
            && types.iter().all(|shape| self.is_number(&shape.whole))
            && inner.is_short
            && self.cx.body.tree.size() <= LONGEST_BODY
            && !body.stmts[position + 1..]
                .iter()
                .any(|own| syntax::has_loop(own) || matches!(own, Stmt::Item(_)))
            && !body.any_expr(|part| self.is_costly(part))
            && !syntax::has_opaque_macro(body)
            && escaping_jumps(&body.stmts).is_empty()
            && escaping_jumps(&source.body.stmts).is_empty()
            && !body.stmts[..=position]
                .iter()
                .any(|statement| statement.any_expr(writes))
            && !model.confirmed.values().any(is_from_data)
            && !self.has_mutable_item()
            && !self.has_checked_index()
            && model.accesses.iter().any(is_shared);
        // Of two variables with one name, the later is the one in scope.
        state.reverse();
        let mut names = Vec::new();
        state.retain(|own| {
            !names.contains(&&own.ident) && {
                names.push(&own.ident);
                true
            }
        });
        suits.then(|| Jam {
            position,
            state,
            is_slight,
            inner: expr,
            shared: self.shared_by_lines(&inner.early, scope, levels),
        })
    }

    fn shared_by_lines(&self, early: &[Early], scope: usize, levels: [usize; 2]) -> [Lines; 2] {
        let mut shared = <[Lines; 2]>::default();
        for (position, early) in early.iter().enumerate() {
            let access = &self.model.accesses[early.access];
            let list = levels.iter().position(|&level| self.stays(access, level));
            if let Some(list) = list.filter(|_| access.is_hoisted) {
                shared[list].early.push(position);
                shared[list].run_with_items |= self.is_unit(access, scope);
            }
        }
        shared
    }

    fn stays(&self, access: &Access<'_>, level: usize) -> bool {
        let stride = self.model.terms.stride(access.index, level);
        stride.is_some_and(|stride| stride.is_empty())
    }

    /// Whether an index is sure to be able to panic. Squares take long to build, and would not run.
    fn has_checked_index(&self) -> bool {
        let mut sites = self.model.edits.values().filter_map(|edit| match edit {
            Edit::Element(site) => Some(site),
            _ => None,
        });
        let may_overflow = |site: &Site<'_>| matches!(syntax::peel(site.index), Expr::Binary(_));
        sites.any(|site| site.proven.is_none() || self.cx.overflow_checks && may_overflow(site))
    }

    /// Each stage of a jammed body makes the header's variables anew, and would lose a change to one.
    fn has_mutable_item(&self) -> bool {
        let mut patterns = self
            .model
            .levels
            .iter()
            .flat_map(|level| bindings(&level.source.pat));
        patterns.any(|variable| variable.mutability.is_some())
    }
}
