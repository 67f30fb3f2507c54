//! Whether the host can take a loop up at any of its items, for which it evaluates the header again.
//!
//! Invariant: names only decide what is tried. rustc checks that the header can be evaluated again, and that the body changes none of its places.

use super::adapters::{ADAPTERS, JOINS, SOURCES, call_of};
use crate::chains::is_producer;
use crate::syntax::{Code, bindings, escaping_jumps, peel, place, stays_inside};
use syn::{Expr, ExprForLoop};

/// The places that such a header has to find as they were.
#[derive(Default)]
pub(crate) struct Resumption<'f> {
    /// Those that it reads or borrows.
    pub(crate) shared: Vec<&'f Expr>,
    /// Those that it borrows mutably.
    exclusive: Vec<&'f Expr>,
    /// Those that it goes through as they are, and so may move.
    pub(crate) whole: Vec<&'f Expr>,
}

impl<'f> Resumption<'f> {
    pub(crate) fn of(source: &'f ExprForLoop) -> Option<Resumption<'f>> {
        let mut found = Resumption::default();
        found.iterator(&source.expr)?;
        // A mutable borrow leaves only an assignment that could change its place.
        let retargets = |expr: &Expr| {
            let Expr::Assign(assignment) = expr else {
                return false;
            };
            let mut places = found.exclusive.iter().filter_map(|it| place(it));
            let is_item = |name: &str| bindings(&source.pat).iter().any(|it| it.ident == name);
            place(&assignment.left).is_some_and(|(_, target)| {
                !is_item(target.root()) && places.any(|(_, key)| target.holds(&key))
            })
        };
        let awaits = escaping_jumps(&source.body.stmts)
            .iter()
            .any(|jump| matches!(jump.0, Expr::Await(_)));
        (!awaits && !source.body.any_expr(retargets)).then_some(found)
    }

    fn iterator(&mut self, expr: &'f Expr) -> Option<()> {
        match peel(expr) {
            _ if let Some(call) = call_of(expr, &ADAPTERS).or(call_of(expr, &["into_iter"])) => {
                self.iterator(&call.receiver)?;
                for argument in &call.args {
                    match JOINS.iter().any(|name| call.method == name) {
                        true => self.iterator(argument)?,
                        false => self.operand(argument),
                    }
                }
            }
            Expr::MethodCall(call)
                if call_of(expr, &SOURCES).is_some() || is_producer(&call.method.to_string()) =>
            {
                self.container(&call.receiver, call.method.to_string().ends_with("_mut"));
                call.args.iter().for_each(|argument| self.operand(argument));
            }
            Expr::Reference(borrow) => self.container(&borrow.expr, borrow.mutability.is_some()),
            range @ Expr::Range(_) => self.operand(range),
            other => self.whole.push(place(other).map(|_| other)?),
        }
        Some(())
    }

    /// Any other than a place is evaluated only once, and so is any operand other than a variable.
    fn container(&mut self, expr: &'f Expr, is_exclusive: bool) {
        match peel(expr) {
            Expr::Index(index) if matches!(peel(&index.index), Expr::Range(_)) => {
                self.container(&index.expr, is_exclusive);
                self.operand(&index.index);
            }
            _ if place(expr).is_none() => {}
            _ if is_exclusive => self.exclusive.push(expr),
            _ => self.shared.push(expr),
        }
    }

    fn operand(&mut self, expr: &'f Expr) {
        match peel(expr) {
            Expr::Range(range) => range
                .start
                .iter()
                .chain(&range.end)
                .for_each(|end| self.operand(end)),
            Expr::Path(_) if place(expr).is_some() => self.shared.push(expr),
            _ => {}
        }
    }
}

/// Whether the loop can be made a closure: no jump leaves it, or the host can take it up for one.
pub(crate) fn can_be_outlined(source: &ExprForLoop) -> bool {
    stays_inside(source) || Resumption::of(source).is_some()
}
