//! Ranges for Nsight, by version 3 of NVTX. There is no library to link: a tool names its own in the
//! environment, and that fills in a table of the program's.

use super::Subject;
use crate::settings;
use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Acquire};

const CALLBACKS_TABLE: u32 = 1;
const VERSION_TABLE: u32 = 3;
const CORE_MODULE: usize = 1;
const MODULES: usize = 7;
const RANGE_PUSH: usize = 9;
const RANGE_POP: usize = 11;
/// More than any module has.
const FUNCTIONS: usize = 64;

type Slot = AtomicPtr<c_void>;
type Table = [Option<&'static Slot>; FUNCTIONS + 1];

static SLOTS: [[Slot; FUNCTIONS]; MODULES] =
    [const { [const { Slot::new(std::ptr::null_mut()) }; _] }; _];

#[repr(C)]
struct Callbacks {
    size: usize,
    function_table: unsafe extern "system" fn(c_uint, *mut *const Table, *mut c_uint) -> c_int,
}

#[repr(C)]
struct Version {
    size: usize,
    version: u32,
    reserved: u32,
    set_tools_version: extern "system" fn(u32),
}

extern "system" fn export_table(number: u32) -> *const c_void {
    extern "system" fn ignore(_: u32) {}
    static CALLBACKS: Callbacks = Callbacks {
        size: size_of::<Callbacks>(),
        function_table,
    };
    static VERSION: Version = Version {
        size: size_of::<Version>(),
        version: 3,
        reserved: 0,
        set_tools_version: ignore,
    };
    match number {
        CALLBACKS_TABLE => (&raw const CALLBACKS).cast(),
        VERSION_TABLE => (&raw const VERSION).cast(),
        _ => std::ptr::null(),
    }
}

/// # Safety
///
/// Each pointer is null or can be written.
unsafe extern "system" fn function_table(
    module: c_uint,
    table: *mut *const Table,
    len: *mut c_uint,
) -> c_int {
    static TABLES: OnceLock<[Table; MODULES]> = OnceLock::new();
    let make = || {
        SLOTS
            .each_ref()
            .map(|slots| std::array::from_fn(|at| slots.get(at)))
    };
    let Some(of_module) = TABLES
        .get_or_init(make)
        .get(module as usize)
        .filter(|_| module != 0)
    else {
        return 0;
    };
    // SAFETY: each pointer is null, which gives `None`, or can be written.
    let (table, len) = unsafe { (table.as_mut(), len.as_mut()) };
    table.into_iter().for_each(|table| *table = of_module);
    len.into_iter().for_each(|len| *len = FUNCTIONS as c_uint);
    1
}

struct Tool {
    push: unsafe extern "system" fn(*const c_char) -> c_int,
    pop: unsafe extern "system" fn() -> c_int,
}

#[inline]
fn tool() -> Option<&'static Tool> {
    static TOOL: OnceLock<Option<Tool>> = OnceLock::new();
    TOOL.get_or_init(attach).as_ref()
}

fn attach() -> Option<Tool> {
    type Start = unsafe extern "system" fn(extern "system" fn(u32) -> *const c_void) -> c_int;
    let path = settings::text("NVTX_INJECTION64_PATH")?;
    // SAFETY: whoever sets the variable vouches for the library, as with `LD_PRELOAD`. It stays loaded,
    // and NVTX fixes the types of its entry and of the functions at these places.
    unsafe {
        let library = Box::leak(Box::new(Library::new(&path).ok()?));
        let start = library.get::<Start>(b"InitializeInjectionNvtx2").ok()?;
        let has_started = start(export_table) != 0;
        let [push, pop] = [RANGE_PUSH, RANGE_POP].map(|at| SLOTS[CORE_MODULE][at].load(Acquire));
        (has_started && !push.is_null() && !pop.is_null()).then(|| Tool {
            push: std::mem::transmute::<
                *mut c_void,
                unsafe extern "system" fn(*const c_char) -> c_int,
            >(push),
            pop: std::mem::transmute::<*mut c_void, unsafe extern "system" fn() -> c_int>(pop),
        })
    }
}

#[inline]
pub(super) fn is_on() -> bool {
    tool().is_some()
}

pub(super) fn push(subject: &Subject<'_>) {
    if let Some(tool) = tool() {
        let name = CString::new(subject.to_string().replace('\0', " ")).unwrap_or_default();
        // SAFETY: the tool copies the text.
        unsafe { (tool.push)(name.as_ptr()) };
    }
}

pub(super) fn pop() {
    // SAFETY: it has no contract.
    tool().map(|tool| unsafe { (tool.pop)() });
}
