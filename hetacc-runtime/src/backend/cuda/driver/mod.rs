//! The calls that hetacc makes to NVIDIA's driver, each with its result checked.

use crate::backend::Direction;
use cudarc::driver::sys::{
    self, CUdeviceptr, CUevent, CUevent_flags, CUfunction_attribute, CUjit_option, CUlimit,
    CUresult, CUstream_flags,
};
use library::{Code, Library};
use std::ffi::{CStr, c_void};
use std::time::Duration;
use std::{fmt, ptr};

/// A driver call that failed.
#[derive(Clone)]
pub(super) struct Error {
    call: &'static str,
    code: Code,
    log: String,
}

impl Error {
    pub(super) fn is_out_of_memory(&self) -> bool {
        self.is(CUresult::CUDA_ERROR_OUT_OF_MEMORY)
    }

    fn is(&self, result: CUresult) -> bool {
        self.code == result as Code
    }

    fn unless(self, harmless: CUresult) -> Result<(), Error> {
        if self.is(harmless) { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Err(cause) = usable() {
            return formatter.write_str(cause);
        }
        let name = Library::found().name_of(self.code);
        write!(formatter, "{} gave {name}", self.call)?;
        if self.is(CUresult::CUDA_ERROR_LAUNCH_TIMEOUT) {
            formatter.write_str(
                "; a display's watchdog ended a kernel: shorten the loop's iterations, or choose a GPU \
                 without a display in HETACC_DEVICE",
            )?;
        }
        self.log
            .lines()
            .try_for_each(|line| write!(formatter, "; {line}"))
    }
}

/// Fails in a forked child, where no call reaches the driver.
#[inline]
pub(super) fn usable() -> Result<(), &'static str> {
    match Library::is_inherited() {
        true => {
            Err("this process was forked from one that had started CUDA, which a child cannot use")
        }
        false => Ok(()),
    }
}

/// Calls one of the driver's functions. The first two rules give each argument a name.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => { call!(@name $function [] $($argument,)*) };
    (@name $function:ident [$($named:tt)*] $next:expr, $($rest:expr,)*) => {
        call!(@name $function [$($named)* (parameter $next)] $($rest,)*)
    };
    (@name $function:ident [$(($parameter:ident $argument:expr))*]) => {
        checked(stringify!($function), |driver| {
            library::declared!(driver.$function, $function($($parameter)*))($($argument),*)
        })
    };
}

#[inline]
fn checked(call: &'static str, make: impl FnOnce(&Library) -> Code) -> Result<(), Error> {
    let code = match Library::is_inherited() {
        true => CUresult::CUDA_ERROR_NOT_INITIALIZED as Code,
        false => make(Library::found()),
    };
    match code {
        library::SUCCESS => Ok(()),
        code => Err(Error {
            call,
            code,
            log: String::new(),
        }),
    }
}

/// Calls a function whose first parameter receives its result.
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = std::mem::zeroed();
        call!($function(&mut result, $($argument),*)).map(|()| result)
    }};
}

macro_rules! handles {
    ($($name:ident: $handle:ident),*) => {$(
        /// Lives as long as the process. It is used with its context entered.
        #[derive(Clone, Copy, PartialEq)]
        pub(super) struct $name(sys::$handle);
        // SAFETY: the driver's handles may be used from any thread.
        unsafe impl Send for $name {}
        // SAFETY: the driver locks what threads share behind a handle.
        unsafe impl Sync for $name {}
    )*};
}

mod gpus;
mod launches;
mod library;

pub(super) use gpus::{Started, count, pci_address};
pub(super) use launches::{Graph, KernelLaunch};

handles!(PrimaryContext: CUcontext, Pool: CUmemoryPool, Stream: CUstream, Event: CUevent, Function: CUfunction);

/// This thread's context until it is dropped, when the user's own comes back.
pub(super) struct Entered(std::marker::PhantomData<*const ()>);

