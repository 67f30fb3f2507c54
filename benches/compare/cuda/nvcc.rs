//! Compiles a CUDA source for this machine's GPU, and loads it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::process::Command;
use std::ptr::NonNull;
use std::{env, fs};

const FLAGS: &str = "-O3 -std=c++20 -arch=native -shared -Xcompiler -fPIC";
/// hetacc fuses no multiply with an add, and rounds `/` and `sqrt` exactly. So does the baseline.
const EXACT: &str = "-fmad=false -prec-div=true -prec-sqrt=true";
const FAST: &str = "--use_fast_math -DFAST_MATH";
/// A source that includes the header links the library.
const LIBRARIES: [(&str, &str); 2] = [
    ("<cublas_v2.h>", "-lcublas"),
    ("<cusparse.h>", "-lcusparse"),
];

fn nvcc() -> Command {
    Command::new(env::var_os("NVCC").unwrap_or("nvcc".into()))
}

/// Such as `13.0.88`. `None` where there is no nvcc.
pub(crate) fn version() -> Option<String> {
    let said = String::from_utf8(nvcc().arg("--version").output().ok()?.stdout).ok()?;
    let (_, version) = said.split_once(", V")?;
    version.split_whitespace().next().map(String::from)
}

/// Compiles `source` to the shared library `library`.
pub(crate) fn compile(source: &Path, library: &Path, fast_math: bool) -> Result<(), String> {
    let text = fs::read_to_string(source).map_err(|error| error.to_string())?;
    let links = LIBRARIES.iter().filter(|(header, _)| text.contains(header));
    let output = nvcc()
        .args(FLAGS.split_whitespace())
        .args(if fast_math { FAST } else { EXACT }.split_whitespace())
        .args([source, Path::new("-o"), library])
        .args(links.map(|(_, flag)| flag))
        .output()
        .map_err(|error| format!("cannot start nvcc: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Err(format!("nvcc failed on {}:\n{said}", source.display()))
}

/// A loaded library. It stays until the program ends.
pub(crate) struct Library(NonNull<c_void>);

#[cfg(unix)]
unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
}

#[cfg(unix)]
impl Library {
    pub(crate) fn open(path: &Path) -> Result<Library, String> {
        const RTLD_NOW: c_int = 2;
        let path = CString::new(path.as_os_str().as_encoded_bytes()).expect("a path has no NUL");
        // SAFETY: the library is one of the baselines, and a failed `dlopen` leaves a message.
        unsafe {
            let library = NonNull::new(dlopen(path.as_ptr(), RTLD_NOW)).map(Library);
            library.ok_or_else(|| CStr::from_ptr(dlerror()).to_string_lossy().into_owned())
        }
    }

    pub(crate) fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the library is still open.
        NonNull::new(unsafe { dlsym(self.0.as_ptr(), name.as_ptr()) })
    }
}

#[cfg(not(unix))]
impl Library {
    pub(crate) fn open(_: &Path) -> Result<Library, String> {
        Err("the CUDA baselines load only on Unix".to_owned())
    }

    pub(crate) fn symbol(&self, _: &CStr) -> Option<NonNull<c_void>> {
        None
    }
}
