//! NVIDIA GPUs, through the driver alone.

mod driver;
mod stream;
mod trap;

use super::{Failure, Hardware, Stream, Trap};
use crate::marked::Kernel;
use crate::sync::Lock;
use driver::{Context, Entered, Event, Function, Pool};
use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

type Module = Arc<Lock<Option<Result<Function, String>>>>;

pub(crate) struct Gpu {
    context: Context,
    pool: Option<Pool>,
    reaches_pinned: bool,
    /// Those that keep no time, and those that do.
    idle_events: [Lock<Vec<Event>>; 2],
    idle_records: Lock<Vec<trap::Record>>,
    /// By the address of their PTX. Compiling takes a while, so each has a lock of its own.
    modules: Lock<HashMap<usize, Module>>,
    stack_bytes: Lock<usize>,
}

impl Gpu {
    /// Starts the first GPU, or says why there is none.
    pub(crate) fn first() -> Result<Gpu, String> {
        driver::start().map(
            |driver::Started {
                 context,
                 pool,
                 reaches_pinned,
             }| Gpu {
                context,
                pool,
                reaches_pinned,
                idle_events: Default::default(),
                idle_records: Lock::default(),
                modules: Lock::default(),
                stack_bytes: Lock::default(),
            },
        )
    }

    /// Loads a kernel, the first time that it is needed.
    fn function(&self, kernel: &Kernel) -> Result<Function, Failure> {
        let address = kernel.ptx.as_ptr().addr();
        let module = Arc::clone(self.modules.lock().entry(address).or_default());
        let mut module = module.lock();
        let loaded = match &*module {
            Some(loaded) => loaded,
            None => module.insert(self.load(&self.context.enter()?, kernel)?),
        };
        loaded.clone().map_err(Failure::Unable)
    }

    /// Fails only where another try may succeed.
    fn load(
        &self,
        entered: &Entered,
        kernel: &Kernel,
    ) -> Result<Result<Function, String>, Failure> {
        let mut stack_bytes = self.stack_bytes.lock();
        if kernel.stack_bytes > *stack_bytes {
            entered.reserve_stack(kernel.stack_bytes)?;
            *stack_bytes = kernel.stack_bytes;
        }
        drop(stack_bytes);
        let ptx = CStr::from_bytes_with_nul(kernel.ptx.as_bytes()).expect("PTX ends in a NUL");
        match entered.load(ptx) {
            Err(error) if error.is_out_of_memory() => Err(Failure::Full),
            loaded => Ok(loaded.map_err(|error| format!("gpu0 cannot load a kernel: {error}"))),
        }
    }
}

impl Hardware for Gpu {
    fn stream(&'static self) -> Result<Box<dyn Stream>, Failure> {
        let raw = self.context.enter()?.stream()?;
        Ok(Box::new(stream::OnGpu { gpu: self, raw }))
    }

    fn trap(&'static self) -> Result<Arc<dyn Trap>, Failure> {
        Ok(Arc::new(trap::OnGpu::new(self)?))
    }

    fn prepare(&self, kernel: &Kernel) -> Result<(), Failure> {
        let mut function = self.function(kernel);
        if let (Err(Failure::Full), Some(pool)) = (&function, self.pool) {
            let _entered = self.context.enter()?;
            pool.trim()?;
            function = self.function(kernel);
        }
        function.map(drop)
    }

    unsafe fn pin(&self, pages: *mut u8, bytes: usize) -> bool {
        // SAFETY: the contract is the same.
        let pin = |entered: Entered| unsafe { entered.pin(pages, bytes) };
        self.context.enter().and_then(pin).is_ok()
    }

    fn relays(&self) -> bool {
        true
    }

    fn reaches_pinned(&self) -> bool {
        self.reaches_pinned
    }

    unsafe fn unpin(&self, pages: *mut u8) {
        // SAFETY: the contract is the same.
        let unpin = |entered: Entered| unsafe { entered.unpin(pages) };
        // It fails only on a device that is broken or shutting down, which copies no more.
        let _ = self.context.enter().and_then(unpin);
    }
}

impl From<driver::Error> for Failure {
    fn from(error: driver::Error) -> Failure {
        match error.is_out_of_memory() {
            true => Failure::Full,
            false => Failure::Broken(error.to_string()),
        }
    }
}
