//! Checks `analyse` on the loops that people write, and on random ones against brute force.

mod arithmetic;
mod builder;
mod extents;
mod grids;
mod interpreter;
mod patterns;
mod random;
mod ranges;
mod triangles;
