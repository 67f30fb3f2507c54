//! A module of LLVM IR: its symbols, passes over it, and its PTX.

use crate::api::Ref;
use crate::context::TRIPLE;
use crate::{Context, Error};
use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::{fmt, iter, slice};

const EXTERNAL: u32 = 0;
const LINK_ONCE: u32 = 3;
const INTERNAL: u32 = 8;
const DEFAULT_VISIBILITY: u32 = 0;
const FUNCTION_INDEX: u32 = u32::MAX;
const RETURN_STATUS: u32 = 2;
const ASSEMBLY: u32 = 0;

/// What ties a function to the processor that it was compiled for.
const PROCESSOR_ATTRIBUTES: [&str; 4] =
    ["target-cpu", "target-features", "tune-cpu", "probe-stack"];

/// A module. It prints as its text.
pub struct Module<'c> {
    context: &'c Context,
    raw: Ref,
}

/// A function, variable or alias. Nothing that removes one can run while the module is borrowed.
#[derive(Clone, Copy)]
struct Symbol<'m> {
    context: &'m Context,
    raw: Ref,
    module: PhantomData<&'m Module<'m>>,
}

impl<'c> Module<'c> {
    /// # Safety
    ///
    /// `raw` is a module of `context` that nothing else owns.
    pub(crate) unsafe fn from_raw(context: &'c Context, raw: Ref) -> Module<'c> {
        Module { context, raw }
    }

    pub(crate) fn verify(&self) -> Result<(), Error> {
        let (api, mut message) = (self.context.api, null_mut());
        // SAFETY: it only reads the module, and always gives a message to free.
        unsafe {
            let is_broken = (api.VerifyModule)(self.raw, RETURN_STATUS, &mut message) != 0;
            let message = api.take(message);
            if is_broken {
                Err(Error(message))
            } else {
                Ok(())
            }
        }
    }

    /// The names of the functions that it defines.
    pub fn definitions(&self) -> Vec<String> {
        let defined = self.functions().filter(|function| function.is_defined());
        defined.map(Symbol::name).collect()
    }

    /// The names of the functions and variables that it lacks, other than LLVM's intrinsics.
    pub fn declarations(&self) -> Vec<String> {
        (self.symbols().filter(|symbol| !symbol.is_defined()))
            .map(Symbol::name)
            .filter(|name| !name.starts_with("llvm."))
            .collect()
    }

    /// The names of the variables that can change.
    pub fn mutable_variables(&self) -> Vec<String> {
        let api = self.context.api;
        // SAFETY: each is a variable.
        let is_mutable =
            |variable: &Symbol<'_>| unsafe { (api.IsGlobalConstant)(variable.raw) == 0 };
        let variables = self.list(api.GetFirstGlobal, api.GetNextGlobal);
        (variables.filter(is_mutable).map(Symbol::name))
            .filter(|name| !name.starts_with("llvm."))
            .collect()
    }

    /// Gives a new name to each symbol for which `new_name` has one.
    pub fn rename(&mut self, mut new_name: impl FnMut(&str) -> Option<String>) {
        for symbol in self.symbols() {
            if let Some(name) = new_name(&symbol.name()) {
                // SAFETY: it copies so many bytes of the name.
                unsafe { (self.context.api.SetValueName2)(symbol.raw, name.as_ptr(), name.len()) };
            }
        }
    }

    /// Adds all of `other`.
    ///
    /// # Panics
    ///
    /// If that is of another context.
    pub fn link(&mut self, other: Module<'c>) -> Result<(), Error> {
        assert!(std::ptr::eq(self.context, other.context));
        let other = ManuallyDrop::new(other);
        // SAFETY: both are of one context, and the linker disposes of the second.
        match unsafe { (self.context.api.LinkModules2)(self.raw, other.raw) } {
            0 => Ok(()),
            _ => Err(Error(self.context.errors())),
        }
    }

    /// Adds only what it lacks and `bitcode` defines, without debug information, as a linker does from
    /// an archive. A symbol for which `is_wanted` is false stays undefined.
    pub fn link_needed(
        &mut self,
        bitcode: &[u8],
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let mut library = self.context.parse_lazily(bitcode)?;
        library.strip_debug_info();
        let exported = |symbol: &Symbol<'_>| symbol.is_defined() && symbol.linkage() == EXTERNAL;
        (library.symbols().filter(exported)).for_each(|symbol| symbol.set_linkage(LINK_ONCE));
        library.rename(|name| (!is_wanted(name)).then(|| format!("{name}.unwanted")));
        self.link(library)
    }

    /// Makes every definition private except those that `is_kept`, and removes what they do not reach.
    pub fn keep_only(&mut self, is_kept: impl Fn(&str) -> bool) -> Result<(), Error> {
        for symbol in self.symbols().filter(|symbol| symbol.is_defined()) {
            match symbol.name() {
                name if name.starts_with("llvm.") => {}
                name if is_kept(&name) => symbol.set_linkage(EXTERNAL),
                _ => symbol.set_linkage(INTERNAL),
            }
        }
        self.run_passes("globaldce")
    }

    /// Has the pass `always-inline` inline every function that returns, also one marked otherwise.
    pub fn force_inlining(&mut self) {
        // LLVM 23 inlines no function that is for another processor than its caller.
        self.forget_processor();
        let api = self.context.api;
        // SAFETY: it reads so many bytes of the name.
        let kind =
            |name: &str| unsafe { (api.GetEnumAttributeKindForName)(name.as_ptr(), name.len()) };
        let [always, never, unoptimised, no_return] =
            ["alwaysinline", "noinline", "optnone", "noreturn"].map(kind);
        for Symbol { raw, .. } in self.functions().filter(|function| function.is_defined()) {
            // SAFETY: it is a function, and these kinds of attribute have no value.
            unsafe {
                if (api.GetEnumAttributeAtIndex)(raw, FUNCTION_INDEX, no_return).is_null() {
                    (api.RemoveEnumAttributeAtIndex)(raw, FUNCTION_INDEX, never);
                    (api.RemoveEnumAttributeAtIndex)(raw, FUNCTION_INDEX, unoptimised);
                    let attribute = (api.CreateEnumAttribute)(self.context.raw, always, 0);
                    (api.AddAttributeAtIndex)(raw, FUNCTION_INDEX, attribute);
                }
            }
        }
    }

    /// Removes types, variables and lines.
    pub fn strip_debug_info(&mut self) {
        // SAFETY: the module is valid, and nothing borrows it.
        unsafe { (self.context.api.StripModuleDebugInfo)(self.raw) };
    }

    /// Makes each call a plain one, as if nothing could unwind.
    pub fn remove_unwinding(&mut self) -> Result<(), Error> {
        self.run_passes("function(lower-invoke,simplifycfg)")?;
        for Symbol { raw, .. } in self.functions() {
            // SAFETY: it is a function, and no landing pad is left that needs its personality.
            unsafe { (self.context.api.SetPersonalityFn)(raw, null_mut()) };
        }
        Ok(())
    }

    /// Makes it a module for the GPU.
    pub fn retarget(&mut self) {
        self.forget_processor();
        let api = self.context.api;
        // SAFETY: the machine is the context's, and the module copies the layout.
        unsafe {
            let layout = (api.CreateTargetDataLayout)(self.context.machine);
            (api.SetModuleDataLayout)(self.raw, layout);
            (api.DisposeTargetData)(layout);
            (api.SetTarget)(self.raw, TRIPLE.as_ptr());
        }
    }

    fn forget_processor(&mut self) {
        let remove = self.context.api.RemoveStringAttributeAtIndex;
        for Symbol { raw, .. } in self.functions() {
            for name in PROCESSOR_ATTRIBUTES {
                // SAFETY: it is a function, and the name has so many bytes.
                unsafe { remove(raw, FUNCTION_INDEX, name.as_ptr(), name.len() as u32) };
            }
        }
    }

    /// Runs a pipeline, written as for `opt -passes`, with no processor in mind.
    pub fn run_passes(&mut self, pipeline: &str) -> Result<(), Error> {
        self.run_passes_for(null_mut(), pipeline)
    }

    /// The same with the GPU's costs and passes.
    pub fn run_gpu_passes(&mut self, pipeline: &str) -> Result<(), Error> {
        self.run_passes_for(self.context.machine, pipeline)
    }

    fn run_passes_for(&mut self, machine: Ref, pipeline: &str) -> Result<(), Error> {
        let api = self.context.api;
        let pipeline = CString::new(pipeline).map_err(|error| Error(error.to_string()))?;
        // SAFETY: the machine is null or the context's. An error is consumed by asking for its message.
        unsafe {
            let options = (api.CreatePassBuilderOptions)();
            (api.PassBuilderOptionsSetSLPVectorization)(options, 1);
            let error = (api.RunPasses)(self.raw, pipeline.as_ptr(), machine, options);
            (api.DisposePassBuilderOptions)(options);
            if error.is_null() {
                return Ok(());
            }
            let message = (api.GetErrorMessage)(error);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (api.DisposeErrorMessage)(message);
            Err(Error(text))
        }
    }

    /// Compiles a module for the GPU.
    pub fn into_ptx(self) -> Result<String, Error> {
        self.verify()?;
        let Context { api, machine, .. } = *self.context;
        let (mut message, mut buffer) = (null_mut(), null_mut());
        // SAFETY: it gives either a message or a buffer, whose bytes are copied before it is freed.
        let ptx = unsafe {
            let emit = api.TargetMachineEmitToMemoryBuffer;
            if emit(machine, self.raw, ASSEMBLY, &mut message, &mut buffer) != 0 {
                return Err(Error(api.take(message)));
            }
            let bytes =
                slice::from_raw_parts((api.GetBufferStart)(buffer), (api.GetBufferSize)(buffer));
            let ptx = String::from_utf8_lossy(bytes).into_owned();
            (api.DisposeMemoryBuffer)(buffer);
            ptx
        };
        match self.context.errors() {
            errors if errors.is_empty() => Ok(ptx),
            errors => Err(Error(errors)),
        }
    }

    fn functions(&self) -> impl Iterator<Item = Symbol<'_>> {
        let api = self.context.api;
        self.list(api.GetFirstFunction, api.GetNextFunction)
    }

