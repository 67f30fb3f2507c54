//! What the tokens of a call and of its operands say.

use crate::syntax::Code;
use syn::{Expr, UnOp};

/// A call's receiver and arguments, in the order of the callee's parameters.
pub(super) fn operands(call: &Expr) -> Option<Vec<&Expr>> {
    match call {
        Expr::Call(call) if matches!(*call.func, Expr::Path(_)) => Some(call.args.iter().collect()),
        Expr::MethodCall(call) => Some([&*call.receiver].into_iter().chain(&call.args).collect()),
        _ => None,
    }
}

/// The last part of an operand that is a value, and whose evaluation may do anything.
pub(super) fn last_effect(operand: &Expr) -> Option<&Expr> {
    match operand {
        Expr::Path(_) | Expr::Lit(_) | Expr::Closure(_) => None,
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Reference(syn::ExprReference { expr, .. })
        | Expr::RawAddr(syn::ExprRawAddr { expr, .. })
        | Expr::Field(syn::ExprField { base: expr, .. })
        | Expr::Unary(syn::ExprUnary {
            op: UnOp::Deref(_),
            expr,
            ..
        }) => last_effect(expr),
        Expr::Index(index) => last_effect(&index.index).or_else(|| last_effect(&index.expr)),
        value => Some(value),
    }
}

/// Whether no shield can be put around all of an operand that may panic. An index lies outside its [`last_effect`], and a
/// `let` would no longer prolong the temporaries of a struct or the like.
pub(super) fn is_unshielded(operand: &Expr) -> bool {
    let effect = last_effect(operand);
    let has_index = effect.is_none_or(|effect| !std::ptr::eq(effect, operand))
        && operand.any_expr(|it| matches!(it, Expr::Index(_)));
    let has_temporary = |it: &Expr| matches!(it, Expr::Reference(reference) if last_effect(&reference.expr).is_some());
    has_index || effect.is_some_and(|effect| !is_asked(effect) && effect.any_expr(has_temporary))
}

/// Whether it is a call of the user's that may be a marked function's, or ask a variable for its size.
pub(super) fn is_asked(expr: &Expr) -> bool {
    let name = match expr {
        Expr::MethodCall(call) => call.method.to_string(),
        Expr::Call(syn::ExprCall { func, .. }) if let Expr::Path(path) = &**func => path
            .path
            .segments
            .last()
            .map_or_else(String::new, |last| last.ident.to_string()),
        _ => return false,
    };
    // A constructor may prolong its argument's temporaries.
    !name.starts_with(char::is_uppercase) && !name.starts_with(crate::chains::GENERATED)
}

/// Whether it gives a raw pointer.
pub(super) fn makes_pointer(expr: &Expr) -> bool {
    match expr {
        Expr::MethodCall(call) => {
            let method = call.method.to_string();
            method.starts_with("as_") && method.contains("_ptr")
        }
        Expr::Cast(cast) => matches!(*cast.ty, syn::Type::Ptr(_)),
        other => matches!(other, Expr::RawAddr(_)),
    }
}
