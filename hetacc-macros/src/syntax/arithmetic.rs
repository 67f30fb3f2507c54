//! Statements that assign what a few operators make of some operands, as the host's code between loops does.

use super::variable;
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{BinOp, Expr, Local, Pat, PatIdent, Stmt, UnOp};

/// What an expression applies an operation to, if that is one which a device has for floats.
fn operands(expr: &Expr) -> Option<Vec<&Expr>> {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Unary(syn::ExprUnary {
            op: UnOp::Neg(_),
            expr,
            ..
        }) => Some(vec![expr]),
        Expr::Binary(syn::ExprBinary {
            left,
            op: BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_),
            right,
            ..
        }) => Some(vec![left, right]),
        Expr::MethodCall(call)
            if (call.method == "sqrt" || call.method == "abs") && call.args.is_empty() =>
        {
            Some(vec![&call.receiver])
        }
        _ => None,
    }
}

/// The operands that are not made by such operations, in their order.
pub(crate) fn leaves(expr: &Expr) -> Vec<&Expr> {
    operands(expr).map_or(vec![expr], |all| all.into_iter().flat_map(leaves).collect())
}

/// The variable of a `let` that has a value, and no more of a pattern than a name.
pub(crate) fn plain_binding(local: &Local) -> Option<&PatIdent> {
    let pattern = match &local.pat {
        Pat::Type(typed) => &typed.pat,
        other => other,
    };
    match (pattern, &local.init) {
        (
            Pat::Ident(
                it @ PatIdent {
                    by_ref: None,
                    subpat: None,
                    ..
                },
            ),
            Some(init),
        ) if init.diverge.is_none() && local.attrs.is_empty() => Some(it),
        _ => None,
    }
}

/// `let x = value;`, `target = value;` or `target += value;` with any of the four operators.
pub(crate) struct Assignment<'f> {
    pub(crate) target: Target<'f>,
    /// Without its `=`.
    pub(crate) operator: Option<TokenStream>,
    pub(crate) value: &'f Expr,
}

#[derive(Clone, Copy)]
pub(crate) enum Target<'f> {
    Declared(&'f PatIdent),
    /// With the whole assignment.
    Place(&'f Expr, &'f Expr),
}

impl<'f> Assignment<'f> {
    pub(crate) fn of(statement: &'f Stmt) -> Option<Assignment<'f>> {
        let (target, operator, value) = match statement {
            Stmt::Local(local) => (
                Target::Declared(plain_binding(local)?),
                None,
                &*local.init.as_ref()?.expr,
            ),
            Stmt::Expr(whole @ Expr::Assign(it), _) if it.attrs.is_empty() => {
                (Target::Place(&it.left, whole), None, &*it.right)
            }
            Stmt::Expr(whole @ Expr::Binary(it), _) => {
                let operator = match it.op {
                    BinOp::AddAssign(_) => quote!(+),
                    BinOp::SubAssign(_) => quote!(-),
                    BinOp::MulAssign(_) => quote!(*),
                    BinOp::DivAssign(_) => quote!(/),
                    _ => return None,
                };
                (Target::Place(&it.left, whole), Some(operator), &*it.right)
            }
            _ => return None,
        };
        // An attribute on the statement is its first operand's.
        let is_bare = quote!(#statement)
            .into_iter()
            .next()
            .is_none_or(|first| first.to_string() != "#");
        is_bare.then_some(Assignment {
            target,
            operator,
            value,
        })
    }

    /// The name of the variable that it assigns to, if that is all of its target.
    pub(crate) fn variable(&self) -> Option<&'f Ident> {
        match self.target {
            Target::Declared(binding) => Some(&binding.ident),
            Target::Place(place, _) => variable(place),
        }
    }
}
