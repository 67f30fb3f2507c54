//! The crate `hetacc` as device code sees it.
#![no_std]

pub use hetacc_macros::offload;
