//! Refuses the jumps out of a marked loop.

use crate::errors::Errors;
use crate::syntax::escaping_jumps;
use syn::{Expr, ExprForLoop};

pub(super) fn check_jumps(top: &ExprForLoop, errors: &mut Errors) {
    for jump in escaping_jumps(&top.body.stmts)
        .into_iter()
        .filter(|jump| !jump.continues(top))
    {
        let (what, help) = match jump.0 {
            Expr::Await(_) => ("`.await`", "await before or after the loop"),
            Expr::Try(_) => (
                "`?`",
                "set a flag, as in `failed = true`, and return after the loop",
            ),
            Expr::Return(_) => (
                "`return`",
                "find the place, as in `first = first.min(i)`, and return after the loop",
            ),
            Expr::Continue(_) => (
                "this `continue`",
                "set a flag, as in `found = true`, and act after the loop",
            ),
            _ => (
                "this `break`",
                "find the place in a loop of its own, as in `first = first.min(i)`, and then loop up to that",
            ),
        };
        errors.add(
            jump.0,
            format!("{what} leaves a parallel loop, whose other iterations run at the same time"),
            help,
        );
    }
}
