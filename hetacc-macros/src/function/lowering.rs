//! Chooses which of a function's chains become loops: those on a marked statement, or those that the search selects.

use super::Function;
use super::search::{Choices, Search};
use crate::chains::{self, Callees, Chains, Ndarray, Producers, Resolution, Setting};
use crate::edits::Edits;
use crate::errors::Errors;
use crate::syntax::{Code, Rewrite, identifiers, is_mark};
use proc_macro2::{Span, TokenStream};
use std::collections::HashMap;
use std::ptr::from_ref;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, Stmt};

/// The calls outside closures that are spelt as the end of a chain, and lie in no other such.
struct Outermost<'f>(Vec<&'f Expr>);

impl<'f> Visit<'f> for Outermost<'f> {
    fn visit_item(&mut self, _: &'f syn::Item) {}

    fn visit_block(&mut self, _: &'f Block) {}

    fn visit_expr(&mut self, expr: &'f Expr) {
        match expr {
            Expr::Closure(_) => {}
            _ if chains::last_call(expr).is_some() => self.0.push(expr),
            _ => visit::visit_expr(self, expr),
        }
    }
}

/// The attributes at the start of a statement that is no loop or block.
fn leading_attributes(statement: &mut Stmt) -> Option<&mut Vec<Attribute>> {
    let mut expr = match statement {
        Stmt::Local(local) => return Some(&mut local.attrs),
        Stmt::Expr(expr, _) => expr,
        _ => return None,
    };
    loop {
        match expr {
            Expr::Assign(syn::ExprAssign { left, .. })
            | Expr::Binary(syn::ExprBinary { left, .. })
            | Expr::Cast(syn::ExprCast { expr: left, .. }) => expr = left,
            Expr::MethodCall(syn::ExprMethodCall { attrs, .. })
            | Expr::Call(syn::ExprCall { attrs, .. })
            | Expr::Path(syn::ExprPath { attrs, .. })
            | Expr::Field(syn::ExprField { attrs, .. })
            | Expr::Index(syn::ExprIndex { attrs, .. })
            | Expr::Unary(syn::ExprUnary { attrs, .. })
            | Expr::Macro(syn::ExprMacro { attrs, .. })
            | Expr::Return(syn::ExprReturn { attrs, .. }) => return Some(attrs),
            _ => return None,
        }
    }
}

/// Takes the marks off the statements that have chains, for each of those. A macro that is one becomes an expression.
#[derive(Default)]
struct Marked(Vec<(*const Expr, Vec<Attribute>)>);

impl VisitMut for Marked {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        if let Stmt::Macro(syn::StmtMacro {
            attrs,
            mac,
            semi_token,
        }) = statement
            && chains::is_azip(mac)
        {
            *statement = Stmt::Expr(
                Expr::Macro(syn::ExprMacro {
                    attrs: std::mem::take(attrs),
                    mac: mac.clone(),
                }),
                *semi_token,
            );
        }
        let mut outermost = Outermost(Vec::new());
        outermost.visit_stmt(statement);
        let chains = Vec::from_iter(outermost.0.into_iter().map(from_ref));
        if let Some(attributes) =
            leading_attributes(statement).filter(|it| !chains.is_empty() && it.iter().any(is_mark))
        {
            let marks = Vec::from_iter(attributes.extract_if(.., |attribute| is_mark(attribute)));
            self.0
                .extend(chains.into_iter().map(|chain| (chain, marks.clone())));
        }
        visit_mut::visit_stmt_mut(self, statement);
    }
}

/// Puts each loop in its chain's place.
struct Replacer(HashMap<*const Expr, Expr>);

