//! Calls the hand-written CUDA in `../cuda/`, on the same host arrays as hetacc's loops.

use crate::measure::Times;
use crate::nvcc::{self, Library};
use rayon::prelude::*;
use std::error::Error;
use std::ffi::{CStr, c_char, c_void};
use std::fs;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The one source that may fail to build.
const CUBLAS: &str = "cublas.cu";

pub(crate) struct Cuda {
    libraries: Vec<Library>,
    has_cublas: bool,
}

impl Cuda {
    /// Compiles and loads every `*.cu` in `folder`.
    pub(crate) fn build(folder: &Path) -> Result<Cuda, Box<dyn Error>> {
        let listing =
            fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
        let mut sources: Vec<_> = listing.flatten().map(|entry| entry.path()).collect();
        sources.retain(|path| path.extension().is_some_and(|ending| ending == "cu"));

        let scratch = tempfile::tempdir()?;
        let compile = |(number, source): (usize, &PathBuf)| {
            let library = scratch.path().join(format!("baseline{number}.so"));
            let link: &[_] = if source.ends_with(CUBLAS) {
                &["-lcublas"]
            } else {
                &[]
            };
            nvcc::compile(source, &library, link).map(|()| library)
        };
        let compiled: Vec<_> = sources.par_iter().enumerate().map(compile).collect();

        let mut cuda = Cuda {
            libraries: Vec::new(),
            has_cublas: false,
        };
        for (source, library) in sources.iter().zip(compiled) {
            match library.and_then(|path| Library::open(&path)) {
                Ok(library) => {
                    cuda.libraries.push(library);
                    cuda.has_cublas |= source.ends_with(CUBLAS);
                }
                Err(why) if source.ends_with(CUBLAS) => eprintln!("No cuBLAS: {why}"),
                Err(why) => return Err(why.into()),
            }
        }
        Ok(cuda)
    }

    pub(crate) fn has_cublas(&self) -> bool {
        self.has_cublas
    }

    pub(crate) fn card_name(&self) -> String {
        let mut name = [0u8; 256];
        self.baseline(c"card_name").write(&mut name);
        let name = CStr::from_bytes_until_nul(&name).expect("snprintf ends the name");
        name.to_string_lossy().into_owned()
    }

    /// The entry that a source declares as `BASELINE(name)`.
    pub(crate) fn baseline<'a>(&self, name: &'static CStr) -> Baseline<'a> {
        let found = self
            .libraries
            .iter()
            .find_map(|library| library.symbol(name));
        let address = found.unwrap_or_else(|| panic!("no CUDA source defines {name:?}"));
        Baseline {
            name,
            // SAFETY: `BASELINE` gives every entry this type.
            entry: unsafe { std::mem::transmute::<*mut c_void, Entry>(address.as_ptr()) },
            inputs: Vec::new(),
            numbers: Vec::new(),
            borrowed: PhantomData,
        }
    }
}

type Entry = unsafe extern "C" fn(*mut Call) -> *const c_char;

/// `Array` and `Call` have the layout of their namesakes in `baseline.cuh`.
#[repr(C)]
struct Array {
    data: *mut c_void,
    bytes: usize,
}

#[repr(C)]
struct Call {
    inputs: *const Array,
    input_count: usize,
    numbers: *const f64,
    output: Array,
    reads_output: bool,
    kernel_seconds: f64,
    seconds_with_copies: f64,
}

/// An entry with its arguments, which must be the ones that its source expects.
pub(crate) struct Baseline<'a> {
    name: &'static CStr,
    entry: Entry,
    inputs: Vec<Array>,
    numbers: Vec<f64>,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Baseline<'a> {
    pub(crate) fn input<T: Copy>(mut self, array: &'a [T]) -> Self {
        self.inputs.push(Array {
            data: array.as_ptr().cast_mut().cast(),
            bytes: size_of_val(array),
        });
        self
    }

    pub(crate) fn number(mut self, number: f64) -> Self {
        self.numbers.push(number);
        self
    }

    /// Uploads the inputs, runs the kernel and downloads `output`.
    pub(crate) fn write<T: Copy>(&self, output: &mut [T]) -> Times {
        self.call(output, false)
    }

    /// The same, for a kernel that reads `output` too.
    pub(crate) fn update<T: Copy>(&self, output: &mut [T]) -> Times {
        self.call(output, true)
    }

    fn call<T: Copy>(&self, output: &mut [T], reads_output: bool) -> Times {
        let mut call = Call {
            inputs: self.inputs.as_ptr(),
            input_count: self.inputs.len(),
            numbers: self.numbers.as_ptr(),
            output: Array {
                data: output.as_mut_ptr().cast(),
                bytes: size_of_val(output),
            },
            reads_output,
            kernel_seconds: 0.0,
            seconds_with_copies: 0.0,
        };
        // SAFETY: the arrays are borrowed, an entry writes plain numbers to the output alone, and
        // it returns null or a string that lasts until its next call.
        unsafe {
            let error = (self.entry)(&raw mut call);
            assert!(
                error.is_null(),
                "{:?}: {:?}",
                self.name,
                CStr::from_ptr(error)
            );
        }
        Times {
            kernel: Duration::from_secs_f64(call.kernel_seconds),
            whole: Duration::from_secs_f64(call.seconds_with_copies),
        }
    }
}
