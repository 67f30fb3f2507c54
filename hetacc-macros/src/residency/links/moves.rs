//! Follows a value from the variables and calls that it comes from, through the expressions that only pack it.

use super::borrows;
use super::{Guarded, Linker};
use crate::facts::shape;
use crate::residency::callees::{Known, known};
use crate::residency::guards;
use crate::residency::operands::{is_unshielded, last_effect, operands};
use crate::syntax::{self, peel};
use hetacc_compiler::Call;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Block, Expr, Stmt};

/// What an `Ok` or a `Some` holds, as a field.
pub(super) const PAYLOAD: &str = "?";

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

/// Has the buffers of an expression's value go to the target, and says whether any can.
pub(super) fn flow<'a>(linker: &mut Linker<'a, '_, '_>, expr: &'a Expr, to: &Target) -> bool {
    let place = to.at(expr.span());
    if let Some(mention) = linker.guarded(expr) {
        let is_moved = mention.fact.is_moved && !shape::has_lifetimes(&mention.fact.ty);
        if is_moved {
            let source = linker.link_value(mention);
            linker.first(expr, quote!(#place.take_from(#source)));
        }
        return is_moved;
    }
    match expr {
        _ if linker.host.marks.loop_at(expr).is_some() => false,
        Expr::Paren(inner) => flow(linker, &inner.expr, to),
        Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
            tail(linker, block, to)
        }
        Expr::If(choice) => {
            tail(linker, &choice.then_branch, to)
                | choice
                    .else_branch
                    .as_ref()
                    .is_some_and(|(_, other)| flow(linker, other, to))
        }
        Expr::Match(choice) => choice
            .arms
            .iter()
            .fold(false, |flows, arm| flow(linker, &arm.body, to) | flows),
        Expr::Tuple(tuple) => numbered(linker, tuple.elems.iter(), to),
        Expr::Struct(value)
            if value.rest.is_none() && value.fields.iter().all(|it| it.attrs.is_empty()) =>
        {
            let fields = value
                .fields
                .iter()
                .map(|it| (it.member.to_token_stream().to_string(), &it.expr, true));
            !in_turn(linker, &Vec::from_iter(fields), to).is_empty()
        }
        Expr::Try(attempt) => unwrapped(linker, expr, &attempt.expr, &place),
        _ if linker.host.questions().call(linker.host.answers, expr) == Some(Call::Marked) => {
            linker.group.is_for_loops = true;
            linker.results.insert(expr, place);
            true
        }
        _ => known(linker.host, expr)
            .and_then(|known| known_flow(linker, expr, known, to))
            .unwrap_or(false),
    }
}

fn known_flow<'a>(
    linker: &mut Linker<'a, '_, '_>,
    expr: &'a Expr,
    known: Known,
    to: &Target,
) -> Option<bool> {
    let place = to.at(expr.span());
    let operands = operands(expr).unwrap_or_default();
    match (known, &operands[..]) {
        (Known::Uniform, _) => linker.then(expr, quote!(#place.note_uniform())),
        (Known::Boxed, [value]) => return Some(flow(linker, value, to)),
        (Known::Wrap, [value]) => return Some(flow(linker, value, &to.field(PAYLOAD))),
        (Known::Tuple, _) => return Some(numbered(linker, operands.iter().copied(), to)),
        (Known::Unwrap, [value, rest @ ..]) if rest.iter().all(|it| last_effect(it).is_none()) => {
            return Some(unwrapped(linker, expr, value, &place));
        }
        (Known::Clone, [original]) if syntax::place(original).is_some() => {
            let of = borrows::any_borrow(linker, original, true)?.of;
            let (source, is_for_loops) = (linker.link(of), linker.guards[of.guard].is_for_loops);
            let name = of.place.key.to_string();
            linker.edits.replace(
                expr,
                quote!(#place.clone_of(#source, #name, &(#original)[..], #is_for_loops)),
            );
        }
        (Known::Replace, [old, new @ ..]) => {
            let mention = pointee(linker, old).filter(|_| {
                !shape::has_lifetimes(linker.host.value_fact(expr).map_or("&", |it| &it.ty))
            })?;
            let source = linker.link_value(mention);
            let Some(new) = new.first() else {
                // If the type's `default` panics, the place keeps its value.
                linker.edits.enclose(expr, move |take| quote!(({ #place.take_from(#source); #place.shield() }).pass(#take)));
                return Some(true);
            };
            let slot = linker.slot();
            linker.define(&slot);
            let incoming = slot.at(expr.span());
            linker.then(new, quote!((#incoming.shield().pass(#place.take_from(#source)), #source.take_from(#incoming))));
            flow(linker, new, &slot);
        }
        _ => return None,
    }
    Some(true)
}

/// The place that an operand of `mem`'s functions points to.
pub(super) fn pointee<'a>(linker: &Linker<'a, '_, '_>, operand: &'a Expr) -> Option<Guarded<'a>> {
    match peel(operand) {
        Expr::Reference(reference) => linker.guarded(&reference.expr),
        other => linker.guarded(other),
    }
}

fn tail<'a>(linker: &mut Linker<'a, '_, '_>, block: &'a Block, to: &Target) -> bool {
    matches!(block.stmts.last(), Some(Stmt::Expr(tail, None)) if flow(linker, tail, to))
}

/// For `value?` or `value.unwrap()`.
fn unwrapped<'a>(
    linker: &mut Linker<'a, '_, '_>,
    expr: &'a Expr,
    value: &'a Expr,
    place: &TokenStream,
) -> bool {
    let slot = linker.slot();
    let flows = flow(linker, value, &slot);
    if flows {
        linker.define(&slot);
        let [whole, payload] = [&slot, &slot.field(PAYLOAD)].map(|it| it.at(expr.span()));
        linker.then(expr, quote!({ #place.take_from(#payload); #whole.write() }));
    }
    flows
}

fn numbered<'a>(
    linker: &mut Linker<'a, '_, '_>,
    parts: impl Iterator<Item = &'a Expr>,
    to: &Target,
) -> bool {
    let parts = Vec::from_iter(
        parts
            .enumerate()
            .map(|(number, part)| (number.to_string(), part, true)),
    );
    !in_turn(linker, &parts, to).is_empty()
}

/// For operands that are evaluated in turn, each with its field and whether that takes its value. Gives those that flow.
pub(super) fn in_turn<'a>(
    linker: &mut Linker<'a, '_, '_>,
    parts: &[(String, &'a Expr, bool)],
    to: &Target,
) -> Vec<usize> {
    let first = parts
        .iter()
        .rposition(|(_, part, _)| is_unshielded(part))
        .map_or(0, |last| last + 1);
    let mut filled = Vec::new();
    for (position, (field, part, is_taken)) in parts.iter().enumerate().skip(first) {
        // A panic or a `?` there drops the earlier values.
        if let Some(effect) = last_effect(part).filter(|_| !filled.is_empty()) {
            let place = to.at(part.span());
            linker
                .edits
                .enclose(effect, move |value| quote!(#place.shield().pass(#value)));
        }
        if *is_taken && flow(linker, part, &to.field(field)) {
            filled.push(position);
        }
    }
    filled
}
