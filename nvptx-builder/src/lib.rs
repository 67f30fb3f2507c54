//! Compiles Rust source to self-contained PTX with nothing but rustc.
//!
//! A [`Compiler`] is the host's rustc. A [`Builder`] gives it the `nvptx64-nvidia-cuda` target,
//! building `core` and `alloc` from `rust-src` where the target is not installed, and compiles a
//! [`Crate`] to a [`Library`] or to a [`ptx::Module`]. [`ptx::Module::extract`] then cuts one
//! kernel out of the module. Results are kept in a [`Cache`] that all projects share.

mod builder;
mod cache;
mod compiler;
mod dangling;
mod diagnostic;
mod digest;
mod error;
mod fetch;
pub mod ptx;
mod strength_reduction;
mod sysroot;

pub use builder::{Builder, Crate, Library};
pub use cache::{Cache, Entry, Scratch, children};
pub use compiler::{Compiler, DepInfo};
pub use diagnostic::{Diagnostic, Expansion, Span};
pub use digest::Digest;
pub use error::Error;
pub use fetch::fetch_rust_src;
pub use sysroot::{cached_rust_src, find_rust_src, named_rust_src};

/// The target that all device code is compiled for.
pub const TARGET: &str = "nvptx64-nvidia-cuda";
