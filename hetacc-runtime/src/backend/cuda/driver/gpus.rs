//! Finding the GPUs, starting one, and linking two.

use super::library::{self, Device, Library, Location, PoolProperties};
use super::{Context, Error, Pool, Stream};
use std::ffi::{CStr, CString};

/// Kernels are built for `sm_70`.
const OLDEST_ARCHITECTURE: i32 = 7;

pub(in crate::backend::cuda) struct Started {
    device: Device,
    pub(in crate::backend::cuda) context: Context,
    /// `None` where the system has no memory pools, or refuses one.
    pub(in crate::backend::cuda) pool: Option<Pool>,
    /// One that never has work.
    pub(in crate::backend::cuda) idle: Stream,
    pub(in crate::backend::cuda) reaches_pinned: bool,
    /// Whether a display's watchdog ends kernels that take long.
    pub(in crate::backend::cuda) has_watchdog: bool,
    pub(in crate::backend::cuda) multiprocessors: u32,
    pub(in crate::backend::cuda) model: String,
    pub(in crate::backend::cuda) free_bytes: usize,
}

fn no_gpu(error: Error) -> String {
    format!("no usable GPU was found ({error})")
}

/// Starts the driver, and says how many GPUs it has: at least one.
pub(in crate::backend::cuda) fn count() -> Result<usize, String> {
    Library::find().as_ref().map_err(String::clone)?;
    // SAFETY: each call is given valid places for its results.
    unsafe {
        call!(cuInit(0)).map_err(no_gpu)?;
        match get!(cuDeviceGetCount()).map_err(no_gpu)? {
            count @ 1.. => Ok(count as usize),
            _ => Err(String::from("no GPU was found")),
        }
    }
}

pub(in crate::backend::cuda) fn pci_address(number: usize) -> Option<CString> {
    count().ok()?;
    let mut address = [0; 32];
    // SAFETY: the driver has been started, and the address keeps a NUL at its end.
    unsafe {
        let device = get!(cuDeviceGet(number.try_into().ok()?)).ok()?;
        call!(cuDeviceGetPCIBusId(address.as_mut_ptr(), 31, device)).ok()?;
        Some(CStr::from_ptr(address.as_ptr()).to_owned())
    }
}

impl Started {
    pub(in crate::backend::cuda) fn new(number: u8) -> Result<Started, String> {
        let count = count()?;
        if usize::from(number) >= count {
            return Err(format!(
                "there is no GPU {number}: this machine has {count}, numbered from 0"
            ));
        }
        // SAFETY: the driver has been started, and each call is given valid places for its results.
        unsafe {
            let device = get!(cuDeviceGet(number.into())).map_err(no_gpu)?;
            match get!(cuDeviceGetAttribute(library::ARCHITECTURE, device)).map_err(no_gpu)? {
                OLDEST_ARCHITECTURE.. => Started::enter(device).map_err(no_gpu),
                major => Err(format!(
                    "GPU {number} has compute capability {major}.x, and hetacc needs 7.0"
                )),
            }
        }
    }

    /// # Safety
    ///
    /// The driver gave that device.
    unsafe fn enter(device: Device) -> Result<Started, Error> {
        // SAFETY: by the contract. The name keeps a NUL at its end.
        unsafe {
            let has = |which| get!(cuDeviceGetAttribute(which, device)).map(|value| value != 0);
            let context = Context(get!(cuDevicePrimaryCtxRetain(device))?);
            let entered = context.enter()?;
            let has_pools = has(library::HAS_POOLS)?;
            let mut name = [0; 256];
            call!(cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
            Ok(Started {
                device,
                context,
                // A pool needs much address space, which a limit such as `ulimit -v` may deny.
                pool: has_pools.then(|| Pool::new(device).ok()).flatten(),
                idle: entered.stream()?,
                reaches_pinned: has(library::REACHES_PINNED)?,
                has_watchdog: has(library::HAS_WATCHDOG)?,
                multiprocessors: get!(cuDeviceGetAttribute(library::MULTIPROCESSORS, device))?
                    .unsigned_abs(),
                model: CStr::from_ptr(name.as_ptr()).to_string_lossy().into(),
                free_bytes: get!(cuMemGetInfo_v2(&mut 0))?,
            })
        }
    }

    pub(in crate::backend::cuda) fn bandwidth(&self) -> Option<u64> {
        let read = |which| {
            // SAFETY: the driver gave the device.
            let value = unsafe { get!(cuDeviceGetAttribute(which, self.device)) };
            u64::try_from(value.ok()?).ok()
        };
        let kilohertz = read(library::MEMORY_KILOHERTZ)?;
        let bits = read(library::MEMORY_BUS_BITS)?;
        // The memory moves data on both edges of its clock.
        Some(2 * 1000 * kilohertz * bits / 8).filter(|&bytes| bytes != 0)
    }

    /// Lets this GPU use the memory of another, if it can, and gives the rank of their link.
    pub(in crate::backend::cuda) fn link_from(
        &self,
        source: &Started,
    ) -> Result<Option<u32>, Error> {
        let rank = library::LINK_RANK;
        let _entered = self.context.enter()?;
        // SAFETY: the handles are valid.
        unsafe {
            if get!(cuDeviceCanAccessPeer(self.device, source.device))? == 0 {
                return Ok(None);
            }
            call!(cuCtxEnablePeerAccess(source.context.0, 0))
                .or_else(|error| error.unless(library::ALREADY_PEERS))?;
            // That does not cover a pool's memory, but only kernels would need it to. A pool is not
            // opened with `cuMemPoolSetAccess`, after which some drivers' copies succeed and write
            // nothing (NVIDIA's bug 6098762).
            let rank = get!(cuDeviceGetP2PAttribute(rank, source.device, self.device))?;
            Ok(Some(rank.unsigned_abs()))
        }
    }
}

impl Pool {
    /// # Safety
    ///
    /// The device's context is entered.
    unsafe fn new(device: Device) -> Result<Pool, Error> {
        let mut threshold = u64::MAX;
        let keep = library::BYTES_TO_KEEP;
        let properties = PoolProperties {
            kind: library::UNMANAGED,
            shared_as: 0,
            location: Location {
                kind: library::ON_DEVICE,
                device,
            },
            others: [0; 9],
        };
        // SAFETY: by the contract, and the attribute takes a `u64`.
        unsafe {
            let pool = get!(cuMemPoolCreate(&properties))?;
            // Otherwise the pool gives its memory back at every wait.
            call!(cuMemPoolSetAttribute(
                pool,
                keep,
                (&raw mut threshold).cast()
            ))?;
            Ok(Pool(pool))
        }
    }
}
