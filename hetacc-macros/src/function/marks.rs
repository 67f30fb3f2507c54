//! The loops and the regions that a function's marks name.

use super::{Choice, Choices, Function, Search};
use crate::clauses::Clauses;
use crate::edits::{Edits, may_remove};
use crate::errors::Errors;
use crate::syntax::{self, Code, Declared, Rewrite, is_mark};
use proc_macro2::TokenStream;
use std::collections::HashSet;
use std::ptr::from_ref;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, ExprForLoop, Stmt};

pub(crate) struct Marks<'f> {
    pub(crate) of_function: &'f Clauses,
    /// In the order of the source.
    pub(crate) loops: Vec<Marked<'f>>,
    /// Each comes before those inside it.
    pub(crate) regions: Vec<Region<'f>>,
    /// Unless marks or clauses say which loops are meant.
    pub(crate) search: Option<Search>,
}

/// A loop to offload.
pub(crate) struct Marked<'f> {
    pub(crate) expr: &'f Expr,
    pub(crate) source: &'f ExprForLoop,
    pub(crate) own_clauses: Clauses,
    /// With those of the regions and the function around it.
    pub(crate) clauses: Clauses,
    /// What is in scope there, outermost first.
    pub(crate) scope: Vec<Declared<'f>>,
}

/// Host code with the mark `data`.
pub(crate) struct Region<'f> {
    /// `None` for the whole function.
    pub(crate) expr: Option<&'f Expr>,
    pub(crate) clauses: Clauses,
    pub(crate) scope: Vec<Declared<'f>>,
}

impl<'f> Marks<'f> {
    /// The marked loops, or those that the search selects where the function has no mark inside.
    pub(crate) fn of(function: &'f Function, choices: &Choices, errors: &mut Errors) -> Marks<'f> {
        let head = function.head.as_ref();
        let block = &function.block;
        let mut marks = Marks {
            of_function: &function.clauses,
            loops: Vec::new(),
            regions: Vec::new(),
            search: None,
        };
        function.clauses.check_contradictions(errors);
        let is_region = function.clauses.region.is_some();
        let is_top_level = |expr: &Expr| {
            let mut statements = block.stmts.iter();
            statements
                .any(|statement| matches!(statement, Stmt::Expr(top, _) if std::ptr::eq(top, expr)))
        };
        let mut unmarked = Vec::new();
        let mut in_place = HashSet::new();
        syntax::walk_scopes(head.map(|head| &head.sig), block, &mut |expr, scope| {
            let found = Clauses::of(attributes(expr), errors);
            found
                .iter()
                .for_each(|clauses| clauses.check_contradictions(errors));
            let is_the_statement = head.is_none() && !is_region && is_top_level(expr);
            match (expr, found.or(is_the_statement.then(Clauses::default))) {
                (_, Some(clauses)) if clauses.region.is_some() => {
                    in_place.extend(attributes(expr).iter().map(from_ref));
                    let expr = Some(expr);
                    let scope = scope.to_vec();
                    marks.regions.push(Region {
                        expr,
                        clauses,
                        scope,
                    });
                }
                (Expr::ForLoop(source), Some(clauses)) => {
                    marks.loops.push(marks.marked(expr, source, clauses, scope));
                    return false;
                }
                (Expr::ForLoop(source), None) if head.is_some() => {
                    unmarked.push(marks.marked(expr, source, Clauses::default(), scope));
                }
                _ => {}
            }
            true
        });
        Misplaced { in_place, errors }.visit_block(block);
        if marks.loops.is_empty() && marks.regions.is_empty() {
            let (search, exprs) = Search::of(block, !(is_region && has_calls(function)));
            // These say something of the top-level loops that need not hold for any other.
            let Clauses {
                independent,
                collapse,
                ..
            } = &function.clauses;
            let may_search = independent.is_none()
                && collapse.is_none()
                && function.clauses.privates.is_empty()
                && !function.clauses.has_residency_clause();
            let selected = search.select(choices);
            let is_selected = |expr: &Expr| {
                selected
                    .iter()
                    .any(|&position| std::ptr::eq(exprs[position], expr))
            };
            unmarked.retain(|marked| {
                if may_search {
                    is_selected(marked.expr)
                } else {
                    is_top_level(marked.expr)
                }
            });
            marks.loops = unmarked;
            marks.search = may_search.then_some(search);
        }
        if is_region {
            let whole = Region {
                expr: None,
                clauses: function.clauses.clone(),
                scope: head.map_or_else(Vec::new, |head| syntax::parameters(&head.sig)),
            };
            marks.regions.insert(0, whole);
        }
        marks.check(function, choices, errors);
        marks
    }

    fn marked(
        &self,
        expr: &'f Expr,
        source: &'f ExprForLoop,
        written: Clauses,
        scope: &[Declared<'f>],
    ) -> Marked<'f> {
        let has_it = |region: &&Region<'_>| {
            region
                .expr
                .is_some_and(|region| region.any_expr(|part| std::ptr::eq(part, expr)))
        };
        let regions = self.regions.iter().rev().filter(has_it);
        let outer = regions
            .map(|region| &region.clauses)
            .chain([self.of_function]);
        Marked {
            expr,
            source,
            clauses: outer.fold(written.clone(), Clauses::inherit),
            own_clauses: written,
            scope: scope.to_vec(),
        }
    }

