//! The headers of a group, which are evaluated before its first loop, and again if it is declined.

use crate::emit::Loop;
use crate::model::{Item, Level};
use crate::syntax::{self, Code, Key, Walk, peel};
use syn::Expr;

/// Whether two nests go over the same numbers, provided that their outermost ranges are equal.
pub(super) fn agree(first: &Loop<'_>, later: &Loop<'_>) -> bool {
    let (ours, theirs) = (&first.model.levels, &later.model.levels);
    ours.len() == theirs.len()
        && (0..ours.len()).all(|level| {
            let (one, other) = (&*ours[level].source.expr, &*theirs[level].source.expr);
            let ty = number_type(first, &ours[level]);
            ty.is_some()
                && ty == number_type(later, &theirs[level])
                && (one == other || level == 0 && may_be_equal(one, other))
        })
}

/// The type of the loop's variable, if the header is a range that nothing in the nest is part of.
pub(super) fn number_type(of: &Loop<'_>, level: &Level<'_>) -> Option<crate::model::terms::Int> {
    let (Item::Leaf(leaf), header) = (&level.item, &level.source.expr) else {
        return None;
    };
    let is_range = matches!(Walk::of(header).leaves()[..], [Walk::Range(_, range)]
        if range.end.is_some());
    let is_inside = header.any_expr(|expr| of.cx.body.local(expr).is_some());
    (is_range && !is_inside).then(|| of.model.leaves[*leaf].ty)
}

/// A bound that the first loop lacks must not panic, since that would be too early.
fn may_be_equal(first: &Expr, later: &Expr) -> bool {
    let (Expr::Range(first), Expr::Range(later)) = (peel(first), peel(later)) else {
        return false;
    };
    let fits = |one: &Option<Box<Expr>>, other: &Option<Box<Expr>>| match (one, other) {
        _ if one == other => true,
        (Some(one), Some(other)) => match (peel(one), peel(other)) {
            (Expr::Lit(_), Expr::Lit(_)) => false,
            (_, Expr::Lit(_) | Expr::Path(_)) => true,
            (_, other) => syntax::place(other).is_some() || measured(other).is_some(),
        },
        _ => false,
    };
    first.limits == later.limits && fits(&first.start, &later.start) && fits(&first.end, &later.end)
}

/// The place whose size the expression asks for.
fn measured(expr: &Expr) -> Option<Key> {
    let Expr::MethodCall(call) = expr else {
        return None;
    };
    let is_size = ["len", "nrows", "ncols"]
        .iter()
        .any(|own| call.method == own);
    let (_, key) = syntax::place(&call.receiver).filter(|_| is_size && call.args.is_empty())?;
    Some(key)
}

/// Whether the loop's header and clauses have no effects, and depend on nothing that a part changes.
pub(super) fn are_pure(part: &Loop<'_>, fused: &Loop<'_>) -> bool {
    let clauses = part.cx.clauses;
    let mut values = clauses.conditions.iter().chain(&clauses.device);
    is_pure(&part.cx.body.source.expr, fused) && values.all(|value| is_pure(value, fused))
}

fn is_pure(expr: &Expr, fused: &Loop<'_>) -> bool {
    let (arrays, folds) = (&fused.model.captures.arrays, &fused.model.folds);
    if let Some(key) = measured(expr) {
        return arrays.iter().any(|array| array.key == key);
    }
    if let Some((_, key)) = syntax::place(expr) {
        let mut changing = (arrays.iter().map(|array| &array.key))
            .chain(folds.iter().map(|fold| &fold.variable.key));
        return !changing.any(|other| other.overlaps(&key));
    }
    let is_pure = |operand: &Expr| is_pure(operand, fused);
    match expr {
        Expr::Lit(_) | Expr::Path(_) => true,
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Cast(syn::ExprCast { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, .. }) => is_pure(expr),
        Expr::Binary(binary) => {
            !syntax::assigns(&binary.op) && is_pure(&binary.left) && is_pure(&binary.right)
        }
        Expr::Range(range) => range.start.iter().chain(&range.end).all(|end| is_pure(end)),
        Expr::MethodCall(call) => {
            (["rev", "step_by", "min", "max"].iter()).any(|own| call.method == own)
                && is_pure(&call.receiver)
                && call.args.iter().all(is_pure)
        }
        _ => false,
    }
}
