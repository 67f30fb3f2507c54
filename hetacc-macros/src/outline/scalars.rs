//! Which variables a loop's kernels are built to read from the device, as far as tokens can tell.
//!
//! That is decided before any type is known. A name too many costs a kernel a test, and one too few a wait.

use crate::function::{Function, Marked};
use crate::syntax::arithmetic::{Assignment, leaves};
use crate::syntax::variable;
use std::collections::BTreeSet;
use syn::visit::{self, Visit};
use syn::{Expr, Stmt};

/// The names of the totals, and of all that the host's arithmetic makes of those and of single elements.
pub(crate) fn derived(function: &Function, loops: &[Marked<'_>]) -> BTreeSet<String> {
    let mut finder = Assignments {
        loops,
        found: Vec::new(),
    };
    finder.visit_block(&function.block);
    let totals = loops.iter().flat_map(|marked| &marked.clauses.reductions);
    let mut names = BTreeSet::from_iter(totals.map(|(_, total)| total.key.to_string()));
    loop {
        let is_derived = |leaf: &&Expr| {
            matches!(leaf, Expr::Index(_))
                || variable(leaf).is_some_and(|name| names.contains(&name.to_string()))
        };
        let more = Vec::from_iter(
            finder
                .found
                .extract_if(.., |it| leaves(it.value).iter().any(is_derived)),
        );
        if more.is_empty() {
            return names;
        }
        names.extend(
            more.iter()
                .filter_map(Assignment::variable)
                .map(ToString::to_string),
        );
    }
}

struct Assignments<'f, 'l> {
    loops: &'l [Marked<'l>],
    found: Vec<Assignment<'f>>,
}

impl<'f> Visit<'f> for Assignments<'f, '_> {
    fn visit_item(&mut self, _: &'f syn::Item) {}

    fn visit_stmt(&mut self, statement: &'f Stmt) {
        self.found.extend(Assignment::of(statement));
        visit::visit_stmt(self, statement);
    }

    fn visit_expr(&mut self, expr: &'f Expr) {
        if !(matches!(expr, Expr::ForLoop(_))
            && self
                .loops
                .iter()
                .any(|marked| std::ptr::eq(marked.expr, expr)))
        {
            visit::visit_expr(self, expr);
        }
    }
}
