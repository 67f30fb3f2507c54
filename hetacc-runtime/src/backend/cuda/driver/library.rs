//! The driver's library, and the part of its C interface that hetacc uses.
//!
//! This is not `cudarc`'s, for two reasons. Cargo would merge its features with those of a user's own
//! `cudarc`, and they change its functions and how it links. And it reads results into an enum, which
//! a newer driver's new error makes undefined behaviour.

use crate::support::fork::Process;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

/// CUDA 11.2 has memory pools, and reads PTX 7.0.
const OLDEST_VERSION: c_int = 11_020;
/// `libcuda.so` comes last, since that is also the name of the toolkit's stub.
const FILES: &[&str] = match cfg!(windows) {
    true => &["nvcuda.dll"],
    false => &["libcuda.so.1", "libcuda.so"],
};

pub(super) type Code = c_uint;
pub(super) type Device = c_int;
pub(super) type Address = u64;
pub(super) type Handle = *mut c_void;

macro_rules! constants {
    ($($name:ident = $value:literal, as $own:expr;)*) => {
        $(pub(super) const $name: c_uint = $value;)*

        #[test]
        fn the_constants_are_those_of_nvidias_header() {
            use cudarc::driver::sys::{CUdevice_attribute::*, CUresult::*, *};
            $(assert_eq!($name, $own as c_uint, stringify!($name));)*
        }
    };
}

constants! {
    SUCCESS = 0, as CUDA_SUCCESS;
    OUT_OF_MEMORY = 2, as CUDA_ERROR_OUT_OF_MEMORY;
    NOT_INITIALISED = 3, as CUDA_ERROR_NOT_INITIALIZED;
    NOT_READY = 600, as CUDA_ERROR_NOT_READY;
    TIMED_OUT = 702, as CUDA_ERROR_LAUNCH_TIMEOUT;
    ALREADY_PEERS = 704, as CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    MULTIPROCESSORS = 16, as CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
    HAS_WATCHDOG = 17, as CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT;
    MEMORY_KILOHERTZ = 36, as CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE;
    MEMORY_BUS_BITS = 37, as CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH;
    ARCHITECTURE = 75, as CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    REACHES_PINNED = 91, as CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM;
    HAS_POOLS = 115, as CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
    LINK_RANK = 1, as CUdevice_P2PAttribute::CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK;
    FRAME_BYTES = 3, as CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
    STACK_BYTES = 0, as CUlimit::CU_LIMIT_STACK_SIZE;
    NON_BLOCKING = 1, as CUstream_flags::CU_STREAM_NON_BLOCKING;
    UNTIMED = 2, as CUevent_flags::CU_EVENT_DISABLE_TIMING;
    ALLOCATE_MAPPED = 2, as CU_MEMHOSTALLOC_DEVICEMAP;
    PIN_FOR_ALL = 1, as CU_MEMHOSTREGISTER_PORTABLE;
    PIN_MAPPED = 2, as CU_MEMHOSTREGISTER_DEVICEMAP;
    ERROR_LOG = 5, as CUjit_option::CU_JIT_ERROR_LOG_BUFFER;
    ERROR_LOG_BYTES = 6, as CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES;
    UNMANAGED = 1, as CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    ON_DEVICE = 1, as CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    BYTES_TO_KEEP = 4, as CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
}

#[repr(C)]
pub(super) struct Location {
    pub(super) kind: c_uint,
    pub(super) device: Device,
}

#[repr(C)]
pub(super) struct PoolProperties {
    pub(super) kind: c_uint,
    pub(super) shared_as: c_uint,
    pub(super) location: Location,
    /// Zero is the default of each.
    pub(super) others: [u64; 9],
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case, reason = "these are NVIDIA's names")]
        pub(super) struct Library {
            pub(super) loaded_by: Process,
            $(pub(super) $name: unsafe extern "system" fn($($parameter),*) -> Code,)*
        }

        impl Library {
            /// # Safety
            ///
            /// The file is NVIDIA's driver.
            unsafe fn of(file: &'static libloading::Library) -> Result<Library, String> {
                // SAFETY: by the contract, each has the type that is stated for it.
                Ok(unsafe { Library { loaded_by: Process::current(), $($name: find(file, stringify!($name))?,)* } })
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuGetErrorName(Code, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut Device, c_int);
    cuDeviceGetName(*mut c_char, c_int, Device);
    cuDeviceGetPCIBusId(*mut c_char, c_int, Device);
    cuDeviceGetAttribute(*mut c_int, c_uint, Device);
    cuDeviceCanAccessPeer(*mut c_int, Device, Device);
    cuDeviceGetP2PAttribute(*mut c_int, c_uint, Device, Device);
    cuDevicePrimaryCtxRetain(*mut Handle, Device);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuCtxSynchronize();
    cuCtxEnablePeerAccess(Handle, c_uint);
    cuCtxGetLimit(*mut usize, c_uint);
    cuCtxSetLimit(c_uint, usize);
    cuModuleLoadDataEx(*mut Handle, *const c_char, c_uint, *mut c_uint, *mut *mut c_void);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuFuncGetAttribute(*mut c_int, c_uint, Handle);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *mut c_void
    );
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut Address, usize);
    cuMemFree_v2(Address);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemHostRegister_v2(*mut c_void, usize, c_uint);
    cuMemHostUnregister(*mut c_void);
    cuMemPoolCreate(*mut Handle, *const PoolProperties);
    cuMemPoolSetAttribute(Handle, c_uint, *mut c_void);
    cuMemPoolTrimTo(Handle, usize);
    cuMemAllocFromPoolAsync(*mut Address, usize, Handle, Handle);
    cuMemFreeAsync(Address, Handle);
    cuMemcpyHtoDAsync_v2(Address, *const c_void, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut c_void, Address, usize, Handle);
    cuMemcpyDtoDAsync_v2(Address, Address, usize, Handle);
    cuMemcpyPeerAsync(Address, Handle, Address, Handle, usize, Handle);
    cuMemsetD8Async(Address, u8, usize, Handle);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamQuery(Handle);
    cuStreamSynchronize(Handle);
    cuStreamWaitEvent(Handle, Handle, c_uint);
    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventSynchronize(Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);
}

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
                find(file, "cuDriverGetVersion")?;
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
        // SAFETY: any code may be asked about, and a name is a constant of the driver's.
        unsafe {
            match (self.cuGetErrorName)(code, &mut name) == SUCCESS && !name.is_null() {
                true => CStr::from_ptr(name).to_string_lossy().into(),
                false => format!("error {code}"),
            }
        }
    }
}

/// # Safety
///
/// The function of that name has the type `F`.
unsafe fn find<F: Copy>(file: &'static libloading::Library, name: &str) -> Result<F, String> {
    // SAFETY: by the contract, and the library stays loaded.
    let found = unsafe { file.get::<F>(name) };
    (found.map(|function| *function)).map_err(|_| format!("the NVIDIA driver lacks `{name}`"))
}

#[test]
fn the_structs_are_laid_out_as_in_nvidias_header() {
    use cudarc::driver::sys::CUmemPoolProps;
    use std::alloc::Layout;
    use std::mem::offset_of;
    assert_eq!(
        Layout::new::<PoolProperties>(),
        Layout::new::<CUmemPoolProps>()
    );
    assert_eq!(
        offset_of!(PoolProperties, location),
        offset_of!(CUmemPoolProps, location)
    );
}
