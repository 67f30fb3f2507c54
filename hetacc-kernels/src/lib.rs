//! The device library of hetacc.
#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(asm_experimental_arch, auto_traits, core_intrinsics, negative_impls, stdarch_nvptx),
    allow(internal_features)
)]

pub mod math;
