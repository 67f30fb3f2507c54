//! The language's contract, checked on every back end with the serial loop as the oracle.
//!
//! The binary needs neither cargo nor the sources, so it can be copied to a machine with a GPU.
//! Without a GPU those cases are skipped, unless `HETACC_REQUIRE_GPU=1` makes that a failure.

mod harness;

mod atomics;
mod bodies;
mod captures;
mod cpu_orders;
mod custom_reductions;
mod dependencies;
mod fallbacks;
mod fast_math;
mod float_arithmetic;
mod float_methods;
mod fusion;
mod generics;
mod grid_patterns;
mod headers;
mod independent;
mod inner_shapes;
mod irregular_patterns;
mod iterators;
mod known_answers;
mod macros;
mod marking;
mod methods;
#[cfg(feature = "ndarray")]
mod ndarrays;
mod nests;
mod panics;
mod reductions;
mod reports;
mod scans;
mod shapes;
mod threads;
mod transfers;
mod user_items;
mod vectors;
