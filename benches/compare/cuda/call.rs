//! Passes arrays and numbers to a baseline.

use crate::data::Data;
use hetacc::{Array, DeviceError, DevicePtr, ViewMut};
use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::time::Duration;

pub(super) type Entry = unsafe extern "C" fn(*mut Call) -> *const c_char;

/// `Span` and `Call` have the layout of their namesakes in `baseline.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Span {
    address: u64,
    count: usize,
}

#[repr(C)]
pub(super) struct Call {
    inputs: *const Span,
    numbers: *const f64,
    output: Span,
    stream: *mut c_void,
    width: usize,
    way: i32,
    calls: u32,
    seconds: f64,
    label: [u8; 64],
}

/// What a baseline's source expects, in its order.
#[derive(Default)]
pub(crate) struct Arguments<'a> {
    /// The bytes of the float type.
    width: usize,
    inputs: Vec<&'a dyn Input>,
    numbers: Vec<f64>,
    answers_on_host: bool,
}

impl<'a> Arguments<'a> {
    /// For the baseline's instance with the float type `T`.
    pub(crate) fn of<T>(inputs: &[&'a dyn Input]) -> Self {
        Arguments {
            width: size_of::<T>(),
            inputs: inputs.to_vec(),
            ..Arguments::default()
        }
    }

    pub(crate) fn sizes(mut self, sizes: &[usize]) -> Self {
        self.numbers.extend(sizes.iter().map(|&size| size as f64));
        self
    }

    pub(crate) fn number(mut self, number: f64) -> Self {
        self.numbers.push(number);
        self
    }

    /// The output's address is the host's.
    pub(crate) fn answering_on_host(mut self) -> Self {
        self.answers_on_host = true;
        self
    }

    /// Returns the way's label, which is empty past the last way, and the time of all the calls.
    pub(super) fn call<T: Copy>(
        &self,
        entry: Entry,
        way: i32,
        output: &mut ViewMut<'_, T>,
        calls: u32,
    ) -> (String, Duration) {
        let mut loans: Vec<Loan> = self.inputs.iter().map(|input| input.lend()).collect();
        loans.push(match self.answers_on_host {
            true => Loan::of_host(output.as_mut_ptr(), output.len()),
            false => Loan::of_device(output.device_ptr_mut()),
        });
        let spans: Vec<Span> = loans.iter().map(|loan| loan.span).collect();
        let mut streams = loans.iter().map(|loan| loan.stream);
        let mut call = Call {
            inputs: spans.as_ptr(),
            numbers: self.numbers.as_ptr(),
            output: spans[self.inputs.len()],
            stream: streams.find(|s| !s.is_null()).unwrap_or(ptr::null_mut()),
            width: self.width,
            way,
            calls,
            seconds: 0.0,
            label: [0; 64],
        };
        // SAFETY: the arrays are lent, an entry writes plain numbers to the output alone and waits
        // for its work, and it returns null or a string that lasts until its next call.
        let error = unsafe { entry(&raw mut call).as_ref().map(|at| CStr::from_ptr(at)) };
        let label = CStr::from_bytes_until_nul(&call.label).expect("snprintf ends the label");
        if let Some(error) = error {
            panic!("the baseline {label:?} failed: {error:?}");
        }
        let label = label.to_string_lossy().into_owned();
        (label, Duration::from_secs_f64(call.seconds))
    }
}

/// Memory that a baseline may use for as long as this lasts.
pub(crate) struct Loan<'a> {
    span: Span,
    stream: *mut c_void,
    _held: Option<Box<dyn FnOnce() + 'a>>,
}

impl<'a> Loan<'a> {
    fn of_host<T>(start: *const T, count: usize) -> Self {
        let address = start as u64;
        Loan {
            span: Span { address, count },
            stream: ptr::null_mut(),
            _held: None,
        }
    }

    fn of_device<T: Copy>(loan: Result<DevicePtr<'a, T>, DeviceError>) -> Self {
        let loan = loan.expect("a baseline runs on a GPU");
        Loan {
            span: Span {
                address: loan.address(),
                count: loan.len(),
            },
            stream: loan.stream(),
            _held: Some(Box::new(|| drop(loan))),
        }
    }
}

/// An `Array` is lent on the device, and a slice on the host.
pub(crate) trait Input {
    fn lend(&self) -> Loan<'_>;
}

impl<T: Copy> Input for &[T] {
    fn lend(&self) -> Loan<'_> {
        Loan::of_host(self.as_ptr(), self.len())
    }
}

impl<T: Copy> Input for Array<T> {
    fn lend(&self) -> Loan<'_> {
        Loan::of_device(self.device_ptr())
    }
}

impl<T: Copy> Input for Data<T> {
    fn lend(&self) -> Loan<'_> {
        let mut loan = self.array.lend();
        loan.span.address += (self.offset * size_of::<T>()) as u64;
        loan.span.count -= self.offset;
        loan
    }
}
