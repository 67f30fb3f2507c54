//! The interface of a back end: a device with memory of its own, with streams, events and launches.
//!
//! `cuda` is NVIDIA's driver, and `emulated` a device on the host for tests. A new back end implements
//! [`Backend`], [`RawStream`], [`RawEvent`] and [`PanicRecord`], and gets a name in `context::DeviceId`.
//! `cpu` is no `Backend`: it runs a [`Job`] on the host's own arrays. `pinned` owns the host's pages
//! that back ends pin, and `traced` times any back end's streams.
//!
//! Invariant: a back end decides nothing that can be seen. It does what it is given, in each stream's order.

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod emulated;
pub(crate) mod pinned;
pub(crate) mod scalar;
pub(crate) mod traced;

use crate::description::{Compiled, Kernel, Loop};
use crate::panic::Panic;
use hetacc_kernels::frame::SLOT_BYTES;
use hetacc_kernels::frame::{Launch, RawArray};
use std::any::Any;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// What device memory is aligned to.
pub(crate) const ALIGNMENT: usize = 256;

/// About what one holds at once: 1,024 threads.
const BLOCKS_FOR_A_MULTIPROCESSOR: u32 = 4;

/// A device.
pub(crate) trait Backend: Any + Sync {
    /// Devices of one model are equally fast.
    fn model(&self) -> &str;

    /// Whether it poses as a GPU, and is a program on the host.
    fn is_simulated(&self) -> bool {
        false
    }

    /// The memory that it had free when it was started.
    fn capacity(&self) -> usize;

    /// The bytes a second that its memory is built for, where that is known.
    fn bandwidth(&self) -> Option<u64>;

    /// Lets it copy straight from the memory of `source`, if it can. A lower rank is a better link.
    fn link_from(&self, source: &dyn Backend) -> Option<u32>;

    /// Fails once any of its work has.
    fn health(&self) -> Result<(), Failure>;

