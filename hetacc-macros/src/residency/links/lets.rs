//! What gives a guarded place its value: a `let`, an assignment or a swap.

use super::borrows::Borrow;
use super::{Guarded, Linker};
use super::{borrows, moves};
use crate::facts::shape;
use crate::residency::guards;
use crate::residency::survey::Root;
use crate::syntax::peel;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Expr, Local, Pat, PatIdent, Stmt};

fn untyped(pattern: &Pat) -> &Pat {
    match pattern {
        Pat::Type(syn::PatType { pat, .. }) | Pat::Paren(syn::PatParen { pat, .. }) => untyped(pat),
        other => other,
    }
}

fn plain(pattern: &Pat) -> Option<&PatIdent> {
    match untyped(pattern) {
        Pat::Ident(binding) if binding.by_ref.is_none() && binding.subpat.is_none() => {
            Some(binding)
        }
        _ => None,
    }
}

/// The variable that a tuple's or a struct's pattern has for each field, and whether it has one for all.
fn fields(pattern: &Pat) -> Option<(Vec<(String, &PatIdent)>, bool)> {
    let (parts, has_rest) = match untyped(pattern) {
        Pat::Tuple(tuple) => (
            Vec::from_iter(
                tuple
                    .elems
                    .iter()
                    .enumerate()
                    .map(|(number, it)| (number.to_string(), it)),
            ),
            false,
        ),
        Pat::Struct(value) if value.fields.iter().all(|it| it.attrs.is_empty()) => (
            Vec::from_iter(
                value
                    .fields
                    .iter()
                    .map(|it| (it.member.to_token_stream().to_string(), &*it.pat)),
            ),
            value.rest.is_some(),
        ),
        _ => return None,
    };
    let bound = parts.iter().filter(|(_, it)| !matches!(it, Pat::Wild(_)));
    let bound = bound
        .map(|(field, it)| Some((field.clone(), plain(it)?)))
        .collect::<Option<Vec<_>>>()?;
    let is_whole = bound.len() == parts.len() && !has_rest;
    Some((bound, is_whole))
}

/// The guard that starts at `next` for a variable.
fn new_guard<'a>(linker: &Linker<'a, '_, '_>, binding: &PatIdent, next: &Stmt) -> Option<usize> {
    linker.guards.iter().position(|it| {
        it.variable.place.root == Root::Binding(binding)
            && std::ptr::eq(it.variable.statement, next)
            && !it.is_pointed_at
    })
}

/// `next` is the statement after it.
pub(super) fn local<'a>(linker: &mut Linker<'a, '_, '_>, local: &'a Local, next: &'a Stmt) {
    let Some(value) = local.init.as_ref().map(|it| &*it.expr) else {
        return;
    };
    let code = match (untyped(&local.pat), peel(value)) {
        _ if crate::edits::may_remove(&local.attrs) => return,
        (pattern, _) if local.init.as_ref().is_some_and(|it| it.diverge.is_some()) => {
            let Some(binding) = payload(pattern) else {
                return;
            };
            payload_alias(linker, binding, value, next)
                .or_else(|| payload_owner(linker, binding, value, next))
                .unwrap_or_default()
        }
        (Pat::Tuple(patterns), Expr::Tuple(values))
            if patterns.elems.len() == values.elems.len()
                && values
                    .elems
                    .iter()
                    .any(|it| borrows::borrow(linker, it).is_some()) =>
        {
            patterns
                .elems
                .iter()
                .zip(&values.elems)
                .filter_map(|(pattern, value)| aliases(linker, pattern, value, next))
                .collect()
        }
        (pattern, _) => aliases(linker, pattern, value, next)
            .or_else(|| owners(linker, pattern, value, next))
            .unwrap_or_default(),
    };
    linker.edits.before(next, code);
}

/// The variable of `Some(name)` or `Ok(name)`.
fn payload(pattern: &Pat) -> Option<&PatIdent> {
    match pattern {
        Pat::TupleStruct(variant)
            if variant.elems.len() == 1
                && ["Some", "Ok"]
                    .iter()
                    .any(|name| variant.path.is_ident(name)) =>
        {
            plain(&variant.elems[0])
        }
        _ => None,
    }
}

fn has_payload(ty: &str) -> bool {
    let ty = shape::referent(ty).map_or(ty, |(referent, _)| referent);
    (ty.starts_with("std::option::Option<") || ty.starts_with("std::result::Result<"))
        && !shape::has_lifetimes(ty)
}

