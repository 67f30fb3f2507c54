//! The calls that hetacc makes to NVIDIA's driver, each with its result checked.

use crate::backend::Route;
use cudarc::driver::sys::{self, CUresult};
use std::ffi::{CStr, c_void};
use std::time::Duration;
use std::{fmt, ptr};

/// CUDA 11.2 has memory pools, and reads PTX 7.0.
const OLDEST_DRIVER: i32 = 11_020;
/// Kernels are built for `sm_70`.
const OLDEST_ARCHITECTURE: i32 = 7;

/// A driver call that failed.
pub(super) struct Error {
    call: &'static str,
    code: CUresult,
    log: String,
}

impl Error {
    pub(super) fn is_out_of_memory(&self) -> bool {
        self.code == CUresult::CUDA_ERROR_OUT_OF_MEMORY
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} gave {:?}", self.call, self.code)?;
        self.log
            .lines()
            .try_for_each(|line| write!(formatter, "; {line}"))
    }
}

macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match sys::$function($($argument),*) {
            CUresult::CUDA_SUCCESS => Ok(()),
            code => Err(Error { call: stringify!($function), code, log: String::new() }),
        }
    };
}

/// Calls a function whose first parameter receives its result.
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = std::mem::zeroed();
        call!($function(&mut result, $($argument),*)).map(|()| result)
    }};
}

macro_rules! handles {
    ($($name:ident($raw:ty);)*) => {$(
        /// Lives as long as the process. It is used with its context entered.
        #[derive(Clone, Copy)]
        pub(super) struct $name($raw);
        // SAFETY: the driver's handles may be used from any thread.
        unsafe impl Send for $name {}
        // SAFETY: and from several at once.
        unsafe impl Sync for $name {}
    )*};
}

handles! {
    Context(sys::CUcontext);
    Pool(sys::CUmemoryPool);
    Stream(sys::CUstream);
    Event(sys::CUevent);
    Function(sys::CUfunction);
}

pub(super) struct Started {
    pub(super) context: Context,
    /// `None` where the system has no memory pools.
    pub(super) pool: Option<Pool>,
    pub(super) reaches_pinned: bool,
}

/// Starts the first GPU.
pub(super) fn start() -> Result<Started, String> {
    use sys::CUdevice_attribute as Attribute;
    let no_gpu = |error: Error| format!("no usable GPU was found ({error})");
    // SAFETY: loading the driver's library runs only NVIDIA's code. No other call is made unless
    // it is there, and each is given valid places for its results.
    unsafe {
        if !sys::is_culib_present() {
            return Err(String::from("no NVIDIA driver was found"));
        }
        let version = get!(cuDriverGetVersion()).map_err(no_gpu)?;
        if version < OLDEST_DRIVER {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return Err(format!(
                "the driver has CUDA {major}.{minor}, and hetacc needs 11.2"
            ));
        }
        call!(cuInit(0)).map_err(no_gpu)?;
        let device = get!(cuDeviceGet(0)).map_err(no_gpu)?;
        let attribute = |which| get!(cuDeviceGetAttribute(which, device)).map_err(no_gpu);
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        if major < OLDEST_ARCHITECTURE {
            return Err(format!(
                "the GPU has compute capability {major}.x, and hetacc needs 7.0"
            ));
        }
        let context = Context(get!(cuDevicePrimaryCtxRetain(device)).map_err(no_gpu)?);
        let _entered = context.enter().map_err(no_gpu)?;
        let has_pools = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        let pool = has_pools
            .then(|| Pool::new(device))
            .transpose()
            .map_err(no_gpu)?;
        let reaches_pinned =
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)? != 0;
        Ok(Started {
            context,
            pool,
            reaches_pinned,
        })
    }
}

/// This thread's context until it is dropped, when the user's own comes back.
pub(super) struct Entered(std::marker::PhantomData<*const ()>);

impl Context {
    pub(super) fn enter(self) -> Result<Entered, Error> {
        // SAFETY: the context is never released.
        unsafe { call!(cuCtxPushCurrent_v2(self.0)) }.map(|()| Entered(std::marker::PhantomData))
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: this undoes the push. It can fail only if the driver is shutting down.
        let _ = unsafe { get!(cuCtxPopCurrent_v2()) };
    }
}