impl PrimaryContext {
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
        // SAFETY: a context is entered.
        unsafe {
            get!(cuStreamCreate(
                CUstream_flags::CU_STREAM_NON_BLOCKING as u32
            ))
        }
        .map(Stream)
    }

    pub(super) fn event(&self, is_timed: bool) -> Result<Event, Error> {
        let flags = if is_timed {
            0
        } else {
            CUevent_flags::CU_EVENT_DISABLE_TIMING as u32
        };
        // SAFETY: a context is entered.
        unsafe { get!(cuEventCreate(flags)) }.map(Event)
    }

    /// Memory of the host's that kernels can write by the same address. It is never freed.
    pub(super) fn mapped(&self, bytes: usize) -> Result<*mut u8, Error> {
        let flags = sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: a context is entered.
        unsafe { get!(cuMemHostAlloc(bytes, flags)) }.map(<*mut c_void>::cast)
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
        // SAFETY: a context is entered, and the pages stay allocated for as long as the driver has them.
        unsafe { call!(cuMemHostRegister_v2(pages.cast(), bytes, flags)) }
    }

    /// # Safety
    ///
    /// The pages are pinned, and no work uses them.
    pub(super) unsafe fn unpin(&self, pages: *mut u8) -> Result<(), Error> {
        // SAFETY: the driver has these pages, and no copy uses them.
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
        // SAFETY: `cuMemAlloc` gave this memory, and no work uses it any more.
        unsafe { call!(cuMemFree_v2(address(memory))) }
    }

    /// Compiles a module for this GPU, and finds its entry.
    pub(super) fn load(&self, ptx: &CStr) -> Result<Function, Error> {
        let mut log = [0u8; 2048];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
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
        let limit = CUlimit::CU_LIMIT_STACK_SIZE;
        // SAFETY: a context is entered.
        unsafe {
            match get!(cuCtxGetLimit(limit))? {
                enough if enough >= bytes => Ok(()),
                _ => call!(cuCtxSetLimit(limit, bytes)),
            }
        }
    }
}

impl Function {
    /// The stack that a thread needs, as far as the driver can tell.
    pub(super) fn frame_bytes(self) -> Result<usize, Error> {
        // SAFETY: the handle is valid.
        let bytes = unsafe {
            get!(cuFuncGetAttribute(
                CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
                self.0
            ))
        }?;
        Ok(usize::try_from(bytes).unwrap_or(0))
    }
}

impl Pool {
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
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Error> {
        let target = address(to);
        let source = address(from);
        let stream = self.0;
        // SAFETY: both sides are valid for so many bytes until the stream has made the copy.
        unsafe {
            match direction {
                Direction::Up => call!(cuMemcpyHtoDAsync_v2(target, from.cast(), bytes, stream)),
                Direction::Down => call!(cuMemcpyDtoHAsync_v2(to.cast(), source, bytes, stream)),
                Direction::Within => call!(cuMemcpyDtoDAsync_v2(target, source, bytes, stream)),
            }
        }
    }

    pub(super) unsafe fn copy_between(
        self,
        target: PrimaryContext,
        to: *mut u8,
        source: PrimaryContext,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Error> {
        let to = address(to);
        let from = address(from);
        // SAFETY: each side is valid in its own context until the stream has made the copy.
        unsafe {
            call!(cuMemcpyPeerAsync(
                to, target.0, from, source.0, bytes, self.0
            ))
        }
    }

    pub(super) unsafe fn clear(self, memory: *mut u8, bytes: usize) -> Result<(), Error> {
        // SAFETY: the memory is valid and unused until the stream has cleared it.
        unsafe { call!(cuMemsetD8Async(address(memory), 0, bytes, self.0)) }
    }

    /// Returns memory to its pool.
    pub(super) unsafe fn free(self, memory: *mut u8) -> Result<(), Error> {
        // SAFETY: the memory is a pool's, and all its uses come earlier in this stream.
        unsafe { call!(cuMemFreeAsync(address(memory), self.0)) }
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
        unsafe { call!(cuStreamQuery(self.0)) }.is_ok()
    }

    /// The error of a context that has broken, which each later call gives.
    pub(super) fn health(self) -> Result<(), Error> {
        // SAFETY: the handle is valid.
        let asked = unsafe { call!(cuStreamQuery(self.0)) };
        asked.or_else(|error| error.unless(CUresult::CUDA_ERROR_NOT_READY))
    }

    pub(super) fn handle(self) -> *mut c_void {
        self.0.cast()
    }
}

impl Event {
    pub(super) fn is_pending(self) -> bool {
        // SAFETY: the handle is valid.
        unsafe { call!(cuEventQuery(self.0)) }
            .is_err_and(|error| error.is(CUresult::CUDA_ERROR_NOT_READY))
    }

    pub(super) fn wait(self) -> Result<(), Error> {
        // SAFETY: the handle is valid.
        unsafe { call!(cuEventSynchronize(self.0)) }
    }

    /// The time from `earlier` to this event. Both have happened.
    pub(super) fn since(self, earlier: Event) -> Result<Duration, Error> {
        let mut milliseconds = 0.0;
        // SAFETY: both handles are valid. `cudarc` has only a later version of this function for some toolkits,
        // which older drivers lack, so its signature is given here.
        checked("cuEventElapsedTime", |driver| unsafe {
            let elapsed: unsafe extern "system" fn(*mut f32, CUevent, CUevent) -> Code =
                driver.cuEventElapsedTime.typed();
            elapsed(&mut milliseconds, earlier.0, self.0)
        })?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

fn pointer(address: CUdeviceptr) -> *mut u8 {
    ptr::without_provenance_mut(address as usize)
}

fn address(pointer: *const u8) -> CUdeviceptr {
    pointer.addr() as CUdeviceptr
}
