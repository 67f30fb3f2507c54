//! The methods that change a whole slice: `fill`, `copy_from_slice`, `reverse` and the sorts.

use super::callees::{Family, split};
use super::calls::{Link, Obstacle};
use super::comparisons::is_total_order;
use super::consumers::Consumer;
use super::parallel::{GENERATED, as_receiver};
use super::parts::Parts;
use super::writer::{Writer, code};
use hetacc_compiler::Sort;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};

pub(super) fn parts(writer: Writer<'_>, link: Link<'_>) -> Result<Parts, Obstacle> {
    let support = writer.support;
    let item = writer.name("item");
    let receiver = as_receiver(&link.call.receiver, link.call.receiver.to_token_stream());
    let header = |name: &str, arguments: TokenStream| {
        let method = Ident::new(&format!("{GENERATED}{name}_mut"), link.call.method.span());
        quote!(#receiver.#method(#arguments))
    };
    let (header, consumer) = match link.name().as_str() {
        "fill" => (header("iter", quote!()), fill(writer, link)?),
        "copy_from_slice" => (
            header("copy", link.call.args[0].to_token_stream()),
            Consumer::each(code!(writer => *#item.0 = #support::copy(#item.1);)),
        ),
        "reverse" => (
            header("mirror", quote!()),
            Consumer::each(code!(writer => ::core::mem::swap(#item.0, #item.1);)),
        ),
        _ => (header("sort", quote!()), sort(writer, link)?),
    };
    Ok(Parts::new(header, consumer))
}

/// Of a slice's elements, or an `ndarray`'s.
pub(super) fn fill(writer: Writer<'_>, link: Link<'_>) -> Result<Consumer, Obstacle> {
    let support = writer.support;
    let [item, value] = ["item", "value"].map(|kind| writer.name(kind));
    let argument = &link.call.args[0];
    if !writer.resolution.is_inert(&link.call.receiver) && !writer.resolution.is_inert(argument) {
        return Err("makes calls for both its elements and their value".into());
    }
    Ok(Consumer {
        first: code!(writer => let #value = #argument;),
        ..Consumer::each(code!(writer => *#item = #support::copy(&#value);))
    })
}

/// The size of an integer that a radix sort takes.
fn radix_bytes(ty: &str) -> Option<usize> {
    match ty.strip_prefix(['u', 'i'])? {
        "size" => Some(size_of::<usize>()),
        bits @ ("8" | "16" | "32" | "64") => Some(bits.parse::<usize>().ok()? / 8),
        _ => None,
    }
}

fn sort(writer: Writer<'_>, link: Link<'_>) -> Result<Consumer, Obstacle> {
    let support = writer.support;
    let [item, subject, function] = ["item", "subject", "function"].map(|kind| writer.name(kind));
    let name = link.name();
    let method = &link.call.method;
    let argument = link.call.args.first();
    let is_parallel = link.family == Family::Rayon;
    // `std` leaves equal elements in an order of its own, which shows unless they are identical.
    let may_show_ties = name.contains("unstable") && !is_parallel;
    // With no total order the result is the algorithm's own, as where NaNs count as equal to all.
    let is_in_doubt =
        |comparison| !writer.is_marked && !is_total_order(writer.resolution, comparison);
    if name.ends_with("_by") && argument.is_some_and(is_in_doubt) {
        return Err(format!(
            "has `{name}`, whose comparison need not be a total order unless its statement is marked"
        ));
    }
    let key_bytes = match argument {
        None => radix_bytes(link.callee.implementer.trim_matches(['[', ']']))
            .filter(|_| !link.callee.implementer.contains(';')),
        Some(_) if name.ends_with("_key") && !may_show_ties => {
            radix_bytes(split(&link.callee.arguments, ", ")[0])
        }
        Some(_) => None,
    };
    let (driver, given) = match (argument, key_bytes) {
        (None, Some(_)) => (quote!(by_digits), code!(writer => #support::copy)),
        (None, None) => (quote!(by), code!(writer => #support::sorts::natural)),
        (Some(key), Some(_)) => (quote!(by_digits), writer.shared_function(key)?),
        (Some(key), None) if name.ends_with("_key") => {
            (quote!(by_key), writer.shared_function(key)?)
        }
        (Some(comparison), None) => (quote!(by), writer.shared_function(comparison)?),
    };
    let passed = argument.map(|_| &function);
    Ok(Consumer {
        sort: Some(Sort {
            key_bytes,
            checks_ties: may_show_ties && key_bytes.is_none(),
            is_parallel,
        }),
        ..Consumer::each(
            code!(writer => #support::sorts::#driver(#item, #given, |#subject, #function| #subject.#method(#passed));),
        )
    })
}
