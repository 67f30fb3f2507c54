#![no_std]

pub use hetacc_macros::{Answer, offload};