    fn check(&self, function: &Function, choices: &Choices, errors: &mut Errors) {
        for region in &self.regions {
            let code = Edits::default();
            let code = code.printer(&function.block);
            let code = region
                .expr
                .map_or_else(|| code.statements(&function.block), |expr| code.expr(expr));
            let text = code.to_string();
            for variable in region.clauses.variables() {
                if !syntax::words(&text)
                    .any(|word| word == variable.key.root().trim_start_matches("r#"))
                {
                    let cause = format!(
                        "this clause names `{}`, which the region does not use",
                        variable.key
                    );
                    errors.add(
                        &variable.tokens,
                        cause,
                        "check the name, or remove the clause",
                    );
                }
            }
        }
        // A region may be there for the marked functions that it calls.
        let has_work = !self.loops.is_empty()
            || !self.regions.is_empty() && has_calls(function)
            || choices.values().any(|&choice| choice == Choice::Calls);
        match &function.head {
            _ if has_work || !errors.is_empty() => {}
            Some(head) => errors.add(
                &head.sig.ident,
                "this function has no loop to offload",
                "write its work as a `for` loop, or put `#[offload]` on the loops to offload, as one in a closure needs",
            ),
            None => errors.add(
                quote::ToTokens::to_token_stream(&function.block.stmts[0])
                    .into_iter()
                    .next(),
                "this has no loop to offload",
                "mark it `#[offload(data)]`, and put `#[offload]` on the `for` loops inside",
            ),
        }
    }

    pub(crate) fn loop_at(&self, expr: &Expr) -> Option<usize> {
        (self.loops.iter()).position(|marked| std::ptr::eq(marked.expr, expr))
    }

    pub(crate) fn region_at(&self, expr: &Expr) -> Option<usize> {
        (self.regions.iter()).position(|region| {
            region
                .expr
                .is_some_and(|marked_expr| std::ptr::eq(marked_expr, expr))
        })
    }
}

fn has_calls(function: &Function) -> bool {
    function
        .block
        .any_expr(|expr| matches!(expr, Expr::Call(_) | Expr::MethodCall(_)))
}

impl Marked<'_> {
    /// The loop as it is written, without marks.
    pub(crate) fn serial(&self, function: &Function) -> TokenStream {
        Edits::default().printer(&function.block).inside(self.expr)
    }

    /// The attributes that may remove it, and so must be on whatever takes its place.
    pub(crate) fn conditions(&self) -> TokenStream {
        let conditions = self
            .source
            .attrs
            .iter()
            .filter(|attribute| may_remove(std::slice::from_ref(attribute)));
        quote::quote!(#(#conditions)*)
    }
}

/// Moves a host loop's `data` to a block around it, so that a region has room for statements.
pub(super) struct Enclose;

impl VisitMut for Enclose {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let (Expr::ForLoop(syn::ExprForLoop { attrs, body, .. })
        | Expr::While(syn::ExprWhile { attrs, body, .. })
        | Expr::Loop(syn::ExprLoop { attrs, body, .. })) = expr
        else {
            return;
        };
        if Clauses::of(attrs, &mut Errors::default())
            .is_some_and(|clauses| clauses.region.is_some())
        {
            let attrs = std::mem::take(attrs);
            let brace_token = body.brace_token;
            let stmts = vec![Stmt::Expr(std::mem::replace(expr, Expr::PLACEHOLDER), None)];
            let label = None;
            let block = syn::Block { brace_token, stmts };
            *expr = Expr::Block(syn::ExprBlock {
                attrs,
                label,
                block,
            });
        }
    }
}

/// Those of the expressions that can be marked.
fn attributes(expr: &Expr) -> &[Attribute] {
    match expr {
        Expr::ForLoop(syn::ExprForLoop { attrs, .. })
        | Expr::While(syn::ExprWhile { attrs, .. })
        | Expr::Loop(syn::ExprLoop { attrs, .. })
        | Expr::Block(syn::ExprBlock { attrs, .. })
        | Expr::Unsafe(syn::ExprUnsafe { attrs, .. }) => attrs,
        _ => &[],
    }
}

/// Finds the marks that are neither on a `for` loop nor on a region of the host's.
struct Misplaced<'e> {
    in_place: HashSet<*const Attribute>,
    errors: &'e mut Errors,
}

impl<'a> Visit<'a> for Misplaced<'_> {
    fn visit_item(&mut self, _: &'a syn::Item) {}

    fn visit_expr_for_loop(&mut self, source: &'a ExprForLoop) {
        self.visit_expr(&source.expr);
        self.visit_block(&source.body);
    }

    fn visit_attribute(&mut self, attribute: &'a Attribute) {
        if !is_mark(attribute) || self.in_place.contains(&from_ref(attribute)) {
            return;
        }
        let mut ignored = Errors::default();
        let clauses =
            Clauses::of(std::slice::from_ref(attribute), &mut ignored).unwrap_or_default();
        match clauses.region {
            _ if !ignored.is_empty() => {}
            Some(_) => ignored.add(
                attribute,
                "this cannot be a `data` region",
                "mark a block, a host loop or a function, outside any loop that is offloaded",
            ),
            None => ignored.add(
                attribute,
                "this mark is not on a `for` loop",
                "only `for` loops run in parallel: mark those inside this, and write `data` here \
                 if it is a region",
            ),
        }
        self.errors.extend(ignored);
    }
}
