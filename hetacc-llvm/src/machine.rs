//! A target machine: the processor that a module is optimised and compiled for.

use crate::api::{Api, Ref};
use crate::{Context, Error};
use std::ffi::CString;
use std::ptr::null_mut;

const CODEGEN_AGGRESSIVE: u32 = 3;
const DEFAULT_RELOCATIONS: u32 = 0;
const POSITION_INDEPENDENT: u32 = 2;

/// A processor.
pub struct Machine {
    api: &'static Api,
    pub(crate) raw: Ref,
    pub(crate) triple: CString,
}

impl Machine {
    /// The baseline that the device library is compiled for.
    pub fn gpu(context: &Context) -> Result<Machine, Error> {
        Machine::new(
            context,
            ["nvptx64-nvidia-cuda", "sm_70", "+ptx70"],
            DEFAULT_RELOCATIONS,
        )
    }

    /// Any x86-64 processor. Its code can go into a shared library.
    pub fn cpu(context: &Context, triple: &str) -> Result<Machine, Error> {
        Machine::new(context, [triple, "x86-64", ""], POSITION_INDEPENDENT)
    }

    fn new(context: &Context, names: [&str; 3], relocations: u32) -> Result<Machine, Error> {
        let api = context.api;
        let [triple, processor, features] =
            names.map(|name| CString::new(name).map_err(|error| Error(error.to_string())));
        let triple = triple?;
        let processor = processor?;
        let features = features?;
        let mut target = null_mut();
        let mut message = null_mut();
        // SAFETY: the strings end in a NUL, and a target that is not found leaves a message.
        unsafe {
            if (api.GetTargetFromTriple)(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(Error(api.take(message)));
            }
            let raw = (api.CreateTargetMachine)(
                target,
                triple.as_ptr(),
                processor.as_ptr(),
                features.as_ptr(),
                CODEGEN_AGGRESSIVE,
                relocations,
                0,
            );
            Ok(Machine { api, raw, triple })
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: it owns the machine, and no module refers to one.
        unsafe { (self.api.DisposeTargetMachine)(self.raw) };
    }
}
