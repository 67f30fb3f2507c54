//! Refuses the jumps out of a marked loop that the host cannot take up.

use super::resumption::can_be_outlined;
use crate::errors::Errors;
use crate::syntax::escaping_jumps;
use syn::{Expr, ExprForLoop};

pub(super) fn check_jumps(top: &ExprForLoop, errors: &mut Errors) {
    if can_be_outlined(top) {
        return;
    }
    let mut jumps = escaping_jumps(&top.body.stmts);
    jumps.retain(|jump| !jump.continues(top));
    match jumps.iter().find(|jump| matches!(jump.0, Expr::Await(_))) {
        Some(wait) => errors.add(
            wait.0,
            "`.await` suspends a parallel loop, whose other iterations run at the same time"
                .to_owned(),
            "await before or after the loop",
        ),
        None => errors.add(
            jumps[0].0,
            "this leaves a parallel loop whose items can be taken only once".to_owned(),
            "loop over a range or a slice, with an `if` in place of a filter",
        ),
    }
}
