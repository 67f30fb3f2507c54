//! Whether a piece of code can have all its mentions told beforehand.

use super::Walker;
use crate::residency::Formats;
use crate::syntax::{self, Code};
use syn::visit::Visit;
use syn::{Expr, Macro};

impl Walker<'_, '_> {
    /// Whether it can leave an array stale that the host has just been given.
    fn outdates(&self, expr: &Expr) -> bool {
        self.marks.loop_at(expr).is_some() || self.swapped(expr).is_some()
    }

    fn has_outdating(&self, code: &impl Code) -> bool {
        code.any_expr(|expr| self.outdates(expr))
    }

    pub(super) fn is_orderly(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Block(_) | Expr::Unsafe(_) | Expr::Loop(_) => true,
            Expr::ForLoop(source) => !self.has_outdating(&*source.expr),
            Expr::While(source) => !self.has_outdating(&*source.cond),
            Expr::If(choice) => {
                let mut otherwise = choice.else_branch.iter();
                !self.has_outdating(&*choice.cond)
                    && otherwise.all(|(_, other)| self.is_orderly(other))
            }
            Expr::Match(choice) => {
                let mut guards = choice.arms.iter().filter_map(|arm| arm.guard.as_ref());
                !self.has_outdating(&*choice.expr)
                    && guards.all(|(_, guard)| !self.has_outdating(&**guard))
            }
            // A closure's loops cannot keep anything of this frame's.
            _ => !expr.any_expr(|part| {
                !std::ptr::eq(part, expr) && self.outdates(part) && !in_closure(expr, part)
            }),
        }
    }

    pub(super) fn may_await(&self, code: &impl quote::ToTokens) -> bool {
        let mut calls = Calls(self.formats, false);
        if let Ok(block) = syn::parse2::<Expr>(code.to_token_stream()) {
            calls.visit_expr(&block);
        }
        calls.1 || syntax::identifiers(code).contains("await")
    }
}

fn in_closure(outer: &Expr, inner: &Expr) -> bool {
    let has_it = |closure: &Expr| closure.any_expr(|part| std::ptr::eq(part, inner));
    outer.any_expr(|part| matches!(part, Expr::Closure(_) | Expr::Async(_)) && has_it(part))
}

/// Looks for a macro that could hide an `.await`.
struct Calls<'f>(&'f Formats, bool);

impl Visit<'_> for Calls<'_> {
    fn visit_macro(&mut self, call: &Macro) {
        self.1 |= self.0.may_declare(call);
    }
}
