//! What the build says when it cannot make a function's kernels, through no known fault of its loops.
//!
//! The loops then run as they are written. They get no threads either, since only the analysis
//! finds a body's effects. The build goes on with a warning, or fails under `HETACC_STRICT`.

use crate::errors::Errors;
use crate::function::Function;
use crate::settings::{self, STRICT};
use hetacc_cargo::HostBuild;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use std::collections::BTreeSet;
use std::fs;
use std::sync::{Mutex, Once};
use std::time::SystemTime;

#[derive(Clone)]
pub(crate) enum Fallback {
    /// The toolchain lacks something, or is not as hetacc knows it.
    Toolchain(String),
    /// The same, but only the GPU's code is missing, so the loops still get the CPU's threads.
    OnlyThreads(String),
    /// The same, but the loops have their kernels, and only their arrays do not stay on a device between them.
    NoResidency(String),
    /// hetacc could not read or check the crate. Nearly always the crate has an error of its own,
    /// which rustc is about to show, so this is said only if it has none.
    Unreadable(String),
}

impl Fallback {
    pub(crate) fn cause(&self) -> &str {
        let (Fallback::Toolchain(cause)
        | Fallback::OnlyThreads(cause)
        | Fallback::NoResidency(cause)
        | Fallback::Unreadable(cause)) = self;
        cause
    }

    /// Warns, and gives the statements for the start of the function.
    pub(crate) fn report(
        &self,
        function: &Function,
        host: &HostBuild,
        errors: &mut Errors,
    ) -> TokenStream {
        let refusal = format!(
            "this function's loops get no kernels, and {STRICT} is set: {}",
            self.cause()
        );
        let said = match (self, settings::is_on(STRICT)) {
            (Fallback::Toolchain(_) | Fallback::OnlyThreads(_), true) => {
                errors.add_at(function.name_span(), refusal);
                TokenStream::new()
            }
            (Fallback::NoResidency(cause), true) => {
                errors.add_at(function.name_span(), format!("this function's arrays cannot stay on a device, and {STRICT} is set: {cause}"));
                TokenStream::new()
            }
            (Fallback::NoResidency(cause), false) => {
                say(format!(
                    "hetacc copies the arrays of `{}` for each loop: {cause}",
                    host.crate_name()
                ));
                TokenStream::new()
            }
            (Fallback::Unreadable(_), true) => late_error(&refusal),
            (Fallback::Toolchain(cause), false) => {
                warn(host, cause);
                TokenStream::new()
            }
            (Fallback::OnlyThreads(cause), false) => {
                say(format!(
                    "hetacc runs loops of `{}` on the CPU's threads: {cause}",
                    host.crate_name()
                ));
                TokenStream::new()
            }
            (Fallback::Unreadable(cause), false) => late_warning(function, host, cause),
        };
        let retry = retry(host);
        quote!(#said #retry)
    }
}

pub(crate) fn warn(host: &HostBuild, cause: &str) {
    say(notice(host, cause));
}

/// It is printed, and not raised as a lint, since `deny(warnings)` must not turn it into a failure.
pub(crate) fn say(notice: String) {
    if is_first(&notice) {
        eprintln!("warning: {notice}");
    }
}

fn notice(host: &HostBuild, cause: &str) -> String {
    format!(
        "hetacc runs loops of `{}` serially on the CPU: {cause}",
        host.crate_name()
    )
}

/// Whether this is the first time that the build asks about this text.
pub(crate) fn is_first(cause: &str) -> bool {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    SAID.lock()
        .is_ok_and(|mut said| said.insert(cause.to_owned()))
}

/// rustc evaluates this only when it generates code, and so only for a crate with no other error.
fn late_error(message: &str) -> TokenStream {
    quote! {{
        fn analysed<const DONE: bool>() {
            const { ::core::assert!(DONE, "{}", #message) }
        }
        analysed::<false>();
    }}
}

/// An expectation is the last thing that rustc checks, and only in a crate with no error.
fn late_warning(function: &Function, host: &HostBuild, cause: &str) -> TokenStream {
    let reason = notice(host, cause);
    let expectation = quote_spanned!(function.name_span()=>
        #[expect(variant_size_differences, reason = #reason)]);
    match is_first(cause) {
        true => quote!(#[warn(warnings)] let () = { #expectation let () = (); };),
        false => TokenStream::new(),
    }
}

/// Has the crate built again each time, so that the fallback does not outlive its cause.
///
/// The crate includes a file that changes during its build. Cargo goes by that file's time, and sccache
/// by its contents.
fn retry(host: &HostBuild) -> TokenStream {
    static WRITTEN: Once = Once::new();
    let stamp = host.cache().root().join("last-fallback");
    WRITTEN.call_once(|| _ = fs::write(&stamp, format!("{:?}", SystemTime::now())));
    let path = stamp.to_str().filter(|_| stamp.is_file()).into_iter();
    quote!(#(const _: &[u8] = ::core::include_bytes!(#path);)*)
}

/// The cause of a fallback that only a change in the toolchain explains.
pub(crate) fn surprise(what: impl std::fmt::Display) -> String {
    format!("this toolchain does not work as hetacc expects: {what}")
}
