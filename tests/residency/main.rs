//! Where data lives and when it moves, checked on every back end, and to the byte on a device.
//!
//! Like the conformance suite, whose harness it shares, it can be copied to a machine with a GPU.

#[allow(dead_code, unused_imports, reason = "the other suite uses the rest")]
#[path = "../conformance/harness/mod.rs"]
mod harness;
mod loops;
mod support;

mod aliases;
mod array_loops;
mod arrays;
mod asynchronous;
mod auto;
mod callers;
mod chunks;
mod closures;
mod disguises;
mod endurance;
mod exits;
mod faults;
mod full_gpu;
mod graphs;
mod host_uses;
mod lenders;
mod limits;
mod moves;
mod owners;
mod panics;
mod pinned;
mod pipelines;
mod presence;
#[cfg(unix)]
mod processes;
mod queued_panics;
mod queues;
mod random;
mod regions;
mod reports;
mod scalars;
mod scratch;
mod second_names;
mod several;
mod solvers;
mod spellings;
mod swaps;
mod threads;
mod traces;
mod unawaited;
mod unseen_uses;
mod vec_like;
mod views;
