//! A device without hardware. Its memory is its own and starts poisoned, and its streams work as
//! late as they may, so a missing copy or wait gives a wrong answer in a test.

mod launch;
mod specification;
mod stream;

use super::{ALIGNMENT, Backend, Failure, PanicRecord, RawStream, try_downcast};
use crate::description::Kernel;
use crate::support::sync::Lock;
use specification::Specification;
use std::alloc::{self, Layout};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use stream::Lazy;

/// As a float this is huge, and as an index far out of bounds.
const POISON: u8 = 0x7b;
/// How much memory may wait in streams to be freed before they are made to work.
const MOST_UNFREED: usize = 64 << 20;

/// A driver has one such list for all its devices.
static PINNED: Lock<BTreeSet<usize>> = Lock::new(BTreeSet::new());

pub(crate) struct Emulated {
    number: u8,
    specification: Specification,
    model: String,
    free_bytes: AtomicUsize,
    unfreed_bytes: AtomicUsize,
    streams: Lock<Vec<&'static Lazy>>,
    /// With a given speed, when its last launch ends.
    busy_until: Lock<Instant>,
    /// The copies and launches that it has begun.
    operations: AtomicU64,
    /// How often it has been asked for anything that a driver may lack the memory for.
    requests: AtomicU64,
    /// As on a GPU, the first ends all its work.
    failure: OnceLock<Failure>,
}

impl Emulated {
    pub(crate) fn from_environment(number: u8) -> Emulated {
        let specification = Specification::from_environment(number);
        Emulated {
            number,
            model: format!("emulated at {:?}", specification.speed),
            free_bytes: AtomicUsize::new(specification.capacity),
            specification,
            unfreed_bytes: AtomicUsize::new(0),
            streams: Lock::default(),
            busy_until: Lock::new(Instant::now()),
            operations: AtomicU64::new(0),
            requests: AtomicU64::new(0),
            failure: OnceLock::new(),
        }
    }

    /// Does a copy or a launch, unless the device has failed or is to fail now.
    fn operate(&self, work: impl FnOnce() -> Result<(), Failure>) {
        let number = self.operations.fetch_add(1, Relaxed) + 1;
        let outcome = match self.specification.fault == Some(number) {
            true => Err(Failure::broken(String::from(
                "HETACC_EMULATED_FAULT asked for that",
            ))),
            false => self.health().and_then(|()| work()),
        };
        if let Err(failure) = outcome {
            self.failure.get_or_init(|| failure);
        }
    }

    fn allow_launch(&self, iterations: u64) -> Result<(), Failure> {
        match self.specification.watchdog {
            Some(most) if iterations > most => Err(Failure::broken(format!(
                "HETACC_EMULATED_WATCHDOG ended a launch of {iterations} iterations"
            ))),
            _ => Ok(()),
        }
    }

    /// Fails if this is the request that it is to refuse.
    fn grant(&self) -> Result<(), Failure> {
        match self.specification.refusal {
            Some(refused) if self.requests.fetch_add(1, Relaxed) + 1 == refused => {
                self.finish().and(Err(Failure::Full))
            }
            _ => Ok(()),
        }
    }

    fn finish(&self) -> Result<(), Failure> {
        let streams = self.streams.lock().clone();
        streams
            .iter()
            .map(RawStream::wait)
            .fold(Ok(()), Result::and)
    }

    /// With a given speed, books a launch that may start at `ready`, and says when it ends.
    fn book(&self, ready: Instant, iterations: u64) -> Option<Instant> {
        let length = Duration::from_secs_f64(iterations as f64 / self.specification.speed?);
        let mut busy_until = self.busy_until.lock();
        *busy_until = ready.max(*busy_until) + length;
        Some(*busy_until)
    }

    fn allocate(&self, bytes: usize) -> Result<*mut u8, Failure> {
        self.grant()?;
        let layout = Layout::from_size_align(bytes, ALIGNMENT).map_err(|_| Failure::Full)?;
        if self.unfreed_bytes.load(Relaxed) > MOST_UNFREED || self.free_bytes.load(Relaxed) < bytes
        {
            self.finish()?;
        }
        (self.free_bytes)
            .try_update(Relaxed, Relaxed, |free| free.checked_sub(bytes))
            .map_err(|_| Failure::Full)?;
        // SAFETY: the size is never zero.
        let memory = unsafe { alloc::alloc(layout) };
        if memory.is_null() {
            self.free_bytes.fetch_add(bytes, Relaxed);
            return Err(Failure::Full);
        }
        // SAFETY: these are the bytes just allocated.
        unsafe { memory.write_bytes(POISON, bytes) };
        Ok(memory)
    }

    /// # Safety
    ///
    /// `allocate` gave the memory for this size, and nothing uses it any more.
    unsafe fn free(&self, memory: *mut u8, bytes: usize) {
        // SAFETY: `allocate` made it with this size and `ALIGNMENT`, and nothing uses it any more.
        unsafe { alloc::dealloc(memory, Layout::from_size_align_unchecked(bytes, ALIGNMENT)) };
        self.unfreed_bytes.fetch_sub(bytes, Relaxed);
        self.free_bytes.fetch_add(bytes, Relaxed);
    }
}

impl Backend for Emulated {
    fn model(&self) -> &str {
        &self.model
    }

    fn capacity(&self) -> usize {
        self.specification.capacity
    }

    fn bandwidth(&self) -> Option<u64> {
        None
    }

    fn link_from(&self, source: &dyn Backend) -> Option<u32> {
        let source = try_downcast::<Emulated>(source)?;
        let sources = &self.specification.sources;
        (sources
            .as_ref()
            .is_none_or(|all| all.contains(&source.number)))
        .then_some(0)
    }

    fn health(&self) -> Result<(), Failure> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn stream(&'static self) -> Result<Box<dyn RawStream>, Failure> {
        self.grant()?;
        let stream: &Lazy = Box::leak(Box::new(Lazy::new(self)));
        self.streams.lock().push(stream);
        Ok(Box::new(stream))
    }

    fn panic_record(&'static self) -> Result<Arc<dyn PanicRecord>, Failure> {
        self.grant()?;
        Ok(Arc::new(launch::Record::default()))
    }

    fn prepare(&self, _: &Kernel) -> Result<(), Failure> {
        self.grant()
    }

    unsafe fn pin(&self, pages: *mut u8, _: usize) -> bool {
        let can = self.specification.can_pin && self.grant().is_ok();
        assert!(!can || PINNED.lock().insert(pages.addr()), "pinned twice");
        can
    }

    unsafe fn unpin(&self, pages: *mut u8) -> bool {
        let can = self.health().is_ok();
        assert!(!can || PINNED.lock().remove(&pages.addr()), "not pinned");
        can
    }

    fn has_look_back(&self) -> bool {
        false
    }

    fn runs_host_code(&self) -> bool {
        true
    }

    fn has_watchdog(&self) -> bool {
        self.specification.watchdog.is_some()
    }

    fn has_tensor_cores(&self) -> bool {
        false
    }

    fn multiprocessors(&self) -> u32 {
        1
    }

    fn wave(&self) -> u32 {
        1
    }

    fn reaches_pinned(&self) -> bool {
        true
    }
}
