//! The language's contract, checked on every back end with the serial loop as the oracle.
//!
//! The binary needs neither cargo nor the sources, so it can be copied to a machine with a GPU.
//! Without a GPU those cases are skipped, unless `HETACC_REQUIRE_GPU=1` makes that a failure.

#[cfg_attr(only_optimised, allow(dead_code, unused_imports))]
mod harness;

mod addresses;
mod atomics;
mod cpu_orders;
mod float_arithmetic;
mod inner_shapes;
mod panics;
mod reductions;
mod scans;
mod threads;

// CI has the time to build these only for debug. The above depend the most on optimisation and overflow.
#[cfg(not(only_optimised))]
mod bodies;
#[cfg(not(only_optimised))]
mod captures;
#[cfg(not(only_optimised))]
mod custom_reductions;
#[cfg(not(only_optimised))]
mod dependencies;
#[cfg(not(only_optimised))]
mod fallbacks;
#[cfg(not(only_optimised))]
mod fast_math;
#[cfg(not(only_optimised))]
mod float_methods;
#[cfg(not(only_optimised))]
mod fusion;
#[cfg(not(only_optimised))]
mod generics;
#[cfg(not(only_optimised))]
mod grid_patterns;
#[cfg(not(only_optimised))]
mod headers;
#[cfg(not(only_optimised))]
mod independent;
#[cfg(not(only_optimised))]
mod irregular_patterns;
#[cfg(not(only_optimised))]
mod iterators;
#[cfg(not(only_optimised))]
mod known_answers;
#[cfg(not(only_optimised))]
mod layouts;
#[cfg(not(only_optimised))]
mod local_items;
#[cfg(not(only_optimised))]
mod macros;
#[cfg(not(only_optimised))]
mod marking;
#[cfg(not(only_optimised))]
mod methods;
#[cfg(not(only_optimised))]
mod namesakes;
#[cfg(all(feature = "ndarray", not(only_optimised)))]
mod ndarrays;
#[cfg(not(only_optimised))]
mod near_races;
#[cfg(not(only_optimised))]
mod nests;
#[cfg(not(only_optimised))]
mod reports;
#[cfg(not(only_optimised))]
mod shapes;
#[cfg(not(only_optimised))]
mod spellings;
#[cfg(not(only_optimised))]
mod transfers;
#[cfg(not(only_optimised))]
mod user_items;
#[cfg(not(only_optimised))]
mod vectors;
#[cfg(not(only_optimised))]
mod watchdog;
