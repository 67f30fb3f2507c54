//! Tells the comparisons that are total orders by their form: they compare one key of both items with `std`'s own order.
//!
//! For any other, the least item or a sort may depend on the order in which items meet.

use super::calls::Resolution;
use super::consumers::INTEGERS;
use crate::syntax::{bindings, each_token, identifiers, peel};
use proc_macro2::TokenTree;
use quote::ToTokens;
use syn::{Expr, Stmt};

pub(super) fn is_total_order(resolution: &Resolution<'_>, function: &Expr) -> bool {
    match peel(function) {
        Expr::Path(path) => match crate::syntax::text(path).split_once("::") {
            Some(("f32" | "f64", "total_cmp") | ("Ord", "cmp")) => true,
            Some((ty, "cmp")) => INTEGERS.contains(&ty),
            _ => false,
        },
        Expr::Closure(closure) if closure.inputs.len() == 2 => {
            let sides = Sides([0, 1].map(|side| {
                bindings(&closure.inputs[side])
                    .iter()
                    .map(|it| it.ident.to_string())
                    .collect()
            }));
            sides.are_alike(&closure.inputs[0], &closure.inputs[1])
                && sides.is_order(resolution, &closure.body)
        }
        _ => false,
    }
}

/// The variables that each item gives.
struct Sides([Vec<String>; 2]);

impl Sides {
    /// Whether the first is about one item just what the second is about the other.
    fn are_alike(&self, first: impl ToTokens, second: impl ToTokens) -> bool {
        let spelling = |code: &dyn ToTokens, side: usize| {
            let mut words = Vec::new();
            each_token(code.to_token_stream(), &mut |token| {
                words.push(
                    match (
                        token,
                        self.0[side]
                            .iter()
                            .position(|name| *name == token.to_string()),
                    ) {
                        (TokenTree::Group(group), _) => format!(
                            "{:?} {}",
                            group.delimiter(),
                            group.stream().into_iter().count()
                        ),
                        (_, Some(number)) => format!("#{number}"),
                        (_, None) => token.to_string(),
                    },
                )
            });
            let names = identifiers(code);
            self.0[1 - side]
                .iter()
                .all(|other| !names.contains(other))
                .then_some(words)
        };
        [0, 1].into_iter().any(|side| {
            spelling(&first, side).is_some_and(|it| Some(it) == spelling(&second, 1 - side))
        })
    }

    fn is_order(&self, resolution: &Resolution<'_>, expr: &Expr) -> bool {
        let is_order = |expr: &Expr| self.is_order(resolution, expr);
        match peel(expr) {
            Expr::Block(inner) => {
                matches!(&inner.block.stmts[..], [Stmt::Expr(only, None)] if is_order(only))
            }
            Expr::Closure(later) => later.inputs.is_empty() && is_order(&later.body),
            Expr::MethodCall(call) => match call.method.to_string().as_str() {
                // Any pair with no order then panics.
                "unwrap" | "expect" => self.compares(resolution, &call.receiver, &["partial_cmp"]),
                "reverse" | "then" | "then_with" => {
                    is_order(&call.receiver) && call.args.iter().all(is_order)
                }
                _ => self.compares(resolution, expr, &["cmp", "total_cmp"]),
            },
            _ => false,
        }
    }

    fn compares(&self, resolution: &Resolution<'_>, expr: &Expr, methods: &[&str]) -> bool {
        fn value(expr: &Expr) -> &Expr {
            match peel(expr) {
                Expr::Reference(reference) => value(&reference.expr),
                Expr::Unary(syn::ExprUnary {
                    op: syn::UnOp::Deref(_),
                    expr,
                    ..
                }) => value(expr),
                other => other,
            }
        }
        let (Expr::MethodCall(call), Some(callee)) = (peel(expr), resolution.callee(expr)) else {
            return false;
        };
        ["std::", "core::"]
            .iter()
            .any(|home| callee.owner.starts_with(home))
            && methods.contains(&callee.method.as_str())
            && self.are_alike(value(&call.receiver), value(&call.args[0]))
    }
}
