//! Links, optimises and compiles LLVM IR with the Rust toolchain's own LLVM.
//!
//! Only that LLVM is certain to read the bitcode that rustc writes, and its version is not known until
//! a build runs. So it is loaded then, and reached through a few functions of its C API.
//!
//! The interface deals in whole modules and their symbols. Instructions are read and written as text,
//! so LLVM's parser and verifier check each one, and a mistake is an [`Error`] and not a crash.
//!
//! LLVM ends the process when its back end cannot lower an instruction, and its options are the whole
//! process's. So this must not be used inside a user's own rustc.

mod api;
mod context;
mod machine;
mod module;
mod symbols;

pub use context::Context;
pub use machine::Machine;
pub use module::Module;

/// What LLVM said, or why it could not be loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
