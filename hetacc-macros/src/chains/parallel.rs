//! Spells `rayon`'s calls as the serial ones that give the same items.

use super::callees::referent;
use super::calls::{Link, Obstacle};
use super::producers::is_array;
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::Expr;

/// Starts the names of the runtime's methods and functions in a header, which no type of the user's can have.
pub(crate) const GENERATED: &str = "__hetacc_";
/// These tell `rayon` how to split its work.
pub(super) const HINTS: [&str; 4] = [
    "with_min_len",
    "with_max_len",
    "by_exponential_blocks",
    "by_uniform_blocks",
];
const OF_SLICES: &str = "iter iter_mut chunks chunks_mut chunks_exact chunks_exact_mut windows";
/// Both families have these, with one meaning.
const ALIKE: &str = "enumerate rev skip take step_by copied cloned zip chain map filter filter_map flat_map for_each sum product \
                     count min max min_by max_by min_by_key max_by_key all any";

fn is_slice(ty: &str) -> bool {
    ty.starts_with('[') || is_vec(ty)
}

pub(super) fn is_vec(ty: &str) -> bool {
    ty.starts_with("std::vec::Vec<")
}

/// Whether a value of this type gives the same items to both families.
pub(super) fn is_collection(ty: &str) -> bool {
    is_slice(referent(ty))
        || is_array(ty)
        || [
            "std::ops::Range<",
            "std::ops::RangeInclusive<",
            "ndarray::iter::",
        ]
        .iter()
        .any(|it| ty.starts_with(it))
}

/// The method that gives the items of such a collection's `into_par_iter`.
pub(super) fn serial_start(ty: &str) -> String {
    match is_slice(referent(ty)) {
        true if ty.starts_with("&mut ") => format!("{GENERATED}iter_mut"),
        true if ty.starts_with('&') => format!("{GENERATED}iter"),
        _ => "into_iter".into(),
    }
}

/// One call, given the serial forms of its receiver and its arguments.
pub(super) fn serial_call(
    link: Link<'_>,
    receiver: TokenStream,
    arguments: &[TokenStream],
) -> Result<TokenStream, Obstacle> {
    let ty = link.callee.implementer.as_str();
    let call = |name: &str| {
        let method = Ident::new(name, link.call.method.span());
        let turbofish = link
            .call
            .turbofish
            .iter()
            .filter(|_| ["sum", "product"].contains(&name));
        quote!(#receiver.#method #(#turbofish)* (#(#arguments),*))
    };
    let has = |list: &str, name: &str| list.split_whitespace().any(|it| it == name);
    let name = link.name();
    let bare = name.trim_start_matches("par_");
    Ok(match name.as_str() {
        _ if has(OF_SLICES, bare) && is_slice(ty) => call(&format!("{GENERATED}{bare}")),
        "par_iter" | "par_iter_mut" if is_array(ty) => call(bare),
        "into_par_iter" if is_collection(ty) => call(&serial_start(ty)),
        name if has(ALIKE, name) => call(name),
        name if HINTS.contains(&name) => receiver,
        "flat_map_iter" => call("flat_map"),
        "reduce_with" => call("reduce"),
        "find_first" | "find_any" => call("find"),
        "position_first" | "position_any" => call("position"),
        "reduce" => {
            let [identity, operator] = [&arguments[0], &arguments[1]];
            quote!(#receiver.fold((#identity)(), #operator))
        }
        name if name.contains("par_iter") => {
            return Err(format!("goes through a `{ty}`, which is no slice or range"));
        }
        name => return Err(format!("has `{name}`, which hetacc does not offload")),
    })
}

/// An expression's tokens, with the parentheses that it needs before a `.`. One from a macro's argument may lack them.
pub(super) fn as_receiver(expr: &Expr, tokens: TokenStream) -> TokenStream {
    match expr {
        Expr::Path(_)
        | Expr::Field(_)
        | Expr::Index(_)
        | Expr::MethodCall(_)
        | Expr::Call(_)
        | Expr::Paren(_)
        | Expr::Macro(_) => tokens,
        _ => quote!((#tokens)),
    }
}
