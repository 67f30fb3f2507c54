//! Marked loops and regions, of which the host evaluates the headers and the clauses.

use super::{Walker, expressions, mentions, order};
use crate::clauses::Clauses;
use crate::function::Marked;
use crate::outline::hoisted;
use crate::residency::macros::places_in;
use crate::residency::survey::{Anchor, Frame, Placed, Use};
use syn::Expr;
use syn::visit::Visit;

pub(super) fn marked_loop<'f>(
    walker: &mut Walker<'_, 'f>,
    expr: &'f Expr,
    number: usize,
    marked: &Marked<'f>,
) {
    walker.unit(Anchor::Expr(expr), |walker| {
        let was_hoisted = std::mem::replace(&mut walker.is_hoisted, true);
        clauses(walker, &marked.clauses);
        hoisted(&marked.source.expr, walker.producers)
            .iter()
            .for_each(|part| walker.visit_expr(part.expr));
        walker.is_hoisted = was_hoisted;
        mentions::take_for_loop(walker, expr);
        let tick = mentions::mention(walker, marked.source.for_token.span, Use::Loop(number));
        let top = walker.top();
        let (steps, unit) = (top.steps.clone(), top.unit.expect("it has just begun"));
        top.frame.loops.push(Placed {
            number,
            tick,
            unit,
            steps,
        });
    });
}

/// The expressions in clauses are printed as they are written, so they count as a macro's do.
fn clauses<'f>(walker: &mut Walker<'_, 'f>, clauses: &Clauses) {
    for expr in clauses.conditions.iter().chain(&clauses.device) {
        mentions::tokens(walker, places_in(expr));
    }
}

pub(super) fn region<'f>(walker: &mut Walker<'_, 'f>, expr: &'f Expr, number: usize) {
    let start = walker.next();
    clauses(walker, &walker.marks.regions[number].clauses);
    if walker.top().frame.suspends && !order::may_await(walker, expr) {
        let frame = Frame {
            body: walker.top().frame.body,
            ..Frame::default()
        };
        walker.frame(frame, |walker| expressions::host_expr(walker, expr));
    } else {
        expressions::host_expr(walker, expr);
    }
    let ticks = start..walker.next();
    walker.survey.regions.insert(number, ticks);
}
