//! Marked loops and regions, of which the host evaluates the headers and the clauses.

use super::Walker;
use crate::clauses::Clauses;
use crate::function::Marked;
use crate::outline::hoisted;
use crate::residency::macros::places_in;
use crate::residency::survey::{Anchor, Frame, Placed, Use};
use syn::Expr;
use syn::visit::Visit;

impl<'f> Walker<'_, 'f> {
    pub(super) fn marked_loop(&mut self, expr: &'f Expr, number: usize, marked: &Marked<'f>) {
        self.unit(Anchor::Expr(expr), true, |walker| {
            let was_hoisted = std::mem::replace(&mut walker.is_hoisted, true);
            walker.clauses(&marked.clauses);
            hoisted(&marked.source.expr)
                .iter()
                .for_each(|part| walker.visit_expr(part.expr));
            walker.is_hoisted = was_hoisted;
            walker.take_for_loop(expr);
            let tick = walker.mention(marked.source.for_token.span, Use::Loop(number));
            let top = walker.top();
            let steps = top.steps.clone();
            top.frame.loops.push(Placed {
                number,
                tick,
                steps,
            });
        });
    }

    /// The expressions in clauses are printed as they are written, so they count as a macro's do.
    fn clauses(&mut self, clauses: &Clauses) {
        for expr in clauses.conditions.iter().chain(&clauses.device) {
            self.tokens(places_in(expr));
        }
    }

    pub(super) fn region(&mut self, expr: &'f Expr, number: usize) {
        let start = self.next();
        self.clauses(&self.marks.regions[number].clauses);
        if self.top().frame.suspends && !self.may_await(expr) {
            let frame = Frame {
                body: self.top().frame.body,
                ..Frame::default()
            };
            self.frame(frame, |walker| walker.host_expr(expr));
        } else {
            self.host_expr(expr);
        }
        let ticks = start..self.next();
        self.survey.regions.insert(number, ticks);
    }
}
