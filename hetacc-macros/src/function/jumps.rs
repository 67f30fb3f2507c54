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
                "note the failure with a reduction such as `reduction(||: failed)`, and return \
                 after the loop",
            ),
            Expr::Return(_) => (
                "`return`",
                "find the result with a reduction such as `reduction(min: first)`, and return \
                 after the loop",
            ),
            Expr::Continue(_) => (
                "this `continue`",
                "note the case with a reduction such as `reduction(||: found)`, and act after the \
                 loop",
            ),
            _ => (
                "this `break`",
                "use `continue`, or find the place with a reduction such as `reduction(min: \
                 first)`",
            ),
        };
        errors.add(
            jump.0,
            format!("{what} leaves a parallel loop, whose other iterations run at the same time"),
            help,
        );
    }
}
