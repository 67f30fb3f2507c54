//! Finds the loops after which the host has no effect until it comes to another loop, so that it need not wait for their panics.
//!
//! Code is *quiet* if it changes nothing but new variables, and cannot panic.
//!
//! Invariant: every way from a loop that `is_followed` leads through quiet code to a loop that is given the same `Unawaited`, or to a wait.

use super::Host;
use super::survey::{Frame, Placed};
use crate::edits::Edits;
use crate::facts::{namesakes, shape};
use crate::outline::{Kept, hoisted};
use crate::syntax::arithmetic::{leaves, plain_binding};
use crate::syntax::{self, generated};
use quote::quote;
use std::collections::HashSet;
use std::ptr::from_ref;
use syn::{BinOp, Block, Expr, Stmt, UnOp};

/// Tells a frame's loops.
pub(super) fn define<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    edits: &mut Edits<'a>,
    kept: &mut [Kept],
) {
    let can_panic = |placed: &Placed<'_>| host.loops[placed.number].can_panic;
    if frame.suspends || !frame.loops.iter().any(can_panic) {
        return;
    }
    let mut finder = Finder {
        host,
        frame,
        seen: HashSet::new(),
        followed: Vec::new(),
        waits: Vec::new(),
    };
    let blocks = frame.loops.iter().flat_map(|placed| &placed.steps);
    blocks.for_each(|step| finder.block(step.block, false));
    let Some(outermost) = finder
        .followed
        .iter()
        .find(|it| can_panic(it))
        .map(|it| it.steps[0].block)
    else {
        return;
    };
    let runtime = host.runtime();
    let name = generated("unawaited", frame.start);
    edits.before_all(
        &outermost.stmts[0],
        quote!(let #name = <#runtime::Unawaited as ::core::default::Default>::default();),
    );
    let is_inside = |placed: &&Placed<'_>| {
        placed
            .steps
            .first()
            .is_some_and(|it| std::ptr::eq(it.block, outermost))
    };
    for placed in frame.loops.iter().filter(is_inside) {
        kept[placed.number].unawaited = Some(name.clone());
        kept[placed.number].is_followed =
            finder.followed.iter().any(|it| it.number == placed.number);
    }
    let ticks = host.survey.ticks(&outermost.stmts[0]).start
        ..host
            .survey
            .ticks(&outermost.stmts[outermost.stmts.len() - 1])
            .end;
    for (statement, source) in finder.waits {
        if ticks.contains(&host.survey.ticks(statement).start) {
            let name = name.clone();
            edits.enclose(source, move |source| quote!({ #source; #name.wait(); }));
        }
    }
}

struct Finder<'a, 'f> {
    host: Host<'a>,
    frame: &'f Frame<'a>,
    seen: HashSet<*const Block>,
    followed: Vec<&'f Placed<'a>>,
    /// The host's loops that end in one of those, and are not followed themselves.
    waits: Vec<(&'a Stmt, &'a Expr)>,
}

impl<'a, 'f> Finder<'a, 'f> {
    /// `is_followed` says whether a loop or a wait comes next after the block.
    fn block(&mut self, block: &'a Block, mut is_followed: bool) {
        if !self.seen.insert(from_ref(block)) {
            return;
        }
        for statement in block.stmts.iter().rev() {
            if let Some(placed) = self.marked(statement) {
                self.followed.extend(is_followed.then_some(placed));
                is_followed = self.starts_quietly(statement);
            } else if let Some((expr, body)) = self.repetition(statement) {
                self.block(body, true);
                self.waits
                    .extend((!is_followed).then_some((statement, expr)));
                is_followed = self.starts_quietly(statement);
            } else {
                is_followed &= self.starts_quietly(statement);
            }
        }
    }

    /// The frame's loop that a statement is, if it goes where the others do.
    fn marked(&self, statement: &Stmt) -> Option<&'f Placed<'a>> {
        let Stmt::Expr(expr, _) = statement else {
            return None;
        };
        let expr = crate::chains::bare_loop(expr).unwrap_or(expr);
        let marked = |placed: &Placed<'_>| &self.host.marks.loops[placed.number];
        let placed = self
            .frame
            .loops
            .iter()
            .find(|it| std::ptr::eq(marked(it).expr, expr))?;
        let marked = marked(placed);
        (!self.host.is_async(placed)
            && !marked.clauses.chooses_device()
            && marked.conditions().is_empty())
        .then_some(placed)
    }

    /// A loop of the host's over a range, which only calls marked loops, with its body.
    fn repetition(&self, statement: &'a Stmt) -> Option<(&'a Expr, &'a Block)> {
        let Stmt::Expr(expr @ Expr::ForLoop(source), _) = statement else {
            return None;
        };
        let mut statements = source.body.stmts.iter();
        let is_simple = self.host.marks.loop_at(expr).is_none()
            && source.attrs.iter().all(syntax::is_mark)
            && matches!(syntax::peel(&source.expr), Expr::Range(_))
            && statements.clone().any(|it| !matches!(it, Stmt::Local(_)))
            && statements.all(|it| self.starts_quietly(it));
        is_simple.then_some((expr, &source.body))
    }

    /// Whether it is quiet, or is a marked loop or a repetition whose header is.
    fn starts_quietly(&self, statement: &'a Stmt) -> bool {
        let host = self.host;
        match (statement, self.marked(statement)) {
            (_, Some(placed)) => {
                let header = hoisted(
                    &host.marks.loops[placed.number].source.expr,
                    &host.function.chains.producers,
                );
                header
                    .iter()
                    .all(|part| part.is_plain() && is_quiet(host, part.expr))
            }
            (Stmt::Local(local), _) => {
                plain_binding(local).is_some()
                    && local.init.iter().all(|it| is_quiet(host, &it.expr))
            }
            (Stmt::Expr(expr @ Expr::ForLoop(source), _), _) => {
                host.marks.region_at(expr).is_none()
                    && is_quiet(host, &source.expr)
                    && self.repetition(statement).is_some()
            }
            _ => false,
        }
    }
}

/// Whether it is a quiet number, or a range of such.
fn is_quiet(host: Host<'_>, expr: &Expr) -> bool {
    let fact = |place: &Expr| host.fact(place).filter(|fact| !fact.is_behind_deref);
    let is_float = || leaves(expr).iter().any(|leaf| host.float(leaf).is_some());
    match expr {
        Expr::Lit(_) => true,
        _ if let Some(fact) = fact(expr) => shape::is_number(&fact.ty),
        Expr::Path(name) => name
            .path
            .segments
            .iter()
            .all(|it| it.ident.to_string().starts_with(char::is_uppercase)),
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Cast(syn::ExprCast { expr, .. }) => {
            is_quiet(host, expr)
        }
        Expr::Range(range) => range
            .start
            .iter()
            .chain(&range.end)
            .all(|bound| is_quiet(host, bound)),
        Expr::Unary(syn::ExprUnary {
            op: UnOp::Neg(_),
            expr,
            ..
        }) => (is_float() || !host.checks_overflow) && is_quiet(host, expr),
        Expr::Binary(binary) => {
            let cannot_panic = match binary.op {
                BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) => {
                    is_float() || !host.checks_overflow
                }
                // rustc refuses a literal zero, and a literal has no sign.
                BinOp::Div(_) => is_float() || matches!(*binary.right, Expr::Lit(_)),
                _ => false,
            };
            cannot_panic && is_quiet(host, &binary.left) && is_quiet(host, &binary.right)
        }
        Expr::MethodCall(call) if call.method == "len" => {
            !namesakes::exist(host.facts)
                && fact(&call.receiver).is_some_and(|it| shape::is_array(&it.ty))
        }
        Expr::MethodCall(call) if call.method == "sqrt" => {
            is_float() && is_quiet(host, &call.receiver)
        }
        _ => false,
    }
}
