//! The part of a chain whose items have positions, as the header of a `for`.

use super::callees::Family;
use super::calls::{Link, Resolution};
use crate::syntax::peel;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::Expr;

/// Starts the names of the runtime's methods that are a slice's own, and that no type of the user's can have.
pub(crate) const OF_SLICE: &str = "__hetacc_";

/// Both families have these, with one meaning.
const ADAPTERS: [&str; 7] = [
    "enumerate",
    "rev",
    "skip",
    "take",
    "step_by",
    "copied",
    "cloned",
];
/// These tell `rayon` how to split its work.
pub(super) const HINTS: [&str; 2] = ["with_min_len", "with_max_len"];

/// Why a chain stays on the host. It follows the word "it".
pub(crate) type Obstacle = String;

/// `hints` gets the arguments of those that are left out.
pub(super) fn header<'f>(
    resolution: &Resolution<'f>,
    source: &'f Expr,
    family: Family,
    hints: &mut Vec<&'f Expr>,
) -> Result<TokenStream, Obstacle> {
    match family {
        Family::Rayon => serial_form(resolution, source, hints),
        Family::Standard => {
            let mut links = std::iter::successors(resolution.link(source), |link| {
                resolution.link(&link.call.receiver)
            });
            // `next` and `fold` call such a closure for different items at the ends.
            match links.find(|link| {
                link.call
                    .args
                    .iter()
                    .any(|it| matches!(peel(it), Expr::Closure(_)))
                    || link.name() == "map"
            }) {
                Some(link) => Err(too_early(link)),
                None => Ok(source.to_token_stream()),
            }
        }
    }
}

fn too_early(link: Link<'_>) -> Obstacle {
    format!(
        "has `{}` among the adapters that go by position",
        link.name()
    )
}

fn is_slice(ty: &str) -> bool {
    ty.starts_with('[') || is_vec(ty)
}

pub(super) fn is_vec(ty: &str) -> bool {
    ty.starts_with("std::vec::Vec<")
}

/// Whether a value of this type gives the same items to both families.
fn is_collection(ty: &str) -> bool {
    is_slice(ty.trim_start_matches("&mut ").trim_start_matches('&'))
        || ["std::ops::Range<", "std::ops::RangeInclusive<"]
            .iter()
            .any(|range| ty.starts_with(range))
}

/// The iterator of `std`'s that has the items of one of `rayon`'s.
fn serial_form<'f>(
    resolution: &Resolution<'f>,
    source: &'f Expr,
    hints: &mut Vec<&'f Expr>,
) -> Result<TokenStream, Obstacle> {
    let link = resolution
        .link(source)
        .filter(|link| link.family == Family::Rayon)
        .ok_or("starts from a parallel iterator that is made elsewhere")?;
    let syn::ExprMethodCall {
        receiver,
        method,
        args,
        ..
    } = link.call;
    let ty = link.callee.implementer.as_str();
    let of_slice = |name: &str| {
        let method = Ident::new(&format!("{OF_SLICE}{name}"), method.span());
        quote!(#receiver.#method(#args))
    };
    let name = link.name();
    Ok(match name.as_str() {
        "par_iter"
        | "par_iter_mut"
        | "par_chunks"
        | "par_chunks_mut"
        | "par_chunks_exact"
        | "par_chunks_exact_mut"
        | "par_windows"
            if is_slice(ty) =>
        {
            of_slice(&name["par_".len()..])
        }
        "into_par_iter" if is_collection(ty) && ty.starts_with("&mut ") => of_slice("iter_mut"),
        "into_par_iter" if is_collection(ty) && ty.starts_with('&') => of_slice("iter"),
        "into_par_iter" if is_collection(ty) => {
            let method = format_ident!("into_iter", span = method.span());
            quote!(#receiver.#method())
        }
        "zip" => {
            let first = serial_form(resolution, receiver, hints)?;
            let second = match is_collection(&link.callee.arguments) {
                true => args.to_token_stream(),
                false => serial_form(resolution, &args[0], hints)?,
            };
            quote!(#first.#method(#second))
        }
        name if ADAPTERS.contains(&name) => {
            let items = serial_form(resolution, receiver, hints)?;
            quote!(#items.#method(#args))
        }
        name if HINTS.contains(&name) => {
            hints.extend(args);
            serial_form(resolution, receiver, hints)?
        }
        "map" => return Err(too_early(link)),
        name if name.contains("par_iter") => {
            return Err(format!("goes through a `{ty}`, which is no slice or range"));
        }
        name => return Err(format!("has `{name}`, which hetacc does not offload")),
    })
}
