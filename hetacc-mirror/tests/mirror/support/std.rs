//! A stand-in for `std` with no float methods, so that dependencies do not compile as they are.
#![no_std]

extern crate alloc as heap;
extern crate hetacc_kernels;

pub use core::*;
pub use heap::{boxed, collections, string, vec};

pub mod prelude {
    macro_rules! editions {
        ($($edition:ident)*) => {$(
            pub mod $edition {
                pub use core::prelude::$edition::*;
                pub use heap::{boxed::Box, format, string::String, vec, vec::Vec};
            }
        )*};
    }
    editions!(rust_2015 rust_2018 rust_2021 rust_2024);
}

struct NoHeap;

unsafe extern "C" {
    safe fn hetacc_allocate() -> *mut u8;
}

// SAFETY: no kernel that allocates is ever built.
unsafe impl core::alloc::GlobalAlloc for NoHeap {
    unsafe fn alloc(&self, _: core::alloc::Layout) -> *mut u8 {
        hetacc_allocate()
    }

    unsafe fn dealloc(&self, _: *mut u8, _: core::alloc::Layout) {}
}

#[global_allocator]
static HEAP: NoHeap = NoHeap;