impl VisitMut for Replacer {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match self.0.remove(&from_ref(expr)) {
            Some(lowered) => *expr = lowered,
            None => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

fn has_marks(block: &Block) -> bool {
    struct Finder(bool);
    impl Visit<'_> for Finder {
        fn visit_item(&mut self, _: &syn::Item) {}

        fn visit_attribute(&mut self, attribute: &Attribute) {
            self.0 |= is_mark(attribute);
        }
    }
    let mut finder = Finder(false);
    finder.visit_block(block);
    finder.0
}

fn place(chain: &Expr) -> Span {
    chains::last_call(chain).expect("it is a chain").span()
}

impl Function {
    /// Searches it, unless marks or clauses say what is meant, and writes the chains that are taken as loops.
    pub(crate) fn settle(
        &mut self,
        callees: Option<&Callees>,
        choices: &Choices,
        library: &TokenStream,
        ndarray: Option<&Ndarray>,
        errors: &mut Errors,
    ) {
        let mut marked = Marked::default();
        marked.visit_block_mut(&mut self.block);
        let marked = HashMap::<_, _>::from_iter(marked.0);
        let unknown = Callees::new();
        let resolution = Resolution::of(&self.block, callees.unwrap_or(&unknown));
        Replacer(chains::products(&self.block, &resolution, library))
            .visit_block_mut(&mut self.block);
        let block = &self.block;
        let may_search = marked.is_empty() && !has_marks(block) && self.is_searched();
        let producers = ndarray
            .filter(|_| callees.is_some())
            .map(|it| Producers::of(block, &resolution, it, library))
            .unwrap_or_default();
        let lower = |expr: &Expr, number| {
            chains::lower(
                &resolution,
                expr,
                &Setting {
                    number,
                    library,
                    marks: &marked,
                    block,
                },
            )
        };
        let may_have_work = callees.is_none()
            && (may_search || !marked.is_empty())
            && block.any_expr(|expr| chains::last_call(expr).is_some());
        let mut chains = Chains {
            are_unresolved: may_have_work
                || callees.is_none() && chains::has_foreign_headers(block, ndarray.is_some()),
            may_have_work,
            has_marks: !marked.is_empty(),
            ..Chains::default()
        };
        // Such a clause may be meant for a `for` alone.
        let takes_a_clause = |expr: &Expr| {
            self.clauses
                .updated()
                .any(|it| identifiers(expr).contains(it.key.root()))
        };
        let mut taken = Vec::new();
        if may_search {
            let (mut search, exprs) = Search::of(block, self.needs_work(), &mut |expr| {
                let chain = lower(expr, 0)?;
                chain
                    .map_err(|obstacle| chains.declined.push((place(expr), obstacle)))
                    .ok()
                    .map(|chain| chain.reorders || !chain.is_independent && takes_a_clause(expr))
            });
            let selected = search
                .select(choices)
                .into_iter()
                .map(|position| (position, exprs[position]));
            taken.extend(selected.filter_map(|(position, expr)| {
                Some((position, expr, lower(expr, position)?.ok()?))
            }));
            search.may_call_marked = self.may_call_marked();
            self.search = Some(search);
        }
        block.each_expr(&mut |expr| {
            if callees.is_none() || !marked.contains_key(&from_ref(expr)) {
                return;
            }
            match lower(expr, taken.len()) {
                Some(Ok(chain)) => taken.push((taken.len(), expr, chain)),
                Some(Err(obstacle)) => errors.add_at(place(expr), format!("this chain {obstacle}\nhelp: remove the mark, or write it as a `for` loop")),
                None => errors.add_at(place(expr), "this is no method of `Iterator`, a slice, `rayon` or `ndarray`\nhelp: remove the mark, or write it as a `for` loop"),
            }
        });
        let plain = Edits::default();
        let plain = plain.printer(block);
        let mut replacer = Replacer(HashMap::new());
        for (number, expr, chain) in taken {
            replacer.0.insert(expr, chain.beside(plain.expr(expr)));
            chains.lowered.insert(number, chain);
        }
        drop(plain);
        replacer.visit_block_mut(&mut self.block);
        self.chains = Chains {
            producers,
            ..chains
        };
    }

    /// Some clauses say something of the top-level loops that need not hold for any other.
    fn is_searched(&self) -> bool {
        let clauses = &self.clauses;
        self.head.is_some()
            && clauses.independent.is_none()
            && clauses.collapse.is_none()
            && clauses.privates.is_empty()
            && !clauses.has_residency_clause()
    }

    /// Whether it is an error unless it offloads something. A region may be there for the marked functions that it calls.
    fn needs_work(&self) -> bool {
        self.clauses.region.is_none() || !self.has_calls()
    }

    /// Whether it has a call that may be a marked function's. One in a loop's header is taken for none.
    pub(crate) fn may_call_marked(&self) -> bool {
        let mut headers = Vec::new();
        self.block.any_expr(|expr| match expr {
            Expr::ForLoop(source) => {
                source.expr.each_expr(&mut |part| headers.push(from_ref(part)));
                false
            }
            Expr::Call(call) => {
                let is_constructor = matches!(&*call.func, Expr::Path(it) if it.path.segments.last().is_some_and(|it| it.ident.to_string().starts_with(char::is_uppercase)));
                !is_constructor && !headers.contains(&from_ref(expr))
            }
            other => matches!(other, Expr::MethodCall(_)) && !headers.contains(&from_ref(expr)),
        })
    }

    /// Whether it has no loop, and may be there to make, move or pass on arrays that other marked functions use.
    pub(crate) fn may_pass_buffers(&self) -> bool {
        let passes = |expr: &Expr| match expr {
            Expr::Assign(assignment) => crate::syntax::place(&assignment.left).is_some(),
            other => matches!(
                other,
                Expr::Call(_) | Expr::MethodCall(_) | Expr::Struct(_) | Expr::Field(_)
            ),
        };
        self.head.is_some()
            && (self.block.any_expr(passes) || crate::syntax::has_macro(&self.block))
            && !self
                .block
                .any_expr(|expr| matches!(expr, Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_)))
    }

    pub(super) fn has_calls(&self) -> bool {
        self.block
            .any_expr(|expr| matches!(expr, Expr::Call(_) | Expr::MethodCall(_)))
    }
}
