//! Follows a value from the variables and calls that it comes from, through the expressions that only pack it.

use super::calls::{is_unshielded, last_effect};
use super::{Guarded, Linker};
use crate::facts::shape;
use crate::residency::callees::{Known, known};
use crate::residency::guards;
use crate::syntax::{self, peel};
use hetacc_compiler::Call;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Block, Expr, Stmt};

/// What an `Ok` or a `Some` holds, as a field.
const PAYLOAD: &str = "?";

/// The place in a temporary guard that takes a value's buffers.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) guard: Ident,
    pub(super) path: Vec<String>,
}

impl Target {
    pub(super) fn field(&self, name: &str) -> Target {
        Target {
            guard: self.guard.clone(),
            path: [&self.path[..], &[name.to_owned()]].concat(),
        }
    }

    pub(super) fn at(&self, span: Span) -> TokenStream {
        guards::at(&self.guard, &self.path, span)
    }
}

impl<'a> Linker<'a, '_, '_> {
    /// Has the buffers of an expression's value go to the target, and says whether any can.
    pub(super) fn flow(&mut self, expr: &'a Expr, to: &Target) -> bool {
        let place = to.at(expr.span());
        if let Some(mention) = self.guarded(expr) {
            let is_moved = mention.fact.is_moved && !shape::has_lifetimes(&mention.fact.ty);
            if is_moved {
                let source = self.link_value(mention);
                self.first(expr, quote!(#place.take_from(#source)));
            }
            return is_moved;
        }
        match expr {
            _ if self.host.marks.loop_at(expr).is_some() => false,
            Expr::Paren(inner) => self.flow(&inner.expr, to),
            Expr::Block(syn::ExprBlock { block, .. })
            | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => self.tail(block, to),
            Expr::If(choice) => {
                self.tail(&choice.then_branch, to)
                    | choice
                        .else_branch
                        .as_ref()
                        .is_some_and(|(_, other)| self.flow(other, to))
            }
            Expr::Match(choice) => choice
                .arms
                .iter()
                .fold(false, |flows, arm| self.flow(&arm.body, to) | flows),
            Expr::Tuple(tuple) => self.numbered(tuple.elems.iter(), to),
            Expr::Struct(value)
                if value.rest.is_none() && value.fields.iter().all(|it| it.attrs.is_empty()) =>
            {
                let fields = value
                    .fields
                    .iter()
                    .map(|it| (it.member.to_token_stream().to_string(), &it.expr, true));
                !self.parts(&Vec::from_iter(fields), to).is_empty()
            }
            Expr::Try(attempt) => self.unwrapped(expr, &attempt.expr, &place),
            _ if self.host.questions().call(self.host.answers, expr) == Some(Call::Marked) => {
                self.group.is_for_loops = true;
                self.results.insert(expr, place);
                true
            }
            _ => known(self.host, expr)
                .and_then(|known| self.known_flow(expr, known, to))
                .unwrap_or(false),
        }
    }

    fn known_flow(&mut self, expr: &'a Expr, known: Known, to: &Target) -> Option<bool> {
        let place = to.at(expr.span());
        let operands = super::operands(expr).unwrap_or_default();
        match (known, &operands[..]) {
            (Known::Uniform, _) => self.then(expr, quote!(#place.note_uniform())),
            (Known::Boxed, [value]) => return Some(self.flow(value, to)),
            (Known::Wrap, [value]) => return Some(self.flow(value, &to.field(PAYLOAD))),
            (Known::Tuple, _) => return Some(self.numbered(operands.iter().copied(), to)),
            (Known::Unwrap, [value, rest @ ..])
                if rest.iter().all(|it| last_effect(it).is_none()) =>
            {
                return Some(self.unwrapped(expr, value, &place));
            }
            (Known::Clone, [original]) if syntax::place(original).is_some() => {
                let of = self.any_borrow(original, true)?.of;
                let (source, is_for_loops) = (self.link(of), self.guards[of.guard].is_for_loops);
                let name = of.place.key.to_string();
                self.edits.replace(
                    expr,
                    quote!(#place.clone_of(#source, #name, &(#original)[..], #is_for_loops)),
                );
            }
            (Known::Replace, [old, new @ ..]) => {
                let mention = self.pointee(old).filter(|_| {
                    !shape::has_lifetimes(self.host.value_fact(expr).map_or("&", |it| &it.ty))
                })?;
                let source = self.link_value(mention);
                let Some(new) = new.first() else {
                    // If the type's `default` panics, the place keeps its value.
                    self.edits.enclose(expr, move |take| quote!(({ #place.take_from(#source); #place.shield() }).pass(#take)));
                    return Some(true);
                };
                let slot = self.slot();
                self.define(&slot);
                let incoming = slot.at(expr.span());
                self.then(new, quote!((#incoming.shield().pass(#place.take_from(#source)), #source.take_from(#incoming))));
                self.flow(new, &slot);
            }
            _ => return None,
        }
        Some(true)
    }

    /// The place that an operand of `mem`'s functions points to.
    pub(super) fn pointee(&self, operand: &'a Expr) -> Option<Guarded<'a>> {
        match peel(operand) {
            Expr::Reference(reference) => self.guarded(&reference.expr),
            other => self.guarded(other),
        }
    }

    fn tail(&mut self, block: &'a Block, to: &Target) -> bool {
        matches!(block.stmts.last(), Some(Stmt::Expr(tail, None)) if self.flow(tail, to))
    }

    /// For `value?` or `value.unwrap()`.
    fn unwrapped(&mut self, expr: &'a Expr, value: &'a Expr, place: &TokenStream) -> bool {
        let slot = self.slot();
        let flows = self.flow(value, &slot);
        if flows {
            self.define(&slot);
            let [whole, payload] = [&slot, &slot.field(PAYLOAD)].map(|it| it.at(expr.span()));
            self.then(expr, quote!({ #place.take_from(#payload); #whole.write() }));
        }
        flows
    }

    fn numbered(&mut self, parts: impl Iterator<Item = &'a Expr>, to: &Target) -> bool {
        let parts = Vec::from_iter(
            parts
                .enumerate()
                .map(|(number, part)| (number.to_string(), part, true)),
        );
        !self.parts(&parts, to).is_empty()
    }

    /// For operands that are evaluated in turn, each with its field and whether that takes its value. Gives those that flow.
    pub(super) fn parts(&mut self, parts: &[(String, &'a Expr, bool)], to: &Target) -> Vec<usize> {
        let first = parts
            .iter()
            .rposition(|(_, part, _)| is_unshielded(part))
            .map_or(0, |last| last + 1);
        let mut filled = Vec::new();
        for (position, (field, part, is_taken)) in parts.iter().enumerate().skip(first) {
            // A panic or a `?` there drops the earlier values.
            if let Some(effect) = last_effect(part).filter(|_| !filled.is_empty()) {
                let place = to.at(part.span());
                self.edits
                    .enclose(effect, move |value| quote!(#place.shield().pass(#value)));
            }
            if *is_taken && self.flow(part, &to.field(field)) {
                filled.push(position);
            }
        }
        filled
    }
}
