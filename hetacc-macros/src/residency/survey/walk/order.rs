//! Whether a piece of code can have all its mentions told beforehand.

use super::{Walker, mentions};
use crate::residency::Formats;
use crate::syntax::{self, Code};
use syn::visit::Visit;
use syn::{Expr, Macro};

/// Whether it can leave an array stale that the host has just been given.
fn outdates(walker: &Walker<'_, '_>, expr: &Expr) -> bool {
    walker.marks.loop_at(expr).is_some() || mentions::swapped(walker, expr).is_some()
}

fn has_outdating(walker: &Walker<'_, '_>, code: &impl Code) -> bool {
    code.any_expr(|expr| outdates(walker, expr))
}

pub(super) fn is_orderly(walker: &Walker<'_, '_>, expr: &Expr) -> bool {
    match expr {
        Expr::Block(_) | Expr::Unsafe(_) | Expr::Loop(_) => true,
        Expr::ForLoop(source) => !has_outdating(walker, &*source.expr),
        Expr::While(source) => !has_outdating(walker, &*source.cond),
        Expr::If(choice) => {
            let mut otherwise = choice.else_branch.iter();
            !has_outdating(walker, &*choice.cond)
                && otherwise.all(|(_, other)| is_orderly(walker, other))
        }
        Expr::Match(choice) => {
            let mut guards = choice.arms.iter().filter_map(crate::syntax::guard_of);
            !has_outdating(walker, &*choice.expr)
                && guards.all(|guard| !has_outdating(walker, guard))
        }
        // A closure's loops cannot keep anything of this frame's.
        _ => !expr.any_expr(|part| {
            !std::ptr::eq(part, expr) && outdates(walker, part) && !in_closure(expr, part)
        }),
    }
}

pub(super) fn may_await(walker: &Walker<'_, '_>, code: &impl quote::ToTokens) -> bool {
    let mut calls = Calls(walker.formats, false);
    if let Ok(block) = syn::parse2::<Expr>(code.to_token_stream()) {
        calls.visit_expr(&block);
    }
    calls.1 || syntax::identifiers(code).contains("await")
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
