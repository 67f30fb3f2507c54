//! The functions of LLVM's C API that hetacc calls, as `llvm-c/*.h` declares them.

use crate::Error;
use libloading::Library;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// Any of the API's opaque references.
pub(crate) type Ref = *mut c_void;
pub(crate) type Message = *mut c_char;
type Bool = c_int;

macro_rules! api {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub(crate) struct Api {
            $(pub(crate) $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            fn find(library: &'static Library) -> Result<Api, libloading::Error> {
                // SAFETY: each type is that of the function in LLVM's headers, and the library is
                // never unloaded.
                unsafe { Ok(Api { $($name: *library.get(concat!("LLVM", stringify!($name)))?,)* }) }
            }
        }
    };
}

api! {
    InitializeNVPTXTargetInfo();
    InitializeNVPTXTarget();
    InitializeNVPTXTargetMC();
    InitializeNVPTXAsmPrinter();
    InitializeX86TargetInfo();
    InitializeX86Target();
    InitializeX86TargetMC();
    InitializeX86AsmPrinter();
    InitializeX86AsmParser();
    ParseCommandLineOptions(c_int, *const *const c_char, *const c_char);
    DisposeMessage(Message);
    GetErrorMessage(Ref) -> Message;
    DisposeErrorMessage(Message);

    ContextCreate() -> Ref;
    ContextDispose(Ref);
    ContextSetDiagnosticHandler(Ref, unsafe extern "C" fn(Ref, *mut c_void), *mut c_void);
    GetDiagInfoDescription(Ref) -> Message;
    GetDiagInfoSeverity(Ref) -> c_uint;

    CreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, *const c_char) -> Ref;
    GetBufferStart(Ref) -> *const u8;
    GetBufferSize(Ref) -> usize;
    DisposeMemoryBuffer(Ref);

    ParseIRInContext(Ref, Ref, *mut Ref, *mut Message) -> Bool;
    GetBitcodeModuleInContext2(Ref, Ref, *mut Ref) -> Bool;
    VerifyModule(Ref, c_uint, *mut Message) -> Bool;
    CloneModule(Ref) -> Ref;
    DisposeModule(Ref);
    LinkModules2(Ref, Ref) -> Bool;
    PrintModuleToString(Ref) -> Message;
    WriteBitcodeToMemoryBuffer(Ref) -> Ref;
    SetModuleInlineAsm2(Ref, *const u8, usize);
    StripModuleDebugInfo(Ref) -> Bool;
    SetTarget(Ref, *const c_char);
    SetModuleDataLayout(Ref, Ref);

    GetFirstFunction(Ref) -> Ref;
    GetNextFunction(Ref) -> Ref;
    GetFirstGlobal(Ref) -> Ref;
    GetNextGlobal(Ref) -> Ref;
    GetFirstGlobalAlias(Ref) -> Ref;
    GetNextGlobalAlias(Ref) -> Ref;
    GetValueName2(Ref, *mut usize) -> *const u8;
    SetValueName2(Ref, *const u8, usize);
    ReplaceAllUsesWith(Ref, Ref);
    IsDeclaration(Ref) -> Bool;
    IsGlobalConstant(Ref) -> Bool;
    GetLinkage(Ref) -> c_uint;
    SetLinkage(Ref, c_uint);
    SetVisibility(Ref, c_uint);
    SetPersonalityFn(Ref, Ref);

    GetEnumAttributeKindForName(*const u8, usize) -> c_uint;
    CreateEnumAttribute(Ref, c_uint, u64) -> Ref;
    GetEnumAttributeAtIndex(Ref, c_uint, c_uint) -> Ref;
    AddAttributeAtIndex(Ref, c_uint, Ref);
    RemoveEnumAttributeAtIndex(Ref, c_uint, c_uint);
    GetFirstUse(Ref) -> Ref;
    GetNextUse(Ref) -> Ref;
    GetUser(Ref) -> Ref;
    IsACallInst(Ref) -> Ref;
    IsAInstruction(Ref) -> Ref;
    GetInstructionParent(Ref) -> Ref;
    GetBasicBlockParent(Ref) -> Ref;
    RemoveCallSiteEnumAttribute(Ref, c_uint, c_uint);
    RemoveStringAttributeAtIndex(Ref, c_uint, *const u8, c_uint);

    CreatePassBuilderOptions() -> Ref;
    PassBuilderOptionsSetSLPVectorization(Ref, Bool);
    DisposePassBuilderOptions(Ref);
    RunPasses(Ref, *const c_char, Ref, Ref) -> Ref;

    GetTargetFromTriple(*const c_char, *mut Ref, *mut Message) -> Bool;
    CreateTargetMachine(Ref, *const c_char, *const c_char, *const c_char, c_uint, c_uint, c_uint) -> Ref;
    DisposeTargetMachine(Ref);
    CreateTargetDataLayout(Ref) -> Ref;
    DisposeTargetData(Ref);
    TargetMachineEmitToMemoryBuffer(Ref, Ref, c_uint, *mut Message, *mut Ref) -> Bool;
}

impl Api {
    /// The API of the toolchain in `sysroot`. Its targets are registered once for the process.
    pub(crate) fn load(sysroot: &Path) -> Result<&'static Api, Error> {
        static LOADED: Mutex<BTreeMap<PathBuf, &'static Api>> = Mutex::new(BTreeMap::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(api) = loaded.get(sysroot) {
            return Ok(api);
        }
        let path = library_in(&sysroot.join("lib"))?;
        let unusable = |error| Error(format!("cannot use {}: {error}", path.display()));
        // SAFETY: LLVM's initialisers only set up its own state.
        let library = unsafe { Library::new(&path) }.map_err(unusable)?;
        let api = Api::find(Box::leak(Box::new(library))).map_err(unusable)?;
        // A GPU has no library calls, so conversions of 128-bit integers must be expanded in line.
        let options = [c"hetacc", c"-expand-fp-convert-bits=64"].map(CStr::as_ptr);
        // SAFETY: the strings end in a NUL, and the lock keeps these from racing.
        unsafe {
            (api.ParseCommandLineOptions)(2, options.as_ptr(), c"".as_ptr());
            (api.InitializeNVPTXTargetInfo)();
            (api.InitializeNVPTXTarget)();
            (api.InitializeNVPTXTargetMC)();
            (api.InitializeNVPTXAsmPrinter)();
            (api.InitializeX86TargetInfo)();
            (api.InitializeX86Target)();
            (api.InitializeX86TargetMC)();
            (api.InitializeX86AsmPrinter)();
            (api.InitializeX86AsmParser)();
        }
        Ok(loaded
            .entry(sysroot.to_owned())
            .or_insert(Box::leak(Box::new(api))))
    }

    /// Copies a message and frees it.
    ///
    /// # Safety
    ///
    /// It is null, or LLVM gave it to be freed by `LLVMDisposeMessage`.
    pub(crate) unsafe fn take(&self, message: Message) -> String {
        if message.is_null() {
            return String::new();
        }
        // SAFETY: a message ends in a NUL, and is not used after it is freed.
        unsafe {
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.DisposeMessage)(message);
            text
        }
    }
}

/// The `libLLVM-*.so` beside it is only a linker script.
fn library_in(folder: &Path) -> Result<PathBuf, Error> {
    let is_llvm = |name: &str| name.starts_with("libLLVM.so") || name == "libLLVM.dylib";
    (folder.read_dir().into_iter().flatten().flatten())
        .find(|entry| entry.file_name().to_str().is_some_and(is_llvm))
        .map(|entry| entry.path())
        .ok_or_else(|| Error(format!("{} has no shared LLVM", folder.display())))
}
