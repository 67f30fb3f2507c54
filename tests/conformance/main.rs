//! The language's contract, checked on every back end with the serial loop as the oracle.
//!
//! The binary needs neither cargo nor the sources, so it can be copied to a machine with a GPU.
//! Without a GPU those cases are skipped, unless `HETACC_REQUIRE_GPU=1` makes that a failure.
//! The simulator does not count for that, and `HETACC_REQUIRE_GPU=simulated` insists on it.

#[cfg(not(only_sample))]
mod groups;
#[cfg_attr(only_sample, allow(dead_code, unused_imports))]
mod harness;

mod addresses;
mod atomics;
mod float_arithmetic;
#[cfg(not(only_sample))]
mod iterator_nests;
#[cfg(not(only_sample))]
mod launches;
#[cfg(not(only_sample))]
mod long_rows;
mod panicking_orders;
mod panics;
#[cfg(not(only_sample))]
mod rearranged;
mod reductions;
mod scans;
#[cfg(not(only_sample))]
mod verdicts;
#[cfg(not(only_sample))]
mod windows;

// CI has the time to build these with only one toolchain. The above depend the most on the compiler.
#[cfg(not(only_sample))]
mod bodies;
#[cfg(not(only_sample))]
mod captures;
#[cfg(not(only_sample))]
mod cpu_orders;
#[cfg(not(only_sample))]
mod custom_reductions;
#[cfg(not(only_sample))]
mod deep_copies;
#[cfg(not(only_sample))]
mod dependencies;
#[cfg(not(only_sample))]
mod fallbacks;
#[cfg(not(only_sample))]
mod fast_math;
#[cfg(not(only_sample))]
mod flat_loops;
#[cfg(not(only_sample))]
mod float_methods;
#[cfg(not(only_sample))]
mod fusion;
#[cfg(not(only_sample))]
mod generics;
#[cfg(not(only_sample))]
mod grid_iterators;
#[cfg(not(only_sample))]
mod grid_patterns;
#[cfg(not(only_sample))]
mod halves;
#[cfg(not(only_sample))]
mod headers;
#[cfg(not(only_sample))]
mod independent;
#[cfg(not(only_sample))]
mod inference;
#[cfg(not(only_sample))]
mod inner_shapes;
#[cfg(not(only_sample))]
mod irregular_patterns;
#[cfg(not(only_sample))]
mod iterators;
#[cfg(not(only_sample))]
mod known_answers;
#[cfg(not(only_sample))]
mod layouts;
#[cfg(not(only_sample))]
mod local_items;
#[cfg(not(only_sample))]
mod macros;
#[cfg(not(only_sample))]
mod maps;
#[cfg(not(only_sample))]
mod marking;
#[cfg(not(only_sample))]
mod methods;
#[cfg(not(only_sample))]
mod namesakes;
#[cfg(all(feature = "ndarray", not(only_sample)))]
mod ndarrays;
#[cfg(not(only_sample))]
mod near_races;
#[cfg(not(only_sample))]
mod nests;
#[cfg(not(only_sample))]
mod own_types;
#[cfg(not(only_sample))]
mod pivots;
#[cfg(not(only_sample))]
mod reports;
#[cfg(not(only_sample))]
mod scratch;
#[cfg(not(only_sample))]
mod shadows;
#[cfg(not(only_sample))]
mod shapes;
#[cfg(not(only_sample))]
mod spellings;
#[cfg(not(only_sample))]
mod threads;
#[cfg(not(only_sample))]
mod transfers;
#[cfg(not(only_sample))]
mod triangles;
#[cfg(not(only_sample))]
mod user_items;
#[cfg(not(only_sample))]
mod vectors;
#[cfg(not(only_sample))]
mod watchdog;
