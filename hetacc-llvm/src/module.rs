//! A module of LLVM IR: its symbols, passes over it, and its assembly.

use crate::api::Ref;
use crate::symbols::{EXTERNAL, FUNCTION_INDEX, INTERNAL, LINK_ONCE, Symbol};
use crate::{Context, Error, Machine};
use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::{fmt, iter, slice};

const RETURN_STATUS: u32 = 2;
const ASSEMBLY: u32 = 0;

/// What ties a function to the processor that it was compiled for.
const PROCESSOR_ATTRIBUTES: [&str; 3] = ["target-cpu", "target-features", "tune-cpu"];

/// A module. It prints as its text.
pub struct Module<'c> {
    context: &'c Context,
    raw: Ref,
}

impl Context {
    /// Reads and verifies a module, from bitcode or from text.
    pub fn parse(&self, source: &[u8]) -> Result<Module<'_>, Error> {
        let mut raw = null_mut();
        let mut message = null_mut();
        // SAFETY: the parser takes the new buffer, and gives either a module or a message.
        let module = unsafe {
            if (self.api.ParseIRInContext)(self.raw, self.buffer(source), &mut raw, &mut message)
                != 0
            {
                return Err(Error(self.api.take(message)));
            }
            Module::from_raw(self, raw)
        };
        module.verify()?;
        Ok(module)
    }

    /// A module whose functions are read only once they are linked.
    pub(crate) fn parse_lazily(&self, bitcode: &[u8]) -> Result<Module<'_>, Error> {
        let buffer = self.buffer(bitcode);
        let mut raw = null_mut();
        // SAFETY: a module takes the buffer. After a failure it is still ours.
        unsafe {
            if (self.api.GetBitcodeModuleInContext2)(self.raw, buffer, &mut raw) != 0 {
                (self.api.DisposeMemoryBuffer)(buffer);
                return Err(Error(self.errors()));
            }
            Ok(Module::from_raw(self, raw))
        }
    }
}

impl<'c> Module<'c> {
    /// # Safety
    ///
    /// `raw` is a module of `context` that nothing else owns.
    pub(crate) unsafe fn from_raw(context: &'c Context, raw: Ref) -> Module<'c> {
        Module { context, raw }
    }

    pub(crate) fn verify(&self) -> Result<(), Error> {
        let api = self.context.api;
        let mut message = null_mut();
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

    /// The names of the functions that call any which `is_one`, once for each call.
    pub fn callers(&self, is_one: impl Fn(&str) -> bool) -> Vec<String> {
        let called = self.functions().filter(|function| is_one(&function.name()));
        called.flat_map(Symbol::users).map(Symbol::name).collect()
    }

    /// The names of the functions and variables that other modules can use.
    pub fn exports(&self) -> Vec<String> {
        let exported = self
            .symbols()
            .filter(|symbol| symbol.is_defined() && symbol.linkage() == EXTERNAL);
        exported.map(Symbol::name).collect()
    }

    /// The names of the functions and variables that it lacks, other than LLVM's intrinsics for any target.
    pub fn declarations(&self) -> Vec<String> {
        (self.symbols().filter(|symbol| !symbol.is_defined()))
            .map(Symbol::name)
            .filter(|name| !name.starts_with("llvm.") || name.starts_with("llvm.x86."))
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
                symbol.set_name(&name);
            }
        }
    }