    fn symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        let api = self.context.api;
        (self.functions())
            .chain(self.list(api.GetFirstGlobal, api.GetNextGlobal))
            .chain(self.list(api.GetFirstGlobalAlias, api.GetNextGlobalAlias))
    }

    fn list(
        &self,
        first: unsafe extern "C" fn(Ref) -> Ref,
        next: unsafe extern "C" fn(Ref) -> Ref,
    ) -> impl Iterator<Item = Symbol<'_>> {
        let symbol = |raw: Ref| {
            (!raw.is_null()).then_some(Symbol {
                context: self.context,
                raw,
                module: PhantomData,
            })
        };
        // SAFETY: each caller passes the two functions of one list, and it cannot shrink meanwhile.
        unsafe { iter::successors(symbol(first(self.raw)), move |last| symbol(next(last.raw))) }
    }
}

impl Symbol<'_> {
    fn name(self) -> String {
        let mut len = 0;
        // SAFETY: a name has so many bytes, and is copied at once.
        unsafe {
            let first = (self.context.api.GetValueName2)(self.raw, &mut len);
            match len {
                0 => String::new(),
                _ => String::from_utf8_lossy(slice::from_raw_parts(first, len)).into_owned(),
            }
        }
    }

    fn is_defined(self) -> bool {
        // SAFETY: a symbol is a global value.
        unsafe { (self.context.api.IsDeclaration)(self.raw) == 0 }
    }

    fn linkage(self) -> u32 {
        // SAFETY: a symbol is a global value.
        unsafe { (self.context.api.GetLinkage)(self.raw) }
    }

    fn set_linkage(self, linkage: u32) {
        // SAFETY: a symbol is a global value, and any linkage allows the default visibility.
        unsafe {
            (self.context.api.SetVisibility)(self.raw, DEFAULT_VISIBILITY);
            (self.context.api.SetLinkage)(self.raw, linkage);
        }
    }
}

impl Clone for Module<'_> {
    fn clone(&self) -> Self {
        // SAFETY: the copy is a new module of the same context.
        unsafe { Module::from_raw(self.context, (self.context.api.CloneModule)(self.raw)) }
    }
}

impl fmt::Display for Module<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let api = self.context.api;
        // SAFETY: the text is a message to free.
        formatter.write_str(&unsafe { api.take((api.PrintModuleToString)(self.raw)) })
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        // SAFETY: it owns the module.
        unsafe { (self.context.api.DisposeModule)(self.raw) };
    }
}
