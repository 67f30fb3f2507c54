//! The one interface of the CUDA, CPU and emulated back ends.

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod emulated;

use crate::marked::{Kernel, Loop};
use crate::panic::Panic;
use crate::plan::Workers;
use hetacc_kernels::frame::{Launch, RawArray};
use std::alloc::Layout;
use std::ffi::c_void;
use std::time::Duration;

/// A place where loops run.
pub(crate) trait Backend: Sync {
    /// What reports call it.
    fn name(&self) -> &'static str;
    /// Whether it works on copies, with kernels built for a device.
    fn is_device(&self) -> bool;
    /// What to cut the loop up for. A device is always given its kernel.
    fn workers(&self, marked: &Loop, kernel: Option<&Kernel>) -> Workers;
    /// A queue for one call. Dropping it ends its work and frees its memory.
    fn queue<'a>(&'static self) -> Result<Box<dyn Queue<'a> + 'a>, Failure>;
}

/// Work that is done in order, at any time up to the next [`wait`](Queue::wait).
pub(crate) trait Queue<'a> {
    /// Room for the `layout.size()` bytes at `host`, which is never zero. It may be that very
    /// memory, and then copies to and from it do nothing.
    fn place(&mut self, host: *mut u8, layout: Layout) -> Result<*mut u8, Failure>;

    /// # Safety
    ///
    /// `to` lies in room from `place`, and `from` stays valid and unchanged until the next wait.
    unsafe fn upload(&mut self, to: *mut u8, from: *const u8, bytes: usize) -> Result<(), Failure>;

    /// # Safety
    ///
    /// `from` lies in room from `place`, and nothing else uses `to` until the next wait.
    unsafe fn download(
        &mut self,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure>;

    /// # Safety
    ///
    /// The job's pointers lie in room from `place`, and its footprint allows its grid and pass.
    unsafe fn launch(&mut self, job: Job<'a>) -> Result<(), Failure>;

    /// Waits for all work so far, and returns how long its timed launches took.
    fn wait(&mut self) -> Result<Duration, Failure>;
}

/// Why work was not done.
pub(crate) enum Failure {
    /// The device cannot take the loop, and has changed nothing of the host's.
    Unable(String),
    /// The device broke.
    Broken(String),
    /// An iteration panicked.
    Panic(Panic),
}

/// Which of a loop's kernels to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    Fast,
    Checked,
    Measure,
}

/// One launch.
pub(crate) struct Job<'a> {
    pub(crate) marked: &'static Loop,
    pub(crate) body: &'a dyn Body,
    pub(crate) kernel: Option<&'static Kernel>,
    pub(crate) pass: Pass,
    pub(crate) launch: Launch,
    pub(crate) arrays: Vec<RawArray>,
    pub(crate) is_timed: bool,
}

// SAFETY: the footprint keeps threads' uses of the pointers apart, and a loop gets here only when
// its captures are known to be shareable.
unsafe impl Sync for Job<'_> {}

/// The part of a launch that knows the loop's types.
pub(crate) trait Body {
    /// Runs one part of the job on this thread.
    ///
    /// # Safety
    ///
    /// As for [`Queue::launch`], with the job's memory on the host, and each part run once.
    unsafe fn run_part(&self, job: &Job<'_>, part: u32);

    /// Lends `launch` the kernel's first parameter.
    fn with_parameter(&self, job: &Job<'_>, launch: &mut dyn FnMut(*mut c_void));
}

/// A device cuts a loop up as its kernel expects.
fn warps(kernel: Option<&Kernel>) -> Workers {
    let kernel = kernel.expect("a device is always given its kernel");
    Workers::Warps {
        width_bits: kernel.width_bits,
        is_spread: kernel.is_spread,
    }
}
