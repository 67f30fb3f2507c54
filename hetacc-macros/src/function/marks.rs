//! The loops and the regions that a function's marks name.

use super::{Choices, Function};
use crate::chains::{self, Chain};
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
    /// What it stands for, if it was not written as a loop.
    pub(crate) chain: Option<&'f Chain>,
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
        };
        function.clauses.check_contradictions(errors);
        let is_region = function.clauses.region.is_some();
        let is_top_level = |expr: &Expr| {
            let mut statements = block.stmts.iter();
            statements
                .any(|statement| matches!(statement, Stmt::Expr(top, _) if std::ptr::eq(top, expr)))
        };
        let chain_of = |source| function.chains.lowered.get(&chains::number_of(source)?);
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
                    marks
                        .loops
                        .push(marks.marked(expr, source, chain_of(source), clauses, scope));
                    return false;
                }
                (Expr::ForLoop(source), None) if head.is_some() => {
                    let mut clauses = Clauses::default();
                    let chain = chain_of(source)
                        .inspect(|chain| clauses.add(chain.clauses.clone(), errors));
                    unmarked.push(marks.marked(expr, source, chain, clauses, scope));
                }
                _ => {}
            }
            true
        });
        Misplaced { in_place, errors }.visit_block(block);
        if let Some(search) = &function.search {
            let selected = search.selected_in(block, choices);
            unmarked.retain(|marked| {
                marked.chain.is_some() || selected.contains(&from_ref(marked.expr))
            });
            marks.loops = unmarked;
        } else if marks.loops.is_empty() && marks.regions.is_empty() && !function.chains.has_marks {
            unmarked.retain(|marked| is_top_level(marked.expr));
            marks.loops = unmarked;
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
        chain: Option<&'f Chain>,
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
            chain,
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
            || !self.regions.is_empty() && function.has_calls()
            || function.chains.may_have_work
            || super::is_caller(choices)
            || function.may_pass_buffers();
        match &function.head {
            _ if has_work || !errors.is_empty() => {}
            Some(head) => errors.add(
                &head.sig.ident,
                "this function has no loop to offload",
                "write its work as a `for` loop or an iterator chain, or put `#[offload]` on the loops to offload, as one in a closure needs",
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
