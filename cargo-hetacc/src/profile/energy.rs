//! The energy that each GPU has used, from NVML, which comes with the driver.
//!
//! NVML numbers the cards by their slots. CUDA puts the fastest first, and obeys
//! `CUDA_VISIBLE_DEVICES`. The profile uses CUDA's numbers, so it finds each card by its PCI address.

use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};

const LIBRARY: &str = if cfg!(windows) {
    "nvml.dll"
} else {
    "libnvidia-ml.so.1"
};

pub(super) struct Meter {
    library: Library,
    /// In the order of CUDA's numbers.
    addresses: Vec<Option<CString>>,
    millijoules: Vec<Option<u64>>,
}

impl Meter {
    /// `None` where there is no NVML.
    pub(super) fn start() -> Option<Meter> {
        // SAFETY: it is NVIDIA's library, whose manual gives the function's type.
        let library = unsafe {
            let library = Library::new(LIBRARY).ok()?;
            let status = library
                .get::<unsafe extern "C" fn() -> c_int>(b"nvmlInit_v2")
                .ok()?();
            (status == 0).then_some(library)?
        };
        let addresses = hetacc_runtime::tools::pci_addresses();
        Some(Meter {
            millijoules: totals(&library, &addresses)?,
            addresses,
            library,
        })
    }

    /// The joules since the start, with the number of each GPU that tells.
    pub(super) fn read(self) -> Vec<(usize, f64)> {
        let pairs = totals(&self.library, &self.addresses)
            .into_iter()
            .flatten()
            .zip(self.millijoules);
        let joules = pairs.map(|(now, before)| Some(now?.checked_sub(before?)? as f64 / 1e3));
        joules
            .enumerate()
            .filter_map(|(gpu, joules)| Some((gpu, joules?)))
            .collect()
    }
}

fn totals(library: &Library, addresses: &[Option<CString>]) -> Option<Vec<Option<u64>>> {
    type Handle = unsafe extern "C" fn(*const c_char, &mut *mut c_void) -> c_int;
    type Energy = unsafe extern "C" fn(*mut c_void, &mut u64) -> c_int;
    // SAFETY: NVML has been started, its manual gives these types, and the handle is one of its own.
    unsafe {
        let handle = library
            .get::<Handle>(b"nvmlDeviceGetHandleByPciBusId_v2")
            .ok()?;
        let energy = library
            .get::<Energy>(b"nvmlDeviceGetTotalEnergyConsumption")
            .ok()?;
        let total = |address: &Option<CString>| {
            let mut gpu = std::ptr::null_mut();
            let mut total = 0;
            let is_found = handle(address.as_ref()?.as_ptr(), &mut gpu) == 0;
            (is_found && energy(gpu, &mut total) == 0).then_some(total)
        };
        Some(addresses.iter().map(total).collect())
    }
}
