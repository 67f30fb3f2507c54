//! Asks the loader which file this code was loaded from.

use std::ffi::c_void;
use std::path::PathBuf;

#[cfg(unix)]
pub(super) fn path() -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr, c_char, c_int};
    use std::os::unix::ffi::OsStrExt;

    #[repr(C)]
    struct Info {
        file: *const c_char,
        rest: [usize; 3],
    }
    unsafe extern "C" {
        fn dladdr(address: *const c_void, info: *mut Info) -> c_int;
    }

    let mut info = Info {
        file: std::ptr::null(),
        rest: [0; 3],
    };
    // SAFETY: `Info` has the layout of `Dl_info`, and any address may be asked about.
    if unsafe { dladdr(path as *const c_void, &mut info) } == 0 || info.file.is_null() {
        return None;
    }
    // SAFETY: the loader keeps this string for as long as the library that holds this code.
    let file = unsafe { CStr::from_ptr(info.file) };
    Some(OsStr::from_bytes(file.to_bytes()).into())
}

#[cfg(windows)]
pub(super) fn path() -> Option<PathBuf> {
    use std::os::windows::ffi::OsStringExt;

    const FROM_ADDRESS: u32 = 4;
    const UNCHANGED_REFCOUNT: u32 = 2;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut *mut c_void) -> i32;
        fn GetModuleFileNameW(module: *mut c_void, name: *mut u16, capacity: u32) -> u32;
    }

    let mut module = std::ptr::null_mut();
    let mut name = vec![0; 32768];
    // SAFETY: with `FROM_ADDRESS` the second argument is only looked up, never read.
    if unsafe {
        GetModuleHandleExW(
            FROM_ADDRESS | UNCHANGED_REFCOUNT,
            path as *const c_void,
            &mut module,
        )
    } == 0
    {
        return None;
    }
    // SAFETY: the module holds this code, so it is loaded, and `name` has the stated capacity.
    let length = unsafe { GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32) };
    (length > 0).then(|| std::ffi::OsString::from_wide(&name[..length as usize]).into())
}
