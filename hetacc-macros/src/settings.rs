//! The environment variables that a build reads.

use hetacc_settings::{Mistake, try_switch};
use nvptx_builder::Cache;
use proc_macro2::TokenStream;
use quote::quote;

pub(crate) const STRICT: &str = "HETACC_STRICT";
pub(crate) const INFO: &str = "HETACC_INFO";
pub(crate) const VERIFY: &str = "HETACC_VERIFY";
pub(crate) const PTX_DIR: &str = "HETACC_PTX_DIR";

const SWITCHES: [&str; 3] = [STRICT, INFO, VERIFY];

pub(crate) fn check() -> Result<(), Mistake> {
    (SWITCHES.into_iter()).try_for_each(|variable| try_switch(variable).map(drop))?;
    Cache::limit_in_megabytes().map(drop)
}

/// [`check`] has refused a mistyped one.
pub(crate) fn is_on(switch: &str) -> bool {
    matches!(try_switch(switch), Ok(Some(true)))
}

/// Makes cargo build again when a variable that matters to the build changes.
pub(crate) fn tracked() -> TokenStream {
    let variables = SWITCHES.into_iter().chain([PTX_DIR, "HETACC_RUST_SRC"]);
    quote!(#(const _: ::core::option::Option<&str> = ::core::option_env!(#variables);)*)
}