impl Entered {
    /// A stream that does not wait for the default one.
    pub(super) fn stream(&self) -> Result<Stream, Error> {
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: a context is entered.
        unsafe { get!(cuStreamCreate(flags)) }.map(Stream)
    }

    pub(super) fn event(&self, is_timed: bool) -> Result<Event, Error> {
        let flags = match is_timed {
            true => sys::CUevent_flags::CU_EVENT_DEFAULT,
            false => sys::CUevent_flags::CU_EVENT_DISABLE_TIMING,
        };
        // SAFETY: a context is entered.
        unsafe { get!(cuEventCreate(flags as u32)) }.map(Event)
    }

    /// A word of the host's that kernels can write by the same address. It is never freed.
    pub(super) fn mapped_word(&self) -> Result<*mut u32, Error> {
        let flags = sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: a context is entered.
        unsafe { get!(cuMemHostAlloc(size_of::<u32>(), flags)) }.map(<*mut c_void>::cast)
    }

    /// Waits for all streams.
    pub(super) fn wait(&self) -> Result<(), Error> {
        // SAFETY: a context is entered.
        unsafe { call!(cuCtxSynchronize()) }
    }

    /// # Safety
    ///
    /// The pages stay allocated until they are unpinned.
    pub(super) unsafe fn pin(&self, pages: *mut u8, bytes: usize) -> Result<(), Error> {
        let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: by the contract.
        unsafe { call!(cuMemHostRegister_v2(pages.cast(), bytes, flags)) }
    }

    /// # Safety
    ///
    /// The pages are pinned, and no work uses them.
    pub(super) unsafe fn unpin(&self, pages: *mut u8) -> Result<(), Error> {
        // SAFETY: by the contract.
        unsafe { call!(cuMemHostUnregister(pages.cast())) }
    }

    /// Device memory that any stream may use at once.
    pub(super) fn allocate(&self, bytes: usize) -> Result<*mut u8, Error> {
        // SAFETY: a context is entered.
        unsafe { get!(cuMemAlloc_v2(bytes)) }.map(pointer)
    }

    /// # Safety
    ///
    /// `memory` is from `allocate`, and no work uses it any more.
    pub(super) unsafe fn free(&self, memory: *mut u8) -> Result<(), Error> {
        // SAFETY: by the contract.
        unsafe { call!(cuMemFree_v2(address(memory))) }
    }

    /// Compiles a module for this GPU, and finds its entry.
    pub(super) fn load(&self, ptx: &CStr) -> Result<Function, Error> {
        use sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
        let mut log = [0u8; 2048];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(log.len() - 1),
        ];
        // SAFETY: the text ends in a NUL, and each option has its value.
        let loaded = unsafe {
            get!(cuModuleLoadDataEx(
                ptx.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
            .and_then(|module| get!(cuModuleGetFunction(module, c"kernel".as_ptr())))
        };
        let log = CStr::from_bytes_until_nul(&log)
            .unwrap_or_default()
            .to_string_lossy()
            .into();
        loaded.map(Function).map_err(|error| Error { log, ..error })
    }

    /// Gives each thread at least this much stack.
    pub(super) fn reserve_stack(&self, bytes: usize) -> Result<(), Error> {
        let limit = sys::CUlimit::CU_LIMIT_STACK_SIZE;
        // SAFETY: a context is entered.
        unsafe {
            match get!(cuCtxGetLimit(limit))? {
                enough if enough >= bytes => Ok(()),
                _ => call!(cuCtxSetLimit(limit, bytes)),
            }
        }
    }
}

impl Pool {
    /// # Safety
    ///
    /// The device's context is entered.
    unsafe fn new(device: sys::CUdevice) -> Result<Pool, Error> {
        let mut threshold = u64::MAX;
        let keep = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: zero is the default of each property, and the attribute takes a `u64`.
        unsafe {
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            properties.location.id = device;
            let pool = get!(cuMemPoolCreate(&properties))?;
            // Otherwise the pool gives its memory back at every wait.
            call!(cuMemPoolSetAttribute(
                pool,
                keep,
                (&raw mut threshold).cast()
            ))?;
            Ok(Pool(pool))
        }
    }

