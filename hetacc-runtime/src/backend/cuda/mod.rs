//! NVIDIA GPUs, through the driver alone.

mod driver;
mod queue;
mod record;
mod staging;

use super::{Backend, Failure, Queue};
use crate::marked::{Kernel, Loop};
use crate::plan::Workers;
use driver::{Context, Entered, Function, Pool};
use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

type Module = Arc<Mutex<Option<Result<Function, String>>>>;

struct Gpu {
    context: Context,
    pool: Option<Pool>,
    staging: staging::Staging,
    idle_channels: Mutex<Vec<queue::Channel>>,
    /// By the address of their PTX. Compiling takes a while, so each has a lock of its own.
    modules: Mutex<HashMap<usize, Module>>,
    stack_bytes: Mutex<usize>,
}

/// The first GPU, which is started on the first call, or why there is none.
pub(crate) fn first_gpu() -> Result<&'static dyn Backend, &'static str> {
    static FIRST: OnceLock<Result<Gpu, String>> = OnceLock::new();
    let start = || {
        driver::start().map(|(context, pool)| Gpu {
            context,
            pool,
            staging: staging::Staging::default(),
            idle_channels: Mutex::default(),
            modules: Mutex::default(),
            stack_bytes: Mutex::default(),
        })
    };
    match FIRST.get_or_init(start) {
        Ok(gpu) => Ok(gpu),
        Err(cause) => Err(cause),
    }
}

impl Backend for Gpu {
    fn name(&self) -> &'static str {
        "gpu0"
    }

    fn is_device(&self) -> bool {
        true
    }

    fn workers(&self, _: &Loop, kernel: Option<&Kernel>) -> Workers {
        super::warps(kernel)
    }

    fn queue<'a>(&'static self) -> Result<Box<dyn Queue<'a> + 'a>, Failure> {
        Ok(Box::new(queue::OnStream::new(self)?))
    }
}

impl Gpu {
    /// Loads a kernel, the first time that it is needed.
    fn function(&self, entered: &Entered, kernel: &Kernel) -> Result<Function, Failure> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        let module = Arc::clone(modules.entry(kernel.ptx.as_ptr().addr()).or_default());
        drop(modules);
        let mut module = module.lock().unwrap_or_else(PoisonError::into_inner);
        if module.is_none() {
            let mut stack_bytes = self
                .stack_bytes
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            if kernel.stack_bytes > *stack_bytes {
                entered.reserve_stack(kernel.stack_bytes)?;
                *stack_bytes = kernel.stack_bytes;
            }
            drop(stack_bytes);
            let ptx = CStr::from_bytes_with_nul(kernel.ptx.as_bytes()).expect("PTX ends in a NUL");
            *module = Some(match entered.load(ptx) {
                // Memory may be free again next time.
                Err(error) if error.is_out_of_memory() => return Err(error.into()),
                loaded => loaded.map_err(|error| format!("gpu0 cannot load a kernel: {error}")),
            });
        }
        module
            .clone()
            .expect("it was just loaded")
            .map_err(Failure::Unable)
    }
}

impl From<driver::Error> for Failure {
    fn from(error: driver::Error) -> Failure {
        match error.is_out_of_memory() {
            true => Failure::Unable(String::from("gpu0 has no memory left")),
            false => Failure::Broken(error.to_string()),
        }
    }
}
