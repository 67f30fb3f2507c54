//! The device library of hetacc: what drives a loop's iterations, on the GPU and on the CPU.
//!
//! Only hetacc's runtime and the shims that its compiler writes use this crate. It has no stable interface.
#![no_std]
#![allow(
    clippy::too_many_arguments,
    reason = "a driver takes a closure for each stage of a body"
)]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(
        asm_experimental_arch,
        const_eval_select,
        core_float_math,
        core_intrinsics,
        stmt_expr_attributes,
        stdarch_nvptx
    ),
    allow(internal_features)
)]

#[cfg(test)]
extern crate alloc;

/// Runs `$visit` with 0 to `$count - 1` as constants. A GPU keeps an array in registers only if
/// every index into it is one, and the compiler unrolls a loop too late for that.
///
/// The first number is the most that `$count` can be. Each step up to it takes time in the build of
/// each kernel, used or not.
macro_rules! unrolled {
    (2: $($rest:tt)*) => { unrolled!([0 1] 2, $($rest)*) };
    (4: $($rest:tt)*) => { unrolled!([0 1 2 3] 4, $($rest)*) };
    (6: $($rest:tt)*) => { unrolled!([0 1 2 3 4 5] 6, $($rest)*) };
    (8: $($rest:tt)*) => { unrolled!([0 1 2 3 4 5 6 7] 8, $($rest)*) };
    (16: $($rest:tt)*) => { unrolled!([0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] 16, $($rest)*) };
    (32: $($rest:tt)*) => {
        unrolled!([0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31] 32, $($rest)*)
    };
    ([$($each:literal)*] $most:literal, $count:expr, |$k:ident| $visit:block) => {{
        const { assert!($count <= $most) };
        $(
            #[allow(unconditional_panic, arithmetic_overflow, reason = "in steps that are not used")]
            if const { $each < $count } {
                let $k: usize = $each;
                $visit
            }
        )*
    }};
}

pub mod atomic;
#[cfg(not(target_arch = "nvptx64"))]
pub mod cpu;
pub mod fold;
pub mod frame;
#[cfg(target_arch = "nvptx64")]
pub mod gpu;
pub mod grid;
pub mod math;
pub mod record;
pub mod shadow;
pub mod sort;
pub mod step;

/// This package's folder, from which the macro compiles it for the device.
#[cfg(not(target_arch = "nvptx64"))]
pub const FOLDER: &str = env!("CARGO_MANIFEST_DIR");

/// The `cfg`s that the build script set, which the build for the device needs too.
#[cfg(not(target_arch = "nvptx64"))]
pub const CFGS: &[&str] = &[
    #[cfg(accurate_inverse_hyperbolics)]
    "accurate_inverse_hyperbolics",
];
