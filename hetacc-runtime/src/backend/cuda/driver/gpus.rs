//! Finding the GPUs, starting one, and linking two.

use super::library::{self, Library};
use super::{Error, Pool, PrimaryContext, Stream, checked};
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{
    CUdevice, CUdevice_P2PAttribute, CUmemAllocationType, CUmemLocationType, CUmemPool_attribute,
    CUmemPoolProps, CUresult,
};
use std::ffi::{CStr, CString};

/// Kernels are built for `sm_70`.
const OLDEST_ARCHITECTURE: i32 = 7;
/// Those for tensor cores are built for `sm_90`.
const TENSOR_ARCHITECTURE: i32 = 9;

pub(in crate::backend::cuda) struct Started {
    device: CUdevice,
    pub(in crate::backend::cuda) context: PrimaryContext,
    /// `None` where the system has no memory pools, or refuses one.
    pub(in crate::backend::cuda) pool: Option<Pool>,
    /// One that never has work.
    pub(in crate::backend::cuda) idle: Stream,
    pub(in crate::backend::cuda) reaches_pinned: bool,
    /// Whether a display's watchdog ends kernels that take long.
    pub(in crate::backend::cuda) has_watchdog: bool,
    pub(in crate::backend::cuda) multiprocessors: u32,
    pub(in crate::backend::cuda) has_tensor_cores: bool,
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
        let number = number.try_into().ok()?;
        let device = get!(cuDeviceGet(number)).ok()?;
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
            match get!(cuDeviceGetAttribute(
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                device
            ))
            .map_err(no_gpu)?
            {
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
    unsafe fn enter(device: CUdevice) -> Result<Started, Error> {
        // SAFETY: the driver gave this device, and the name keeps a NUL at its end.
        unsafe {
            let has = |which| get!(cuDeviceGetAttribute(which, device)).map(|value| value != 0);
            let context = PrimaryContext(get!(cuDevicePrimaryCtxRetain(device))?);
            let entered = context.enter()?;
            let has_pools = has(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?;
            let mut name = [0; 256];
            call!(cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
            Ok(Started {
                device,
                context,
                // A pool needs much address space, which a limit such as `ulimit -v` may deny.
                pool: has_pools.then(|| Pool::new(device).ok()).flatten(),
                idle: entered.stream()?,
                reaches_pinned: has(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)?,
                has_watchdog: has(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)?,
                has_tensor_cores: get!(cuDeviceGetAttribute(
                    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                    device
                ))? >= TENSOR_ARCHITECTURE,
                multiprocessors: get!(cuDeviceGetAttribute(
                    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                    device
                ))?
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
        let kilohertz = read(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        let bits = read(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?;
        // The memory moves data on both edges of its clock.
        Some(2 * 1000 * kilohertz * bits / 8).filter(|&bytes| bytes != 0)
    }

    /// Lets this GPU use the memory of another, if it can, and gives the rank of their link.
    pub(in crate::backend::cuda) fn link_from(
        &self,
        source: &Started,
    ) -> Result<Option<u32>, Error> {
        let rank = CUdevice_P2PAttribute::CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK;
        let _entered = self.context.enter()?;
        // SAFETY: the handles are valid.
        unsafe {
            if get!(cuDeviceCanAccessPeer(self.device, source.device))? == 0 {
                return Ok(None);
            }
            call!(cuCtxEnablePeerAccess(source.context.0, 0))
                .or_else(|error| error.unless(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED))?;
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
    unsafe fn new(device: CUdevice) -> Result<Pool, Error> {
        let mut threshold = u64::MAX;
        let keep = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: zero is the default of each property. A location is its type and then the device, though that
        // field's name differs between toolkits. The context is entered, and the attribute takes a `u64`.
        unsafe {
            let mut properties: CUmemPoolProps = std::mem::zeroed();
            properties.allocType = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location.type_ = CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            (&raw mut properties.location)
                .cast::<CUdevice>()
                .add(1)
                .write(device);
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
