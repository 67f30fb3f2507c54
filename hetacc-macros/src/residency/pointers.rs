//! Raw pointers, through which a function may use a variable with no mention of it.

use super::Host;
use super::operands::makes_pointer;
use crate::syntax::{Code, identifiers};
use syn::visit::{self, Visit};
use syn::{Block, Expr, Local};

/// Whether the function may keep one that leads to the variable's buffers.
pub(super) fn is_pointed_at(host: Host<'_>, variable: &str) -> bool {
    struct Finder<'h, 'v>(Host<'h>, &'v str, bool);

    impl Visit<'_> for Finder<'_, '_> {
        fn visit_item(&mut self, _: &syn::Item) {}

        fn visit_local(&mut self, local: &Local) {
            if let Some(init) = &local.init {
                self.2 |= keeps_one(self.0, self.1, &local.pat, &init.expr);
            }
            visit::visit_local(self, local);
        }

        fn visit_expr_assign(&mut self, assignment: &syn::ExprAssign) {
            self.2 |= assignment.right.any_expr(|expr| points_at(expr, self.1));
            visit::visit_expr_assign(self, assignment);
        }
    }

    let mut finder = Finder(host, variable, false);
    if host.survey.may_have_pointers {
        finder.visit_block(&host.function.block);
    }
    finder.2
}

fn points_at(expr: &Expr, name: &str) -> bool {
    makes_pointer(expr) && identifiers(expr).contains(name)
}

fn keeps_one(host: Host<'_>, name: &str, pattern: &syn::Pat, value: &Expr) -> bool {
    value.any_expr(|expr| points_at(expr, name))
        || identifiers(value).contains(name) && is_followed(host, &host.function.block, pattern)
}

/// A helper may have made it, and then only `unsafe` code of the host's can follow it.
fn is_followed(host: Host<'_>, block: &Block, pattern: &syn::Pat) -> bool {
    let bound = identifiers(pattern);
    let is_in_a_loop = |expr: &Expr| {
        host.marks
            .loops
            .iter()
            .any(|it| it.expr.any_expr(|part| std::ptr::eq(part, expr)))
    };
    block.any_expr(|expr| {
        matches!(expr, Expr::Unsafe(_))
            && !is_in_a_loop(expr)
            && !expr.any_expr(|part| host.marks.loop_at(part).is_some())
            && !identifiers(expr).is_disjoint(&bound)
    })
}