    fn stream(&'static self) -> Result<Box<dyn RawStream>, Failure>;

    fn panic_record(&'static self) -> Result<Arc<dyn PanicRecord>, Failure>;

    /// Does all that could make a launch of the kernel impossible.
    fn prepare(&self, kernel: &Kernel) -> Result<(), Failure>;

    /// Makes whole pages of the host's fit for copies that do not occupy the host, if it can. That
    /// holds for every device of its back end.
    ///
    /// # Safety
    ///
    /// They stay allocated until they are unpinned.
    unsafe fn pin(&self, pages: *mut u8, bytes: usize) -> bool;

    /// Whether it could, which a device that is broken or shutting down cannot.
    ///
    /// # Safety
    ///
    /// It pinned the pages, and no copy uses them.
    unsafe fn unpin(&self, pages: *mut u8) -> bool;

    /// Whether its kernels can use pinned pages by the host's addresses.
    fn reaches_pinned(&self) -> bool;

    /// Whether a launch's parts can wait for those before them, as a scan in one pass needs.
    fn has_look_back(&self) -> bool;

    /// Whether it runs a loop's code for the CPU, and so takes parts that are smaller than those of its kernel.
    fn runs_host_code(&self) -> bool;

    /// Whether it ends a launch that takes some seconds, and breaks, as a GPU that drives a display does.
    fn has_watchdog(&self) -> bool;

    /// Whether it can run a kernel for tensor cores.
    fn has_tensor_cores(&self) -> bool;

    /// Each runs a few blocks at once.
    fn multiprocessors(&self) -> u32;

    /// The blocks that it runs at once. A launch of fewer would end no sooner.
    fn wave(&self) -> u32 {
        BLOCKS_FOR_A_MULTIPROCESSOR * self.multiprocessors()
    }
}

impl dyn Backend {
    pub(crate) fn is_same_kind_as(&self, other: &dyn Backend) -> bool {
        (self as &dyn Any).type_id() == (other as &dyn Any).type_id()
    }
}

/// Work that is done in order, at any time up to a wait for it.
///
/// When it refuses any, all of its device's work has ended. So a caller that gives up halfway leaves
/// nothing running on memory that it has not yet recorded as in use.
pub(crate) trait RawStream: Send + Sync {
    /// Memory for the work that follows. `bytes` is not zero.
    fn allocate(&self, bytes: usize) -> Result<*mut u8, Failure>;

    /// # Safety
    ///
    /// It was allocated with this size, and all its uses come before this place in the stream.
    unsafe fn free(&self, memory: *mut u8, bytes: usize);

    /// # Safety
    ///
    /// Until the work is done, both sides are valid and nothing else changes them or reads `to`.
    unsafe fn copy(
        &self,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure>;

    /// Copies from another device's memory.
    ///
    /// # Safety
    ///
    /// As for [`copy`](RawStream::copy), and this device has a link from `source`.
    unsafe fn pull(
        &self,
        to: *mut u8,
        source: &dyn Backend,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure>;

    /// Fills device memory with zeros.
    ///
    /// # Safety
    ///
    /// Until the work is done, it is valid and nothing else uses it.
    unsafe fn clear(&self, memory: *mut u8, bytes: usize) -> Result<(), Failure>;

    /// A job that may panic needs a panic record.
    ///
    /// # Safety
    ///
    /// The job's footprint allows its grid and version. Until it is done, its memory is valid, and no other work conflicts with it.
    unsafe fn launch(
        &self,
        job: Job<'_>,
        panic_record: Option<&Arc<dyn PanicRecord>>,
    ) -> Result<(), Failure>;

    /// The same for all of a loop at once, as a step of a time loop is. Its totals have arrived on return, which
    /// confirms no other work.
    ///
    /// # Safety
    ///
    /// As for a launch, with these effects. Its totals go to pinned memory. Its arrays stay as they are until the stream is asked
    /// for something else, or another step writes them.
    unsafe fn step(&self, job: Job<'_>, effects: Effects<'_>) -> Result<(), Failure> {
        // SAFETY: that asks for less.
        unsafe { launch_and_wait(self, job, effects) }
    }

    /// A refusal that is no break has changed nothing.
    ///
    /// # Safety
    ///
    /// Until it is done, its addresses are of such floats on this device, and no other work conflicts with it.
    unsafe fn compute(&self, instruction: scalar::Instruction) -> Result<(), Failure>;

    /// Tells when the work so far is done.
    fn event(&self, is_timed: bool) -> Result<Arc<dyn RawEvent>, Failure>;

    /// Holds later work back until an event. The host waits for one of another back end.
    fn wait_for(&self, event: &dyn RawEvent) -> Result<(), Failure>;

    fn wait(&self) -> Result<(), Failure>;

    fn is_idle(&self) -> bool;

    /// What CUDA calls it.
    fn handle(&self) -> Option<*mut c_void>;
}

/// What a [step](RawStream::step) does.
#[derive(Clone, Copy)]
pub(crate) struct Effects<'a> {
    /// The addresses that it may write.
    pub(crate) written: &'a [Range<usize>],
    pub(crate) totals_bytes: usize,
    /// That of a launch with a turn.
    pub(crate) panic_record: Option<&'a Arc<dyn PanicRecord>>,
    /// Whether it always makes the same of the same memory, and the device may keep copies of that.
    pub(crate) may_run_ahead: bool,
    /// Whether it takes a GPU about as long as a launch takes the host.
    pub(crate) is_brief: bool,
}

/// It waits only if there are totals.
///
/// # Safety
///
/// As for [`RawStream::launch`].
unsafe fn launch_and_wait(
    stream: &(impl RawStream + ?Sized),
    job: Job<'_>,
    effects: Effects<'_>,
) -> Result<(), Failure> {
    // SAFETY: the contracts are the same.
    unsafe { stream.launch(job, effects.panic_record) }?;
    if effects.totals_bytes == 0 {
        Ok(())
    } else {
        stream.wait()
    }
}

/// A place in a stream.
pub(crate) trait RawEvent: Any + Send + Sync {
    /// Also true once the device has broken, which a wait then tells.
    fn is_done(&self) -> bool;

    /// The same, but asking again and again leads to a yes.
    fn poll(&self) -> bool {
        self.is_done()
    }

    fn wait(&self) -> Result<(), Failure>;

    /// The time from another of the device's events. Both are timed and done.
    fn since(&self, earlier: &dyn RawEvent) -> Result<Duration, Failure>;
}

/// Catches the lowest panic in the launches of one pass of one call, or in the first to panic of launches that have turns.
pub(crate) trait PanicRecord: Any + Send + Sync {
    /// Whether a launch that is done has panicked. It may speak for others too.
    fn has_panicked(&self) -> Result<bool, Failure>;

    /// The turn of the launch that has panicked, once all are done.
    fn turn(&self) -> Result<u8, Failure>;

    /// The panic, once all launches are done.
    fn take(&self) -> Result<Option<Panic>, Failure>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Up,
    Down,
    Within,
}

/// Why work was not done.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// The device or its limit has no room.
    Full,
    /// The device cannot take the loop, and has changed nothing. The cause follows its name.
    Unable(String),
    /// The device broke.
    Broken(String),
    /// The device of this name did, which may be another than the one that was asked.
    Blamed(&'static str, String),
}

static ANY_HAS_BROKEN: AtomicBool = AtomicBool::new(false);

/// Whether any device is known to have. Asking a device itself is slower.
pub(crate) fn any_has_broken() -> bool {
    ANY_HAS_BROKEN.load(Relaxed) || cuda::Gpu::usable().is_err()
}

impl Failure {
    fn broken(cause: String) -> Failure {
        ANY_HAS_BROKEN.store(true, Relaxed);
        Failure::Broken(cause)
    }

    /// Blames this device, unless another has been blamed. Nothing falls back after that.
    pub(crate) fn on(self, device: &'static str) -> Failure {
        Failure::Blamed(self.culprit(device), self.to_string())
    }

    /// The device that was blamed, or else the one that was asked.
    pub(crate) fn culprit(&self, asked: &'static str) -> &'static str {
        match self {
            Failure::Blamed(device, _) => device,
            _ => asked,
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Failure::Full => "it has no memory left",
            Failure::Unable(cause) | Failure::Broken(cause) | Failure::Blamed(_, cause) => cause,
        })
    }
}

/// Which version of a loop's code a pass runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    /// Without the checks that the footprint has ruled on.
    Fast,
    Checked,
    /// Only a scan's increments, for its first pass.
    Measure,
}

/// One value. A struct's padding may be among its bytes.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Slot(pub(crate) [MaybeUninit<u8>; SLOT_BYTES]);

impl Slot {
    pub(crate) fn of_word(word: u64) -> Slot {
        Slot(u128::from(word).to_le_bytes().map(MaybeUninit::new))
    }

    /// # Safety
    ///
    /// It holds a number of at most 64 bits.
    #[inline]
    pub(crate) unsafe fn word(&self) -> u64 {
        // SAFETY: a number is initialised, and the rest of its slot is zeros.
        unsafe { self.0.as_ptr().cast::<u64>().read() }
    }
}

/// One launch.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) marked: &'static Loop,
    pub(crate) compiled: &'static Compiled,
    /// What the loop has captured, other than arrays.
    pub(crate) values: &'a [Slot],
    /// `None` on the CPU.
    pub(crate) kernel: Option<&'static Kernel>,
    pub(crate) version: Version,
    pub(crate) launch: Launch,
    pub(crate) arrays: &'a [RawArray],
}

// SAFETY: the footprint keeps threads' uses of the pointers apart, and a loop gets here only when
// its captures are known to be shareable.
unsafe impl Sync for Job<'_> {}

/// A back end's own type behind one of the traits.
fn downcast<T: Any>(object: &dyn Any) -> &T {
    try_downcast(object).expect("a device is only given what it made")
}

fn try_downcast<T: Any>(object: &dyn Any) -> Option<&T> {
    object.downcast_ref()
}
