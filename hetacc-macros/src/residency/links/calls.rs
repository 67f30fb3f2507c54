//! Calls of marked functions, which take their arguments' device copies, and calls that need none.

use super::{Linker, Spared};
use crate::facts::shape;
use crate::residency::callees::{Known, known};
use crate::residency::mentions::retargets;
use crate::residency::questions::{before_the_callee, is_asked};
use crate::syntax::{Code, peel};
use hetacc_compiler::Call;
use quote::{quote, quote_spanned};
use std::ptr::from_ref;
use syn::spanned::Spanned;
use syn::{Expr, UnOp};

/// A call's receiver and arguments, in the order of the callee's parameters.
pub(in crate::residency) fn operands(call: &Expr) -> Option<Vec<&Expr>> {
    match call {
        Expr::Call(call) if matches!(*call.func, Expr::Path(_)) => Some(call.args.iter().collect()),
        Expr::MethodCall(call) => Some([&*call.receiver].into_iter().chain(&call.args).collect()),
        _ => None,
    }
}

/// The last part of an operand that is a value, and whose evaluation may do anything.
pub(in crate::residency) fn last_effect(operand: &Expr) -> Option<&Expr> {
    match operand {
        Expr::Path(_) | Expr::Lit(_) | Expr::Closure(_) => None,
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Reference(syn::ExprReference { expr, .. })
        | Expr::RawAddr(syn::ExprRawAddr { expr, .. })
        | Expr::Field(syn::ExprField { base: expr, .. })
        | Expr::Unary(syn::ExprUnary {
            op: UnOp::Deref(_),
            expr,
            ..
        }) => last_effect(expr),
        Expr::Index(index) => last_effect(&index.index).or_else(|| last_effect(&index.expr)),
        value => Some(value),
    }
}

/// Whether no shield can be put around all of an operand that may panic. An index lies outside its [`last_effect`], and a
/// `let` would no longer prolong the temporaries of a struct or the like.
pub(super) fn is_unshielded(operand: &Expr) -> bool {
    let effect = last_effect(operand);
    let has_index = effect.is_none_or(|effect| !std::ptr::eq(effect, operand))
        && operand.any_expr(|it| matches!(it, Expr::Index(_)));
    let has_temporary = |it: &Expr| matches!(it, Expr::Reference(reference) if last_effect(&reference.expr).is_some());
    has_index || effect.is_some_and(|effect| !is_asked(effect) && effect.any_expr(has_temporary))
}

impl<'a> Linker<'a, '_, '_> {
    /// Spares the arrays that are asked for their sizes, in closures too. That may spare a lender's download, and so needs no guard.
    pub(super) fn sizes(&mut self) {
        let host = self.host;
        for call in host
            .survey
            .calls
            .iter()
            .filter(|call| known(host, call) == Some(Known::Size))
        {
            if let Expr::MethodCall(call) = call
                && let Some((site, _, tick)) =
                    host.survey.places.get(&from_ref(peel(&call.receiver)))
                && host
                    .fact(site)
                    .is_some_and(|fact| !fact.is_behind_deref && !fact.is_derefed)
            {
                self.links.spared.insert(*tick, Spared::Size);
            }
        }
    }

    /// Says whether it may outdate what the host has.
    pub(super) fn call(&mut self, call: &'a Expr) -> bool {
        let Some(operands) = operands(call) else {
            return false;
        };
        let has_receiver = matches!(call, Expr::MethodCall(_));
        match (
            known(self.host, call),
            self.host.questions().call(self.host.answers, call),
        ) {
            (Some(Known::Size), _) => {}
            (Some(Known::Swap), _) => return self.swap(call, [operands[0], operands[1]]).is_some(),
            (Some(Known::Replace), _) => {
                return self
                    .pointee(operands[0])
                    .is_some_and(|it| self.links.spared.contains_key(&it.tick));
            }
            (_, Some(Call::Marked)) => return self.hand_over(call, &operands, has_receiver),
            (_, Some(Call::Shallow))
                if self
                    .host
                    .value_fact(call)
                    .is_some_and(|it| shape::is_plain_data(&it.ty)) =>
            {
                for (position, operand) in operands.into_iter().enumerate() {
                    let borrow = self.any_borrow(operand, has_receiver && position == 0);
                    let read = borrow.filter(|it| !it.of.fact.is_mutated && !it.of.fact.is_moved);
                    self.links
                        .spared
                        .extend(read.map(|it| (it.of.tick, Spared::Shallow)));
                }
            }
            _ => {}
        }
        false
    }

    fn hand_over(&mut self, call: &'a Expr, operands: &[&'a Expr], has_receiver: bool) -> bool {
        let runtime = self.runtime.clone();
        let (mut arguments, mut loans, mut moved) = (Vec::new(), Vec::new(), Vec::new());
        self.group.is_for_loops = true;
        for (position, &operand) in operands.iter().enumerate() {
            let is_receiver = has_receiver && position == 0;
            let Some(borrow) = self.any_borrow(operand, is_receiver) else {
                // rustc may borrow any other receiver, or go through its `Deref`.
                moved.push((
                    position.to_string(),
                    operand,
                    !is_receiver || self.guarded(operand).is_some(),
                ));
                continue;
            };
            moved.push((position.to_string(), operand, false));
            let (guard, is_view) = (&self.guards[borrow.of.guard], borrow.is_view);
            let (name, is_parameter) = (guard.name(), guard.is_parameter);
            if !retargets(borrow.of.fact) {
                let place = self.link(borrow.of);
                arguments.push(quote!(#runtime::Argument::borrowed(#position, #place, #is_view)));
            } else if borrow.of.place.key.fields().is_empty() {
                self.link(borrow.of);
                arguments.push(quote!(#runtime::Argument::lent(#position, &#name)));
                loans.push(quote_spanned!(borrow.of.span=> #name.end_loan(#is_parameter);));
            }
        }
        let outdates = !arguments.is_empty();
        // The wraps that are made first are the outer ones.
        let mut inner = crate::edits::Edits::default();
        std::mem::swap(self.edits, &mut inner);
        let slot = self.slot();
        let filled = self.parts(&moved, &slot);
        std::mem::swap(self.edits, &mut inner);
        for (position, (field, ..)) in moved
            .iter()
            .enumerate()
            .filter(|(position, _)| filled.contains(position))
        {
            let place = slot.field(field).at(operands[position].span());
            arguments.push(quote!(#runtime::Argument::moved(#position, #place)));
        }
        if !filled.is_empty() {
            self.define(&slot);
        }
        let result = self
            .results
            .get(&from_ref(call))
            .map(|place| quote!(Some(#place)));
        if !loans.is_empty() {
            self.then(call, quote!({ #(#loans)* }));
        }
        if !arguments.is_empty() || result.is_some() {
            let result = result.unwrap_or(quote!(None));
            let result = quote!(::core::option::Option::#result);
            let hand_over = quote_spanned!(call.span()=> hand_over([#(#arguments),*], #result));
            // SAFETY of the generated code: the compiler has found that the callee is the next marked function to start.
            before_the_callee(
                call,
                quote!(&unsafe { #runtime::#hand_over }),
                runtime.clone(),
                self.edits,
            );
        }
        self.edits.add_inside(inner);
        outdates
    }
}
