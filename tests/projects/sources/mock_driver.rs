//! An NVIDIA driver that never gets as far as a working GPU. `MOCK_DRIVER` says what is wrong with it.
#![allow(non_snake_case)]

use std::ffi::{CStr, c_char};

fn is(fault: &str) -> bool {
    std::env::var("MOCK_DRIVER").is_ok_and(|asked| asked == fault)
}

fn give<T>(place: &mut T, value: T) -> u32 {
    *place = value;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: &mut i32) -> u32 {
    give(version, if is("old") { 10_020 } else { 13_000 })
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_: u32) -> u32 {
    match () {
        () if std::env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|visible| visible.is_empty()) => 100,
        () if is("unknown code") => 4321,
        () => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(code: u32, name: &mut *const c_char) -> u32 {
    let known: &CStr = match code {
        2 => c"CUDA_ERROR_OUT_OF_MEMORY",
        100 => c"CUDA_ERROR_NO_DEVICE",
        _ => return 1,
    };
    give(name, known.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: &mut i32) -> u32 {
    give(count, i32::from(!is("no GPU")))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: &mut i32, number: i32) -> u32 {
    give(device, number)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: &mut i32, _: u32, _: i32) -> u32 {
    give(value, if is("old GPU") { 6 } else { 9 })
}

/// Another program has taken all the memory, so there is no room for a context.
#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(_: *mut usize, _: i32) -> u32 {
    2
}

macro_rules! never_called {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            panic!("{} was called without a context", stringify!($name));
        }
    )*};
}
