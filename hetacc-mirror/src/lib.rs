//! Compiles the part of a user's crate that hetacc's kernels reach for the GPU.
