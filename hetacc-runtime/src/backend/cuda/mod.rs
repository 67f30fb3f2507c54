//! The back end for NVIDIA GPUs, on the driver API alone. It uses each GPU's primary context, and has the
//! driver compile a kernel's PTX on first use.
//!
//! Invariant: the context is current only during a call, so the thread's own is never changed.

mod driver;
mod interpreter;
mod panic_record;
mod replay;
mod run_ahead;
mod stream;

use super::{Backend, Failure, PanicRecord, RawStream, try_downcast};
use crate::description::Kernel;
use crate::support::sync::Lock;
use driver::{Entered, Event, Function, Started};
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

/// The model that the stand-in for the driver, in `tools/simulator`, gives its devices.
const SIMULATOR: &str = "hetacc simulator";

/// A kernel with the stack that its threads need, or why the driver refuses it.
type Loaded = Result<(Function, usize), String>;
type Module = Arc<Lock<Option<Loaded>>>;

pub(crate) struct Gpu {
    started: Started,
    /// Those that keep no time, and those that do.
    idle_events: [Lock<Vec<Event>>; 2],
    idle_records: Lock<Vec<panic_record::Record>>,
    /// By the address of their PTX. Compiling takes a while, so each has a lock of its own.
    modules: Lock<BTreeMap<usize, Module>>,
    stack_bytes: Lock<usize>,
}

impl Gpu {
    /// How many the driver has, or why there is none.
    pub(crate) fn count() -> Result<usize, String> {
        driver::count()
    }

    pub(crate) fn pci_address(number: usize) -> Option<CString> {
        driver::pci_address(number)
    }

    /// Why this process can use none any more, though they may have been started.
    #[inline]
    pub(crate) fn usable() -> Result<(), &'static str> {
        driver::usable()
    }

    pub(crate) fn start(number: u8) -> Result<Gpu, String> {
        Ok(Gpu {
            started: Started::new(number)?,
            idle_events: Default::default(),
            idle_records: Lock::default(),
            modules: Lock::default(),
            stack_bytes: Lock::default(),
        })
    }

    fn enter(&self) -> Result<Entered, driver::Error> {
        self.started.context.enter()
    }

    /// Loads one of a kernel's modules, the first time that it is needed.
    fn function(&self, kernel: &Kernel, ptx: &'static str) -> Result<Function, Failure> {
        let address = ptx.as_ptr().addr();
        let module = Arc::clone(self.modules.lock().entry(address).or_default());
        let mut module = module.lock();
        let loaded = match &*module {
            Some(loaded) => loaded,
            None => module.insert(self.load(&self.enter()?, kernel, ptx)?),
        };
        let (function, stack_bytes) = loaded.clone().map_err(Failure::Unable)?;
        self.reserve_stack(stack_bytes).map(|()| function)
    }

    /// Fails only where another try may succeed.
    fn load(&self, entered: &Entered, kernel: &Kernel, ptx: &str) -> Result<Loaded, Failure> {
        let _span = crate::trace::Span::set_up("load", None);
        let ptx = CStr::from_bytes_with_nul(ptx.as_bytes()).expect("PTX ends in a NUL");
        match entered.load(ptx) {
            Ok(function) => Ok(Ok((
                function,
                function.frame_bytes()?.max(kernel.stack_bytes),
            ))),
            Err(error) if error.is_out_of_memory() => Err(Failure::Full),
            Err(error) => {
                // A device that has broken refuses every kernel.
                self.started.idle.health()?;
                Ok(Err(format!("cannot load a kernel: {error}")))
            }
        }
    }

    /// A launch would do this by itself, but too late to fall back where there is no room. It takes
    /// that much for every thread that the GPU can hold.
    fn reserve_stack(&self, bytes: usize) -> Result<(), Failure> {
        let mut reserved = self.stack_bytes.lock();
        if bytes > *reserved {
            if self.enter()?.reserve_stack(bytes).is_err() {
                return self.health().and(Err(Failure::Full));
            }
            *reserved = bytes;
        }
        Ok(())
    }
}

impl Backend for Gpu {
    fn model(&self) -> &str {
        &self.started.model
    }

    fn is_simulated(&self) -> bool {
        self.started.model == SIMULATOR
    }

    fn capacity(&self) -> usize {
        self.started.free_bytes
    }

    fn bandwidth(&self) -> Option<u64> {
        self.started.bandwidth()
    }

    fn link_from(&self, source: &dyn Backend) -> Option<u32> {
        let source: &Gpu = try_downcast(source)?;
        if std::ptr::eq(self, source) {
            return Some(0);
        }
        // Copies go through the host where a link cannot be made, as past the driver's most peers.
        let rank = self.started.link_from(&source.started).ok()??;
        Some(rank + 1)
    }

    fn health(&self) -> Result<(), Failure> {
        let _entered = self.enter()?;
        Ok(self.started.idle.health()?)
    }

    fn stream(&'static self) -> Result<Box<dyn RawStream>, Failure> {
        let raw = self.enter()?.stream()?;
        Ok(Box::new(stream::OnGpu {
            gpu: self,
            raw,
            steps: Lock::default(),
        }))
    }

    fn panic_record(&'static self) -> Result<Arc<dyn PanicRecord>, Failure> {
        Ok(Arc::new(panic_record::OnGpu::new(self)?))
    }

    fn prepare(&self, kernel: &Kernel) -> Result<(), Failure> {
        let mut function = self.function(kernel, kernel.ptx);
        if let (Err(Failure::Full), Some(pool)) = (&function, self.started.pool) {
            let _entered = self.enter()?;
            pool.trim()?;
            function = self.function(kernel, kernel.ptx);
        }
        function.map(drop)
    }

    unsafe fn pin(&self, pages: *mut u8, bytes: usize) -> bool {
        // SAFETY: the pages stay allocated until they are unpinned.
        let pin = |entered: Entered| unsafe { entered.pin(pages, bytes) };
        self.enter().and_then(pin).is_ok()
    }

    fn has_look_back(&self) -> bool {
        true
    }

    fn runs_host_code(&self) -> bool {
        false
    }

    fn has_watchdog(&self) -> bool {
        self.started.has_watchdog
    }

    fn has_tensor_cores(&self) -> bool {
        self.started.has_tensor_cores
    }

    fn multiprocessors(&self) -> u32 {
        self.started.multiprocessors
    }

    fn reaches_pinned(&self) -> bool {
        self.started.reaches_pinned
    }

    unsafe fn unpin(&self, pages: *mut u8) -> bool {
        // SAFETY: this back end has pinned the pages, and no copy uses them.
        let unpin = |entered: Entered| unsafe { entered.unpin(pages) };
        self.enter().and_then(unpin).is_ok()
    }
}

impl From<driver::Error> for Failure {
    fn from(error: driver::Error) -> Failure {
        match error.is_out_of_memory() {
            true => Failure::Full,
            false => Failure::broken(error.to_string()),
        }
    }
}