/// For `if let Some(name) = &place`.
pub(super) fn choice<'a>(linker: &mut Linker<'a, '_, '_>, choice: &'a syn::ExprIf) {
    if let (Expr::Let(test), Some(first)) = (&*choice.cond, choice.then_branch.stmts.first())
        && let Some(code) =
            payload(&test.pat).and_then(|binding| payload_alias(linker, binding, &test.expr, first))
    {
        linker.edits.before(first, code);
    }
}

fn payload_alias<'a>(
    linker: &mut Linker<'a, '_, '_>,
    binding: &PatIdent,
    value: &'a Expr,
    next: &Stmt,
) -> Option<TokenStream> {
    let of = borrows::borrow(linker, value)
        .filter(|it| !it.is_view && has_payload(&it.of.fact.ty))?
        .of;
    let guard = new_guard(linker, binding, next)?;
    linker.link(of);
    linker.links.aliases.push(guard);
    linker.group.guards.insert(guard);
    let name = linker.guards[guard].name();
    let place = guards::at(
        &linker.guards[of.guard].name(),
        of.place.key.field(moves::PAYLOAD).fields(),
        of.span,
    );
    Some(quote!(#name.point_at(#place, false);))
}

/// For a call's value. A place is still whole where the pattern fails.
fn payload_owner<'a>(
    linker: &mut Linker<'a, '_, '_>,
    binding: &PatIdent,
    value: &'a Expr,
    next: &Stmt,
) -> Option<TokenStream> {
    linker
        .host
        .value_fact(value)
        .filter(|it| has_payload(&it.ty))?;
    let (guard, slot) = (new_guard(linker, binding, next)?, linker.slot());
    moves::flow(linker, value, &slot).then(|| {
        linker.define(&slot);
        linker.group.guards.insert(guard);
        let place = guards::at(&linker.guards[guard].name(), &[], value.span());
        let [whole, payload] = [&slot, &slot.field(moves::PAYLOAD)].map(|it| it.at(value.span()));
        quote!(#place.take_from(#payload); #whole.write();)
    })
}

/// The statements after a pattern has bound a borrow, or borrows of its fields.
fn aliases<'a>(
    linker: &mut Linker<'a, '_, '_>,
    pattern: &'a Pat,
    value: &'a Expr,
    next: &Stmt,
) -> Option<TokenStream> {
    let Borrow { of, is_view } = borrows::borrow(linker, value)?;
    let own = linker.guards[of.guard].name();
    let bound = match (plain(pattern), untyped(pattern)) {
        (Some(binding), _) => {
            vec![(
                of.place.key.clone(),
                Some(new_guard(linker, binding, next)?),
            )]
        }
        (None, pattern) => {
            let referent =
                shape::referent(&of.fact.ty).map_or(&*of.fact.ty, |(referent, _)| referent);
            // A variant's fields have other names to the compiler.
            let is_own_name = |name: &syn::Ident| {
                name == "Self"
                    || referent
                        .split('<')
                        .next()
                        .is_some_and(|ty| ty.rsplit("::").next().is_some_and(|ty| name == ty))
            };
            let is_struct = !matches!(pattern, Pat::Struct(it) if !it.path.segments.last().is_some_and(|last| is_own_name(&last.ident)));
            let (fields, _) =
                fields(pattern).filter(|_| is_struct && !shape::has_lifetimes(referent))?;
            Vec::from_iter(fields.into_iter().map(|(field, binding)| {
                (of.place.key.field(&field), new_guard(linker, binding, next))
            }))
        }
    };
    linker.link(of);
    let is_mutable = of.fact.is_mutated
        || shape::referent(&of.fact.ty).is_some_and(|(_, is_mutable)| is_mutable);
    let mut code = TokenStream::new();
    for (key, guard) in bound {
        let place = guards::at(&own, key.fields(), of.span);
        linker.links.aliases.extend(guard);
        linker.group.guards.extend(guard);
        code.extend(match guard.map(|guard| linker.guards[guard].name()) {
            Some(name) => quote!(#name.point_at(#place, #is_view);),
            None if is_mutable => quote!(#place.write();),
            None => quote!(#place.read();),
        });
    }
    Some(code)
}

/// The statements after a pattern has bound a value, or all of its fields.
fn owners<'a>(
    linker: &mut Linker<'a, '_, '_>,
    pattern: &'a Pat,
    value: &'a Expr,
    next: &Stmt,
) -> Option<TokenStream> {
    let slot = linker.slot();
    let bound = match plain(pattern) {
        Some(binding) => vec![(slot.clone(), new_guard(linker, binding, next)?)],
        // A place keeps the fields that are `Copy`.
        None if crate::syntax::place(value).is_some() => return None,
        None => {
            let (fields, _) = fields(pattern).filter(|(_, is_whole)| *is_whole)?;
            Vec::from_iter(fields.into_iter().filter_map(|(field, binding)| {
                Some((slot.field(&field), new_guard(linker, binding, next)?))
            }))
        }
    };
    if bound.is_empty() || !moves::flow(linker, value, &slot) {
        return None;
    }
    linker.define(&slot);
    linker
        .group
        .guards
        .extend(bound.iter().map(|(_, guard)| guard));
    let moves = bound.iter().map(|(source, guard)| {
        let (place, source) = (
            guards::at(&linker.guards[*guard].name(), &[], value.span()),
            source.at(value.span()),
        );
        quote!(#place.take_from(#source);)
    });
    let rest = slot.at(value.span());
    Some(quote!(#(#moves)* #rest.write();))
}

/// `None` if it is no link.
pub(super) fn assignment<'a>(
    linker: &mut Linker<'a, '_, '_>,
    expr: &'a Expr,
    assignment: &'a syn::ExprAssign,
) -> Option<()> {
    let value = &*assignment.right;
    if let (Expr::Tuple(left), Expr::Tuple(right)) = (&*assignment.left, value)
        && left.elems.len() == 2
        && left.elems.iter().eq(right.elems.iter().rev())
    {
        let [one, other, first, second] = [
            &left.elems[0],
            &left.elems[1],
            &right.elems[0],
            &right.elems[1],
        ]
        .map(|it| linker.guarded(it));
        let (first, second) = (first?, second?);
        let code = exchange(linker, [one?, other?], &one?.fact.ty)?;
        linker.link(first);
        linker.link(second);
        linker.first(value, code);
        return Some(());
    }
    let mention = linker.guarded(&assignment.left)?;
    let ty = &mention.fact.ty;
    if shape::has_lifetimes(ty) {
        let Borrow { of, is_view } =
            borrows::borrow(linker, value).filter(|_| is_borrow_variable(linker, mention))?;
        let (name, place) = (linker.guards[mention.guard].name(), linker.link(of));
        linker.link(mention);
        linker.then(value, quote!(#name.point_at(#place, #is_view)));
        return Some(());
    } else if shape::is_plain_data(ty) {
        return None;
    }
    let slot = linker.slot();
    linker.define(&slot);
    let (place, source) = (linker.link_value(mention), slot.at(mention.span));
    let is_plain = linker.host.questions().is_plain(linker.host.answers, expr);
    linker.then(value, quote!(#place.assign(#source, #is_plain)));
    linker.group.goes_elsewhere |=
        moves::flow(linker, value, &slot) && !mention.place.key.fields().is_empty();
    Some(())
}

/// Whether the mention is of a whole variable that is a reference or a view.
fn is_borrow_variable<'a>(linker: &Linker<'a, '_, '_>, mention: Guarded<'a>) -> bool {
    mention.place.key.fields().is_empty()
        && mention.fact.ty == linker.guards[mention.guard].ty
        && shape::referent(&mention.fact.ty).is_some()
}

/// For `mem::swap`.
pub(super) fn swap<'a>(
    linker: &mut Linker<'a, '_, '_>,
    call: &'a Expr,
    [one, other]: [&'a Expr; 2],
) -> Option<()> {
    let ty = &linker.host.value_fact(call)?.callee.as_ref()?.arguments;
    let code = exchange(
        linker,
        [moves::pointee(linker, one)?, moves::pointee(linker, other)?],
        ty,
    )?;
    linker.first(call, code);
    Some(())
}

/// The code beside a swap of two values of this type.
fn exchange<'a>(
    linker: &mut Linker<'a, '_, '_>,
    both: [Guarded<'a>; 2],
    ty: &str,
) -> Option<TokenStream> {
    let [one, other] = both;
    let are_fields = both.iter().all(|it| !it.place.key.fields().is_empty());
    if one.place.overlaps(other.place) {
        return None;
    } else if !shape::has_lifetimes(ty) || one.guard == other.guard && are_fields {
        linker.group.goes_elsewhere = true;
        let [one, other] = both.map(|it| linker.link_value(it));
        return Some(quote!(#one.swap(#other)));
    }
    both.iter()
        .all(|it| is_borrow_variable(linker, *it) && it.fact.ty == ty)
        .then(|| {
            linker.links.partners.push([one.guard, other.guard]);
            both.into_iter().for_each(|it| _ = linker.link(it));
            let [one, other] = both.map(|it| linker.guards[it.guard].name());
            quote!(#one.exchange(&#other))
        })
}
