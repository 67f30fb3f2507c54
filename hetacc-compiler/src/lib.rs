//! Makes GPU kernels of loops in the host's own LLVM IR. The macro does not use it yet.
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
//! - Only the crate, `core` and `alloc` are linked, so a dependency's function that is neither generic
//!   nor inline is an unknown call.
//! - An array is a slice, a `Vec`, or plain data behind a reference or a `Box`. Any other pointer is refused,
//!   and so are elements that hold one, and a panic's message that borrows a capture or an element.
//! - A reduction is a number with a built-in operator that does not check for overflow. There are no
//!   scans and no atomics.
//! - The outermost loop cannot treat its first iteration differently, as `skip` does, and `step_by` of
//!   anything but an unsigned range.
//! - Destructors do not run during a panic.
#![forbid(unsafe_code)]

mod analyse;
mod captures;
mod cfg;
mod generate;
mod ir;
mod link;
mod math;
mod program;
mod refusal;
mod schedule;
#[cfg(test)]
mod tests;
mod x86;

pub use analyse::{Model, Operator, Reduction};
pub use captures::{Array, Captures, Input, Place, SLOT_BYTES, Source};
pub use generate::{Generator, Kernel};
pub use program::{Loop, Program};
pub use refusal::{Cause, Refusal};
pub use schedule::Shape;

/// Why there is no kernel.
#[derive(Debug)]
pub enum Error {
    /// The loop is at fault.
    Refused(Refusal),
    /// The kernel was made, and cannot be run.
    Defect(nvptx_builder::ptx::Defect),
    /// rustc or LLVM did not do as expected.
    Toolchain(String),
}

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
