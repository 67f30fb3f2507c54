//! Compiles the part of a user's crate that hetacc's kernels reach for the GPU.
//!
//! The crate's module tree is copied to a *mirror* in which every token keeps its line and column.
//! What no kernel names is left out. What then fails to compile for the device is replaced by
//! something that fails the build of any kernel that uses it, until the rest compiles.
//!
//! A procedural macro finds its [`HostBuild`], reads the [`Sources`], and calls [`compile`] with
//! one [`Request`] for each marked function.

mod batch;
mod compile;
mod host;
mod index;
mod kernel_cache;
mod mirror;
mod request;
mod self_test;
mod source;
mod sources;

pub use compile::compile;
pub use host::{Checks, HostBuild, Purpose};
pub use index::{Definition, Enclosing, Index, Names};
pub use nvptx_builder::{Cache, Diagnostic, Digest, Error};
pub use request::{Kernel, LineShift, Outcome, Refusal, Request, Support};
pub use sources::Sources;
