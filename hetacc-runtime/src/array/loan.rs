//! An array in the hands of the user's own CUDA code.

use super::View;
use crate::context::Stream;
use crate::device::Device;
use crate::queue::Queue;
use crate::support::source::SourceLine;
use std::ffi::c_void;
use std::fmt;

/// An [`Array`](crate::Array)'s elements on the GPU, lent to a hand-written kernel or a library.
///
/// Queue all work on them in [`handle`](DevicePtr::stream), before this is dropped. That work comes
/// after the loops that use them so far, and before later loops and the host's next use. Only a
/// loan from `device_ptr_mut` may be written.
#[must_use = "the loan ends when this is dropped"]
pub struct DevicePtr<'a, T> {
    view: View<'a, T>,
    writes: bool,
    address: u64,
    stream: &'static Stream,
    handle: *mut c_void,
}

impl<'a, T> DevicePtr<'a, T> {
    pub(super) fn new(
        view: View<'a, T>,
        writes: bool,
        site: SourceLine,
    ) -> Result<Self, DeviceError> {
        let current = Device::current();
        let no_gpu = || DeviceError(format!("the current device is `{current}`, not a GPU"));
        let device = current.first().ok_or_else(no_gpu)?;
        let device = device.map_err(|cause| DeviceError(cause.to_owned()))?;
        let failed = |failure| DeviceError(format!("{} failed: {failure}", device.name));
        let stream = Queue::current().stream(device).map_err(failed)?;
        let handle = stream.raw.handle().ok_or_else(no_gpu)?;
        let address = match view.subarray() {
            _ if size_of::<T>() * view.len() == 0 => 0,
            Some(subarray) => (subarray.lend(stream, writes, site).map_err(failed)?).addr() as u64,
            None => {
                return Err(DeviceError(String::from(
                    "a plain slice has no copy on a device",
                )));
            }
        };
        Ok(DevicePtr {
            view,
            writes,
            address,
            stream,
            handle,
        })
    }

    /// The `CUdeviceptr` of the first element, in the GPU's primary context. It is 0 for no bytes.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.view.is_empty()
    }

    /// The `CUstream` of the queue that was current when this was made.
    pub fn stream(&self) -> *mut c_void {
        self.handle
    }
}

impl<T> Drop for DevicePtr<'_, T> {
    fn drop(&mut self) {
        if let Some(subarray) = self.view.subarray().filter(|_| self.address != 0) {
            subarray.end_loan(self.stream, self.writes);
        }
    }
}

impl<T> fmt::Debug for DevicePtr<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("DevicePtr"))
            .field("address", &self.address)
            .field("len", &self.len())
            .finish()
    }
}

/// An array could not be lent to CUDA code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceError(String);

impl fmt::Display for DeviceError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for DeviceError {}
