//! The consumers that give one of the items: `min`, `max`, their `_by` and `_by_key` forms, and `find`.
//!
//! A candidate has its item's position, so ties go as in the serial chain in whatever order candidates meet. It holds
//! copies in place of references, which mean nothing on a device. Such a result is then fetched by its position.

use super::callees::{Family, inside_brackets, split};
use super::calls::{Link, Obstacle};
use super::comparisons::is_total_order;
use super::consumers::{Consumer, INTEGERS};
use super::stages::{self, Stage};
use super::writer::{Writer, code};
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::Type;

pub(super) fn is_pick(name: &str) -> bool {
    ["min", "max", "find"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// The value with a copy in the place of each reference, in tuples too.
fn detached(writer: Writer<'_>, ty: &Type, value: TokenStream) -> TokenStream {
    let support = writer.support;
    match ty {
        Type::Reference(reference) => detached(
            writer,
            &reference.elem,
            code!(writer => #support::copy(&*#value)),
        ),
        Type::Tuple(tuple) if has_references(ty) => {
            let parts = writer.names("part", tuple.elems.len());
            let copies = tuple
                .elems
                .iter()
                .zip(&parts)
                .map(|(ty, part)| detached(writer, ty, part.to_token_stream()));
            code!(writer => { let (#(#parts,)*) = #value; (#(#copies,)*) })
        }
        _ => value,
    }
}

/// A value of that type again, which borrows from a place that has its detached form.
fn attached(writer: Writer<'_>, ty: &Type, place: TokenStream) -> TokenStream {
    match ty {
        Type::Reference(reference) => {
            let referent = attached(writer, &reference.elem, place);
            code!(writer => &#referent)
        }
        Type::Tuple(tuple) if has_references(ty) => {
            let parts = tuple
                .elems
                .iter()
                .zip((0..).map(syn::Index::from))
                .map(|(ty, field)| attached(writer, ty, code!(writer => (#place).#field)));
            code!(writer => (#(#parts,)*))
        }
        _ => place,
    }
}

fn has_references(ty: &Type) -> bool {
    match ty {
        Type::Reference(_) => true,
        Type::Tuple(tuple) => tuple.elems.iter().any(has_references),
        _ => false,
    }
}

/// One that `syn` cannot read has a closure in it, and is taken as it is.
fn parsed(ty: &str) -> Type {
    syn::parse_str(ty).unwrap_or(syn::parse_quote!(_))
}

/// `again` is the chain's header, if that may be evaluated once more.
pub(super) fn consumer(
    writer: Writer<'_>,
    link: Link<'_>,
    stages: &[Stage],
    again: Option<&TokenStream>,
) -> Result<Consumer, Obstacle> {
    let support = writer.support;
    let [item, total, position, one, other] =
        ["item", "total", "position", "one", "other"].map(|kind| writer.name(kind));
    let name = link.name();
    let argument = link.call.args.first();
    let item_type = inside_brackets(&link.callee.result).unwrap_or_default();
    let ty = parsed(item_type);
    let is_fetched = has_references(&ty);
    let kept = if is_fetched {
        code!(writer => ())
    } else {
        item.to_token_stream()
    };
    let own_key = (
        detached(writer, &ty, item.to_token_stream()),
        code!(writer => ()),
    );
    let natural = code!(writer => ::core::cmp::Ord::cmp);
    let is_total =
        !name.ends_with("_by") || argument.is_some_and(|it| is_total_order(writer.resolution, it));
    let mut test = None;
    let ((key, kept), order, field) = match argument {
        None => (own_key, natural, 1),
        Some(_) if !is_total && link.family == Family::Standard && !writer.is_marked => {
            return Err(format!(
                "has `{name}`, whose comparison need not be a total order unless its statement is marked"
            ));
        }
        Some(function) if name.ends_with("_by") => {
            let function = writer.shared_function(function)?;
            let function = syn::parse2::<syn::ExprReference>(function.clone())
                .map_or(function, |named| named.expr.to_token_stream());
            let [first, second] =
                [&one, &other].map(|name| attached(writer, &ty, code!(writer => *#name)));
            (
                own_key,
                code!(writer => move |#one, #other| #support::compare(&#first, &#second, #function)),
                1,
            )
        }
        Some(function) if name.ends_with("_by_key") => {
            let key = writer.applied(function, code!(writer => &#item))?;
            (
                (
                    detached(writer, &parsed(split(&link.callee.arguments, ", ")[0]), key),
                    kept,
                ),
                natural,
                2,
            )
        }
        Some(function) => {
            test = Some(writer.applied(function, code!(writer => &#item))?);
            ((code!(writer => ()), kept), natural, 2)
        }
    };
    let result = match again {
        _ if !is_fetched => {
            let field = syn::Index::from(field);
            code!(writer => #one.#field)
        }
        Some(header)
            if stages
                .iter()
                .all(|it| matches!(it, Stage::Filter(_) | Stage::Enumerate)) =>
        {
            let numbered = stages::body(
                writer,
                stages.iter().filter(|it| it.keeps_positions()),
                item.to_token_stream(),
            );
            code!(writer => { let #position = #one.0; let #item = #header.nth(#position).unwrap(); #numbered })
        }
        _ => return Err("gives a reference that cannot be found again by its position".into()),
    };
    // Equal integers cannot be told apart.
    let needs_position = argument.is_some() || !INTEGERS.contains(&item_type);
    let rank = if needs_position {
        position.to_token_stream()
    } else {
        code!(writer => 0)
    };
    let is_max = name.starts_with("max");
    let chosen = Consumer::chosen(
        writer,
        code!(writer => (#rank, #key, #kept)),
        code!(writer => |#one, #other| #support::pick::<#is_max, _, _>(#one, #other, #order)),
    );
    let update = &chosen.update;
    Ok(Consumer {
        update: test
            .as_ref()
            .map_or(update.clone(), |test| code!(writer => if #test { #update })),
        is_done: test.map(|_| code!(writer => #total.is_some())),
        result: code!(writer => match #total {
            ::core::option::Option::Some(#one) => ::core::option::Option::Some(#result),
            ::core::option::Option::None => ::core::option::Option::None,
        }),
        // The items of one `flat_map` have one position.
        commutes: is_total && !stages.iter().any(|it| matches!(it, Stage::FlatMap(_))),
        needs_position,
        ..chosen
    })
}
