//! Each kind of expression, with its parts in the order that they run.

use super::{Walker, mentions, order};
use crate::residency::survey::{Anchor, EventCode, Form, Frame, Place, Root, Use};
use crate::syntax::Code;
use syn::visit::{self, Visit};
use syn::{BinOp, Expr};

pub(super) fn host_expr<'f>(walker: &mut Walker<'_, 'f>, expr: &'f Expr) {
    walker.survey.may_have_pointers |=
        crate::residency::operands::makes_pointer(expr) || matches!(expr, Expr::Unsafe(_));
    match expr {
        Expr::Call(_)
        | Expr::MethodCall(_)
        | Expr::Macro(_)
        | Expr::Assign(_)
        | Expr::Return(_)
        | Expr::If(_) => {
            mentions::number(walker, expr);
            walker.survey.calls.push(expr);
            walker.event(EventCode::Expr(expr), |walker| parts(walker, expr));
        }
        _ => parts(walker, expr),
    }
}

fn parts<'f>(walker: &mut Walker<'_, 'f>, expr: &'f Expr) {
    match expr {
        _ if mentions::use_place(walker, expr, Form::Whole(Some(expr))) => {}
        Expr::Unsafe(code) => {
            let was_unsafe = std::mem::replace(&mut walker.is_unsafe, true);
            walker.visit_block(&code.block);
            walker.is_unsafe = was_unsafe;
        }
        Expr::Reference(syn::ExprReference {
            mutability: None,
            expr,
            ..
        }) if mentions::use_place(walker, expr, Form::Borrowed(expr)) => {}
        Expr::MethodCall(call)
            if (call.method == "len" || call.method == "is_empty")
                && call.args.is_empty()
                && mentions::use_place(
                    walker,
                    &call.receiver,
                    Form::Length(Some(&call.receiver)),
                ) => {}
        Expr::Index(index) if mentions::place(walker, &index.expr).is_some() => {
            walker.visit_expr(&index.index);
            mentions::number(walker, &index.index);
            mentions::use_place(walker, &index.expr, Form::Indexed(expr));
        }
        // A built-in index finds its element only after the later indices, which may have outdated that.
        Expr::Index(index)
            if index.index.any_expr(|it| {
                matches!(it, Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_))
            }) =>
        {
            walker.visit_expr(&index.index);
            let first = walker.top().frame.mentions.len();
            walker.visit_expr(&index.expr);
            for mention in &mut walker.top().frame.mentions[first..] {
                if let Use::Place(_, form @ Form::Indexed(_)) = &mut mention.what {
                    *form = Form::Whole(form.site());
                }
            }
        }
        Expr::Call(call) => {
            match mentions::place(walker, &call.func) {
                Some(Place {
                    root: Root::Unknown,
                    ..
                }) => {}
                _ if mentions::use_place(walker, &call.func, Form::Whole(None)) => {}
                _ => walker.visit_expr(&call.func),
            }
            call.args
                .iter()
                .for_each(|argument| walker.visit_expr(argument));
        }
        Expr::Assign(assignment) => {
            walker.visit_expr(&assignment.right);
            walker.visit_expr(&assignment.left);
        }
        Expr::Binary(syn::ExprBinary {
            left,
            op: BinOp::And(_) | BinOp::Or(_),
            right,
            ..
        }) => {
            walker.visit_expr(left);
            perhaps(walker, right);
        }
        Expr::Let(test) => {
            let source = walker.ticks_of(|walker| matched(walker, &test.expr));
            walker.bind(&test.pat, None, Some(source));
        }
        Expr::If(choice) => {
            perhaps(walker, &choice.cond);
            walker.visit_block(&choice.then_branch);
            choice
                .else_branch
                .iter()
                .for_each(|(_, other)| walker.visit_expr(other));
        }
        Expr::Match(choice) => {
            let source = walker.ticks_of(|walker| matched(walker, &choice.expr));
            for arm in &choice.arms {
                walker.bind(&arm.pat, None, Some(source.clone()));
                crate::syntax::guard_of(arm).inspect(|guard| perhaps(walker, guard));
                perhaps(walker, &arm.body);
            }
        }
        Expr::ForLoop(source) => {
            let items = walker.ticks_of(|walker| walker.visit_expr(&source.expr));
            walker.bind(&source.pat, None, Some(items));
            repeated(walker, |walker| walker.visit_block(&source.body));
        }
        Expr::While(source) => repeated(walker, |walker| {
            walker.unit(Anchor::Turn(expr), |walker| perhaps(walker, &source.cond));
            walker.visit_block(&source.body);
        }),
        Expr::Loop(source) => repeated(walker, |walker| walker.visit_block(&source.body)),
        Expr::Closure(closure) => {
            closure
                .inputs
                .iter()
                .for_each(|input| walker.bind(input, None, None));
            let suspends = closure.asyncness.is_some() && order::may_await(walker, &closure.body);
            walker.frame(
                Frame {
                    suspends,
                    moves: closure.capture.is_some(),
                    ..Frame::default()
                },
                |walker| walker.visit_expr(&closure.body),
            );
        }
        Expr::Async(block) => {
            let suspends = order::may_await(walker, &block.block);
            walker.frame(
                Frame {
                    suspends,
                    moves: block.capture.is_some(),
                    ..Frame::default()
                },
                |walker| walker.visit_block(&block.block),
            );
        }
        Expr::Await(wait) => {
            walker.visit_expr(&wait.base);
            let tick = walker.next();
            walker
                .top()
                .frame
                .awaits
                .push((tick, wait.await_token.span));
        }
        Expr::Const(_) => {}
        Expr::Repeat(repeat) => walker.visit_expr(&repeat.expr),
        _ => visit::visit_expr(walker, expr),
    }
}

/// An expression that may not be evaluated, and whose temporaries end with it.
fn perhaps<'f>(walker: &mut Walker<'_, 'f>, expr: &'f Expr) {
    if has_let(expr) {
        return walker.visit_expr(expr);
    }
    walker.unit(Anchor::Expr(expr), |walker| walker.visit_expr(expr));
}

/// What a pattern binds into.
pub(super) fn matched<'f>(walker: &mut Walker<'_, 'f>, expr: &'f Expr) {
    if !mentions::use_place(walker, expr, Form::Pattern(expr)) {
        walker.visit_expr(expr);
    }
}

fn repeated<'f>(walker: &mut Walker<'_, 'f>, walk: impl FnOnce(&mut Walker<'_, 'f>)) {
    let step = walker.top().steps.len().checked_sub(1);
    let set = |walker: &mut Walker<'_, 'f>, repeats| {
        step.map(|step| std::mem::replace(&mut walker.top().steps[step].repeats, repeats))
    };
    let before = set(walker, true);
    walk(walker);
    set(walker, before.unwrap_or_default());
}

/// Whether it is a condition that declares variables.
fn has_let(expr: &Expr) -> bool {
    match expr {
        Expr::Binary(chain) => has_let(&chain.left) || has_let(&chain.right),
        other => matches!(other, Expr::Let(_)),
    }
}
