//! Makes GPU kernels of loops in the host's own LLVM IR.
//!
//! ```text
//! bitcode ─ link ─► one function ─ captures ─► parameters ─ analyse ─► nest and accesses ─► footprint
//!                                                                            │
//!                                          PTX ◄─ generate ◄─ schedule ◄─────┘
//! ```
//!
//! A loop comes as an *entry*: a function whose one parameter points to a closure, and which calls it.
//! The closure holds the whole loop, so its header means what rustc says too. Each stage imports only
//! earlier ones, and only `link` and `generate` call LLVM.
//!
//! # Limits
//!
//! - A pointer is followed only where Rust guarantees it, so no raw one is, nor one in a cell.
//! - Destructors of an iteration's variables do not run during a panic.

#![forbid(unsafe_code)]

mod analyse;
mod captures;
mod cfg;
mod describe;
mod directive;
mod explain;
mod fold;
mod fusion;
mod generate;
mod heap;
mod host_code;
mod inference;
mod instance;
mod ir;
mod link;
mod math;
mod normalise;
mod output;
mod printing;
mod program;
mod reader;
mod rearranger;
mod recursion;
mod refusal;
mod rehearsal;
mod sampling;
mod schedule;
mod statics;
mod stops;
mod summary;
mod symbols;
#[cfg(test)]
mod tests;
mod trust;
mod workers;

pub use directive::{Directive, Inferred, Sort};
pub use host_code::{Call, HostCode};
pub use instance::{Instance, Loop};
pub use link::IN_DEPENDENCY;
pub use output::{Output, Toolchain, UsedArray, generate};
pub use program::{FLAGS, Program, analyse};
pub use refusal::{Cause, Dependence, Refusal, Severity};
pub use statics::OnceStatic;
pub use symbols::MARKED;

/// Why there is no code.
#[derive(Debug)]
pub enum Error {
    /// The kernel was made, and cannot be run.
    Unfit(String),
    /// rustc or LLVM did not do as expected.
    Toolchain(String),
}

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Error::Unfit(message) | Error::Toolchain(message)) = self;
        formatter.write_str(message)
    }
}

impl std::error::Error for Error {}

impl From<hetacc_llvm::Error> for Error {
    fn from(error: hetacc_llvm::Error) -> Error {
        Error::Toolchain(error.0)
    }
}

impl From<nvptx_builder::Error> for Error {
    fn from(error: nvptx_builder::Error) -> Error {
        Error::Toolchain(error.to_string())
    }
}
