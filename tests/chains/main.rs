//! Chains, whole slices and loops that push. The oracle is the same function without its mark.
//!
//! It is a suite of its own, since each chain that is declined costs a whole crate one more run of rustc.

#[allow(dead_code, unused_imports, reason = "the other suites use the rest")]
#[path = "../conformance/harness/mod.rs"]
mod harness;

use crate::harness::*;
use hetacc::Device;
use std::fmt::Debug;

const LEN: usize = 3000;

/// Defines each function as it is in `plain`, and with a mark in `marked`.
macro_rules! twice {
    ($($function:item)*) => {
        mod plain {
            use super::*;
            $($function)*
        }
        mod marked {
            use super::*;
            $(#[offload] $function)*
        }
    };
}

/// Asserts that both give one result everywhere, and that so many chains are offloaded.
macro_rules! agree {
    ($chains:literal, $function:ident($($argument:expr),*)) => {
        agree($chains, plain::$function($($argument),*), || marked::$function($($argument),*))
    };
}

mod arrays;
mod collections;
mod iterators;
mod slices;

#[track_caller]
fn agree<T: Debug>(chains: u64, expected: T, case: impl Fn() -> T) {
    assert_same_bits(&Device::SERIAL, &same(&case), &expected);
    let (_, report) = run_on(&Device::EMULATED, case);
    assert_eq!(
        report.loops.iter().map(|row| row.calls).sum::<u64>(),
        chains,
        "{report}"
    );
}
