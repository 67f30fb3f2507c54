//! Each kind of expression, with its parts in the order that they run.

use super::Walker;
use crate::residency::survey::{Anchor, Form, Frame, Place, Root};
use crate::syntax::peel;
use syn::visit::{self, Visit};
use syn::{BinOp, Expr};

impl<'f> Walker<'_, 'f> {
    pub(super) fn host_expr(&mut self, expr: &'f Expr) {
        match expr {
            _ if self.use_place(expr, Form::Whole(Some(expr))) || self.swap(expr) => {}
            Expr::Reference(syn::ExprReference {
                mutability: None,
                expr,
                ..
            }) if self.use_place(expr, Form::Borrowed(expr)) => {}
            Expr::MethodCall(call)
                if (call.method == "len" || call.method == "is_empty")
                    && call.args.is_empty()
                    && self.use_place(&call.receiver, Form::Length(Some(&call.receiver))) => {}
            Expr::Index(index) if self.place(&index.expr).is_some() => {
                self.visit_expr(&index.index);
                self.number(&index.index);
                self.use_place(&index.expr, Form::Indexed(&index.expr, &index.index));
            }
            Expr::Call(call) => {
                match self.place(&call.func) {
                    Some(Place {
                        root: Root::Unknown,
                        ..
                    }) => {}
                    _ => self.unprobed(&call.func),
                }
                call.args
                    .iter()
                    .for_each(|argument| self.visit_expr(argument));
            }
            Expr::Assign(assignment) => {
                self.visit_expr(&assignment.right);
                self.unprobed(&assignment.left);
            }
            Expr::Binary(syn::ExprBinary {
                left,
                op: BinOp::And(_) | BinOp::Or(_),
                right,
                ..
            }) => {
                self.visit_expr(left);
                self.perhaps(right);
            }
            Expr::Let(test) => {
                let source = self.ticks_of(|walker| walker.unprobed(&test.expr));
                self.bind(&test.pat, None, Some(source));
            }
            Expr::If(choice) => {
                self.perhaps(&choice.cond);
                self.visit_block(&choice.then_branch);
                choice
                    .else_branch
                    .iter()
                    .for_each(|(_, other)| self.visit_expr(other));
            }
            Expr::Match(choice) => {
                let source = self.ticks_of(|walker| walker.unprobed(&choice.expr));
                for arm in &choice.arms {
                    self.bind(&arm.pat, None, Some(source.clone()));
                    arm.guard.iter().for_each(|(_, guard)| self.perhaps(guard));
                    self.perhaps(&arm.body);
                }
            }
            Expr::ForLoop(source) => {
                let items = self.ticks_of(|walker| walker.visit_expr(&source.expr));
                self.bind(&source.pat, None, Some(items));
                self.repeated(|walker| walker.visit_block(&source.body));
            }
            Expr::While(source) => self.repeated(|walker| {
                let is_orderly = walker.is_orderly(expr);
                walker.unit(Anchor::Turn(expr), is_orderly, |walker| {
                    walker.perhaps(&source.cond)
                });
                walker.visit_block(&source.body);
            }),
            Expr::Loop(source) => self.repeated(|walker| walker.visit_block(&source.body)),
            Expr::Closure(closure) => {
                closure
                    .inputs
                    .iter()
                    .for_each(|input| self.bind(input, None, None));
                let suspends = closure.asyncness.is_some() && self.may_await(&closure.body);
                self.frame(
                    Frame {
                        suspends,
                        moves: closure.capture.is_some(),
                        ..Frame::default()
                    },
                    |walker| walker.visit_expr(&closure.body),
                );
            }
            Expr::Async(block) => {
                let suspends = self.may_await(&block.block);
                self.frame(
                    Frame {
                        suspends,
                        moves: block.capture.is_some(),
                        ..Frame::default()
                    },
                    |walker| walker.visit_block(&block.block),
                );
            }
            Expr::Await(wait) => {
                self.visit_expr(&wait.base);
                let tick = self.next();
                self.top().frame.awaits.push((tick, wait.await_token.span));
            }
            Expr::Const(_) => {}
            Expr::Repeat(repeat) => self.visit_expr(&repeat.expr),
            _ => visit::visit_expr(self, expr),
        }
    }

    /// An expression that may not be evaluated, and whose temporaries end with it.
    fn perhaps(&mut self, expr: &'f Expr) {
        if has_let(expr) {
            return self.visit_expr(expr);
        }
        let is_orderly = self.is_orderly(expr);
        self.unit(Anchor::Expr(expr), is_orderly, |walker| {
            walker.visit_expr(expr)
        });
    }

    /// A place that a pattern binds into or that is assigned, where the probe cannot stand in for it.
    pub(super) fn unprobed(&mut self, expr: &'f Expr) {
        match peel(expr) {
            Expr::Tuple(tuple) => tuple.elems.iter().for_each(|part| self.unprobed(part)),
            _ if self.use_place(expr, Form::Whole(None)) => {}
            _ => self.visit_expr(expr),
        }
    }

    fn repeated(&mut self, walk: impl FnOnce(&mut Self)) {
        let step = self.top().steps.len().checked_sub(1);
        let set = |walker: &mut Self, repeats| {
            step.map(|step| std::mem::replace(&mut walker.top().steps[step].repeats, repeats))
        };
        let before = set(self, true);
        walk(self);
        set(self, before.unwrap_or_default());
    }
}

/// Whether it is a condition that declares variables.
fn has_let(expr: &Expr) -> bool {
    match expr {
        Expr::Binary(chain) => has_let(&chain.left) || has_let(&chain.right),
        other => matches!(other, Expr::Let(_)),
    }
}
