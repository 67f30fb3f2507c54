//! Runs ordinary Rust loops on the GPU.
