//! Calls of marked functions, which take their arguments' device copies, and calls that need none.

use super::{Guarded, Linker, Spared};
use super::{borrows, lets, moves};
use crate::facts::shape;
use crate::residency::callees::{Known, known};
use crate::residency::operands::operands;
use crate::residency::questions::before_the_callee;
use crate::syntax::peel;
use hetacc_compiler::Call;
use quote::{quote, quote_spanned};
use std::ptr::from_ref;
use syn::Expr;
use syn::spanned::Spanned;

/// Spares the arrays that are asked for their sizes, in closures too. That may spare a lender's download, and so needs no guard.
pub(super) fn sizes<'a>(linker: &mut Linker<'a, '_, '_>) {
    let host = linker.host;
    for call in host
        .survey
        .calls
        .iter()
        .filter(|call| known(host, call) == Some(Known::Size))
    {
        if let Expr::MethodCall(call) = call
            && let Some((site, _, tick)) = host.survey.places.get(&from_ref(peel(&call.receiver)))
            && host
                .fact(site)
                .is_some_and(|fact| !fact.is_behind_deref && !fact.is_derefed)
        {
            linker.links.spared.insert(*tick, Spared::Size);
        }
    }
}

/// Says whether it may outdate what the host has.
pub(super) fn call<'a>(linker: &mut Linker<'a, '_, '_>, call: &'a Expr) -> bool {
    let Some(operands) = operands(call) else {
        return false;
    };
    let has_receiver = matches!(call, Expr::MethodCall(_));
    match (
        known(linker.host, call),
        linker.host.questions().call(linker.host.answers, call),
    ) {
        (Some(Known::Size), _) => {}
        (Some(Known::Drop), _) => {
            let is_plain = |it: &Guarded<'_>| it.fact.is_moved && linker.guards[it.guard].is_plain;
            if let Some(mention) = linker.guarded(operands[0]).filter(is_plain) {
                let place = linker.link_value(mention);
                linker.first(call, quote!(::core::mem::drop(#place.until_freed())));
            }
        }
        (Some(Known::Swap), _) => {
            return lets::swap(linker, call, [operands[0], operands[1]]).is_some();
        }
        (Some(Known::Replace), _) => {
            return moves::pointee(linker, operands[0])
                .is_some_and(|it| linker.links.spared.contains_key(&it.tick));
        }
        (_, Some(Call::Marked)) => return hand_over(linker, call, &operands, has_receiver),
        (_, Some(Call::Shallow))
            if linker
                .host
                .value_fact(call)
                .is_some_and(|it| shape::is_plain_data(&it.ty)) =>
        {
            for (position, operand) in operands.into_iter().enumerate() {
                let borrow = borrows::any_borrow(linker, operand, has_receiver && position == 0);
                // A slice's own pointer may be one into the stack, which the compiler takes for a struct's.
                let read = borrow.filter(|it| {
                    !it.is_view
                        && shape::is_owner(&it.of.fact.ty)
                        && !it.of.fact.is_mutated
                        && !it.of.fact.is_moved
                });
                linker
                    .links
                    .spared
                    .extend(read.map(|it| (it.of.tick, Spared::Shallow)));
            }
        }
        _ => {}
    }
    false
}

fn hand_over<'a>(
    linker: &mut Linker<'a, '_, '_>,
    call: &'a Expr,
    operands: &[&'a Expr],
    has_receiver: bool,
) -> bool {
    let runtime = linker.runtime.clone();
    let (mut arguments, mut loans, mut moved) = (Vec::new(), Vec::new(), Vec::new());
    let mut temporaries = Vec::new();
    linker.group.is_for_loops = true;
    for (position, &operand) in operands.iter().enumerate() {
        let is_receiver = has_receiver && position == 0;
        let Some(borrow) = borrows::any_borrow(linker, operand, is_receiver) else {
            let value = linker.host.value_fact(match peel(operand) {
                Expr::Reference(temporary) => peel(&temporary.expr),
                other => other,
            });
            moved.push(match peel(operand) {
                // Such a temporary is freed unread.
                Expr::Reference(temporary)
                    if value.is_some_and(|it| shape::is_plain_array(&it.ty)) =>
                {
                    temporaries.push(position);
                    (position.to_string(), &*temporary.expr, true)
                }
                // rustc may borrow any other receiver, or go through its `Deref`.
                _ => (
                    position.to_string(),
                    operand,
                    !is_receiver
                        || linker.guarded(operand).is_some()
                        || value.is_some_and(|it| it.is_passed),
                ),
            });
            continue;
        };
        moved.push((position.to_string(), operand, false));
        let (guard, is_view) = (&linker.guards[borrow.of.guard], borrow.is_view);
        let (name, is_parameter) = (guard.name(), guard.is_parameter);
        if !borrow.of.fact.retargets() {
            let place = linker.link(borrow.of);
            arguments.push(quote!(#runtime::Argument::borrowed(#position, #place, #is_view)));
        } else if borrow.of.place.key.fields().is_empty() {
            linker.link(borrow.of);
            arguments.push(quote!(#runtime::Argument::lent(#position, &#name)));
            loans.push(quote_spanned!(borrow.of.span=> #name.end_loan(#is_parameter);));
        }
    }
    let outdates = !arguments.is_empty();
    // The wraps that are made first are the outer ones.
    let mut inner = crate::edits::Edits::default();
    std::mem::swap(linker.edits, &mut inner);
    let slot = linker.slot();
    let filled = moves::in_turn(linker, &moved, &slot);
    std::mem::swap(linker.edits, &mut inner);
    for (position, (field, ..)) in moved
        .iter()
        .enumerate()
        .filter(|(position, _)| filled.contains(position))
    {
        let place = slot.field(field).at(operands[position].span());
        arguments.push(match temporaries.contains(&position) {
            true => {
                linker.then(operands[position], quote!(&#place.until_freed()));
                quote!(#runtime::Argument::borrowed(#position, #place, false))
            }
            false => quote!(#runtime::Argument::moved(#position, #place)),
        });
    }
    if !filled.is_empty() {
        linker.define(&slot);
    }
    let result = linker
        .results
        .get(&from_ref(call))
        .map(|place| quote!(Some(#place)));
    if !loans.is_empty() {
        linker.then(call, quote!({ #(#loans)* }));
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
            linker.edits,
        );
    }
    linker.edits.add_inside(inner);
    outdates
}