    /// Device memory for the work that follows in `stream`.
    pub(super) fn allocate(self, bytes: usize, stream: Stream) -> Result<*mut u8, Error> {
        // SAFETY: both handles are valid.
        unsafe { get!(cuMemAllocFromPoolAsync(bytes, self.0, stream.0)) }.map(pointer)
    }

    /// Gives the memory that is not in use back to the system.
    pub(super) fn trim(self) -> Result<(), Error> {
        // SAFETY: the handle is valid.
        unsafe { call!(cuMemPoolTrimTo(self.0, 0)) }
    }
}

/// Each unsafe method needs its memory to be valid until the stream has done the work.
impl Stream {
    pub(super) unsafe fn copy(
        self,
        route: Route,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Error> {
        let (target, source, stream) = (address(to), address(from), self.0);
        // SAFETY: by the contract above.
        unsafe {
            match route {
                Route::Up => call!(cuMemcpyHtoDAsync_v2(target, from.cast(), bytes, stream)),
                Route::Down => call!(cuMemcpyDtoHAsync_v2(to.cast(), source, bytes, stream)),
                Route::Within => call!(cuMemcpyDtoDAsync_v2(target, source, bytes, stream)),
            }
        }
    }

    pub(super) unsafe fn clear(self, memory: *mut u8, bytes: usize) -> Result<(), Error> {
        // SAFETY: by the contract above.
        unsafe { call!(cuMemsetD8Async(address(memory), 0, bytes, self.0)) }
    }

    /// Returns memory to its pool.
    pub(super) unsafe fn free(self, memory: *mut u8) -> Result<(), Error> {
        // SAFETY: by the contract above.
        unsafe { call!(cuMemFreeAsync(address(memory), self.0)) }
    }

    /// `parameters` point to the function's parameters, which are copied at once.
    pub(super) unsafe fn launch(
        self,
        function: Function,
        (blocks, threads): (u32, u32),
        parameters: &mut [*mut c_void],
    ) -> Result<(), Error> {
        let (parameters, extra) = (parameters.as_mut_ptr(), ptr::null_mut());
        // SAFETY: by the contract above.
        unsafe {
            call!(cuLaunchKernel(
                function.0, blocks, 1, 1, threads, 1, 1, 0, self.0, parameters, extra
            ))
        }
    }

    pub(super) fn record(self, event: Event) -> Result<(), Error> {
        // SAFETY: both handles are valid.
        unsafe { call!(cuEventRecord(event.0, self.0)) }
    }

    pub(super) fn wait(self) -> Result<(), Error> {
        // SAFETY: the handle is valid.
        unsafe { call!(cuStreamSynchronize(self.0)) }
    }

    pub(super) fn wait_for(self, event: Event) -> Result<(), Error> {
        // SAFETY: both handles are valid.
        unsafe { call!(cuStreamWaitEvent(self.0, event.0, 0)) }
    }

    pub(super) fn is_idle(self) -> bool {
        // SAFETY: the handle is valid.
        unsafe { sys::cuStreamQuery(self.0) == CUresult::CUDA_SUCCESS }
    }

    pub(super) fn handle(self) -> *mut c_void {
        self.0.cast()
    }
}

impl Event {
    pub(super) fn is_pending(self) -> bool {
        // SAFETY: the handle is valid.
        unsafe { sys::cuEventQuery(self.0) == CUresult::CUDA_ERROR_NOT_READY }
    }

    pub(super) fn wait(self) -> Result<(), Error> {
        // SAFETY: the handle is valid.
        unsafe { call!(cuEventSynchronize(self.0)) }
    }

    /// The time from `earlier` to this event. Both have happened.
    pub(super) fn since(self, earlier: Event) -> Result<Duration, Error> {
        // SAFETY: both handles are valid.
        let milliseconds: f32 = unsafe { get!(cuEventElapsedTime(earlier.0, self.0)) }?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

fn pointer(address: sys::CUdeviceptr) -> *mut u8 {
    ptr::without_provenance_mut(address as usize)
}

fn address(pointer: *const u8) -> sys::CUdeviceptr {
    pointer.addr() as sys::CUdeviceptr
}
