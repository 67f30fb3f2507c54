//! In which order a piece of code does what it does.

use super::Walker;
use crate::residency::Formats;
use crate::residency::survey::Anchor;
use crate::syntax;
use syn::visit::Visit;
use syn::{Block, Expr, Local, Macro, Stmt};

/// Whether all that a unit mentions itself has been used by the time that one inside it starts.
pub(super) fn is_settled(outer: Anchor<'_>, inner: Anchor<'_>) -> bool {
    match outer {
        Anchor::Statement(Stmt::Expr(expr, _)) | Anchor::Expr(expr) => ends_in(expr, inner),
        Anchor::Statement(Stmt::Local(Local {
            init: Some(init), ..
        })) => ends_in(&init.expr, inner),
        _ => false,
    }
}

fn ends_in(expr: &Expr, inner: Anchor<'_>) -> bool {
    let has_it = |block: &Block| matches!(inner, Anchor::Statement(it) if block.stmts.as_ptr_range().contains(&std::ptr::from_ref(it)));
    let is_it = |part: &Expr| matches!(inner, Anchor::Expr(it) | Anchor::Turn(it) if std::ptr::eq(it, part));
    is_it(expr)
        || match expr {
            Expr::Paren(inside) => ends_in(&inside.expr, inner),
            Expr::Block(syn::ExprBlock { block, .. })
            | Expr::Unsafe(syn::ExprUnsafe { block, .. })
            | Expr::Loop(syn::ExprLoop { body: block, .. })
            | Expr::ForLoop(syn::ExprForLoop { body: block, .. })
            | Expr::While(syn::ExprWhile { body: block, .. }) => has_it(block),
            Expr::If(choice) => {
                has_it(&choice.then_branch)
                    || choice
                        .else_branch
                        .iter()
                        .any(|(_, other)| ends_in(other, inner))
            }
            Expr::Match(choice) => choice.arms.iter().any(|arm| is_it(&arm.body)),
            _ => false,
        }
}

pub(super) fn may_await(walker: &Walker<'_, '_>, code: &impl quote::ToTokens) -> bool {
    let mut calls = Calls(walker.formats, false);
    if let Ok(block) = syn::parse2::<Expr>(code.to_token_stream()) {
        calls.visit_expr(&block);
    }
    calls.1 || syntax::identifiers(code).contains("await")
}

/// Looks for a macro that could hide an `.await`.
struct Calls<'f>(&'f Formats, bool);

impl Visit<'_> for Calls<'_> {
    fn visit_macro(&mut self, call: &Macro) {
        self.1 |= self.0.may_declare(call);
    }
}