    /// Has each use of a function that `is_one` go to the function `name`. If there is none, the first
    /// takes that name.
    pub fn redirect(&mut self, is_one: impl Fn(&str) -> bool, name: &str) {
        let mut named = self.functions().find(|function| function.name() == name);
        for function in self.functions().filter(|function| is_one(&function.name())) {
            match named {
                // SAFETY: both are functions of this module, and so have the same type of pointer.
                Some(named) => unsafe {
                    (self.context.api.ReplaceAllUsesWith)(function.raw, named.raw)
                },
                None => named.insert(function).set_name(name),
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
    /// an archive. The library's symbols count under their `new_name`, if they have one.
    pub fn link_needed(
        &mut self,
        bitcode: &[u8],
        new_name: impl FnMut(&str) -> Option<String>,
    ) -> Result<(), Error> {
        let mut library = self.context.parse_lazily(bitcode)?;
        library.strip_debug_info();
        let exported = |symbol: &Symbol<'_>| symbol.is_defined() && symbol.linkage() == EXTERNAL;
        (library.symbols().filter(exported)).for_each(|symbol| symbol.set_linkage(LINK_ONCE));
        library.rename(new_name);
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
        for function in self.functions().filter(|function| function.is_defined()) {
            // SAFETY: it is a function, and this attribute has no value.
            unsafe {
                if !function.has_attribute("noreturn") {
                    function.remove_attribute("noinline");
                    function.remove_attribute("optnone");
                    function.add_attribute("alwaysinline", 0);
                }
            }
        }
    }

    /// Removes the calls of each function that `is_ignored`, as if that had no effect. After one that
    /// never returns, the code is unreachable.
    pub fn ignore_calls(&mut self, is_ignored: impl Fn(&str) -> bool) -> Result<(), Error> {
        const NO_MEMORY: u64 = 0;
        for function in self
            .functions()
            .filter(|function| is_ignored(&function.name()))
        {
            // SAFETY: it is a function, and only `memory` has a value.
            unsafe {
                function.add_attribute("memory", NO_MEMORY);
                function.add_attribute("willreturn", 0);
                function.add_attribute("nounwind", 0);
            }
        }
        self.run_passes("function(dce),globaldce")
    }

    /// Gives every function the tables that let a panic unwind through it.
    pub fn allow_unwinding(&mut self) {
        const ASYNCHRONOUS: u64 = 2;
        for function in self.functions() {
            // SAFETY: it is a function, and that is a kind of table.
            unsafe { function.add_attribute("uwtable", ASYNCHRONOUS) };
        }
    }

    /// Lets [`keep_only`](Module::keep_only) remove what is there for the linker, such as constructors
    /// and assembly.
    pub fn forget_roots(&mut self) {
        let api = self.context.api;
        let lists = self.list(api.GetFirstGlobal, api.GetNextGlobal);
        for list in lists.filter(|variable| variable.name().starts_with("llvm.")) {
            list.set_linkage(INTERNAL);
            list.set_name("");
        }
        // SAFETY: it reads no byte of the text.
        unsafe { (api.SetModuleInlineAsm2)(self.raw, c"".as_ptr().cast(), 0) };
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

    /// Makes it a module for that machine.
    pub fn retarget(&mut self, machine: &Machine) {
        self.forget_processor();
        let api = self.context.api;
        // SAFETY: the machine is valid, and the module copies the layout.
        unsafe {
            let layout = (api.CreateTargetDataLayout)(machine.raw);
            (api.SetModuleDataLayout)(self.raw, layout);
            (api.DisposeTargetData)(layout);
            (api.SetTarget)(self.raw, machine.triple.as_ptr());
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

    /// The same with a machine's costs and passes.
    pub fn optimise(&mut self, machine: &Machine, pipeline: &str) -> Result<(), Error> {
        self.run_passes_for(machine.raw, pipeline)
    }

    fn run_passes_for(&mut self, machine: Ref, pipeline: &str) -> Result<(), Error> {
        let api = self.context.api;
        let pipeline = CString::new(pipeline).map_err(|error| Error(error.to_string()))?;
        // SAFETY: the machine is null or valid. An error is consumed by asking for its message.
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

    /// Its bitcode, which another context can read.
    pub fn bitcode(&self) -> Vec<u8> {
        // SAFETY: it gives a new buffer.
        unsafe { self.take_buffer((self.context.api.WriteBitcodeToMemoryBuffer)(self.raw)) }
    }

    /// # Safety
    ///
    /// The buffer is not used again.
    unsafe fn take_buffer(&self, buffer: Ref) -> Vec<u8> {
        let api = self.context.api;
        // SAFETY: its bytes are copied before it is freed.
        unsafe {
            let bytes =
                slice::from_raw_parts((api.GetBufferStart)(buffer), (api.GetBufferSize)(buffer));
            let bytes = bytes.to_vec();
            (api.DisposeMemoryBuffer)(buffer);
            bytes
        }
    }

    /// Compiles a module that is for this machine. A GPU's assembly is PTX.
    pub fn into_assembly(self, machine: &Machine) -> Result<String, Error> {
        self.verify()?;
        let api = self.context.api;
        let mut message = null_mut();
        let mut buffer = null_mut();
        // SAFETY: it gives either a message or a new buffer.
        let assembly = unsafe {
            let emit = api.TargetMachineEmitToMemoryBuffer;
            if emit(machine.raw, self.raw, ASSEMBLY, &mut message, &mut buffer) != 0 {
                return Err(Error(api.take(message)));
            }
            String::from_utf8_lossy(&self.take_buffer(buffer)).into_owned()
        };
        match self.context.errors() {
            errors if errors.is_empty() => Ok(assembly),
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
