//! An LLVM context, which owns modules' types and constants.

use crate::Error;
use crate::api::{Api, Ref};
use std::cell::RefCell;
use std::ffi::c_void;
use std::path::Path;
use std::rc::Rc;

const SEVERITY_ERROR: u32 = 0;

/// One thread's use of LLVM. Only modules of one context can be linked.
pub struct Context {
    pub(crate) api: &'static Api,
    pub(crate) raw: Ref,
    diagnostics: Rc<Diagnostics>,
}

/// Without a handler, LLVM prints an error and ends the process.
struct Diagnostics {
    api: &'static Api,
    errors: RefCell<Vec<String>>,
}

/// # Safety
///
/// `info` is a diagnostic, and `diagnostics` are those of its context.
unsafe extern "C" fn note(info: Ref, diagnostics: *mut c_void) {
    // SAFETY: the context keeps its diagnostics alive, and the description is ours to free.
    unsafe {
        let Diagnostics { api, errors } = &*diagnostics.cast();
        if (api.GetDiagInfoSeverity)(info) == SEVERITY_ERROR {
            (errors.borrow_mut()).push(api.take((api.GetDiagInfoDescription)(info)));
        }
    }
}

impl Context {
    /// Uses the LLVM of the toolchain in `sysroot`.
    pub fn new(sysroot: &Path) -> Result<Context, Error> {
        let api = Api::load(sysroot)?;
        let diagnostics = Rc::new(Diagnostics {
            api,
            errors: RefCell::default(),
        });
        // SAFETY: `drop` disposes of the context before `diagnostics`.
        unsafe {
            let raw = (api.ContextCreate)();
            (api.ContextSetDiagnosticHandler)(raw, note, Rc::as_ptr(&diagnostics) as *mut _);
            Ok(Context {
                api,
                raw,
                diagnostics,
            })
        }
    }

    pub(crate) fn buffer(&self, bytes: &[u8]) -> Ref {
        let create = self.api.CreateMemoryBufferWithMemoryRangeCopy;
        // SAFETY: it copies so many bytes of the slice.
        unsafe { create(bytes.as_ptr(), bytes.len(), c"module".as_ptr()) }
    }

    /// What LLVM has reported since this was last called.
    pub(crate) fn errors(&self) -> String {
        self.diagnostics.errors.take().join("\n")
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: each module borrows the context, so none is left.
        unsafe { (self.api.ContextDispose)(self.raw) };
    }
}
