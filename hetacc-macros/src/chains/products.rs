//! Puts the runtime's product in the place of each `iproduct!` that a loop or a chain goes through.

use super::calls::{self, Resolution};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use std::collections::HashMap;
use std::ptr::from_ref;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Block, Expr, Token};

/// The runtime can flatten the items of no more.
const MOST_FACTORS: usize = 5;

/// What replaces each. It gives the same items, also where its loop stays on the host.
pub(crate) fn products(
    block: &Block,
    resolution: &Resolution<'_>,
    library: &TokenStream,
) -> HashMap<*const Expr, Expr> {
    let replacement = |expr: &Expr| {
        let Expr::Macro(syn::ExprMacro { mac, .. }) = expr else {
            return None;
        };
        resolution.callee(expr).filter(|it| {
            calls::is_iproduct(expr) && it.is_from("itertools") && it.untested.is_none()
        })?;
        let factors = mac
            .parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
            .ok()?;
        (2..=MOST_FACTORS).contains(&factors.len()).then_some(())?;
        let path = &mac.path;
        let span = proc_macro2::Span::call_site().located_at(path.span());
        let iterators = quote_spanned!(span=> #library::__generated::iterators);
        // The user's import of the macro must not become an unused one.
        let import =
            quote!({ #[allow(dead_code)] fn keep_import() { let _ = #path!(0..0, 0..0); } });
        let first = &factors[0];
        let second = &factors[1];
        let pair = quote_spanned!(span=> #iterators::__hetacc_product(#first, #second, #import));
        let all = factors.iter().skip(2).fold(pair, |earlier, next| quote_spanned!(span=> #iterators::__hetacc_flat(#iterators::__hetacc_product(#earlier, #next, {}))));
        Some((from_ref(expr), syn::parse2(all).expect("it is a call")))
    };
    calls::iterators(block)
        .into_iter()
        .filter_map(replacement)
        .collect()
}
