//! Where data lives and when it moves, checked on every back end, and to the byte on a device.
//!
//! Like the conformance suite, whose harness it shares, it can be copied to a machine with a GPU.

#[allow(dead_code, unused_imports, reason = "the other suite uses the rest")]
#[path = "../conformance/harness/mod.rs"]
mod harness;
mod loops;
mod support;

mod array_loops;
mod arrays;
mod chunks;
mod endurance;
mod limits;
mod pinned;
mod queues;
mod reports;
mod solvers;
mod threads;
mod vec_like;
mod views;

mod aliases;
mod asynchronous;
mod exits;
mod host_uses;
mod owners;
mod panics;
mod queued_panics;
mod random;
mod regions;
mod swaps;
