//! Loads the driver's library, and finds the functions that hetacc calls.
//!
//! Their signatures, and all types and constants, are `cudarc`'s. Two things are not:
//!
//! - A result is read as a number. `cudarc` reads it as an enum, so a newer
//!   driver's new code would be undefined behaviour.
//! - The library is opened here. `cudarc` panics where it or a function is missing, and hetacc
//!   falls back to the CPU.

use crate::support::fork::Process;
use cudarc::driver::sys::CUresult;
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::sync::OnceLock;

/// CUDA 11.2 has memory pools, and reads PTX 7.0.
const OLDEST_VERSION: c_int = 11_020;
/// `libcuda.so` comes last, since that is also the name of the toolkit's stub.
const FILES: &[&str] = match cfg!(windows) {
    true => &["nvcuda.dll"],
    false => &["libcuda.so.1", "libcuda.so"],
};

pub(super) type Code = c_uint;

pub(super) const SUCCESS: Code = CUresult::CUDA_SUCCESS as Code;

macro_rules! functions {
    ($($name:ident),* $(,)?) => {
        #[allow(non_snake_case, reason = "these are NVIDIA's names")]
        pub(super) struct Library {
            loaded_by: Process,
            $(pub(super) $name: Address,)*
        }

        impl Library {
            fn of(file: &'static libloading::Library) -> Result<Library, String> {
                Ok(Library { loaded_by: Process::current(), $($name: find(file, stringify!($name))?,)* })
            }
        }
    };
}

functions! {
    cuInit,
    cuGetErrorName,
    cuDeviceGetCount,
    cuDeviceGet,
    cuDeviceGetName,
    cuDeviceGetPCIBusId,
    cuDeviceGetAttribute,
    cuDeviceCanAccessPeer,
    cuDeviceGetP2PAttribute,
    cuDevicePrimaryCtxRetain,
    cuCtxPushCurrent_v2,
    cuCtxPopCurrent_v2,
    cuCtxSynchronize,
    cuCtxEnablePeerAccess,
    cuCtxGetLimit,
    cuCtxSetLimit,
    cuModuleLoadDataEx,
    cuModuleGetFunction,
    cuFuncGetAttribute,
    cuLaunchKernel,
    cuGraphCreate,
    cuGraphAddKernelNode,
    cuGraphInstantiate_v2,
    cuGraphExecKernelNodeSetParams,
    cuGraphLaunch,
    cuGraphExecDestroy,
    cuGraphDestroy,
    cuMemGetInfo_v2,
    cuMemAlloc_v2,
    cuMemFree_v2,
    cuMemHostAlloc,
    cuMemHostRegister_v2,
    cuMemHostUnregister,
    cuMemPoolCreate,
    cuMemPoolSetAttribute,
    cuMemPoolTrimTo,
    cuMemAllocFromPoolAsync,
    cuMemFreeAsync,
    cuMemcpyHtoDAsync_v2,
    cuMemcpyDtoHAsync_v2,
    cuMemcpyDtoDAsync_v2,
    cuMemcpyPeerAsync,
    cuMemsetD8Async,
    cuStreamCreate,
    cuStreamQuery,
    cuStreamSynchronize,
    cuStreamWaitEvent,
    cuEventCreate,
    cuEventRecord,
    cuEventQuery,
    cuEventSynchronize,
    cuEventElapsedTime,
}

/// A function of the driver's, without its signature.
#[derive(Clone, Copy)]
pub(super) struct Address(unsafe extern "system" fn());

impl Address {
    /// # Safety
    ///
    /// `F` is a pointer to a function with this one's signature.
    pub(super) unsafe fn typed<F: Copy>(self) -> F {
        // SAFETY: all pointers to functions have one size, and `F` describes this one.
        unsafe { std::mem::transmute_copy(&self.0) }
    }
}

/// The function at `address`, with the parameters that `cudarc` declares under this name, and a [`Code`] as
/// its result. It needs an `unsafe` block, and a placeholder's name for each parameter.
macro_rules! declared {
    ($address:expr, $name:ident($($parameter:ident)*)) => {{
        let function: unsafe extern "system" fn($(library::declared!(@any $parameter)),*) -> library::Code = $address.typed();
        // This is never called. It only lets rustc infer each type.
        let _ = |$($parameter),*| (cudarc::driver::sys::$name($($parameter),*), function($($parameter),*));
        function
    }};
    (@any $parameter:ident) => { _ };
}
pub(super) use declared;

static FOUND: OnceLock<Result<Library, String>> = OnceLock::new();

impl Library {
    /// The driver, or why it cannot be used.
    pub(super) fn find() -> &'static Result<Library, String> {
        FOUND.get_or_init(Library::load)
    }

    /// Whether this process is a fork of one that had loaded it. The driver's threads and mappings
    /// are gone then, and it cannot be started again.
    #[inline]
    pub(super) fn is_inherited() -> bool {
        matches!(FOUND.get(), Some(Ok(library)) if !library.loaded_by.is_current())
    }

    pub(super) fn found() -> &'static Library {
        (Library::find().as_ref()).expect("no call is made without a driver")
    }

    fn load() -> Result<Library, String> {
        // SAFETY: a library of that name is NVIDIA's driver, and it is never unloaded.
        unsafe {
            let file = (FILES.iter()).find_map(|&name| libloading::Library::new(name).ok());
            let file = Box::leak(Box::new(file.ok_or("no NVIDIA driver was found")?));
            // An old one lacks functions, and its age is the cause to give.
            let get_version: unsafe extern "system" fn(*mut c_int) -> Code =
                find(file, "cuDriverGetVersion")?.typed();
            let mut version = 0;
            if get_version(&mut version) == SUCCESS && version < OLDEST_VERSION {
                let major = version / 1000;
                let minor = version % 1000 / 10;
                return Err(format!(
                    "the driver has CUDA {major}.{minor}, and hetacc needs 11.2"
                ));
            }
            Library::of(file)
        }
    }

    pub(super) fn name_of(&self, code: Code) -> String {
        let mut name = std::ptr::null();
        // SAFETY: this is its signature, but for a number in place of the enum. Any code may be asked
        // about, and a name is a constant of the driver's.
        unsafe {
            let get_name: unsafe extern "system" fn(Code, *mut *const c_char) -> Code =
                self.cuGetErrorName.typed();
            match get_name(code, &mut name) == SUCCESS && !name.is_null() {
                true => CStr::from_ptr(name).to_string_lossy().into(),
                false => format!("error {code}"),
            }
        }
    }
}

fn find(file: &'static libloading::Library, name: &str) -> Result<Address, String> {
    // SAFETY: the library stays loaded, and nothing is called until it has its true signature.
    let found = unsafe { file.get(name) };
    found
        .map(|function| Address(*function))
        .map_err(|_| format!("the NVIDIA driver lacks `{name}`"))
}
