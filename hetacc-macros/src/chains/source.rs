//! The part of a chain whose items have positions, as the header of a `for`.

use super::callees::{Family, split};
use super::calls::{Link, Obstacle};
use super::parallel::{self, HINTS, as_receiver, is_collection};
use super::writer::{Writer, code};
use crate::syntax::peel;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Expr;

/// A header has no `map`, since the compiler would have to find the positions behind its closure.
pub(super) struct Header {
    pub(super) items: TokenStream,
    /// What the `map`s among its adapters make of an `item`.
    pub(super) mapped: Option<Mapped>,
}

#[derive(Clone)]
pub(super) struct Mapped {
    pub(super) value: TokenStream,
    /// Whether it calls any of the user's closures.
    calls: bool,
}

/// `hints` gets the arguments of those that are left out.
pub(super) fn header<'f>(
    writer: Writer<'f>,
    source: &'f Expr,
    family: Family,
    hints: &mut Vec<&'f Expr>,
) -> Result<Header, Obstacle> {
    let plain = |expr: &Expr| Header {
        items: as_receiver(expr, expr.to_token_stream()),
        mapped: None,
    };
    let link = match (
        writer
            .resolution
            .link(source)
            .filter(|link| link.family == family),
        family,
    ) {
        (Some(link), _) => link,
        (None, Family::Rayon) => {
            return Err("starts from a parallel iterator that is made elsewhere".into());
        }
        (None, _) => return Ok(plain(source)),
    };
    let syn::ExprMethodCall {
        receiver,
        method,
        turbofish,
        args,
        ..
    } = link.call;
    let name = link.name();
    // It may give the items in any order, and so in theirs.
    if (name.as_str(), family) == ("par_bridge", Family::Rayon) {
        return header(writer, receiver, Family::Standard, hints);
    }
    let is_start = family == Family::Rayon && name.contains("par_");
    if let ("into_par_iter", Family::Rayon, Expr::Tuple(tuple)) =
        (name.as_str(), family, peel(receiver))
    {
        return zipped(writer, tuple, &link.callee.implementer);
    }
    let first = if is_start {
        plain(receiver)
    } else {
        header(writer, receiver, family, hints)?
    };
    let second = match name.as_str() {
        "zip" | "chain" if family == Family::Rayon && is_collection(&link.callee.arguments) => {
            Some(plain(&args[0]))
        }
        "zip" | "chain" => Some(header(writer, &args[0], family, hints)?),
        _ => None,
    };
    let mapped = mapped(
        writer,
        link,
        first.mapped,
        second.as_ref().and_then(|it| it.mapped.clone()),
    )?;
    let arguments = match second {
        Some(second) => {
            vec![peel(&syn::parse2(second.items).expect("it is an expression")).to_token_stream()]
        }
        None => args.iter().map(ToTokens::to_token_stream).collect(),
    };
    hints.extend(args.iter().filter(|_| HINTS.contains(&name.as_str())));
    let items = first.items;
    let items = match family {
        _ if mapped.is_some() && ["map", "copied", "cloned"].contains(&name.as_str()) => items,
        Family::Rayon => parallel::serial_call(link, items, &arguments)?,
        _ => quote!(#items.#method #turbofish(#(#arguments),*)),
    };
    Ok(Header { items, mapped })
}

/// `rayon` goes through the members of a tuple in step. This has that type.
fn zipped(writer: Writer<'_>, tuple: &syn::ExprTuple, ty: &str) -> Result<Header, Obstacle> {
    let types = split(ty[1..ty.len() - 1].trim_end_matches(','), ", ");
    if let Some(other) = types.iter().find(|it| !is_collection(it)) {
        return Err(format!(
            "goes through a `{other}`, which is no slice or range"
        ));
    }
    let item = writer.name("item");
    let parts = writer.names("part", tuple.elems.len());
    let members = tuple.elems.iter().zip(types).map(|(member, ty)| {
        let method = syn::Ident::new(&parallel::serial_start(ty), writer.span);
        let member = as_receiver(member, member.to_token_stream());
        quote!(#member.#method())
    });
    let pairs = parts
        .iter()
        .map(ToTokens::to_token_stream)
        .reduce(|first, next| quote!((#first, #next)));
    Ok(Header {
        items: members
            .reduce(|first, next| quote!(#first.zip(#next)))
            .ok_or("has no items")?,
        mapped: Some(Mapped {
            value: code!(writer => { let #pairs = #item; (#(#parts,)*) }),
            calls: false,
        }),
    })
}

/// What an item is after this adapter, given what those of its receiver and its argument are.
fn mapped(
    writer: Writer<'_>,
    link: Link<'_>,
    first: Option<Mapped>,
    second: Option<Mapped>,
) -> Result<Option<Mapped>, Obstacle> {
    let [item, other] = ["item", "other"].map(|kind| writer.name(kind));
    let is_mapped = first.is_some() || second.is_some();
    let calls = link.name() == "map" || first.iter().chain(&second).any(|it| it.calls);
    let [first, second] =
        [first, second].map(|it| it.map_or(item.to_token_stream(), |it| it.value));
    let has_a_closure = link
        .call
        .args
        .iter()
        .any(|it| matches!(peel(it), Expr::Closure(_)));
    let value = match link.name().as_str() {
        "map" => writer.applied(&link.call.args[0], first)?,
        name @ ("filter" | "filter_map" | "flat_map" | "flat_map_iter") => {
            return Err(format!(
                "has `{name}` among the adapters that go by position"
            ));
        }
        name if has_a_closure => {
            return Err(format!("has `{name}`, which hetacc does not offload"));
        }
        _ if !is_mapped => return Ok(None),
        "zip" => {
            code!(writer => { let (#item, #other) = #item; (#first, { let #item = #other; #second }) })
        }
        "enumerate" => code!(writer => { let (#other, #item) = #item; (#other, #first) }),
        "copied" | "cloned" => code!(writer => ::core::clone::Clone::clone(#first)),
        name if name == "rev" || name == "take" || HINTS.contains(&name) => first,
        "skip" | "step_by" if !calls => first,
        // The closure is called for the items that are passed over too.
        name => return Err(format!("has `map` before `{name}`")),
    };
    Ok(Some(Mapped { value, calls }))
}
