//! The ways out of a piece of code, other than its end.

use syn::visit::{self, Visit};
use syn::{Expr, ExprForLoop, Label, Lifetime, Stmt};

#[derive(Clone, Copy)]
pub(crate) struct Jump<'a>(pub(crate) &'a Expr);

impl Jump<'_> {
    /// Whether it is a `continue` of `source`, whose body it leaves.
    pub(crate) fn continues(self, source: &ExprForLoop) -> bool {
        matches!(self.0, Expr::Continue(jump) if targets(jump.label.as_ref(), source))
    }
}

fn targets(label: Option<&Lifetime>, source: &ExprForLoop) -> bool {
    label.is_none_or(|label| {
        source
            .label
            .as_ref()
            .is_some_and(|defined| defined.name == *label)
    })
}

/// Each `break`, `continue`, `return`, `?` and `.await` that leaves these statements.
pub(crate) fn escaping_jumps(statements: &[Stmt]) -> Vec<Jump<'_>> {
    let mut finder = Finder::default();
    statements
        .iter()
        .for_each(|statement| finder.visit_stmt(statement));
    finder.found
}

#[derive(Default)]
struct Finder<'a> {
    /// The loops and labelled blocks entered, and whether each is a loop.
    targets: Vec<(Option<&'a Label>, bool)>,
    found: Vec<Jump<'a>>,
}

impl<'a> Finder<'a> {
    fn stays_inside(&self, label: &Option<Lifetime>) -> bool {
        self.targets.iter().any(|(target, is_loop)| match label {
            Some(label) => target.is_some_and(|defined| defined.name == *label),
            None => *is_loop,
        })
    }

    fn within(&mut self, label: &'a Option<Label>, is_loop: bool, walk: impl FnOnce(&mut Self)) {
        self.targets.push((label.as_ref(), is_loop));
        walk(self);
        self.targets.pop();
    }
}

impl<'a> Visit<'a> for Finder<'a> {
    fn visit_item(&mut self, _: &'a syn::Item) {}

    fn visit_expr(&mut self, expr: &'a Expr) {
        let inside = |finder: &mut Self| visit::visit_expr(finder, expr);
        match expr {
            Expr::Closure(_) | Expr::Async(_) => {}
            Expr::ForLoop(source) => {
                self.visit_expr(&source.expr);
                self.within(&source.label, true, |finder| {
                    finder.visit_block(&source.body)
                });
            }
            Expr::While(syn::ExprWhile { label, .. }) | Expr::Loop(syn::ExprLoop { label, .. }) => {
                self.within(label, true, inside);
            }
            Expr::Block(block) => self.within(&block.label, false, inside),
            Expr::Break(syn::ExprBreak { label, .. })
            | Expr::Continue(syn::ExprContinue { label, .. })
                if self.stays_inside(label) =>
            {
                inside(self);
            }
            Expr::Break(_)
            | Expr::Continue(_)
            | Expr::Return(_)
            | Expr::Try(_)
            | Expr::Await(_) => {
                self.found.push(Jump(expr));
                inside(self);
            }
            _ => inside(self),
        }
    }
}

/// Whether no jump leaves the loop.
pub(crate) fn stays_inside(source: &syn::ExprForLoop) -> bool {
    escaping_jumps(&source.body.stmts)
        .iter()
        .all(|jump| jump.continues(source))
}
