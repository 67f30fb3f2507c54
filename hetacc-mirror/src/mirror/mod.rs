//! The device's copy of the user's crates.
//!
//! [`crates`] decides which crates take part, and [`reach`] which of their items. [`render`] writes
//! those out. [`attempt`] compiles them, and [`blame`] turns each error into a [`verdict`] on one
//! item, until no error is left. [`explain`] says why a kernel that needs such an item is refused.

pub(crate) mod attempt;
mod blame;
pub(crate) mod crates;
pub(crate) mod explain;
pub(crate) mod libraries;
mod poison;
pub(crate) mod reach;
mod render;
mod verdict;
mod writer;
